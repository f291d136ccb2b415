"""What both transports do, against replies written byte by byte. For the proxied one, the server is the proxy."""

import asyncio
from contextlib import asynccontextmanager, closing, suppress

import pytest

from tests.support.waiting import eventually
from tocsin.net.client import HttpClient, HttpError
from tocsin.net.transports import base, proxied
from tocsin.net.transports.direct import DirectTransport

HEAD = b"HTTP/1.1 200 OK\r\n"
OK = HEAD + b"Content-Length: 2\r\n\r\nhi"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n"


class Wire:
    """Gives each request on a connection the next reply, and the last one for ever. None hangs up."""

    def __init__(self, replies):
        self.replies, self.requests, self.connections = replies, [], []
        self.client = self.url = None

    async def serve(self, reader, writer):
        self.connections.append(writer)
        replies = list(self.replies)
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                self.requests.append(await reader.readuntil(b"{}"))
                if (reply := replies.pop(0) if len(replies) > 1 else replies[0]) is None:
                    return
                writer.write(reply)
                if reply.startswith(b"HTTP/1.0"):
                    return

    async def send(self, headers=None, method="POST", **options):
        return await asyncio.wait_for(self.client.send(method, self.url, headers or {}, b"{}", **options), 30)


@pytest.fixture(params=["direct", "proxied"])
def answering(request, monkeypatch):
    @asynccontextmanager
    async def answering(*replies, **options):
        wire = Wire(replies)
        async with await asyncio.start_server(wire.serve, "127.0.0.1", 0) as server:
            address = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            monkeypatch.setenv("http_proxy", address)
            monkeypatch.setenv("no_proxy", "")
            wire.url = f"{address if request.param == 'direct' else 'http://service.invalid'}/a b?c=é"
            async with HttpClient(**options) as wire.client:
                yield wire
            await eventually(lambda: all(one.is_closing() for one in wire.connections), "every connection to close")

    return answering


@pytest.mark.parametrize(
    ("reply", "connections"),
    [
        pytest.param(OK, 1, id="a body of known length"),
        pytest.param(HEAD + CHUNKED, 1, id="chunks"),
        pytest.param(b"HTTP/1.1 103 Early Hints\r\nLink: x\r\n\r\n" + OK, 1, id="an interim reply first"),
        pytest.param(OK.replace(b"\r", b""), 1, id="bare line feeds"),
        pytest.param(b"HTTP/1.0 200 OK\r\n\r\nhi", 2, id="a body that ends with the connection"),
        pytest.param(OK.replace(b"OK", b"OK\r\nConnection: close"), 2, id="told to close"),
        pytest.param(OK.replace(b"OK", b"OK\r\nKeep-Alive: timeout=0, max=9"), 2, id="no time to keep it"),
    ],
)
async def test_a_reply_is_understood_and_only_a_clean_connection_is_used_again(answering, reply, connections):
    async with answering(reply) as wire:
        replies = [await wire.send(read=10), await wire.send(read=10)]
        assert [(one.status, one.body, one.cut) for one in replies] == [(200, b"hi", False)] * 2
        assert len(wire.connections) == connections


@pytest.mark.parametrize(
    ("hint", "seconds"), [("timeout=2", 1), ("max=5, Timeout=1", 0.5), ("timeout=60", 4), ("x", 4)]
)
def test_a_connection_is_given_up_before_its_server_would(hint, seconds):
    assert base.idle_seconds({"Keep-Alive": hint}) == seconds


@pytest.mark.parametrize("status", [200, 400])
async def test_a_body_that_never_ends_leaves_the_status_standing(answering, status):
    async with answering(b"HTTP/1.1 %d X\r\nContent-Length: 9\r\n\r\nhi" % status) as wire:
        reply = await wire.send()
        assert (reply.status, reply.body, reply.cut) == (status, b"hi", True)


async def test_a_long_body_is_cut_or_refused_as_the_caller_chose(answering):
    async with answering(HEAD + b"Content-Length: 300000\r\n\r\n" + b"x" * 300_000) as wire:
        replies = [await wire.send(**options) for options in ({}, {"keep": 5000}, {"keep": 300_000})]
        assert [(len(one.body), one.cut) for one in replies] == [(1024, True), (5000, True), (300_000, False)]
        with pytest.raises(HttpError, match="longer than 299999 bytes"):
            await wire.send(read=299_999)


async def test_a_reply_that_is_repeated_is_read_as_each_caller_wants_it(answering):
    other = OK.replace(b"200 OK", b"503 No\r\nRetry-After: 7")
    async with answering(OK, OK, OK, other, other, OK) as wire:
        replies = [await wire.send(keep=keep) for keep in (9, 1, 9, 9, 9, 9)]
    assert [(one.status, one.body, one.cut, one.retry_after) for one in replies[:3]] == [
        (200, b"hi", False, 0),
        (200, b"h", True, 0),
        (200, b"hi", False, 0),
    ]
    assert {(one.status, one.retry_after) for one in replies[3:]} == {(200, 0), (503, 7)}


