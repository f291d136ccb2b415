"""A Sensor is renamed, part by part or whole, or restored onto another bus: its firings are those of a calm run."""

import asyncio
import copy
import io
import itertools
import random
from collections import Counter
from dataclasses import replace

import pytest

from tests.simulation.faulty_bus import Link, Storage
from tests.simulation.test_accounts import SPEC, check_accounts, events_of
from tests.simulation.test_simulation import FAULT_RATE, RETRY, SEEDS, STATE, check_same_firings, pairs
from tests.simulation.test_suspension import check_log, check_order, small_pieces  # noqa: F401
from tests.simulation.virtual_time import START, clock
from tests.simulation.world import simulate
from tests.support.random_sensors import random_events, random_logic
from tocsin.core.errors import BusUnavailable, TocsinError
from tocsin.core.times import MINUTE, SECOND
from tocsin.core.waiting import poll_until
from tocsin.engine.state.renaming import Renamer
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.backup.contents import check_backup
from tocsin.runtime.backup.restoring import Restore
from tocsin.runtime.backup.writing import Backup

FAULTY_TRIES = 4


def renamed(spec, number):
    """The dependency `a` is called `a_1`, then `a_2`, and so on, as is each trigger."""

    def rename(part):
        name = part["name"]
        part |= {"name": f"{name}_{number}", "renamedFrom": f"{name}_{number - 1}".removesuffix("_0")}

    spec = copy.deepcopy(spec)
    for dependency in spec["dependencies"]:
        rename(dependency)
    for each in spec["triggers"]:
        rename(each["template"])
        each["template"]["conditions"] = " ".join(
            f"{word}_{number}" if word.isalpha() else word for word in each["template"]["conditions"].split()
        )
    return spec


def renaming(spec):
    """Some triggers are suspended meanwhile. An edit is made only once the last has rolled out."""

    async def edit(world):
        def has_rolled_out():
            return any(runner.view and runner.has_place for runner in world.runners.values())

        for number in itertools.count(1):
            assert await poll_until(has_rolled_out, 120)
            await asyncio.sleep(world.rng.uniform(2, 10))
            is_last, edited = clock() >= world.outcome.horizon, renamed(spec, number)
            for each in edited["triggers"]:
                each["suspend"] = not is_last and world.rng.random() < 0.3
            await world.stop_all()
            world.spec = SensorSpec.model_validate(edited)
            if world.rng.random() < 0.5:
                world.identity = replace(world.identity, name=f"s{number}", created=clock())
            world.outcome.faults["(renamed)"] += 1
            world.up.set()
            if is_last:
                return

    return edit


def whatever_the_names(outcome):
    """A firing that is tried before and after a rename counts twice if its ID changed."""
    firings = {each.firing.id: each.firing for each in [*outcome.attempts, *outcome.kept.values()]}
    return Counter(
        (each.trigger.partition("_")[0], *sorted((name[0], event.id) for name, event in each.events.items()))
        for each in firings.values()
        if "$failure" not in each.events
    )


def check_renaming(seed):
    spec, events = pairs(seed)
    spec["state"] = STATE | {"id": "pairs"}
    calm = simulate(seed, spec, events, replicas=1)
    stormy = simulate(seed, spec, events, FAULT_RATE, upsets=[renaming(spec)])
    assert stormy.faults["(renamed)"] > 2
    assert whatever_the_names(stormy) == whatever_the_names(calm), "firings were lost or made up"
    assert len(stormy.journals) == 1
    assert Counter(each.id for each in stormy.logged).most_common(1)[0][1] == 1
    assert len(stormy.logged) == len(calm.logged)


@pytest.mark.parametrize("seed", SEEDS)
def test_renames_change_no_firing(seed):
    check_renaming(seed)


def with_a_pause(events):
    """Gives the events, with two minutes in their middle in which none comes, and when those begin."""
    half = len(events) // 2
    return events[:half] + [(arrival + 2 * MINUTE, event) for arrival, event in events[half:]], events[half - 1][0]


