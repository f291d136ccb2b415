import pytest

from tests.support.engines import Run, at, one_rule
from tocsin.core.times import DAY, SECOND, format_time
from tocsin.engine.engine import NEVER

TIMED = "{dependencies: [{name: m, key: data.k, time: data.t}], fire: {go: m}}"
COUNTING = "{rolling: {aggregate: {seen: count()}}}"


def reading(seconds, key="x", **more):
    return {"k": key, "t": format_time(at(seconds)), **more}


def test_a_key_is_text_and_an_unusable_one_drops_the_event():
    run = Run(one_rule(COUNTING, "key: data.k"))
    for key in (7, 7.0, "7", 7.5, True, "", None, [[7]], {}):
        run.send(1, "m", {"k": key})
    assert [row[1:] for row in run.fired("key", "r.seen")] == [("7", 1), ("7", 2), ("7", 3), ("7.5", 1), ("true", 1)]
    assert run.dropped("dependency/m") == {"unusable_key": 4}


@pytest.mark.parametrize(
    "spelling",
    ["2026-03-02T00:00:01.5Z", "2026-03-02 00:00:01.5", "2026-03-02T01:00:01.5+01:00", 1772409601.5, "1772409601.5"],
)
def test_spellings_of_a_time(spelling):
    assert Run(TIMED).send(9, "m", {"k": 1, "t": spelling}).finish().fired() == [(1.5,)]


@pytest.mark.parametrize("value", [None, "soon", True, [], "2026-13-01T00:00:00Z", "0001-01-01T00:00:00Z", -1e300])
def test_an_unusable_time_drops_the_event(value):
    assert Run(TIMED).send(9, "m", {"k": 1, "t": value}).dropped("dependency/m") == {"unusable_time": 1}


def test_over_five_minutes_ahead_is_early():
    run = Run(TIMED).send(0, "m", reading(300)).send(0, "m", reading(300.001, "y")).send(0, "m", {"k": 1, "t": 1e300})
    assert run.finish().fired() == [(300,)]
    assert run.dropped("dependency/m") == {"early": 2}


