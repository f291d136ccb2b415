"""Requests as HTTP/1.1 has them on the wire."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import repeat
from operator import add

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
    host = "" if _header_lines(tuple(headers))[1] else f"Host: {requests.origin.authority}\r\n"
    parts = [f"{method} ", requests.paths, f" HTTP/1.1\r\n{host}"]
    for name, value in headers.items():
        parts += f"{name}: ", value, "\r\n"
    if method != "GET":
        parts += "Content-Length: ", list(map(str, map(len, bodies))), "\r\n"
    columns: list[Iterable[str]] = []
    shared = ""
    for part in parts:
        if isinstance(part, str):
            shared += part
        else:
            columns += repeat(shared), part
            shared = ""
    columns.append(repeat(f"{shared}\r\n"))
    return list(map(add, map(str.encode, map("".join, zip(*columns, strict=False))), bodies))
