"""Changing `partitions` under `tocsin run`, on both buses. tests/simulation does it under faults."""

import asyncio
import json
import shutil

import pytest

from tests.support.commands import tocsin as command
from tests.support.in_process import open_bus, publish, running, sensor, stop
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually, wait_until
from tocsin.core.errors import TocsinError
from tocsin.runtime.backup.writing import Backup
from tocsin.runtime.journal import record
from tocsin.runtime.resizing.mover import Mover

KEYS = [f"k{number}" for number in range(30)]


def pairs(partitions, *triggers, **spec):
    triggers = triggers or [{"template": {"name": "say", "conditions": "a && b", "log": {}}}]
    return sensor(*triggers, dependencies=dependencies("a", "b", key="data"), partitions=partitions, **spec)


def reports(tocsin):
    return [each for each in tocsin.get("/status").json()["resources"] if each["kind"] == "Sensor"]


def has_count(tocsin, count):
    return [(each["partitions"], each["leader"], each["resizing"]) for each in reports(tocsin)] == [
        (count, True, None)
    ] * count


async def resized(process, count):
    def states():
        return [(each.partitions, each.leader, each.resizing) for each in process.status().resources]

    await eventually(lambda: states() == [(count, True, None)] * count and len(process.sensors) == count, "the resize")


def test_an_edit_of_a_watched_file_moves_all_that_a_person_can_see(rig):
    def manifests(partitions, suspend=True):
        triggers = [
            rig.call("pair", "a && b"),
            rig.call("fails"),
            rig.call("waits", retryStrategy={"steps": 2, "duration": "1h"}),
            rig.call("later", suspend=suspend),
        ]
        return rig.manifests(*triggers, dependencies=dependencies("a", "b", key="data.body.v"), partitions=partitions)

    def listed(*command):
        lines = tocsin.ask(*command, "--output", "jsonl").stdout.splitlines()
        return sorted((each["trigger"], each["key"], each["id"]) for each in map(json.loads, lines))

    def everything():
        return listed("failed", "list"), listed("pending", "list"), listed("firings")

    rig.sink.answer = lambda call: 500 if call.path in ("/fails", "/waits") else 200
    tocsin = rig.start(*manifests(1), flags=["--watch"])
    rig.send("a", *KEYS)
    rig.settle(tocsin, failed=30, pending=60)
    before = everything()
    assert [len(each) for each in before] == [30, 60, 30]
    for count in (4, 3):
        tocsin.edit(*manifests(count))
        wait_until(lambda count=count: has_count(tocsin, count))
        assert everything() == before
        assert all(each["keys"] and each["failed"] == each["keys"] for each in reports(tocsin))

    tocsin.edit(*manifests(2, suspend=False))
    rig.send("b", *KEYS)
    for path in ("/pair", "/later"):
        assert sorted(body["a"] for body in rig.bodies(30, path)) == sorted(KEYS)
    wait_until(lambda: has_count(tocsin, 2))
    assert len(rig.sink.calls) == 120
    assert not any(warning["reason"] == "JournalLost" for each in reports(tocsin) for warning in each["warnings"])


def test_the_old_partitions_go_on_until_every_new_one_has_a_process(nats_rig):
    rig = nats_rig

    def start(partition, count):
        keyed = dependencies("a", "b", key="data.body.v")
        return rig.start(rig.sensor(rig.call(), dependencies=keyed, partitions=count), flags=["--partition", partition])

    rig.start(rig.source())
    start("0", 1).stop()
    first = start("0", 2)
    rig.send("a", *KEYS)
    assert len(rig.bodies(30)) == 30
    wait_until(lambda: "waits for partition 1 to have a process" in first.status()["resizing"]["message"])
    second = start("1", 2)
    rig.send("a", *KEYS)
    wait_until(lambda: second.status()["leader"] and not first.status()["resizing"])
    assert len({call.id for call in rig.sink.wait_for(60)}) == len(rig.sink.calls) == 60


