"""Firings and notes as lines of text."""

from collections.abc import Sequence

from tocsin.core.printable import brief, printable
from tocsin.core.times import format_time
from tocsin.offline.outcomes import Fired, Noted
from tocsin.resources.models.sensor import Sensor


def events_of(fired: Fired) -> str:
    return " ".join(f"{name}={brief(event.data)}" for name, event in fired.firing.events.items())


class FiringTable:
    """Its widths are fixed up front, so that rows can be printed as they come."""

    def __init__(self, sensors: Sequence[Sensor]) -> None:
        triggers = [trigger.template.name for sensor in sensors for trigger in sensor.spec.triggers]
        keyed = any(dependency.key for sensor in sensors for dependency in sensor.spec.dependencies)
        names = [sensor.metadata.name for sensor in sensors]
        self._widths = (
            len("2026-01-05T00:00:00.000001Z"),
            max(map(len, ["SENSOR", *names])),
            max(map(len, ["TRIGGER", *triggers])),
            12 if keyed else 3,
        )
        self.header = self._line(("TIME", "SENSOR", "TRIGGER", "KEY"), "EVENTS")

    def row(self, fired: Fired) -> str:
        firing, error = fired.firing, fired.record.get("error")
        line = self._line((format_time(firing.time), fired.sensor, firing.trigger, firing.key or "-"), events_of(fired))
        return f"{line}  error: {printable(error)}" if error else line

    def _line(self, cells: tuple[str, ...], last: str) -> str:
        return "  ".join(
            [*(printable(cell).ljust(width) for cell, width in zip(cells, self._widths, strict=True)), last]
        )


def explanation(noted: Noted, with_sensor: bool) -> str:
    """Such as: 2026-01-05T00:00:00Z  event e1  dependency/build  dropped (filtered): filter data[0]: ..."""
    note = noted.note
    parts = [
        format_time(note.time),
        f"event {note.event.id}" if note.event else f"firing {note.firing[:8]}" if note.firing else "timer",
        f"{noted.sensor}: {note.node}" if with_sensor and noted.sensor else note.node,
        f"key {note.key}" if note.key else "",
        note.outcome + (f" ({note.reason})" if note.reason else "") + (f": {note.detail}" if str(note.detail) else ""),
    ]
    return printable("  ".join(filter(None, parts)))
