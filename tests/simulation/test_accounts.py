"""Whatever happens, every event and every firing ends in exactly one outcome that a user can see."""

import random
from collections import Counter

import pytest

from tests.simulation import upsets
from tests.simulation.test_simulation import FAULT_RATE, RETRY, SEEDS, STATE, trigger
from tests.simulation.virtual_time import START
from tests.simulation.world import simulate
from tests.support.tocsin import dependencies
from tocsin.core.event import Event
from tocsin.core.times import SECOND
from tocsin.runtime.delivery.publications import Publications
from tocsin.runtime.sensor.leader import Leader

DEAD_LETTER = {"template": {"name": "dead", "emit": {"eventName": "dead", "payloadFrom": "a"}}, "atLeastOnce": True}
SPEC = {
    "dependencies": dependencies(
        "a", key="data.key", filters={"data": [{"path": "ok", "type": "bool", "value": ["true"]}]}
    ),
    "state": STATE,
    "triggers": [
        trigger("plain", "a", retryStrategy=RETRY),
        trigger("reported", "a", retryStrategy=RETRY, result={"eventName": "result"}),
        trigger("once", "a", atLeastOnce=False, result={"eventName": "result"}),
        trigger("lettered", "a", atLeastOnce=True, dlqTrigger=DEAD_LETTER),
        {"template": {"name": "emits", "emit": {"eventName": "out", "payloadFrom": "a"}}},
    ],
}


def events_of(seed):
    rng, events, arrival = random.Random(seed), [], START
    for n in range(120):
        arrival += 1 + int(rng.choice([0, 0.01, 0.3, 1.5]) * SECOND)
        data = {"key": rng.randrange(20), "ok": rng.random() < 0.8}
        events.append((arrival, Event(f"e{n}", "src", "a", "webhook", arrival, data)))
    return events


def check_accounts(outcome, events):
    wanted = {event.id for arrival, event in events if event.data["ok"] and arrival > outcome.wiped_at}
    firings = {each.firing.id: each.firing for each in [*outcome.attempts, *outcome.kept.values()]}
    firings = {id: each for id, each in firings.items() if "$failure" not in each.events}
    firings = {
        id: each for id, each in firings.items() if each.time > outcome.wiped_at or each.events["a"].id in wanted
    }
    for each in SPEC["triggers"]:
        name = each["template"]["name"]
        fired_for = Counter(firing.events["a"].id for firing in firings.values() if firing.trigger == name)
        assert fired_for == Counter(wanted), f"{name} did not fire once for each event that its filter passes"

    stored = Counter(event.id for event in outcome.published)
    assert set(stored.values()) == {1}, "an event was stored twice"
    succeeded = {each.firing.id for each in outcome.attempts if each.succeeded}
    lettered = {each.firing.events["$failure"].data["firing"] for each in outcome.attempts if each.trigger == "dead"}
    results = {event.data["firing"]: event.data["outcome"] for event in outcome.published if event.subject == "result"}
    for firing in firings.values():
        kept = outcome.kept.get(firing.id)
        # What is kept as unknown may have reached its receiver, and says so.
        did_succeed = firing.id in succeeded and not (kept and kept.outcome == "unknown")
        assert did_succeed + bool(kept) + (firing.id in lettered) == 1, f"{firing} has no outcome, or two"
        if firing.trigger == "emits":
            assert firing.id in stored, "an emitted event was lost"
        elif firing.trigger in ("reported", "once"):
            assert results.get(firing.id) == (kept.outcome if kept else "succeeded"), "a result was lost, or is wrong"
    assert sum(event.subject == "dead" for event in outcome.published) == len(lettered & firings.keys())


@pytest.fixture
def counts_add_up(monkeypatch):
    """Checks each leader's counters as it ends, as /metrics would show them."""
    run, ended = Leader.run, []

    async def checked(leader, *arguments):
        counters = leader._parts.targets["plain"].counters

        def balance():
            pending = sum(each.trigger == "plain" for each in leader.delivery.dispatcher.pending.values())
            return counters.fired + retried[0] - counters.succeeded - counters.kept - pending

        retried, accept = [0], leader.delivery.dispatcher.accept

        def counting(firing):
            retried[0] += firing.trigger == "plain" and firing.retried > 0
            accept(firing)

        leader.delivery.dispatcher.accept = counting
        before = balance()
        try:
            await run(leader, *arguments)
        finally:
            counts = leader.engine.counts()["dependency/a"]
            ended.append((balance() - before, counts.received - counts.passed - sum(counts.dropped.values())))

    monkeypatch.setattr(Leader, "run", checked)
    yield
    assert set(ended) == {(0, 0)}


@pytest.mark.usefixtures("counts_add_up")
@pytest.mark.parametrize("seed", SEEDS)
def test_on_a_bus_that_fills_whose_clock_jumps_and_with_commands_at_once(seed):
    events = events_of(seed)
    all_at_once = [upsets.full_bus, upsets.stepped_clock, upsets.concurrent_commands]
    outcome = simulate(seed, SPEC, events, FAULT_RATE, upsets=all_at_once[: 1 + seed % 3])
    print(f"seed {seed}: {dict(outcome.faults)}")
    assert outcome.faults["bus full"]
    assert len(outcome.journals) == 1
    check_accounts(outcome, events)


@pytest.mark.parametrize("seed", SEEDS[:3])
def test_after_the_bus_was_wiped_while_the_sensor_was_down(seed):
    events = events_of(seed)
    outcome = simulate(seed, SPEC, events, FAULT_RATE, upsets=[upsets.wiped_while_down])
    assert len(outcome.journals) == 2
    check_accounts(outcome, events)


def test_the_accounts_catch_a_sensor_that_sends_again_without_looking(monkeypatch):
    async def do_not_look(*_):
        pass

    monkeypatch.setattr(Publications, "_look", do_not_look)
    events = events_of(1)
    with pytest.raises(AssertionError, match="stored twice"):
        check_accounts(simulate(1, SPEC, events, FAULT_RATE), events)
