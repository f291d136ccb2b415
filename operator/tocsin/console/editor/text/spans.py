"""Where each value of a YAML document lies in its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from tocsin.core.spec import FieldPath
from tocsin.languages.documents import PARSER

# What may stand before a list's dash, or a field's colon: space, comments, an anchor and a tag.
_FILLER = re.compile(r"(?:\s|#.*|[&!]\S+)*")
_BREAK = re.compile(r"\r\n|[\r\n\x85\u2028\u2029]")
_COMMENT = re.compile(r"(?<!\S)#.*")


@dataclass(slots=True)
class Span:
    kind: Literal["map", "list", "scalar", "alias"]
    start: int
    # That of a map or list written over lines is the end of its last line, with any comment there.
    end: int
    is_flow: bool = False
    # A scalar's value, as text, and its quote or block sign.
    text: str = ""
    style: str = ""
    entries: list["Entry"] = field(default_factory=list)

    @property
    def is_block(self) -> bool:
        return self.kind in ("map", "list") and not self.is_flow

    def walk(self, path: FieldPath = ()) -> Iterator[tuple[FieldPath, "Entry"]]:
        for entry in self.entries:
            yield (*path, entry.name), entry
            yield from entry.value.walk((*path, entry.name))

    @property
    def has_alias(self) -> bool:
        return self.kind == "alias" or any(each.name == "<<" or each.value.has_alias for each in self.entries)


@dataclass(slots=True)
class Entry:
    """A map's field from its name on, or a list's item from its dash on."""

    name: str | int
    start: int
    # Past the colon or the dash.
    head_end: int
    value: Span


def spans_of(text: str) -> Span:
    """Of the first document. Raises ValueError if there is none."""
    try:
        return _Reader(text).root()
    except (yaml.YAMLError, StopIteration):
        raise ValueError("is not YAML") from None


class _Reader:
    """With the parser that reads manifests. A mark's index may count bytes, so its line and column are used."""

    def __init__(self, text: str) -> None:
        self._text, self._lines = text, [0, *(found.end() for found in _BREAK.finditer(text)), len(text)]
        self._events: Iterator[Any] = yaml.parse(text, Loader=PARSER)

    def root(self) -> Span:
        return self._read(next(event for event in self._events if isinstance(event, yaml.NodeEvent)))

    def _index(self, mark: Any) -> int:
        return int(self._lines[mark.line] + mark.column)

    def _read(self, event: Any) -> Span:
        text, start, end = self._text, self._index(event.start_mark), self._index(event.end_mark)
        if isinstance(event, yaml.AliasEvent):
            return Span("alias", start, end)
        if isinstance(event, yaml.ScalarEvent):
            end = start + len(text[start:end].rstrip(" \t\n"))
            return Span("scalar", start, end, text=event.value, style=event.style or "")
        span = Span(
            "list" if isinstance(event, yaml.SequenceStartEvent) else "map", start, start, bool(event.flow_style)
        )
        while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
            span.entries.append(self._field(child) if span.kind == "map" else self._item(child, span))
            span.end = line_end(text, span.entries[-1].value.end)
        if span.is_flow:
            span.end = self._index(child.end_mark)
        return span

    def _field(self, event: Any) -> Entry:
        name = self._read(event)
        colon = _past_filler(self._text, name.end)
        head_end = colon + 1 if self._text.startswith(":", colon) else name.end
        return Entry(name.text, name.start, head_end, self._read(next(self._events)))

    def _item(self, event: Any, holder: Span) -> Entry:
        start = self._index(event.start_mark) if holder.is_flow else _past_filler(self._text, holder.end)
        return Entry(len(holder.entries), start, start + (not holder.is_flow), self._read(event))


def _past_filler(text: str, at: int) -> int:
    filler = _FILLER.match(text, at)
    assert filler
    return filler.end()


def line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def line_end(text: str, at: int) -> int:
    return end if (end := text.find("\n", at)) >= 0 else len(text)


def column(text: str, at: int) -> int:
    return at - line_start(text, at)


def comments(text: str, root: Span) -> Iterator[re.Match[str]]:
    at = 0
    for scalar in (entry.value for _, entry in root.walk() if entry.value.kind == "scalar"):
        # A comment may follow the sign of a block scalar.
        yield from _COMMENT.finditer(
            text, at, line_end(text, scalar.start) if scalar.style in ("|", ">") else scalar.start
        )
        at = scalar.end
    yield from _COMMENT.finditer(text, at)


def spliced(text: str, edits: list[tuple[int, int, str]]) -> str:
    """Each edit is a start, an end, and what takes that place. One that lies within another is passed over."""
    pieces, at = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if start >= at:
            pieces += [text[at:start], replacement]
            at = end
    return "".join([*pieces, text[at:]])
