import asyncio
import base64
import time
from contextlib import AsyncExitStack, closing
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from aiokafka import AIOKafkaConsumer

from tests.support.broker_tls import BASIC_AUTH, MUTUAL_TLS, ref
from tests.support.brokers import KafkaFeed, KafkaPartitionFeed, entry, failure_of, module_servers
from tests.support.kafka import FIND_COORDINATOR, Gate, MockKafka, brief_sessions  # noqa: F401
from tests.support.kafka_front import Front
from tests.support.schema_registry import ORDER_BYTES, schema_registry
from tests.support.sources import Recorder
from tests.support.waiting import eventually
from tocsin.clients.kafka.avro import SchemaRegistry

servers = module_servers()


@pytest.fixture
def gate(servers):
    with closing(Gate(servers.pki)) as started:
        started.cluster.create_topic("orders")
        yield started


def behind(gate, **fields):
    group = {"groupName": "g", "oldest": True}
    return entry("kafka", {"url": gate.url, "topic": "orders", "consumerGroup": group, "tls": MUTUAL_TLS, **fields})


def sasl(mechanism):
    return {"mechanism": mechanism, "userSecret": ref("username"), "passwordSecret": ref("password")}


@pytest.mark.parametrize("strategy", ["range", "roundrobin", "Sticky"])
async def test_a_group_reads_every_partition_and_ids_are_argos(servers, strategy):
    feed = await KafkaFeed(servers).prepare(partitions=3)
    for partition in range(3):
        await feed.send(b"0", partition=partition)
    group = {"groupName": feed.name, "oldest": True, "rebalanceStrategy": strategy}
    async with Recorder().running(feed.source(consumerGroup=group)) as bus:
        await bus.received(3)
    broker = feed.server.url.split(",")[0]
    assert sorted(bus.ids) == [f"test:example:{broker}:{feed.name}:{partition}:0" for partition in range(3)]


@pytest.mark.parametrize("kind", [KafkaFeed, KafkaPartitionFeed])
async def test_it_starts_at_the_newest_once_only(servers, kind):
    feed, bus = await kind(servers).prepare(), Recorder()
    await feed.send_json("before the first start")
    async with bus.running(feed.source()):
        pass
    await feed.send_json("while away")
    async with bus.running(feed.source()):
        await bus.received(1)
    assert feed.bodies(bus) == ["while away"]


@pytest.mark.parametrize("kind", [KafkaFeed, KafkaPartitionFeed])
async def test_a_stop_in_the_middle_of_a_batch_keeps_what_was_done(servers, kind):
    feed = await kind(servers).prepare()
    source = feed.source(limitEventsPerSecond=10)
    async with Recorder().running(source) as bus:
        await feed.send_json(*range(10))
        await bus.received(2)
    saved = feed.server.committed(feed.name, feed.name) if source.consumer_group else bus.saved["offset"]
    assert saved == len(bus.events)


async def test_what_one_member_holds_but_never_stores_reaches_the_other():
    with closing(MockKafka()) as cluster, closing(Front(cluster)) as front:
        feed = await KafkaFeed(SimpleNamespace(kafka=cluster)).prepare(partitions=2)
        one, other, source = Recorder(), Recorder(), feed.source(url=front.url)
        async with AsyncExitStack() as first_member:
            await first_member.enter_async_context(one.running(source))
            await eventually(lambda: asyncio.to_thread(lambda: cluster.committed(feed.name, feed.name, 1) == 0))
            one.bus_down = True
            await feed.send(b"0", partition=0)
            await feed.send(b"1", partition=1)
            await eventually(lambda: one.refused)
            async with other.running(source):
                await other.received(1)
                await first_member.aclose()
                await other.received(2)
    assert (sorted(feed.bodies(other)), one.events) == ([0, 1], [])
    assert (one.failures, other.failures) == ([], [])


async def test_the_private_parts_that_a_failed_stop_closes_are_still_there(servers, monkeypatch):
    feed = await KafkaPartitionFeed(servers).prepare()
    tasks = asyncio.all_tasks()

    async def give_up(_):
        raise asyncio.CancelledError

    monkeypatch.setattr(AIOKafkaConsumer, "stop", give_up)
    async with feed.source().started(AIOKafkaConsumer, None) as consumer:
        running = asyncio.all_tasks() - tasks
        monkeypatch.setattr(consumer, "_closed", True)
    await eventually(lambda: sum(not task.done() for task in running) <= 1 < len(running), "its tasks to end", 10)


async def test_a_schema_may_refer_to_others(servers):
    async with schema_registry() as registry:
        fields = {"url": registry.url, "schemaId": 8, "auth": BASIC_AUTH}
        async with SchemaRegistry.model_validate(fields).opened(Recorder(servers.pki.secrets).secrets) as codec:
            raw = await codec.encode({"of": {"id": 3, "note": "hi"}})
            assert (raw[5:], await codec.decode(raw)) == (ORDER_BYTES[5:], {"of": {"id": 3, "note": {"string": "hi"}}})


