"""For a moment the bus's clock was far ahead, and one event has a stamp from then."""

import pytest

from tests.runtime.sensor.test_backfill import ONLY_EVEN, backfill, numbers
from tests.support.asking import asked
from tests.support.in_process import open_bus, publish, running, sensor, stop
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.bus.sqlite import bus as embedded
from tocsin.core.clock import wall_clock
from tocsin.core.times import HOUR


async def publish_ahead(monkeypatch, process, data, name="a"):
    def append(stream, database, subject, *more):
        with monkeypatch.context() as patch:
            patch.setattr(embedded, "wall_clock", lambda: wall_clock() + HOUR * subject.startswith("default."))
            return real(stream, database, subject, *more)

    real = embedded.EmbeddedStream.insert
    with monkeypatch.context() as patch:
        patch.setattr(embedded.EmbeddedStream, "insert", append)
        await publish(process, data, name, f"{name}{data['n']}")


async def test_timers_still_run_when_it_is_the_newest_of_its_name(tmp_path, endpoint, monkeypatch):
    async with running(open_bus(tmp_path), sensor(endpoint.trigger())) as process:
        await publish(process, {"n": 0}, "other")
        await publish_ahead(monkeypatch, process, {"n": 0}, "b")
        await publish(process, {"n": 0}, "other")
        await stop(process)
    rules = [{"name": "r", "from": ["a"], "steps": [{"alert": {"when": "true", "for": "1s"}}]}]
    later = sensor(endpoint.trigger("call", "r", "r"), name="later", dependencies=dependencies("a", "b"), rules=rules)
    async with running(open_bus(tmp_path), later) as process:
        await publish(process, {"n": 1})
        await publish(process, {"n": 1}, "other")
        await eventually(lambda: endpoint.calls, timeout=10)


@pytest.mark.parametrize("ahead", [0, 2, 3, 5])
@pytest.mark.parametrize("has_end", [False, True])
async def test_a_backfill_goes_on_past_it_and_repeats_nothing(tmp_path, endpoint, monkeypatch, ahead, has_end):
    async with asked(tmp_path, sensor(endpoint.trigger(), dependencies=dependencies("a", **ONLY_EVEN))) as tocsin:
        for n in range(8):
            data = {"n": n, "even": n % 2 == 0}
            await (publish_ahead(monkeypatch, tocsin.process, data) if n == ahead else publish(tocsin.process, data))
            if n == 6:
                end = {"until": wall_clock()} if has_end else {}
        await tocsin.until(received=8, pending=0)
    async with asked(tmp_path, sensor(endpoint.trigger())) as tocsin:
        found = await backfill(tocsin, yes=1, **end)
        await tocsin.until(pending=0)
    assert found == [(n, "handed over" if n % 2 else "decided") for n in range(8 - has_end)]
    assert numbers(endpoint) == list(range(8 - has_end))


async def test_nothing_is_read_again_when_it_has_become_the_streams_oldest(tmp_path, endpoint, monkeypatch):
    once = sensor(endpoint.trigger(), limits={"dedupeIds": 1})
    async with running(open_bus(tmp_path), once) as process:
        await publish(process, {"n": 0})
        await eventually(lambda: endpoint.calls)
        await stop(process)
    async with running(
        open_bus(tmp_path), sensor(endpoint.trigger("call", "b"), name="other", dependencies=dependencies("b"))
    ) as process:
        await publish_ahead(monkeypatch, process, {"n": 1})
        await publish(process, {"n": 2})
    async with running(bus := open_bus(tmp_path), once) as process:
        await eventually(lambda: len(endpoint.calls) == 3)
        await bus.events.trim(2)
        await stop(process)
    async with running(open_bus(tmp_path), once) as process:
        await publish(process, {"n": 3})
        await eventually(lambda: 3 in numbers(endpoint))
        assert "StreamRecreated" not in str(process.status())
    assert numbers(endpoint) == [0, 1, 2, 3]
