"""Giving a batch's inert events to the engine in runs: see engine/inert/. The leader gives it the rest one by one."""

from collections.abc import Container, Iterator, Sequence
from functools import cached_property, partial
from itertools import takewhile
from operator import attrgetter, gt, le
from time import monotonic

from tocsin.bus import wire
from tocsin.bus.interface import Message
from tocsin.core.columns import leading
from tocsin.core.times import SECOND, Micros
from tocsin.engine.engine import Engine
from tocsin.engine.inert.sifting import Sifted
from tocsin.runtime.telemetry.history import LARGE_EVENT_BYTES

# How many messages are sifted together.
_LEAST_REACH, _MOST_REACH = 16, 500
_LONGEST_PAUSE = 2048


class Sieve:
    """While few events are inert, it looks at fewer at a time, and less often."""

    def __init__(self, engine: Engine, subjects: Container[str]) -> None:
        self._engine, self._subjects = engine, subjects
        self._reach, self._pause = _LEAST_REACH, 0
        # How many more messages are to be let by unseen.
        self._unseen = 0

    def stretches(self, batch: list[Message], believable: range, allowed: Micros) -> Iterator[tuple[int, int, int]]:
        """Feeds a run, and gives how many events that had and the start and end of the stretch that follows it.

        The caller feeds that stretch before it asks for the next, or stops. None is judged after the time `allowed`.
        """
        engine, done = self._engine, 0
        in_time = takewhile(bool, map(partial(gt, monotonic() + allowed / SECOND), iter(monotonic, None)))
        while engine.inert_paths is not None and len(batch) - done >= max(self._unseen, _LEAST_REACH):
            if self._unseen:
                start, done, self._unseen = done, done + self._unseen, 0
                yield 0, start, done
                continue
            places, sifted = self._sift(batch, done, believable, in_time)
            began, at, in_runs = done, 0, 0
            while sifted and at < len(sifted):
                if fed := engine.feed_inert(sifted, at, wire.decode):
                    done, in_runs = places[at + fed - 1] + 1, in_runs + fed
                at = sifted.start_of_run(at + fed + 1)
                start, done = done, places[at - 1] + 1
                yield fed, start, done
            # That a batch ended says nothing of how far the next can be sifted.
            reached = done - began if done < len(batch) else max(done - began, self._reach // 2)
            self._adapt(reached, is_worthwhile=2 * in_runs >= at)
        self._unseen = max(0, self._unseen - (len(batch) - done))
        yield 0, done, len(batch)

    def _adapt(self, reached: int, is_worthwhile: bool) -> None:
        if is_worthwhile and 2 * reached >= _LEAST_REACH:
            self._reach, self._pause = min(2 * reached, _MOST_REACH), 0
        else:
            self._unseen = self._pause = min(2 * self._pause + 1, _LONGEST_PAUSE)
            self._reach = _LEAST_REACH

    def _sift(
        self, batch: list[Message], start: int, believable: range, in_time: Iterator[bool]
    ) -> tuple[Sequence[int], Sifted | None]:
        """With the place in the batch of each event that was sifted."""
        part = batch[start : start + self._reach]
        arrivals = [message.arrival for message in part]
        if arrivals != sorted(arrivals):
            part = part[: 1 + leading(map(le, arrivals, arrivals[1:]))]
        if part[0].arrival not in believable or part[-1].arrival not in believable:
            return (), None
        places: Sequence[int] = range(start, start + len(part))
        if foreign := {subject for subject in {message.subject for message in part} if subject not in self._subjects}:
            places = [place for place in places if batch[place].subject not in foreign]
            part = [batch[place] for place in places]
            arrivals = [message.arrival for message in part]
        texts = [message.data for message in part]
        if max(map(len, texts), default=0) > LARGE_EVENT_BYTES:
            del texts[leading([len(text) <= LARGE_EVENT_BYTES for text in texts]) :]
        # A reader that Sensors share has decoded them already.
        events = [message.event for message in takewhile(attrgetter("event"), part[: len(texts)]) if message.event]
        return places, self._engine.sift(events or self._skimmer.skim_all(texts), arrivals, texts, in_time)

    @cached_property
    def _skimmer(self) -> wire.Skimmer:
        return wire.Skimmer(self._engine.inert_paths or ())
