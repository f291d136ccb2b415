"""govaluate, the language of a filter's `exprs`. Every number is a float, and nothing is coerced."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Any

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.core.event import Json
from tocsin.core.times import SECOND, from_datetime
from tocsin.languages.evaluation import closures
from tocsin.languages.evaluation.closures import WORD, Closure, Operator, Scope, go_text, mismatch, truth
from tocsin.languages.evaluation.patterns import compile_pattern
from tocsin.languages.evaluation.syntax import Node, compiled_by, parse

_GRAMMAR = r"""
?start: ternary | ternary ("," ternary)+ -> list
?ternary: either | ternary "?" either -> when | ternary (":" | "??") either -> otherwise
?either: both ("||" both)*
?both: relation ("&&" relation)*
?relation: bits | relation COMPARE bits -> binary
?bits: shift | bits BITS shift -> binary
?shift: sum | shift SHIFT sum -> binary
?sum: product | sum (PLUS | MINUS) product -> binary
?product: power | product TIMES power -> binary
?power: prefix | power POWER prefix -> binary
?prefix: atom | (MINUS | INVERT) prefix
?atom: NUMBER -> number | STRING -> string | NAME -> name | BRACKETED -> bracketed | "(" start ")"
    | NAME "(" [start] ")" -> call
    | NAME BRACKETED -> member
COMPARE: /==|!=|=~|!~|<=|>=|<(?!<)|>(?!>)|(in|IN)\b/
BITS: /&(?!&)|\|(?!\|)|\^/
SHIFT: "<<" | ">>"
PLUS: "+"
MINUS: "-"
TIMES: /\*(?!\*)|[\/%]/
POWER: "**"
INVERT: "!" | "~"
NUMBER: /0x[0-9a-fA-F]+|[0-9]+\.?[0-9]*|\.[0-9]+/
STRING: /["'](\\[\s\S]|[^"'\\])*["']/
NAME: /[^\W\d_](\\[\s\S]|[\w.])*/
BRACKETED: /\[(\\[\s\S]|[^\]\\])*\]/
%ignore /\s+/
"""

_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ISO_DATE = re.compile(
    r"\d{4}-\d\d-\d\d( \d\d:\d\d(:\d\d(\.\d+)?([+-]\d\d:\d\d)?)?"
    r"|T\d\d(:\d\d)?(Z|[+-]\d{4})|T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d))?"
)
_UNIX_DATE = re.compile(r"(\w{3} \w{3} +\d\d? \d\d:\d\d:\d\d)(?: ([+-]\d{4})| [A-Z]{3,4})? (\d{4})")
_KITCHEN_TIME = re.compile(r"(0?\d|1[0-2]):([0-5]\d)([AP])M")
_YEAR_ZERO = -62_167_219_200
_NO_MEMBERS = "an expr cannot look inside a value: add a field whose path leads there, and use its name"


@lru_cache(maxsize=4096)
def compile_expr(text: str) -> Callable[[Mapping[str, Json]], Json]:
    return closures.metered(_compile(parse(_GRAMMAR, text)))


ExprText = Annotated[str, compiled_by(compile_expr)]


def names_read(text: str) -> set[str]:
    return {name for node in parse(_GRAMMAR, text).iter_subtrees() if (name := _field_name(node)) is not None}


def _field_name(node: Node) -> str | None:
    if node.data == "bracketed":
        return _ESCAPE.sub(r"\1", node.children[0][1:-1])
    if node.data == "name" and node.children[0] not in ("true", "false") and "." not in node.children[0]:
        return _ESCAPE.sub(r"\1", str(node.children[0]))
    return None


def _compile(node: Node) -> Closure:
    if (name := _field_name(node)) is not None:
        return _field(name)
    parts = node.children
    match node.data:
        case "number":
            return closures.constant(_number(parts[0]))
        case "string":
            return closures.constant(_string(parts[0]))
        case "name" if parts[0] in ("true", "false"):
            return closures.constant(parts[0] == "true")
        case "prefix":
            return closures.unary(_PREFIXES[parts[0]], _compile(parts[1]))
        case "binary":
            return _binary(*parts)
        case "either" | "both":
            return closures.short_circuit(node.data == "either", [_compile(part) for part in parts])
        case "when":
            return closures.choice(_compile(parts[0]), _compile(parts[1]), closures.constant(None))
        case "otherwise":
            return closures.coalesce(_compile(parts[0]), _compile(parts[1]))
        case "list":
            return closures.unary(_extend_first, closures.list_of([_compile(part) for part in parts]))
        case "call":
            raise CompileError(f"{parts[0]}(): an expr has no functions")
    raise CompileError(f"{''.join(parts)}: {_NO_MEMBERS}")


def _binary(left: Node, symbol: str, right: Node) -> Closure:
    if symbol in ("=~", "!~") and right.data == "string" and type(pattern := _string(right.children[0])) is str:
        compile_pattern(pattern)
    if symbol in ("in", "IN") and right.data in ("string", "number"):
        raise CompileError("`in` needs an array field or a list of two or more: for one value, use ==")
    return closures.binary(_OPERATORS[symbol.lower()], _compile(left), _compile(right))


def _field(name: str) -> Closure:
    def read(scope: Scope) -> Any:
        try:
            value = scope[name]
        except KeyError:
            raise EvaluationError(f"{name} is not one of the fields") from None
        return float(value) if type(value) is int else value

    return read


def _extend_first(items: list[Any]) -> Any:
    """govaluate's comma appends to a list on its left."""
    return closures.concatenate(items[0], items[1:]) if type(items[0]) is list else items


