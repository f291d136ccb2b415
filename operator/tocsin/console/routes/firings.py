"""Firings: the recent and pending ones with their attempts, and the kept ones, to list, retry or drop."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from itertools import islice

from tocsin.console.asking import Ask, LedSensor, Refused, line_of
from tocsin.console.protocol import Line
from tocsin.console.ring import describe_note
from tocsin.core.note import Note
from tocsin.core.times import format_time
from tocsin.runtime.delivery.failed import FailedFirings, Failure
from tocsin.runtime.sensor.runner import SensorRunner

_MOST_RECENT = 1000
_ENDS = ("succeeded", "kept")


async def recent(ask: Ask) -> AsyncGenerator[list[Line]]:
    """The last `limit` firings to have started, of one `key` or of all, and the first few that wait."""
    yield ask.absences()
    limit, key = ask.number("limit", 100, _MOST_RECENT), ask.text("key")
    for leader in ask.leaders():
        by_firing: dict[str, list[Note]] = {}
        for note in leader.view.firing_notes:
            if key in ("", note.key):
                by_firing.setdefault(note.firing, []).append(note)
        shown = dict(islice(reversed(by_firing.items()), limit))
        for pending in islice(leader.view.pending.values(), limit):
            if key in ("", pending.key) and pending.id not in shown:
                shown[pending.id] = by_firing.get(pending.id) or pending.notes(pending.firing())
        yield [_recent_line(leader, notes) for notes in shown.values()]


def _recent_line(leader: LedSensor, notes: list[Note]) -> Line:
    first, last = notes[0], notes[-1]
    if first.firing in leader.view.pending and last.outcome not in _ENDS:
        state = "retrying" if last.outcome == "failed" else "pending"
    else:
        state = "dead letter" if last.node.startswith("dead-letter/") else last.outcome
    return leader.line(
        id=first.firing,
        time=format_time(first.time),
        trigger=first.node.partition("/")[2],
        key=first.key,
        state=state,
        attempts=[describe_note(note) for note in notes if note.outcome != "fired"],
    )


async def kept_by(ask: Ask, runner: SensorRunner) -> AsyncGenerator[Failure]:
    """They are on the bus, so a standby can read them too."""
    store = FailedFirings(ask.need_bus(), runner.identity, renames=runner.parts.renames)
    async with aclosing(store.scan()) as scan:
        count = 0
        async for kept in scan:
            yield kept.failure
            count += 1
            if not count % 100:
                await ask.give_way()


async def failed(ask: Ask) -> AsyncGenerator[list[Line]]:
    """Oldest first, up to `limit` for each partition."""
    ask.need_sensor()
    for runner in ask.sensors:
        room = ask.number("limit", 2**62)
        async with aclosing(kept_by(ask, runner)) as failures:
            async for failure in failures:
                if room <= 0:
                    break
                if ask.text("trigger") in ("", failure.firing.trigger):
                    room -= 1
                    yield [line_of(runner.identity, **_failure_fields(failure))]


def _failure_fields(failure: Failure) -> Line:
    firing = failure.firing
    return {
        "id": firing.id,
        "trigger": firing.trigger,
        "key": firing.key,
        "time": format_time(firing.time),
        "events": {name: {"id": event.id, "data": event.data} for name, event in firing.events.items()},
        "error": failure.error,
        "reply": failure.reply,
        "attempts": failure.attempts,
        "outcome": failure.outcome,
        "failedAt": format_time(failure.time),
    }


def retry(ask: Ask) -> AsyncGenerator[list[Line]]:
    return _settle(ask, retry=True)


def drop(ask: Ask) -> AsyncGenerator[list[Line]]:
    return _settle(ask, retry=False)


async def _settle(ask: Ask, retry: bool) -> AsyncGenerator[list[Line]]:
    firing_id, trigger = ask.text("id"), ask.text("trigger")
    if not (firing_id or trigger or ask.text("all")):
        raise Refused(400, "name a firing or a trigger, or ask for all")
    ask.need_bus()
    yield ask.absences()
    for leader in ask.leaders():
        # Were it to end with the request, a firing could be left both pending and kept.
        work = asyncio.ensure_future(leader.runner.settle_failed(retry=retry, firing_id=firing_id, trigger=trigger))
        _settling.add(work)
        work.add_done_callback(_settling.discard)
        while not (await asyncio.wait([work], timeout=2))[0]:
            yield []
        count, complete = work.result()
        yield [leader.line(count=count, complete=complete, hasTrigger=trigger in leader.runner.parts.targets)]


# The loop holds its tasks only weakly.
_settling: set[asyncio.Future[tuple[int, bool]]] = set()
