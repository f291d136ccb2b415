"""Firings that wait: a person hurries or drops them, an edit shortens their wait, and newer ones supersede them."""

import asyncio

import pytest
import yaml
from aiohttp import web

from tests.support.asking import asked
from tests.support.in_process import publish, sensor
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.core.event import Event
from tocsin.core.times import HOUR, SECOND
from tocsin.offline.outcomes import Fired
from tocsin.offline.player import Player
from tocsin.offline.replies import Reply
from tocsin.resources.loading.manifests import load

SLOW = {"steps": 2, "duration": "1h", "jitter": 0}
KEYED = dependencies("a", key="data.key")
WAYS_OF_WAITING = pytest.mark.parametrize(
    ("reads", "delivery"),
    [(KEYED, {}), (KEYED, {"concurrency": 1}), (dependencies("a"), {"atLeastOnce": True})],
    ids=["with a key", "with a key and a place", "without a key"],
)


async def waits(tocsin):
    await eventually(
        lambda: any(each.progress and not each.is_busy for each in tocsin.delivery.dispatcher.pending.values())
    )


async def send(tocsin, *numbers, key="k"):
    for n in numbers:
        await publish(tocsin.process, {"key": key, "n": n}, event_id=f"n{n}")


async def outcomes(tocsin):
    return {line["events"]["a"]: line["outcome"] for line in await tocsin.get("log")}


@WAYS_OF_WAITING
async def test_a_wait_is_ended_by_retry_and_a_firing_by_drop(tmp_path, endpoint, reads, delivery):
    endpoint.answer = lambda call: 500 if len(endpoint.calls) in (1, 3) else 200
    async with asked(tmp_path, sensor(endpoint.trigger(retryStrategy=SLOW, **delivery), dependencies=reads)) as tocsin:
        await send(tocsin, 0, 1, 2, 3)
        await tocsin.until(pending=4)
        await waits(tocsin)
        listed = await tocsin.pages("pending", 3)
        assert [(line["state"], line["attempts"]) for line in listed] == [("retrying", 1), *[("queued", 0)] * 3]
        assert listed[0]["nextAttempt"] > listed[0]["time"]
        assert (await tocsin.post("pending-drop", id=listed[2]["id"]))[0]["count"] == 1
        assert (await tocsin.post("pending-retry", all=1))[0]["count"] == 1
        await tocsin.until(pending=2)
        await waits(tocsin)
        assert (await tocsin.post("pending-drop", id=listed[1]["id"]))[0]["count"] == 1
        await tocsin.until(pending=0)
        assert await outcomes(tocsin) == {"n0": "succeeded", "n1": "dropped", "n2": "dropped", "n3": "succeeded"}
        assert "was dropped" in (await tocsin.summaries(id="n1"))[0]
    assert [call.body["n"] for call in endpoint.calls] == [0, 0, 1, 3]


async def test_an_action_that_is_under_way_is_not_dropped_but_one_behind_a_rate_limit_is(tmp_path, endpoint):
    answered = asyncio.Event()

    async def slowly(_):
        await answered.wait()
        return 200

    endpoint.answer = slowly
    async with asked(tmp_path, sensor(endpoint.trigger(rateLimit={"requestsPerUnit": 1, "unit": "Hour"}))) as tocsin:
        await send(tocsin, 0, 1, 2)
        await eventually(lambda: endpoint.calls)
        await tocsin.until(pending=3)
        (done,) = await tocsin.post("pending-drop", all=1)
        assert (done["count"], done["left"]) == (2, 1)
        answered.set()
        await tocsin.until(pending=0)
        await eventually(lambda: not tocsin.delivery.dispatcher._tasks())
        assert await outcomes(tocsin) == {"n0": "succeeded", "n1": "dropped", "n2": "dropped"}


async def test_an_edited_retry_strategy_applies_to_a_wait_but_not_to_the_receivers_own(tmp_path, endpoint):
    endpoint.answer = lambda call: web.Response(status=503, headers={"Retry-After": "3600"} if call.body["n"] else {})
    async with asked(tmp_path, sensor(endpoint.trigger(retryStrategy=SLOW))) as tocsin:
        await send(tocsin, 0, 1)
        await eventually(lambda: sum(bool(each.progress) for each in tocsin.delivery.dispatcher.pending.values()) == 2)
    endpoint.answer = lambda call: 200
    async with asked(tmp_path, sensor(endpoint.trigger(retryStrategy=SLOW | {"duration": "10ms"}))) as tocsin:
        await tocsin.until(pending=1)
        assert await outcomes(tocsin) == {"n0": "succeeded"}


