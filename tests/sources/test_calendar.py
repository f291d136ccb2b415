import time
from contextlib import AsyncExitStack

import pytest

from tests.support.sources import Recorder, entry, faults_in
from tests.support.waiting import eventually
from tocsin.core.clock import machine_clock
from tocsin.core.times import MILLISECOND, MINUTE, SECOND, parse_time
from tocsin.sources import calendar

CATCH_UP = {"catchup": {"enabled": True}, "configMap": {"name": "unused", "createIfNotExist": True}}


@pytest.fixture
def set_clock(monkeypatch):
    monkeypatch.setattr(calendar, "_LONGEST_SLEEP", MILLISECOND)
    return lambda time: monkeypatch.setattr(calendar, "wall_clock", lambda: parse_time(time))


@pytest.fixture
def run_at(set_clock):
    """Starts the source at that time, and stops it once it has dealt with the ticks up to `last`."""

    async def run(bus, time, last=None, **fields):
        set_clock(time)
        async with bus.running(entry("calendar", **fields)):
            await eventually(lambda: parse_time(bus.saved["last"]) == parse_time(last or time))

    return run


async def test_an_interval_ticks_on_the_real_clock_without_drift():
    bus = Recorder()
    async with bus.running(entry("calendar", interval="30ms", metadata={"a": "b"})):
        await bus.received(4)
    times = [parse_time(event_id) for event_id in bus.ids[:4]]
    assert [time - times[0] for time in times] == [0, 30_000, 60_000, 90_000]
    assert bus.data[0].keys() == {"eventTime", "metadata"}


async def test_a_schedule_runs_in_its_zone_and_wins_over_an_interval(set_clock):
    bus = Recorder()
    set_clock("2026-03-28T07:59:00Z")
    async with bus.running(entry("calendar", schedule="0 9 * * *", interval="1s", timezone="Europe/Paris")):
        set_clock("2026-03-29T07:00:00.2Z")
        await bus.received(2)
    assert [(event.id, event.data) for event in bus.events] == [
        ("2026-03-28T08:00:00Z", {"eventTime": "2026-03-28 09:00:00 +0100 CET"}),
        ("2026-03-29T07:00:00Z", {"eventTime": "2026-03-29 09:00:00 +0200 CEST"}),
    ]


@pytest.mark.parametrize(
    "dates",
    [
        ["EXDATE:20260102T150405Z,20260104T000000Z"],
        ["2026-01-02", " exdate:20260104"],
        ["2026-01-02T00:00:00Z, 20260104"],
    ],
)
async def test_excluded_days_are_days_in_the_zone(run_at, dates):
    bus = Recorder()
    fields = {"schedule": "0 1 * * *", "timezone": "Asia/Tokyo", "exclusionDates": dates, "persistence": CATCH_UP}
    await run_at(bus, "2025-12-31T00:00:00Z", **fields)
    await run_at(bus, "2026-01-04T16:00:00Z", **fields)
    assert [data["eventTime"][:10] for data in bus.data] == ["2026-01-01", "2026-01-03", "2026-01-05"]


@pytest.mark.parametrize(
    ("persistence", "restart", "hours"),
    [
        pytest.param(CATCH_UP, "03:50:00", [1, 2, 3], id="catch-up sends all"),
        pytest.param({"catchup": {"enabled": True, "maxDuration": "2h"}}, "03:50:00", [2, 3], id="up to maxDuration"),
        pytest.param(None, "03:50:00", [], id="without it none"),
        pytest.param(None, "03:20:30", [3], id="but for one that a rollout just missed"),
    ],
)
async def test_after_downtime(run_at, persistence, restart, hours):
    bus, fields = Recorder(), {"interval": "1h", "persistence": persistence}
    await run_at(bus, "2026-01-05T00:20:00Z", **fields)
    await run_at(bus, f"2026-01-05T{restart}Z", "2026-01-05T03:20:00Z", **fields)
    assert bus.ids == [f"2026-01-05T0{hour}:20:00Z" for hour in hours]
    assert bus.reasons == ["missed"] * (len(hours) < 3)


async def test_catch_up_is_bounded(run_at):
    bus, fields = Recorder(), {"interval": "1s", "persistence": CATCH_UP}
    await run_at(bus, "2016-01-05T00:00:00Z", **fields)
    await run_at(bus, "2026-01-05T00:16:40Z", **fields)
    assert (len(bus.ids), bus.ids[0]) == (1000, "2026-01-05T00:00:01Z")
    assert "from 2016-01-05T00:00:01Z to 2026-01-05T00:00:00Z" in bus.drops[0][1]


