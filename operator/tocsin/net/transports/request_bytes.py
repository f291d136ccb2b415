"""Requests as HTTP/1.1 has them on the wire."""

from functools import lru_cache

from tocsin.net.transports.base import BadExchange, Request, Requests

_LINE_BREAK = "a header holds a line break"


def encoded(request: Request) -> bytes:
    method, headers, body = request.method, request.headers, request.body or b""
    pattern, names_host = _header_lines(tuple(headers))
    lines = pattern % tuple(headers.values())
    if not len(headers) == lines.count("\n") == lines.count("\r"):
        raise BadExchange(_LINE_BREAK)
    host = "" if names_host else f"Host: {request.origin.authority}\r\n"
    length = f"Content-Length: {len(body)}\r\n" if body or method != "GET" else ""
    return f"{method} {request.path} HTTP/1.1\r\n{host}{lines}{length}\r\n".encode() + body


@lru_cache(maxsize=256)
def _header_lines(names: tuple[str, ...]) -> tuple[str, bool]:
    """A pattern for the values of these headers, and whether Host is one of them."""
    return "".join(f"{name.replace('%', '%%')}: %s\r\n" for name in names), "host" in map(str.lower, names)


def all_encoded(requests: Requests) -> list[bytes]:
    """As `encoded` gives each. What they share is written only once."""
    method, headers, bodies = requests.method, requests.headers, requests.bodies
    values = [requests.paths, *headers.values()]
    texts = "".join([*headers, *(each if isinstance(each, str) else "".join(each) for each in values)])
    if "\n" in texts or "\r" in texts:
        raise BadExchange(_LINE_BREAK)
    path, *shared = [_literal(each) if isinstance(each, str) else "%s" for each in values]
    host = "" if _header_lines(tuple(headers))[1] else f"Host: {_literal(requests.origin.authority)}\r\n"
    lines = "".join([f"{_literal(name)}: {value}\r\n" for name, value in zip(headers, shared, strict=True)])
    # A GET's length is written with no characters.
    length = "%.0s" if method == "GET" else "Content-Length: %d\r\n"
    pattern = f"{method} {path} HTTP/1.1\r\n{host}{lines}{length}\r\n"
    rows = zip(*[each for each in values if isinstance(each, list)], map(len, bodies), strict=True)
    return [(pattern % row).encode() + body for row, body in zip(rows, bodies, strict=True)]


def _literal(text: str) -> str:
    return text.replace("%", "%%")
