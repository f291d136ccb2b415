"""Journals follow the size of their state, and a bus that fills up says so and frees itself."""

import asyncio
import json
import shutil
from collections import namedtuple
from contextlib import AsyncExitStack, suppress

import nats
import pytest

from tests.support.in_process import open_bus, publish, running, sensor, status_of, warnings_of
from tests.support.ports import free_port
from tests.support.servers import NatsServer
from tests.support.tocsin import dependencies, web, webhooks
from tests.support.waiting import eventually
from tocsin.bus.room import Room, Usage
from tocsin.core.errors import BusFull, BusUnavailable
from tocsin.core.waiting import alongside

MIB = 1 << 20
LARGE = "x" * 25_000


async def journal_bytes(process):
    return sum([(await process.bus.journal(each.identity).bounds()).size for each in process.sensors])


def small_server(folder, limit, of):
    settings = folder / "nats.conf"
    account = {"A": {"jetstream": {"max_file": limit}, "users": [{"user": "a"}]}}
    limits = {
        "server": f"jetstream {{max_file_store: {limit}}}",
        "account": f"accounts: {json.dumps(account)}\nno_auth_user: a",
    }
    settings.write_text(limits.get(of, ""))
    return NatsServer(folder / "nats", "-c", settings)


async def test_a_journal_does_not_grow_with_the_firings_that_have_passed_through_it(where, endpoint):
    sensors = [sensor(endpoint.trigger(payload=None), name=f"s{n}") for n in range(3)]
    async with running(open_bus(where), *sensors) as process:
        for _ in range(300):
            await publish(process, LARGE)
        await eventually(lambda: len(endpoint.calls) == 900)

        async def is_small():
            return await journal_bytes(process) < 3 * MIB

        await eventually(is_small, "the journals to be trimmed", 30)


@pytest.mark.parametrize("limit_of", ["server", "account", "volume"])
async def test_a_bus_that_pending_firings_fill_frees_itself_once_they_can_run(tmp_path, endpoint, limit_of):
    receiver_is_up, port = asyncio.Event(), free_port()

    async def answer(_):
        await receiver_is_up.wait()
        return 200

    endpoint.answer = answer
    sensors = [sensor(endpoint.trigger(f"s{n}", payload=None), name=f"s{n}") for n in range(10)]
    with small_server(tmp_path, 40 * MIB, limit_of) as server:
        address = {"capacity": 40 * MIB} if limit_of == "volume" else {}
        async with running(open_bus(server, **address), webhooks(port, "a"), *sensors) as process:

            def post():
                return web.post(f"http://127.0.0.1:{port}/a", json=LARGE * 4)

            accepted = 0
            while (reply := await asyncio.to_thread(post)).status_code == 200:
                accepted += 1
                assert accepted < 1000
                if "BusFilling" in warnings_of(process):
                    receiver_was_warned_of = True
            assert (reply.status_code, "the bus is full" in reply.text) == (503, True)
            assert status_of(process, 0).problem.reason == "BusFull"
            assert limit_of == "server" or receiver_was_warned_of

            receiver_is_up.set()
            await eventually(lambda: len({call.id for call in endpoint.calls}) == 10 * accepted, "every firing", 120)
            await eventually(lambda: not warnings_of(process) and status_of(process, 0).ready, "room on the bus")
            assert (await asyncio.to_thread(post)).status_code == 200


