import pytest

from tests.support.broker_tls import MUTUAL_TLS, USERNAME, ref
from tests.support.brokers import RedisFeed, RedisStreamFeed, failure_of, module_servers
from tests.support.sources import Recorder

servers = module_servers()
GROUP = "argo-events-cg"


@pytest.mark.parametrize("kind", [RedisFeed, RedisStreamFeed])
async def test_a_login_over_mutual_tls(servers, kind):
    feed, pki = kind(servers), servers.pki
    guarded = f"127.0.0.1:{feed.server.guarded}"
    source = feed.source(hostAddress=guarded, username=USERNAME, password=ref("password"), tls=MUTUAL_TLS)
    async with Recorder(pki.secrets).running(source) as bus:
        await feed.send_json(1)
        assert await bus.received(1) == [feed.shape(1)]
    assert (
        await failure_of(source, pki.wrong_password)
        == f"Redis at {guarded}: the user name or password is wrong or missing"
    )
    assert "its certificate is not trusted" in await failure_of(feed.source(hostAddress=f"rediss://{guarded}"))


async def test_channels_are_exact_and_a_body_that_is_not_text_still_arrives(servers):
    feed = RedisFeed(servers)
    async with Recorder().running(feed.source(channels=["t*", feed.name, feed.name], jsonBody=False)) as bus:
        await feed.send(b"\xff!", b"last")
        await bus.received(2)
    assert feed.bodies(bus) == ["\ufffd!", "last"]


async def test_several_streams_in_another_database(servers):
    feed = RedisStreamFeed(servers)
    async with Recorder().running(feed.source(streams=["a b", "c"], db=3, consumerGroup="ours")) as bus:
        with feed.client() as client, client.pipeline() as commands:
            commands.select(3).xadd("a b", {"x": b"\xff"}, "1-1").xadd("c", {"y": 2}, "1-1").execute()
        await bus.received(2)
    assert bus.ids == ["a%20b:1-1", "c:1-1"]
    assert [data["values"] for data in bus.data] == [{"x": "\ufffd"}, {"y": "2"}]


async def test_pending_entries_are_reclaimed_and_deleted_ones_counted(servers):
    feed = RedisStreamFeed(servers)
    with feed.client() as client:
        client.xgroup_create(feed.name, GROUP, mkstream=True)
        ids = await feed.send(*[b"%d" % number for number in range(30)])
        client.xreadgroup(GROUP, "argo-events-worker", {feed.name: ">"}, count=14)
        client.xreadgroup(GROUP, "long-dead", {feed.name: ">"}, count=14)
        client.xclaim(feed.name, GROUP, "long-dead", 0, ids[14:28], idle=120_000)
        client.xreadgroup(GROUP, "still-working", {feed.name: ">"}, count=1)
        client.xdel(feed.name, ids[0], ids[14])
        async with Recorder().running(feed.source()) as bus:
            await bus.received(27)
        assert client.xpending_range(feed.name, GROUP, "-", "+", 10)[0]["consumer"] == b"still-working"
    assert feed.bodies(bus) == [number for number in range(30) if number not in (0, 14, 28)]
    assert bus.reasons == ["deleted"] * 2


async def test_a_key_that_is_no_stream(servers):
    feed = RedisStreamFeed(servers)
    with feed.client() as client:
        client.set(feed.name, "text")
    assert "WRONGTYPE" in await failure_of(feed.source())
