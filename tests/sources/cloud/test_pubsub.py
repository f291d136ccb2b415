import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcAsyncIOTransport

from tests.support.brokers import failure_of, module_servers
from tests.support.cloud.feeds import PubSubFeed
from tests.support.sources import Recorder, faults_in, secret
from tests.support.waiting import eventually
from tocsin.clients.grpc import open_channel
from tocsin.sources.cloud import pubsub

servers = module_servers()


@pytest.fixture
def feed(servers, monkeypatch):
    feed = PubSubFeed(servers)
    monkeypatch.setenv("PUBSUB_EMULATOR_HOST", feed.environment["PUBSUB_EMULATOR_HOST"])
    return feed


async def test_a_topic_and_a_subscription_are_made_once_and_outlast_a_stop(feed):
    bus = Recorder()
    async with bus.running(feed.source(subscriptionID="", topic=feed.name, deleteSubscriptionOnFinish=True)):
        pass
    ids = await feed.send(b"1", team="a")
    async with bus.running(feed.source(subscriptionID="", topic=feed.name, metadata={"edited": "yes"})):
        await bus.received(1)
    assert (bus.ids, bus.data[0]["attributes"]) == (ids, {"team": "a"})
    assert list(feed.server.subscriptions.values()).count(feed.topic) == 1


async def test_the_topic_is_checked_by_whoever_may_look(feed, monkeypatch):
    assert (await failure_of(feed.source())).endswith("NOT_FOUND")
    await feed.prepare()
    assert f"it belongs to {feed.topic}" in await failure_of(feed.source(topic="other"))
    monkeypatch.setattr(feed.server, "denied", {"GetSubscription"})
    async with Recorder().running(feed.source(topic=feed.name)) as bus:
        assert bus.failures == []
    feed.server.denied.add("Pull")
    assert (await failure_of(feed.source())).endswith("PERMISSION_DENIED")


async def test_an_idle_pull_is_no_failure_and_a_held_message_keeps_its_deadline(feed, monkeypatch):
    monkeypatch.setattr(pubsub, "RENEW_SECONDS", 0.05)
    monkeypatch.setattr(pubsub, "PULL_SECONDS", 0.001)
    await feed.prepare()
    async with Recorder().running(feed.source()) as bus:
        bus.gate.clear()
        await feed.send_json(1)
        await eventually(lambda: bus.waiting)
        (held,) = feed.server.held[feed.subscription]
        until = held.until
        await eventually(lambda: held.until > until)
        bus.gate.set()
        await feed.settled()
    assert (feed.bodies(bus), bus.failures) == ([1], [])


async def test_a_key_gives_the_credentials_and_the_project(feed, monkeypatch):
    await feed.prepare()
    given, address = [], feed.environment["PUBSUB_EMULATOR_HOST"]

    def channel_to_the_fake(host, credentials, **_):
        given.append((host, credentials.service_account_email))
        return open_channel(address, secure=False)

    monkeypatch.delenv("PUBSUB_EMULATOR_HOST")
    monkeypatch.setattr(SubscriberGrpcAsyncIOTransport, "create_channel", channel_to_the_fake)
    pem = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    key = {"type": "service_account", "project_id": "p", "client_email": "a@example.com", "private_key": pem.decode()}
    source = feed.source(projectID="", credentialSecret=secret("key"))
    async with Recorder({"s/key": json.dumps(key | {"token_uri": f"http://{address}"})}).running(source):
        assert given == [("pubsub.googleapis.com:443", "a@example.com")]
    assert (await failure_of(source, {"s/key": "{}"})).endswith("does not hold a service account's key in JSON")


@pytest.mark.parametrize(
    ("fields", "fault"), [({}, "give subscriptionID"), ({"topic": "projects/p/topics/t"}, "last part")]
)
def test_faults(fields, fault):
    assert fault in faults_in({"pubSub": {"a": fields}})
