"""Reading an engine's ring of notes. Viewers poll it, so the engine never waits for them."""

import secrets
from collections import deque
from collections.abc import AsyncGenerator
from itertools import islice, takewhile
from weakref import WeakKeyDictionary

import msgspec

from tocsin.bus import wire
from tocsin.console.asking import Ask, LedSensor
from tocsin.console.protocol import Line
from tocsin.core.event import Event
from tocsin.core.note import Note
from tocsin.core.times import format_time
from tocsin.runtime.sensor.view import LeaderView
from tocsin.runtime.telemetry.history import LARGE_EVENT_BYTES

_MOST_NOTES = 5000
_MOST_BYTES = 8 << 20
_LONGEST_PREVIEW = 16 << 10


class Numbering:
    """Counts a ring's notes only when somebody looks, by finding the newest one of the look before."""

    def __init__(self) -> None:
        self.name = secrets.token_hex(4)
        self._newest: Note | None = None
        self._count = 0

    @property
    def cursor(self) -> str:
        return f"{self.name}-{self._count}"

    def after(self, ring: deque[Note], cursors: list[str]) -> tuple[list[Note], bool]:
        """What is new since the caller's cursor, newest first, and whether more has been and gone."""
        known = self._newest
        fresh = len(list(takewhile(lambda note: note is not known, reversed(ring))))
        # A ring that has turned over has lost an unknown number, which counts as one.
        self._count += fresh + (fresh == len(ring) and (known is not None or 0 < fresh == ring.maxlen))
        self._newest = ring[-1] if ring else None
        for name, _, count in (cursor.partition("-") for cursor in cursors):
            if name == self.name and count.isdecimal() and len(count) < 20:
                wanted = max(0, self._count - int(count))
                return list(islice(reversed(ring), wanted)), wanted > len(ring)
        return list(reversed(ring)), False


_numberings: WeakKeyDictionary[LeaderView, Numbering] = WeakKeyDictionary()


async def notes(ask: Ask) -> AsyncGenerator[list[Line]]:
    """The newest notes after the cursors in `after`, of one `node` or one `key`. With `flowing`, only its output."""
    absent = ask.absences()
    node, key, flowing = ask.text("node"), ask.text("key"), ask.text("flowing")
    limit, whole = ask.number("limit", 200, _MOST_NOTES), bool(ask.text("whole"))
    for leader in ask.leaders():
        numbering = _numberings.get(leader.view) or Numbering()
        _numberings[leader.view] = numbering
        fresh, missed = numbering.after(leader.view.notes, ask.text("after").split(","))
        cursor = numbering.cursor
        matching: list[Note] = []
        async for part in ask.slices(fresh):
            matching += [
                note
                for note in part
                if node in ("", note.node)
                and key in ("", note.key)
                and (not flowing or _is_output(note))
                and is_told(leader, note)
            ]
            if len(matching) > limit:
                break
        shown = await _within_budget(ask, matching[:limit], whole)
        yield [leader.line(cursor=cursor, missed=missed or len(shown) < len(matching), notes=shown[::-1])]
    yield absent


def with_event(note: Note) -> Note:
    """A copy with the event decoded, if the note keeps only its message."""
    return msgspec.structs.replace(note, event=wire.decode(note.message, note.time)) if note.message else note


def is_told(leader: LedSensor, note: Note) -> bool:
    is_its_own = note.node in leader.view.sharded_nodes and (note.event is None or note.event.partition_key)
    return bool(leader.tells_unkeyed or note.key or note.firing or is_its_own)


def _is_output(note: Note) -> bool:
    """What a join emits goes to its rule's steps, and an event that passes with a detail only cancelled a wait."""
    is_step = note.node.count("/") == 2
    return (note.outcome == "passed" and not note.detail) or (note.outcome == "emitted" and is_step)


async def _within_budget(ask: Ask, newest_first: list[Note], whole: bool) -> list[msgspec.Raw]:
    shown, size = [], 0
    for note in newest_first:
        if len(note.message) > LARGE_EVENT_BYTES:
            await ask.give_way()
        shown.append(msgspec.Raw(msgspec.json.encode(describe_note(with_event(note), whole))))
        size += len(shown[-1])
        if size > _MOST_BYTES:
            break
    return shown


def describe_note(note: Note, whole: bool = False) -> Line:
    return {
        "time": format_time(note.time),
        "node": note.node,
        "outcome": note.outcome,
        "key": note.key,
        "reason": note.reason,
        "detail": str(note.detail),
        "event": note.event and describe_event(note.event, whole),
        "causes": note.causes,
        "firing": note.firing,
    }


def describe_event(event: Event, whole: bool = False) -> Line:
    """Unless `whole`, large data gives way to its size."""
    data = msgspec.json.encode(event.data)
    content = {"data": msgspec.Raw(data)} if whole or len(data) <= _LONGEST_PREVIEW else {"dataBytes": len(data)}
    return {"id": event.id, "source": event.source, "subject": event.subject, "type": event.type, **content}
