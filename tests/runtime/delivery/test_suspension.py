"""A suspended trigger's firings wait on the bus."""

import secrets

import pytest

from tests.support.asking import asked
from tests.support.in_process import publish, sensor, status_of, warnings_of
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.runtime.delivery import dispatcher, suspensions
from tocsin.runtime.delivery.spools import spool

OTHER = {"template": {"name": "other", "conditions": "a", "log": {}}}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(spool, "CHUNK_BYTES", 1024)
    monkeypatch.setattr(dispatcher, "_READ_AHEAD", 10)


async def send(tocsin, numbers, keys=1):
    for n in numbers:
        await publish(tocsin.process, {"n": n, "key": n % keys}, event_id=f"n{n}")


def numbers(endpoint):
    return [call.body["n"] for call in endpoint.calls]


async def test_they_leave_memory_hold_up_no_other_trigger_and_run_in_order_afterwards(where, endpoint):
    def spec(**delivery):
        retry = {"steps": 2, "duration": "1h" if not delivery else "1ms"}
        call = endpoint.trigger(atLeastOnce=True, retryStrategy=retry, **delivery)
        return sensor(call, OTHER, state={"maxPendingFirings": 30})

    endpoint.answer = lambda call: 200 if endpoint.calls[1:] else 500
    async with asked(where, spec()) as tocsin:
        await send(tocsin, range(100))
        await eventually(lambda: endpoint.calls and not tocsin.delivery.takes_firings)
        await eventually(lambda: any(each.progress for each in tocsin.delivery.dispatcher.pending.values()))
    async with asked(where, spec(suspend=True)) as tocsin:
        await send(tocsin, range(100, 200))
        await eventually(
            lambda: tocsin.delivery.dispatcher.pending_of("call") == 200 == status_of(tocsin.process).pending
        )
        assert not tocsin.delivery.dispatcher.pending
        await eventually(lambda: tocsin.delivery.dispatcher.backlogs["call"].spool.tail_bytes < 1200)
        listed = await tocsin.pages("pending", 45)
        assert [line["events"]["a"]["data"]["n"] for line in listed] == list(range(200))
        assert ({line["state"] for line in listed}, listed[0]["attempts"]) == ({"suspended"}, 1)
        assert "fired trigger/call, which waits on the bus: the trigger is suspended" in await tocsin.summaries(
            id="n150"
        )
    async with asked(where, spec(suspend=True)) as tocsin:
        assert "fired trigger/call, which waits on the bus: the trigger is suspended" in await tocsin.summaries(id="n7")
    assert len(endpoint.calls) == 1
    async with asked(where, spec(suspend=False)) as tocsin:
        await send(tocsin, range(200, 220))
        await eventually(lambda: len(endpoint.calls) == 221 and not tocsin.delivery.dispatcher.backlogs)
        head, bus = tocsin.delivery.log.head, tocsin.process.bus
        await tocsin.until(pending=0)
        assert (await bus.spool(tocsin.process.sensors[0].identity).bounds()).count <= head.open
    assert numbers(endpoint) == [0, *range(220)]


async def test_a_firing_larger_than_a_message_waits_too(nats_server, endpoint):
    def spec(**delivery):
        return sensor(endpoint.trigger(conditions="a && b", **delivery), dependencies=dependencies("a", "b"))

    large = secrets.token_urlsafe(600_000)
    async with asked(nats_server, spec(suspend=True)) as tocsin:
        for name in "ab":
            await publish(tocsin.process, name + large[:: 1 if name == "a" else -1], name)
        await eventually(lambda: tocsin.delivery.dispatcher.backlogs["call"].head.shelved_bytes > 1 << 20)
    async with asked(nats_server, spec()):
        await eventually(lambda: endpoint.calls)
    assert endpoint.calls[0].body == "a" + large


