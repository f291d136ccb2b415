"""Measure `tocsin run` on a real nats-server: python -m benchmarks.bench [PART...] [--runs N]"""

import argparse
import os
import platform
import tempfile
from statistics import median

from benchmarks import endurance, partitions, polling, pools, responsiveness, trials
from benchmarks.history import rate_lost
from benchmarks.peers import race
from benchmarks.rig import medians
from benchmarks.throughput import ALERT, ALL, FILTER, PAIRS, drain, plain_loop
from benchmarks.workloads import goals
from benchmarks.workloads.backlog import Code

# Each work, and the work whose plain loop it is compared with.
ROWS = ((FILTER, FILTER), (ALL, ALL), (PAIRS, ALL), (ALERT, FILTER))


def throughput(runs):
    plain, results, webhooks = {FILTER: [], ALL: []}, {work: [] for work, _ in ROWS}, []
    # Interleaved, so that a slow spell of the machine hits the baseline too.
    for _ in range(runs):
        for work, baseline in ROWS:
            if work is baseline:
                plain[work].append(plain_loop(work, 10_000 if work is FILTER else 2000))
            results[work].append(drain(work))
        webhooks.append(responsiveness.webhook())
    print(f"{'Work':38}{'events/s':>10}{'CPU µs':>8}{'MiB':>6}{'plain loop':>12}{'ratio':>7}")
    for work, baseline in ROWS:
        rate, cpu, memory = medians((each.rate, each.cpu_micros, each.memory) for each in results[work])
        loop = median(plain[baseline])
        print(f"{work.title:38}{rate:10,.0f}{cpu:8.0f}{memory:6.0f}{loop:12,.0f}{rate / loop:7.1f}")
    (rate, cpu), loop = medians(webhooks), median(plain[ALL])
    print(f"{'Webhook to bus, 32 connections':38}{rate:10,.0f}{cpu:8.0f}{'':6}{loop:12,.0f}{rate / loop:7.1f}")


def latency(runs):
    p50, p99 = medians(responsiveness.latency() for _ in range(runs))
    print(f"Publish to action at 100 events/s: p50 {p50:.1f} ms, p99 {p99:.1f} ms")


def footprint(runs):
    ready, memory, cpu = medians(responsiveness.idle() for _ in range(runs))
    print(f"An idle Sensor: ready in {ready:.1f} s, {memory:.0f} MiB, {cpu:.1f}% of a core")
    print(f"Ready with 100,000 keys after kill -9: {median(responsiveness.recovery() for _ in range(runs)):.1f} s")


def restart():
    running, peak = responsiveness.restart_memory(1_000_000)
    print(f"1,000,000 window keys: {running:,.0f} MiB running, and {peak:,.0f} MiB at the peak of a restart")


def failover(runs):
    for how, cause in (("kill", "kill -9"), ("freeze", "SIGSTOP"), ("stop", "SIGTERM")):
        print(f"The standby leads {median(responsiveness.failover(how) for _ in range(runs)):.2f} s after {cause}")


def history(runs):
    for work in (FILTER, ALL, PAIRS, ALERT):
        costs = [rate_lost(work) for _ in range(runs)]
        print(f"{work.title}: {median(costs):.1%} of the rate lost ({min(costs):.1%} to {max(costs):.1%})")


def sql(runs):
    rate, cpu = medians(polling.rows_to_bus() for _ in range(runs))
    print(f"\nPostgreSQL to the bus: {rate:,.0f} rows/s (the goal is 10,000), at {cpu:.0f} µs of CPU each")


REPEATED = {
    part.__name__: part
    for part in (
        throughput,
        latency,
        footprint,
        failover,
        history,
        trials.trials,
        sql,
        partitions.partitions,
        endurance.scale,
    )
}
ONCE = {
    part.__name__: part
    for part in (
        partitions.resize,
        endurance.soak,
        endurance.backpressure,
        endurance.journals,
        restart,
        pools.pools,
        pools.replicated,
    )
}


def main():
    names = ["workloads", "peers", *REPEATED, *ONCE]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(names))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--baseline", metavar="CHECKOUT|REVISION", help="another Tocsin, for `workloads` to run too")
    parser.add_argument("--peers-venv", default=".tools/peers", help="where `peers` installs mq-bridge and Bytewax")
    given = parser.parse_args()
    if unknown := set(given.parts) - set(names):
        parser.error(f"there is no part {unknown.pop()}")
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as scratch:
        baseline = given.baseline and Code.of(given.baseline, scratch)
        repeated = REPEATED | {
            "workloads": lambda runs: goals.workloads(runs, baseline),
            "peers": lambda runs: race.peers(runs, given.peers_venv),
        }
        for name in given.parts or ("workloads", "sql", "latency", "footprint"):
            repeated[name](given.runs) if name in repeated else ONCE[name]()


if __name__ == "__main__":
    main()
