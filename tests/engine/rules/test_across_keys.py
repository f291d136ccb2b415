"""Getting events to the right key: split, list keys, a rule's key, lookups from events, and what a join holds."""

import pytest

from tests.support.engines import Run, at, one_rule


def test_each_item_is_an_event_and_a_bad_list_is_dropped_whole():
    dependency = "transform: {jq: '{all: .}'}, split: data.all, key: data"
    run = Run(one_rule("{select: {id: context.id}}", dependency, "limits: {splitItems: 3}"))
    for data in (["a", None, ["b/c", "5%", 7.0]], [], "text", [1, 2, 3, 4]):
        run.send(1, "m", data)
    assert run.fired("key", "r.id") == [(1, "a", "e1/0"), (1, "b%2Fc/5%25/7", "e1/2")]
    assert run.dropped("dependency/m") == {"unusable_key": 1, "split_empty": 1, "unusable": 1, "split_full": 1}
    assert run.engine.counts()["dependency/m"].received == 6


def test_two_dependencies_see_one_list_in_its_order():
    dependencies = [
        {
            "name": name,
            "eventName": "m",
            "split": "data",
            "filters": {"data": [{"path": "is", "type": "string", "value": [name]}]},
        }
        for name in "ab"
    ]
    run = Run({"dependencies": dependencies, "fire": {"go": "a -> b"}})
    run.send(1, "m", [{"is": name, "n": number} for number, name in enumerate("babab")])
    assert run.fired("a.n", "b.n") == [(1, 1, 2), (1, 3, 4)]


WINDOWS = """
    dependencies: [{name: m, key: data.k, time: data.t}]
    rules:
      - {name: each, from: [m], steps: [{window: {size: 10s, aggregate: {k: last(key)}}}]}
      - {name: r, from: [each], key: none, steps: [{window: {size: 10s, aggregate: {keys: collect(data.k)}}}]}
    fire: {go: r}
"""


@pytest.mark.parametrize("lateness", ["0s", "5s"])
def test_a_window_of_windows_is_whole_and_in_the_order_of_the_keys(lateness):
    run = Run(f"{WINDOWS}    lateness: {lateness}")
    for key in "zyx":
        run.send(1, "m", {"k": key, "t": at(1) / 1e6})
    assert run.advance(17).restart().finish(10).fired("r.keys") == [(10, ["x", "y", "z"])]


def test_lateness_must_cover_the_spread_of_the_inputs_delays():
    run = Run(WINDOWS)
    for arrival, key in ((1, "a"), (5, "b"), (9, "c")):
        run.send(arrival, "m", {"k": key, "t": at(1) / 1e6})
    assert (run.finish(99).fired("r.keys"), run.dropped("rule/r/0")) == ([(10, ["a", "b"])], {"late": 1})


def test_inputs_may_be_keyed_in_any_way_and_each_has_its_own_firing():
    run = Run("""
        dependencies: [{name: a, eventName: m, key: data.k}, {name: b, eventName: m}]
        rules: [{name: r, from: [a, b], key: data.site, steps: [{set: {input: context.input}}]}]
        fire: {go: r}
    """)
    run.send(1, "m", {"k": 1, "site": "s"}).send(2, "m", {"k": 1})
    assert (run.fired("key", "r.input"), run.dropped("rule/r")) == ([(1, "s", "a"), (1, "s", "b")], {"unusable_key": 2})
    assert len({firing.id for firing in run.firings}) == 2


def test_a_row_outlives_key_ttl_but_the_rest_of_its_key_does_not():
    run = Run("""
        dependencies: [{name: limit, key: data.site}, {name: m}]
        keyTTL: 5s
        rules:
          - {name: seen, from: [limit], steps: [{rolling: {aggregate: {c: count()}}}]}
          - {name: r, from: [m], steps: [{lookup: {from: limit, by: data, as: row}}]}
        fire: {go: r || m, seen: seen}
    """)
    run.send(1, "limit", {"site": "s", "v": 3}).advance(50).restart().send(60, "m", "s").send(
        61, "limit", {"site": "s"}
    )
    assert [row for row in run.fired("r.row.v", "seen.c") if any(row[1:])] == [
        (1, None, 1),
        (60, 3, None),
        (61, None, 1),
    ]


