"""Shared ports, TLS, and what a slow or careless sender can and cannot do."""

import asyncio
import gzip
import socket
import ssl
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

import pytest

from tests.support.broker_tls import Pki
from tests.support.ports import free_port, port_is_open
from tests.support.sources import Recorder, entry, secret, send
from tests.support.waiting import eventually
from tocsin.net import server as http_server
from tocsin.net.server import HttpServers
from tocsin.sources.http import receiving as http_intake


@pytest.fixture
def port():
    return free_port()


def webhook(port, endpoint="/in", **fields):
    return entry("webhook", port=port, endpoint=endpoint, **fields)


def head(*headers):
    return "\r\n".join(["POST /in HTTP/1.1", "Host: test", *headers, "", ""]).encode("latin-1")


@asynccontextmanager
async def raw(port, sent):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(sent)
    try:
        yield reader, writer
    finally:
        writer.close()


async def status(reader):
    return int((await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), 20)).split()[1])


async def test_entries_of_any_type_share_a_port(port):
    servers = HttpServers("127.0.0.1")
    any_order, newest, github = (Recorder(servers=servers) for _ in range(3))
    async with any_order.running(webhook(port, "/orders/{id}")), newest.running(webhook(port, "orders/newest")):
        async with github.running(entry("github", webhook={"port": port, "endpoint": "/git"})):
            paths = ["/orders/7", "/orders/newest", "/git", "/orders/7/items", "/orders/", "/health"]
            assert [(await send(port, path=path)).status for path in paths] == [200, 200, 200, 404, 404, 200]
        assert (await send(port, path="/git")).status == 503
    assert [len(bus.events) for bus in (any_order, newest, github)] == [1, 1, 1]
    assert (any_order.reasons, github.reasons) == (["unknown_path"] * 2, ["not_running"])
    assert not port_is_open(port)


async def test_a_clash_fails_the_later_entry_until_the_route_is_free(port):
    servers = HttpServers("127.0.0.1")
    first, second = Recorder(servers=servers), Recorder(servers=servers)
    async with first.running(webhook(port)), second.running(webhook(port), wait=False):
        await eventually(lambda: second.failures)
        assert "already serves POST /in" in str(second.failures[0])
        await send(port)
        first.task.cancel()
        await second.ready()
        await send(port)
    assert (len(first.events), len(second.events)) == (1, 1)


async def test_a_port_that_is_taken_is_reported_and_tried_again(port):
    bus, taken = Recorder(), socket.create_server(("127.0.0.1", port))
    async with bus.running(webhook(port), wait=False):
        await eventually(lambda: bus.failures)
        assert f"cannot listen on port {port}" in str(bus.failures[0])
        taken.close()
        await bus.ready()


async def test_a_rotated_certificate_is_served_at_once(port, tmp_path):
    old, new = Pki(tmp_path / "old"), Pki(tmp_path / "new")
    trusts_old, trusts_new = (ssl.create_default_context(cafile=pki.ca) for pki in (old, new))
    bus = Recorder({"s/cert": old.cert.read_text(), "s/key": old.key.read_text()})
    async with bus.running(webhook(port, serverCertSecret=secret("cert"), serverKeySecret=secret("key"))):
        assert (await send(port, tls=trusts_old)).status == 200
        bus.secrets["s/cert"] = new.cert.read_text()
        assert (await send(port, tls=trusts_old)).status == 200, "half a rotation keeps the old pair"
        bus.secrets["s/key"] = new.key.read_text()
        assert (await send(port, tls=trusts_new)).status == 200


async def test_requests_are_handled_together_up_to_the_bound(port):
    bus = Recorder()
    bus.gate.clear()
    async with bus.running(webhook(port, maxConcurrentRequests=5)):
        held = [asyncio.create_task(send(port)) for _ in range(5)]
        await eventually(lambda: bus.waiting == 5)
        refused = await send(port)
        assert (refused.status, refused.headers["Retry-After"], bus.reasons) == (503, "5", ["busy"])
        assert not any(request.done() for request in held)
        bus.gate.set()
        assert [reply.status for reply in await asyncio.gather(*held)] == [200] * 5
        assert (await send(port)).status == 200


@pytest.mark.parametrize(
    ("coding", "body"),
    [("identity", b"x" * 100), ("gzip", gzip.compress(b"x" * 100, mtime=0))],
    ids=["plain", "inflated"],
)
async def test_the_bytes_under_way_are_bounded(port, monkeypatch, coding, body):
    monkeypatch.setattr(http_intake, "MAX_HELD_BYTES", 290)
    post = partial(send, port, body, {"Content-Encoding": coding})
    bus = Recorder()
    bus.gate.clear()
    async with bus.running(webhook(port, maxPayloadSize=100)):
        held = [asyncio.create_task(post()) for _ in range(2)]
        await eventually(lambda: bus.waiting == 2)
        assert (await asyncio.wait_for(post(), 30)).status == 503
        bus.gate.set()
        await asyncio.gather(*held)
        assert [(await post()).status for _ in range(3)] == [200] * 3


