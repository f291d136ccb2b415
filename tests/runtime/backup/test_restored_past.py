"""What a restored Sensor says of the time before the restore."""

from tests.runtime.backup.test_backup import back_up, connected, restore
from tests.support.asking import asked
from tests.support.in_process import open_bus, publish, running, sensor, status_of, stop
from tests.support.waiting import eventually
from tocsin.core.clock import wall_clock
from tocsin.core.event import Event
from tocsin.core.times import HOUR


async def with_three_unread(folder, document, dropped=0):
    """Gives a backup, and a time between the second and the third."""
    async with running(open_bus(folder), document) as process:
        await publish(process, 0)
        await eventually(lambda: status_of(process).fired and not status_of(process).pending)
        await stop(process)
    async with connected(folder) as bus:
        for number in (1, 2, 3):
            between = (await bus.events.bounds()).last_arrival
            await bus.publish(Event(f"n{number}", "src", "a", "webhook", wall_clock(), number))
        await bus.events.trim(2 + dropped)
        return await back_up(bus), between


async def test_events_that_the_old_bus_dropped_unread_are_reported(tmp_path, endpoint):
    file, _ = await with_three_unread(tmp_path / "old", sensor(endpoint.trigger()), dropped=2)
    await restore(tmp_path / "new", file)
    async with running(open_bus(tmp_path / "new"), sensor(endpoint.trigger())) as process:
        await eventually(lambda: [call.body for call in endpoint.calls] == [0, 3])
        (warning,) = status_of(process).warnings
    assert (warning.reason, "up to 2 events" in warning.message) == ("StreamGap", True)


async def test_a_backfill_goes_by_first_arrivals_and_says_what_the_backup_left_out(where, tmp_path, endpoint):
    file, between = await with_three_unread(tmp_path / "old", sensor(endpoint.trigger()))
    await restore(where, file)
    async with asked(where, sensor(endpoint.trigger())) as tocsin:
        await tocsin.until(received=3, pending=0, warnings=[])
        await tocsin.journalled()
        *lines, _ = await tocsin.post("backfill", resource="sensor/s", since=wall_clock() - HOUR, until=between)
        assert [line["events"]["a"]["data"] for line in lines] == [1, 2]
        assert any("from before its restore" in notice for notice in tocsin.notices)
