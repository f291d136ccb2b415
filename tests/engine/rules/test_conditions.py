"""Conditions, joins, and the order of things in a tick."""

import pytest

from tests.support.engines import Run

ABC = "dependencies: [{name: a}, {name: b}, {name: c}]"
# One event, m, is both a and b.
TWINS = "dependencies: [{name: a, eventName: m}, {name: b, eventName: m}]"


def play(spec, script, until=1000):
    """`a1 b2` sends a at second 1 and b at second 2, each with its second as data."""
    run = Run(spec)
    for word in script.split():
        run.send(float(word[1:]), word[0], float(word[1:]))
    return run.finish(until)


@pytest.mark.parametrize(
    ("conditions", "within", "script", "expected"),
    [
        pytest.param("a || b", None, "a1 c2 b3", [(1, 1, None), (3, None, 3)], id="|| fires for each event alone"),
        pytest.param("a && b", None, "a1 a2 b3 b4 a5", [(3, 2, 3), (5, 5, 4)], id="&& takes the newest, and clears"),
        pytest.param("a && b || c", None, "a1 c2 b3", [(2, 1, None)], id="everything held fires and is cleared"),
        pytest.param("", None, "a1 b2 c3", [(3, 1, 2)], id="no conditions means all dependencies"),
        pytest.param("a && b", "5s", "a1 b6 a10 b15.1", [(6, 1, 6)], id="a partner exactly at within counts"),
        pytest.param("a -> b", None, "b1 a2 a3 b4 b5", [(4, 3, 4)], id="a Y needs an earlier X"),
        pytest.param("a -> b", "5s", "a1 b7", [], id="an X is forgotten"),
        pytest.param("a -> a", None, "a1 a2 a3", [(2, 2, None), (3, 3, None)], id="a Y acts, and then is an X"),
        pytest.param("a -> !b", "5s", "a1 a4", [(9, 4, None)], id="a newer X restarts the wait"),
        pytest.param("a -> !(b || c)", "5s", "a1 c6 b7", [], id="a Y exactly at the end cancels"),
        pytest.param("a -> !a", "5s", "a1 a3 a20", [(8, 3, None), (25, 20, None)], id="X -> !X is a debounce"),
    ],
)
def test_conditions(conditions, within, script, expected):
    template = f"{{conditions: '{conditions}', conditionsWithin: {within or 'null'}}}"
    assert play(f"{{{ABC}, fire: {{go: {template}}}}}", script).fired("a", "b") == expected


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ("b || a || b", [(1, "b"), (1, "a"), (2, "b"), (2, "a")]),
        ("a && b", [(1, "ab"), (2, "ab")]),
        ("a || a && b", [(1, "ab"), (2, "ab")]),
        ("a -> b", [(2, "ab")]),
    ],
)
def test_one_event_of_two_dependencies_is_one_tick(conditions, expected):
    run = play(f"{{{TWINS}, fire: {{go: '{conditions}'}}}}", "m1 m2")
    assert run.fired("names") == expected
    assert len({firing.id for firing in run.firings}) == len(expected)


@pytest.mark.parametrize("lateness", ["0s", "3s"])
def test_triggers_go_in_their_order_even_on_separate_keys_and_clocks(lateness):
    dependencies = (
        "[{name: a, eventName: m, key: \"'x'\"}, {name: b, eventName: m}, {name: c, eventName: m, key: data}]"
    )
    spec = f"{{dependencies: {dependencies}, lateness: {lateness}, fire: {{one: c, two: a, three: b}}}}"
    assert play(spec, "m1").fired("trigger", "key") == [(1, "one", "1"), (1, "two", "x"), (1, "three", "")]


def test_a_partner_from_a_timer_at_the_last_instant_counts():
    rules = "rules: [{name: quiet, from: [b], steps: [{window: {gap: 4s}}]}]"
    spec = f"{{{ABC}, {rules}, fire: {{go: {{conditions: a && quiet, conditionsWithin: 5s}}}}}}"
    assert play(spec, "a1 b2").fired("names") == [(6, "aquiet")]


