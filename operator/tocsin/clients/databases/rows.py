"""A database's rows as JSON, up to a limit."""

import base64
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import msgspec

from tocsin.clients.databases.sql_errors import DatabaseError
from tocsin.core.event import Json

# Far more than the bus takes in one event.
LARGEST_ROW = 32 << 20

_AS_THEY_ARE = frozenset({str, int, bool, type(None)})


@dataclass(slots=True)
class Rows:
    columns: list[str]
    most_rows: int
    room: int
    # Each row as the driver gave it, as an object, and as that object's JSON.
    values: list[Sequence[Any]] = field(default_factory=list)
    documents: list[dict[str, Json]] = field(default_factory=list)
    texts: list[bytes] = field(default_factory=list)
    # Whether a limit was passed, so that rows are missing.
    cut: bool = False
    # How many rows the statement gave or changed.
    count: int = 0
    # False if the statement has more, which were never asked for.
    is_counted: bool = True

    def name_columns(self, columns: list[str]) -> None:
        if repeated := {name for name in columns if columns.count(name) > 1}:
            raise DatabaseError(f"the result has two columns named {min(repeated)}: rename one with as")
        self.columns = columns

    def add(self, rows: Iterable[Sequence[Any]]) -> None:
        for row in rows:
            self.count += 1
            if self.cut:
                continue
            values = [value if type(value) in _AS_THEY_ARE else as_json(value) for value in row]
            document = dict(zip(self.columns, values, strict=True))
            text = msgspec.json.encode(document)
            self.room -= len(text)
            self.cut = self.room < 0 or self.count > self.most_rows
            if not self.cut:
                self.values.append(row)
                self.documents.append(document)
                self.texts.append(text)


def as_json(value: Any) -> Json:
    if type(value) in _AS_THEY_ARE:
        return value
    match value:
        case float():
            return value if math.isfinite(value) else None
        case Decimal():
            # As text, since most readers of JSON would round a number to 17 digits.
            return format(value, "f") if value.is_finite() else None
        case datetime():
            return msgspec.to_builtins(value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))
        case date() | time():
            return value.isoformat()
        case timedelta():
            return value.total_seconds()
        case bytes() | bytearray() | memoryview():
            return base64.b64encode(value).decode()
        case Mapping():
            return {str(as_json(name)): as_json(part) for name, part in value.items()}
        case Iterable():
            return [as_json(part) for part in value]
    return str(value)
