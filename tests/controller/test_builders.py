"""From a resource to its objects, with no cluster."""

import json

import pytest

from tests.support.chart import of_kind, one
from tests.support.resources import dependency, managed_bus, resource, sensor, webhook_source
from tocsin.bus.address import BusAddress
from tocsin.controller.bus import objects as bus_objects
from tocsin.controller.bus.credentials import Credentials
from tocsin.controller.names import BusNames, Key, Owner
from tocsin.controller.settings import Settings
from tocsin.controller.status.conditions import Blocked
from tocsin.controller.workload import objects as workload_objects
from tocsin.controller.workload.objects import pod_spec
from tocsin.resources.loading.validation import check
from tocsin.runtime.process.pod_config import PodConfig

SETTINGS = Settings("tocsin:1")
BUS = BusAddress.model_validate({"url": "nats://bus:4222"})
CREDENTIALS = Credentials("password", "ca key", "ca certificate", "key", "certificate")


def parsed(document, **metadata):
    stored = {"namespace": "shop", "uid": "u-1", "generation": 4, "creationTimestamp": "2026-01-05T00:00:00Z"}
    document = document | {"metadata": document["metadata"] | stored | metadata}
    model, faults = check(document)
    assert model, faults
    return model, Owner.of(document)


def objects(document, settings=SETTINGS, bus=BUS, **metadata):
    model, owner = parsed(document, **metadata)
    if document["kind"] == "EventBus":
        return bus_objects.desired(model.spec.managed, owner, CREDENTIALS, settings)
    return workload_objects.desired(model, owner, bus, settings)


def pod(document, **arguments):
    (workload,) = (each for each in objects(document, **arguments) if each["kind"] in ("Deployment", "StatefulSet"))
    return workload["spec"]["template"]


def trigger(**template):
    return {"template": {"name": "act", **template}}


CREATE = {"operation": "create", "source": {"resource": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}}}
WATCH = {"pods": {"version": "v1", "resource": "pods", "eventTypes": ["ADD"]}}