async def test_a_sensor_works_off_its_backlog_on_a_bus_that_others_have_filled(tmp_path, endpoint):
    with small_server(tmp_path, 40 * MIB, "server") as server:
        async with running(open_bus(server), sensor(endpoint.trigger(payload=None))) as process:
            client = await nats.connect(server.url)
            streams = client.jetstream()

            async def has_spare():
                with suppress(nats.errors.Error):
                    return (await streams.stream_info("tocsin_spare")).state.messages == 16

            await eventually(has_spare)
        async with running(open_bus(server), webhooks(free_port(), "a")) as process:
            for _ in range(200):
                await publish(process, LARGE)
        await streams.add_stream(name="other")
        with suppress(nats.errors.Error):
            for _ in range(100):
                await streams.publish("other", bytes(MIB // 2))

        async with running(open_bus(server), sensor(endpoint.trigger(payload=None)), wait=False) as process:
            await eventually(lambda: len({call.id for call in endpoint.calls}) == 200, "the backlog")
            assert "BusFull" in warnings_of(process)
            await streams.delete_stream("other")
            await eventually(lambda: not warnings_of(process), "room on the bus")
        await client.close()


async def test_a_servers_own_limit_is_found_out_and_warned_of(tmp_path, endpoint):
    with small_server(tmp_path, 60 * MIB, "server") as server:
        async with running(open_bus(server), sensor(endpoint.trigger())) as process:
            for _ in range(84):
                await publish(process, "x" * (MIB // 2), "unread")
            await eventually(lambda: warnings_of(process) == {"BusFilling"}, "the warning")
            assert 56 * MIB < process.bus.room.usage.limit < 66 * MIB


async def test_the_embedded_bus_stops_short_of_filling_its_disk(tmp_path, endpoint, monkeypatch):
    folder, size = tmp_path / "state", [60 * MIB]

    def small_disk(_):
        free = size[0] - sum(file.stat().st_size for file in folder.iterdir())
        return namedtuple("Usage", "total free")(1 << 40, free)

    monkeypatch.setattr(shutil, "disk_usage", small_disk)
    async with running(open_bus(folder), sensor(endpoint.trigger())) as process:
        seen = set()
        while "BusFull" not in seen:
            assert small_disk(folder).free > 0
            with suppress(BusUnavailable):
                await publish(process, "x" * (MIB // 4), "unread")
            await asyncio.sleep(0.01)
            seen |= warnings_of(process)
        assert "BusFilling" in seen
        size[0] *= 2
        await eventually(lambda: not warnings_of(process), "room on the disk")


async def test_a_bus_that_allows_no_spare_stream_does_not_stay_full_for_ever():
    class Refusing:
        async def usage(self, is_full):
            return Usage()

        async def hold_spare(self, size):
            raise BusUnavailable("maximum number of streams reached")

        async def release_spare(self):
            pass

    room = Room()
    room.refused()
    async with alongside(room.keep(Refusing())):
        await eventually(lambda: not room.is_full, timeout=30)


@pytest.mark.parametrize("is_restarted", [False, True])
async def test_writes_that_an_accounts_limit_refuses_leave_the_journal_whole(tmp_path, endpoint, is_restarted):
    """nats-server 2.9 stores such a message and deletes it again, which leaves a hole in the sequence."""
    pair = sensor(endpoint.trigger(conditions="a && b"), dependencies=dependencies("a", "b"))
    with small_server(tmp_path, 40 * MIB, "account") as server:
        client = await nats.connect(server.url)
        streams = client.jetstream()
        await streams.add_stream(name="other")
        async with AsyncExitStack() as stack:
            process = await stack.enter_async_context(running(open_bus(server), pair))
            await publish(process, "held")
            await eventually(lambda: process.sensors[0].view.place.position.seq)
            for size in (MIB // 2, 10_000, 100):
                with suppress(nats.errors.Error):
                    while True:
                        await streams.publish("other", bytes(size))
            journal = process.bus.journal(process.sensors[0].identity)
            with pytest.raises(BusFull):
                await journal.append(bytes(MIB // 2))
            if is_restarted:
                await stack.aclose()
            await streams.purge_stream("other")
            if is_restarted:
                process = await stack.enter_async_context(running(open_bus(server), pair))
            await publish(process, 0, "b")
            assert [call.body for call in await eventually(lambda: endpoint.calls, timeout=30)] == ["held"]
        async with running(open_bus(server), pair):
            await client.close()
