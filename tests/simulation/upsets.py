"""Faults of the whole world, as opposed to those of one process's link. Each runs beside a simulation."""

import asyncio
from contextlib import suppress

from tests.simulation.virtual_time import clock
from tocsin.core.errors import BusUnavailable
from tocsin.core.times import DAY, HOUR


async def _now_and_then(world, longest_gap):
    while True:
        await asyncio.sleep(world.rng.uniform(2, longest_gap))
        if clock() >= world.outcome.horizon:
            return
        yield


async def full_bus(world):
    async for _ in _now_and_then(world, 25):
        world.storage.room = 0
        await asyncio.sleep(world.rng.uniform(1, 10))
        world.storage.room = None


async def stepped_clock(world):
    async for _ in _now_and_then(world, 15):
        world.storage.clock_step = world.rng.choice([HOUR, -HOUR, 8 * DAY])
        world.outcome.faults["clock stepped"] += 1
        await asyncio.sleep(3)
        world.storage.clock_step = 0


async def concurrent_commands(world):
    async def retry_all(runner):
        with suppress(BusUnavailable, TimeoutError):
            async with asyncio.timeout(30):
                world.outcome.faults["retried by hand"] += (await runner.settle_failed(retry=True))[0]

    async for _ in _now_and_then(world, 10):
        # In tasks of their own, since a link that has crashed cancels whoever uses it.
        commands = [asyncio.create_task(retry_all(each)) for each in world.runners.values() for _ in range(3)]
        await asyncio.gather(*commands, return_exceptions=True)


async def wiped_while_down(world):
    await asyncio.sleep(world.rng.uniform(15, 30))
    await world.stop_all()
    await asyncio.sleep(3)
    world.storage.wipe()
    world.outcome.wiped_at = clock()
    await asyncio.sleep(3)
    world.up.set()
