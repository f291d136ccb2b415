import base64
import codecs
import gzip
import hmac
import json
import sys
import zlib

import pytest
from cloudevents.core.bindings.http import to_binary_event, to_structured_event
from cloudevents.core.v1.event import CloudEvent

from tests.support.ports import free_port
from tests.support.sources import Recorder, entry, faults_in, secret, send
from tests.support.waiting import eventually
from tocsin.bus import wire
from tocsin.core.event import Event

MASK = ["*** Masked Auth Secret ***"]
FORM = "application/x-www-form-urlencoded"
BATCH = {"Content-Type": "application/cloudevents-batch+json; charset=utf-8"}
TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def bus():
    return Recorder({"s/token": "open-sesame", "s/key": "signing-key"})


@pytest.fixture
def webhook(bus, port):
    return lambda **fields: bus.running(entry("webhook", **{"port": str(port), "endpoint": "/in"} | fields))


def nested(levels):
    return b"[" * levels + b"]" * levels


async def test_an_event_has_argos_shape(webhook, bus, port):
    async with webhook(metadata={"team": "ci"}):
        reply = await send(port, {"n": 2**63 + 1}, {"x-github-event": "push"})
    assert (reply.status, reply.said, reply.headers["Tocsin-Event-Id"]) == (200, "success", bus.ids[0])
    [data] = bus.data
    assert data.keys() == {"header", "body", "metadata"}
    assert (data["body"], data["metadata"]) == ({"n": 2**63 + 1}, {"team": "ci"})
    assert data["header"]["X-Github-Event"] == ["push"]
    assert "Host" not in data["header"]


@pytest.mark.parametrize(
    ("sent", "content_type", "body"),
    [
        pytest.param(b'{"a": 1}', FORM, {"a": 1}, id="an object sent by bare curl -d"),
        pytest.param(b" [1]\r\n", FORM, [1], id="an array sent by bare curl -d"),
        pytest.param(b"a=1&a=%C3%A9&b=", f"{FORM}; charset=UTF-8", {"a": ["1", "é"], "b": [""]}, id="a form"),
        pytest.param(b'{"a": 1,}', FORM, '{"a": 1,}', id="broken JSON sent by bare curl -d"),
        pytest.param(b"12", FORM, {"12": [""]}, id="a form that is also a number"),
        pytest.param(b"", "application/json", None, id="an empty body"),
        pytest.param(b"disk full", "text/plain", "disk full", id="text"),
        pytest.param(b'{"a": NaN}', "application/json", '{"a": NaN}', id="what is nearly JSON"),
        pytest.param(b'{"t": "cut \\ud83d"}', "application/json", {"t": "cut \ufffd"}, id="half a surrogate pair"),
        pytest.param(b"[1e400]", "application/json", [sys.float_info.max], id="a number out of range"),
        pytest.param(codecs.BOM_UTF8 + b'{"a": 1}', "application/json", {"a": 1}, id="a byte-order mark"),
        pytest.param(b'{"a": 1}', "text/plain", {"a": 1}, id="JSON under another type"),
        pytest.param(nested(100), "application/json", json.loads(nested(100)), id="100 levels"),
    ],
)
async def test_bodies(webhook, bus, port, sent, content_type, body):
    async with webhook():
        await send(port, sent, {"Content-Type": content_type})
    assert [data["body"] for data in bus.data] == [body]


@pytest.mark.parametrize(
    ("endpoint", "path", "named"),
    [
        ("/orders/{id:[0-9]+}", "/orders/17", {"id": "17"}),
        ("/orders/{id:[0-9]+}", "/orders/17a", None),
        ("/{shop}/{order-id:[0-9]{2}}", "/caf%C3%A9%20b/17", {"shop": "café b", "order-id": "17"}),
        ("/{kind:(a|b)c|d}/{n}", "/bc/1", {"kind": "bc", "n": "1"}),
        ("/v1.0/{name}.json", "/v1.0/a.b.json", {"name": "a.b"}),
        ("/v1.0/{name}.json", "/v1x0/a.json", None),
        ("/files/{rest:.*}", "/files/a/b", {"rest": "a/b"}),
    ],
)
async def test_the_named_parts_of_a_path_are_in_the_event(webhook, bus, port, endpoint, path, named):
    async with webhook(endpoint=endpoint):
        assert (await send(port, path=path)).status == (200 if named else 404)
    assert [data["path"] for data in bus.data] == [named] * bool(named)