@pytest.mark.parametrize(
    ("sent", "expected", "reason"),
    [
        pytest.param(head("Content-Length: 50"), 401, "unauthorized", id="no token"),
        pytest.param(head("Authorization: Bearer t", "Content-Length: 101"), 413, "too_large", id="declared"),
        pytest.param(
            head("Authorization: Bearer t", "Transfer-Encoding: chunked") + b"3c\r\n%s\r\n" % (b"x" * 60) * 2,
            413,
            "too_large",
            id="chunked",
        ),
        pytest.param(head("Authorization: Bearer t", "X-Long: " + "x" * 9000), 400, "malformed", id="a long header"),
        pytest.param(b"hello\r\n\r\n", 400, "malformed", id="not HTTP"),
    ],
)
async def test_a_refusal_does_not_wait_for_the_body(port, sent, expected, reason, caplog):
    bus = Recorder({"s/token": "t"})
    source = webhook(port, maxPayloadSize=100, authSecret=secret("token"))
    async with bus.running(source), raw(port, sent) as (reader, _):
        assert await status(reader) == expected
    assert (bus.reasons, caplog.text) == ([reason], "")


async def test_a_sender_that_waits_to_be_asked_is_asked(port):
    bus, sent = Recorder(), head("Expect: 100-continue", "Content-Length: 2", "X-Name: caf\xe9")
    async with bus.running(webhook(port)), raw(port, sent) as (reader, writer):
        assert await status(reader) == 100
        writer.write(b"{}")
        assert await status(reader) == 200
    assert bus.data[0]["header"]["X-Name"] == ["caf\ufffd"]


async def test_slow_senders_are_cut_off(port, monkeypatch):
    monkeypatch.setattr(http_server, "IDLE_SECONDS", 0.3)
    bus = Recorder()
    async with bus.running(webhook(port, readTimeout="100ms")):
        async with raw(port, head("Content-Length: 9") + b"{") as (reader, _):
            assert await status(reader) == 408
        async with raw(port, b"POST /in HTTP/1.1\r\nHost") as (reader, _):
            assert await asyncio.wait_for(reader.read(), 20) == b""
    assert (bus.reasons, bus.events) == (["too_slow"], [])


async def test_a_body_that_is_cut_short_is_not_an_event(port):
    bus = Recorder()
    async with bus.running(webhook(port)):
        async with raw(port, head("Expect: 100-continue", "Content-Length: 9")) as (reader, writer):
            await status(reader)
            writer.write(b"123")
        await eventually(lambda: bus.drops)
    assert (bus.reasons, bus.events) == (["malformed"], [])


async def test_the_most_exact_endpoint_wins_whichever_came_first(port):
    servers = HttpServers("127.0.0.1")
    endpoints = {"/{rest:.*}": "/a/b/c", "/orders/{name}": "/orders/x", "/orders/{id:[0-9]+}": "/orders/7"}
    async with AsyncExitStack() as stack:
        buses = [
            await stack.enter_async_context(Recorder(servers=servers).running(webhook(port, e))) for e in endpoints
        ]
        for path in endpoints.values():
            await send(port, path=path)
    assert [[data["path"] for data in bus.data] for bus in buses] == [
        [{"rest": "a/b/c"}],
        [{"name": "x"}],
        [{"id": "7"}],
    ]


async def test_at_the_limit_an_idle_connection_makes_way_and_a_busy_one_does_not(port, monkeypatch):
    monkeypatch.setattr("tocsin.net.connections.MAX_CONNECTIONS", 1)
    bus = Recorder()
    async with bus.running(webhook(port)), raw(port, head()) as (first, _):
        assert await status(first) == 200
        bus.gate.clear()
        async with raw(port, head()) as (second, _):
            await asyncio.wait_for(first.read(), 20)
            await eventually(lambda: bus.waiting)
            async with raw(port, b""):
                await eventually(lambda: bus.reasons == ["busy"])
            bus.gate.set()
            assert await status(second) == 200


async def test_a_connection_that_never_starts_its_handshake_makes_way_too(port, tmp_path, monkeypatch):
    monkeypatch.setattr("tocsin.net.connections.MAX_CONNECTIONS", 1)
    monkeypatch.setattr("tocsin.net.connections.HANDSHAKE_SECONDS", 600)
    pki = Pki(tmp_path)
    bus = Recorder({"s/cert": pki.cert.read_text(), "s/key": pki.key.read_text()})
    source = webhook(port, serverCertSecret=secret("cert"), serverKeySecret=secret("key"))
    async with bus.running(source), raw(port, b"") as (silent, _):
        assert (await send(port, tls=ssl.create_default_context(cafile=pki.ca))).status == 200
        assert await asyncio.wait_for(silent.read(), 20) == b""


async def test_closing_lets_requests_finish(port):
    bus = Recorder()
    async with bus.running(webhook(port)), raw(port, head("Expect: 100-continue", "Content-Length: 2")) as sender:
        reader, writer = sender
        await status(reader)
        closing = asyncio.create_task(bus.context.servers.close())
        await eventually(lambda: not port_is_open(port))
        assert not closing.done()
        writer.write(b"{}")
        assert await status(reader) == 200
        await closing
    assert len(bus.events) == 1
