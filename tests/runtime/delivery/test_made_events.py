"""Sensors make events: with `emit`, and with the `result` of any trigger."""

import json

import pytest
from aiohttp import web
from msgspec import structs

from tests.support.in_process import open_bus, publish, running, sensor, status_of
from tests.support.waiting import eventually
from tocsin.core.clock import wall_clock
from tocsin.core.errors import NO_RESULT, ActionResult
from tocsin.core.event import Event, Firing
from tocsin.runtime.delivery import made_events
from tocsin.runtime.delivery.failed import FailedFirings
from tocsin.triggers.emit import EmitTrigger

TRACE = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


def emit(name, conditions="a", **delivery):
    block = {"eventName": name, "payloadFrom": conditions}
    return {"template": {"name": f"to-{name}", "conditions": conditions, "emit": block}, **delivery}


def on(source, name):
    return [{"name": "a", "eventSourceName": source, "eventName": name}]


async def newest(process, name, source="s"):
    message = await eventually(lambda: process.bus.events.newest(process.bus.subject(source, name)), name)
    return json.loads(message.data)


async def kept(process, index=0):
    await eventually(lambda: status_of(process, index).failed and not status_of(process, index).pending)
    return [each.failure async for each in FailedFirings(process.bus, process.sensors[index].identity).scan()]


async def test_what_one_sensor_emits_fires_another_with_the_trace(where, endpoint):
    second = sensor(endpoint.trigger(), name="second", dependencies=on("s", "warm"))
    async with running(open_bus(where), sensor(emit("warm")), second) as process:
        await publish(process, {"celsius": 4}, traceparent=TRACE)
        (call,) = await eventually(lambda: endpoint.calls)
        made = await newest(process, "warm")
        assert made["id"] == process.sensors[0].view.firing_notes[0].firing
    assert (call.body, call.headers["traceparent"][:35]) == ({"celsius": 4}, TRACE[:35])
    assert (made["source"], made["type"], made["hops"]) == ("s", "sensor", 1)


async def test_a_loop_through_a_rule_ends_at_the_hop_limit_with_a_kept_firing(tmp_path):
    dependencies = [*on("src", "a"), {"name": "own", "eventSourceName": "s", "eventName": "again"}]
    rules = [{"name": "any", "from": ["a", "own"], "steps": [{"set": {"n": "data.n + 1"}}]}]
    looping = sensor(emit("again", "any"), dependencies=dependencies, rules=rules, limits={"hops": 3})
    async with running(open_bus(tmp_path), looping) as process:
        await publish(process, {"n": 0})
        (failure,) = await kept(process)
        assert (await newest(process, "again"))["data"] == {"n": 3}
    assert "limits.hops is 3" in failure.error
    assert failure.error.endswith("s/again -> s/again -> s/again -> s/again")


async def test_a_result_has_the_reply_and_the_events_with_cookies_masked(where, endpoint):
    endpoint.answer = lambda call: web.json_response({"tier": "gold"}, headers={"Set-Cookie": "id=hunter2"})
    async with running(open_bus(where), sensor(endpoint.trigger(result={"eventName": "customer"}))) as process:
        await publish(process, {"order": 7})
        data = (await newest(process, "customer"))["data"]
    result = data.pop("result")
    assert (result["status"], result["body"], "hunter2" in str(result)) == (200, {"tier": "gold"}, False)
    assert data == {
        "outcome": "succeeded",
        "trigger": "call",
        "firing": endpoint.calls[0].id,
        "key": "",
        "attempts": 1,
        "error": None,
        "events": {"a": {"order": 7}},
        "truncated": False,
    }


async def test_stop_on_ends_the_attempts_and_each_retry_by_hand_has_a_result_of_its_own(tmp_path, endpoint, capsys):
    endpoint.answer = lambda call: web.Response(status=400, text="no such customer")
    trigger = endpoint.trigger(result={"eventName": "r"}, retryStrategy={"steps": 5, "stopOn": [400]})
    async with running(open_bus(tmp_path), sensor(trigger)) as process:
        await publish(process, 1)
        (failure,) = await kept(process)
        first = await newest(process, "r")
        await process.sensors[0].settle_failed(retry=True)
        await eventually(lambda: len(endpoint.calls) == 2 and not status_of(process).pending)
        second = await newest(process, "r")
        assert "no such customer" not in str(process.status())
    assert (failure.attempts, failure.reply) == (1, "no such customer")
    assert (first["data"]["outcome"], first["data"]["result"]["body"]) == ("failed", "no such customer")
    assert first["id"] != second["id"]
    assert endpoint.calls[0].id == endpoint.calls[1].id
    assert "no such customer" not in "".join(capsys.readouterr())


