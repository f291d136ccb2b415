"""Several processes on one Sensor: failover and partitions."""

import asyncio
import json
import sqlite3
import subprocess
from contextlib import ExitStack, closing

import nats

from tests.support.tocsin import TOCSIN, Tocsin, dependencies, manifest
from tests.support.waiting import wait_until


def freeze_between_writes(rig, tocsin):
    with ExitStack() as stack:
        if not rig.bus:
            # Frozen in a write, it would keep the embedded bus's file locked for everyone.
            file = stack.enter_context(closing(sqlite3.connect(rig.folder / "state/bus.sqlite", timeout=60)))
            file.execute("BEGIN IMMEDIATE")
        tocsin.freeze()


def test_a_standby_takes_over_from_a_release_a_freeze_and_a_crash(rig):
    rig.start(rig.source())
    first, second = (rig.start(rig.sensor(rig.call(conditions="a && b"))) for _ in range(2))
    assert [each.status()["leader"] for each in (first, second)] == [True, False]

    rig.send("a", 1)
    first.stop()
    rig.send("b", 1)
    rig.sink.wait_for(1)
    first.start().wait_ready()

    rig.send("a", 2)
    freeze_between_writes(rig, second)
    rig.send("b", 2)
    rig.settle(first, leader=True, pending=0)
    second.thaw()
    rig.settle(second, leader=False, ready=True)

    rig.send("a", 3)
    first.kill()
    rig.send("b", 3)
    wait_until(lambda: len({call.id for call in rig.sink.calls}) == 3)
    assert list({call.id: call.body for call in rig.sink.calls}.values()) == [{"a": n, "b": n} for n in "123"]


def test_one_replica_at_a_time_runs_a_calendar(nats_rig):
    rig = nats_rig
    source = manifest("EventSource", "src", calendar={"a": {"interval": "1s"}})
    first, second = rig.start(source), rig.start(source)
    states = [each.status("EventSource")["entries"][0]["state"] for each in (first, second)]
    assert states == ["listening", "standby"]
    first.kill()
    wait_until(lambda: second.status("EventSource")["entries"][0]["sent"])


def test_partitions_in_their_own_processes_fire_what_one_process_does(nats_rig):
    rig = nats_rig
    keyed = [*dependencies("a", key="data.body.v"), *dependencies("b")]
    triggers = [rig.call(), rig.call("unkeyed", "b")]
    rig.start(rig.source())
    parts = [
        rig.start(rig.sensor(*triggers, dependencies=keyed, partitions=3), flags=["--partition", str(n)])
        for n in range(3)
    ]
    rig.send("a", *range(30))
    rig.send("b", "once")
    for part in parts:
        rig.settle(part, received=31, pending=0)
    assert sorted(int(call.body["a"]) for call in rig.sink.to("/call")) == list(range(30))
    assert rig.bodies(1, "/unkeyed") == [{"b": "once"}]
    assert all(0 < part.status()["fired"] < 30 for part in parts)

    async def stored_events():
        client = await nats.connect(rig.bus)
        stored = [await client.jetstream().get_msg("default", seq) for seq in range(1, 32)]
        await client.close()
        return [json.loads(each.data) | {"time": each.time.isoformat()} for each in stored]

    recorded = rig.folder / "events.jsonl"
    recorded.write_text("".join(json.dumps(event) + "\n" for event in asyncio.run(stored_events())))
    whole = Tocsin(rig.folder, rig.sensor(*triggers, dependencies=keyed)).file
    replay = [*TOCSIN, "replay", whole, "--events", recorded, "--output", "jsonl"]
    replayed = subprocess.run(replay, capture_output=True, text=True, check=True).stdout.splitlines()
    assert {json.loads(line)["id"] for line in replayed} == {call.id for call in rig.sink.calls}
