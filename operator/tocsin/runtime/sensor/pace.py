"""Keeping a leader from deciding far ahead of actions that only wait for the CPU.

That would start none of them sooner, and each snapshot would write the long queue again.
"""

import asyncio
from collections.abc import Awaitable, Callable

from tocsin.runtime.delivery.dispatcher import Dispatcher
from tocsin.runtime.journal.journal import Journal

# So many ready firings last until more have been decided and journalled.
_ENOUGH_READY = 1000
# Actions that end more slowly than this are held up by something else, such as their receiver.
_ENDS_IN_A_PAUSE, _PAUSE_SECONDS = 50, 0.005
_LONGEST_GAP = 0.25


class Pace:
    def __init__(self, dispatcher: Dispatcher, journal: Journal) -> None:
        self._dispatcher, self._journal = dispatcher, journal
        # While pauses are of no use, they are tried ever less often.
        self._gap = self._next_try = 0.0

    async def let_actions_catch_up(self, commit: Callable[[], Awaitable[None]]) -> None:
        dispatcher, now = self._dispatcher, asyncio.get_running_loop().time
        while dispatcher.every_queue_has(_ENOUGH_READY) and now() >= self._next_try:
            before = len(dispatcher.pending)
            await self._pause(commit)
            if before - len(dispatcher.pending) >= _ENDS_IN_A_PAUSE:
                self._gap = 0
            else:
                self._gap = min(2 * self._gap + _PAUSE_SECONDS, _LONGEST_GAP)
                self._next_try = now() + self._gap

    async def _pause(self, commit: Callable[[], Awaitable[None]]) -> None:
        """Actions may be waiting for the journal, so that is written as promptly as ever."""
        now = asyncio.get_running_loop().time
        until = now() + _PAUSE_SECONDS
        # The loop's timers count in milliseconds.
        while (left := until - now()) > 0.001:
            await self._journal.wait(left)
            if self._journal.due:
                await commit()
