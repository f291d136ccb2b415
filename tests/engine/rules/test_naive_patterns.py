"""Sequences, `hold: all`, newestBy and the ranking aggregates, against slow and obvious versions."""

import json
import random
import statistics
from collections import Counter

import pytest

from tests.support.engines import Run, one_rule

SEEDS = range(20)


def history(rng, count=50):
    time, events = 0, []
    for number in range(count):
        time += rng.choice([0, 1, 1, 2, 7])
        events.append({"n": number, "t": time, "v": rng.randint(0, 5), "g": rng.choice("abcd")})
    return events


def played(spec, events, rng, name=lambda event: "m"):
    run = Run(spec)
    for event in events:
        run.send(event["t"], name(event), event)
        if rng.random() < 0.06:
            run.restart()
    return run.finish(1000)


TESTS = {
    "data.v > 2": lambda event, taken: event["v"] > 2,
    "data.v < 4": lambda event, taken: event["v"] < 4,
    "data.g == 'a'": lambda event, taken: event["g"] == "a",
    "data.v > matched.last.v": lambda event, taken: bool(taken) and event["v"] > taken[-1][-1]["v"],
}


def naive_sequence(spec, within, events):
    """An attempt is a list, for each stage that it has reached, of that stage's events."""
    stages, attempts, complete, expired = spec["stages"], [], [], []

    def shaped(attempt):
        pairs = zip(stages, attempt, strict=False)
        return {s["name"]: taken if s["times"] > 1 or s["orMore"] else taken[0] for s, taken in pairs}

    def survives(attempt, event):
        stage, following = stages[len(attempt) - 1], stages[len(attempt) :][:1]
        enough = len(attempt[-1]) >= stage["times"]
        if enough and "unless" in following[0] and TESTS[following[0]["unless"]](event, attempt):
            return False
        if enough and TESTS[following[0]["when"]](event, attempt):
            attempt.append([event])
        elif (stage["orMore"] or not enough) and TESTS[stage["when"]](event, attempt):
            attempt[-1].append(event)
        elif spec["strict"]:
            return False
        return True

    for event in [*events, {"t": 10**6, "v": 3, "g": ""}]:
        expired += [
            (each[0][0]["t"] + within, shaped(each)) for each in attempts if each[0][0]["t"] + within < event["t"]
        ]
        attempts = [each for each in attempts if each[0][0]["t"] + within >= event["t"] and survives(each, event)]
        if "n" in event and TESTS[stages[0]["when"]](event, []):
            attempts.append([[event]])
        done = [each for each in attempts if len(each) == len(stages) and len(each[-1]) >= stages[-1]["times"]]
        complete += [(event["t"], shaped(each)) for each in (done if spec["overlap"] else done[:1])]
        attempts = [] if done and not spec["overlap"] else [each for each in attempts if each not in done]
    return expired if spec["emit"] == "expired" else complete


@pytest.mark.parametrize("seed", range(60))
def test_sequences(seed):
    rng = random.Random(seed)
    stages = [
        {"name": f"s{n}", "when": rng.choice(list(TESTS)[: 4 if n else 3]), "times": rng.choice([1, 1, 2])}
        | {"orMore": rng.random() < 0.4}
        | ({"unless": "data.g == 'a'"} if n and rng.random() < 0.3 else {})
        for n in range(rng.randint(1, 3))
    ]
    stages[-1]["orMore"], within, events = False, rng.choice([3, 10, 30]), history(rng)
    spec = {"stages": stages, "within": f"{within}s", "strict": rng.random() < 0.3, "overlap": rng.random() < 0.5}
    spec["emit"] = rng.choice(["matched", "matched", "expired"])
    run = played(one_rule(json.dumps({"sequence": spec})), events, rng)
    assert run.fired("r") == naive_sequence(spec, within, events)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("emit", ["matched", "expired"])
@pytest.mark.parametrize("conditions", ["x && y", "x -> y", "x -> !y"])
def test_hold_all(conditions, emit, seed):
    rng = random.Random(seed)
    within, events, tested = rng.choice([2, 9]), history(rng), seed % 2

    def name(event):
        return "x" if event["g"] in "ab" else "y"

    pairs = [
        {name(old): old, name(new): new}
        for new in events
        for old in events[: new["n"]]
        if name(old) != name(new) and new["t"] - old["t"] <= within and ("&&" in conditions or name(old) == "x")
    ]
    pairs = [pair for pair in pairs if not tested or pair["x"]["v"] < pair["y"]["v"]]
    held = [event for event in events if "&&" in conditions or name(event) == "x"]
    alone = [(each["t"] + within, {name(each): each}) for each in held if not any(each in p.values() for p in pairs)]
    matched = [(max(event["t"] for event in pair.values()), pair) for pair in pairs]

    join = {"conditions": conditions, "within": f"{within}s", "hold": "all", "emit": emit}
    join |= {"where": "data.x.v < data.y.v"} if tested else {}
    spec = {"dependencies": [{"name": "x"}, {"name": "y"}], "rules": [{"name": "r", "join": join}], "fire": {"go": "r"}}
    assert played(spec, events, rng, name).fired("r") == (alone if emit == "expired" or "!" in conditions else matched)