@pytest.mark.parametrize("result", [{}, {"result": {"eventName": "r"}}])
async def test_a_dead_letter_gets_the_reply_only_if_results_are_asked_for(tmp_path, endpoint, result):
    endpoint.answer = lambda call: 200 if call.path == "/dead" else web.Response(status=500, text="why")
    dead_letter = endpoint.trigger("dead", "", "$failure", atLeastOnce=True)
    trigger = endpoint.trigger(atLeastOnce=True, dlqTrigger=dead_letter, **result)
    async with running(open_bus(tmp_path), sensor(trigger)) as process:
        await publish(process, 1)
        (call,) = await eventually(lambda: endpoint.to("/dead"))
        assert bool(await process.bus.events.newest("default.s.r")) == bool(result)
    assert call.body.get("reply") == ("why" if result else None)


@pytest.mark.parametrize(
    ("reply", "event", "left"), [(5000, 10, {"events"}), (10, 5000, set()), (1500, 1500, {"events"})]
)
async def test_past_max_bytes_the_body_is_left_out_and_then_the_events(tmp_path, endpoint, reply, event, left):
    endpoint.answer = lambda call: web.Response(text="x" * reply)
    trigger = endpoint.trigger(result={"eventName": "r", "maxBytes": "2Ki"})
    async with running(open_bus(tmp_path), sensor(trigger)) as process:
        await publish(process, "y" * event)
        data = (await newest(process, "r"))["data"]
    assert (data["truncated"], data["result"]["status"], "body" in data["result"]) == (True, 200, False)
    assert data.keys() & {"events"} == left


async def test_after_a_crash_the_bus_is_looked_at_before_anything_is_sent_again(nats_server, endpoint, monkeypatch):
    def bus():
        return open_bus(nats_server, streamConfig={"duplicate_window": 100_000_000})

    spec = sensor(emit("out"), endpoint.trigger(result={"eventName": "r"}))
    with monkeypatch.context() as patch:
        # The firings' ends never reach the journal.
        patch.setattr("tocsin.runtime.delivery.lane.Lane._finish", lambda *_: None)
        async with running(bus(), spec) as process:
            for n in range(20):
                await publish(process, n)

            async def all_are_stored():
                return (await process.bus.events.bounds()).count == 60

            await eventually(all_are_stored)
            stored_at = (await process.bus.events.bounds()).last_arrival
    await eventually(lambda: wall_clock() > stored_at + 500_000, "the bus to forget the IDs")
    async with running(bus(), spec) as process:
        await eventually(lambda: not status_of(process).pending)
        assert (await process.bus.events.bounds()).count == 60
    assert len(endpoint.calls) == 20


@pytest.mark.parametrize("max_bytes", [100_000, 250, 0])
@pytest.mark.parametrize(
    "last",
    [{}, {"traceparent": TRACE}, {"via": ("t/b",)}, {"data": json.loads("[" * 99 + "]" * 99)}, {"data": "x" * 300}],
)
def test_the_events_of_a_batch_are_those_of_each_firing(last, max_bytes):
    causes = [Event("e", "src", "a", "t", 1, {"n": 1})] * 2 + [
        structs.replace(Event("e", "src", "a", "t", 1, 2), **last)
    ]
    firings = [Firing(f"{n:032}", "go", "k", 1, {"a": cause}, retried=n) for n, cause in enumerate(causes)]
    results = [NO_RESULT, ActionResult({"status": 200}, truncated=True), ActionResult({"body": "b"})]
    assert made_events.first_successes("s", "out", firings, results, max_bytes, 7) == [
        made_events.result_event("s", "out", firing, made_events.Ending("succeeded", 1, None, result), max_bytes, 7)
        for firing, result in zip(firings, results, strict=True)
    ]
    for keyed in ({}, {"partitionKey": "key"}):
        block = EmitTrigger.model_validate({"eventName": "out", "payloadFrom": "a", **keyed})
        alone = [made_events.emitted_event("s", block, firing, n, 7) for n, firing in enumerate(firings)]
        assert made_events.emitted_events("s", block, firings, range(3), 7) == alone
