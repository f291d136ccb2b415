"""EventSources and Sensors on a real API server. The resync is far off, so only watches and reports cause a pass."""

import json

import pytest

from tests.support.resources import conditions_of, dependency, external_bus, sensor, webhook_source
from tests.support.waiting import wait_until


@pytest.fixture(scope="module", autouse=True)
def operator(cluster):
    with cluster.operator() as operator:
        yield operator


@pytest.fixture
def running(space, kubelet):
    """The report of a Sensor `ci` that is Ready."""
    space.create(external_bus(), webhook_source(), sensor())
    report = kubelet.run(*kubelet.new_pods("ci"))
    space.wait_for_reason("Sensor", "ci", "Running")
    return report


def http_trigger(**http):
    return [{"template": {"name": "call", "http": {"url": "http://example.test", **http}}}]


def test_resources_may_arrive_in_any_order(space, kubelet):
    space.create(sensor())
    space.wait_for_reason("Sensor", "ci", "EventBusNotFound", "no EventBus default")
    assert space.names("Deployment") == []

    space.create(external_bus())
    kubelet.run(*kubelet.new_pods("ci"))
    found = space.wait_for_reason("Sensor", "ci", "Running", "no EventSource hooks")
    assert conditions_of(found)["Degraded"]["reason"] == "EventSourceNotFound"

    space.create(webhook_source())
    found = space.wait_for("Sensor", "ci", lambda found: "Degraded" not in conditions_of(found))
    assert set(conditions_of(found)) == {"Ready", "Deployed", "DependenciesProvided", "TriggersProvided"}
    assert not {"annotations", "finalizers", "labels"} & set(found["metadata"])
    events = space.events("ci")
    assert {("Warning", "EventBusNotFound"), ("Warning", "EventSourceNotFound"), ("Normal", "Running")} <= set(events)
    assert len(events) == len(set(events))


def test_a_dependency_may_be_on_a_sensors_events_or_a_wildcard(space, kubelet):
    reads = [dependency("warm", "maker"), dependency("any", "hook*", eventName="*")]
    space.create(external_bus(), sensor(dependencies=reads))
    kubelet.run(*kubelet.new_pods("ci"))
    space.wait_for_reason("Sensor", "ci", "Running", "hook*/* matches no event")
    space.create(webhook_source())
    space.wait_for_reason("Sensor", "ci", "Running", "no EventSource maker")
    space.create(
        sensor("maker", triggers=[{"template": {"name": "t", "emit": {"eventName": "warm", "payloadFrom": "a"}}}])
    )
    space.wait_for("Sensor", "ci", lambda found: "Degraded" not in conditions_of(found))

    kubelet.run(*kubelet.new_pods("maker"))
    space.create(webhook_source("maker", events=["warm"]))
    space.wait_for_reason("Sensor", "maker", "Running", "has an event warm too")


def test_an_event_source_gets_its_service_and_loses_it(space, kubelet):
    space.create(external_bus(), webhook_source())
    (pod,) = kubelet.new_pods("hooks")
    service = space.get("Service", "hooks-eventsource-svc")
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    kubelet.run(pod)
    space.wait_for_reason("EventSource", "hooks", "Running")

    space.edit("EventSource", "hooks", service=None)
    wait_until(lambda: space.names("Service") == [])


def test_ready_waits_for_a_leader_in_every_partition_and_sums_their_figures(space, kubelet):
    space.create(external_bus(), sensor(partitions=2, dependencies=[dependency("a", key="data.body.id")]))
    first, second = kubelet.new_pods("ci", 2)
    assert space.names("Deployment") == ["ci-sensor-0", "ci-sensor-1"]
    kubelet.run(first, lag=700, failed=1)
    report = kubelet.run(second, leader=False)
    space.wait_for_reason("Sensor", "ci", "Progressing", "take the lease")

    report.update(leader=True, lag=300, failed=2)
    space.wait_for_reason("Sensor", "ci", "Running")
    assert space.kubectl("get", "sn", "--no-headers").split()[:5] == ["ci", "True", "Running", "1000", "3"]


