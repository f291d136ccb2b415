"""Slack, email, Lambda, OpenWhisk and gRPC, beyond what test_contract.py asks of every trigger."""

import asyncio
import base64
import json
from email import charset

import pytest
from aiohttp import web

from tests.support.actions import failure_of, firing_of, item, perform, performing
from tests.support.broker_tls import PASSWORD, USERNAME, Pki, ref
from tests.support.receivers import MailServer, Relay, TriggerService, WebServer, server_tls, wire_field
from tests.support.secrets import GivenSecrets
from tocsin.net.auth import basic_authorization
from tocsin.triggers import email

SECRETS = {"login/username": USERNAME, "login/password": PASSWORD, "login/whisk": "id:key"}


@pytest.fixture
async def server():
    async with WebServer() as server:
        server.answer = lambda _: web.json_response({"ok": True, "ts": str(len(server.requests))})
        yield server


def slack(server, **fields):
    return {"slack": {"apiURL": server.url, "slackToken": ref("password"), "channel": "#ops", "message": "hi"} | fields}


async def test_slack_posts_with_its_own_parameters_applied(server):
    fields = {"blocks": '[{"type": "divider"}]', "sender": {"username": "Bot", "icon": ":bell:"}}
    await perform(slack(server, parameters=[item("message", "v")], **fields), firing_of({"v": 'a "b"'}), SECRETS)
    [request] = server.requests
    assert (request.target, request.headers["Authorization"]) == ("/chat.postMessage", f"Bearer {PASSWORD}")
    assert request.json == {
        "channel": "ops",
        "text": 'a "b"',
        "blocks": [{"type": "divider"}],
        "username": "Bot",
        "icon_emoji": ":bell:",
    }


async def test_slack_gathers_a_keys_messages_in_one_thread(server):
    template = slack(
        server, thread={"broadcastMessageToChannel": True}, parameters=[item("thread.messageAggregationKey", "v")]
    )
    async with performing(template, SECRETS) as performer:
        await asyncio.gather(*(performer.perform(firing_of({"v": "a"})) for _ in range(3)))
        await performer.perform(firing_of({"v": "b"}))
    replies = [(request.json.get("thread_ts"), request.json.get("reply_broadcast")) for request in server.requests]
    assert replies == [(None, None), ("1", True), ("1", True), (None, None)]


@pytest.mark.parametrize(
    ("text", "message"), [('{"ok": false, "error": "not_in_channel"}', "not_in_channel"), ("<p>", "not one of Slack's")]
)
async def test_slack_can_refuse_with_200(server, text, message):
    server.answer = lambda _: web.Response(text=text)
    assert message in str(await failure_of(perform(slack(server), secrets=SECRETS)))


async def test_slacks_rate_limit_holds_every_firing_back(server):
    server.answer = lambda _: web.Response(status=429, headers={"Retry-After": "600"})
    async with performing(slack(server), SECRETS) as performer:
        assert (await failure_of(performer.perform(firing_of()))).retry_after == 600
        assert 500 < (await failure_of(performer.perform(firing_of()))).retry_after <= 600
    assert len(server.requests) == 1


def mail(port, **fields):
    block = {"host": "127.0.0.1", "port": port, "from": "Zoë <bot@example.com>", "to": ["a+b@example.museum"]}
    return {"email": block | {"subject": "s", "body": "b"} | fields}


LOGIN = {"username": USERNAME, "smtpPassword": ref("password")}


async def test_each_recipient_gets_a_mail_whose_id_is_the_same_on_a_retry(monkeypatch):
    # As Apprise does to the whole process, once a notify trigger has loaded it.
    monkeypatch.setitem(charset.CHARSETS, "utf-8", (charset.QP, charset.QP, "utf-8"))
    firing = firing_of({"to": "c@example.com", "text": "Grüße\n.\nMAIL FROM:<x@y>"})
    async with MailServer() as server:
        for _ in range(2):
            await perform(mail(server.port, parameters=[item("to.-1", "to"), item("body", "text")]), firing)
    assert [recipients for recipients, _ in server.mails] == [["a+b@example.museum"], ["c@example.com"]] * 2
    first, second, again, _ = (message for _, message in server.mails)
    assert (first["From"], first.get_content()) == ("Zoë <bot@example.com>", "Grüße\n.\nMAIL FROM:<x@y>")
    assert first["Message-ID"] == again["Message-ID"] != second["Message-ID"]


