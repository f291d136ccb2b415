"""What an ended leader held is freed, though the collector is kept from running by itself."""

import asyncio
import gc
import weakref

import pytest

from tests.support.in_process import members_of, open_bus, running, sensor
from tests.support.waiting import eventually
from tocsin.core.waiting import alongside
from tocsin.runtime.sensor import garbage


@pytest.fixture(autouse=True)
def collector(monkeypatch):
    monkeypatch.setattr(garbage, "_LOOK_SECONDS", 0.01)
    monkeypatch.setattr(garbage.garbage, "_blocks", 0)
    thresholds = gc.get_threshold()
    yield
    gc.set_threshold(*thresholds)
    gc.unfreeze()


async def test_a_removed_members_state_is_freed_at_once_if_none_leads_and_otherwise_once_the_heap_grows(
    tmp_path, endpoint, monkeypatch
):
    sensors = [sensor(endpoint.trigger(), name=name) for name in "ab"]
    async with (
        running(open_bus(tmp_path), isolating=True, pooled=True) as process,
        alongside(process.keep_collecting()),
    ):
        await asyncio.sleep(0)
        process.members.apply(members_of(*sensors))
        await eventually(lambda: sum(bool(each.view) for each in process.sensors) == 2)
        stays, removed = (weakref.ref(each.leading().engine) for each in process.sensors)
        # As old as a running Sensor's objects soon are.
        gc.collect()
        process.members.apply(members_of(sensors[0]))
        await eventually(lambda: len(process.sensors) == 1)
        await asyncio.sleep(0.05)
        assert removed()
        with monkeypatch.context() as patched:
            patched.setattr(garbage, "_GROWTH", 0)
            await eventually(lambda: not removed())
        process.members.apply([])
        await eventually(lambda: not stays())
