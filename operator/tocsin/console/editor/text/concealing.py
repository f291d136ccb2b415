"""A Sensor's text with a mark, such as (hidden-3fa9c2d1), in place of all that the console hides, and the way back.

A mark is made from the names that lead to its place, so that it keeps its meaning when the file changes under a draft.
Where several values have the same names, each mark also takes a hash of its value, under a key that the page never has.
It is put back only in a place of the same kind, so a draft cannot move a credential to where a trial would show it.
"""

import hmac
import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from hashlib import sha256

from tocsin.console.editor.text.spans import Entry, Span, column, comments, line_end, spans_of, spliced
from tocsin.console.editor.text.writing import inline
from tocsin.console.hiding import FREE_FORM, SENSITIVE_WORD, URL, is_sensitive
from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.core.spec import Fault, FieldPath
from tocsin.languages.documents import read_document
from tocsin.resources.loading.shape import blocks, fields_of
from tocsin.resources.models.sensor import Sensor

MARK = re.compile(r"\(hidden-[0-9a-f]{4,}\)")

# The settings of these are shown in full.
_OPEN = (("spec", "dependencies"), ("spec", "rules"))
_FREE_FORM = (*FREE_FORM, "annotations")
_CREDENTIAL_IN_COMMENT = re.compile(rf"(?:{SENSITIVE_WORD.pattern})\S*(?:\s*[:=]| is) *\S|bearer \S", re.IGNORECASE)
_FIELD_IN_COMMENT = re.compile(r"""#[-#\s{]*["']?[-\w./]+["']?: +\S""")
# A shorter value turns up in any message by chance.
_SHORTEST_SCRUBBED = 4
_UNKNOWN = "stands for a hidden value that the Sensor does not have: type the value in, or name a Secret"
_MOVED = "stands for a hidden value of another kind of field, and cannot be moved here"
_HIDDEN_FAULT = "has a fault in what is hidden, which tocsin validate shows"


@dataclass(frozen=True, slots=True)
class _Hidden:
    value: Json
    # See `_place`. None for what was in a comment.
    place: object


@dataclass(frozen=True, slots=True)
class _Source:
    """How an entry's value was written, from its colon or dash on."""

    text: str
    column: int


