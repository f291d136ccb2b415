"""Journals on a replicated bus: they share a stream until they are busy, and everyone counts their records alike."""

import asyncio
import itertools
import random
from contextlib import AsyncExitStack, ExitStack, aclosing, suppress
from functools import partial

import pytest

from tests.chaos.cluster import Cluster
from tests.chaos.faults import patiently
from tests.support.in_process import Endpoint, open_bus, publish, running, sensor, warnings_of
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.bus import names
from tocsin.bus.interface import StreamMissing
from tocsin.core.errors import BusUnavailable
from tocsin.core.identity import Identity
from tocsin.core.waiting import alongside

_numbers = itertools.count()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ExitStack() as stack:
        made = Cluster(tmp_path_factory.mktemp("cluster"), False, 1 << 30)
        made.url = ",".join(stack.enter_context(server).url for server in made.servers)
        yield made


@pytest.fixture
async def bus(cluster, monkeypatch):
    monkeypatch.setattr("tocsin.bus.jetstream.connection.REQUEST_SECONDS", 10)
    async with AsyncExitStack() as stack:
        opened = open_bus(cluster)
        stack.push_async_callback(opened.close)
        await stack.enter_async_context(alongside(opened.maintain()))
        await eventually(lambda: not opened.trouble, "the cluster to form", 120)
        yield opened


@pytest.fixture
def owner():
    return Identity("Sensor", f"s{next(_numbers)}")


@pytest.fixture
def moves_after_20(monkeypatch):
    monkeypatch.setattr("tocsin.bus.jetstream.journal.MOST_SHARED_RECORDS", 20)


async def opened(bus, owner, **options):
    journal = bus.journal(owner, **options)
    await patiently(journal.ensure)
    return journal


async def records(journal):
    found, last = {}, (await journal.bounds()).last
    async with aclosing(await journal.read()) as reader:
        while max(found, default=0) < last:
            found |= {message.seq: message.data for message in await reader.take(1)}
    return found


async def has_own_stream(bus, owner):
    return names.stored_name("journal", owner) in await bus._list("STREAM.NAMES", "streams")


async def test_quiet_journals_share_a_stream_and_are_numbered_as_if_alone(bus, owner):
    other = Identity("Sensor", "other")
    with pytest.raises(StreamMissing):
        await bus.journal(owner).bounds()
    mine, theirs = await opened(bus, owner), await opened(bus, other)
    for number in range(1, 6):
        assert [await each.append(b"%d" % number) for each in (mine, theirs)] == [number, number]
    await mine.trim(4)
    assert await records(bus.journal(owner)) == await records(mine) == {4: b"4", 5: b"5"}
    assert [await mine.get(3), await mine.get(6), (await bus.journal(owner).get(5)).data] == [None, None, b"5"]
    assert len(await records(bus.journal(other))) == 5
    assert not await has_own_stream(bus, owner)


@pytest.mark.parametrize(("count", "size"), [(25, 1), (3, 400_000)])
async def test_a_busy_or_large_journal_goes_on_in_its_own_stream(bus, owner, moves_after_20, count, size):
    journal, wanted = await opened(bus, owner), {n: b"%d" % (n % 10) * size for n in range(1, count + 1)}
    async with aclosing(await (await opened(bus, owner)).read()) as follower:
        followed = []
        for number, data in wanted.items():
            assert await journal.append(data) == number
            while len(followed) < number:
                followed += await follower.take(1)
    assert await has_own_stream(bus, owner)
    assert {each.seq: each.data for each in followed} == await records(bus.journal(owner)) == wanted
    await journal.trim(3)
    assert min(await records(bus.journal(owner))) == 3
    await journal.trim(count)
    assert await records(bus.journal(owner)) == {count: wanted[count]}
    assert names.stored_name("journal", owner) not in await bus._journals.names()


async def test_a_busy_journal_moves_however_often_it_is_trimmed(bus, owner, moves_after_20):
    journal = await opened(bus, owner)
    for _ in range(41):
        await journal.trim(await journal.append(b"x"))
    assert await has_own_stream(bus, owner)


async def test_a_writer_that_slept_through_a_move_is_not_given_a_number_again(bus, owner, moves_after_20):
    unborn, journal = await opened(bus, owner), await opened(bus, owner)
    await journal.append(b"first")
    stale = await opened(bus, owner)
    for _ in range(24):
        await journal.append(b"x")
    await journal.trim(25)
    assert [await patiently(partial(each.append, b"late")) for each in (stale, unborn)] == [26, 27]


