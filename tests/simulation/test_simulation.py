"""Under any faults, the firings are those of a run with none. TOCSIN_SEEDS=FROM-TO tries other seeds."""

import itertools
import os
import random
from collections import Counter, defaultdict

import pytest

from tests.simulation.virtual_time import START
from tests.simulation.world import simulate
from tests.support.random_sensors import random_events, random_logic
from tests.support.tocsin import dependencies
from tocsin.core.errors import StoreRefused
from tocsin.core.event import Event
from tocsin.core.times import SECOND
from tocsin.runtime.journal import record
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.sensor.leader import Leader

FIRST, LAST = map(int, os.environ.get("TOCSIN_SEEDS", "1-12").split("-"))
SEEDS = range(FIRST, LAST + 1)
FAULT_RATE = 0.01
RETRY = {"steps": 3, "duration": "200ms"}
STATE = {"snapshotEvery": {"seconds": 4, "events": 20}, "maxPendingFirings": 30}


def trigger(name, conditions="a && b", **delivery):
    return {"template": {"name": name, "conditions": conditions, "log": {}}, **delivery}


def pairs(seed):
    dead_letter = {"template": {"name": "dead", "log": {}}, "atLeastOnce": True}
    spec = {
        "dependencies": dependencies("a", "b"),
        "state": STATE,
        "triggers": [
            trigger("plain", retryStrategy=RETRY),
            trigger("ordered", atLeastOnce=True, retryStrategy=RETRY, dlqTrigger=dead_letter),
            trigger("once", "a || b", atLeastOnce=False),
            trigger("limited", rateLimit={"requestsPerUnit": 3}, retryStrategy=RETRY),
        ],
    }
    rng, events, arrival = random.Random(seed), [], START
    for n in range(200):
        arrival += 1 + int(rng.choice([0, 0, 0.01, 0.3, 1]) * SECOND)
        data = {"n": n, "padding": "x" * rng.choice([0, 0, 0, 3000])}
        # Now and then a sender repeats an earlier event.
        event = Event(f"e{n}", "src", rng.choice(["a", "b", "other"]), "webhook", arrival, data)
        events.append((arrival, rng.choice(events)[1] if events and rng.random() < 0.1 else event))
    return spec, events


def check_same_firings(calm, stormy):
    wanted, got = calm.decided(), stormy.decided()
    assert not wanted.keys() - got.keys(), "firings were lost"
    assert not got.keys() - wanted.keys(), "firings were made up"
    assert got == wanted, "firings were made up of other events"
    ended = {each.firing.id for each in stormy.attempts if each.succeeded} | stormy.kept.keys()
    ended |= {
        each.firing.events["$failure"].data["firing"]
        for each in stormy.attempts
        if each.succeeded and "$failure" in each.firing.events
    }
    assert not wanted.keys() - ended, "firings neither succeeded nor were kept"


def first_attempts(outcome, name):
    return list({each.firing.id: each.firing for each in outcome.attempts if each.trigger == name}.values())


def check_pairs(seed):
    spec, events = pairs(seed)
    calm, stormy = simulate(seed, spec, events, replicas=1), simulate(seed, spec, events, FAULT_RATE)
    print(f"seed {seed}: {len(calm.decided())} firings under {dict(stormy.faults)}")
    check_same_firings(calm, stormy)

    once = Counter(each.firing.id for each in stormy.attempts if each.trigger == "once")
    assert max(once.values()) == 1, "an action with atLeastOnce: false was repeated"
    assert first_attempts(stormy, "ordered") == first_attempts(calm, "ordered"), "firings ran out of order"
    limited = [each.time for each in stormy.attempts if each.trigger == "limited"]
    assert all(b - a >= SECOND for a, b in zip(limited, limited[3:], strict=False)), "the rate limit was exceeded"
    assert all(each.attempts == 3 for each in stormy.kept.values() if each.firing.trigger == "plain")
    return stormy