def test_scaling_changes_the_deployments_and_is_ready_only_once_the_state_has_moved(space, kubelet):
    def scale():
        return space.cluster.get(space.path("Sensor", "ci", "scale"))["status"]

    space.create(external_bus(), sensor(partitions=3, dependencies=[dependency("a", key="data.body.id")]))
    for pod in kubelet.new_pods("ci", 3):
        kubelet.run(pod, partitions=3)
    space.wait_for_reason("Sensor", "ci", "Running")
    assert scale()["replicas"] == len(space.list("Pod", scale()["selector"])) == 3

    space.kubectl("scale", "sensor/ci", "--replicas=1")
    (pod,) = kubelet.new_pods("ci")
    space.wait_for_reason("Sensor", "ci", "Progressing")
    assert space.names("Deployment") == ["ci-sensor", "ci-sensor-0", "ci-sensor-1", "ci-sensor-2"]
    report = kubelet.run(pod, partitions=3, resizing={"reason": "Resizing", "message": "it waits for partition 2"})
    space.wait_for_reason("Sensor", "ci", "Resizing", "waits for partition 2")
    wait_until(lambda: space.names("Deployment") == ["ci-sensor"])
    assert scale()["replicas"] == 3
    report.update(partitions=1, resizing=None)
    space.wait_for_reason("Sensor", "ci", "Running")
    assert scale()["replicas"] == 1


def test_what_a_running_pod_reports_reaches_the_status_and_an_event(space, running):
    running.update(
        ready=False,
        connected=False,
        problem={"reason": "BusUnreachable", "message": "it refused the credentials"},
        warnings=[{"reason": "StreamGap", "message": "12 events were lost"}],
    )
    found = space.wait_for_reason("Sensor", "ci", "BusUnreachable", "refused the credentials")
    assert "12 events were lost" in conditions_of(found)["Degraded"]["message"]
    wait_until(lambda: {("Warning", "BusUnreachable"), ("Warning", "StreamGap")} <= set(space.events("ci")))


def test_a_bad_image_is_named(space, kubelet):
    space.create(external_bus(), sensor())
    held = {"waiting": {"reason": "ImagePullBackOff"}}
    container = {
        "name": "main",
        "image": "tocsin:typo",
        "imageID": "",
        "ready": False,
        "restartCount": 0,
        "state": held,
    }
    kubelet.set_status(*kubelet.new_pods("ci"), containerStatuses=[container])
    space.wait_for_reason("Sensor", "ci", "ImagePullFailed", "tocsin:typo")


def test_a_pod_that_pod_security_refuses_is_explained(space):
    space.create(external_bus(), sensor(template={"securityContext": {"runAsNonRoot": False}}))
    space.wait_for_reason("Sensor", "ci", "PodsRefused", "violates PodSecurity")


def test_a_missing_secret_or_key_is_named_until_it_arrives(space, kubelet):
    login = {"username": {"name": "login", "key": "user"}, "password": {"name": "login", "key": "password"}}
    space.create(external_bus(), sensor(triggers=http_trigger(basicAuth=login)))
    space.wait_for_reason("Sensor", "ci", "SecretNotFound", "no Secret login")

    space.kubectl("create", "secret", "generic", "login", "--from-literal=user=me")
    kubelet.run(*kubelet.new_pods("ci"))
    space.wait_for_reason("Sensor", "ci", "SecretNotFound", "has no key password")

    space.cluster.patch(space.path("Secret", "login"), {"stringData": {"password": "open sesame"}})
    space.wait_for_reason("Sensor", "ci", "Running")


def test_an_invalid_edit_stalls_and_leaves_the_pods_alone(space, kubelet, running):
    before, configs = space.get("Deployment", "ci-sensor")["spec"], space.names("ConfigMap")
    space.edit("Sensor", "ci", triggers=[{"template": {"name": "say", "log": {}, "conditions": "a && nobody"}}])
    found = space.wait_for_reason("Sensor", "ci", "InvalidSpec", "spec.triggers[0].template.conditions")
    conditions = conditions_of(found)
    assert "nobody" in conditions["Stalled"]["message"]
    assert (conditions["TriggersProvided"]["status"], conditions["DependenciesProvided"]["status"]) == ("False", "True")
    assert space.get("Deployment", "ci-sensor")["spec"] == before
    assert space.names("ConfigMap") == configs

    space.create(sensor("other"))
    kubelet.run(*kubelet.new_pods("other"))
    space.wait_for_reason("Sensor", "other", "Running")

    space.edit("Sensor", "ci", suspend=True)
    space.wait_for("Deployment", "ci-sensor", lambda found: found["spec"]["replicas"] == 0)


@pytest.mark.parametrize(
    ("template", "saying"),
    [
        pytest.param({"container": {"resources": {"limits": {"cpu": "lots"}}}}, "quantities must", id="wrong value"),
        pytest.param({"tolerations": [{"kye": "x"}]}, "kye", id="unknown field"),
    ],
)
def test_a_pod_template_that_kubernetes_refuses_stalls(space, template, saying):
    space.create(external_bus(), sensor(template=template))
    assert "Stalled" in conditions_of(space.wait_for_reason("Sensor", "ci", "ObjectRefused", saying))


