"""What a jq transform and a Lua filter cost beside a data filter, with the script processes included."""

from dataclasses import dataclass, replace
from statistics import median

from benchmarks.rig import cloud_event
from benchmarks.throughput import FILTER, HOT, Work, drain
from tests.support.tocsin import dependencies

_RECORD = {"id": 12345, "name": "an-item", "ok": True, "tags": ["a", "b"], "url": "https://example.com/x"}
_RECORD_BYTES = 132
# Events for each size.
SIZES = {300: 50_000, 7000: 5000}


@dataclass(frozen=True)
class OnRecords(Work):
    """A large event is many fields, as real ones are, and not one long text."""

    def backlog(self, count, size=300):
        items = [_RECORD] * ((size - 300) // _RECORD_BYTES)
        for n in range(count):
            yield "a", cloud_event(n, "a", {"k": n, "v": n % 100} | ({"items": items} if items else {}))


def _passing_one_percent(title, **fields):
    def spec(bench):
        return {"dependencies": dependencies("a", **fields), "triggers": [bench.trigger("a")]}

    return OnRecords(title, 0, spec, FILTER.calls)


WORKS = (
    _passing_one_percent("A data filter that passes 1%", **HOT),
    _passing_one_percent("The same after a jq transform that adds a field", transform={"jq": ".seen = true"}, **HOT),
    _passing_one_percent("A Lua filter that passes 1%", filters={"script": "return event.body.v > 98"}),
)


def scripts(runs):
    for size, count in SIZES.items():
        rounds = [[drain(replace(work, events=count), size=size).cpu_micros for work in WORKS] for _ in range(runs)]
        for index, work in enumerate(WORKS):
            cpu, ratio = median(cpus[index] for cpus in rounds), median(cpus[index] / cpus[0] for cpus in rounds)
            print(f"| {work.title} | {size:,} B | {cpu:.0f} µs | {ratio:.2f} |")
