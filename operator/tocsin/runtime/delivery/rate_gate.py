"""A rate limit that holds in every window, across restarts too: attempts start evenly spaced."""

import asyncio
from collections.abc import Awaitable, Callable

from tocsin.core.clock import Clock
from tocsin.core.times import MILLISECOND, SECOND, Micros
from tocsin.resources.models.trigger import RateLimit
from tocsin.runtime.journal.entries import RATE
from tocsin.runtime.journal.journal import Journal

# Stored while an attempt is about to start: whoever recovers it must assume that it started just now.
STARTING = 0
# The journal is written during the end of the wait, so that it does not slow the rate.
_LEAD = 20 * MILLISECOND
_SLOT_LASTS = 5 * MILLISECOND


class RateGate:
    def __init__(self, trigger: str, limit: RateLimit, stored: Micros | None, journal: Journal, clock: Clock) -> None:
        self.entry = RATE + trigger
        self.last_start = clock() if stored == STARTING else stored
        # A little slack, since the receiver sees each call a varying moment later.
        self._spacing = (limit.period + 10 * MILLISECOND) // limit.requests_per_unit + 1
        self._journal = journal
        self._clock = clock
        self._turn = asyncio.Lock()
        self._unused: tuple[object, Micros] = (None, 0)

    def leave_slot(self) -> None:
        """The firing that has just got a slot was superseded while it waited. Its successor need not queue again."""
        self._unused = (asyncio.current_task(), self._clock())

    def take_slot_left(self) -> bool:
        task, left_at = self._unused
        if task is not asyncio.current_task():
            return False
        self._unused = (None, 0)
        return 0 <= self._clock() - left_at < _SLOT_LASTS

    async def enter(self, announce: Callable[[], Awaitable[None]]) -> None:
        """Wait for a slot. `announce` journals that the attempt starts."""
        async with self._turn:
            # A clock that was set back must not stop the trigger for longer than one spacing.
            slot = 0 if self.last_start is None else min(self.last_start, self._clock()) + self._spacing
            await self._sleep_until(slot - _LEAD)
            self.last_start = STARTING
            self._journal.put(self.entry, STARTING)
            try:
                await announce()
                await self._sleep_until(slot)
                await self._journal.permit()
            finally:
                self.last_start = self._clock()
                self._journal.put(self.entry, self.last_start)

    async def _sleep_until(self, moment: Micros) -> None:
        while (wait := moment - self._clock()) > 0:
            await asyncio.sleep(wait / SECOND)
