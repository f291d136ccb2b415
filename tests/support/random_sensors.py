"""Random Sensors and events for them, from a seeded `random.Random`. Durations are a few seconds."""

from tocsin.core.event import Event
from tocsin.core.times import MILLISECOND, SECOND, format_time

SOURCE = "src"
KEYS = ["k1", "k2", "k3", "k4", "k5", 7]

_TOTALS = ["count()", "count(data.v)", "any(data.v > 7)", "all(data.v > 1)"]
_TOTALS += [f"{name}(data.v)" for name in ("sum", "avg", "min", "max", "stddev", "first", "last")]
_BOUNDED = [*_TOTALS, "median(data.v)", "distinct(data.v)", "collect(data.v)"]


def random_logic(rng):
    """A valid Sensor spec: dependencies, rules, and log triggers with conditions."""
    dependencies = [_dependency(rng, f"d{index}") for index in range(rng.randint(1, 4))]
    keyed = {each["name"]: "key" in each for each in dependencies}
    rules = []
    for index in range(rng.randint(0, 4)):
        is_keyed, names = _peers(rng, keyed)
        rule = {"name": f"r{index}", **_input(rng, names)}
        readable = [name for name in keyed if is_keyed or not keyed[name]]
        rule["steps"] = [_step(rng, readable, is_keyed) for _ in range(rng.choice([0, 1, 1, 1, 2, 2, 3]))]
        rules.append(rule)
        keyed[rule["name"]] = is_keyed
    templates = [{"conditions": rule["name"]} for rule in rules]
    for _ in range(rng.randint(1, 3)):
        conditions, within = _conditions(rng, _peers(rng, keyed)[1])
        template = {"conditions": conditions, **({"conditionsWithin": within} if within else {})}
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
        if rng.random() < 0.1:
            data[rng.choice(list(data))] = rng.choice([None, "", "warm", [1], 1e300])
        events.append((arrival, Event(f"e{index}", SOURCE, rng.choice(names), "test", arrival, data)))
    return events


def _duration(rng):
    return rng.choice(["1s", "1500ms", "2s", "3s", "5s"])


def _dependency(rng, name):
    dependency = {"name": name, "eventSourceName": SOURCE, "eventName": rng.choice("abc")}
    if rng.random() < 0.7:
        dependency["key"] = rng.choice(["data.k", "data.k", "data.other"])
    if rng.random() < 0.3:
        dependency["time"] = "data.at"
    if rng.random() < 0.2:
        dependency["filters"] = {"data": [{"path": "v", "type": "number", "comparator": ">", "value": ["2"]}]}
    return dependency


def _peers(rng, keyed):
    """Names that can meet: all keyed, or all unkeyed."""
    is_keyed = keyed[rng.choice(list(keyed))]
    return is_keyed, [name for name in keyed if keyed[name] == is_keyed]


def _conditions(rng, names):
    form = rng.choice(["{} || {}", "{} && {}", "{} && {}", "{} && ({} || {})", "{} -> {}", "({} || {}) -> !{}"])
    timed = "!" in form or (form != "{} || {}" and rng.random() < 0.5)
    return form.format(*rng.choices(names, k=3)), _duration(rng) if timed else None


def _input(rng, names):
    if rng.random() < 0.75:
        return {"from": rng.sample(names, rng.randint(1, min(2, len(names))))}
    conditions, within = _conditions(rng, names)
    join = {"conditions": conditions}
    if within:
        join |= {"within": within, "emit": rng.choice(["matched", "expired"])}
    return {"join": join}


def _step(rng, readable, keyed):
    test = f"has(data.v) ? data.v > {rng.randint(2, 7)} : true"
    other = rng.choice(readable)
    steps = [
        {"where": test},
        {"set": {"w": f'"{other}" in latest ? latest.{other}.v : -1'}},
        {"select": {"v": "data.v * 2", "id": "context.id", "time": "context.time"}},
        {"lookup": {"by": "data.k", "as": "row", "table": {"k1": 1, "k": 2}, "match": "prefix"}},
        {"sample": 0.7},
        {"throttle": _duration(rng)},
        {"window": {**_window(rng), "aggregate": _aggregates(rng, rng.choice([_TOTALS, _BOUNDED]))}},
        {"window": {**_window(rng), "aggregate": _aggregates(rng, _BOUNDED)}},
        {"rolling": {**rng.choice([{"size": _duration(rng)}, {"count": 3}]), "aggregate": _aggregates(rng, _BOUNDED)}},
        {"rolling": {"aggregate": _aggregates(rng, _TOTALS)}},
        {"zscore": {"value": "data.v", "warmup": 2, **rng.choice([{}, {"count": 4}])}},
        {"detect": _detect(rng)},
        {"detect": _detect(rng)},
        {"alert": _alert(rng, test)},
        {"alert": _alert(rng, test)},
        {"alert": {"silentFor": _duration(rng), "escalateAfter": "2s", "expect": ["k1", "absent"] if keyed else []}},
        {"fsm": _machine(rng, test)},
    ]
    return rng.choice(steps)


def _window(rng):
    return rng.choice(
        [
            {"size": _duration(rng)},
            {"size": _duration(rng), "every": _duration(rng)},
            {"count": rng.randint(1, 4)},
            {"count": rng.randint(1, 4), "everyCount": rng.randint(1, 4)},
            {"gap": _duration(rng)},
            {"gap": _duration(rng), "size": _duration(rng)},
        ]
    )


def _aggregates(rng, functions):
    return dict(zip(("v", "x", "y"), rng.sample(functions, 3), strict=True))


def _detect(rng):
    test = rng.choice(
        [{"when": "value != previous"}, {"becomes": "value > 4"}, {"changesBy": "20%"}, {"increasesBy": 1}]
    )
    occurrence = rng.choice([{}, {"times": 2}, {"for": _duration(rng)}, {"times": 2, "within": _duration(rng)}])
    return {"value": "data.v", **test, **occurrence}


def _alert(rng, test):
    options = {"for": _duration(rng), "clearWhen": "data.v < 3", "clearFor": _duration(rng), "escalateAfter": "3s"}
    return {"when": test, **{name: value for name, value in options.items() if rng.random() < 0.5}}


def _machine(rng, test):
    transitions = [
        {"from": "idle", "to": "busy", "when": test},
        {"from": "busy", "to": "stuck", "after": _duration(rng)},
        {"to": "idle", "when": "data.v < 2"},
    ]
    return {"initial": "idle", "transitions": transitions}