@pytest.mark.parametrize("seed", range(3))
async def test_rivals_who_append_and_trim_agree_on_every_number(bus, owner, moves_after_20, seed):
    rng, told = random.Random(seed), {}

    async def rival(name):
        journal = await opened(bus, owner)
        for turn in range(40):
            data = b"%b%d" % (name, turn)
            number = await patiently(partial(journal.append, data))
            assert told.setdefault(number, data) == data
            with suppress(BusUnavailable):
                if rng.random() < 0.3 and turn < 25:
                    await journal.trim(number)
                if rng.random() < 0.2:
                    journal = bus.journal(owner)
                    for number, data in (await records(journal)).items():
                        assert told.setdefault(number, data) == data
            await asyncio.sleep(rng.choice([0, 0, 0.02]))

    await asyncio.gather(*map(rival, (b"a", b"b", b"c")))
    assert len(told) >= 120
    assert all(told.get(number, data) == data for number, data in (await records(bus.journal(owner))).items())


async def test_a_lone_sensors_journal_has_its_own_stream_whoever_comes_first(bus, owner):
    pooled = await opened(bus, owner)
    lone = await opened(bus, owner, is_busy=True)
    assert await has_own_stream(bus, owner)
    assert [await patiently(partial(each.append, b"claim")) for each in (pooled, lone)] == [1, 2]


async def test_a_record_sent_to_a_lost_journal_is_no_part_of_the_next(bus, owner):
    journal = await opened(bus, owner)
    for _ in range(3):
        await journal.append(b"old")
    await bus.discard([names.stored_name("journal", owner)])
    with pytest.raises(BusUnavailable):
        await journal.append(b"late")
    with pytest.raises(StreamMissing):
        await journal.get(4)
    assert await (await opened(bus, owner)).append(b"new") == 1
    assert await records(bus.journal(owner)) == {1: b"new"}


async def test_what_a_trim_left_survives_a_restart_of_every_server(bus, cluster):
    owners = [Identity("Sensor", name) for name in ("lone", "pooled", "gone")]
    for each in owners:
        journal = await opened(bus, each, is_busy=each.name == "lone")
        for number in range(1, 6):
            await journal.append(b"%d" % number)
        await journal.trim(4)
        await journal.append(b"6")
        await patiently(partial(bus.mark, each))
    await bus.discard([names.stored_name(purpose, owners[2]) for purpose in ("journal", "reader")])
    await bus.mark(Identity("Sensor", "later"))
    for server in cluster.servers:
        server.kill()
    for server in cluster.servers:
        await asyncio.to_thread(server.start)
    for each in owners[:2]:
        assert await patiently(partial(bus.is_marked, each))
        assert await patiently(partial(records, bus.journal(each))) == {4: b"4", 5: b"5", 6: b"6"}


async def test_pooled_sensors_keep_their_state_through_a_crash_and_a_move_to_a_process_of_their_own(cluster, bus):
    async with Endpoint() as endpoint:
        keyed = dependencies("a", "b", key="data.k")
        sensors = [sensor(endpoint.trigger(name, "a && b"), name=name, dependencies=keyed) for name in ("p", "q")]
        async with running(open_bus(cluster), *sensors) as process:
            for key in "123":
                await publish(process, {"k": key})
            await publish(process, {"k": "1"}, "b")
            await eventually(lambda: len(endpoint.calls) == 2)
        assert not any([await has_own_stream(bus, each.identity) for each in process.sensors])
        for key, members in (("2", sensors), ("3", sensors[:1])):
            async with running(open_bus(cluster), *members) as process:
                await publish(process, {"k": key}, "b")
                await eventually(lambda key=key: {"k": key} in [call.body for call in endpoint.to("/p")])
                assert not warnings_of(process)
        assert await has_own_stream(bus, process.sensors[0].identity)


@pytest.mark.parametrize("has_moved", [False, True])
async def test_a_follower_reads_what_is_left_after_anothers_trim(bus, owner, has_moved):
    leader, standby = await opened(bus, owner), await opened(bus, owner)
    for number in range(1, 7):
        await leader.append(b"%d" % number)
    if has_moved:
        await opened(bus, owner, is_busy=True)
    assert len(await records(standby)) == 6
    await leader.trim(4)
    async with asyncio.timeout(20):
        assert await patiently(partial(records, standby)) == {4: b"4", 5: b"5", 6: b"6"}
    assert (await standby.bounds()).first == 4
