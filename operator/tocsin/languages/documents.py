"""YAML and JSON as kubectl reads them, with the line of every field.

PyYAML parses. The values are built here, since its own differ from Kubernetes' (to it 22:00:00 is a number and
2026-01-05 a date), carry no lines, and have no bound once aliases are expanded.
"""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import yaml

from tocsin.core.event import MAX_DEPTH, Json, too_deep
from tocsin.core.spec import Fault, FieldPath, format_path

MAX_DOCUMENT_BYTES = 3 << 20

PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_SEPARATOR = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)
# JSON that YAML would misread: escaped surrogate pairs, and characters that it forbids or takes for line ends.
_NOT_YAML = re.compile(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"
_SPACE = re.compile(r"\s*")
_NULLS = {"", "~", "null", "Null", "NULL"}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO]?[0-7]{1,22}|0[bB][01]{1,64}|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
# In data these are postal codes and telephone numbers, not octal and positive numbers.
_CODE = re.compile(r"0[0-9]|\+")


def _spellings(**words: bool) -> dict[str, bool]:
    return {form: value for word, value in words.items() for form in (word, word.title(), word.upper())}


_BOOLEANS = _spellings(true=True, false=False)
_OLD_BOOLEANS = _spellings(yes=True, on=True, no=False, off=False)
# kubectl takes these for booleans too. Nobody means that by `n: count()`, so they stay text and get a warning.
_LETTERS = _spellings(y=True, n=False)


@dataclass(frozen=True, slots=True)
class Problem:
    """A fault, and where it is."""

    file: str
    line: int
    path: FieldPath
    message: str
    warning: bool = False

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        parts = (place, "warning" if self.warning else "error", format_path(self.path), self.message)
        return ": ".join(filter(None, parts))


@dataclass(slots=True)
class Document:
    file: str
    value: Json = None
    lines: dict[FieldPath, int] = field(default_factory=dict)
    # Found while reading. If one is no warning, there is no value.
    problems: list[Problem] = field(default_factory=list)

    def locate(self, fault: Fault) -> Problem:
        """A field that is absent, or came from an alias, is placed at the nearest one around it."""
        around = (fault.path[:length] for length in range(len(fault.path), -1, -1))
        line = next((self.lines[path] for path in around if path in self.lines), 0)
        return Problem(self.file, line, fault.path, fault.message, fault.warning)

    def part(self, name: str, index: int) -> "Document":
        """One item of a list field, as a document of its own."""
        lines = {path[2:]: line for path, line in self.lines.items() if path[:2] == (name, index)}
        return Document(self.file, self.value[name][index], lines or {(): self.lines[()]})


def read_documents(text: str, file: str, *, for_kubectl: bool = True) -> Iterator[Document]:
    """Without `for_kubectl` it is data: names stay as written, and on, no, 01234 and +3120 are text."""
    first_line = 1
    for piece in _json_values(text) or _SEPARATOR.split(text):
        yield from _Builder(piece, file, first_line, for_kubectl).documents()
        first_line += piece.count("\n")


def read_document(text: str, *, for_kubectl: bool = True) -> Document:
    """Text that holds one document or, if it is empty, none. Raises ValueError, whose message follows a subject."""
    documents = list(read_documents(text.removeprefix("\ufeff"), "", for_kubectl=for_kubectl))
    for document in documents:
        if document.value is None:
            raise ValueError(f"at line {document.problems[0].line} {document.problems[0].message}")
    if len(documents) > 1:
        raise ValueError(f"holds {len(documents)} documents, where one is wanted")
    return documents[0] if documents else Document("")


def _json_values(text: str) -> list[str]:
    """Each value of a stream of JSON objects, as YAML; nothing if the text is not one."""
    pieces, start, decoder = [], 0, json.JSONDecoder()
    while (space := _SPACE.match(text, start)) and space.end() < len(text):
        if text[space.end()] != "{":
            return []
        try:
            _, end = decoder.raw_decode(text, space.end())
        except (ValueError, RecursionError):
            return []
        pieces.append(_NOT_YAML.sub(_yaml_escape, text[start:end]).replace("\t", " "))
        start = end
    return pieces


def _yaml_escape(found: re.Match[str]) -> str:
    character = json.loads(f'"{found[0]}"')
    return f"\\U{ord(character):08x}"


class _Refused(Exception):
    pass


