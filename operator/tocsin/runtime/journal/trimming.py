"""A leader's regular look at its journal: to trim it, and to learn the bus's time."""

import asyncio
from collections.abc import Callable

from tocsin.core.times import SECOND, Micros
from tocsin.core.waiting import wait_for_event
from tocsin.runtime.journal.writer import Writer
from tocsin.runtime.telemetry.recurring import Chore

_EVERY_SECONDS = 10


class Upkeep:
    def __init__(self, writer: Writer, write_state_again: Callable[[], None]) -> None:
        self.chore = Chore("trimming the journal")
        self.soon = asyncio.Event()
        self.knows_time = asyncio.Event()
        self._writer = writer
        self._write_state_again = write_state_again
        self._loop = asyncio.get_running_loop()
        self._bus_time_at_zero = 0

    def bus_time(self) -> Micros:
        """Never ahead of the clock that times events. This machine's may be, and would then expire them unseen."""
        return self._bus_time_at_zero + int(self._loop.time() * SECOND)

    async def run(self) -> None:
        while True:
            self.soon.clear()
            with self.chore.attempt():
                await self._look()
            await wait_for_event(self.soon, _EVERY_SECONDS if self.knows_time.is_set() else 0.2)

    async def _look(self) -> None:
        writer = self._writer
        bounds = await writer.stream.bounds()
        if bounds.count:
            stored_by = writer.confirmed_at if bounds.last == writer.last_counted else self._loop.time()
            self._bus_time_at_zero = bounds.last_arrival - int(stored_by * SECOND)
            self.knows_time.set()
        if bounds.first < writer.base:
            await writer.stream.trim(writer.base)
        elif bounds.first > writer.base:
            # Someone purged records that a recovery would need.
            self._write_state_again()
        # The bus may have been given more replicas.
        await writer.stream.ensure()
