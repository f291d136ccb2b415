import asyncio

import pytest

from tests.simulation import virtual_time
from tocsin.triggers.framework.deadlines import Deadlines


async def limited(deadlines, allowed, needed):
    """When it ended, and whether that was a time-out."""
    task = deadlines.begin(allowed)
    try:
        await asyncio.sleep(needed)
    except asyncio.CancelledError:
        if not deadlines.has_expired(task):
            raise
        return round(task.get_loop().time()), True
    finally:
        deadlines.end(task)
    return round(task.get_loop().time()), False


def test_each_task_ends_at_its_own_deadline_and_can_go_on():
    async def main():
        deadlines = Deadlines()
        cases = [(60, 100), (5, 100), (10, 3), (30, 100)]
        ends = await asyncio.gather(*(limited(deadlines, *case) for case in cases))
        again = [await limited(deadlines, 1, 5), await limited(deadlines, 10, 5)]
        return ends, again, asyncio.current_task().cancelling()

    ends = [(60, True), (5, True), (3, False), (30, True)]
    assert virtual_time.run(main()) == (ends, [(61, True), (66, False)], 0)


def test_a_cancellation_at_the_moment_of_the_deadline_is_not_swallowed():
    async def main():
        task = asyncio.create_task(limited(Deadlines(), 5, 100))
        await asyncio.sleep(0)
        asyncio.get_running_loop().call_later(5 - 0.00001, task.cancel)
        await task

    with pytest.raises(asyncio.CancelledError):
        virtual_time.run(main())
