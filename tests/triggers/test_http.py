import asyncio
import ssl
import time
from email.utils import formatdate

import pytest
from aiohttp import web
from cryptography.hazmat.primitives import serialization
from msgspec.structs import replace

from tests.support.actions import failure_of, firing_of, item, perform, performing
from tests.support.broker_tls import BASIC_AUTH, MUTUAL_TLS, PASSWORD, USERNAME, Pki, ref
from tests.support.ports import free_port
from tests.support.receivers import WebServer, server_tls
from tests.support.secrets import GivenSecrets
from tests.support.waiting import eventually
from tocsin.core.errors import TocsinError
from tocsin.net.auth import basic_authorization
from tocsin.net.client import HttpClient
from tocsin.net.tls import load_key_pair

SECRETS = {"login/username": USERNAME, "login/password": PASSWORD}
SECURE_HEADERS = [{"name": "X-Token", "valueFrom": {"secretKeyRef": ref("password")}}]


@pytest.fixture
async def server():
    async with WebServer() as server:
        yield server


def redirect(status, location):
    return lambda request: web.Response(
        status=200 if request.target == "/new" else status, headers={"Location": location}
    )


async def test_a_payload_is_posted_as_json_with_the_firings_id(server):
    payload = [item("text", "n"), item("raw", "n", useRawData=True)]
    firing = await perform({"http": {"url": f"{server.url}/hook?a=1", "payload": payload}}, firing_of({"n": 3}))
    [request] = server.requests
    assert (request.method, request.target, request.json) == ("POST", "/hook?a=1", {"text": "3", "raw": 3})
    assert request.headers["Content-Type"] == "application/json"
    assert request.headers["Idempotency-Key"] == firing.id


@pytest.mark.parametrize(
    ("fields", "body", "content_type"),
    [
        ({"payloadFrom": "a"}, b'{"text":"a=1"}', "application/json"),
        ({"payloadFrom": "a", "headers": {"content-type": "text/x"}}, b'{"text":"a=1"}', "text/x"),
        ({"payload": [item("", "text")]}, b"a=1", None),
        ({"method": "get"}, b"", None),
    ],
)
async def test_the_body_and_its_type(server, fields, body, content_type):
    await perform({"http": {"url": server.url, **fields}}, firing_of({"text": "a=1"}))
    [request] = server.requests
    assert (request.body, request.headers.getall("Content-Type", [None])) == (body, [content_type])


async def test_later_kinds_of_header_replace_earlier_ones(server):
    block = {
        "url": server.url,
        "host": "inner.example",
        "headers": {"x-fixed": "1", "x-dynamic": "old", "x-token": "old", "authorization": "old"},
        "dynamicHeaders": [
            item("X-Dynamic", "who"),
            item("X-Dynamic", of="absent", value="fallback"),
            item("X-Skipped", "who", of="absent"),
        ],
        "secureHeaders": SECURE_HEADERS,
        "basicAuth": BASIC_AUTH,
    }
    await perform({"http": block}, firing_of({"who": "zoë"}), SECRETS)
    headers = server.requests[0].headers
    assert [headers.getall(name, []) for name in ("X-Fixed", "X-Dynamic", "X-Token", "Host", "X-Skipped")] == [
        ["1"],
        ["zoë"],
        [PASSWORD],
        ["inner.example"],
        [],
    ]
    assert headers.getall("Authorization") == [basic_authorization(USERNAME, PASSWORD)]


@pytest.mark.parametrize("field", ["dynamicHeaders", "parameters"])
@pytest.mark.parametrize("text", ["a\r\nX-Admin: yes", "a\nb", "a\0"])
async def test_an_event_cannot_add_a_header(server, field, text):
    block = {"url": server.url, field: [item("X-Who" if field == "dynamicHeaders" else "headers.X-Who", "who")]}
    assert "control character" in str(await failure_of(perform({"http": block}, firing_of({"who": text}))))
    assert server.requests == []


