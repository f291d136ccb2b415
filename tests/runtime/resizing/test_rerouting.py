"""Edits that give events to other partitions, in real processes. tests/simulation makes them under faults."""

from dataclasses import replace

import pytest

from tests.runtime.resizing.test_resizing import KEYS, has_count, resized
from tests.support.in_process import members_of, open_bus, publish, running, sensor, stop
from tests.support.secrets import GivenSecrets
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually, wait_until
from tocsin.core.waiting import alongside
from tocsin.engine.spec.routing import routing_of
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.journal import record
from tocsin.runtime.process.process import Process

OLD_KEY, NEW_KEY = "data.body.v", "data.body.v + '!'"


def test_a_partition_that_is_behind_catches_up_by_the_old_spec_though_no_process_has_that(nats_rig):
    rig = nats_rig

    def start(partition, key, name="a", trigger="call", **renamed):
        reading = dependencies("a", key=key)[0] | {"name": name, "renamedFrom": "a" * (name != "a")}
        action = rig.call(trigger, name, **renamed)
        action["template"]["http"]["payload"] = [{"src": {"dependencyName": name, "dataKey": "body.v"}, "dest": "a"}]
        manifest = rig.sensor(action, dependencies=[reading], partitions=2)
        return rig.start(manifest, flags=["--partition", partition])

    rig.start(rig.source())
    ahead = start("0", OLD_KEY)
    start("1", OLD_KEY).stop()
    rig.send("a", *KEYS[:20])
    wait_until(lambda: ahead.status()["received"] == 20)
    ahead.stop()

    first = start("0", NEW_KEY, "x", "post", renamedFrom="call")
    wait_until(lambda: "as before the edit; it waits for partition 1" in first.status()["resizing"]["message"])
    rig.send("a", *KEYS[20:])
    wait_until(lambda: first.status()["received"] == 10, "it to read on alone")
    for question in (["why", "--key", KEYS[20]], ["state"], ["pending", "list"], ["firings"]):
        assert first.ask(*question).returncode == 0, question
    assert "wait until" in first.ask("backfill", "sensor/s", "--since", "1h", check=False).stderr
    second = start("1", NEW_KEY, "x", "post", renamedFrom="call")
    wait_until(lambda: second.status()["leader"] and not first.status()["resizing"] and not second.status()["resizing"])
    rig.send("a", "last")
    assert sorted(call.body["a"] for call in rig.sink.wait_for(31)) == sorted([*KEYS, "last"])
    wait_until(
        lambda: '"key":"last!"' in "".join(each.ask("firings", "--output", "jsonl").stdout for each in (first, second))
    )


def test_events_that_waited_for_a_stopped_sensor_get_the_new_key(rig):
    def manifests(key, **spec):
        return rig.manifests(rig.call(), dependencies=dependencies("a", "b", key=key), partitions=3, **spec)

    rig.start(*manifests("data.body.misspelt")).stop()
    tocsin = rig.start(*manifests("data.body.misspelt", suspend=True), flags=["--watch"])
    rig.send("a", *KEYS)
    tocsin.edit(*manifests(OLD_KEY))
    assert sorted(body["a"] for body in rig.bodies(30)) == sorted(KEYS)
    wait_until(lambda: has_count(tocsin, 3))


def test_an_edit_of_a_sources_partition_key_needs_no_resize_and_loses_nothing(rig):
    def manifests(expression):
        source = rig.source()
        source["spec"]["webhook"]["a"]["partitionKey"] = expression
        return source, rig.sensor(
            rig.call(), dependencies=dependencies("a", "b", key="context.partitionKey"), partitions=3
        )

    def send(*keys):
        for key in keys:
            assert tocsin.ask("emit", "src/a", "--id", key, "--data", f'{{"body": {{"v": "{key}"}}}}').returncode == 0

    tocsin = rig.start(*manifests(OLD_KEY))
    send(*KEYS[:4])
    tocsin.stop()
    tocsin = rig.start(*manifests(NEW_KEY))
    send(*KEYS[:5])
    rig.settle(tocsin)
    assert sorted(body["a"] for body in rig.bodies(5)) == KEYS[:5]


