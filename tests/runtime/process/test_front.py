"""The port that answers probes by itself, and hands everything else to aiohttp."""

import asyncio

import pytest
from aiohttp import web

from tests.support.waiting import eventually
from tocsin.runtime.process import front
from tocsin.runtime.process.listening import Address

HOST = b"Host: x\r\nConnection: close\r\n"


def make_app():
    async def echo(request):
        return web.Response(body=b"full:" + await request.read())

    app = web.Application()
    app.add_routes([web.route("*", "/{path:.*}", echo)])
    return app


@pytest.fixture
async def port():
    async def quick():
        return front.Answer([b"qu", b"ick"], 503)

    async with front.fronting({"/quick": quick}, make_app, Address("127.0.0.1", 0), "--listen") as bound:
        yield bound.port


async def exchange(port, request, piece):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for start in range(0, len(request), piece):
        writer.write(request[start : start + piece])
        await asyncio.sleep(0.001)
    reply = await reader.read()
    writer.close()
    return reply


@pytest.mark.parametrize("piece", [3, 1 << 20])
@pytest.mark.parametrize(
    ("request_", "status", "body"),
    [
        (b"GET /quick?a=1 HTTP/1.1\r\n" + HOST + b"\r\n", b"503", b"quick"),
        (b"GET /quick HTTP/1.0\r\n\r\n", b"503", b"quick"),
        (b"GET /other HTTP/1.1\r\n" + HOST + b"\r\n", b"200", b"full:"),
        (b"POST /quick HTTP/1.1\r\n" + HOST + b"Content-Length: 5\r\n\r\nhello", b"200", b"full:hello"),
    ],
)
async def test_a_request_gets_its_answer_however_it_is_cut_up(port, request_, status, body, piece):
    replies = await asyncio.gather(*(exchange(port, request_, piece) for _ in range(3)))
    assert {(reply.split()[1], reply.partition(b"\r\n\r\n")[2]) for reply in replies} == {(status, body)}


async def test_a_caller_that_never_finishes_is_cut_off_but_one_that_was_handed_over_is_not(port, monkeypatch):
    await exchange(port, b"GET /other HTTP/1.0\r\n\r\n", 100)
    monkeypatch.setattr(front, "_SECONDS", 1)
    (reader, handed), (silent, idle) = [await asyncio.open_connection("127.0.0.1", port) for _ in range(2)]
    handed.write(b"POST / HTTP/1.1\r\n" + HOST + b"Content-Length: 1\r\n\r\n")
    idle.write(b"GET /qui")
    await eventually(lambda: silent.at_eof() or silent.exception(), "the idle caller to be cut off")
    handed.write(b"!")
    assert (await reader.read()).endswith(b"full:!")
    handed.close()
    idle.close()
