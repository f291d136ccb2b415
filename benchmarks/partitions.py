"""What one partition of several costs, in Tocsin and in the server, and how long a resize takes."""

import json
import time
from collections import Counter
from statistics import median

from benchmarks.rig import cloud_event, cpu_seconds, medians, memory_mib, rig, watch
from benchmarks.throughput import KEYS, alert_spec
from tests.support.tocsin import dependencies, manifest
from tocsin.bus import names
from tocsin.engine.admission.partitions import Split

COUNTS = (1, 2, 4, 8, 32)
EVENTS = 200_000


def _sensor(bench, name, count):
    spec = alert_spec(bench) | {"dependencies": dependencies("a", key="context.partitionKey"), "partitions": count}
    return manifest("Sensor", name, **spec)


def _backlog(numbers, value):
    """As a source with `partitionKey: data.body.k` publishes them."""
    for number in numbers:
        key = str(number % KEYS)
        text = cloud_event(number, "a", {"k": key, "v": value(number)}, plain=True)
        subject = names.event_subject("default", "src", "a", key)
        yield subject.rpartition(".")[2], b'%b, "partitionkey": %b}' % (text[:-1], json.dumps(key).encode())


def _is_hot(number):
    return (number + number // KEYS * 50) % 100 == 99


def _sensors_of(tocsin):
    return tocsin.get("/status").json()["resources"]


def partitions(runs):
    rounds = [_one_round() for _ in range(runs)]
    version, storing = rounds[0][0], median(storing for _, storing, _ in rounds)
    print(f"nats-server {version} takes {storing:.1f} µs to store an event. CPU for each event of the stream:")
    print(f"{'Partitions':>10}{'Tocsin µs':>11}{'of one':>8}{'range':>14}{'server µs':>11}{'for all':>9}{'MiB':>6}")
    for count in COUNTS:
        ours, server, memory = medians(costs[count] for _, _, costs in rounds)
        shares = [costs[count][0] / costs[1][0] for _, _, costs in rounds]
        print(
            f"{count:10}{ours:11.2f}{median(shares):8.2f}{min(shares):6.2f} to {max(shares):.2f}"
            f"{server:11.2f}{server * count:9.1f}{memory:6.0f}"
        )


def _one_round():
    """The keyed alert. Each Sensor's first partition is frozen while the backlog is published, and then reads alone."""
    with rig() as bench:
        firsts = {count: bench.tocsin(_sensor(bench, f"of-{count}", count), "--partition", "0") for count in COUNTS}
        for tocsin in firsts.values():
            bench.start(tocsin)
            tocsin.freeze()
        before = cpu_seconds(bench.bus)
        bench.preload(_backlog(range(EVENTS), lambda number: 99 * _is_hot(number)))
        storing, costs = (cpu_seconds(bench.bus) - before) / EVENTS * 1e6, {}
        for count, tocsin in firsts.items():
            costs[count] = *_drain(bench, tocsin, Split(count)), memory_mib(tocsin)
            tocsin.stop()
        return bench.connected(_version), storing, costs


async def _version(client):
    version = client.connected_server_version
    return f"{version.major}.{version.minor}.{version.patch}"


def _drain(bench, tocsin, split):
    """The µs of CPU for each event of the stream: Tocsin's, and the server's."""
    own = [number for number in range(EVENTS) if split.owner(str(number % KEYS)) == 0]
    before = cpu_seconds(tocsin), cpu_seconds(bench.bus)
    tocsin.thaw()
    watch(lambda: (status := tocsin.status())["received"] == len(own) and not status["pending"], 0.2)
    after = cpu_seconds(tocsin), cpu_seconds(bench.bus)
    called = [body["hot"] for _, body in bench.take_calls()]
    assert sorted(called) == list(filter(_is_hot, own)), "the calls are wrong"
    return [(end - start) / EVENTS * 1e6 for start, end in zip(before, after, strict=True)]


def resize():
    """100,000 open alerts, in one process on one core. The time is from an edit until every new partition leads."""
    with rig() as bench:
        tocsin = bench.tocsin(_sensor(bench, "resized", 1), "--watch")
        bench.start(tocsin)
        bench.preload(_backlog(range(KEYS), lambda number: 99))
        watch(lambda: (status := tocsin.status())["received"] == KEYS and not status["pending"], 0.2)
        bench.take_calls()
        for before, after in ((1, 8), (8, 3), (3, 1)):
            started, cpu = time.time(), cpu_seconds(tocsin)
            tocsin.edit(_sensor(bench, "resized", after))

            def states():
                return [(each["partitions"], each["leader"], each["resizing"]) for each in _sensors_of(tocsin)]

            seconds = watch(lambda count=after: states() == [(count, True, None)] * count, 0.25) - started
            keys = Counter(Split(after).owner(str(key)) for key in range(KEYS))
            assert {each["partition"]: each["keys"] for each in _sensors_of(tocsin)} == keys, "keys were lost"
            print(
                f"{KEYS:,} keys from {before} to {after}: {seconds:.1f} s, and {cpu_seconds(tocsin) - cpu:.1f} s of CPU"
            )
        # An alert that had been lost would be raised again.
        bench.preload(_backlog(range(KEYS, 2 * KEYS), lambda number: 99))
        watch(lambda: tocsin.status()["received"] == KEYS, 0.2)
        assert not tocsin.status()["fired"], "alerts were lost"
