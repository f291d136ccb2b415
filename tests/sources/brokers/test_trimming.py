"""What a stream drops before the source has read it is counted, and nothing else is."""

import pytest

from tests.support.brokers import JetStreamFeed, RedisStreamFeed, module_servers
from tests.support.sources import Recorder
from tests.support.waiting import eventually
from tocsin.sources.brokers.jetstream import consumer_name

servers = module_servers()


@pytest.fixture(params=[JetStreamFeed, RedisStreamFeed])
async def feed(request, servers):
    return await request.param(servers).prepare()


async def trim(feed, keep):
    if feed.kind == "jetstream":
        async with feed.client() as client:
            await client.jetstream().purge_stream(feed.name, keep=keep or None)
    else:
        with feed.client() as client:
            client.xtrim(feed.name, keep, approximate=False)


async def read_up_to(bus, feed, last, source=None):
    async with bus.running(source or feed.source()):
        await feed.send_json(last)
        await eventually(lambda: last in feed.bodies(bus))
        await feed.settled()


@pytest.mark.parametrize("keep", [0, 2])
@pytest.mark.parametrize("has_read", [False, True])
async def test_what_was_trimmed_while_it_was_stopped_is_counted_once(feed, keep, has_read):
    bus = Recorder()
    await feed.send_json("before the first start")
    async with bus.running(feed.source()):
        if has_read:
            await feed.send_json(0)
            await bus.received(1)
            await feed.settled()
    await feed.send_json(1, 2, 3, 4, 5)
    await trim(feed, keep)
    async with bus.running(feed.source()):
        await eventually(lambda: bus.drops, timeout=10)
    await read_up_to(bus, feed, 6)
    assert feed.bodies(bus) == [0] * has_read + [4, 5][:keep] + [6]
    assert bus.reasons == ["gap"] * (5 - keep)


async def test_a_reader_that_is_overtaken_counts_what_it_missed(feed):
    async with Recorder().running(feed.source()) as bus:
        bus.gate.clear()
        await feed.send_json(0)
        await eventually(lambda: bus.waiting)
        await feed.send_json(*range(1, 100))
        await trim(feed, 3)
        bus.gate.set()
        await eventually(lambda: len(bus.events) + len(bus.drops) >= 100, timeout=10)
    assert (set(bus.reasons), len(bus.events) + len(bus.drops), feed.bodies(bus)[-1]) == ({"gap"}, 100, 99)


async def test_trimming_what_was_read_is_no_loss(feed):
    bus = Recorder()
    await read_up_to(bus, feed, 1)
    await trim(feed, 0)
    await feed.send_json(2)
    await read_up_to(bus, feed, 3)
    assert (feed.bodies(bus), bus.drops) == ([1, 2, 3], [])


@pytest.mark.parametrize("retention", ["workqueue", "interest"])
async def test_what_a_stream_removes_once_it_is_acknowledged_is_no_loss(servers, retention):
    feed, bus = await JetStreamFeed(servers).prepare(retention=retention), Recorder()
    source = feed.source(subject=f"{feed.name}.>")
    await read_up_to(bus, feed, 1, source)
    await read_up_to(bus, feed, 2, source)
    assert (feed.bodies(bus), bus.drops) == ([1, 2], [])


async def test_messages_on_other_subjects_that_it_had_passed_are_no_loss(servers):
    feed, bus = await JetStreamFeed(servers).prepare(), Recorder()
    source = feed.source(subject=f"{feed.name}.a")
    async with bus.running(source):
        await feed.send(b"0", b"0", last="b")
        await eventually(lambda: bus.saved["sequence"] == 2, timeout=20)
    await trim(feed, 0)
    await read_up_to(bus, feed, 1, source)
    assert bus.drops == []


async def test_a_limit_for_each_subject_takes_messages_from_the_middle(servers):
    feed, bus = await JetStreamFeed(servers).prepare(max_msgs_per_subject=1), Recorder()
    source = feed.source(subject=f"{feed.name}.>")
    await read_up_to(bus, feed, 1, source)
    await feed.send(b"2", b"3", b"4", last="b")
    async with bus.running(source):
        await bus.received(2)
    assert (feed.bodies(bus), bus.reasons) == ([1, 4], ["gap"] * 2)


async def test_a_consumer_that_was_deleted_is_made_again_at_its_place(servers):
    feed, bus = await JetStreamFeed(servers).prepare(), Recorder()
    await read_up_to(bus, feed, 1)
    async with feed.client() as client:
        await client.jetstream().delete_consumer(feed.name, consumer_name(bus.context))
    await feed.send_json(2)
    await read_up_to(bus, feed, 3)
    assert (feed.bodies(bus), bus.duplicates, bus.drops) == ([1, 2, 3], [], [])
