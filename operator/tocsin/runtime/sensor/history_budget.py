"""The ring of notes is bounded by count. This bounds it by size too, since a note keeps its event in memory."""

from collections import deque

from tocsin.core.note import Note
from tocsin.core.times import Micros

# The count is bound enough for smaller events.
LARGE_EVENT_BYTES = 4 << 10
_MOST_BYTES = 16 << 20


class HistoryBudget:
    def __init__(self, notes: deque[Note]) -> None:
        self._notes = notes
        self._large: deque[tuple[Micros, int]] = deque()
        self._bytes = 0

    def spend(self, arrival: Micros, size: int) -> None:
        """Before a large event is fed: forget the oldest notes, until those of large events fit."""
        self._large.append((arrival, size))
        self._bytes += size
        while self._bytes > _MOST_BYTES:
            oldest, freed = self._large.popleft()
            self._bytes -= freed
            # Each event's notes start with its source's, which bears its arrival.
            notes = self._notes
            while notes and not (notes[0].node.startswith("source/") and notes[0].time > oldest):
                notes.popleft()
