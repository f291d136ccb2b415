"""Acting on what a Sensor missed."""

import asyncio

import pytest

from tests.runtime.resizing.test_resizing import resized
from tests.support.asking import asked
from tests.support.in_process import open_bus, publish, running, sensor, stop
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.core.clock import wall_clock
from tocsin.core.event import Event
from tocsin.core.times import HOUR
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.sensor.backfill import depends_on_state

ONLY_EVEN = {"filters": {"data": [{"path": "even", "type": "bool", "value": ["true"]}]}}


async def miss_the_odd_ones(where, endpoint, count=20, **spec):
    async with asked(where, sensor(endpoint.trigger(), dependencies=dependencies("a", **ONLY_EVEN), **spec)) as tocsin:
        for n in range(count):
            await publish(tocsin.process, {"n": n, "even": n % 2 == 0}, event_id=f"n{n}")
        await tocsin.until(received=count, pending=0)


async def backfill(tocsin, **query):
    *lines, last = await tocsin.post("backfill", **{"resource": "sensor/s", "since": wall_clock() - HOUR} | query)
    return last.get("problem") or [(line["events"]["a"]["data"]["n"], line["status"]) for line in lines]


def numbers(endpoint):
    return sorted(call.body["n"] for call in endpoint.calls)


@pytest.mark.parametrize("mended", [{}, {"key": "data.n"}], ids=["the filter removed", "and a key added"])
async def test_it_hands_over_what_was_missed_once_though_two_people_ask(where, endpoint, mended):
    await miss_the_odd_ones(where, endpoint)
    async with asked(where, sensor(endpoint.trigger(), dependencies=dependencies("a", **mended))) as tocsin:
        assert await backfill(tocsin) == [(n, "new" if n % 2 else "decided") for n in range(20)]
        assert len(endpoint.calls) == 10
        first, second = await asyncio.gather(backfill(tocsin, yes=1), backfill(tocsin, yes=1))
        assert sorted(n for n, status in first + second if status == "handed over") == list(range(1, 20, 2))
        await tocsin.until(pending=0)
        assert {status for _, status in await backfill(tocsin, yes=1)} == {"decided"}
        assert numbers(endpoint) == list(range(20))
        assert {status for _, status in await backfill(tocsin, yes=1, all=1)} == {"handed over"}
        await tocsin.until(pending=0)
    assert numbers(endpoint) == sorted([*range(20)] * 2)


async def test_it_waits_for_room_and_can_be_interrupted_and_run_again(tmp_path, endpoint):
    await miss_the_odd_ones(tmp_path, endpoint)
    endpoint.calls.clear()
    endpoint.answer = lambda call: 500
    call, state = endpoint.trigger(retryStrategy={"steps": 2, "duration": "1h"}), {"maxPendingFirings": 6}
    async with asked(tmp_path, sensor(call, state=state)) as tocsin:
        command = asyncio.create_task(backfill(tocsin, yes=1))
        await eventually(lambda: sum(bool(each.progress) for each in tocsin.delivery.dispatcher.pending.values()) == 3)
        assert not command.done()
        command.cancel()
    endpoint.answer = lambda call: 200
    async with asked(tmp_path, sensor(call | {"suspend": True}, state=state)) as tocsin:
        for count in (7, 0):
            assert sum(status == "handed over" for _, status in await backfill(tocsin, yes=1)) == count
        await tocsin.until(pending=10)


async def test_it_stops_at_until_and_at_the_live_position(tmp_path, endpoint):
    endpoint.answer = lambda call: 500
    spec = sensor(endpoint.trigger(), errorOnFailedRound=True)
    async with asked(tmp_path, spec) as tocsin:
        before = wall_clock()
        await publish(tocsin.process, {"n": 0})
        await eventually(lambda: tocsin.delivery.halting.halt)
        await publish(tocsin.process, {"n": 1})
        await tocsin.journalled()
        assert await backfill(tocsin, yes=1) == [(0, "decided")]
        assert await backfill(tocsin, until=before - 1) == []


