"""A resource that is made again or renamed carries on with the state that its state.id names."""

import pytest

from tests.support.in_process import members_of, open_bus, publish, running, sensor, status_of, stop, warnings_of
from tests.support.tocsin import dependencies, manifest
from tests.support.waiting import eventually
from tocsin.bus.deeds import Deeds
from tocsin.core.clock import wall_clock
from tocsin.core.errors import BusUnavailable
from tocsin.core.event import Event
from tocsin.core.times import format_time
from tocsin.engine.engine import Engine


def joining(endpoint, uid, state_id="", name="s", generation=1, **spec):
    """Make it just before it is run, since it is stamped with the time."""
    trigger = endpoint.trigger(conditions="a && b")
    made = sensor(trigger, name=name, dependencies=dependencies("a", "b", key="data"), state={"id": state_id}, **spec)
    if uid:
        made["metadata"] |= {"uid": uid, "generation": generation, "creationTimestamp": format_time(wall_clock())}
    return made


async def hold(process, *keys):
    before = sum(each.keys for each in process.status().resources)
    for key in keys:
        await publish(process, key, event_id=f"a-{key}")
    await eventually(lambda: sum(each.keys for each in process.status().resources) == before + len(keys))


def id_in_an_unbroken_run(document, key, arrival):
    (member,) = members_of(document)
    engine = Engine(member.resource.spec, member.identity, started=0, tables={})
    for name in "ab":
        engine.feed(Event(f"{name}-{key}", "src", name, "webhook", 1, key), arrival)
    return engine.firings[0].id


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize(("uids", "name"), [(("one", "two"), "s"), (("one", "two"), "new"), (("", ""), "new")])
async def test_a_successor_has_the_state_the_gap_and_the_firing_ids(where, endpoint, uids, name, pooled):
    first = joining(endpoint, uids[0], "orders", generation=7)
    async with running(open_bus(where), first, pooled=pooled) as process:
        await hold(process, "k")
        await stop(process)
    async with running(open_bus(where), manifest("EventSource", "c", calendar={"x": {"interval": "9h"}})) as process:
        await publish(process, "k", "b", "b-k")
    async with running(open_bus(where), joining(endpoint, uids[1], "orders", name), pooled=pooled) as process:
        await eventually(lambda: endpoint.calls)
        arrival = (await process.bus.events.bounds()).last_arrival
        assert [call.id for call in endpoint.calls] == [id_in_an_unbroken_run(first, "k", arrival)]
        assert not warnings_of(process)


async def test_setting_changing_and_removing_the_id_keep_the_state_and_free_the_old_id(tmp_path, endpoint):
    steps = [("one", ""), ("one", "x"), ("two", "x"), ("two", "y"), ("two", "")]
    for count, (uid, state_id) in enumerate(steps, 1):
        async with running(open_bus(tmp_path), joining(endpoint, uid, state_id, generation=count)) as process:
            await hold(process, f"k{count}")
            assert status_of(process).keys == count
            await stop(process)
    others = [joining(endpoint, f"other-{state_id}", state_id, name=state_id) for state_id in "xy"]
    async with running(open_bus(tmp_path), *others) as process:
        assert [each.keys for each in process.status().resources] == [0, 0]


async def test_a_name_whose_state_went_to_another_starts_afresh(tmp_path, endpoint):
    async with running(open_bus(tmp_path), joining(endpoint, "", "x")) as process:
        await hold(process, "k")
        await stop(process)
    async with running(open_bus(tmp_path), renamed := joining(endpoint, "", "x", "new")) as process:
        await stop(process)
    for _ in range(2):
        async with running(open_bus(tmp_path), renamed, joining(endpoint, "")) as process:
            assert {each.name: each.keys for each in process.status().resources} == {"new": 1, "s": 0}
            await stop(process)