class Concealed:
    """`text` must be one document without aliases."""

    def __init__(self, text: str, key: str) -> None:
        self._value, root, self._key = read_document(text).value, spans_of(text), key.encode()
        self._unknown = {
            (*block.path, name)
            for block in blocks(self._value, Sensor)
            for name in block.fields.keys() - fields_of(block.model).keys()
        }
        self._seeds: Counter[str] = Counter()
        self._shared_seeds: set[str] = set()
        self.text = self._concealed(text, root)
        self._shared_seeds = {seed for seed, count in self._seeds.items() if count > 1}
        if self._shared_seeds:
            self.text = self._concealed(text, root)

    def _concealed(self, text: str, root: Span) -> str:
        self._hidden: dict[str, _Hidden] = {}
        self._sources: dict[str, _Source] = {}
        entries = [(path, entry) for path, entry in root.walk() if path[:2] not in _OPEN]
        edits: list[tuple[int, int, str]] = []
        for path, entry in entries:
            if not (edits and entry.start < edits[-1][1]) and (edit := self._conceal(text, path, entry)):
                edits.append(edit)
        guarded = [entry for path, entry in entries if path in (("spec", "triggers"), ("spec", "template"))]
        shown = [each.start for path, each in root.walk() if len(path) <= 2]
        # Such a part lasts until the next field begins, since a field that is commented out may be its last.
        parts = [(each.start, min((at for at in shown if at > each.start), default=len(text))) for each in guarded]
        starts, paths = zip((-1, ()), *((each.start, path) for path, each in root.walk()), strict=True)
        for comment in comments(text, root):
            # By the field before it, so that its mark keeps its meaning when the file gains a comment elsewhere.
            seed = f"comment after {_spelled(self._value, paths[bisect(starts, comment.start()) - 1])}"
            is_guarded = any(start < comment.start() < end for start, end in parts)
            edits.append((*comment.span(), self._comment(comment[0], seed, is_guarded)))
        return spliced(text, edits)

    def _conceal(self, text: str, path: FieldPath, entry: Entry) -> tuple[int, int, str] | None:
        span, value, place = entry.value, _at(self._value, path), _place(self._value, path)
        if self._is_hidden(path, entry, value):
            masked = self._mark(_spelled(self._value, path), _Hidden(value, place))
        elif span.kind == "scalar":
            whole = value if isinstance(value, str) else ""
            # Of a field that is written twice, the first is not the value.
            if whole.split() != span.text.split() and URL.search(span.text):
                masked = self._mark(_spelled(self._value, path), _Hidden(value, place))
            elif (masked := self._urls(whole, _spelled(self._value, path), place)) == whole:
                return None
        else:
            return None
        self._sources[masked] = _Source(text[entry.head_end : span.end], column(text, entry.start))
        from_head = " " if entry.head_end > entry.start else ""
        return entry.head_end, span.end, from_head + _scalar(masked)

    def _is_hidden(self, path: FieldPath, entry: Entry, value: Json) -> bool:
        span, field = entry.value, next(part for part in reversed(path) if isinstance(part, str))
        if span.start == span.end or path in (("metadata",), ("spec",)):
            return False
        is_in_free_form = len(path) > 2 and path[-2] in _FREE_FORM
        is_misshapen = path[-1] in _FREE_FORM and span.kind == "list"
        is_secret = (
            span.kind == "scalar" and not isinstance(value, bool) and (is_sensitive(field) or field in _FREE_FORM)
        )
        return is_in_free_form or is_misshapen or is_secret or path in self._unknown

    def _mark(self, seed: str, hidden: _Hidden) -> str:
        self._seeds[seed] += 1
        if seed in self._shared_seeds:
            seed += hmac.new(self._key, repr(hidden.value).encode(), sha256).hexdigest()
        digest, length = sha256(seed.encode(errors="replace")).hexdigest(), 8
        while (mark := f"(hidden-{digest[:length]}{'0' * (length - len(digest))})") in self._hidden:
            length += 1
        self._hidden[mark] = hidden
        return mark

    def _urls(self, text: str, seed: str, place: object) -> str:
        def conceal(url: re.Match[str]) -> str:
            login, rest = url["login"] or "", url["rest"] or ""
            return (
                url["scheme"]
                + (login and self._mark(f"{seed} login at {url['host']}", _Hidden(login[:-1], place)) + "@")
                + url["host"]
                + (rest and rest[0] + self._mark(f"{seed} at {url['host']}", _Hidden(rest[1:], place)))
            )

        return URL.sub(conceal, text)

    def _comment(self, comment: str, seed: str, is_guarded: bool) -> str:
        if _CREDENTIAL_IN_COMMENT.search(comment) or (is_guarded and _FIELD_IN_COMMENT.match(comment)):
            return "# " + self._mark(seed, _Hidden(comment.removeprefix("#").removeprefix(" "), None))
        return self._urls(comment, seed, None)

    def revealed(self, draft: Json, faults: list[Fault], wanted: Callable[[FieldPath], bool] = bool) -> Json:
        """The draft with its hidden values at the `wanted` paths. A mark that cannot be put back adds a fault."""

        def reveal(value: Json, path: FieldPath) -> Json:
            if isinstance(value, dict):
                return {name: reveal(item, (*path, name)) for name, item in value.items()}
            if isinstance(value, list):
                return [reveal(item, (*path, index)) for index, item in enumerate(value)]
            if not (isinstance(value, str) and (marks := MARK.findall(value)) and wanted(path)):
                return value
            for mark in marks:
                if mark not in self._hidden or self._hidden[mark].place != _place(draft, path):
                    faults.append(Fault(path, f"{mark} {_MOVED if mark in self._hidden else _UNKNOWN}"))
                    return value
            return self._hidden[value].value if value == marks[0] else MARK.sub(self._text_of, value)

        return reveal(draft, ())

    def _text_of(self, mark: re.Match[str]) -> str:
        return str(self._hidden[mark[0]].value)

    def as_written(self, draft: str) -> str:
        """The draft's text with what was hidden, spelled as it was. A value that was edited around a mark keeps it."""
        root, edits = spans_of(draft), []
        for _, entry in root.walk():
            if source := self._sources.get(entry.value.text):
                shift = column(draft, entry.start) - source.column
                text = re.sub(rf"\n {{0,{max(0, -shift)}}}(?=.)", "\n" + " " * shift, source.text)
                edits.append((entry.head_end, entry.value.end, text))
        for comment in comments(draft, root):
            if gone := [mark for mark in MARK.findall(comment[0]) if mark not in self.text]:
                raise TocsinError(
                    f"{gone[0]} stands for a comment that the file no longer has: remove it from the draft"
                )
            edits += [
                (*mark.span(), self._text_of(mark))
                for mark in MARK.finditer(draft, comment.start(), line_end(draft, comment.start()))
                if mark[0] in self._hidden and self._hidden[mark[0]].place is None
            ]
        return spliced(draft, edits)

    def scrubbed(self, message: str) -> str:
        texts = ((text, mark) for mark, hidden in self._hidden.items() for text in _texts(hidden.value))
        for text, mark in sorted(texts, key=lambda each: -len(each[0])):
            if len(text) >= _SHORTEST_SCRUBBED:
                message = re.sub(re.escape(text), mark, message, flags=re.IGNORECASE)
        return message

    def message_of(self, draft: Json, path: FieldPath, message: str) -> str:
        """A fault's words, unless they are about a hidden value, which they might quote."""
        around = (_at(draft, path[:length]) for length in range(len(path) + 1))
        is_within = any(isinstance(value, str) and MARK.search(value) for value in around)
        return _HIDDEN_FAULT if is_within and path not in self._unknown else self.scrubbed(message)


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value


def _scalar(text: str) -> str:
    """Fit for a line of its own, and for between brackets."""
    return text if re.fullmatch(r"[\w(](?:[-\w()./@]|:(?=[/\d]))*", text) else inline(0, text)


def _at(value: Json, path: FieldPath) -> Json:
    for part in path:
        is_there = part in value if isinstance(value, dict) else isinstance(value, list) and part in range(len(value))
        value = value[part] if is_there else None
    return value


def _spelled(document: Json, path: FieldPath) -> str:
    """With names in place of numbers, so that a mark keeps its meaning when the file's items change places."""
    parts = []
    for length, part in enumerate(path, 1):
        if isinstance(part, int):
            item = _at(document, path[:length])
            part = str(_at(item, ("template", "name")) or _at(item, ("name",)) or _at(item, ("dest",)) or "")
        parts.append(part)
    return "/".join(parts)


def _place(document: Json, path: FieldPath) -> object:
    """The kind of field, and whether its trigger emits: what that is given comes back as an event, for all to see."""
    names = [part for part in path if isinstance(part, str)]
    if names[-2:-1] in (["headers"], ["annotations"]):
        names.pop()
    trigger = path[: 4 if path[3:4] == ("dlqTrigger",) else 3]
    return tuple(names), _at(document, (*trigger, "template", "emit")) is not None
