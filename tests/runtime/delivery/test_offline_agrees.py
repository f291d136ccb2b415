"""The virtual clock and the live runtime, on one chain."""

import yaml
from aiohttp import web

from tests.runtime.delivery.test_made_events import emit, on
from tests.support.in_process import open_bus, publish, running, sensor
from tests.support.waiting import eventually
from tocsin.core.event import Event
from tocsin.offline.outcomes import Fired
from tocsin.offline.player import Player
from tocsin.offline.replies import Reply
from tocsin.resources.loading.manifests import load

REPLIES = [(503, "busy"), (200, "gold"), (404, "who?"), (500, "no"), (500, "no"), (500, "never")]


def comparable(trigger, data):
    """IDs come from arrivals, and a server adds headers of its own."""
    return trigger, {name: part for name, part in data.items() if name not in ("firing", "result")} | {
        name: part for name, part in (data.get("result") or {}).items() if name != "headers"
    }


async def test_a_chain_with_retries_results_dead_letters_and_a_loop_ends_the_same_both_ways(tmp_path, endpoint):
    letter = emit("letter", "$failure", atLeastOnce=True)
    del letter["template"]["conditions"]
    retry = {"steps": 3, "duration": "1ms", "stopOn": [404]}
    call = endpoint.trigger(result={"eventName": "answer"}, retryStrategy=retry, atLeastOnce=True, dlqTrigger=letter)
    reads = [*on("s", "order"), {"name": "own", "eventSourceName": "loop", "eventName": "again"}]
    rules = [{"name": "r", "from": ["a", "own"], "steps": [{"set": {"n": "data.n + 10"}}]}]
    ends = {"answer": "crm", "letter": "crm", "again": "loop"}
    sensors = [
        sensor(emit("order", atLeastOnce=True)),
        sensor(call, name="crm", dependencies=on("s", "order")),
        sensor(emit("again", "r"), name="loop", dependencies=reads, rules=rules, limits={"hops": 3}),
        *(sensor(endpoint.trigger(end), name=end, dependencies=on(maker, end)) for end, maker in ends.items()),
    ]

    (tmp_path / "m.yaml").write_text(yaml.safe_dump_all(sensors))
    script = {"call": [Reply(status=status, body=body) for status, body in REPLIES]}
    player = Player(load([str(tmp_path / "m.yaml")]), 0, scripts={"crm": script})
    outcomes = [each for n in range(3) for each in player.feed(Event(f"e{n}", "src", "a", "webhook", 0, {"n": n}), 0)]
    fired = [each for each in [*outcomes, *player.finish(10**6)] if isinstance(each, Fired)]
    offline = [comparable(each.sensor, each.record["payload"]) for each in fired if each.sensor in ends]
    assert len(offline) == 3 + 2 + 6

    replies = (web.Response(status=status, text=body) for status, body in REPLIES)
    endpoint.answer = lambda call: next(replies) if call.path == "/call" else 200
    async with running(open_bus(tmp_path / "state"), *sensors) as process:
        for n in range(3):
            await publish(process, {"n": n})
        await eventually(lambda: len(endpoint.calls) == len(REPLIES) + len(offline))
        await eventually(lambda: sum(each.failed for each in process.status().resources) == 3)
    live = [comparable(call.path[1:], call.body) for call in endpoint.calls if call.path != "/call"]
    assert sorted(live, key=str) == sorted(offline, key=str)
    assert sum(bool(each.course.refusal) for each in fired) == 3