def percentile(values, percent):
    return statistics.quantiles(values, n=100, method="inclusive")[percent - 1] if len(values) > 1 else values[0]


AGGREGATES = {
    "countIf(data.v > 2)": lambda events: sum(event["v"] > 2 for event in events),
    "percentile(data.v, 35)": lambda events: pytest.approx(percentile([event["v"] for event in events], 35)),
    "percentile(data.v, 100)": lambda events: max(event["v"] for event in events),
    "top(data.v * 4, 2)": lambda events: [
        {"value": value, "count": count}
        for value, count in sorted(Counter(e["v"] * 4 for e in events).items(), key=lambda it: (-it[1], str(it[0])))[:2]
    ],
    "maxBy(data.n, data.v)": lambda events: max(events, key=lambda event: event["v"])["n"],
    "minBy(data.n, data.g)": lambda events: min(events, key=lambda event: event["g"])["n"],
    "min(data.v)": lambda events: min(event["v"] for event in events),
    "max(data.v)": lambda events: max(event["v"] for event in events),
    "sum(data.v)": lambda events: sum(event["v"] for event in events),
    "first(data.n)": lambda events: events[0]["n"],
    "last(data.n)": lambda events: events[-1]["n"],
    "collect(data.n)": lambda events: [event["n"] for event in events],
}


@pytest.mark.parametrize("seed", range(36))
def test_aggregates_over_what_rolling_covers(seed):
    rng = random.Random(seed)
    newest, resets, bound, events = seed % 2, seed % 4 > 1, rng.randint(1, 9), history(rng)
    shape = [{"size": f"{bound}s"}, {"count": bound}, {} if newest else {"count": 99}][seed % 3]

    def covered(past):
        start = max((event["n"] for event in past if resets and event["v"] == 0), default=0)
        past = past[start:][-shape.get("count", 0) :]
        past = [event for event in past if "size" not in shape or event["t"] > past[-1]["t"] - bound]
        return [e for at, e in enumerate(past) if not newest or all(e["g"] != later["g"] for later in past[at + 1 :])]

    step = shape | {"aggregate": {f"a{index}": text for index, text in enumerate(AGGREGATES)}}
    step |= ({"newestBy": "data.g"} if newest else {}) | ({"resetWhen": "data.v == 0"} if resets else {})
    fired = played(one_rule(json.dumps({"rolling": step})), events, rng).fired(*(f"r.{a}" for a in step["aggregate"]))
    assert fired == [(e["t"], *(naive(covered(events[: e["n"] + 1])) for naive in AGGREGATES.values())) for e in events]


@pytest.mark.parametrize("seed", range(6))
def test_totals_that_keep_no_events(seed):
    rng = random.Random(seed)
    events, texts = history(rng), [text for text in AGGREGATES if "By" in text or "If" in text]
    step = {"count": 10, "aggregate": {f"a{index}": text for index, text in enumerate(texts)}}
    fired = played(one_rule(json.dumps({"window": step})), events, rng).fired("r.a0", "r.a1", "r.a2")
    assert [row[1:] for row in fired] == [
        tuple(AGGREGATES[text](events[start : start + 10]) for text in texts) for start in range(0, 50, 10)
    ]


def test_a_long_window_ranks_as_a_short_one_does():
    values = random.Random(1).sample(range(5000), 2500)
    run = Run(one_rule("{window: {count: 2400, everyCount: 100, aggregate: {p: 'percentile(data, 35)'}}}"), history=0)
    for value in values:
        run.send(0, "m", value)
    assert [p for _, p in run.fired("r.p")] == pytest.approx(
        [percentile(values[:2400], 35), percentile(values[100:], 35)]
    )


def test_attempts_share_their_events():
    stages = "[{name: a, when: data, orMore: true}, {name: b, when: '!data'}]"
    run = Run(one_rule(f"{{sequence: {{within: 1h, stages: {stages}}}}}", extra="limits: {sequenceAttempts: 100}"))
    for _ in range(300):
        run.send(0, "m", True)
    run.commit()
    assert sum(map(len, run.journal.values())) < 300 * 150
    assert run.dropped("rule/r/0") == {"sequence_full": 200}
    assert run.send(1, "m", False).fired("r.a") == [(1, [True] * 300)]