def _number(token: str) -> float:
    if not token.startswith("0x"):
        return float(token)
    if int(token, 16) >= WORD:
        raise CompileError(f"the number {token[:50]} is too large")
    return float(int(token, 16))


def _string(token: str) -> str | float:
    """A literal that looks like a date is its Unix time."""
    text = _ESCAPE.sub(r"\1", token[1:-1])
    with suppress(ValueError):
        if _ISO_DATE.fullmatch(text):
            return float(from_datetime(datetime.fromisoformat(text)) // SECOND)
        if date := _UNIX_DATE.fullmatch(text):
            return datetime.strptime(f"{date[1]} {date[2] or 'Z'} {date[3]}", "%a %b %d %H:%M:%S %z %Y").timestamp()
    if time := _KITCHEN_TIME.fullmatch(text):
        return float(_YEAR_ZERO + (int(time[1]) % 12 + 12 * (time[3] == "P")) * 3600 + int(time[2]) * 60)
    return text


def _on_numbers(symbol: str, apply: Operator) -> Operator:
    def run(left: Any, right: Any) -> float:
        if type(left) is not float or type(right) is not float:
            raise mismatch(symbol, left, right)
        return float(apply(left, right))

    return run


def _ordering(symbol: str, compare: Operator) -> Operator:
    def run(left: Any, right: Any) -> Any:
        if type(left) is not type(right) or type(left) not in (float, str):
            raise mismatch(symbol, left, right)
        return compare(left, right)

    return run


def _add(left: Any, right: Any) -> Any:
    if type(left) is str or type(right) is str:
        return closures.concatenate(go_text(left), go_text(right))
    if type(left) is not float or type(right) is not float:
        raise mismatch("+", left, right)
    return left + right


def _contains(value: Any, items: Any) -> bool:
    if type(items) is not list:
        raise mismatch("in", value, items)
    return closures.among(_equal, value, items)


def _prefix(symbol: str, apply: Callable[[float], float]) -> Callable[[Any], float]:
    def run(value: Any) -> float:
        if type(value) is not float:
            raise mismatch(symbol, value)
        return float(apply(value))

    return run


_equal = closures.equality()
_PREFIXES: dict[str, Callable[[Any], Any]] = {
    "-": _prefix("-", operator.neg),
    "~": _prefix("~", lambda number: ~int(number)),
    "!": lambda value: not truth("!", value),
}
_ARITHMETIC: dict[str, Operator] = {
    "-": operator.sub,
    "*": operator.mul,
    "/": closures.float_divide,
    "%": lambda left, right: math.fmod(left, right) if right and math.isfinite(left) else math.nan,
    "**": closures.float_power,
    "&": lambda left, right: int(left) & int(right),
    "|": lambda left, right: int(left) | int(right),
    "^": lambda left, right: int(left) ^ int(right),
    "<<": lambda left, right: (int(left) << min(int(right) % WORD, 64)) % WORD,
    ">>": lambda left, right: int(left) % WORD >> int(right) % WORD,
}
_OPERATORS: dict[str, Operator] = {
    **{symbol: _on_numbers(symbol, apply) for symbol, apply in _ARITHMETIC.items()},
    **{symbol: _ordering(symbol, compare) for symbol, compare in closures.ORDERINGS.items()},
    "+": _add,
    "==": _equal,
    "!=": lambda left, right: not _equal(left, right),
    "=~": closures.matches,
    "!~": lambda text, pattern: not closures.matches(text, pattern),
    "in": _contains,
}