async def test_a_crash_before_the_save_repeats_only_the_id(run_at):
    bus, fields = Recorder(), {"schedule": "0 * * * *", "persistence": CATCH_UP}
    await run_at(bus, "2026-01-05T00:20:00Z", **fields)
    before = bus.saved
    for _ in range(2):
        bus.saved = before
        await run_at(bus, "2026-01-05T01:20:00Z", "2026-01-05T01:00:00Z", **fields)
    assert (len(bus.events), len(bus.duplicates)) == (1, 1)


async def test_an_edited_schedule_has_no_past_to_catch_up_on(run_at):
    bus = Recorder()
    await run_at(bus, "2026-01-05T00:20:00Z", schedule="0 0 1 * *", persistence=CATCH_UP)
    await run_at(bus, "2026-01-06T00:20:00Z", schedule="0 * * * *", persistence=CATCH_UP)
    assert (bus.events, bus.drops) == ([], [])


@pytest.mark.parametrize(("persistence", "sent"), [(None, 1), (CATCH_UP, 60)])
async def test_a_step_forward_is_like_downtime(set_clock, monkeypatch, persistence, sent):
    bus = Recorder()
    set_clock("2026-01-05T00:00:00Z")
    async with bus.running(entry("calendar", interval="1m", persistence=persistence)):
        monkeypatch.setattr(machine_clock, "believed_steps", machine_clock.believed_steps + 60 * MINUTE)
        set_clock("2026-01-05T01:00:00Z")
        await eventually(lambda: bus.saved["last"] == "2026-01-05T01:00:00Z")
    assert (len(bus.ids), bus.reasons) == (sent, ["missed"] * (sent == 1))


@pytest.mark.parametrize("plan", [{"interval": "1m"}, {"schedule": "* * * * *"}])
@pytest.mark.parametrize("restarts", [False, True])
async def test_it_goes_on_when_a_clock_that_was_ahead_is_put_right(set_clock, plan, restarts):
    bus, source = Recorder(), entry("calendar", **plan)
    set_clock("2026-01-05T01:00:00Z")
    async with AsyncExitStack() as running:
        await running.enter_async_context(bus.running(source))
        if restarts:
            await running.aclose()
        set_clock("2026-01-05T00:00:00Z")
        if restarts:
            await running.enter_async_context(bus.running(source))
        await eventually(lambda: bus.saved["last"] == "2026-01-05T00:00:00Z", timeout=10)
        assert "the clock went back by 1h" in bus.warning
        set_clock("2026-01-05T00:01:00Z")
        await eventually(lambda: bus.ids == ["2026-01-05T00:01:00Z"] and not bus.warning)


async def test_a_clock_that_is_an_hour_ahead_for_a_while_changes_nothing(monkeypatch):
    bus, right, started = Recorder(), time.time_ns, time.time()
    async with bus.running(entry("calendar", interval="20ms")):
        with monkeypatch.context() as stepped:
            stepped.setattr(time, "time_ns", lambda: right() + 3600 * 10**9)
            await bus.received(3)
        await bus.received(len(bus.events) + 3, 10)
    assert started < parse_time(bus.saved["last"]) / SECOND < time.time()
    assert bus.drops == []


async def test_ticks_wait_for_the_bus(set_clock):
    bus = Recorder()
    set_clock("2026-01-05T00:00:00Z")
    async with bus.running(entry("calendar", interval="1h")):
        bus.bus_down = True
        set_clock("2026-01-05T01:00:00Z")
        await eventually(lambda: bus.refused > 1)
        set_clock("2026-01-05T03:30:00Z")
        bus.bus_down = False
        await bus.received(3)
    assert bus.ids == [f"2026-01-05T0{hour}:00:00Z" for hour in (1, 2, 3)]


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({}, "give a schedule or an interval"),
        ({"interval": "0s"}, "interval: must be 1ms or longer"),
        ({"interval": 10}, "give it a unit"),
        ({"schedule": "* * *"}, "is not a cron schedule"),
        ({"interval": "1s", "timezone": "Paris"}, "is not a time zone"),
        ({"interval": "1s", "exclusionDates": ["01/02/2026"]}, "exclusionDates[0]: Value error, '01/02/2026' is not a"),
        ({"interval": "1s", "exclusionDates": ["2026-02-30"]}, "is not a date"),
    ],
)
def test_faults(fields, fault):
    assert fault in faults_in({"calendar": {"a": fields}})
