"""What every source that reads from a server promises, checked against that server.

The sources that are themselves a server have their suite in http/services/.
"""

import asyncio
import base64
import subprocess
import sys
import time
from contextlib import AsyncExitStack

import psutil
import pytest

from tests.support.broker_servers import freeze
from tests.support.brokers import FEEDS, module_servers
from tests.support.cloud.feeds import CLOUD_FEEDS
from tests.support.kafka import brief_sessions  # noqa: F401
from tests.support.kube import KubeCluster
from tests.support.resource_feed import ResourceFeed
from tests.support.sources import Recorder
from tests.support.waiting import eventually
from tocsin.core.errors import BusUnavailable, TocsinError
from tocsin.resources.loading.data_paths import DATA_FIELDS

servers = module_servers()


KINDS = FEEDS | CLOUD_FEEDS | {"resource": ResourceFeed}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with KubeCluster(tmp_path_factory.mktemp("kube")) as cluster:
        yield cluster


@pytest.fixture(params=KINDS)
def unprepared(request, servers, monkeypatch, no_ambient_cluster):
    if request.param != "resource":
        feed = KINDS[request.param](servers)
        for name, value in feed.environment.items():
            monkeypatch.setenv(name, value)
        return feed
    cluster = request.getfixturevalue("cluster")
    monkeypatch.setenv("KUBECONFIG", str(cluster.kubeconfig))
    return ResourceFeed(cluster)


@pytest.fixture
async def feed(unprepared):
    return await unprepared.prepare()


def only(test):
    return pytest.mark.parametrize("unprepared", [name for name, kind in KINDS.items() if test(kind)], indirect=True)


with_bodies = only(lambda kind: kind.has_body)


async def test_an_event_has_the_documented_shape(feed):
    body = {"text": "café ✓", "big": 2**60, "list": [1.5, None]}
    async with Recorder().running(feed.source(metadata={"team": "a"})) as bus:
        await feed.send_json(body)
        assert await bus.received(1) == [{**feed.shape(body), "metadata": {"team": "a"}}]
    assert (bus.failures, bus.drops) == ([], [])
    if fields := DATA_FIELDS.get(feed.kind):
        assert feed.shape(body).keys() <= set(fields.split()), "validate would warn of a path that can match"


@with_bodies
async def test_without_json_body_the_body_is_as_argo_gives_it(feed):
    async with Recorder().running(feed.source(jsonBody=False)) as bus:
        await feed.send("plain ✓".encode())
        expected = "plain ✓" if feed.kind == "redis" else base64.b64encode("plain ✓".encode()).decode()
        assert await bus.received(1) == [feed.shape(expected)]


async def test_more_messages_than_a_batch_arrive_once_and_in_order(feed):
    async with Recorder().running(feed.source()) as bus:
        count = {"sqs": 25, "resource": 25, "azureQueueStorage": 40, "azureServiceBus": 70}.get(feed.kind, 600)
        await feed.send_json(*range(count))
        await bus.received(count)
        await feed.settled()
    assert feed.bodies(bus) == list(range(count))
    assert (bus.duplicates, bus.failures) == ([], [])


async def test_messages_are_held_until_the_bus_is_back(feed):
    async with Recorder().running(feed.source()) as bus:
        bus.bus_down = True
        await feed.send_json(1, 2, 3)
        await eventually(lambda: bus.refused >= 3)
        assert await feed.unacknowledged() in (3, None)
        assert "until the bus is back" in bus.warning
        bus.bus_down = False
        await bus.received(3)
        await feed.settled()
    assert feed.bodies(bus) == [1, 2, 3]
    assert (bus.warning, bus.failures, bus.drops) == ("", [], [])


