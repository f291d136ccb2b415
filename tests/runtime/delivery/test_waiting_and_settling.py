"""Firings that wait to retry, and what commands and time do to those that are kept."""

import asyncio

import pytest
from aiohttp.test_utils import TestClient, TestServer

from tests.support.in_process import open_bus, publish, running, sensor, status_of
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.console.app import console_app
from tocsin.core.errors import BusUnavailable
from tocsin.runtime.delivery import settling
from tocsin.runtime.delivery.failed import FailedFirings

SLOW = {"steps": 2, "duration": "1h"}
KEYED = dependencies("a", key="data.key")


async def test_keys_that_wait_to_retry_hold_up_only_themselves(tmp_path, endpoint):
    endpoint.answer = lambda call: 200 if call.body["key"] == "good" else 500
    async with running(open_bus(tmp_path), sensor(endpoint.trigger(retryStrategy=SLOW), dependencies=KEYED)) as process:
        for key in [*range(100), 0, "good"]:
            await publish(process, {"key": key})
        await eventually(lambda: endpoint.calls[100:] and status_of(process).pending == 101, "the good key", 20)
    assert sorted(str(call.body["key"]) for call in endpoint.calls) == sorted(map(str, [*range(100), "good"]))


async def test_with_concurrency_a_firing_that_waits_keeps_its_place(tmp_path, endpoint):
    endpoint.answer = lambda call: 200 if endpoint.calls[1:] else 500
    trigger = endpoint.trigger(retryStrategy={"steps": 2, "duration": "300ms"}, concurrency=1)
    async with running(open_bus(tmp_path), sensor(trigger, dependencies=KEYED)) as process:
        for key in "xy":
            await publish(process, {"key": key})
        await eventually(lambda: len(endpoint.calls) == 3)
    assert [call.body["key"] for call in endpoint.calls] == list("xxy")


async def test_after_a_restart_why_still_knows_of_a_failed_attempt(tmp_path, endpoint):
    endpoint.answer = lambda call: 500
    spec = sensor(endpoint.trigger(retryStrategy=SLOW))
    async with running(open_bus(tmp_path), spec) as process:
        event_id = await publish(process, {})
        await eventually(lambda: any(each.progress for each in process.sensors[0].view.pending.values()))
        await process.sensors[0]._leader.journal.stored()
    async with running(open_bus(tmp_path), spec) as process, TestClient(TestServer(console_app(process))) as client:
        await eventually(lambda: process.sensors[0].view.firing_notes)
        answer = await (await client.get(f"/api/why?id={event_id}")).text()
    assert "which failed on attempt 1" in answer
    assert len(endpoint.calls) == 1


@pytest.mark.parametrize("answer", [200, 500])
async def test_three_commands_at_once_retry_each_firing_once(where, endpoint, answer):
    endpoint.answer = lambda call: 500
    async with running(open_bus(where), sensor(endpoint.trigger())) as process:
        await asyncio.gather(*(publish(process, n) for n in range(450)))
        await eventually(lambda: status_of(process).failed == 450 and not status_of(process).pending)
        endpoint.answer = lambda call: answer
        done = await asyncio.gather(*(process.sensors[0].settle_failed(retry=True) for _ in range(3)))
        await eventually(lambda: not status_of(process).pending)
    assert sorted(count for count, _ in done) == [0, 0, 450]
    assert len(endpoint.calls) == 900


async def test_a_crash_in_a_retry_leaves_no_firing_both_done_and_kept(tmp_path, endpoint, monkeypatch):
    async def fails(*_):
        raise BusUnavailable("away")

    endpoint.answer = lambda call: 200 if endpoint.calls[1:] else 500
    async with running(open_bus(tmp_path), sensor(endpoint.trigger())) as process:
        await publish(process, 1)
        await eventually(lambda: status_of(process).failed == 1 and not status_of(process).pending)
        with monkeypatch.context() as patch:
            patch.setattr(FailedFirings, "remove", fails)
            with pytest.raises(BusUnavailable):
                await process.sensors[0].settle_failed(retry=True)
    async with running(open_bus(tmp_path), sensor(endpoint.trigger())) as process:
        store = FailedFirings(process.bus, process.sensors[0].identity)

        async def none_is_kept():
            return not [kept async for kept in store.scan()]

        await eventually(none_is_kept, timeout=20)
        await eventually(lambda: len(endpoint.calls) >= 2)


async def test_a_firing_stored_in_pieces_counts_once_and_its_expiry_is_counted(nats_server, endpoint, monkeypatch):
    monkeypatch.setattr(settling, "_LOOK_SECONDS", 0.1)
    endpoint.answer = lambda call: 500
    trigger, both = endpoint.trigger(conditions="a && b"), dependencies("a", "b")
    async with running(open_bus(nats_server), sensor(trigger, dependencies=both)) as process:
        for name in "abab":
            await publish(process, "x" * 900_000, name)
        await eventually(lambda: len(endpoint.calls) == 2 and not status_of(process).pending)
        await process.sensors[0]._leader.journal.stored()
    async with running(open_bus(nats_server), sensor(trigger, dependencies=both)) as process:
        assert await eventually(lambda: status_of(process).failed) == 2
    brief = sensor(trigger, dependencies=both, state={"failedRetention": "1s"})
    async with running(open_bus(nats_server), brief) as process:
        await eventually(lambda: process.sensors[0].parts.counters.settled["expired"] == 2)
        await eventually(lambda: status_of(process).failed == 0)


async def test_attempts_and_the_rate_limit_outlast_snapshots_and_a_crash(tmp_path, endpoint):
    endpoint.answer = lambda call: 500
    limited = endpoint.trigger("limited", rateLimit={"requestsPerUnit": 1, "unit": "Hour"})
    spec = sensor(endpoint.trigger(retryStrategy=SLOW), limited, endpoint.trigger("witness"))
    async with running(open_bus(tmp_path), spec) as process:
        await publish(process, 1)
        await eventually(lambda: status_of(process).failed == 2 and status_of(process).pending == 1)
        journal, stream = process.sensors[0]._leader.journal, process.bus.journal(process.sensors[0].identity)
        await journal.stored()
        last = (await stream.bounds()).last
        journal.snapshots.ask()

        async def is_trimmed():
            return (await stream.bounds()).first > last

        await eventually(is_trimmed)
    async with running(open_bus(tmp_path), spec) as process:
        await publish(process, 2)
        await eventually(lambda: status_of(process).failed == 3 and len(endpoint.to("/call")) >= 2)
        assert [call.body for call in endpoint.to("/call")] == [1, 2]
        assert len(endpoint.to("/limited")) == 1


async def test_a_damaged_kept_firing_is_counted_and_does_not_stop_the_sensor(tmp_path, endpoint):
    async with running(open_bus(tmp_path), sensor(endpoint.trigger())) as process:
        stream = process.bus.failures(process.sensors[0].identity, 1 << 20)
        await stream.ensure()
        await stream.append(b"junk", "damaged")
    async with running(open_bus(tmp_path), sensor(endpoint.trigger())) as process:
        await eventually(lambda: status_of(process).failed == 1)
        await publish(process, 1)
        assert [call.body for call in await eventually(lambda: endpoint.calls)] == [1]
