"""The engine against naive versions, which work everything out again from the whole history."""

import json
import random
import statistics
from fractions import Fraction

import pytest

from tests.support.engines import START, Run, one_rule
from tocsin.core.times import SECOND

SEEDS = range(25)


def numbers(values):
    return [float(v) if isinstance(v, str) else v for v in values if type(v) in (int, float) or v == "2.5"]


def truths(values):
    return [value for value in values if isinstance(value, bool)]


def over(pick, function):
    return lambda values: function(pick(values)) if pick(values) else None


TOTALS = {
    "count": len,
    "sum": over(numbers, lambda values: float(sum(map(Fraction, values)))),
    "avg": over(numbers, statistics.mean),
    "min": over(numbers, min),
    "max": over(numbers, max),
    "stddev": over(numbers, statistics.pstdev),
    "first": over(list, lambda values: values[0]),
    "last": over(list, lambda values: values[-1]),
    "any": over(truths, any),
    "all": over(truths, all),
}
BOUNDED = {
    **TOTALS,
    "median": over(numbers, statistics.median),
    "distinct": lambda values: len(set(map(json.dumps, values))),
    "collect": list,
}


def history(rng):
    """(second, value) pairs, with ties and gaps."""
    time, events = 0, []
    for _ in range(60):
        time += rng.choice([0, 1, 1, 2, 3, 11])
        value = rng.choice([rng.randint(-3, 3), rng.uniform(-9, 9), rng.choice([None, True, False, "2.5", "x", 1e18])])
        events.append((time, value))
    return events


def summary(functions, events):
    usable = [value for _, value in events if value is not None]
    results = {name: function(usable) for name, function in functions.items()}
    near = {name: pytest.approx(value, rel=1e-14) for name, value in results.items() if isinstance(value, float)}
    return {"events": len(events), **results, **near}


def summaries(kind, shape, functions, events):
    aggregate = {"events": "count()", **{name: f"{name}(data.v)" for name in functions}}
    run = Run(one_rule(json.dumps({kind: {**shape, "aggregate": aggregate}})))
    for time, value in events:
        run.send(time, "m", {"v": value})
    return [(time, {name: data[name] for name in aggregate}) for time, data in run.finish(1000).fired("r")]


