"""Tocsin with real pods. The tests share one bus and EventSource, and the last deletes them."""

import json
import time

import pytest

from tests.e2e.live import until
from tests.support.resources import conditions_of, dependency, resource, sensor

pytestmark = pytest.mark.timeout(1500)

BUS_PODS, SOURCE_PODS = "eventbus-name=default", "eventsource-name=hooks"


def call(name, url, conditions=None, **payload):
    """A trigger that posts the payload, each item of which is DEPENDENCY:PATH."""
    sources = {dest: source.split(":") for dest, source in payload.items()}
    items = [
        {"dest": dest, "src": {"dependencyName": name, "dataKey": path, "useRawData": True}}
        for dest, (name, path) in sources.items()
    ]
    template = {"name": name, "http": {"url": url, "method": "POST", "payload": items}}
    return {"template": template | ({"conditions": conditions} if conditions else {})}


@pytest.fixture
def run(space, peer):
    """Applies Sensors, waits until they are Ready, and deletes them after the test."""
    names = set()

    def run(*sensors):
        space.apply(*sensors)
        names.update(f"sensors/{each['metadata']['name']}" for each in sensors)
        space.wait_ready(*names)

    yield run
    space.delete(*names)


@pytest.fixture
def load(request, space, peer, run):
    """Steady traffic through the Sensor `load`. Its `finish` checks that every accepted event fired, under one ID."""

    class Load:
        name = request.node.name

        def sensor(self, **spec):
            trigger = call("forward", peer.url(self.name), n="load:body.n") | {"retryStrategy": {"steps": 20}}
            # A Sensor starts from the whole second in which it was made, which may hold the last test's last event.
            own = {"data": [{"path": "body.of", "type": "string", "value": [self.name]}]}
            return sensor("load", dependencies=[dependency("load", filters=own)], triggers=[trigger], **spec)

        def flows(self):
            peer.wait_flowing(self.name)

        def finish(self):
            self.flows()
            tally = peer.stop_load(self.name)
            wanted = set(range(tally["accepted"]))
            until(lambda: {call["body"]["n"] for call in peer.calls(self.name)} >= wanted, "every event's call")
            calls = peer.calls(self.name)
            assert sorted(n for n, _ in {(call["body"]["n"], call["id"]) for call in calls}) == sorted(wanted)
            print(f"{len(wanted)} accepted, {len(calls) - len(wanted)} repeated calls, refusals: {tally['refusals']}")
            return tally["refusals"]

    load = Load()
    run(load.sensor())
    peer.start_load(load.name)
    yield load
    peer.stop_load(load.name)


def test_helm_test_passes(peer, release):
    assert "Succeeded" in release.helm("test", "tocsin").stdout


def test_ten_a_and_one_b_give_one_call_and_a_failing_endpoint_gives_retries_and_a_dead_letter(space, peer, run):
    dead_letter = call("dead", peer.url("dead"), n="fail:body.n", attempts="$failure:attempts") | {"atLeastOnce": True}
    delivery = {"atLeastOnce": True, "retryStrategy": {"steps": 3, "duration": "100ms"}, "dlqTrigger": dead_letter}
    triggers = [
        call("both", peer.url("both"), "a && b", a="a:body.name", b="b:body.name"),
        call("failing", peer.url("failing", 500), "fail", n="fail:body.n") | delivery,
        call("kept", peer.url("kept", 500), "fail", n="fail:body.n"),
    ]
    run(sensor(dependencies=[dependency(event) for event in ("a", "b", "fail")], triggers=triggers))

    peer.send("a", *({"name": f"a{n}"} for n in range(1, 11)))
    peer.send("b", {"name": "b1"})
    peer.send("fail", {"n": 7})

    assert [each["body"] for each in peer.wait_for_calls("dead", 1)] == [{"n": 7, "attempts": 3}]
    attempts = peer.calls("failing")
    assert (len(attempts), len({each["id"] for each in attempts})) == (3, 1)
    until(lambda: space.get("sensors/ci")["status"].get("failed") == 1, "the failed firing to show in the status")
    assert [each["body"] for each in peer.calls("both")] == [{"a": "a10", "b": "b1"}]


