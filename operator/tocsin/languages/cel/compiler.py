"""The step from CEL's tree to closures."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from operator import itemgetter
from typing import Any

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.languages.cel import extensions, functions
from tocsin.languages.cel.extensions import index_or_chain, maybe_index, sorted_by
from tocsin.languages.cel.functions import time_zone
from tocsin.languages.cel.grammar import dotted_name, literal_of
from tocsin.languages.cel.values import (
    ABSENT,
    COMPARISONS,
    OPERATORS,
    TYPES,
    Optional,
    as_number,
    negate,
    to_json,
)
from tocsin.languages.evaluation import closures
from tocsin.languages.evaluation.closures import Closure, Scope, kind_of, spend, truth
from tocsin.languages.evaluation.patterns import compile_pattern
from tocsin.languages.evaluation.syntax import Node, present, unknown, weight

# From many values of `data` to the result for each, lazily. It gives null, or raises, where it cannot tell.
OverData = Callable[[Iterable[Any]], Iterable[Any]]

FUNCTIONS, METHODS = functions.FUNCTIONS | extensions.FUNCTIONS, functions.METHODS | extensions.METHODS

_MACROS = {"all": (2,), "exists": (2,), "exists_one": (2,), "filter": (2,), "map": (2, 3), "sortBy": (2,)}
_MACROS |= {"optMap": (2,), "optFlatMap": (2,)}
_FALLBACKS = ("or", "orValue")
_LIBRARIES = ("math", "strings", "geo", "lists", "optional")
_TESTS = ("has", "all", "exists", "exists_one", "contains", "startsWith", "endsWith", "matches", "hasValue")
_LEFT_OUT_LIBRARIES = ("cel", "base64", "sets", "regex", "proto")


class Compiler:
    """Compiles one expression, and notes what it reads."""

    def __init__(self, names: frozenset[str]) -> None:
        self._names = names
        self._loop_variables: list[str] = []
        self.reads: dict[str, frozenset[str] | None] = {}

    def whole(self, tree: Node) -> Closure:
        root = self._compile(tree)
        if self._path(tree):
            # A part of an event is plain JSON already, and copying it would cost time and memory.
            return closures.metered(root, lambda value: value if type(value) in (dict, list) else to_json(value))
        return closures.metered(root, to_json)

    def over_data(self, tree: Node) -> OverData | None:
        """For the commonest expressions: a field of `data`, or its comparison with a constant."""
        if (path := self._path(tree)) and path[0] == "data":
            return partial(_read_each, [itemgetter(member) for member in path[1:]])
        if tree.data != "binary":
            return None
        left, symbol, right = present(tree.children)
        fixed, read = literal_of(right), self.over_data(left) if self._path(left) else None
        if not read or symbol not in COMPARISONS or type(fixed) not in (int, float, str):
            return None
        direct, alike = COMPARISONS[symbol], _alike(fixed)
        return lambda data: (direct(each, fixed) if type(each) in alike else None for each in read(data))

    def _compile(self, node: Node) -> Closure:
        if (value := literal_of(node)) is not ABSENT:
            return closures.constant(value)
        if path := self._path(node):
            self._note(*path[:2])
            return _read(path)
        if (dotted := dotted_name(node)) in TYPES:
            return closures.constant(TYPES[dotted])
        parts = present(node.children)
        match node.data:
            case "name":
                raise unknown("name", parts[0], [*self._names, *self._loop_variables])
            case "select":
                return closures.binary(index_or_chain, self._compile(parts[0]), closures.constant(parts[1].strip("`")))
            case "item":
                return closures.binary(
                    index_or_chain, self._container(parts[0], literal_of(parts[1])), self._compile(parts[1])
                )
            case "maybe_select":
                member = parts[1].strip("`")
                return closures.binary(maybe_index, self._container(parts[0], member), closures.constant(member))
            case "maybe_item":
                return closures.binary(
                    maybe_index, self._container(parts[0], literal_of(parts[1])), self._compile(parts[1])
                )
            case "if_present":
                return self._compile(parts[0])
            case "choice":
                return closures.choice(*self._each(parts))
            case "either" | "both":
                return _logic(node.data == "either", self._each(parts))
            case "invert":
                return closures.unary(lambda operand: not truth("!", operand), self._compile(parts[0]))
            case "negative":
                return closures.unary(negate, self._compile(parts[1]))
            case "binary":
                return self._binary(*parts)
            case "list":
                return self._elements(parts, 1)
            case "map":
                return closures.unary(_build_map, self._elements(parts, 2))
            case "call":
                return self._call(str(parts[0]), present(parts[1].children))
            case "method":
                return self._method(parts[0], str(parts[1]), present(parts[2].children))
        raise CompileError("protobuf messages are not supported: write a map, as in {'field': 1}")

    def _each(self, nodes: Iterable[Node]) -> list[Closure]:
        return [self._compile(node) for node in nodes]

    def _elements(self, nodes: list[Node], width: int) -> Closure:
        """A list's items, or a map's keys and values. One marked with ? is left out if its optional has no value."""
        every = closures.list_of(self._each(nodes))
        marked = [place for place in range(0, len(nodes), width) if nodes[place].data == "if_present"]

        def those_present(values: list[Any]) -> list[Any]:
            for place in reversed(marked):
                values[place + width - 1] = value = _unwrapped("?", values[place + width - 1])
                if value is ABSENT:
                    del values[place : place + width]
            return values

        return closures.unary(those_present, every) if marked else every

    def _is_variable(self, name: str) -> bool:
        return name in self._names or name in self._loop_variables

    def _path(self, node: Node) -> tuple[str, ...] | None:
        """A variable and the constant members that follow it, as in data.body["a-b"]."""
        if node.data == "name":
            return (str(node.children[0]),) if self._is_variable(node.children[0]) else None
        if node.data not in ("select", "item"):
            return None
        member = node.children[1].strip("`") if node.data == "select" else literal_of(node.children[1])
        # Text that holds a number may also be a list's index, which is left to the general case.
        if type(member) is str and as_number(member) is None and (path := self._path(node.children[0])):
            return (*path, member)
        return None

    def _note(self, name: str, member: str | None = None) -> None:
        if name not in self._loop_variables:
            members = self.reads.get(name, frozenset())
            self.reads[name] = None if member is None or members is None else members | {member}

    def _container(self, node: Node, member: Any) -> Closure:
        """Compile what `member` is looked for in."""
        if type(member) is str and (path := self._path(node)) and len(path) == 1:
            self._note(path[0], member)
            return _read(path)
        return self._compile(node)

    def _binary(self, left_node: Node, symbol: str, right_node: Node) -> Closure:
        left, general = self._compile(left_node), OPERATORS[symbol]
        if symbol == "in":
            return closures.binary(general, left, self._container(right_node, literal_of(left_node)))
        fixed = literal_of(right_node)
        if symbol not in COMPARISONS or type(fixed) not in (int, float, str):
            return closures.binary(general, left, self._compile(right_node))
        direct, alike = COMPARISONS[symbol], _alike(fixed)

        def compare(scope: Scope) -> Any:
            value = left(scope)
            return direct(value, fixed) if type(value) in alike else general(value, fixed)

        return compare

    def _call(self, name: str, arguments: list[Node]) -> Closure:
        if name == "has":
            if len(arguments) != 1 or arguments[0].data != "select":
                raise CompileError('has() takes one field, as in has(data.name); for other keys write "a-b" in data')
            container, member = arguments[0].children[0], arguments[0].children[1].strip("`")
            return closures.binary(_has, self._container(container, member), closures.constant(member))
        if name not in FUNCTIONS:
            if name in METHODS or name in _MACROS:
                raise CompileError(f"{name} is a method: write VALUE.{name}(...)")
            if f"math.{name}" in FUNCTIONS:
                raise CompileError(f"unknown function '{name}': did you mean 'math.{name}'?")
            raise unknown("function", name, [*FUNCTIONS, "has"])
        call = FUNCTIONS[name].call(name, self._each(arguments))
        _check_last_argument(name, arguments[1:])
        if name in ("timestamp", "duration") and literal_of(arguments[0]) is not ABSENT:
            try:
                return closures.constant(closures.metered(call)({}))
            except EvaluationError as error:
                raise CompileError(str(error)) from None
        return call

    def _method(self, receiver: Node, name: str, arguments: list[Node]) -> Closure:
        if (space := dotted_name(receiver)) in _LIBRARIES and not self._is_variable(space):
            return self._call(f"{space}.{name}", arguments)
        if space in _LEFT_OUT_LIBRARIES and not self._is_variable(space):
            raise CompileError(f"{space}.{name}() is not supported")
        if name in _MACROS:
            return self._macro(receiver, name, arguments)
        if name in _FALLBACKS:
            if len(arguments) != 1:
                raise CompileError(f"{name}() takes one argument, as in data.?limit.orValue(15)")
            return _fallback(name, self._compile(receiver), self._compile(arguments[0]))
        if name not in METHODS:
            raise unknown("method", name, [*METHODS, *_MACROS, *_FALLBACKS])
        call = METHODS[name].call(name, self._each([receiver, *arguments]), receiver=True)
        _check_last_argument(name, arguments)
        return call

    def _macro(self, receiver: Node, name: str, arguments: list[Node]) -> Closure:
        if len(arguments) not in _MACROS[name] or arguments[0].data != "name" or literal_of(arguments[0]) is not ABSENT:
            raise CompileError(f"{name}() takes one variable and an expression, as in items.{name}(x, x > 1)")
        source, variable = self._compile(receiver), str(arguments[0].children[0])
        self._loop_variables.append(variable)
        bodies = self._each(arguments[1:])
        self._loop_variables.pop()
        # Only what is read is copied, since a scope may compute its values on demand.
        outer = [*self.reads, *self._loop_variables]
        cost = sum(map(weight, arguments))

        def rounds(scope: Scope) -> Iterator[Scope]:
            items = source(scope)
            if name.startswith("opt"):
                items = [] if (value := _unwrapped(f"{name}()", items)) is ABSENT else [value]
            if type(items) is not list and not isinstance(items, Mapping):
                raise closures.mismatch(f"{name}()", items)
            inner = {known: scope[known] for known in outer if known in scope}
            for inner[variable] in items:
                spend(cost)
                yield inner

        return _comprehension(name, variable, rounds, bodies)


def is_test(node: Node) -> bool:
    if node.data == "binary":
        return node.children[1] in (*COMPARISONS, "in")
    if node.data in ("call", "method"):
        return node.children[-2] in _TESTS
    return node.data in ("either", "both", "invert")


def _comprehension(
    name: str, variable: str, rounds: Callable[[Scope], Iterator[Scope]], bodies: Sequence[Closure]
) -> Closure:
    test, label = bodies[0], f"{name}()"
    if name == "exists_one":
        return lambda scope: sum(truth(label, test(inner)) for inner in rounds(scope)) == 1
    if name == "map" and len(bodies) == 1:
        return lambda scope: [test(inner) for inner in rounds(scope)]
    if name == "sortBy":

        def in_order(scope: Scope) -> list[Any]:
            pairs = [(inner[variable], test(inner)) for inner in rounds(scope)]
            return sorted_by([item for item, _ in pairs], [key for _, key in pairs])

        return in_order
    if name in ("optMap", "optFlatMap"):
        unwrap = closures.anything if name == "optMap" else lambda value: _unwrapped(label, value)
        return lambda scope: Optional(next((unwrap(test(inner)) for inner in rounds(scope)), ABSENT))
    if name in ("map", "filter"):
        keep = bodies[1] if name == "map" else closures.variable(variable)
        return lambda scope: [keep(inner) for inner in rounds(scope) if truth(label, test(inner))]
    decisive = name == "exists"

    def quantify(scope: Scope) -> bool:
        failure = None
        for inner in rounds(scope):
            try:
                if truth(label, test(inner)) is decisive:
                    return decisive
            except EvaluationError as error:
                failure = failure or str(error)
        if failure:
            raise EvaluationError(failure)
        return not decisive

    return quantify


def _unwrapped(operation: str, optional: Any) -> Any:
    if type(optional) is not Optional:
        raise EvaluationError(f"{operation} needs an optional value, as from data.?name, not {kind_of(optional)}")
    return optional.value


def _fallback(name: str, first: Closure, otherwise: Closure) -> Closure:
    def run(scope: Scope) -> Any:
        value = _unwrapped(f"{name}()", optional := first(scope))
        return otherwise(scope) if value is ABSENT else optional if name == "or" else value

    return run


def _logic(decisive: bool, operands: Sequence[Closure]) -> Closure:
    """An operand that decides the result wins over one that fails, in whichever order they stand."""
    symbol, neutral = "||" if decisive else "&&", not decisive

    def run(scope: Scope) -> bool:
        failure = None
        for operand in operands:
            try:
                value = operand(scope)
                if value is not neutral:
                    return truth(symbol, value)
            except EvaluationError as error:
                failure = failure or str(error)
        if failure:
            raise EvaluationError(failure)
        return neutral

    return run


def _alike(constant: object) -> frozenset[type]:
    """The types that Python compares with it as CEL does."""
    return frozenset({str}) if type(constant) is str else closures.NUMBERS


def _read_each(getters: list[Callable[[Any], Any]], values: Iterable[Any]) -> Iterable[Any]:
    for get in getters:
        values = map(get, values)
    return values


def _read(path: tuple[str, ...]) -> Closure:
    def read(scope: Scope) -> Any:
        value: Any = scope
        try:
            for member in path:
                value = value[member]
        except KeyError:
            raise EvaluationError(f"{_path_to(member, path)} is missing{_in_another_case(member, value)}") from None
        except TypeError:
            raise EvaluationError(
                f"{_path_to(member, path)} is missing: a value of type {kind_of(value)} has no fields"
            ) from None
        return value

    return read


def _in_another_case(member: str, container: Any) -> str:
    """As when a spreadsheet's header has Limit for limit."""
    for spelling in (member.capitalize(), member.upper(), member.lower()) if type(container) is dict else ():
        if spelling in container:
            return f": the field is spelled {spelling}"
    return ""


