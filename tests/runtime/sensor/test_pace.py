"""When a leader decides more, and when it leaves the CPU to its actions."""

import asyncio

import pytest

from tests.support.asking import asked
from tests.support.in_process import open_bus, running, sensor, status_of
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.core.event import Event
from tocsin.runtime.reading import feed
from tocsin.runtime.sensor.leader import Leader
from tocsin.runtime.sensor.pace import Pace

EVENTS = 200


@pytest.fixture
def pauses(monkeypatch):
    """How many firings ended in each. Here ten ready firings are enough, and events are decided one at a time."""
    found, pause = [], Pace._pause

    async def noting(self, commit):
        before = len(self._dispatcher.pending)
        await pause(self, commit)
        found.append(before - len(self._dispatcher.pending))

    for name, value in {"_ENOUGH_READY": 10, "_ENDS_IN_A_PAUSE": 1, "_PAUSE_SECONDS": 0.05}.items():
        monkeypatch.setattr(f"tocsin.runtime.sensor.pace.{name}", value)
    monkeypatch.setattr("tocsin.runtime.sensor.leader._SLICE", 0)
    monkeypatch.setattr(Pace, "_pause", noting)
    return found


async def flood(bus, count=EVENTS):
    await bus.publish_together([Event(str(n), "src", "a", "webhook", 1, n) for n in range(count)])


@pytest.mark.parametrize("delivery", [{"atLeastOnce": True}, {"atLeastOnce": False}], ids=str)
async def test_actions_go_on_in_a_pause_even_those_that_wait_for_the_journal(tmp_path, endpoint, pauses, delivery):
    async def slowly(call):
        await asyncio.sleep(0.002)
        return 200

    endpoint.answer = slowly
    async with asked(tmp_path, sensor(endpoint.trigger(concurrency=1, **delivery))) as tocsin:
        await flood(tocsin.process.bus)
        await tocsin.until(fired=EVENTS, pending=0)
    assert [call.body for call in endpoint.calls] == list(range(EVENTS))
    assert max(pauses) > 1


async def test_a_receiver_that_is_stuck_does_not_stop_the_reading(tmp_path, endpoint, pauses):
    endpoint.answer = lambda call: asyncio.Event().wait()
    async with asked(tmp_path, sensor(endpoint.trigger(concurrency=1))) as tocsin:
        await flood(tocsin.process.bus)
        await tocsin.until(fired=EVENTS, pending=EVENTS)
        await eventually(lambda: pauses)
    assert not any(pauses)


@pytest.mark.parametrize("case", ["another trigger is idle", "it supersedes"])
async def test_it_never_pauses_while_a_new_firing_could_make_a_difference(tmp_path, endpoint, pauses, case):
    endpoint.answer = lambda call: asyncio.Event().wait()
    triggers = [endpoint.trigger(concurrency=1, supersede=case == "it supersedes")]
    if case == "another trigger is idle":
        triggers.append(endpoint.trigger("page", "b", "b"))
    spec = {"dependencies": dependencies("a", "b", key="data")[: len(triggers)]}
    async with asked(tmp_path, sensor(*triggers, **spec)) as tocsin:
        await flood(tocsin.process.bus)
        await tocsin.until(fired=EVENTS, pending=EVENTS)
        await tocsin.journalled()
    assert not pauses


async def test_a_new_sensors_lag_is_known_as_soon_as_it_has_a_reader(tmp_path, endpoint, monkeypatch):
    async def open_late(self):
        await eventually(lambda: self._backlog_is_a_guess)
        return await open_reader(self)

    open_reader = feed.Feed._open
    monkeypatch.setattr(feed.Feed, "_open", open_late)
    monkeypatch.setattr(feed, "_PROBE_EVERY", 10**12)
    monkeypatch.setattr(Leader, "_run_engine", lambda *_: False)
    async with running(open_bus(tmp_path), wait=False) as empty:
        await eventually(lambda: not empty.bus.trouble)
        await flood(empty.bus, 3000)
    async with running(open_bus(tmp_path), sensor(endpoint.trigger(), startFrom="earliest")) as process:
        await eventually(lambda: status_of(process).lag == 3000)
