import pytest

from tests.support.in_process import open_bus, publish, running, sensor
from tests.support.waiting import eventually


@pytest.mark.parametrize("pooled", [False, True])
async def test_a_wildcard_reads_the_bus_keeps_time_and_leaves_its_own_events_alone(where, endpoint, pooled):
    dependencies = [{"name": "a", "eventSourceName": "*", "eventName": "push-*"}]
    rules = [{"name": "r", "from": ["a"], "steps": [{"window": {"size": "200ms", "aggregate": {"n": "count()"}}}]}]
    echo = {"template": {"name": "echo", "conditions": "a", "emit": {"eventName": "push-own", "payloadFrom": "a"}}}
    triggers = [endpoint.trigger(), endpoint.trigger("closed", "r", "r"), echo]
    async with running(
        open_bus(where), sensor(*triggers, dependencies=dependencies, rules=rules), pooled=pooled
    ) as process:
        for name in ("push-web", "tag-web", "push-a.b", "other"):
            await publish(process, name, name, event_id="same")
        await eventually(lambda: process.sensors[0].parts.targets["echo"].counters.succeeded == 2)
        # A window closes only once the stream's newest matching event is known to have been read.
        await eventually(lambda: endpoint.to("/closed") and not process.sensors[0].view.timer_count)
    assert sorted(call.body for call in endpoint.to("/call")) == ["push-a.b", "push-web"]
