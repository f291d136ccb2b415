"""Draining a backlog: Tocsin, and the plain loop that serves as a bridge to Argo Events' figures."""

import base64
import json
import time
from collections.abc import Callable
from dataclasses import dataclass

import httpx

from benchmarks.rig import cloud_event, cpu_seconds, memory_mib, rig, watch
from tests.support.tocsin import dependencies

KEYS = 100_000
_RECORD = {"id": 12345, "name": "an-item", "ok": True, "tags": ["a", "b"], "url": "https://example.com/x"}
_RECORD_BYTES = 132
HOT = {"filters": {"data": [{"path": "body.v", "type": "number", "comparator": ">", "value": ["98"]}]}}


@dataclass(frozen=True)
class Work:
    title: str
    events: int
    # The Sensor's spec, given the rig.
    spec: Callable
    # The calls that so many events must cause.
    calls: Callable
    names: str = "a"
    # Whether each event makes the Sensor publish one.
    emits: bool = False

    def backlog(self, count, size=300, plain=False):
        # A large event is many fields, as real ones are, and not one long text.
        items = {"items": [_RECORD] * ((size - 300) // _RECORD_BYTES)} if size > 300 else {}
        for n in range(count):
            name = self.names[n % len(self.names)]
            # One event in a hundred is hot, and it is another key's each time round.
            yield name, cloud_event(n, name, {"k": n % KEYS, "v": (n + n // KEYS * 50) % 100} | items, plain=plain)


def _hot(count):
    return [n for n in range(count) if (n + n // KEYS * 50) % 100 == 99]


def alert_spec(bench):
    steps = [{"alert": {"when": "data.body.v > 98"}}, {"where": 'data.alert.state == "raised"'}]
    return {
        "dependencies": dependencies("a", key="data.body.k"),
        "rules": [{"name": "hot", "from": ["a"], "steps": steps}],
        "triggers": [bench.trigger("hot")],
    }


FILTER = Work(
    "A data filter that passes 1%",
    200_000,
    lambda bench: {"dependencies": dependencies("a", **HOT), "triggers": [bench.trigger("a")]},
    lambda count: [{"a": n} for n in _hot(count)],
)
ALL = Work(
    "An HTTP call for each event",
    40_000,
    lambda bench: {"dependencies": dependencies("a"), "triggers": [bench.trigger("a")]},
    lambda count: [{"a": n} for n in range(count)],
)
PAIRS = Work(
    "a && b, alternating",
    60_000,
    lambda bench: {"dependencies": dependencies("a", "b"), "triggers": [bench.trigger("a && b")]},
    lambda count: [{"a": n, "b": n + 1} for n in range(0, count, 2)],
    names="ab",
)
ALERT = Work(
    "An alert on 100,000 keys, 1% raising", 200_000, alert_spec, lambda count: [{"hot": n} for n in _hot(count)]
)


@dataclass(frozen=True)
class Result:
    rate: float
    cpu_micros: float
    memory: float


def check_calls(calls, wanted):
    got = sorted((body for _, body in calls), key=lambda body: next(iter(body.values())))
    assert got == wanted, f"wrong firings: {len(got)} calls, and {len(wanted)} were wanted"


def drain(work, count=None, size=300, spec=None):
    count = count or work.events
    wanted = work.calls(count)
    with rig() as bench:
        tocsin = bench.sensor((spec or work.spec)(bench))
        bench.place(tocsin)
        bench.preload(work.backlog(count, size))
        started, cpu = bench.start(tocsin), cpu_seconds(tocsin)
        watch(lambda: bench.count_calls() >= len(wanted), every=0.2)
        watch(lambda: (status := tocsin.status())["received"] == count and not status["pending"])
        cpu, memory, calls = cpu_seconds(tocsin) - cpu, memory_mib(tocsin), bench.take_calls()
        check_calls(calls, wanted)
        # The last call comes within a hundred events of the end.
        return Result(count / (calls[-1][0] - started), cpu / count * 1e6, memory)


def plain_loop(work, count):
    """One task: fetch one, decode with json, test the field, await one httpx post, ack. Gives events a second."""
    with rig() as bench:
        bench.connected(lambda client: client.jetstream().add_stream(name="default", subjects=["default.*.*"]))
        bench.preload(work.backlog(count))

        async def loop(client):
            consumer = await client.jetstream().pull_subscribe("default.src.a", "plain")
            async with httpx.AsyncClient(trust_env=False) as http:
                started = time.time()
                for _ in range(count):
                    (message,) = await consumer.fetch(1, timeout=30)
                    body = json.loads(base64.b64decode(json.loads(message.data)["data_base64"]))["body"]
                    if work is ALL or body["v"] > 98:
                        await http.post(bench.sink_url, json={"a": body["n"]})
                    await message.ack()
                return count / (time.time() - started)

        rate = bench.connected(loop)
        check_calls(bench.take_calls(), work.calls(count))
        return rate
