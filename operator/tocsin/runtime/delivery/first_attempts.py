"""A trigger's first attempts, a batch at a time through each stage: begin, hear back, publish, and record.

Only a plain success ends here. Any other attempt goes to a worker as it stands, and attempts.py sees it through.
"""

import asyncio
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from operator import sub
from typing import NamedTuple, Self

from tocsin.core.columns import leading
from tocsin.core.errors import ActionResult
from tocsin.core.event import Event, Firing
from tocsin.core.note import Note
from tocsin.core.times import Micros
from tocsin.runtime.delivery import made_events
from tocsin.runtime.delivery.attempts import Attempter
from tocsin.runtime.delivery.pending import Launches, Pending, Target, decode_entry, firing_in
from tocsin.runtime.delivery.rate_gate import Gate, KeyGate, RateGate
from tocsin.runtime.delivery.spools.firing_log import SUCCEEDED
from tocsin.triggers.framework.launcher import Rest

_Success = tuple[Firing, ActionResult]

# How long successes wait for those of the other attempts. A write to the bus costs as much as dozens of its events.
_GATHER_SECONDS = 0.002
# While firings wait to start, an event's delay matters less, and they are gathered for longer, up to a batch.
_BACKLOG_GATHER_SECONDS = 0.02
# A crash repeats the calls whose results were not yet stored. It repeats nothing of an emit.
_RESULTS_IN_A_BATCH, _EMITS_IN_A_BATCH = 128, 512


class Unfinished(NamedTuple):
    """An attempt that has begun, as `Attempter.see_through` takes it."""

    pending: Pending
    firing: Firing
    target: Target
    started: Micros
    rest: Rest


async def _known(result: ActionResult) -> ActionResult:
    return result


def _success_notes(time: Micros, node: str, ids: list[str], keys: list[str]) -> list[Note]:
    return [
        Note(time, node, SUCCEEDED, key, None, "", "attempt 1", (), each) for each, key in zip(ids, keys, strict=True)
    ]


