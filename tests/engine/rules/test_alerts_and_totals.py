"""Totals that fall, reminders, staleness, muting, waits from the data, and calendars. Events are (second, data)."""

import pytest

from tests.support.engines import START, Run, at, one_rule
from tocsin.core.times import SECOND, format_time, parse_time

COUNT = "size: 10s, aggregate: {c: count()}"
STATE = "r.alert.state"


def case(name, steps, events, path, expected):
    return pytest.param(steps, events, path, expected, id=name)


def v(*pairs):
    return [(time, {"v": value}) for time, value in pairs]


# fmt: off
CASES = [
    case("empty windows have no values, but last stays",
         "{window: {size: 10s, emitEmpty: 2, aggregate: {a: avg(data.v), l: last(data.v), c: collect(data.v)}}},"
         " {select: {x: '[data.a, data.l, data.c]'}}", v((1, 4), (45, 6)), "r.x",
         [(10, [4, 4, [4]]), (20, [None, 4, []]), (30, [None, 4, []]), (50, [6, 6, [6]]), (60, [None, 6, []]),
          (70, [None, 6, []])]),
    case("a sliding window is empty once its events have left", f"{{window: {{{COUNT}, every: 5s, emitEmpty: 1}}}}",
         v((1, 1)), "r.c", [(5, 1), (10, 1), (15, 0)]),
    case("too few raises at zero", f"{{window: {{{COUNT}}}}}, {{alert: {{when: data.c < 1}}}}", v((1, 1), (35, 1)),
         STATE, [(20, "raised"), (40, "cleared"), (50, "raised")]),
    case("a field made from aggregates counts as one",
         f"{{rolling: {{{COUNT}}}}}, {{set: {{d: data.c * 2}}}}, {{alert: {{when: data.d > 1}}}}", v((1, 1)), STATE,
         [(1, "raised"), (11, "cleared")]),
    case("a test of the event's own field leaves the default off",
         f"{{rolling: {{{COUNT}}}}}, {{alert: {{when: data.c >= data.v}}}}", v((1, 1)), STATE, [(1, "raised")]),
    case("the default can be refused", f"{{window: {{{COUNT}, emitEmpty: 0}}}}, {{alert: {{when: data.c > 0}}}}",
         v((1, 1)), STATE, [(10, "raised")]),
    case("a burst does not outlast detect's for",
         f"{{rolling: {{{COUNT}}}}}, {{detect: {{when: data.c > 0, for: 15s}}}}", v((1, 1)), "r.c", []),
    case("an expiry is once an instant, and not when an event enters", f"{{rolling: {{{COUNT}, emitOnExpiry: true}}}}",
         v((1, 1), (1, 2), (3, 3), (13, 4)), "r",
         [(1, {"v": 1, "c": 1}), (1, {"v": 2, "c": 2}), (3, {"v": 3, "c": 3}), (11, {"v": 3, "c": 1}),
          (13, {"v": 4, "c": 1}), (23, {"v": 4, "c": 0})]),
    case("a second rolling does not count the first one's expiries",
         f"{{rolling: {{{COUNT}}}}}, {{rolling: {{size: 30s, aggregate: {{d: count()}}}}}},"
         " {alert: {when: data.c + data.d > 0}}", v((1, 1)), "r.d", [(1, 1), (31, 0)]),
    case("silence ignores empty windows", f"{{window: {{{COUNT}, emitEmpty: 9}}}}, {{alert: {{silentFor: 25s}}}}",
         v((1, 1)), STATE, [(35, "raised")]),
    case("staleness ignores them too, and they raise nothing after it",
         f"{{window: {{{COUNT}, emitEmpty: 9}}}}, {{alert: {{when: data.c < 1, staleAfter: 25s}}}}", v((1, 1)),
         "r.alert.stale", [(20, None), (35, True)]),
    case("an escalation or a clear takes a reminder's place",
         "{alert: {when: data.v, repeatEvery: 5s, escalateAfter: 10s, clearFor: 2s}}", v((1, True), (19, False)), STATE,
         [(1, "raised"), (6, "reminder"), (11, "escalated"), (16, "reminder"), (21, "cleared")]),
    case("staleness ends a wait, and counts from the last usable event",
         "{alert: {when: data.v, for: 6s, staleAfter: 6s}}", v((1, True), (20, True), (24, True), (28, None)), STATE,
         [(26, "raised"), (30, "cleared")]),
    case("staleness retires a silent key", "{alert: {silentFor: 5s, staleAfter: 8s}}", v((1, 1), (50, 1)), STATE,
         [(6, "raised"), (9, "cleared"), (55, "raised"), (58, "cleared")]),
    case("unmuting emits the raise and the escalation that were held back",
         "{alert: {when: data.v > 0, muteWhen: data.v == 2, escalateAfter: 2s}}", v((1, 2), (9, 1)), "r.alert",
         [(9, {"state": state, "since": format_time(at(1)), "seconds": 8}) for state in ("raised", "escalated")]),
    case("muted, only a raise that was emitted is cleared",
         "{alert: {when: data.v > 0, muteWhen: data.v % 2 == 0, repeatEvery: 2s}}",
         v((1, 1), (2, 2), (9, 0), (10, 2), (20, -1)), STATE, [(1, "raised"), (9, "cleared")]),
    case("a wait comes from the event that starts it", "{alert: {when: true, for: '${data.v}'}}",
         v((1, "soon"), (2, "8d"), (3, -1), (4, "10s"), (5, 1)), STATE, [(14, "raised")]),
    case("after a raise it comes from the newest event", "{alert: {when: true, escalateAfter: '${data.v}'}}",
         v((1, 50), (2, "10")), STATE, [(1, "raised"), (11, "escalated")]),
    case("silence from the data", "{alert: {silentFor: '${data.v}'}}", v((9, 50), (10, 2.5)), STATE,
         [(12.5, "raised")]),
    case("detect's for from the data", "{detect: {when: true, for: '${data.v}'}}", v((1, 0), (2, 5), (3, 1)), "r.v",
         [(7, 1)]),
    case("a throttle from the data", "{throttle: '${data.v}'}", v((1, 5), (5, 1), (6, 1), (7, 9)), "r.v",
         [(1, 5), (6, 1), (7, 9)]),
    case("fsm's after from the data",
         "{fsm: {initial: a, transitions: [{from: a, to: b, after: '${data.v}'},"
         " {from: b, to: c, after: '${data.v}'}]}}",
         v((1, 5), (2, 20)), "r.fsm.to", [(6, "b"), (26, "c")]),
    case("a size from the data opens at its first event", "{window: {size: '${data.v}', aggregate: {c: count()}}}",
         v((3, 5), (8, 1), (9, 2)), "r.c", [(8, 2), (11, 1)]),
    case("each event gives the gap after it", "{window: {gap: '${data.v}', count: 3, aggregate: {c: count()}}}",
         v((1, 9), (5, 1), (7, 9), (8, 9), (9, 9)), "r.c", [(6, 2), (9, 3)]),
    case("a throttle for each value", "{throttle: {for: 5s, by: data.v}}", v((1, "a"), (2, "b"), (5, "a"), (6, "a")),
         "r.v", [(1, "a"), (2, "b"), (6, "a")]),
    case("an offset moves a window's ends", f"{{window: {{{COUNT}, offset: 3s}}}}", v((3, 1), (4, 1), (13, 1)), "r.c",
         [(3, 1), (13, 2)]),
    case("a window covers the newest of each value",
         "{window: {size: 10s, newestBy: data.v % 2, aggregate: {c: collect(data.v)}}}",
         v((1, 1), (2, 2), (3, 3)), "r.c", [(10, [2, 3])]),
]
# fmt: on


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
@pytest.mark.parametrize(("steps", "events", "path", "expected"), CASES)
def test_steps(steps, events, path, expected, restart):
    run = Run(one_rule(steps))
    for time, data in events:
        run.send(time, "m", data)
        if restart:
            run.restart()
    assert run.finish(200).fired(path) == expected


