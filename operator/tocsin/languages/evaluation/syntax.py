"""Parsing, as the three expression languages share it. A language brings its grammar and compiles the tree."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from typing import Any

from pydantic import AfterValidator, GetJsonSchemaHandler
from pydantic_core import CoreSchema

from tocsin.core.errors import CompileError

MAX_LENGTH = 100_000
MAX_NESTING = 100

# A lark.Tree: `data` names the rule, and `children` holds trees, tokens (strings) and None for what is absent.
Node = Any

_ESCAPE = re.compile(r"\\([xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-3][0-7]{2}|.?)", re.DOTALL)
_ESCAPED = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_deadline = ContextVar("deadline", default=float("inf"))


class OutOfTime(Exception):
    """Not a ValueError, so it ends the whole validation."""


@contextmanager
def compiling_within(seconds: float) -> Iterator[None]:
    """Once the time is up, the next field to be compiled raises OutOfTime."""
    token = _deadline.set(time.monotonic() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


@dataclass(frozen=True, slots=True)
class WrittenIn(AfterValidator):
    """A validator that also names its field's language in the schema, for the console's forms. No CRD keeps that."""

    language: str

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return handler(schema) | {"x-language": self.language}


def compiled_by(compile_text: Callable[[str], object], language: str = "") -> AfterValidator:
    """A field validator that refuses text which does not compile."""

    def check(text: str) -> str:
        if time.monotonic() > _deadline.get():
            raise OutOfTime
        compile_text(text)
        return text

    return WrittenIn(check, language) if language else AfterValidator(check)


@cache
def _parser(grammar: str) -> Any:
    from lark import Lark

    return Lark(grammar, parser="lalr")


def parse(grammar: str, text: str) -> Node:
    from lark import UnexpectedInput, UnexpectedToken

    if len(text) > MAX_LENGTH:
        raise CompileError(f"the expression is longer than {MAX_LENGTH:,} characters")
    if not text.strip():
        raise CompileError("the expression is empty")
    try:
        tree = _parser(grammar).parse(text)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise CompileError("the expression ends too soon: a value or a closing bracket is missing") from None
        place = f"line {error.line}, column {error.column}" if "\n" in text.strip() else f"column {error.column}"
        raise CompileError(f"unexpected {text[error.pos_in_stream :][:12]!r} at {place}") from None
    level = [tree]
    for _ in range(MAX_NESTING):
        level = [child for node in level for child in node.children if hasattr(child, "children")]
        if not level:
            return tree
    raise CompileError(f"the expression is nested more than {MAX_NESTING} levels deep")


def present(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node is not None]


def weight(tree: Node) -> int:
    """The steps that one evaluation of a tree is charged."""
    return sum(1 for _ in tree.iter_subtrees())


def unknown(what: str, name: str, known: Iterable[str]) -> CompileError:
    names = sorted(known)
    if nearest := get_close_matches(name, names, n=1):
        return CompileError(f"unknown {what} '{name}': did you mean '{nearest[0]}'?")
    return CompileError(f"unknown {what} '{name}'" + (f": use {', '.join(names)}" if 0 < len(names) < 10 else ""))


def unescape(body: str, *, as_bytes: bool = False) -> str:
    """Replace the backslash escapes of a string literal. With `as_bytes`, each character of the result is one byte."""

    def replace(match: re.Match[str]) -> str:
        escape = match[1]
        if escape in _ESCAPED:
            return _ESCAPED[escape]
        if len(escape) < 3:
            raise CompileError(f"unknown escape \\{escape} in a string: write a backslash as \\\\")
        code = int(escape, 8) if escape[0].isdigit() else int(escape[1:], 16)
        if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF or (as_bytes and escape[0] in "uU"):
            raise CompileError(f"the escape \\{escape} is not allowed here")
        return chr(code)

    return _ESCAPE.sub(replace, body.encode(errors="replace").decode("latin-1") if as_bytes else body)
