"""GJSON paths over decoded JSON, compiled to closures. Python's ports of GJSON differ from Go's, or need raw text."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import takewhile
from typing import Annotated

from tocsin.core.errors import CompileError
from tocsin.core.event import Json
from tocsin.core.spec import Fault, FieldPath
from tocsin.languages.evaluation.syntax import compiled_by
from tocsin.languages.gjson import syntax
from tocsin.languages.gjson.budget import charge, charged, with_budget
from tocsin.languages.gjson.modifiers import MODIFIERS
from tocsin.languages.gjson.values import MISSING, as_text, as_truth, compile_glob, from_json, parse_number

__all__ = [
    "MISSING",
    "Path",
    "PathText",
    "as_text",
    "compile_for_each",
    "compile_path",
    "compile_query",
    "leading_keys",
    "path_warnings",
]

Path = Callable[[Json], Json]
# Follows dots only. It gives what it found, and the path after a pipe if it got that far.
_Walk = Callable[[Json], tuple[Json, Path | None]]

MAX_PARTS = 100

_NOTHING = (MISSING, None)
_MODIFIER_NAMES = frozenset({*MODIFIERS, "dig"})
_PLAIN = re.compile(r"[^\\|#@*?!\[{.][^\\|#@*?\[{]*")
_KEY = re.compile(r"[A-Za-z_][-\w]*")
_LITERAL = re.compile(r'!(?:[\[{"]|(?P<word>-?\d[\d.eE+-]*|(?:true|false|null)(?![^.|])))')
_JSONPATH_HABIT = re.compile(r"^\$?\.(?!\.)|\w\[\d+\]")
_BARE_MULTIPATH = re.compile(r"\w[\w-]*\.[\w.-]+,\w")
_ORDERS = {
    "=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_TILDES: dict[str, Callable[[Json], bool]] = {
    "~*": lambda value: value is not MISSING,
    "~null": lambda value: value is None or value is MISSING,
    "~true": lambda value: as_truth(value) is True,
    "~false": lambda value: as_truth(value) is False,
}


@lru_cache(maxsize=4096)
def compile_path(text: str) -> Path:
    """The result gives MISSING where it finds nothing, and raises EvaluationError only if it builds too much."""
    return _compile(text) if _PLAIN.fullmatch(text) else with_budget(_compile(text))


@lru_cache(maxsize=4096)
def _compile(text: str) -> Path:
    if len(re.findall(r"[.|(\[{]", text)) > MAX_PARTS:
        raise CompileError(f"a path may have at most {MAX_PARTS} parts")
    if _PLAIN.fullmatch(text):
        return _plain(text.split("."))
    if text.startswith("@") and syntax.modifier_name(text) in _MODIFIER_NAMES:
        return _modifier(text)
    if literal := _LITERAL.match(text):
        return _literal(text[: literal.end() if literal["word"] else syntax.closing(text, 1)], text)
    if text.startswith(("[", "{")):
        return _multipath(text)
    as_lines = text.startswith("..")
    walk = _walk(text[2:] if as_lines else text)

    def get(value: Json) -> Json:
        found, pipe = walk([value] if as_lines and value is not MISSING else value)
        return found if pipe is None else pipe(found)

    return get


PathText = Annotated[str, compiled_by(compile_path, "path")]


def compile_for_each(text: str) -> Callable[[list[Json]], list[Json]] | None:
    """A path of keys alone, read from many documents at once. None for any other path."""
    if ".".join(keys := leading_keys(text)) != text:
        return None
    get, getters = compile_path(text), list(map(operator.itemgetter, keys))

    def get_each(documents: list[Json]) -> list[Json]:
        values: Iterable[Json] = documents
        for getter in getters:
            values = map(getter, values)
        try:
            return list(values)
        except (KeyError, TypeError):
            return list(map(get, documents))

    return get_each


def leading_keys(text: str) -> tuple[str, ...]:
    """The keys that a path starts with. It reads nothing but what lies under them."""
    return tuple(takewhile(_KEY.fullmatch, text.split(".")))


def path_warnings(where: FieldPath, text: str) -> Iterator[Fault]:
    """JSONPath's and jq's spellings are valid here too, but they name keys that no event has."""
    if _JSONPATH_HABIT.search(text.partition("#")[0]):
        meant = re.sub(r"\[(\d+)\]", r".\1", text).removeprefix("$").removeprefix(".")
    elif _BARE_MULTIPATH.match(text):
        meant = f"[{text}]"
    else:
        return
    yield Fault(where, f"{text!r} names an unlikely key, since paths are GJSON: did you mean {meant!r}?", warning=True)


def _plain(keys: list[str]) -> Path:
    steps = [(key, syntax.as_index(key)) for key in keys]

    def get(value: Json) -> Json:
        for key, index in steps:
            if isinstance(value, dict):
                value = value.get(key, MISSING)
            elif index is not None and isinstance(value, list) and index < len(value):
                value = value[index]
            else:
                return MISSING
        return value

    if len(keys) != 2 or any(index is not None for _, index in steps):
        return get
    outer, inner = keys

    def get_member(value: Json) -> Json:
        """`body.name` is by far the commonest shape, and runs on every event."""
        try:
            return value[outer].get(inner, MISSING)
        except (KeyError, TypeError, AttributeError):
            return MISSING

    return get_member


def _then(first: Path, after: str) -> Path:
    if not after:
        return first
    if after[0] not in ".|":
        raise CompileError(f"expected a dot or a pipe before {after!r}")
    second = _compile(after[1:])
    return lambda value: second(first(value))


def _modifier(text: str) -> Path:
    name = syntax.modifier_name(text)
    argument, after = "", text[len(name) + 1 :]
    if after.startswith(":"):
        argument, after = syntax.modifier_argument(after[1:])
    return _then(_dig(_compile(argument)) if name == "dig" else MODIFIERS[name](argument), after)


def _dig(path: Path) -> Path:
    def search(value: Json) -> Iterator[Json]:
        if (found := path(value)) is not MISSING:
            yield found
        if isinstance(value, dict | list):
            for child in value.values() if isinstance(value, dict) else value:
                yield from search(child)

    # The search costs as much as its input, whatever it finds.
    return charged(lambda value: list(search(charge(value))))


def _literal(spelled: str, text: str) -> Path:
    constant = from_json(spelled[1:])
    if constant is MISSING:
        raise CompileError(f"{spelled!r} is not a literal: what follows ! must be JSON")
    return _then(charged(lambda _value: constant), text[len(spelled) :])


def _multipath(text: str) -> Path:
    selectors, after = syntax.selectors(text)
    members = [(name, _compile(path)) for name, path in selectors]

    def build(value: Json) -> Json:
        found = [(name, member) for name, path in members if (member := path(value)) is not MISSING]
        return dict(found) if text[0] == "{" else [member for _, member in found]

    return _then(charged(build), after)


@lru_cache(maxsize=4096)
def _walk(text: str) -> _Walk:
    part = syntax.first_part(text, _MODIFIER_NAMES)
    pipe = None if part.pipe is None else _compile(part.pipe)
    if part.query is not None:
        return _search(part.query, part.rest, pipe)
    if part.key == "#" and text[0] == "#":
        return _each(part.rest, pipe)
    rest: _Walk = (lambda value: (value, pipe)) if part.rest is None else _walk(part.rest)
    key, index, matches = part.key, part.index, compile_glob(part.key) if part.wild else None

    def walk(value: Json) -> tuple[Json, Path | None]:
        if isinstance(value, list):
            return rest(value[index] if index is not None and index < len(value) else MISSING)
        if not isinstance(value, dict):
            return _NOTHING
        if matches is None:
            return rest(value.get(key, MISSING))
        reached = pipe
        for name, member in value.items():
            if matches(name):
                found, after = rest(member)
                if found is not MISSING:
                    return found, after
                reached = after or reached
        return MISSING, reached

    return walk


def _per_item(rest: str) -> tuple[Path, Path | None]:
    each, whole = syntax.split_pipe(rest)
    return _compile(each), None if whole is None else _compile(whole)


def _each(rest: str | None, pipe: Path | None) -> _Walk:
    """`#` counts an array's items, and `#.path` maps over them. In an object it is a key like any other."""
    each, whole = (None, pipe) if rest is None else _per_item(rest)
    member = None if rest is None else _compile(rest)

    def walk(value: Json) -> tuple[Json, Path | None]:
        if isinstance(value, dict):
            found = value.get("#", MISSING)
            return (found if member is None or found is MISSING else member(found)), pipe
        if not isinstance(value, list):
            return _NOTHING
        if each is None:
            return len(value), pipe
        return [found for item in value if (found := each(item)) is not MISSING], whole

    return walk