@pytest.mark.parametrize(
    ("join", "expected"),
    [
        ("conditions: a && b, hold: first", [(3, 1, 3), (5, 5, 4)]),
        ("conditions: a -> b, hold: first", [(3, 1, 3)]),
        ("conditions: a && b, where: data.b > data.a + 1", [(4, 2, 4)]),
        ("conditions: a -> b, where: data.b == 4", [(4, 2, 4)]),
        ("conditions: a -> !b, within: 2s, where: data.b > 9", [(4, 2, None), (7, 5, None)]),
    ],
)
def test_what_a_join_holds(join, expected):
    run = Run(f"{{dependencies: [{{name: a}}, {{name: b}}], rules: [{{name: r, join: {{{join}}}}}], fire: {{go: r}}}}")
    for time, name in enumerate("aabba", 1):
        run.send(time, name, time)
    assert run.finish(99).fired("r.a", "r.b") == expected


def test_hold_all_is_bounded_and_reset():
    reset = "conditionsReset: [{byTime: {cron: '* * * * *'}}]"
    fire = f"{{conditions: a && b, conditionsWithin: 1h, conditionsHold: all, {reset}}}"
    run = Run(f"{{dependencies: [{{name: a}}, {{name: b}}], limits: {{windowEvents: 2}}, fire: {{go: {fire}}}}}")
    for time, name in ((1, "a"), (2, "a"), (3, "b"), (61, "b")):
        run.send(time, name, time)
    assert run.fired("a", "b") == [(3, 1, 3), (3, 2, 3)]
    assert run.dropped("trigger/go") == {"window_full": 1, "reset": 2}


WINDOW = "{window: {calendar: day, aggregate: {c: count()}}}"


@pytest.mark.parametrize(
    ("edit", "afresh"),
    [
        (("calendar: day", "calendar: week"), True),
        (("calendar: day", "calendar: day, timezone: Asia/Tokyo"), True),
        (("calendar: day", "calendar: day, newestBy: data"), True),
        (("{name: m, ", "{name: m, split: data"), True),
        (("from: [m]", "from: [m], key: data"), True),
        (("calendar: day", "calendar: day, emitEmpty: 3"), False),
    ],
)
def test_what_is_shape(edit, afresh):
    run = Run(one_rule(WINDOW)).send(1, "m", 1).restart(one_rule(WINDOW).replace(*edit))
    assert any("starts afresh" in notice for notice in run.engine.notices) == afresh


REKEYED_SILENCE = """
    dependencies: [{name: m, key: data}]
    rules:
      - {name: quiet, from: [m], steps: [{alert: {silentFor: 2s}}]}
      - {name: tail, from: [m], steps: [{window: {gap: 20s}}]}
      - {name: r, from: [quiet, tail], key: "'site'", steps: [{rolling: {aggregate: {c: count()}}}]}
    fire: {go: r}
"""


def test_a_key_is_forgotten_on_time_though_one_long_advance_covers_its_next_event():
    assert Run(f"{REKEYED_SILENCE}    keyTTL: 5s").send(0, "m", "x").advance(99).fired("r.c") == [(2, 1), (20, 1)]


def test_keys_that_timers_make_count_towards_max_keys():
    engine = Run(f"{REKEYED_SILENCE}    maxKeys: 1").send(0, "m", "x").advance(3).engine
    assert (engine.keys("", 9), engine.evicted) == (["site"], 1)


def test_a_match_is_remembered_over_a_restart():
    rule = "{name: r, join: {conditions: a -> b, within: 9s, hold: all, emit: expired}}"
    run = Run(f"{{dependencies: [{{name: a}}, {{name: b}}], rules: [{rule}], fire: {{go: r}}}}")
    assert run.send(1, "a", 1).restart().send(2, "b").send(3, "a", 3).restart().finish(99).fired("r.a") == [(12, 3)]


def test_an_attempt_that_expires_lets_go_of_its_events():
    run = Run(one_rule("{sequence: {within: 5s, stages: [{name: a, when: true}, {name: b, when: false}]}}"))
    assert run.send(1, "m").send(4, "m").advance(7).engine.inspect("")["steps"]["rule/r/0"]["events"] == 1
