"""Each step, on one unkeyed dependency. An event is (second, v), and a result (second, the value at `path`)."""

import pytest

from tests.support.engines import Run, one_rule
from tocsin.core.errors import TocsinError
from tocsin.core.spec import ConfigMapRef


def case(name, step, events, path, expected):
    return pytest.param(step, events, path, expected, id=name)


def each_second(*values):
    return list(enumerate(values, 1))


def play(step, events, restart=False):
    run = Run(one_rule(f"{{{step}}}"))
    for time, value in events:
        run.send(time, "m", {} if value is None else {"v": value})
        if restart:
            run.restart()
    return run.finish(100)


TABLE = "as: row, by: data.v, table: {7: seven, '71': longer, none: null}"
DOOR = """fsm: {initial: shut, transitions: [
    {from: shut, to: never, when: data.missing}, {from: shut, to: open, when: data.v == 1},
    {from: open, to: late, after: 9s}, {from: open, to: stuck, after: 5s},
    {from: open, to: open, when: data.v == 2}, {to: shut, when: data.v == 0}]}"""

# fmt: off
CASES = [
    case("where passes only true", "where: data.v", each_second(True, False, None, 1, "true"), "r.v", [(1, True)]),
    case("set reads the incoming event, and an unusable field is null", "set: {v: data.v + 1, w: data.v, x: data.no}",
         [(1, 1)], "r", [(1, {"v": 2, "w": 1, "x": None})]),
    case("select keeps only its fields", "select: {w: data.v, k: key, c: 5}", [(1, 1)], "r",
         [(1, {"w": 1, "k": "", "c": 5})]),
    case("context has the event's ID and time", "select: {c: context}", [(1.5, 1)], "r.c",
         [(1.5, {"id": "e1", "source": "src", "subject": "m", "type": "test", "time": "2026-03-02T00:00:01.5Z",
                 "input": "m"})]),
    case("lookup takes its value as text, and drops a miss", f"lookup: {{{TABLE}}}",
         each_second(7, 7.0, "7", 8, None, "none"), "r.row", [(1, "seven"), (2, "seven"), (3, "seven"), (6, None)]),
    case("lookup's default serves a miss and an unusable value", f"lookup: {{{TABLE}, default: 0}}",
         each_second(8, None), "r.row", [(1, 0), (2, 0)]),
    case("the longest prefix wins", f"lookup: {{{TABLE}, match: prefix}}", each_second(712, 72, 7, 17), "r.row",
         [(1, "longer"), (2, "seven"), (3, "seven")]),
    case("throttle passes an event exactly at its end", "throttle: 5s", [(1, 1), (5.9, 2), (6, 3), (10, 4)], "r.v",
         [(1, 1), (6, 3)]),
    case("a window includes its end", "window: {size: 10s}", [(0, 1), (1, 1), (10, 1)], "r.window",
         [(0, {"start": "2026-03-01T23:59:50Z", "end": "2026-03-02T00:00:00Z"}),
          (10, {"start": "2026-03-02T00:00:00Z", "end": "2026-03-02T00:00:10Z"})]),
    case("a count window is bounded by its events", "window: {count: 2, everyCount: 1}", [(1, 1), (3, 1), (8, 1)],
         "r.window.start", [(3, "2026-03-02T00:00:01Z"), (8, "2026-03-02T00:00:03Z")]),
    case("a gap window is bounded by its events", "window: {gap: 5s}", [(1, 1), (6, 1)], "r.window",
         [(11, {"start": "2026-03-02T00:00:01Z", "end": "2026-03-02T00:00:06Z"})]),
    case("a window's end is an event of the next window",
         "window: {size: 5s}}, {window: {size: 10s, aggregate: {c: count()}}",
         [(1, 1), (7, 1)], "r.c", [(10, 2)]),
    case("large integers add up exactly", "rolling: {aggregate: {s: sum(data.v)}}", each_second(2**62, 1), "r.s",
         [(1, 2**62), (2, 2**62 + 1)]),
    case("a sum too large for a number is null",
         "rolling: {aggregate: {s: sum(data.v)}}", each_second(1.5e308, 1.5e308),
         "r.s", [(1, 1.5e308), (2, None)]),
    case("distinct compares JSON", "window: {count: 5, aggregate: {d: distinct(data.v)}}",
         each_second(1, 1.0, True, {"a": 1, "b": [2]}, {"b": [2.0], "a": 1}), "r.d", [(5, 3)]),
    case("zscore takes numbers in text, and no deviation as 1e-6", "zscore: {value: data.v, warmup: 2}",
         each_second(4, "x", 4, "3"), "r.zscore", [(1, 0), (3, 0), (4, -1e6)]),
    case("previous is unbound at first, and skips unusable values", "detect: {value: data.v, when: value != previous}",
         each_second(1, 1, None, 2), "r.detect", [(4, {"value": 2, "previous": 1})]),
    case("a first hit has a null previous", "detect: {value: data.v, when: value > 0}", [(1, 1)], "r.detect",
         [(1, {"value": 1, "previous": None})]),
    case("a value becomes previous though its test is unusable", "detect: {value: data.v, when: value > 1}",
         each_second(1, "x", 2), "r.detect.previous", [(3, "x")]),
    case("becomes needs a false first, and ignores the unusable", "detect: {becomes: data.v > 5}",
         each_second(9, 1, None, 9, 9, 1, 9), "r", [(4, {"v": 9}), (7, {"v": 9})]),
    case("3 to 3.3 is 10%",
         'detect: {value: data.v, increasesBy: "10%"}', each_second(3, 3.3, 3.6, 1), "r.v", [(2, 3.3)]),
    case("a percentage is of the size of previous", 'detect: {value: data.v, decreasesBy: "50%"}',
         each_second(-10, -14, -21, 0, 0, -0.001), "r.v", [(3, -21), (6, -0.001)]),
    case("a move skips what is no number",
         "detect: {value: data.v, changesBy: 0.5}", each_second(1, "x", "1.5", 1.2, 0.7),
         "r.v", [(3, "1.5"), (5, 0.7)]),
    case("times is once a run",
         "detect: {when: data.v > 0, times: 2}", each_second(1, 0, 1, None, 2, 3, 0, 1, 4), "r.v",
         [(5, 2), (9, 4)]),
    case("a run of becomes lasts while it is true",
         "detect: {becomes: data.v > 0, times: 2}", each_second(1, 1, 0, 1, 2, 3),
         "r.v", [(5, 2)]),
    case("for emits the newest event, once a run", "detect: {value: data.v, when: value > 0, for: 5s}",
         [(1, 1), (6, 2), (20, 3), (21, 0), (22, 1), (27, 0)], "r.detect", [(6, {"value": 2, "previous": 1})]),
    case("hits within a time are counted afresh, over misses", "detect: {when: data.v > 0, times: 2, within: 5s}",
         [(1, 1), (6, 1), (7, 0), (8, 1), (9, 1), (10, 1)], "r.v", [(8, 1), (10, 1)]),
    case("a first event raises, and only changes are emitted",
         "alert: {when: data.v > 5}", each_second(9, 9, None, 1, 1),
         "r.alert", [(1, {"state": "raised", "since": "2026-03-02T00:00:01Z", "seconds": 0}),
                     (4, {"state": "cleared", "since": "2026-03-02T00:00:01Z", "seconds": 3})]),
    case("a false at the end of for comes in time", "alert: {when: data.v > 5, for: 5s}",
         [(1, 9), (6, 1), (7, 8), (8, 7), (9, None)], "r.v", [(12, 7)]),
    case("while open, only clearWhen is tested", "alert: {when: data.v > 5, clearWhen: data.v == 'ok' || data.v == 9}",
         each_second(9, 1, "ok", "ok"), "r.alert.state", [(1, "raised"), (3, "cleared")]),
    case("clearFor starts again",
         "alert: {when: data.v > 5, clearFor: 5s}", [(1, 9), (2, 1), (4, 9), (5, 1), (6, 2)], "r.v",
         [(1, 9), (10, 2)]),
    case("escalation is once, with the newest data",
         "alert: {when: data.v > 5, escalateAfter: 5s}", [(1, 9), (2, 8), (50, 7)],
         "r.v", [(1, 9), (6, 8)]),
    case("a clearing event wins over escalation", "alert: {when: data.v > 5, escalateAfter: 5s}", [(1, 9), (6, 1)],
         "r.alert.state", [(1, "raised"), (6, "cleared")]),
    case("a clearing timer wins over escalation", "alert: {when: data.v > 5, escalateAfter: 5s, clearFor: 2s}",
         [(1, 9), (4, 1)], "r.alert.state", [(1, "raised"), (6, "cleared")]),
    case("unkeyed silence is watched from the start", "alert: {silentFor: 30s, escalateAfter: 5s}", [(40, 1), (70, 2)],
         "r.v", [(30, None), (35, None), (40, 1), (100, 2)]),
    case("fsm takes the first usable transition, and the soonest timer",
         DOOR, [(1, 1), (4, 2), (5, 1), (20, 0)], "r.fsm.to",
         [(1, "open"), (4, "open"), (9, "stuck"), (20, "shut")]),
    case("the initial state is entered at the first event",
         "fsm: {initial: a, transitions: [{from: a, to: b, after: 5s}]}",
         [(10, 1), (12, 2)], "r", [(15, {"v": 2, "fsm": {"from": "a", "to": "b"}})]),
]
# fmt: on


