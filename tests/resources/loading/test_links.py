"""What `validate` says of how Sensors and EventSources feed each other."""

import pytest
import yaml

from tests.support.commands import dependency, resource, sensor
from tocsin.resources.loading.manifests import load

HOOK = {"port": "12000", "endpoint": "/a"}
SOURCE = resource("EventSource", {"webhook": {"a": HOOK}, "calendar": {"tick": {"interval": "1m"}}}, "src")
CALL = {"template": {"name": "call", "http": {"url": "http://crm.test"}}, "result": {"eventName": "answer"}}


def emit(name, conditions="a"):
    return {
        "template": {"name": name, "conditions": conditions, "emit": {"eventName": name, "payloadFrom": conditions}}
    }


def on(source, event, name="a", **more):
    return dependency(name, eventSourceName=source, eventName=event, **more)


@pytest.fixture
def said(tmp_path):
    def said(*documents):
        (tmp_path / "m.yaml").write_text(yaml.safe_dump_all([SOURCE, *documents]))
        return [str(problem).split(": ", 1)[1] for problem in load([str(tmp_path)]).problems]

    return said


@pytest.mark.parametrize(
    ("reads", "message"),
    [
        (on("maker", "warm"), None),
        (on("maker", "answer", key="data.result.body"), None),
        (on("maker", "wram"), "Sensor maker publishes no event wram: did you mean warm?"),
        (on("makr", "warm"), "EventSource makr is not among the manifests: did you mean maker?"),
        (on("maker", "answer", key="data.body.id"), "a result event has no body: write result.body"),
        (on("maker", "answer", key="data.result.object"), "the result of a http trigger has no object"),
        (on("s*", "*", key="data.body.id"), None),
        (on("s*", "*", key="data.nothing"), "can never match"),
        (on("src", "push-*"), "src/push-* matches no event"),
        (on("maker", "w*"), "no wildcard matches what a Sensor makes, so name maker/warm in full"),
    ],
)
def test_a_dependency_is_checked_against_sensors_and_wildcards_against_sources(said, reads, message):
    found = said(sensor("maker", triggers=[emit("warm"), CALL]), sensor(dependencies=[reads]))
    assert [message in each and each.startswith("warning") for each in found] == ([True] if message else []), found


def test_a_sensor_on_another_bus_is_pointed_out(said):
    (found,) = said(
        sensor("maker", triggers=[emit("warm")]), sensor(dependencies=[on("maker", "warm")], eventBusName="other")
    )
    assert "maker publishes on EventBus default, which this Sensor does not read" in found


def test_offline_commands_hear_only_of_mistakes_about_what_is_there(tmp_path):
    reads = [on("src", "tock"), on("gone", "a", "b"), on("*", "none", "c")]
    (tmp_path / "m.yaml").write_text(yaml.safe_dump_all([SOURCE, sensor(dependencies=reads)]))
    (found,) = load([str(tmp_path)], cross_check=False).problems
    assert "did you mean tick?" in found.message


def test_a_cycle_is_named_once(said):
    rules = [{"name": "r", "from": ["a", "back"], "steps": [{"where": "true"}]}]
    first = sensor("one", dependencies=[on("src", "a"), on("two", "z", "back")], rules=rules, triggers=[emit("x", "r")])
    (found,) = said(first, sensor("two", dependencies=[on("one", "x")], triggers=[emit("z")]))
    assert found.startswith("warning: spec.dependencies[1].eventName: is part of a cycle, two/z -> one/x -> two/z")


def test_reading_ones_own_events_is_no_cycle_unless_they_lead_to_themselves(said):
    reads = [on("src", "a"), on("demo", "x", "own")]
    assert said(sensor(dependencies=reads, triggers=[emit("x"), emit("z", "own")])) == []
    assert "demo/x -> demo/x" in said(sensor(dependencies=reads, triggers=[emit("x", "own")]))[0]


def test_one_name_for_an_event_of_a_sensor_and_of_a_source_is_refused(said):
    assert said(sensor("src", triggers=[emit("other")])) == []
    (found,) = said(sensor("src", triggers=[CALL | {"result": {"eventName": "tick"}}]))
    assert found.startswith("error: spec.triggers[0].result.eventName: EventSource src publishes src/tick too")


@pytest.mark.parametrize(
    ("trigger", "message"),
    [
        (emit("x") | {"retryStrategy": {"stopOn": [400]}}, "failures have no status"),
        (CALL | {"retryStrategy": {"stopOn": [404]}, "policy": {"status": {"allow": [404]}}}, "404 counts as success"),
        (emit("x") | {"result": {"eventName": "x"}}, "two events for each firing"),
    ],
)
def test_delivery_fields_that_cannot_apply_get_a_warning(said, trigger, message):
    (found,) = said(sensor(triggers=[trigger]))
    assert found.startswith("warning")
    assert message in found


def test_stop_on_waits_for_the_trigger_to_have_a_type(said):
    (found,) = said(sensor(triggers=[{"template": {"name": "x"}, "retryStrategy": {"stopOn": [400]}}]))
    assert "say what to do" in found