def test_what_fails_on_an_empty_window_is_no_fault_and_changes_nothing():
    steps = "{window: {size: 10s, aggregate: {a: avg(data)}}}, {set: {b: data.a * 2}}, {alert: {when: data.b > 1}}"
    run = Run(one_rule(steps)).send(1, "m", 5).finish(99)
    assert run.fired(STATE) == [(10, "raised")]
    assert (run.engine.counts()["rule/r/1"].skipped, run.dropped("rule/r/2")) == ({}, {"no_values": 1})


def test_a_value_that_fails_is_counted_and_a_null_is_not():
    steps = "{set: {a: data.no, b: 'null'}}, {rolling: {aggregate: {s: sum(data.v), t: last(data.b)}}}"
    run = Run(one_rule(steps, "transform: {jq: '., 1, 2'}")).send(1, "m", {"v": "warm"})
    skipped = {node: counts.skipped for node, counts in run.engine.counts().items() if counts.skipped}
    assert skipped == {
        "dependency/m": {"extra_outputs": 2},
        "rule/r/0": {"unusable_field": 1},
        "rule/r/1": {"unusable_value": 1},
    }
    details = [note.detail for note in run.engine.notes if note.outcome == "skipped"]
    assert ("split" in details[0], details[1]) == (True, "the field a is null: data.no is missing")
    assert len(run.fired()) == 1


