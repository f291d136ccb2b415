"""A feed that gives nothing until it is told a target, and then only what lies before that."""

import asyncio
from collections.abc import Callable

from tocsin.bus.interface import Message, Position
from tocsin.core.clock import Clock
from tocsin.core.times import Micros
from tocsin.runtime.journal.share import Point
from tocsin.runtime.reading.feed import Feed, Quiet


class Brake:
    def __init__(self, feed: Feed, next_due: Callable[[], Micros]) -> None:
        # Every event up to the target has been dealt with, and every timer.
        self.reached = asyncio.Event()
        self._feed, self._next_due = feed, next_due
        self._target: Point | None = None
        self._aimed_at: Micros = 0
        self._has_read_all = False
        self._restarts = feed.restarts

    def aim(self, target: Point, clock: Clock) -> None:
        """The target's events are all on the bus by now."""
        self._target, self._aimed_at = target, clock()

    def take(self) -> list[Message] | Quiet | None:
        if (target := self._target) is None:
            return None
        while not self._has_read_all:
            if (item := self._feed.take()) is None:
                return None
            if isinstance(item, Quiet):
                self._has_read_all = item.until >= self._aimed_at
                continue
            beyond = (place for place, each in enumerate(item) if self._is_beyond(each, target.position))
            if rest := item[(end := next(beyond, len(item))) :]:
                self._feed.put_back(rest)
            if end:
                return item[:end]
            self._has_read_all = True
        if self._next_due() <= target.now:
            return Quiet(target.now, target.position)
        self.reached.set()
        return None

    def _is_beyond(self, message: Message, end: Position) -> bool:
        # After a jump of the bus's clock, an event before the target can have a later time than the target has.
        if end.seq and self._feed.restarts == self._restarts:
            return message.seq > end.seq
        return end.precedes(message.seq, message.arrival)

    def put_back(self, item: list[Message] | Quiet) -> None:
        if not isinstance(item, Quiet):
            self._feed.put_back(item)

    def want(self, moment: Micros) -> None:
        """No later timer may run, so only the proof that all has been read is asked for."""
        if self._target and not self._has_read_all:
            self._feed.want(self._aimed_at)
