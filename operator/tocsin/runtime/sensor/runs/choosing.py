"""What the sieve and direct runs share: which messages may go to the engine together, and how many to try."""

from collections.abc import Container, Iterator, Sequence
from functools import partial
from itertools import takewhile
from operator import gt, le
from time import monotonic
from typing import NamedTuple

from tocsin.bus.interface import Message
from tocsin.core.columns import leading
from tocsin.core.event import Event
from tocsin.core.times import SECOND, Micros
from tocsin.runtime.telemetry.history import LARGE_EVENT_BYTES

# How many events were fed as a run, and the start and end of the messages to feed one by one after it.
Stretch = tuple[int, int, int]

_LONGEST_PAUSE = 2048


class Reach:
    """While runs are short, fewer messages are tried at a time, and less often."""

    def __init__(self, least: int, most: int) -> None:
        self.least, self._most = least, most
        self.messages, self._pause = least, 0
        # How many more are to be let by untried.
        self.untried = 0

    def adapt(self, reached: int) -> None:
        if 2 * reached >= self.least:
            self.messages, self._pause = min(2 * reached, self._most), 0
        else:
            self.untried = self._pause = min(2 * self._pause + 1, _LONGEST_PAUSE)
            self.messages = self.least


class Candidates(NamedTuple):
    # In the batch.
    places: Sequence[int]
    arrivals: list[Micros]
    texts: list[bytes]
    # Of the first of them, if a reader that Sensors share has decoded those already.
    events: list[Event]


def candidates(batch: list[Message], start: int, end: int, subjects: Container[str], believable: range) -> Candidates:
    """The Sensor's own among those messages, up to the first that is large or that seems to have come too early."""
    part = batch[start:end]
    arrivals = [message.arrival for message in part]
    if arrivals != sorted(arrivals):
        part = part[: 1 + leading(map(le, arrivals, arrivals[1:]))]
    if part[0].arrival not in believable or part[-1].arrival not in believable:
        return Candidates((), [], [], [])
    places: Sequence[int] = range(start, start + len(part))
    if foreign := {subject for subject in {message.subject for message in part} if subject not in subjects}:
        places = [place for place in places if batch[place].subject not in foreign]
        part = [batch[place] for place in places]
        arrivals = [message.arrival for message in part]
    texts = [message.data for message in part]
    if max(map(len, texts), default=0) > LARGE_EVENT_BYTES:
        del texts[leading([len(text) <= LARGE_EVENT_BYTES for text in texts]) :]
    decoded = takewhile(bool, (message.event for message in part[: len(texts)]))
    return Candidates(places, arrivals, texts, [event for event in decoded if event])


def for_at_most(allowed: Micros) -> Iterator[bool]:
    """Gives True until that time has passed, and then ends."""
    return takewhile(bool, map(partial(gt, monotonic() + allowed / SECOND), iter(monotonic, None)))
