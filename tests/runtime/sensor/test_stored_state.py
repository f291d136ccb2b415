"""State that is gone or damaged is refused or reported, never quietly started afresh."""

import asyncio
import shutil

import pytest

from tests.support.in_process import open_bus, publish, running, sensor, status_of, warnings_of
from tests.support.ports import free_port
from tests.support.tocsin import dependencies, web, webhooks
from tests.support.waiting import eventually
from tocsin.core.clock import wall_clock
from tocsin.core.errors import StoreRefused
from tocsin.core.times import format_time
from tocsin.runtime.reading.feed import Feed

LOG = {"template": {"name": "say", "conditions": "a && b", "log": {}}}


def keyed(partitions):
    return sensor(LOG, dependencies=dependencies("a", "b", key="data"), partitions=partitions)


@pytest.mark.parametrize("damage", [shutil.rmtree, lambda folder: (folder / "bus.sqlite").write_bytes(b"")])
async def test_no_event_is_accepted_into_a_file_that_is_gone(tmp_path, damage):
    folder, port, replies = tmp_path / "state", free_port(), []

    async def run():
        async with running(open_bus(folder), webhooks(port, "a")) as process:
            damage(folder)
            replies.extend(await asyncio.gather(publish(process, 1), return_exceptions=True))
            await asyncio.to_thread(web.post, f"http://127.0.0.1:{port}/a", json=1)
            await asyncio.sleep(30)

    with pytest.raises(StoreRefused, match="deleted or replaced while in use"):
        await run()
    assert "deleted or replaced" in str(replies[0])


def test_an_empty_file_is_refused_and_left_as_it_is(tmp_path):
    (tmp_path / "bus.sqlite").touch()
    with pytest.raises(StoreRefused, match="it is empty"):
        open_bus(tmp_path)
    assert (tmp_path / "bus.sqlite").read_bytes() == b""


@pytest.mark.parametrize("pooled", [False, True])
async def test_a_loss_is_still_reported_by_the_next_process(where, pooled):
    async with running(open_bus(where), keyed(1)) as process:
        await publish(process, 1)
        await eventually(lambda: process.sensors[0].view.place.position.seq)
    async with running(open_bus(where), webhooks(free_port(), "a")) as process:
        for key in range(3):
            await publish(process, key)
        await process.bus.events.trim(4)
    async with running(open_bus(where), keyed(1), pooled=pooled) as process:
        await eventually(lambda: warnings_of(process) == {"StreamGap"}, timeout=15)
        await process.sensors[0]._leader.journal.stored()
    async with running(open_bus(where), keyed(1)) as process:
        assert warnings_of(process) == {"StreamGap"}


async def test_a_new_sensors_lag_leaves_out_the_events_from_before_it(where, monkeypatch):
    lags, backlog = [], Feed._backlog

    async def noting(*arguments):
        lags.append(await backlog(*arguments))
        return lags[-1]

    monkeypatch.setattr(Feed, "_backlog", noting)
    async with running(open_bus(where), webhooks(free_port(), "a")) as process:
        await asyncio.gather(*(publish(process, key) for key in range(200)))
        created = format_time(wall_clock())
        await publish(process, "new")
    new = keyed(1)
    new["metadata"]["creationTimestamp"] = created
    async with running(open_bus(where), new) as process:
        await eventually(lambda: status_of(process).received == 1)
    # The one event counts twice if it is delivered while the bus is asked.
    assert max(lags, default=0) <= 2