def _path_to(member: str, path: tuple[str, ...]) -> str:
    return ".".join(path[: path.index(member) + 1] if path.count(member) == 1 else path)


def _has(container: Any, member: str) -> bool:
    if type(container) is dict or isinstance(container, Mapping):
        return member in container
    if type(container) is Optional:
        return maybe_index(container, member).value is not ABSENT
    raise closures.mismatch("has()", container)


def _build_map(keys_and_values: list[Any]) -> dict[Any, Any]:
    entries = {}
    for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
        if type(key) not in (str, int, bool) and not (type(key) is float and key.is_integer()):
            raise EvaluationError(f"a map's key cannot be of type {kind_of(key)}")
        if key in entries:
            raise EvaluationError(f"a map has the key {str(key)[:80]} twice")
        entries[int(key) if type(key) is float else key] = value
    return entries


def _check_last_argument(name: str, arguments: list[Node]) -> None:
    """Find a wrong pattern or time zone now, if it is written out."""
    if not arguments or type(text := literal_of(arguments[-1])) is not str:
        return
    if name == "matches":
        compile_pattern(text)
    elif name.startswith("get") or (name == "parseTime" and len(arguments) == 2):
        try:
            time_zone(text)
        except ValueError as error:
            raise CompileError(str(error)) from None
