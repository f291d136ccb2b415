"""Several Sensors in one process: they share a heartbeat and a reader, and come and go apart."""

import asyncio
import warnings
from collections import Counter
from itertools import pairwise

import nats
import pytest

from tests.support.in_process import members_of, open_bus, publish, running, sensor, status_of, warnings_of
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.bus import wire
from tocsin.core.clock import wall_clock
from tocsin.core.errors import BusUnavailable
from tocsin.core.event import Event
from tocsin.runtime.reading import shared_feed


def own_event(endpoint, n, path="call", **spec):
    taking = [{"name": "a", "eventSourceName": "src", "eventName": f"e{n}"}]
    return sensor(endpoint.trigger(path), name=f"s{n}", dependencies=taking, **spec)


def all_lead(process, count):
    return lambda: sum(each.leader and each.ready for each in process.status().resources) == count


async def journal_ends(process):
    return [(await process.bus.journal(each.identity).bounds()).last for each in process.sensors]


async def heartbeats(process, count):
    presences = process.bus.presences()
    first = (await presences.bounds()).last

    async def have_passed():
        return (await presences.bounds()).last >= first + count

    await eventually(have_passed)


async def test_idle_members_write_nothing_and_share_one_consumer_yet_act_at_once(nats_server, endpoint):
    async with running(open_bus(nats_server), *(own_event(endpoint, n) for n in range(30))) as process:
        await heartbeats(process, 1)
        before = await journal_ends(process)
        await heartbeats(process, 3)
        assert await journal_ends(process) == before
        client = await nats.connect(nats_server.url)
        assert (await client.jetstream().stream_info("default")).state.consumer_count == 1
        await client.close()
        await publish(process, 7, "e7")
        assert [call.body for call in await eventually(lambda: endpoint.calls)] == [7]


async def test_an_event_that_all_read_is_decoded_once(where, endpoint, monkeypatch):
    sensors = [sensor(endpoint.trigger(), name=f"s{n}") for n in range(5)]
    async with running(open_bus(where), *sensors) as process:
        await eventually(lambda: all(each._leader.feed._is_served for each in process.sensors))
        decodes, decode = [], wire.decode
        monkeypatch.setattr(wire, "decode", lambda *arguments: decodes.append(1) or decode(*arguments))
        await publish(process, 1)
        await eventually(lambda: len(endpoint.calls) == 5)
    assert len(decodes) == 1


async def test_an_idle_members_timer_fires_while_others_events_flow(where, endpoint):
    rules = [{"name": "quiet", "from": ["a"], "steps": [{"alert": {"silentFor": "1s"}}]}]
    watching = sensor(
        endpoint.trigger("quiet", "quiet", "quiet"), dependencies=dependencies("a", key="data.k"), rules=rules
    )
    async with running(open_bus(where), watching, own_event(endpoint, 1)) as process:
        await publish(process, {"k": "x"})

        async def fired_despite_another_event():
            await publish(process, 0, "unread")
            return endpoint.to("/quiet")

        await eventually(fired_despite_another_event, timeout=20)


async def test_a_member_that_falls_behind_holds_up_no_other_and_misses_nothing(where, endpoint, monkeypatch):
    monkeypatch.setattr(shared_feed, "_MOST_WAITING", 20)
    slow_is_up = asyncio.Event()

    async def answer(call):
        if call.path == "/slow":
            await slow_is_up.wait()
        return 200

    endpoint.answer = answer
    slow = sensor(endpoint.trigger("slow", atLeastOnce=True), name="slow", state={"maxPendingFirings": 5})
    async with running(open_bus(where), slow, sensor(endpoint.trigger("quick"))) as process:
        for n in range(200):
            await publish(process, n)
        await eventually(lambda: len(endpoint.to("/quick")) == 200)
        feed = process.sensors[0]._leader.feed
        assert not feed._is_served
        slow_is_up.set()
        await eventually(lambda: feed._is_served)
        await publish(process, 200)
        await eventually(lambda: len(endpoint.to("/slow")) == 201)
        assert not warnings_of(process, 0) - {"Backpressure"}
    assert [call.body for call in endpoint.to("/slow")] == list(range(201))


