"""What every HTTP source promises, and requests as GitHub, GitLab, Bitbucket, Slack and Stripe document them."""

import asyncio
import hmac
import json
import time
from urllib.parse import urlencode

import pytest

from tests.support.hook_apis import BitbucketServerApi
from tests.support.ports import free_port, port_is_open
from tests.support.sources import Recorder, entry, faults_in, secret, send
from tests.support.waiting import eventually
from tocsin.sources.http import request as http_request

KEY = "It's a Secret to Everybody"
MASK = "*** Masked Auth Secret ***"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def sign(key, message, algorithm="sha256"):
    return hmac.new(key.encode(), message, algorithm).hexdigest()


def webhook(body, key=KEY):
    return {"Idempotency-Key": "d1", "X-Signature": sign(key, body)}


def github(body, key=KEY, delivery="d1"):
    return {"X-GitHub-Event": "push", "X-GitHub-Delivery": delivery, "X-Hub-Signature-256": f"sha256={sign(key, body)}"}


def gitlab(body, key=KEY, delivery="d1"):
    return {"X-Gitlab-Event": "Push Hook", "Idempotency-Key": delivery, "X-Gitlab-Token": key}


def bitbucket(body, key=KEY, delivery="d1"):
    return {"X-Event-Key": "repo:push", "X-Request-UUID": delivery, "X-Hub-Signature": f"sha256={sign(key, body)}"}


def bitbucketserver(body, key=KEY, delivery="d1"):
    signature = f"sha256={sign(key, body)}"
    return {"X-Event-Key": "repo:refs_changed", "X-Request-Id": delivery, "X-Hub-Signature": signature}


def slack(body, key=KEY, age=0):
    sent = int(time.time()) - age
    return {"X-Slack-Request-Timestamp": str(sent), "X-Slack-Signature": "v0=" + sign(key, b"v0:%d:%s" % (sent, body))}


def stripe(body, key=KEY, age=0):
    sent = int(time.time()) - age
    signed = b"%d.%s" % (sent, body)
    return {"Stripe-Signature": f"t={sent},v1={sign('the secret being rolled', signed)},v1={sign(key, signed)},v0=00"}


SECRET_FIELDS = {gitlab: "secretToken", slack: "signingSecret"}
# A body that each of them takes.
BODY = json.dumps({"id": "d1", "type": "event_callback", "event_id": "d1", "event": {"type": "app_mention"}}).encode()
SERVICES = [github, gitlab, bitbucket, bitbucketserver, slack, stripe]
each_service = pytest.mark.parametrize("service", SERVICES)
each_source = pytest.mark.parametrize("service", [webhook, *SERVICES])


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def bus():
    return Recorder({"s/key": KEY, "s/token": "verify-me", "s/api": "api-token"})


@pytest.fixture
def listening(bus, port):
    def start(service, **fields):
        listener = {"port": port, "endpoint": "/in"}
        if service is webhook:
            given = listener | {"hmac": {"secret": secret("key")}}
        else:
            given = {"webhook": listener, SECRET_FIELDS.get(service, "webhookSecret"): secret("key")}
        return bus.running(entry(service.__name__, **given | fields))

    return start


@each_source
async def test_the_secret_is_enforced_though_no_hook_is_registered(listening, bus, port, service):
    signed = service(BODY)
    async with listening(service):
        replies = [await send(port, BODY, headers) for headers in ({}, service(BODY, "wrong"), signed)]
        if service is not gitlab:
            assert (await send(port, BODY + b" ", signed)).status == 401
    assert [reply.status for reply in replies] == [401, 401, 200]
    assert set(bus.reasons) == {"unauthorized"}
    [data] = bus.data
    assert [*signed.values()][-1] not in json.dumps(data)


@each_source
async def test_a_delivery_is_refused_while_the_bus_is_away_and_stored_once_after(listening, bus, port, service):
    async with listening(service):
        bus.bus_down = True
        assert (await send(port, BODY, service(BODY))).status == 503
        bus.bus_down = False
        assert [(await send(port, BODY, service(BODY))).status for _ in range(2)] == [200, 200]
    assert (bus.ids, len(bus.duplicates)) == (["d1"], 1)


