"""Most templates are text and plain pipelines. Those are compiled to closures, at a tenth of the interpreter's cost.

The closures give up on anything out of the ordinary, errors included. gotpl then has the last word.
"""

import re
from collections.abc import Callable, Mapping

from tocsin.core.event import Json
from tocsin.languages.templates.functions import Function
from tocsin.languages.templates.internals import accepts, nodes, parse

_Value = Callable[[Json], object]

_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,17})")


class NotPlain(Exception):
    """The template, or a value that it met, needs the interpreter."""


def compile_plain(text: str, functions: Mapping[str, Function]) -> Callable[[Json], str]:
    """The result takes the template's dot."""
    parts = [_part(node, functions) for node in parse(text, functions={*functions, "and", "or"}).nodes]
    return parts[0] if len(parts) == 1 else lambda dot: "".join([part(dot) for part in parts])


def _part(node: object, functions: Mapping[str, Function]) -> Callable[[Json], str]:
    if isinstance(node, nodes.TextNode):
        return lambda _dot: node.text
    if not isinstance(node, nodes.ActionNode):
        raise NotPlain
    pipeline = _pipeline(node.pipeline, functions)

    def printed(dot: Json) -> str:
        if type(value := pipeline(dot)) not in (str, int):
            raise NotPlain
        return str(value)

    return printed


def _pipeline(pipeline: nodes.PipeNode, functions: Mapping[str, Function]) -> _Value:
    piped: list[_Value] = []
    for command in pipeline.commands:
        first, *rest = command.arguments
        if isinstance(first, nodes.IdentifierNode) and first.name in functions:
            piped = [_call(functions[first.name], [_term(term, functions) for term in rest] + piped)]
        elif rest or piped:
            raise NotPlain
        else:
            piped = [_term(first, functions)]
    if pipeline.declarations or not piped:
        raise NotPlain
    return piped[0]


def _term(term: object, functions: Mapping[str, Function]) -> _Value:
    match term:
        case nodes.FieldNode():
            return _field(term.fields)
        case nodes.StringNode() | nodes.BoolNode():
            constant: object = term.value
        case nodes.NumberNode() if _DECIMAL.fullmatch(term.text):
            constant = int(term.text)
        case nodes.ParenthesizedNode(fields=()):
            return _pipeline(term.pipeline, functions)
        case _:
            raise NotPlain
    return lambda _dot: constant


def _field(names: tuple[str, ...]) -> _Value:
    *parents, last = names

    def read(value: Json) -> object:
        for name in parents:
            value = value[name]
        return value.get(last)

    return read


def _call(function: Function, terms: list[_Value]) -> _Value:
    accepted: set[tuple[type, ...]] = set()

    def call(dot: Json) -> object:
        arguments = [term(dot) for term in terms]
        if (types := tuple(map(type, arguments))) not in accepted:
            if not accepts(function, arguments):
                raise NotPlain
            accepted.add(types)
        return function(*arguments)

    return call
