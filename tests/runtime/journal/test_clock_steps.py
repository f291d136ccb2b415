"""A clock that jumps fires nothing early, stops nothing, and deletes nothing."""

import time

import pytest

from tests.support.in_process import open_bus, publish, running, sensor, status_of, warnings_of
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.core.clock import BELIEVED_AFTER, Steadied, machine_clock, wall_clock
from tocsin.core.times import DAY, HOUR, MINUTE, SECOND
from tocsin.runtime.journal.bus_clock import BusClock


@pytest.fixture
def set_clock(monkeypatch):
    real = time.time_ns
    for name, value in vars(machine_clock).items():
        monkeypatch.setattr(machine_clock, name, value)

    def set_ahead(by, believed=False):
        monkeypatch.setattr(time, "time_ns", lambda: real() + by * 1000)
        if believed:
            wall_clock()
            machine_clock._stepped_at -= BELIEVED_AFTER

    return set_ahead


def silence(endpoint, wait):
    return sensor(
        endpoint.trigger("quiet", "quiet", "quiet"),
        endpoint.trigger("fails"),
        dependencies=dependencies("a", key="data.key"),
        rules=[{"name": "quiet", "from": ["a"], "steps": [{"alert": {"silentFor": wait}}]}],
    )


async def test_a_jump_of_eight_days_is_reported_and_fires_and_deletes_nothing(where, endpoint, set_clock):
    endpoint.answer = lambda call: 500
    async with running(open_bus(where), silence(endpoint, "10m")) as process:
        await publish(process, {"key": "k"})
        await eventually(lambda: status_of(process).failed == 1)
        set_clock(8 * DAY)
        await publish(process, {"key": "other"})
        await eventually(lambda: "ClockStepped" in warnings_of(process) and status_of(process).failed == 2)
        set_clock(0)
    async with running(open_bus(where), silence(endpoint, "10m")) as process:
        await eventually(lambda: status_of(process).failed == 2)
        assert (status_of(process).keys, endpoint.to("/quiet")) == (2, [])


async def test_timers_run_on_after_a_clock_that_was_believed_is_put_right(tmp_path, endpoint, set_clock):
    set_clock(HOUR, believed=True)
    async with running(open_bus(tmp_path), silence(endpoint, "1s")) as process:
        await publish(process, {"key": "before"})
        await eventually(lambda: endpoint.to("/quiet") and not status_of(process).pending)
    set_clock(0, believed=True)
    async with running(open_bus(tmp_path), silence(endpoint, "1s")) as process:
        await publish(process, {"key": "after"})
        await eventually(lambda: any(call.body["key"] == "after" for call in endpoint.to("/quiet")), "the timer", 20)
        assert "ClockStepped" in warnings_of(process)


def test_a_step_is_believed_only_once_it_has_lasted():
    clock = Steadied(0)
    clock.observe(HOUR, at=0)
    clock.observe(0, at=3 * SECOND)
    clock.observe(HOUR, at=4 * MINUTE)
    clock.observe(HOUR, at=8 * MINUTE)
    assert (clock.offset, clock.step) == (0, HOUR)
    clock.observe(HOUR, at=9 * MINUTE)
    assert (clock.offset, clock.step, clock.believed_steps) == (HOUR, 0, HOUR)


def test_a_sensor_that_is_ahead_of_the_bus_slows_down_until_they_agree():
    uptime = [0]
    clock = BusClock(lambda: uptime[0], lambda: DAY, reached=DAY + HOUR)
    clock.observe(DAY, 0, 0)
    assert (clock.now(), clock.step) == (DAY + HOUR, -HOUR)
    uptime[0] = 10 * MINUTE
    assert clock.now() == DAY + HOUR + 9 * MINUTE
    uptime[0] = 10 * HOUR
    assert (clock.now(), clock.step) == (DAY + 10 * HOUR, 0)


@pytest.mark.parametrize("step", [8 * DAY, -HOUR])
def test_a_leader_that_starts_while_the_buss_clock_is_wrong_keeps_the_right_time(step):
    uptime = [0]
    clock = BusClock(lambda: uptime[0], lambda: 9 * DAY + uptime[0], reached=9 * DAY)
    clock.observe(9 * DAY + step, 0, 0)
    assert (clock.now(), clock.step) == (9 * DAY, step)
    uptime[0] = 10 * SECOND
    clock.observe(9 * DAY + 10 * SECOND, 0, 0)
    assert (clock.now(), clock.step) == (9 * DAY + 10 * SECOND, 0)
