"""Reading from a server that is slow with a filter: see Connection.recounts_backlogs.

With no filter a reader is sent everything, its own Sensor's results too. So it takes one while its subjects are quiet.
"""

from collections.abc import Awaitable, Callable

from tocsin.bus.interface import Message
from tocsin.bus.jetstream.pull_reader import PullReader

# It takes the filter after so many other messages in a row, and gives it up after so many have come through it.
_OTHERS_IN_A_ROW, _FILTERED_MESSAGES = 1000, 32


class SwitchingReader:
    def __init__(self, unfiltered: PullReader, open_at: Callable[[int, bool], Awaitable[PullReader]]) -> None:
        """`open_at` takes a sequence, and whether to filter."""
        self._reader, self._open_at = unfiltered, open_at
        self._is_filtered = False
        self._last = self._taken = 0

    async def take(self, seconds: float) -> list[Message]:
        if self._is_time_to_switch():
            await self._switch()
        if batch := await self._reader.take(seconds):
            self._last, self._taken = batch[-1].seq, self._taken + len(batch)
        return batch

    def _is_time_to_switch(self) -> bool:
        if self._is_filtered:
            return self._taken >= _FILTERED_MESSAGES
        return self._taken > 0 and self._reader.others_in_a_row >= _OTHERS_IN_A_ROW

    async def _switch(self) -> None:
        old, self._reader = self._reader, await self._open_at(self._last + 1, not self._is_filtered)
        self._is_filtered, self._taken = not self._is_filtered, 0
        try:
            # This fails if the stream has been made anew, whose sequences mean something else.
            await old.backlog()
        finally:
            await old.aclose()

    async def backlog(self) -> int:
        return await self._reader.backlog()

    async def aclose(self) -> None:
        await self._reader.aclose()
