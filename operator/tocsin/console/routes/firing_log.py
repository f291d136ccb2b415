"""The firing log: how each firing ended."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec

from tocsin.console.asking import Ask, LedSensor, Refused
from tocsin.console.protocol import Line
from tocsin.console.routes.paging import NO_LIMIT, cursor_of, place_after, selection_of
from tocsin.core.times import HOUR, format_time
from tocsin.runtime.delivery.spools.firing_log import OUTCOMES, Logged

# Endings are in the order of the journal, and their times are those of the machines that led, whose clocks may differ.
_DISORDER = HOUR


def needle_of(text: str) -> bytes:
    """What a chunk must hold to be worth decoding."""
    return msgspec.json.encode(text) if text else b""


async def endings(
    ask: Ask, leader: LedSensor, needle: bytes, start: int | None = None
) -> AsyncGenerator[tuple[int, list[Logged]]]:
    """A chunk at a time, the newest chunk first."""
    async with aclosing(leader.view.firing_log.newest_first(start, needle)) as chunks:
        async for number, found in chunks:
            yield number, found or []
            await ask.give_way()


async def log(ask: Ask) -> AsyncGenerator[list[Line]]:
    """Newest first, up to `limit` for each partition. `since` and `until` are in microseconds, and go by the ending."""
    if ask.text("outcome") not in ("", *OUTCOMES):
        raise Refused(400, f"the outcome must be one of: {', '.join(OUTCOMES)}")
    yield ask.absences()
    since = ask.number("since", 0)
    for leader in ask.leaders():
        name, whole_since = leader.runner.identity.name, leader.view.firing_log.head.whole_since
        if not leader.runner.spec.state.firing_log.enabled:
            yield [{"notice": f"sensor/{name} keeps no firing log: see state.firingLog"}]
        elif 0 < since < whole_since:
            yield [{"notice": f"the firing log of sensor/{name} is whole only since {format_time(whole_since)}"}]
        async with aclosing(_page(ask, leader, since)) as batches:
            async for lines in batches:
                yield lines


async def _page(ask: Ask, leader: LedSensor, since: int) -> AsyncGenerator[list[Line]]:
    selection, outcome, owner = selection_of(ask), ask.text("outcome"), leader.runner.identity
    room, until, after = ask.number("limit", NO_LIMIT), ask.number("until", NO_LIMIT), place_after(ask, owner, 2)
    # With no needle every chunk is decoded, which is what tells when `since` has been passed.
    needle = b"" if since else needle_of(selection.key or (min(selection.ids) if len(selection.ids) == 1 else ""))
    async with aclosing(endings(ask, leader, needle, after[0] if after else None)) as chunks:
        async for number, found in chunks:
            chosen = [
                (place, each)
                for place, each in enumerate(found)
                if since <= each.ended <= until
                and outcome in ("", each.outcome)
                and selection.takes(each.id, each.trigger, each.key, each.error)
                and not (after and (number, place) >= after)
            ][::-1][:room]
            yield [leader.line(**_fields(each), cursor=cursor_of(owner, number, place)) for place, each in chosen]
            room -= len(chosen)
            if room <= 0 or (found and found[0].ended < since - _DISORDER):
                return


def _fields(logged: Logged) -> Line:
    plain = ("id", "trigger", "key", "outcome", "attempts", "retried", "error", "alert", "events")
    times = {"time": format_time(logged.time), "endedAt": format_time(logged.ended)}
    return {name: getattr(logged, name) for name in plain} | times
