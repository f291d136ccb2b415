"""One trigger's journalled firings: which run now, and which wait their turn. Its trouble holds up no other trigger.

Most begin and end in batches, in first_attempts.py. One that has a past, or something to wait for, gets a worker.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from tocsin.core.times import Micros
from tocsin.core.waiting import Spawn
from tocsin.resources.models.sensor import DEFAULT_CONCURRENCY, SensorSpec
from tocsin.runtime.delivery.attempts import Attempter
from tocsin.runtime.delivery.first_attempts import FirstAttempts, Unfinished
from tocsin.runtime.delivery.pending import Pending, Target
from tocsin.runtime.delivery.rate_gate import Gate, KeyGate

# A batch begins on one look at the lease, and gives no other task a turn while its templates are filled in.
_LARGEST_BATCH = 256


class Lane:
    _spawn: Spawn

    def __init__(
        self,
        spec: SensorSpec,
        target: Target | None,
        gate: Gate | None,
        attempter: Attempter,
        forget: Callable[..., None],
    ) -> None:
        """`target` is None for a trigger that has been removed. `forget` is told the firings that have ended."""
        trigger = target.trigger if target else None
        self.target, self.gate = target, gate
        self.is_suspended = bool(trigger and trigger.suspend)
        # With `supersede`: by key, the firings that a newer one may replace, with their times.
        self.rivals: dict[str, list[tuple[Micros, Pending]]] | None = {} if trigger and trigger.supersede else None
        # One that has ended early may stay in this, or behind another, only to pass on its key's turn.
        self.ready: deque[Pending] = deque()
        # By the firing's ID: the end of a wait to retry, for those that hold no worker meanwhile.
        self.resting: dict[str, asyncio.TimerHandle] = {}
        self.tasks: set[asyncio.Task[None]] = set()
        # Of all its pending firings, as the dispatcher counts them.
        self.size = self.bytes = 0
        # How many may run at once: without a key, and with one.
        self._widths = spec.widths(trigger) if trigger else (DEFAULT_CONCURRENCY, DEFAULT_CONCURRENCY)
        # Whether a keyed firing that waits to retry keeps its place among them.
        self._waits_count = bool(trigger and trigger.concurrency)
        # For each key with a firing ready or running, the ones behind it.
        self._behind: dict[str, deque[Pending] | None] = {}
        self._attempter = attempter
        self._forget = forget
        self._first = FirstAttempts.of(target, gate, attempter) if target else None
        self._is_batching = False
        self._lends_places = bool(trigger and trigger.publishes and not trigger.concurrency and min(self._widths) > 1)
        # Workers, and first attempts that are under way without one.
        self._running = 0
        self._steps = 0

    def start(self, journalled: Sequence[Pending], spawn: Spawn) -> None:
        self._spawn = spawn
        ready, behind, before = self.ready, self._behind, len(self.ready)
        for pending in () if self.is_suspended else journalled:
            if pending.has_ended:
                continue
            if key := pending.key:
                if key in behind:
                    queue = behind[key] = behind[key] or deque()
                    queue.append(pending)
                    continue
                behind[key] = None
            ready.append(pending)
        self._attend_to(len(ready) - before)

    @property
    def _room(self) -> int:
        """How many of those that are ready may start."""
        if not self.ready or self._attempter.stopping:
            return 0
        return max(0, min(len(self.ready), self._free_places))

    @property
    def _free_places(self) -> int:
        """Below 0 if those that had given up their places have needed workers after all."""
        lent = 0
        if self._lends_places and self._first:
            # Those that wait only for the bus give up their places: enough to gather a batch while another is stored.
            lent = min(self._first.storing, 2 * self._first.batch_size - DEFAULT_CONCURRENCY)
        return self._widths[bool(self.ready[-1].key)] + lent - self._running

    def _attend_to(self, newly_ready: int) -> None:
        if not (room := self._room):
            return
        if not (self._first and self._first.takes(self.ready[0])):
            for _ in range(min(room, newly_ready)):
                self._hire()
        elif self._is_batching:
            self._first.wake.set()
        else:
            self._is_batching = True
            self._run(self._run_batches(self._first))

    def _run(self, work: Coroutine[Any, Any, None], is_acting: bool = False) -> None:
        task = self._spawn(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        if is_acting:
            self._attempter.acting.add(task)

    def _hire(self, unfinished: Unfinished | None = None) -> None:
        self._running += 1
        self._run(self._work(unfinished), is_acting=unfinished is not None)

    async def _run_batches(self, first: FirstAttempts) -> None:
        with first.running():
            while True:
                batch = first.take(self.ready, min(self._room, _LARGEST_BATCH))
                self._running += len(batch)
                await first.begin(batch)
                if len(batch) == _LARGEST_BATCH:
                    await asyncio.sleep(0)
                    continue
                for _ in range(self._room):
                    self._hire()
                if not first.under_way:
                    break
                succeeded, unfinished = await first.next_ends(self._lends_places and bool(self.ready))
                self._running -= len(succeeded) + len(unfinished)
                self._finish(succeeded)
                for each in unfinished:
                    self._hire(each)
        self._is_batching = False

    async def _work(self, unfinished: Unfinished | None) -> None:
        if unfinished:
            await self._see_to(unfinished.pending, await self._attempter.see_through(*unfinished))
        # One that was hired for the next in line takes it, whatever it is by now.
        is_hired = unfinished is None
        while self.ready and not self._attempter.stopping:
            if not is_hired and self._first and (self._first.takes(self.ready[0]) or self._free_places < 0):
                break
            is_hired = False
            await self._see_to(self.ready.popleft(), 0)
            self._steps += 1
            if not self._steps % DEFAULT_CONCURRENCY:
                # An action such as `log` never waits, and would keep the journal from being written.
                await asyncio.sleep(0)
        self._running -= 1
        self._attend_to(1)

    async def _see_to(self, pending: Pending, wait: float | None) -> None:
        """Until it has ended, or rests. `wait` is the time until its next step, or None if it needs none."""
        while wait is not None:
            pending.is_busy = False
            if wait:
                is_keys_wait = isinstance(self.gate, KeyGate) and not pending.progress
                if pending.key and (is_keys_wait or not self._waits_count):
                    self.resting[pending.id] = asyncio.get_running_loop().call_later(wait, self.wake, pending)
                    return
                await self._attempter.wait_to_retry(pending, wait)
            if pending.has_ended:
                break
            wait = await self._attempter.step(pending, self.target, self.gate)
        if not pending.has_ended:
            self._finish([pending])
        elif pending.key and (follower := self._next_of(pending.key)):
            # It takes the place of the one cut short, or a key that is often superseded would never get to the front.
            self.ready.appendleft(follower)

    def _finish(self, ended: Sequence[Pending]) -> None:
        self._forget(*ended)
        for pending in ended if self._behind else ():
            if pending.key and (follower := self._next_of(pending.key)):
                self.ready.append(follower)

    def _next_of(self, key: str) -> Pending | None:
        if queue := self._behind[key]:
            return queue.popleft()
        del self._behind[key]
        return None

    def wake(self, pending: Pending) -> None:
        """End its rest, if it has one."""
        if timer := self.resting.pop(pending.id, None):
            timer.cancel()
            self.ready.append(pending)
            self._attend_to(1)

    def withdraw(self, pending: Pending) -> None:
        """It has ended before its time."""
        queue = self._behind.get(pending.key) if pending.key else self.ready
        if queue and queue[-1] is pending:
            queue.pop()
        self.wake(pending)
