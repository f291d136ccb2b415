"""The parts of gotpl that it does not call public. Only this file imports them, and a test pins what we rely on."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from gotpl.funcs.sprig.numeric import round_number
from gotpl.funcs.sprig.reflect import kind_is, type_is
from gotpl.parse import nodes
from gotpl.parse.lexer import lex
from gotpl.parse.parser import parse
from gotpl.parse.tokens import Token, TokenKind
from gotpl.runtime.callables import call_spec
from gotpl.runtime.gofmt import sprintf
from gotpl.runtime.sync_vm import _builtin_functions
from gotpl.runtime.values import INVALID, UNTYPED_NIL

__all__ = [
    "INVALID", "UNTYPED_NIL", "Token", "TokenKind", "accepts", "go_functions", "kind_is", "lex", "nodes", "parse",
    "round_number", "sprintf", "type_is",
]  # fmt: skip


def go_functions() -> Mapping[str, Callable[..., Any]]:
    """Those of text/template itself, except `and` and `or`, which gotpl's interpreter carries out."""
    return _builtin_functions("go")


def accepts(function: Callable[..., Any], arguments: Sequence[object]) -> bool:
    """Whether gotpl would pass these arguments on, by their number and types."""
    spec = call_spec(function)
    return not spec or not (spec.arity_error("", len(arguments)) or spec.type_error("", arguments))
