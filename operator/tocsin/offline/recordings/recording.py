"""A file of recorded events, read as a stream."""

import contextlib
import itertools
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import msgspec

from tocsin.bus import wire
from tocsin.core.errors import EventRejected, TocsinError
from tocsin.core.event import Event, Json
from tocsin.core.times import DAY, SECOND, Micros, format_time, parse_time
from tocsin.offline.player import event_type
from tocsin.offline.recordings.csv_rows import csv_rows
from tocsin.offline.recordings.json_rows import LARGEST_ROW, BadRow, JsonRows, Row
from tocsin.offline.recordings.row_reader import RowReader
from tocsin.resources.loading.manifests import Manifests

_OPTIONAL = {"id", "type", "data", "data_base64"}
_ENVELOPE = {"source", "subject", "time", "data"}
# Spreadsheets count days from the end of 1899. These are 1970, and the years 1982 to 2064.
_SERIAL_EPOCH, _SERIAL_DATES = 25569, (30_000, 60_000)
_PLAIN_HINT = "for a file of plain data, add --as SOURCE/EVENT"


@dataclass(slots=True)
class Oddity:
    """Something that does not stop a replay, but that its reader should know: the first case, and how many."""

    line: int
    message: str
    count: int = 0


class Recording:
    def __init__(
        self, path: str, manifests: Manifests, subject: tuple[str, str] | None = None, hint: str = _PLAIN_HINT
    ) -> None:
        """With a subject, the file holds plain data; without, CloudEvents, and `hint` is for one that does not."""
        self._hint = hint
        self.name = "<stdin>" if path == "-" else path
        self._path, self._manifests, self._subject = path, manifests, subject
        self._types: dict[tuple[str, str], str] = {}
        self._stream: TextIO | None = None
        self.count = 0
        self.oddities: dict[str, Oddity] = {}

    def progress(self) -> tuple[int, int | None]:
        """Bytes read, and the file's size if it has one."""
        if self._stream and not self._stream.closed and self._stream.seekable():
            return self._stream.buffer.tell(), os.fstat(self._stream.fileno()).st_size
        return 0, None

    def __iter__(self) -> Iterator[tuple[Event, Micros]]:
        """Each event and its arrival, which never runs backwards."""
        latest = None
        # A recording of a chain holds what its Sensors emitted then, and the run emits that again.
        remade = {
            (sensor.metadata.name, emit.event_name)
            for sensor in self._manifests.sensors
            for trigger in sensor.spec.triggers
            if (emit := trigger.template.emit)
        }
        with self._open() as stream:
            for line, event in self._plain(stream, self._subject) if self._subject else self._cloud_events(stream):
                if remade and (event.source, event.subject) in remade and not self._subject:
                    self._odd(
                        "remade", line, "a Sensor of this run emits this event itself, so the line is passed over"
                    )
                    continue
                if latest is None or event.time >= latest:
                    latest = event.time
                elif not self._subject:
                    self._odd("order", line, "its time is before that of an earlier line, so it arrives with that one")
                self.count += 1
                yield event, latest

    @contextlib.contextmanager
    def _open(self) -> Iterator[TextIO]:
        piped = self._path == "-"
        try:
            with open(sys.stdin.fileno() if piped else self._path, encoding="utf-8-sig", closefd=not piped) as stream:
                self._stream = stream
                yield stream
        except OSError as error:
            raise TocsinError(f"{self.name}: cannot be read: {error.strerror}") from None
        except UnicodeDecodeError:
            raise TocsinError(f"{self.name}: is not UTF-8 text: save it as UTF-8") from None
        except BadRow as error:
            raise TocsinError(f"{self.name}:{error.line}: {error}") from None

    def _odd(self, kind: str, line: int, message: str) -> None:
        self.oddities.setdefault(kind, Oddity(line, message)).count += 1

    def _type_of(self, source: str, name: str) -> str:
        if (source, name) not in self._types and len(self._types) < 1000:
            self._types[source, name] = event_type(self._manifests, source, name)
        return self._types.get((source, name), "webhook")

    def _cloud_events(self, stream: TextIO) -> Iterator[tuple[int, Event]]:
        head = _head(stream)
        if head.strip() and not _is_json(head):
            raise BadRow(head.count("\n") or 1, f"is not a CloudEvent in JSON: {self._hint}")
        for number, (line, value) in enumerate(JsonRows(stream, head).items(), 1):
            try:
                yield line, self._cloud_event(value, number)
            except (ValueError, EventRejected) as error:
                raise BadRow(line, str(error)) from None

    def _cloud_event(self, value: Json, number: int) -> Event:
        fields = {name: item for name, item in value.items() if item is not None} if isinstance(value, dict) else {}
        if missing := [name for name in ("source", "subject", "time") if name not in fields]:
            raise ValueError(f"is not a CloudEvent, since it has no {' or '.join(missing)}: {self._hint}")
        if miscased := [name for name in value if name not in _OPTIONAL and name.strip().lower() in _OPTIONAL]:
            raise ValueError(f"a CloudEvent's fields are in lower case, and {miscased[0]!r} is not")
        time = parse_time(str(fields["time"]))
        fields |= {"id": str(fields.get("id") or f"event-{number}"), "time": None}
        fields.setdefault("type", self._type_of(str(fields["source"]), str(fields["subject"])))
        return wire.decode(msgspec.json.encode(fields), time)

    def _plain(self, stream: TextIO, subject: tuple[str, str]) -> Iterator[tuple[int, Event]]:
        reader, kind, time = RowReader(self._manifests.sensors, subject), self._type_of(*subject), 0
        number = 0
        for number, (line, data) in enumerate(self._rows(stream, reader), 1):
            if number == 1 and isinstance(data, dict) and data.keys() >= _ENVELOPE:
                self._odd("envelope", line, "this looks like a CloudEvent, but --as takes all of it for the data")
            event = Event(f"row-{number}", *subject, kind, time, data)
            try:
                event.time = time = max(time, reader.time_of(event))
            except ValueError as error:
                self._odd("time", line, f"{error}; it arrives with the row before, at {format_time(time)}")
            if number == 1 and _SERIAL_DATES[0] <= time // SECOND < _SERIAL_DATES[1]:
                self._odd("serial", line, _why_serial(time))
            yield line, event
        if (timeless := self.oddities.get("time")) and timeless.count == number:
            raise BadRow(timeless.line, f"no row has a usable time: {timeless.message.rpartition(';')[0]}")

    def _rows(self, stream: TextIO, reader: RowReader) -> Iterator[Row]:
        head, suffix = _head(stream), Path(self._path).suffix.lower()
        if suffix in (".jsonl", ".ndjson") and not re.fullmatch(r"\s*\[\s*", head):
            return JsonRows(stream, head).values()
        if suffix in (".json", ".jsonl", ".ndjson") or (suffix not in (".csv", ".tsv") and _is_json(head)):
            return JsonRows(stream, head).items()
        return csv_rows(itertools.chain(re.findall(r".*\n|.+", head), _lines(stream)), reader.fields)


def _why_serial(time: Micros) -> str:
    meant = format_time((time - _SERIAL_EPOCH * SECOND) * (DAY // SECOND) // SECOND * SECOND)
    return (
        f"its time counts as Unix seconds, in January 1970, but looks like a spreadsheet's serial date for {meant}: "
        f"if so, save the column as dates, or write time: (double(data.COLUMN) - {_SERIAL_EPOCH}.0) * 86400.0"
    )


def _lines(stream: TextIO) -> Iterator[str]:
    return iter(lambda: stream.readline(LARGEST_ROW + 1), "")


def _head(stream: TextIO) -> str:
    """Up to the end of the first line that is not blank."""
    for blank, line in enumerate(_lines(stream)):
        if line.strip():
            return "\n" * blank + line
    return ""


def _is_json(head: str) -> bool:
    return head.lstrip().startswith(("{", "["))
