"""Firings: the recent and pending ones with their attempts, and the kept ones, to list, retry or drop."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from itertools import islice

from tocsin.console.asking import Ask, LedSensor, Refused, line_of
from tocsin.console.protocol import Line
from tocsin.console.ring import describe_note
from tocsin.console.routes.paging import NO_LIMIT, cursor_of, place_after, selection_of
from tocsin.core.event import Firing
from tocsin.core.note import Note
from tocsin.core.times import format_time
from tocsin.runtime.delivery.failed import FailedFirings, Failure, Kept
from tocsin.runtime.delivery.selection import EVERY_FIRING, Selection
from tocsin.runtime.sensor.runner import SensorRunner

_MOST_RECENT = 1000
_MOST_GROUPS = 200
_ENDS = ("succeeded", "kept", "superseded", "dropped")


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


def firing_fields(firing: Firing) -> Line:
    return {
        "id": firing.id,
        "trigger": firing.trigger,
        "key": firing.key,
        "time": format_time(firing.time),
        "events": {name: {"id": event.id, "data": event.data} for name, event in firing.events.items()},
        "retried": firing.retried,
    }


async def kept_by(ask: Ask, runner: SensorRunner, selection: Selection, after: int = 0) -> AsyncGenerator[Kept]:
    """They are on the bus, so a standby can read them too."""
    store = FailedFirings(ask.need_bus(), runner.identity, renames=runner.parts.renames)
    async with aclosing(store.scan(after=after)) as scan:
        count = 0
        async for kept in scan:
            firing = kept.failure.firing
            if selection.takes(firing.id, firing.trigger, firing.key, kept.failure.error):
                yield kept
            count += 1
            if not count % 100:
                await ask.give_way()


async def failed(ask: Ask) -> AsyncGenerator[list[Line]]:
    """Oldest first, up to `limit` for each partition."""
    ask.need_sensor()
    for runner in ask.sensors:
        room, (after,) = ask.number("limit", NO_LIMIT), place_after(ask, runner.identity, 1) or (0,)
        async with aclosing(kept_by(ask, runner, selection_of(ask), after)) as failures:
            async for kept in failures:
                if room <= 0:
                    break
                room -= 1
                cursor = cursor_of(runner.identity, max(kept.seqs))
                yield [line_of(runner.identity, **_failure_fields(kept.failure), cursor=cursor)]


def _failure_fields(failure: Failure) -> Line:
    return firing_fields(failure.firing) | {
        "error": failure.error,
        "reply": failure.reply,
        "attempts": failure.attempts,
        "outcome": failure.outcome,
        "failedAt": format_time(failure.time),
    }


async def failed_groups(ask: Ask) -> AsyncGenerator[list[Line]]:
    """The kept firings of each partition by trigger and error, the commonest first."""
    ask.need_sensor()
    for runner in ask.sensors:
        groups: dict[tuple[str, str], Line] = {}
        left_out = 0
        async with aclosing(kept_by(ask, runner, selection_of(ask))) as failures:
            async for kept in failures:
                trigger, error, time = kept.failure.firing.trigger, kept.failure.error, format_time(kept.failure.time)
                if (trigger, error) not in groups and len(groups) == _MOST_GROUPS:
                    left_out += 1
                    continue
                group = groups.setdefault(
                    (trigger, error), {"trigger": trigger, "error": error, "count": 0, "first": time}
                )
                group.update(count=group["count"] + 1, last=time)
        yield [line_of(runner.identity, **group) for group in sorted(groups.values(), key=lambda each: -each["count"])]
        if left_out:
            yield [{"notice": f"{left_out:,} failed firings have other errors than these {_MOST_GROUPS}"}]


def retry(ask: Ask) -> AsyncGenerator[list[Line]]:
    return settle(ask, lambda leader, selection: _settle_kept(leader, selection, retry=True))


def drop(ask: Ask) -> AsyncGenerator[list[Line]]:
    return settle(ask, lambda leader, selection: _settle_kept(leader, selection, retry=False))


async def _settle_kept(leader: LedSensor, selection: Selection, retry: bool) -> Line:
    count, complete = await leader.runner.settle_failed(selection, retry=retry)
    return {"count": count, "complete": complete}


async def settle(ask: Ask, act: Callable[[LedSensor, Selection], Awaitable[Line]]) -> AsyncGenerator[list[Line]]:
    selection = selection_of(ask)
    if selection == EVERY_FIRING and not ask.text("all"):
        raise Refused(400, "name a firing or a trigger, or ask for all")
    ask.need_bus()
    yield ask.absences()
    for leader in ask.leaders():
        # Were it to end with the request, a firing could be left both pending and kept.
        work = asyncio.ensure_future(act(leader, selection))
        _settling.add(work)
        work.add_done_callback(_settling.discard)
        while not (await asyncio.wait([work], timeout=2))[0]:
            yield []
        yield [leader.line(**work.result(), hasTrigger=selection.trigger in leader.runner.parts.targets)]


# The loop holds its tasks only weakly.
_settling: set[asyncio.Future[Line]] = set()
