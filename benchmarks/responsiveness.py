"""Latency at a steady rate, webhook throughput, and how quickly a Sensor starts, recovers and fails over."""

import asyncio
import json
import re
import statistics
import time
from pathlib import Path

import uvloop

from benchmarks.rig import cloud_event, cpu_seconds, memory_mib, rig, watch
from benchmarks.throughput import ALERT, ALL, KEYS
from tests.support.ports import free_port
from tests.support.tocsin import dependencies, webhooks


def publish_steadily(bench, texts, rate):
    """Returns the time at which each was sent."""

    async def publish(client):
        sent, started = [], time.time()
        for number, (name, text) in enumerate(texts):
            await asyncio.sleep(max(0, started + number / rate - time.time()))
            sent.append(time.time())
            await client.publish(f"default.src.{name}", text)
        return sent

    return bench.connected(publish)


def latency(count=1000, rate=100):
    """Milliseconds from publish to the call's arrival: p50 and p99."""
    with rig() as bench:
        bench.start(bench.sensor(ALL.spec(bench)))
        sent = publish_steadily(bench, [("a", cloud_event(n, "a", {})) for n in range(count)], rate)
        watch(lambda: bench.count_calls() == count)
        delays = [(at - sent[body["a"]]) * 1000 for at, body in bench.take_calls()]
    percentiles = statistics.quantiles(delays, n=100)
    return percentiles[49], percentiles[98]


def webhook(count=32_000, connections=32):
    """Requests a second, and microseconds of CPU for each."""
    port, body = free_port(), json.dumps({"pad": "x" * 100}).encode()
    head = b"POST /a HTTP/1.1\r\nHost: bench\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"

    async def send():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in range(count // connections):
            writer.write(head % len(body) + body)
            assert (await reader.readuntil(b"success")).startswith(b"HTTP/1.1 200")
        writer.close()

    async def send_all():
        await asyncio.wait_for(asyncio.gather(*(send() for _ in range(connections))), 300)

    with rig() as bench:
        tocsin = bench.tocsin(webhooks(port, "a"))
        started, cpu = bench.start(tocsin), cpu_seconds(tocsin)
        uvloop.run(send_all())
        elapsed, cpu = time.time() - started, cpu_seconds(tocsin) - cpu
        stored = bench.connected(lambda client: client.jetstream().stream_info("default")).state.messages
        assert stored == count, f"{stored} of {count} events were stored"
    return count / elapsed, cpu / count * 1e6


def idle(seconds=15):
    """Seconds until ready, MiB, and percent of a core."""
    with rig() as bench:
        tocsin, launched = bench.sensor(ALL.spec(bench)), time.time()
        ready = bench.start(tocsin) - launched
        cpu = cpu_seconds(tocsin)
        time.sleep(seconds)
        return ready, memory_mib(tocsin), (cpu_seconds(tocsin) - cpu) / seconds * 100


def recovery():
    """Seconds from the start of the process to ready, after kill -9 with 100,000 keys."""
    with rig() as bench:
        tocsin = bench.sensor(ALERT.spec(bench))
        bench.start(tocsin)
        bench.preload(ALERT.backlog(KEYS))
        watch(lambda: (status := tocsin.status())["received"] == KEYS and not status["pending"])
        time.sleep(1)
        tocsin.kill()
        launched = time.time()
        ready = bench.start(tocsin)
        assert tocsin.status()["keys"] == KEYS
        return ready - launched


def restart_memory(keys):
    """MiB with that many keys, each with an open window: while running, and at the peak of a restart."""
    window = {"size": "1000d", "aggregate": {"mean": "avg(data.body.v)", "most": "max(data.body.v)"}}
    with rig() as bench:
        rules = [{"name": "w", "from": ["a"], "steps": [{"window": window}]}]
        taking = dependencies("a", key="data.body.k")
        tocsin = bench.sensor(
            {"dependencies": taking, "maxKeys": keys, "rules": rules, "triggers": [bench.trigger("w")]}
        )
        bench.start(tocsin)
        bench.preload(("a", cloud_event(n, "a", {"k": n, "v": n % 100})) for n in range(keys))
        watch(lambda: tocsin.status()["received"] == keys, every=1)
        time.sleep(1)
        running = memory_mib(tocsin)
        tocsin.kill()
        bench.start(tocsin)
        assert tocsin.status()["keys"] == keys
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{tocsin.process.pid}/status").read_text())
        return running, int(peak[1]) / 1024


def failover(how):
    """Seconds until the standby leads, after `kill`, `freeze` or `stop`."""
    with rig() as bench:
        leader, standby = bench.sensor(ALL.spec(bench)), bench.sensor(ALL.spec(bench))
        bench.start(leader)
        bench.start(standby)
        struck = time.time()
        leader.process.terminate() if how == "stop" else getattr(leader, how)()
        return watch(lambda: standby.status()["leader"]) - struck
