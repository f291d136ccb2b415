"""The last events that had an ID but were kept off the bus, so that `why` can find them. Their data is not kept."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple

from tocsin.core.clock import wall_clock
from tocsin.core.times import Micros

_MOST_OF_A_REASON = 1000
_LONGEST_ID = 1024
DUPLICATE = "the bus already had an event with this ID, so this one was not stored"


class Refusal(NamedTuple):
    time: Micros
    source: str
    subject: str
    id: str
    reason: str
    cause: str


class Refusals:
    def __init__(self) -> None:
        # A flood of one reason does not push out the others.
        self._by_reason: dict[str, deque[Refusal]] = defaultdict(lambda: deque(maxlen=_MOST_OF_A_REASON))

    def add(self, source: str, subject: str, event_id: str, reason: str, cause: str) -> None:
        self._by_reason[reason].append(Refusal(wall_clock(), source, subject, event_id[:_LONGEST_ID], reason, cause))

    def __iter__(self) -> Iterator[Refusal]:
        """The oldest of each reason first."""
        return (refusal for refusals in self._by_reason.values() for refusal in refusals)