async def test_a_posts_query_is_in_the_event_without_its_credentials(webhook, bus, port):
    async with webhook():
        await send(port, {"n": 1}, path="/in?env=prod&tag=a&tag=b%20c&Token=open-sesame")
    assert bus.data[0]["query"] == {"env": ["prod"], "tag": ["a", "b c"], "Token": MASK}
    assert bus.data[0]["body"] == {"n": 1}


async def test_a_get_gives_its_query_and_the_method_has_no_case(webhook, bus, port):
    async with webhook(method="get"):
        await send(port, None, method="GET", path="/in?a=1&a=x%20y")
        refused = await send(port)
    assert [data["body"] for data in bus.data] == [{"a": ["1", "x y"]}]
    assert (refused.status, refused.headers["Allow"], bus.reasons) == (405, "GET", ["wrong_method"])


@pytest.mark.parametrize(("coding", "compress"), [("gzip", gzip.compress), ("deflate", zlib.compress)])
async def test_a_compressed_body_is_inflated(webhook, bus, port, coding, compress):
    async with webhook():
        await send(port, compress(b'{"a": 1}'), {"Content-Encoding": coding})
    assert bus.data[0]["body"] == {"a": 1}


@pytest.mark.parametrize(
    ("body", "headers", "status", "reason"),
    [
        pytest.param(b"x" * 300_001, {}, 413, "too_large", id="too large"),
        pytest.param(gzip.compress(b"0" * 300_001), {"Content-Encoding": "gzip"}, 413, "too_large", id="inflated"),
        pytest.param(gzip.compress(b"{}")[:-3], {"Content-Encoding": "gzip"}, 400, "malformed", id="cut gzip"),
        pytest.param(b"{}", {"Content-Encoding": "gzip"}, 400, "malformed", id="not gzip"),
        pytest.param(b"{}", {"Content-Encoding": "br"}, 415, "malformed", id="another coding"),
        pytest.param(nested(101), {}, 413, "too_deep", id="101 levels"),
        pytest.param(nested(100_000), {}, 413, "too_deep", id="deeper than the stack"),
        pytest.param('{"a": 1}'.encode("utf-16"), {}, 400, "malformed", id="not UTF-8"),
        pytest.param(b"{}", {"Content-Type": "application/cloudevents+json"}, 400, "malformed", id="no event ID"),
    ],
)
async def test_a_bad_request_is_refused_and_counted(webhook, bus, port, body, headers, status, reason):
    async with webhook(maxPayloadSize=300_000):
        assert (await send(port, body, headers)).status == status
        assert (bus.reasons, bus.events) == ([reason], [])
        assert (await send(port, b"x" * 300_000)).status == 200


async def test_nothing_is_acknowledged_unless_it_is_stored(webhook, bus, port):
    async with webhook():
        bus.bus_down = True
        reply = await send(port)
        assert (reply.status, reply.headers["Retry-After"], bus.reasons) == (503, "5", ["bus_unavailable"])
        assert (await send(port, None, method="GET", path="/health")).said == "OK"
        bus.bus_down, bus.rejects = False, lambda data: True
        assert (await send(port)).status == 413
    assert not bus.events


async def test_a_filtered_event_counts_as_delivered(webhook, bus, port):
    async with webhook(filter={"expression": "body.id == 4"}):
        replies = [await send(port, body) for body in ({"id": 4}, {"id": 5}, b"")]
    assert [reply.status for reply in replies] == [200] * 3
    assert [data["body"] for data in bus.data] == [{"id": 4}]


