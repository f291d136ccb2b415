"""However `emit` is given an event, that gets the partitionKey which its source would give it."""

import json

from tests.support.asking import asked
from tests.support.in_process import sensor, status_of
from tests.support.ports import free_port
from tests.support.tocsin import manifest
from tests.support.waiting import eventually


async def test_one_event_and_a_file_of_them_get_their_sources_keys(tmp_path):
    entry = {"port": str(free_port()), "endpoint": "/", "partitionKey": "data.device"}
    keyed = [{"name": "a", "eventSourceName": "src", "eventName": "a", "key": "context.partitionKey"}]
    manifests = (
        sensor({"template": {"name": "note", "log": {}}}, dependencies=keyed),
        manifest("EventSource", "src", webhook={"a": entry}),
    )
    recorded = [{"data": {"device": "filed"}}, {"data": {"device": "x"}, "partitionkey": "own"}, {"data": {}}]
    lines = [json.dumps({"id": str(n), "source": "src", "subject": "a"} | each) for n, each in enumerate(recorded)]
    async with asked(tmp_path, *manifests) as tocsin:

        async def post(route, body):
            return await (await tocsin.client.post(route, data=body, headers={"Tocsin-Command": "1"})).text()

        await post("/api/emit?source=src&event=a", '{"device": "single"}')
        said = await post("/api/publish", "\n".join(lines))
        await eventually(lambda: status_of(tocsin.process).received == 4 and not status_of(tocsin.process).pending)
        assert sorted(each["key"] for each in await tocsin.get("log")) == ["filed", "own", "single"]
        assert "an event has no partitionKey" in said
