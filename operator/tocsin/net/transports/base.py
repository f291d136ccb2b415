"""What a transport is: it sends one request and gives its reply. Redirects and second tries are the client's."""

import re
import ssl
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Protocol

from msgspec import Struct

from tocsin.net.urls import Origin

# Just under the 5 s after which many servers hang up, so that a request does not meet a closing connection.
KEEP_ALIVE_SECONDS = 4
# Only a connection whose reply was read can be used again; a long or slow one is not worth it.
DRAIN_BYTES = 1 << 20
DRAIN_SECONDS = 1

_LONGEST_RETRY_AFTER = 3600
_KEEP_ALIVE_TIMEOUT = re.compile(r"\btimeout *= *(\d{1,9})", re.IGNORECASE)


class BadExchange(Exception):
    """The message says what went wrong, and quotes nothing."""


class StaleConnection(BadExchange):
    """A kept connection ended before any reply, most likely because the server was closing it as the request came."""


class Request(Struct, frozen=True, gc=False):
    method: str
    origin: Origin
    # With the query, escaped.
    path: str
    headers: Mapping[str, str]
    body: bytes | None
    tls: ssl.SSLContext | bool
    # How much of the reply's body to wait for. With 0 it is REPLY_BYTES, for a second at most.
    keep: int


class Requests(Struct, frozen=True, gc=False):
    """Many of them, to one server. A list has an item for each. A GET has no body."""

    method: str
    origin: Origin
    paths: str | list[str]
    headers: Mapping[str, str | list[str]]
    bodies: list[bytes]
    tls: ssl.SSLContext | bool
    keep: int


class Reply(Struct, frozen=True, gc=False):
    status: int
    headers: Mapping[str, str]
    body: bytes
    # Whether the body is only the start of what the server had to say.
    cut: bool = False

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def retry_after(self) -> float:
        return retry_after(self.headers)


# What comes of sending a request once.
Answer = Reply | Exception


class Transport(Protocol):
    async def exchange(self, request: Request, *, fresh: bool = False) -> Reply:
        """Sends the request once, on a new connection if `fresh`. Raises BadExchange or OSError."""
        ...

    async def close(self) -> None: ...


def idle_seconds(headers: Mapping[str, str]) -> float:
    """How long a reply's connection may lie unused: a second less than the server says that it will wait."""
    hint = (text := headers.get("Keep-Alive")) and _KEEP_ALIVE_TIMEOUT.search(text)
    return min(KEEP_ALIVE_SECONDS, max(int(hint[1]) - 1, int(hint[1]) / 2)) if hint else KEEP_ALIVE_SECONDS


def retry_after(headers: Mapping[str, str]) -> float:
    """The wait that a reply asks for, in seconds, up to an hour; 0 if it asks for none."""
    text = headers.get("Retry-After", "").strip()
    try:
        wait = int(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
    return min(max(wait, 0), _LONGEST_RETRY_AFTER)