async def test_a_token_is_enforced_rotated_and_never_stored(webhook, bus, port):
    async def status(authorization):
        return (await send(port, headers={"Authorization": authorization, "Cookie": "session=open-sesame"})).status

    async with webhook(authSecret=secret("token")):
        assert (await send(port)).status == 401
        assert [await status(wrong) for wrong in ("open-sesame", "Bearer open", "Bearer é", "Bearer ")] == [401] * 4
        assert await status("bearer open-sesame") == 200
        bus.secrets["s/token"] = "next"
        assert (await status("Bearer open-sesame"), await status("Bearer next")) == (401, 200)
        bus.secrets["s/token"] = ""
        assert await status("Bearer ") == 503
    assert bus.reasons == ["unauthorized"] * 6 + ["secret_missing"]
    assert bus.data[0]["header"]["Authorization"] == MASK
    assert "sesame" not in repr((bus.data, bus.drops))


async def test_it_is_not_ready_without_its_secret(bus, port):
    async with bus.running(entry("webhook", port=port, endpoint="/in", authSecret=secret("late")), wait=False):
        await eventually(lambda: bus.failures)
        assert not bus.is_ready
        bus.secrets["s/late"] = "here"
        await bus.ready()


@pytest.mark.parametrize(
    ("fields", "spell"),
    [
        ({}, bytes.hex),
        ({}, lambda digest: "sha256=" + digest.hex().upper()),
        ({"algorithm": "sha512", "encoding": "base64"}, lambda digest: base64.b64encode(digest).decode()),
    ],
)
async def test_hmac(webhook, bus, port, fields, spell):
    signed = {"X-Shop-Hmac": spell(hmac.digest(b"signing-key", b'{"a": 1}', fields.get("algorithm", "sha256")))}
    async with webhook(hmac={"secret": secret("key"), "header": "x-shop-HMAC"} | fields):
        replies = [await send(port, b'{"a": 1}', signed), await send(port, b'{"a": 2}', signed), await send(port)]
    assert [reply.status for reply in replies] == [200, 401, 401]
    assert [data["header"]["X-Shop-Hmac"] for data in bus.data] == [MASK]


@pytest.mark.parametrize("encode", [to_binary_event, to_structured_event])
async def test_a_cloud_event_keeps_its_id_and_trace(webhook, bus, port, encode):
    attributes = {"id": 'order "7" 100%', "source": "/shop", "type": "placed", "traceparent": TRACE}
    message = encode(CloudEvent(attributes | {"datacontenttype": "application/json"}, {"total": 3}))
    headers = {name.title(): value for name, value in message.headers.items()}
    async with webhook():
        replies = [await send(port, message.body, headers) for _ in range(2)]
    assert [reply.headers["Tocsin-Event-Id"] for reply in replies] == [attributes["id"]] * 2
    [event] = bus.events
    assert (event.id, event.traceparent) == (attributes["id"], TRACE)
    assert event.data["body"] == json.loads(message.body)


async def test_a_cloud_event_is_known_by_its_source_and_id_in_any_mode(webhook, bus, port):
    async with webhook():
        for sender in ("/shop", "/bank"):
            await send(port, headers={"Ce-Id": "1", "Ce-Source": sender})
            await send(port, {"id": "1", "source": sender}, {"Content-Type": "application/cloudevents+json"})
            await send(port, [{"id": "1", "source": sender}], BATCH)
    assert [(event.id, event.sender) for event in bus.events] == [("1", "/shop"), ("1", "/bank")]
    assert len(bus.duplicates) == 4


async def test_a_batch_becomes_its_events_in_order(webhook, bus, port):
    batch = [{"id": str(n), "source": "/shop", "data": n, "traceparent": TRACE} for n in range(250)]
    async with webhook():
        replies = [await send(port, body, BATCH) for body in (batch, [])]
    assert [reply.status for reply in replies] == [200, 200]
    assert [data["body"] for data in bus.data] == batch
    assert (bus.ids[-1], bus.events[-1].traceparent) == ("249", TRACE)


