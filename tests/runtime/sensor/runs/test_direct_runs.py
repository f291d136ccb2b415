"""Taking in runs the events that go straight to triggers changes nothing that can be seen."""

import json
import random

import msgspec
import pytest

from tests.runtime.sensor.runs.test_sieve import (
    HIGH,
    KEYED,
    SUBJECTS,
    all_that_shows,
    as_shared,
    feed_one,
    messages,
    sensor_of,
)
from tests.support.engines import START, Run, one_rule
from tests.support.in_process import open_bus, running, sensor, status_of
from tests.support.waiting import eventually
from tocsin.bus.interface import Message
from tocsin.core.event import Event
from tocsin.core.times import HOUR
from tocsin.core.waiting import alongside
from tocsin.engine.admission.partitions import Split
from tocsin.engine.engine import NEVER, Engine
from tocsin.runtime.delivery.dispatcher import Dispatcher
from tocsin.runtime.sensor.runs.direct import DirectRuns
from tocsin.runtime.sensor.runs.sieve import Sieve

MOST = "filters: {data: [{path: v, type: number, comparator: '<', value: ['98']}]}"
TIMED = "{name: r, from: [n], steps: [{window: {size: 100ms, aggregate: {n: count()}}}]}"

WITH_RUNS = [
    sensor_of("{name: m}"),
    sensor_of(f"{{name: m, {KEYED}}}"),
    sensor_of(f"{{name: m, {MOST}}}"),
    sensor_of("{name: m, eventName: '*'}"),
    sensor_of("{name: m}, {name: n}", fire="m || n"),
    "{dependencies: [{name: m}, {name: n}], fire: {one: m, other: n, both: m || n}}",
    f"{{dependencies: [{{name: m}}, {{name: n}}], rules: [{TIMED}], fire: {{go: m, sum: r}}}}",
    "{dependencies: [{name: m}], fire: {go: m}, limits: {dedupeWindow: 1s, dedupeIds: 60}}",
]
WITHOUT_RUNS = [
    sensor_of("{name: m}, {name: n}", fire="m && n"),
    sensor_of("{name: m}, {name: o, eventName: m}", fire="m || o"),
    sensor_of("{name: m, time: data.t}"),
    sensor_of("{name: m, key: context.time}"),
    sensor_of("{name: m, split: '[data]'}"),
    sensor_of("{name: m}", "{name: r, from: [m], steps: [{where: data.v > 97}]}", "r || m"),
    one_rule("{where: data.v >= 0}"),
]


def with_contexts(rng, message):
    context = rng.choice([{}, {"traceparent": "00-1-2-01"}, {"hops": 2, "hopchain": "a/b"}, {"partitionkey": 7}])
    text = json.dumps(context | {"x": 0}).encode()[:-1] + b", " + message.data[1:]
    return msgspec.structs.replace(message, data=text)


def feeder(engine, room=1000):
    sieve, direct = Sieve(engine, SUBJECTS), DirectRuns(engine, SUBJECTS, lambda _: room)

    def feed(batch):
        sifted = sieve.stretches(batch, range(NEVER), HOUR)
        for _, start, end in direct.among(sifted, batch, range(NEVER), HOUR):
            for message in batch[start:end]:
                feed_one(engine, message)

    return feed


@pytest.fixture
def runs(monkeypatch):
    feed_direct, lengths = Engine.feed_direct, []
    monkeypatch.setattr(Engine, "feed_direct", lambda *given: lengths.append(feed_direct(*given)) or lengths[-1])
    return lengths


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("spec", [*WITH_RUNS, *WITHOUT_RUNS, sensor_of(f"{{name: m, {HIGH}}}")])
def test_runs_fire_count_note_and_store_as_single_events_do(spec, seed, runs):
    rng = random.Random(f"{spec}{seed}")
    options = {"history": (700, 0, 30_000, 50)[seed], "durable": seed != 2, "split": Split(2 if seed == 3 else 1)}
    singly, in_runs = Run(spec, **options), Run(spec, **options)
    left, feed = [with_contexts(rng, each) for each in messages(rng, 1000)], feeder(in_runs.engine)
    while left:
        size = rng.randrange(1, 300)
        batch, left = left[:size], left[size:]
        for message in batch:
            feed_one(singly.engine, message)
        feed(list(map(as_shared, batch)) if rng.random() < 0.2 else batch)
        assert all_that_shows(in_runs) == all_that_shows(singly)
        if rng.random() < 0.2:
            singly.restart()
            feed = feeder(in_runs.restart().engine)
    if spec in WITHOUT_RUNS:
        assert not any(runs)
    # Another partition's key ends a run.
    elif spec in WITH_RUNS and seed != 3:
        assert sum(runs) > 200


def test_a_run_makes_no_more_firings_than_there_is_room_for(runs):
    batch = [Message(n, START, "default.src.m", b'{"id":"%d","source":"src","subject":"m"}' % n) for n in range(100)]
    feeder(Run("{dependencies: [{name: m}], fire: {one: m, other: m}}").engine, room=11)(batch)
    assert max(runs) == 5


async def test_a_sensor_drains_a_backlog_in_runs_within_its_limit(tmp_path, endpoint, monkeypatch, runs):
    take, pending = Dispatcher.take_unstarted, []
    monkeypatch.setattr(Dispatcher, "take_unstarted", lambda self: pending.append(len(self.pending)) or take(self))
    spec = sensor(endpoint.trigger(), state={"maxPendingFirings": 50})
    async with running(open_bus(tmp_path), spec):
        pass
    bus = open_bus(tmp_path)
    async with alongside(bus.maintain()):
        assert all(await bus.publish_together([Event(f"e{n}", "src", "a", "webhook", START, n) for n in range(200)]))
    await bus.close()
    async with running(open_bus(tmp_path), spec) as process:
        await eventually(lambda: len(endpoint.calls) == 200 and not status_of(process).pending)
        assert sorted(call.body for call in endpoint.calls) == list(range(200))
        assert (status_of(process).received, status_of(process).fired, max(pending)) == (200, 200, 50)
        assert process.sensors[0].leading().delivery.dispatcher.bytes == 0
    assert sum(runs) >= 40
