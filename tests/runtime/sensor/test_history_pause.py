"""A Sensor skips the notes that a backlog would overwrite, unless someone could miss them."""

from collections import deque
from contextlib import asynccontextmanager

import pytest
from aiohttp.test_utils import TestClient, TestServer

from tests.support.secrets import GivenSecrets
from tests.support.tocsin import Sink, dependencies, manifest
from tests.support.waiting import eventually
from tocsin.bus.address import BusAddress
from tocsin.bus.jetstream.bus import JetStreamBus
from tocsin.console.app import console_app
from tocsin.console.ring import Numbering, with_event
from tocsin.core.event import Event
from tocsin.core.note import Note
from tocsin.core.waiting import alongside
from tocsin.engine.admission import dependencies as intake
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.process.process import Process

BACKLOG, HISTORY = 3000, 100
NOTHING_PASSES = dependencies("a", filters={"context": {"type": "other"}})


@pytest.fixture
def noted(monkeypatch):
    """The events whose arrival was noted."""
    ids, note = [], intake.Note
    monkeypatch.setattr(intake, "Note", lambda *fields: ids.append(fields[4].id) or note(*fields))
    return ids


@asynccontextmanager
async def draining(server, taking, action=None, names="a" * BACKLOG, viewed=False, halts=False, **state):
    triggers = [
        {"template": {"name": "go", **(action or {"log": {}})}, "retryStrategy": {"steps": 99, "duration": "1h"}}
    ]
    spec = {
        "dependencies": taking,
        "triggers": triggers,
        "errorOnFailedRound": halts,
        "state": {"history": HISTORY, **state},
    }
    sensor = Sensor.model_validate(manifest("Sensor", "s", **spec))

    def started():
        process = Process(JetStreamBus(BusAddress(url=server.url), GivenSecrets()), "127.0.0.1")
        process.add(sensor, sensor.identity(), GivenSecrets(), "here")
        return process

    first, process = started(), started()
    async with alongside() as spawn:
        ended = spawn(first.run())
        await eventually(lambda: first.status().ready)
        first.stopping.set()
        await ended
        publisher = JetStreamBus(BusAddress(url=server.url), GivenSecrets())
        await publisher.connect()
        for number, name in enumerate(names):
            await publisher.publish(Event(str(number), "src", name, "webhook", 0, {}))
        await publisher.close()
        if viewed:
            async with TestClient(TestServer(console_app(process))) as client:
                await client.get("/api/graph")
        spawn(process.run())
        await eventually(lambda: process.sensors[0].term)
        yield process.sensors[0]


def ids_in_history(sensor):
    return list(dict.fromkeys(with_event(note).event.id for note in sensor.term.engine.notes if not note.firing))


@pytest.mark.parametrize("viewed", [False, True])
async def test_the_history_after_a_backlog_is_the_same_with_or_without_a_viewer(nats_server, noted, viewed):
    async with draining(nats_server, NOTHING_PASSES, viewed=viewed) as sensor:
        await eventually(lambda: sensor.parts.received == BACKLOG)
        assert ids_in_history(sensor) == [str(number) for number in range(BACKLOG - HISTORY // 2, BACKLOG)]
    assert (len(noted) == BACKLOG) == viewed


async def test_a_sensor_that_may_halt_notes_every_step(nats_server, noted):
    async with draining(nats_server, NOTHING_PASSES, halts=True) as sensor:
        await eventually(lambda: sensor.parts.received == BACKLOG)
    assert len(noted) == BACKLOG


def test_a_viewer_is_told_when_the_history_was_emptied():
    ring = deque([Note(0, "source/src/a", "passed", "", None)], maxlen=HISTORY)
    numbering = Numbering(ring)
    numbering.after([])
    cursor = numbering.cursor
    ring.clear()
    assert numbering.after([cursor]) == ([], True)


async def test_other_sensors_events_are_no_backlog(nats_server):
    taking = NOTHING_PASSES + dependencies("b")
    # Among the others, since a batch may end anywhere.
    async with draining(nats_server, taking, names="c" * 50 + "a" + "c" * BACKLOG) as sensor:
        await eventually(lambda: sensor.parts.received)
        assert ids_in_history(sensor) == ["50"]


@pytest.mark.parametrize(
    "limit", [{"maxPendingFirings": 10}, {"maxPendingFirings": 1200}, {"maxPendingBytes": 1 << 16}]
)
async def test_a_sensor_that_stalls_in_a_backlog_has_its_latest_steps(nats_server, limit):
    with Sink() as sink:
        sink.answer = lambda _: 503
        call = {"http": {"url": sink.url}}
        async with draining(nats_server, dependencies("a"), call, **limit) as sensor:
            await eventually(lambda: not sensor.term.dispatcher.room)
            assert str(sensor.parts.received - 1) in ids_in_history(sensor)