@each_source
async def test_a_stop_answers_what_is_under_way_and_leaves_no_task_and_no_port(listening, bus, port, service):
    tasks = asyncio.all_tasks()
    bus.gate.clear()
    async with listening(service):
        sending = asyncio.create_task(send(port, BODY, service(BODY)))
        await eventually(lambda: bus.waiting)
        bus.task.cancel()
        await eventually(lambda: not port_is_open(port), "the port to close")
        assert not sending.done()
        bus.gate.set()
        assert (await sending).status == 200
    await eventually(lambda: asyncio.all_tasks() == tasks, "its tasks to end", 10)
    assert (bus.ids, bus.failures) == (["d1"], [])


@each_service
async def test_a_signed_body_that_is_no_object_is_counted(listening, bus, port, service):
    async with listening(service):
        assert (await send(port, b"[1]", service(b"[1]"))).status == 400
    assert (bus.reasons, bus.events) == (["malformed"], [])


@pytest.mark.parametrize("service", [gitlab, bitbucket, bitbucketserver])
async def test_a_git_hosts_event_has_argos_shape(listening, bus, port, service):
    webhook = {"port": port, "endpoint": "/in", "metadata": {"a": "1"}}
    async with listening(service, webhook=webhook, metadata={"b": "2"}):
        await send(port, BODY, service(BODY))
    [data] = bus.data
    assert data.pop("headers")["Content-Type"] == ["application/json"]
    assert data == {"body": json.loads(BODY), "metadata": {"a": "1", "b": "2"}}


@pytest.mark.parametrize("as_form", [False, True])
async def test_githubs_body_gains_the_event_and_delivery(listening, bus, port, as_form):
    body = (urlencode({"payload": '{"ref": "a&b"}'}) if as_form else '{"ref": "a&b"}').encode()
    async with listening(github):
        await send(port, body, github(body) | (FORM if as_form else {}))
    [data] = bus.data
    assert data["body"] == {"ref": "a&b", "X-GitHub-Event": "push", "X-GitHub-Delivery": "d1"}
    assert data["headers"]["X-Github-Event"] == ["push"]


async def test_githubs_published_signature_passes_and_sha1_is_only_a_fallback(listening, port):
    published = {"X-Hub-Signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"}
    old = {"X-Hub-Signature": f"sha1={sign(KEY, BODY, 'sha1')}"}
    async with listening(github):
        assert (await send(port, b"Hello, World!", published)).said == "the body must be a JSON object"
        assert (await send(port, BODY, old)).status == 200
        assert (await send(port, BODY, old | published)).status == 401


async def test_an_older_gitlabs_events_that_share_a_uuid_are_told_apart(listening, bus, port):
    async with listening(gitlab):
        for number in (1, 2, 1):
            await send(port, {"n": number}, {"X-Gitlab-Token": KEY, "X-Gitlab-Event-UUID": "chain"})
    assert [data["body"] for data in bus.data] == [{"n": 1}, {"n": 2}]


def refs_changed(*changes):
    items = [{"ref": {"type": ref}, "type": kind, "toHash": commit} for ref, kind, commit in changes]
    return json.dumps({"repository": {"slug": "shop", "project": {"key": "ACME"}}, "changes": items}).encode()


@pytest.mark.parametrize(
    ("split", "expected"),
    [(False, {"d1": ["merged", "open", "open"]}), (True, {"d1-1": ["merged"], "d1-2": ["open"], "d1-3": ["open"]})],
)
async def test_bitbucket_server_leaves_out_branches_with_an_open_pull_request(listening, bus, port, split, expected):
    commits = "/rest/api/1.0/projects/ACME/repos/shop/commits"
    body = refs_changed(
        ("BRANCH", "UPDATE", "open"), ("BRANCH", "ADD", "merged"), ("TAG", "ADD", "open"), ("BRANCH", "DELETE", "open")
    )
    async with BitbucketServerApi() as api:
        for commit, state in (("merged", "MERGED"), ("open", "DECLINED"), ("open", "MERGED"), ("open", "OPEN")):
            api.add(f"{commits}/{commit}/pull-requests", {"state": state})
        fields = {"skipBranchRefsChangedOnOpenPR": True, "oneEventPerChange": split, "accessToken": secret("api")}
        async with listening(bitbucketserver, bitbucketserverBaseURL=api.url, **fields):
            await send(port, body, bitbucketserver(body))
            odd = refs_changed(("BRANCH", "UPDATE", ".."))
            assert (await send(port, odd, bitbucketserver(odd))).status == 400
            api.failing["/"] = 500
            assert (await send(port, body, bitbucketserver(body, delivery="d2"))).status == 503
    assert {event.id: [item["toHash"] for item in event.data["body"]["changes"]] for event in bus.events} == expected
    assert bus.reasons == ["filtered", "malformed", "look_up_failed"]


