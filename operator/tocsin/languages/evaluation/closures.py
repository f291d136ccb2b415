"""Evaluation, as the three expression languages share it: closures over a scope, and the limit on their work."""

import math
import operator
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.languages.evaluation.patterns import compile_pattern

Scope = Mapping[str, Any]
Closure = Callable[[Scope], Any]
Operator = Callable[[Any, Any], Any]

MAX_STEPS = 1_000_000
CHARACTERS_PER_STEP = 32
# For converting a list or map, beyond a step an item.
CONTAINER_STEPS = 8
WORD = 2**64
NUMBERS = frozenset({int, float})
ORDERINGS: dict[str, Operator] = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
# What Python raises of its own accord when an operation meets a value that it cannot take.
VALUE_FAULTS = (ArithmeticError, LookupError, RecursionError, TypeError, ValueError)


class _Meter(threading.local):
    left = MAX_STEPS


_meter = _Meter()


def spend(steps: int) -> None:
    """Charge the evaluation under way. Whatever takes time or memory in proportion to a value is charged first."""
    _meter.left -= steps
    if _meter.left < 0:
        raise EvaluationError(f"the expression was stopped after {MAX_STEPS:,} steps")


def spend_on(value: Any) -> None:
    kind = type(value)
    if kind is str or kind is bytes:
        if len(value) > CHARACTERS_PER_STEP:
            spend(len(value) // CHARACTERS_PER_STEP)
    elif kind is list or kind is dict:
        spend(len(value))


def metered(root: Closure, finish: Callable[[Any], Any] = lambda value: value) -> Closure:
    """A whole expression: it has a fresh allowance of steps, and `finish` sees results that may not be plain JSON."""

    def evaluate(scope: Scope) -> Any:
        _meter.left = MAX_STEPS
        try:
            result = root(scope)
            kind = type(result)
            return result if kind is bool or kind is str or kind is int else finish(result)
        except VALUE_FAULTS as error:
            raise EvaluationError(f"a value is out of range or of the wrong type ({type(error).__name__})") from None

    return evaluate


_KINDS = {
    type(None): "null",
    bool: "bool",
    int: "int",
    float: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    datetime: "timestamp",
    timedelta: "duration",
}


def kind_of(value: Any) -> str:
    return _KINDS.get(type(value)) or ("map" if isinstance(value, Mapping) else "type")


def mismatch(operation: str, *values: Any) -> EvaluationError:
    return EvaluationError(f"{operation} does not work on {' and '.join(map(kind_of, values))}")


def truth(operation: str, value: Any) -> bool:
    if value is True or value is False:
        return value
    raise EvaluationError(f"{operation} needs true or false, not {kind_of(value)}")


def constant(value: Any) -> Closure:
    return lambda _: value


def variable(name: str) -> Closure:
    def read(scope: Scope) -> Any:
        try:
            return scope[name]
        except KeyError:
            raise EvaluationError(f"{name} is missing") from None

    return read


def unary(apply: Callable[[Any], Any], operand: Closure) -> Closure:
    return lambda scope: apply(operand(scope))


def binary(apply: Operator, left: Closure, right: Closure) -> Closure:
    return lambda scope: apply(left(scope), right(scope))


def list_of(items: Sequence[Closure]) -> Closure:
    return lambda scope: [item(scope) for item in items]


def choice(test: Closure, then: Closure, otherwise: Closure) -> Closure:
    return lambda scope: then(scope) if truth("?", test(scope)) else otherwise(scope)


def coalesce(first: Closure, fallback: Closure) -> Closure:
    return lambda scope: fallback(scope) if (value := first(scope)) is None else value


def short_circuit(decisive: bool, operands: Sequence[Closure]) -> Closure:
    """`||` if true decides and `&&` if false does, from left to right."""
    symbol = "||" if decisive else "&&"

    def run(scope: Scope) -> bool:
        for operand in operands:
            if truth(symbol, operand(scope)) is decisive:
                return decisive
        return not decisive

    return run


def equality(unlike: Operator = lambda left, right: False) -> Callable[[Any, Any], bool]:
    """Deep equality in which true is not 1. `unlike` judges two values of different kinds."""

    def equal(left: Any, right: Any) -> bool:
        kind = type(left)
        if kind is list and type(right) is list:
            spend(len(left))
            return len(left) == len(right) and all(map(equal, left, right))
        if kind not in _KINDS and isinstance(left, Mapping) and isinstance(right, Mapping):
            spend(len(left))
            return len(left) == len(right) and all(key in right and equal(left[key], right[key]) for key in left)
        if kind is type(right) or (kind in NUMBERS and type(right) in NUMBERS):
            spend_on(left)
            return bool(left == right)
        return bool(unlike(left, right))

    return equal


def among(equal: Operator, value: Any, items: list[Any]) -> bool:
    spend(len(items))
    return any(equal(value, item) for item in items)


def concatenate(left: Any, right: Any) -> Any:
    spend_on(left)
    spend_on(right)
    return left + right


def matches(text: Any, pattern: Any) -> bool:
    if type(text) is not str or type(pattern) is not str:
        raise mismatch("a pattern match", text, pattern)
    spend(len(pattern) + len(text) * (1 + len(pattern) // 16) // CHARACTERS_PER_STEP)
    left = _meter.left
    try:
        return compile_pattern(pattern)(text)
    except CompileError as error:
        raise EvaluationError(str(error)) from None
    finally:
        _meter.left = left  # other expressions may have run while this one waited for a long search


def go_text(value: Any) -> str:
    """As Go's %v prints it, which is how Argo's two languages turn a value into text."""
    spend_on(value)
    match value:
        case None:
            return "<nil>"
        case bool():
            return "true" if value else "false"
        case float() if not math.isfinite(value):
            return "NaN" if math.isnan(value) else "+Inf" if value > 0 else "-Inf"
        case float():
            digits = Decimal(repr(value)).normalize()
            exponent = digits.adjusted()
            return f"{digits:f}" if -4 <= exponent < 6 else f"{digits.scaleb(-exponent):f}e{exponent:+03}"
        case list():
            return f"[{join([go_text(item) for item in value], ' ')}]"
        case dict():
            return f"map[{join([f'{key}:{go_text(value[key])}' for key in sorted(value, key=str)], ' ')}]"
    return str(value)


def float_divide(left: float, right: float) -> float:
    """As IEEE 754 has it, where Python raises."""
    return left / right if right else left * math.copysign(math.inf, right)


def float_power(base: float, exponent: float) -> float:
    try:
        return math.pow(base, exponent)
    except OverflowError:
        return -math.inf if base < 0 and exponent % 2 else math.inf
    except ValueError:
        return math.nan if base else math.inf


def truncated_remainder(left: int, right: int) -> int:
    """With the sign of the dividend, as in Go and CEL."""
    if not right:
        raise EvaluationError("division by zero")
    return abs(left) % abs(right) * (-1 if left < 0 else 1)


def shift_left(number: int, count: int) -> int:
    """Within a signed 64-bit word."""
    shifted = (number << min(count, 64)) % WORD
    return shifted - WORD if shifted >= WORD // 2 else shifted


def shift_right_unsigned(number: int, count: int) -> int:
    return number % WORD >> count if count else number


def expect(kind: str) -> Callable[[Any], Any]:
    """A function's parameter that takes one kind of value."""

    def check(value: Any) -> Any:
        if kind_of(value) != kind:
            raise TypeError
        return value

    return check


def last_index(text: str, part: str) -> int:
    # A forward search of the reversed text, because Python's backward search is quadratic at worst.
    found = text[::-1].find(part[::-1])
    return -1 if found < 0 else len(text) - len(part) - found


def anything(value: Any) -> Any:
    return value


@dataclass(frozen=True, slots=True)
class Function:
    """A built-in function. Each parameter converts its argument, or raises TypeError."""

    run: Callable[..., Any]
    parameters: tuple[Callable[[Any], Any], ...]
    optional: int = 0
    variadic: bool = False
    # False where the work does not grow with the arguments.
    charged: bool = True

    def call(self, name: str, arguments: Sequence[Closure], *, receiver: bool = False) -> Closure:
        most = len(self.parameters)
        least = most - self.optional
        if len(arguments) < least or (len(arguments) > most and not self.variadic):
            wanted = " to ".join(str(count - receiver) for count in sorted({least, most}))
            more = " or more" if self.variadic else ""
            raise CompileError(f"{name}() takes {wanted}{more} argument(s), not {len(arguments) - receiver}")
        parameters = (self.parameters + self.parameters[-1:] * len(arguments))[: len(arguments)]
        run, charged = self.run, self.charged

        def call(scope: Scope) -> Any:
            values = [argument(scope) for argument in arguments]
            if charged:
                for value in values:
                    spend_on(value)
            try:
                result = run(*[parameter(value) for parameter, value in zip(parameters, values, strict=True)])
            except TypeError:
                raise mismatch(f"{name}()", *values) from None
            except VALUE_FAULTS as error:
                raise EvaluationError(f"{name}(): {str(error)[:200]}") from None
            spend_on(result)
            return result

        return call


def replace(text: str, old: str, new: str, limit: int = -1) -> str:
    count = text.count(old)
    spend((count if limit < 0 else min(count, limit)) * len(new) // CHARACTERS_PER_STEP)
    return text.replace(old, new, limit)


def split(text: str, separator: str, limit: int = -1) -> list[str]:
    """Go's SplitN: at most `limit` parts, and an empty separator splits into characters."""
    spend(text.count(separator))
    if limit == 0:
        return []
    if separator:
        return text.split(separator, max(limit - 1, -1))
    return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)


def join(items: list[str], separator: str = "") -> str:
    spend(CONTAINER_STEPS + (sum(map(len, items)) + len(items) * len(separator)) // CHARACTERS_PER_STEP)
    return separator.join(items)


def rounding(to_integer: Callable[[float], int]) -> Callable[[float], float]:
    """Keeps a number's type, so that infinity passes and a large integer stays exact."""
    return lambda number: float(to_integer(number)) if type(number) is float and math.isfinite(number) else number


def half_away_from_zero(number: float) -> int:
    whole = math.trunc(number)
    return whole + (abs(number - whole) >= 0.5) * (1 if number > 0 else -1)
