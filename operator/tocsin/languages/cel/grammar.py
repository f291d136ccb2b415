"""CEL's grammar, and the values and names that its tree spells out."""

import math
from typing import Any

from tocsin.core.errors import CompileError
from tocsin.languages.cel.values import (
    ABSENT,
    INTEGER_BOUND,
    as_number,
)
from tocsin.languages.evaluation import closures
from tocsin.languages.evaluation.syntax import Node, unescape

GRAMMAR = r"""
?start: either | either "?" either ":" start -> choice
?either: both ("||" both)*
?both: relation ("&&" relation)*
?relation: sum | relation (COMPARE | IN) sum -> binary
?sum: product | sum (PLUS | MINUS) product -> binary
?product: unary | product TIMES unary -> binary
?unary: member | "!" unary -> invert | MINUS unary -> negative
?member: primary
    | member "." (NAME | QUOTED_NAME) -> select
    | member "." NAME "(" arguments ")" -> method
    | member "[" start "]" -> item
    | member "." "?" (NAME | QUOTED_NAME) -> maybe_select
    | member "[" "?" start "]" -> maybe_item
    | member "{" [NAME ":" start ("," NAME ":" start)*] "}" -> message
?primary: "."? NAME -> name
    | "."? NAME "(" arguments ")" -> call
    | "(" start ")"
    | "[" [element ("," element)* ","?] "]" -> list
    | "{" [element ":" start ("," element ":" start)* ","?] "}" -> map
    | (NUMBER | STRING) -> literal
?element: start | "?" start -> if_present
arguments: [start ("," start)*]
COMPARE: "<=" | ">=" | "==" | "!=" | "<" | ">"
IN: /in\b/
PLUS: "+"
MINUS: "-"
TIMES: "*" | "/" | "%"
NAME: /[A-Za-z_][A-Za-z0-9_]*/
QUOTED_NAME: /`[A-Za-z0-9_.\/ -]+`/
NUMBER.2: /0[xX][0-9a-fA-F]+[uU]?|[0-9]*\.[0-9]+([eE][+-]?[0-9]+)?|[0-9]+([eE][+-]?[0-9]+|[uU])?/
STRING.2: /([bB]?[rR]|[rR][bB])("{3}[\s\S]*?"{3}|'{3}[\s\S]*?'{3}|"[^"\n\r]*"|'[^'\n\r]*')/
    | /[bB]?("{3}(\\.|[^\\])*?"{3}|'{3}(\\.|[^\\])*?'{3}|"(\\.|[^"\\\n\r])*"|'(\\.|[^'\\\n\r])*')/
%ignore /[ \t\r\n\f]+/
%ignore /\/\/[^\n]*/
"""

_KEYWORDS = {"true": True, "false": False, "null": None}


def dotted_name(node: Node) -> str:
    if node.data == "select":
        return f"{dotted_name(node.children[0])}.{node.children[1]}"
    return str(node.children[0]) if node.data == "name" else ""


def literal_of(node: Node) -> Any:
    """The value that a node spells out, or ABSENT."""
    if node.data == "name":
        return _KEYWORDS.get(node.children[0], ABSENT)
    if node.data == "negative" and type(number := literal_of(node.children[1])) in closures.NUMBERS:
        return -number
    if node.data != "literal":
        return ABSENT
    token = node.children[0]
    return _number(token.lower().removesuffix("u")) if token.type == "NUMBER" else _string(str(token))


def _number(text: str) -> int | float:
    number = int(text, 16) if text.startswith("0x") else as_number(text)
    if number is None or abs(number) >= (INTEGER_BOUND if type(number) is int else math.inf):
        raise CompileError(f"the number {text[:50]} is too large")
    return number


def _string(token: str) -> str | bytes:
    quoted = token.lstrip("bBrR")
    prefix = token[: -len(quoted)].lower()
    body = quoted[3:-3] if quoted.startswith(quoted[0] * 3) else quoted[1:-1]
    if "b" in prefix:
        return body.encode(errors="replace") if "r" in prefix else unescape(body, as_bytes=True).encode("latin-1")
    return body if "r" in prefix else unescape(body)
