from datetime import UTC, datetime

import pamqp.encode

from tests.support.broker_tls import BASIC_AUTH, MUTUAL_TLS, ref
from tests.support.brokers import AmqpFeed, failure_of, module_servers
from tests.support.sources import Recorder
from tests.support.waiting import eventually

servers = module_servers()


async def test_every_property_is_passed_on_from_argos_default_queue(servers):
    feed = AmqpFeed(servers)
    async with Recorder().running(feed.source(queueDeclare=None, consume=None)) as bus:
        texts = {"content_type": "a", "content_encoding": "b", "correlation_id": "c", "reply_to": "d", "type": "e"}
        sent = datetime(2026, 1, 2, 3, 4, 5, tzinfo=UTC)
        await feed.send(b"1", **texts, app_id="f", priority=4, expiration=60, timestamp=sent)
        (data,) = await bus.received(1)
    texts = {
        "contentType": "a",
        "contentEncoding": "b",
        "correlationId": "c",
        "replyTo": "d",
        "type": "e",
        "appId": "f",
    }
    assert data == feed.shape(1) | texts | {
        "priority": 4,
        "expiration": "60000",
        "timestamp": "2026-01-02 03:04:05 +0000 UTC",
    }


async def test_properties_that_the_client_cannot_decode_do_not_block_the_queue(servers, monkeypatch):
    feed = AmqpFeed(servers)
    text = pamqp.encode.METHODS["shortstr"]
    monkeypatch.setitem(pamqp.encode.METHODS, "shortstr", lambda value: b"\x02\xff!" if value == "id" else text(value))
    monkeypatch.setitem(pamqp.encode.METHODS, "timestamp", lambda _: (1_767_323_045 * 10**9).to_bytes(8))
    async with Recorder().running(feed.source()) as bus:
        await feed.send(b"1", correlation_id="id", timestamp=datetime.now(UTC))
        assert await bus.received(1, 10) == [feed.shape(1) | {"correlationId": "\ufffd!"}]


async def test_a_bad_message_goes_to_the_dead_letter_exchange(servers):
    feed = AmqpFeed(servers)
    arguments = f"x-queue-type: quorum\r\nx-dead-letter-exchange: ''\r\nx-dead-letter-routing-key: {feed.name}-dead"
    async with feed.channel() as channel:
        dead = await channel.declare_queue(f"{feed.name}-dead", durable=True)
        async with Recorder().running(
            feed.source(queueDeclare={"name": feed.name, "durable": True, "arguments": arguments})
        ):
            await feed.send(b"not JSON")
            assert (await eventually(lambda: dead.get(fail=False))).body == b"not JSON"


async def test_a_deleted_queue_is_noticed_and_declared_again(servers):
    feed = AmqpFeed(servers)
    async with Recorder().running(feed.source()) as bus:
        async with feed.channel() as channel:
            await channel.queue_delete(feed.name)
        await eventually(lambda: bus.failures)
        await bus.ready()
        await feed.send_json(1)
        await bus.received(1)
    assert f"queue {feed.name} was deleted" in str(bus.failures[0])


async def test_a_queue_is_read_with_no_exchange(servers):
    feed, bus = AmqpFeed(servers), Recorder()
    async with bus.running(feed.source()):
        pass
    await feed.send_json(1)
    async with bus.running(feed.source(exchangeName="", exchangeType="", routingKey="")):
        assert await bus.received(1) == [feed.shape(1)]


async def test_a_login_over_mutual_tls_with_the_url_in_a_secret(servers):
    feed = AmqpFeed(servers)
    source = feed.source(url="", urlSecret=ref("url"), auth=BASIC_AUTH, tls=MUTUAL_TLS)
    url = {"login/url": f"amqp://someone:else@127.0.0.1:{feed.server.guarded}/"}
    async with Recorder(servers.pki.secrets | url).running(source) as bus:
        await feed.send_json(1)
        assert await bus.received(1) == [feed.shape(1)]
    assert "the user name or password was refused" in await failure_of(source, servers.pki.wrong_password | url)
    assert "urlSecret: the address must start with" in await failure_of(
        source, {"login/url": "http://a:not-the-password@b"}
    )


async def test_what_goes_wrong_is_named(servers):
    feed = AmqpFeed(servers)
    async with Recorder().running(feed.source(consume={"exclusive": True, "consumerTag": "mine"})):
        for changes, cause in [
            ({}, "in exclusive use"),
            ({"exchangeType": "fanout"}, "inequivalent arg 'type'"),
            ({"exchangeType": "nonsense"}, "exchange type 'nonsense'"),
            ({"url": f"{feed.url}/elsewhere"}, "the virtual host does not exist"),
            ({"url": f"amqps://127.0.0.1:{feed.server.guarded}"}, "its certificate is not trusted"),
        ]:
            assert cause in await failure_of(feed.source(**changes))
