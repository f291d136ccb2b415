"""Events with a partitionKey, from their source to everything that reads the bus."""

import json

import pytest
import yaml

from tests.support.commands import tocsin
from tests.support.in_process import open_bus, running, sensor
from tests.support.ports import free_port
from tests.support.tocsin import dependencies, manifest, web, webhooks
from tests.support.waiting import eventually, wait_until
from tocsin.core.event import Event
from tocsin.engine.admission.partitions import Split

BY_KEY = dependencies("a", key="context.partitionKey")
KEYS = [f"k{number}" for number in range(24)]


def keyed_source(port):
    source = webhooks(port, "a")
    source["spec"]["webhook"]["a"]["partitionKey"] = "data.body.v"
    return source


def test_every_kind_of_reader_sees_them(rig):
    emit = {"eventName": "made", "payloadFrom": "a", "partitionKey": "key + '!'"}
    passing = {"template": {"name": "pass", "conditions": "a", "emit": emit}}
    by_key = {
        "url": f"{rig.sink.url}/next",
        "payload": [{"src": {"dependencyName": "a", "contextKey": "key"}, "dest": "k"}],
    }
    made = [{"name": "a", "eventSourceName": "s", "eventName": "made", "key": "context.partitionKey"}]
    anything = [{"name": "a", "eventSourceName": "*", "eventName": "a"}, *dependencies("b")]
    running = rig.start(
        keyed_source(rig.port),
        rig.sensor(rig.call(), passing, dependencies=BY_KEY + dependencies("b"), partitions=3),
        manifest("Sensor", "plain", dependencies=dependencies("a", "b"), triggers=[rig.call("plain")]),
        manifest("Sensor", "wild", dependencies=anything, triggers=[rig.call("wild")]),
        sensor({"template": {"name": "next", "http": by_key}}, name="next", dependencies=made, partitions=2),
    )
    rig.send("a", *KEYS)
    rig.send("a", None)
    running.ask("emit", "src/a", "--data", '{"body": {"v": "by-hand"}}', "--id", "mine")
    keys = [*KEYS, "by-hand"]

    assert sorted(body["a"] for body in rig.bodies(25)) == sorted(keys)
    assert sorted(body["k"] for body in rig.bodies(25, "/next")) == sorted(f"{key}!" for key in keys)
    assert len(rig.bodies(26, "/plain")) == len(rig.bodies(26, "/wild")) == 26
    assert "partitionKey gave nothing usable" in running.status("EventSource")["warnings"][0]["message"]
    tapped = running.ask("tap", "src/a", "--since", "1m", "--output", "jsonl").stdout.splitlines()
    assert [json.loads(line).get("partitionkey") for line in tapped] == [*KEYS, None, "by-hand"]
    assert "succeeded" in running.ask("why", "sensor/s", "mine").stdout

    def backfilled():
        return running.ask("backfill", "sensor/s", "--since", "1m", "--trigger", "call", "--output", "jsonl").stdout

    wait_until(lambda: all(f'"{key}"' in text for text in [backfilled()] for key in keys))


@pytest.mark.parametrize("history", [100, 0])
def test_what_only_one_partition_reads_is_counted_and_explained_once(embedded_rig, history):
    rig, never = embedded_rig, {"data": [{"path": "body.v", "type": "string", "value": ["^$"]}]}
    reads = [BY_KEY[0] | {"filters": never}, *dependencies("b")]
    running = rig.start(
        keyed_source(rig.port), rig.sensor(rig.call(), dependencies=reads, partitions=4, state={"history": history})
    )

    def counted(node):
        lines = map(json.loads, web.get(f"http://{running.console}/api/overview").text.splitlines())
        return sum(line["counts"].get(node, {}).get("received", 0) for line in lines if line["resource"] == "sensor/s")

    for key in KEYS:
        assert rig.post("a", key, **{"Idempotency-Key": key}).is_success
    wait_until(lambda: counted("source/src/a") == counted("dependency/a") == len(KEYS))
    key = next(key for key in KEYS if Split(4).owner(key) == 3)

    def steps():
        lines = running.ask("why", "sensor/s", key, "--output", "jsonl").stdout.splitlines()
        return [(each["partition"], each["node"], each["outcome"]) for each in map(json.loads, lines)]

    wait_until(lambda: steps() == [(3, "source/src/a", "passed"), (3, "dependency/a", "dropped")], timeout=15)


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("name", ["a", "*"])
async def test_a_partition_decodes_only_its_own_and_those_on_the_plain_subject(where, pooled, name):
    reads = [BY_KEY[0] | {"eventName": name}]
    log = {"template": {"name": "say", "log": {}}}
    async with running(open_bus(where), sensor(log, dependencies=reads, partitions=4), pooled=pooled) as process:
        for key in [*KEYS, ""]:
            await process.bus.publish(Event(f"e{key}", "src", "a", "webhook", 0, {}, partition_key=key))
        own = [sum(Split(4).owner(key) == index for key in KEYS) for index in range(4)]
        wanted = [(count + 1, count, {"unusable_key": 1}) for count in own]
        await eventually(lambda: [(r.received, r.fired, r.dropped) for r in process.status().resources] == wanted)


def test_replay_and_test_give_events_the_key_that_their_source_would(tmp_path):
    log = {"template": {"name": "say", "log": {}}}
    manifests = [keyed_source(free_port()), sensor(log, dependencies=BY_KEY)]
    (tmp_path / "m.yaml").write_text(yaml.safe_dump_all(manifests))
    event = {"source": "src", "subject": "a", "time": "2026-01-05T00:00:00Z", "data": {"body": {"v": 7}}}
    (tmp_path / "e.jsonl").write_text(f"{json.dumps(event)}\n{json.dumps(event | {'partitionkey': 'own'})}\n")
    replayed = tocsin("replay", tmp_path / "m.yaml", "--events", tmp_path / "e.jsonl", "--output", "jsonl")
    assert [each["key"] for each in replayed.records] == ["7", "own"]

    steps = [{"event": "a", "data": event["data"]}, {"event": "a", "partitionKey": "own"}]
    case = {"name": "keys", "steps": steps, "expect": [{"trigger": "say", "key": key} for key in ("7", "own")]}
    (tmp_path / "m.test.yaml").write_text(yaml.safe_dump({"manifests": ["m.yaml"], "tests": [case]}))
    tested = tocsin("test", tmp_path / "m.test.yaml")
    assert tested.status == 0, tested.out + tested.err


def test_validate_says_who_will_not_see_them_and_when_a_key_is_missing(tmp_path):
    def said(source, version="tocsin.dev/v1alpha1", reads=BY_KEY, flags=()):
        reader = sensor({"template": {"name": "say", "log": {}}}, dependencies=reads) | {"apiVersion": version}
        (tmp_path / "new.yaml").write_text(yaml.safe_dump_all([source, reader]))
        return tocsin("validate", tmp_path / "new.yaml", *flags).err

    plain, keyed = webhooks(12000, "a"), keyed_source(12000)
    (tmp_path / "old.yaml").write_text(yaml.safe_dump(plain))
    assert said(keyed) == ""
    assert "is published with no partitionKey" in said(plain)
    assert "neither Argo Events nor Tocsin 0.1.0" in said(keyed, "argoproj.io/v1alpha1", dependencies("a"))
    assert "src/a gains a partitionKey" in said(keyed, flags=["--against", tmp_path / "old.yaml"])