@pytest.mark.parametrize("seed", SEEDS)
def test_faults_change_no_firing_and_break_no_delivery_promise(seed):
    stormy = check_pairs(seed)
    assert min(stormy.faults[kind] for kind in ("crash", "acknowledgement lost", "request late", "(trims)")) > 0


@pytest.mark.parametrize("seed", SEEDS)
def test_faults_and_partitions_change_no_firing_of_random_rules(seed):
    rng = random.Random(seed)
    spec = random_logic(rng, across_keys=not seed % 2) | {"state": STATE}
    if seed % 3:
        spec["triggers"] = [each | {"retryStrategy": RETRY} for each in spec["triggers"]]
    events = random_events(rng, spec, 120, START)
    calm = simulate(seed, spec, events, replicas=1)
    if seed % 2 and any("key" in dependency for dependency in spec["dependencies"]):
        spec["partitions"] = 3
    stormy = simulate(seed, spec, events, FAULT_RATE)
    print(f"seed {seed}: {len(calm.decided())} firings under {dict(stormy.faults)}")
    check_same_firings(calm, stormy)

    for name in {each.trigger for each in calm.attempts}:
        calm_order, stormy_order = defaultdict(list), defaultdict(list)
        for order, outcome in ((calm_order, calm), (stormy_order, stormy)):
            for firing in first_attempts(outcome, name):
                if firing.key and firing.time <= outcome.horizon:
                    order[firing.key].append(firing.id)
        assert stormy_order == calm_order, "a key's firings ran out of order"


@pytest.mark.parametrize("seed", SEEDS)
def test_no_timer_runs_ahead_of_an_event_that_the_bus_is_slow_to_store(seed):
    async def store_slowly(world):
        world.seconds_to_store = lambda: rng.choice([0, 0, 0, 0, 0.3, 3])

    rng = random.Random(seed)
    spec = random_logic(rng) | {"state": STATE}
    events = random_events(rng, spec, 120, START + SECOND)
    calm = simulate(seed, spec, events, replicas=1)
    check_same_firings(calm, simulate(seed, spec, events, FAULT_RATE, upsets=[store_slowly]))


def act_before_journalling(monkeypatch):
    commit = Leader._commit

    async def start_first(self, spawn, released=False):
        self.delivery.dispatcher.start(self.delivery.dispatcher.take_unstarted(), spawn)
        await commit(self, spawn, released)

    async def do_not_wait(self):
        self.touch(0)

    monkeypatch.setattr(Leader, "_commit", start_first)
    monkeypatch.setattr(Journal, "stored", do_not_wait)


def ignore_the_fence(monkeypatch):
    monkeypatch.setattr(record.Header, "counts_at", lambda self, seq: True)


@pytest.mark.parametrize("sabotage", [act_before_journalling, ignore_the_fence])
def test_the_simulation_catches(sabotage, monkeypatch):
    sabotage(monkeypatch)
    with pytest.raises((AssertionError, StoreRefused), match=r"repeated|lost|made up|two different|damaged"):
        list(map(check_pairs, itertools.islice(itertools.count(1), 12)))


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_a_high_rate_limit_holds_through_faults_and_is_nearly_reached(seed):
    limit, count = 400, 3000
    spec = {
        "dependencies": dependencies("a"),
        "triggers": [trigger("quick", "a", rateLimit={"requestsPerUnit": limit})],
    }
    # A few seconds' worth at once, after a pause in which the reservation is given up.
    arrivals = [START + 1 + n + n // 1500 * 10 * SECOND for n in range(count)]
    events = [(at, Event(f"e{n}", "src", "a", "webhook", at, {})) for n, at in enumerate(arrivals)]
    for fault_rate in (FAULT_RATE, 0):
        starts = [each.time for each in simulate(seed, spec, events, fault_rate).attempts]
        spans = [later - earlier for earlier, later in zip(starts, starts[limit:], strict=False)]
        assert len(starts) >= count
        assert min(spans) >= SECOND
    assert min(spans) < 1.05 * SECOND
