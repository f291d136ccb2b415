"""Dependencies whose names hold `*`."""

import pytest

from tests.support.engines import Run, at
from tocsin.core.event import SENSOR_MADE, Event
from tocsin.core.wildcards import name_matches
from tocsin.engine.engine import NodeCounts

PUSHES = "{dependencies: [{name: any, eventName: 'push-*'}], fire: {go: any}}"


@pytest.mark.parametrize(
    ("pattern", "yes", "no"),
    [
        ("*", ["", "a.b", "*"], []),
        ("push-*", ["push-", "push-web"], ["push", "a-push-b"]),
        ("a*a", ["aa", "aba"], ["a"]),
        ("*a*ab", ["aab", "xaxab"], ["ab"]),
        ("[a]?*", ["[a]?x"], ["ab"]),
    ],
)
def test_a_star_matches_any_run_and_nothing_else_is_special(pattern, yes, no):
    assert [name for name in yes + no if name_matches(pattern, name)] == yes


def test_a_wildcard_takes_every_event_that_it_matches_and_is_counted_under_its_pattern():
    run = Run(PUSHES).send(1, "push-web", {"v": 1}).send(2, "tag-web", {"v": 2}).send(3, "push-api", {"v": 3})
    assert run.fired("any.v") == [(1, 1), (3, 3)]
    assert [node for node in run.engine.counts() if node.startswith("source/")] == ["source/src/push-*"]


def test_an_id_is_a_duplicate_only_under_the_same_names_even_after_a_restart():
    run = Run(PUSHES).send(1, "push-web", {}, "x").send(1, "push-api", {}, "x").restart().send(2, "push-web", {}, "x")
    assert len(run.fired()) == len({firing.id for firing in run.firings}) == 2
    assert run.engine.counts()["source/src/push-*"] == NodeCounts(1, 0, {"duplicate": 1})


def test_dependencies_that_overlap_each_get_the_event_once():
    run = Run("""
        dependencies: [{name: web, eventName: push-web}, {name: all, eventName: "*", eventSourceName: "s*"},
                       {name: each, eventName: "push-*", split: data.items}]
        fire: {both: web && all, item: each}
    """)
    run.send(1, "push-web", {"items": [1, 2]}, "x").send(2, "push-web", {"items": [1, 2]}, "x")
    assert [firing.trigger for firing in run.engine.firings] == ["both", "item", "item"]
    assert run.engine.counts()["source/s*/*"] == NodeCounts(2, 1, {"duplicate": 1})


def test_only_an_exact_dependency_takes_what_a_sensor_made():
    run = Run("{dependencies: [{name: own}, {name: all, eventName: '*'}], fire: {exact: own, wild: all}}")
    run.engine.feed(Event("x", "src", "own", SENSOR_MADE, at(1), {}), at(1))
    assert [firing.trigger for firing in run.engine.firings] == ["exact"]


def test_names_without_end_take_bounded_memory():
    run = Run("{dependencies: [{name: a, eventName: '*'}], fire: {go: a}, limits: {dedupeIds: 10}}", history=0)
    for number in range(3000):
        run.send(1, f"name-{number}", {}, "x")
    assert len(run.engine._dedupe._subjects) < 1100
    assert len(run.send(1, "name-2999", {}, "x").engine.firings) == 3000
