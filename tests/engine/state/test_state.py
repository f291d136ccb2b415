"""Dedupe, what is journalled, and what an edit keeps."""

import json
from pathlib import Path

import pytest

from tests.support.engines import Run, at, one_rule
from tocsin.core.errors import StoreRefused

PLAIN = "{dependencies: [{name: a}, {name: b}], fire: {go: a || b}}"
HOT = "{alert: {when: data.v > 5}}"


def test_an_id_is_remembered_for_five_minutes_for_each_event_name():
    run = Run(PLAIN).send(0, "a", 1, "x").send(1, "b", 1, "x").restart().send(299.9, "a", 2, "x")
    assert run.dropped("source/src/a") == {"duplicate": 1}
    assert run.restart().send(300, "a", 3, "x").fired() == [(0,), (1,), (300,)]


def test_an_id_that_comes_again_later_is_another_firing_even_with_the_same_time():
    run = Run("{dependencies: [{name: a, time: data}], fire: {go: a}}").send(0, "a", 5, "x").send(400, "a", 5, "x")
    run.finish().commit()
    first, second = run.firings
    assert (first.time == second.time, first.id == second.id) == (True, False)


def test_past_the_limit_the_oldest_id_is_forgotten():
    run = Run("{dependencies: [{name: a}], fire: {go: a}, limits: {dedupeIds: 2}}")
    for event_id in "xyz":
        run.send(0, "a", event_id, event_id)
    run.restart().send(1, "a", "y", "y").send(1, "a", "x", "x")
    assert [value for _, value in run.fired("a")] == ["x", "y", "z", "x"]


@pytest.mark.parametrize("key", ["", ", key: data"])
def test_a_stateless_trigger_stores_one_entry_a_batch_and_deletes_it(key):
    run = Run(f"{{dependencies: [{{name: a{key}}}, {{name: b{key}}}], fire: {{go: a || b}}}}")
    for number in range(100):
        run.send(0, "ab"[number % 2], number)
    assert list(run.commit()) == ["d0"]
    assert run.commit() == {}
    assert run.advance(300).commit() == {"d0": None}


def test_a_long_window_changes_a_few_small_entries():
    run = Run(one_rule("{rolling: {count: 500, aggregate: {middle: median(data)}}}"))
    for number in range(600):
        run.send(0, "m", number)
    run.commit()
    changes = run.send(1, "m", 1).commit()
    assert len(changes) == 5
    assert sum(len(run.journal.get(name, "")) for name in changes) < 200


def test_without_durability_only_ids_are_stored():
    run = Run(one_rule(HOT, "time: data.v"), durable=False).send(0, "m", {"v": 9}, "x").advance(10).restart()
    assert list(run.journal) == [name for name, _ in run.engine.entries()] == ["d0"]
    run.send(11, "m", {"v": 9}, "x").send(12, "m", {"v": 9}, "y").finish()
    assert len({*run.fired("r.alert.state")}) == 1
    assert len({firing.id for firing in run.firings}) == 2


def test_changing_a_threshold_keeps_an_open_alert():
    run = Run(one_rule(HOT)).send(1, "m", {"v": 9}).restart(one_rule("{alert: {when: data.v > 7, escalateAfter: 5s}}"))
    run.send(2, "m", {"v": 8}).send(9, "m", {"v": 6})
    assert run.fired("r.alert.state") == [(1, "raised"), (6, "escalated"), (9, "cleared")]
    assert run.engine.notices == []


SUM = "{rolling: {count: 5, aggregate: {a: sum(data.v), b: count()}}}"


@pytest.mark.parametrize(
    ("steps", "key", "kept"),
    [
        (SUM, "data.k", True),
        ("{rolling: {count: 5, aggregate: {b: count(), a: sum(data.v)}}}", "data.k", True),
        (SUM, "string(data.k)", False),
        (f"{{where: true}}, {SUM}", "data.k", False),
        (SUM.replace("5", "6"), "data.k", False),
        (SUM.replace("sum", "max"), "data.k", False),
    ],
)
def test_what_a_rule_keeps(steps, key, kept):
    run = Run(one_rule(SUM, "key: data.k")).send(1, "m", {"k": 1, "v": 3})
    run.restart(one_rule(steps, f"key: {key}")).send(2, "m", {"k": 1, "v": 3})
    assert run.fired("r.a")[-1] == (2, 6 if kept else 3)
    assert [notice.split(":")[0] for notice in run.engine.notices] == ([] if kept else ["rule/r starts afresh"])
    assert set(run.journal) == {name for name, _ in run.engine.entries()}


def test_a_trigger_keeps_the_events_of_names_that_it_still_uses():
    spec = "{{dependencies: [{{name: a}}, {{name: b}}, {{name: c}}], fire: {{go: '{}'}}}}"
    run = Run(spec.format("a && b && c")).send(1, "a").send(2, "b").restart(spec.format("a && c"))
    assert run.engine.notices == ["trigger/go lost state that it no longer uses, in 1 of its keys"]
    run.restart(spec.format("a && (b || c)")).send(3, "c")
    assert run.fired("names") == [(3, "ac")]


