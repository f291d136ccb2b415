"""Outgoing HTTP: pooled, with no cookies, bounded replies, careful redirects, and errors that never quote a URL."""

import ssl
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Self, TypeVar
from urllib.parse import urljoin

from msgspec import structs

from tocsin import __version__
from tocsin.core.errors import TocsinError, describe
from tocsin.net.causes import network_cause
from tocsin.net.transports.base import (
    Answer,
    BadExchange,
    Reply,
    Request,
    Requests,
    StaleConnection,
    Transport,
    retry_after,
)
from tocsin.net.transports.direct import DirectTransport
from tocsin.net.urls import Origin, configured_proxies, proxy_for, split_url, split_urls

__all__ = ["USER_AGENT", "HttpClient", "HttpError", "Reply", "retry_after"]

T = TypeVar("T")

USER_AGENT = f"tocsin/{__version__}"

_MOST_REDIRECTS = 10
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
# Any other header may be a credential, so only these go on to another host.
_PUBLIC_HEADERS = frozenset({"accept", "content-type", "idempotency-key", "traceparent", "user-agent"})


class HttpError(TocsinError):
    """A request got no usable answer."""


class HttpClient:
    """The caller sets the deadline, and bounds how many requests run at once.

    `tls_elsewhere` serves after a redirect to another host, which must not see a client certificate. With `may_repeat`,
    a request whose kept connection ends before any reply is sent once more, on a new one.
    """

    def __init__(
        self,
        tls: ssl.SSLContext | bool = True,
        tls_elsewhere: ssl.SSLContext | bool | None = None,
        *,
        may_repeat: bool = True,
    ) -> None:
        self._tls, self._tls_elsewhere = tls, tls if tls_elsewhere is None else tls_elsewhere
        self._may_repeat = may_repeat
        self._proxy_for = lru_cache(maxsize=256)(partial(proxy_for, proxies=configured_proxies()))
        self._direct = DirectTransport()
        # By proxy.
        self._transports: dict[str | None, Transport] = {None: self._direct}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for transport in self._transports.values():
            await transport.close()

    async def send(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
        *,
        read: int = 0,
        keep: int = 0,
    ) -> Reply:
        """Of the reply's body, `read` bytes are wanted and more is an error, or `keep` bytes are and the rest is cut.

        With neither, the body is whatever came of its first KiB.
        """
        reply = await self.complete(self.request(method, url, headers, body, read or keep))
        if read and reply.cut:
            whole = len(reply.body) == read
            raise HttpError(f"the reply is longer than {read} bytes" if whole else "the reply was cut short")
        return reply

    def request(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None, keep: int) -> Request:
        origin, path = _split(url)
        headers = {**headers, **_usual_headers(tuple(headers), origin.login)}
        return Request(method, origin, path, headers, body, self._tls, keep)

    def begin(self, request: Request, answered: Callable[[T, Answer], None], token: T) -> Callable[[], None] | None:
        """Send it now if a connection is ready for it, and return what aborts it. `complete` takes the answer."""
        # Nothing that goes by a proxy has a direct connection.
        return self._direct.begin(request, answered, token)

    def begin_all(
        self,
        method: str,
        urls: str | list[str],
        headers: Mapping[str, str | list[str]],
        bodies: list[bytes],
        keep: int,
        answered: Callable[[T, Answer], None],
        tokens: Sequence[T],
    ) -> list[Callable[[], None]] | None:
        """`begin` for as many of the first as there are connections. A list has an item for each request.

        None if they cannot go together, and then none has.
        """
        parts = split_url(urls) if isinstance(urls, str) else split_urls(urls)
        if not parts or (method == "GET" and any(bodies)):
            return None
        origin, paths = parts
        headers = {**headers, **_usual_headers(tuple(headers), origin.login)}
        return self._direct.begin_all(
            Requests(method, origin, paths, headers, bodies, self._tls, keep), answered, tokens
        )

    async def complete(self, request: Request, answer: Answer | None = None) -> Reply:
        """Send it, unless `begin` has got that `answer`, and follow redirects."""
        for _ in range(_MOST_REDIRECTS + 1):
            transport = self._transport(request.origin)
            try:
                try:
                    if isinstance(answer, Exception):
                        raise answer
                    reply = answer or await transport.exchange(request)
                except StaleConnection:
                    if not self._may_repeat:
                        raise
                    reply = await transport.exchange(request, fresh=True)
                if reply.status not in _REDIRECTS or not reply.headers.get("Location"):
                    return reply
                request, answer = self._redirected(request, reply), None
            except (BadExchange, OSError, ValueError) as error:
                cause = str(error) if isinstance(error, BadExchange) else network_cause(error) or describe(error)
                raise HttpError(f"no answer from {request.origin.host}:{request.origin.port}: {cause}") from None
        raise HttpError(f"more than {_MOST_REDIRECTS} redirects")

    def _transport(self, origin: Origin) -> Transport:
        proxy = self._proxy_for(origin)
        if proxy and proxy not in self._transports:
            from tocsin.net.transports.proxied import ProxiedTransport

            self._transports[proxy] = ProxiedTransport(proxy)
        return self._transports[proxy]

    def _redirected(self, request: Request, reply: Reply) -> Request:
        old = request.origin
        origin, path = _split(urljoin(f"{old.scheme}://{old.authority}{request.path}", reply.headers["Location"]))
        request = structs.replace(request, origin=origin, path=path)
        if not _same_site(old, origin):
            public = {name: value for name, value in request.headers.items() if name.lower() in _PUBLIC_HEADERS}
            request = structs.replace(request, headers=public, tls=self._tls_elsewhere)
        # With these a receiver says "done, and here is the result". Any other means that it has not taken the body.
        if reply.status == 303 or (reply.status, request.method) == (302, "POST"):
            request = structs.replace(request, method="GET", body=None)
        return request


def _split(url: str) -> tuple[Origin, str]:
    if not (parts := split_url(url)):
        raise HttpError("the address is not an http:// or https:// URL")
    return parts


@lru_cache(maxsize=256)
def _usual_headers(given: tuple[str, ...], login: str) -> Mapping[str, str]:
    """Those that a request has unless its caller has `given` them."""
    usual, taken = {"User-Agent": USER_AGENT, "Accept": "*/*", "Authorization": login}, set(map(str.lower, given))
    return {name: value for name, value in usual.items() if value and name.lower() not in taken}


def _same_site(old: Origin, new: Origin) -> bool:
    upgraded = (old.scheme, old.port, new.scheme, new.port) == ("http", 80, "https", 443)
    return old.host == new.host and (upgraded or (old.scheme, old.port) == (new.scheme, new.port))
