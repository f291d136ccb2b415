"""A Sensor's pending firings: which run now, and which wait their turn."""

import asyncio
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from tocsin.bus.room import Room
from tocsin.core.clock import Clock
from tocsin.core.event import Firing
from tocsin.core.waiting import Spawn
from tocsin.resources.models.sensor import DEFAULT_CONCURRENCY, SensorSpec
from tocsin.runtime.delivery.attempts import Attempter
from tocsin.runtime.delivery.pending import Pending, Progress, Target, decode_entry
from tocsin.runtime.delivery.rate_gate import RateGate
from tocsin.runtime.journal.entries import FIRING, PROGRESS, RATE
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.snapshots import Entries

_encode = msgspec.json.Encoder().encode


@dataclass(slots=True)
class _Lane:
    """One trigger's firings. Its trouble holds up no other trigger."""

    target: Target | None
    gate: RateGate | None
    # How many may run at once: without a key, and with one.
    widths: tuple[int, int]
    # Whether a keyed firing that waits to retry keeps its place among them.
    waits_count: bool
    ready: deque[Pending] = field(default_factory=deque)
    # For each key with a firing ready or running, the ones behind it.
    behind: dict[str, deque[Pending] | None] = field(default_factory=dict)
    workers: int = 0
    size: int = 0