@only(lambda kind: kind.keeps)
async def test_nothing_is_acknowledged_before_the_bus_has_it_nor_lost_while_the_source_is_away(feed, request):
    bus, source = Recorder(), feed.source()
    async with bus.running(source):
        await feed.send_json(1)
        await bus.received(1)
        await feed.settled()
        await eventually(lambda: feed.has_saved_all(bus))
        bus.bus_down = True
        await feed.send_json(2, 3)
        await eventually(lambda: bus.refused >= 3)
    await feed.send_json(4)
    bus.bus_down = False
    async with bus.running(source):
        await bus.received(4)
        await feed.settled()
    # A storage queue promises no order, and messages that are given back return in any.
    arranged = sorted if request.node.callspec.id == "azureQueueStorage" else list
    assert arranged(feed.bodies(bus)) == [1, 2, 3, 4]
    assert (bus.duplicates, bus.drops) == ([], [])


@only(lambda kind: kind.has_ids)
async def test_a_message_that_comes_again_is_a_duplicate(feed, monkeypatch):
    # On a busy machine a stop may run out of time to give the message back, and it then returns by itself.
    for queue in ("sqs", "azure_queue_storage"):
        monkeypatch.setattr(f"tocsin.sources.cloud.{queue}.VISIBILITY", 30)
    bus, source = Recorder(), feed.source()
    publish = bus.publish

    async def store_but_never_confirm(*args, **kwargs):
        await publish(*args, **kwargs)
        await asyncio.Event().wait()

    bus.publish = store_but_never_confirm
    async with bus.running(source):
        await feed.send_json(1)
        await bus.received(1)
    bus.publish = publish
    async with bus.running(source):
        await eventually(lambda: bus.duplicates)
    assert feed.bodies(bus) == [1]


@only(lambda kind: kind.kind in ("mqtt", "amqp"))
@pytest.mark.parametrize("expression", ["data.body.order", "body.order"])
async def test_an_id_in_the_message_makes_a_redelivery_a_duplicate(feed, expression):
    async with Recorder().running(feed.source(id=expression)) as bus:
        await feed.send_json({"order": 7}, {"order": 7}, {"order": "b"}, {}, {"order": ""}, {"order": ""})
        await bus.received(5)
    assert (bus.ids[:2], len(bus.duplicates), bus.drops) == (["7", "b"], 1, [])
    assert "stored under a random ID" in bus.warning


@with_bodies
async def test_json_with_half_an_emoji_is_read(feed):
    async with Recorder().running(feed.source()) as bus:
        await feed.send(rb'["cut \ud83d", 1e400]')
        await bus.received(1)
    assert feed.bodies(bus) == [["cut \ufffd", sys.float_info.max]]


async def test_a_publish_that_is_repeated_out_of_doubt_is_a_duplicate(feed):
    bus = Recorder()
    publish = bus.publish

    async def lose_the_first_confirmation(*args, **kwargs):
        bus.publish = publish
        await publish(*args, **kwargs)
        raise BusUnavailable("no answer")

    bus.publish = lose_the_first_confirmation
    async with bus.running(feed.source()):
        await feed.send_json(1)
        await eventually(lambda: bus.duplicates)
    assert feed.bodies(bus) == [1]


@only(lambda kind: not kind.keeps)
async def test_what_a_stop_loses_is_counted(feed, monkeypatch):
    monkeypatch.setattr("tocsin.clients.broker.FAREWELL", 0.3)
    async with Recorder().running(feed.source()) as bus:
        bus.bus_down = True
        await feed.send_json(1, 2)
        await eventually(lambda: bus.refused >= 3)
    assert bus.reasons == ["stopped"] * 2


@with_bodies
async def test_a_bad_message_is_counted_and_passed_over(feed):
    async with Recorder().running(feed.source()) as bus:
        await feed.send(b"private words", b"\xef\xbb\xbf[1]\r\n")
        await bus.received(1)
        await feed.settled()
    assert feed.bodies(bus) == [[1]]
    assert bus.drops == [("bad_message", "a message was passed over: its body is not JSON, and jsonBody is set")]
    assert bus.failures == []


async def test_a_message_that_the_bus_can_never_take_is_passed_over(feed):
    async with Recorder().running(feed.source()) as bus:
        bus.rejects = lambda data: "enormous" in str(data)
        await feed.send_json("enormous", "small")
        await bus.received(1)
        await feed.settled()
    assert (feed.bodies(bus), bus.failures) == (["small"], [])