def test_nothing_is_lost_when_the_sensors_pod_and_a_bus_pod_are_deleted_and_an_edit_rolls_out(space, load, run):
    space.kubectl("delete", "pod", "--selector=sensor-name=load", "--grace-period=0", "--force")
    load.flows()

    streams = json.loads(space.from_pod("eventbus-default-js-0", 8222, "/jsz?streams=true"))["account_details"][0]
    (leader,) = (each["cluster"]["leader"] for each in streams["stream_detail"] if each["name"] == "default")
    space.kubectl("delete", "pod", leader)
    load.flows()

    run(load.sensor(replicas=2, loggingFields={"edit": "1"}))
    space.wait_ready("eventbus/default")
    load.finish()


def test_a_webhook_rollout_and_a_chart_upgrade_drop_no_request(home, space, release, load):
    sources = space.pods(SOURCE_PODS)
    space.edit("eventsources/hooks", template={"metadata": {"labels": {"edit": "1"}}})
    space.wait_replaced(SOURCE_PODS, sources)

    rolled = [(home, "app.kubernetes.io/component=operator"), (space, SOURCE_PODS), (space, "sensor-name=load")]
    before, servers = [place.pods(labels) for place, labels in rolled], space.pods(BUS_PODS)
    release.upgrade(pods={"resources": {"requests": {"cpu": "40m", "memory": "96Mi"}}})
    for (place, labels), pods in zip(rolled, before, strict=True):
        place.wait_replaced(labels, pods)
    space.wait_ready("eventsources/hooks", "sensors/load")

    assert load.finish() == {}
    assert space.pods(BUS_PODS) == servers


def test_a_renewed_certificate_restarts_the_servers_in_turn_and_nothing_is_lost(space, load):
    servers, clients = space.pods(BUS_PODS), space.pods("app.kubernetes.io/component in (sensor,eventsource)")
    space.kubectl("patch", "secret/eventbus-default-js-server", "-p", '{"data": {"tls.crt": null}}')
    space.wait_replaced(BUS_PODS, servers)
    space.wait_ready("eventbus/default")
    assert set(load.finish()) <= {"503"}
    assert space.pods("app.kubernetes.io/component in (sensor,eventsource)") == clients


def test_stream_config_is_updated_in_place(space, peer):
    servers = space.pods(BUS_PODS)
    space.edit("eventbus/default", jetstream={"streamConfig": "maxMsgs: 123456"})
    space.wait_ready("eventbus/default")
    assert "123456" in space.from_pod("eventbus-default-js-0", 8222, "/jsz?streams=true&config=true")
    assert space.pods(BUS_PODS) == servers
    space.wait_ready("eventsources/hooks")


