import asyncio

import pytest

from tocsin.core.waiting import Flag, alongside, in_turns, wait_for_event


async def fail():
    raise KeyError("first")


async def test_the_end_of_the_block_ends_what_ran_alongside():
    async with alongside(asyncio.sleep(60)) as spawn:
        later = spawn(asyncio.sleep(60))
        await asyncio.sleep(0)
    assert later.cancelled()
    assert asyncio.all_tasks() == {asyncio.current_task()}


@pytest.mark.parametrize("in_block", [True, False])
async def test_a_failure_ends_all_and_is_raised_as_it_is(in_block):
    async def work():
        async with alongside(asyncio.sleep(60), asyncio.sleep(60) if in_block else fail()):
            await asyncio.sleep(0)
            await (fail() if in_block else asyncio.sleep(60))

    with pytest.raises(KeyError, match="first"):
        await work()
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_flag_wakes_those_who_still_wait():
    flag = Flag()
    waiting = asyncio.gather(flag.wait(), flag.wait())
    assert not await wait_for_event(flag, 0.001)
    flag.set()
    flag.clear()
    assert await waiting == [True, True]


async def test_others_run_between_turns(monkeypatch):
    monkeypatch.setattr("tocsin.core.waiting._TURN_SECONDS", -1)
    seen = []
    async for item in in_turns(range(3)):
        seen.append(item)
        asyncio.get_running_loop().call_soon(seen.append, "other")
    assert seen == [0, "other", 1, "other", 2]
