"""Every broker source in one `tocsin run`, as a user would have them."""

import json

from tests.support.brokers import FEEDS, KafkaFeed, module_servers
from tests.support.tocsin import Sink, Tocsin, dependencies, manifest
from tests.support.waiting import eventually

servers = module_servers()


async def test_messages_reach_triggers_and_those_that_brokers_keep_survive_a_stop(servers, tmp_path):
    feeds = {name.lower().replace("-", "_"): await kind(servers).prepare() for name, kind in FEEDS.items()}
    entries, out = {}, await KafkaFeed(servers).prepare()
    for name, feed in feeds.items():
        entries.setdefault(feed.kind, {})[name] = feed.source().model_dump(mode="json", exclude_unset=True)

    with Sink() as sink:
        triggers = [{"name": name, "http": {"url": f"{sink.url}/{name}", "payloadFrom": name}} for name in feeds]
        triggers = [{**trigger, "conditions": trigger["name"]} for trigger in triggers]
        onward = {"url": out.server.url, "topic": out.name, "payloadFrom": "mqtt"}
        triggers.append({"name": "onward", "conditions": "mqtt", "kafka": onward})
        spec = {"dependencies": dependencies(*feeds), "triggers": [{"template": one} for one in triggers]}
        tocsin = Tocsin(tmp_path, manifest("EventSource", "src", **entries), manifest("Sensor", "all", **spec))

        def received(name):
            bodies = [call.body for call in sink.to(f"/{name}")]
            return [data["body"] if "body" in data else json.loads(data["values"]["json"]) for data in bodies]

        with tocsin:
            for feed in feeds.values():
                await feed.send_json(1)
            await eventually(lambda: len(sink.calls) == len(feeds))
        assert tocsin.process.returncode == 0
        durable = [feed for feed in feeds.values() if feed.keeps]
        for feed in durable:
            await feed.send_json(2)
        with tocsin:
            await eventually(lambda: len(sink.calls) == len(feeds) + len(durable), timeout=90)
            for feed in durable:
                await feed.settled()
            entries_at_end = tocsin.status("EventSource")["entries"]
        # The bus would hide a message that was read again, by dropping it as a duplicate.
        assert [entry for entry in entries_at_end if entry["dropped"]] == []
        assert {name: received(name) for name in feeds} == {
            name: [1, 2][: 1 + feed.keeps] for name, feed in feeds.items()
        }
    assert [json.loads(message.value())["body"] for message in out.server.messages(out.name)] == [1, 2]
    assert "Traceback" not in tocsin.log.read_text()
