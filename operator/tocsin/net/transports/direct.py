"""Requests that need no proxy, on kept-alive connections.

This is the `http` trigger's hot path, where aiohttp's client costs eight times the CPU. llhttp parses the replies.
"""

import asyncio
import socket
import ssl
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import aiohappyeyeballs
import httptools
from multidict import CIMultiDict

from tocsin.core.errors import REPLY_BYTES
from tocsin.net.causes import CLOSED
from tocsin.net.transports.base import (
    DRAIN_BYTES,
    DRAIN_SECONDS,
    Answer,
    BadExchange,
    Reply,
    Request,
    Requests,
    StaleConnection,
    idle_seconds,
)
from tocsin.net.transports.request_bytes import all_encoded, encoded
from tocsin.net.urls import Origin

_LONGEST_HEAD = 128 << 10
_SWEEP_SECONDS = 0.5
_SHORT_REPLY_BYTES = 2048

_Route = tuple[Origin, ssl.SSLContext | bool]
# It is called once, with the token that came with the request.
_Answered = Callable[[Any, Answer], None]


class DirectTransport:
    def __init__(self) -> None:
        # The last short reply that came in one piece: its bytes, what they say, and how long its connection stays open.
        # Many receivers say the same to every request, and that is parsed only once.
        self.last_reply: tuple[bytes, Reply, float] = b"", Reply(0, {}, b""), 0
        self._idle: defaultdict[_Route, list[_Connection]] = defaultdict(list)
        self._open: set[_Connection] = set()
        self._unsent: list[tuple[asyncio.Transport, bytes]] = []
        self._sweep: asyncio.TimerHandle | None = None

    async def exchange(self, request: Request, *, fresh: bool = False) -> Reply:
        wire, route = encoded(request), (request.origin, request.tls)
        connection = (None if fresh else self._reuse(route)) or await self._connect(route)
        answer: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        connection.send(wire, request, _settle, answer)
        try:
            return await answer
        finally:
            # Once it is answered, the connection may already carry another request.
            if connection.token is answer:
                connection.transport.abort()

    def begin(self, request: Request, answered: _Answered, token: object) -> Callable[[], None] | None:
        """Only on a connection that is idle. What it returns aborts the request, and is for use until the answer."""
        wire = encoded(request)
        if connection := self._reuse((request.origin, request.tls)):
            connection.send(wire, request, answered, token)
            return connection.transport.abort
        return None

    def begin_all(self, requests: Requests, answered: _Answered, tokens: Sequence[object]) -> list[Callable[[], None]]:
        """`begin` for each in turn, until no connection is idle. Being a batch already, they go out at once."""
        wires, aborts = all_encoded(requests), list[Callable[[], None]]()
        idle, now = self._idle.get((requests.origin, requests.tls)), asyncio.get_running_loop().time()
        keep = 0 if requests.method == "HEAD" else requests.keep
        for wire, token in zip(wires, tokens, strict=True):
            while idle:
                connection = idle.pop()
                transport = connection.transport
                if now < connection.usable_until and not transport.is_closing():
                    break
                transport.abort()
            else:
                break
            connection.expect(keep, answered, token)
            self._unsent.append((transport, wire))
            aborts.append(transport.abort)
        self._write()
        return aborts

    async def close(self) -> None:
        if self._sweep:
            self._sweep.cancel()
        for connection in list(self._open):
            connection.transport.abort()

    def write_soon(self, transport: asyncio.Transport, request: bytes) -> None:
        """Requests that are ready in one turn of the loop go out together, which wakes the receiver less often."""
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self._write)
        self._unsent.append((transport, request))

    def _write(self) -> None:
        unsent, self._unsent = self._unsent, []
        for transport, request in unsent:
            if not transport.is_closing():
                transport.write(request)

    def release(self, connection: "_Connection") -> None:
        self._idle[connection.route].append(connection)
        self._sweep = self._sweep or asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._close_unused)

    def forget(self, connection: "_Connection") -> None:
        self._open.discard(connection)

    def _reuse(self, route: _Route) -> "_Connection | None":
        idle = self._idle.get(route)
        while idle:
            if (connection := idle.pop()).is_usable():
                return connection
            connection.transport.abort()
        return None

    async def _connect(self, route: _Route) -> "_Connection":
        origin, tls = route
        loop = asyncio.get_running_loop()
        addresses = await loop.getaddrinfo(origin.host, origin.port, type=socket.SOCK_STREAM)
        connected = await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=0.25)
        context = None if origin.scheme == "http" else tls if isinstance(tls, ssl.SSLContext) else _verified()
        _, connection = await loop.create_connection(
            lambda: _Connection(self, route),
            sock=connected,
            ssl=context,
            server_hostname=origin.host.rstrip(".") if context else None,
        )
        # A TLS connection can end with its handshake, and is then forgotten already.
        if not connection.transport.is_closing():
            self._open.add(connection)
        return connection

    def _close_unused(self) -> None:
        for route, idle in list(self._idle.items()):
            while idle and not idle[0].is_usable():
                idle.pop(0).transport.abort()
            if not idle:
                del self._idle[route]
        self._sweep = asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._close_unused) if self._idle else None


