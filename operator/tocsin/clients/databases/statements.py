"""The :names in a statement. A colon in a string, a quoted name, a comment or a ::cast is none."""

import re
from functools import lru_cache
from itertools import pairwise

_OTHER_PARTS = r"""|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/|\$(\w*)\$.*?\$\1\$|::+|(?<![\w\]]):(?P<name>[A-Za-z_]\w*)|:"""
_ESCAPING_STRING = r"'(?:[^'\\]|\\.)*'"
_STANDARD = re.compile(rf"\b[Ee]{_ESCAPING_STRING}|'[^']*'{_OTHER_PARTS}", re.DOTALL)
_MYSQL = re.compile(_ESCAPING_STRING + _OTHER_PARTS, re.DOTALL)
_QUERIES = ("select", "values", "table")
_WRITES = ("insert", "update", "delete", "merge", "replace")


@lru_cache(maxsize=256)
def names_in(statement: str) -> frozenset[str]:
    """The database is not known yet, so a backslash and a quote within a word are read as MySQL reads them."""
    syntax = _MYSQL if re.search(r"\\'\w", statement) else _STANDARD
    return frozenset(part["name"] for part in syntax.finditer(statement) if part["name"])


@lru_cache(maxsize=256)
def for_sqlalchemy(statement: str, is_mysql: bool) -> str:
    """SQLAlchemy would take a colon in a string for a name, and miss the name in :cursor::timestamptz."""

    def respelled(part: re.Match[str]) -> str:
        return f":{part['name']} " if part["name"] else part[0].replace(":", "\\:")

    return (_MYSQL if is_mysql else _STANDARD).sub(respelled, statement)


def _blanked(statement: str) -> str:
    """Of the same length and in lower case, without the text of its strings, quoted names and comments."""
    blanked = _STANDARD.sub(lambda part: (" " if part[0][0] in "-/" else "_") * len(part[0]), statement)
    return "".join(each.lower() if each.isascii() else "_" for each in blanked)


def _outermost(statement: str) -> list[tuple[str, int]]:
    """The words and commas outside all brackets, and a ( for each pair of those, with where each begins."""
    found, depth = [], 0
    for token in re.finditer(r"\w+|[(),]", _blanked(statement)):
        if not depth:
            found.append((token[0], token.start()))
        depth += (token[0] == "(") - (token[0] == ")")
    return found


def _main_part(statement: str) -> list[tuple[str, int]]:
    """What follows the `with` clause, if there is one."""
    tokens = _outermost(statement)
    if not tokens or tokens[0][0] != "with":
        return tokens
    for place, ((before, _), (word, _)) in enumerate(pairwise(tokens), 1):
        if word == before == "(" or (word in (*_QUERIES, *_WRITES) and before not in ("with", "recursive", ",")):
            return tokens[place:]
    return []


@lru_cache(maxsize=256)
def gives_rows(statement: str) -> bool:
    """Whether it is a query, or has a `returning` clause of its own."""
    verb, *words = [word for word, _ in _main_part(statement)] or [""]
    return "into" not in words if verb in ("(", *_QUERIES) else verb in _WRITES and "returning" in words


@lru_cache(maxsize=256)
def as_subquery(statement: str) -> tuple[str, str] | None:
    """For PostgreSQL: what a `select` must begin with, and what can stand in its `from` for this statement's rows."""
    blanked = _blanked(statement).rstrip("; \t\r\n")
    if ";" in blanked or not gives_rows(statement):
        return None
    whole = statement[: len(blanked)]
    if not set(_WRITES).intersection(re.findall(r"\w+", blanked)) - {"replace"}:
        return "", f"({whole})"
    # What writes can stand only in the outermost `with` clause.
    start = _main_part(statement)[0][1]
    earlier = f"{whole[:start]}," if blanked[:start].strip() else "with"
    return f"{earlier} tocsin_given as ({whole[start:]}) ", "tocsin_given"