async def test_a_tombstone_and_what_is_not_text(servers):
    feed = await KafkaFeed(servers).prepare()
    async with Recorder().running(feed.source()) as bus:
        await feed.send(None, key=b"\xff", headers=[("empty", None), ("binary", b"\xfe")])
        (data,) = await bus.received(1)
    assert (data["body"], data["key"], data["headers"]) == (None, "\ufffd", {"empty": "", "binary": "\ufffd"})


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
async def test_compressed_batches_are_read(servers, codec):
    feed = await KafkaPartitionFeed(servers).prepare()
    async with Recorder().running(feed.source()) as bus:
        await feed.send(b'"%s"' % (b"a" * 5000), settings={"compression.type": codec})
        assert await bus.received(1) == [feed.shape("a" * 5000)]


async def test_the_rate_limit_is_never_exceeded(servers):
    feed = await KafkaFeed(servers).prepare(partitions=2)
    async with Recorder().running(feed.source(limitEventsPerSecond=20)) as bus:
        started = time.monotonic()
        for partition in range(2):
            await feed.send(*[b"0"] * 25, partition=partition)
        await bus.received(50)
    assert time.monotonic() - started >= 24 / 20


async def test_a_partition_that_does_not_exist(servers):
    feed = await KafkaPartitionFeed(servers).prepare(partitions=2)
    assert (await failure_of(feed.source(partition=7))).endswith("there is no partition 7: the last is 1")


async def test_a_refused_group_or_topic_is_named():
    with closing(MockKafka()) as cluster:
        source = entry("kafka", {"url": cluster.url, "topic": "orders", "consumerGroup": {"groupName": "g"}})
        cluster.refuse_next(FIND_COORDINATOR, 30)
        assert "GROUP_AUTHORIZATION_FAILED" in await failure_of(source)
        cluster.control("topic_set_error", b"orders", 29)
        assert "TOPIC_AUTHORIZATION_FAILED" in await failure_of(source)


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
async def test_each_login_over_mutual_tls(servers, gate, mechanism):
    gate.mechanism = mechanism
    await asyncio.to_thread(gate.cluster.produce, "orders", b"1")
    source = behind(gate, sasl=sasl(mechanism.lower()), jsonBody=True)
    async with Recorder(servers.pki.secrets).running(source) as bus:
        assert (await bus.received(1))[0]["body"] == 1
    assert {used for used, _ in gate.logins} == {mechanism}
    assert (await failure_of(source, servers.pki.wrong_password)).endswith("it answered SASL_AUTHENTICATION_FAILED")


async def test_what_goes_wrong_is_named(servers, gate):
    for changes, cause in [
        ({"tls": {"enabled": True}}, "its certificate is not trusted"),
        ({"tls": None}, "do tls and sasl match the listener?"),
        ({}, "do tls and sasl match the listener?"),
    ]:
        assert cause in await failure_of(behind(gate, **changes), servers.pki.secrets)


async def test_msk_gets_a_presigned_url_for_a_token(servers, gate):
    async with Recorder(servers.pki.secrets).running(behind(gate, awsMskIamAuth={"region": "eu-west-1"})):
        mechanism, message = gate.logins[0]
    token = message.partition("auth=Bearer ")[2].rstrip("\x01")
    url = urlsplit(base64.urlsafe_b64decode(token + "==").decode())
    query = {name: value for name, (value,) in parse_qs(url.query).items()}
    assert (mechanism, url.netloc) == ("OAUTHBEARER", "kafka.eu-west-1.amazonaws.com")
    assert query["Action"] == "kafka-cluster:Connect"
    assert query["X-Amz-Credential"].endswith("/eu-west-1/kafka-cluster/aws4_request")
    assert {"X-Amz-Signature", "User-Agent"} <= query.keys()


async def test_avro_becomes_json_and_a_registry_that_is_away_loses_nothing(servers):
    feed = await KafkaPartitionFeed(servers).prepare()
    async with schema_registry() as registry:
        source = feed.source(schemaRegistry={"url": registry.url, "auth": BASIC_AUTH})
        async with Recorder(servers.pki.wrong_password).running(source) as bus:
            await feed.send(ORDER_BYTES, b"{}", ORDER_BYTES[:-2], b"\0\0\0\0\x63", ORDER_BYTES)
            await eventually(lambda: bus.failures)
            bus.secrets.update(servers.pki.secrets)
            await bus.received(2)
    assert str(bus.failures[0]).endswith("the schema registry: it answered HTTP 401, with no schema")
    assert feed.bodies(bus) == [{"id": 3, "note": {"string": "hi"}}] * 2
    assert [sentence.partition(": ")[2] for _, sentence in bus.drops] == [
        "it does not start with the ID of a schema",
        "it is not a value of schema 7",
        "the registry has no schema 99",
    ]
    assert registry.served == [7]


async def test_a_timestamp_that_is_no_time_does_not_block_the_partition(servers):
    feed = await KafkaFeed(servers).prepare()
    async with Recorder().running(feed.source()) as bus:
        await feed.send(b"1", timestamp=time.time_ns())
        await eventually(lambda: bus.events or bus.failures)
    assert [data["timestamp"] for data in bus.data] == ["1970-01-01 00:00:00 +0000 UTC"]
