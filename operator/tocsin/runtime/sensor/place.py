"""How far a Sensor has got, and where one with an empty journal starts."""

import asyncio

import msgspec

from tocsin.bus.interface import Position, Stream
from tocsin.core.times import Micros
from tocsin.resources.models.lasting import start_time
from tocsin.runtime.sensor.parts import SensorParts
from tocsin.runtime.telemetry.problems import Reason


class Place(msgspec.Struct, frozen=True):
    """In the stream, and in time."""

    position: Position
    now: Micros
    started: Micros
    # Where on the bus to look for events that pending firings may have made: see delivery/publications.py.
    unsettled_since: Position | None = None


async def starting_place(parts: SensorParts, journal: Stream, left_at: Place | None, alone_until: float) -> Place:
    """The Sensor is new, or its journal was lost.

    `left_at` is where this process last was. Until `alone_until`, no other process can have gone further.
    """
    created = parts.identity.created
    bounds = await parts.bus.events.bounds()
    # By the bus's clock, which times the events: it has just stored our claim.
    now = (await journal.bounds()).last_arrival or parts.clock()
    has_read_this_stream = await parts.bus.is_marked(parts.identity)
    if has_read_this_stream or left_at:
        parts.losses.report(
            Reason.JOURNAL_LOST, "the journal was lost, and with it held events, rule state and pending firings"
        )
    if left_at and (not has_read_this_stream or asyncio.get_running_loop().time() < alone_until):
        return Place(left_at.position, left_at.now, left_at.now)
    if parts.spec.start_from != "now" and not has_read_this_stream:
        start = start_time(parts.spec.start_from, now if created is None else created)
        # Its time begins no earlier than the stream does, or silence would be found where nothing was kept.
        began = max(start, min(bounds.first_arrival, now) if bounds.count else now)
        return Place(Position(0, max(0, start - 1)), began, began)
    if created is not None and not has_read_this_stream:
        return Place(Position(0, created - 1), created, created)
    # An empty stream has no history to refire, so all that comes to it is read.
    position = Position(bounds.last, bounds.last_arrival) if bounds.count else Position(0, 0)
    return Place(position, now, now)