async def until_it_works(world, storage, command):
    """As a person runs a command again that was cut off."""
    for tries in range(FAULTY_TRIES + 1):
        link = Link(storage, world.rng, lambda tries=tries: FAULT_RATE * (tries < FAULTY_TRIES), world.outcome.faults)
        # In a task of its own, since a link that has crashed cancels whoever uses it.
        (result,) = await asyncio.gather(command(link), return_exceptions=True)
        if not isinstance(result, BaseException):
            return result
        is_cut_off = isinstance(result, BusUnavailable | asyncio.CancelledError) or "could not be rest" in str(result)
        if not is_cut_off:
            raise result
        world.outcome.faults[f"({command.__name__} again)"] += 1
        await asyncio.sleep(5)
    raise AssertionError(f"{command.__name__} failed on a sound bus")


def moving(spec, at, stopped_for):
    """With `stopped_for`, the backup has that many seconds of unread events. Without, it is of a running Sensor."""

    async def move(world):
        async def back_up(link):
            return io.BytesIO(b"".join([piece async for piece in Backup(link, "", True, clock()).pieces()]))

        async def restore(link):
            try:
                await Restore(link, file, check_backup(file), "", [True], clock()).run()
            except TocsinError as error:
                # Only the last run's answer was lost.
                if "restored here already" not in str(error):
                    raise

        if stopped_for:
            await asyncio.sleep((at - clock()) / SECOND - stopped_for)
            await world.stop_all()
        await asyncio.sleep((at - clock()) / SECOND + 0.001)
        # A write that a stopped process had sent may still be on its way.
        await asyncio.sleep(10 * bool(stopped_for))
        file = await until_it_works(world, world.storage, back_up)
        await world.stop_all()
        world.note_published()
        world.storage, world.spec = Storage(), SensorSpec.model_validate(spec)
        await until_it_works(world, world.storage, restore)
        assert clock() < at + 2 * MINUTE
        world.outcome.faults["(events restored)"] += check_backup(file).events
        world.up.set()

    return move


@pytest.mark.parametrize("seed", SEEDS)
def test_a_move_to_another_bus_gives_each_firing_one_ending(seed):
    (events, pause), before = with_a_pause(events_of(seed)), copy.deepcopy(SPEC)
    before["triggers"][seed % len(SPEC["triggers"])]["suspend"] = True
    outcome = simulate(seed, before, events, FAULT_RATE, upsets=[moving(SPEC, pause, stopped_for=8)])
    assert outcome.faults["(events restored)"]
    assert len(outcome.journals) == 1
    check_accounts(outcome, events)
    check_order(outcome)
    check_log(outcome, SPEC, events)


def check_restoring(seed):
    rng = random.Random(seed)
    spec = random_logic(rng, across_keys=not seed % 2) | {"state": STATE}
    spec["triggers"] = [each | {"retryStrategy": RETRY} for each in spec["triggers"]]
    events, pause = with_a_pause(random_events(rng, spec, 120, START))
    calm = simulate(seed, spec, events, replicas=1)
    if seed % 2 and any("key" in dependency for dependency in spec["dependencies"]):
        spec["partitions"] = 3
    move = moving(spec, pause, stopped_for=5 * (seed % 3 > 0))
    check_same_firings(calm, simulate(seed, spec, events, FAULT_RATE, upsets=[move]))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_restore_changes_no_firing_of_random_rules(seed):
    check_restoring(seed)


def test_the_simulation_catches_a_rename_that_leaves_held_events_behind(monkeypatch):
    monkeypatch.setattr(Renamer, "run", lambda *_: iter(()))
    with pytest.raises(AssertionError, match="lost or made up"):
        list(map(check_renaming, range(1, 4)))


def test_the_simulation_catches_restored_events_that_lose_their_first_arrival(monkeypatch):
    message = Restore._message
    monkeypatch.setattr(Restore, "_message", lambda self, seq, _, data: message(self, seq, clock(), data))
    with pytest.raises(AssertionError, match=r"lost|made up|two different"):
        list(map(check_restoring, range(1, 7)))
