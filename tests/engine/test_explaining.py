"""Notes, counts and inspection, and events that go wrong."""

import pytest

from tests.support.engines import Run, at, one_rule
from tocsin.core.times import format_time
from tocsin.engine.engine import NodeCounts
from tocsin.engine.rules.steps.alert import SilenceAlertStep
from tocsin.engine.rules.steps.where import WhereStep


def story(run):
    return [(note.node, note.outcome, note.reason, str(note.detail)) for note in run.engine.notes]


def test_a_drop_says_where_and_on_what_value():
    run = Run(one_rule("{where: data.body.temp > 80}")).send(1, "m", {"body": {"temp": 20}}).send(2, "m", {})
    assert story(run)[:3] == [
        ("source/src/m", "passed", "", ""),
        ("dependency/m", "passed", "", ""),
        ("rule/r/0", "dropped", "filtered", "data.body.temp > 80 is false (data.body.temp is 20)"),
    ]
    assert story(run)[-1][3].startswith("data.body.temp > 80: ")
    assert run.engine.counts()["rule/r/0"] == NodeCounts(2, 0, {"filtered": 1, "unusable": 1})


def test_causes_lead_from_a_firing_back_to_the_event():
    run = Run(one_rule("{alert: {when: data > 5}}")).send(1, "m", 9, "first")
    emitted, fired = (next(note for note in run.engine.notes if note.outcome == kind) for kind in ("emitted", "fired"))
    assert (emitted.causes, fired.causes, fired.firing) == (("first",), (emitted.event.id,), run.engine.firings[0].id)


def test_a_held_event_says_what_it_waits_for():
    run = Run("{dependencies: [{name: a}, {name: b}, {name: c}], fire: {go: {}}}").send(1, "a")
    assert story(run)[-1] == ("trigger/go", "held", "", "waiting for b, c")


@pytest.mark.parametrize("history", [0, 5])
def test_history_is_bounded(history):
    run = Run(one_rule("{where: true}"), history=history)
    for time in range(10):
        run.send(time, "m")
    assert len(run.engine.notes) == history


def test_the_transform_comes_first_and_is_for_its_own_dependency():
    run = Run("""
        dependencies:
          - name: a
            eventName: m
            transform: {jq: "{k: (.v + 1)}"}
            filters: {data: [{path: k, type: number, value: ["2"]}]}
            key: data.k
          - {name: b, eventName: m, key: data.v + 1}
        fire: {go: a && b}
    """)
    run.send(1, "m", {"v": 1}).send(2, "m", {"v": 5}).send(3, "m", {"v": "x"}).send(4, "unread")
    assert run.fired("key", "a", "b") == [(1, "2", {"k": 2}, {"v": 1})]
    assert run.engine.counts()["dependency/a"] == NodeCounts(3, 1, {"filtered": 1, "transform_error": 1})
    assert run.engine.subjects == {("src", "m")}


def test_an_unexpected_failure_is_a_counted_drop(monkeypatch):
    monkeypatch.setattr(WhereStep, "take", lambda *_: 1 / 0)
    run = Run(one_rule("{where: true}")).send(1, "m")
    assert story(run)[-1] == ("rule/r/0", "dropped", "error", "ZeroDivisionError")


def test_a_failing_timer_is_counted_and_not_tried_for_ever(monkeypatch):
    monkeypatch.setattr(SilenceAlertStep, "expire", lambda *_: 1 / 0)
    assert Run(one_rule("{alert: {silentFor: 1s}}")).finish(5).dropped("rule/r/0") == {"error": 1}


def test_inspection():
    run = Run("""
        dependencies: [{name: m, key: data.k, time: data.t}, {name: b, key: data.k, time: data.t}]
        rules:
          - {name: hot, from: [m], steps: [{alert: {when: latest.m.v > 5, escalateAfter: 1m}}]}
          - {name: sum, from: [m], steps: [{rolling: {count: 9, aggregate: {total: sum(data.v)}}}]}
        fire: {go: m && b}
    """)
    first, second = ({"k": "x1", "v": 9, "t": format_time(at(time))} for time in (0, 10))
    engine = run.send(0, "m", first).send(10, "m", second).engine
    alert = {"state": "raised", "since": first["t"], "lastEvent": first["t"], "eventId": "e1", "data": first}
    assert engine.inspect("x1") == {
        "key": "x1",
        "lastSeen": second["t"],
        "held": {"trigger/go": {"m": {"id": "e1", "time": first["t"], "data": first}}},
        "latest": {"m": first},
        "steps": {
            "rule/hot/0": {"kind": "alert", **alert},
            "rule/sum/0": {"kind": "rolling", "events": 1, "aggregates": {"total": 9}},
        },
        "alerts": [{"key": "x1", "node": "rule/hot/0", **alert}],
        "timers": [{"node": "rule/hot/0", "time": "2026-03-02T00:01:00Z", "due": "2026-03-02T00:01:05Z"}],
        "waitingCount": 1,
        "waiting": [{"dependency": "m", "id": "e2", "time": second["t"], "data": second}],
    }
    assert engine.open_alerts(5) == engine.inspect("x1")["alerts"] == run.restart().engine.open_alerts(5)
    assert (engine.keys("x", 5), engine.keys("y", 5), engine.inspect("y")) == (["x1"], [], None)
    assert (engine.key_count, engine.timer_count) == (1, 1)
