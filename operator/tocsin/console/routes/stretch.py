"""A stretch of the bus as it is stored, for trying a draft on. To decode it here would cost a Sensor time."""

from collections import deque
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing

import msgspec

from tocsin.bus.interface import Bounds, Message, Position
from tocsin.bus.subjects import subjects_of
from tocsin.console.asking import Ask, Refused
from tocsin.console.protocol import Line
from tocsin.console.routes.events import SEARCH_DEPTH, messages
from tocsin.core.wildcards import Subject

_MOST_NEWEST = 1000
_NEWEST_BYTES = 8 << 20


async def stretch(ask: Ask) -> AsyncGenerator[list[Line]]:
    """The messages of `subjects` that arrived from `since` to `until`, or else the `newest` of them.

    A line has their `arrivals`, the `messages` in base64, and the `share` of the stretch that has then been read.
    """
    try:
        wanted = msgspec.json.decode(ask.text("subjects"), type=set[Subject])
    except msgspec.DecodeError:
        raise Refused(400, "subjects must be a JSON list of [SOURCE, EVENT]") from None
    bus = ask.need_bus()
    subjects, bounds = subjects_of(bus, wanted), await bus.events.bounds()
    yield [{"oldest": bounds.first_arrival if bounds.count else None}]
    if not (wanted and bounds.count):
        return
    if count := ask.number("newest", 0, _MOST_NEWEST):
        yield [_line(await _newest(ask, subjects, bounds, count), 1)]
        return
    since, until = max(1, ask.number("since", 0)), min(ask.number("until", bounds.last_arrival), bounds.last_arrival)
    # It reads to the end, since an event from after the stretch may only have been stamped by a clock that was ahead.
    first = None
    async with aclosing(messages(ask, subjects, Position(0, since), bounds.last)) as batches:
        async for batch in batches:
            if within := [message for message in batch if message.arrival <= until]:
                first = first or within[0].arrival
                yield [_line(within, (within[-1].arrival - first) / max(1, until - first))]


async def _newest(ask: Ask, subjects: Collection[str], bounds: Bounds, count: int) -> Sequence[Message]:
    """Looks ever further back, for events that are rare among the others."""
    found: deque[Message] = deque()
    last, depth, room = bounds.last, count, _NEWEST_BYTES
    while last >= max(bounds.first, bounds.last - SEARCH_DEPTH + 1, 1):
        first, older = max(bounds.first, last - depth + 1, 1), deque[Message](maxlen=count - len(found))
        async with aclosing(messages(ask, subjects, Position(first, 0), last)) as batches:
            async for batch in batches:
                older += batch
        for message in reversed(older):
            found.appendleft(message)
            if (room := room - len(message.data)) < 0 or len(found) == count:
                return found
        last, depth = first - 1, depth * 4
    return found


def _line(batch: Sequence[Message], share: float) -> Line:
    return {"arrivals": [each.arrival for each in batch], "messages": [each.data for each in batch], "share": share}
