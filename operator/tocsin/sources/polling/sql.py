"""The `sql` source: an event for each row of a query, from where the last one ended."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import date, datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, WithJsonSchema

from tocsin.clients.databases.server import SqlServer
from tocsin.clients.databases.statements import names_in
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, Spec, references
from tocsin.core.times import SECOND
from tocsin.sources.polling.base import Answer, Ask, Item, PollFailed, PollingSource
from tocsin.sources.polling.memory import digest

if TYPE_CHECKING:
    from tocsin.clients.databases.rows import Rows

# A cursor is bound with the type that it was read with. These are saved as text, under their type's name.
_FROM_TEXT: dict[str, Callable[[str], Any]] = {
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "Decimal": Decimal,
    "bytes": bytes.fromhex,
}
_LIMIT = re.compile(r"\b(?:limit\s+\d|fetch\s+(?:first|next)\b)", re.IGNORECASE)
# The direction of an order's first column.
_ORDER = re.compile(r"\border\s+by\s+[^\s,]+(\s+desc\b)?", re.IGNORECASE)


class Cursor(Spec):
    """The column by which a query goes on from where it ended."""

    column: str = Field(min_length=1, description="A column of the result, whose newest value is bound as :cursor.")
    start: Annotated[int | float | str, WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})] = Field(
        description="The value of :cursor until a row has been read: a number, or text such as a time."
    )


class SqlSource(PollingSource, SqlServer):
    """Runs a query, and emits each row as body."""

    place_name = "cursor"

    query: str = Field(min_length=1, description="One statement that only reads. It may use :cursor.")
    cursor: Cursor | None = Field(None, description="Makes each poll go on from the last.")

    def faults(self) -> Iterator[Fault]:
        yield from PollingSource.faults(self)
        names = names_in(self.query)
        for name in sorted(names - {"cursor"}):
            yield Fault(("query",), f"nothing gives :{name} a value: a query can use only :cursor")
        if self.cursor and "cursor" not in names:
            yield Fault(("query",), f"never uses the cursor: add where {self.cursor.column} > :cursor")
        if not self.cursor and "cursor" in names:
            yield Fault(("cursor",), "the query uses :cursor, so give its column and start")
        if self.cursor and _LIMIT.search(self.query) and all(_ORDER.findall(self.query)):
            advice = f"the cursor would pass the rows that limit leaves out: write order by {self.cursor.column}"
            yield Fault(("query",), f"{advice}, with no desc", warning=True)

    def load_client(self) -> None:
        self.load_drivers()

    @asynccontextmanager
    async def asking(self, secrets: Secrets) -> AsyncIterator[Ask]:
        async with AsyncExitStack() as stack:
            opened_with, database = None, None

            async def ask(place: Json) -> Answer:
                nonlocal opened_with, database
                present = [secrets.read(ref) for _, ref in references(self)]
                if database is None or present != opened_with:
                    database = None
                    await stack.aclose()
                    database = await stack.enter_async_context(self.connected(secrets, self.timeout / SECOND))
                    opened_with = present
                values = {"cursor": _restored(self.cursor, place)} if self.cursor else {}
                rows = await database.read(self.query, values, most_rows=self.max_items, most_bytes=self.max_bytes)
                return self._answer(rows, place)

            yield ask

    def _answer(self, rows: Rows, place: Json) -> Answer:
        if rows.cut:
            limits = f"{self.max_items:,} rows or {self.max_bytes:,} bytes"
            raise PollFailed(f"the query gave over {limits}: add order by and limit, or raise maxItems or maxBytes")
        if not self.cursor:
            return Answer([Item(row, {"body": row}) for row in rows.documents])
        if not rows.values:
            return Answer([], place)
        column = _find(self.cursor.column, rows.columns)
        items: list[Item] = []
        copies: dict[bytes, int] = {}
        for row, text in zip(rows.documents, rows.texts, strict=True):
            copy = copies[text] = copies.get(text, 0) + 1
            name = f"{str(row[rows.columns[column]])[:100]}-{digest(text, 12)}"
            items.append(Item(row, {"body": row}, name if copy == 1 else f"{name}-{copy}"))
        values = [row[column] for row in rows.values if row[column] is not None]
        if not values:
            raise PollFailed(f"the cursor's column {self.cursor.column} is null in every row")
        before = _restored(self.cursor, place)
        if (newest := _newest(values, before)) == before:
            return Answer(items, place)
        return Answer(items, _saved(self.cursor, newest), has_more=True)


def _find(name: str, columns: list[str]) -> int:
    """Databases fold the case of names, each in its own way."""
    folded = [column.lower() for column in columns]
    if name.lower() not in folded:
        raise PollFailed(f"the result has no column {name} for the cursor: it has {', '.join(columns)}")
    return columns.index(name) if name in columns else folded.index(name.lower())


def _newest(values: list[Any], before: Any) -> Any:
    """Only the database knows how it orders text, so there the last row decides."""
    if not all(isinstance(value, int | float | Decimal | date) for value in values):
        return values[-1] if isinstance(values[-1], bytes) else str(values[-1])
    newest = max(values)
    try:
        return max(newest, before)
    except TypeError:
        return newest


def _saved(cursor: Cursor, value: Any) -> Json:
    if (kind := type(value).__name__) not in _FROM_TEXT:
        return {"column": cursor.column, "value": value}
    return {"column": cursor.column, "type": kind, "value": value.hex() if kind == "bytes" else str(value)}


def _restored(cursor: Cursor, place: Json) -> Any:
    if not place or place.get("column") != cursor.column:
        return cursor.start
    return _FROM_TEXT[place["type"]](place["value"]) if "type" in place else place["value"]