@pytest.mark.parametrize("early", [0, 1])
async def test_partitions_that_began_with_different_specs_come_to_agree(tmp_path, endpoint, monkeypatch, early):
    """As when a key is edited while the first release's pods are still being replaced."""

    def keyed(key):
        return sensor(endpoint.trigger(), dependencies=dependencies("a", key=key), partitions=2)

    def as_the_first_release(header, body):
        header.partitions, header.share = 0, None
        return encode(header, b'{"@logic":null}')

    encode = record.encode
    async with running(open_bus(tmp_path), keyed("data")) as process:
        with monkeypatch.context() as patch:
            patch.setattr(record, "encode", as_the_first_release)
            await stop(process)
    for number, key in ((early, "data"), (1 - early, "data + '!'")):
        process = Process(open_bus(tmp_path), "127.0.0.1")
        process.members.apply([members_of(keyed(key))[number]])
        async with alongside(process.run()):
            await eventually(lambda process=process: process.sensors and process.sensors[0].view)
            await stop(process)
    async with running(open_bus(tmp_path), keyed("data + '!'"), wait=False) as process:
        await resized(process, 2)
        for key in KEYS:
            await publish(process, key)
        await eventually(lambda: sorted(call.body for call in endpoint.calls) == sorted(KEYS))


async def test_the_old_rules_keep_a_table_that_the_new_pods_do_not_mount(tmp_path, endpoint):
    def members(key, table):
        lookup = {"by": "'k'", "as": "row", "configMap": {"name": table, "key": "t.yaml"}}
        rules = [{"name": "r", "from": ["a"], "steps": [{"lookup": lookup}]}]
        trigger, reading = endpoint.trigger("call", "r", "r"), dependencies("a", key=key)
        mounted = GivenSecrets({f"{table}/t.yaml": f"k: {table}"})
        found = members_of(sensor(trigger, dependencies=reading, rules=rules, partitions=2))
        return [replace(each, secrets=mounted) for each in found]

    process = Process(open_bus(tmp_path), "127.0.0.1")
    async with alongside(process.run()):
        for wanted, count in ((members("data.k", "old"), 0), (members("data.k", "old")[:1], 20)):
            process.members.apply(wanted)
            await eventually(
                lambda wanted=wanted: [bool(each.view) for each in process.sensors] == [True] * len(wanted)
            )
            for key in KEYS[:count]:
                await publish(process, {"k": key})
        await eventually(lambda: process.status().resources[0].received == 20)
        process.members.apply(members("data.k + '!'", "new"))
        await eventually(lambda: len(endpoint.calls) == 20)
    assert {call.body["row"] for call in endpoint.calls} == {"old"}


LOG = {"template": {"name": "say", "log": {}}}
A, B = (dependencies(name, key="data.k")[0] for name in "ab")
SAME_EVENT = A | {"name": "b", "key": "data.other"}
FILTER = {"filters": {"cel": "data.v > 1"}}
BY_SHARD = A | {"key": "context.partitionKey"}


@pytest.mark.parametrize(
    ("old", "new", "moves"),
    [
        ([A], [A | {"key": "data.other"}], True),
        ([A, B], [A | {"key": None}, B], True),
        ([A], [A | {"transform": {"jq": ".k = .other"}}], True),
        ([A], [A | {"split": "data.items"}], True),
        ([A], [A | {"eventName": "*"}], True),
        ([A], [A, B], True),
        ([A, SAME_EVENT], [A | FILTER, SAME_EVENT], True),
        (
            [A | {"eventName": "a*"}, SAME_EVENT | {"eventName": "*z"}],
            [A | {"eventName": "a*"} | FILTER, SAME_EVENT | {"eventName": "*z"}],
            True,
        ),
        ([A, B], [B, A | FILTER | {"time": "data.t"}], False),
        ([A], [A | {"name": "x", "renamedFrom": "a"}], False),
        ([BY_SHARD], [BY_SHARD | {"transform": {"jq": ".k = .other"}}], False),
    ],
)
def test_which_edits_can_give_an_event_to_another_partition(old, new, moves):
    one, other = (routing_of(SensorSpec.model_validate(sensor(LOG, dependencies=each)["spec"])) for each in (old, new))
    assert (one != other) == moves
