"""Random Sensors and events for them, from a seeded `random.Random`. Durations are a few seconds."""

from tocsin.core.event import Event
from tocsin.core.times import MILLISECOND, SECOND, format_time
from tocsin.languages.conditions import compile_conditions

SOURCE = "src"
KEYS = ["k1", "k2", "k3", "k4", "k5", 7]

_TOTALS = ["count()", "count(data.v)", "any(data.v > 7)", "all(data.v > 1)"]
_TOTALS += [f"{name}(data.v)" for name in ("sum", "avg", "min", "max", "stddev", "first", "last")]
_TOTALS += ["countIf(data.v > 4)", "maxBy(data.k, data.v)", "minBy(data.v, data.other)"]
_BOUNDED = [*_TOTALS, "median(data.v)", "distinct(data.v)", "collect(data.v)"]
_BOUNDED += ["percentile(data.v, 90)", "top(data.k, 2)"]


def random_logic(rng, *, across_keys=False):
    """A valid Sensor spec. With `across_keys` it may re-key and look up events, and so needs one partition."""
    dependencies = [_dependency(rng, f"d{index}") for index in range(rng.randint(1, 4))]
    keyed = {each["name"]: "key" in each for each in dependencies}
    # Names meet only if they come from the same re-keyed rule, or from none.
    family = dict.fromkeys(keyed, "")
    rules = []
    for index in range(rng.randint(0, 4)):
        is_keyed, names = _peers(rng, keyed, family)
        rule = {"name": f"r{index}", **_input(rng, names)}
        family[rule["name"]] = family[names[0]]
        if across_keys and rng.random() < 0.35:
            key = rng.choice(["data.other", "data.k", "none", "[key, 1]"])
            rule = {"name": rule["name"], "from": rng.sample(list(keyed), min(len(keyed), 2)), "key": key}
            is_keyed, family[rule["name"]] = key != "none", rule["name"]
        readable = [name for name in keyed if is_keyed or not keyed[name]]
        rule["steps"] = [
            step for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3])) for step in _steps(rng, readable, is_keyed)
        ]
        if across_keys and any(keyed.values()) and rng.random() < 0.3:
            table = rng.choice([name for name in keyed if keyed[name]])
            rule["steps"].insert(0, {"lookup": {"from": table, "by": "data.other", "as": "row", "default": 0}})
        rules.append(rule)
        keyed[rule["name"]] = is_keyed
    templates = [{"conditions": rule["name"]} for rule in rules]
    for _ in range(rng.randint(1, 3)):
        conditions, within = _conditions(rng, _peers(rng, keyed, family)[1])
        template = {"conditions": conditions, **({"conditionsWithin": within} if within else {})}
        template["conditionsHold"] = _hold(rng, conditions, within)
        if rng.random() < 0.2:
            template["conditionsReset"] = [{"byTime": {"cron": "* * * * *"}}]
        templates.append(template)
    triggers = [{"template": {"name": f"t{index}", **each, "log": {}}} for index, each in enumerate(templates)]
    spec = {"dependencies": dependencies, "rules": rules, "triggers": triggers}
    if rng.random() < 0.4:
        spec["lateness"] = rng.choice(["0s", "1s", "2s"])
    if rng.random() < 0.4:
        spec["keyTTL"] = _duration(rng)
    return spec


def random_events(rng, spec, count, start):
    """(arrival, event) pairs in order, with ties, repeated IDs, unusable data, and times that are early or late."""
    names = sorted({each["eventName"] for each in spec["dependencies"]})
    events, arrival = [], start
    for index in range(count):
        arrival += rng.choice([0, 0, 1, 250, 500, 500, 1000, 1000, 4000]) * MILLISECOND
        if events and rng.random() < 0.05:
            events.append((arrival, rng.choice(events)[1]))
            continue
        time = arrival - rng.choice([0, 0, 0, 0, 500, 1000, 3000, 8000, -1000]) * MILLISECOND
        data = {
            "k": rng.choice(KEYS),
            "other": rng.choice(KEYS),
            "v": rng.choice([rng.randint(0, 10), rng.randint(0, 10), rng.uniform(0, 10), str(rng.randint(0, 10))]),
            "at": rng.choice([format_time(time), time / SECOND]),
        }
        data["wait"] = rng.choice([1, 2.5, "3s", "1s"])
        data["items"] = [data | {"k": rng.choice(KEYS)} for _ in range(rng.randint(0, 3))]
        if rng.random() < 0.1:
            data[rng.choice(list(data))] = rng.choice([None, "", "warm", [1], 1e300])
        events.append((arrival, Event(f"e{index}", SOURCE, rng.choice(names), "test", arrival, data)))
    return events


