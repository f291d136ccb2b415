"""A Sensor's pending firings: what room they take, which lane has them, and which end before their time."""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import compress, groupby, repeat
from operator import attrgetter, eq

import msgspec

from tocsin.core.event import Firing
from tocsin.core.times import Micros
from tocsin.core.waiting import Spawn
from tocsin.engine.admission.partitions import Partition
from tocsin.runtime.delivery.attempts import Attempter
from tocsin.runtime.delivery.context import DeliveryContext
from tocsin.runtime.delivery.lane import Lane
from tocsin.runtime.delivery.pending import Pending, Progress, decode_entry
from tocsin.runtime.delivery.rate_gate import Gate, gate_of
from tocsin.runtime.delivery.spools.backlog import Backlog, Waiting
from tocsin.runtime.delivery.spools.firing_log import SUPERSEDED
from tocsin.runtime.delivery.spools.spool import CHUNK_BYTES
from tocsin.runtime.journal.entries import FIRING, PROGRESS
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.snapshots import Entries

_encode = msgspec.json.Encoder().encode
_trigger_of = attrgetter("trigger")

# Fewer firings are quicker one by one.
_LEAST_BATCH = 4
# How many of a backlog's firings are brought into memory ahead of their turn.
_READ_AHEAD = 1000
# How much of a backlog may wait in the journal for its place on the bus.
_TAIL_BYTES = 2 << 20


