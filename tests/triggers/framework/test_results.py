"""What an attempt gives back, and what a failure keeps."""

import pytest
from aiohttp import web

from tests.support.actions import failure_of, firing_of, performing
from tests.support.broker_tls import PASSWORD, ref
from tests.support.receivers import WebServer
from tocsin.core.errors import NO_RESULT
from tocsin.net.replies import MASK, read_body


async def result_of(response, result_bytes=1000, **block):
    async with (
        WebServer(lambda _: response) as server,
        performing(
            {"http": {"url": server.url, **block}}, {"login/password": PASSWORD}, result_bytes=result_bytes
        ) as performer,
    ):
        return await performer.perform(firing_of())


async def test_a_reply_is_the_result_with_its_credentials_masked():
    headers = {"set-cookie": "s=1", "x-auth-token": "t", "x-mine": PASSWORD, "x-next-page-token": "2"}
    mine = [{"name": "X-Mine", "valueFrom": {"secretKeyRef": ref("password")}}]
    value, truncated = await result_of(web.json_response({"id": 7}, status=201, headers=headers), secureHeaders=mine)
    assert (value["status"], value["body"], truncated) == (201, {"id": 7}, False)
    names = ("Set-Cookie", "X-Auth-Token", "X-Mine", "X-Next-Page-Token")
    assert [value["headers"][name] for name in names] == [[MASK], [MASK], [MASK], ["2"]]


async def test_there_is_no_result_unless_one_is_wanted():
    assert await result_of(web.json_response({"id": 7}), result_bytes=0) == NO_RESULT


@pytest.mark.parametrize("size", [1001, 5_000_000])
async def test_a_body_past_the_limit_is_left_out(size):
    value, truncated = await result_of(web.Response(text="x" * size))
    assert (value.keys(), truncated) == ({"status", "headers"}, True)


@pytest.mark.parametrize("result_bytes", [0, 100, 10_000])
async def test_a_refusal_keeps_its_status_and_the_start_of_its_reply_out_of_its_message(result_bytes):
    failure = await failure_of(result_of(web.Response(status=400, text="no: " + "€" * 1000), result_bytes))
    assert (str(failure), failure.status, failure.reply) == ("the server answered HTTP 400", 400, "no: " + "€" * 340)
    assert "€" not in repr(failure)
    assert (failure.result.value or {}).get("status") == (400 if result_bytes else None)
    assert failure.result.truncated == (result_bytes == 100)


@pytest.mark.parametrize(
    ("body", "content_type", "value"),
    [
        (b"", "application/json", None),
        (b'\xef\xbb\xbf{"a": "\\ud83d"}', "text/plain", {"a": "\ufffd"}),
        (b"a=1&a=2", "application/x-www-form-urlencoded", {"a": ["1", "2"]}),
        (b"caf\xe9", "text/html; charset=ISO-8859-1", "café"),
        (b"caf\xe9", "text/html; charset=nonsense", "caf\ufffd"),
        (b"[" * 200 + b"]" * 200, "", "[" * 200 + "]" * 200),
    ],
)
def test_any_body_can_be_read(body, content_type, value):
    assert read_body(body, content_type) == value
