from tests.support.broker_tls import ref
from tests.support.brokers import GenericFeed, failure_of, module_servers
from tests.support.sources import Recorder
from tests.support.waiting import eventually
from tocsin.sources import relay

servers = module_servers()


async def test_the_request_is_the_events_name_and_the_config(servers):
    feed = GenericFeed(servers)
    async with Recorder(name="orders").running(feed.source(config="a: b")):
        await eventually(lambda: b"\x0a\x06orders\x12\x04a: b" in feed.server.requests)


async def test_a_stream_that_ends_is_opened_again_and_a_garbled_reply_is_passed_over(servers):
    feed = GenericFeed(servers)
    async with Recorder().running(feed.source()) as bus:
        feed.server.feed(feed.name).put(b"\x12\x7f")
        feed.server.feed(feed.name).put(None)
        await feed.send_json(1)
        await bus.received(1)
    assert [str(failure) for failure in bus.failures] == [f"gRPC server at {feed.address}: it ended the stream"]
    assert bus.reasons == ["bad_message"]


async def test_the_server_is_made_to_wait_when_no_more_can_be_held(servers, monkeypatch):
    monkeypatch.setattr(relay, "MAX_HELD", 2)
    feed = GenericFeed(servers)
    async with Recorder().running(feed.source()) as bus:
        bus.bus_down = True
        await feed.send_json(*range(10))
        await eventually(lambda: bus.refused >= 3)
        bus.bus_down = False
        await bus.received(10)
    assert (feed.bodies(bus), bus.drops) == (list(range(10)), [])


async def test_a_token_over_tls(servers):
    feed, pki = GenericFeed(servers), servers.pki
    guarded = {"url": f"127.0.0.1:{feed.server.guarded}", "insecure": False, "authSecret": ref("password")}
    source = feed.source(**guarded, certSecret=ref("ca"))
    async with Recorder(pki.secrets).running(source) as bus:
        await feed.send_json(1)
        assert await bus.received(1) == [{"body": 1}]
    assert (await failure_of(source, pki.wrong_password)).endswith("failed with UNAUTHENTICATED")
    assert "its certificate is not trusted" in await failure_of(feed.source(**guarded), pki.secrets)
