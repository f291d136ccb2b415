"""CEL's values and operators, with Tocsin's one departure: numbers mix."""

import math
import operator
import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from tocsin.core.errors import EvaluationError
from tocsin.core.event import MAX_DEPTH, Json
from tocsin.core.times import SECOND, format_time, from_datetime
from tocsin.languages.evaluation.closures import (
    CONTAINER_STEPS,
    NUMBERS,
    ORDERINGS,
    Operator,
    among,
    concatenate,
    equality,
    kind_of,
    mismatch,
    spend,
    spend_on,
    truncated_remainder,
)

INTEGER_BOUND = 2**128
ABSENT: Any = object()

_NUMERAL = re.compile(r"\s*[+-]?(?:([0-9]+)|(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+)(?:[eE][+-]?[0-9]+)?)\s*", re.ASCII)
_LONGEST_NUMERAL = 300
_ORDERED = frozenset({str, bytes, bool, datetime, timedelta})
_TIME_SUMS = frozenset({(datetime, timedelta), (timedelta, datetime), (timedelta, timedelta)})
_TIME_DIFFERENCES = frozenset({(datetime, timedelta), (datetime, datetime), (timedelta, timedelta)})


@dataclass(frozen=True, slots=True)
class Type:
    name: str


@dataclass(frozen=True, slots=True)
class Optional:
    # ABSENT if it has none.
    value: Any


TYPES = {name: Type(name) for name in ("bool", "int", "double", "string", "bytes", "list", "map", "type", "null_type")}
TYPES |= {name: Type(name) for name in ("google.protobuf.Timestamp", "google.protobuf.Duration")}
TYPES["uint"] = TYPES["int"]
_TYPE_NAMES = {"null": "null_type", "timestamp": "google.protobuf.Timestamp", "duration": "google.protobuf.Duration"}


def type_of(value: Any) -> Type:
    kind = kind_of(value)
    return TYPES[_TYPE_NAMES.get(kind, kind)]


def as_number(value: Any) -> int | float | None:
    """A finite number, or the one that a text holds."""
    kind = type(value)
    if kind is str:
        if len(value) > _LONGEST_NUMERAL or not (numeral := _NUMERAL.fullmatch(value)):
            return None
        value = int(value) if numeral[1] else float(value)
        kind = type(value)
    return value if kind is int or (kind is float and math.isfinite(value)) else None


def bounded(number: Any) -> Any:
    if type(number) is int and not -INTEGER_BOUND < number < INTEGER_BOUND:
        raise EvaluationError("integer overflow")
    return number


def _numbers(symbol: str, left: Any, right: Any) -> tuple[Any, Any]:
    """Both operands as numbers. Text counts as one only where it meets one."""
    if type(left) in NUMBERS:
        if type(right) in NUMBERS:
            return left, right
        if (number := as_number(right)) is not None:
            return left, number
    elif type(right) in NUMBERS and (number := as_number(left)) is not None:
        return number, right
    raise mismatch(symbol, left, right)


def _same_number(left: Any, right: Any) -> bool:
    if type(left) in NUMBERS:
        return bool(left == as_number(right))
    return type(right) in NUMBERS and right == as_number(left)


equal = equality(_same_number)


def _ordering(symbol: str, compare: Operator) -> Operator:
    def order(left: Any, right: Any) -> Any:
        if type(left) is type(right) and type(left) in _ORDERED:
            spend_on(left)
            return compare(left, right)
        return compare(*_numbers(symbol, left, right))

    return order


def _shift_time(apply: Operator, left: Any, right: Any) -> Any:
    try:
        return apply(left, right)
    except OverflowError:
        raise EvaluationError("the time is outside the years 1 to 9999") from None


def _add(left: Any, right: Any) -> Any:
    kind = type(left)
    if kind is type(right) and (kind is str or kind is list or kind is bytes):
        return concatenate(left, right)
    if (kind, type(right)) in _TIME_SUMS:
        return _shift_time(operator.add, left, right)
    left, right = _numbers("+", left, right)
    return bounded(left + right)


def _subtract(left: Any, right: Any) -> Any:
    if (type(left), type(right)) in _TIME_DIFFERENCES:
        return _shift_time(operator.sub, left, right)
    left, right = _numbers("-", left, right)
    return bounded(left - right)


