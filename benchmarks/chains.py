"""`emit` against an HTTP call, and what `result` adds to a call."""

from statistics import median

from benchmarks.rig import cpu_seconds, rig, watch
from benchmarks.throughput import ALL


def _emitting(bench):
    spec = ALL.spec(bench)
    template = spec["triggers"][0]["template"]
    template["emit"] = {"eventName": "made", "payload": template.pop("http")["payload"]}
    return spec


def _with_result(bench):
    spec = ALL.spec(bench)
    spec["triggers"][0]["result"] = {"eventName": "made"}
    return spec


# The spec, and how many calls and how many events it must make of each event.
_CASES = {
    "An HTTP call": (ALL.spec, 1, 0),
    "`emit`": (_emitting, 0, 1),
    "An HTTP call with `result`": (_with_result, 1, 1),
}


def drain(spec, calls, made, count):
    """Firings a second, and the microseconds of Tocsin's CPU for each."""
    with rig() as bench:
        tocsin = bench.sensor(spec(bench))
        bench.place(tocsin)
        bench.preload(ALL.backlog(count))
        started, cpu = bench.start(tocsin), cpu_seconds(tocsin)
        ended = watch(lambda: (status := tocsin.status())["fired"] == count and not status["pending"], every=0.05)
        cpu = cpu_seconds(tocsin) - cpu
        stored = bench.connected(lambda client: client.jetstream().stream_info("default")).state.messages
        assert (bench.count_calls(), stored - count) == (calls * count, made * count), "wrong firings"
        return count / (ended - started), cpu / count * 1e6


def chains(runs, count=ALL.events):
    rounds = [[drain(*case, count) for case in _CASES.values()] for _ in range(runs)]
    print("| Each event fires | Firings a second | CPU for each | Against a call's CPU |")
    for index, title in enumerate(_CASES):
        rate, cpu = (median(results[index][column] for results in rounds) for column in (0, 1))
        ratio = median(results[index][1] / results[0][1] for results in rounds)
        print(f"| {title} | {rate:,.0f} | {cpu:.0f} µs | {ratio:.2f} |")
