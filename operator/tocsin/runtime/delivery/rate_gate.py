"""A rate limit that holds in every window, across restarts too: attempts start evenly spaced."""

import asyncio
from collections.abc import Callable

from tocsin.core.clock import Clock
from tocsin.core.times import MILLISECOND, SECOND, Micros
from tocsin.resources.models.trigger import RateLimit
from tocsin.runtime.journal.entries import RATE
from tocsin.runtime.journal.journal import Journal

# Stored while attempts may start: whoever recovers it must assume that one started just now.
STARTING = 0
# The journal is written during the end of the wait, so that it does not slow the rate.
_LEAD = 20 * MILLISECOND
_SLOT_LASTS = 5 * MILLISECOND
# Slots closer than this share one STARTING, until there has been no attempt for as long. A crash then costs one slot.
_RESERVED_FOR = SECOND
# A timer cannot space attempts more finely than this, so closer ones may start this much ahead of their slots.
_GRAIN = 5 * MILLISECOND


class RateGate:
    def __init__(self, trigger: str, limit: RateLimit, stored: Micros | None, journal: Journal, clock: Clock) -> None:
        self.entry = RATE + trigger
        # What the journal holds, or is about to.
        self.stored = stored
        self._ahead = _GRAIN if limit.period < _GRAIN * limit.requests_per_unit else 0
        # A little slack, since the receiver sees each call a varying moment later.
        self._spacing = (limit.period + 10 * MILLISECOND + self._ahead) // limit.requests_per_unit + 1
        self._last_slot = clock() + self._ahead if stored == STARTING else stored
        self._journal = journal
        self._clock = clock
        self._turn = asyncio.Lock()
        # There is one while the journal is known to hold STARTING between attempts.
        self._reservation: asyncio.TimerHandle | None = None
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

    def enter_at_once(self) -> bool:
        """Take a slot if one is free and reserved, and the lease is fresh: the attempt must start with no wait."""
        if not self._reservation or self._turn.locked() or not self._journal.may_act():
            return False
        now = self._clock()
        if (slot := self._next_slot(now)) > now + self._ahead:
            return False
        self._last_slot = max(slot, now)
        return True

    async def enter(self, announce: Callable[[], bool]) -> None:
        """Wait for a slot. `announce` is called just before it, and says whether the journal must be written first."""
        async with self._turn:
            slot = self._next_slot(self._clock())
            await self._sleep_until(slot - _LEAD)
            try:
                if not self._reservation:
                    self._store(STARTING)
                if announce() or not self._reservation:
                    await self._journal.stored()
                if not self._reservation and self._spacing < _RESERVED_FOR:
                    self._review_later()
                await self._sleep_until(slot - self._ahead)
                await self._journal.permit()
            finally:
                self._last_slot = max(min(slot, self._clock() + self._ahead), self._clock())
                if not self._reservation:
                    self._store(self._last_slot)

    def _next_slot(self, now: Micros) -> Micros:
        # A clock that was set back must not stop the trigger for longer than one spacing.
        return 0 if self._last_slot is None else min(self._last_slot, now + self._ahead) + self._spacing

    def _review_later(self) -> None:
        loop = asyncio.get_running_loop()
        self._reservation = loop.call_later(_RESERVED_FOR / SECOND, self._release_if_idle, self._last_slot)

    def _release_if_idle(self, slot_before: Micros | None) -> None:
        if self._turn.locked() or self._last_slot != slot_before:
            self._review_later()
        else:
            self._reservation = None
            self._store(self._last_slot)

    def _store(self, value: Micros | None) -> None:
        self.stored = value
        self._journal.put(self.entry, value)

    async def _sleep_until(self, moment: Micros) -> None:
        while (wait := moment - self._clock()) > 0:
            await asyncio.sleep(wait / SECOND)
