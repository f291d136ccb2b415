"""What only a NATS server can do to Tocsin."""

import asyncio
from contextlib import aclosing, asynccontextmanager

import nats
import pytest

from tests.support.secrets import GivenSecrets
from tests.support.servers import NatsServer
from tests.support.waiting import eventually
from tocsin.bus.address import BusAddress
from tocsin.bus.jetstream.bus import JetStreamBus
from tocsin.bus.jetstream.connection import Connection
from tocsin.bus.room import Room
from tocsin.core.errors import BusUnavailable
from tocsin.core.event import Event


def event(number, data=None):
    return Event(str(number), "src", "a", "test", 0, data)


@asynccontextmanager
async def connected(server, secrets=None, **address):
    bus = JetStreamBus(BusAddress.model_validate({"url": server.url, **address}), secrets or GivenSecrets())
    try:
        await bus.connect()
        yield bus
    finally:
        await bus.close()


@pytest.mark.parametrize("answer", [b"{}", b"ok"])
async def test_an_answer_from_something_else_does_not_count_as_stored(nats_server, answer):
    async def respond(message):
        await message.respond(answer)

    other = await nats.connect(nats_server.url)
    await other.subscribe("default.>", cb=respond)
    await other.flush()
    async with connected(nats_server) as bus:
        with pytest.raises(BusUnavailable, match="other than JetStream"):
            await bus.publish(event(1))
    await other.close()


async def test_each_request_that_is_never_answered_ends_by_itself(nats_server):
    other = await nats.connect(nats_server.url)
    await other.subscribe("silent")
    await other.flush()
    connection = await Connection.open(BusAddress(url=nats_server.url), GivenSecrets(), Room())
    patient = asyncio.create_task(connection.request("silent", seconds=600))
    for limit in ({"seconds": 0.2}, {}):
        with pytest.raises(BusUnavailable, match="did not answer"):
            await asyncio.wait_for(connection.request("silent", **limit), 60)
    assert not patient.done()
    await connection.close()
    with pytest.raises(BusUnavailable, match="was lost"):
        await patient
    await other.close()


async def test_a_send_that_waits_on_a_frozen_server_can_be_cancelled(nats_server):
    async with connected(nats_server) as bus:
        nats_server.freeze()
        sending = []
        for number in range(24):
            sending.append(asyncio.create_task(bus.publish(event(number, "x" * 900_000))))
            await asyncio.sleep(0)
        cancelled = [task for task in sending if task.cancel()]
        await asyncio.gather(*sending, return_exceptions=True)
        nats_server.kill()
    assert cancelled
    assert all(task.cancelled() for task in cancelled)


async def test_a_rotated_login_is_used_at_the_next_connection_and_never_quoted(tmp_path):
    secrets = GivenSecrets({"bus/auth": "username: me\npassword: 0123"})
    with NatsServer(tmp_path, "--user", "me", "--pass", "0123") as server:
        async with connected(server, secrets, accessSecret={"name": "bus", "key": "auth"}, stream="team") as bus:
            await bus.ensure_stream()
            await bus.publish(event(1))
            assert (await bus.events.get(1)).subject == "team.src.a"
            secrets["bus/auth"] = "username: me\npassword: hunter2"
            with pytest.raises(BusUnavailable, match="refused the credentials") as refusal:
                await bus.connect()
    assert "hunter2" not in str(refusal.value)


async def test_a_reader_that_goes_unfiltered_is_woken_only_by_what_it_asked_for(nats_server, monkeypatch):
    monkeypatch.setattr(Connection, "recounts_backlogs", True)
    monkeypatch.setattr("tocsin.bus.jetstream.stream._FEW_MESSAGES", 0)
    monkeypatch.setattr("tocsin.bus.jetstream.pull_reader._PULL_SECONDS", 600)

    def others(start, count):
        return [Event(f"o{n}", "other", "a", "test", 0, None) for n in range(start, start + count)]

    async with connected(nats_server) as bus:
        await bus.events.ensure()
        async with aclosing(await bus.events.read(subjects=["default.src.a"])) as reader:
            taking = asyncio.create_task(reader.take(600))
            await bus.publish_together(others(0, 3))
            await eventually(lambda: reader._reader.others_in_a_row == 3)
            await bus.events.bounds()
            assert not taking.done()
            await bus.publish(event(1))
            assert (await taking)[-1].seq == 4
            # It holds no more than one request's worth.
            taking = asyncio.create_task(reader.take(600))
            await bus.publish_together(others(3, 1200))
            assert 500 <= (await taking)[-1].seq <= 1000
