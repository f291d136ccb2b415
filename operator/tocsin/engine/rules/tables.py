"""A lookup's table, and reading one from the text of a ConfigMap."""

import csv
import io
from collections.abc import Mapping

import msgspec

from tocsin.core.errors import TocsinError
from tocsin.core.event import Json, too_deep
from tocsin.core.spec import ConfigMapRef
from tocsin.languages.gjson import MISSING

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
    header = next((line for line in text.splitlines() if line.strip()), "")
    separator = max(_SEPARATORS, key=lambda candidate: len(next(csv.reader([header], delimiter=candidate), ())))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True)
    columns: list[str] = []
    table: dict[str, Json] = {}
    for raw in reader:
        cells = [cell.strip() for cell in raw]
        if not any(cells):
            continue
        if not columns:
            columns = _columns(cells, text)
        elif len(cells) < len(columns) or any(cells[len(columns) :]):
            raise ValueError(
                f"line {reader.line_num} has {len(cells)} columns, but the first line, the header, has {len(columns)}"
            )
        else:
            row = dict(zip(columns, cells, strict=False))
            if table.setdefault(cells[0], row) != row:
                raise ValueError(f"line {reader.line_num} repeats the key {cells[0]!r}")
    return table


def _columns(cells: list[str], text: str) -> list[str]:
    while not cells[-1]:
        cells.pop()
    if len(cells) == 1 and any(separator in text for separator in _SEPARATORS):
        raise ValueError("the first line names one column, and the rows have more: the header must be the first line")
    if len(set(cells)) < len(cells):
        raise ValueError("the header names a column twice")
    return cells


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
