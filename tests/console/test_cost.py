"""A viewer is answered on the Sensor's own loop, so the work that it causes must stay small."""

import json

import pytest
from aiohttp.test_utils import TestClient, TestServer

from tests.support.secrets import GivenSecrets
from tests.support.tocsin import dependencies, manifest
from tests.support.waiting import eventually
from tocsin.bus import wire
from tocsin.bus.sqlite.bus import EmbeddedBus
from tocsin.console.app import console_app
from tocsin.core.event import Event
from tocsin.core.waiting import alongside
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.process.process import Process


@pytest.mark.parametrize(
    ("route", "size", "most_decodes"), [("why?id=e7", 100, 2), ("why?id=e7", 20_000, 0), ("notes", 20_000, 0)]
)
async def test_a_look_at_the_history_decodes_no_large_event_and_none_that_it_leaves_out(
    tmp_path, monkeypatch, route, size, most_decodes
):
    taking = dependencies("a", filters={"context": {"type": "other"}})
    sensor = Sensor.model_validate(
        manifest("Sensor", "s", dependencies=taking, triggers=[{"template": {"name": "say", "log": {}}}])
    )
    process = Process(EmbeddedBus(tmp_path), "127.0.0.1")
    process.add(sensor, sensor.identity(), GivenSecrets(), "here")
    async with alongside(process.run()), TestClient(TestServer(console_app(process))) as client:
        await eventually(lambda: process.status().ready)
        for number in range(50):
            await process.bus.publish(Event(f"e{number}", "src", "a", "webhook", 0, "x" * size))
        await eventually(lambda: process.status().resources[0].received == 50)
        decodes, decode = [], wire.decode
        monkeypatch.setattr(wire, "decode", lambda *arguments: decodes.append(arguments) or decode(*arguments))
        answer = await (await client.get(f"/api/{route}")).text()
    lines = [json.loads(line) for line in answer.splitlines() if line]
    notes = [note for line in lines for note in line.get("notes", [line])]
    assert [note["outcome"] for note in notes if note["event"]["id"] == "e7"] == ["passed", "dropped"]
    assert len(decodes) <= most_decodes
