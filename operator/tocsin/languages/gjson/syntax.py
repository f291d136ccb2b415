"""Cuts a GJSON path into its parts. It follows Go's GJSON, oddities included, since manifests rely on them."""

import re
from collections.abc import Container
from dataclasses import dataclass
from itertools import pairwise

from tocsin.core.errors import CompileError
from tocsin.languages.gjson.values import MISSING, from_json

_STRING = r'"(?:\\.|[^"\\])*"'
_TOKEN = re.compile(rf"\\.|{_STRING}|.", re.DOTALL)
_KEY = re.compile(r"(?:\\.?|[^.|\\])*", re.DOTALL)
_ESCAPE = re.compile(r"\\(.?)", re.DOTALL)
_OPERATOR = re.compile(r"==|!=|!%|<=|>=|[<>=%]")
_NAME = re.compile(r"[^.|:]*")
_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")


@dataclass(frozen=True, slots=True)
class Query:
    """`#(path operator operand)`; with no operator it asks whether the path exists."""

    path: str
    operator: str
    operand: str
    every: bool


@dataclass(frozen=True, slots=True)
class Part:
    """The first part of a path. What follows it is `rest` after a dot, or `pipe` after a pipe."""

    key: str
    wild: bool = False
    query: Query | None = None
    rest: str | None = None
    pipe: str | None = None

    @property
    def index(self) -> int | None:
        return as_index(self.key)


def as_index(key: str) -> int | None:
    return int(key) if key.isascii() and key.isdigit() and len(key) < 19 else None


def first_part(path: str, modifiers: Container[str] = ()) -> Part:
    query, start = _query(path) if path.startswith(("#(", "#[")) else (None, 0)
    spelled = _leading(_KEY, path, start)
    end = start + len(spelled)
    key, wild = _ESCAPE.sub(r"\1", spelled), bool(set(_ESCAPE.sub("", spelled)) & {"*", "?"})
    if query is not None:
        key, wild = path[:end], False
    after = path[end + 1 :]
    if end == len(path):
        return Part(key, wild, query)
    # Before a modifier or a multipath a dot acts as a pipe, except where it maps over an array.
    begins_anew = after.startswith(("[", "{")) or (after.startswith("@") and modifier_name(after) in modifiers)
    if path[end] == "|" or (begins_anew and query is None and key != "#"):
        return Part(key, wild, query, pipe=after)
    return Part(key, wild, query, rest=after)


def modifier_name(path: str) -> str:
    return _leading(_NAME, path, 1)


def modifier_argument(text: str) -> tuple[str, str]:
    """The argument at the start of `text`, and what follows it."""
    if text.startswith(("{", "[", '"')):
        end = closing(text, 0)
    else:
        end = next((at for at, token in _outermost(text) if token == "|"), len(text))
    return text[:end], text[end:]


def selectors(path: str) -> tuple[list[tuple[str, str]], str]:
    """The (name, path) pairs of the multipath at the start of `path`, and what follows it."""
    end = closing(path, 0)
    inner = path[1 : end - 1]
    cuts = [-1, *(at for at, token in _outermost(inner) if token == ","), len(inner)]
    return [_selector(inner[start + 1 : stop]) for start, stop in pairwise(cuts)], path[end:]


def split_pipe(path: str) -> tuple[str, str | None]:
    """What follows `#.` is applied to each item as far as its first pipe, and from there to the whole result."""
    if path.startswith('{"'):  # After a quoted name GJSON finds no pipe, so all that follows is applied to each item.
        return path, None
    if path.startswith("{"):
        end = closing(path, 0)
        return (path[:end], path[end + 1 :]) if path[end : end + 1] == "|" else (path, None)
    at = 0
    while at < len(path):
        if path[at] == "|":
            if (at, "|") not in _outermost(path):
                raise CompileError(f"after #. a pipe cannot stand inside brackets: use a dot in {path!r}")
            return path[:at], path[at + 1 :]
        if path.startswith((".#(", ".#["), at):
            at = closing(path, at + 2)
        else:
            at += 3 if path.startswith(".#", at) else 2 if path[at] == "\\" else 1
    return path, None


def closing(text: str, start: int) -> int:
    """The position after the bracket or quote that closes the one at `start`."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token[0] == '"':
            break
        depth += (token[0] in _OPENERS) - (token[0] in _CLOSERS)
        if depth == 0:
            return token.end()
    raise CompileError(f"a bracket or quote is never closed in {text[start:]!r}")


def _leading(pattern: re.Pattern[str], text: str, start: int) -> str:
    found = pattern.match(text, start)
    return found[0] if found else ""


def _outermost(text: str) -> list[tuple[int, str]]:
    """The tokens that are inside no bracket, with their positions."""
    depth, tokens = 0, []
    for token in _TOKEN.finditer(text):
        depth += (token[0] in _OPENERS) - (token[0] in _CLOSERS)
        if depth == 0:
            tokens.append((token.start(), token[0]))
    return tokens


def _query(path: str) -> tuple[Query, int]:
    end = closing(path, 1)
    inner, every = path[2 : end - 1], path[end : end + 1] == "#"
    at = next((at for at, token in _outermost(inner) if token in ("!", "=", "<", ">", "%")), None)
    if at is None:
        return Query(inner.strip(), "", "", every), end
    operator = _leading(_OPERATOR, inner, at)
    if not operator:
        raise CompileError(f"{path[:end]!r} has no operator that a query knows: use ==, !=, <, <=, >, >=, % or !%")
    operand = inner[at + len(operator) :].strip()
    if len(operand) > 1 and operand[0] == operand[-1] == '"':
        unquoted = from_json(operand) if "\\" in operand else operand[1:-1]
        if unquoted is MISSING:
            raise CompileError(f"{operand} is not a JSON string: write a backslash as \\\\")
        operand = unquoted
    return Query(inner[:at].strip(), "=" if operator == "==" else operator, operand, every), end


def _selector(text: str) -> tuple[str, str]:
    for at, token in _outermost(text):
        if token == "@" and text[at - 1 : at] in (".", "|"):
            break  # A later colon starts a modifier's argument.
        if token == ":":
            name = from_json(text[:at]) if text.startswith('"') else MISSING
            return (name if isinstance(name, str) else text[:at]), text[at + 1 :]
    last = re.split(r"(?<!\\)[.|]", text)[-1]
    return ("_" if re.search(r"[\x00-\x1f\[\]{}()#|!]", last) else last), text