@pytest.mark.parametrize("restart", [False, True], ids=["running", "restarted"])
@pytest.mark.parametrize(("step", "events", "path", "expected"), CASES)
def test_step(step, events, path, expected, restart):
    assert play(step, events, restart).fired(path) == expected


@pytest.mark.parametrize("data", [None, 5, "text", [1]])
def test_data_that_is_no_object_counts_as_empty(data):
    assert Run(one_rule("{set: {was: data}}")).send(1, "m", data).fired("r") == [(1, {"was": data})]


def test_steps_do_not_change_the_event_that_others_share():
    data = {"v": 1}
    assert Run(one_rule("{set: {w: 2}}, {alert: {when: true}}")).send(1, "m", data).fired("r.w") == [(1, 2)]
    assert data == {"v": 1}


def test_sample_passes_its_share_by_id():
    def passed(fraction, start):
        return [value for _, value in play(f"sample: {fraction}", [(start, n) for n in range(2000)]).fired("r.v")]

    assert 430 < len(passed(0.25, 1)) < 570
    assert passed(0.25, 1) == passed(0.25, 2)
    assert (len(passed(0, 1)), len(passed(1, 1))) == (0, 2000)


def test_emitted_events_keep_the_newest_context_and_get_their_own_ids():
    run = play("alert: {when: data.v > 5, escalateAfter: 5s}", [(1, 9), (50, 1)])
    run.commit()
    events = [firing.events["r"] for firing in run.firings]
    assert {(event.source, event.subject, event.type) for event in events} == {("src", "m", "test")}
    assert [event.time for event in events] == [firing.time for firing in run.firings]
    assert len({"e1", "e2", *(event.id for event in events)}) == 5


