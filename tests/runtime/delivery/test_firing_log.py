"""The firing log, and what `why` makes of it after a restart."""

import asyncio

import pytest

from tests.support.asking import asked
from tests.support.in_process import publish, sensor
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.runtime.delivery.spools import firing_log, spool

KEYED = dependencies("a", "b", key="data.key")
LOGS = {"template": {"name": "note", "conditions": "a", "log": {}}}


@pytest.fixture
def small_chunks(monkeypatch):
    for module in (spool, firing_log):
        monkeypatch.setattr(module, "CHUNK_BYTES", 1024)


async def spools(tocsin):
    return {name for name in await tocsin.process.bus.stored_names() if "_spool_" in name}


async def test_every_kind_of_ending_is_told_after_a_restart_without_the_data_and_without_a_stream(where, endpoint):
    endpoint.answer = lambda call: 200 if call.body["key"] == "good" or call.path == "/letter" else 500
    letter = endpoint.trigger("letter", atLeastOnce=True)
    del letter["template"]["conditions"]
    lettered = endpoint.trigger("lettered", "b", "b", atLeastOnce=True, dlqTrigger=letter)
    letter["template"]["http"]["payloadFrom"] = "b"
    spec = sensor(endpoint.trigger(), lettered, dependencies=KEYED)
    async with asked(where, spec) as tocsin:
        for key in ("good", "again", "gone"):
            await publish(tocsin.process, {"key": key, "secret": "hunter2"}, event_id=key)
        await publish(tocsin.process, {"key": "lettered"}, "b", event_id="lettered")
        await tocsin.until(fired=4, pending=0, failed=2)
        await tocsin.post("retry", key="again")
        await tocsin.until(pending=0, failed=2)
        await tocsin.post("drop", key="gone")
    async with asked(where, spec) as tocsin:
        logged = await tocsin.get("log")
        assert sorted((line["key"], line["outcome"], line["retried"]) for line in logged) == [
            ("again", "failed", 0),
            ("again", "failed", 1),
            ("gone", "dropped", 0),
            ("gone", "failed", 0),
            ("good", "succeeded", 0),
            ("lettered", "dead letter", 0),
        ]
        assert logged[0]["outcome"] == "dropped"
        assert "hunter2" not in str(logged)
        assert not await spools(tocsin)
        assert await tocsin.summaries(id="good") == ["fired trigger/call, which succeeded on attempt 1"]
        assert await tocsin.summaries(key="good") == ["fired trigger/call, which succeeded on attempt 1"]
        assert await tocsin.summaries(id="gone") == ["fired trigger/call, which was dropped: a person dropped it"]
        assert "is kept: it failed again after retry 1" in (await tocsin.summaries(id="again"))[0]
        assert "its dead letter succeeded" in (await tocsin.summaries(id="lettered"))[0]


async def test_after_a_restart_why_explains_a_key_that_is_held(tmp_path, endpoint):
    rule = {"name": "hot", "from": ["a"], "steps": [{"alert": {"when": "true", "for": "1h"}}]}
    spec = sensor(endpoint.trigger(conditions="a && b"), dependencies=KEYED, rules=[rule])
    async with asked(tmp_path, spec) as tocsin:
        await publish(tocsin.process, {"key": "k"}, event_id="built")
        await tocsin.until(keys=1)
    async with asked(tmp_path, spec) as tocsin:
        at_trigger, at_alert = await tocsin.summaries(key="k")
        assert not await tocsin.summaries(key="other")
    assert at_trigger == "held at trigger/call: waiting for b"
    assert at_alert.startswith("held at rule/hot/0: the alert is pending; its timer is due at ")


@pytest.mark.usefixtures("small_chunks")
async def test_a_long_log_is_read_in_pages_and_by_key_and_loses_its_oldest_when_it_is_full(where):
    def spec(**limits):
        return sensor(LOGS, dependencies=KEYED, state={"firingLog": limits})

    async with asked(where, spec()) as tocsin:
        for n in range(300):
            await publish(tocsin.process, {"key": n % 3}, event_id=f"n{n}")
        await tocsin.until(fired=300, pending=0)
        await eventually(lambda: tocsin.delivery.log.spool.tail_bytes < 1200)
    async with asked(where, spec()) as tocsin:
        whole = await tocsin.pages("log", 70)
        assert sorted(line["events"]["a"] for line in whole) == sorted(f"n{n}" for n in range(300))
        assert [line["events"]["a"] for line in await tocsin.get("log", key="1", limit=2)] == ["n298", "n295"]
        assert await tocsin.summaries(id="n0") == ["fired trigger/note, which succeeded on attempt 1"]
    async with asked(where, spec(maxBytes=4096)) as tocsin:
        log, stream = tocsin.delivery.log, tocsin.process.bus.spool(tocsin.process.sensors[0].identity)
        await eventually(lambda: log.head.shelved_bytes <= 4096 and log.head.swept == log.head.first)
        left = await tocsin.get("log", since=1)
        assert 20 < len(left) < 150
        assert left == whole[: len(left)]
        assert "is whole only since" in tocsin.notices[0]
        assert (await stream.bounds()).count == log.head.open - log.head.first
    async with asked(where, spec(enabled=False)) as tocsin:
        await publish(tocsin.process, {"key": 0})
        await tocsin.until(fired=1, pending=0)
        await eventually(lambda: tocsin.delivery.log.head.swept == tocsin.delivery.log.spool.end)
        assert not await tocsin.get("log")
        assert not (await tocsin.process.bus.spool(tocsin.process.sensors[0].identity).bounds()).count


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("count", [2, 40])
async def test_endings_expire(tmp_path, count):
    async with asked(tmp_path, sensor(LOGS, state={"firingLog": {"retention": "1s"}})) as tocsin:
        await asyncio.gather(*(publish(tocsin.process, n) for n in range(count)))
        await tocsin.until(fired=count, pending=0)
        await eventually(lambda: tocsin.delivery.log.head.whole_since and not tocsin.delivery.log.spool.size)
        assert not await tocsin.get("log")


@pytest.mark.usefixtures("small_chunks")
async def test_on_a_full_bus_the_log_gives_way_and_says_so(tmp_path):
    async with asked(tmp_path, sensor(LOGS)) as tocsin:
        log = tocsin.delivery.log
        log._room = type("Full", (), {"is_full": True, "is_filling": True, "seconds_full": 1})
        await asyncio.gather(*(publish(tocsin.process, n) for n in range(200)))
        await tocsin.until(fired=200, pending=0)
        await tocsin.journalled()
        assert log.spool.size < 2048
        assert not await spools(tocsin)
        await tocsin.get("log", since=1)
        assert "is whole only since" in tocsin.notices[0]


async def test_kept_firings_are_paged_grouped_and_retried_by_selection(where, endpoint):
    endpoint.answer = lambda call: 500 if call.body % 3 else 404
    async with asked(where, sensor(endpoint.trigger())) as tocsin:
        await asyncio.gather(*(publish(tocsin.process, n) for n in range(9)))
        await tocsin.until(failed=9, pending=0)
        kept = await tocsin.pages("failed", 4)
        assert kept == await tocsin.get("failed")
        common, rare = await tocsin.get("failed-groups")
        assert (len(kept), common["count"], rare["count"]) == (9, 6, 3)
        endpoint.answer = lambda call: 200
        assert (await tocsin.post("retry", error=rare["error"]))[0]["count"] == 3
        two = [line["id"] for line in await tocsin.get("failed", error=common["error"], limit=2)]
        assert (await tocsin.post("retry", id=",".join(two)))[0]["count"] == 2
        await tocsin.until(failed=4, pending=0)
