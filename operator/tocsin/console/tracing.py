"""Following an event through a list of notes, and saying how each of its paths ended. No I/O."""

from collections.abc import Collection, Iterable, Sequence

from tocsin.core.note import Note

_ENDS = {
    "succeeded": "fired {node}, which succeeded on {detail}",
    "failed": "fired {node}, which failed on {detail}",
    "kept": "fired {node}, which failed for good and is kept: {detail}",
    "superseded": "fired {node}, which was superseded: {detail}",
    "suspended": "fired {node}, which waits on the bus: {detail}",
    "logged": "fired {node}, which failed for good: {detail}",
    "fired": "fired {node}, which has not finished an attempt yet",
    "dropped": "dropped at {node} ({reason}): {detail}",
    "skipped": "went on from {node} less a value ({reason}): {detail}",
    "held": "held at {node}: {detail}",
    "waiting": "waiting at {node} {detail}",
    "released": "no longer held at {node}: {detail}",
}


class Trace:
    """Picks out, from notes given oldest first, those on some events and on all that came of them."""

    def __init__(self, ids: Iterable[str], windows: Collection[str], alerts: Collection[str] = ()) -> None:
        self.notes: list[Note] = []
        self._ids = set(ids)
        self._windows = windows
        # A window's output names only its newest event, so the others are tied to it by having been held there.
        self._in_window: set[tuple[str, str]] = set()
        self._alerts = alerts
        # An alert holds only a key's newest event, and makes no note on the one that it lets go.
        self._in_alert: dict[tuple[str, str], Note] = {}

    def take(self, notes: Iterable[Note]) -> None:
        ids = self._ids
        for note in notes:
            own = note.firing or (note.event.id if note.event else "")
            if self._in_alert:
                self._release(note, own)
            if own in ids or not ids.isdisjoint(note.causes) or (self._in_window and self._closes_window(note)):
                ids.add(own)
                self.notes.append(note)
                if note.outcome == "skipped":
                    continue
                if note.node in self._windows:
                    self._in_window.discard((note.node, note.key))
                    if note.outcome == "held":
                        self._in_window.add((note.node, note.key))
                elif note.node in self._alerts and note.outcome == "held":
                    self._in_alert[note.node, note.key] = note

    def _release(self, note: Note, own: str) -> None:
        # An event that the step could not use changes nothing.
        if note.outcome == "dropped" and note.reason != "unchanged":
            return
        held = self._in_alert.pop((note.node, note.key), None)
        if held and note.outcome != "emitted":
            effect = "took its place" if note.outcome == "held" else f"ended the wait, since {note.detail}"
            self.notes.append(Note(note.time, note.node, "released", note.key, held.event, "", f"event {own} {effect}"))

    def _closes_window(self, note: Note) -> bool:
        return note.outcome == "emitted" and (note.node, note.key) in self._in_window


def origins(wanted: Iterable[str], newest_first: Iterable[Note]) -> set[str]:
    """The IDs of firings or of rules' events, with those of all the events that led to them."""
    ids = set(wanted)
    for note in newest_first:
        if note.causes and (note.firing or (note.event and note.event.id)) in ids:
            ids.update(note.causes)
    return ids


def summaries(notes: Sequence[Note], read_nodes: Collection[str]) -> list[str]:
    """For each note, a sentence if a path ends there, and "" if not. `read_nodes` are those that feed another."""
    found = []
    later_firings: set[str] = set()
    # A node, a key and the ID of an event that it dealt with, where "" stands for any that it held.
    later: set[tuple[str, str, str]] = set()
    for note in reversed(notes):
        event_id = note.event.id if note.event else ""
        if note.firing:
            is_end = note.firing not in later_firings
            later_firings.add(note.firing)
        elif note.outcome in ("held", "waiting"):
            is_end = later.isdisjoint([(note.node, note.key, event_id), (note.node, note.key, "")])
        else:
            is_end = note.outcome == "dropped" or bool(note.detail) or note.node not in read_nodes
        later.update((note.node, note.key, each) for each in (event_id, *note.causes) if each)
        if note.outcome == "emitted" and note.node.count("/") == 2:
            later.add((note.node, note.key, ""))
        found.append(_sentence(note) if is_end else "")
    return found[::-1]


def _sentence(note: Note) -> str:
    if note.outcome == "passed":
        return f"reached {note.node}: {note.detail}" if note.detail else f"passed {note.node}, which nothing reads"
    if note.outcome in ("succeeded", "failed") and note.node.startswith("dead-letter/"):
        trigger = note.node.partition("/")[2]
        return f"fired trigger/{trigger}, which failed for good; its dead letter {note.outcome} on {note.detail}"
    if note.outcome == "dropped" and note.firing:
        return f"fired {note.node}, which was dropped: {note.detail}"
    return _ENDS.get(note.outcome, "").format(node=note.node, reason=note.reason, detail=note.detail)