async def test_it_says_why_while_the_server_is_away_and_then_reconnects(feed):
    async with Recorder().running(feed.source()) as bus:
        await asyncio.to_thread(feed.server.stop)
        try:
            cause = {"sqs": "EndpointConnectionError", "generic": "unreachable", "pubSub": "unavailable"}.get(
                feed.kind, "connection refused"
            )
            await eventually(
                lambda: bus.failures and cause.lower() in str(bus.failures[-1]).lower(), f"a failure with {cause!r}"
            )
        finally:
            await asyncio.to_thread(feed.server.start)
        await bus.ready()
        await feed.send_json("after")
        await bus.received(1)
    assert feed.bodies(bus) == ["after"]
    assert all(isinstance(failure, TocsinError) for failure in bus.failures)
    assert (feed.name if feed.kind == "sqs" else feed.address) in str(bus.failures[0])


async def test_it_stops_leaving_no_task_and_no_connection(feed):
    def connections():
        return [one for one in psutil.Process().net_connections() if one.raddr and one.raddr.port == feed.server.port]

    tasks, before = asyncio.all_tasks(), connections()
    async with Recorder().running(feed.source()) as bus:
        assert asyncio.all_tasks() != tasks
    await eventually(lambda: asyncio.all_tasks() == tasks, "its tasks to end", 10)
    if hasattr(feed.server, "port"):
        await eventually(lambda: all(one in before for one in connections()), "its connections to close", 10)
    assert bus.failures == []


async def test_a_stop_is_heard_at_any_step_of_connecting(feed, monkeypatch):
    monkeypatch.setattr("tocsin.clients.broker._CANCEL_AGAIN_AFTER", 0.1)
    for steps in range(3, 18):
        bus = Recorder()
        running = asyncio.create_task(feed.source().run(bus.context))
        for _ in range(steps):
            await asyncio.sleep(0)
            # Lets the server answer, so that the stop meets a wait that is just ending: clients swallow such a one.
            time.sleep(0.001)
        running.cancel()
        await asyncio.wait([running], timeout=15)
        assert running.cancelled(), f"after {steps} steps"


async def test_a_server_that_falls_silent_is_noticed(servers):
    # All at once, since each takes a while. gRPC's servers allow a ping only every five minutes,
    # and the resource source is tested with a shorter watch in test_resource.py.
    feeds = [await kind(servers).prepare() for name, kind in FEEDS.items() if name != "generic"]
    feeds = [feed for feed in feeds if hasattr(feed.server, "port")]
    async with AsyncExitStack() as stack:
        buses = [await stack.enter_async_context(Recorder().running(feed.source())) for feed in feeds]
        for server in {feed.server for feed in feeds}:
            stack.callback(freeze(server))
        for feed, bus in zip(feeds, buses, strict=True):
            await eventually(lambda bus=bus: bus.failures, f"{feed.kind} to notice", 120)
            assert isinstance(bus.failures[0], TocsinError)


CLIENTS = {
    "nats": "nats",
    "kafka": "aiokafka",
    "mqtt": "aiomqtt",
    "amqp": "aio_pika",
    "redis": "redis",
    "sqs": "aiobotocore",
    "generic": "grpc",
}


@pytest.mark.parametrize("kind", CLIENTS)
def test_loading_one_connector_loads_no_other_client(kind):
    script = f"""
import sys, typing
import tocsin.triggers.registry
from tocsin.resources.loading.shape import alternatives
from tocsin.sources.registry import Sources
loaded = lambda: print(*sorted(set(sys.modules) & {{*{list(CLIENTS.values())}, "fastavro", "botocore"}}))
loaded()
alternatives(typing.get_args(Sources.model_fields[{kind!r}].annotation)[1])[0].model_construct().load_client()
loaded()
"""
    at_import, at_load = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert at_import == ""
    assert at_load == {"nats": "", "sqs": "aiobotocore botocore"}.get(kind, CLIENTS[kind])