def _search(query: syntax.Query, rest: str | None, pipe: Path | None) -> _Walk:
    accepts = _query(query)
    each, whole = (_compile("@this"), pipe) if rest is None else _per_item(rest)

    def walk(value: Json) -> tuple[Json, Path | None]:
        if not isinstance(value, list):
            return (MISSING, pipe) if isinstance(value, dict) else _NOTHING
        matched = []
        for item in filter(accepts, value):
            if not query.every:
                return each(item), whole
            matched.append(each(item))
        if not matched:
            return ([] if query.every else MISSING), pipe
        return [found for found in matched if found is not MISSING], whole

    return walk


def compile_query(query: syntax.Query) -> Callable[[Json], bool]:
    """Whether one item of an array meets the query."""
    return with_budget(_query(query))


def _query(query: syntax.Query) -> Callable[[Json], bool]:
    path, tilde = _compile(query.path), _TILDES.get(query.operand)
    if tilde is None and query.operand.startswith("~"):
        raise CompileError(f"{query.operand!r} is not known: use {', '.join(_TILDES)}")
    compare = _comparison(query.operator, "true" if tilde else query.operand)

    def accepts(item: Json) -> bool:
        if isinstance(item, dict | list):
            item = path(item)
        elif query.path:
            return False
        return compare(tilde(item) if tilde else item)

    return accepts


def _comparison(name: str, operand: str) -> Callable[[Json], bool]:
    """The value's type decides how the operand is read."""
    if not name:
        return lambda value: value is not MISSING
    if name in ("%", "!%"):
        matches = compile_glob(operand)
        return lambda value: isinstance(value, str) and bool(matches(value)) == (name == "%")
    order, number = _ORDERS[name], parse_number(operand) or 0
    if_true = {"=": operand == "true", "!=": operand != "true", ">": operand == "false", ">=": True}.get(name, False)
    if_false = {"=": operand == "false", "!=": operand != "false", "<": operand == "true", "<=": True}.get(name, False)

    def compare(value: Json) -> bool:
        if isinstance(value, str):
            return bool(order(value, operand))
        if isinstance(value, bool):
            return if_true if value else if_false
        return isinstance(value, int | float) and bool(order(value, number))

    return compare
