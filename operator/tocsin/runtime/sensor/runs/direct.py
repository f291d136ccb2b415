"""Giving the engine in runs the events that go straight to triggers: see engine/direct.py."""

from collections.abc import Callable, Container, Iterable, Iterator

from msgspec import structs

from tocsin.bus import wire
from tocsin.bus.interface import Message
from tocsin.core.times import Micros
from tocsin.engine.engine import Engine
from tocsin.runtime.sensor.runs.choosing import Candidates, Reach, Stretch, candidates, for_at_most
from tocsin.runtime.telemetry.history import LARGE_EVENT_BYTES

# How many messages are tried together.
_LEAST_REACH, _MOST_REACH = 8, 256


class DirectRuns:
    def __init__(self, engine: Engine, subjects: Container[str], room: Callable[[int], int]) -> None:
        """`room` says how many more firings of a given size may be made."""
        self._engine, self._subjects, self._room = engine, subjects, room
        self._reach = Reach(_LEAST_REACH, _MOST_REACH)

    def among(
        self, stretches: Iterable[Stretch], batch: list[Message], believable: range, allowed: Micros
    ) -> Iterator[Stretch]:
        """Feeds the runs that lie within the sieve's stretches, and gives what is left as the sieve does."""
        reach, in_time = self._reach, for_at_most(allowed)
        for fed, start, end in stretches:
            while end - start >= reach.untried + reach.least:
                if reach.untried:
                    yield fed, start, (start := start + reach.untried)
                    fed = reach.untried = 0
                    continue
                found = candidates(batch, start, min(end, start + reach.messages), self._subjects, believable)
                if in_run := self._feed(found, in_time):
                    start = found.places[in_run - 1] + 1
                reach.adapt(in_run)
                yield fed + in_run, start, start
                fed = 0
            reach.untried = max(0, reach.untried - (end - start))
            yield fed, start, end

    def _feed(self, found: Candidates, in_time: Iterator[bool]) -> int:
        _, arrivals, texts, shared = found
        events = [structs.replace(event, time=at) for event, at in zip(shared, arrivals, strict=False)]
        room = self._room(LARGE_EVENT_BYTES)
        return self._engine.feed_direct(events or wire.decode_all(texts, arrivals), texts, room, in_time, wire.decode)