async def test_a_repeat_of_an_event_from_before_the_stretch_is_not_new(tmp_path, endpoint):
    async with asked(tmp_path, sensor(endpoint.trigger())) as tocsin:
        await publish(tocsin.process, {"n": 0}, event_id="twice")
        await tocsin.until(received=1)
        since, bus = wall_clock(), tocsin.process.bus
        with bus._file.writing() as database:
            database.execute("DELETE FROM recent_ids")
        assert await bus.publish(Event("twice", "src", "a", "webhook", wall_clock(), {"n": 0}))
        await tocsin.until(received=2, pending=0)
        await tocsin.journalled()
        assert await backfill(tocsin, since=since, yes=1) == []


async def test_without_all_it_refuses_state_and_a_stretch_that_the_log_does_not_cover(tmp_path, endpoint):
    await miss_the_odd_ones(tmp_path, endpoint, 2, state={"firingLog": {"enabled": False}})
    joined = endpoint.trigger("joined", "a && b")
    async with asked(tmp_path, sensor(endpoint.trigger(), joined, dependencies=dependencies("a", "b"))) as tocsin:
        assert "trigger joined depends on state" in await backfill(tocsin, yes=1)
        assert "the firing log covers only" in await backfill(tocsin, yes=1, trigger="call")
        assert "there is no trigger 'cal'" in await backfill(tocsin, trigger="cal")
        assert await backfill(tocsin) == [(0, "new"), (1, "new")]
        assert len(tocsin.notices) == 2
        assert len(endpoint.calls) == 1
        assert await backfill(tocsin, yes=1, all=1) == [(0, "handed over"), (1, "handed over")]


@pytest.mark.parametrize(
    ("conditions", "rule", "is_stateful"),
    [
        ("a || b", {"from": ["a"], "steps": [{"alert": {"when": "true"}}]}, False),
        ("r", {"from": ["a"], "steps": [{"where": "data.n > 1"}, {"set": {"n": "2"}}]}, False),
        ("r || b", {"from": ["a"], "steps": [{"alert": {"when": "true"}}, {"where": "true"}]}, True),
        ("r", {"from": ["a"], "steps": [{"where": "data.n > latest.b.n"}]}, True),
        ("r", {"from": ["a"], "steps": [{"lookup": {"from": "b", "by": "key", "as": "b"}}]}, True),
        ("r", {"join": {"conditions": "a && b"}}, True),
    ],
)
def test_which_triggers_depend_on_state(conditions, rule, is_stateful):
    trigger = {"template": {"name": "t", "conditions": conditions, "log": {}}}
    spec = {"dependencies": dependencies("a", "b"), "rules": [{"name": "r", **rule}], "triggers": [trigger]}
    assert depends_on_state(SensorSpec.model_validate(spec).plan, "t") is is_stateful


@pytest.mark.parametrize("meanwhile", ["succeeded", "retrying", "suspended"])
async def test_what_another_partition_decided_under_an_old_key_is_not_new(where, endpoint, meanwhile):
    endpoint.answer = lambda call: 500 if meanwhile == "retrying" else 200
    call = endpoint.trigger(retryStrategy={"steps": 2, "duration": "1h"}, suspend=meanwhile == "suspended")

    def keyed(key, **filters):
        return sensor(call, dependencies=dependencies("a", key=key, **filters), partitions=3)

    async with running(open_bus(where), keyed("data.n", **ONLY_EVEN)) as process:
        for n in range(20):
            await publish(process, {"n": n, "even": n % 2 == 0, "other": f"k{n}"})
        await eventually(lambda: all(each.received == 20 for each in process.status().resources))
        await eventually(lambda: meanwhile == "suspended" or len(endpoint.calls) == 10)
        await stop(process)
    async with asked(where, keyed("data.other")) as tocsin:
        await resized(tocsin.process, 3)
        lines = await tocsin.post("backfill", resource="sensor/s", since=wall_clock() - HOUR, yes=1)
    statuses = sorted((line["events"]["a"]["data"]["n"], line["status"]) for line in lines if "status" in line)
    assert statuses == [(n, "handed over" if n % 2 else "decided") for n in range(20)]