async def test_past_their_room_reading_stops_until_some_are_dropped(tmp_path, endpoint):
    async with asked(tmp_path, sensor(endpoint.trigger(suspend=True), state={"maxSuspendedBytes": 4096})) as tocsin:
        await send(tocsin, range(120))
        await eventually(lambda: "Backpressure" in warnings_of(tocsin.process))
        assert status_of(tocsin.process).pending < 120
        dropped = 0
        while dropped < 120:
            await eventually(lambda: status_of(tocsin.process).pending)
            dropped += (await tocsin.post("pending-drop", trigger="call"))[0]["count"]
        assert len(await tocsin.get("log", outcome="dropped")) == 120
    assert not endpoint.calls


async def test_those_that_were_dropped_by_id_or_key_stay_so(tmp_path, endpoint):
    def spec(**delivery):
        return sensor(endpoint.trigger(**delivery), dependencies=dependencies("a", key="data.key"))

    async with asked(tmp_path, spec(suspend=True)) as tocsin:
        await send(tocsin, range(40), keys=2)
        await tocsin.until(pending=40)
        third = (await tocsin.get("pending", key="0"))[2]["id"]
        for selection, count in [({"id": third}, 1), ({"id": third}, 0), ({"key": "1"}, 20)]:
            assert (await tocsin.post("pending-drop", **selection))[0]["count"] == count
        assert len(await tocsin.get("pending")) == status_of(tocsin.process).pending == 19
    async with asked(tmp_path, spec()) as tocsin:
        await eventually(lambda: not tocsin.delivery.dispatcher.backlogs)
        await tocsin.until(pending=0)
        assert not warnings_of(tocsin.process)
    assert numbers(endpoint) == [n for n in range(0, 40, 2) if n != 4]


async def test_with_supersede_only_each_keys_last_runs_afterwards(tmp_path, endpoint):
    def spec(**delivery):
        return sensor(endpoint.trigger(supersede=True, **delivery), dependencies=dependencies("a", key="data.key"))

    async with asked(tmp_path, spec(suspend=True)) as tocsin:
        await send(tocsin, range(100), keys=30)
        await tocsin.until(pending=100)
    async with asked(tmp_path, spec()) as tocsin:
        await tocsin.until(pending=0)
        assert len(await tocsin.get("log", outcome="superseded")) == 70
    assert sorted(numbers(endpoint)) == list(range(70, 100))


async def test_a_retried_failure_waits_too_and_a_removed_triggers_firings_are_kept(tmp_path, endpoint):
    endpoint.answer = lambda call: 500
    async with asked(tmp_path, sensor(endpoint.trigger())) as tocsin:
        await send(tocsin, [0])
        await tocsin.until(failed=1, pending=0)
    async with asked(tmp_path, sensor(endpoint.trigger(suspend=True))) as tocsin:
        await tocsin.post("retry", all=1)
        await send(tocsin, range(1, 20))
        await tocsin.until(failed=0, pending=20)
    async with asked(tmp_path, sensor(OTHER)) as tocsin:
        await tocsin.until(failed=20, pending=0)
    assert len(endpoint.calls) == 1


async def test_what_the_bus_has_lost_is_counted_and_the_rest_runs(tmp_path, endpoint, monkeypatch):
    monkeypatch.setattr(suspensions, "LOOKS", 1)
    async with asked(tmp_path, sensor(endpoint.trigger(suspend=True))) as tocsin:
        await send(tocsin, range(40))
        await tocsin.until(pending=40)
        await eventually(lambda: tocsin.delivery.dispatcher.backlogs["call"].spool.tail_bytes < 1200)
        await tocsin.process.bus.spool(tocsin.process.sensors[0].identity).delete(2)
    async with asked(tmp_path, sensor(endpoint.trigger())) as tocsin:
        await tocsin.until(pending=0)
        lost = tocsin.process.sensors[0].parts.targets["call"].counters.dropped["lost"]
        assert 0 < lost == 40 - len(endpoint.calls) < 15
        assert "UpkeepFailing" in warnings_of(tocsin.process)