def _settle(future: asyncio.Future[Reply], answer: Answer) -> None:
    if future.done():
        return
    if isinstance(answer, Exception):
        future.set_exception(answer)
    else:
        future.set_result(answer)


@cache
def _verified() -> ssl.SSLContext:
    return ssl.create_default_context()


class _Connection(asyncio.Protocol):
    """The `on_` methods are the parser's callbacks."""

    transport: asyncio.Transport

    def __init__(self, pool: DirectTransport, route: _Route) -> None:
        self.route = route
        self._pool = pool
        self._loop = asyncio.get_running_loop()
        self._parser = httptools.HttpResponseParser(self)
        # Real servers send these, and they are harmless in a reply that goes no further.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        # Of the request that has yet to be answered.
        self.token: object = None
        # None while it is idle.
        self._answered: _Answered | None = None
        self._headers: CIMultiDict[str] = CIMultiDict()
        self._body = bytearray()
        self._status = self._received = self._keep = 0
        self._complete = self._reusable = False
        self._drain_limit: asyncio.TimerHandle | None = None
        # 0 until it has carried a request.
        self.usable_until = 0.0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]

    def is_usable(self) -> bool:
        return self._loop.time() < self.usable_until and not self.transport.is_closing()

    def send(self, wire: bytes, request: Request, answered: _Answered, token: object) -> None:
        if self.transport.is_closing():
            raise BadExchange(CLOSED)
        # The reply to a HEAD names a length, and has no body.
        self.expect(0 if request.method == "HEAD" else request.keep, answered, token)
        self._pool.write_soon(self.transport, wire)

    def expect(self, keep: int, answered: _Answered, token: object) -> None:
        self._keep, self._answered, self.token = keep, answered, token
        self._status, self._received, self._complete = 0, 0, False

    def data_received(self, data: bytes) -> None:
        if self._answered is None:
            self.transport.abort()
            return
        is_first_piece, self._received = not self._received, self._received + len(data)
        wire, reply, seconds = self._pool.last_reply
        if is_first_piece and data == wire and len(reply.body) <= (self._keep or REPLY_BYTES):
            self._finish(reply, seconds)
            return
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._end(BadExchange("its answer is not HTTP"))
            return
        if self._complete:
            reply, seconds = self._reply(), idle_seconds(self._headers) if self._reusable else 0
            if is_first_piece and len(data) <= _SHORT_REPLY_BYTES and not reply.cut:
                self._pool.last_reply = data, reply, seconds
            self._body.clear()
            self._finish(reply, seconds)
        elif not self._status:
            if self._received > _LONGEST_HEAD:
                self._end(BadExchange("its headers are too long"))
        elif len(self._body) > self._keep > 0 or (not self._keep and self._received > DRAIN_BYTES):
            self._answer(self._reply())
            self.transport.abort()
        elif not self._keep:
            self._drain_limit = self._drain_limit or self._loop.call_later(DRAIN_SECONDS, self.transport.abort)
            # Only a refusal's reason is worth waiting for.
            if self._status < 400 or len(self._body) > REPLY_BYTES:
                self._answer(self._reply())

    def on_message_begin(self) -> None:
        if self._complete:
            raise BadExchange  # It answers what was not asked. The parser turns this into an error of its own.
        self._headers = CIMultiDict()

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.add(name.decode("latin-1"), value.decode(errors="replace").strip())

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self._status = status

    def on_body(self, data: bytes) -> None:
        if len(self._body) <= (self._keep or REPLY_BYTES):
            self._body += data

    def on_message_complete(self) -> None:
        self._complete = self._status > 0
        self._reusable = self._parser.should_keep_alive()

    def _reply(self) -> Reply:
        limit = self._keep or REPLY_BYTES
        cut = len(self._body) > limit or not self._complete
        return Reply(self._status, self._headers, bytes(self._body[:limit]), cut)

    def _answer(self, answer: Answer) -> None:
        token, self.token = self.token, None
        if token is not None and self._answered:
            self._answered(token, answer)

    def _finish(self, reply: Reply, usable_for: float) -> None:
        token, answered = self.token, self._answered
        self.token = self._answered = None
        if token is not None and answered:
            answered(token, reply)
        if self._drain_limit:
            self._drain_limit.cancel()
            self._drain_limit = None
        # A server may answer before it has read the whole request.
        if usable_for and not self.transport.get_write_buffer_size():
            self.usable_until = self._loop.time() + usable_for
            self._pool.release(self)
        else:
            self.transport.abort()

    def _end(self, error: Exception) -> None:
        """A status that has come stands, whatever happens to the body."""
        if self._status:
            self._answer(self._reply())
        else:
            self._answer(error)
        self.transport.abort()

    def eof_received(self) -> None:
        # A body with no stated length ends with the connection.
        framed = "Content-Length" in self._headers or "Transfer-Encoding" in self._headers
        self._complete |= self._status > 0 and not framed

    def connection_lost(self, error: Exception | None) -> None:
        self._pool.forget(self)
        if self.usable_until and not self._received:
            self._end(StaleConnection(CLOSED))
        else:
            self._end(error if isinstance(error, ssl.SSLError) else BadExchange(CLOSED))
