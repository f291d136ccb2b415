"""An event from before a timer that has run, and a key whose clock leaps."""

from functools import partial

import pytest

from tests.support.engines import Run, at, one_rule

TIMED = "key: data.k, time: data.t"


def reading(seconds, key="x"):
    return {"k": key, "t": at(seconds) / 1e6}


def test_an_old_event_reaches_the_rules_and_triggers_that_have_run_no_timer():
    run = Run(f"""
        dependencies: [{{name: m, {TIMED}}}]
        rules:
          - {{name: quiet, from: [m], steps: [{{alert: {{silentFor: 50s}}}}]}}
          - {{name: slow, from: [m], steps: [{{window: {{size: 600s, aggregate: {{c: count()}}}}}}]}}
          - {{name: both, from: [m, quiet], steps: [{{rolling: {{aggregate: {{c: count()}}}}}}]}}
        fire: {{plain: m, slow: slow, pair: m && quiet}}
    """)
    run.send(1, "m", reading(1)).send(100, "m", reading(20)).send(100, "m", reading(51)).send(100, "m", reading(52))
    fired = run.advance(106).restart().finish(700).fired("trigger", "slow.c")
    assert [time for time, trigger, _ in fired if trigger == "plain"] == [1, 20, 51, 52]
    assert (600, "slow", 4) in fired


def test_each_drop_is_at_the_node_that_had_gone_further():
    run = Run(f"""
        dependencies: [{{name: m, {TIMED}}}]
        rules:
          - {{name: quiet, from: [m], steps: [{{alert: {{silentFor: 50s}}}}]}}
          - {{name: both, from: [m, quiet], steps: [{{rolling: {{aggregate: {{c: count()}}}}}}]}}
        fire: {{pair: m && quiet}}
    """)
    run.send(1, "m", reading(1)).advance(99).restart()
    run.send(100, "m", reading(20)).send(100, "m", reading(51)).send(100, "m", reading(52)).finish()
    late = {node: counts.dropped["late"] for node, counts in run.engine.counts().items() if "late" in counts.dropped}
    assert late == {"rule/quiet/0": 2, "rule/both/0": 1, "trigger/pair": 1}


def test_an_event_from_before_an_expiry_applies_then_and_leaves_by_its_own_time():
    run = Run(one_rule("{rolling: {size: 10s, emitOnExpiry: true, aggregate: {c: count()}}}", TIMED))
    run.send(1, "m", reading(1)).send(30, "m", reading(4)).restart()
    assert run.finish(99).fired("r.c") == [(1, 1), (11, 0), (11, 1), (14, 0)]


def test_an_event_from_before_an_empty_window_still_counts_in_it():
    run = Run(one_rule("{window: {size: 10s, emitEmpty: 1, aggregate: {c: count()}}}", TIMED))
    run.send(1, "m", reading(1)).send(40, "m", reading(12)).send(40, "m", reading(25))
    assert run.finish(99).fired("r.c") == [(10, 1), (20, 0), (20, 1), (30, 1), (40, 0)]
    assert len({firing.id for firing in run.firings}) == 5


def test_timers_that_run_twice_at_one_time_within_one_arrival_have_their_own_ids():
    steps = "{window: {size: 10s, emitEmpty: 1}}"
    run = Run(one_rule(steps, TIMED)).send(0, "m", reading(-99)).send(0, "m", reading(0)).send(0, "m", reading(-85))
    assert [time for (time,) in run.finish().fired()] == [-90, -80, -80, -70, 0]
    assert len({firing.id for firing in run.firings}) == 5


LOOP = "{fsm: {initial: a, transitions: [{from: a, to: b, after: 100s}, {from: b, to: a, after: 200s}]}}"


