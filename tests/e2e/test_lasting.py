"""State outlasts its Sensor and its bus, by the procedures of docs/lasting-state.md and docs/operations.md."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.e2e.live import until
from tests.support.resources import conditions_of, dependency, managed_bus, resource, sensor, webhook_source
from tests.support.servers import program
from tests.support.tocsin import TOCSIN

pytestmark = pytest.mark.timeout(1500)


class Shop:
    """A webhook, and a Sensor of the same name that pairs `a` with `b` for each key. Its buses have one server."""

    def __init__(self, space, peer, name):
        self.space, self.peer, self.name = space, peer, name
        self.sensor, self.source = f"sensors/{name}", f"eventsources/{name}"
        self._made = set()

    def apply(self, *documents):
        plurals = {"EventBus": "eventbus", "EventSource": "eventsources", "Sensor": "sensors"}
        names = [f"{plurals[each['kind']]}/{each['metadata']['name']}" for each in documents]
        self._made.update(names)
        self.space.apply(*documents)
        self.space.wait_ready(*names)

    def add_bus(self, name, **persistence):
        self.apply(managed_bus(name, replicas=1, persistence={"volumeSize": "1Gi", **persistence}))

    def add_source(self, bus):
        self.apply(webhook_source(self.name, eventBusName=bus))

    def add_sensor(self, bus, **spec):
        """A pair makes one call that succeeds, and one that fails and is kept."""
        triggers = [
            {"template": {"name": name, "conditions": "a && b", "http": {"url": url, "payloadFrom": "a"}}}
            for name, url in [("pair", self.peer.url(self.name)), ("fails", self.peer.url("lasting", 500))]
        ]
        needs = [dependency(event, self.name, key="data.body.key") for event in "ab"]
        self.apply(sensor(self.name, eventBusName=bus, dependencies=needs, triggers=triggers, **spec))

    def send(self, event, *keys):
        self.peer.send(event, *({"key": key} for key in keys), source=self.name)

    def wait_paired(self, *keys):
        """Those keys and no others, each under one ID."""
        until(lambda: len({call["id"] for call in self.peer.calls(self.name)}) >= len(keys), f"the calls for {keys}")
        pairs = {(call["body"]["body"]["key"], call["id"]) for call in self.peer.calls(self.name)}
        assert sorted(key for key, _ in pairs) == sorted(keys)
        until(lambda: self.space.get(self.sensor)["status"].get("failed") == len(keys), "as many kept firings")

    def hold(self, *keys):
        """The key `first` pairs after them, which shows that they were read."""
        self.send("a", *keys, "first")
        self.send("b", "first")
        self.wait_paired("first")

    def suspend(self, *resources):
        for each in resources:
            self.space.edit(each, suspend=True)
            self.space.wait_for_reason(each, "Suspended")

    def delete_sensor(self):
        self.space.delete(self.sensor)
        self.wait_gone("pods", f"sensor-name={self.name}")

    def wait_gone(self, kinds, labels):
        until(lambda: not self.space.get(kinds, f"--selector={labels}")["items"], f"the {kinds} with {labels} to go")

    def tocsin(self, *arguments, status=0):
        env = os.environ | {"PATH": f"{Path(program('kubectl')).parent}{os.pathsep}{os.environ['PATH']}"}
        command = [*TOCSIN, *map(str, arguments), "-n", self.space.name]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, env=env)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr * bool(status)

    def losses(self, *resources):
        return [loss for each in resources for loss in self.space.get(each)["status"].get("losses", [])]

    def remove(self):
        names = (name.replace("/", ".tocsin.dev/") for name in self._made)
        self.space.kubectl("delete", "--ignore-not-found", *names)


@pytest.fixture
def open_shop(request, space, peer):
    def open_shop(name):
        shop = Shop(space, peer, name)
        request.addfinalizer(shop.remove)
        return shop

    return open_shop


def test_a_sensor_that_is_deleted_and_applied_again_carries_on_by_its_id(space, open_shop):
    shop = open_shop("again")
    shop.add_bus("again")
    shop.add_source("again")
    shop.add_sensor("again", state={"id": "pairs"})
    shop.hold("in-the-gap", "later", "forgotten")

    shop.delete_sensor()
    shop.send("b", "in-the-gap")
    shop.add_sensor("again", state={"id": "pairs"})
    shop.send("b", "later")
    shop.wait_paired("first", "in-the-gap", "later")

    def hints():
        return [each["message"] for each in space.get("events", "--field-selector=reason=StateLeftBehind")["items"]]

    shop.delete_sensor()
    shop.add_sensor("again")
    until(lambda: any("set spec.state.id: pairs" in hint for hint in hints()), "the Event that names the id")
    shop.add_sensor("again", state={"id": "pairs"})
    shop.send("b", "forgotten")
    shop.wait_paired("first", "in-the-gap", "later", "forgotten")
    assert shop.losses(shop.sensor) == []


def test_a_retained_bus_comes_back_with_its_events_and_state(space, open_shop):
    shop = open_shop("retained")
    shop.add_bus("retained", retain=True)
    shop.add_source("retained")
    shop.add_sensor("retained")
    shop.hold("unread", "later")
    shop.suspend(shop.sensor)
    shop.send("b", "unread")
    shop.suspend(shop.source)

    space.delete("eventbus/retained")
    shop.wait_gone("pods,statefulsets", "eventbus-name=retained")
    shop.add_bus("retained")
    for each in (shop.sensor, shop.source):
        space.edit(each, suspend=False)
    space.wait_ready(shop.sensor, shop.source)
    shop.send("b", "later")
    shop.wait_paired("first", "unread", "later")
    assert shop.losses(shop.sensor) == []

    # The second bus does not retain them.
    space.delete("eventbus/retained")
    shop.wait_gone("persistentvolumeclaims,secrets", "eventbus-name=retained")


def test_moving_to_another_bus_keeps_all_state(space, open_shop, tmp_path):
    shop, file, clock = open_shop("moved"), tmp_path / "move.backup", "eventsources/moved-clock"
    shop.add_bus("old")
    shop.add_source("old")
    shop.apply(resource("EventSource", "moved-clock", {"eventBusName": "old", "calendar": {"t": {"interval": "1s"}}}))
    shop.add_sensor("old", partitions=2)
    shop.hold("meanwhile", "later")

    shop.add_bus("new")
    before = space.pods("eventsource-name=moved")
    shop.add_source("new")
    space.wait_replaced("eventsource-name=moved", before)
    shop.send("b", "meanwhile")
    shop.suspend(clock)
    until(lambda: space.get(shop.sensor)["status"].get("lag") == 0, "the Sensor to catch up")
    shop.suspend(shop.sensor)
    assert "1 Sensor and 1 EventSource" in shop.tocsin("backup", file, "--event-bus", "old")
    assert "sensor/moved" in shop.tocsin("restore", file, "--event-bus", "new")
    shop.delete_sensor()
    shop.add_sensor("new", partitions=2)
    space.edit(clock, eventBusName="new", suspend=False)
    space.wait_ready(clock)
    space.delete("eventbus/old")

    shop.send("b", "later")
    shop.wait_paired("first", "meanwhile", "later")
    logged = shop.tocsin("firings", "sensor/moved", "--trigger", "pair", "-o", "jsonl").splitlines()
    assert sorted(json.loads(line)["key"] for line in logged) == ["first", "later", "meanwhile"]
    assert shop.losses(shop.sensor, clock) == []
    assert "Degraded" not in conditions_of(space.get(clock))
    assert "never overwritten" in shop.tocsin("restore", file, "--event-bus", "new", status=1)


def test_a_backup_of_a_running_sensor_makes_up_for_a_lost_bus(space, open_shop, tmp_path):
    shop, file = open_shop("lost"), tmp_path / "nightly.backup"
    shop.add_bus("lost")
    shop.add_source("lost")
    shop.add_sensor("lost")
    shop.hold("later")
    shop.tocsin("backup", file, "--event-bus", "lost")

    shop.suspend(shop.sensor, shop.source)
    space.delete("eventbus/lost")
    shop.wait_gone("pods,persistentvolumeclaims,secrets", "eventbus-name=lost")
    shop.add_bus("lost")
    shop.tocsin("restore", file, "--event-bus", "lost")
    space.edit(shop.sensor, suspend=False)
    space.edit(shop.source, suspend=False)
    space.wait_ready(shop.sensor, shop.source)

    shop.send("b", "later")
    shop.wait_paired("first", "later")
    assert shop.losses(shop.sensor) == []
