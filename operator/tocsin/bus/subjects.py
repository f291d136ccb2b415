"""From dependencies' names, which may hold wildcards, to what a stream is asked for.

A filter is a subject in which a whole token may be NATS's `*`. So `push-*` asks for every event of its source, and
those with other names are passed over by their subjects, without being decoded.
"""

from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import combinations

from tocsin.bus.interface import Bus
from tocsin.core.wildcards import Subject, has_wildcard, name_matches


def subjects_of(bus: Bus, wanted: Collection[Subject]) -> Collection[str]:
    """Going through it gives the filters, for `Stream.read` and `Stream.newest`. `in` tests a message's subject."""
    if any(map(has_wildcard, wanted)):
        return _Patterns(bus, wanted)
    return {bus.subject(*each) for each in wanted}


def every_subject(bus: Bus) -> Collection[str]:
    return subjects_of(bus, [("*", "*")])


def filter_matches(subject_filter: str, subject: str) -> bool:
    """Given two filters, it says whether any subject matches both."""
    ours, theirs = subject_filter.split("."), subject.split(".")
    return len(ours) == len(theirs) and all(a == b or "*" in (a, b) for a, b in zip(ours, theirs, strict=True))


def overlap(filters: Collection[str]) -> bool:
    return any("*" in each for each in filters) and any(filter_matches(*pair) for pair in combinations(filters, 2))


class _Patterns(Collection[str]):
    def __init__(self, bus: Bus, wanted: Collection[Subject]) -> None:
        # Names are escaped a character at a time, so an escaped pattern matches at least what the plain one does.
        self._patterns = [bus.subject(*each).replace("~2a", "*") for each in wanted]
        self._filters = {
            ".".join("*" if "*" in token else token for token in pattern.split(".")) for pattern in self._patterns
        }
        self._matches = lru_cache(maxsize=1024)(self._any_matches)

    def _any_matches(self, subject: str) -> bool:
        return any(name_matches(pattern, subject) for pattern in self._patterns)

    def __contains__(self, subject: object) -> bool:
        return self._matches(str(subject))

    def __iter__(self) -> Iterator[str]:
        return iter(self._filters)

    def __len__(self) -> int:
        return len(self._filters)
