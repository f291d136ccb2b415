"""How the engine scales with events, keys and the length of a window, by CPU time. No bus and no actions.

    python benchmarks/scaling.py [--quick]

An event's cost covers `feed`, history, and taking and encoding the changes of each batch of 256.
"""

import argparse
import gc
import time
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path
from tempfile import NamedTemporaryFile

import msgspec
import psutil

from tocsin.core.event import Event
from tocsin.core.identity import Identity
from tocsin.core.times import MILLISECOND, parse_time
from tocsin.engine.engine import Engine
from tocsin.resources.models.sensor import SensorSpec

START = parse_time("2026-01-01T00:00:00Z")
BATCH = 256
MIB = 2**20

# Gives the name and data of the event with this number.
Traffic = Callable[[int], tuple[str, dict]]


def engine_for(dependencies: list[dict], conditions: str, steps: list[dict] | None = None) -> Engine:
    spec = {
        "dependencies": [{"eventSourceName": "src", "eventName": each["name"], **each} for each in dependencies],
        "rules": [{"name": "rule", "from": ["a"], "steps": steps}] if steps else [],
        "triggers": [{"template": {"name": "go", "conditions": conditions, "log": {}}}],
    }
    return Engine(
        SensorSpec.model_validate(spec), Identity("Sensor", "bench"), started=START, tables={}, history=10_000
    )


def alert_engine() -> Engine:
    alert = {"when": "data.v > 98", "escalateAfter": "1d"}
    return engine_for([{"name": "a", "key": "data.k"}], "rule", [{"alert": alert}])


def run(engine: Engine, traffic: Traffic, numbers: range) -> tuple[float, int]:
    """CPU microseconds an event, and the number of firings. Events are 1 ms apart, and decoded as from a bus."""
    decoder, spent, fired = msgspec.json.Decoder(Event), 0.0, 0
    for first in range(0, len(numbers), BATCH):
        events = []
        for number in numbers[first : first + BATCH]:
            name, data = traffic(number)
            event = Event(f"{number:032x}", "src", name, "webhook", START + number * MILLISECOND, data)
            events.append(decoder.decode(msgspec.json.encode(event)))
        began = time.process_time()
        for event in events:
            engine.feed(event, event.time)
        fired += len(engine.take_firings())
        msgspec.json.encode(engine.take_changes())
        spent += time.process_time() - began
    return spent / len(numbers) * 1e6, fired


def reading(number: int, keys: int = 1) -> tuple[str, dict]:
    """One in 101 has a v over 98."""
    return "a", {"k": f"device-{number % keys}", "v": number * 37 % 101 * 0.99}


def report(label: str, cost: float, fired: int) -> float:
    print(f"{label:<46}{cost:7.1f} µs an event {fired:>9,} firings", flush=True)
    return cost


def costs(events: int) -> None:
    over = {"data": [{"path": "v", "type": "number", "comparator": ">", "value": ["98.5"]}]}
    report("a data filter passes 1%", *run(engine_for([{"name": "a", "filters": over}], "a"), reading, range(events)))
    pair = engine_for([{"name": "a"}, {"name": "b"}], "a && b")
    report("a && b, alternating", *run(pair, lambda number: ("ab"[number % 2], {"v": number}), range(events)))


def tenfold(what: str, small: int, measure: Callable[[int], tuple[float, int]]) -> None:
    before, after = (report(what.format(size), *measure(size)) for size in (small, 10 * small))
    print(f"    ten times as many: {after / before:.2f} times the cost of an event")


def by_keys(keys: int, events: int) -> tuple[float, int]:
    engine = alert_engine()
    run(engine, lambda number: reading(number, keys), range(keys))
    return run(engine, lambda number: reading(number, keys), range(keys, keys + events))


def by_length(length: int, events: int) -> tuple[float, int]:
    aggregate = {name: f"{name}(data.v)" for name in ("avg", "stddev", "max", "median", "distinct")}
    engine = engine_for([{"name": "a"}], "rule", [{"rolling": {"count": length, "aggregate": aggregate}}])
    run(engine, reading, range(length))
    return run(engine, reading, range(length, length + events))


def open_alerts(keys: int) -> Engine:
    engine = alert_engine()
    _, fired = run(engine, lambda number: ("a", {"k": f"device-{number}", "v": 99}), range(keys))
    assert fired == engine.key_count == engine.timer_count == keys
    return engine


def memory(keys: int) -> None:
    before = psutil.Process().memory_info().rss
    engine = open_alerts(keys)
    after = psutil.Process().memory_info().rss
    each = f"{(after - before) / engine.key_count:.0f} bytes a key"
    print(f"{keys:,} keys, each with an open alert and a timer: {after / MIB:.0f} MiB resident, {each}", flush=True)


def recovery(keys: int) -> None:
    engine = open_alerts(keys)
    entries = {name: msgspec.json.encode(value) for name, value in engine.entries()}
    now, engine = engine.now, alert_engine()
    size = sum(len(name) + len(value) for name, value in entries.items()) / MIB
    gc.collect()
    began = time.process_time()
    for _ in engine.restore(entries, now):
        pass
    spent = time.process_time() - began
    assert engine.timer_count == keys
    print(f"{keys:,} such keys, {size:.0f} MiB stored, restore in {spent:.2f} s", flush=True)


def window_engine() -> Engine:
    window = {"size": "1d", "aggregate": {"mean": "avg(data.v)", "middle": "median(data.v)"}}
    return engine_for([{"name": "a", "key": "data.k"}], "rule", [{"window": window}])


def store_windows(keys: int, path: str) -> int:
    engine = window_engine()
    run(engine, lambda number: reading(number, keys), range(1, keys + 1))
    resident = psutil.Process().memory_info().rss
    with Path(path).open("wb") as file:
        file.writelines(name.encode() + b" " + msgspec.json.encode(value) + b"\n" for name, value in engine.entries())
    return resident


def restore_windows(keys: int, path: str) -> int:
    with Path(path).open("rb") as file:
        entries = {name.decode(): value for name, value in (line.split(b" ", 1) for line in file)}
    engine, process, peak = window_engine(), psutil.Process(), 0
    for _ in engine.restore(entries, START + keys * MILLISECOND):
        peak = max(peak, process.memory_info().rss)
    assert engine.timer_count == keys
    return max(peak, process.memory_info().rss)


def recovery_memory(keys: int) -> None:
    """Each half has a fresh process."""
    with NamedTemporaryFile() as file, get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        running, peak = (pool.apply(half, (keys, file.name)) / MIB for half in (store_windows, restore_windows))
    print(f"{keys:,} window keys: {running:.0f} MiB running, {peak:.0f} MiB in recovery, {peak / running:.2f} times")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="a tenth of the events, and of the keys held in memory")
    events = 10_000 if parser.parse_args().quick else 100_000
    memory(10 * events)
    recovery(100_000)
    recovery_memory(10 * events)
    costs(events)
    tenfold("an alert on 1,000 keys, {:,} events", events // 2, lambda size: by_keys(1000, size))
    tenfold("an alert on {:,} keys", 10_000, lambda size: by_keys(size, events))
    tenfold("five rolling aggregates over {:,} events", events // 10, lambda size: by_length(size, events // 2))


if __name__ == "__main__":
    main()