def _duration(rng):
    return rng.choice(["1s", "1500ms", "2s", "3s", "5s"])


def _wait(rng):
    return "${data.wait}" if rng.random() < 0.25 else _duration(rng)


def _some(rng, options):
    return {name: value for name, value in options.items() if rng.random() < 0.4}


def _dependency(rng, name):
    dependency = {"name": name, "eventSourceName": SOURCE, "eventName": rng.choice("abc")}
    if rng.random() < 0.7:
        dependency["key"] = rng.choice(["data.k", "data.k", "data.other"])
    if rng.random() < 0.3:
        dependency["time"] = "data.at"
    if rng.random() < 0.2:
        dependency["filters"] = {"data": [{"path": "v", "type": "number", "comparator": ">", "value": ["2"]}]}
    if rng.random() < 0.15:
        dependency["split"] = "data.items"
    return dependency


def _peers(rng, keyed, family):
    """Names that can meet: all keyed, or all unkeyed."""
    one = rng.choice(list(keyed))
    return keyed[one], [name for name in keyed if (keyed[name], family[name]) == (keyed[one], family[one])]


def _conditions(rng, names):
    form = rng.choice(["{} || {}", "{} && {}", "{} && {}", "{} && ({} || {})", "{} -> {}", "({} || {}) -> !{}"])
    timed = "!" in form or (form != "{} || {}" and rng.random() < 0.5)
    return form.format(*rng.choices(names, k=3)), _duration(rng) if timed else None


def _hold(rng, conditions, within):
    pairs = within and compile_conditions(conditions).makes_pairs
    return rng.choice(["newest", "first", "all", "all"] if pairs else ["newest", "newest", "first"])


def _input(rng, names):
    if rng.random() < 0.75:
        return {"from": rng.sample(names, rng.randint(1, min(2, len(names))))}
    conditions, within = _conditions(rng, names)
    join = {"conditions": conditions, "hold": _hold(rng, conditions, within)}
    if (compiled := compile_conditions(conditions)).makes_pairs and rng.random() < 0.4:
        join["where"] = f"data.{compiled.names[0]}.v <= data.{compiled.names[-1]}.v"
    if within:
        join |= {"within": within, "emit": rng.choice(["matched", "expired"])}
    return {"join": join}


def _steps(rng, readable, keyed):
    """One step, or totals with an alert on them."""
    if rng.random() < 0.85:
        return [_step(rng, readable, keyed)]
    totals = {"size": _duration(rng), "aggregate": {"v": "count()", "k": "last(data.k)", "wait": "last(data.wait)"}}
    return [
        {rng.choice(["window", "rolling"]): totals},
        {"alert": _alert(rng, rng.choice(["data.v > 1", "data.v < 1"]))},
    ]


