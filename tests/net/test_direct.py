"""Replies as real servers send them, at the wire."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from tests.support.waiting import eventually
from tocsin.net.client import HttpClient, HttpError

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"


class Wire:
    def __init__(self, reply, hang_up):
        self.reply, self.hang_up = reply, hang_up
        self.requests, self.opened, self.closed = [], 0, 0

    async def serve(self, reader, writer):
        self.opened += 1
        try:
            while True:
                self.requests.append(await reader.readuntil(b"{}"))
                writer.write(self.reply)
                if self.hang_up:
                    break
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        self.closed += 1
        writer.close()


@asynccontextmanager
async def answering(reply, hang_up=False):
    wire = Wire(reply, hang_up)
    async with await asyncio.start_server(wire.serve, "127.0.0.1", 0) as server, HttpClient() as client:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/a b?c=é"
        yield wire, lambda headers={}: asyncio.wait_for(client.send("POST", url, headers, b"{}"), 30)
    await eventually(lambda: wire.closed == wire.opened, "every connection to be closed")


@pytest.mark.parametrize(
    ("reply", "hang_up", "connections"),
    [
        pytest.param(OK, False, 1, id="a body of known length"),
        pytest.param(b"HTTP/1.1 204 No Content\r\n\r\n", False, 1, id="no content"),
        pytest.param(
            b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n", False, 1, id="chunks"
        ),
        pytest.param(b"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n" + OK, False, 1, id="an interim reply first"),
        pytest.param(b"HTTP/1.1 200 OK\nContent-Length: 0\n\n", False, 1, id="bare line feeds"),
        pytest.param(b"HTTP/1.0 200 OK\r\n\r\nuntil the end", True, 2, id="HTTP 1.0"),
        pytest.param(OK.replace(b"OK", b"OK\r\nConnection: close"), False, 2, id="connection: close"),
        pytest.param(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhi", False, 2, id="a body that never ends"),
    ],
)
async def test_a_connection_is_used_again_only_when_that_is_safe(reply, hang_up, connections):
    async with answering(reply, hang_up) as (wire, send):
        assert [(await send()).ok, (await send()).ok] == [True, True]
        assert wire.opened == connections


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (b"", "closed the connection"),
        (b"SSH-2.0\r\n", "not HTTP"),
        (b"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n", "not HTTP"),
        (b"HTTP/1.1 200 OK\r\nLong: " + b"x" * 300_000, "too long"),
    ],
    ids=["silence", "another protocol", "an upgrade", "endless headers"],
)
async def test_a_bad_answer_is_an_error_and_the_request_is_not_sent_again(reply, said):
    async with answering(reply, hang_up=True) as (wire, send):
        with pytest.raises(HttpError, match=said):
            await send()
        assert len(wire.requests) == 1


async def test_text_stays_text_in_the_request_line_and_headers():
    async with answering(OK) as (wire, send):
        await send({"user-agent": "mine"})
        with pytest.raises(HttpError, match="line break"):
            await send({"X": "a\r\nY: b"})
    (request,) = wire.requests
    assert request.startswith(b"POST /a%20b?c=%C3%A9 HTTP/1.1\r\nHost: 127.0.0.1:")
    assert (request.lower().count(b"user-agent"), b"mine" in request) == (1, True)
