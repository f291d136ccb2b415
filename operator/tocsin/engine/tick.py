"""One key's part in a tick, and the nodes that it passes through."""

from collections import deque
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from msgspec import Struct

from tocsin.core.errors import EvaluationError, describe
from tocsin.core.event import IDLE_ROLES, Event, Json
from tocsin.core.note import Note
from tocsin.core.times import SECOND, Micros, format_duration
from tocsin.engine.state.format import NEVER, Clock
from tocsin.engine.state.store import KeyState, Store


class NodeCounts(Struct):
    received: int
    passed: int
    dropped: dict[str, int]
    # Values that were left out of events which went on.
    skipped: dict[str, int] = {}


class Node:
    """A place in the Sensor's graph. It counts what comes to it, and writes notes if history is kept.

    The busiest paths append to `notes` themselves, since a call costs more than the note does.
    """

    def __init__(self, node_id: str, notes: deque[Note]) -> None:
        self.id = node_id
        self.notes = notes if notes.maxlen else None
        self.received = self.passed = 0
        self.dropped: dict[str, int] = {}
        self.skipped: dict[str, int] = {}
        # By reason, the newest note of a drop or a skip: a rare one would soon have left `notes`.
        self.last_drops: dict[str, Note] = {}
        # The lateness that would have kept the events that were late here.
        self.lateness_needed: Micros = 0

    def note(self, time: Micros, outcome: str, key: str, event: Event, detail: object = "") -> None:
        if self.notes is not None:
            self.notes.append(Note(time, self.id, outcome, key, event, "", detail))

    def drop(
        self, time: Micros, key: str, event: Event | None, reason: str, detail: object, message: bytes = b""
    ) -> None:
        self.dropped[reason] = self.dropped.get(reason, 0) + 1
        if self.notes is not None:
            note = self.last_drops[reason] = Note(time, self.id, "dropped", key, event, reason, detail, (), "", message)
            self.notes.append(note)

    def drop_late(self, time: Micros, key: str, event: Event, problem: str, needed: Micros) -> None:
        needed += SECOND - needed % SECOND
        self.lateness_needed = max(self.lateness_needed, needed)
        self.drop(time, key, event, "late", f"{problem}: lateness {format_duration(needed)} would have kept it")

    def skip(self, time: Micros, key: str, event: Event, reason: str, detail: object, count: int = 1) -> None:
        self.skipped[reason] = self.skipped.get(reason, 0) + count
        if self.notes is not None:
            note = self.last_drops[reason] = Note(time, self.id, "skipped", key, event, reason, detail)
            self.notes.append(note)

    def counts(self) -> NodeCounts:
        return NodeCounts(self.received, self.passed, dict(self.dropped), dict(self.skipped))


