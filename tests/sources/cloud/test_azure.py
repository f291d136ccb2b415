import base64
import ssl
import time
from contextlib import ExitStack

import pytest
from azure.core.credentials import AccessToken

from tests.support.brokers import entry, failure_of, module_servers
from tests.support.cloud.azure import IDENTITY_TOKEN, KEY, KEY_NAME, AzureMessaging, sections
from tests.support.cloud.feeds import AzureQueueFeed, EventHubFeed, ServiceBusFeed
from tests.support.sources import Recorder, faults_in, secret
from tests.support.waiting import eventually
from tocsin.sources.cloud import azure_events_hub, azure_queue_storage, azure_service_bus

servers = module_servers()
TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


class DummyIdentity:
    async def get_token(self, *_, **__):
        return AccessToken(IDENTITY_TOKEN, int(time.time()) + 3600)

    async def close(self):
        pass


@pytest.fixture(autouse=True)
def no_real_identity(monkeypatch):
    monkeypatch.setattr("azure.identity.aio.DefaultAzureCredential", DummyIdentity)


async def test_a_storage_queue_undoes_base64_and_can_leave_a_bad_message(servers):
    feed = await AzureQueueFeed(servers).prepare()
    async with Recorder().running(feed.source(decodeMessage=True, dlq=True)) as bus:
        _, good = await feed.send(b"not base64!", base64.b64encode(b"[1]"))
        await bus.received(1)

        async def only_the_bad_one_is_left():
            return await feed.unacknowledged() == 1

        await eventually(only_the_bad_one_is_left)
    assert (feed.bodies(bus), bus.ids, bus.reasons) == ([[1]], [good], ["bad_message"])


async def test_a_storage_queues_message_stays_hidden_and_whole_while_the_bus_is_away(servers, monkeypatch):
    monkeypatch.setattr(azure_queue_storage, "VISIBILITY", 3)
    feed = await AzureQueueFeed(servers).prepare()
    await feed.send_json(1)
    bus = Recorder()
    bus.bus_down = True
    async with bus.running(feed.source()):
        # By now more than 3 s have passed.
        await eventually(lambda: bus.refused >= 13)
        with feed.client() as client:
            assert client.peek_messages() == []
    with feed.client() as client:
        assert [(one.content, one.dequeue_count) for one in client.peek_messages()] == [("1", 1)]


async def test_service_bus_renews_its_locks_and_dead_letters_a_bad_message(servers, monkeypatch):
    feed = await ServiceBusFeed(servers).prepare()
    monkeypatch.setattr(azure_service_bus, "RENEW_SECONDS", 0.1)
    async with Recorder().running(feed.source()) as bus:
        bus.gate.clear()
        await feed.send(b"not JSON", b"1")
        await eventually(lambda: bus.waiting)
        good = feed.server.queues[feed.name][1]
        until = good.locked_until
        await eventually(lambda: good.locked_until > until)
        bus.gate.set()
        await feed.settled()
    assert (good.deliveries, len(feed.server.dead[feed.name]), bus.failures) == (1, 1, [])


async def test_a_subscriptions_properties_trace_and_a_body_that_is_a_value(servers):
    feed = ServiceBusFeed(servers)
    entity = f"orders/Subscriptions/{feed.name}"
    feed.server.queues[entity] = []
    async with Recorder().running(feed.source(queueName="", topicName="orders", subscriptionName=feed.name)) as bus:
        feed.server.enqueue(entity, sections({"total": 3, "tags": ["é"]}, {"Diagnostic-Id": TRACE, "n": 1}))
        (data,) = await bus.received(1)
    assert (data["body"], data["applicationProperties"]) == (
        {"total": 3, "tags": ["é"]},
        {"Diagnostic-Id": TRACE, "n": 1},
    )
    assert (bus.ids, bus.events[0].traceparent) == ([f"m:{data['sequenceNumber']}"], TRACE)


async def test_a_hub_is_read_from_the_first_start_on_with_added_partitions_and_counts_what_expired(
    servers, monkeypatch
):
    monkeypatch.setattr(azure_events_hub, "CHECK_SECONDS", 0.2)
    feed, bus = await EventHubFeed(servers).prepare(), Recorder()
    await feed.send_json("before the first start")
    async with bus.running(feed.source()):
        await feed.send(b"1", partition="1")
        await eventually(lambda: bus.saved["places"] == {"0": 0, "1": 0})
    await feed.send_json(2, 3, 4)
    del feed.server.hubs[feed.name]["0"][:3]
    async with bus.running(feed.source()):
        await bus.received(2)
    assert (feed.bodies(bus), bus.reasons, bus.duplicates) == ([1, 4], ["gap"] * 2, [])


@pytest.mark.parametrize("kind", [ServiceBusFeed, EventHubFeed])
async def test_what_goes_wrong_is_named(servers, kind):
    feed = kind(servers)
    source = feed.source()
    assert (await failure_of(source)).endswith("it does not exist")
    await feed.prepare()
    for text, cause in [(feed.server.connection_string(key="wrong"), "refused"), ("Endpoint=", "is malformed")]:
        assert cause in await failure_of(source, {f"s/{feed.name}": text})


@pytest.mark.parametrize("login", ["key", "identity"])
async def test_a_namespace_is_reached_over_tls(servers, monkeypatch, login):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(servers.pki.cert, servers.pki.key)
    with ExitStack() as stack:
        stack.callback((server := AzureMessaging(tls).start()).stop)
        # The SDKs know no other port for TLS, and drop one that a host is given with.
        for module in ("eventhub", "servicebus"):
            monkeypatch.setattr(f"azure.{module}._pyamqp.aio._connection_async.SECURE_PORT", server.port)
        server.hubs["hub"], server.queues["queue"] = {"0": []}, []
        secrets = {"s/name": KEY_NAME, "s/key": KEY}
        keys = {"sharedAccessKeyName": secret("name"), "sharedAccessKey": secret("key")} if login == "key" else {}
        hub = entry("azureEventsHub", {"fqdn": "127.0.0.1", "hubName": "hub", **keys})
        assert "not trusted" in await failure_of(hub, secrets)
        monkeypatch.setenv("SSL_CERT_FILE", str(servers.pki.ca))
        queue = entry("azureServiceBus", {"fullyQualifiedNamespace": "127.0.0.1", "queueName": "queue"})
        async with Recorder(secrets).running(hub) as bus, Recorder().running(queue) as other:
            server.append("hub", "0", sections(b"1"))
            server.enqueue("queue", sections(b"1"))
            assert (await bus.received(1))[0]["body"] == (await other.received(1))[0]["body"] == "MQ=="


@pytest.mark.parametrize(
    ("kind", "fields", "fault"),
    [
        ("azureQueueStorage", {"queueName": "q"}, "or storageAccountName"),
        ("azureServiceBus", {"queueName": "q"}, "or fullyQualifiedNamespace"),
        ("azureServiceBus", {"connectionString": secret("c"), "topicName": "t"}, "name the topic's subscription"),
        ("azureEventsHub", {"hubName": "h", "fqdn": "sb://a/"}, "give the namespace's host"),
        ("azureEventsHub", {"hubName": "h", "fqdn": "a", "sharedAccessKey": secret("k")}, "give both"),
    ],
)
def test_faults(kind, fields, fault):
    assert fault in faults_in({kind: {"a": fields}})