def _multiply(left: Any, right: Any) -> Any:
    left, right = _numbers("*", left, right)
    return bounded(left * right)


def _divide(left: Any, right: Any) -> Any:
    left, right = _numbers("/", left, right)
    if not right:
        raise EvaluationError("division by zero")
    return left // right if type(left) is type(right) is int and not left % right else left / right


def _remainder(left: Any, right: Any) -> Any:
    left, right = _numbers("%", left, right)
    if type(left) is type(right) is int or not right:
        return truncated_remainder(left, right)
    return math.nan if math.isinf(left) else math.fmod(left, right)


def negate(value: Any) -> Any:
    if type(value) in NUMBERS or type(value) is timedelta:
        return -value
    raise mismatch("-", value)


def lookup(entries: Mapping[Any, Any], key: Any) -> Any:
    """The value for a key, or ABSENT. Keys compare as `==` does, which a dict alone does not give."""
    kind = type(key)
    if kind is str:
        if (found := entries.get(key, ABSENT)) is not ABSENT or as_number(key) is None:
            return found
    elif kind in NUMBERS:
        if key not in (0, 1) and key in entries:
            return entries[key]
        if kind is int and (found := entries.get(str(key), ABSENT)) is not ABSENT:
            return found
    elif kind is not bool:
        raise EvaluationError(f"a map's key cannot be of type {kind_of(key)}")
    spend(len(entries))
    return next((entries[other] for other in entries if equal(key, other)), ABSENT)


def _contains(value: Any, container: Any) -> bool:
    if type(container) is list:
        return among(equal, value, container)
    if isinstance(container, Mapping):
        return lookup(container, value) is not ABSENT
    raise mismatch("in", value, container)


def index(container: Any, key: Any) -> Any:
    if type(container) is list:
        position = as_number(key)
        if position is None or position % 1:
            raise EvaluationError(f"a list's index must be a whole number, not this {kind_of(key)}")
        if not 0 <= position < len(container):
            raise EvaluationError(f"index {position} is outside a list of {len(container)}")
        return container[int(position)]
    if not isinstance(container, Mapping):
        raise EvaluationError(f"a value of type {kind_of(container)} has no fields or items")
    if (found := lookup(container, key)) is ABSENT:
        raise EvaluationError(f"no such key: {str(key)[:80]}")
    return found


COMPARISONS: dict[str, Operator] = {"==": operator.eq, "!=": operator.ne, **ORDERINGS}
OPERATORS: dict[str, Operator] = {
    **{symbol: _ordering(symbol, compare) for symbol, compare in ORDERINGS.items()},
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "in": _contains,
    "+": _add,
    "-": _subtract,
    "*": _multiply,
    "/": _divide,
    "%": _remainder,
}


def to_text(value: Any) -> str:
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case float() if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        case int() | float():
            return repr(value).removesuffix(".0")
        case bytes():
            return value.decode()
        case datetime():
            return format_time(from_datetime(value))
        case timedelta():
            return f"{Decimal(value // timedelta(microseconds=1)) / SECOND:f}s"
    raise TypeError


def to_json(value: Any, depth: int = 0) -> Json:
    kind = type(value)
    if kind is float:
        if not math.isfinite(value):
            raise EvaluationError(f"the result is {to_text(value)}, not a finite number")
        return value
    spend_on(value)
    if value is None or kind is str or kind is int or kind is bool:
        return value
    if kind is bytes:
        return b64encode(value).decode()
    if kind is Optional:
        return None if value.value is ABSENT else to_json(value.value, depth + 1)
    if kind is Type:
        return value.name
    if kind is datetime or kind is timedelta:
        return to_text(value)
    spend(CONTAINER_STEPS)
    if depth >= MAX_DEPTH:
        raise EvaluationError(f"the result is nested more than {MAX_DEPTH} levels deep")
    if kind is list:
        return [to_json(item, depth + 1) for item in value]
    if not isinstance(value, Mapping):
        raise EvaluationError("the value cannot be written as JSON")
    return {to_text(to_json(key)): to_json(item, depth + 1) for key, item in value.items()}
