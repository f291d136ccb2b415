"""A port that loads aiohttp only when it must. That takes a fifth of an idle Sensor's memory, and probes need none."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, closing
from http import HTTPStatus
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple, cast

from tocsin.runtime.process.listening import Address, binding, new_runner

if TYPE_CHECKING:
    from aiohttp import web

_PLAIN_GET = re.compile(rb"GET (/[a-z]+)(?:\?\S*)? HTTP/1\.[01]\r\n")
_LONGEST_HEAD = 16 << 10
# For a caller to send its request, and to read an answer that is given here.
_SECONDS = 30


class Answer(NamedTuple):
    pieces: Sequence[bytes]
    status: int = 200
    content_type: str = "text/plain; charset=utf-8"


Answers = Mapping[str, Callable[[], Awaitable[Answer]]]


class _Front:
    def __init__(self, answers: Answers, make_app: Callable[[], "web.Application"]) -> None:
        self.answers = answers
        self.callers: set[_Caller] = set()
        self.runner: web.AppRunner | None = None
        self._make_app = make_app
        self._loading = asyncio.Lock()

    async def full_protocol(self) -> asyncio.Protocol:
        async with self._loading:
            if self.runner is None:
                # The import is slow enough, under a CPU limit, to cost a Sensor its lease.
                await asyncio.to_thread(import_module, "aiohttp.web")
                runner = new_runner(self._make_app())
                await runner.setup()
                self.runner = runner
        assert self.runner.server
        return self.runner.server()


class _Caller(asyncio.Protocol):
    """Answers a plain GET of one of the front's paths. It hands any other connection, unread, to aiohttp."""

    def __init__(self, front: _Front) -> None:
        self._front, self._head = front, b""
        self._task: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast("asyncio.Transport", transport)
        self._deadline = asyncio.get_running_loop().call_later(_SECONDS, self.transport.abort)
        self._front.callers.add(self)

    def connection_lost(self, _: Exception | None) -> None:
        self._deadline.cancel()
        self._front.callers.discard(self)

    def data_received(self, data: bytes) -> None:
        self._head += data
        is_whole = self._head.endswith(b"\r\n\r\n")
        asked = _PLAIN_GET.match(self._head)
        answer = self._front.answers.get(asked[1].decode()) if asked else None
        may_be_ours = b"\n" not in self._head or (answer and b"\r\n\r\n" not in self._head)
        if self._task or (may_be_ours and not is_whole and len(self._head) < _LONGEST_HEAD):
            return
        self.transport.pause_reading()
        self._task = asyncio.create_task(self._send(answer) if answer and is_whole else self._hand_over())

    async def _send(self, make_answer: Callable[[], Awaitable[Answer]]) -> None:
        with closing(self.transport):
            pieces, status, content_type = await make_answer()
            head = (
                f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nContent-Type: {content_type}\r\n"
                f"Content-Length: {sum(map(len, pieces))}\r\nConnection: close\r\n\r\n"
            )
            if not self.transport.is_closing():
                self.transport.writelines([head.encode(), *pieces])

    async def _hand_over(self) -> None:
        protocol = await self._front.full_protocol()
        if not self.transport.is_closing():
            self.connection_lost(None)
            self.transport.set_protocol(protocol)
            protocol.connection_made(self.transport)
            self.transport.resume_reading()
            protocol.data_received(self._head)


@asynccontextmanager
async def fronting(
    answers: Answers, make_app: Callable[[], "web.Application"], address: Address, option: str
) -> AsyncIterator[Address]:
    """As `listening` does. The application must give the same `answers`, for a request that is not as plain."""
    front = _Front(answers, make_app)
    with binding(address, option):
        server = await asyncio.get_running_loop().create_server(lambda: _Caller(front), address.host, address.port)
    try:
        yield Address(address.host, server.sockets[0].getsockname()[1])
    finally:
        server.close()
        for caller in list(front.callers):
            caller.transport.abort()
        if front.runner:
            await front.runner.cleanup()
