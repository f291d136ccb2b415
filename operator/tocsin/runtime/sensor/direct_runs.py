"""Giving the engine in runs the events that go straight to triggers: see engine/direct.py."""

from collections.abc import Callable, Container, Iterable, Iterator
from functools import partial
from itertools import takewhile
from operator import gt, le
from time import monotonic

from msgspec import structs

from tocsin.bus import wire
from tocsin.bus.interface import Message
from tocsin.core.columns import leading
from tocsin.core.times import SECOND, Micros
from tocsin.engine.engine import Engine
from tocsin.runtime.telemetry.history import LARGE_EVENT_BYTES

# How many events were fed as a run, and the start and end of the messages to feed one by one after it.
Stretch = tuple[int, int, int]

# How many messages are tried together.
_LEAST_REACH, _MOST_REACH = 8, 256
_LONGEST_PAUSE = 2048


class DirectRuns:
    """While runs are short, it tries fewer messages at a time, and less often."""

    def __init__(self, engine: Engine, subjects: Container[str], room: Callable[[int], int]) -> None:
        """`room` says how many more firings of a given size may be made."""
        self._engine, self._subjects, self._room = engine, subjects, room
        self._reach, self._pause = _LEAST_REACH, 0
        # How many more messages are to be let by untried.
        self._untried = 0

    def among(
        self, stretches: Iterable[Stretch], batch: list[Message], believable: range, allowed: Micros
    ) -> Iterator[Stretch]:
        """Feeds the runs that lie within the sieve's stretches, and gives what is left as the sieve does."""
        in_time = takewhile(bool, map(partial(gt, monotonic() + allowed / SECOND), iter(monotonic, None)))
        for fed, start, end in stretches:
            while end - start >= self._untried + _LEAST_REACH:
                if self._untried:
                    yield fed, start, (start := start + self._untried)
                    fed = self._untried = 0
                    continue
                passed, in_run = self._feed(batch[start : min(end, start + self._reach)], believable, in_time)
                self._adapt(in_run)
                yield fed + in_run, start + passed, (start := start + passed)
                fed = 0
            self._untried = max(0, self._untried - (end - start))
            yield fed, start, end

    def _adapt(self, in_run: int) -> None:
        if 2 * in_run >= _LEAST_REACH:
            self._reach, self._pause = min(2 * in_run, _MOST_REACH), 0
        else:
            self._untried = self._pause = min(2 * self._pause + 1, _LONGEST_PAUSE)
            self._reach = _LEAST_REACH

    def _feed(self, part: list[Message], believable: range, in_time: Iterator[bool]) -> tuple[int, int]:
        """How many of the messages were dealt with, and how many of those were this Sensor's."""
        arrivals = [message.arrival for message in part]
        if arrivals != sorted(arrivals):
            part = part[: 1 + leading(map(le, arrivals, arrivals[1:]))]
        if part[0].arrival not in believable or part[-1].arrival not in believable:
            return 0, 0
        own = part
        if foreign := {subject for subject in {message.subject for message in part} if subject not in self._subjects}:
            own = [message for message in part if message.subject not in foreign]
            arrivals = [message.arrival for message in own]
        texts = [message.data for message in own]
        if max(map(len, texts), default=0) > LARGE_EVENT_BYTES:
            del texts[leading([len(text) <= LARGE_EVENT_BYTES for text in texts]) :]
        # A reader that Sensors share has decoded them already.
        shared = takewhile(bool, (message.event for message in own[: len(texts)]))
        events = [structs.replace(event, time=at) for event, at in zip(shared, arrivals, strict=False) if event]
        room = self._room(LARGE_EVENT_BYTES)
        fed = self._engine.feed_direct(events or wire.decode_all(texts, arrivals), texts, room, in_time, wire.decode)
        return (part.index(own[fed - 1]) + 1 if fed and foreign else fed), fed