@pytest.mark.parametrize("count_is_stored", [True, False])
@pytest.mark.parametrize(("before", "after"), [(1, 3), (3, 1), (3, 2), (2, 3)])
async def test_state_that_was_stored_with_another_count_moves(tmp_path, monkeypatch, before, after, count_is_stored):
    def as_the_first_release(header, body):
        header.partitions, header.share = 0, None
        return encode(header, body)

    encode = record.encode
    async with running(open_bus(tmp_path), pairs(before)) as process:
        for key in KEYS:
            await publish(process, key, event_id=key)
        await eventually(lambda: sum(each.keys for each in process.status().resources) == 30)
        with monkeypatch.context() as patch:
            patch.setattr(record, "encode", encode if count_is_stored else as_the_first_release)
            await stop(process)
    async with running(open_bus(tmp_path), pairs(after)) as process:
        await resized(process, after)
        for key in KEYS:
            await publish(process, key, "b")
        await eventually(lambda: sum(each.fired for each in process.status().resources) == 30)


async def test_a_halted_partition_holds_up_the_resize_and_not_the_others(where, endpoint):
    endpoint.answer = lambda call: 500 if call.body == "k0" else 200
    async with running(open_bus(where), pairs(2, endpoint.trigger(), errorOnFailedRound=True)) as process:
        await publish(process, "k0")
        await eventually(lambda: any(each.failed for each in process.status().resources))
        await stop(process)
    async with running(open_bus(where), pairs(1, endpoint.trigger(), errorOnFailedRound=True), wait=False) as process:
        for key in KEYS[1:]:
            await eventually(lambda: not process.bus.trouble)
            await publish(process, key)
        await eventually(lambda: len(endpoint.calls) > 5 and len(process.sensors) == 2)
        halted = await eventually(lambda: [each for each in process.sensors if each.view and each.view.halt])
        assert process.status().resources[0].partitions == 2
        await halted[0].settle_failed(retry=False)
        await resized(process, 1)
        await eventually(lambda: sorted(call.body for call in endpoint.calls) == sorted(KEYS))


async def test_a_backup_is_refused_while_state_is_on_its_way(tmp_path, monkeypatch):
    async def never(*_):
        await asyncio.Event().wait()

    async with running(open_bus(tmp_path), pairs(2)) as process:
        await stop(process)
    monkeypatch.setattr(Mover, "_unpack", never)
    async with running(open_bus(tmp_path), pairs(3), wait=False) as process:
        await eventually(lambda: process.sensors and process.sensors[0]._orders.resize)
        with pytest.raises(TocsinError, match="is changing its number of partitions"):
            [piece async for piece in Backup(process.bus, "", True, 0).pieces()]


def test_a_backup_of_sharded_events_is_restored_for_another_count(embedded_rig, tmp_path):
    rig = embedded_rig

    def manifests(partitions, **spec):
        source, keyed = rig.source(), dependencies("a", "b", key="context.partitionKey")
        for entry in source["spec"]["webhook"].values():
            entry["partitionKey"] = "data.body.v"
        return source, rig.sensor(rig.call("pair", "a && b"), dependencies=keyed, partitions=partitions, **spec)

    first = rig.start(*manifests(3))
    rig.send("a", *KEYS)
    wait_until(lambda: sum(each["keys"] for each in reports(first)) == 30)
    first.stop()
    unread = rig.start(*manifests(3, suspend=True))
    rig.send("b", *KEYS[:15])
    unread.stop()
    assert command("backup", tmp_path / "file", "--state-dir", tmp_path / "state").status == 0
    shutil.rmtree(tmp_path / "state")
    assert command("restore", tmp_path / "file", "--state-dir", tmp_path / "state").status == 0

    restored = rig.start(*manifests(2))
    wait_until(lambda: has_count(restored, 2))
    rig.send("b", *KEYS[15:])
    assert sorted(body["a"] for body in rig.bodies(30, "/pair")) == sorted(KEYS)
