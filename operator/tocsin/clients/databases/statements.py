"""The :names in a statement. A colon in a string, a quoted name, a comment or a ::cast is none."""

import re
from functools import lru_cache

_OTHER_PARTS = r"""|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/|\$(\w*)\$.*?\$\1\$|::+|(?<![\w\]]):(?P<name>[A-Za-z_]\w*)|:"""
_ESCAPING_STRING = r"'(?:[^'\\]|\\.)*'"
_STANDARD = re.compile(rf"\b[Ee]{_ESCAPING_STRING}|'[^']*'{_OTHER_PARTS}", re.DOTALL)
_MYSQL = re.compile(_ESCAPING_STRING + _OTHER_PARTS, re.DOTALL)
_VERBS = ("select", "insert", "update", "delete", "merge", "replace")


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


@lru_cache(maxsize=256)
def gives_rows(statement: str) -> bool:
    """Whether it is a query, or has a `returning` clause of its own."""
    outermost, nested = _STANDARD.sub(" ", statement).lower(), 1
    while nested:
        outermost, nested = re.subn(r"\([^()]*\)", " ", outermost)
    words = re.findall(r"\w+", outermost)
    if not words or words[0] not in ("with", *_VERBS):
        return False
    verb = next((word for word in words if word in _VERBS), "")
    return "into" not in words if verb == "select" else "returning" in words


@lru_cache(maxsize=256)
def as_subquery(statement: str) -> str | None:
    """A PostgreSQL query in brackets, or None if it cannot stand there, as when it writes."""
    blanked = _STANDARD.sub(lambda part: (" " if part[0][0] in "-/" else "_") * len(part[0]), statement)
    query = blanked.rstrip("; \t\r\n")
    writes = re.search(r"\b(insert|update|delete|merge)\b|;", query, re.IGNORECASE)
    return None if writes or not gives_rows(statement) else f"({statement[: len(query)]})"
