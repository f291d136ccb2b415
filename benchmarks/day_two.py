"""What the firing log, a backfill and a suspended trigger cost. Each prints a table, and checks its own result.

python -m benchmarks.day_two log | backfill | suspension [COUNT...]
"""

import json
import subprocess
import sys
import time
from statistics import median

from benchmarks.rig import MIB, cloud_event, memory_mib, rig, watch
from benchmarks.throughput import ALL, HOT, drain
from tests.support.tocsin import TOCSIN, dependencies

ROUNDS = 3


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
    print(f"\nIt costs {1 - rates[True] / rates[False]:.1%} of the call rate.")


def _events(count):
    return (("a", cloud_event(n, "a", {"k": n, "v": n % 100})) for n in range(count))


def _caught_up(tocsin, count):
    return watch(lambda: (status := tocsin.status())["received"] == count and not status["lag"], every=0.1)


def backfill(*counts):
    """A filter let nothing pass. Mended, it passes one event in a hundred, and each of those is handed over."""
    print("| Events | Seconds | Events a second | Sensor's memory before, and at most, in MiB |\n|---|---|---|---|")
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
            before = most = memory_mib(tocsin)
            words = ["backfill", "sensor/bench", "--since", "1h", "--yes", "-o", "jsonl", "--console", tocsin.console]
            with (bench.folder / "firings").open("w") as out:
                started, command = (
                    time.time(),
                    subprocess.Popen([*TOCSIN, *words], stdout=out, stderr=subprocess.DEVNULL),
                )
                while command.poll() is None:
                    most = max(most, memory_mib(tocsin))
                    time.sleep(0.05)
            seconds = time.time() - started
            statuses = [json.loads(line)["status"] for line in (bench.folder / "firings").read_text().splitlines()]
            assert (command.returncode, statuses) == (0, ["handed over"] * (count // 100))
            watch(lambda count=count, bench=bench: bench.count_calls() == count // 100)
            print(f"| {count:,} | {seconds:.1f} | {count / seconds:,.0f} | {before:.0f}, {most:.0f} |")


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
    {"log": log, "backfill": backfill, "suspension": suspension}[sys.argv[1]](*map(int, sys.argv[2:]))
