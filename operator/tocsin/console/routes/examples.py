"""Single events for the page: recent examples of each reason for a drop, and the whole of a large one."""

from collections.abc import AsyncGenerator, Iterable

from tocsin.console import refused
from tocsin.console.asking import Ask, LedSensor, Refused
from tocsin.console.protocol import Line
from tocsin.console.ring import describe_event, describe_note, is_told, with_event
from tocsin.console.routes import events
from tocsin.core.drops import SENSOR_REASONS, SKIP_REASONS, SOURCE_REASONS
from tocsin.core.note import Note
from tocsin.core.times import format_time

_OF_EACH_REASON = 3


async def reasons(_: Ask) -> AsyncGenerator[list[Line]]:
    yield reason_lines()


def reason_lines() -> list[Line]:
    every = (*SOURCE_REASONS, *SENSOR_REASONS, *SKIP_REASONS)
    return [{"name": reason.name, "isFault": reason.is_fault} for reason in every]


async def drops(ask: Ask) -> AsyncGenerator[list[Line]]:
    """The newest notes of each reason at each of the comma-separated `nodes`, newest first."""
    nodes = set(ask.text("nodes").split(","))
    for leader in ask.leaders():
        found: dict[tuple[str, str], list[Note]] = {}
        async for part in ask.slices(_newest_first(leader)):
            for note in part:
                if note.reason and note.node in nodes and is_told(leader, note):
                    _keep(found.setdefault((note.node, note.reason), []), note)
        yield [describe_note(with_event(note)) for notes in found.values() for note in notes]
    if ask.sources:
        at_source: dict[tuple[str, str], list[Line]] = {}
        for _, refusal in reversed(list(refused.in_process(ask))):
            kept = at_source.setdefault((node := refused.node_of(refusal), refusal.reason), [])
            if node in nodes and len(kept) < _OF_EACH_REASON:
                kept.append(refused.as_note(refusal))
        yield [line for lines in at_source.values() for line in lines]


def _keep(notes: list[Note], note: Note) -> None:
    if len(notes) < _OF_EACH_REASON and all(note is not other for other in notes):
        notes.append(note)


def _newest_first(leader: LedSensor) -> list[Note]:
    """The last drop of each reason outlasts the history."""
    return [*reversed(leader.view.notes), *leader.view.last_drops()]


async def event(ask: Ask) -> AsyncGenerator[list[Line]]:
    """The event `id` as the note of that `node` and `time` has it or, once that is gone, as the bus does."""
    for leader in ask.leaders():
        async for part in ask.slices(_newest_first(leader)):
            if (note := _note_among(part, ask)) and note.event:
                yield [describe_event(note.event, whole=True)]
                return
    if (found := await events.find(ask, ask.text("id"))) is None:
        raise Refused(404, "this event has left the history, and is not among the bus's latest")
    yield [describe_event(found[0], whole=True) | {"asArrived": True}]


def _note_among(notes: Iterable[Note], ask: Ask) -> Note | None:
    event_id, node, time = ask.text("id"), ask.text("node"), ask.text("time")
    there = (with_event(note) for note in notes if note.node == node and format_time(note.time) == time)
    return next((note for note in there if note.event and note.event.id == event_id), None)
