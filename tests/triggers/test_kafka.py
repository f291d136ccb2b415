import asyncio
from contextlib import closing

import pytest

from tests.support.actions import failure_of, firing_of, item, perform, performing
from tests.support.broker_tls import BASIC_AUTH, MUTUAL_TLS, PASSWORD, ref
from tests.support.brokers import KafkaFeed, module_servers
from tests.support.kafka import PRODUCE, Gate, MockKafka
from tests.support.schema_registry import ORDER_BYTES, schema_registry

servers = module_servers()


def template(url, topic, **fields):
    return {"kafka": {"url": url, "topic": topic, "payloadFrom": "a", **fields}}


@pytest.mark.parametrize("tuning", [{}, {"compress": True, "requiredAcks": 1, "flushFrequency": 20}])
async def test_the_message_has_the_payload_the_key_and_the_firings_id(servers, tuning):
    feed = await KafkaFeed(servers).prepare()
    secure = [{"name": "token", "valueFrom": {"secretKeyRef": ref("password")}}]
    fields = {"headers": {"h": "v"}, "secureHeaders": secure, "parameters": [item("partitioningKey", "site")]}
    block = template(feed.server.url, feed.name, **fields, **tuning)
    firing = await perform(block, firing_of({"site": "eu"}), servers.pki.secrets)
    (message,) = feed.server.messages(feed.name)
    assert (message.key(), message.value()) == (b"eu", b'{"site":"eu"}')
    assert message.headers() == [("Idempotency-Key", firing.id.encode()), ("h", b"v"), ("token", PASSWORD.encode())]


async def test_a_key_goes_to_the_partition_that_argo_chose(servers):
    feed = await KafkaFeed(servers).prepare(partitions=7)
    keys = [f"device-{number}" for number in range(20)]
    async with performing(
        template(feed.server.url, feed.name, parameters=[item("partitioningKey", "key")])
    ) as performer:
        await asyncio.gather(*(performer.perform(firing_of({"key": key})) for key in keys))
    # librdkafka has this partitioner so as to agree with Sarama, Argo's client.
    for key in keys:
        feed.server.produce(feed.name, b"0", key=key, partition=-1, settings={"partitioner": "fnv1a"})
    places = [(message.key(), message.partition()) for message in feed.server.messages(feed.name, 7)]
    assert (len(places), len(set(places))) == (40, 20)


async def test_success_is_the_brokers_acknowledgement():
    with closing(MockKafka()) as cluster:
        cluster.create_topic("out")
        async with performing(template(cluster.url, "out")) as performer:
            cluster.refuse_next(PRODUCE, 10)
            assert str(await failure_of(performer.perform(firing_of(1)))).endswith("it answered MESSAGE_SIZE_TOO_LARGE")
            # A change of leader is over in a moment, and is sat out.
            cluster.refuse_next(PRODUCE, 6)
            await performer.perform(firing_of(2))
        assert [message.value() for message in cluster.messages("out")] == [b"2"]


async def test_a_login_over_mutual_tls(servers):
    sasl = {"mechanism": "SCRAM-SHA-512", "userSecret": ref("username"), "passwordSecret": ref("password")}
    with closing(Gate(servers.pki)) as gate:
        gate.cluster.create_topic("out")
        block = template(gate.url, "out", tls=MUTUAL_TLS, sasl=sasl)
        await perform(block, firing_of(1), servers.pki.secrets)
        assert [message.value() for message in gate.cluster.messages("out")] == [b"1"]
        assert "SASL_AUTHENTICATION_FAILED" in str(await failure_of(perform(block, None, servers.pki.wrong_password)))
        untrusting = template(gate.url, "out", tls={"enabled": True})
        assert "its certificate is not trusted" in str(await failure_of(perform(untrusting)))


async def test_the_payload_is_written_as_avro(servers):
    feed = await KafkaFeed(servers).prepare()
    async with schema_registry() as registry:
        block = template(
            feed.server.url, feed.name, schemaRegistry={"url": registry.url, "schemaId": 7, "auth": BASIC_AUTH}
        )
        async with performing(block, servers.pki.secrets) as performer:
            await performer.perform(firing_of({"id": 3, "note": "hi"}))
            failure = await failure_of(performer.perform(firing_of({"id": "private"})))
    assert [message.value() for message in feed.server.messages(feed.name)] == [ORDER_BYTES]
    assert str(failure).endswith("the payload does not fit schema 7 at Order.id")
    assert registry.served == [7]
