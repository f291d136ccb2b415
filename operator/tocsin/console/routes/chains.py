"""The links between one Sensor's steps and another's. An event's ID starts with that of the firing that made it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tocsin.bus import wire
from tocsin.core.event import SENSOR_MADE, Event
from tocsin.core.note import Note
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.delivery.made_events import dead_letter_id, firing_id_of


class Link(NamedTuple):
    """An event that a Sensor made, and the ID by which `why` finds both it and its making."""

    source: str
    subject: str
    id: str


def made_in(notes: Sequence[Note], sensor: str, spec: SensorSpec) -> Iterator[tuple[Note, Link]]:
    """What these firings have published, each with the step at which that was done."""
    triggers = {trigger.template.name: trigger for trigger in spec.triggers}
    last_failure: dict[str, Note] = {}
    for note in notes:
        kind, _, name = note.node.partition("/")
        if not (note.firing and (trigger := triggers.get(name))):
            continue
        if kind == "trigger" and note.outcome == "succeeded":
            yield from ((note, Link(sensor, event, note.firing)) for event in trigger.publishes)
        elif kind == "trigger" and note.outcome == "failed":
            last_failure[note.firing] = note
        elif trigger.result and (failure := last_failure.pop(note.firing, None)):
            # Its dead letter runs, or it is kept, only once its result is out.
            yield failure, Link(sensor, trigger.result.event_name, note.firing)
        emit = trigger.dlq_trigger and trigger.dlq_trigger.template.emit
        if emit and kind == "dead-letter" and note.outcome == "succeeded":
            yield note, Link(sensor, emit.event_name, dead_letter_id(note.firing))


def link_of(event: Event | None) -> Link | None:
    if event is None or event.type != SENSOR_MADE:
        return None
    return Link(event.source, event.subject, firing_id_of(event.id))


def events_made_by(firings: set[str], notes: Iterable[Note]) -> set[str]:
    """The IDs of the events, among those that came in, that these firings made."""
    arrivals = (note for note in notes if note.node.startswith("source/"))
    ids = (note.event.id if note.event else wire.id_of(note.message) for note in arrivals)
    return {each for each in ids if firing_id_of(each) in firings}


def firings_behind(wanted: set[str], notes: Iterable[Note]) -> set[str]:
    """The firings whose dead letters have these IDs."""
    letters = (note.firing for note in notes if note.node.startswith("dead-letter/"))
    return {firing for firing in letters if dead_letter_id(firing) in wanted}