@pytest.mark.parametrize("ending", ["stop", "crash"])
@pytest.mark.parametrize(("first_pooled", "second_pooled"), [(True, True), (True, False), (False, True)])
async def test_a_standby_waits_while_the_leader_lives_and_then_has_its_state(
    tmp_path, endpoint, ending, first_pooled, second_pooled
):
    pairs = [
        sensor(endpoint.trigger(conditions="a && b"), name=f"s{n}", dependencies=dependencies("a", "b"))
        for n in range(2)
    ]
    leading = running(open_bus(tmp_path), *pairs, pooled=first_pooled)
    first = await leading.__aenter__()
    async with running(open_bus(tmp_path), *pairs, pooled=second_pooled, holder="there", wait=False) as second:
        await publish(first, "held")
        await eventually(lambda: second.status().ready and all(each.view.place.position.seq for each in first.sensors))
        if first_pooled and ending == "stop":
            await heartbeats(first, 6)
        assert not any(each.leader for each in second.status().resources)
        if ending == "stop":
            first.stopping.set()
            await eventually(lambda: not first.members.running)
        await leading.__aexit__(None, None, None)
        await eventually(all_lead(second, 2), "the takeover", 20)
        await publish(second, 0, "b")
        await eventually(lambda: len(endpoint.calls) == 2)
    assert [call.body for call in endpoint.calls] == ["held", "held"]


async def test_members_are_added_edited_and_removed_while_the_others_run_on(where, endpoint):
    stays, edited, removed = (own_event(endpoint, n) for n in range(3))
    async with running(open_bus(where), stays, edited, removed, isolating=True) as process:
        await eventually(all_lead(process, 3))
        untouched, old = process.sensors[0].view, process.sensors[1]
        process.members.apply(members_of(stays, own_event(endpoint, 1, "edited"), own_event(endpoint, 3)))
        await eventually(
            lambda: old not in process.sensors and [r.name for r in process.status().resources] == ["s0", "s1", "s3"]
        )
        await eventually(all_lead(process, 3))
        for n in range(4):
            await publish(process, n, f"e{n}")
        await eventually(lambda: len(endpoint.calls) == 3)
        assert process.sensors[0].view is untouched
        process.members.apply(members_of(stays, removed))
        await eventually(lambda: len(endpoint.calls) == 4, "the event from while it was away")
    assert Counter((call.path, call.body) for call in endpoint.calls) == Counter(
        [("/call", 0), ("/edited", 1), ("/call", 3), ("/call", 2)]
    )


async def test_a_member_with_a_damaged_journal_is_the_only_one_that_is_not_ready(where, endpoint):
    members = [own_event(endpoint, n) for n in range(2)]
    async with running(open_bus(where), *members) as process:
        await process.bus.journal(process.sensors[0].identity).append(b"junk")
    async with running(open_bus(where), *members, isolating=True, wait=False) as process:
        await eventually(lambda: process.status().ready)
        assert (status_of(process, 0).problem.reason, status_of(process, 1).ready) == ("StoreRefused", True)


async def test_an_idle_members_place_is_kept_so_that_no_false_gap_follows_a_crash(where, endpoint, monkeypatch):
    monkeypatch.setattr(shared_feed, "_SAVE_PLACES_EVERY", 0)
    members = [own_event(endpoint, n) for n in range(2)]
    async with running(open_bus(where), *members) as process:
        await publish(process, 0, "e0")
        await eventually(lambda: endpoint.calls)
        for n in range(20):
            await publish(process, n, "unread")
        await process.bus.events.trim(10)
        await eventually(lambda: all(each.view.place.position.seq == 21 for each in process.sensors))
    async with running(open_bus(where), *members) as process:
        await publish(process, 1, "e0")
        await eventually(lambda: len(endpoint.calls) == 2)
        await heartbeats(process, 3)
        assert not warnings_of(process, 0) | warnings_of(process, 1)


async def test_two_processes_that_start_at_once_both_become_ready(nats_server, endpoint):
    async def both_are_ready():
        # Version 2.9.10 can crash when it is asked for a message of a stream that another client is creating.
        if nats_server.process.poll() is not None and "jsMsgGetRequest" in nats_server.log.read_text():
            warnings.warn("NATS-SERVER CRASHED WHILE A STREAM WAS CREATED, AND WAS STARTED AGAIN", stacklevel=1)
            await asyncio.to_thread(nats_server.start)
        return first.status().ready and second.status().ready

    members = [own_event(endpoint, n) for n in range(20)]
    async with (
        running(open_bus(nats_server), *members, wait=False) as first,
        running(open_bus(nats_server), *members, wait=False, holder="there") as second,
    ):
        await eventually(both_are_ready, "both to be ready", 30)
        assert sum(each.leader for process in (first, second) for each in process.status().resources) == 20


