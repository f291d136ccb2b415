"""expr-lang's operators."""

import operator
from datetime import datetime, timedelta
from typing import Any

from tocsin.core.errors import EvaluationError
from tocsin.languages.cel.values import bounded
from tocsin.languages.evaluation import closures
from tocsin.languages.evaluation.closures import NUMBERS, Operator, kind_of, mismatch, spend, spend_on

_NUMBER_PAIRS = {(left, right) for left in NUMBERS for right in NUMBERS}
_TIME_PAIRS = {(datetime, datetime), (timedelta, timedelta)}
_SCALED_DURATIONS = {pair for number in NUMBERS for pair in ((timedelta, number), (number, timedelta))}

equal = closures.equality()


def whole(value: Any) -> int:
    if type(value) not in NUMBERS or value % 1:
        raise TypeError
    return int(value)


def fetch(container: Any, key: Any) -> Any:
    """A map's value, which is nil if there is none, or an item counted from either end."""
    if type(container) is dict and type(key) not in (list, dict):
        return container.get(key)
    if type(container) is not list or type(key) not in NUMBERS:
        wanted = repr(key[:80]) if type(key) is str else kind_of(key)
        raise EvaluationError(f"cannot fetch {wanted} from {kind_of(container)}")
    if not -len(container) <= key < len(container):
        raise EvaluationError(f"index {key} is outside a list of {len(container)}")
    return container[int(key)]


def take_slice(value: Any, start: Any, end: Any) -> Any:
    if type(value) not in (list, str):
        raise mismatch("a slice", value)
    part = value[None if start is None else whole(start) : None if end is None else whole(end)]
    spend_on(part)
    return part


def signed(sign: str, value: Any) -> Any:
    if type(value) not in NUMBERS:
        raise mismatch(sign, value)
    return -value if sign == "-" else value


def _on(symbol: str, apply: Operator, pairs: set[Any]) -> Operator:
    def run(left: Any, right: Any) -> Any:
        if (type(left), type(right)) not in pairs:
            raise mismatch(symbol, left, right)
        if type(left) is str:
            spend_on(left)
            spend_on(right)
        return bounded(apply(left, right))

    return run


def _on_text(symbol: str, test: Operator) -> Operator:
    """These are false, not an error, for a field that is missing."""
    run = _on(symbol, test, {(str, str)})
    return lambda text, other: text is not None and other is not None and run(text, other)


def _contains(value: Any, container: Any) -> bool:
    if type(container) is list:
        return closures.among(equal, value, container)
    if type(container) is dict and type(value) not in (list, dict):
        return value in container
    if container is None:
        return False
    raise mismatch("in", value, container)


def _remainder(left: Any, right: Any) -> int:
    if left % 1 or right % 1:
        raise EvaluationError("% needs whole numbers")
    return closures.truncated_remainder(int(left), int(right))


def _range(first: Any, last: Any) -> list[int]:
    spend(max(int(last) - int(first), 0))
    return list(range(int(first), int(last) + 1))


_COMPARABLE = {*_NUMBER_PAIRS, *_TIME_PAIRS, (str, str)}
_ADDABLE = {*_NUMBER_PAIRS, (str, str), (datetime, timedelta), (timedelta, datetime), (timedelta, timedelta)}
OPERATORS: dict[str, Operator] = {
    **{symbol: _on(symbol, compare, _COMPARABLE) for symbol, compare in closures.ORDERINGS.items()},
    "==": equal,
    "!=": lambda left, right: not equal(left, right),
    "+": _on("+", operator.add, _ADDABLE),
    "-": _on("-", operator.sub, {*_NUMBER_PAIRS, *_TIME_PAIRS, (datetime, timedelta)}),
    "*": _on("*", operator.mul, _NUMBER_PAIRS | _SCALED_DURATIONS),
    "/": _on("/", closures.float_divide, _NUMBER_PAIRS),
    "%": _on("%", _remainder, _NUMBER_PAIRS),
    "**": _on("**", closures.float_power, _NUMBER_PAIRS),
    "^": _on("^", closures.float_power, _NUMBER_PAIRS),
    "..": _on("..", _range, _NUMBER_PAIRS),
    "in": _contains,
    "matches": _on_text("matches", closures.matches),
    "contains": _on_text("contains", operator.contains),
    "startsWith": _on_text("startsWith", str.startswith),
    "endsWith": _on_text("endsWith", str.endswith),
}
