"""Attempts that begin together send the same bytes, and end in the same way, as each would alone."""

import asyncio
import re
from contextlib import asynccontextmanager, suppress

import pytest

from tests.support.actions import firing_of, item, performing
from tocsin.core.errors import ActionFailed
from tocsin.net.transports.direct import DirectTransport

SECRET = {"name": "s", "key": "k"}
LOGINS = {
    "basicAuth": {"username": SECRET},
    "secureHeaders": [{"name": "x-a", "valueFrom": {"secretKeyRef": SECRET}}],
    "headers": {"X-A": "replaced"},
}
APPENDED = [item("url", key="v", operation="append"), item("headers.X-V", key="v")]
PLAIN, ODD = [1, "two", 3.5, "moved", "refused", 6], ["a b", "%s", "é", "a/b", "#", {"k": [None]}]
TRACED = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@asynccontextmanager
async def recording():
    """Gives a URL, and the bytes of each request."""
    requests = []

    async def serve(reader, writer):
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := await reader.readuntil(b"\r\n\r\n"):
                length = re.search(rb"Content-Length: (\d+)", head)
                requests.append(request := head + await reader.readexactly(int(length[1]) if length else 0))
                is_moved = b"moved" in request and b" /next " not in head
                status = b"307 M\r\nLocation: /next" if is_moved else b"400 B" if b"refused" in request else b"200 OK"
                writer.write(b"HTTP/1.1 %b\r\nContent-Length: 2\r\n\r\n{}" % status)
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/%25/", requests


async def ending_of(attempt):
    try:
        return await attempt
    except ActionFailed as failure:
        return str(failure), failure.result


async def launched(performer, firings):
    launcher, endings = performer.launcher(), {}
    await launcher.launch(firings)
    while len(endings) < len(firings):
        await launcher.wake.wait()
        launcher.wake.clear()
        successes, others = launcher.collect()
        endings |= {firing.id: result for firing, result in successes}
        endings |= {firing.id: await ending_of(rest()) for firing, rest in others}
    launcher.abandon()
    return [endings[firing.id] for firing in firings]


@pytest.mark.parametrize(
    ("block", "values", "traced", "together"),
    [
        ({"payloadFrom": "a"}, PLAIN, 0, True),
        ({"payloadFrom": "a"}, PLAIN, 6, True),
        ({"payloadFrom": "a"}, PLAIN, 2, False),
        ({"payload": [item("v", key="v"), item("raw", key="v", useRawData=True), item("c", value="c")]}, ODD, 0, True),
        ({"payload": [item("v", key="v.k", value="none"), item("b", of="absent", value="b")]}, ODD, 0, True),
        ({"payload": [item("v.w", dataTemplate="{{ .Input.v }}!")]}, PLAIN, 0, True),
        ({"payload": [item("v", key="v.k")]}, ODD, 0, False),
        ({"payload": [item("", key="v")]}, ["a", "", "b", "c"], 0, True),
        ({"payload": [item("", key="v")]}, ODD, 0, False),
        ({"method": "GET", "parameters": APPENDED}, PLAIN, 0, True),
        ({"method": "GET", "payloadFrom": "a"}, PLAIN, 0, False),
        ({"method": "DELETE", "parameters": APPENDED}, ODD, 0, True),
        ({"parameters": [item("url", key="v", operation="append", urlEscape="none")]}, ODD, 0, True),
        ({"parameters": APPENDED}, [1, "a\r\nb: c", 3, 4], 0, False),
        ({"parameters": APPENDED}, [1, "..", 3, 4], 0, False),
        ({"parameters": [item("headers.Content-Length", key="v")]}, PLAIN, 0, False),
        ({"parameters": [item("headers.idempotency-key", key="v")], "host": "h%s"}, PLAIN, 0, True),
        ({"headers": {"content-type": "a/%d", "%s": "", "accept": "b"}, "payloadFrom": "a"}, PLAIN, 0, True),
        (LOGINS, PLAIN, 0, True),
        ({"dynamicHeaders": [item("X-V", key="v")]}, PLAIN, 0, False),
    ],
)
async def test_a_batch_is_sent_and_answered_as_single_attempts_are(block, values, traced, together, monkeypatch):
    firings, begin_all, begun = [firing_of({"v": value}) for value in values], DirectTransport.begin_all, []
    for firing in firings[:traced]:
        firing.events["a"].traceparent = TRACED
    monkeypatch.setattr(
        DirectTransport, "begin_all", lambda *given: begun.extend(aborts := begin_all(*given)) or aborts
    )
    async with (
        recording() as (url, requests),
        performing({"http": {"url": url, **block}}, {"s/k": "%s"}, result_bytes=1000) as performer,
    ):
        alone = await asyncio.gather(*(ending_of(performer.perform(firing)) for firing in firings))
        sent_alone, requests[:] = sorted(requests), []
        # There is no connection for the second time that each is sent.
        twice = firings + [type(firing)(firing.id[::-1], "act", "", 1, firing.events) for firing in firings]
        assert await launched(performer, twice) == alone * 2
    for firing in firings:
        requests[:] = [each.replace(firing.id[::-1].encode(), firing.id.encode()) for each in requests]
    assert sorted(requests) == sorted(sent_alone * 2)
    assert bool(begun) == together
