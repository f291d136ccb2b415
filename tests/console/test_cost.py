"""A viewer is answered on the Sensor's own loop, so the work that it causes must stay small."""

import asyncio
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
    ("route", "data", "most_decodes"),
    [
        pytest.param("why?id=e7", "x" * 100, 2, id="small"),
        pytest.param("why?id=e7", "x" * 20_000, 0, id="decoded whole"),
        pytest.param("notes", "x" * 20_000, 0, id="all, decoded whole"),
        pytest.param("why?id=e7", {"x": "x" * 20_000}, 2, id="skimmed"),
        pytest.param("notes", {"x": "x" * 20_000}, 100, id="all, skimmed"),
    ],
)
async def test_a_look_at_the_history_decodes_no_large_event_again_and_none_that_it_leaves_out(
    tmp_path, monkeypatch, route, data, most_decodes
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
            await process.bus.publish(Event(f"e{number}", "src", "a", "webhook", 0, data))
        await eventually(lambda: process.status().resources[0].received == 50)
        decodes, decode = [], wire.decode
        in_this_turn = []

        def counted(*arguments):
            in_this_turn.append(arguments)
            decodes.append(len(in_this_turn))
            asyncio.get_running_loop().call_soon(in_this_turn.clear)
            return decode(*arguments)

        monkeypatch.setattr(wire, "decode", counted)
        answer = await (await client.get(f"/api/{route}")).text()
    lines = [json.loads(line) for line in answer.splitlines() if line]
    notes = [note for line in lines for note in line.get("notes", [line])]
    assert [note["outcome"] for note in notes if note["event"]["id"] == "e7"] == ["passed", "dropped"]
    assert len(decodes) <= most_decodes
    assert max(decodes, default=0) <= 2, "the Sensor had no turn between them"