async def test_the_trace_is_that_of_the_newest_event_with_one(server):
    firing = firing_of(b={}, c={})
    for name, moment, trace in (("a", 5, "newer"), ("b", 2, "older"), ("c", 9, "")):
        firing.events[name] = replace(firing.events[name], time=moment, traceparent=trace)
    await perform({"http": {"url": server.url}}, firing)
    assert server.requests[0].headers["traceparent"] == "newer"


@pytest.mark.parametrize(
    ("status", "allow", "succeeds"),
    [(204, None, True), (304, None, False), (500, None, False), (409, [409], True), (200, [201], False)],
)
async def test_success_is_2xx_unless_the_policy_says_otherwise(server, status, allow, succeeds):
    server.answer = lambda _: web.Response(status=status)
    attempt = perform({"http": {"url": server.url}}, policy=allow and {"status": {"allow": allow}})
    if succeeds:
        await attempt
    else:
        assert str(await failure_of(attempt)) == f"the server answered HTTP {status}"
    assert len(server.requests) == 1


@pytest.mark.parametrize(("header", "wait"), [("7", 7), ("99999999", 3600), ("soon", 0), ("-1", 0), (None, 600)])
async def test_retry_after_is_passed_on(server, header, wait):
    headers = {"Retry-After": header or formatdate(time.time() + 600, usegmt=True)}
    server.answer = lambda _: web.Response(status=429, headers=headers)
    failure = await failure_of(perform({"http": {"url": server.url}}))
    assert failure.retry_after == pytest.approx(wait, rel=0 if header else 0.1)


async def test_the_timeout_is_the_triggers_own(server):
    server.answer = lambda _: asyncio.Event().wait()
    assert str(await failure_of(perform({"http": {"url": server.url, "timeout": 1}}))) == "timed out after 1s"


async def test_an_error_names_the_host_and_no_more_of_the_url():
    port = free_port()
    failure = await failure_of(perform({"http": {"url": f"http://me:pw@127.0.0.1:{port}/T0KEN?key=K3Y"}}))
    assert str(failure) == f"no answer from 127.0.0.1:{port}: connection refused"


@pytest.mark.parametrize(
    ("status", "method", "kept"),
    [
        *[(status, method, True) for status in (301, 307, 308) for method in ("POST", "PUT")],
        (302, "PUT", True),
        (302, "DELETE", True),
        (302, "POST", False),
        (303, "PUT", False),
    ],
)
async def test_a_redirect_keeps_the_request_unless_it_says_done(server, status, method, kept):
    server.answer = redirect(status, "/new")
    block = {"url": server.url, "method": method, "payloadFrom": "a", "secureHeaders": SECURE_HEADERS}
    await perform({"http": block}, secrets=SECRETS)
    last = server.requests[-1]
    assert (last.method, last.body) == ((method, b"{}") if kept else ("GET", b""))
    assert (last.target, last.headers["X-Token"]) == ("/new", PASSWORD)


@pytest.mark.parametrize("read", [0, 100])
async def test_a_signed_url_is_sent_as_it_is_written_and_so_is_a_redirects(server, read):
    signed = "/a%40b%3Bc?sig=x%2Fy%3A%7e&list[]=1+2"
    server.answer = lambda _: web.Response(
        status=307 if len(server.requests) == 1 else 200, headers={"Location": signed}
    )
    async with HttpClient() as client:
        await client.send("GET", f"{server.url}{signed}&é= 5%#part", {}, read=read)
    assert [request.target for request in server.requests] == [f"{signed}&%C3%A9=%205%25", signed]


@pytest.mark.parametrize("login", [{"basicAuth": BASIC_AUTH}, {}])
async def test_no_credential_follows_a_redirect_to_another_host(server, login):
    async with WebServer() as other:
        server.answer = redirect(307, f"{other.url}/new")
        block = {
            "url": server.url.replace("//", "//me:pw@"),
            "headers": {"X-Key": "k"},
            "secureHeaders": SECURE_HEADERS,
        }
        firing = await perform({"http": block | login | {"host": "inner.example"}}, secrets=SECRETS)
    assert {"Authorization", "X-Token", "X-Key"} <= server.requests[0].headers.keys()
    headers = other.requests[0].headers
    assert not {"Authorization", "X-Token", "X-Key"} & set(headers)
    assert (headers["Idempotency-Key"], headers["Host"]) == (firing.id, f"127.0.0.1:{other.port}")


