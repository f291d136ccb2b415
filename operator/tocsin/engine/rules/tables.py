"""A lookup's table, and reading one from the text of a ConfigMap."""

import csv
import io
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from itertools import takewhile

import msgspec

from tocsin.core.errors import TocsinError
from tocsin.core.event import Json, too_deep
from tocsin.core.spec import ConfigMapRef
from tocsin.languages.gjson import MISSING
from tocsin.languages.spelled_numbers import NumberColumn

_SEPARATORS = ",;\t|"
_LINES_SAMPLED = 200
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d\d?")


class Table:
    def __init__(self, rows: Mapping[str, Json]) -> None:
        self._rows = rows
        self._lengths = sorted({len(key) for key in rows}, reverse=True)

    def find(self, key: str, *, prefix: bool) -> Json:
        """The row, or MISSING."""
        if not prefix:
            return self._rows.get(key, MISSING)
        return next((self._rows[key[:length]] for length in self._lengths if key[:length] in self._rows), MISSING)


def read_table(ref: ConfigMapRef, text: str) -> dict[str, Json]:
    text = text.removeprefix("\ufeff")
    try:
        return _csv_table(text) if ref.key.lower().endswith(".csv") else _map_table(text)
    except (ValueError, csv.Error) as error:
        raise TocsinError(f"the table in ConfigMap {ref.name}, key {ref.key}: {error}") from None


def _csv_table(text: str) -> dict[str, Json]:
    columns: list[str] = []
    table: dict[str, Json] = {}
    separator = _separator(text)
    for line, cells in _csv_rows(text, separator):
        if not columns:
            columns = _columns(cells)
        elif len(cells) < len(columns) or any(cells[len(columns) :]):
            raise ValueError(f"line {line} has {len(cells)} columns, but the header has {len(columns)}")
        else:
            row = dict(zip(columns, cells, strict=False))
            if table.setdefault(cells[0], row) != row:
                raise ValueError(f"line {line} repeats the key {cells[0]!r}")
    for name in columns[1:]:
        _respell_numbers(table.values(), name, separator)
    return table


def _separator(text: str) -> str:
    """The one that splits the most lines. A title or a decimal comma may hold another."""
    lines = [line for line in text.splitlines()[:_LINES_SAMPLED] if line.strip()]

    def fit(mark: str) -> tuple[int, int, int]:
        widths = [len(next(csv.reader([line], delimiter=mark, skipinitialspace=True))) for line in lines]
        at_the_end = list(takewhile(lambda width: width > 1, reversed(widths)))
        return sum(width > 1 for width in widths), len(at_the_end), widths[0] if widths else 0

    return max(_SEPARATORS, key=fit)


def _csv_rows(text: str, separator: str) -> list[tuple[int, list[str]]]:
    """Those that hold anything, from the header on."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    rows = [(reader.line_num, [cell.strip() for cell in raw]) for raw in reader]
    return [row for row in rows[_header_index([cells for _, cells in rows[:_LINES_SAMPLED]]) :] if any(row[1])]


def _header_index(rows: list[list[str]]) -> int:
    """A title, or Excel's sep=, has one value. One with more is narrower than the header, and an empty row ends it."""
    widths = [max((place for place, cell in enumerate(cells, 1) if cell), default=0) for cells in rows]
    first = next((index for index, width in enumerate(widths) if width > 1), 0)
    widest = widths.index(max(widths)) if widths else 0
    is_set_off = widest > first and not widths[widest - 1] and any(widths[widest + 1 :])
    return widest if is_set_off else first


def _columns(cells: list[str]) -> list[str]:
    while not cells[-1]:
        cells.pop()
    if len(set(cells)) < len(cells):
        raise ValueError("the header names a column twice")
    return cells


def _respell_numbers(rows: Collection[dict[str, str]], name: str, separator: str) -> None:
    """Only in a column of numbers. Text such as 80,443 may be a list, so what is in doubt stays as it is."""
    has_decimals = separator != "," and any(_DECIMAL_COMMA.fullmatch(row[name]) for row in rows)
    column = NumberColumn(decimal_commas=has_decimals)
    if all(column.learn(row[name]) for row in rows if row[name]):
        for row in rows:
            with suppress(ValueError):
                row[name] = column.plain(row[name])


def _map_table(text: str) -> dict[str, Json]:
    try:
        table = msgspec.json.decode(text)
    except (msgspec.DecodeError, RecursionError):
        table = _yaml_table(text)
    if not isinstance(table, dict):
        raise ValueError("it must be a map from keys to rows, or CSV under a key that ends in .csv")
    if too_deep(table):
        raise ValueError("it is nested too deeply")
    return table


def _yaml_table(text: str) -> Json:
    from tocsin.languages.documents import read_document

    try:
        document = read_document(text, for_kubectl=False)
    except ValueError as error:
        raise ValueError(f"the text {error}") from None
    # In data, the only thing that the reader warns of is a repeated name.
    if document.problems:
        raise ValueError(f"the key at line {document.problems[0].line} is repeated")
    return {} if document.value is None else document.value
