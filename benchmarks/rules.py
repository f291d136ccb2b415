"""What a sequence, a percentile and a re-keyed window cost beside a keyed alert, by CPU time. No bus and no actions.

    python -m benchmarks.rules [--quick]

Each runs on 100,000 keys, with 200,000 events and then ten times as many. The cost is counted as in scaling.py.
"""

import argparse

from benchmarks.scaling import START, reading, run
from tocsin.core.identity import Identity
from tocsin.engine.engine import Engine
from tocsin.resources.models.sensor import SensorSpec

STAGES = [{"name": "high", "when": "data.v > 80", "times": 2}, {"name": "low", "when": "data.v < 20"}]
RULES = {
    "a keyed alert": {"steps": [{"alert": {"when": "data.v > 98", "escalateAfter": "1d"}}]},
    "a sequence": {"steps": [{"sequence": {"within": "10m", "stages": STAGES}}]},
    "a percentile": {"steps": [{"window": {"size": "1h", "aggregate": {"p95": "percentile(data.v, 95)"}}}]},
    "a re-keyed window": {
        "key": "data.site",
        "steps": [{"window": {"size": "1m", "aggregate": {"sum": "sum(data.v)"}}}],
    },
}


def cost(rule: dict, keys: int, events: int) -> tuple[float, int]:
    spec = {
        "dependencies": [{"name": "a", "eventSourceName": "src", "eventName": "a", "key": "data.k"}],
        "rules": [{"name": "rule", "from": ["a"], **rule}],
        "triggers": [{"template": {"name": "go", "conditions": "rule", "log": {}}}],
    }
    identity = Identity("Sensor", "bench")
    engine = Engine(SensorSpec.model_validate(spec), identity, started=START, tables={}, history=10_000)

    def traffic(number: int) -> tuple[str, dict]:
        name, data = reading(number, keys)
        return name, data | {"site": f"site-{number % keys // 100}"}

    return run(engine, traffic, range(events))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--quick", action="store_true", help="a twentieth of the keys and events")
    keys = 5000 if parser.parse_args().quick else 100_000
    alert = None
    for label, rule in RULES.items():
        (few, _), (many, fired) = (cost(rule, keys, events) for events in (2 * keys, 20 * keys))
        alert = alert or (few, many)
        print(
            f"{label:<20}{few:6.1f} µs an event, {few / alert[0]:.1f} times the alert; at ten times the events "
            f"{many:6.1f} µs, {many / alert[1]:.1f} times the alert, {fired:,} firings",
            flush=True,
        )


if __name__ == "__main__":
    main()
