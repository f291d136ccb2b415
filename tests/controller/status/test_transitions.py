"""The edits that the API server refuses, since they would lose data."""

import pytest

from tests.support.resources import resource, sensor


def jetstream(**fields):
    return {"jetstream": {"version": "latest", **fields}}


def native(**fields):
    return {"nats": {"native": fields}}


EXTERNAL = {"jetstreamExotic": {"url": "nats://nats.example:4222"}}


def refusal(space, before, spec):
    space.create(before)
    kind, name = before["kind"], before["metadata"]["name"]
    reply = space.cluster.api.put(space.path(kind, name), json=space.get(kind, name) | {"spec": spec})
    return None if reply.is_success else reply.json()["message"]


@pytest.mark.parametrize(
    ("before", "after", "saying"),
    [
        (jetstream(), jetstream(replicas=3), None),
        (jetstream(), jetstream(replicas=5), None),
        (jetstream(replicas=1), jetstream(replicas=1, settings="#"), None),
        (jetstream(persistence={}), jetstream(persistence={"volumeSize": "30Gi"}), None),
        (native(replicas=1), native(), None),
        (native(replicas=1, persistence={}), jetstream(persistence={}), None),
        (EXTERNAL, jetstream(replicas=1, persistence={}), None),
        (jetstream(persistence={}), EXTERNAL, None),
        (jetstream(), jetstream(replicas=1), "cannot go down"),
        (jetstream(replicas=5), jetstream(), "cannot go down"),
        (jetstream(replicas=1), jetstream(), "up from 1"),
        (jetstream(replicas=1), native(replicas=1), "up from 1"),
        (native(replicas=5), native(), "cannot go down"),
        (jetstream(), jetstream(persistence={}), "added or removed"),
        (jetstream(persistence={}), jetstream(), "added or removed"),
        (native(persistence={}), jetstream(), "added or removed"),
    ],
)
def test_a_bus_keeps_its_servers_and_volumes(space, before, after, saying):
    message = refusal(space, resource("EventBus", "default", before), after)
    assert saying in message if saying else message is None


@pytest.mark.parametrize(
    ("before", "after", "allowed"),
    [(None, "default", True), ("", None, True), ("b", "b", True), (None, "b", False), ("b", None, False)],
)
def test_a_sensor_keeps_its_bus(space, before, after, allowed):
    old, new = (sensor() if name is None else sensor(eventBusName=name) for name in (before, after))
    message = refusal(space, old, new["spec"] | {"replicas": 2})
    assert message is None if allowed else "make a new Sensor" in message