@pytest.mark.parametrize("service", [slack, stripe])
async def test_a_signature_is_good_for_five_minutes(listening, port, service):
    async with listening(service):
        replies = [await send(port, BODY, service(BODY, age=age)) for age in (240, 360, -360)]
    assert [reply.status for reply in replies] == [200, 401, 401]


async def test_slacks_published_slash_command(listening, bus, port, monkeypatch):
    monkeypatch.setattr(http_request, "TOLERANCE_SECONDS", 10**10)
    bus.secrets["s/key"] = "8f742231b10e8888abcd99yyyzzz85a5"
    body = (
        b"token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V"
        b"&channel_name=foobar&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text="
        b"&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN"
        b"&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
    )
    signed = {
        "X-Slack-Request-Timestamp": "1531420618",
        "X-Slack-Signature": "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503",
    }
    async with listening(slack):
        await send(port, body, signed | FORM)
    [event] = bus.events
    assert event.data.items() >= {"command": "/webhook-collect", "text": "", "token": MASK}.items()
    assert event.id == event.data["trigger_id"]


async def test_slacks_other_requests(listening, bus, port):
    async def post(document, wrap=None):
        text = json.dumps({"token": "verify-me"} | document)
        body = (urlencode({wrap: text}) if wrap else text).encode()
        reply = await send(port, body, slack(body) | (FORM if wrap else {}))
        return reply.status, reply.said

    mention = {"type": "app_mention", "text": "deploy"}
    async with listening(slack, token=secret("token")):
        assert await post({"type": "url_verification", "challenge": "abc"}) == (200, "abc")
        assert await post({"type": "event_callback", "event": mention}) == (200, "success")
        assert await post({"type": "view_submission", "trigger_id": "t1"}, "payload") == (200, "")
        assert await post({"type": "app_rate_limited"}) == (200, "success")
        assert await post({"type": "event_callback", "event": mention, "token": "no"}) == (
            401,
            "the token is missing or wrong",
        )
    assert bus.data == [
        {"type": "app_mention", "Data": mention},
        {"type": "view_submission", "trigger_id": "t1", "token": MASK},
    ]
    assert bus.reasons == ["rate_limited", "unauthorized"]


async def test_slacks_check_of_the_certificate_is_not_signed_and_makes_no_event(listening, bus, port):
    async with listening(slack):
        for body in (b"ssl_check=1&token=x", b"ssl_check=1&command=%2Fdeploy&payload=%7B%7D"):
            assert (await send(port, body, FORM)).status == 200
        assert (await send(port, b"command=%2Fdeploy&text=ssl_check=1", FORM)).status == 401
    assert (bus.events, bus.reasons) == ([], ["unauthorized"])


def test_slack_needs_a_secret():
    assert "signingSecret: give" in faults_in({"slack": {"a": {"webhook": {"port": 1, "endpoint": "/"}}}})


async def test_stripe_is_not_made_to_resend_a_type_that_is_not_wanted(listening, bus, port):
    bodies = [json.dumps({"id": kind, "type": kind}).encode() for kind in ("charge.failed", "payout.paid")]
    async with listening(stripe, eventFilter=["charge.failed"]):
        assert [(await send(port, body, stripe(body))).status for body in bodies] == [200, 200]
    assert (bus.data, bus.reasons) == ([{"event": json.loads(bodies[0])}], ["filtered"])
