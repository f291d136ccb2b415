"""What a run on the virtual clock gives: firings, and notes on the way."""

from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct

from tocsin.core.event import Firing, Json
from tocsin.core.note import Note
from tocsin.core.times import Micros, format_time
from tocsin.triggers.framework.performer import Performer


@dataclass(slots=True)
class Course:
    """How a firing's delivery has gone so far. It is filled in as the clock runs on."""

    # When each began.
    attempts: list[Micros] = field(default_factory=list)
    # pending, succeeded, failed, unknown or superseded.
    outcome: str = "pending"
    # The error of the last attempt that failed.
    failure: str = ""
    # Why it is never attempted.
    refusal: str = ""


@dataclass
class Fired:
    sensor: str
    firing: Firing
    performer: Performer
    course: Course = field(default_factory=Course)

    @property
    def time(self) -> Micros:
        return self.firing.time

    @cached_property
    def record(self) -> dict[str, Json]:
        """One line of `replay --output jsonl`."""
        firing, preview = self.firing, self.performer.preview(self.firing)
        error = self.course.refusal or preview.error
        return {
            "time": format_time(firing.time),
            "sensor": self.sensor,
            "trigger": firing.trigger,
            "key": firing.key,
            "id": firing.id,
            "events": {name: {"id": event.id, "data": event.data} for name, event in firing.events.items()},
            "template": preview.template,
            "payload": preview.payload,
            "resource": preview.resource,
        } | ({"error": error} if error else {})


class Noted(Struct, frozen=True, gc=False):
    sensor: str
    note: Note

    @property
    def time(self) -> Micros:
        return self.note.time


Outcome = Fired | Noted
