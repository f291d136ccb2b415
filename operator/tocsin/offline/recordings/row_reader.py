"""What the Sensors that read an event say about a file of its plain data."""

import re
from collections import deque
from collections.abc import Iterator, Sequence

from tocsin.core.errors import TocsinError
from tocsin.core.event import Event
from tocsin.core.note import Note
from tocsin.core.spec import walk
from tocsin.core.times import Micros, parse_time
from tocsin.core.wildcards import subject_matches
from tocsin.engine.admission.dependencies import DependencyNode
from tocsin.engine.admission.partitions import Partition
from tocsin.engine.spec.model import TIME_NAMES, Dependency
from tocsin.languages.cel import compile_cel
from tocsin.resources.messages import suggestion
from tocsin.resources.models.sensor import Sensor

_LAST_TIME = parse_time("9000-01-01T00:00:00Z")
# As in data.temp, data["wind speed"], latest.reading.temp, Lua's event.temp and a template's .Input.temp.
_ACCESS = re.compile(r"""\b(?:data|latest|event|Input)((?:\.\w+|\[["'][^"']+["']\])+)""")
_MEMBER = re.compile(r"""\.(\w+)|\[["']([^"']+)""")


class RowReader:
    def __init__(self, sensors: Sequence[Sensor], subject: tuple[str, str]) -> None:
        readers = [(sensor, dependency) for sensor in sensors for dependency in sensor.spec.dependencies]
        subjects = [(dependency.event_source_name, dependency.event_name) for _, dependency in readers]
        readers = [reader for reader, read in zip(readers, subjects, strict=True) if subject_matches(read, subject)]
        if not readers:
            name = "/".join(subject)
            raise TocsinError(f"no dependency reads {name}{suggestion(name, set(map('/'.join, subjects)))}")
        self._drops: deque[Note] = deque(maxlen=1)
        self._clocks = [self._clock(dependency) for _, dependency in readers if dependency.time]
        self.fields = {field for sensor, _ in readers for field in _fields_read(sensor)}

    def time_of(self, event: Event) -> Micros:
        """By the first dependency whose `time` works on it. Raises ValueError if there are some and none does."""
        for clock in self._clocks:
            # A batch arrives once its newest item has happened.
            admitted = [clock.admit(item, _LAST_TIME) for item in clock.items(event, _LAST_TIME)]
            if times := [each[2].time for each in admitted if each]:
                return max(times)
        if not self._clocks:
            return event.time
        drop = self._drops[0]
        raise ValueError("its time is too far ahead to be Unix seconds" if drop.reason == "early" else str(drop.detail))

    def _clock(self, dependency: Dependency) -> DependencyNode:
        """A row has a time even if it is filtered out, or has no key."""
        reads_key = "key" in compile_cel(dependency.time or "", frozenset(TIME_NAMES)).names
        bare = {"filters": None, "filters_logical_operator": "and", "key": dependency.key if reads_key else None}
        return DependencyNode(dependency.model_copy(update=bare), Partition(), self._drops)


def _fields_read(sensor: Sensor) -> Iterator[str]:
    """A guess from the text of its expressions and paths. It serves only to find and spell a CSV header."""
    for _, part in walk(sensor.spec):
        for name, value in part:
            if name in ("path", "data_key") and isinstance(value, str):
                yield value.partition(".")[0]
            for text in value.values() if isinstance(value, dict) else [value]:
                for access in _ACCESS.findall(text) if isinstance(text, str) else ():
                    yield from (dotted or quoted for dotted, quoted in _MEMBER.findall(access))
