"""The http trigger's own connections, against replies written byte by byte."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress

import pytest
from yarl import URL

from tests.support.waiting import eventually
from tocsin.net import direct as http_direct
from tocsin.net.direct import BadExchange, DirectConnections

OK = b"HTTP/1.1 200 OK\r\n"
EMPTY = OK + b"Content-Length: 0\r\n\r\n"


@asynccontextmanager
async def answering(reply):
    """Gives a function that makes one request, and the server's side of each connection."""
    accepted = []

    async def serve(reader, writer):
        accepted.append(writer)
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while await reader.readuntil(b"\r\n\r\n"):
                writer.write(reply)

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = URL(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        with closing(DirectConnections({})) as pool:
            yield lambda: pool.exchange("GET", url, {}, None, True), accepted
        await eventually(lambda: all(writer.is_closing() for writer in accepted), "the connections to close")


@pytest.mark.parametrize(
    ("reply", "connections"),
    [
        pytest.param(b"HTTP/1.1 103 Early Hints\r\n\r\n" + EMPTY, 1, id="an interim reply"),
        pytest.param(OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n", 1, id="chunked"),
        pytest.param(OK + b"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 1, id="both lengths"),
        pytest.param(b"HTTP/1.1 200 OK\nContent-Length: 0\n\n", 1, id="bare line feeds"),
        pytest.param(OK + b"Connection: close\r\nContent-Length: 0\r\n\r\n", 2, id="told to close"),
        pytest.param(b"HTTP/1.0 200 OK\r\n\r\nno length", 2, id="a body that ends with the connection"),
        pytest.param(EMPTY + b"stray", 2, id="bytes after the reply"),
    ],
)
async def test_a_reply_is_understood_and_only_a_clean_connection_is_used_again(reply, connections):
    async with answering(reply) as (request, accepted):
        assert [(await request())[0] for _ in range(2)] == [200, 200]
        assert len(accepted) == connections


@pytest.mark.parametrize(
    ("reply", "cause"),
    [(b"220 mail ready\r\n", "not HTTP"), (OK + b"A: b\r\n" * 30_000, "too long")],
    ids=["smtp", "long"],
)
async def test_a_bad_reply_is_a_failure(reply, cause):
    async with answering(reply) as (request, _):
        with pytest.raises(BadExchange, match=cause):
            await request()


async def test_a_request_that_is_given_up_closes_its_connection():
    async with answering(b"") as (request, accepted):
        waiting = asyncio.create_task(request())
        await eventually(lambda: accepted)
        waiting.cancel()
        await eventually(accepted[0].is_closing)


async def test_a_deadline_that_meets_the_reply_spares_the_connection(monkeypatch):
    release = DirectConnections.release
    async with answering(EMPTY) as (request, accepted):
        late = asyncio.create_task(request())
        monkeypatch.setattr(DirectConnections, "release", lambda *given: (release(*given), late.cancel()))
        await asyncio.wait([late])
        await request()
        assert (late.cancelled(), len(accepted)) == (True, 1)


async def test_an_idle_connection_is_closed(monkeypatch):
    monkeypatch.setattr(http_direct, "KEEP_ALIVE_SECONDS", 0)
    async with answering(EMPTY) as (request, accepted):
        await request()
        await eventually(accepted[0].is_closing)
