"""What is taken away from under a resource shows in its status."""

import pytest

from tests.e2e.live import until
from tests.support.resources import conditions_of, dependency, resource, sensor

pytestmark = [pytest.mark.timeout(1500), pytest.mark.usefixtures("peer")]


def test_state_that_went_with_its_bus_is_reported_after_a_suspension(space):
    bus = resource("EventBus", "brief", {"jetstream": {"version": "latest", "replicas": 1}})
    calendar = {"a": {"interval": "1s"}, "b": {"interval": "24h"}}
    ticks = resource("EventSource", "ticks", {"eventBusName": "brief", "calendar": calendar})
    needs = [{"name": name, "eventSourceName": "ticks", "eventName": name} for name in calendar]
    both = ("sensors/holder", "eventsources/ticks")
    space.apply(bus, ticks, sensor("holder", eventBusName="brief", dependencies=needs))
    space.wait_ready(*both)
    assert not any("losses" in space.get(each)["status"] for each in both)

    for each in both:
        space.edit(each, suspend=True)
        space.wait_for_reason(each, "Suspended")
    space.delete("eventbus/brief")
    until(lambda: not space.get("pods,pvc", "--selector=eventbus-name=brief")["items"], "the bus to go")
    space.apply(bus)
    for each in both:
        space.edit(each, suspend=False)
    space.wait_ready(*both)
    pods = space.pods("sensor-name=holder")
    space.kubectl("delete", "pod", *pods)
    space.wait_replaced("sensor-name=holder", pods)
    space.wait_ready(*both)

    assert [conditions_of(space.get(each))["Degraded"]["reason"] for each in both] == ["JournalLost"] * 2
    events = space.get("events", "--field-selector=reason=JournalLost")["items"]
    assert {"holder", "ticks"} <= {event["involvedObject"]["name"] for event in events}
    space.delete(*both, "eventbus/brief")


def test_a_deleted_secret_ends_readiness(space):
    header = {"name": "Token", "valueFrom": {"secretKeyRef": {"name": "brief", "key": "token"}}}
    trigger = {"template": {"name": "call", "http": {"url": "http://peer:8080/", "secureHeaders": [header]}}}
    space.kubectl("create", "secret", "generic", "brief", "--from-literal=token=t")
    space.apply(sensor("needy", dependencies=[dependency("secret")], triggers=[trigger]))
    space.wait_ready("sensors/needy")
    space.kubectl("delete", "secret", "brief")
    assert "no Secret brief" in space.wait_for_reason("sensors/needy", "SecretNotFound")["message"]
    space.delete("sensors/needy")
