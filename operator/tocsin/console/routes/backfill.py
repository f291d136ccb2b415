"""Running a past stretch of the bus through a Sensor again, and handing it the firings that it missed."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import aclosing
from weakref import WeakKeyDictionary

from tocsin.bus.interface import Message, Position
from tocsin.bus.restored import RESTORED_HOME
from tocsin.console.asking import Ask, LedSensor, Refused
from tocsin.console.protocol import Line
from tocsin.console.routes import events
from tocsin.console.routes.firings import firing_fields
from tocsin.core.event import Firing
from tocsin.core.times import format_time
from tocsin.engine.state.format import NEVER
from tocsin.languages.scripts.suspension import suspendable
from tocsin.resources.messages import suggestion
from tocsin.runtime.delivery.settling import stored_soon
from tocsin.runtime.sensor.backfill import Backfill, depends_on_state
from tocsin.runtime.sensor.view import LeaderView

_PROGRESS_SECONDS = 1
_AGAIN = "run the command again, which passes over what it has handed over"

# Two at once would each hand over what both had found to be missing.
_turns: WeakKeyDictionary[LeaderView, asyncio.Lock] = WeakKeyDictionary()


async def backfill(ask: Ask) -> AsyncGenerator[list[Line]]:
    """A line for each firing, one with `progress` now and then, and one with `totals` for each partition.

    With `yes`, those that were never decided are handed over, and with `all` too, every one that is not pending.
    """
    if not (ask.text("resource") and ask.text("since")):
        raise Refused(400, "name a Sensor, and a time to start from")
    ask.need_bus()
    if absent := ask.absences():
        raise Refused(503, absent[0]["notice"])
    for leader in ask.leaders():
        if leader.runner.leading().is_before_edit:
            raise Refused(503, "the partitions have yet to take up an edit together: wait until the Sensor is ready")
        triggers = _triggers(ask, leader)
        stateful = ", ".join(name for name in triggers if depends_on_state(leader.runner.spec.plan, name))
        if stateful:
            yield _objection(
                ask,
                f"trigger {stateful} depends on state, which a backfill starts afresh, so its firings may not be those "
                "that the Sensor would have made",
                "choose another with --trigger",
            )
        turn = _turns.setdefault(leader.view, asyncio.Lock()) if ask.text("yes") else asyncio.Lock()
        while turn.locked():
            yield [{"notice": "waiting for another backfill of this Sensor to end"}]
            await asyncio.sleep(0.2)
        async with turn, aclosing(_Run(ask, leader, triggers).lines()) as batches:
            async for lines in batches:
                yield lines


def _triggers(ask: Ask, leader: LedSensor) -> list[str]:
    names, wanted = list(leader.runner.parts.targets), ask.text("trigger")
    if wanted and wanted not in names:
        raise Refused(404, f"there is no trigger {wanted!r}{suggestion(wanted, names)}")
    return [wanted] if wanted else names


def _objection(ask: Ask, text: str, cure: str) -> list[Line]:
    if ask.text("yes") and not ask.text("all"):
        raise Refused(409, f"{text}: {cure}, or add --all to hand over every firing all the same")
    return [{"notice": text}]


class _Run:
    def __init__(self, ask: Ask, leader: LedSensor, triggers: list[str]) -> None:
        self._ask, self._leader = ask, leader
        self._hands_over, self._takes_all = bool(ask.text("yes")), bool(ask.text("all"))
        self._live = leader.runner.leading()
        until = ask.number("until", 0) if ask.text("until") else None
        parts, tables = leader.runner.parts, leader.runner.table_texts
        self._backfill = Backfill(self._live, parts, tables, triggers, ask.number("since", 0), until)
        self._is_restored = parts.identity.home.uid.startswith(RESTORED_HOME)
        self._counts: Counter[str] = Counter()
        self._reached = self._backfill.since
        self._told_at = time.monotonic()

    async def lines(self) -> AsyncGenerator[list[Line]]:
        backfill, ask = self._backfill, self._ask
        bounds = await ask.need_bus().events.bounds()
        async with aclosing(self._messages(min(backfill.position.seq or bounds.last, bounds.last))) as stretch:
            async for batch in stretch:
                backfill.survey(batch)
                if progress := self._progress("looking for the last event"):
                    yield progress
        async with aclosing(backfill.learn(with_log=not self._takes_all)) as steps:
            async for _ in steps:
                await ask.give_way()
                if progress := self._progress("reading what has been decided"):
                    yield progress
        if backfill.since < backfill.known_since:
            yield self._uncovered()
        if bounds.first > 1 and bounds.first_arrival > backfill.since:
            yield [{"notice": f"the bus holds events only from {format_time(bounds.first_arrival)} on"}]
        elif self._is_restored and bounds.first_arrival > backfill.since:
            yield [{"notice": "of the events from before its restore, the bus holds only those that were unread"}]
        async with aclosing(self._firings()) as batches:
            async for firings in batches:
                lines = []
                for firing in firings:
                    is_new = firing not in backfill.decided
                    while is_new and self._hands_over and not backfill.has_room:
                        await asyncio.sleep(0.05)
                        yield self._progress("waiting for pending firings to end")
                    lines.append(self._settle(firing, is_new))
                if any(line["status"] == "handed over" for line in lines):
                    await stored_soon(self._live.journal)
                if lines := lines + self._progress("reading events"):
                    yield lines
        totals = {"events": backfill.events, "until": format_time(backfill.until), "firings": dict(self._counts)}
        yield [self._leader.line(totals=totals)]

    def _uncovered(self) -> list[Line]:
        known_since = self._backfill.known_since
        if known_since == NEVER:
            return _objection(
                self._ask, "the firing log is off, so what has run is not known", "turn it on for next time"
            )
        text = (
            f"the firing log covers only what ended since {format_time(known_since)}, so earlier firings may have run"
        )
        return _objection(self._ask, text, "give a later --since")

    async def _messages(self, last: int) -> AsyncGenerator[list[Message]]:
        """None that the live Sensor has yet to read."""
        backfill, position = self._backfill, self._backfill.position
        if not last:
            return
        async with aclosing(
            events.messages(self._ask, backfill.subjects, Position(0, backfill.read_from), last)
        ) as batches:
            async for batch in batches:
                yield batch if position.seq else [each for each in batch if each.arrival <= position.arrival]

    async def _firings(self) -> AsyncGenerator[list[Firing]]:
        backfill = self._backfill
        async with aclosing(self._messages(backfill.last)) as batches:
            async for due in batches:
                while due:
                    done, firings = await suspendable(backfill.feed, due)
                    self._reached, due = min(due[max(0, done - 1)].arrival, backfill.until), due[done:]
                    yield firings
                    await asyncio.sleep(0)
        has_finished = False
        while not has_finished:
            has_finished, firings = await suspendable(backfill.finish)
            yield firings
            await self._ask.give_way()

    def _settle(self, firing: Firing, is_new: bool) -> Line:
        status = "new" if is_new else "decided"
        if is_new and self._hands_over:
            self._check_leading()
            status = "handed over" if self._backfill.hand_over(firing) else "decided"
        self._counts[status] += 1
        return self._leader.line(**firing_fields(firing), status=status)

    def _check_leading(self) -> None:
        if self._leader.runner.view is not self._leader.view or self._leader.runner.parts.stopping.is_set():
            raise Refused(503, f"the Sensor has restarted, or another replica leads it: {_AGAIN}")

    def _progress(self, doing: str) -> list[Line]:
        self._check_leading()
        if time.monotonic() < self._told_at + _PROGRESS_SECONDS:
            return []
        self._told_at, backfill = time.monotonic(), self._backfill
        facts = {"doing": doing, "events": backfill.events, "firings": self._counts.total()}
        return [self._leader.line(progress=facts | {"reached": format_time(max(self._reached, backfill.since))})]