async def test_a_body_that_looks_like_the_last_reply_is_only_a_body(monkeypatch):
    async def serve(reader, writer):
        with closing(writer):
            await reader.readuntil(b"{}")
            writer.write(OK)
            await reader.readuntil(b"{}")
            writer.write(b"HTTP/1.1 500 X\r\nContent-Length: %d\r\n\r\n" % len(OK))
            await eventually(lambda: any(each._status == 500 for each in client._direct._open))
            writer.write(OK)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server, HttpClient() as client:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        replies = [await client.send("POST", url, {}, b"{}", keep=99) for _ in range(2)]
    assert [(one.status, one.body) for one in replies] == [(200, b"hi"), (500, OK)]


async def test_a_body_that_breaks_off_is_not_taken_for_whole(answering):
    async with answering(b"HTTP/1.0 200 OK\r\nContent-Length: 9\r\n\r\nhi") as wire:
        with pytest.raises(HttpError, match="cut short"):
            await wire.send(read=100)


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (None, "connection was closed"),
        (b"220 mail ready\r\n\r\n", "not HTTP"),
        (HEAD + b"Long: " + b"x" * 600_000, "too long"),
    ],
    ids=["silence", "another protocol", "endless headers"],
)
@pytest.mark.parametrize("method", ["POST", "PUT"])
async def test_a_bad_answer_is_an_error_and_the_request_is_not_sent_again(answering, reply, said, method):
    async with answering(reply) as wire:
        with pytest.raises(HttpError, match=said):
            await wire.send(method=method)
        assert len(wire.requests) == 1


async def test_a_request_that_meets_a_closing_connection_is_sent_once_more_on_a_new_one(answering):
    async with answering(OK, None) as wire:
        await asyncio.gather(wire.send(), wire.send(), wire.send())
        assert (await wire.send()).ok
        assert (len(wire.requests), len(wire.connections)) == (5, 4)


@pytest.mark.parametrize("method", ["POST", "PUT"])
async def test_it_is_not_sent_again_where_nothing_may_be_repeated(answering, method):
    async with answering(OK, None, may_repeat=False) as wire:
        await wire.send()
        with pytest.raises(HttpError, match="connection was closed"):
            await wire.send(method=method)
        assert len(wire.requests) == 2


async def test_text_stays_text_in_the_request_line_and_headers(answering):
    async with answering(OK) as wire:
        await wire.send({"user-agent": "mine"})
        with pytest.raises(HttpError):
            await wire.send({"X": "a\r\nY: b"})
    (request,) = wire.requests
    assert b"/a%20b?c=%C3%A9 HTTP/1.1\r\nHost: " in request
    assert (request.lower().count(b"user-agent"), b"mine" in request) == (1, True)


async def test_a_request_that_is_given_up_closes_its_connection(answering):
    async with answering(b"") as wire:
        waiting = asyncio.create_task(wire.send())
        await eventually(lambda: wire.requests)
        waiting.cancel()
        await eventually(wire.connections[0].is_closing)


async def test_an_idle_connection_is_closed(answering, monkeypatch):
    for module in (base, proxied):
        monkeypatch.setattr(module, "KEEP_ALIVE_SECONDS", 0.01)
    async with answering(OK) as wire:
        await wire.send()
        await eventually(wire.connections[0].is_closing)


@pytest.mark.parametrize("answering", ["direct"], indirect=True)
@pytest.mark.parametrize(
    ("reply", "connections"),
    [(HEAD + b"Content-Length: 1\r\n" + CHUNKED, 1), (OK + b"stray", 2), (OK + OK, 2)],
    ids=["both lengths", "bytes after the reply", "two replies"],
)
async def test_an_odd_reply_counts_but_nothing_after_it_does(answering, reply, connections):
    async with answering(reply) as wire:
        assert [(await wire.send()).ok for _ in range(2)] == [True, True]
        assert len(wire.connections) == connections


@pytest.mark.parametrize("answering", ["direct"], indirect=True)
async def test_a_deadline_that_meets_the_reply_spares_the_connection(answering, monkeypatch):
    release = DirectTransport.release
    async with answering(OK) as wire:
        late = asyncio.create_task(wire.client.send("POST", wire.url, {}, b"{}"))
        monkeypatch.setattr(DirectTransport, "release", lambda *given: (release(*given), late.cancel()))
        await asyncio.wait([late])
        await wire.send()
        assert (late.cancelled(), len(wire.connections)) == (True, 1)