class FirstAttempts:
    @classmethod
    def of(cls, target: Target, gate: Gate | None, attempter: Attempter) -> Self | None:
        """None if each attempt needs a worker: to wait for the journal, to publish twice, or to act at all."""
        trigger = target.trigger
        if isinstance(gate, KeyGate) or trigger.runs_once_only or len(trigger.publishes) > 1:
            return None
        launcher = target.performer.launcher()
        return cls(target, gate, attempter, launcher) if launcher else None

    def __init__(self, target: Target, gate: RateGate | None, attempter: Attempter, launcher: Launches) -> None:
        # By ID.
        self.under_way: dict[str, Pending] = {}
        # Set it to have `next_ends` return, if need be with none.
        self.wake = launcher.wake
        self._target, self._trigger, self._gate = target, target.trigger, gate
        self._attempter, self._launcher = attempter, launcher
        self._sensor = sensor = attempter.sensor
        self._name, self._node = sensor.identity.name, f"trigger/{target.trigger.template.name}"
        self.batch_size = _EMITS_IN_A_BATCH if target.trigger.template.emit else _RESULTS_IN_A_BATCH
        # Successes whose events are yet to be sent, and the one batch that waits for the bus, with its time.
        self._unpublished: list[_Success] = []
        self._publishing: tuple[asyncio.Task[list[bool]], list[_Success], Micros] | None = None
        self._gathering: asyncio.TimerHandle | None = None
        self._have_gathered = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """For the one task that calls `begin` and `next_ends`. If that is cancelled, so are the attempts."""
        self._attempter.acting.add(task := asyncio.current_task())
        try:
            yield
        finally:
            self._attempter.acting.discard(task)
            self._launcher.abandon()
            if self._publishing:
                self._publishing[0].cancel()

    @property
    def storing(self) -> int:
        """How many of those under way have acted, and wait only for their events to be stored."""
        return len(self._unpublished) + (len(self._publishing[1]) if self._publishing else 0)

    def takes(self, pending: Pending) -> bool:
        return pending.is_new and self._may_start(1) > 0

    def _may_start(self, wanted: int) -> int:
        """How many may, with nothing to wait for."""
        attempter = self._attempter
        is_in_doubt = self._trigger.publishes and attempter.publications.may_have_found
        if is_in_doubt or attempter.halting.halt or not attempter.journal.may_act():
            return 0
        return min(wanted, self._gate.free_slots()) if self._gate else wanted

    def take(self, ready: deque[Pending], room: int) -> list[Firing]:
        """From the front of `ready`, up to the first that needs a worker. Call `begin` with them at once."""
        if not room:
            return []
        taken = list(islice(ready, self._may_start(room)))
        del taken[leading([each.is_new for each in taken]) :]
        batch = [firing for _, firing in map(decode_entry, [each.entry for each in taken])]
        if self._trigger.publishes:
            hops = self._sensor.spec.limits.hops
            if max([len(event.via) for firing in batch for event in firing.events.values()], default=0) >= hops:
                del batch[leading([len(made_events.via_of(firing)) < hops for firing in batch]) :]
        now = self._sensor.clock()
        for pending in taken[: len(batch)]:
            pending.begun, pending.is_busy, pending.started = True, True, now
            self.under_way[pending.id] = ready.popleft()
        if self._gate and batch:
            self._gate.take_slots(len(batch))
        return batch

    async def begin(self, batch: list[Firing]) -> None:
        if batch:
            await self._launcher.launch(batch)
            self._attempter.history.add_fired(batch, [self.under_way[each.id].entry for each in batch], firing_in)

    async def next_ends(self, more_follow: bool) -> tuple[list[Pending], list[Unfinished]]:
        """Those that have succeeded, which the caller must now take out of the journal, and those for a worker.

        `more_follow` if others will begin while these are `storing`.
        """
        await self.wake.wait()
        self.wake.clear()
        successes, others = self._launcher.collect()
        answered = ended = self._sensor.clock()
        if self._trigger.publishes:
            self._unpublished += successes
            successes, answered = await self._published(others, more_follow)
            ended = self._sensor.clock()
        unfinished = []
        for firing, rest in others:
            pending = self.under_way.pop(firing.id)
            unfinished.append(Unfinished(pending, firing, self._target, pending.started, rest))
        # To store its event is an emit's action, but no part of one that has a result.
        acted = answered if self._trigger.result else ended
        return self._record([firing for firing, _ in successes], acted, ended) if successes else [], unfinished

    async def _published(self, others: list[tuple[Firing, Rest]], more_follow: bool) -> tuple[list[_Success], Micros]:
        """Those whose events were stored at the first try, and when that began. The rest are added to `others`.

        It waits for the bus only if that holds up no other attempt, whose deadline and lease would run out meanwhile.
        """
        stored: list[bool] = []
        tried: list[_Success] = []
        began = now = self._sensor.clock()
        if len(self._unpublished) == len(self.under_way) > 0 and not more_follow:
            tried = self._take_unpublished()
            stored = await self._try_to_store(tried, now)
        elif self._publishing and self._publishing[0].done():
            (task, tried, began), self._publishing = self._publishing, None
            stored = task.result()
        if self._unpublished and not self._gathering:
            seconds = _BACKLOG_GATHER_SECONDS if more_follow else _GATHER_SECONDS
            self._gathering = asyncio.get_running_loop().call_later(seconds, self._end_gathering)
        if (self._have_gathered or len(self._unpublished) >= self.batch_size) and not self._publishing:
            batch = self._take_unpublished()
            task = asyncio.create_task(self._try_to_store(batch, now))
            task.add_done_callback(lambda _: self.wake.set())
            self._publishing = task, batch, now
        if all(stored):
            return tried, began
        others += [(each[0], partial(_known, each[1])) for each, ok in zip(tried, stored, strict=True) if not ok]
        return [each for each, ok in zip(tried, stored, strict=True) if ok], began

    def _end_gathering(self) -> None:
        self._have_gathered = True
        self.wake.set()

    def _take_unpublished(self) -> list[_Success]:
        if self._gathering:
            self._gathering.cancel()
        taken, self._unpublished, self._gathering, self._have_gathered = self._unpublished, [], None, False
        return taken

    async def _try_to_store(self, successes: list[_Success], now: Micros) -> list[bool]:
        try:
            events = self._events_of(successes, now)
        except Exception:
            return [False] * len(successes)  # Each worker finds out whether the fault is its own firing's.
        return await self._attempter.publications.try_together([firing.id for firing, _ in successes], events)

    def _events_of(self, successes: list[_Success], now: Micros) -> list[Event]:
        firings, results = zip(*successes, strict=True)
        if emit := self._trigger.template.emit:
            return made_events.emitted_events(self._name, emit, firings, [result.value for result in results], now)
        result = self._trigger.result
        assert result
        limit = made_events.result_limit(result, self._sensor.bus.max_payload)
        return made_events.first_successes(self._name, result.event_name, firings, results, limit, now)

    def _record(self, firings: list[Firing], acted: Micros, ended: Micros) -> list[Pending]:
        counters = self._target.counters
        ids, keys = [each.id for each in firings], [each.key for each in firings]
        done = list(map(self.under_way.pop, ids))
        counters.succeeded += len(done)
        starts = [pending.started for pending in done]
        counters.action_time.observe_all([acted - start for start in starts])
        counters.event_to_action.observe_all(list(map(sub, starts, [firing.time for firing in firings])))
        self._attempter.history.add_all(len(done), partial(_success_notes, ended, self._node, ids, keys))
        self._attempter.log.add_all(firings, SUCCEEDED, 1, "", ended)
        return done
