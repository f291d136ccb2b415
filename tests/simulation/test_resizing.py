"""The number of partitions changes, whatever crashes meanwhile, and the firings are those of a run that never did."""

import asyncio
import random
from collections import Counter

import pytest
from msgspec import structs

from tests.simulation import upsets
from tests.simulation.test_accounts import SPEC, check_accounts, events_of
from tests.simulation.test_simulation import FAULT_RATE, RETRY, SEEDS, STATE, check_same_firings
from tests.simulation.test_suspension import check_log, check_order, small_pieces  # noqa: F401
from tests.simulation.virtual_time import START, clock
from tests.simulation.world import simulate
from tests.support.random_sensors import random_events, random_logic
from tocsin.core.waiting import poll_until
from tocsin.engine.rules.formulas import key_text
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.journal.share import Point, Step
from tocsin.runtime.reading.brake import Brake
from tocsin.runtime.resizing import parcels


@pytest.fixture(autouse=True)
def small_parcels(monkeypatch):
    monkeypatch.setattr(parcels, "_PARCEL_BYTES", 1500)


def has_its_count(world):
    leading = [runner.status() for runner in world.runners.values() if runner.view]
    return [(each.partitions, each.resizing) for each in leading] == [
        (world.spec.partitions, None)
    ] * world.spec.partitions


async def resizing(world):
    """Now and then it changes its mind before the last change is complete."""
    world.storage.filters = world.rng.random() < 0.5
    while clock() < world.outcome.horizon:
        await asyncio.sleep(world.rng.uniform(2, 10))
        world.resize(world.rng.choice([count for count in range(1, 6) if count != world.spec.partitions]))
        if world.rng.random() < 0.7:
            await poll_until(lambda: has_its_count(world), 60)
        writers = [runner.lease.writer for runner in world.runners.values() if runner.lease.writer]
        world.outcome.faults["(resized)"] += any(writer.share.resizes for writer in writers)


def with_partition_keys(spec, events):
    keyed = [
        each | {"key": "context.partitionKey"} if each.get("key") in ("data.k", "data.key") else each
        for each in spec["dependencies"]
    ]
    keys = [key_text(event.data.get("k", event.data.get("key"))) or "" for _, event in events]
    events = [(at, structs.replace(event, partition_key=key)) for (at, event), key in zip(events, keys, strict=True)]
    return spec | {"dependencies": keyed}, events


def check_random_rules(seed):
    rng, spec = random.Random(seed), {"dependencies": []}
    while not any("key" in dependency for dependency in spec["dependencies"]):
        spec = random_logic(rng) | {"state": STATE}
    spec["triggers"] = [each | {"retryStrategy": RETRY} for each in spec["triggers"]]
    events = random_events(rng, spec, 120, START)
    if seed % 2:
        spec, events = with_partition_keys(spec, events)
    calm = simulate(seed, spec, events, replicas=1)
    stormy = simulate(seed, spec | {"partitions": 1 + seed % 3}, events, FAULT_RATE / 2, 1 + seed % 2, [resizing])
    print(f"seed {seed}: {len(calm.decided())} firings under {dict(stormy.faults)}")
    assert stormy.faults["(resized)"]
    check_same_firings(calm, stormy)


@pytest.mark.parametrize("seed", SEEDS)
def test_resizing_changes_no_firing_of_random_rules(seed):
    check_random_rules(seed)


async def suspending_meanwhile(world):
    while True:
        await asyncio.sleep(world.rng.uniform(10, 25))
        is_last, edited = clock() >= world.outcome.horizon, world.spec.model_dump(mode="json", exclude_unset=True)
        for each in edited["triggers"]:
            each["suspend"] = not is_last and world.rng.random() < 0.6
        world.spec = SensorSpec.model_validate(edited)
        world.resize(world.spec.partitions)
        if is_last:
            return


@pytest.mark.parametrize("seed", SEEDS)
def test_pending_suspended_kept_and_logged_firings_all_move(seed):
    spec, events = with_partition_keys(SPEC, events_of(seed))
    is_full = seed % 4 == 0
    meanwhile = [
        resizing,
        suspending_meanwhile,
        *[upsets.full_bus] * is_full,
        *[upsets.stepped_clock] * (seed % 4 == 1),
    ]
    outcome = simulate(seed, spec, events, FAULT_RATE / 2, 1, meanwhile)
    check_accounts(outcome, events)
    if seed % 4 != 1:
        check_order(outcome)
    if not is_full:
        check_log(outcome, spec, events)


@pytest.mark.parametrize(("before", "after"), [(2, 3), (3, 1)])
@pytest.mark.parametrize("call", [1, 2, 3, 5, 8])
def test_every_process_crashes_at_every_step(before, after, call):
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

    async def resize_once(world):
        await asyncio.sleep(20)
        world.crashes_now = crashes_now
        world.resize(after)

    spec, events = with_partition_keys(SPEC | {"partitions": before}, events_of(call))
    outcome = simulate(call, spec, events, replicas=1, upsets=[resize_once])
    assert crashed_at == {Step.NONE, Step.HOLD, Step.REACH, Step.PACK}
    check_accounts(outcome, events)
    check_log(outcome, spec, events)
    check_order(outcome)


def test_the_simulation_catches_partitions_that_stop_at_different_places(monkeypatch):
    def stay(brake, target, clock):
        aim(brake, Point(structs.replace(target.position, seq=1), 0), clock)

    aim = Brake.aim
    monkeypatch.setattr(Brake, "aim", stay)
    with pytest.raises(AssertionError, match=r"lost|made up|two different"):
        list(map(check_random_rules, range(1, 13)))
