"""expr-lang, the language of an EventSource's `filter.expression`."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Annotated, Any

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.core.event import Json
from tocsin.languages.cel.values import INTEGER_BOUND
from tocsin.languages.evaluation import closures
from tocsin.languages.evaluation.closures import Closure, Scope, mismatch, spend, truth
from tocsin.languages.evaluation.patterns import compile_pattern
from tocsin.languages.evaluation.syntax import Node, compiled_by, parse, present, unescape, unknown, weight
from tocsin.languages.expr_lang.functions import FUNCTIONS, LOOPS, METHODS, compile_jsonpath
from tocsin.languages.expr_lang.values import OPERATORS, fetch, signed, take_slice

_GRAMMAR = r"""
?start: ternary | _LET NAME "=" ternary ";" start -> let
?ternary: pipe | pipe "?" ternary ":" ternary -> choice | pipe "?" ":" ternary -> elvis
?pipe: either | pipe "|" NAME "(" arguments ")"
?either: both (_OR both)*
?both: relation (_AND relation)*
?relation: range | relation [NOT] RELATE range
?range: sum | sum RANGE sum -> binary
?sum: product | sum SIGN product -> binary
?product: unary | product TIMES unary -> binary
?unary: power | SIGN unary -> signed | (NOT | BANG) unary -> invert
?power: coalesce | coalesce POWER unary -> binary
?coalesce: postfix | coalesce "??" fallback
?fallback: postfix | SIGN postfix -> signed
?postfix: primary
    | postfix (DOT | MAYBE) NAME -> select
    | postfix (DOT | MAYBE) NAME "(" arguments ")" -> method
    | postfix [MAYBE] "[" start "]" -> item
    | postfix "[" [ternary] ":" [ternary] "]" -> slice
?primary: NAME -> name | POINTER -> pointer | DOT NAME -> implied | NUMBER -> number | STRING -> string
    | NAME "(" arguments ")" -> call
    | "(" start ")" -> group
    | "[" [ternary ("," ternary)* ","?] "]" -> list
    | "{" [ternary ":" ternary ("," ternary ":" ternary)* ","?] "}" -> map
