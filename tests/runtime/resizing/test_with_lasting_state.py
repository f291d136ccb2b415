"""Where a change of `partitions` meets a restore or a suspension."""

import json

from tests.runtime.backup.test_backup import back_up, connected, restore
from tests.runtime.resizing.test_resizing import KEYS, reports, resized
from tests.support.in_process import open_bus, publish, running, sensor, stop
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually, wait_until
from tocsin.core.clock import wall_clock
from tocsin.core.event import Event
from tocsin.runtime.delivery.spools.shelf import Shelf


async def test_a_restored_sensor_is_resized_though_no_restored_event_is_for_some_partitions(where, tmp_path, endpoint):
    def pairs(count):
        keyed = dependencies("a", "b", key="context.partitionKey")
        return sensor(endpoint.trigger(conditions="a && b"), dependencies=keyed, partitions=count)

    async def send(bus, name, keys):
        for key in keys:
            await bus.publish(Event(name + key, "src", name, "webhook", wall_clock(), key, partition_key=key))

    async with running(open_bus(tmp_path / "old"), pairs(3)) as process:
        await send(process.bus, "a", KEYS)
        await eventually(lambda: sum(each.keys for each in process.status().resources) == 30)
        await stop(process)
    async with connected(tmp_path / "old") as bus:
        await send(bus, "b", KEYS[:1])
        await restore(where, await back_up(bus))
    async with running(open_bus(where), pairs(2), wait=False) as process:
        await resized(process, 2)
        await send(process.bus, "b", KEYS[1:])
        await eventually(lambda: sorted(call.body for call in endpoint.calls) == sorted(KEYS))


async def test_a_partition_says_why_it_holds_up_a_resize(tmp_path, endpoint):
    def halting(count):
        keyed = dependencies("a", key="data")
        return sensor(endpoint.trigger(), dependencies=keyed, partitions=count, errorOnFailedRound=True)

    endpoint.answer = lambda call: 500
    async with running(open_bus(tmp_path), halting(1)) as process:
        await publish(process, "k")
        await eventually(lambda: process.status().resources[0].failed)
        await stop(process)
    async with running(open_bus(tmp_path), halting(2), wait=False) as process:
        await eventually(lambda: process.sensors and process.sensors[0].view)
        await eventually(lambda: "errorOnFailedRound" in process.sensors[0].status().resizing.message, timeout=5)


def test_a_suspended_sensor_shows_the_partitions_that_it_has_stored(embedded_rig):
    rig = embedded_rig

    def manifests(**spec):
        return rig.manifests(rig.call(suspend=True), dependencies=dependencies("a", "b", key="data.body.v"), **spec)

    tocsin = rig.start(*manifests(partitions=3))
    rig.send("a", *KEYS)
    wait_until(lambda: sum(each["pending"] for each in reports(tocsin)) == 30)
    tocsin.stop()
    lines = rig.start(*manifests(partitions=1, suspend=True)).ask("pending", "list", "--output", "jsonl").stdout
    assert sorted(json.loads(line)["key"] for line in lines.splitlines()) == sorted(KEYS)


async def test_suspended_firings_that_the_bus_fails_to_read_once_are_not_given_up(tmp_path, endpoint, monkeypatch):
    async def unreadable_once(shelf, name):
        is_first, asked_for[name] = name not in asked_for, True
        return None if is_first and name.endswith("-0") else await get(shelf, name)

    def keyed(count, suspend):
        return sensor(endpoint.trigger(suspend=suspend), dependencies=dependencies("a", key="data.k"), partitions=count)

    async with running(open_bus(tmp_path), keyed(1, True)) as process:
        for key in KEYS:
            await publish(process, {"k": key, "padding": "x" * 4000})
        backlog = process.sensors[0].leading().delivery.dispatcher.backlogs["call"]
        await eventually(lambda: backlog.head.count == 30 and backlog.head.shelved_bytes)
        await stop(process)
    asked_for, get = {}, Shelf.get
    with monkeypatch.context() as patch:
        patch.setattr(Shelf, "get", unreadable_once)
        async with running(open_bus(tmp_path), keyed(2, True), wait=False) as process:
            await resized(process, 2)
            await stop(process)
    async with running(open_bus(tmp_path), keyed(2, False)) as process:
        await eventually(lambda: not any(each.pending for each in process.status().resources))
    assert sorted(call.body["k"] for call in endpoint.calls) == sorted(KEYS)
