"""How paths see JSON values: absence, text, truth and globs, all as Go's GJSON has them."""

import fnmatch
import re
from collections.abc import Callable
from decimal import Decimal
from typing import Final

import msgspec

from tocsin.core.event import Json, too_deep

_NUMBER = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", re.ASCII)
_LONGEST_NUMBER = 400
_BOOLEANS = {"1": True, "t": True, "true": True, "0": False, "f": False, "false": False}


class _Missing:
    def __repr__(self) -> str:
        return "MISSING"


# What a path gives where it finds nothing. A null that is there is None.
MISSING: Final = _Missing()


class LaidOut:
    """An object or array that `@pretty` has given a text of its own."""

    text: str


def as_text(value: Json) -> str:
    """A string as it is, null as empty text, a number without an exponent, and anything else as JSON."""
    if type(value) is str:
        return value
    if value is None or value is MISSING:
        return ""
    if type(value) is float:
        return f"{Decimal(repr(value)):f}".removesuffix(".0")
    return value.text if isinstance(value, LaidOut) else as_json(value)


def as_json(value: Json) -> str:
    return msgspec.json.encode(value).decode()


def from_json(text: str) -> Json:
    """MISSING if the text is not JSON, or is nested more deeply than an event may be."""
    try:
        value = msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return MISSING
    return MISSING if too_deep(value) else value


def parse_number(text: str) -> int | float | None:
    if len(text) > _LONGEST_NUMBER or not _NUMBER.fullmatch(text):
        return None
    return int(text) if text.lstrip("+-").isdigit() else float(text)


def as_truth(value: Json) -> bool | None:
    """None for what reads as neither true nor false."""
    if isinstance(value, str):
        return _BOOLEANS.get(value.lower())
    if isinstance(value, int | float):
        return value != 0
    return False if value is None or value is MISSING else None


def compile_glob(pattern: str) -> Callable[[str], object]:
    """`*` and `?`, with backslash escapes. fnmatch's translation does not backtrack exponentially."""
    literal = re.sub(r"\\([*?[])|\\(.)|(\[)", lambda found: found[2] or f"[{found[1] or found[3]}]", pattern)
    return re.compile(fnmatch.translate(literal)).match
