"""A request leaves in the turn of the loop after its attempt starts, and other work may come between."""

import asyncio

import pytest

from tests.support.asking import asked
from tests.support.in_process import sensor
from tocsin.core.times import SECOND
from tocsin.resources.models.trigger import RateLimit
from tocsin.runtime.delivery.rate_gate import KeyGate, RateGate


class Clock:
    now = 1000 * SECOND

    def __call__(self):
        return self.now

    def work(self):
        self.now += SECOND // 4


@pytest.mark.parametrize("scope", ["key", "partition"])
async def test_the_next_slot_counts_from_when_a_busy_loop_let_the_request_go(tmp_path, endpoint, monkeypatch, scope):
    async def permit_just_before_other_work():
        asyncio.get_running_loop().call_soon(clock.work)

    clock, limit = Clock(), RateLimit.model_validate({"requestsPerUnit": 2})
    async with asked(tmp_path, sensor(endpoint.trigger())) as tocsin:
        journal = tocsin.process.sensors[0].leading().journal
        monkeypatch.setattr(journal, "permit", permit_just_before_other_work)
        if scope == "key":
            await (gate := KeyGate("call", limit, {}, journal, clock)).enter("k")
        else:
            await (gate := RateGate("call", limit, None, journal, clock)).enter(lambda: False)
        await asyncio.sleep(0)
        wait = gate.seconds_until_slot("k") if scope == "key" else (gate._next_slot(clock()) - clock()) / SECOND
    assert wait > 0.5
