"""What the firing log, a backfill, a suspension and a backup cost. Each prints a table, and checks its own result.

python -m benchmarks.day_two log | backfill | suspension | backup [COUNT...]
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from statistics import median

import psutil

from benchmarks.rig import MIB, cloud_event, cpu_seconds, memory_mib, rig, watch
from benchmarks.throughput import ALL, HOT, drain
from tests.support.servers import NatsServer
from tests.support.tocsin import TOCSIN, dependencies

ROUNDS = 7


def log(count=ALL.events):
    """The two take turns, so that a change in the machine's load falls on both."""
    results = {True: [], False: []}
    for _ in range(ROUNDS):
        for is_on, found in results.items():
            state = {"state": {"firingLog": {"enabled": is_on}}}
            found.append(drain(ALL, count, spec=lambda bench, state=state: ALL.spec(bench) | state))
    rates = {is_on: median(each.rate for each in found) for is_on, found in results.items()}
    print("| Firing log | Calls a second | CPU for each, in microseconds |\n|---|---|---|")
    for is_on, found in results.items():
        print(f"| {'on' if is_on else 'off'} | {rates[is_on]:,.0f} | {median(each.cpu_micros for each in found):.0f} |")
    share = median(1 - off.cpu_micros / on.cpu_micros for on, off in zip(*results.values(), strict=True))
    print(f"\nIt costs {1 - rates[True] / rates[False]:.1%} of the call rate, and takes {share:.1%} of the CPU.")


def _events(count):
    return (("a", cloud_event(n, "a", {"k": n, "v": n % 100})) for n in range(count))


def _caught_up(tocsin, count):
    return watch(lambda: (status := tocsin.status())["received"] == count and not status["lag"], every=0.1)


@dataclass
class Cost:
    """Of a command, and of the Sensor that it asks. Memory is in MiB."""

    seconds: float = 0
    cpu_seconds: float = 0
    memory: float = 0
    sensors_growth: float = 0

    def __str__(self):
        return f"{self.seconds:.1f} | {self.cpu_seconds:.1f} | {self.memory:.0f} | {self.sensors_growth:.0f}"


COST_COLUMNS = "Seconds | CPU seconds | The command's MiB | The Sensor's added MiB"


def _run(words, out=subprocess.DEVNULL, tocsin=None):
    cost, started = Cost(), time.time()
    memory, cpu = (memory_mib(tocsin), cpu_seconds(tocsin)) if tocsin else (0, 0)
    words = [*map(str, words), *(["--console", tocsin.console] if tocsin else [])]
    command = psutil.Popen([*TOCSIN, *words], stdout=out)
    while command.poll() is None:
        with suppress(psutil.NoSuchProcess):
            cost.memory = max(cost.memory, command.memory_info().rss / MIB)
            cost.cpu_seconds = sum(command.cpu_times()[:2])
        cost.sensors_growth = max(cost.sensors_growth, memory_mib(tocsin) - memory if tocsin else 0)
        time.sleep(0.05)
    assert command.returncode == 0
    cost.seconds = time.time() - started
    cost.cpu_seconds += cpu_seconds(tocsin) - cpu if tocsin else 0
    return cost


def backfill(*counts):
    """A filter let nothing pass. Mended, it passes one event in a hundred, and each of those is handed over."""
    print(f"| Events | {COST_COLUMNS} |\n|---|---|---|---|---|")
    for count in counts or (100_000, 1_000_000):
        with rig() as bench:
            wrong = {"filters": {"data": [{"path": "body.v", "type": "number", "value": ["-1"]}]}}
            tocsin = bench.sensor({"dependencies": dependencies("a", **wrong), "triggers": [bench.trigger("a")]})
            bench.start(tocsin)
            bench.preload(_events(count))
            _caught_up(tocsin, count)
            tocsin.stop()
            tocsin = bench.sensor({"dependencies": dependencies("a", **HOT), "triggers": [bench.trigger("a")]})
            bench.start(tocsin)
            with (bench.folder / "firings").open("w") as out:
                cost = _run(["backfill", "sensor/bench", "--since", "1h", "--yes", "-o", "jsonl"], out, tocsin)
            statuses = [json.loads(line)["status"] for line in (bench.folder / "firings").read_text().splitlines()]
            assert statuses == ["handed over"] * (count // 100)
            watch(lambda count=count, bench=bench: bench.count_calls() == count // 100)
            print(f"| {count:,} | {cost} |", flush=True)


def backup(*counts):
    """First a running Sensor holds an event for each key. Then a stopped one has those events yet to read."""
    print(f"| Of | Command | File, in MiB | {COST_COLUMNS} |\n|---|---|---|---|---|---|---|")
    for count in counts or (100_000, 1_000_000):
        for what in ("keys", "unread events"):
            with rig() as bench, NatsServer(bench.folder / "new") as new_bus:
                _move(bench, new_bus, count, what)


def _move(bench, new_bus, count, what):
    file, is_running = bench.folder / "backup", what == "keys"
    if is_running:
        spec = {"dependencies": dependencies("a", "b", key="data.body.k"), "triggers": [bench.trigger("a && b")]}
    else:
        spec = {"dependencies": dependencies("a", **HOT), "triggers": [bench.trigger("a")]}
    tocsin = bench.sensor(spec)
    bench.place(tocsin)
    bench.preload(_events(count))
    if is_running:
        bench.start(tocsin)
        _caught_up(tocsin, count)
        costs = {"backup": _run(["backup", file], tocsin=tocsin)}
        tocsin.stop()
    else:
        costs = {"backup": _run(["backup", file, "--bus", bench.bus.url])}
    costs["restore"] = _run(["restore", file, "--bus", new_bus.url])

    bench.bus = new_bus
    tocsin = bench.sensor(spec)
    bench.start(tocsin)
    if is_running:
        assert tocsin.status()["keys"] == count
        bench.preload(("b", cloud_event(count + n, "b", {"k": n})) for n in range(99, count, 100))
    watch(lambda: bench.count_calls() >= count // 100, every=0.2)
    assert sorted(body["a"] for _, body in bench.take_calls()) == list(range(99, count, 100))
    for command, cost in costs.items():
        print(f"| {count:,} {what} | `{command}` | {file.stat().st_size / MIB:.1f} | {cost} |", flush=True)


def suspension(*counts):
    """The memory of IDs is held at 1,000, or it and not the firings would be what grows."""
    print("| Suspended firings | Stored a second | On the bus, in MiB | Memory, and after a restart, in MiB |")
    print("|---|---|---|---|")
    for count in counts or (1_000, 1_000_000):
        with rig() as bench:
            triggers = [bench.trigger("a", suspend=True)]
            tocsin = bench.sensor(
                {"dependencies": dependencies("a"), "limits": {"dedupeIds": 1000}, "triggers": triggers}
            )
            bench.place(tocsin)
            bench.preload(_events(count))
            started = bench.start(tocsin)
            seconds, memory = _caught_up(tocsin, count) - started, memory_mib(tocsin)
            tocsin.stop()
            bench.start(tocsin)
            watch(lambda tocsin=tocsin, count=count: tocsin.status()["pending"] == count)
            assert not bench.count_calls()
            streams = bench.connected(lambda client: client.jetstream().streams_info())
            stored = sum(each.state.bytes for each in streams if "_spool_" in each.config.name) / MIB
            print(f"| {count:,} | {count / seconds:,.0f} | {stored:.1f} | {memory:.0f}, {memory_mib(tocsin):.0f} |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (log, backfill, suspension, backup)}
    parts[sys.argv[1]](*map(int, sys.argv[2:]))
