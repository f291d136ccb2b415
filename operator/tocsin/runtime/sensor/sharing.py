"""The heartbeat and the reader of a process whose Sensors share them."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from tocsin.bus.interface import Bus
from tocsin.core.clock import Clock, uptime, wall_clock
from tocsin.core.errors import BusUnavailable
from tocsin.core.identity import Identity
from tocsin.core.waiting import alongside
from tocsin.runtime.journal.presence import Presence
from tocsin.runtime.reading.shared_feed import SharedFeed


class Sharing:
    def __init__(self, bus: Bus, uptime: Clock = uptime, clock: Clock = wall_clock) -> None:
        self.presence = Presence(bus.presences())
        self.feed = SharedFeed(bus, self.presence, uptime, clock)
        # Told whose engine is about to run, and None after it, so that a crash can be laid to one Sensor.
        self.note_work: Callable[[Identity | None], None] = lambda _: None

    async def run(self) -> None:
        async with alongside(self.feed.run()):
            # The feed learns the time from the first heartbeat.
            await asyncio.sleep(0)
            await self.presence.run()

    async def say_goodbye(self) -> None:
        """Once the Sensors have stopped, so that a standby takes over at once."""
        with suppress(BusUnavailable):
            await self.presence.beat()
