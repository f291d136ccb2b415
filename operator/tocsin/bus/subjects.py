"""From dependencies' names, which may hold wildcards, to what a stream is asked for.

An event name has one plain subject, and one more for each shard: see names.py. A filter is a subject in which a whole
token may be NATS's `*`. So `push-*` asks for every event of its source, and those with other names are passed over by
their subjects, without being decoded.
"""

import asyncio
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Generic, TypeVar

from tocsin.bus import names
from tocsin.bus.interface import Bus, Message, Stream
from tocsin.core.event import SHARDS
from tocsin.core.wildcards import Subject, has_wildcard, name_matches

_ALL_SHARDS = range(SHARDS)
# A server compares each of a reader's filters with every other.
_MOST_FILTERS = 600

T = TypeVar("T")


def subjects_of(
    bus: Bus, wanted: Collection[Subject], shards: Mapping[Subject, range] | None = None
) -> Collection[str]:
    """Going through it gives the filters, for `Stream.read` and `newest_of`. `in` tests a message's subject.

    Of the names in `shards`, only those shards are wanted.
    """
    plain = {bus.subject(*each): (shards or {}).get(each, _ALL_SHARDS) for each in wanted}
    if any(map(has_wildcard, wanted)):
        return _Patterns(plain)
    if all(wanted_shards == _ALL_SHARDS for wanted_shards in plain.values()):
        return _Names(set(plain))
    return {subject for each in plain.items() for subject in _with_shards(*each)}


def every_subject(bus: Bus) -> Collection[str]:
    return subjects_of(bus, [("*", "*")])


def _with_shards(subject: str, shards: range) -> tuple[str, ...]:
    return subject, *(names.shard_subject(subject, shard) for shard in shards)


def _whole_source(subject: str) -> str:
    return f"{subject.rpartition('.')[0]}.*"


def few_filters(filters: Collection[str]) -> Collection[str]:
    """They may match more than the given ones do."""
    return filters if len(filters) <= _MOST_FILTERS else set(map(_whole_source, filters))


async def newest_of(stream: Stream, filters: Collection[str]) -> list[Message | None]:
    """Among them is the newest message that each filter matches. Most shards are never used, and are not asked for."""
    sources = set(map(_whole_source, filters))
    whole = sources.intersection(filters)
    asked = list(whole)
    for source in sorted(sources - whole):
        asked += [subject for subject in await stream.subjects(source) if subject in filters]
    found = await asyncio.gather(*map(stream.newest, asked), return_exceptions=True)
    for failure in found:
        if isinstance(failure, BaseException):
            raise failure
    return [each for each in found if not isinstance(each, BaseException)]


def filter_matches(subject_filter: str, subject: str) -> bool:
    """Given two filters, it says whether any subject matches both."""
    ours, theirs = subject_filter.split("."), subject.split(".")
    return len(ours) == len(theirs) and all(a == b or "*" in (a, b) for a, b in zip(ours, theirs, strict=True))


def overlap(filters: Collection[str]) -> bool:
    wide = [each for each in filters if "*" in each]
    return any(one != other and filter_matches(one, other) for one in wide for other in filters)


class _Names(Collection[str]):
    """Plain subjects with all their shards. Spelled out, those would be a tenth of an idle Sensor's memory."""

    def __init__(self, plain: set[str]) -> None:
        self.plain = plain

    def __contains__(self, subject: object) -> bool:
        return subject in self.plain or _plain_of(subject) in self.plain

    def __iter__(self) -> Iterator[str]:
        return (subject for plain in self.plain for subject in _with_shards(plain, _ALL_SHARDS))

    def __len__(self) -> int:
        return len(self.plain) * (1 + SHARDS)


@lru_cache(maxsize=8192)
def _plain_of(subject: str) -> str:
    return names.split_shard(subject)[0]


class _Patterns(Collection[str]):
    def __init__(self, plain: Mapping[str, range]) -> None:
        # Names are escaped a character at a time, so an escaped pattern matches at least what the plain one does.
        self._patterns = {subject.replace("~2a", "*"): shards for subject, shards in plain.items()}
        self._filters: set[str] = set()
        for pattern, shards in self._patterns.items():
            wide = ".".join("*" if "*" in token else token for token in pattern.split("."))
            self._filters.update([wide] if wide.endswith("*") else _with_shards(wide, shards))
        self._matches = lru_cache(maxsize=8192)(self._any_matches)

    def _any_matches(self, subject: str) -> bool:
        plain, shard = names.split_shard(subject)
        return any(
            name_matches(pattern, plain) and (shard is None or shard in shards)
            for pattern, shards in self._patterns.items()
        )

    def __contains__(self, subject: object) -> bool:
        return self._matches(str(subject))

    def __iter__(self) -> Iterator[str]:
        return iter(self._filters)

    def __len__(self) -> int:
        return len(self._filters)


class SubjectIndex(Generic[T]):
    """Finds who wants a subject, and asks only those who have its name or a wildcard."""

    def __init__(self) -> None:
        # Those with a wildcard are under "".
        self._by_name: dict[str, dict[T, Collection[str]]] = {}

    def add(self, reader: T, subjects: Collection[str]) -> None:
        for name in _names_in(subjects):
            self._by_name.setdefault(name, {})[reader] = subjects

    def remove(self, reader: T, subjects: Collection[str]) -> None:
        for name in _names_in(subjects):
            del self._by_name[name][reader]
            if not self._by_name[name]:
                del self._by_name[name]

    def readers_of(self, subject: str) -> list[T]:
        asked = self._by_name.get(_plain_of(subject), {}) | self._by_name.get("", {})
        return [reader for reader, subjects in asked.items() if subject in subjects]


def _names_in(subjects: Collection[str]) -> set[str]:
    if isinstance(subjects, _Patterns):
        return {""}
    return set(map(_plain_of, subjects.plain if isinstance(subjects, _Names) else subjects))
