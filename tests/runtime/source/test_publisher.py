from tests.support.in_process import open_bus, running, sensor
from tests.support.sources import entry
from tests.support.waiting import eventually
from tocsin.core.errors import BusUnavailable
from tocsin.runtime.source.publisher import EntryPublisher
from tocsin.runtime.telemetry.counters import EntryCounters


async def publisher_on(bus, counters):
    source = entry("calendar", interval="1h", filter={"expression": "v != 0"})
    publisher = EntryPublisher(bus, ("src", "a", "calendar"), source, counters, lambda: True)
    await publisher.publish({"v": 1}, event_id="first")
    return publisher


async def test_each_event_of_a_batch_has_its_own_outcome(where, endpoint):
    async with running(bus := open_bus(where), sensor(endpoint.trigger())):
        publisher = await publisher_on(bus, counters := EntryCounters())
        large = {"v": 1, "text": "x" * bus.max_payload}
        batch = [("b", {"v": 0}), ("c", {"v": 2}), ("d", large), ("first", {"v": 1}), ("e", {"v": 3})]
        outcomes = await publisher.publish_together(batch)
        await eventually(lambda: len(endpoint.calls) == 3)
    assert [outcome and outcome.reason for outcome in outcomes] == [None, None, "too_large", None, None]
    assert (counters.sent, counters.dropped) == (3, {"filtered": 1, "too_large": 1, "duplicate": 1})
    assert sorted(call.body["v"] for call in endpoint.calls) == [1, 2, 3]


async def test_an_event_of_a_batch_that_is_not_confirmed_is_sent_again(tmp_path, endpoint, monkeypatch):
    async def unconfirmed(events):
        return [BusUnavailable("the bus did not answer")] * len(events)

    async with running(bus := open_bus(tmp_path), sensor(endpoint.trigger())):
        publisher = await publisher_on(bus, counters := EntryCounters())
        monkeypatch.setattr(bus, "publish_together", unconfirmed)
        assert await publisher.publish_together([("b", {"v": 2}), ("c", {"v": 3})]) == [None, None]
        await eventually(lambda: len(endpoint.calls) == 3)
    assert (counters.sent, counters.send_failures) == (3, 0)
