"""The long measurements: growth with load, a soak, and a dead endpoint."""

import time
from dataclasses import replace
from statistics import median

from benchmarks.responsiveness import publish_steadily
from benchmarks.rig import MIB, cloud_event, medians, memory_mib, rig, watch
from benchmarks.throughput import ALERT, ALL, FILTER, check_calls, drain
from tests.support.ports import free_port
from tests.support.servers import NatsServer
from tests.support.tocsin import Tocsin, manifest, web, webhooks


def scale(runs):
    ratio = median(10 * drain(FILTER, 500_000).cpu_micros / drain(FILTER, 50_000).cpu_micros for _ in range(runs))
    print(f"Ten times the events cost {ratio:.1f} times the CPU")

    def with_triggers(count):
        def spec(bench):
            return FILTER.spec(bench) | {"triggers": [bench.trigger("a", f"call{n}") for n in range(count)]}

        repeated = replace(FILTER, calls=lambda events: [call for call in FILTER.calls(events) for _ in range(count)])
        return drain(repeated, 100_000, spec=spec).cpu_micros

    ratio = median(with_triggers(10) / with_triggers(1) for _ in range(runs))
    print(f"Ten times the triggers cost {ratio:.1f} times the CPU")
    for work, count in ((FILTER, 40_000), (ALL, 20_000)):
        results = [drain(work, count, size=8192) for _ in range(runs)]
        rate, cpu = medians((each.rate, each.cpu_micros) for each in results)
        print(f"{work.title}, 8 KB events: {rate:,.0f} events/s, {cpu:.0f} µs each")


def soak(minutes=15, rate=1000):
    """Dedupe memory fills for five minutes, so what counts is the ten after that."""

    async def journal_mib(client):
        streams = await client.jetstream().streams_info()
        return sum(info.state.bytes for info in streams if "journal" in info.config.name) / MIB

    with rig() as bench:
        tocsin = bench.sensor(ALERT.spec(bench))
        bench.start(tocsin)
        for minute in range(minutes):
            numbers = range(minute * 60 * rate, (minute + 1) * 60 * rate)
            events = [("a", cloud_event(n, "a", {"k": n % 10_007, "v": n % 100})) for n in numbers]
            publish_steadily(bench, events, rate)
            journal, calls = bench.connected(journal_mib), len(bench.take_calls())
            print(f"Minute {minute + 1}: {memory_mib(tocsin):.0f} MiB, journal {journal:.1f} MiB, {calls} calls")


def journals(sensors=20, events=2000):
    """Large events through many Sensors, on a bus of 300 MB whose event stream may take 180 MB."""
    with rig() as bench:
        (settings := bench.folder / "small.conf").write_text("jetstream {max_file_store: 300000000}")
        bench.bus = bench.stack.enter_context(NatsServer(bench.folder / "small", "-c", settings))
        stream = {"name": "default", "subjects": ["default.*.*"], "max_bytes": 180_000_000}
        bench.connected(lambda client: client.jetstream().add_stream(**stream))
        port, peak = free_port(), 0
        members = [manifest("Sensor", f"s{number}", **ALL.spec(bench)) for number in range(sensors)]
        bench.stack.enter_context(Tocsin(bench.folder, webhooks(port, "a"), *members, bus=bench.bus.url))
        for number in range(events):
            web.post(f"http://127.0.0.1:{port}/a", json={"n": number, "pad": "x" * 25_000}).raise_for_status()
            if not number % 50:
                peak = max(peak, bench.connected(lambda client: client.jetstream().account_info()).storage)
        watch(lambda: bench.count_calls() == sensors * events)
        print(f"{events:,} events of 25 KB through {sensors} Sensors: the bus held {peak / 1e6:.0f} MB at most")


def backpressure(count=500_000):
    with rig() as bench:
        retry = {"steps": 10_000, "duration": "1s"}
        tocsin = bench.sensor(ALL.spec(bench) | {"triggers": [bench.trigger("a", retryStrategy=retry)]})
        bench.sink.stop()
        bench.start(tocsin)
        backlog = list(ALL.backlog(count))
        for start in range(0, count, count // 5):
            bench.preload(backlog[start : start + count // 5])
            time.sleep(8)
            status = tocsin.status()
            print(f"Endpoint dead: {status['pending']:,} pending, lag {status['lag']:,}, {memory_mib(tocsin):.0f} MiB")
        bench.sink.start()
        started, memory = time.time(), []
        watch(lambda: memory.append(memory_mib(tocsin)) or bench.count_calls() >= count, every=1)
        elapsed = time.time() - started
        check_calls(bench.take_calls(), ALL.calls(count))
        print(f"Endpoint back: all {count:,} delivered in {elapsed:.0f} s, at most {max(memory):.0f} MiB")