class _Builder:
    """Builds the values of one piece of a file. No message quotes the text, which may be a Secret's."""

    def __init__(self, text: str, file: str, first_line: int, for_kubectl: bool) -> None:
        self._text, self._first_line, self._for_kubectl = text, first_line, for_kubectl
        self._events: Iterator[yaml.Event] = yaml.parse(text, Loader=PARSER)
        self._document = Document(file)
        self._anchors: dict[str | None, tuple[Json, int]] = {}
        self._size = 0
        self._line = first_line

    def documents(self) -> Iterator[Document]:
        try:
            for event in self._events:
                if isinstance(event, yaml.DocumentStartEvent):
                    value = self._value(self._next(), ())
                    if too_deep(value):
                        raise _Refused(_TOO_DEEP)
                    if value is not None:
                        self._document.value = value
                        yield self._document
                    self._document, self._size = Document(self._document.file), 0
            return
        except yaml.MarkedYAMLError as error:
            message = self._syntax_error(error)
        except yaml.YAMLError:
            message = "is not valid YAML: it holds a control character"
        except _Refused as error:
            message = str(error)
        yield Document(self._document.file, problems=[Problem(self._document.file, self._line, (), message)])

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> str:
        line = error.problem_mark.line if error.problem_mark else 0
        self._line = self._first_line + line
        if "nesting depth" in str(error.problem):
            return _TOO_DEEP
        source = "".join(self._text.split("\n")[line : line + 1])
        message = f"is not valid YAML: {error.problem}"
        if "\t" in source[: len(source) - len(source.lstrip())]:
            return f"{message}: indent with spaces, not tabs"
        if "\xa0" in "".join(self._text.split("\n")[max(line - 1, 0) : line + 1]):
            return f"{message}: replace the no-break space, which comes with text copied from a web page"
        if error.context and error.context_mark and error.context_mark.line != line:
            message += f" ({error.context} that starts on line {self._first_line + error.context_mark.line})"
        return f"{message}: check the indentation, and quote text that holds any of : # {{ [ * & !"

    def _next(self) -> yaml.Event:
        event = next(self._events)
        self._line = self._first_line + (event.start_mark.line if event.start_mark else 0)
        return event

    def _warn(self, path: FieldPath, message: str) -> None:
        self._document.problems.append(Problem(self._document.file, self._line, path, message, warning=True))

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > MAX_DOCUMENT_BYTES:
            raise _Refused(f"is larger than {MAX_DOCUMENT_BYTES >> 20} MiB, counting what its aliases stand for")

    def _value(self, event: yaml.Event, path: FieldPath) -> Json:
        if len(path) > MAX_DEPTH:
            raise _Refused(_TOO_DEEP)
        assert isinstance(event, yaml.NodeEvent)
        self._document.lines.setdefault(path, self._line)
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        before = self._size
        self._grow(3)  # JSON's punctuation
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event, path)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := self._next(), yaml.SequenceEndEvent):
                value.append(self._value(item, (*path, len(value))))
        else:
            value = self._mapping(path)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - before)
        return value

    def _alias(self, event: yaml.AliasEvent) -> Json:
        if event.anchor not in self._anchors:
            raise _Refused("has an alias with no anchor before it: quote text that starts with *")
        value, size = self._anchors[event.anchor]
        self._grow(size)
        return value

    def _mapping(self, path: FieldPath) -> dict[str, Json]:
        own: dict[str, Json] = {}
        merged: dict[str, Json] = {}
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key = self._key(event, path)
            if key in own:
                first = self._document.lines[*path, key]
                self._warn((*path, key), f"is also set on line {first}, and only this last one counts")
                self._forget_lines((*path, key))
            self._document.lines[*path, key] = self._line
            value = self._value(self._next(), (*path, key))
            if key != "<<" or (isinstance(event, yaml.ScalarEvent) and event.style):  # In quotes it is text.
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise _Refused("merges something that is not a map: << takes an alias of a map")
                merged = source | merged
        return merged | own

    def _forget_lines(self, start: FieldPath) -> None:
        lines = self._document.lines
        self._grow(len(lines))  # so that a flood of duplicates ends soon
        for path in [path for path in lines if path[: len(start)] == start]:
            del lines[path]

    def _key(self, event: yaml.Event, path: FieldPath) -> str:
        key = self._alias(event) if isinstance(event, yaml.AliasEvent) else {}
        if isinstance(event, yaml.ScalarEvent):
            key = self._scalar(event, (*path, event.value))
            if event.anchor:
                self._anchors[event.anchor] = (key, len(event.value))
            if not isinstance(key, str) and json.dumps(key) != event.value:
                if not self._for_kubectl:
                    return event.value
                self._warn((*path, event.value), f"YAML reads this name as {json.dumps(key)}: put it in quotes")
        if isinstance(key, dict | list):
            raise _Refused("has a map or list as a field's name: quote text that starts with {{")
        return key if isinstance(key, str) else json.dumps(key)

    def _scalar(self, event: yaml.ScalarEvent, path: FieldPath) -> Json:
        text = event.value
        self._grow(len(text.encode()))
        typed = (event.tag or "").rpartition(":")[2] in ("int", "float", "bool", "null")
        if not typed and (event.style or event.tag):
            return text
        if text in _NULLS:
            return None
        if text in _BOOLEANS:
            return _BOOLEANS[text]
        if self._for_kubectl and text in _OLD_BOOLEANS:
            return _OLD_BOOLEANS[text]
        if self._for_kubectl and text in _LETTERS:
            self._warn(path, "kubectl reads a bare y or n as true or false: put it in quotes")
        return text if not self._for_kubectl and _CODE.match(text) else _number(text)


def _number(text: str) -> int | float | str:
    digits = text.replace("_", "") if text[0] != "_" else text
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if re.match(r"[-+]?0\d", digits) else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text