@pytest.mark.parametrize(
    "subject", ["a\r\nBcc: x@example.com", "=?utf-8?q?a=0ABcc:_x?=", "é" * 200, "a" * 2000, "a\0b"]
)
async def test_a_subject_stays_a_subject(subject):
    async with MailServer() as server:
        await perform(mail(server.port, parameters=[item("subject", "v")]), firing_of({"v": subject}))
    [(_, message)] = server.mails
    assert (message["Subject"], message["Bcc"]) == (" ".join(subject.split()), None)


@pytest.mark.parametrize(
    "address", ["a@example.com\r\nBcc: b@example.com", "a@example.com, b@example.com", "a@x> NOTIFY=NEVER", "a"]
)
async def test_a_recipient_is_one_address(address):
    async with MailServer() as server:
        attempt = perform(mail(server.port, parameters=[item("to.0", "v")]), firing_of({"v": address}))
        assert "email.to[0]: must be one address" in str(await failure_of(attempt))


async def test_a_refused_recipient_does_not_keep_the_mail_from_the_rest():
    async with MailServer() as server:
        failure = await failure_of(perform(mail(server.port, to=["nobody@example.com", "b@example.com"])))
    assert (str(failure), len(server.mails)) == ("the mail server refused to[0] with 550", 1)


async def test_mail_is_sent_over_verified_tls(tmp_path, monkeypatch):
    pki = Pki(tmp_path)
    async with MailServer(server_tls(pki)) as server:
        assert "certificate" in str(await failure_of(perform(mail(server.port, **LOGIN), secrets=SECRETS))).lower()
        monkeypatch.setenv("SSL_CERT_FILE", str(pki.ca))
        await perform(mail(server.port, **LOGIN), secrets=SECRETS)
        assert server.logins == ["tls"]
        assert "535" in str(await failure_of(perform(mail(server.port, **LOGIN), secrets={"login/password": "wrong"})))


async def test_a_password_is_not_sent_in_the_clear(monkeypatch):
    monkeypatch.setattr(email, "_LOOPBACK", ())
    async with MailServer() as server:
        assert "offers no TLS" in str(await failure_of(perform(mail(server.port, **LOGIN), secrets=SECRETS)))
    assert server.logins == []


async def test_a_mail_connection_that_ended_while_idle_is_replaced():
    async with MailServer() as server, Relay(server.port) as relay, performing(mail(relay.port)) as performer:
        for _ in range(2):
            await performer.perform(firing_of())
            await relay.hang_up()
    assert len(server.mails) == 2