@pytest.mark.parametrize(
    ("step", "owed", "last"),
    [(LOOP, 2 * 3_000_000, -100), ("{window: {size: 5000s, every: 1s}}", 5000, -900_000_100 + 4999)],
)
def test_one_leap_runs_a_thousand_timers_in_a_rule_and_counts_the_rest(step, owed, last):
    run = Run(one_rule(step, TIMED), history=0).send(0, "m", reading(-900_000_100)).send(5, "m", reading(-50))
    fired = run.advance(5).fired()
    assert (len(fired), fired[-1], run.dropped("rule/r/0")["leap_full"]) == (1000, (last,), owed - 1000)


def test_a_restart_within_a_leap_does_not_renew_its_bound(monkeypatch):
    run = Run(one_rule(LOOP, TIMED), history=0).send(0, "m", reading(-900_000_100)).advance(9)
    monkeypatch.setattr(run.engine, "advance", partial(run.engine.advance, budget=600))
    assert len(run.send(10, "m", reading(-50)).fired()) < 1000
    assert len(run.restart().advance(10).fired()) == 1000


def test_a_buffer_of_many_windows_is_no_leap():
    run = Run(one_rule("{window: {size: 1s}}", f"split: data, {TIMED}"), history=0)
    assert len(run.send(0, "m", [reading(second) for second in range(-1200, 0)]).finish(9).fired()) == 1200


def test_of_the_reminders_in_a_leap_only_the_last_is_emitted():
    run = Run(one_rule("{alert: {when: true, repeatEvery: 10s, escalateAfter: 25s}}", TIMED))
    run.send(0, "m", reading(-1000)).send(6, "m", reading(3))
    assert run.finish(15).fired("r.alert.state") == [
        (-1000, "raised"),
        (-975, "escalated"),
        (-10, "reminder"),
        (0, "reminder"),
        (10, "reminder"),
    ]


def test_the_last_reminder_before_a_key_goes_stale_is_emitted():
    run = Run(one_rule("{alert: {when: true, repeatEvery: 10s, staleAfter: 35s}}", TIMED))
    run.send(0, "m", reading(-1000)).send(5, "m", reading(0))
    assert run.advance(5).fired("r.alert.state") == [(-1000, "raised"), (-970, "reminder"), (-965, "cleared")]


def test_a_leap_passes_over_no_event_that_waits():
    run = Run(one_rule("{alert: {when: data.on, repeatEvery: 10s}}", TIMED, "lateness: 100s"))
    for time, on in ((-1000, True), (-965, False), (0, False)):
        run.send(0, "m", reading(time) | {"on": on})
    assert run.advance(0).fired("r.alert.state") == [(-1000, "raised"), (-970, "reminder"), (-965, "cleared")]


def test_a_leap_past_many_expiries_ends_with_the_right_total():
    run = Run(one_rule("{rolling: {size: 2000s, emitOnExpiry: true, aggregate: {c: count()}}}", TIMED), history=0)
    for second in range(1100):
        run.send(0, "m", reading(second - 9000))
    assert run.send(0, "m", reading(-9000 + 2000 + 1055)).advance(0).fired("r.c")[-1] == (-7000 + 1049, 50)
    assert run.dropped("rule/r/0") == {"leap_full": 50}


def test_an_expiry_is_never_late_itself():
    steps = "{rolling: {size: 10s, aggregate: {c: count()}}}, {alert: {when: data.c > 0, clearFor: 5s}}"
    run = Run(one_rule(steps, TIMED)).send(1, "m", reading(1)).send(40, "m", reading(4)).finish(99)
    assert run.dropped("rule/r/1") == {"late": 1, "unchanged": 1}


def test_a_leap_past_many_attempts_runs_each_expiry_once_and_in_slices():
    stages = "[{name: a, when: 'true'}, {name: b, when: 'false'}]"
    run = Run(one_rule(f"{{sequence: {{within: 2000s, emit: expired, stages: {stages}}}}}", TIMED), history=0)
    for second in range(60):
        run.send(0, "m", reading(second - 9000))
    whole = run.engine.advance
    slices = []
    run.engine.advance = lambda now, budget=10: slices.append(done := whole(now, 10)) or done
    assert len(run.send(0, "m", reading(0)).advance(0).fired()) == 60
    assert slices.count(False) >= 5