@pytest.mark.parametrize("document", [sensor(), webhook_source(), managed_bus()], ids=lambda each: each["kind"])
def test_every_pod_is_hardened_and_every_object_owned(document):
    spec = pod(document)["spec"]
    (container,) = spec["containers"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert set(container["resources"]["requests"]) == {"cpu", "memory"}
    for child in objects(document, labels={"argocd.argoproj.io/instance": "shop"}):
        assert child["metadata"]["ownerReferences"][0]["uid"] == "u-1"
        assert "argocd.argoproj.io/instance" not in child["metadata"]["labels"]


@pytest.mark.parametrize(
    ("document", "token"),
    [
        pytest.param(sensor(), False, id="log trigger"),
        pytest.param(webhook_source(), False, id="webhook"),
        pytest.param(managed_bus(), False, id="bus"),
        pytest.param(sensor(triggers=[trigger(k8s=CREATE)]), True, id="k8s trigger"),
        pytest.param(
            sensor(
                triggers=[
                    trigger(log={}) | {"atLeastOnce": True, "dlqTrigger": trigger(k8s=CREATE) | {"atLeastOnce": True}}
                ]
            ),
            True,
            id="k8s dead letter",
        ),
        pytest.param(resource("EventSource", "watch", {"resource": WATCH}), True, id="resource source"),
        pytest.param(sensor(template={"serviceAccountName": "mine"}), True, id="an account is named"),
    ],
)
def test_a_token_is_mounted_only_where_needed(document, token):
    assert pod(document)["spec"]["automountServiceAccountToken"] is token


def test_the_config_gives_the_pod_its_identity_and_spec():
    document = sensor(triggers=[trigger(http={"url": "http://x.test"}) | {"retryStrategy": {"duration": "2s"}}])
    config = PodConfig.model_validate_json(one(objects(document), "ConfigMap")["data"]["pod.json"])
    (in_pod, faults), (original, _) = check(config.resource), parsed(document)
    assert (in_pod.spec, in_pod.identity(), config.bus, faults) == (original.spec, original.identity(), BUS, [])


def test_only_the_spec_rolls_the_pods():
    assert pod(sensor(), labels={"team": "a"}, annotations={"note": "b"}, resourceVersion="9") == pod(sensor())
    assert pod(sensor(dependencies=[dependency("b")])) != pod(sensor())


def test_only_the_keys_that_are_named_are_mounted():
    login = {"username": {"name": "login", "key": "user", "optional": True}, "password": {"name": "login", "key": "pw"}}
    bus = BusAddress.model_validate({"url": "nats://bus", "accessSecret": {"name": "login", "key": "pw"}})
    volumes = pod(sensor(triggers=[trigger(http={"url": "http://x.test", "basicAuth": login})]), bus=bus)["spec"][
        "volumes"
    ]
    (sources,) = (volume["projected"]["sources"] for volume in volumes if "projected" in volume)
    assert [(each["secret"]["items"][0]["path"], each["secret"]["optional"]) for each in sources] == [
        ("secrets/login/pw", False),
        ("secrets/login/user", True),
    ]


def test_each_partition_has_its_own_deployment_and_budget():
    children = objects(sensor(partitions=3, replicas=2, dependencies=[dependency("a", key="data.id")]))
    pairs = zip(of_kind(children, "Deployment"), of_kind(children, "PodDisruptionBudget"), range(3), strict=True)
    for deployment, budget, index in pairs:
        template = deployment["spec"]["template"]
        assert template["spec"]["containers"][0]["args"][-2:] == ["--partition", str(index)]
        assert {"sensor-name": "ci", "tocsin.dev/partition": str(index)}.items() <= template["metadata"][
            "labels"
        ].items()
        assert budget["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow"
        assert budget["spec"]["selector"] == deployment["spec"]["selector"]
        assert deployment["spec"]["selector"]["matchLabels"]["tocsin.dev/partition"] == str(index)


@pytest.mark.parametrize("document", [sensor(), sensor(replicas=2, suspend=True), managed_bus(replicas=1)])
def test_no_budget_where_no_pod_can_be_spared(document):
    assert of_kind(objects(document), "PodDisruptionBudget") == []


def test_a_template_adds_to_the_pod_but_cannot_unlabel_it():
    template = {
        "metadata": {"labels": {"team": "a", "sensor-name": "other"}},
        "nodeSelector": {"disk": "ssd"},
        "securityContext": {"runAsUser": 7},
        "imagePullSecrets": [{"name": "theirs"}, {"name": "ours"}],
        "volumes": [{"name": "scratch", "emptyDir": {}}],
        "container": {"env": [{"name": "A", "value": "1"}], "volumeMounts": [{"name": "scratch", "mountPath": "/tmp"}]},
    }
    made = pod(sensor(template=template), settings=Settings("tocsin:1", image_pull_secrets=("ours",)))
    spec, labels = made["spec"], made["metadata"]["labels"]
    assert (labels["team"], labels["sensor-name"], spec["nodeSelector"]) == ("a", "ci", {"disk": "ssd"})
    assert {"runAsUser": 7, "runAsNonRoot": True}.items() <= spec["securityContext"].items()
    assert spec["imagePullSecrets"] == [{"name": "ours"}, {"name": "theirs"}]
    assert spec["containers"][0]["env"] == [{"name": "A", "value": "1"}]
    assert [mount["name"] for mount in spec["containers"][0]["volumeMounts"] if mount["mountPath"] == "/tmp"] == [
        "scratch"
    ]


def test_only_pods_that_listen_wait_before_they_stop():
    assert "preStop" in pod(webhook_source())["spec"]["containers"][0]["lifecycle"]
    assert "lifecycle" not in pod(sensor())["spec"]["containers"][0]


@pytest.mark.parametrize(
    ("version", "settings", "image"),
    [("2.10.29", SETTINGS, "nats:2.10.29"), ("anything", Settings("tocsin:1", bus_image="mine:1"), "mine:1")],
)
def test_the_bus_image(version, settings, image):
    assert pod(managed_bus(version=version), settings=settings)["spec"]["containers"][0]["image"] == image


def test_a_new_operator_restarts_no_bus_server(monkeypatch):
    before = pod(managed_bus())
    monkeypatch.setattr("tocsin.controller.names.__version__", "9.9.9")
    assert pod(managed_bus(), settings=Settings("tocsin:9.9.9")) == before


@pytest.mark.parametrize(
    ("persistence", "most"), [({"volumeSize": "10Gi"}, 6 * 2**30), (None, 2**30)], ids=["volume", "node's disk"]
)
def test_events_are_capped(persistence, most):
    model, owner = parsed(managed_bus(persistence=persistence))
    assert bus_objects.address_of(model.spec.managed, BusNames(owner.key)).stream_config["max_bytes"] == most


def test_no_credential_is_outside_a_secret_and_clients_get_no_key():
    children = objects(managed_bus())
    assert "password" not in json.dumps([child for child in children if child["kind"] != "Secret"])
    assert set(bus_objects.client_data(CREDENTIALS)) == {"client-auth", "ca.crt"}
    assert "ca.key" not in json.dumps(pod(managed_bus()))


@pytest.mark.parametrize(("before", "after"), [(1, 3), (3, 1), (5, 3)])
def test_a_bus_grows_only_from_a_cluster(before, after):
    def change(old, new):
        bus_objects.check_change(
            parsed(managed_bus(replicas=new))[0].spec.managed, one(objects(managed_bus(replicas=old)), "StatefulSet")
        )

    change(3, 5)
    with pytest.raises(Blocked, match=f"from {before} to {after}"):
        change(before, after)


@pytest.mark.parametrize(
    ("persistence", "saying"),
    [
        ({"volumeSize": "2Gi"}, "delete statefulset"),
        (None, "added or removed"),
        ({"volumeSize": "512Mi"}, "cannot shrink"),
        ({"volumeSize": "2Gi", "storageClassName": "fast"}, "change class"),
    ],
)
def test_only_larger_volumes_get_the_advice_to_delete_the_stateful_set(persistence, saying):
    bus = parsed(managed_bus(persistence=persistence))[0].spec.managed
    with pytest.raises(Blocked, match=saying) as refusal:
        bus_objects.check_change(bus, one(objects(managed_bus()), "StatefulSet"))
    assert ("delete statefulset" in str(refusal.value)) == (persistence == {"volumeSize": "2Gi"})


@pytest.mark.parametrize(
    ("kind", "given", "memory"),
    [
        ("Sensor", {"requests": {"cpu": "1"}}, "56Mi"),
        ("EventSource", {"requests": {"cpu": "1"}}, "64Mi"),
        ("SensorPool", {"requests": {"cpu": "1"}, "limits": {"memory": "1Gi"}}, "128Mi"),
        ("SensorPool", {"requests": {"cpu": "1"}, "limits": {"memory": "100Mi"}}, "100Mi"),
        ("SensorPool", {"requests": {"memory": "32Mi"}}, "32Mi"),
        ("Sensor", {}, None),
    ],
)
def test_each_kind_of_pod_requests_its_own_memory_unless_the_chart_says(kind, given, memory):
    pod = pod_spec(Owner(Key(kind, "n", "x"), "uid"), [], {}, [], {}, Settings("i", pod_resources=given))
    assert pod["containers"][0]["resources"].get("requests", {}).get("memory") == memory


def test_the_operators_variables_reach_a_pod_unless_its_template_sets_them():
    theirs = {"container": {"env": [{"name": "B", "value": "theirs"}]}}
    pod = pod_spec(
        Owner(Key("Sensor", "n", "x"), "uid"), [], {}, [], theirs, Settings("i", pod_env={"A": "a", "B": "b"})
    )
    assert pod["containers"][0]["env"] == [{"name": "A", "value": "a"}, {"name": "B", "value": "theirs"}]
