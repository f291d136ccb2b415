"""Edits give events to other partitions, whatever crashes meanwhile, and each event still fires exactly once."""

import asyncio
import random
from collections import Counter
from itertools import groupby

import pytest

from tests.simulation.test_resizing import has_its_count, small_parcels, with_partition_keys  # noqa: F401
from tests.simulation.test_simulation import FAULT_RATE, RETRY, SEEDS, STATE, check_same_firings
from tests.simulation.virtual_time import START, clock
from tests.simulation.world import simulate
from tests.support.random_sensors import random_events, random_logic
from tocsin.core.event import Event
from tocsin.core.times import SECOND
from tocsin.core.waiting import poll_until
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.journal.share import Step


def reading(name, key, **more):
    return {"name": name, "eventSourceName": "src", "eventName": "e", **({"key": key} if key else {}), **more}


def sensor(dependencies, conditions="a", partitions=3, **more):
    trigger = {"template": {"name": "t", "conditions": conditions, "log": {}}, "atLeastOnce": True}
    triggers = [trigger | {"retryStrategy": RETRY}]
    return {"dependencies": dependencies, "triggers": triggers, "partitions": partitions, "state": STATE, **more}


def halves(threshold):
    """Only the filters differ, and they decide which key an event gets."""
    return [
        reading(
            name, key, filters={"data": [{"path": "v", "type": "number", "comparator": sign, "value": [threshold]}]}
        )
        for name, key, sign in (("a", "data.x", "<"), ("b", "data.y", ">="))
    ]


BOTH = [reading("a", "data.x"), reading("b", "data.y")]
# Each fires once for each event.
VERSIONS = {
    "x": sensor([reading("a", "data.x")]),
    "y": sensor([reading("a", "data.y")], partitions=2),
    "by shard": sensor([reading("a", "context.partitionKey")]),
    "first item": sensor([reading("a", "data.k", split="[data.items[0]]")]),
    "second item": sensor([reading("a", "data.k", split="[data.items[1]]")]),
    "low threshold": sensor(halves("2"), "a || b"),
    "high threshold": sensor(halves("8"), "a || b"),
    "on a": sensor(BOTH, "a"),
    "on b": sensor(BOTH, "b"),
    "no key": sensor([reading("a", None), reading("other", "data.x", eventName="other")]),
    "undivided": sensor([reading("a", None)], partitions=1),
    "re-keyed": sensor([reading("a", "data.x")], "r", 1, rules=[{"name": "r", "from": ["a"], "key": "data.y"}]),
}


def events_of(seed, count=400):
    """With repeats, which only the partition that saw the first would know, unless the IDs seen are merged."""
    rng, events = random.Random(seed), []
    for number in range(count):
        x, y, p, first, second = (f"{letter}{rng.randrange(50)}" for letter in "xypfs")
        data = {"x": x, "y": y, "v": rng.randrange(10), "items": [{"k": first}, {"k": second}]}
        event = Event(f"e{number}", "src", "e", "webhook", START, data, partition_key=p)
        arrival = START + SECOND + number * SECOND // 4
        events.append((arrival, rng.choice(events[-80:])[1] if number > 10 and rng.random() < 0.15 else event))
    return events


def edit(world, spec):
    world.spec = SensorSpec.model_validate(spec)
    world.resize(world.spec.partitions)


def check_each_fires_once(outcome, events):
    """Gives the firings in the order of their events."""
    firings = {each.firing.id: each.firing for each in [*outcome.attempts, *outcome.kept.values()]}.values()
    numbered = [(int(event.id[1:].split("/")[0]), each) for each in firings for event in each.events.values()]
    fired, sent = Counter(number for number, _ in numbered), {int(event.id[1:]) for _, event in events}
    assert not sent - set(fired), "missed"
    assert not [number for number, times in fired.items() if times > 1], "acted on twice"
    return [firing for _, firing in sorted(numbered, key=lambda each: each[0])]


@pytest.mark.parametrize("seed", SEEDS)
def test_any_run_of_edits_misses_and_repeats_nothing(seed):
    async def editing(world):
        """The first edit comes before every partition has run, and others before the last is complete."""
        world.storage.filters = world.rng.random() < 0.5
        await asyncio.sleep(world.rng.choice([0.001, 5]))
        while clock() < world.outcome.horizon:
            edit(world, world.rng.choice(list(VERSIONS.values())))
            if world.rng.random() < 0.6:
                await poll_until(lambda: has_its_count(world), 60)
            await asyncio.sleep(world.rng.uniform(1, 8))

    events = events_of(seed)
    outcome = simulate(seed, VERSIONS["x"], events, FAULT_RATE / 2, 1 + seed % 2, [editing])
    assert len({firing.key[:1] for firing in check_each_fires_once(outcome, events)}) > 1


@pytest.mark.parametrize(
    ("old", "new", "letters"),
    [
        ("x", "y", ["x", "y"]),
        ("by shard", "x", ["p", "x"]),
        ("first item", "second item", ["f", "s"]),
        ("on a", "on b", ["x", "y"]),
        ("x", "no key", ["x", ""]),
        ("no key", "x", ["", "x"]),
        ("x", "undivided", ["x", ""]),
        ("by shard", "re-keyed", ["p", "y"]),
    ],
)
@pytest.mark.parametrize("call", [1, 3])
def test_all_change_over_at_one_place_though_every_process_crashes_at_every_step(old, new, letters, call):
    calls, crashed_at = Counter(), set()

    def crashes_now(host):
        for runner in (host, *host.guests.runners.values()):
            if runner.lease.writer and runner._resizer and (note := runner._resizer.note):
                share, resize = runner.lease.writer.share, runner._orders.resize
                stage = (runner.identity.partition, share.step, resize and resize.order, note.message.split(";")[0])
                calls[stage] += 1
                if calls[stage] == call:
                    crashed_at.add(share.step)
                    return True
        return False

    async def edit_once(world):
        await asyncio.sleep(10)
        world.crashes_now = crashes_now
        edit(world, VERSIONS[new])

    events = events_of(call, 700)
    firings = check_each_fires_once(simulate(call, VERSIONS[old], events, replicas=1, upsets=[edit_once]), events)
    assert [letter for letter, _ in groupby(firing.key[:1] for firing in firings)] == letters
    assert crashed_at == {Step.NONE, Step.HOLD, Step.REACH, Step.PACK}


@pytest.mark.parametrize("seed", SEEDS)
def test_random_rules_give_the_same_firings_while_they_run_from_the_journals_copy(seed):
    rng, spec = random.Random(seed), {"dependencies": []}
    while not any("key" in dependency for dependency in spec["dependencies"]):
        spec = random_logic(rng) | {"state": STATE}
    spec["triggers"] = [each | {"retryStrategy": RETRY} for each in spec["triggers"]]
    events = random_events(rng, spec, 120, START)
    if seed % 2:
        spec, events = with_partition_keys(spec, events)

    def with_unused(key):
        return spec | {"dependencies": [*spec["dependencies"], reading("unused", key, eventName="unused")]}

    async def editing(world):
        while clock() < world.outcome.horizon:
            await asyncio.sleep(world.rng.uniform(3, 20))
            edit(world, with_unused(f"data.k{world.identity.generation}") | {"partitions": 3})

    calm = simulate(seed, with_unused("data.k"), events, replicas=1)
    stormy = simulate(seed, with_unused("data.k") | {"partitions": 3}, events, FAULT_RATE / 2, 1, [editing])
    check_same_firings(calm, stormy)
