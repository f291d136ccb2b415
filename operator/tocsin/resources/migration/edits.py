"""Edits to the text of one YAML or JSON document that leave every other character as it is."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from tocsin.core.event import Json
from tocsin.core.spec import FieldPath

_COMMA_AFTER = re.compile(r"\s*,\s*")
_COMMA_BEFORE = re.compile(r",\s*\Z")


@dataclass(frozen=True, slots=True)
class _Entry:
    """Where one `key: value` of a map lies in the text."""

    start: int
    key_end: int
    value_start: int
    end: int
    column: int
    in_flow: bool


class _Layout:
    """The entries that are spelled out. Those that an alias stands for have no place of their own."""

    def __init__(self, text: str) -> None:
        self.entries: dict[FieldPath, _Entry] = {}
        # This parser counts characters, unlike libyaml's, but refuses the tabs that JSON may be indented with.
        self._events: Iterator[Json] = yaml.parse(text.replace("\t", " "), Loader=yaml.SafeLoader)
        if root := next((event for event in self._events if isinstance(event, yaml.NodeEvent)), None):
            self._read(root, ())

    def _read(self, event: Json, path: FieldPath) -> int:
        """Where the node ends. A block's own end mark lies past the comments that follow it."""
        end: int = event.end_mark.index
        if not isinstance(event, yaml.CollectionStartEvent):
            return end
        count = 0
        while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
            if isinstance(event, yaml.SequenceStartEvent):
                end, count = self._read(child, (*path, count)), count + 1
                continue
            where, key_end = (*path, getattr(child, "value", "")), self._read(child, path)
            value = next(self._events)
            mark: Json = child.start_mark
            end = self._read(value, where)
            self.entries[where] = _Entry(
                mark.index, key_end, value.start_mark.index, end, mark.column, bool(event.flow_style)
            )
        return child.end_mark.index if event.flow_style and child.end_mark else end


@dataclass(frozen=True, slots=True)
class Edit:
    """Gives a field a new `value`, or moves it `to` a path beside it or beside its parent, or else removes it.

    With `after`, the field is a new one, and is written after that one.
    """

    path: FieldPath
    message: str
    value: str | None = None
    to: FieldPath | None = None
    after: str | None = None

    def on_value(self, document: Json) -> Json:
        """What the edited text must read as."""
        if self.value is not None:
            return _with(document, self.path, self.value)
        without = _with(document, self.path)
        return without if self.to is None else _with(without, self.to, value_at(document, self.path))

    def on_text(self, text: str) -> str:
        try:
            entries = _Layout(text).entries
        except yaml.YAMLError:
            return text
        if (entry := entries.get((*self.path[:-1], self.after) if self.after else self.path)) is None:
            return text
        if self.after:
            return _add(text, entry, str(self.path[-1]), str(self.value))
        if self.value is not None:
            return _respell(text, entry.value_start, entry.end, self.value)
        alone = sum(path[:-1] == self.path[:-1] for path in entries) == 1
        if self.to is None:
            return _remove(text, entry, alone=alone)
        if self.to[:-1] == self.path[:-1]:
            return _respell(text, entry.start, entry.key_end, str(self.to[-1]))
        return _move_out(text, entry, self.path[:-1], alone=alone)


def value_at(document: Json, path: FieldPath) -> Json:
    for part in path:
        document = document[part]
    return document


def _with(document: Json, path: FieldPath, *value: Json) -> Json:
    """A copy with the value at the path, or without the field if none is given."""
    changed = document.copy()
    if len(path) > 1:
        changed[path[0]] = _with(document[path[0]], path[1:], *value)
    elif value:
        changed[path[0]] = value[0]
    else:
        del changed[path[0]]
    return changed


def _respell(text: str, start: int, end: int, word: str) -> str:
    """The quotes stay, as does an anchor or a tag."""
    return text[:start] + re.sub(r"""[^\s"']+(?=["']?\s*\Z)""", word, text[start:end], count=1) + text[end:]


def _lines(text: str, entry: _Entry) -> tuple[int, int]:
    """The whole lines of a block entry."""
    last = entry.start + len(text[entry.start : entry.end].rstrip())
    return entry.start - entry.column, text.find("\n", last) + 1 or len(text)


def _add(text: str, beside: _Entry, name: str, word: str) -> str:
    """It is quoted if its neighbour's name is, as in JSON."""
    written = f'"{name}": "{word}"' if text[beside.start] == '"' else f"{name}: {word}"
    if beside.in_flow:
        return f"{text[: beside.end]}, {written}{text[beside.end :]}"
    _, at = _lines(text, beside)
    line_end = _line_end(text)
    return text[:at].removesuffix(line_end) + line_end + " " * beside.column + written + line_end + text[at:]


def _remove(text: str, entry: _Entry, *, alone: bool) -> str:
    if entry.in_flow:
        if after := _COMMA_AFTER.match(text, entry.end):
            return text[: entry.start] + text[after.end() :]
        return _COMMA_BEFORE.sub("", text[: entry.start]) + text[entry.end :]
    start, end = _lines(text, entry)
    if alone:  # The map would otherwise turn into a null.
        return text[: entry.start] + "{}" + _line_end(text) + text[end:]
    if text[start : entry.start].strip():  # It shares its line with a list's dash.
        return text[: entry.start] + text[end:].lstrip(" ")
    return text[:start] + text[end:]


def _move_out(text: str, entry: _Entry, parent: FieldPath, *, alone: bool) -> str:
    rest = _remove(text, entry, alone=alone)
    if (around := _Layout(rest).entries.get(parent)) is None:
        return text
    if around.in_flow:
        return f"{rest[: around.end]}, {text[entry.start : entry.end]}{rest[around.end :]}"
    if entry.in_flow:
        moved = " " * around.column + text[entry.start : entry.end]
    else:
        start, end = _lines(text, entry)
        moved = re.sub(rf"(?m)^ {{0,{entry.column - around.column}}}", "", text[start:end])
    _, at = _lines(rest, around)
    before, after, line_end = rest[:at], rest[at:], _line_end(text)
    return before.removesuffix(line_end) + line_end + moved.removesuffix(line_end) + line_end + after


def _line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
