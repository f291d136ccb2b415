"""A parameter's `dest`: a path as Go's sjson reads it. Writing copies what lies on the path and shares the rest."""

from collections.abc import Callable
from functools import lru_cache
from typing import Annotated

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.core.event import Json
from tocsin.languages.evaluation.syntax import compiled_by
from tocsin.languages.gjson import MAX_PARTS, MISSING, compile_query, syntax
from tocsin.languages.gjson.modifiers import MODIFIERS
from tocsin.languages.gjson.values import compile_glob

# From what is there, or MISSING, to what should be.
Change = Callable[[Json], Json]
Destination = Callable[[Json, Change], Json]

# An event can choose an index, through a parameter that edits another's dest.
MAX_PADDING = 1000


@lru_cache(maxsize=4096)
def compile_destination(text: str) -> Destination:
    """The result takes a document, or MISSING for an empty one, and gives a changed copy."""
    steps = _steps(text)
    searches = any(_searches(part) for part, forced in steps if not forced)
    write: Destination = _change
    for part, forced in reversed(steps):
        write = _existing(part, write) if searches else _creating(part, forced, write, text)
    return write


DestinationText = Annotated[str, compiled_by(compile_destination)]


def _steps(text: str) -> list[tuple[syntax.Part, bool]]:
    """Each part, and whether a colon or an escape forces it to be an object's key."""
    steps: list[tuple[syntax.Part, bool]] = []
    rest: str | None = text
    while rest is not None:
        if len(steps) == MAX_PARTS:
            raise CompileError(f"a dest may have at most {MAX_PARTS} parts")
        part = syntax.first_part(rest.removeprefix(":"))
        if part.pipe is not None or (rest.startswith("@") and syntax.modifier_name(rest) in MODIFIERS):
            raise CompileError("a dest cannot hold a pipe, a modifier or a multipath: escape the character with \\")
        steps.append((part, rest.startswith((":", "\\#"))))
        rest = part.rest
    return steps


def _searches(part: syntax.Part) -> bool:
    return part.wild or part.query is not None or part.key == "#"


def _change(current: Json, change: Change) -> Json:
    return change(current)


def _creating(part: syntax.Part, forced: bool, inner: Destination, text: str) -> Destination:
    key, index = part.key, part.index
    appends = key == "-1" and not forced

    def write(current: Json, change: Change) -> Json:
        if not isinstance(current, dict | list):
            is_array = (index is not None and not forced) or (appends and (current is MISSING or current is None))
            current = [] if is_array else {}
        if isinstance(current, dict):
            return {**current, key: inner(current.get(key, MISSING), change)}
        at = len(current) if appends else index
        if at is None or (forced and at >= len(current)):
            raise EvaluationError(f"dest {text!r}: {key!r} is a key, but an array is there")
        if at < len(current):
            return [*current[:at], inner(current[at], change), *current[at + 1 :]]
        if at - len(current) > MAX_PADDING:
            raise EvaluationError(f"dest {text!r}: index {at} is over {MAX_PADDING} past the end of the array")
        return [*current, *[None] * (at - len(current)), inner(MISSING, change)]

    return write


def _existing(part: syntax.Part, inner: Destination) -> Destination:
    """A dest that searches changes only values that are there. Where it finds none, the same object comes back."""
    accepts = compile_query(part.query) if part.query else None
    matches = compile_glob(part.key) if part.wild else part.key.__eq__
    every = part.query.every if part.query else part.key == "#"

    def places(current: Json) -> list[str] | list[int]:
        if isinstance(current, dict):
            return [name for name in current if matches(name)]
        if not isinstance(current, list):
            return []
        if accepts is not None:
            return [at for at, item in enumerate(current) if accepts(item)][: None if every else 1]
        return [at for at in range(len(current)) if every or at == part.index]

    def write(current: Json, change: Change) -> Json:
        result = current
        for place in places(current):
            written = inner(current[place], change)
            if written is not current[place]:
                result = current.copy() if result is current else result
                result[place] = written
                if not every:
                    break
        return result

    return write
