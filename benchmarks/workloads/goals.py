"""The CPU that an event costs in the Sensors that people write, as ratios within one run, against their goals."""

from collections import defaultdict
from statistics import median
from typing import NamedTuple

from benchmarks.throughput import ALL, FILTER, Work
from benchmarks.workloads.backlog import BARE_LOOP, PRESENT, backlog
from benchmarks.workloads.sensors import EMIT, JQ, LUA, PARAMETERS, RATE_LIMIT, RESULT, TEMPLATE, UNLOGGED

SMALL, LARGE = 300, 7000
# Works that drain one backlog, and how many events of each size that has.
_GROUPS = (
    ((ALL, PARAMETERS, TEMPLATE, RATE_LIMIT, UNLOGGED, RESULT, EMIT), {SMALL: 30_000, LARGE: 2000}),
    ((FILTER,), {SMALL: 250_000, LARGE: 16_000}),
    ((JQ, LUA), {SMALL: 20_000, LARGE: 800}),
)
# These have goals for small events only, and are not run on large ones.
_SMALL_ONLY = (UNLOGGED, RESULT, EMIT)


class Goal(NamedTuple):
    title: str
    work: Work
    # What it is compared with. None is the same work on the baseline.
    other: Work | None
    limit: float
    size: int = SMALL
    # The limit is a least rate, and not a most CPU.
    of_rate: bool = False


GOALS = (
    Goal("A call ÷ the baseline's", ALL, None, 0.5),
    Goal("Two `parameters` ÷ a call", PARAMETERS, ALL, 1.3),
    Goal("A `dataTemplate` ÷ a call", TEMPLATE, ALL, 1.5),
    Goal("A `rateLimit` ÷ a call", RATE_LIMIT, ALL, 1.3),
    Goal("The filter ÷ the baseline's", FILTER, None, 0.6),
    Goal("The same at 7 KB", FILTER, None, 0.4, LARGE),
    Goal("jq ÷ the filter", JQ, FILTER, 5),
    Goal("or jq ÷ the baseline's", JQ, None, 1 / 3),
    Goal("Lua ÷ the filter", LUA, FILTER, 4),
    Goal("or Lua ÷ the baseline's", LUA, None, 1 / 3),
    Goal("A `result` ÷ a call", RESULT, ALL, 1.5),
    Goal("The rate of `emit` ÷ a call's", EMIT, ALL, 1, of_rate=True),
    Goal("The rate of a call ÷ that with no firing log", ALL, UNLOGGED, 0.9, of_rate=True),
)


def _measure(runs, baseline):
    """By code, work and size, a result for each run."""
    results, compared = defaultdict(list), {(goal.work, goal.size) for goal in GOALS if goal.other is None}
    for works, counts in _GROUPS:
        for size, count in counts.items():
            turns = []
            for work in works if size == SMALL else [work for work in works if work not in _SMALL_ONLY]:
                turns.append((PRESENT, work))
                if baseline and (work, size) in compared:
                    turns.append((baseline, work))
                if work in (ALL, FILTER) and size == SMALL:
                    turns.append((BARE_LOOP, work))
            # Interleaved, so that a slow spell of the machine hits both sides of a ratio.
            with backlog(ALL.backlog(count, size), count, turns * runs) as events:
                for code, work in turns * runs:
                    results[code, work, size].append(events.drain(code, work))
    return results


def workloads(runs, baseline):
    results = _measure(runs, baseline)

    def cell(code, work, size, field):
        found = results[code, work, size]
        return f"{median(getattr(each, field) for each in found):,.0f}" if found else ""

    columns = {
        "Events/s": (PRESENT, SMALL, "rate"),
        "CPU µs": (PRESENT, SMALL, "cpu_micros"),
        "CPU µs at 7 KB": (PRESENT, LARGE, "cpu_micros"),
        "MiB": (PRESENT, SMALL, "memory"),
        "The baseline's CPU µs": (baseline, SMALL, "cpu_micros"),
        "A bare loop's": (BARE_LOOP, SMALL, "cpu_micros"),
    }
    print(f"\n| Work | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for work in (work for works, _ in _GROUPS for work in works):
        print(f"| {work.title} | {' | '.join(cell(code, work, *rest) for code, *rest in columns.values())} |")
    print("\n| Ratio | Median | Range | Goal | Met |\n|---|---|---|---|---|")
    for goal in GOALS:
        field = "rate" if goal.of_rate else "cpu_micros"
        ours = results[PRESENT, goal.work, goal.size]
        others = results[PRESENT, goal.other, goal.size] if goal.other else results[baseline, goal.work, goal.size]
        if ours and others:
            ratios = [getattr(one, field) / getattr(other, field) for one, other in zip(ours, others, strict=True)]
            print(verdict(goal.title, ratios, goal.limit, is_least=goal.of_rate))


def verdict(title, ratios, limit, is_least):
    ratio = median(ratios)
    is_met = ratio >= limit if is_least else ratio <= limit
    spread, goal = f"{min(ratios):.2f} to {max(ratios):.2f}", f"{'at least' if is_least else 'at most'} {limit:.2g}"
    return f"| {title} | {ratio:.2f} | {spread} | {goal} | {'yes' if is_met else 'no'} |"
