"""Finding the runs of inert events among some that came one after another."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from typing import Any

from tocsin.core.columns import leading
from tocsin.core.event import Event
from tocsin.core.times import Micros
from tocsin.core.wildcards import Subject
from tocsin.engine.inert.lanes import Lane

# A shorter run saves less than taking it costs.
_SHORTEST_RUN = b"\1" * 3


@dataclass(frozen=True, slots=True)
class Sifted:
    """Events of one name, with what their data says of them. It stays true whatever the engine does meanwhile."""

    lane: Lane
    subject: Subject
    ids: list[str]
    arrivals: list[Micros]
    messages: list[bytes]
    findings: list[list[Any]]
    # 1 for each event that is inert, unless its ID or its key's state turns out to say otherwise.
    inert: bytes

    def __len__(self) -> int:
        return len(self.inert)

    def start_of_run(self, earliest: int) -> int:
        return found if (found := self.inert.find(_SHORTEST_RUN, earliest)) >= 0 else len(self)

    def end_of_run(self, start: int) -> int:
        return found if (found := self.inert.find(0, start)) >= 0 else len(self)


def new_and_alike(events: Sequence[Event], seen: Set[str] = frozenset()) -> list[str]:
    """The events' IDs, up to the first that is a repeat, or that is named otherwise than the first."""
    if not events:
        return []
    source, subject, kind = events[0].source, events[0].subject, events[0].type
    alike = leading([each.subject == subject and each.source == source and each.type == kind for each in events])
    ids = [each.unique_id if each.sender else each.id for each in events[:alike]]
    if len(set(ids)) < len(ids) or (seen and not seen.isdisjoint(ids)):
        firsts: dict[str, int] = {}
        del ids[leading([firsts.setdefault(each, at) == at and each not in seen for at, each in enumerate(ids)]) :]
    return ids


def sift(
    lane: Lane, events: Sequence[Event], arrivals: list[Micros], messages: list[bytes], in_time: Iterator[bool]
) -> Sifted:
    """It ends before an event that is named otherwise than the first, or that repeats an ID."""
    ids = new_and_alike(events)
    events = events[: len(ids)]
    findings, inert = lane.judge(events, in_time)
    return Sifted(lane, (events[0].source, events[0].subject), ids, arrivals, messages, findings, bytes(inert))
