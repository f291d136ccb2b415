"""Reading a lookup's table from the text of a ConfigMap."""

import csv
import io
from typing import Any

import msgspec

from tocsin.core.errors import TocsinError
from tocsin.core.event import Json, too_deep
from tocsin.core.spec import ConfigMapRef

_SEPARATORS = ",;\t|"
_MOST_VALUES = 2_000_000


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
    import yaml

    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
        return {} if root is None else _YamlValues().of(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ValueError(f"it is not valid YAML or JSON, at line {line}: {error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("it is not valid YAML or JSON: it holds a control character") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


class _YamlValues:
    """Plain JSON from YAML's nodes. A key is the text that was written, so 007 and NO stay what they are."""

    def __init__(self) -> None:
        self._left = _MOST_VALUES

    def of(self, node: Any) -> Json:
        self._left -= 1
        if self._left < 0:
            raise ValueError("it is too large, counting what its aliases stand for")
        if node.id == "sequence":
            return [self.of(item) for item in node.value]
        if node.id == "mapping":
            return self._mapping(node)
        if node.style:
            return node.value
        if node.tag.endswith(":null"):
            return None
        if node.value.lower() in ("true", "false"):
            return node.value.lower() == "true"
        try:
            return msgspec.json.decode(node.value, type=int | float)
        except msgspec.DecodeError:
            return node.value

    def _mapping(self, node: Any) -> dict[str, Json]:
        merged: dict[str, Json] = {}
        own: dict[str, Json] = {}
        for key, value in node.value:
            if key.id != "scalar" or key.value in own:
                raise ValueError(f"the key at line {key.start_mark.line + 1} is repeated, or is not text")
            if key.tag.endswith(":merge") and value.id == "mapping":
                merged |= self.of(value)
            else:
                own[key.value] = self.of(value)
        return merged | own
