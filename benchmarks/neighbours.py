"""How long a runaway script holds up the rest of its process: python -m benchmarks.neighbours"""

import time

from benchmarks.rig import cloud_event, rig, watch
from tests.support.ports import free_port
from tests.support.tocsin import Tocsin, dependencies, manifest, web, webhooks

REQUESTS = 300
RUNAWAYS = {
    "No slow script": {},
    "A Lua filter that never ends": {"filters": {"script": "while true do end"}},
    "A jq transform that never ends": {"transform": {"jq": "until(false; .)"}},
}


def _milliseconds(request):
    began = time.time()
    request().raise_for_status()
    return (time.time() - began) * 1000


def worst_delays(runaway):
    """Milliseconds for a health check, for a webhook's answer, and from a request to a neighbour's action."""
    with rig() as bench:
        port, quick = free_port(), {"filters": {"script": "return true"}, "transform": {"jq": "."}}
        sensors = [
            manifest("Sensor", name, dependencies=dependencies(event, **fields), triggers=[bench.trigger(event)])
            for name, event, fields in (("slow", "b", runaway), ("neighbour", "a", quick))
        ]
        tocsin = Tocsin(bench.folder, webhooks(port, "a"), *sensors, bus=bench.bus.url)
        bench.stack.callback(tocsin.stop)
        bench.start(tocsin)
        # The first event starts the workers.
        web.post(f"http://127.0.0.1:{port}/a", json={"n": -1})
        watch(bench.take_calls)
        if runaway:
            bench.preload(("b", cloud_event(n, "b", {})) for n in range(5000))
        health, answers, sent = [], [], []
        for n in range(REQUESTS):
            health.append(_milliseconds(lambda: tocsin.get("/healthz")))
            sent.append(time.time())
            answers.append(_milliseconds(lambda n=n: web.post(f"http://127.0.0.1:{port}/a", json={"n": n})))
            time.sleep(0.02)
        watch(lambda: bench.count_calls() == REQUESTS)
        return max(health), max(answers), max((at - sent[body["a"]]) * 1000 for at, body in bench.take_calls())


def neighbours():
    for title, runaway in RUNAWAYS.items():
        print(f"| {title} | " + " | ".join(f"{delay:.0f} ms" for delay in worst_delays(runaway)) + " |")


if __name__ == "__main__":
    neighbours()
