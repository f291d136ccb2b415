"""A Sensor's recent steps, in memory, for `why`, `tap` and the console. Bounded by count and by size."""

from collections import deque
from collections.abc import Callable

from tocsin.core.event import Firing
from tocsin.core.note import Note
from tocsin.core.times import Micros
from tocsin.engine.inert.unwritten import stand_in

# The count is bound enough for smaller events.
LARGE_EVENT_BYTES = 4 << 10
_MOST_BYTES = 16 << 20
_MOST_DELIVERY_NOTES = 2000
_LEAST_UNWRITTEN, _MOST_UNWRITTEN = 4, 20_000
_SMALL_ENTRY_BYTES = 1000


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

    def add_all(self, count: int, write: Callable[[], list[Note]]) -> None:
        """As `add`, for so many notes. They are written only if somebody looks: see engine/inert/unwritten.py."""
        if self.notes.maxlen:
            is_worthwhile = count >= _LEAST_UNWRITTEN and self.notes.maxlen <= _MOST_UNWRITTEN
            notes = [stand_in(0, "trigger", write)] * count if is_worthwhile else write()
            self.notes.extend(notes)
            self.of_firings.extend(notes)

    def add_fired(self, firings: list[Firing], entries: list[bytes], decode: Callable[[bytes], Firing]) -> None:
        """Their attempts begin. If their journal entries are small, those are kept until somebody looks."""
        if len(entries) >= _LEAST_UNWRITTEN and max(map(len, entries)) <= _SMALL_ENTRY_BYTES:
            note = stand_in(0, "trigger", lambda: [fired_note(decode(entry)) for entry in entries])
            self.of_firings.extend([note] * len(entries))
        else:
            self.of_firings.extend(map(fired_note, firings))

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