@pytest.mark.parametrize(
    ("join", "script", "expected"),
    [
        ("conditions: a && b", "a1 b2", [(2, {"a": 1, "b": 2})]),
        ("conditions: a || b", "a1 b2", [(1, {"a": 1}), (2, {"b": 2})]),
        ("conditions: a -> !b, within: 5s", "a1", [(6, {"a": 1})]),
        ("conditions: a -> b, within: 5s, emit: expired", "a1 b2 a3 a4", [(9, {"a": 4})]),
        ("conditions: a && b && c, within: 5s, emit: expired", "b1 a1", [(6, {"a": 1}), (6, {"b": 1})]),
    ],
)
def test_join(join, script, expected):
    assert play(f"{{{ABC}, rules: [{{name: r, join: {{{join}}}}}], fire: {{go: r}}}}", script).fired("r") == expected


RESET = "conditionsReset: [{byTime: {cron: '0 2 * * *', timezone: Europe/Paris}}, {byTime: {cron: '0 5 * * *'}}]"


@pytest.mark.parametrize(
    ("script", "expected"),
    [("a1 b3599", [(3599,)]), ("a1 b3600", []), ("a3600 b3601", [(3601,)]), ("a17999 b18001 a18002", [(18002,)])],
)
def test_a_reset_clears_what_arrived_before_it(script, expected):
    assert play(f"{{{ABC}, fire: {{go: {{conditions: a && b, {RESET}}}}}}}", script).fired() == expected


def test_a_reset_cancels_a_wait():
    spec = f"{{{ABC}, fire: {{go: {{conditions: a -> !b, conditionsWithin: 1m, {RESET}}}}}}}"
    assert play(spec, "a3590 a4000", until=5000).fired() == [(4060,)]


def test_a_reset_goes_by_arrival_and_not_by_the_events_own_time():
    dependencies = "dependencies: [{name: a, time: data}, {name: b, time: data}]"
    run = Run(f"{{{dependencies}, fire: {{go: {{conditions: a && b, {RESET}}}}}}}")
    run.send(1, "a", 3500).send(2, "b", 3700).send(3590, "a", 3800).send(3610, "b", 3801)
    assert run.finish().fired("a", "b")[0][1:] == (3500, 3700)
    assert run.dropped("trigger/go") == {"reset": 1}
    assert len(run.firings) == 1


@pytest.mark.parametrize("expression", ["latest.limit.v", 'latest["limit"].v', "latest[data.name].v"])
def test_latest_of_an_unkeyed_name_serves_every_key(expression):
    run = Run(
        {
            "dependencies": [{"name": "m", "key": "data.k"}, {"name": "limit"}],
            "rules": [{"name": "r", "from": ["m"], "steps": [{"set": {"limit": expression}}]}],
            "fire": {"go": "r"},
        }
    )
    run.send(1, "m", {"k": "x", "name": "limit"}).send(2, "limit", {"v": 5}).send(3, "m", {"k": "y", "name": "limit"})
    assert run.fired("r.limit") == [(1, None), (3, 5)]


def test_latest_is_for_this_key_and_includes_the_present_tick():
    run = Run("""
        dependencies: [{name: m, key: data.k}, {name: twin, eventName: m, key: data.k}, {name: mode, key: data.k}]
        rules:
          - {name: double, from: [twin], steps: [{set: {v: data.v * 2}}]}
          - name: r
            from: [m]
            steps: [{select: {twin: latest.twin.v, double: latest.double.v, has: '"mode" in latest'}}]
        fire: {go: r}
    """)
    run.send(1, "mode", {"k": "x"}).send(2, "m", {"k": "x", "v": 1}).send(3, "m", {"k": "y", "v": 4})
    assert run.fired("r") == [(2, {"twin": 1, "double": 2, "has": True}), (3, {"twin": 4, "double": 8, "has": False})]


def test_all_of_a_keys_timers_at_one_instant_are_one_tick():
    run = Run("""
        dependencies: [{name: a, key: data}, {name: b, key: data}]
        rules:
          - {name: other, from: [b], steps: [{window: {size: 10s, aggregate: {events: count()}}}]}
          - {name: r, from: [a], steps: [{window: {size: 10s}}, {set: {other: latest.other.events}}]}
        fire: {go: r}
    """)
    assert run.send(1, "a", "x").send(2, "b", "x").finish(10).fired("r.other") == [(10, 1)]
