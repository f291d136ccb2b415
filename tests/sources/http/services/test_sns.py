"""Subscribing is tested against moto. It does not sign, so messages are signed here, as SNS's developer guide says."""

import asyncio
import base64
from datetime import UTC, datetime

import boto3
import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.support.brokers import module_servers
from tests.support.ports import free_port
from tests.support.receivers import WebServer
from tests.support.sources import Recorder, entry, secret, send
from tests.support.waiting import eventually
from tocsin.core.errors import TocsinError
from tocsin.sources.http.services import hooks, sns, sns_signatures

servers = module_servers()
TOPIC = "arn:aws:sns:us-east-1:123456789012:orders"
CERTIFICATE_URL = "https://sns.us-east-1.amazonaws.com/SimpleNotificationService-9c6465fa7f48f5cacd23014631ec1136.pem"
KEY = rsa.generate_private_key(65537, 2048)
SECRETS = {"s/access": "testing", "s/secret": "testing"}
TEXT = {"Content-Type": "text/plain; charset=UTF-8"}


@pytest.fixture(autouse=True)
def downloads(monkeypatch):
    """Stands in for Amazon's host, which no test may reach."""
    asked, name, now = [], x509.Name([]), datetime.now(UTC)
    certificate = x509.CertificateBuilder(name, name, KEY.public_key(), 1, now, now).sign(KEY, hashes.SHA256())

    async def download(url):
        asked.append(url)
        if "0000" in url:
            raise TocsinError("no answer")
        return certificate.public_bytes(serialization.Encoding.PEM)

    monkeypatch.setattr(sns_signatures, "download", download)
    monkeypatch.setattr(sns_signatures, "_keys", {})
    return asked


@pytest.fixture
def port():
    return free_port()


def source(port, endpoint="", url="", **fields):
    login = {
        "region": "us-east-1",
        "accessKey": secret("access"),
        "secretKey": secret("secret"),
        "endpoint": endpoint or f"http://127.0.0.1:{port}",
    }
    return entry("sns", webhook={"port": port, "endpoint": "/in", "url": url}, topicArn=TOPIC, **login, **fields)


def signed(version="1", **changes):
    fields = {"Type": "Notification", "MessageId": "m1", "TopicArn": TOPIC, "Message": '{"é": 1}\n'}
    fields |= {"Timestamp": "2026-01-05T10:00:00.000Z"} | changes
    text = "".join(f"{name}\n{value}\n" for name, value in sorted(fields.items()) if value is not None)
    signature = KEY.sign(text.encode(), padding.PKCS1v15(), hashes.SHA1() if version == "1" else hashes.SHA256())
    proof = {"SignatureVersion": version, "Signature": base64.b64encode(signature).decode()}
    return fields | proof | {"SigningCertURL": CERTIFICATE_URL}


async def test_signed_messages_become_events_once(port, downloads):
    messages = [signed(), signed("2", MessageId="m2", Subject="hello"), signed(MessageId="m3", Subject=None)]
    async with Recorder(SECRETS).running(source(port)) as bus:
        assert [(await send(port, message, TEXT)).status for message in messages * 2] == [200] * 6
    assert ([data["body"] for data in bus.data], bus.ids) == (messages, ["m1", "m2", "m3"])
    assert (bus.data[0].keys(), downloads) == ({"header", "body"}, [CERTIFICATE_URL])


@pytest.mark.parametrize(
    ("message", "status"),
    [
        pytest.param(signed() | {"Message": "edited"}, 401, id="edited"),
        pytest.param(signed() | {"Subject": "added"}, 401, id="a subject added"),
        pytest.param(signed() | {"Signature": "?"}, 401, id="no base64"),
        pytest.param(signed() | {"SignatureVersion": "3"}, 401, id="another version"),
        pytest.param(signed(TopicArn=TOPIC + "2"), 401, id="another topic"),
        pytest.param({"Type": ["Notification"]}, 400, id="not of SNS"),
        pytest.param(signed() | {"SigningCertURL": CERTIFICATE_URL.replace("9c64", "0000")}, 503, id="host is away"),
    ],
)
async def test_anything_else_is_refused_and_counted(port, message, status):
    async with Recorder(SECRETS).running(source(port)) as bus:
        assert (await send(port, message, TEXT)).status == status
    assert (bus.events, len(bus.drops)) == ([], 1)


@pytest.mark.parametrize(
    "start",
    [
        "http://sns.us-east-1.amazonaws.com",
        "https://sns.us-east-1.amazonaws.com.example.com",
        "https://sns.us-east-1.amazonaws.com@example.com",
        "https://sns.s3-us-west-2.amazonaws.com",
        "https://sns.us-east-1.amazonaws.com:8443",
    ],
)
async def test_a_certificate_is_fetched_from_amazon_only(port, downloads, start):
    async with Recorder(SECRETS).running(source(port)):
        reply = await send(port, signed() | {"SigningCertURL": f"{start}/SimpleNotificationService-1.pem"}, TEXT)
    assert (reply.status, downloads) == (401, [])


def aws_reply(operation, arn):
    result = f"<{operation}Result><SubscriptionArn>{arn}</SubscriptionArn></{operation}Result>"
    return web.Response(text=f"<{operation}Response>{result}</{operation}Response>")


async def test_a_signed_request_for_confirmation_is_confirmed_through_the_api(port):
    async with WebServer(lambda _: aws_reply("ConfirmSubscription", f"{TOPIC}:1")) as api:
        url = f"http://127.0.0.1:{api.port}"
        asking = signed(Type="SubscriptionConfirmation", Token="t0ken", SubscribeURL=f"{url}/never")
        async with Recorder(SECRETS).running(source(port, url)) as bus:
            assert [(await send(port, one, TEXT)).status for one in (asking | {"Token": "x"}, asking)] == [401, 200]
    (request,) = api.requests
    assert all(part in request.body for part in (b"ConfirmSubscription", b"Token=t0ken", b"OnUnsubscribe=true"))
    assert bus.events == []


async def test_a_subscription_that_stays_pending_is_a_warning(port, monkeypatch):
    monkeypatch.setattr(sns, "CONFIRM_SECONDS", 0)
    async with WebServer(lambda _: aws_reply("Subscribe", "pending confirmation")) as api:
        subscriber = source(port, api.url, "https://example.com")
        async with Recorder(SECRETS).running(subscriber) as bus:
            assert "can SNS reach webhook.url" in await eventually(lambda: bus.warning)


async def test_it_subscribes_once_and_stays_subscribed(servers, port, monkeypatch):
    monkeypatch.setattr(hooks, "FIRST_RETRY_SECONDS", 0.05)
    api = boto3.client("sns", "us-east-1", endpoint_url=servers.sqs.url)
    bus, subscriber = (
        Recorder(SECRETS),
        source(port, servers.sqs.url, f"http://127.0.0.1:{port}", validateSignature=False),
    )

    def subscriptions():
        return api.list_subscriptions_by_topic(TopicArn=TOPIC)["Subscriptions"]

    async with bus.running(subscriber):
        api.create_topic(Name="orders")
        await eventually(subscriptions)
    async with bus.running(subscriber):
        sent = await asyncio.to_thread(api.publish, TopicArn=TOPIC, Message="hello")
        (data,) = await bus.received(1)
    assert (data["body"]["Message"], bus.ids, len(subscriptions())) == ("hello", [sent["MessageId"]], 1)