def test_a_shortened_wait_that_is_past_fires_at_once():
    spec = "{{alert: {{when: data > 5, for: {}}}}}"
    run = Run(one_rule(spec.format("1h"))).send(0, "m", 9).send(30, "m", 9).restart(one_rule(spec.format("10s")))
    assert run.advance(31).fired("r.alert.state") == [(30, "raised")]


def test_expected_keys_follow_an_edit():
    spec = "{{alert: {{silentFor: 10s, expect: {}}}}}"
    run = Run(one_rule(spec.format("[gone, kept, seen]"), "key: data")).send(1, "m", "seen").advance(5)
    run.restart(one_rule(spec.format("[kept, new]"), "key: data"))
    assert run.finish(60).fired("key") == [(10, "kept"), (11, "seen"), (15, "new")]


def test_a_clock_that_an_edit_takes_away_is_named_once():
    run = Run(one_rule(HOT, "key: data.k, time: data.t")).send(0, "m", {"k": "x", "t": 5}).advance(10)
    run.restart(one_rule(HOT, "key: data.k, time: data.at"))
    assert run.engine.notices == ["a clock starts afresh in 1 of the keys: a dependency's name, key or time changed"]
    assert run.restart().engine.notices == []


def test_a_waiting_event_outlives_the_removal_of_lateness():
    spec = "{{dependencies: [{{name: a, key: data}}], lateness: {}, fire: {{go: a}}}}"
    assert Run(spec.format("1m")).send(0, "a", "x").restart(spec.format("0s")).advance(1).fired("key") == [(0, "x")]


@pytest.mark.parametrize(("name", "value"), [("k:", b"[1"), ("k:", b'"text"'), ("d0", b"[[],[0],[1],[]]"), ("z", b"1")])
def test_an_unreadable_entry_is_refused_by_name(name, value):
    run = Run(one_rule(HOT))
    run.journal[name] = value
    with pytest.raises(StoreRefused, match=repr(name)):
        run.restart()


SAMPLE = Path(__file__).with_name("data") / "state-v1.json"
EVERYTHING = """
dependencies: [{name: m, key: data.k, time: data.t}, {name: other, key: data.k, time: data.t}, {name: limit}]
rules:
  - name: r
    from: [m]
    steps:
      - throttle: 1s
      - rolling: {aggregate: {a: count(), b: sum(data.v), c: min(data.v), d: max(data.v), e: first(data.v)}}
      - rolling: {aggregate: {f: last(data.v), g: any(data.v > 1)}}
      - rolling: {count: 3, aggregate: {h: collect(data.v)}}
      - zscore: {value: data.v, warmup: 1}
  - {name: summed, from: [m], steps: [{window: {size: 1m, aggregate: {mean: avg(data.v)}}}]}
  - {name: held, from: [m], steps: [{detect: {value: data.v, when: value > 0, for: 40s}}]}
  - {name: hot, from: [m], steps: [{alert: {when: data.v > latest.limit, escalateAfter: 45s}}]}
  - {name: gone, from: [m], steps: [{alert: {silentFor: 50s, expect: [absent]}}]}
  - {name: door, from: [m], steps: [{fsm: {initial: a, transitions: [{from: a, to: b, after: 55s}]}}]}
fire: {pair: m && other, any: r || summed || held || hot || gone || door}
"""


def before_the_sample():
    run = Run(EVERYTHING).send(0, "limit", 1)
    for time, value in ((1, 2.5), (10, 4), (20, 3)):
        run.send(time, "m", {"k": "x", "v": value, "t": at(time) / 1e6})
    return run


def as_released(data):
    """Without alert.key, which came later."""
    return data | {"alert": {k: v for k, v in data["alert"].items() if k != "key"}} if "alert" in data else data


def after_the_sample(run):
    run.commit()
    run.firings.clear()
    run.send(21, "limit", 99, "e1").send(22, "other", {"k": "x", "t": at(19) / 1e6}, "last").finish(200).commit()
    return [
        [firing.id, firing.time, {name: as_released(event.data) for name, event in firing.events.items()}]
        for firing in run.firings
    ]


def test_state_stored_by_the_first_release_gives_the_same_firings():
    """The sample is never made again: it stands for the journals that users have."""
    sample = json.loads(SAMPLE.read_text())
    run = Run(EVERYTHING)
    list(run.engine.restore({name: json.dumps(value).encode() for name, value in sample["entries"].items()}, at(20)))
    assert run.engine.notices == []
    assert after_the_sample(run) == sample["firings"] == after_the_sample(before_the_sample())


def test_a_restore_uses_up_its_entries_and_keeps_the_order_of_keys():
    run = Run(one_rule("{rolling: {count: 5, aggregate: {c: count()}}}", "key: data"))
    for key in "xyzx":
        run.send(0, "m", key).commit()
    entries = run.journal | {"@place": b"1"}
    engine = Run(one_rule("{rolling: {count: 5, aggregate: {c: count()}}}", "key: data")).engine
    list(engine.restore(entries, at(0)))
    assert (entries, engine.keys("", 9)) == ({"@place": b"1"}, ["x", "z", "y"])