def test_an_edit_keeps_the_old_config_until_the_old_pod_has_gone(space, kubelet, running):
    (old,) = (name for name in space.names("ConfigMap") if name.startswith("ci-"))
    space.edit("Sensor", "ci", triggers=http_trigger())
    space.wait_for_reason("Sensor", "ci", "Progressing", "older pods")
    assert old in space.names("ConfigMap")

    kubelet.run(*kubelet.new_pods("ci"))
    space.wait_for_reason("Sensor", "ci", "Running")
    wait_until(lambda: old not in space.names("ConfigMap"))


def test_a_changed_bus_reaches_its_users(space, running):
    space.edit("EventBus", "default", jetstreamExotic={"url": "nats://elsewhere.example:4222"})

    def urls():
        return {json.loads(config["data"]["pod.json"])["bus"]["url"] for config in space.list("ConfigMap")}

    wait_until(lambda: "nats://elsewhere.example:4222" in urls())


def test_suspend_stops_the_pods_and_resuming_brings_them_back(space, kubelet):
    space.create(external_bus(), sensor(replicas=2))
    kubelet.new_pods("ci", 2)
    assert space.names("PodDisruptionBudget") == ["ci-sensor"]
    space.edit("Sensor", "ci", suspend=True)
    space.wait_for_reason("Sensor", "ci", "Suspended")
    wait_until(lambda: space.names("Pod") == space.names("PodDisruptionBudget") == [])

    space.edit("Sensor", "ci", suspend=False, replicas=1)
    kubelet.run(*kubelet.new_pods("ci"))
    space.wait_for_reason("Sensor", "ci", "Running")


@pytest.mark.parametrize("kind", ["ConfigMap", "Deployment", "PodDisruptionBudget", "Service"])
def test_a_deleted_child_is_put_back(space, kind):
    space.create(external_bus(), webhook_source(replicas=2))
    space.wait_for_reason("EventSource", "hooks", "Progressing")
    (before,) = (child["metadata"] for child in space.list(kind))
    space.delete(kind, before["name"])
    space.wait_for(kind, before["name"], lambda found: found["metadata"]["uid"] != before["uid"])


def test_hand_edits_are_undone_but_a_restart_and_other_controllers_fields_stay(space, running):
    def container(found):
        return found["spec"]["template"]["spec"]["containers"][0]

    before = space.get("Deployment", "ci-sensor")
    space.cluster.patch(space.path("Deployment", "ci-sensor"), {"metadata": {"annotations": {"mesh": "on"}}})
    space.kubectl("rollout", "restart", "deployment/ci-sensor")
    space.kubectl("scale", "deployment/ci-sensor", "--replicas=3")
    space.kubectl("set", "image", "deployment/ci-sensor", "main=other:1")
    space.kubectl("set", "env", "deployment/ci-sensor", "ADDED=1")
    space.kubectl("label", "deployment/ci-sensor", "app.kubernetes.io/instance-")

    def restored(found):
        same_labels = found["metadata"]["labels"] == before["metadata"]["labels"]
        return same_labels and container(found) == container(before) and found["spec"]["replicas"] == 1

    found = space.wait_for("Deployment", "ci-sensor", restored)
    assert "kubectl.kubernetes.io/restartedAt" in found["spec"]["template"]["metadata"]["annotations"]
    assert found["metadata"]["annotations"]["mesh"] == "on"


@pytest.mark.parametrize("edit", ["instance-", "instance=other", "component-", "managed-by-"])
def test_a_label_that_names_the_owner_is_put_back(space, running, edit):
    before = space.get("Deployment", "ci-sensor")["metadata"]["labels"]
    space.kubectl("label", "--overwrite", "deployment/ci-sensor", f"app.kubernetes.io/{edit}")
    space.wait_for("Deployment", "ci-sensor", lambda found: found["metadata"]["labels"] == before)


def test_an_object_that_is_anothers_is_never_taken_over(space):
    space.kubectl("create", "service", "clusterip", "hooks-eventsource-svc", "--tcp=80")
    before = space.get("Service", "hooks-eventsource-svc")
    space.create(external_bus(), webhook_source())
    found = space.wait_for_reason("EventSource", "hooks", "NotOwned", "Service hooks-eventsource-svc")
    assert "Stalled" in conditions_of(found)
    assert space.get("Service", "hooks-eventsource-svc") == before
    assert space.names("Deployment") == []


def test_a_resource_made_again_adopts_its_orphans(space, running):
    before = space.get("Deployment", "ci-sensor")["metadata"]["uid"]
    space.kubectl("delete", "sensor/ci", "--cascade=orphan")
    space.create(sensor())
    found = space.wait_for("Deployment", "ci-sensor", lambda found: found["metadata"].get("ownerReferences"))
    assert found["metadata"]["uid"] == before


