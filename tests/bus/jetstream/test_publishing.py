"""An event is confirmed only if it is stored, though a cluster's leader may remember the ID of one that it lost."""

import json
from contextlib import ExitStack

import pytest

from tests.chaos.cluster import Cluster
from tests.chaos.faults import patiently
from tests.support.in_process import open_bus
from tests.support.waiting import eventually
from tocsin.bus.jetstream.publishing import Publication, outcomes_of, store_together
from tocsin.core.clock import wall_clock
from tocsin.core.errors import BusUnavailable
from tocsin.core.event import Event
from tocsin.core.waiting import alongside

# What 2.10 answers for an ID that it has only noted, and what later servers do.
ONLY_NOTED = [
    {"stream": "s", "seq": 0, "duplicate": True},
    {"error": {"code": 409, "err_code": 10158, "description": "duplicate message id is in process"}},
]


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize("answer", ONLY_NOTED)
async def test_an_id_that_was_only_noted_is_stored_once_under_another(nats_server, monkeypatch, answer, together):
    monkeypatch.setattr("tocsin.bus.jetstream.publishing._SETTLE_SECONDS", 0)
    stored, noted = {"old": b"old"}, {"lost", "lost twice", "lost twice 1", "never", "never 1", "never 2"}

    async def leader(message):
        if (name := message.headers["Nats-Msg-Id"]) in noted:
            return await message.respond(json.dumps(answer).encode())
        reply = {"stream": "s", "seq": 1, "duplicate": name in stored}
        stored.setdefault(name, message.data)
        return await message.respond(json.dumps(reply).encode())

    async def send(*names):
        if together:
            return await store_together(connection, ["fake"] * len(names), list(map(str.encode, names)), list(names))
        return await outcomes_of([Publication(connection, "fake", name.encode(), name) for name in names])

    bus = open_bus(nats_server)
    async with alongside(bus.maintain()):
        await eventually(lambda: not bus.trouble)
        await (connection := bus._connected()).client.subscribe("fake", cb=leader)
        *outcomes, never = await send("new", "old", "lost", "lost twice", "never")
        assert (outcomes, type(never)) == ([True, False, True, True], BusUnavailable)
        assert await send("lost", "lost twice") == [False, False]
    await bus.close()
    assert sorted(stored.values()) == [b"lost", b"lost twice", b"new", b"old"]


@pytest.mark.parametrize("with_ids", [True, False])
async def test_each_message_of_a_batch_has_its_own_outcome(nats_server, with_ids):
    """Whatever the order of the answers, and though one comes twice, or never."""
    stored, waiting = b'{"stream":"s", "seq":1}', []
    answers = {
        b"twice": [stored, b"{}"],
        b"silent": [],
        b"lines": [b'{"seq":\r\n1}'],
        b"odd": [b"{}"],
        b"new": [stored],
    }

    async def backwards(message):
        waiting.append(message)
        for each in reversed(waiting) if len(waiting) == len(answers) else ():
            for answer in answers[each.data]:
                await connection.client.publish(each.reply, answer)

    bus = open_bus(nats_server)
    await bus.connect()
    await (connection := bus._connected()).client.subscribe("fake", cb=backwards)
    subjects, ids = ["fake"] * len(answers) + ["nobody"], list("abcdef") if with_ids else None
    *outcomes, unheard = map(str, await store_together(connection, subjects, [*answers, b""], ids))
    assert outcomes == ["True", "the bus did not answer", "True", "something other than JetStream answered", "True"]
    assert "not serving" in unheard
    await bus.close()


async def test_an_event_that_a_cluster_refused_is_stored_when_it_is_sent_again(tmp_path):
    first, second = (Event(name, "src", "a", "test", wall_clock(), {}) for name in "12")
    with ExitStack() as stack:
        cluster = Cluster(tmp_path, False, 1 << 30)
        cluster.url = ",".join(stack.enter_context(server).url for server in cluster.servers)
        bus = open_bus(cluster)
        async with alongside(bus.maintain()):
            await eventually(lambda: not bus.trouble, "the cluster to form", 120)
            config = (await patiently(bus.events.info))["config"]
            await patiently(lambda: bus.events.configure("UPDATE", config | {"discard": "new", "max_msgs": 1}))
            await patiently(lambda: bus.publish(first))
            with pytest.raises(BusUnavailable):
                await bus.publish(second)
            await patiently(lambda: bus.events.configure("UPDATE", config))
            await patiently(lambda: bus.publish(second))
            assert (await patiently(bus.events.bounds)).count == 2
            # A 2.9 cluster is never asked to drop a repeat, which would put its servers out of step.
            assert await patiently(lambda: bus.publish(second)) == bus._connected().is_before_2_10
        await bus.close()