@pytest.mark.parametrize(("location", "message"), [("/again", "more than 10 redirects"), ("file:///x", "not an http")])
async def test_a_bad_redirect_is_a_failure(server, location, message):
    server.answer = redirect(307, location)
    assert message in str(await failure_of(perform({"http": {"url": server.url}})))


async def test_no_cookie_is_kept(server):
    server.answer = lambda _: web.Response(headers={"Set-Cookie": "session=1"})
    async with performing({"http": {"url": f"http://localhost:{server.port}"}}) as performer:
        await performer.perform(firing_of())
        await performer.perform(firing_of())
    assert "Cookie" not in server.requests[1].headers


async def test_an_endless_reply_is_not_read_to_its_end(server):
    async def endless():
        while True:
            yield b"x" * 65536

    server.answer = lambda _: web.Response(body=endless())
    await perform({"http": {"url": server.url, "timeout": 20}})
    assert len(server.requests) == 1


async def test_connections_are_not_capped(server):
    all_in = asyncio.Event()

    async def answer(_):
        await all_in.wait()
        return web.Response()

    server.answer = answer
    async with performing({"http": {"url": server.url}}) as performer:
        attempts = asyncio.gather(*(performer.perform(firing_of()) for _ in range(150)))
        await eventually(lambda: len(server.requests) == 150, timeout=30)
        all_in.set()
        await attempts


async def test_a_rotated_secret_is_used_at_once(server):
    secrets = GivenSecrets(SECRETS)
    async with performing({"http": {"url": server.url, "secureHeaders": SECURE_HEADERS}}, secrets) as performer:
        await performer.perform(firing_of())
        secrets["login/password"] = "new"
        await performer.perform(firing_of())
        del secrets["login/password"]
        assert "has no key password" in str(await failure_of(performer.perform(firing_of())))
    assert [request.headers["X-Token"] for request in server.requests] == [PASSWORD, "new"]


async def test_tls_is_verified_and_follows_a_rotation(tmp_path):
    pki, stranger = Pki(tmp_path / "ours"), Pki(tmp_path / "theirs")
    async with WebServer(tls=server_tls(pki, client_certificate=True)) as server:
        assert "not trusted" in str(await failure_of(perform({"http": {"url": server.url}})))
        secrets = GivenSecrets(stranger.secrets)
        async with performing({"http": {"url": server.url, "tls": MUTUAL_TLS}}, secrets) as performer:
            assert "not trusted" in str(await failure_of(performer.perform(firing_of())))
            secrets.update(pki.secrets)
            await performer.perform(firing_of())
        assert len(server.requests) == 1


def test_an_encrypted_key_is_refused_and_no_passphrase_is_asked_for(tmp_path):
    pki = Pki(tmp_path)
    key = serialization.load_pem_private_key(pki.key.read_bytes(), None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.BestAvailableEncryption(b"phrase")
    )
    with pytest.raises(TocsinError, match="the key is encrypted"):
        load_key_pair(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), pki.cert.read_text(), key.decode())


async def test_a_client_certificate_does_not_follow_a_redirect(tmp_path):
    pki = Pki(tmp_path)
    tls = server_tls(pki, client_certificate=True)
    async with WebServer(tls=tls) as other, WebServer(redirect(307, other.url), tls) as first:
        await failure_of(perform({"http": {"url": first.url, "tls": MUTUAL_TLS}}, secrets=pki.secrets))
    assert (len(first.requests), len(other.requests)) == (1, 0)


async def test_the_environments_proxy_is_used(server, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://me:pw@127.0.0.1:{server.port}")
    monkeypatch.setenv("no_proxy", "")
    await perform({"http": {"url": "http://service.invalid/hook"}})
    [request] = server.requests
    assert request.target == "http://service.invalid/hook"
    assert request.headers["Proxy-Authorization"] == basic_authorization("me", "pw")
