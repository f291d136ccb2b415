"""The ports that source entries share in one process: listening, TLS and finding a request's route."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import cast

import structlog
from aiohttp import web

from tocsin.core.errors import TocsinError, describe
from tocsin.net.connections import Acceptor, ConnectionBudget, open_transport
from tocsin.net.endpoints import Endpoint, compile_endpoint
from tocsin.net.tls import load_key_pair

log = structlog.get_logger()

# Also how long a sender has for its headers. Longer than the 60 s for which most proxies reuse a connection.
IDLE_SECONDS = 75.0
DRAIN_SECONDS = 10.0

KeyPair = Callable[[], tuple[str, str]]

# aiohttp would otherwise name itself and its version.
_HEADERS = {"Content-Type": "text/plain; charset=utf-8", "Server": "tocsin"}


def reply(status: int, text: str, headers: Mapping[str, str] = {}) -> web.Response:
    retry = {"Retry-After": "5"} if status == 503 else {}
    return web.Response(status=status, body=text.encode(), headers={**_HEADERS, **retry, **headers})


@dataclass(slots=True)
class Route:
    method: str
    path: str
    # Is also given the parts of the request's path that `path` names.
    handle: Callable[[web.BaseRequest, dict[str, str]], Awaitable[web.Response]]
    # Counts a refusal, given a fixed word and a sentence.
    refused: Callable[[str, str], None]
    # Reads the present certificate and key; None for plain HTTP.
    key_pair: KeyPair | None = None
    running: bool = True

    @property
    def endpoint(self) -> Endpoint:
        return compile_endpoint(self.path)


class HttpServers:
    """A port is open while it has a route."""

    def __init__(self, host: str) -> None:
        self._host = host
        self._ports: dict[int, _Port] = {}
        self._closing: set[asyncio.Task[None]] = set()
        self._budget = ConnectionBudget()

    @asynccontextmanager
    async def serve(self, number: int, route: Route) -> AsyncIterator[None]:
        if number not in self._ports:
            self._ports[number] = _Port(self._host, number, route.key_pair, self._budget)
        port = self._ports[number]
        port.add(route)
        try:
            yield
        finally:
            route.running = False
            if self._ports.get(number) is port and not port.in_use:
                await asyncio.shield(self._start_closing(number))

    async def close(self) -> None:
        """Take no more connections, and let the requests under way finish."""
        for number in list(self._ports):
            self._start_closing(number)
        await asyncio.gather(*self._closing)

    def _start_closing(self, number: int) -> asyncio.Task[None]:
        port = self._ports.pop(number)
        port.acceptor.close()
        task = asyncio.create_task(port.close())
        self._closing.add(task)
        task.add_done_callback(self._closing.discard)
        return task


class _Port(web.Server):
    def __init__(self, host: str, number: int, key_pair: KeyPair | None, budget: ConnectionBudget) -> None:
        super().__init__(self._dispatch)
        self._number, self.budget = number, budget
        self._certificate = _Certificate(key_pair) if key_pair else None
        # By shape and then method. A stopped route stays, so that its senders are told to try again.
        self._routes: dict[str, dict[str, Route]] = {}
        # Those whose path has named parts, in the order in which they are tried.
        self._patterned: list[Route] = []
        self._opening: set[asyncio.Task[None]] = set()
        self._under_way = 0
        self._draining = False
        self._drained = asyncio.Event()
        try:
            self.acceptor = Acceptor(host, number, budget, self._take, self._count_refused)
        except OSError as error:
            raise TocsinError(f"cannot listen on port {number}: {describe(error)}") from None

    def _take(self, accepted: socket.socket) -> None:
        connection = _Connection(self, accepted)
        self.budget.opened(connection)
        task = asyncio.create_task(connection.open(self._certificate.listening if self._certificate else None))
        self._opening.add(task)
        task.add_done_callback(self._opening.discard)

    def _count_refused(self) -> None:
        self.count_stray("busy", f"a connection was refused, since {self.budget.size} have requests under way")

    async def close(self) -> None:
        self._draining = True
        # aiohttp's own shutdown stops reading, which would cut off a body that is still arriving.
        if self._under_way:
            try:
                await asyncio.wait_for(self._drained.wait(), DRAIN_SECONDS)
            except TimeoutError:
                log.warning("requests were cut off", port=self._number, requests=self._under_way)
        for task in self._opening:
            task.cancel()
        self.pre_shutdown()
        await self.shutdown(1)

    @property
    def in_use(self) -> bool:
        return any(route.running for methods in self._routes.values() for route in methods.values())

    def add(self, route: Route) -> None:
        if bool(route.key_pair) != bool(self._certificate):
            raise TocsinError(f"port {self._number} cannot serve both HTTP and HTTPS: give this entry another port")
        methods = self._routes.setdefault(route.endpoint.shape, {})
        if route.method in methods and methods[route.method].running:
            raise TocsinError(f"another entry already serves {route.method} {route.path} on port {self._number}")
        methods[route.method] = route
        patterned = [one for methods in self._routes.values() for one in methods.values() if "{" in one.path]
        self._patterned = sorted(patterned, key=lambda one: one.endpoint.rank)

    def count_stray(self, reason: str, sentence: str) -> None:
        """What belongs to no route is counted against the port's first."""
        for methods in self._routes.values():
            next(iter(methods.values())).refused(reason, sentence)
            return

    async def _dispatch(self, request: web.BaseRequest) -> web.Response:
        # A request for the very text of a shape must not pass for one with a fixed path.
        fixed = {} if "{" in request.path else self._routes.get(request.path, {})
        route = fixed.get(request.method)
        named: dict[str, str] = {}
        if route is None:
            if request.path == "/health":
                return reply(200, "OK")
            on_this_path = list(fixed.values())
            for route in self._patterned:
                if (named := route.endpoint.match(request.path) or {}) and route.method == request.method:
                    break
                on_this_path += [route] if named else []
            else:
                return self._no_route(on_this_path)
        if self._draining or not route.running:
            route.refused("not_running", "a request came while the entry was not running")
            response = reply(503, "not running: try again")
        else:
            self._under_way += 1
            connection = cast(_Connection, request.protocol)
            self.budget.busy(connection)
            try:
                response = await route.handle(request, named)
            finally:
                self.budget.idle(connection)
                self._under_way -= 1
                if self._draining and not self._under_way:
                    self._drained.set()
        if self._draining:
            response.force_close()
        return response

    def _no_route(self, on_this_path: list[Route]) -> web.Response:
        if not on_this_path:
            self.count_stray("unknown_path", f"a request to port {self._number} matched no endpoint")
            return reply(404, "no such endpoint")
        allowed = ", ".join(sorted({route.method for route in on_this_path}))
        on_this_path[0].refused("wrong_method", f"a request's method was not {allowed}")
        return reply(405, f"the method must be {allowed}", {"Allow": allowed})


