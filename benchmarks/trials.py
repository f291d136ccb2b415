"""How long the console takes to try a draft on 100,000 events, and what that costs the Sensor that is running."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import yaml

from benchmarks.responsiveness import publish_steadily
from benchmarks.rig import cloud_event, medians, rig, watch
from benchmarks.throughput import ALERT, ALL
from tests.support.editor import post
from tests.support.tocsin import manifest

EVENTS = 100_000
_LIVE_EVENTS, _LIVE_RATE = 300, 100


def _with_a_past(bench, work):
    """Gives a Sensor that has started after the events, and a function that tries a draft of it on them."""
    bench.place(bench.tocsin(manifest("Sensor", "makes-the-stream", **work.spec(bench))))
    bench.preload(work.backlog(EVENTS))
    until, tocsin = round(time.time() * 1e6), bench.sensor(work.spec(bench))
    bench.start(tocsin)
    draft = yaml.safe_load(post(tocsin.console, "open", name="bench")[1]["text"])
    # So both versions are run, and every firing differs.
    draft["spec"]["triggers"][0]["template"]["name"] = "renamed"
    # As the page does when Try is opened.
    post(tocsin.console, "prepare")

    def trial():
        summary = post(tocsin.console, "try", name="bench", text=yaml.safe_dump(draft), since=1, until=until)[1]
        firings = len(work.calls(EVENTS))
        assert (summary.get("events"), summary.get("changes")) == (EVENTS, {"gained": firings, "lost": firings}), (
            summary
        )

    return tocsin, trial


def duration(work):
    """Seconds by the clock, of the trial's CPU, and of the running Sensor's; and the trial's MiB."""
    with rig() as bench:
        tocsin, trial = _with_a_past(bench, work)
        live = psutil.Process(tocsin.process.pid)
        workers = live.children()

        def cpu():
            return sum(sum(each.cpu_times()[:2]) for each in workers), sum(live.cpu_times()[:2])

        began, before = time.time(), cpu()
        trial()
        used = [after - earlier for after, earlier in zip(cpu(), before, strict=True)]
        assert bench.count_calls() == 0, "a trial performed an action"
        return time.time() - began, *used, max(each.memory_info().rss for each in workers) / 2**20


def live_latency():
    """The running Sensor's p50 and p99 from publish to action, in ms: alone, and then during a trial."""
    with rig() as bench, ThreadPoolExecutor(1) as pool:
        _, trial = _with_a_past(bench, ALL)

        def measure(first):
            events = [("a", cloud_event(n, "a", {})) for n in range(first, first + _LIVE_EVENTS)]
            sent = publish_steadily(bench, events, _LIVE_RATE)
            watch(lambda: bench.count_calls() == _LIVE_EVENTS)
            delays = [(at - sent[body["a"] - first]) * 1000 for at, body in bench.take_calls()]
            return statistics.quantiles(delays, n=100)[49::49]

        alone, running = measure(EVENTS), pool.submit(trial)
        during = measure(2 * EVENTS)
        assert not running.done(), "the trial ended before the measurement did"
        running.result()
        return *alone, *during


def trials(runs):
    for work in (ALERT, ALL):
        wall, own, live, memory = medians(duration(work) for _ in range(runs))
        print(f"{work.title}: {wall:.1f} s; {own:.1f} s of CPU, {memory:.0f} MiB; {live:.1f} s of the Sensor's CPU")
    figures = medians(live_latency() for _ in range(runs))
    print("Publish to action: p50 {:.1f} ms and p99 {:.1f} ms alone, {:.1f} and {:.1f} during a trial".format(*figures))
