"""Wording for faults: pydantic's errors as sentences that say what to do."""

import difflib
from collections.abc import Iterable

from pydantic_core import ErrorDetails

# How the warnings begin that --strict makes errors.
UNKNOWN_FIELD = "unknown field"

_WANTED = {
    "string": "text",
    "int": "a whole number",
    "float": "a number",
    "finite": "a finite number",
    "bool": "true or false",
    "list": "a list",
    "tuple": "a list",
    "set": "a list",
    "dict": "a map of names to values",
    "model": "a map of fields",
}
_BOUNDS = {
    "greater_than_equal": "must be at least {ge}",
    "greater_than": "must be more than {gt}",
    "less_than_equal": "must be at most {le}",
    "less_than": "must be less than {lt}",
    "string_too_long": "is too long: use at most {max_length} characters",
    "too_long": "has too many items: give at most {max_length}",
    "string_pattern_mismatch": "is not of the right form: it must match {pattern}",
}


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_lower_case = {candidate.lower(): candidate for candidate in sorted(known)}
    matches = difflib.get_close_matches(name.lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about a wrong name: the nearest right one, or else the choices if they are few."""
    choices = sorted(known)
    if close := nearest(name, choices):
        return f": did you mean {close}?"
    return f": choose from {', '.join(choices)}" if 0 < len(choices) <= 12 else ""


def kind_of(value: object) -> str:
    """What a value is, without quoting it."""
    if isinstance(value, bool):
        return "true or false"
    if isinstance(value, int | float):
        return "a number"
    names: dict[type, str] = {str: "text", list: "a list", dict: "a map"}
    return names.get(type(value), "empty")


def wanted(error: ErrorDetails) -> str | None:
    """The type that was needed, if that is what is wrong."""
    head, _, tail = error["type"].partition("_")
    return _WANTED.get(head) if tail in ("type", "parsing", "from_float", "number", "attributes_type") else None


def explain(errors: list[ErrorDetails]) -> str:
    """One sentence for one field. It has several errors if it may have any of several types."""
    for error in errors:
        if wanted(error) is None:
            return _wrong_value(error)
    value, types = errors[0]["input"], dict.fromkeys(str(wanted(error)) for error in errors)
    if "text" in types and isinstance(value, int | float):
        return f"must be text, but YAML reads it as {kind_of(value)}: put it in quotes"
    if "a list" in types and value is not None:
        return "must be a list: start each item with a dash, or put [ ] around it"
    found = repr(value) if isinstance(value, float) else kind_of(value)
    return f"must be {' or '.join(types)}, not {found}"


def _wrong_value(error: ErrorDetails) -> str:
    kind, context = error["type"], error.get("ctx", {})
    if kind == "missing":
        return "is required"
    if kind in _BOUNDS:
        return _BOUNDS[kind].format_map(context)
    if kind in ("too_short", "string_too_short"):
        least, unit = context["min_length"], "items" if kind == "too_short" else "characters"
        return "must not be empty" if least == 1 else f"needs at least {least} {unit}"
    if kind in ("literal_error", "enum"):
        choices = context["expected"].replace("'', ", "").replace("'", "")
        if choices.endswith(" or "):  # Empty text, which means the default, was the last of them.
            choices = " or ".join(choices.removesuffix(" or ").rsplit(", ", 1))
        return f"must be {choices}, not {error['input']!r:.60}"
    return str(context.get("error", error["msg"]))
