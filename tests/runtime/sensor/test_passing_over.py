"""A partition on a server that sends it every shard: what its reader leaves out is neither lag nor loss."""

import asyncio

import pytest

from tests.runtime.backup.test_backup import connected
from tests.support.waiting import eventually
from tocsin.bus.interface import Position
from tocsin.bus.jetstream.connection import Connection
from tocsin.bus.subjects import subjects_of
from tocsin.core.clock import wall_clock
from tocsin.core.event import Event, key_hash
from tocsin.core.waiting import alongside
from tocsin.runtime.reading.feed import Feed

OWN = [n + 1 for n in range(20_000) if key_hash(str(n)) % 8 == 0]


@pytest.fixture
async def partition(nats_server, monkeypatch):
    """Its feed, which has read the first of 20,000 events, and what that has reported as lost."""
    monkeypatch.setattr(Connection, "is_before_2_10", True)
    async with connected(nats_server) as bus:
        for start in range(0, 20_000, 500):
            keys = map(str, range(start, start + 500))
            await bus.publish_together([Event(key, "src", "a", "t", 0, 1, partition_key=key) for key in keys])
        subjects, losses = subjects_of(bus, [("src", "a")], {("src", "a"): range(0, 64, 8)}), []
        first = Position(1, (await bus.events.get(1)).arrival)
        hooks = {"clock": wall_clock, "arrived": lambda: None, "lost": lambda *loss: losses.append(loss)}
        feed = Feed(bus, subjects, first, **hooks)
        monkeypatch.setattr(feed, "_keep_probing", asyncio.Event().wait)
        async with alongside(feed.run()):
            yield bus, feed, losses


async def read_past(feed, seq):
    """The last sequence that was read."""
    while (last := (await eventually(feed.take))[-1].seq) < seq:
        pass
    return last


async def test_lag_counts_about_its_own_events(partition):
    _, feed, _ = partition
    last = await read_past(feed, 10_000)
    await feed._probe()
    assert 0.7 < feed.lag / sum(seq > last for seq in OWN) < 1.5


async def test_events_that_expire_once_they_have_been_passed_over_are_no_loss(partition):
    bus, feed, losses = partition
    await read_past(feed, 10_000)
    await bus.events.trim(10_000)
    await feed._probe()
    assert not losses
