"""A Sensor's recent steps, in memory, for `why`, `tap` and the console. Bounded by count and by size."""

from collections import deque

from tocsin.core.event import Firing
from tocsin.core.note import Note
from tocsin.core.times import Micros

# The count is bound enough for smaller events.
LARGE_EVENT_BYTES = 4 << 10
_MOST_BYTES = 16 << 20
_MOST_DELIVERY_NOTES = 2000


def fired_note(firing: Firing) -> Note:
    causes = tuple([event.id for event in firing.events.values()])
    return Note(firing.time, f"trigger/{firing.trigger}", "fired", firing.key, None, "", "", causes, firing.id)


def ended_early_note(time: Micros, trigger: str, key: str, firing_id: str, outcome: str) -> Note:
    """`outcome` is superseded or dropped."""
    detail = "a newer firing of its key took its place" if outcome == "superseded" else "a person dropped it"
    return Note(time, f"trigger/{trigger}", outcome, key, None, "", detail, (), firing_id)


def failed_again(retried: int) -> str:
    """What comes before the error of a kept firing."""
    return f"it failed again after retry {retried}: " if retried else ""


class History:
    def __init__(self, notes: deque[Note]) -> None:
        """The engine writes to `notes` too."""
        self.notes = notes
        # The notes on firings and their attempts alone, which a flood of events would soon push out of the others.
        self.of_firings: deque[Note] = deque(maxlen=min(notes.maxlen or 0, _MOST_DELIVERY_NOTES))
        self._large: deque[tuple[Micros, int]] = deque()
        self._bytes = 0

    def add(self, note: Note) -> None:
        """A note on an attempt, or on a firing's end."""
        self.notes.append(note)
        self.of_firings.append(note)

    def add_all(self, notes: list[Note]) -> None:
        self.notes.extend(notes)
        self.of_firings.extend(notes)

    def make_room(self, arrival: Micros, size: int) -> None:
        """Before a large event is fed: forget the oldest notes, until those of large events fit."""
        self._large.append((arrival, size))
        self._bytes += size
        while self._bytes > _MOST_BYTES:
            oldest, freed = self._large.popleft()
            self._bytes -= freed
            # Each event's notes start with its source's, which bears its arrival.
            notes = self.notes
            while notes and not (notes[0].node.startswith("source/") and notes[0].time > oldest):
                notes.popleft()
