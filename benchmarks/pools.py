"""Many Sensors in one process, each reading an event of its own: what they cost, and how they treat each other."""

import asyncio
import statistics
import time
from contextlib import ExitStack

from benchmarks.rig import cloud_event, cpu_seconds, memory_mib, rig, watch
from tests.chaos.cluster import Cluster
from tests.support.in_process import open_bus
from tests.support.ports import port_is_open
from tests.support.tocsin import Tocsin, manifest
from tests.support.waiting import eventually
from tocsin.bus import wire
from tocsin.core.waiting import alongside

IDLE_SECONDS = 20
BACKLOG = 1_000_000


def member(bench, number):
    """It fires for its own event, and holds one more for a key."""
    taking = [
        {"name": name, "eventSourceName": "src", "eventName": event, "key": "data.body.key"}
        for name, event in (("a", f"e{number}"), ("b", "never"))
    ]
    triggers = [bench.trigger("a"), bench.trigger("a && b", name="held")]
    return manifest("Sensor", f"s{number}", dependencies=taking, triggers=triggers)


class Pool:
    def __init__(self, bench, count, on_nats, *more):
        self.bench, self.count, self.on_nats = bench, count + len(more), on_nats
        self.manifests = [*(member(bench, number) for number in range(count)), *more]
        self.where = bench.bus if on_nats else bench.folder / "state"
        self.sent = 0

    def process(self, url=None):
        tocsin = Tocsin(self.bench.folder, *self.manifests, bus=url or (self.on_nats and self.bench.bus.url) or None)
        self.bench.stack.callback(tocsin.stop)
        return tocsin

    def all_lead(self, tocsin):
        def do():
            resources = tocsin.get("/status").json()["resources"] if port_is_open(tocsin.port) else []
            return sum(each["leader"] and each["ready"] for each in resources) == self.count

        return watch(do, every=0.5)

    def start(self, tocsin):
        """The seconds until all lead."""
        began = time.time()
        tocsin.launch()
        return self.all_lead(tocsin) - began

    def publish(self, names, rate=None):
        """Returns the time at which each was sent, by its number."""

        async def main():
            bus, sent, started = open_bus(self.where), {}, time.time()
            async with alongside(bus.maintain()):
                await eventually(lambda: not bus.trouble)
                for place, name in enumerate(names):
                    await asyncio.sleep(max(0, started + place / rate - time.time()) if rate else 0)
                    self.sent += 1
                    sent[self.sent] = time.time()
                    await bus.publish(wire.decode(cloud_event(self.sent, name, {"key": "k"}), 0))
            await bus.close()
            return sent

        return asyncio.run(main())

    def preload_embedded(self, name, count):
        async def main():
            bus = open_bus(self.where)
            async with alongside(bus.maintain()):
                await eventually(lambda: not bus.trouble)
                subject = bus.subject("src", name)
                for first in range(10**9, 10**9 + count, 5000):
                    await bus.store_again([(subject, "", cloud_event(first + n, name, {})) for n in range(5000)])
            await bus.close()

        asyncio.run(main())

    def cpu_for_each(self, tocsin, readers, count=2000):
        before = cpu_seconds(tocsin)
        self.publish([f"e{n % readers}" for n in range(count)], rate=200)
        watch(lambda: self.bench.count_calls() >= count, every=0.2)
        assert len(self.bench.take_calls()) == count
        return (cpu_seconds(tocsin) - before) / count * 1e6


def idle_percent(*servers):
    before = sum(map(cpu_seconds, servers))
    time.sleep(IDLE_SECONDS)
    return (sum(map(cpu_seconds, servers)) - before) / IDLE_SECONDS * 100


