"""Outgoing HTTP: pooled, with no cookies, bounded replies, careful redirects, and errors that never quote a URL."""

import asyncio
import ipaddress
import os
import re
import socket
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import NamedTuple, Self
from urllib.parse import quote, urljoin, urlsplit
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from yarl import URL

from tocsin import __version__
from tocsin.core.errors import TocsinError, describe
from tocsin.net.auth import basic_authorization
from tocsin.net.direct import DRAIN_BYTES, DRAIN_SECONDS, KEEP_ALIVE_SECONDS, BadExchange, DirectConnections

USER_AGENT = f"tocsin/{__version__}"

_MOST_REDIRECTS = 10
_LONGEST_RETRY_AFTER = 3600
_REDIRECTS = frozenset({301, 302, 303, 307, 308})
# Any other header may be a credential, so only these go on to another host.
_PUBLIC_HEADERS = frozenset({"accept", "content-type", "idempotency-key", "traceparent", "user-agent"})
_UNFIT_FOR_A_URL = re.compile(r"[^-\w.~!$&'()*+,;=:@/?%\[\]]|%(?![0-9A-Fa-f]{2})", re.ASCII)


class HttpError(TocsinError):
    """A request got no usable answer."""


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def location(self) -> str | None:
        return self.headers.get("Location") if self.status in _REDIRECTS else None

    @property
    def retry_after(self) -> float:
        return retry_after(self.headers)


class HttpClient:
    """The caller sets the deadline, and bounds how many requests run at once.

    `tls_elsewhere` serves after a redirect to another host, which must not see a client certificate.
    """

    def __init__(self, tls: ssl.SSLContext | bool = True, tls_elsewhere: ssl.SSLContext | bool | None = None) -> None:
        self._tls, self._tls_elsewhere = tls, tls if tls_elsewhere is None else tls_elsewhere
        self._target = lru_cache(maxsize=256)(_target)
        self._direct = DirectConnections({"User-Agent": USER_AGENT, "Accept": "*/*"})
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_ALIVE_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            headers={"User-Agent": USER_AGENT},
            skip_auto_headers=("Accept-Encoding", "Content-Type"),
            auto_decompress=False,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._direct.close()
        await self._session.close()

    async def send(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None = None, *, read: int = 0
    ) -> Reply:
        """`read` is the longest body wanted, and a longer one is an error. With 0 the body is thrown away."""
        target, proxy, login = self._target(url)
        if login and not any(name.lower() == "authorization" for name in headers):
            headers = {**headers, "Authorization": login}
        tls = self._tls
        for _ in range(_MOST_REDIRECTS + 1):
            try:
                if read or proxy:
                    reply = await self._exchange(method, target, headers, body, tls, proxy, read)
                else:
                    reply = Reply(*await self._direct.exchange(method, target, headers, body, tls), b"")
                if not (location := reply.location):
                    return reply
                following = urljoin(str(target), location)
            except (aiohttp.ClientError, BadExchange, OSError, ValueError) as error:
                raise HttpError(f"no answer from {target.host}:{target.port}: {explain(error)}") from None
            previous, (target, proxy, _login) = target, self._target(following)
            if not _same_site(previous, target):
                headers = {name: value for name, value in headers.items() if name.lower() in _PUBLIC_HEADERS}
                tls = self._tls_elsewhere
            if reply.status < 307:
                method, body = "GET", None
        raise HttpError(f"more than {_MOST_REDIRECTS} redirects")

    async def _exchange(
        self,
        method: str,
        target: URL,
        headers: Mapping[str, str],
        body: bytes | None,
        tls: ssl.SSLContext | bool,
        proxy: str | None,
        read: int,
    ) -> Reply:
        async with self._session.request(
            method, target, headers=headers, data=body, proxy=proxy, ssl=tls, allow_redirects=False
        ) as response:
            reply = Reply(response.status, response.headers, b"")
            if read and not reply.location:
                return reply._replace(body=await _read(response, read))
            if not response.content.is_eof():
                await _drain(response)
            return reply


def _target(text: str) -> tuple[URL, str | None, str | None]:
    """The URL without its user and password, the proxy to use, and those two as an Authorization header."""
    with suppress(ValueError):
        url = URL(text)
        if url.scheme in ("http", "https") and url.host and url.port:
            login = basic_authorization(url.user, url.password or "") if url.user else None
            # yarl would undo escapes, which breaks a signed URL and lets an event's ..%3B become ..;
            parts = urlsplit(text)
            rest = parts.path + (parts.query and f"?{parts.query}")
            rest = _UNFIT_FOR_A_URL.sub(lambda unfit: quote(unfit[0]), rest)
            return URL(f"{url.origin()}{rest}", encoded=True), proxy_for(url), login
    raise HttpError("the address is not an http:// or https:// URL")


def _same_site(old: URL, new: URL) -> bool:
    upgraded = (old.scheme, old.port, new.scheme, new.port) == ("http", 80, "https", 443)
    return old.host == new.host and (upgraded or (old.scheme, old.port) == (new.scheme, new.port))


async def _read(reply: aiohttp.ClientResponse, limit: int) -> bytes:
    body = bytearray()
    async for chunk in reply.content.iter_any():
        body += chunk
        if len(body) > limit:
            raise HttpError(f"the reply is longer than {limit} bytes")
    return bytes(body)


async def _drain(reply: aiohttp.ClientResponse) -> None:
    with suppress(HttpError, TimeoutError, aiohttp.ClientError):
        async with asyncio.timeout(DRAIN_SECONDS):
            await _read(reply, DRAIN_BYTES)


def proxy_for(url: URL) -> str | None:
    """HTTP_PROXY, HTTPS_PROXY and NO_PROXY as Go programs read them: ranges count, and loopback is always direct."""
    proxies, host = getproxies_environment(), url.host or ""
    proxy = proxies.get(url.scheme)
    if not proxy or host == "localhost" or proxy_bypass_environment(f"{host}:{url.port}", proxies):
        return None
    for entry in ("127.0.0.0/8", "::1", *proxies.get("no", "").split(",")):
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip(), strict=False):
                return None
    return proxy if "://" in proxy else f"http://{proxy}"


def retry_after(headers: Mapping[str, str]) -> float:
    """The wait that a reply asks for, in seconds, up to an hour; 0 if it asks for none."""
    text = headers.get("Retry-After", "").strip()
    try:
        wait = int(text) if text.isdecimal() else parsedate_to_datetime(text).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
    return min(max(wait, 0), _LONGEST_RETRY_AFTER)


def explain(error: BaseException) -> str:
    """Why a request failed. aiohttp's own messages quote the URL, which can hold a token."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        error = error.certificate_error
    if isinstance(error, BadExchange):
        return str(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate is not trusted ({getattr(error, 'verify_message', 'invalid')})"
    if isinstance(error, aiohttp.ClientConnectorDNSError | socket.gaierror):
        return "the name is not found"
    if isinstance(error, aiohttp.ClientSSLError | ssl.SSLError):
        return "the TLS handshake failed"
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return "it closed the connection"
    if isinstance(error, OSError) and not isinstance(error, TimeoutError):
        return os.strerror(error.errno) if error.errno and error.errno > 1 else "the connection failed"
    return describe(error)
