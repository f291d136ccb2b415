"""Firings that are decided and have not ended: listing them, ending their waits, and dropping them."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from tocsin.console.asking import Ask, LedSensor
from tocsin.console.protocol import Line
from tocsin.console.routes.firing_log import needle_of
from tocsin.console.routes.firings import firing_fields, settle
from tocsin.console.routes.paging import NO_LIMIT, cursor_of, place_after, selection_of
from tocsin.core.event import Firing
from tocsin.core.times import format_time
from tocsin.runtime.delivery.pending import Attempts, Progress
from tocsin.runtime.delivery.selection import Selection

_PIECE = 200


async def pending(ask: Ask) -> AsyncGenerator[list[Line]]:
    """Up to `limit` for each partition: those in memory, and then each trigger's that wait on the bus, oldest first."""
    yield ask.absences()
    for leader in ask.leaders():
        room = ask.number("limit", NO_LIMIT)
        async with aclosing(_lines(ask, leader)) as batches:
            async for lines in batches:
                yield lines[:room]
                if (room := room - len(lines)) <= 0:
                    break


async def _lines(ask: Ask, leader: LedSensor) -> AsyncGenerator[list[Line]]:
    """A cursor is of a backlog, or 0 for memory, of a chunk, and of the firing's order."""
    selection, view = selection_of(ask), leader.view
    after = place_after(ask, leader.runner.identity, 3) or (0, 0, 0)

    def is_chosen(firing_id: str, trigger: str, key: str, progress: Progress | None) -> bool:
        return selection.takes(firing_id, trigger, key, progress.latest.error if progress else "")

    in_memory = []
    async for part in ask.slices([] if after[0] else list(view.pending.values())):
        in_memory += [(each.order, each) for each in part if is_chosen(each.id, each.trigger, each.key, each.progress)]
    async for piece in ask.slices(
        sorted((each for each in in_memory if each[0] > after[2]), key=lambda each: each[0]), _PIECE
    ):
        yield [
            _line(leader, each.firing(), each.progress, each.is_busy, (0, 0, order))
            for order, each in piece
            if not each.has_ended
        ]
    needle = needle_of(selection.key or (min(selection.ids) if len(selection.ids) == 1 else ""))
    backlogs = {int(each.head.token, 16) + 1: each for each in view.suspensions.backlogs.values()}
    for number, backlog in sorted(backlogs.items()):
        if number < after[0] or selection.trigger not in ("", backlog.trigger):
            continue
        async with aclosing(view.suspensions.scan(backlog, after[1] if number == after[0] else 0, needle)) as chunks:
            async for chunk, found in chunks:
                yield [
                    _line(leader, each.firing, each.progress, False, (number, chunk, each.order))
                    for each in found
                    if (number, chunk, each.order) > after
                    and is_chosen(each.firing.id, each.firing.trigger, each.firing.key, each.progress)
                ]
                await ask.give_way()


def _line(leader: LedSensor, firing: Firing, progress: Progress | None, is_busy: bool, place: tuple[int, ...]) -> Line:
    target, past = leader.runner.parts.targets.get(firing.trigger), progress.latest if progress else Attempts()
    state, due = "running" if is_busy else "retrying" if past.failures else "queued", 0
    if target and target.trigger.suspend:
        state = "suspended"
    elif target and progress and state == "retrying":
        due = past.next_attempt((target.dead_letter or target).trigger if progress.dead_letter else target.trigger)
    return leader.line(
        **firing_fields(firing),
        state=state,
        attempts=progress.action.failures if progress else 0,
        error=past.error,
        reply=past.reply,
        nextAttempt=format_time(due) if due else None,
        cursor=cursor_of(leader.runner.identity, *place),
    )


def retry(ask: Ask) -> AsyncGenerator[list[Line]]:
    return settle(ask, lambda leader, selection: _settle(leader, selection, retry=True))


def drop(ask: Ask) -> AsyncGenerator[list[Line]]:
    return settle(ask, lambda leader, selection: _settle(leader, selection, retry=False))


async def _settle(leader: LedSensor, selection: Selection, retry: bool) -> Line:
    done = await leader.runner.leading().delivery.settle_pending(selection, retry=retry)
    return {"count": done.count, "left": done.left, "complete": done.complete}