@pytest.mark.parametrize(
    "step",
    ["{rolling: {newestBy: data.k, aggregate: {c: count()}}}", "{throttle: {for: '${data.wait}', by: data.k}}"],
)
def test_past_the_limit_a_new_value_is_dropped_and_a_known_one_is_taken(step):
    run = Run(one_rule(step, extra="limits: {windowEvents: 2}"))
    for time, key, wait in ((1, "a", 99), (2, "b", 2), (3, "c", 1), (4, "b", 1)):
        run.send(time, "m", {"k": key, "wait": wait})
    assert (run.fired("r.k"), run.dropped("rule/r/0")) == ([(1, "a"), (2, "b"), (4, "b")], {"window_full": 1})


@pytest.mark.parametrize(
    ("unit", "zone", "time", "start", "end"),
    [
        ("hour", "Asia/Kolkata", "2026-03-02T00:30:00Z", "2026-03-02T00:30:00Z", "2026-03-02T01:30:00Z"),
        ("hour", "Europe/Paris", "2026-10-25T01:10:00Z", "2026-10-25T01:00:00Z", "2026-10-25T02:00:00Z"),
        ("day", "Europe/Paris", "2026-10-25T12:00:00Z", "2026-10-24T22:00:00Z", "2026-10-25T23:00:00Z"),
        ("day", "America/Santiago", "2026-09-06T12:00:00Z", "2026-09-06T04:00:00Z", "2026-09-07T03:00:00Z"),
        ("week", "UTC", "2026-03-08T23:59:59Z", "2026-03-02T00:00:00Z", "2026-03-09T00:00:00Z"),
        ("month", "America/New_York", "2027-01-01T04:00:00Z", "2026-12-01T05:00:00Z", "2027-01-01T05:00:00Z"),
    ],
)
def test_calendar_bounds(unit, zone, time, start, end):
    time, last = ((parse_time(each) - START) / SECOND for each in (time, end))
    run = Run(one_rule(f"{{window: {{calendar: {unit}, timezone: {zone}}}}}")).send(time, "m")
    assert run.finish(last).fired("r.window") == [(last, {"start": start, "end": end})]


def test_at_a_calendar_windows_end_a_summary_belongs_to_it_and_an_event_to_the_next():
    rules = """[{name: half, from: [m],
         steps: [{window: {size: 30m, aggregate: {v: count()}}}, {set: {v: data.v * 10}}]},
        {name: r, from: [m, half], steps: [{window: {calendar: hour, aggregate: {all: collect(data.v)}}}]}]"""
    run = Run(f"{{dependencies: [{{name: m}}], rules: {rules}, fire: {{go: r}}}}")
    run.send(3000, "m", {"v": 1}).send(3600, "m", {"v": 2}).restart()
    assert run.finish(9000).fired("r.all") == [(3600, [1, 20]), (7200, [2])]


def test_an_alert_that_was_open_before_expiries_were_emitted_clears():
    steps = f"{{rolling: {{{COUNT}, emitOnExpiry: false}}}}, {{alert: {{when: data.c > 0}}}}"
    run = Run(one_rule(steps)).send(1, "m", {}).advance(50).restart(one_rule(steps.replace("false", "true")))
    assert run.finish(99).fired(STATE) == [(1, "raised"), (11, "cleared")]
