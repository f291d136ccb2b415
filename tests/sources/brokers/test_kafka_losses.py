"""The ways in which a Kafka reader can pass over messages, or read those that were never sent."""

import asyncio
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.support.brokers import KafkaFeed, KafkaPartitionFeed
from tests.support.kafka import MockKafka, brief_sessions  # noqa: F401
from tests.support.kafka_front import Front
from tests.support.sources import Recorder
from tests.support.waiting import eventually

either_reader = pytest.mark.parametrize("kind", [KafkaFeed, KafkaPartitionFeed])
# The mock keeps 5 MiB of a partition.
LARGE = [b"%d" % number + b" " * 900_000 for number in range(1, 9)]


@pytest.fixture
def servers():
    with closing(MockKafka()) as cluster:
        yield SimpleNamespace(kafka=cluster)


@pytest.fixture
def front(servers):
    with closing(Front(servers.kafka)) as started:
        yield started


@pytest.mark.parametrize("when", ["running", "stopped", "stopped, with no checkpoint"])
async def test_a_partition_that_is_added_is_read_from_its_beginning(servers, front, when):
    feed, bus = await KafkaFeed(servers).prepare(partitions=2), Recorder()
    await feed.send(b"0", partition=0)
    await feed.send(b"1", b"2", partition=1)
    front.partitions = 1
    async with bus.running(feed.source(url=front.url)):
        await eventually(lambda: asyncio.to_thread(lambda: feed.server.committed(feed.name, feed.name) == 1))
        if when == "running":
            front.partitions = 2
            await bus.received(2, 30)
    if when != "running":
        front.partitions, bus.saved = 2, None if "no checkpoint" in when else bus.saved
        async with bus.running(feed.source(url=front.url)):
            await bus.received(2, 30)
    assert (feed.bodies(bus), bus.drops, bus.failures) == ([1, 2], [], [])


async def test_a_group_whose_offsets_have_expired_goes_on_from_the_checkpoint(servers, front):
    feed, bus = await KafkaFeed(servers).prepare(), Recorder()
    await feed.send_json(0)
    async with bus.running(feed.source(url=front.url)):
        pass
    await feed.send_json(1)
    front.forgets_offsets = True
    async with bus.running(feed.source(url=front.url)):
        await bus.received(1, 30)
    assert feed.bodies(bus) == [1]


@either_reader
async def test_what_retention_took_while_it_was_stopped_is_counted(servers, kind):
    feed, bus = await kind(servers).prepare(), Recorder()
    async with bus.running(feed.source()):
        pass
    for body in LARGE:
        await feed.send(body)
    async with bus.running(feed.source()):
        await eventually(lambda: 8 in feed.bodies(bus), timeout=30)
    assert (feed.bodies(bus), bus.reasons) == ([4, 5, 6, 7, 8], ["gap"] * 3)


@either_reader
async def test_a_reader_that_retention_overtakes_reads_what_is_left_and_counts_the_rest(servers, kind):
    feed = await kind(servers).prepare()
    async with Recorder().running(feed.source()) as bus:
        bus.gate.clear()
        await feed.send_json(0)
        await eventually(lambda: bus.waiting)
        for body in LARGE:
            await feed.send(body)
        bus.gate.set()
        await eventually(lambda: 8 in feed.bodies(bus), timeout=20)
    assert feed.bodies(bus)[-5:] == [4, 5, 6, 7, 8]
    assert (set(bus.reasons), len(bus.events) + len(bus.drops)) == ({"gap"}, 9)


async def test_a_topic_that_was_made_again_is_read_from_its_beginning(servers):
    feed, bus = await KafkaPartitionFeed(servers).prepare(), Recorder()
    async with bus.running(feed.source()):
        pass
    bus.saved["offset"] = 50
    await feed.send_json(1)
    async with bus.running(feed.source()):
        await bus.received(1, 20)
    assert bus.reasons == ["gap"]


@either_reader
async def test_an_aborted_transaction_fires_nothing(servers, front, kind):
    feed = await kind(servers).prepare()
    async with Recorder().running(feed.source(url=front.url)) as bus:
        front.aborts_transactions = True
        await asyncio.to_thread(feed.server.produce_and_abort, feed.name, b'"aborted"')
        await feed.send_json("sent")
        await eventually(lambda: "sent" in feed.bodies(bus), timeout=20)
    assert (feed.bodies(bus), bus.drops) == (["sent"], [])