def _step(rng, readable, keyed):
    test = f"has(data.v) ? data.v > {rng.randint(2, 7)} : true"
    other = rng.choice(readable or ["d0"])
    steps = [
        {"where": test},
        {"set": {"w": f'"{other}" in latest ? latest.{other}.v : -1'}},
        {"select": {"v": "data.v * 2", "id": "context.id", "time": "context.time"}},
        {"lookup": {"by": "data.k", "as": "row", "table": {"k1": 1, "k": 2}, "match": "prefix"}},
        {"sample": 0.7},
        {"throttle": rng.choice([_wait(rng), {"for": _wait(rng), "by": "data.other"}])},
        {"sequence": _sequence(rng)},
        {"sequence": _sequence(rng)},
        {"window": {**_window(rng), "aggregate": _aggregates(rng, rng.choice([_TOTALS, _BOUNDED]))}},
        {"window": {**_window(rng), "aggregate": _aggregates(rng, _BOUNDED)}},
        {"rolling": {**_rolling(rng), "aggregate": _aggregates(rng, _BOUNDED)}},
        {"rolling": {**_rolling(rng), "aggregate": _aggregates(rng, _BOUNDED)}},
        {"rolling": {"aggregate": _aggregates(rng, _TOTALS)}},
        {"zscore": {"value": "data.v", "warmup": 2, **rng.choice([{}, {"count": 4}])}},
        {"detect": _detect(rng)},
        {"detect": _detect(rng)},
        {"alert": _alert(rng, test)},
        {"alert": _alert(rng, test)},
        {"alert": {"silentFor": _duration(rng), "escalateAfter": "2s", "expect": ["k1", "absent"] if keyed else []}},
        {"alert": {"silentFor": _wait(rng), "staleAfter": "7s", **_some(rng, {"repeatEvery": _wait(rng)})}},
        {"fsm": _machine(rng, test)},
    ]
    return rng.choice(steps)


def _rolling(rng):
    bounds = [{"size": _duration(rng), "emitOnExpiry": rng.random() < 0.5}, {"count": 3}, {"newestBy": "data.other"}]
    return rng.choice(bounds) | _some(rng, {"newestBy": "data.other", "resetWhen": "data.v == 0"})


def _sequence(rng):
    stages = [
        {"name": "a", "when": "data.v > 2", **_some(rng, {"times": 2, "orMore": True})},
        {
            "name": "b",
            "when": rng.choice(["data.v < 6", "data.v >= matched.last.v"]),
            **_some(rng, {"unless": "data.v == 0"}),
        },
    ]
    return {"within": "5s", "stages": stages, **_some(rng, {"strict": True, "overlap": True, "emit": "expired"})}


def _window(rng):
    newest = {"newestBy": "data.other"} if rng.random() < 0.2 else {}
    return newest | rng.choice(
        [
            {"size": _duration(rng)},
            {"size": _duration(rng), "every": _duration(rng), **_some(rng, {"offset": "500ms", "emitEmpty": 2})},
            {"calendar": "hour", "emitEmpty": 1},
            {"count": 3, rng.choice(["size", "gap"]): _wait(rng)},
            {"size": "${data.wait}"},
            {"count": rng.randint(1, 4)},
            {"count": rng.randint(1, 4), "everyCount": rng.randint(1, 4)},
            {"gap": _wait(rng)},
            {"gap": _duration(rng), "size": _duration(rng)},
        ]
    )


def _aggregates(rng, functions):
    return dict(zip(("v", "x", "y"), rng.sample(functions, 3), strict=True))


def _detect(rng):
    test = rng.choice(
        [{"when": "value != previous"}, {"becomes": "value > 4"}, {"changesBy": "20%"}, {"increasesBy": 1}]
    )
    occurrence = rng.choice([{}, {"times": 2}, {"for": _wait(rng)}, {"times": 2, "within": _duration(rng)}])
    return {"value": "data.v", **test, **occurrence}


def _alert(rng, test):
    options = {"for": _wait(rng), "clearWhen": "data.v < 3", "clearFor": _wait(rng), "escalateAfter": _wait(rng)}
    options |= {"repeatEvery": _wait(rng), "staleAfter": _wait(rng), "muteWhen": "data.other == 7"}
    return {"when": test, **_some(rng, options)}


def _machine(rng, test):
    transitions = [
        {"from": "idle", "to": "busy", "when": test},
        {"from": "busy", "to": "stuck", "after": _wait(rng)},
        {"to": "idle", "when": "data.v < 2"},
    ]
    return {"initial": "idle", "transitions": transitions}
