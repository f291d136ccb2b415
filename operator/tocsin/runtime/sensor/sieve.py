"""Offering a batch's messages to the engine in runs, for as long as they are inert: see engine/inert.py.

Whatever is unusual ends a run, and the leader then gives that message to the engine by itself.
"""

import sys
from collections.abc import Container, Iterator
from time import monotonic

from tocsin.bus import wire
from tocsin.bus.interface import Message
from tocsin.core.errors import EventRejected
from tocsin.core.times import SECOND, Micros
from tocsin.engine.engine import Engine
from tocsin.engine.inert import Offered

# A shorter run saves less than beginning it costs.
_SHORTEST_RUN = 8
_LONGEST_PAUSE = 256


class Sieve:
    def __init__(self, engine: Engine, subjects: Container[str], largest: int) -> None:
        """A message of more than `largest` bytes is part of no run."""
        self._engine, self._subjects, self._largest = engine, subjects, largest
        # How many messages to take one at a time before the next try. It grows while runs are short.
        self.pause = 1 if engine.has_lanes else sys.maxsize
        self._foreign = 0

    def take(self, batch: list[Message], start: int, believable: range, allowed: Micros) -> tuple[int, int]:
        """How many messages from `start` on were dealt with, and how many of those were this Sensor's events."""
        if len(batch) - start < _SHORTEST_RUN or not self._engine.has_lanes:
            return 0, 0
        self._foreign = 0
        fed = self._engine.feed_inert(self._offer(batch[start:], believable, monotonic() + allowed / SECOND))
        self.pause = 1 if fed >= _SHORTEST_RUN else min(2 * self.pause, _LONGEST_PAUSE)
        return fed + self._foreign, fed

    def _offer(self, messages: list[Message], believable: range, deadline: float) -> Iterator[Offered]:
        earliest, latest = believable.start, min(believable.stop, self._engine.next_due)
        largest, decode, wanted = self._largest, wire.decode, ""
        for message in messages:
            arrival, text = message.arrival, message.data
            if not earliest <= arrival < latest:
                return
            if message.subject != wanted:
                if message.subject not in self._subjects:
                    self._foreign += 1
                    continue
                wanted = message.subject
            if len(text) > largest or monotonic() > deadline:
                return
            try:
                yield message.event or decode(text, arrival), arrival, text
            except EventRejected:
                return
