import random
from contextlib import aclosing

import pytest

from tests.bus.jetstream.test_jetstream import connected
from tocsin.bus.jetstream.connection import Connection
from tocsin.bus.subjects import subjects_of
from tocsin.core.errors import BusUnavailable


@pytest.fixture(autouse=True)
def slow_server(monkeypatch):
    monkeypatch.setattr(Connection, "recounts_backlogs", True)
    monkeypatch.setattr("tocsin.bus.jetstream.stream._FEW_MESSAGES", 0)
    monkeypatch.setattr("tocsin.bus.jetstream.pull_reader._BATCH", 20)
    monkeypatch.setattr("tocsin.bus.jetstream.switching._OTHERS_IN_A_ROW", 20)
    monkeypatch.setattr("tocsin.bus.jetstream.switching._FILTERED_MESSAGES", 5)


async def publish(bus, names):
    await bus.store_again([(f"default.src.{name}", "", b"{}") for name in names])


@pytest.mark.parametrize("is_live", [True, False])
async def test_every_wanted_message_comes_once_and_in_order_while_many_others_are_spared(nats_server, is_live):
    rng = random.Random(1)
    bursts = ["b" * rng.choice([0, 3, 300]) + "a" * rng.choice([1, 4, 60]) for _ in range(20)]
    wanted = [seq for seq, name in enumerate("".join(bursts), 1) if name == "a"]
    async with connected(nats_server) as bus:
        await bus.events.ensure()
        async with aclosing(await bus.events.read(subjects=["default.src.a"])) as reader:
            got, last, kinds = [], 0, set()
            for burst in bursts if is_live else ["".join(bursts)]:
                await publish(bus, burst)
                last += len(burst)
                while not got or got[-1].seq < last:
                    got += await reader.take(30)
                    kinds.add(reader._is_filtered)
    assert [message.seq for message in got if message.subject.endswith("a")] == wanted
    assert len(got) - len(wanted) < (last - len(wanted)) / 2
    assert kinds == {True, False}


async def test_it_does_not_go_on_by_sequence_in_a_stream_that_was_made_anew(nats_server):
    async with connected(nats_server) as bus:
        await bus.events.ensure()
        async with aclosing(await bus.events.read(subjects=["default.src.a"])) as reader:
            await publish(bus, "b" * 20)
            got = []
            while not got or got[-1].seq < 20:
                got += await reader.take(30)
            await bus._connected().api("STREAM.DELETE.default")
            await bus.events.ensure()
            await publish(bus, "a" * 30)
            with pytest.raises(BusUnavailable):
                await reader.take(30)


async def test_a_partition_whose_own_shards_are_quiet_takes_no_filter_that_others_would_flood(nats_server, monkeypatch):
    monkeypatch.setattr(Connection, "is_before_2_10", True)
    async with connected(nats_server) as bus:
        await bus.events.ensure()
        await publish(bus, ["a~s1"] * 400)
        subjects = subjects_of(bus, [("src", "a")], {("src", "a"): range(1)})
        async with aclosing(await bus.events.read(subjects=subjects)) as reader:
            first, got = reader._reader, []
            while not got or got[-1].seq < 400:
                got += await reader.take(30)
            assert reader._reader is first