class Dispatcher:
    def __init__(
        self,
        spec: SensorSpec,
        targets: Mapping[str, Target],
        journal: Journal,
        attempter: Attempter,
        room: Room,
        clock: Clock,
    ) -> None:
        self.pending: dict[str, Pending] = {}
        self._spec = spec
        self._max_count = spec.state.max_pending_firings
        self._max_bytes = spec.state.max_pending_bytes
        self._targets = targets
        self._journal = journal
        self._attempter = attempter
        self._bus_room = room
        self._clock = clock
        self._lanes: dict[str, _Lane] = {}
        self._rates: dict[str, int] = {}
        self.unstarted: list[Pending] = []
        self._workers: set[asyncio.Task[None]] = set()
        # By the firing's ID: the end of a wait to retry, for those that hold no worker meanwhile.
        self._resting: dict[str, asyncio.TimerHandle] = {}
        self._order = self._steps = 0
        self.bytes = 0

    @property
    def room(self) -> int:
        """How many more firings may be accepted."""
        return 0 if self.byte_room <= 0 else max(0, self._max_count - len(self.pending))

    @property
    def byte_room(self) -> float:
        return min(self._max_bytes, self._bus_room.pending_bytes) - self.bytes

    def pending_of(self, trigger: str) -> int:
        return self._lanes[trigger].size if trigger in self._lanes else 0

    def restore(self, entries: Mapping[str, bytes]) -> None:
        found = []
        for name, entry in entries.items():
            if name.startswith(FIRING):
                order, firing = decode_entry(entry)
                past = entries.get(PROGRESS + firing.id)
                progress = msgspec.json.decode(past, type=Progress) if past else None
                found.append((order, Pending(firing.id, firing.trigger, firing.key, entry, progress)))
            elif name.startswith(RATE):
                self._rates[name.removeprefix(RATE)] = int(entry)
        for order, pending in sorted(found, key=lambda item: item[0]):
            self._order = order
            self._add(pending)
        for trigger in self._targets:
            self._lane(trigger)

    def entries(self) -> Entries:
        for lane in list(self._lanes.values()):
            if lane.gate and lane.gate.last_start is not None:
                yield lane.gate.entry, lane.gate.last_start
        for firing_id in list(self.pending):
            if pending := self.pending.get(firing_id):
                yield FIRING + firing_id, msgspec.Raw(pending.entry)
            if (pending := self.pending.get(firing_id)) and pending.progress:
                yield PROGRESS + firing_id, pending.progress

    def accept(self, firing: Firing) -> None:
        """Have the firing journalled. It starts only once `take_unstarted` has gone through a commit."""
        self._order += 1
        entry = _encode((self._order, firing))
        self._add(Pending(firing.id, firing.trigger, firing.key, entry))
        self._journal.put(FIRING + firing.id, msgspec.Raw(entry))

    def _add(self, pending: Pending) -> None:
        self.pending[pending.id] = pending
        self.bytes += len(pending.entry)
        self.unstarted.append(pending)

    def take_unstarted(self) -> list[Pending]:
        unstarted, self.unstarted = self.unstarted, []
        return unstarted

    def start(self, journalled: list[Pending], spawn: Spawn) -> None:
        for pending in journalled:
            lane = self._lanes.get(pending.trigger) or self._lane(pending.trigger)
            lane.size += 1
            if pending.key:
                if pending.key in lane.behind:
                    queue = lane.behind[pending.key] = lane.behind[pending.key] or deque()
                    queue.append(pending)
                    continue
                lane.behind[pending.key] = None
            self._make_ready(lane, pending, spawn)

    def _make_ready(self, lane: _Lane, pending: Pending, spawn: Spawn) -> None:
        lane.ready.append(pending)
        if lane.workers < lane.widths[bool(pending.key)] and not self._attempter.stopping:
            lane.workers += 1
            worker = spawn(self._work(lane, spawn))
            self._workers.add(worker)
            worker.add_done_callback(self._workers.discard)

    def _lane(self, name: str) -> _Lane:
        target, gate, widths = self._targets.get(name), None, (DEFAULT_CONCURRENCY, DEFAULT_CONCURRENCY)
        if target:
            trigger = target.trigger
            if trigger.rate_limit:
                gate = RateGate(name, trigger.rate_limit, self._rates.get(name), self._journal, self._clock)
            widths = self._spec.widths(trigger)
        self._lanes[name] = _Lane(target, gate, widths, bool(target and target.trigger.concurrency))
        return self._lanes[name]

    async def _work(self, lane: _Lane, spawn: Spawn) -> None:
        try:
            while lane.ready and not self._attempter.stopping:
                pending = lane.ready.popleft()
                while (wait := await self._attempter.step(pending, lane.target, lane.gate)) is not None:
                    if wait and pending.key and not lane.waits_count:
                        loop = asyncio.get_running_loop()
                        self._resting[pending.id] = loop.call_later(wait, self._wake, lane, pending, spawn)
                        break
                    await self._attempter.pause(wait)
                else:
                    self._finish(lane, pending)
                self._steps += 1
                if not self._steps % DEFAULT_CONCURRENCY:
                    # An action such as `log` never waits, and would keep the journal from being written.
                    await asyncio.sleep(0)
        finally:
            lane.workers -= 1

    def _wake(self, lane: _Lane, pending: Pending, spawn: Spawn) -> None:
        del self._resting[pending.id]
        self._make_ready(lane, pending, spawn)

    def _finish(self, lane: _Lane, pending: Pending) -> None:
        if not self.room:
            self._journal.wake.set()
        del self.pending[pending.id]
        self.bytes -= len(pending.entry)
        lane.size -= 1
        self._journal.put(FIRING + pending.id, None)
        if pending.progress:
            self._journal.put(PROGRESS + pending.id, None)
        self._attempter.ended(pending)
        if pending.key:
            if queue := lane.behind[pending.key]:
                lane.ready.append(queue.popleft())
            else:
                del lane.behind[pending.key]

    def stop(self) -> None:
        """Start nothing more."""
        self._attempter.stopping = True
        for timer in self._resting.values():
            timer.cancel()

    async def drain(self, seconds: float) -> None:
        """Stop, and give the actions that are running this long to finish."""
        self.stop()
        for worker in self._workers - self._attempter.acting:
            if worker:
                worker.cancel()
        if self._workers:
            await asyncio.wait(self._workers, timeout=seconds)
        for worker in self._workers:
            worker.cancel()
