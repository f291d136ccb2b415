import asyncio

import aiomqtt
from aiohttp import web
from aiohttp.test_utils import TestServer
from paho.mqtt.client import Client as PahoClient

from tests.support.broker_tls import BASIC_AUTH, MUTUAL_TLS
from tests.support.brokers import MqttFeed, failure_of, module_servers
from tests.support.sources import Recorder
from tests.support.waiting import eventually
from tocsin.sources import relay
from tocsin.sources.brokers.mqtt import paho_of

servers = module_servers()


async def test_a_retained_message_comes_once_and_not_at_each_reconnection(servers):
    feed, bus = MqttFeed(servers), Recorder()
    await feed.send(b"1", retain=True)
    async with bus.running(feed.source()):
        await feed.send_json(2)
        await bus.received(2)
    async with bus.running(feed.source()):
        await feed.send_json(3)
        await bus.received(3)
    assert feed.bodies(bus) == [1, 2, 3]


async def test_it_subscribes_again_when_the_broker_has_lost_the_session(servers):
    feed = MqttFeed(servers)
    async with Recorder().running(feed.source()) as bus:
        feed.server.stop()
        (feed.server.folder / "mosquitto.db").unlink()
        feed.server.start()
        await eventually(lambda: bus.failures)
        await bus.ready()
        await feed.send_json(1)
        assert await bus.received(1) == [feed.shape(1)]


async def test_an_edited_topic_replaces_the_old_subscription(servers):
    feed, bus = MqttFeed(servers), Recorder()
    async with bus.running(feed.source(topic=f"{feed.name}/a")):
        pass
    async with bus.running(feed.source(topic=f"{feed.name}/b")):
        await feed.send(b"1", last="a")
        await feed.send(b"2", last="b")
        await bus.received(1)
    assert feed.bodies(bus) == [2]


async def test_what_cannot_be_held_is_dropped_at_qos_0_and_left_with_the_broker_above(servers, monkeypatch):
    monkeypatch.setattr(relay, "MAX_HELD", 2)
    feed = MqttFeed(servers)
    async with Recorder().running(feed.source()) as bus:
        bus.bus_down = True
        await feed.send(b"-1", b"-2", b"-3", qos=0)
        await eventually(lambda: bus.drops)
        await feed.send(b"1", b"2", b"3", qos=2)
        await eventually(lambda: "the connection ended" in bus.warning)
        monkeypatch.undo()
        bus.bus_down = False
        await bus.received(5)
    assert (feed.bodies(bus), bus.reasons) == ([-1, -2, 1, 2, 3], ["overflow"])
    assert "more than we can hold" in str(bus.failures[0])


async def test_a_client_that_takes_the_session_is_suspected(servers):
    feed = MqttFeed(servers)
    async with (
        Recorder().running(feed.source()) as bus,
        aiomqtt.Client("127.0.0.1", feed.server.port, identifier=feed.name),
    ):
        await eventually(lambda: bus.failures)
    assert "same clientId" in str(bus.failures[0])


async def test_a_stop_while_connecting_leaves_no_connection(servers):
    feed, bus = MqttFeed(servers), Recorder()
    async with bus.running(feed.source(), wait=False):
        # Just long enough for the thread that connects to start.
        for _ in range(5):
            await asyncio.sleep(0)
    await eventually(lambda: f"{feed.name} disconnected" in feed.server.log.read_text(), "a disconnection", 10)


async def test_websockets(servers):
    feed = MqttFeed(servers)

    # Mosquitto's own listener for them cannot be kept to loopback in every build.
    async def bridge(request):
        socket = web.WebSocketResponse(protocols=["mqtt"])
        await socket.prepare(request)
        reader, writer = await asyncio.open_connection("127.0.0.1", feed.server.port)

        async def downstream():
            while chunk := await reader.read(4096):
                await socket.send_bytes(chunk)

        sending = asyncio.create_task(downstream())
        try:
            async for frame in socket:
                writer.write(frame.data)
        finally:
            sending.cancel()
            writer.close()
        return socket

    app = web.Application()
    app.router.add_get("/mqtt", bridge)
    async with (
        TestServer(app) as server,
        Recorder().running(feed.source(url=f"ws://127.0.0.1:{server.port}/mqtt")) as bus,
    ):
        await feed.send_json(1)
        assert await bus.received(1) == [feed.shape(1)]


async def test_a_login_over_mutual_tls(servers):
    feed, pki = MqttFeed(servers), servers.pki
    guarded = {"url": f"tcp://127.0.0.1:{feed.server.guarded}", "auth": BASIC_AUTH, "tls": MUTUAL_TLS}
    async with Recorder(pki.secrets).running(feed.source(**guarded)) as bus:
        await feed.send_json(1)
        assert await bus.received(1) == [feed.shape(1)]
    assert "refused the connection (not authorized)" in await failure_of(feed.source(**guarded), pki.wrong_password)
    assert "certificate is not trusted" in await failure_of(feed.source(url=f"ssl://127.0.0.1:{feed.server.guarded}"))


async def test_the_private_client_inside_aiomqtt_is_still_there():
    paho = paho_of(aiomqtt.Client("127.0.0.1"))
    assert isinstance(paho, PahoClient)
    assert callable(paho.on_connect)
