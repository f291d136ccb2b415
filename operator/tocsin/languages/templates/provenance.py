"""Renders a template and tells the punctuation that its author wrote from what came out of an event.

Between actions that is plain to see. Text that `printf` or the like has joined carries a shadow: the same text, made by
the same functions, with a stand-in for each of the author's marks. Where the two differ, the author wrote it.
"""

import functools
import re
import secrets
from collections.abc import Callable, Iterator
from itertools import groupby, pairwise
from typing import Literal, NamedTuple, Self

from tocsin.core.errors import CompileError
from tocsin.core.event import Json
from tocsin.languages.templates.functions import FUNCTIONS, Function
from tocsin.languages.templates.internals import Token, TokenKind, lex
from tocsin.languages.templates.sandbox import respelled, sandboxed

_MARKS = ":/?#[]@!$&'()*+,;=%"
_PUNCTUATION = re.compile(f"[{re.escape(_MARKS)}]+")
# Control characters that are one byte long and no white space, so that functions treat them as they do the marks.
_STAND_INS = str.maketrans(_MARKS, "".join(map(chr, [*range(1, 9), *range(14, 25)])))
_DIRECTIVE_OR_TEXT = re.compile(r"(%[-+# 0-9.*\[\]]*[^%])|%(%)|([^%]+)", re.DOTALL)

_JOINERS = frozenset({"printf", "print", "println", "cat", "join"})
# These join too, when the text that they work on is the author's.
_FILLERS = frozenset({"replace", "regexReplaceAll", "regexReplaceAllLiteral"})
_STRINGS = (TokenKind.STRING, TokenKind.RAW_STRING)
_SILENT = (
    TokenKind.IF, TokenKind.ELSE, TokenKind.END, TokenKind.RANGE, TokenKind.WITH, TokenKind.DEFINE, TokenKind.BLOCK,
    TokenKind.TEMPLATE, TokenKind.BREAK, TokenKind.CONTINUE, TokenKind.COMMENT, TokenKind.DECLARE, TokenKind.ASSIGN,
)  # fmt: skip

# In the output, this and a letter start each piece. No event can guess it.
_FENCE = secrets.token_hex(16)

Origin = Literal["author", "event", "joined", "mixed"]
_ORIGINS: dict[str, Origin] = {"a": "author", "e": "event", "j": "joined", "m": "mixed"}


class Piece(NamedTuple):
    """Only punctuation counts as the author's. `joined` is an event's text that went through printf or the like.

    `mixed` is joined text that a function has changed past telling the two apart.
    """

    origin: Origin
    text: str


class _Literal(str):
    """A string in the template."""

    __slots__ = ()


class _Joined(str):
    __slots__ = ("first", "shadow")
    shadow: str | None
    # The length of the one argument that it starts with, or 0.
    first: int

    @classmethod
    def of(cls, text: str, shadow: str | None, first: int = 0) -> Self:
        joined = cls(text)
        joined.shadow, joined.first = shadow, first
        return joined


def compile_pieces(text: str) -> Callable[[Json], list[Piece]]:
    """The result takes `.Input`, and raises EvaluationError only."""
    tokens = list(lex(text))
    names = {token.value for token in tokens if token.kind is TokenKind.IDENTIFIER} & FUNCTIONS.keys()
    joins = bool(names & (_JOINERS | _FILLERS))
    own = {name: _traced(name) for name in names} | {"_literal": _literal, "_fenced": _fenced} if joins else {}
    try:
        render = sandboxed(respelled(text, _respellings(tokens, joins)), own)
    except CompileError:
        raise CompileError("the template is too long, or nested too deeply, to write a URL") from None

    def pieces(subject: Json) -> list[Piece]:
        parts = f"e{render(subject)}".split(_FENCE)
        return [Piece(_ORIGINS.get(part[0], "event"), part[1:]) for part in parts if len(part) > 1]

    return pieces


def _respellings(tokens: list[Token], joins: bool) -> Iterator[tuple[Token, str]]:
    action: list[TokenKind] = []
    for token, following in pairwise(token for token in tokens if token.kind is not TokenKind.SPACE):
        if token.kind is TokenKind.TEXT:
            # The line breaks of a YAML block are no part of a URL.
            yield token, _PUNCTUATION.sub(rf"{_FENCE}a\g<0>{_FENCE}e", re.sub(r"[\r\n]", "", token.value))
        elif token.kind in (TokenKind.LEFT_DELIMITER, TokenKind.RIGHT_DELIMITER):
            action = []
        elif joins:
            is_name = action in ([TokenKind.DEFINE], [TokenKind.BLOCK], [TokenKind.TEMPLATE])
            spelled = f"(_literal {token.value})" if token.kind in _STRINGS and not is_name else token.value
            action.append(token.kind)
            prints = following.kind is TokenKind.RIGHT_DELIMITER and not any(kind in _SILENT for kind in action)
            yield token, f"{spelled} | _fenced" if prints else spelled


def _literal(text: str) -> str:
    return _Literal(text)


def _fenced(value: object) -> object:
    if not isinstance(value, _Joined):
        return value
    if (shadow := value.shadow) is None:
        return f"{_FENCE}m{value}{_FENCE}e"
    runs = groupby(range(len(value)), key=lambda at: ("j" if value[at] == shadow[at] else "a", at < value.first))
    return "".join(_FENCE + origin + "".join(value[at] for at in run) for (origin, _), run in runs) + f"{_FENCE}e"


def _traced(name: str) -> Function:
    function = FUNCTIONS[name]

    @functools.wraps(function)
    def call(*arguments: object) -> object:
        result = function(*arguments)
        if type(result) is not str:
            return result
        subject = arguments[-1 if name == "replace" else 1] if name in _FILLERS else None
        joined = [part for part in _leaves(arguments) if isinstance(part, _Joined)]
        if not (name in _JOINERS or joined or isinstance(subject, _Literal)):
            return result
        # A literal may be text to add, or a pattern that has to match an event's own text.
        for with_literals in (True, False) if all(part.shadow is not None for part in joined) else ():
            shadows = [_shadow(part, with_literals or part is subject) for part in arguments]
            if name == "printf" and isinstance(arguments[0], _Literal):
                shadows[0] = _DIRECTIVE_OR_TEXT.sub(_layout_shadow, arguments[0])
            if _fits(result, shadow := function(*shadows)):
                return _Joined.of(result, shadow, _first_length(result, arguments))
        return _Joined.of(result, None)

    return call


def _first_length(result: str, arguments: tuple[object, ...]) -> int:
    """Two texts of an event may be joined with no mark between them, and only the first can start a URL."""
    first = next((part for part in _leaves(arguments) if isinstance(part, str) and type(part) is not _Literal), "")
    if isinstance(first, _Joined):
        return first.first
    return len(first) if result.startswith(first) else 0


def _leaves(arguments: tuple[object, ...]) -> Iterator[object]:
    for argument in arguments:
        yield from argument if isinstance(argument, list) else (argument,)


def _shadow(value: object, with_literals: bool) -> object:
    if isinstance(value, list):
        return [item if isinstance(item, list) else _shadow(item, with_literals) for item in value]
    if isinstance(value, _Joined):
        return value.shadow
    return value.translate(_STAND_INS) if with_literals and isinstance(value, _Literal) else value


def _layout_shadow(part: re.Match[str]) -> str:
    return part[1] or (part[2] or part[3]).translate(_STAND_INS)


def _fits(text: str, shadow: str) -> bool:
    return len(text) == len(shadow) and text.translate(_STAND_INS) == shadow.translate(_STAND_INS)