@pytest.mark.parametrize(
    ("batch", "status"),
    [({"id": "1"}, 400), ([{"id": "1"}, {}], 400), ([{"id": "1"}, 2], 400), ([{"id": "1"}] * 10_001, 413)],
)
async def test_a_bad_batch_is_refused_whole(webhook, bus, port, batch, status):
    async with webhook():
        assert (await send(port, batch, BATCH)).status == status
    assert (bus.events, len(bus.drops)) == ([], 1)


async def test_an_event_that_the_bus_rejects_does_not_cost_the_rest_of_its_batch(webhook, bus, port):
    bus.rejects = lambda data: data["body"]["id"] == "0"
    async with webhook():
        assert (await send(port, [{"id": str(n)} for n in range(150)], BATCH)).status == 413
    assert len(bus.events) == 149


async def test_a_binary_cloud_event_that_is_not_text_is_kept_as_base64(webhook, bus, port):
    sent = codecs.BOM_UTF8 + bytes(range(256))
    async with webhook():
        await send(port, sent, {"Ce-Id": "1", "Ce-Source": "/camera", "Content-Type": "image/png"})
    assert (base64.b64decode(bus.data[0]["body"]), bus.data[0]["bodyEncoding"]) == (sent, "base64")


async def test_the_deepest_body_that_is_taken_fits_the_bus(webhook, bus, port):
    async with webhook():
        await send(port, nested(100))
    event = Event("id", "source", "subject", "webhook", 0, bus.data[0])
    assert wire.decode(wire.encode(event, 1 << 20), 0).data == bus.data[0]


async def test_an_idempotency_key_makes_a_resend_a_duplicate(webhook, bus, port):
    async with webhook():
        for headers in ({"Idempotency-Key": "k1"}, {"Idempotency-Key": '"k1"'}, {}, {}):
            await send(port, headers=headers)
    assert (bus.ids[0], len(bus.events), len(bus.duplicates)) == ("k1", 3, 1)


@pytest.mark.parametrize("sender_id", ["a\r\nNats-Rollup: all", "x" * 257, "é", " a"])
async def test_an_id_unfit_for_a_header_is_hashed(webhook, bus, port, sender_id):
    async with webhook():
        for _ in range(2):
            await send(port, {"id": sender_id}, {"Content-Type": "application/cloudevents+json"})
    assert (len(bytes.fromhex(bus.ids[0])), len(bus.duplicates)) == (16, 1)


@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        (TRACE, TRACE),
        (f"01{TRACE[2:]}-more", TRACE),
        (f"{TRACE}-more", ""),
        (f"ff{TRACE[2:]}", ""),
        (TRACE.upper(), ""),
        (f"00-{'0' * 32}-b7ad6b7169203331-01", ""),
    ],
)
async def test_only_a_valid_traceparent_is_passed_on(webhook, bus, port, sent, kept):
    async with webhook():
        await send(port, headers={"traceparent": sent})
    assert bus.events[0].traceparent == kept


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"port": "http"}, "port: Value error, 'http' is not a port"),
        ({"port": 70000}, "is not a port"),
        ({"method": "SEND"}, "'SEND' is not a method"),
        ({"endpoint": "/a/{id:[0-9}"}, "not an RE2 pattern"),
        ({"endpoint": "/a/{id"}, "is not an endpoint"),
        ({"endpoint": "/a/{}"}, "is not an endpoint"),
        ({"endpoint": "/a?b"}, "is not an endpoint"),
        ({"endpoint": ""}, "is not an endpoint"),
        ({"serverCertSecret": secret("cert")}, "give both serverCertSecret and serverKeySecret"),
        ({"method": "GET", "hmac": {"secret": secret("key")}}, "hmac: a GET has no body to sign"),
        ({"readTimeout": "0s"}, "readTimeout: must be longer"),
        ({"filter": {"expression": "body.id =="}}, "filter.expression"),
    ],
)
def test_faults(fields, fault):
    assert fault in faults_in({"webhook": {"a": {"port": "12000", "endpoint": "/a"} | fields}})