@pytest.fixture
def function(server, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    keys = {"accessKey": ref("username"), "secretKey": ref("password")}
    return {"functionName": "resize", "region": "eu-west-1", "payload": [item("n", "n")], **keys}


async def test_lambda_is_invoked_with_the_present_keys(server, function):
    secrets, firing = GivenSecrets(SECRETS), firing_of({"n": 1})
    async with performing({"awsLambda": function}, secrets) as performer:
        await performer.perform(firing)
        secrets["login/username"] = "rotated"
        await performer.perform(firing)
    first, second = server.requests
    assert (first.target, first.json) == ("/2015-03-31/functions/resize/invocations", {"n": "1"})
    assert json.loads(base64.b64decode(first.headers["X-Amz-Client-Context"])) == {"custom": {"firing": firing.id}}
    assert f"Credential={USERNAME}/" in first.headers["Authorization"]
    assert "Credential=rotated/" in second.headers["Authorization"]


async def test_lambda_assumes_its_role_once(server, function):
    assumed = """<AssumeRoleResponse><AssumeRoleResult><Credentials>
        <AccessKeyId>assumed</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
        <Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>"""
    server.answer = lambda request: web.Response(text=assumed if b"AssumeRole" in request.body else "{}")
    role = {"roleARN": "arn:aws:iam::123456789012:role/invoker"}
    async with performing({"awsLambda": function | role}, SECRETS) as performer:
        for _ in range(2):
            await performer.perform(firing_of({"n": 1}))
    signers = [request.headers["Authorization"].split("=")[1].split("/")[0] for request in server.requests]
    assert signers == [USERNAME, "assumed", "assumed"]


@pytest.mark.parametrize(
    ("status", "headers", "message", "wait"),
    [
        (
            200,
            {"X-Amz-Function-Error": "Unhandled", "x-amzn-RequestId": "r1"},
            "(Unhandled): see its log for request r1",
            0,
        ),
        (429, {"x-amzn-ErrorType": "TooManyRequestsException", "Retry-After": "3"}, "TooManyRequestsException", 3),
        (202, {}, "Lambda answered HTTP 202", 0),
    ],
)
async def test_lambda_failures_take_one_call(server, function, status, headers, message, wait):
    server.answer = lambda _: web.json_response({}, status=status, headers=headers)
    policy = {"status": {"allow": [200]}}
    failure = await failure_of(perform({"awsLambda": function}, firing_of({"n": 1}), SECRETS, policy=policy))
    assert message in str(failure)
    assert (failure.retry_after, len(server.requests)) == (wait, 1)


async def test_openwhisk_makes_a_blocking_call(server):
    block = {"host": server.url, "actionName": "x", "authToken": ref("whisk"), "payloadFrom": "a"}
    async with performing({"openWhisk": block | {"parameters": [item("actionName", "v")]}}, SECRETS) as performer:
        await performer.perform(firing_of({"v": "utils/my echo"}))
        assert "must be NAME" in str(await failure_of(performer.perform(firing_of({"v": "../triggers"}))))
    [request] = server.requests
    assert request.target == "/api/v1/namespaces/_/actions/utils/my%20echo?blocking=true&result=true"
    assert (request.json, request.headers["Authorization"]) == (
        {"v": "utils/my echo"},
        basic_authorization("id", "key"),
    )


def custom(server, **fields):
    return {"custom": {"serverURL": f"127.0.0.1:{server.port}", "spec": {"url": "x"}} | fields}


async def test_custom_speaks_argos_protocol():
    async with TriggerService() as server:
        template = custom(server, parameters=[item("name", "v")], payloadFrom="a")
        firing = await perform(template, firing_of({"v": "n"}))
    assert [(name, request) for name, request, _ in server.calls] == [
        ("FetchResource", wire_field(1, b"url: x\n")),
        ("Execute", wire_field(1, b'{"size":1,"name":"n"}') + wire_field(2, b'{"v":"n"}')),
        ("ApplyPolicy", wire_field(1, b"done")),
    ]
    assert server.calls[1][2]["idempotency-key"] == firing.id


@pytest.mark.parametrize(
    ("method", "reply", "message"),
    [
        ("ApplyPolicy", wire_field(2, b"too big"), "reports a failure: too big"),
        ("FetchResource", wire_field(1, b"a: b"), "need a JSON object"),
    ],
)
async def test_custom_failures(method, reply, message):
    async with TriggerService() as server:
        server.replies[method] = reply
        assert message in str(await failure_of(perform(custom(server, parameters=[item("x", value="y")]))))


async def test_custom_verifies_the_server(tmp_path):
    pki, stranger = Pki(tmp_path / "ours"), Pki(tmp_path / "theirs")
    async with TriggerService(pki) as server:
        template = custom(server, secure=True, certSecret=ref("ca"))
        assert "UNAVAILABLE" in str(await failure_of(perform(template, secrets=stranger.secrets)))
        await perform(template, secrets=pki.secrets)
    assert len(server.calls) == 3


async def test_each_service_has_its_result(server, function):
    server.answer = lambda _: web.json_response({"ok": True, "channel": "C1", "ts": "5"})
    body = {"body": {"ok": True, "channel": "C1", "ts": "5"}}
    async with TriggerService() as service:
        for template, wanted in (
            (slack(server), {"channel": "C1", "ts": "5"}),
            ({"awsLambda": function}, body),
            ({"openWhisk": {"host": server.url, "actionName": "x", "payloadFrom": "a"}}, body),
            (custom(service), {"body": "done"}),
            ({"log": {}}, None),
        ):
            async with performing(template, SECRETS, result_bytes=100) as performer:
                assert await performer.perform(firing_of({"n": 1})) == (wanted, False)