def test_a_time_in_milliseconds_is_named_as_the_likely_cause():
    run = Run(TIMED).send(0, "m", {"k": 1, "t": at(0) // 1000}).send(0, "m", reading(400))
    assert ["milliseconds" in note.detail for note in run.engine.notes if note.reason == "early"] == [True, False]


def test_an_event_waits_for_lateness_and_no_longer():
    run = Run(TIMED).send(10, "m", reading(-1000))
    assert run.engine.next_due == at(15)
    assert run.advance(14.999).fired() == []
    assert run.advance(15).fired() == [(-1000,)]


def test_late_is_before_an_applied_event_and_for_that_key_only():
    run = Run(TIMED).send(0, "m", reading(0)).send(10, "m", reading(-1)).send(10, "m", reading(0))
    assert run.send(10, "m", reading(-50, "y")).finish().fired("key") == [(0, "x"), (0, "x"), (-50, "y")]
    assert run.dropped("dependency/m") == {"late": 1}


def test_late_is_also_at_or_before_a_timer_that_closed_something():
    run = Run(one_rule("{window: {size: 10s, aggregate: {events: count()}}}", "time: data.t"))
    run.send(1, "m", reading(1)).send(30, "m", reading(10)).send(30, "m", reading(10.1))
    assert run.finish(60).fired("r.events") == [(10, 1), (20, 1)]
    assert (run.dropped("dependency/m"), run.dropped("rule/r/0")) == ({}, {"late": 1})


def test_time_passing_with_no_timer_makes_nothing_late():
    run = Run(one_rule("{throttle: 1s}, {rolling: {size: 1s, aggregate: {c: count()}}}", "time: data.t"))
    assert run.send(0, "m", reading(0)).send(500, "m", reading(1)).finish().fired() == [(0,), (1,)]


def test_a_timer_runs_on_the_keys_own_clock():
    run = Run(one_rule("{alert: {silentFor: 60s}}", "key: data.k, time: data.t")).send(0, "m", reading(-1000))
    assert run.advance(65).fired() == []
    assert run.advance(65.000001).fired() == [(-940,)]


def test_dependencies_that_nothing_joins_have_their_own_clocks():
    dependencies = "dependencies: [{name: old, key: data.k, time: data.t}, {name: m, key: data.k, time: data.t}]"
    for fire, late in (("{one: old, two: m}", {}), ("{go: old || m}", {"late": 1})):
        run = Run(f"{{{dependencies}, fire: {fire}}}").send(0, "m", reading(0)).send(9, "old", reading(-99))
        assert run.dropped("dependency/old") == late


def test_an_event_timed_by_arrival_is_never_late():
    run = Run("{dependencies: [{name: m, time: data.t}, {name: now}], fire: {go: m || now}}")
    run.send(0, "m", reading(200)).send(10, "now")
    assert run.finish().fired("names") == [(200, "m"), (200, "now")]


def test_an_arrival_behind_the_present_goes_to_the_next_window():
    run = Run(one_rule("{window: {size: 10s, aggregate: {events: count()}}}")).send(1, "m").advance(11).send(9, "m")
    assert run.finish(30).fired("r.events") == [(10, 1), (20, 1)]


def test_an_expected_keys_first_events_are_not_late():
    run = Run(one_rule("{alert: {silentFor: 60s, expect: [x]}}", "key: data.k, time: data.t"))
    run.send(100, "m", reading(-1000)).send(101, "m", reading(-999))
    assert run.finish(200).fired("r.alert.state") == [(60, "raised"), (-1000, "cleared"), (-939, "raised")]


@pytest.mark.parametrize(
    ("after_the_alert", "expected"),
    [
        ("{window: {size: 100s}}", [-1000]),
        ("{window: {size: 100s, every: 50s}}", [-1000, -950]),
        ("{window: {gap: 100s}}", [-900]),
        ("{window: {gap: 500s, size: 100s}}", [-900]),
        ("{detect: {when: true, for: 100s}}", [-900]),
        ("{alert: {when: true, for: 100s}}", [-900]),
        ("{alert: {when: true, escalateAfter: 100s}}", [60, -900]),
        ("{fsm: {initial: a, transitions: [{from: a, to: b, after: 100s}]}}", [-900]),
    ],
)
def test_waits_begun_while_a_key_was_unseen_start_again_from_its_old_first_event(after_the_alert, expected):
    steps = f"{{where: data.beat}}, {{alert: {{silentFor: 60s, expect: [x]}}}}, {after_the_alert}"
    run = Run(one_rule(steps, "key: data.k, time: data.t")).advance(69).restart()
    run.send(70, "m", reading(-1000, beat=False)).restart()
    assert [time for (time,) in run.finish(300).fired()] == expected


def test_an_old_first_event_that_is_no_heartbeat_does_not_put_off_the_silence_alert():
    steps = "{where: data.beat}, {alert: {silentFor: 60s, expect: [x, y], escalateAfter: 100s}}"
    run = Run(one_rule(steps, "key: data.k, time: data.t"))
    run.send(10, "m", reading(-1000, "x", beat=False)).send(70, "m", reading(-1000, "y", beat=False)).restart()
    assert run.finish(300).fired("key", "r.alert.state", "r.alert.since", "r.alert.seconds") == [
        (60, "y", "raised", format_time(at(60)), 0),
        (-940, "x", "raised", format_time(at(-940)), 0),
        (-840, "x", "escalated", format_time(at(-940)), 100),
        (-900, "y", "escalated", format_time(at(60)), 100),
    ]


def test_an_event_held_while_a_key_was_unseen_expires_on_its_own_clock():
    rules = "[{name: gone, from: [m], steps: [{alert: {silentFor: 60s, expect: [x]}}]}]"
    dependencies = [{"name": name, "key": "data.k", "time": "data.t"} for name in ("m", "ack", "note")]
    fire = "{go: {conditions: gone -> !ack, conditionsWithin: 30s}, other: ack || note}"
    run = Run(f"{{dependencies: {dependencies}, rules: {rules}, fire: {fire}}}").advance(69).restart()
    assert run.send(70, "note", reading(-1000)).restart().finish(200).fired("trigger") == [
        (-1000, "other"),
        (-970, "go"),
    ]


def test_waiting_events_are_bounded():
    run = Run(one_rule(COUNTING, "time: data.t", "limits: {waitingEvents: 2}"))
    for _ in range(3):
        run.send(0, "m", reading(0))
    assert run.dropped("dependency/m") == {"waiting_full": 1}


@pytest.mark.parametrize(("until", "expected"), [(None, []), (9.9, []), (10, [(10,)])])
def test_the_end_of_a_replay_fires_timers_due_exactly_then(until, expected):
    run = Run(one_rule("{window: {size: 10s}}", "time: data.t")).send(1, "m", reading(1))
    assert run.finish(until).fired() == expected


def test_advance_stops_at_its_budget():
    run = Run(one_rule("{alert: {silentFor: 1s}}", "key: data"))
    for key in range(50):
        run.send(0, "m", key)
    assert not run.engine.advance(at(5), budget=10)
    assert len(run.engine.firings) == 10
    assert len(run.advance(5).fired()) == 50


def test_an_idle_key_is_forgotten_and_unkeyed_state_is_not():
    for dependency, seen in (("key: data", [1, 2, 1]), ("", [1, 2, 3])):
        run = Run(one_rule(COUNTING, dependency, "keyTTL: 10s")).send(0, "m", "x").send(10, "m", "x").send(21, "m", "x")
        assert [count for _, count in run.fired("r.seen")] == seen


def test_a_forgotten_key_leaves_nothing_behind():
    run = Run(one_rule("{rolling: {count: 5, aggregate: {c: count()}}}", "key: data", "keyTTL: 10s")).send(0, "m", "x")
    run.commit()
    run.advance(1000).commit()
    assert (run.engine.key_count, run.engine.next_due, set(run.journal)) == (0, NEVER, {"layout"})


def test_a_timer_or_an_open_alert_keeps_a_key():
    run = Run(one_rule("{alert: {when: data.v, clearFor: 50s}}", "key: data.k", "keyTTL: 1s"))
    run.send(0, "m", {"k": "x", "v": True}).send(100, "m", {"k": "x", "v": False})
    assert run.advance(150).engine.key_count == 1
    assert run.advance(151).engine.key_count == 0
    assert run.fired("r.alert.state") == [(0, "raised"), (150, "cleared")]


@pytest.mark.parametrize(("throttle", "days"), [("1s", 7), ("30d", 30)])
def test_the_default_ttl_is_a_week_or_the_longest_duration(throttle, days):
    run = Run(one_rule(f"{{throttle: {throttle}}}", "key: data")).send(0, "m", "x")
    assert run.advance(days * DAY / SECOND).engine.key_count == 1
    assert run.advance(days * DAY / SECOND + 1).engine.key_count == 0


def test_past_max_keys_the_one_seen_longest_ago_goes():
    run = Run(one_rule(COUNTING, "key: data", "maxKeys: 2"))
    for key in "xyxzxy":
        run.send(0, "m", key)
    assert [count for _, count in run.fired("r.seen")] == [1, 1, 2, 1, 3, 1]
    assert (run.engine.evicted, run.engine.keys("", 10)) == (2, ["y", "x"])


def test_an_evicted_keys_waiting_events_are_counted():
    run = Run(one_rule(COUNTING, "key: data.k, time: data.t", "maxKeys: 1"))
    run.send(0, "m", reading(0)).send(0, "m", reading(0, "y"))
    assert run.finish().fired("key") == [(0, "y")]
    assert run.dropped("dependency/m") == {"key_evicted": 1}


def test_dead_timers_do_not_pile_up():
    run = Run(one_rule("{alert: {silentFor: 1d}}", "key: data", "maxKeys: 10"), history=0)
    for key in range(5000):
        run.send(0, "m", key)
    assert run.engine.timer_count == 10
    assert len(run.engine._schedule.heap) < 1100
    assert len(run.finish(2 * DAY / SECOND).fired()) == 10