@WAYS_OF_WAITING
async def test_superseding_ends_the_same_live_and_offline(tmp_path, endpoint, reads, delivery):
    """0 waits to retry, 1 is under way when 2 and 3 come and then fails, and 3 succeeds."""
    spec = sensor(endpoint.trigger(retryStrategy=SLOW, supersede=True, **delivery), dependencies=reads)
    answered = asyncio.Event()

    async def answer(call):
        if call.body["n"] == 1:
            await answered.wait()
        return 200 if call.body["n"] == 3 else 500

    endpoint.answer = answer
    async with asked(tmp_path / "state", spec) as tocsin:
        await send(tocsin, 0)
        await waits(tocsin)
        await send(tocsin, 1)
        await eventually(lambda: endpoint.calls[1:])
        await send(tocsin, 2, 3)
        await tocsin.until(fired=4, pending=2)
        answered.set()
        await tocsin.until(pending=0)
        live = await outcomes(tocsin)
        assert tocsin.process.sensors[0].parts.targets["call"].counters.dropped == {"superseded": 3}
        assert "which was superseded" in (await tocsin.summaries(id="n2"))[0]
    assert [call.body["n"] for call in endpoint.calls] == [0, 1, 3]

    replies = [{"status": 500}, {"status": 500, "after": "10s"}, {"status": 200}]
    fired = play(tmp_path, spec, replies, ["k"] * 4)
    assert {each.firing.events["a"].id: each.course.outcome for each in fired} == live
    assert [len(each.course.attempts) for each in fired] == [1, 1, 0, 1]


def play(folder, spec, replies, keys):
    (folder / "m.yaml").write_text(yaml.safe_dump(spec))
    script = {"s": {"call": list(map(Reply.model_validate, replies))}}
    player = Player(load([str(folder / "m.yaml")]), 0, scripts=script)
    events = [Event(f"n{n}", "src", "a", "webhook", n * SECOND, {"key": key, "n": n}) for n, key in enumerate(keys)]
    played = [each for event in events for each in player.feed(event, event.time)]
    return [each for each in [*played, *player.finish(9 * HOUR)] if isinstance(each, Fired)]


async def test_a_firing_that_supersedes_one_behind_a_rate_limit_takes_its_place(tmp_path, endpoint):
    def spec(rate):
        return sensor(endpoint.trigger(supersede=True, rateLimit=rate), dependencies=KEYED)

    fired = play(tmp_path, spec({"requestsPerUnit": 1, "unit": "Minute"}), [{"status": 200}], "xyzy")
    assert [each.course.attempts for each in fired] == [[0], [], [120 * SECOND], [60 * SECOND]]

    async with asked(tmp_path / "state", spec({"requestsPerUnit": 1})) as tocsin:
        gate = tocsin.delivery.dispatcher._lanes["call"].gate
        async with gate._turn:
            for n, key in enumerate("xyzy"):
                await send(tocsin, n, key=key)
                await tocsin.until(fired=n + 1)
                await tocsin.journalled()
            await tocsin.until(pending=3)
        await tocsin.until(pending=0)
    assert [call.body["n"] for call in endpoint.calls] == [0, 3, 2]


async def test_a_kept_firing_that_is_retried_supersedes_no_newer_one(tmp_path, endpoint):
    endpoint.answer = lambda call: 400 if call.body["n"] == 0 else 500
    trigger = endpoint.trigger(supersede=True, retryStrategy=SLOW | {"stopOn": [400]})
    async with asked(tmp_path, sensor(trigger, dependencies=KEYED)) as tocsin:
        await send(tocsin, 0)
        await tocsin.until(failed=1, pending=0)
        await send(tocsin, 1)
        await waits(tocsin)
        await tocsin.post("retry", all=1)
        assert [line["events"]["a"]["id"] for line in await tocsin.get("pending")] == ["n1", "n0"]


def test_offline_a_suspended_triggers_firings_stay_pending(tmp_path):
    call = {"template": {"name": "call", "http": {"url": "http://localhost/"}}, "suspend": True}
    (fired,) = play(tmp_path, sensor(call), [{"status": 200}], "k")
    assert (fired.course.outcome, fired.course.attempts) == ("pending", [])
