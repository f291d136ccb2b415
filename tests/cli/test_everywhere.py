"""-n with no name, -A, and suspended Sensors, with a stand-in for kubectl whose "pods" are local processes."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.support.ports import free_port
from tests.support.servers import NatsServer
from tests.support.tocsin import TOCSIN, Tocsin, dependencies, manifest
from tests.support.waiting import wait_until

KUBECTL = """
import json, pathlib, signal, sys
world, words = json.loads(pathlib.Path(__file__).with_name("world.json").read_text()), sys.argv[1:]
if "port-forward" in words:
    print(f"Forwarding from {world['ports'][words[-2]]} -> 1", flush=True)
    signal.pause()
what = words[words.index("get") + 1]
here = [each for each in world["sensors"] if f"--namespace={each['metadata']['namespace']}" in words]
here = world["sensors"] if "--all-namespaces" in words else here
if what == "pods":
    names = world["pods"].get(words[words.index("get") + 2].rpartition(",")[2], [])
    print(json.dumps({"items": [{"metadata": {"name": name}, "status": {"phase": "Running"}} for name in names]}))
elif what.startswith("eventbus"):
    print(json.dumps({"status": {"config": {"jetstream": {"url": "nats://bus.shop.svc:4222"}}}}))
elif "/" in what:
    print(json.dumps(next(each for each in here if what.endswith("/" + each["metadata"]["name"]))))
else:
    print(json.dumps({"items": here}))
"""


def failing(name, namespace="shop", **spec):
    call = {"template": {"name": "call", "conditions": "a && b", "http": {"url": f"http://127.0.0.1:{free_port()}"}}}
    made = manifest("Sensor", name, dependencies=dependencies("a", "b", key="data.k"), triggers=[call], **spec)
    made["metadata"]["namespace"] = namespace
    return made


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Every Sensor holds an event of the key `held`, and has kept a firing. `asleep` has one event yet to read."""
    folder = tmp_path_factory.mktemp("everywhere")
    pooled, lone, asleep = [failing("one"), failing("two")], failing("lone", "lab"), failing("asleep")
    with ExitStack() as stack:
        bus = stack.enter_context(NatsServer(folder))
        pods = {name: stack.enter_context(Tocsin(folder, *pooled, bus=bus.url)) for name in ("pool-1", "pool-0")}
        pods["lone-0"] = stack.enter_context(Tocsin(folder, lone, failing("asleep", suspend=True), bus=bus.url))
        with Tocsin(folder, asleep, bus=bus.url) as awake:
            for name, key in [("a", "held"), ("a", "failed"), ("b", "failed")]:
                awake.ask("emit", f"src/{name}", "-d", json.dumps({"k": key}))
            wait_until(lambda: awake.status()["failed"])
            awake.process.terminate()
            awake.process.wait()
        pods["lone-0"].ask("emit", "src/a", "-d", '{"k": "unread"}')
        for each in (*pooled, lone, asleep):
            each["metadata"]["uid"] = "local" if each is asleep else each["metadata"]["name"]
        for each in pooled:
            each["status"] = {"placement": {"podSelector": "sensorpool-name=all"}}
        asleep["spec"]["suspend"] = True
        world = {
            "sensors": [*pooled, lone, asleep],
            "pods": {"sensorpool-name=all": ["pool-0", "pool-1"], "sensor-name=lone": ["lone-0"]},
            "ports": {f"pod/{name}": pod.console for name, pod in pods.items()} | {"service/bus": bus.url[7:]},
        }
        (folder / "world.json").write_text(json.dumps(world))
        (folder / "kubectl").write_text(f"#!{sys.executable}{KUBECTL}")
        (folder / "kubectl").chmod(0o755)

        def ask(*arguments):
            env = os.environ | {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}
            return subprocess.run([*TOCSIN, *map(str, arguments)], capture_output=True, text=True, timeout=120, env=env)

        ask.local = pods["lone-0"]
        yield ask


def records(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_namespace_answers_as_one_with_its_pool_and_its_suspended_sensor(cluster):
    held = records(cluster("state", "-n", "shop", "--key", "held", "-o", "jsonl"))
    assert [each["resource"] for each in held if each["kind"] == "held"] == [
        "sensor/one",
        "sensor/two",
        "sensor/asleep",
    ]
    assert len(records(cluster("tap", "-n", "shop", "--since", "1h", "-o", "jsonl"))) == 4


def test_all_namespaces_are_told_apart_in_a_table(cluster):
    rows = cluster("failed", "list", "-A").stdout.splitlines()[1:]
    assert [row.split()[2] for row in rows] == ["lab/lone", "shop/one", "shop/two", "shop/asleep"]


def test_acting_needs_a_name(cluster):
    done = cluster("failed", "drop", "--all", "-n", "shop")
    assert (done.returncode, "name what to act on" in done.stderr) == (1, True)


@pytest.mark.parametrize("in_cluster", [False, True])
def test_a_suspended_sensor_answers_but_does_not_act(cluster, in_cluster):
    def ask(*arguments):
        return cluster(
            *arguments, "sensor/asleep", *(["-n", "shop"] if in_cluster else ["--console", cluster.local.console])
        )

    done = ask("state", "-o", "jsonl")
    assert "sensor/asleep is suspended" in done.stderr
    assert records(done)[0]["state"] == {"keys": 2, "timers": 0, "lag": 1, "pending": 0, "failed": 1}
    (kept,) = records(ask("failed", "list", "-o", "jsonl"))
    assert "failed" in ask("why", kept["id"]).stdout
    assert [each["id"] for each in records(ask("firings", "-o", "jsonl"))] == [kept["id"]]
    assert records(ask("pending", "list", "-o", "jsonl")) == []
    assert "can only be looked at" in ask("failed", "retry", "--all").stderr


def test_backup_goes_through_a_pod_and_restore_through_the_bus(cluster, tmp_path):
    assert "the state of 4 Sensors" in cluster("backup", tmp_path / "file", "-n", "shop").stdout
    assert "several namespaces" in cluster("restore", tmp_path / "file", "-n", "shop").stderr
