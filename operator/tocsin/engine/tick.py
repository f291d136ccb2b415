"""One key's part in a tick, and the nodes that it passes through."""

from collections import deque
from hashlib import blake2b
from typing import Any

from msgspec import Struct

from tocsin.core.errors import EvaluationError, describe
from tocsin.core.event import Event, Json
from tocsin.core.note import Note
from tocsin.core.times import Micros
from tocsin.engine.state.store import KeyState, Store


class NodeCounts(Struct):
    received: int
    passed: int
    dropped: dict[str, int]


class Node:
    """A place in the Sensor's graph. It counts what comes to it, and writes notes if history is kept.

    The busiest paths append to `notes` themselves, since a call costs more than the note does.
    """

    def __init__(self, node_id: str, notes: deque[Note]) -> None:
        self.id = node_id
        self.notes = notes if notes.maxlen else None
        self.received = self.passed = 0
        self.dropped: dict[str, int] = {}

    def note(self, time: Micros, outcome: str, key: str, event: Event, detail: object = "") -> None:
        if self.notes is not None:
            self.notes.append(Note(time, self.id, outcome, key, event, "", detail))

    def drop(
        self, time: Micros, key: str, event: Event | None, reason: str, detail: object, message: bytes = b""
    ) -> None:
        self.dropped[reason] = self.dropped.get(reason, 0) + 1
        if self.notes is not None:
            self.notes.append(Note(time, self.id, "dropped", key, event, reason, detail, (), "", message))

    def counts(self) -> NodeCounts:
        return NodeCounts(self.received, self.passed, dict(self.dropped))


class Tick(Struct, gc=False):
    """What a step is given: `time`, `scope` and `rows`, and the methods that say what became of an event."""

    store: Store
    state: KeyState
    key: str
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
        self.forward(self._like(event, event.id, data))

    def emit(self, newest: Event, data: Json, causes: tuple[str, ...] = ()) -> None:
        """Give out a new event, with the context of the step's newest input."""
        event = self._like(newest, self.new_id(self.node.id, len(self.out)), data)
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

    def fail(self, event: Event, error: Exception) -> None:
        self.drop(event, "unusable" if isinstance(error, EvaluationError) else "error", describe(error))

    def new_id(self, owner: str, ordinal: int) -> str:
        """The same on every replay, and different for every tick. Receivers store these: never change the recipe.

        An arrival is part of it, since an ID can come again after the dedupe window, and a time in a forgotten key.
        """
        if cause := self.cause:
            tick = f"{cause.time}\n{self.arrival}\n{cause.source}\n{cause.subject}\n{cause.unique_id}"
        else:
            tick = f"{self.time}\n{self.state.seen}"
        text = f"{owner}\n{ordinal}\n{len(self.key)}\n{self.key}\n{tick}"
        return blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()

    def _like(self, event: Event, event_id: str, data: Json) -> Event:
        return Event(
            event_id, event.source, event.subject, event.type, self.time, data, event.traceparent, via=event.via
        )


def added(data: Json, fields: dict[str, Json]) -> dict[str, Json]:
    """A copy of an event's data with more fields. Data that is no object counts as {}."""
    return {**data, **fields} if isinstance(data, dict) else fields
