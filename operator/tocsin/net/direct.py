"""Requests that need no proxy and whose reply's body is not wanted, on kept-alive connections.

This is the `http` trigger's hot path, where aiohttp's client costs eight times the CPU. llhttp parses the replies.
"""

import asyncio
import socket
import ssl
from collections.abc import Mapping
from functools import cache

import aiohappyeyeballs
import httptools
from multidict import CIMultiDict
from yarl import URL

# Just under the 5 s after which many servers hang up, so that a request does not meet a closing connection.
KEEP_ALIVE_SECONDS = 4
# Only a connection whose reply was read can be used again; a long or slow one is not worth it.
DRAIN_BYTES = 1 << 20
DRAIN_SECONDS = 1
_LONGEST_HEAD = 128 << 10

Head = tuple[int, Mapping[str, str]]
_Origin = tuple[str, str | None, int | None, ssl.SSLContext | bool]


class BadExchange(Exception):
    """The message says what went wrong, and quotes nothing."""


class DirectConnections:
    def __init__(self, default_headers: Mapping[str, str]) -> None:
        self._defaults = default_headers
        self._idle: dict[_Origin, list[_Connection]] = {}
        self._open: set[_Connection] = set()
        self._sweep: asyncio.TimerHandle | None = None

    async def exchange(
        self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None, tls: ssl.SSLContext | bool
    ) -> Head:
        """Raises OSError or BadExchange. A request is never sent twice."""
        request = self._request(method, url, headers, body)
        origin = (url.scheme, url.raw_host, url.port, tls)
        connection = self._reuse(origin) or await self._connect(origin)
        answer = connection.send(request)
        try:
            return await answer
        finally:
            # Once it is answered, the connection may already carry another request.
            if answer.cancelled():
                connection.transport.abort()

    def _request(self, method: str, url: URL, headers: Mapping[str, str], body: bytes | None) -> bytes:
        fields = CIMultiDict({"Host": url.host_port_subcomponent or "", **self._defaults})
        fields.update(headers)
        if body or method != "GET":
            fields["Content-Length"] = str(len(body or b""))
        lines = "".join([f"{name}: {value}\r\n" for name, value in fields.items()])
        if lines.count("\n") != len(fields) or lines.count("\r") != len(fields):
            raise BadExchange("a header holds a line break")
        return f"{method} {url.raw_path_qs} HTTP/1.1\r\n{lines}\r\n".encode() + (body or b"")

    def _reuse(self, origin: _Origin) -> "_Connection | None":
        idle = self._idle.get(origin)
        while idle:
            if not (connection := idle.pop()).transport.is_closing():
                return connection
        return None

    async def _connect(self, origin: _Origin) -> "_Connection":
        scheme, host, port, tls = origin
        loop = asyncio.get_running_loop()
        addresses = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        connected = await aiohappyeyeballs.start_connection(addresses, happy_eyeballs_delay=0.25)
        context = None if scheme == "http" else tls if isinstance(tls, ssl.SSLContext) else _verified()
        _, connection = await loop.create_connection(
            lambda: _Connection(self, origin),
            sock=connected,
            ssl=context,
            server_hostname=(host or "").rstrip(".") if context else None,
        )
        # A TLS connection can end with its handshake, and is then forgotten already.
        if not connection.transport.is_closing():
            self._open.add(connection)
        return connection

    def release(self, connection: "_Connection") -> None:
        loop = asyncio.get_running_loop()
        connection.idle_since = loop.time()
        self._idle.setdefault(connection.origin, []).append(connection)
        self._sweep = self._sweep or loop.call_later(0.5, self._close_unused)

    def forget(self, connection: "_Connection") -> None:
        self._open.discard(connection)

    def _close_unused(self) -> None:
        loop = asyncio.get_running_loop()
        for origin, idle in list(self._idle.items()):
            while idle and idle[0].idle_since < loop.time() - KEEP_ALIVE_SECONDS:
                idle.pop(0).transport.abort()
            if not idle:
                del self._idle[origin]
        self._sweep = loop.call_later(0.5, self._close_unused) if self._idle else None

    def close(self) -> None:
        if self._sweep:
            self._sweep.cancel()
        for connection in list(self._open):
            connection.transport.abort()


@cache
def _verified() -> ssl.SSLContext:
    return ssl.create_default_context()


class _Connection(asyncio.Protocol):
    """The `on_` methods are the parser's callbacks."""

    transport: asyncio.Transport

    def __init__(self, pool: DirectConnections, origin: _Origin) -> None:
        self.origin = origin
        self.idle_since = 0.0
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
        self._answer: asyncio.Future[Head] | None = None
        self._headers: CIMultiDict[str] = CIMultiDict()
        self._received = 0
        self._complete = self._reusable = False
        self._drain_limit: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport  # type: ignore[assignment]

    def send(self, request: bytes) -> asyncio.Future[Head]:
        if self.transport.is_closing():
            raise BadExchange("it closed the connection")
        self._answer, self._received, self._complete = self._loop.create_future(), 0, False
        # Requests that are ready in one turn of the loop then go out together, which wakes the receiver less often.
        self._loop.call_soon(self._write, request)
        return self._answer

    def _write(self, request: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(request)

    def data_received(self, data: bytes) -> None:
        if self._answer is None:
            self._fail(BadExchange("it answered when nothing was asked"))
            return
        self._received += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._fail(BadExchange("its answer is not HTTP"))
            return
        if self._complete:
            self._finish()
        elif self._received > (DRAIN_BYTES if self._answer.done() else _LONGEST_HEAD):
            self._fail(BadExchange("its headers are too long"))
        elif self._answer.done() and not self._drain_limit:
            self._drain_limit = self._loop.call_later(DRAIN_SECONDS, self.transport.abort)

    def on_message_begin(self) -> None:
        self._headers, self._complete = CIMultiDict(), False

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers.add(name.decode("latin-1"), value.decode(errors="replace").strip())

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200 and self._answer and not self._answer.done():
            self._answer.set_result((status, self._headers))

    def on_message_complete(self) -> None:
        self._complete = self._parser.get_status_code() >= 200
        self._reusable = self._parser.should_keep_alive()

    def _finish(self) -> None:
        cancelled = self._answer is None or self._answer.cancelled()
        self._answer = None
        if self._drain_limit:
            self._drain_limit.cancel()
            self._drain_limit = None
        # A server may answer before it has read the whole request.
        if self._reusable and not cancelled and not self.transport.get_write_buffer_size():
            self._pool.release(self)
        else:
            self.transport.abort()

    def _fail(self, error: Exception) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_exception(error)
        self.transport.abort()

    def connection_lost(self, error: Exception | None) -> None:
        self._pool.forget(self)
        self._fail(error if isinstance(error, ssl.SSLError) else BadExchange("it closed the connection"))
