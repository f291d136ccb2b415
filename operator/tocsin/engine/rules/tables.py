"""A lookup's table, and reading one from the text of a ConfigMap."""

import csv
import io
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import dropwhile

import msgspec

from tocsin.core.errors import TocsinError
from tocsin.core.event import Json, too_deep
from tocsin.core.spec import ConfigMapRef
from tocsin.languages.gjson import MISSING
from tocsin.languages.spelled_numbers import NumberColumn

_SEPARATORS = ",;\t|"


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
    for line, cells in _csv_rows(text):
        if not columns:
            columns = _columns(cells)
        elif len(cells) < len(columns) or any(cells[len(columns) :]):
            raise ValueError(f"line {line} has {len(cells)} columns, but the header has {len(columns)}")
        else:
            row = dict(zip(columns, cells, strict=False))
            if table.setdefault(cells[0], row) != row:
                raise ValueError(f"line {line} repeats the key {cells[0]!r}")
    for name in columns[1:]:
        _respell_numbers(table.values(), name)
    return table


def _csv_rows(text: str) -> Iterator[tuple[int, list[str]]]:
    """Those that hold anything, from the header on. A line above it with one value is a title, or Excel's sep=."""
    layouts = (_widest(line) for line in text.splitlines())
    separator = next((mark for mark, cells in layouts if _is_header(cells)), None)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator or ",", skipinitialspace=True, strict=True)
    rows = ((reader.line_num, cells) for raw in reader if any(cells := [cell.strip() for cell in raw]))
    return dropwhile(lambda row: not _is_header(row[1]), rows) if separator else rows


def _widest(line: str) -> tuple[str, list[str]]:
    splits = ((mark, next(csv.reader([line], delimiter=mark), [])) for mark in _SEPARATORS)
    return max(splits, key=lambda split: len(split[1]))


def _is_header(cells: list[str]) -> bool:
    return any(cell.strip() for cell in cells[1:])


def _columns(cells: list[str]) -> list[str]:
    while not cells[-1]:
        cells.pop()
    if len(set(cells)) < len(cells):
        raise ValueError("the header names a column twice")
    return cells


def _respell_numbers(rows: Collection[dict[str, str]], name: str) -> None:
    """Only in a column of numbers. Text such as 80,443 may be a list, so what is in doubt stays as it is."""
    column = NumberColumn(decimal_commas=False)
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
