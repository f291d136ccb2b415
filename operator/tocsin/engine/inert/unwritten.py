"""A run's notes. Under a flood nearly all leave the history unread, so they are written only when somebody looks.

Until then each has a stand-in, so that the history's length and order are what they would be.
"""

from collections import deque
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import groupby

from tocsin.core.note import Note
from tocsin.core.times import Micros

_UNWRITTEN = "unwritten"


class _Notes:
    def __init__(self, write: Callable[[], list[Note]]) -> None:
        self._write = write

    @cached_property
    def written(self) -> list[Note]:
        return self._write()


def stand_in(time: Micros, source_node: str, write: Callable[[], list[Note]]) -> Note:
    """For any of the notes that `write` gives. Its time and node are those of the first."""
    return Note(time, source_node, _UNWRITTEN, "", None, "", _Notes(write))


def write_out(notes: deque[Note]) -> None:
    """Replaces the stand-ins."""
    if any(note.outcome is _UNWRITTEN for note in notes):
        whole = list(_written(notes))
        notes.clear()
        notes.extend(whole)


def _written(notes: deque[Note]) -> Iterator[Note]:
    for _, alike in groupby(notes, id):
        same = list(alike)
        # The start of a run may have been pushed out.
        yield from detail.written[-len(same) :] if isinstance(detail := same[0].detail, _Notes) else same


def last_drop(note: Note, node: str, reason: str) -> Note:
    """The note itself or, for a stand-in, its run's last drop of that reason at that node."""
    if not isinstance(note.detail, _Notes):
        return note
    return next(each for each in reversed(note.detail.written) if each.node == node and each.reason == reason)