async def test_a_member_that_is_behind_skips_nothing_when_the_shared_reader_starts_again(
    tmp_path, endpoint, monkeypatch
):
    monkeypatch.setattr(shared_feed, "_MOST_WAITING", 5)
    monkeypatch.setattr("tocsin.bus.sqlite.bus._BATCH", 5)
    is_up = asyncio.Event()

    async def answer(_):
        await is_up.wait()
        return 200

    endpoint.answer = answer
    slow = sensor(endpoint.trigger(), name="slow", state={"maxPendingFirings": 2})
    async with running(open_bus(tmp_path), slow, own_event(endpoint, 1)) as process:
        for n in range(100):
            await publish(process, n)
        await eventually(lambda: process._sharing.feed.cursor.seq == 100)
        # As when it comes to a server whose copy of the stream has other sequences.
        process._sharing.feed.feed._restart()
        is_up.set()
        await eventually(lambda: len(endpoint.calls) == 100, "its whole backlog", 15)


async def test_a_watching_run_is_not_ready_while_a_new_member_has_no_place(tmp_path, endpoint, monkeypatch):
    bus, refusing = open_bus(tmp_path), [True]
    journal_of = bus.journal

    def journal(owner, **options):
        stream = journal_of(owner, **options)
        ensure = stream.ensure

        async def slow_to_make():
            if refusing and owner.name == "s1":
                raise BusUnavailable("the bus did not answer")
            await ensure()

        stream.ensure = slow_to_make
        return stream

    monkeypatch.setattr(bus, "journal", journal)
    async with running(bus, *(own_event(endpoint, n) for n in range(2)), wait=False, isolating=True) as process:
        await eventually(lambda: all_lead(process, 1)() and status_of(process).problem.reason == "BusUnreachable")
        assert not process.status().ready
        refusing.clear()
        await eventually(lambda: process.status().ready)


async def test_members_that_start_or_take_over_together_do_so_a_few_in_each_turn_of_the_loop(tmp_path, endpoint):
    async def most_that_begin_to_lead_in_one_turn(process):
        counts = [0]
        while counts[-1] < len(sensors):
            await asyncio.sleep(0)
            counts.append(sum(bool(each.lease.writer) for each in process.sensors))
        return max(after - before for before, after in pairwise(counts))

    sensors = [own_event(endpoint, n) for n in range(40)]
    async with running(open_bus(tmp_path), *sensors, wait=False) as first:
        assert await most_that_begin_to_lead_in_one_turn(first) <= 4
        async with running(open_bus(tmp_path), *sensors, wait=False, holder="there") as standby:
            await eventually(lambda: standby.status().ready)
            first.stopping.set()
            assert await most_that_begin_to_lead_in_one_turn(standby) <= 4


async def test_a_quiet_members_event_waits_for_few_slices_of_anothers_backlog(tmp_path, endpoint, monkeypatch):
    monkeypatch.setattr("tocsin.runtime.sensor.leader._POOLED_SLICE", 0)
    monkeypatch.setattr("tocsin.runtime.sensor.leader._LONG_WORK", 0)
    never = sensor(endpoint.trigger(conditions="a && b"), name="busy", dependencies=dependencies("a", "b"))
    async with running(open_bus(tmp_path), own_event(endpoint, 1), never) as process:
        await publish(process, 0, "e1")
        await eventually(lambda: endpoint.calls)
        bus, busy = process.bus, process.sensors[1].parts.counters
        events = (Event(f"n{n}", "src", "a", "webhook", wall_clock(), n) for n in range(20_000))
        await bus.store_again([(bus.subject("src", "a"), "", wire.encode(each, bus.max_payload)) for each in events])
        await eventually(lambda: busy.received)
        before = busy.received
        for _ in range(1000):
            await asyncio.sleep(0)
        # A neighbour's event needs about ten turns of the loop to become an action.
        assert 0 < busy.received - before <= 100
        await publish(process, 1, "e1")
        await eventually(lambda: len(endpoint.calls) == 2)
        assert busy.received < 20_000
