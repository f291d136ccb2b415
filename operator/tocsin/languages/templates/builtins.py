"""Template functions that replace gotpl's. In Go every JSON number is a float; here integers stay whole."""

import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from gotpl.funcs.sprig import text_func_map

from tocsin.languages.templates.internals import kind_is, round_number, sprintf, type_is

_SPRIG: Mapping[str, Callable[..., str]] = text_func_map()  # type: ignore[assignment]
_WIDEST_FIELD = 10_000
_DIRECTIVE = re.compile(r"%(?P<flags>[-+# 0]*)(?P<shape>[\d.*\[\]]*)(?P<verb>.)", re.DOTALL)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _same(left: object, right: object) -> bool:
    return left == right and isinstance(left, bool) == isinstance(right, bool)


def _equal(left: object, right: object) -> bool:
    if left is None or right is None:
        return left is right
    alike = (_is_number(left) and _is_number(right)) or (isinstance(left, str) and isinstance(right, str))
    if not alike and type(left) is not type(right):
        raise TypeError("incompatible types for comparison")
    if isinstance(left, dict | list):
        raise TypeError("objects and arrays cannot be compared: use deepEqual")
    return left == right


def _eq(first: object, second: object, *others: object) -> bool:
    return any(_equal(first, other) for other in (second, *others))


def _ordering(holds: Callable[[Any, Any], bool]) -> Callable[[object, object], bool]:
    def compare(left: object, right: object) -> bool:
        if (_is_number(left) and _is_number(right)) or (isinstance(left, str) and isinstance(right, str)):
            return holds(left, right)
        raise TypeError("only two numbers or two strings can be ordered")

    return compare


def _printf(layout: str, *given: object) -> str:
    values = ["<nil>" if value is None else value for value in given]
    position = 0

    def adapt(directive: re.Match[str]) -> str:
        nonlocal position
        shape, verb = directive["shape"], directive["verb"]
        sizes: list[object] = []
        for index, star, digits in re.findall(r"\[(\d+)\]|(\*)|(\d+)", shape):
            position = int(index) - 1 if index else position
            sizes += values[position : position + 1] if star else [int(digits or 0)]
            position += bool(star)
        if any(isinstance(size, int) and abs(size) > _WIDEST_FIELD for size in sizes):
            raise ValueError(f"a width or precision may be at most {_WIDEST_FIELD}")
        if verb == "%":
            return directive[0]
        at, position = position, position + 1
        value = given[at] if 0 <= at < len(given) else ""
        if value is None and verb != "v":
            values[at] = f"%!{verb}(<nil>)"
            return "%s"
        if type(value) is int and verb in "fFeEgG":
            if verb in "fF" and shape.endswith((".0", ".")):  # A float would lose the digits past 2^53.
                return f"%{directive['flags']}{shape.rpartition('.')[0]}d"
            values[at] = float(value)
        return directive[0]

    return sprintf(_DIRECTIVE.sub(adapt, layout), *values)


def _accepting_integers(is_a: Callable[[str, object], bool]) -> Callable[[str, object], bool]:
    return lambda name, value: is_a(name, value) or (name == "float64" and type(value) is int)


def _object(members: object) -> dict[str, object]:
    """Go takes a missing field for an empty map."""
    if not isinstance(members, dict | None):
        raise TypeError("the first argument is not an object")
    return members or {}


def _has(needle: object, items: list[object] | None) -> bool:
    return any(_same(needle, item) for item in items or ())


def _without(items: list[object], *unwanted: object) -> list[object]:
    return [item for item in items if not _has(item, list(unwanted))]


def _round(value: object, places: int, threshold: int | float = 0.5) -> float:
    return round_number(value, places, float(threshold))


def _to_string(value: object) -> str:
    return str(value) if type(value) in (str, int) else _SPRIG["toString"](value)


def _upper(value: str) -> str:
    return value.upper() if value.isascii() else _SPRIG["upper"](value)


def _lower(value: str) -> str:
    return value.lower() if value.isascii() else _SPRIG["lower"](value)


REPLACEMENTS: dict[str, Callable[..., Any]] = {
    "eq": _eq,
    "ne": lambda left, right: not _equal(left, right),
    "lt": _ordering(operator.lt),
    "le": _ordering(operator.le),
    "gt": _ordering(operator.gt),
    "ge": _ordering(operator.ge),
    "printf": _printf,
    "kindIs": _accepting_integers(kind_is),
    "typeIs": _accepting_integers(type_is),
    "hasKey": lambda members, key: key in _object(members),
    "get": lambda members, key: _object(members).get(key, ""),
    "has": _has,
    "mustHas": _has,
    "without": _without,
    "mustWithout": _without,
    "round": _round,
    # These only spare the usual values gotpl's way, which is a character at a time.
    "toString": _to_string,
    "upper": _upper,
    "lower": _lower,
}
