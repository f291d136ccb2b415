"""Makes a YAML document read as another value, and leaves the text of all that has not changed as it is.

A round-trip library keeps comments too, but indents and spaces the whole file in its own way, which Git then shows as
changed, and leaves a comment behind when the item below it moves.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import msgspec

from tocsin.console.editor.text.spans import Entry, Span, column, line_end, line_start, spans_of, spliced
from tocsin.console.editor.text.writing import block, inline, written
from tocsin.core.event import Json
from tocsin.core.spec import FieldPath
from tocsin.languages.documents import read_document

_Edit = tuple[int, int, str]


def fingerprint(value: Json) -> bytes:
    """Python's == takes true for 1."""
    return msgspec.json.encode(value, order="sorted")


def rewritten(text: str, new: Json) -> str:
    """An alias is spelled out only if it would no longer stand for the right value."""
    for keeps_aliases in (True, False):
        with suppress(ValueError):
            edit = _Rewriter(text, keeps_aliases).follow(spans_of(text), read_document(text).value, new, False)
            if edit and fingerprint(read_document(result := spliced(text, [edit])).value) == fingerprint(new):
                return result
    return written(new)


@dataclass(frozen=True, slots=True)
class _Pair:
    """An entry of the new value, and the one that it was, if any."""

    name: str | int
    new: Json
    entry: Entry | None = None
    old: Json = None


class _Rewriter:
    def __init__(self, text: str, keeps_aliases: bool) -> None:
        self._text, self._keeps_aliases = text, keeps_aliases

    def follow(self, span: Span, old: Json, new: Json, in_flow: bool) -> _Edit | None:
        """None if the value cannot be changed where it stands, and its entry must be written afresh."""
        if fingerprint(old) == fingerprint(new) and (self._keeps_aliases or not span.has_alias):
            return span.start, span.start, ""
        kind = "map" if isinstance(new, dict) else "list" if isinstance(new, list) else "scalar"
        if kind != span.kind or span.start == span.end:
            return None
        if kind == "scalar":
            spelled = inline(0, new) if in_flow else block(0, new).removeprefix("- ")
            return None if "\n" in spelled else (span.start, span.end, spelled)
        if not (new and span.entries):
            return None
        pairs = self._fields(span, old, new) if kind == "map" else _items(span, old, new)
        return self._flow(span, pairs) if span.is_flow else self._block(span, pairs)

    def _fields(self, span: Span, old: dict[str, Json], new: dict[str, Json]) -> list[_Pair]:
        """The text's order stays. A new field comes after the one that it follows in `new`."""
        entries = {str(entry.name): entry for entry in span.entries}
        merge = entries.pop("<<", None) if self._keeps_aliases else None
        pairs = [_Pair("<<", None, merge)] if merge else []
        pairs += [
            _Pair(name, new[name], entry, old[name]) for name, entry in entries.items() if name in new.keys() & old
        ]
        gone = {fingerprint(old[name]): entry for name, entry in entries.items() if name in old.keys() - new}
        place = len(pairs) if merge else 0
        for name, value in new.items():
            if name in entries and name in old:
                place = [pair.name for pair in pairs].index(name) + 1
            elif not (merge and name in old and fingerprint(old[name]) == fingerprint(value)):
                pairs.insert(place, _Pair(name, value, gone.pop(fingerprint(value), None), value))
                place += 1
        return pairs

    def _entry(self, pair: _Pair, in_flow: bool) -> str | None:
        """Its text, from its name or dash to the end of its value."""
        entry = pair.entry
        if entry is None or (isinstance(pair.name, str) and pair.name != entry.name):
            return None
        if (edit := self.follow(entry.value, pair.old, pair.new, in_flow)) is None:
            return None
        return self._text[entry.start : edit[0]] + edit[2] + self._text[edit[1] : entry.value.end]

    def _flow(self, span: Span, pairs: list[_Pair]) -> _Edit:
        texts = [self._entry(pair, True) or inline(pair.name, pair.new) for pair in pairs]
        entries, text = span.entries, self._text
        # What stood between the entries stays, line breaks and comments too, and more of them are set apart alike.
        gaps = [text[before.value.end : after.start] for before, after in pairwise(entries)]
        usual = gaps[-1] if gaps and "#" not in gaps[-1] else ", "
        gaps = ["", *gaps, *[usual] * len(texts)]
        return entries[0].start, entries[-1].value.end, "".join(map(str.__add__, gaps, texts))

    def _block(self, span: Span, pairs: list[_Pair]) -> _Edit:
        """The comments above an entry, and the one at its end, go where it goes."""
        text, first = self._text, span.entries[0]
        indent, start = " " * column(text, first.start), line_start(text, first.start)
        follows_dash = bool(text[start : first.start].strip())
        leads, at = {}, first.start if follows_dash else _start_of_comments(text, start)
        start = at
        for entry in span.entries:
            leads[entry.start] = text[at : line_start(text, entry.start)]
            at = line_end(text, entry.value.end) + 1
        lines = []
        for pair in pairs:
            old, body = pair.entry, self._entry(pair, False)
            remark = text[old.value.end : line_end(text, old.value.end)] if old else ""
            if body is None:
                head, *more = block(pair.name, pair.new).split("\n")
                body, remark = "\n".join([head + remark, *(line and indent + line for line in more)]), ""
            lines.append((leads[old.start] if old else "") + indent + body + remark)
        whole = "\n".join(lines)
        return start, span.end, whole.lstrip() if follows_dash else whole.lstrip("\n")


def _start_of_comments(text: str, line: int) -> int:
    while line and text[(above := line_start(text, line - 1)) : line].lstrip().startswith("#"):
        line = above
    return line


def _items(span: Span, old: list[Json], new: list[Json]) -> list[_Pair]:
    """An item is the old one that it equals, or else the one that it has most in common with, or that had its place."""
    was: dict[int, int] = {}
    equal: dict[bytes, list[int]] = {}
    for index, item in enumerate(old):
        equal.setdefault(fingerprint(item), []).append(index)
    for index, item in enumerate(new):
        if candidates := equal.get(fingerprint(item)):
            was[index] = candidates.pop(0)
    left = {index: set(_leaves(old[index])) for indices in equal.values() for index in indices}
    fresh = {index: set(_leaves(item)) for index, item in enumerate(new) if index not in was}
    likeness = [(len(fresh[a] & left[b]), a == b and len(old) == len(new), a, b) for a in fresh for b in left]
    for shared, is_in_place, index, before in sorted(likeness, reverse=True):
        if (shared or is_in_place) and index not in was and left.pop(before, None) is not None:
            was[index] = before
    return [
        _Pair(index, item, span.entries[was[index]], old[was[index]]) if index in was else _Pair(index, item)
        for index, item in enumerate(new)
    ]


def _leaves(value: Json, path: FieldPath = ()) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(value, dict | list) and value:
        for name, item in value.items() if isinstance(value, dict) else ((0, item) for item in value):
            yield from _leaves(item, (*path, name))
    else:
        yield path, repr(value)