class _Connection(web.RequestHandler):
    def __init__(self, port: _Port, accepted: socket.socket) -> None:
        # Bodies are inflated by the route, which knows its size limit and checks signatures first.
        super().__init__(
            port,
            loop=asyncio.get_running_loop(),
            access_log=None,  # type: ignore[arg-type]
            keepalive_timeout=IDLE_SECONDS,
            auto_decompress=False,
        )
        self._port, self._socket = port, accepted

    async def open(self, tls: ssl.SSLContext | None) -> None:
        try:
            await open_transport(self._socket, self, tls)
        except OSError:
            self._port.budget.closed(self)  # The handshake failed.

    def hang_up(self) -> None:
        if self.transport:
            self.transport.abort()
        else:
            # The handshake then fails.
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._port.budget.closed(self)
        super().connection_lost(exc)

    def handle_error(
        self, request: web.BaseRequest, status: int = 500, exc: BaseException | None = None, message: str | None = None
    ) -> web.StreamResponse:
        # aiohttp would log the offending line, which can hold a credential.
        if status < 500:
            self._port.count_stray("malformed", "a request was not valid HTTP, or its headers were too long")
        else:
            self._port.count_stray("internal_error", f"a request failed: {describe(exc) if exc else status}")
        response = reply(status, "bad request" if status < 500 else "internal error")
        response.force_close()
        return response

    def log_exception(self, *args: object, **details: object) -> None:
        """Only reached by a broken body that is being discarded, after its refusal was counted."""


class _Certificate:
    """Gives each handshake the key pair that the Secrets hold at that moment."""

    def __init__(self, read: KeyPair) -> None:
        self._read = read
        self._pair = read()
        self.listening = self._current = _server_context(self._pair)
        self.listening.sni_callback = self._choose

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, _name: str | None, _context: object) -> None:
        try:
            pair = self._read()
            if pair != self._pair:
                self._pair = pair
                self._current = _server_context(pair)
        except TocsinError as error:
            # The two halves of a pair may change one after the other.
            log.warning("still serving the earlier certificate", cause=str(error))
        connection.context = self._current


def _server_context(pair: tuple[str, str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    load_key_pair(context, *pair)
    return context
