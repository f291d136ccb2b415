"""Over random Sensors: the firings, IDs and all, depend on nothing but the events and their arrivals."""

import random

import msgspec
import pytest

from tests.support.engines import START, Run, apply_changes
from tests.support.random_sensors import random_events, random_logic
from tocsin.core.times import SECOND
from tocsin.engine.admission.partitions import Split

SEEDS = range(150)


def scenario(seed, *, tight_limits=False, across_keys=True):
    rng = random.Random(seed)
    spec = random_logic(rng, across_keys=across_keys)
    spec["limits"] = {"dedupeWindow": "10s"}
    if tight_limits:
        spec["maxKeys"] = 4
        spec["limits"] |= {
            "dedupeIds": 8,
            "windowEvents": 4,
            "waitingEvents": 3,
            "sequenceAttempts": 2,
            "splitItems": 2,
        }
    return rng, spec, random_events(rng, spec, 120, START)


def as_json(firings):
    return [msgspec.json.encode(firing) for firing in firings]


def undisturbed(spec, events, **options):
    run = Run(spec, **options)
    for arrival, event in events:
        run.engine.feed(event, arrival)
    list(run.engine.finish(events[-1][0] + 20 * SECOND))
    run.commit()
    assert not any("error" in counts.dropped for counts in run.engine.counts().values())
    return run


@pytest.mark.parametrize("seed", SEEDS)
def test_batches_budgets_idle_time_and_restarts_change_nothing(seed):
    rng, spec, events = scenario(seed, tight_limits=seed % 3 == 0)
    run = Run(spec)

    def disturb():
        if rng.random() < 0.05:
            run.restart()
        elif rng.random() < 0.3:
            run.commit()

    for arrival, event in events:
        for moment in (rng.randint(run.engine.now, arrival), arrival):
            if run.engine.next_due <= moment or rng.random() < 0.3:
                while not run.engine.advance(moment, budget=rng.randint(1, 3)):
                    disturb()
            disturb()
        run.engine.feed(event, arrival)
        disturb()
    list(run.engine.finish(events[-1][0] + 20 * SECOND))
    run.commit()

    expected = undisturbed(spec, events).firings
    assert as_json(run.firings) == as_json(expected)
    assert len({firing.id for firing in expected}) == len(expected)


@pytest.mark.parametrize("seed", SEEDS[:60])
def test_a_snapshot_taken_while_running_replaces_all_earlier_history(seed):
    rng, spec, events = scenario(seed, tight_limits=seed % 3 == 0)
    run, suffix, snapshot = Run(spec), {}, None
    for index, (arrival, event) in enumerate(events):
        run.engine.feed(event, arrival)
        changes = run.commit()
        if snapshot:
            apply_changes(suffix, changes.items())
            apply_changes(suffix, (item for _, item in zip(range(rng.randint(0, 2)), snapshot, strict=False)))
        elif index == 100:
            snapshot = run.engine.entries()
    apply_changes(suffix, snapshot)

    whole = {}
    apply_changes(whole, run.engine.entries())
    assert suffix == run.journal == whole


@pytest.mark.parametrize("seed", SEEDS[:80])
def test_partitions_together_fire_as_one_does(seed):
    rng, spec, events = scenario(seed, across_keys=False)
    count = rng.randint(2, 4)
    parts = [undisturbed(spec, events, partition=index, split=Split(count)).firings for index in range(count)]

    whole = undisturbed(spec, events).firings
    assert sorted(as_json(firing for part in parts for firing in part)) == sorted(as_json(whole))
    for part in parts:
        keys = {firing.key for firing in part}
        assert as_json(part) == as_json(firing for firing in whole if firing.key in keys)
    assert not any(firing.key == "" for part in parts[1:] for firing in part)


@pytest.mark.parametrize("seed", SEEDS[:80])
def test_any_edit_leaves_state_that_works(seed):
    """Random Sensors share their names, so one is a drastic edit of another."""
    rng, spec, events = scenario(seed)
    run = Run(spec)
    for index, (arrival, event) in enumerate(events):
        if index % 20 == 19:
            assert not any("error" in counts.dropped for counts in run.engine.counts().values())
            other = random_logic(rng, across_keys=True)
            kept = {name: spec[name] for name in ("dependencies", "rules", "triggers")}
            run.restart({**other, **kept} if index % 40 == 19 else other)
        run.engine.feed(event, arrival)
        for key in ("", *run.engine.keys("", 2)):
            msgspec.json.encode(run.engine.inspect(key))
    run.commit()
    assert set(run.journal) == {name for name, _ in run.engine.entries()}
    assert len({firing.id for firing in run.firings}) == len(run.firings)


@pytest.mark.parametrize("seed", SEEDS[:80])
def test_a_rule_gives_the_same_whatever_other_rules_there_are(seed):
    _, spec, events = scenario(seed)
    spec.pop("keyTTL", None)
    # These join nothing, and nothing reads them.
    added = [
        {"name": f"extra{index}", "from": [each["name"]], "steps": [step]}
        for each in spec["dependencies"]
        for index, step in enumerate(
            [{"alert": {"silentFor": "1s"}}, {"window": {"size": "1s"}}], 10 * int(each["name"][1])
        )
    ]
    # IDs are left out: a timer's depends on when its key was last seen, and the added rules watch more of that.
    spec["rules"] = [
        rule | {"steps": [step for step in rule["steps"] if not _reads_ids(step)]} for rule in spec["rules"]
    ]

    def outcomes(rules):
        firings = undisturbed(spec | {"rules": rules}, events).firings
        found = [
            [each.trigger, each.key, each.time, {name: e.data for name, e in each.events.items()}] for each in firings
        ]
        return sorted(as_json(found))

    assert outcomes([*added, *spec["rules"]]) == outcomes(spec["rules"])


def _reads_ids(step):
    return "sample" in step or "select" in step


def test_the_random_sensors_fire_often_enough_to_prove_something():
    counts = [len(undisturbed(*scenario(seed)[1:]).firings) for seed in SEEDS[:30]]
    assert sum(count >= 20 for count in counts) >= 20