async def test_without_an_id_it_starts_afresh_and_says_how_to_take_over(where, endpoint):
    async with running(open_bus(where), joining(endpoint, "one")) as process:
        await hold(process, "k", "l")
        await stop(process)
    async with running(open_bus(where), joining(endpoint, "two")) as process:
        (warning,) = await eventually(lambda: status_of(process).warnings)
        assert (warning.reason, status_of(process).keys) == ("StateLeftBehind", 0)
        assert "left 2 keys" in warning.message
        assert "set spec.state.id: one (a managed bus keeps it for 1h)" in warning.message
        await stop(process)
    async with running(open_bus(where), joining(endpoint, "two", "one", generation=2)) as process:
        assert (status_of(process).keys, warnings_of(process)) == (2, set())


async def test_a_successor_waits_for_the_release_and_the_old_pod_never_comes_back(tmp_path, endpoint):
    old = joining(endpoint, "one", "x", generation=5)
    async with running(open_bus(tmp_path), old, holder="old") as first:
        await hold(first, "k")
        async with running(open_bus(tmp_path), joining(endpoint, "two", "x"), holder="new", wait=False) as second:
            await eventually(lambda: second.status().ready)
            assert (status_of(first).leader, status_of(second).leader) == (True, False)
            await stop(first)
            await eventually(lambda: status_of(second).keys == 1)
            await stop(second)
    async with running(open_bus(tmp_path), old, holder="old", wait=False) as again:
        await eventually(lambda: (problem := status_of(again).problem) and problem.reason == "Superseded")


async def test_tocsin_run_never_takes_a_clusters_state(tmp_path, endpoint):
    async with running(open_bus(tmp_path), joining(endpoint, "one", "x")) as process:
        await hold(process, "k")
        await stop(process)
    async with running(open_bus(tmp_path), joining(endpoint, "", "x")) as process:
        assert (status_of(process).keys, warnings_of(process)) == (0, set())


async def test_a_successor_with_other_partitions_resizes_the_state(tmp_path, endpoint):
    async with running(open_bus(tmp_path), joining(endpoint, "one", "x", partitions=2)) as process:
        await stop(process)
    async with running(open_bus(tmp_path), joining(endpoint, "two", "x")) as process:
        await eventually(lambda: (status_of(process).partitions, status_of(process).resizing) == (1, None))
        assert process.sensors[0].lease.writer.share.resizes == 1


async def test_a_renamed_source_keeps_its_positions(where):
    def source(name):
        return manifest("EventSource", name, state={"id": "x"}, calendar={"tick": {"interval": "9h"}})

    async with running(open_bus(where), source("old")) as process:
        checkpoint = process.sources[0].entries[0].checkpoint
        await eventually(lambda: checkpoint.journal)
        await checkpoint.journal.stored()
        checkpoint.journal.put("@checkpoint/other", "here")
        await stop(process)
    seen = []
    async with running(open_bus(where), source("new"), wait=False) as process:
        runner = process.members.slots["EventSource", "default", "new", 0].runner
        lead = runner._lead
        runner._lead = lambda writer, recovered: seen.append(dict(recovered.entries)) or lead(writer, recovered)
        await eventually(lambda: seen)
    assert seen[0]["@checkpoint/other"] == b'"here"'


async def test_named_state_does_not_run_unrecorded_and_says_why(tmp_path, endpoint, monkeypatch):
    async def refuse(*_):
        raise BusUnavailable("not allowed")

    monkeypatch.setattr(Deeds, "file", refuse)
    async with running(open_bus(tmp_path), joining(endpoint, "one", "orders"), wait=False) as process:
        await eventually(lambda: "tocsin_marks" in str(process.status()))
        assert not process.status().ready
        monkeypatch.undo()
        await eventually(lambda: process.status().ready)


async def test_suspended_firings_are_among_what_is_left_behind(tmp_path, endpoint):
    def made(uid):
        document = joining(endpoint, uid)
        document["spec"]["triggers"] = [endpoint.trigger(suspend=True)]
        return document

    async with running(open_bus(tmp_path), made("one")) as process:
        for key in "klm":
            await publish(process, key)
        await eventually(lambda: status_of(process).pending == 3)
        await stop(process)
    async with running(open_bus(tmp_path), made("two")) as process:
        (warning,) = await eventually(lambda: status_of(process).warnings, timeout=10)
        assert "3 pending firings" in warning.message
