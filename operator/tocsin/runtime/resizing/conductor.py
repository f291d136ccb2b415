"""The first partition's part in a resize: it begins one, and orders each step once all have taken the last."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing, suppress

import structlog
from msgspec import structs

from tocsin.bus.interface import Bus, Position, has_restarted
from tocsin.core.clock import Clock
from tocsin.core.errors import BusUnavailable
from tocsin.core.identity import Identity
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.record import Header
from tocsin.runtime.journal.share import Point, Resize, Share, Step
from tocsin.runtime.journal.writer import Writer
from tocsin.runtime.lasting.reading import read_all
from tocsin.runtime.resizing.orders import BUSY_SECONDS, WAITING_SECONDS, Orders
from tocsin.runtime.resizing.parcels import parcel_shelf

log = structlog.get_logger()

_DOING = {
    Step.NONE: "to have a process that is ready for it",
    Step.HOLD: "to stop reading",
    Step.REACH: "to catch up with the others",
    Step.PACK: "to hand over its state",
    Step.UNPACK: "to take in its state",
}


class Conductor:
    def __init__(self, bus: Bus, identity: Identity, orders: Orders) -> None:
        # In words for the status.
        self.waits_for = ""
        self._bus, self._identity, self._wanted, self._orders = bus, identity, orders.wanted, orders

    async def run(self, writer: Writer, journal: Journal, clock: Clock) -> None:
        """Until the stored count and routing are the wanted ones."""
        try:
            while (share := writer.share).resize or not self._wanted.is_met_by(share):
                with suppress(BusUnavailable):
                    resize = await (self._next(share.resize, journal, clock) if share.resize else self._begin(share))
                    if resize != share.resize:
                        writer.share = structs.replace(writer.share, resize=resize)
                        await journal.stored()
                        self._orders.look_now()
                        continue
                await asyncio.sleep(BUSY_SECONDS if share.resize else WAITING_SECONDS)
        finally:
            self.waits_for = ""

    async def _answers(self, journals: range, step: Step, is_done: Callable[[Header, Share], bool]) -> list[Share]:
        """Each one's share, or none at all while one of them has yet to take the step."""
        found = []
        for partition in journals:
            header = await self._orders.journals.header(partition)
            if not (header and header.known_share and is_done(header, header.known_share)):
                self.waits_for = f"partition {partition} {_DOING[step]}"
                return []
            found.append(header.known_share)
        return found

    async def _begin(self, share: Share) -> Resize | None:
        resize = Resize(share.resizes + 1, share.count, self._wanted.count, Step.HOLD)
        if await self._answers(resize.journals, Step.NONE, lambda h, s: self._wanted.is_ready_in(s) and not h.released):
            log.info("resizing", partitions=resize.after, before=resize.before)
            return resize
        return None

    async def _next(self, resize: Resize, journal: Journal, clock: Clock) -> Resize | None:
        step = resize.order
        asked = resize.journals if step is Step.UNPACK else range(resize.before)
        if not (shares := await self._answers(asked, step, lambda _, share: share.has_taken(step, resize))):
            return resize
        if step is Step.HOLD:
            points = [share.held_at for share in shares if share.held_at]
            return structs.replace(resize, order=Step.REACH, target=await self._furthest(points, clock))
        if step is Step.REACH:
            return structs.replace(resize, order=Step.PACK)
        if step is Step.PACK:
            return structs.replace(resize, order=Step.UNPACK, labels=tuple(share.label for share in shares))
        await parcel_shelf(self._bus, self._identity, journal.permit).clear()
        log.info("resized", partitions=resize.after, before=resize.before)
        return None

    async def _furthest(self, points: list[Point], clock: Clock) -> Point:
        """A point that none has passed, and that each can get to."""
        bounds = await self._bus.events.bounds()
        ahead = max((each.position for each in points), key=lambda position: position.seq)
        is_of_this_stream = ahead.seq <= bounds.last and not await has_restarted(self._bus.events, bounds, ahead)
        position = Position(ahead.seq if is_of_this_stream else 0, max(each.position.arrival for each in points))
        now = max(min(position.arrival, clock()), *(each.now for each in points))
        # One may have run its timers up to its next event, and so be later than some of the others' events.
        reading = read_all(self._bus.events, seq=position.seq and position.seq + 1, time=position.arrival + 1)
        async with aclosing(reading) as batches:
            async for batch in batches:
                for message in batch:
                    if position.precedes(message.seq, message.arrival):
                        if message.arrival >= now:
                            return Point(position, now)
                        position = Position(message.seq, max(message.arrival, position.arrival))
        return Point(position, now)