class Tick(Struct, gc=False):
    """What a step is given: `time`, `scope` and `rows`, and the methods that say what became of an event."""

    store: Store
    state: KeyState
    key: str
    # The tick's own time, and the time at which the step being run applies. time/marks.py says when they differ.
    instant: Micros
    time: Micros
    arrival: Micros
    # The event as its dependency took it. None in a tick of timers.
    cause: Event | None
    # Whether timers have run at `time` already, as they may have for an event timed by its arrival.
    closed: bool
    # What each dependency and rule has given so far in this tick.
    events: dict[str, list[Event]]
    # For expressions.
    scope: dict[str, Json]
    # The key's clock, in a tick of timers, or of an event that some timer has gone past.
    marked: Clock | None = None
    # Whether its event is timed by its arrival, and how far past its own time the step being run takes it.
    never_late: bool = False
    moved_by: Micros = 0
    # In a tick of timers: a leap of the key's clock has made all due up to this time, with no event between.
    overdue_until: Micros = -NEVER
    # Goes into IDs, where time and cause alone would not tell two ticks apart.
    salt: str = ""
    # The node being run, what it has given, and the events of its window (a Rows, for steps that ask for one).
    node: Any = None
    out: Any = None
    rows: Any = None

    def forward(self, event: Event) -> None:
        """Pass an event on as it is."""
        self.out.append(event)
        if (notes := self.node.notes) is not None:
            notes.append(Note(self.time, self.node.id, "passed", self.key, event))

    def forward_with(self, event: Event, data: Json) -> None:
        """Pass an event on with other data. It keeps its ID."""
        self.forward(_like(event, event.id, event.time, data, event.role))

    def emit(self, newest: Event, data: Json, causes: tuple[str, ...] = (), *, role: str = "") -> None:
        """Give out a new event, with the context of the step's newest input."""
        event = _like(newest, self.new_id(self.node.id, len(self.out)), self.time, data, role)
        self.out.append(event)
        if self.node.notes is not None:
            causes = causes or ((newest.id,) if newest.id else ())
            self.node.notes.append(Note(self.time, self.node.id, "emitted", self.key, event, "", "", causes))

    def hold(self, event: Event, detail: object) -> None:
        """Say that an event was taken into the state, and what it waits for."""
        if (notes := self.node.notes) is not None:
            notes.append(Note(self.time, self.node.id, "held", self.key, event, "", detail))

    def drop(self, event: Event | None, reason: str, detail: object) -> None:
        self.node.drop(self.time, self.key, event, reason, detail)

    def fail(self, event: Event, error: Exception, reason: str = "unusable") -> None:
        if not isinstance(error, EvaluationError):
            reason = "error"
        elif event.role in IDLE_ROLES:
            reason = "no_values"
        self.drop(event, reason, describe(error))

    def skip(self, event: Event, reason: str, detail: object) -> None:
        """Say that one value failed, though the event goes on."""
        if event.role not in IDLE_ROLES:
            self.node.skip(self.time, self.key, event, reason, detail)

    def return_to_instant(self) -> None:
        self.time, self.closed, self.moved_by = self.instant, False, 0

    def new_id(self, owner: str, ordinal: int) -> str:
        return blake2b(self.identity(owner, ordinal).encode(errors="surrogatepass"), digest_size=16).hexdigest()

    def identity(self, owner: str, ordinal: int) -> str:
        """The same on every replay, and different for every tick. Receivers store its hash: never change the recipe.

        An arrival is part of it, since an ID can come again after the dedupe window, and a time in a forgotten key.
        """
        if cause := self.cause:
            tick = f"{cause.time}\n{self.arrival}\n{cause.source}\n{cause.subject}\n{cause.unique_id}"
        else:
            tick = f"{self.instant}\n{self.state.seen}"
        return f"{owner}\n{ordinal}\n{len(self.key)}\n{self.key}\n{tick}{self.salt}"


def first_ids(owner: str, keys: Sequence[str], causes: Sequence[Event]) -> list[str]:
    """`Tick.new_id` of the ordinal 0, for the ticks of events that have one name and are timed by their arrivals."""
    name, blank, ids = f"{causes[0].source}\n{causes[0].subject}", blake2b(digest_size=16), []
    for key, cause in zip(keys, causes, strict=True):
        time, digest = str(cause.time), blank.copy()
        unique_id = cause.unique_id if cause.sender else cause.id
        text = f"{owner}\n0\n{len(key)}\n{key}\n{time}\n{time}\n{name}\n{unique_id}"
        digest.update(text.encode("utf-8", "surrogatepass"))
        ids.append(digest.hexdigest())
    return ids


def _like(event: Event, event_id: str, time: Micros, data: Json, role: str) -> Event:
    # By position, which is quicker. The two constants are the content type and the sender.
    return Event(
        event_id,
        event.source,
        event.subject,
        event.type,
        time,
        data,
        event.traceparent,
        "application/json",
        "",
        event.via,
        role,
        event.input,
        event.partition_key,
    )


def added(data: Json, fields: dict[str, Json]) -> dict[str, Json]:
    """A copy of an event's data with more fields. Data that is no object counts as {}."""
    return {**data, **fields} if isinstance(data, dict) else fields
