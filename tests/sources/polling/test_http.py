import asyncio

import pytest
from aiohttp import web

from tests.support.broker_tls import BASIC_AUTH, MUTUAL_TLS, Pki
from tests.support.receivers import WebServer, server_tls
from tests.support.sources import Recorder, entry
from tests.support.waiting import eventually
from tocsin.core.clock import wall_clock
from tocsin.core.times import MINUTE


def source(server, **fields):
    return entry("http", **{"url": f"{server.url}/list", "interval": "20ms", "items": "body", "id": "item.id"} | fields)


def listing(*ids, **headers):
    return web.json_response([{"id": each} for each in ids], headers=headers)


async def polls(server, count=2):
    goal = len(server.requests) + count + 1
    await eventually(lambda: len(server.requests) >= goal)


async def test_only_what_is_new_is_emitted_across_restarts_and_failures():
    seen = Recorder()
    async with WebServer(lambda _: listing(1, 2, **{"Set-Cookie": "s3cret"})) as server:
        for answer in (
            server.answer,
            lambda _: web.Response(status=500),
            lambda _: listing(2, 3),
            lambda _: listing(1, 2),
        ):
            server.answer = answer
            async with seen.running(source(server), wait=False):
                await polls(server)
    assert [data["body"]["id"] for data in seen.data] == [1, 2, 3, 1]
    assert (seen.ids[:3], seen.duplicates, seen.saves) == (["1", "2", "3"], [], 3)
    assert (seen.data[0]["status"], "s3cret" in str(seen.data)) == (200, False)
    assert str(seen.failures[0]) == "the server answered HTTP 500"


async def test_initial_skip_holds_for_the_very_first_poll_only():
    seen = Recorder()
    async with WebServer(lambda _: listing(1)) as server:
        for answer in (server.answer, lambda _: listing(1, 2)):
            server.answer = answer
            async with seen.running(source(server, initial="skip")):
                await polls(server)
    assert seen.ids == ["2"]


async def test_pages_are_followed_on_the_same_site_up_to_a_limit(tmp_path):
    def answer(request):
        page = int(request.target.partition("=")[2] or 1)
        return listing(page, Link=f'</list?page=0>; title="a, <b>"; rel=prev, <?page={page + 1}>; rel="next last"')

    seen = Recorder((pki := Pki(tmp_path)).secrets)
    async with WebServer(answer, server_tls(pki, client_certificate=True)) as server, WebServer() as other:
        async with seen.running(source(server, maxPages=3, tls=MUTUAL_TLS, basicAuth=BASIC_AUTH)):
            await eventually(lambda: "first 3 pages" in seen.warning)
            server.answer = lambda _: listing(1, Link=f"<{other.url}/>; rel=next")
            await eventually(lambda: "another scheme, host or port" in seen.warning)
        assert all("Authorization" in request.headers for request in server.requests)
        assert (seen.ids, other.requests) == (["1", "2", "3"], [])


async def test_an_etag_spares_the_reply():
    def answer(request):
        return web.Response(status=304) if request.headers.get("If-None-Match") == '"a"' else listing(1, ETag='"a"')

    async with WebServer(answer) as server, (seen := Recorder()).running(source(server, items=None, id=None)):
        await polls(server)
    assert ([data["body"] for data in seen.data], seen.failures) == ([[{"id": 1}]], [])


async def test_retry_after_holds_across_restarts():
    async with WebServer(lambda _: web.Response(status=429, headers={"Retry-After": "600"})) as server:
        async with (seen := Recorder()).running(source(server), wait=False):
            await eventually(lambda: len(seen.failures) > 2)
        assert (len(server.requests), "asked for none until" in str(seen.failures[-1])) == (1, True)


async def hang(_):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("answer", "fields", "said"),
    [
        (lambda _: web.json_response({"message": "s3cret"}), {}, "must give a list, and gave an object"),
        (lambda _: web.Response(text="<html>s3cret"), {"items": "body.items"}, "items failed"),
        (lambda _: listing(*range(500)), {"maxBytes": 1024}, "over 1,024 bytes"),
        (lambda _: listing(1, 2, 3), {"maxItems": 2}, "over 2 items"),
        (lambda _: listing(None), {}, "id gives nothing usable"),
        (hang, {"timeout": "100ms"}, "timeout of 0.1s"),
    ],
)
async def test_a_bad_reply_is_named(answer, fields, said):
    async with WebServer(answer) as server, (seen := Recorder()).running(source(server, **fields), wait=False):
        message = str((await eventually(lambda: seen.failures))[0])
    assert (said in message, "s3cret" in message, seen.events, seen.saved) == (True, False, [], None), message


async def test_a_failed_poll_can_be_an_event():
    async with (
        WebServer(lambda _: web.Response(status=503, text="down")) as server,
        (seen := Recorder()).running(source(server, onError="emit")),
    ):
        data = (await seen.received(2))[0]
    assert (data["error"], data["status"], data["body"], seen.failures) == (
        "the server answered HTTP 503",
        503,
        "down",
        [],
    )


async def test_an_entry_whose_first_reply_is_not_modified_is_ready():
    def answer(request):
        return web.Response(status=304) if "If-None-Match" in request.headers else listing(1, ETag='"a"')

    async with WebServer(answer) as server:
        async with (seen := Recorder()).running(source(server)):
            await polls(server)
        async with asyncio.timeout(10), seen.running(source(server)):
            assert seen.ids == ["1"]


async def test_an_item_that_comes_back_is_emitted_again_however_many_left_with_it():
    answers = [listing(*range(3000)), listing("other"), listing(*range(3000))]
    server = WebServer(lambda _: answers.pop(0) if answers else listing())
    async with server, (seen := Recorder()).running(source(server)):
        await polls(server, 4)
    assert (len(seen.events), len(seen.duplicates)) == (6001, 0)


async def test_ids_are_plain_again_once_few_items_leave(monkeypatch):
    start = wall_clock()
    async with WebServer(lambda _: listing(*range(1500))) as server, (seen := Recorder()).running(source(server)):
        await polls(server)
        for minutes, name in ((0, "a"), (5, "b"), (10, "b"), (10, "c")):
            monkeypatch.setattr("tocsin.sources.polling.base.wall_clock", lambda late=minutes: start + late * MINUTE)
            server.answer = lambda _, name=name: listing(name)
            await polls(server)
    assert ["#" in each for each in seen.ids[-3:]] == [False, True, False]
