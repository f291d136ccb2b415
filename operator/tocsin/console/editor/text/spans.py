"""Where each value of a YAML document lies in its text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import yaml

from tocsin.core.spec import FieldPath

# What may stand before a list's dash, or a field's colon: space, comments, an anchor and a tag.
_FILLER = re.compile(r"(?:\s|#.*|[&!]\S+)*")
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
    # This parser counts characters, unlike libyaml's, but refuses tabs that the other takes for spaces.
    events: Iterator[Any] = yaml.parse(text.replace("\t", " "), Loader=yaml.SafeLoader)
    try:
        return _read(text, events, next(event for event in events if isinstance(event, yaml.NodeEvent)))
    except (yaml.YAMLError, StopIteration):
        raise ValueError("is not YAML") from None


def _read(text: str, events: Iterator[Any], event: Any) -> Span:
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, yaml.AliasEvent):
        return Span("alias", start, end)
    if isinstance(event, yaml.ScalarEvent):
        return Span("scalar", start, start + len(text[start:end].rstrip()), text=event.value, style=event.style or "")
    span = Span("list" if isinstance(event, yaml.SequenceStartEvent) else "map", start, start, bool(event.flow_style))
    while not isinstance(child := next(events), yaml.CollectionEndEvent):
        if span.kind == "map":
            name = _read(text, events, child)
            colon = _past_filler(text, name.end)
            head_end = colon + 1 if text.startswith(":", colon) else name.end
            entry = Entry(name.text, name.start, head_end, _read(text, events, next(events)))
        else:
            begin = child.start_mark.index if span.is_flow else _past_filler(text, span.end)
            entry = Entry(len(span.entries), begin, begin + (not span.is_flow), _read(text, events, child))
        span.entries.append(entry)
        span.end = line_end(text, entry.value.end)
    if span.is_flow and child.end_mark:
        span.end = child.end_mark.index
    return span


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
