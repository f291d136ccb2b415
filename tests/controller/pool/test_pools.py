"""SensorPools on a real API server, whose pods' mounts are refreshed only when the operator annotates them."""

import pytest

from tests.support.resources import calling, conditions_of, external_bus, labelled, sensor, sensor_pool, webhook_source
from tests.support.waiting import wait_until

URL = "http://example.test"


@pytest.fixture(scope="module", autouse=True)
def operator(cluster):
    with cluster.operator() as operator:
        yield operator


@pytest.fixture
def pooled(space, kubelet):
    """What the pod of the pool `default` says of its members, `one` and `two`, which are Ready."""
    space.create(external_bus(), webhook_source(), sensor_pool(), sensor("one"), sensor("two"))
    extras = kubelet.run_pool(*kubelet.new_pods("default"))
    for name in ("one", "two"):
        space.wait_for_reason("Sensor", name, "Running", "runs in SensorPool default")
    return extras


def deployments(space):
    return space.list("Deployment", "sensorpool-name=default")


def members(space):
    return sorted(file for each in space.list("ConfigMap", "sensorpool-name=default") for file in each["data"])[1:]


def test_members_come_change_and_go_with_no_restart_and_each_has_its_own_status(space, pooled):
    (before,) = deployments(space)
    gap = {"reason": "StreamGap", "message": "by 2026-01-01T00:00:00Z 12 events were lost"}
    pooled["two"] = {"failed": 3, "busySeconds": 9.5, "stateBytes": 700, "warnings": [gap]}
    space.edit("Sensor", "one", triggers=calling(URL))
    space.create(sensor("three"))
    for name in ("one", "three"):
        assert "losses" not in space.wait_for_reason("Sensor", name, "Running")["status"]
    status = space.wait_for("Sensor", "two", lambda found: found["status"].get("failed") == 3)["status"]
    assert [loss["reason"] for loss in status["losses"]] == ["StreamGap"]
    assert len(space.list("Pod", status["placement"]["podSelector"])) == 1

    space.edit("Sensor", "one", suspend=True)
    space.delete("Sensor", "three")
    space.wait_for_reason("Sensor", "one", "Suspended")
    pool = space.wait_for("SensorPool", "default", lambda found: found["status"]["members"] == 1)
    assert pool["status"]["heaviest"][0] == {"name": "two", "busySeconds": 9, "stateBytes": 700}
    assert conditions_of(pool)["Ready"]["status"] == "True"
    assert members(space) == ["two.json"]
    assert [each["metadata"]["generation"] for each in deployments(space)] == [before["metadata"]["generation"]]
    assert space.list("Deployment", "app.kubernetes.io/component=sensor") == []


def test_a_missing_secret_is_mounted_as_optional_and_is_that_members_trouble_alone(space, kubelet, pooled):
    space.create(sensor("secretive", triggers=calling(URL, secret="login")))
    space.wait_for_reason("Sensor", "secretive", "SecretNotFound", "no Secret login")
    (pod,) = kubelet.new_pods("default")
    assert {"secretName": "login", "optional": True}.items() <= pod["spec"]["volumes"][1]["secret"].items()
    assert conditions_of(space.get("Sensor", "one"))["Ready"]["status"] == "True"

    (before,) = deployments(space)
    space.delete("Sensor", "secretive")
    space.wait_for("SensorPool", "default", lambda found: found["status"]["members"] == 2)
    assert deployments(space)[0]["spec"] == before["spec"]


def test_a_sensor_keeps_its_pods_until_the_pool_stands_by_and_gets_them_back(space, kubelet):
    space.create(external_bus(), labelled(sensor(), team="a"))
    kubelet.run(*kubelet.new_pods("ci"))
    assert "placement" not in space.wait_for_reason("Sensor", "ci", "Running")["status"]

    space.create(sensor_pool(selector={"matchLabels": {"team": "a"}}))
    space.wait_for_reason("Sensor", "ci", "Progressing", "waiting for a pod of SensorPool default")
    assert "ci-sensor" in space.names("Deployment")
    kubelet.run_pool(*kubelet.new_pods("default"))
    wait_until(lambda: "ci-sensor" not in space.names("Deployment"))

    space.delete("SensorPool", "default")
    wait_until(lambda: space.names("Deployment") == ["ci-sensor"])
    space.wait_for("Sensor", "ci", lambda found: "placement" not in found["status"])


def test_a_member_that_crashes_the_pool_gets_pods_of_its_own_until_its_next_edit(space, kubelet, pooled):
    pooled["one"] = {"ready": False, "leader": False, "problem": {"reason": "CrashesPool", "message": "it died"}}
    kubelet.run(*kubelet.new_pods("one"))
    space.wait_for_reason("Sensor", "one", "Running", "crashed the pods of SensorPool default")
    wait_until(lambda: members(space) == ["two.json"])
    assert ("Warning", "CrashesPool") in space.events("one")

    del pooled["one"]
    space.edit("Sensor", "one", triggers=calling(URL))
    space.wait_for_reason("Sensor", "one", "Running", "runs in SensorPool default")


def test_a_new_operator_keeps_an_invalid_members_last_good_spec_and_drops_a_deleted_one(space, operator, pooled):
    space.edit("Sensor", "one", triggers=[{"template": {"name": "say", "conditions": "nothing", "log": {}}}])
    space.wait_for_reason("Sensor", "one", "InvalidSpec")
    (before,) = deployments(space)
    operator.stop()
    space.delete("Sensor", "two")
    operator.start()
    wait_until(lambda: members(space) == ["one.json"])
    assert deployments(space)[0]["spec"] == before["spec"]
