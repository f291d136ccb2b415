"""EventBuses on a real API server."""

import base64

import pytest

from tests.support.resources import conditions_of, external_bus, managed_bus, resource
from tests.support.waiting import wait_until

SERVERS = "eventbus-default-js"
SECRETS = [f"{SERVERS}-{name}" for name in ("root", "server", "client-auth")]


@pytest.fixture(scope="module", autouse=True)
def operator(cluster):
    with cluster.operator("--resync=3") as operator:
        yield operator


@pytest.fixture
def bus(space):
    space.create(managed_bus())
    space.wait_for_reason("EventBus", "default", "Progressing")
    yield
    # Otherwise each would be looked at for the rest of the module.
    space.cluster.api.delete(space.path("EventBus", "default"))


def pod_template(space):
    return space.get("StatefulSet", SERVERS)["spec"]["template"]


def test_a_bus_is_ready_once_its_servers_are(space, kubelet, bus):
    *first, last = kubelet.new_pods("default", 3)
    for pod in first:
        kubelet.run_silently(pod)
    space.wait_for_reason("EventBus", "default", "Progressing", "2 of 3 pods are ready")
    kubelet.run_silently(last)

    found = space.wait_for_reason("EventBus", "default", "Running")
    assert found["status"]["config"]["jetstream"]["url"] == f"nats://{SERVERS}-svc.{space.name}.svc:4222"
    assert conditions_of(found)["Degraded"]["reason"] == "BusNotChecked"
    assert space.get("PodDisruptionBudget", SERVERS)["spec"]["maxUnavailable"] == 1


@pytest.mark.parametrize("name", SECRETS)
def test_a_deleted_secret_comes_back_with_the_same_password_and_ca(space, bus, name):
    before = space.get("Secret", name)["data"]
    space.delete("Secret", name)
    after = space.wait_for("Secret", name)["data"]
    assert {key for key in before if before[key] != after[key]} <= {"tls.crt", "tls.key"}


def test_with_both_copies_gone_nothing_is_made_anew_until_a_person_says_so(space, bus):
    before = space.get("Secret", SECRETS[2])["data"]
    # An invalid spec keeps the operator from restoring the first while the second goes.
    space.edit("EventBus", "default", jetstream={"streamConfig": "maxAge: soon"})
    space.wait_for_reason("EventBus", "default", "InvalidSpec")
    space.kubectl("delete", "secret", *SECRETS[:2])
    space.edit("EventBus", "default", jetstream={"streamConfig": None})
    space.wait_for_reason("EventBus", "default", "CredentialsLost")
    assert space.get("Secret", SECRETS[2])["data"] == before

    space.delete("StatefulSet", SERVERS)
    space.wait_for("Secret", SECRETS[2], lambda found: found["data"] != before)


def test_a_new_password_in_the_root_secret_reaches_servers_and_clients(space, bus):
    before = pod_template(space)
    space.cluster.patch(space.path("Secret", SECRETS[0]), {"stringData": {"password": "a new one"}})
    wait_until(lambda: pod_template(space) != before)
    assert b"a new one" in base64.b64decode(space.get("Secret", SECRETS[1])["data"]["auth.conf"])
    assert b"a new one" in base64.b64decode(space.get("Secret", SECRETS[2])["data"]["client-auth"])


def test_stream_config_restarts_no_server_but_settings_do(space, bus):
    before = pod_template(space)
    space.edit("EventBus", "default", jetstream={"streamConfig": "maxMsgs: 77"})
    found = space.wait_for_reason("EventBus", "default", "Progressing")
    assert found["status"]["config"]["jetstream"]["streamConfig"]["max_msgs"] == 77
    assert pod_template(space) == before

    space.edit("EventBus", "default", jetstream={"settings": "max_memory_store: 1MB"})
    wait_until(lambda: pod_template(space) != before)


@pytest.mark.parametrize(
    ("change", "reason", "saying"),
    [
        ({"persistence": {"volumeSize": "2Gi"}}, "ImmutableField", "--cascade=orphan"),
        ({"version": "1.0"}, "UnknownVersion", "2.10.29"),
    ],
)
def test_an_edit_that_cannot_be_made_stalls_and_users_keep_the_address(space, bus, change, reason, saying):
    before = space.get("StatefulSet", SERVERS)["spec"]
    space.edit("EventBus", "default", jetstream=change)
    found = space.wait_for_reason("EventBus", "default", reason, saying)
    assert "Stalled" in conditions_of(found)
    assert found["status"]["config"]["jetstream"]["url"]
    assert space.get("StatefulSet", SERVERS)["spec"] == before