arguments: [argument ("," argument)*]
?argument: start | "{" ternary "}"
_LET.2: /let\b(?=\s+[\w$]+\s*=[^=])/
_OR.2: /\|\||or\b/
_AND.2: /&&|and\b/
NOT.2: /not\b/
BANG: "!"
RELATE: /==|!=|<=|>=|<|>|(in|matches|contains|startsWith|endsWith)\b/
RANGE.2: ".."
SIGN: "+" | "-"
TIMES: /\*(?!\*)|[\/%]/
POWER: "**" | "^"
DOT: "."
MAYBE: /\?\.(?![0-9])/
NAME: /([^\W\d]|\$)[\w$]*/
POINTER: /#(index|acc)?/
NUMBER.2: /0[xX][0-9a-fA-F_]+|0[oO][0-7_]+|0[bB][01_]+|([0-9][0-9_]*(\.(?!\.)[0-9_]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?/
STRING: /"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'|`[^`]*`/
COMMENT.3: /\/\/[^\n]*|\/\*[\s\S]*?\*\//
%ignore /\s+/
%ignore COMMENT
"""

_KEYWORDS = {"true": True, "false": False, "nil": None}
_ENVIRONMENT = "$env"
_ACCESSES = ("select", "item", "method", "slice")
# What a link of a chain gives once a `?.` has met nil, so that the rest of the chain is skipped.
_BROKEN: Any = object()


@lru_cache(maxsize=4096)
def compile_source_filter(text: str) -> Callable[[Json], Json]:
    evaluate = closures.metered(_compile(parse(_GRAMMAR, text), frozenset()))
    return lambda data: evaluate({_ENVIRONMENT: _variables(data)})


SourceFilterText = Annotated[str, compiled_by(compile_source_filter)]


def _variables(data: Json) -> dict[str, Json]:
    """The data's top-level keys, with _ for -. A key with dots names a nested value."""
    if not isinstance(data, dict):
        raise EvaluationError(f"the event's data is of type {closures.kind_of(data)}, not an object")
    variables = {key.replace("-", "_"): value for key, value in data.items()}
    for key in [key for key in variables if "." in key]:
        *parents, last = key.split(".")
        holder = variables
        for parent in parents:
            inner = holder.get(parent)
            holder[parent] = dict(inner) if isinstance(inner, dict) else {}
            holder = holder[parent]
        holder[last] = variables.pop(key)
    return variables


def _compile(node: Node, bound: frozenset[str]) -> Closure:
    """`bound` holds the names that `let` and loops have put in the scope."""

    def each(nodes: Iterable[Node]) -> list[Closure]:
        return [_compile(part, bound) for part in present(nodes)]

    parts = node.children
    match node.data:
        case "number":
            return closures.constant(_number(parts[0]))
        case "string":
            return closures.constant(_string(parts[0]))
        case "name":
            return _name(str(parts[0]), bound)
        case "pointer":
            return _pointer(str(parts[0]), bound)
        case "implied":
            return closures.binary(fetch, _pointer("#", bound), closures.constant(str(parts[1])))
        case "group":
            return _compile(parts[0], bound)
        case "let":
            name, value, body = str(parts[0]), _compile(parts[1], bound), _compile(parts[2], bound | {str(parts[0])})
            return lambda scope: body({**scope, name: value(scope)})
        case "choice":
            return closures.choice(*each(parts))
        case "elvis":
            test, otherwise = each(parts)
            return closures.choice(test, closures.constant(True), otherwise)
        case "either" | "both":
            return closures.short_circuit(node.data == "either", each(parts))
        case "coalesce":
            return closures.coalesce(*each(parts))
        case "relation":
            return _relation(node, bound)
        case "binary":
            return closures.binary(OPERATORS[parts[1]], *each(parts[::2]))
        case "signed":
            return closures.binary(signed, closures.constant(str(parts[0])), _compile(parts[1], bound))
        case "invert":
            return closures.unary(lambda value: not truth("not", value), _compile(parts[1], bound))
        case "list":
            return closures.list_of(each(parts))
        case "map":
            keys = closures.list_of([_key(key, bound) for key in present(parts)[::2]])
            values = closures.list_of(each(present(parts)[1::2]))
            return lambda scope: dict(zip(keys(scope), values(scope), strict=True))
        case "call":
            return _call(str(parts[0]), present(parts[1].children), bound)
        case "pipe":
            return _call(str(parts[1]), [parts[0], *present(parts[2].children)], bound)
    chain = _link(node, bound)
    return lambda scope: None if (value := chain(scope)) is _BROKEN else value


def _name(name: str, bound: frozenset[str]) -> Closure:
    if name in _KEYWORDS:
        return closures.constant(_KEYWORDS[name])
    if name in bound or name == _ENVIRONMENT:
        return closures.variable(name)
    return lambda scope: scope[_ENVIRONMENT].get(name)


def _pointer(name: str, bound: frozenset[str]) -> Closure:
    if name not in bound:
        place = "reduce(items, #acc + #)" if name == "#acc" else "filter(items, # > 1)"
        raise CompileError(f"{name} has a meaning only in a loop, such as {place}")
    return closures.variable(name)


def _key(node: Node, bound: frozenset[str]) -> Closure:
    if node.data in ("name", "number"):
        return closures.constant(str(node.children[0]))
    if node.data not in ("string", "group"):
        raise CompileError("a map's key is a name, a string or an expression in parentheses")
    return closures.unary(closures.go_text, _compile(node, bound))


def _relation(node: Node, bound: frozenset[str]) -> Closure:
    left, negated, symbol, right = node.children
    if negated and not symbol.isalpha():
        raise CompileError(f"`not` cannot stand before {symbol}")
    if symbol == "matches" and right.data == "string":
        compile_pattern(_string(right.children[0]))
    if symbol in closures.ORDERINGS and left.data == "relation" and left.children[2] in closures.ORDERINGS:
        raise CompileError("comparisons cannot be chained: write a < b && b < c")
    test = closures.binary(OPERATORS[symbol], _compile(left, bound), _compile(right, bound))
    return (lambda scope: not test(scope)) if negated else test


def _link(node: Node, bound: frozenset[str]) -> Closure:
    """One access in a chain such as a.b?.c[0]."""
    if node.data not in _ACCESSES:
        return _compile(node, bound)
    base, *parts = node.children
    if node.data == "method" and base.data == "name" and base.children[0] == "sprig":
        from tocsin.languages.expr_lang.sprig import sprig_function

        arguments = [_compile(argument, bound) for argument in present(parts[2].children)]
        return sprig_function(str(parts[1])).call(f"sprig.{parts[1]}", arguments)
    source, optional = _link(base, bound), node.data != "slice" and parts[0] == "?."
    access = _access(node.data, parts, bound)

    def follow(scope: Scope) -> Any:
        value = source(scope)
        return _BROKEN if value is _BROKEN or (optional and value is None) else access(value, scope)

    return follow


def _access(kind: str, parts: list[Node], bound: frozenset[str]) -> Callable[[Any, Scope], Any]:
    if kind == "select":
        member = str(parts[1])
        return lambda value, _: value.get(member) if type(value) is dict else fetch(value, member)
    if kind == "item":
        key = _compile(parts[1], bound)
        return lambda value, scope: fetch(value, key(scope))
    if kind == "slice":
        start, end = (closures.constant(None) if part is None else _compile(part, bound) for part in parts)
        return lambda value, scope: take_slice(value, start(scope), end(scope))
    name = str(parts[1])
    if name not in METHODS:
        raise unknown("method", name, METHODS)
    arguments = [_compile(argument, bound) for argument in present(parts[2].children)]
    call = METHODS[name].call(name, [closures.variable("."), *arguments], receiver=True)
    return lambda value, scope: call({**scope, ".": value})


def _call(name: str, arguments: list[Node], bound: frozenset[str]) -> Closure:
    if name in LOOPS and (len(arguments) != 1 or name not in FUNCTIONS):
        return _loop(name, arguments, bound)
    if name not in FUNCTIONS:
        raise unknown("function", name, [*FUNCTIONS, *LOOPS])
    if name == "date" and len(arguments) > 1:
        raise CompileError("date() with a layout or a zone is not supported: it reads RFC 3339 times and dates")
    if name == "jsonpath" and len(arguments) == 2 and arguments[1].data == "string":
        compile_jsonpath(_string(arguments[1].children[0]))
    return FUNCTIONS[name].call(name, [_compile(argument, bound) for argument in arguments])


def _loop(name: str, arguments: list[Node], bound: frozenset[str]) -> Closure:
    """A function whose second argument is evaluated for each item, which it knows as #."""
    if not 2 <= len(arguments) <= (3 if name in ("reduce", "sortBy") else 2):
        raise CompileError(f"{name}() takes a list and an expression, as in {name}(items, # > 1)")
    body = _compile(arguments[1], bound | {"#", "#index"} | ({"#acc"} if name == "reduce" else set()))
    source, *extras = (_compile(argument, bound) for argument in arguments[::2])
    cost, run = weight(arguments[1]), LOOPS[name]

    def results(scope: Scope, items: list[Any]) -> Iterator[Any]:
        inner = dict(scope)
        if name == "reduce":
            inner["#acc"] = extras[0](scope) if extras else items[0]
            yield inner["#acc"]
        for inner["#index"], inner["#"] in enumerate(items):
            spend(cost)
            if name != "reduce":
                yield body(inner)
            elif extras or inner["#index"]:
                inner["#acc"] = body(inner)
                yield inner["#acc"]

    def loop(scope: Scope) -> Any:
        items = source(scope)
        if type(items) is not list:
            raise mismatch(f"{name}()", items)
        return run(items, results(scope, items), *[extra(scope) for extra in extras if name == "sortBy"])

    return loop


def _number(token: str) -> int | float:
    digits = token.replace("_", "").lower()
    try:
        if digits.startswith(("0x", "0o", "0b")):
            number: int | float = int(digits, 0)
        else:
            number = int(digits) if digits.isdigit() else float(digits)
    except ValueError:
        raise CompileError(f"{token[:50]} is not a number") from None
    if number >= (INTEGER_BOUND if type(number) is int else math.inf):
        raise CompileError(f"the number {token[:50]} is too large")
    return number


def _string(token: str) -> str:
    return token[1:-1] if token.startswith("`") else unescape(token[1:-1])
