"""Firings follow a renamed trigger, a discarding edit is reported, and a new Sensor starts where it is told to."""

import pytest

from tests.support.asking import asked
from tests.support.in_process import open_bus, publish, running, sensor, status_of, stop
from tests.support.tocsin import dependencies
from tests.support.waiting import eventually
from tocsin.core.times import format_time
from tocsin.runtime.delivery.selection import Selection


async def test_pending_and_kept_firings_follow_renames_with_their_ids(where, endpoint):
    def named(name, trigger, retry, old=("", "")):
        triggers = [endpoint.trigger(trigger, name, name, renamedFrom=old[1], retryStrategy=retry | {"stopOn": [400]})]
        return sensor(*triggers, dependencies=[dependencies("a")[0] | {"name": name, "renamedFrom": old[0]}])

    endpoint.answer = lambda call: call.body
    async with running(open_bus(where), named("a", "old", {"steps": 1000, "duration": "200ms"})) as process:
        for status in (400, 500):
            await publish(process, status)
        await eventually(lambda: status_of(process).failed == 1 and len({call.id for call in endpoint.calls}) == 2)
        await stop(process)
    endpoint.answer = lambda call: 200
    async with running(open_bus(where), named("x", "new", {"steps": 1000}, ("a", "old"))) as process:
        await eventually(lambda: endpoint.to("/new"))
        await stop(process)
    async with running(open_bus(where), named("x", "new", {"steps": 1000})) as process:
        assert await process.sensors[0].settle_failed(Selection(trigger="new"), retry=True) == (1, True)
        await eventually(lambda: len(endpoint.to("/new")) == 2)
    before, after = ({(call.id, call.body) for call in endpoint.to(path)} for path in ("/old", "/new"))
    assert before == after


async def test_a_discarding_edit_is_reported_across_a_restart(tmp_path, endpoint):
    def joining(name):
        return sensor(endpoint.trigger(name, "a && b"), dependencies=dependencies("a", "b", key="data"))

    async with running(open_bus(tmp_path), joining("old")) as process:
        await publish(process, "k")
        await eventually(lambda: status_of(process).keys)
        await stop(process)
    for _ in range(2):
        async with running(open_bus(tmp_path), joining("new")) as process:
            (warning,) = status_of(process).warnings
            assert warning.reason == "StateDiscarded"
            assert warning.message.endswith("an edit discarded the state of trigger/old in 1 key")


@pytest.mark.parametrize(
    ("start", "read"),
    [("now", [3]), ("earliest", [1, 2, 3]), ("1h", [1, 2, 3]), ("second", [2, 3]), ("2200-01-01T00:00:00Z", [3])],
)
async def test_start_from(where, endpoint, start, read):
    async with running(open_bus(where), sensor(endpoint.trigger("other"), name="other")) as process:
        for number in (1, 2):
            await publish(process, number)
        second = format_time((await process.bus.events.bounds()).last_arrival)
    late = sensor(endpoint.trigger(atLeastOnce=True), startFrom=second if start == "second" else start)
    async with running(open_bus(where), late) as process:
        await publish(process, 3)
        await eventually(lambda: 3 in [call.body for call in endpoint.to("/call")])
    assert [call.body for call in endpoint.to("/call")] == read


async def test_a_rename_onto_a_trigger_with_suspended_firings_of_its_own_loses_neither(tmp_path, endpoint):
    async with asked(tmp_path, sensor(*(endpoint.trigger(name, suspend=True) for name in "xy"))) as tocsin:
        for number in range(5):
            await publish(tocsin.process, number)
        await tocsin.until(pending=10)
    async with asked(tmp_path, sensor(endpoint.trigger("y", renamedFrom="x"))) as tocsin:
        await tocsin.until(pending=0)
        await tocsin.process.sensors[0].settle_failed(retry=True)
        await tocsin.until(pending=0)
    assert len({call.id for call in endpoint.to("/y")}) == len(endpoint.calls) == 10