@pytest.mark.parametrize("seed", SEEDS)
def test_time_windows(seed):
    rng = random.Random(seed)
    size, events, functions = rng.randint(1, 12), history(rng), rng.choice([TOTALS, BOUNDED])
    every = rng.choice([size, rng.randint(1, 12)])
    ends = [end for end in range(1000) if (START // SECOND + end) % every == 0]
    windows = [(end, [event for event in events if end - size < event[0] <= end]) for end in ends]
    expected = [(end, summary(functions, inside)) for end, inside in windows if inside]
    assert summaries("window", {"size": f"{size}s", "every": f"{every}s"}, functions, events) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_count_windows(seed):
    rng = random.Random(seed)
    count, events, functions = rng.randint(1, 8), history(rng), rng.choice([TOTALS, BOUNDED])
    every = rng.choice([count, rng.randint(1, 8)])
    ends = range(count, len(events) + 1, every)
    expected = [(events[end - 1][0], summary(functions, events[end - count : end])) for end in ends]
    assert summaries("window", {"count": count, "everyCount": every}, functions, events) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_gap_windows(seed):
    rng = random.Random(seed)
    gap, size, events = rng.randint(1, 4), rng.choice([None, 3, 7]), history(rng)
    functions = rng.choice([TOTALS, BOUNDED])

    def closes(group):
        return min(group[-1][0] + gap, group[0][0] + (size or 10_000))

    groups = [[events[0]]]
    for event in events[1:]:
        if event[0] > closes(groups[-1]):
            groups.append([])
        groups[-1].append(event)
    shape = {"gap": f"{gap}s", **({"size": f"{size}s"} if size else {})}
    assert summaries("window", shape, functions, events) == [
        (closes(each), summary(functions, each)) for each in groups
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_rolling(seed):
    rng = random.Random(seed)
    bound, events = rng.randint(1, 12), history(rng)
    shape, functions, covered = [
        ({"size": f"{bound}s"}, BOUNDED, lambda past: [event for event in past if event[0] > past[-1][0] - bound]),
        ({"count": bound}, BOUNDED, lambda past: past[-bound:]),
        ({}, TOTALS, lambda past: past),
    ][seed % 3]
    expected = [(time, summary(functions, covered(events[: index + 1]))) for index, (time, _) in enumerate(events)]
    assert summaries("rolling", shape, functions, events) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_zscore(seed):
    rng = random.Random(seed)
    count, warmup = rng.choice([None, 1, 3, 10]), rng.randint(1, 6)
    values = [rng.choice([5, 5, rng.uniform(0, 10)]) for _ in range(40)]
    run = Run(one_rule(json.dumps({"zscore": {"value": "data.v", "count": count, "warmup": warmup}})))
    expected = []
    for index, value in enumerate(values):
        run.send(index, "m", {"v": value})
        earlier = values[:index][-(count or index) :]
        expected.append(
            0 if index < warmup else (value - statistics.mean(earlier)) / (statistics.pstdev(earlier) or 1e-6)
        )
    assert [score for _, score in run.fired("r.zscore")] == pytest.approx(expected)


def naive_together(conditions, within, events):
    """Each event looks back, as far as the last firing, for the newest of each name."""
    firings, start = [], 0
    for index, (time, _) in enumerate(events):
        held = {name: at for at, (then, name) in enumerate(events) if start <= at <= index and time - then <= within}
        test = conditions.replace("&&", "and").replace("||", "or")
        if eval(test, {name: name in held for name in "abc"}):
            firings.append((time, *(held.get(name) for name in "abc")))
            start = index + 1
    return firings


def naive_sequence(conditions, within, events):
    """With a and b as X, and c as Y, all depends on the event that follows an X."""
    firings = []
    for index, ((time, name), (later, follower)) in enumerate(zip(events, [*events[1:], (10**6, "")], strict=True)):
        held, in_time = (index if name == "a" else None, index if name == "b" else None), later - time <= within
        if name != "c" and "!" in conditions and not in_time:
            firings.append((time + within, *held, None))
        elif name != "c" and "!" not in conditions and in_time and follower == "c":
            firings.append((later, *held, index + 1))
    return firings


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(
    "conditions", ["a && b && c", "a && b || c", "a && (b || c)", "(a || b) -> c", "(a || b) -> !c"]
)
def test_conditions_for_each_key(conditions, seed):
    rng = random.Random(seed)
    within = rng.choice([2, 5, 20])
    dependencies = [{"name": name, "key": "data.k"} for name in "abc"]
    run = Run(
        {"dependencies": dependencies, "fire": {"go": {"conditions": conditions, "conditionsWithin": f"{within}s"}}}
    )
    by_key = {"x": [], "y": []}
    for time, _ in history(rng):
        key, name = rng.choice("xy"), rng.choice("abc")
        run.send(time, name, {"k": key, "at": len(by_key[key])})
        by_key[key].append((time, name))
    fired = run.finish(1000).fired("a.at", "b.at", "c.at", "key")
    naive = naive_sequence if "->" in conditions else naive_together
    for key, events in by_key.items():
        assert [row[:-1] for row in fired if row[-1] == key] == naive(conditions, within, events)


@pytest.mark.parametrize("seed", SEEDS)
def test_events_apply_in_time_order_and_late_ones_are_dropped(seed):
    rng = random.Random(seed)
    lateness = rng.randint(0, 6)
    run = Run({"dependencies": [{"name": "m", "time": "data.t"}], "lateness": f"{lateness}s", "fire": {"go": "m"}})
    accepted, applied = [], []
    for index, (arrival, _) in enumerate(history(rng)):
        if accepted:
            newest, first_arrival, _ = max(accepted, key=lambda event: event[0])
            applied += [time for time, _, _ in accepted if time <= newest + arrival - first_arrival - lateness]
        time = arrival + 1000 - rng.randint(0, 8)
        run.send(arrival, "m", {"t": time, "n": index})
        if time >= max(applied, default=0):
            accepted.append((time, arrival, index))
    assert [number for _, number in run.finish().fired("m.n")] == [index for _, _, index in sorted(accepted)]


def test_a_huge_value_leaves_no_trace():
    run = Run(one_rule("{rolling: {count: 3, aggregate: {total: sum(data.v), spread: stddev(data.v)}}}"))
    for index, value in enumerate([0.1, 1e300, 1e-300, 0.25, 0.5, 0.75]):
        run.send(index, "m", {"v": value})
    results = run.fired("r.total", "r.spread")
    assert results[2][1:] == (1e300, pytest.approx(statistics.pstdev([0.1, 1e300, 1e-300])))
    assert results[-1][1:] == (1.5, pytest.approx(statistics.pstdev([0.25, 0.5, 0.75]), rel=1e-15))


def test_a_long_run_on_a_large_offset_stays_exact():
    values = [1e9 + 0.1 * (index % 7) for index in range(20_000)]
    run = Run(one_rule("{window: {count: 20000, aggregate: {total: sum(data.v), spread: stddev(data.v)}}}"), history=0)
    for value in values:
        run.send(0, "m", {"v": value})
    exact = float(sum(map(Fraction, values)))
    assert run.fired("r.total", "r.spread") == [(0, exact, pytest.approx(statistics.pstdev(values), rel=1e-15))]