@pytest.mark.parametrize("step", ["window: {size: 10s,", "rolling: {size: 10s,"])
def test_a_full_window_drops_and_counts(step):
    run = Run(one_rule(f"{{{step} aggregate: {{all: collect(data)}}}}}}", extra="limits: {windowEvents: 2}"))
    for time in (1, 2, 3):
        run.send(time, "m", time)
    assert run.finish(20).fired("r.all")[-1][1] == [1, 2]
    assert run.dropped("rule/r/0") == {"window_full": 1}


def test_a_window_of_totals_holds_no_events_and_so_has_no_limit():
    run = Run(one_rule("{window: {size: 10s, aggregate: {total: sum(data)}}}", extra="limits: {windowEvents: 2}"))
    for time in range(1, 6):
        run.send(time, "m", time)
    assert run.finish(20).fired("r.total") == [(10, 15)]


def test_a_table_is_replaced_and_a_bad_one_is_refused():
    ref = ConfigMapRef.model_validate({"name": "limits", "key": "all"})
    run = Run(one_rule("{lookup: {by: data, as: row, configMap: {name: limits, key: all}}}"), tables={ref: "a: 1"})
    run.send(1, "m", "a").engine.set_table(ref, '{"a": 2}')
    with pytest.raises(TocsinError, match="ConfigMap limits, key all"):
        run.engine.set_table(ref, "a: [")
    assert run.send(2, "m", "a").fired("r.row") == [(1, 1), (2, 2)]
