"""The IDs seen lately, so that a redelivered event counts once."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, count, groupby, islice, repeat
from operator import sub
from typing import TypeVar

import msgspec
from msgspec import Raw, Struct

from tocsin.core.times import Micros
from tocsin.core.wildcards import Subject as Subject
from tocsin.engine.state.format import SEEN_IDS

T = TypeVar("T")

_BLOCK_IDS = 2000
_SPARE_SUBJECTS = 1000
_BLOCK = msgspec.json.Decoder(tuple[list[Subject], list[int], list[int], list[str]])


class SeenIds(Struct, gc=False):
    subject: Subject
    ids: set[str]


class Dedupe:
    """Stored in blocks that are never rewritten. One is deleted when its last ID is forgotten."""

    def __init__(self, window: Micros, limit: int) -> None:
        self._window, self._limit = window, limit
        self._subjects: dict[Subject, SeenIds] = {}
        # These three have an item for each ID that is remembered, oldest first.
        self._among: deque[SeenIds] = deque()
        self._ids: deque[str] = deque()
        self._times: deque[Micros] = deque()
        # How many IDs were ever remembered, and how many of those are in blocks or were forgotten before that.
        self._count = self._saved = 0
        # The count at each block's start and end, and its JSON.
        self._blocks: deque[tuple[int, int, Raw]] = deque()

    def of(self, subject: Subject) -> SeenIds:
        return self._subjects.get(subject) or self._subjects.setdefault(subject, SeenIds(subject, set()))

    def forget_idle_subjects(self) -> None:
        """For wildcards, which meet names without end. What `of` gave before must not be used after."""
        if len(self._subjects) > 2 * len(self._ids) + _SPARE_SUBJECTS:
            self._subjects = {subject: seen for subject, seen in self._subjects.items() if seen.ids}

    def is_new(self, among: SeenIds, event_id: str, now: Micros) -> bool:
        """Remembers the ID if so. A duplicate does not lengthen the memory of it."""
        times = self._times
        if times and times[0] <= now - self._window:
            self.expire(now)
        if event_id in among.ids:
            return False
        among.ids.add(event_id)
        self._among.append(among)
        self._ids.append(event_id)
        times.append(now)
        self._count += 1
        if len(times) > self._limit:
            self._forget_oldest()
        return True

    def add_all(self, among: SeenIds, ids: Collection[str], arrivals: Sequence[Micros]) -> None:
        """As `is_new` would for each. They are all new, and in order of arrival."""
        among.ids.update(ids)
        self._among.extend(repeat(among, len(ids)))
        self._ids.extend(ids)
        self._times.extend(arrivals)
        self._count += len(ids)
        self.expire(arrivals[-1])
        for _ in range(len(self._ids) - self._limit):
            self._forget_oldest()

    def expire(self, now: Micros) -> None:
        times, cutoff = self._times, now - self._window
        while times and times[0] <= cutoff:
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        self._times.popleft()
        self._among.popleft().ids.remove(self._ids.popleft())

    def add_changes(self, changes: dict[str, object]) -> None:
        forgotten = self._count - len(self._ids)
        while self._blocks and self._blocks[0][1] <= forgotten:
            changes[_name(self._blocks.popleft()[0])] = None
        start, self._saved = max(self._saved, forgotten), self._count
        if not (fresh := self._count - start):
            return
        among, ids, times = _last(self._among, fresh), _last(self._ids, fresh), _last(self._times, fresh)
        for offset in range(0, fresh, _BLOCK_IDS):
            part = slice(offset, min(offset + _BLOCK_IDS, fresh))
            subjects = [each.subject for each in among[part]]
            block = changes[_name(start + offset)] = _encode(times[part], ids[part], subjects)
            self._blocks.append((start + offset, start + part.stop, block))

    def entries(self) -> Iterator[tuple[str, object]]:
        for start, _, block in list(self._blocks):
            if self._blocks and start >= self._blocks[0][0]:
                yield _name(start), block

    def restore(self, start: int, block: bytes) -> None:
        """Blocks come oldest first. Seeing their IDs again forgets the same ones as the first time."""
        subjects, indexes, gaps, ids = _BLOCK.decode(block)
        among = [self.of(subject) for subject in subjects]
        for index, arrival, event_id in zip(indexes, accumulate(gaps), ids, strict=True):
            self.is_new(among[index], event_id, arrival)
        self._count = self._saved = start + len(ids)
        self._blocks.append((start, self._count, Raw(block)))


# An arrival, an ID, and its source and event name as JSON.
Seen = tuple[Micros, str, bytes]


def sightings_newest_first(entries: Mapping[str, bytes]) -> Iterator[Seen]:
    """Those that a Sensor's stored entries hold."""
    starts = [int(name[1:]) for name in entries if name.startswith(SEEN_IDS)]
    for start in sorted(starts, reverse=True):
        subjects, indexes, gaps, ids = _BLOCK.decode(entries[_name(start)])
        encoded = [msgspec.json.encode(subject) for subject in subjects]
        yield from reversed(list(zip(accumulate(gaps), ids, [encoded[index] for index in indexes], strict=True)))


def blocks_of(sightings: Iterable[Seen]) -> Iterator[tuple[str, bytes]]:
    """The entries that hold these, which come oldest first."""
    read_subject, left = cache(msgspec.json.Decoder(Subject).decode), iter(sightings)
    for start in count(0, _BLOCK_IDS):
        if not (part := list(islice(left, _BLOCK_IDS))):
            return
        arrivals, ids, subjects = zip(*part, strict=True)
        yield _name(start), bytes(_encode(arrivals, ids, list(map(read_subject, subjects))))


def _name(start: int) -> str:
    return f"{SEEN_IDS}{start}"


def _last(items: deque[T], how_many: int) -> list[T]:
    return list(islice(reversed(items), how_many))[::-1]


def _encode(arrivals: Sequence[Micros], ids: Sequence[str], subjects: list[Subject]) -> Raw:
    places: dict[Subject, int] = {}
    indexes: list[int] = []
    for subject, alike in groupby(subjects):
        indexes += [places.setdefault(subject, len(places))] * len(list(alike))
    gaps = list(map(sub, arrivals, [0, *arrivals]))
    return Raw(msgspec.json.encode((list(places), indexes, gaps, ids)).decode())
