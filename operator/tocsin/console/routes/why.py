"""What became of an event: from the ring of notes while it is there, and afterwards from what else remains."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import cached_property

import msgspec

from tocsin.bus import wire
from tocsin.bus.interface import Message
from tocsin.console.asking import Ask, LedSensor, Refused
from tocsin.console.protocol import Line
from tocsin.console.ring import describe_note, is_told, with_event
from tocsin.console.routes import events
from tocsin.console.routes.firings import kept_by
from tocsin.console.routes.graph import inputs_of
from tocsin.console.tracing import Trace, origins, summaries
from tocsin.core.errors import BusUnavailable
from tocsin.core.event import Event, Firing
from tocsin.core.note import Note
from tocsin.core.times import format_time
from tocsin.engine.admission.dependencies import Partition
from tocsin.resources.messages import suggestion
from tocsin.runtime.delivery.pending import with_reply
from tocsin.runtime.telemetry.history import fired_note

_MOST_STEPS = 500
_INFERRED = "its steps have left the history, so this is pieced together from the bus and the Sensor as it is now"

Found = tuple[Event, Message]


async def why(ask: Ask) -> AsyncGenerator[list[Line]]:
    """A line for each step of the event or firing `id`, or of the last `limit` events of `key`."""
    wanted, key = ask.text("id"), ask.text("key")
    if not (wanted or key):
        raise Refused(400, "give an event's ID or a key")
    yield ask.absences()
    untraced: list[_Inquiry] = []
    traced: list[Note] = []
    for inquiry in [_Inquiry(ask, leader) for leader in ask.leaders()]:
        if notes := await (inquiry.of_id(wanted) if wanted else inquiry.of_key(key)):
            traced += notes
            yield inquiry.steps(notes)
        elif wanted:
            untraced.append(inquiry)
    if traced:
        event = next((note.event for note in traced if note.event and note.event.id == wanted), None)
        untraced = [inquiry for inquiry in untraced if event and inquiry.reads(event)]
    try:
        found = await events.find(ask, wanted) if untraced else None
        # That one Sensor does not read an event is worth saying only if none does.
        for inquiry in [inquiry for inquiry in untraced if found and inquiry.reads(found[0])] or untraced:
            yield await inquiry.after_the_fact(wanted, found)
    except BusUnavailable as error:
        yield [{"notice": f"the bus is away, so only the history in memory was searched: {error}"}]


class _Inquiry:
    def __init__(self, ask: Ask, leader: LedSensor) -> None:
        self._ask, self._leader, self._view, self._spec = ask, leader, leader.view, leader.runner.spec

    @cached_property
    def _ring(self) -> list[Note]:
        return list(self._view.notes)

    def reads(self, event: Event) -> bool:
        return (event.source, event.subject) in self._view.subjects

    async def of_id(self, wanted: str) -> list[Note]:
        ids = {wanted}
        async for part in self._ask.slices(self._ring[::-1]):
            ids = origins(ids, part)
        notes = await self._trace(ids)
        # With only a firing's attempts left here, the recent firings tell more.
        only_attempts = all(note.firing and note.outcome != "fired" for note in notes)
        return [] if only_attempts and any(note.firing == wanted for note in self._view.firing_notes) else notes

    async def of_key(self, key: str) -> list[Note]:
        limit = self._ask.number("limit", 5, 100)
        ids: set[str] = set()
        async for part in self._ask.slices(self._ring[::-1]):
            for note in part:
                if note.key == key and note.event and len(ids) < limit:
                    ids.add(note.event.id)
        return [note for note in await self._trace(ids) if note.key in ("", key)] if ids else []

    async def _trace(self, ids: set[str]) -> list[Note]:
        steps = [(f"rule/{rule.name}/{n}", step) for rule in self._spec.rules for n, step in enumerate(rule.steps)]
        windows, alerts = {node for node, step in steps if step.window}, {node for node, step in steps if step.alert}
        trace = Trace(ids, windows, alerts)
        async for part in self._ask.slices(self._ring):
            # Nothing comes of a filtered event, so the others' messages need no decoding.
            trace.take(with_event(note) for note in part if not note.message or wire.id_of(note.message) in ids)
        return trace.notes

    def steps(self, notes: list[Note], inferred: bool = False) -> list[Line]:
        read_nodes = {node for inputs in inputs_of(self._spec).values() for node in inputs}
        lines = [
            self._step(note, summary, inferred)
            for note, summary in zip(notes, summaries(notes, read_nodes), strict=True)
            if is_told(self._leader, note)
        ]
        if len(lines) > _MOST_STEPS:
            return [{"notice": f"showing the last {_MOST_STEPS} of {len(lines):,} steps"}, *lines[-_MOST_STEPS:]]
        return lines

    def _step(self, note: Note, summary: str, inferred: bool) -> Line:
        return self._leader.line(**describe_note(note), summary=summary, inferred=inferred)

    async def after_the_fact(self, wanted: str, found: Found | None) -> list[Line]:
        if found and (cause := self._why_unread(*found)):
            event, message = found
            note = Note(message.arrival, f"source/{event.source}/{event.subject}", "unread", "", event, "", cause)
            return [self._step(note, cause, False)] if self._leader.tells_unkeyed else []
        notes = (self._tried_again(*found) if found else []) + await self._firings_of(wanted)
        lines = self.steps(notes, inferred=True)
        last = notes[-1] if notes else None
        if lines and last and last.outcome == "passed" and last.node.startswith("dependency/"):
            lines[-1]["summary"] = lines[-1]["summary"] or f"passed {last.node}; the rest is no longer known"
        return [{"notice": _INFERRED}, *lines] if lines else []

    def _why_unread(self, event: Event, message: Message) -> str:
        view, name = self._view, f"{event.source}/{event.subject}"
        if not self.reads(event):
            return f"no dependency takes {name}{suggestion(name, map('/'.join, view.subjects))}"
        if message.arrival < view.place.started:
            return f"it arrived before the Sensor's start, at {format_time(view.place.started)}"
        if not view.place.position.precedes(message.seq, message.arrival):
            return ""
        if view.halt:
            return f"it waits on the bus, since errorOnFailedRound halted the Sensor at firing {view.halt.firing}"
        if not view.is_reading:
            return "it waits on the bus, since too many firings are pending"
        return "it waits on the bus: the Sensor has not read that far yet"

    def _tried_again(self, event: Event, message: Message) -> list[Note]:
        arrival, partition = message.arrival, Partition(self._leader.runner.identity.partition, self._spec.partitions)
        tried = [
            note
            for dependency in self._spec.dependencies
            if (dependency.event_source_name, dependency.event_name) == (event.source, event.subject)
            for note in events.Trial(dependency).of(event, arrival)
        ]
        notes = [Note(arrival, f"source/{event.source}/{event.subject}", "passed", "", event)]
        notes += [note for note in tried if partition.owns(note.key)]
        for key in dict.fromkeys(note.key for note in notes[1:] if note.outcome == "passed"):
            state = self._view.inspect(key) or {"held": {}, "waiting": []}
            for node, held in state["held"].items():
                if any(each["id"] == event.id for each in held.values()):
                    notes.append(Note(arrival, node, "held", key, event, "", "waiting for the rest of its conditions"))
            for waiting in state["waiting"]:
                if waiting["id"] == event.id:
                    node, detail = f"dependency/{waiting['dependency']}", "until the key's clock reaches its time"
                    notes.append(Note(arrival, node, "waiting", key, event, "", detail))
        return notes

    async def _firings_of(self, wanted: str) -> list[Note]:
        """Those with this ID or this event among the recent, the pending and the kept."""

        def is_new_match(firing: Firing) -> bool:
            ids = (firing.id, *(event.id for event in firing.events.values()))
            return wanted in ids and all(note.firing != firing.id for note in notes)

        trace = Trace([wanted], ())
        trace.take(self._view.firing_notes)
        notes, needle = trace.notes, msgspec.json.encode(wanted)
        async for part in self._ask.slices(list(self._view.pending.values())):
            for pending in part:
                if needle in pending.entry and is_new_match(firing := pending.firing()):
                    notes += pending.notes(firing)
        async with aclosing(kept_by(self._ask, self._leader.runner)) as failures:
            async for failure in failures:
                if is_new_match(failure.firing):
                    notes.append(fired := fired_note(failure.firing))
                    kept = {
                        "time": failure.time,
                        "outcome": "kept",
                        "detail": with_reply(failure.error, failure.reply),
                        "causes": (),
                    }
                    notes.append(msgspec.structs.replace(fired, **kept))
        return notes
