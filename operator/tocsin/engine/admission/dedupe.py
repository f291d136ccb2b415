"""The IDs seen lately, so that a redelivered event counts once."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, count, islice, repeat
from operator import sub

import msgspec
from msgspec import Raw, Struct

from tocsin.core.times import Micros
from tocsin.core.wildcards import Subject as Subject
from tocsin.engine.state.format import SEEN_IDS

_BLOCK_IDS = 2000
_SPARE_SUBJECTS = 1000
_BLOCK = msgspec.json.Decoder(tuple[list[Subject], list[int], list[int], list[str]])


class SeenIds(Struct, gc=False):
    subject: Subject
    ids: set[str]


class _Sighting(Struct, gc=False):
    among: SeenIds
    id: str
    arrival: Micros


class Dedupe:
    """Stored in blocks that are never rewritten. One is deleted when its last ID is forgotten."""

    def __init__(self, window: Micros, limit: int) -> None:
        self._window, self._limit = window, limit
        self._subjects: dict[Subject, SeenIds] = {}
        self._sightings: deque[_Sighting] = deque()
        # How many IDs were ever remembered, and how many of those are in blocks or were forgotten before that.
        self._count = self._saved = 0
        # The count at each block's start and end, and its JSON.
        self._blocks: deque[tuple[int, int, Raw]] = deque()

    def of(self, subject: Subject) -> SeenIds:
        return self._subjects.get(subject) or self._subjects.setdefault(subject, SeenIds(subject, set()))

    def forget_idle_subjects(self) -> None:
        """For wildcards, which meet names without end. What `of` gave before must not be used after."""
        if len(self._subjects) > 2 * len(self._sightings) + _SPARE_SUBJECTS:
            self._subjects = {subject: seen for subject, seen in self._subjects.items() if seen.ids}

    def is_new(self, among: SeenIds, event_id: str, now: Micros) -> bool:
        """Remembers the ID if so. A duplicate does not lengthen the memory of it."""
        sightings = self._sightings
        if sightings and sightings[0].arrival <= now - self._window:
            self.expire(now)
        if event_id in among.ids:
            return False
        among.ids.add(event_id)
        sightings.append(_Sighting(among, event_id, now))
        self._count += 1
        if len(sightings) > self._limit:
            oldest = sightings.popleft()
            oldest.among.ids.remove(oldest.id)
        return True

    def add_all(self, among: SeenIds, ids: Collection[str], arrivals: Sequence[Micros]) -> None:
        """As `is_new` would for each. They are all new, and in order of arrival."""
        sightings = self._sightings
        among.ids.update(ids)
        sightings.extend(map(_Sighting, repeat(among), ids, arrivals))
        self._count += len(ids)
        self.expire(arrivals[-1])
        while len(sightings) > self._limit:
            oldest = sightings.popleft()
            oldest.among.ids.remove(oldest.id)

    def expire(self, now: Micros) -> None:
        sightings, cutoff = self._sightings, now - self._window
        while sightings and sightings[0].arrival <= cutoff:
            oldest = sightings.popleft()
            oldest.among.ids.remove(oldest.id)

    def add_changes(self, changes: dict[str, object]) -> None:
        forgotten = self._count - len(self._sightings)
        while self._blocks and self._blocks[0][1] <= forgotten:
            changes[_name(self._blocks.popleft()[0])] = None
        start = max(self._saved, forgotten)
        fresh = list(islice(reversed(self._sightings), self._count - start))
        fresh.reverse()
        for offset in range(0, len(fresh), _BLOCK_IDS):
            part = fresh[offset : offset + _BLOCK_IDS]
            block = changes[_name(start + offset)] = _encode(part)
            self._blocks.append((start + offset, start + offset + len(part), block))
        self._saved = self._count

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
    among = cache(lambda subject: SeenIds(msgspec.json.decode(subject, type=Subject), set()))
    found = (_Sighting(among(subject), event_id, arrival) for arrival, event_id, subject in sightings)
    for start in count(0, _BLOCK_IDS):
        if not (part := list(islice(found, _BLOCK_IDS))):
            return
        yield _name(start), bytes(_encode(part))


def _name(start: int) -> str:
    return f"{SEEN_IDS}{start}"


def _encode(sightings: list[_Sighting]) -> Raw:
    subjects: dict[Subject, int] = {}
    indexes, among, index = [], None, 0
    for each in sightings:
        if each.among is not among:
            among, index = each.among, subjects.setdefault(each.among.subject, len(subjects))
        indexes.append(index)
    arrivals = [each.arrival for each in sightings]
    gaps = list(map(sub, arrivals, [0, *arrivals]))
    return Raw(msgspec.json.encode((list(subjects), indexes, gaps, [each.id for each in sightings])).decode())