def costs(on_nats, count):
    with rig() as bench:
        pool = Pool(bench, 10, on_nats)
        pool.start(few := pool.process())
        among_few = pool.cpu_for_each(few, 10)
    with rig() as bench:
        pool = Pool(bench, count, on_nats)
        print(f"  first start, until all lead: {pool.start(tocsin := pool.process()):.1f} s")
        pool.publish([f"e{number}" for number in range(count)])
        watch(lambda: bench.count_calls() == count)
        bench.take_calls()
        among_many = pool.cpu_for_each(tocsin, 10)
        print(f"  an event that one reads: {among_many:.0f} µs, {among_many / among_few:.2f} times that among 10")
        print(f"  idle: {idle_percent(tocsin, *[bench.bus][:on_nats]):.1f}% of a core, with the server")
        print(f"  memory, with two triggers, a key and a connection in each: {memory_mib(tocsin):.0f} MiB")
        for _ in range(3):
            tocsin.get("/metrics")
        print(f"  the same, once its metrics are scraped: {memory_mib(tocsin):.0f} MiB")
        if on_nats:
            info = bench.connected(lambda client: client.jetstream().stream_info("default"))
            print(f"  consumers on the event stream: {info.state.consumer_count}")
        bench.start(standby := pool.process())
        tocsin.kill()
        killed_at = time.time()
        print(f"  takeover after kill -9, until all lead: {pool.all_lead(standby) - killed_at:.1f} s")


def holding_a_key(on_nats, count):
    """With one trigger each, which never fires, and so has no connection."""
    with rig() as bench:
        pool = Pool(bench, count, on_nats)
        for each in pool.manifests:
            del each["spec"]["triggers"][0]
        pool.start(tocsin := pool.process())
        pool.publish([f"e{number}" for number in range(count)])
        watch(lambda: sum(each["keys"] for each in tocsin.get("/status").json()["resources"]) == count, every=1)
        print(f"  memory, with one trigger and a key in each: {memory_mib(tocsin):.0f} MiB")


def beside_a_backlog(on_nats, count):
    with rig() as bench:
        nothing = {"data": [{"path": "body.n", "type": "number", "comparator": "<", "value": ["0"]}]}
        taking = [{"name": "a", "eventSourceName": "src", "eventName": "flood", "filters": nothing}]
        busy = manifest("Sensor", "busy", dependencies=taking, triggers=[bench.trigger("a")])
        pool = Pool(bench, count, on_nats, busy)
        pool.start(tocsin := pool.process())
        tocsin.stop()
        if on_nats:
            bench.preload(("flood", cloud_event(10**9 + n, "flood", {})) for n in range(BACKLOG))
        else:
            pool.preload_embedded("flood", BACKLOG)
        pool.start(tocsin)
        sent = pool.publish([f"e{n % count}" for n in range(1000)], rate=100)
        watch(lambda: bench.count_calls() == len(sent))
        lag = tocsin.get("/status").json()["resources"][-1]["lag"]
        delays = [(at - sent[body["a"]]) * 1000 for at, body in bench.take_calls()]
        p99 = statistics.quantiles(delays, n=100)[98]
        print(f"  quiet members' p99 beside a backlog of {BACKLOG:,}: {p99:.0f} ms, with {lag:,} still to read")
        print(f"  their median: {statistics.median(delays):.0f} ms, and the slowest: {max(delays):.0f} ms")


def pools(count=1000):
    for on_nats in (True, False):
        print(f"{count:,} Sensors in one process, on {'nats-server' if on_nats else 'the embedded bus'}:")
        costs(on_nats, count)
        holding_a_key(on_nats, count)
        beside_a_backlog(on_nats, count)


def replicated(count=1000):
    with rig() as bench, ExitStack() as stack:
        servers = [stack.enter_context(each) for each in Cluster(bench.folder / "cluster", False, 1 << 30).servers]
        pool = Pool(bench, count, True)
        print(f"{count:,} Sensors in one process, on three servers:")
        tocsin = pool.process(",".join(server.url for server in servers))
        print(f"  first start, until all lead: {pool.start(tocsin):.0f} s")
        print(f"  idle: the servers take {idle_percent(*servers):.0f}% of a core between them")
        print(f"  memory: {statistics.mean(map(memory_mib, servers)):.0f} MiB for each server")
        for server in servers:
            server.kill()
        began = time.time()
        for server in servers:
            server.start()
        pool.where = servers[0]
        watch(lambda: tocsin.is_ready(), every=0.5)
        pool.publish([f"e{number}" for number in range(count)])
        acted_at = watch(lambda: bench.count_calls() >= count)
        print(f"  after a restart of all three, each has acted within {acted_at - began:.0f} s")
