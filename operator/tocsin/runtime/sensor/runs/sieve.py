"""Giving a batch's inert events to the engine in runs: see engine/inert/. The leader gives it the rest one by one."""

from collections.abc import Container, Iterator
from functools import cached_property

from tocsin.bus import wire
from tocsin.bus.interface import Message
from tocsin.core.times import Micros
from tocsin.engine.engine import Engine
from tocsin.runtime.sensor.runs.choosing import Reach, Stretch, candidates, for_at_most

# How many messages are sifted together.
_LEAST_REACH, _MOST_REACH = 16, 500


class Sieve:
    def __init__(self, engine: Engine, subjects: Container[str]) -> None:
        self._engine, self._subjects = engine, subjects
        self._reach = Reach(_LEAST_REACH, _MOST_REACH)

    def stretches(self, batch: list[Message], believable: range, allowed: Micros) -> Iterator[Stretch]:
        """Feeds a run, and gives the stretch that follows it.

        The caller feeds that stretch before it asks for the next, or stops. None is judged after the time `allowed`.
        """
        engine, reach, done, in_time = self._engine, self._reach, 0, for_at_most(allowed)
        while engine.inert_paths is not None and len(batch) - done >= max(reach.untried, reach.least):
            if reach.untried:
                start, done, reach.untried = done, done + reach.untried, 0
                yield 0, start, done
                continue
            places, arrivals, texts, events = candidates(batch, done, done + reach.messages, self._subjects, believable)
            sifted = engine.sift(events or self._skimmer.skim_all(texts), arrivals, texts, in_time)
            began, at, in_runs = done, 0, 0
            while sifted and at < len(sifted):
                if fed := engine.feed_inert(sifted, at, wire.decode):
                    done, in_runs = places[at + fed - 1] + 1, in_runs + fed
                at = sifted.start_of_run(at + fed + 1)
                start, done = done, places[at - 1] + 1
                yield fed, start, done
            # That a batch ended says nothing of how far the next can be sifted.
            reached = done - began if done < len(batch) else max(done - began, reach.messages // 2)
            reach.adapt(reached if 2 * in_runs >= at else 0)
        reach.untried = max(0, reach.untried - (len(batch) - done))
        yield 0, done, len(batch)

    @cached_property
    def _skimmer(self) -> wire.Skimmer:
        return wire.Skimmer(self._engine.inert_paths or ())