def test_partitions_fire_as_one_does(space, peer, run):
    def keyed(name, partitions):
        pairs = [
            dependency(
                "keyed",
                key="data.body.key",
                filters={"data": [{"path": "body.half", "type": "string", "value": [half]}]},
            )
            | {"name": half}
            for half in ("left", "right")
        ]
        trigger = call(
            "pair", peer.url(name), "left && right", key="left:body.key", left="left:body.n", right="right:body.n"
        )
        return sensor(name, dependencies=pairs, triggers=[trigger], partitions=partitions)

    run(keyed("whole", 1), keyed("split", 3))
    peer.send(
        "keyed", *({"key": f"k{n % 30}", "half": "right" if n // 30 % 3 == 2 else "left", "n": n} for n in range(180))
    )

    whole, split = ([each["body"] for each in peer.wait_for_calls(name, 60)] for name in ("whole", "split"))
    wanted = [{"key": f"k{n % 30}", "left": n - 30, "right": n} for n in range(180) if n // 30 % 3 == 2]
    assert sorted(split, key=lambda body: body["right"]) == sorted(whole, key=lambda body: body["right"]) == wanted
    reports = [
        json.loads(space.from_pod(pod, 7777, "/status"))["resources"][0] for pod in space.pods("sensor-name=split")
    ]
    assert sorted(report["partition"] for report in reports if report["fired"]) == [0, 1, 2]
    assert conditions_of(space.get("sensors/split"))["Ready"]["message"] == "3 pods are ready"


def test_an_invalid_edit_leaves_the_pod_working_and_a_suspended_sensor_keeps_its_place(space, peer, run):
    def later(conditions="later", **spec):
        trigger = call("later", peer.url("later"), conditions, n="later:body.n")
        return sensor("later", dependencies=[dependency("later")], triggers=[trigger], **spec)

    run(later())
    space.apply(later("later && nobody"))
    assert "spec.triggers[0].template.conditions" in space.wait_for_reason("sensors/later", "InvalidSpec")["message"]
    peer.send("later", {"n": 1})
    peer.wait_for_calls("later", 1)

    space.apply(later(suspend=True))
    space.wait_for_reason("sensors/later", "Suspended")
    assert space.pods("sensor-name=later") == {}
    peer.send("later", {"n": 2})
    run(later())
    assert [each["body"]["n"] for each in peer.wait_for_calls("later", 2)] == [1, 2]


def test_a_rotated_secret_takes_effect_in_the_running_pod(space, peer, run):
    def token(value):
        return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "token"}, "stringData": {"token": value}}

    def token_in_use():
        count = len(peer.calls("secret"))
        peer.send("secret", {"n": count})
        return peer.wait_for_calls("secret", count + 1)[-1]["token"]

    trigger = call("secret", peer.url("secret"), n="secret:body.n")
    header = {"name": "X-Token", "valueFrom": {"secretKeyRef": {"name": "token", "key": "token"}}}
    trigger["template"]["http"]["secureHeaders"] = [header]
    space.apply(token("old"))
    run(sensor("secret", dependencies=[dependency("secret")], triggers=[trigger]))
    pods = space.pods("sensor-name=secret")
    assert token_in_use() == "old"

    space.apply(token("new"))
    # Any change to a pod makes the kubelet refresh its mounts now, and not in a minute or so.
    space.kubectl("annotate", "pod", *pods, "nudge=1")
    until(lambda: token_in_use() == "new", "the new token")
    assert space.pods("sensor-name=secret") == pods


def test_pods_use_the_api_as_the_account_that_they_are_given(space, peer, run):
    space.kubectl("create", "serviceaccount", "copier")
    space.kubectl("create", "role", "copier", "--verb=list,watch,create", "--resource=configmaps")
    space.kubectl("create", "rolebinding", "copier", "--role=copier", f"--serviceaccount={space.name}:copier")
    template = {"serviceAccountName": "copier"}
    watch = {"namespace": space.name, "version": "v1", "resource": "configmaps", "eventTypes": ["ADD"]}
    watch["filter"] = {"labels": [{"key": "copy", "value": "me"}]}
    space.apply(resource("EventSource", "maps", {"resource": {"added": watch}, "template": template}))
    copy = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "copy"}, "data": {"of": ""}}
    name = {"src": {"dependencyName": "added", "dataKey": "body.metadata.name"}, "dest": "data.of"}
    action = {"name": "copy", "k8s": {"operation": "create", "source": {"resource": copy}, "parameters": [name]}}
    run(
        sensor("copier", dependencies=[dependency("added", "maps")], triggers=[{"template": action}], template=template)
    )
    space.wait_ready("eventsources/maps")

    space.apply(copy | {"metadata": {"name": "original", "labels": {"copy": "me"}}})
    until(lambda: space.kubectl("get", "configmap/copy", "--ignore-not-found"), "the copy")
    assert space.get("configmap/copy")["data"] == {"of": "original"}
    space.delete("eventsources/maps")


def test_a_listener_that_cannot_work_is_not_ready_and_says_why(space, peer):
    # Nothing in its pod listens there.
    entry = {"url": "nats://127.0.0.1:4222", "subject": "orders", "connectionBackoff": {"steps": 1}}
    space.apply(resource("EventSource", "deaf", {"nats": {"orders": entry}}))
    assert "orders" in space.wait_for_reason("eventsources/deaf", "ListenerFailing")["message"]
    space.delete("eventsources/deaf")


def test_deleting_leaves_nothing(space, peer):
    def stored():
        return space.from_pod("eventbus-default-js-0", 8222, "/jsz?streams=true")

    gone = sensor("gone")
    # State with no id is kept for an hour.
    gone["spec"]["state"] = {"id": "gone", "retain": "1m"}
    space.apply(gone)
    space.wait_ready("sensors/gone")
    assert "_gone_" in stored()
    space.delete("sensors/gone")
    time.sleep(60)
    until(lambda: "_gone_" not in stored(), "the journal to be swept up")

    space.delete("eventbus/default", "eventsources/hooks")
    kinds = "all,configmaps,secrets,persistentvolumeclaims,poddisruptionbudgets"
    until(lambda: not space.get(kinds, "--selector=app.kubernetes.io/name=tocsin")["items"], "everything to go")
