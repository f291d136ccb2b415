"""A leader's regular look at its journal: to trim it, and to learn the bus's time."""

import asyncio

from tocsin.core.waiting import Flag, wait_for_event
from tocsin.runtime.journal.bus_clock import BusClock
from tocsin.runtime.journal.snapshots import Snapshots
from tocsin.runtime.journal.writer import Writer
from tocsin.runtime.telemetry.recurring import Recurring

_EVERY_SECONDS = 10
_POOLED_EVERY_SECONDS = 900


class Trimming:
    def __init__(self, writer: Writer, snapshots: Snapshots, clock: BusClock | None) -> None:
        self.work = Recurring("trimming the journal")
        self.soon = Flag()
        self._writer = writer
        self._snapshots = snapshots
        self._clock = clock

    async def run(self) -> None:
        while True:
            self.soon.clear()
            seconds = 0.5
            with self.work.attempt():
                await self._look()
                seconds = _POOLED_EVERY_SECONDS if self._writer.presence else _EVERY_SECONDS
            await wait_for_event(self.soon, seconds)

    async def _look(self) -> None:
        writer, loop = self._writer, asyncio.get_running_loop()
        base, sent_at = writer.base, writer.renewed_at
        bounds = await writer.stream.bounds()
        # In a pool the time comes from the heartbeat, once it is known.
        if bounds.count and self._clock and not (writer.presence and self._clock.known.is_set()):
            stored_by = writer.confirmed_at if bounds.last == writer.last_counted else loop.time()
            self._clock.observe(bounds.last_arrival, loop.time() - stored_by, loop.time() - sent_at)
        if bounds.first < writer.base:
            await writer.stream.trim(writer.base)
            return
        if bounds.first > writer.base:
            # Someone purged records that a recovery would need.
            self._snapshots.ask()
        elif base == writer.base:
            self._snapshots.measured(bounds.size)
        # The bus may have been given more replicas.
        await writer.stream.ensure()
