"""An operator that comes back with another image, on a real API server."""

import pytest

from tests.support.resources import calling, external_bus, labelled, sensor, sensor_pool
from tests.support.waiting import wait_until
from tocsin.controller.rollout.marks import INPUT, INSTALLATION, LABEL

NEW = "tocsin:new"
CRASHED = {"name": "main", "image": NEW, "imageID": "", "ready": False, "restartCount": 1, "started": False}
CRASHED["lastState"] = {"terminated": {"exitCode": 1}}


def upgraded(space):
    return {
        each["metadata"]["labels"]["owner-name"]
        for each in space.list("Deployment")
        if each["spec"]["template"]["spec"]["containers"][0]["image"] == NEW
    }


def wait_for_stages(space, **wanted):
    def stages():
        found = space.list("Sensor", "") + space.list("SensorPool", "")
        return {
            each["metadata"]["name"]: each["status"]["rollout"]["stage"]
            for each in found
            if "rollout" in each["status"]
        }

    try:
        wait_until(lambda: stages() == wanted)
    except AssertionError:
        assert stages() == wanted


def start(space, kubelet, *documents):
    space.create(external_bus(), *documents)
    for name in (document["metadata"]["name"] for document in documents):
        kubelet.run(*kubelet.new_pods(name))
        space.wait_for_reason("Sensor", name, "Running")


@pytest.fixture(autouse=True)
def _leaving_no_canary(space):
    """One would hold up the rollouts of every later test."""
    yield
    space.kubectl("delete", "sensors,sensorpools", "--all")


def test_canaries_go_first_a_failure_stops_the_rest_and_edits_do_not_wait(cluster, space, kubelet):
    flags = f"--image={NEW}", "--max-concurrent-rollouts=2"
    with cluster.operator():
        start(space, kubelet, *map(sensor, "abcde"), labelled(sensor("z"), **{LABEL: "canary"}))
    # As an earlier release made it.
    space.kubectl("annotate", "deployment", "a-sensor", f"{INPUT}-", f"{INSTALLATION}-")

    with cluster.operator(*flags) as operator:
        wait_for_stages(space, z="Rolling", **dict.fromkeys("abcde", "Waiting"))
        space.wait_for_reason("Sensor", "a", "Running")
        (canary,) = kubelet.new_pods("z")
        kubelet.set_status(canary, containerStatuses=[CRASHED])
        wait_for_stages(space, z="Failing", **dict.fromkeys("abcde", "Stopped"))
        wait_until(lambda: ("Warning", "RolloutStopped") in space.events("z"), "an Event")
        assert operator.metric('tocsin_resource_rollout{kind="Sensor",name="z"') == 1

    with cluster.operator(*flags):
        space.edit("Sensor", "e", triggers=calling("http://example.test"))
        wait_for_stages(space, z="Failing", **dict.fromkeys("abcd", "Stopped"))
        assert upgraded(space) == {"z", "e"}

        kubelet.run(canary)
        done = {"z", "e"}
        for _ in range(2):
            wait_until(lambda: len(upgraded(space) - done) >= 2, "two more")  # noqa: B023
            rolling = upgraded(space) - done
            wait_for_stages(space, **dict.fromkeys(set("abcd") - done, "Waiting") | dict.fromkeys(rolling, "Rolling"))
            assert len(upgraded(space) - done) == 2
            done = done | rolling
            for name in rolling:
                kubelet.run(*kubelet.new_pods(name))
        wait_for_stages(space)


def test_a_pool_takes_a_turn_and_a_rollback_or_a_label_ends_a_failure(cluster, space, kubelet):
    with cluster.operator():
        start(space, kubelet, labelled(sensor("z"), **{LABEL: "canary"}))
        space.create(sensor_pool("pool", selector={"matchLabels": {"in": "pool"}}, replicas=1))
        space.create(labelled(sensor("member"), **{"in": "pool"}))
        kubelet.run_pool(*kubelet.new_pods("pool"))
        space.wait_for_reason("Sensor", "member", "Running")
        space.wait_for_reason("SensorPool", "pool", "Running")
    (before,) = space.list("Pod", "owner-name=pool")

    def fail():
        kubelet.set_status(*kubelet.new_pods("z"), containerStatuses=[CRASHED])
        wait_for_stages(space, z="Failing", pool="Stopped")

    with cluster.operator(f"--image={NEW}"):
        fail()
        space.edit("Sensor", "member", triggers=calling("http://example.test"))
        assert space.wait_for_reason("Sensor", "member", "Running")["status"]["leader"] == before["metadata"]["name"]
    with cluster.operator():
        wait_for_stages(space)
        assert (upgraded(space), space.names("Pod").count(before["metadata"]["name"])) == (set(), 1)
    with cluster.operator(f"--image={NEW}"):
        fail()
        space.kubectl("label", "sensor", "z", "--overwrite", f"{LABEL}=now")
        wait_for_stages(space, pool="Rolling")
        kubelet.run_pool(*kubelet.new_pods("pool"))
        wait_for_stages(space)
