"""With `spread`, every replica of a `kafka` or `jetstream` source reads."""

import asyncio
import json
from contextlib import closing

import pytest

from tests.support.brokers import JetStreamFeed, KafkaFeed, module_servers
from tests.support.kafka import brief_sessions  # noqa: F401
from tests.support.kafka_front import Front
from tests.support.sources import Recorder, faults_in
from tests.support.tocsin import Tocsin, manifest
from tests.support.waiting import eventually

servers = module_servers()


async def prepared(kind, servers):
    feed = await (kind(servers).prepare(partitions=4) if kind is KafkaFeed else kind(servers).prepare())

    async def send(numbers):
        for part in range(4):
            bodies = [json.dumps(number).encode() for number in numbers if number % 4 == part]
            await feed.send(*bodies, **{"partition": part} if kind is KafkaFeed else {})

    return feed, send


@pytest.fixture
def front(servers):
    with closing(Front(servers.kafka)) as started:
        yield started


@pytest.mark.parametrize("kind", [KafkaFeed, JetStreamFeed])
async def test_replicas_share_the_messages_and_one_carries_on_for_the_other(servers, front, kind):
    (feed, send), one, other = await prepared(kind, servers), Recorder(), Recorder()
    fields = {"spread": True} | ({"url": front.url} if kind is KafkaFeed else {})
    sent = 0

    async def both_read():
        nonlocal sent
        await send(range(sent, sent := sent + 200))
        await eventually(lambda: {*feed.bodies(one), *feed.bodies(other)} == set(range(sent)), "all the messages")
        return one.events and other.events

    await feed.send_json(-1)
    async with one.running(feed.source(**fields)):
        async with other.running(feed.source(**fields)):
            await eventually(both_read, "both to read")
        await send(range(sent, sent + 200))
        await eventually(lambda: {*feed.bodies(one), *feed.bodies(other)} == set(range(sent + 200)), "the rest")
    assert len({*one.ids, *other.ids}) == sent + 200
    assert (one.drops, other.drops, one.saves, other.saves) == ([], [], 0, 0)


@pytest.mark.parametrize("kind", [KafkaFeed, JetStreamFeed])
async def test_the_broker_keeps_the_place_from_the_first_start(servers, kind):
    feed, send = await prepared(kind, servers)
    await send([-1])
    async with Recorder().running(feed.source(spread=True)):
        pass
    await send(range(8))
    async with Recorder().running(feed.source(spread=True)) as bus:
        await bus.received(8)
    assert sorted(feed.bodies(bus)) == list(range(8))


async def test_each_process_listens_where_one_would_stand_by(servers, tmp_path, nats_server):
    feed = await JetStreamFeed(servers).prepare()
    source = manifest("EventSource", "src", jetstream={"all": feed.fields() | {"spread": True}, "one": feed.fields()})
    replicas = [Tocsin(tmp_path, source, bus=nats_server.url) for _ in range(2)]

    def states():
        return sorted([entry["state"] for entry in each.status("EventSource")["entries"]] for each in replicas)

    try:
        for replica in replicas:
            await asyncio.to_thread(replica.__enter__)
        assert states() == [["listening", "listening"], ["listening", "standby"]]
    finally:
        for replica in replicas:
            replica.stop()


def test_kafka_needs_a_group_to_spread():
    entry = {"url": "kafka.test:9092", "topic": "t", "partition": 0, "spread": True}
    assert "spread: needs consumerGroup" in faults_in({"kafka": {"a": entry}})
