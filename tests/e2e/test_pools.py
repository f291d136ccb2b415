"""A pool with real pods. The tests share it, and the last deletes it."""

import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from tests.e2e.live import until
from tests.support.resources import (
    calling,
    dependency,
    labelled,
    managed_bus,
    ready_condition,
    sensor,
    sensor_pool,
    webhook_source,
)
from tests.support.servers import program
from tests.support.tocsin import TOCSIN

pytestmark = pytest.mark.timeout(2400)

MEMBERS = int(os.environ.get("TOCSIN_E2E_MEMBERS") or 200)
POOL_PODS, SELECTED = "sensorpool-name=shared", "pool=shared"


def member(name, **spec):
    """It holds an event `a` until a `b` comes."""
    dependencies = [dependency(event, source="pooled") for event in "ab"]
    return labelled(sensor(name, eventBusName="pooled", **{"dependencies": dependencies} | spec), pool="shared")


def not_ready(space):
    found = space.get("sensors.tocsin.dev", "--selector", SELECTED)["items"]
    return sorted(each["metadata"]["name"] for each in found if ready_condition(each).get("status") != "True")


def pool_pods(space):
    pods = space.get("pods", "--selector", POOL_PODS)["items"]
    return {
        pod["metadata"]["uid"]: [c["restartCount"] for c in pod["status"].get("containerStatuses", [])] for pod in pods
    }


@pytest.fixture(scope="module")
def ask(space, peer):
    """With the pool `shared`, on a bus of one server: `kept-0`, `kept-1`, and idle members."""
    space.apply(
        managed_bus("pooled", replicas=1),
        webhook_source("pooled", eventBusName="pooled"),
        sensor_pool("shared", selector={"matchLabels": {"pool": "shared"}}, replicas=2),
    )
    space.wait_ready("eventbus/pooled", "eventsources/pooled")
    idle = [member(f"idle-{n}", dependencies=[dependency("b", source="pooled")]) for n in range(MEMBERS - 2)]
    space.apply(*idle, *(member(f"kept-{n}", triggers=calling(peer.url(f"kept-{n}"))) for n in range(2)))
    until(lambda: not not_ready(space), "every member to be Ready")
    space.wait_ready("sensorpools/shared")

    def ask(*arguments):
        path = f"{Path(program('kubectl')).parent}{os.pathsep}{os.environ['PATH']}"
        command = [*TOCSIN, *arguments, "-n", space.name, "-o", "jsonl"]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=os.environ | {"PATH": path})
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    yield ask
    space.kubectl("delete", "sensors.tocsin.dev", "--selector", SELECTED, "--wait=false")
    space.kubectl("delete", "sensorpools.tocsin.dev/shared", "--ignore-not-found")
    space.delete("eventsources/pooled", "eventbus/pooled")


def test_all_members_run_in_two_pods_and_an_edit_restarts_neither(space, ask):
    before = pool_pods(space)
    assert (len(before), space.get("sensorpools/shared")["status"]["members"]) == (2, MEMBERS)
    assert space.pods("sensor-name=kept-0") == {}

    began = time.monotonic()
    space.edit("sensors/idle-0", loggingFields={"edit": "1"})
    space.wait_ready("sensors/idle-0")
    print(f"the edited member was Ready after {time.monotonic() - began:.0f} s")
    assert pool_pods(space) == before


def test_a_member_with_a_missing_secret_is_the_only_one_that_is_not_ready(space, peer, ask):
    before = space.pods(POOL_PODS)
    space.apply(member("secretive", triggers=calling(peer.url("secretive"), secret="pooled-login")))
    space.wait_for_reason("sensors/secretive", "SecretNotFound")
    space.wait_replaced(POOL_PODS, before)
    space.wait_ready("sensorpools/shared")
    until(lambda: not_ready(space) == ["secretive"], "the others to be Ready")

    rolled = pool_pods(space)
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "pooled-login"}, "stringData": {"token": "t"}}
    space.apply(secret)
    space.wait_ready("sensors/secretive")
    assert pool_pods(space) == rolled


def test_a_member_is_found_by_its_name_and_keeps_what_it_holds_when_the_pool_is_deleted(space, peer, ask):
    held = ask("emit", "sensor/kept-0", "pooled/a", "--data", "{}")[0]["id"]
    for name in ("kept-0", "kept-1"):
        until(lambda name=name: any(each["kind"] == "held" for each in ask("state", f"sensor/{name}")), "it to be held")
    steps = ask("why", "sensor/kept-1", held)
    assert ({step["sensor"] for step in steps}, steps[-1]["outcome"]) == ({"kept-1"}, "held")
    pods = space.get("sensors/kept-1")["status"]["placement"]["podSelector"]
    assert '"sensor":"kept-1"' in space.kubectl("logs", "--selector", pods, "--tail=-1")

    others = [f"sensors.tocsin.dev/{name}" for name in ("secretive", *(f"idle-{n}" for n in range(MEMBERS - 2)))]
    space.kubectl("delete", *others, "--ignore-not-found", "--wait=false")
    until(lambda: space.get("sensorpools/shared")["status"]["members"] == 2, "the others to leave")
    space.delete("sensorpools/shared")
    until(lambda: not pool_pods(space) and len(space.pods("sensor-name in (kept-0,kept-1)")) == 2, "pods of their own")
    space.wait_ready("sensors/kept-0", "sensors/kept-1")

    ask("emit", "sensor/kept-0", "pooled/b", "--data", "{}")
    assert [len(peer.wait_for_calls(name, 1)) for name in ("kept-0", "kept-1")] == [1, 1]
