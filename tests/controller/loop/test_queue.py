import asyncio

import pytest

from tests.support.waiting import eventually
from tocsin.controller.loop.queue import Done, WorkQueue
from tocsin.controller.names import Key

A, B = Key("Sensor", "n", "a"), Key("Sensor", "n", "b")


class Passes:
    """Each pass over A waits for the outcome that the test gives it. B's end at once."""

    def __init__(self):
        self.started, self.outcomes = [], asyncio.Queue()
        self.queue = WorkQueue(self._work)

    async def _work(self, key):
        self.started.append(key)
        outcome = await self.outcomes.get() if key == A else Done(None)
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def over_a(self):
        """How many have started, once everything queued so far has had its turn."""
        for _ in range(2):
            count = self.started.count(B)
            self.queue.add(B)
            await eventually(lambda count=count: self.started.count(B) > count)
        return self.started.count(A)


@pytest.fixture
async def passes():
    passes = Passes()
    task = asyncio.create_task(passes.queue.run(workers=3))
    yield passes
    task.cancel()


async def test_many_changes_during_a_pass_give_one_more_and_never_two_at_once(passes):
    passes.queue.add(A)
    passes.queue.add(A)
    assert await passes.over_a() == 1
    passes.queue.add(A)
    passes.queue.add(A)
    assert await passes.over_a() == 1
    for _ in range(5):
        passes.outcomes.put_nowait(Done(3600))
    assert await passes.over_a() == 2


async def test_news_of_what_a_pass_already_saw_gives_no_pass(passes):
    passes.queue.add(A, "v1")
    await passes.over_a()
    passes.queue.add(A, "v2")
    passes.outcomes.put_nowait(Done(3600, frozenset({"v1", "v2"})))
    assert await passes.over_a() == 1
    passes.queue.add(A, "v3")
    assert await passes.over_a() == 2


@pytest.mark.parametrize(
    "outcome", [Done(0.01), KeyError("a bug"), Done(3600, back_off=True)], ids=["resync", "retry", "back off"]
)
async def test_a_key_comes_round_again_by_itself(passes, outcome):
    passes.outcomes.put_nowait(outcome)
    passes.queue.add(A)
    await eventually(lambda: passes.started == [A, A])


async def test_backing_off_doubles_the_wait_until_a_pass_goes_well(passes):
    waits = []
    for back_off in [True] * 9 + [False, True]:
        passes.outcomes.put_nowait(Done(20, back_off=back_off))
        waits.append((await passes.queue._attempt(A)).again)
    assert waits == [0.5, 1, 2, 4, 8, 16, 32, 60, 60, 20, 0.5]
