"""The IDs seen lately, for a run that stores nothing and shares a live Sensor's memory."""

from array import array
from collections import defaultdict

from tocsin.core.times import Micros
from tocsin.engine.admission.dedupe import Dedupe, SeenIds

_BUCKETS = 8192
_MARK_BYTES = 8


class PackedDedupe(Dedupe):
    """Keeps a hash of each ID, in about 20 bytes where the ID itself would take 300."""

    def __init__(self, window: Micros, limit: int) -> None:
        super().__init__(window, limit)
        # All three are oldest first. The arrays' items before `_oldest` have been forgotten.
        self._marks: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._buckets, self._arrivals = array("H"), array("q")
        self._oldest = 0

    def is_new(self, among: SeenIds, event_id: str, now: Micros) -> bool:
        self.expire(now)
        bucket = hash((event_id, among.subject)) % _BUCKETS
        mark = hash(f"{among.subject}{event_id}").to_bytes(_MARK_BYTES, signed=True)
        if mark in self._marks[bucket]:
            return False
        self._marks[bucket] += mark
        self._buckets.append(bucket)
        self._arrivals.append(now)
        if len(self._arrivals) - self._oldest > self._limit:
            self._forget_oldest()
        return True

    def expire(self, now: Micros) -> None:
        while self._oldest < len(self._arrivals) and self._arrivals[self._oldest] <= now - self._window:
            self._forget_oldest()

    def _forget_oldest(self) -> None:
        del self._marks[self._buckets[self._oldest]][:_MARK_BYTES]
        self._oldest += 1
        if self._oldest * 4 > len(self._arrivals):
            del self._buckets[: self._oldest], self._arrivals[: self._oldest]
            self._oldest = 0