class Dispatcher:
    def __init__(self, sensor: DeliveryContext, partition: Partition, journal: Journal, attempter: Attempter) -> None:
        self.pending: dict[str, Pending] = {}
        # By trigger. There is one only from a suspension until its firings have all come back.
        self.backlogs: dict[str, Backlog] = {}
        self.unstarted: list[Pending] = []
        # Of the newest firing.
        self.order = 0
        self.bytes = 0
        self._spec = sensor.spec
        self._max_count = sensor.spec.state.max_pending_firings
        self._max_bytes = sensor.spec.state.max_pending_bytes
        self._targets = sensor.targets
        self._journal = journal
        self._attempter = attempter
        self._bus_room = sensor.bus.room
        self._clock = sensor.clock
        self._lanes: dict[str, Lane] = {}
        self._partition = partition
        self._gates: dict[str, Gate | None] = {}

    @property
    def room(self) -> int:
        """How many more firings may be accepted."""
        if self.backlogs:
            is_full = self.byte_room <= 0 or self.backlogs_are_full
            return 0 if is_full else max(0, self._max_count - self._running_load()[0])
        is_full = self.bytes >= self._max_bytes or self.bytes >= self._bus_room.pending_bytes
        return 0 if is_full or len(self.pending) >= self._max_count else self._max_count - len(self.pending)

    def room_for(self, size: int) -> int:
        """How many more firings of up to that size may be accepted all at once."""
        return 0 if self.backlogs else min(self.room, max(0, int(self.byte_room // size)))

    @property
    def byte_room(self) -> float:
        used = self._running_load()[1] if self.backlogs else self.bytes
        return min(self._max_bytes, self._bus_room.pending_bytes) - used

    def _running_load(self) -> tuple[int, int]:
        """The count and the size of the pending firings, less the few that a suspension has left in memory."""
        count, size = len(self.pending), self.bytes
        for name, backlog in self.backlogs.items():
            if backlog.is_suspended and not backlog.unmoved:
                count, size = count - self._lanes[name].size, size - self._lanes[name].bytes
        return count, size

    @property
    def backlogs_are_full(self) -> bool:
        limit = min(self._spec.state.max_suspended_bytes, self._bus_room.pending_bytes)
        backlogs = self.backlogs.values()
        return sum(each.spool.size for each in backlogs) >= limit or not all(map(self.has_tail_room, backlogs))

    def has_tail_room(self, backlog: Backlog) -> bool:
        # Only a sealed chunk can leave the journal, so there is always room for one.
        return backlog.spool.tail_bytes < max(2 * CHUNK_BYTES, min(_TAIL_BYTES, self._bus_room.pending_bytes))

    @property
    def has_spare_room(self) -> bool:
        """Whether firings of the past may be added: half of the room is left to those of new events."""
        count, size = self._running_load()
        return 2 * count < self._max_count and size < self.byte_room

    def wants_more(self, trigger: str) -> bool:
        """Of the trigger's backlog."""
        lane = self._lane(trigger)
        waiting = lane.size - len(self.backlogs[trigger].unmoved)
        # Keys that wait to retry must not hold up the others.
        is_short = waiting < _READ_AHEAD or bool(lane.resting and not (lane.ready or self.unstarted))
        return not self._attempter.stopping and (waiting <= 0 or (is_short and self.has_spare_room))

    def every_queue_has(self, count: int) -> bool:
        """Whether any new firing would wait behind so many that are ready. One that supersedes might end some."""
        lanes = self._lanes.values()
        return len(self.pending) >= count and all(len(lane.ready) >= count and lane.rivals is None for lane in lanes)

    def pending_of(self, trigger: str) -> int:
        in_memory = self._lanes[trigger].size if trigger in self._lanes else 0
        return in_memory + (self.backlogs[trigger].head.count if trigger in self.backlogs else 0)

    @property
    def count(self) -> int:
        return len(self.pending) + sum(backlog.head.count for backlog in self.backlogs.values())

    def restore(self, entries: Mapping[str, bytes]) -> None:
        """After the backlogs."""
        found = []
        for name, entry in entries.items():
            if name.startswith(FIRING):
                order, firing = decode_entry(entry)
                past = entries.get(PROGRESS + firing.id)
                progress = msgspec.json.decode(past, type=Progress) if past else None
                found.append((order, Pending(firing.id, firing.trigger, firing.key, entry, progress, is_restored=True)))
        for trigger, target in self._targets.items():
            plan = self._spec.plan
            self._gates[trigger] = gate_of(target.trigger, plan, self._partition, entries, self._journal, self._clock)
            self._lane(trigger)
        for order, pending in sorted(found, key=lambda item: item[0]):
            self.order, backlog = order, self.backlogs.get(pending.trigger)
            is_behind = backlog and backlog.takes_firings and order > backlog.head.last_order
            self._add(pending, backlog.unmoved if backlog and is_behind else self.unstarted)
        self.order = max([self.order, *(backlog.head.last_order for backlog in self.backlogs.values())])

    def entries(self) -> Entries:
        for lane in list(self._lanes.values()):
            if lane.gate:
                yield from lane.gate.entries()
        for firing_id in list(self.pending):
            if pending := self.pending.get(firing_id):
                yield FIRING + firing_id, msgspec.Raw(pending.entry)
            if (pending := self.pending.get(firing_id)) and pending.progress:
                yield PROGRESS + firing_id, pending.progress

    def accept(self, firing: Firing) -> None:
        """Have the firing journalled. It starts only once `take_unstarted` has gone through a commit."""
        self.order += 1
        entry = _encode((self.order, firing))
        queue: list[Pending] | deque[Pending] = self.unstarted
        if self.backlogs and (backlog := self.backlogs.get(firing.trigger)) and backlog.takes_firings:
            self._supersede(self._lane(firing.trigger), firing.key, firing.time)
            if not backlog.unmoved:
                backlog.add(self.order, entry)
                backlog.note_newest(self.order, firing)
                return
            queue = backlog.unmoved
        self._add(Pending(firing.id, firing.trigger, firing.key, entry), queue)
        self._journal.put(FIRING + firing.id, msgspec.Raw(entry))

    def accept_fired(self, firings: Sequence[Firing]) -> None:
        """`accept` and count those that the engine has just made."""
        if len(firings) >= _LEAST_BATCH and not self.backlogs:
            return self._accept_batch(firings)
        for firing in firings:
            if target := self._targets.get(firing.trigger):
                target.counters.fired += 1
            self.accept(firing)
        return None

    def _accept_batch(self, firings: Sequence[Firing]) -> None:
        entries = list(map(_encode, enumerate(firings, self.order + 1)))
        ids, triggers = [each.id for each in firings], [each.trigger for each in firings]
        batch = list(map(Pending, ids, triggers, [each.key for each in firings], entries))
        self.order += len(batch)
        self.pending.update(zip(ids, batch, strict=True))
        self.unstarted += batch
        self._journal.put_all([FIRING + each for each in ids], map(msgspec.Raw, entries))
        for name in dict.fromkeys(triggers):
            lane, own = self._lane(name), list(compress(entries, map(eq, triggers, repeat(name))))
            size = sum(map(len, own))
            self.bytes, lane.bytes, lane.size = self.bytes + size, lane.bytes + size, lane.size + len(own)
            if lane.target:
                lane.target.counters.fired += len(own)

    def admit(self, waiting: Waiting) -> None:
        """One that comes back from its trigger's backlog."""
        firing, entry = waiting.firing, _encode((waiting.order, waiting.firing))
        if firing.id in self.pending:
            # Both a retry and a backfill asked for it.
            self.record_early_end(firing, waiting.progress, SUPERSEDED)
            return
        self._add(Pending(firing.id, firing.trigger, firing.key, entry, waiting.progress), self.unstarted)
        self._journal.put(FIRING + firing.id, msgspec.Raw(entry))
        if waiting.progress:
            self._journal.put(PROGRESS + firing.id, waiting.progress)
        self._journal.wake.set()

    def _add(self, pending: Pending, queue: list[Pending] | deque[Pending]) -> None:
        lane = self._lanes.get(pending.trigger) or self._lane(pending.trigger)
        self.pending[pending.id] = pending
        self.bytes += len(pending.entry)
        lane.bytes += len(pending.entry)
        lane.size += 1
        queue.append(pending)

    def take_unstarted(self) -> list[Pending]:
        unstarted, self.unstarted = self.unstarted, []
        return unstarted

    def start(self, journalled: list[Pending], spawn: Spawn) -> None:
        for name, group in groupby(sorted(journalled, key=_trigger_of), _trigger_of):
            lane, firings = self._lanes[name], list(group)
            if lane.rivals is None:
                lane.start(firings, spawn)
                continue
            for pending in firings:
                if not pending.has_ended:
                    self._supersede(lane, pending.key, time := pending.firing().time)
                    lane.rivals.setdefault(pending.key, []).append((time, pending))
                    lane.start([pending], spawn)

    def _lane(self, name: str) -> Lane:
        if name not in self._lanes:
            target, gate = self._targets.get(name), self._gates.get(name)
            self._lanes[name] = Lane(self._spec, target, gate, self._attempter, self.forget)
        return self._lanes[name]

    def forget(self, *ended: Pending) -> None:
        """They are one trigger's, and have ended or gone to its backlog."""
        if not ended:
            return
        if not self.room:
            self._journal.wake.set()
        lane, size = self._lanes[ended[0].trigger], 0
        self._journal.delete_all([FIRING + pending.id for pending in ended])
        for pending in ended:
            pending.has_ended = True
            del self.pending[pending.id]
            size += len(pending.entry)
            if pending.progress:
                self._journal.put(PROGRESS + pending.id, None)
            if lane.rivals:
                others = [rival for rival in lane.rivals.pop(pending.key, ()) if rival[1] is not pending]
                if others:
                    lane.rivals[pending.key] = others
        self.bytes -= size
        lane.bytes -= size
        lane.size -= len(ended)
        self._attempter.publications.settled(*ended)

    def _supersede(self, lane: Lane, key: str, time: Micros) -> None:
        """A firing of that time has come. An older one, which a person has sent again, replaces no newer one."""
        if not (lane.rivals and lane.target):
            return
        trigger = lane.target.trigger
        for its_time, rival in list(lane.rivals.get(key, ())):
            if its_time <= time and (not rival.progress or rival.progress.may_be_superseded(trigger) or rival.is_busy):
                # An earlier leader may have published its event, which its first step finds out.
                is_in_doubt = rival.is_restored and trigger.publishes and not rival.begun
                if is_in_doubt or not self.end_early(rival, SUPERSEDED):
                    rival.is_superseded = True

    def end_early(self, pending: Pending, outcome: str) -> bool:
        """False if that is too late, since it is being acted on."""
        if pending.is_busy:
            return False
        lane = self._lanes[pending.trigger]
        self.record_early_end(pending.firing(), pending.progress, outcome)
        self.forget(pending)
        lane.withdraw(pending)
        self._attempter.interrupt(pending, keeps_its_slot=outcome == SUPERSEDED and bool(pending.key))
        return True

    def record_early_end(self, firing: Firing, progress: Progress | None, outcome: str) -> None:
        self._attempter.record_early_end(firing, progress, outcome)

    def hurry(self, pending: Pending) -> bool:
        """End its wait to retry. False if it is in none."""
        past = pending.progress and pending.progress.latest
        if not (past and past.not_before) or pending.is_busy or self._lanes[pending.trigger].is_suspended:
            return False
        past.not_before = 0
        self._journal.put(PROGRESS + pending.id, pending.progress)
        self._lanes[pending.trigger].wake(pending)
        self._attempter.interrupt(pending, keeps_its_slot=True)
        return True

    def stop(self) -> None:
        """Start nothing more."""
        self._attempter.stopping = True
        for lane in self._lanes.values():
            for timer in lane.resting.values():
                timer.cancel()

    async def drain(self, seconds: float) -> None:
        """Stop, and give the actions that are running this long to finish."""
        self.stop()
        for task in self._tasks():
            if task not in self._attempter.acting:
                task.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                # A first attempt may yet be given a worker.
                while tasks := self._tasks():
                    await asyncio.wait(tasks)
        for task in self._tasks():
            task.cancel()

    def _tasks(self) -> list[asyncio.Task[None]]:
        return [task for lane in self._lanes.values() for task in lane.tasks if not task.done()]