def test_deleting_leaves_nothing_not_even_a_metric(space, operator, running):
    series = f'tocsin_resource_state{{kind="Sensor",name="ci",namespace="{space.name}"'
    assert operator.metric(series) == 1
    space.kubectl("delete", "eventbus,eventsources,sensors", "--all")
    wait_until(lambda: not any(map(space.names, ("ConfigMap", "Deployment", "Pod", "Service"))))
    wait_until(lambda: series not in operator.get("/metrics").text)


def test_a_secret_that_is_deleted_under_a_running_sensor_ends_its_readiness(space, kubelet):
    header = {"name": "Token", "valueFrom": {"secretKeyRef": {"name": "login", "key": "token"}}}
    space.kubectl("create", "secret", "generic", "login", "--from-literal=token=t")
    space.create(external_bus(), webhook_source(), sensor(triggers=http_trigger(secureHeaders=[header])))
    kubelet.run(*kubelet.new_pods("ci"))
    space.wait_for_reason("Sensor", "ci", "Running")
    space.delete("Secret", "login")
    space.wait_for_reason("Sensor", "ci", "SecretNotFound", "no Secret login")


def test_losses_outlive_the_pods_and_the_bus(space, kubelet):
    space.create(external_bus(), webhook_source(), sensor())
    gap = {"reason": "StreamGap", "message": "at 2026-01-01T00:00:00Z the bus dropped up to 7 events"}
    kubelet.run(*kubelet.new_pods("ci"), journalSince=1000, warnings=[gap])
    space.wait_for_reason("Sensor", "ci", "Running", "7 events")

    space.edit("Sensor", "ci", suspend=True)
    space.wait_for_reason("Sensor", "ci", "Suspended")
    wait_until(lambda: not space.list("Pod", "owner-name=ci"), "the pods to go")
    space.delete("EventBus", "default")
    space.create(external_bus())
    space.edit("Sensor", "ci", suspend=False)
    kubelet.run(*kubelet.new_pods("ci"), journalSince=2000)

    degraded = conditions_of(space.wait_for_reason("Sensor", "ci", "Running"))["Degraded"]["message"]
    assert "JournalLost: " in degraded
    assert "7 events" in degraded
    wait_until(lambda: ("Warning", "JournalLost") in space.events("ci"), "the Event")
    assert space.events("ci").count(("Warning", "StreamGap")) == 1


def test_the_status_names_the_leader_and_tells_of_each_trigger(space, kubelet):
    space.create(external_bus(), webhook_source(), sensor(partitions=2, dependencies=[dependency("a", key="data.k")]))
    pods = sorted(kubelet.new_pods("ci", 2), key=lambda pod: pod["metadata"]["labels"]["tocsin.dev/partition"])
    warning = {"reason": "FiringsFailed", "message": "firings of trigger say failed for good"}
    for number, pod in enumerate(pods, 1):
        told = {
            "name": "say",
            "pending": number,
            "failed": 1,
            "lastError": f"e{number}",
            "lastErrorTime": number * 10**6,
        }
        kubelet.run(pod, triggers=[told], warnings=[warning])
    found = space.wait_for_reason("Sensor", "ci", "Running", "failed for good")
    assert found["status"]["triggers"] == [
        {"name": "say", "pending": 3, "failed": 2, "lastError": "e2", "lastErrorTime": "1970-01-01T00:00:02Z"}
    ]
    assert ",".join(pod["metadata"]["name"] for pod in pods) in space.kubectl("get", "sensors")
    assert conditions_of(found)["Degraded"]["reason"] == "FiringsFailed"
    wait_until(lambda: space.events("ci").count(("Warning", "FiringsFailed")) == 1, "an Event")


def test_each_sensor_in_a_cycle_is_warned_until_an_edit_breaks_it(space):
    def passing_on(name, source):
        emit = {"template": {"name": "t", "emit": {"eventName": "a", "payloadFrom": "a"}}}
        return sensor(name, dependencies=[dependency("a", source)], triggers=[emit])

    def warned(document):
        return "is part of a cycle" in conditions_of(document).get("Degraded", {}).get("message", "")

    space.create(external_bus(), passing_on("x", "z"), passing_on("y", "x"), passing_on("aside", "x"))
    space.create(passing_on("z", "y"))
    found = [space.wait_for("Sensor", name, warned) for name in "xyz"]
    assert "z/a -> x/a -> y/a -> z/a" in conditions_of(found[0])["Degraded"]["message"]
    assert not warned(space.get("Sensor", "aside"))
    space.edit("Sensor", "y", dependencies=[dependency("a")])
    for name in "xyz":
        space.wait_for("Sensor", name, lambda document: not warned(document))
