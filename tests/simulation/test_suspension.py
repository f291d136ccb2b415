"""Triggers are suspended and resumed, and firings superseded and dropped: each still has one ending, logged once."""

import asyncio
import copy
from collections import Counter, defaultdict
from contextlib import suppress

import pytest

from tests.simulation import upsets
from tests.simulation.test_accounts import SPEC, check_accounts, events_of
from tests.simulation.test_simulation import FAULT_RATE, SEEDS, trigger
from tests.simulation.virtual_time import clock
from tests.simulation.world import simulate
from tocsin.core.errors import BusUnavailable
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.delivery import dispatcher, suspensions
from tocsin.runtime.delivery.selection import Selection
from tocsin.runtime.delivery.spools import firing_log, spool

SLOW = {"steps": 3, "duration": "4s"}
LATEST = {
    **SPEC,
    "triggers": [
        trigger("plain", "a", retryStrategy=SLOW),
        trigger("latest", "a", retryStrategy=SLOW, supersede=True),
        trigger("limited", "a", supersede=True, rateLimit={"requestsPerUnit": 1}, result={"eventName": "result"}),
        {"template": {"name": "emits", "emit": {"eventName": "out", "payloadFrom": "a"}}, "supersede": True},
    ],
}


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    for module in (spool, firing_log, dispatcher):
        monkeypatch.setattr(module, "CHUNK_BYTES", 1024)
    monkeypatch.setattr(dispatcher, "_READ_AHEAD", 5)
    monkeypatch.setattr(dispatcher, "_TAIL_BYTES", 2048)
    monkeypatch.setattr(suspensions, "_MOVED_AT_ONCE", 2)


def suspending(spec):
    """Edits suspend some triggers and resume others, and the last resumes all."""

    async def edit(world):
        while True:
            await asyncio.sleep(world.rng.uniform(3, 15))
            is_last, edited = clock() >= world.outcome.horizon, copy.deepcopy(spec)
            for each in edited["triggers"]:
                each["suspend"] = not is_last and world.rng.random() < 0.6
                world.outcome.faults["(suspended)"] += each["suspend"]
            world.spec = SensorSpec.model_validate(edited)
            await world.stop_all()
            world.up.set()
            if is_last:
                return

    return edit


async def dropping_and_hurrying(world):
    async def command(runner):
        with suppress(BusUnavailable, TimeoutError):
            async with asyncio.timeout(30):
                # One key seldom has a firing pending, so now and then the command is for all of them.
                key = "" if world.rng.random() < 0.2 else str(world.rng.randrange(20))
                selection, retry = Selection(trigger="plain", key=key), world.rng.random() < 0.3
                await runner.leading().delivery.settle_pending(selection, retry=retry)

    while clock() < world.outcome.horizon:
        await asyncio.sleep(world.rng.uniform(0.5, 3))
        await asyncio.gather(
            *(asyncio.create_task(command(each)) for each in world.runners.values()), return_exceptions=True
        )


def check_order(outcome):
    """An action that a crash makes repeat may come after a later one, so only first attempts count."""
    times, seen = defaultdict(list), set()
    for each in outcome.attempts:
        if each.firing.id not in seen and "$failure" not in each.firing.events:
            seen.add(each.firing.id)
            times[each.trigger, each.firing.key].append(each.firing.time)
    assert all(found == sorted(found) for found in times.values()), "a key's firings ran out of order"


def check_log(outcome, spec, events):
    wanted = [event.id for _, event in events if event.data["ok"]]
    logged = Counter((each.trigger, each.events["a"]) for each in outcome.logged)
    due = Counter((each["template"]["name"], event_id) for each in spec["triggers"] for event_id in wanted)
    assert logged == due, "a firing's ending was not logged, or was logged twice"
    succeeded = {each.firing.id for each in outcome.attempts if each.succeeded}
    for each in outcome.logged:
        assert (each.outcome in ("failed", "unknown")) == (each.id in outcome.kept)
        assert each.outcome != "succeeded" or each.id in succeeded


@pytest.mark.parametrize("seed", SEEDS)
def test_suspensions_change_no_outcome_and_no_order(seed):
    events, is_full = events_of(seed), seed % 3 == 0
    outcome = simulate(seed, SPEC, events, FAULT_RATE, upsets=[suspending(SPEC), *[upsets.full_bus] * is_full])
    assert outcome.faults["(suspended)"]
    check_accounts(outcome, events)
    check_order(outcome)
    if is_full:
        assert set(Counter(each.id for each in outcome.logged).values()) == {1}
    else:
        check_log(outcome, SPEC, events)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_firing_is_superseded_only_by_a_newer_one_and_then_publishes_nothing(seed):
    events = events_of(seed)
    outcome = simulate(
        seed, LATEST, events, FAULT_RATE, upsets=[dropping_and_hurrying, *[suspending(LATEST)] * (seed % 2)]
    )
    check_log(outcome, LATEST, events)
    check_order(outcome)
    assert {"superseded", "dropped"} <= {each.outcome for each in outcome.logged} or not seed % 2
    newest = {(each.trigger, each.key): each for each in sorted(outcome.logged, key=lambda each: each.time)}
    assert all(each.outcome != "superseded" for each in newest.values())
    stored = Counter(event.id[:32] for event in outcome.published)
    for each in outcome.logged:
        assert each.trigger != "plain" or each.outcome != "superseded"
        if each.trigger in ("emits", "limited"):
            assert stored[each.id] == (each.outcome != "superseded")


def test_the_accounts_catch_a_chunk_that_leaves_the_journal_before_it_is_on_the_bus(monkeypatch):
    async def hasty(self, number):
        body = self.in_tail(number).records
        self.forget(number)
        await self._shelf.put(f"{self.head.token}-{number}", body)

    monkeypatch.setattr(spool.Spool, "_spill", hasty)
    monkeypatch.setattr(suspensions, "LOOKS", 1)

    def check_seeds():
        # It takes a crash at just that moment, which not every seed has.
        for seed in range(1, 13):
            events = events_of(seed)
            check_log(simulate(seed, SPEC, events, FAULT_RATE, upsets=[suspending(SPEC)]), SPEC, events)

    with pytest.raises(AssertionError, match="was not logged"):
        check_seeds()
