import statistics
import time

import pytest

from tests.support.sources import Recorder, entry, faults_in
from tests.support.waiting import eventually

FORMAT = {"t": "N(20, 2)", "deep": [{"u": "U(10)", "v": "U(10)"}], "site": "['a', \"b, c\"]"}


def generator(format=FORMAT, seed=None, **timer):
    return entry("generator", format=format, seed=seed, timer={"rate": 1e6} | timer)


async def to_the_end(source, bus=None):
    bus = bus or Recorder()
    async with bus.running(source):
        await bus.task
    return bus


async def test_the_time_of_day_does_not_change_its_pace(monkeypatch):
    source = entry("generator", format={"n": 1}, timer={"rate": 50})
    right = time.time_ns
    async with Recorder().running(source) as bus:
        for hours in (1, -1):
            monkeypatch.setattr(time, "time_ns", lambda hours=hours: right() + hours * 3600 * 10**9)
            monkeypatch.setattr(time, "time", lambda: time.time_ns() / 10**9)
            started, before = time.monotonic(), len(bus.events)
            await bus.received(before + 3, 10)
            assert len(bus.events) - before <= 50 * (time.monotonic() - started + 1) + 1


async def test_each_function_is_an_independent_draw():
    data = (await to_the_end(generator(seed=1, times=3000))).data
    normal, first, second = zip(*((item["t"], *item["deep"][0].values()) for item in data), strict=True)
    assert (statistics.mean(normal), statistics.stdev(normal)) == pytest.approx((20, 2), abs=0.15)
    assert 0 <= min(first) < 0.1 < 9.9 < max(first) < 10
    assert abs(statistics.correlation(first, second)) < 0.1
    assert {item["site"] for item in data} == {"a", "b, c"}


async def test_other_values_are_copied():
    plain = {"a": [1, 2.5, None, True], "b": "Nothing (much)", "c": "[INFO] up", "d": "U", "e": {}}
    assert (await to_the_end(generator(plain, times=2))).data == [plain, plain]


async def test_a_seed_repeats_the_draws_whatever_the_order_of_keys():
    reordered = dict(reversed(FORMAT.items()))
    first, second, other, unseeded, unseeded_again = [
        await to_the_end(generator(format, seed, times=5))
        for format, seed in ((FORMAT, 0), (reordered, 0), (FORMAT, 1), (FORMAT, None), (FORMAT, None))
    ]
    assert first.data == second.data != other.data
    assert unseeded.data != unseeded_again.data
    assert not set(first.ids) & set(second.ids)


async def test_a_restart_goes_on_with_no_gap_and_a_crash_repeats_only_ids():
    source, bus = generator(seed=7, times=2600, rate=5000), Recorder()
    async with bus.running(source):
        await bus.received(1100)
    stopped = bus.saved
    assert source.inspect(stopped)["count"] == len(bus.events)
    bus.duplicates.clear()
    await to_the_end(source, bus)
    assert not bus.duplicates
    bus.saved = stopped
    await to_the_end(source, bus)
    assert bus.duplicates == bus.events[stopped["count"] :]
    assert bus.data == (await to_the_end(generator(seed=7, times=2600))).data


async def test_it_waits_for_the_bus_with_many_events_under_way():
    bus = Recorder()
    bus.gate.clear()
    async with bus.running(generator(times=3000)):
        await eventually(lambda: bus.waiting)
        bus.bus_down = True
        bus.gate.set()
        await eventually(lambda: bus.refused > 1)
        bus.bus_down = False
        await bus.task
    assert [int(event_id.split("-")[1]) for event_id in bus.ids] == list(range(1, 3001))
    assert bus.saves < 30


async def test_the_delay_comes_before_the_first_event_and_the_rate_spaces_the_rest():
    delayed, slow = Recorder(), Recorder()
    async with delayed.running(generator(delay="1h")), slow.running(generator(rate=0.001)):
        await to_the_end(generator(rate=50, times=5))
    assert (len(delayed.events), len(slow.events)) == (0, 1)


@pytest.mark.parametrize("delay", [1500, "1500", "1.5s"])
def test_its_state(delay):
    source = generator(rate=0.5, times=9, delay=delay)
    assert source.inspect(None) == {"rate": 0.5, "times": 9, "delay": 1500, "format": FORMAT, "count": 0}


@pytest.mark.parametrize(
    "text", ["N(1)", "N(1, -1)", "N(a, b)", "N(1, 2) C", "U()", "U(0)", "U(1e999)", "U(1, 2)", "['a'", "[]", "['a', 1]"]
)
def test_what_only_starts_like_a_function_is_a_fault(text):
    spec = {"generator": {"a": {"format": {"x": [text]}, "timer": {"rate": 1}}}}
    assert faults_in(spec).startswith(f"generator.a.format.x[0]: {text!r} does not parse")


@pytest.mark.parametrize("timer", [{}, {"rate": 0}, {"rate": 1, "times": -1}, {"rate": 1, "delay": -5}])
def test_a_wrong_timer_is_a_fault(timer):
    assert faults_in({"generator": {"a": {"format": {}, "timer": timer}}}).startswith("generator.a.timer.")