def test_volumes_outlive_the_stateful_set_and_go_with_the_bus(space, kubelet, bus):
    def claims():
        return {claim["metadata"]["uid"] for claim in listed() if "deletionTimestamp" not in claim["metadata"]}

    def listed():
        return space.cluster.get(f"/api/v1/namespaces/{space.name}/persistentvolumeclaims")["items"]

    kubelet.new_pods("default", 3)
    before, uid = claims(), space.get("StatefulSet", SERVERS)["metadata"]["uid"]
    space.delete("StatefulSet", SERVERS)
    space.wait_for("StatefulSet", SERVERS, lambda found: found["metadata"]["uid"] != uid)
    assert len(before) == 3
    assert claims() == before

    space.delete("EventBus", "default")
    kinds = ("ConfigMap", "Pod", "PodDisruptionBudget", "Secret", "Service", "StatefulSet")
    wait_until(lambda: not claims() and not any(map(space.names, kinds)))


def test_retained_volumes_and_credentials_go_to_the_next_bus_of_that_name(space, kubelet, bus):
    def owners():
        claims = space.cluster.get(f"/api/v1/namespaces/{space.name}/persistentvolumeclaims")["items"]
        kept = [each["metadata"] for each in (*claims, *space.list("Secret"))]
        return {each["uid"]: len(each.get("ownerReferences", [])) for each in kept if "deletionTimestamp" not in each}

    kubelet.new_pods("default", 3)
    before, password = owners(), space.get("Secret", SECRETS[0])["data"]
    assert list(before.values()) == [1] * 6
    space.edit("EventBus", "default", jetstream={"persistence": {"retain": True}})
    wait_until(lambda: owners() == dict.fromkeys(before, 0))
    space.delete("EventBus", "default")
    wait_until(lambda: not space.names("StatefulSet"))

    space.create(managed_bus(replicas=1))
    space.wait_for_reason("EventBus", "default", "ImmutableField", "volumes of 3 servers")
    space.delete("EventBus", "default")
    space.create(managed_bus())
    wait_until(lambda: owners() == before)
    assert space.get("Secret", SECRETS[0])["data"] == password


def test_new_settings_do_not_reach_a_server_that_runs_with_the_old(space, kubelet, bus):
    for pod in kubelet.new_pods("default", 3):
        kubelet.run_silently(pod)
    space.wait_for_reason("EventBus", "default", "Running")
    (old,) = space.list("ConfigMap")
    space.edit("EventBus", "default", jetstream={"settings": "max_memory_store: 1MB"})
    space.wait_for_reason("EventBus", "default", "Progressing", "1 of 3 pods are up to date")
    assert space.get("ConfigMap", old["metadata"]["name"])["data"] == old["data"]

    for _ in range(3):
        kubelet.run_silently(*kubelet.new_pods("default"))
    wait_until(lambda: ["1MB" in config["data"]["nats.conf"] for config in space.list("ConfigMap")] == [True])


def test_a_bus_made_again_takes_over_its_orphaned_servers_and_owns_their_next_claims(space, kubelet, bus):
    before = {pod["metadata"]["uid"] for pod in kubelet.new_pods("default", 3)}
    password = space.get("Secret", SECRETS[0])["data"]
    space.kubectl("delete", "eventbus/default", "--cascade=orphan")
    space.create(managed_bus(replicas=1))
    space.wait_for_reason("EventBus", "default", "ImmutableField", "from 3 to 1")

    space.kubectl("delete", "eventbus/default", "--cascade=orphan")
    space.create(managed_bus())
    uid = space.wait_for_reason("EventBus", "default", "Progressing", "pods are")["metadata"]["uid"]
    (claim,) = space.get("StatefulSet", SERVERS)["spec"]["volumeClaimTemplates"]
    assert claim["metadata"]["ownerReferences"][0]["uid"] == uid
    assert space.get("Secret", SECRETS[0])["data"] == password
    # They roll one at a time.
    assert len(before & {pod["metadata"]["uid"] for pod in space.list("Pod")}) >= 2


def test_a_native_nats_bus_runs_as_jetstream_with_warnings(space):
    space.create(resource("EventBus", "default", {"nats": {"native": {}}}))
    warnings = conditions_of(space.wait_for_reason("EventBus", "default", "Progressing"))["Degraded"]["message"]
    assert "runs as JetStream" in warnings
    assert "without persistence" in warnings
    assert space.get("StatefulSet", SERVERS)["spec"]["replicas"] == 3


def test_an_external_bus_makes_nothing_and_needs_its_secret(space):
    space.create(external_bus(accessSecret={"name": "nats", "key": "login"}))
    space.wait_for_reason("EventBus", "default", "SecretNotFound")
    space.kubectl("create", "secret", "generic", "nats", "--from-literal=login=token: t")
    space.wait_for_reason("EventBus", "default", "External")
    assert space.names("StatefulSet") == space.names("Secret") == []
