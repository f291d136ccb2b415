import base64
import json
import os

import nkeys
import pytest

from tests.support.broker_servers import guarded_nats
from tests.support.broker_tls import BASIC_AUTH, MUTUAL_TLS, PASSWORD, USERNAME, ref
from tests.support.brokers import JetStreamFeed, NatsFeed, entry, failure_of, module_servers
from tests.support.ports import free_port
from tests.support.sources import Recorder
from tests.support.waiting import eventually
from tocsin.sources import relay

servers = module_servers()
TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@pytest.mark.parametrize("kind", [NatsFeed, JetStreamFeed])
async def test_headers_are_lists_and_a_trace_is_carried_on(servers, kind):
    feed = await kind(servers).prepare()
    async with Recorder().running(feed.source()) as bus:
        await feed.send(b"1", headers={"Status": "404", "traceparent": TRACEPARENT})
        await feed.send(b"2", headers={"traceparent": "nonsense"})
        await bus.received(2)
    assert bus.data[0]["header"] == {"Status": ["404"], "traceparent": [TRACEPARENT]}
    assert [event.traceparent for event in bus.events] == [TRACEPARENT, ""]


async def test_a_queue_group_shares_the_messages(servers):
    feed = NatsFeed(servers)
    source = feed.source(queue="workers")
    async with Recorder().running(source) as one, Recorder().running(source) as other:
        await feed.send_json(*range(100))
        await eventually(lambda: len(one.events) + len(other.events) >= 100)
    assert sorted(feed.bodies(one) + feed.bodies(other)) == list(range(100))


@pytest.mark.parametrize(("limit", "value"), [("MAX_HELD", 3), ("MAX_HELD_BYTES", 3)])
async def test_what_cannot_be_held_for_the_bus_is_counted(servers, monkeypatch, limit, value):
    monkeypatch.setattr(relay, limit, value)
    feed = NatsFeed(servers)
    async with Recorder().running(feed.source()) as bus:
        bus.bus_down = True
        await feed.send_json(1, 2, 3, 4, 5)
        await eventually(lambda: len(bus.drops) == 2)
        bus.bus_down = False
        await bus.received(3)
        await feed.send_json(6)
        await bus.received(4)
    assert (feed.bodies(bus), bus.reasons) == ([1, 2, 3, 6], ["overflow"] * 2)


async def test_what_is_held_outlives_the_connection(servers):
    feed = NatsFeed(servers)
    async with Recorder().running(feed.source()) as bus:
        bus.bus_down = True
        await feed.send_json(1, 2)
        await eventually(lambda: bus.refused >= 3)
        feed.server.stop()
        feed.server.start()
        await eventually(lambda: "the connection ended" in bus.warning)
        bus.bus_down = False
        await eventually(lambda: bus.failures)
    assert (feed.bodies(bus), bus.drops, bus.warning) == ([1, 2], [], "")


async def test_the_next_address_is_tried(servers):
    feed = NatsFeed(servers)
    async with Recorder().running(feed.source(url=f"127.0.0.1:{free_port()}, {feed.address}")) as bus:
        assert bus.failures == []


def key_pair(prefix):
    return nkeys.from_seed(bytearray(nkeys.encode_seed(os.urandom(32), prefix)))


def jwt(issuer, subject, **claims):
    def part(raw):
        return base64.urlsafe_b64encode(raw).rstrip(b"=")

    body = {"iss": issuer.public_key.decode(), "sub": subject.public_key.decode(), "nats": {"version": 2, **claims}}
    signed = b".".join(part(json.dumps(one).encode()) for one in ({"typ": "JWT", "alg": "ed25519-nkey"}, body))
    return (signed + b"." + part(issuer.sign(signed))).decode()


def login(method):
    """The server's configuration, the source's auth, and a right and a wrong secret."""
    user, stranger = key_pair(nkeys.PREFIX_BYTE_USER), key_pair(nkeys.PREFIX_BYTE_USER)
    seeds = user.seed.decode(), stranger.seed.decode()
    auth = {method: ref("password")}
    if method == "basic":
        return f'authorization {{ user: {USERNAME}, password: "{PASSWORD}" }}', {"basic": BASIC_AUTH}, PASSWORD, "x"
    if method == "token":
        return f'authorization {{ token: "{PASSWORD}" }}', auth, PASSWORD, "x"
    if method == "nkey":
        return f"authorization {{ users: [{{ nkey: {user.public_key.decode()} }}] }}", auth, *seeds
    operator, account = key_pair(nkeys.PREFIX_BYTE_OPERATOR), key_pair(nkeys.PREFIX_BYTE_ACCOUNT)
    no_limits = {"subs": -1, "data": -1, "payload": -1}
    account_jwt = jwt(operator, account, type="account", limits={**no_limits, "conn": -1})
    config = f"operator: {jwt(operator, operator, type='operator')}\nresolver: MEMORY\n"
    config += f"resolver_preload {{ {account.public_key.decode()}: {account_jwt} }}"
    lines = [
        "-----BEGIN NATS USER JWT-----",
        jwt(account, user, type="user", **no_limits),
        "------END NATS USER JWT------",
    ]
    lines += ["", "-----BEGIN USER NKEY SEED-----", "SEED_HERE", "------END USER NKEY SEED------"]
    return config, auth, *("\r\n".join(lines).replace("SEED_HERE", seed) for seed in seeds)


@pytest.mark.parametrize("method", ["basic", "token", "nkey", "credential"])
async def test_each_login_over_mutual_tls(servers, tmp_path, method):
    config, auth, right, wrong = login(method)
    server = guarded_nats(tmp_path, servers.pki, config)
    server.command.remove("-js")
    with server:
        source = entry("nats", {"url": server.url, "subject": "a", "tls": MUTUAL_TLS, "auth": auth})
        async with Recorder(servers.pki.secrets | {"login/password": right}).running(source) as bus:
            assert bus.failures == []
        failure = await failure_of(source, servers.pki.secrets | {"login/password": wrong})
        assert failure == f"NATS at 127.0.0.1:{server.port}: authorization violation"


async def test_what_goes_wrong_is_named(servers, tmp_path):
    secrets = servers.pki.secrets
    users = (
        f'authorization {{ users: [{{ user: {USERNAME}, password: "{PASSWORD}", permissions: {{ subscribe: a }} }}] }}'
    )
    with guarded_nats(tmp_path, servers.pki, users) as server:
        fields = {"url": server.url, "subject": "b", "tls": MUTUAL_TLS, "auth": {"basic": BASIC_AUTH}}
        for changes, cause in [
            ({}, 'permissions violation for subscription to "b"'),
            ({"tls": {"enabled": True}}, "its certificate is not trusted"),
            ({"url": servers.nats.url}, "secure connection not available"),
            ({"auth": {"credential": ref("password")}}, "auth.credential holds no JWT"),
            ({"auth": {"nkey": ref("password")}}, "auth.nkey holds no user's seed"),
            ({"auth": None, "url": f"nats://{USERNAME}:not-the-password@127.0.0.1:{server.port}"}, "authorization"),
        ]:
            assert cause in await failure_of(entry("nats", fields | changes), secrets)


async def test_jetstream_starts_with_new_messages_and_takes_ids_from_the_stream(servers):
    feed = await JetStreamFeed(servers).prepare()
    await feed.send_json("old")
    async with Recorder().running(feed.source()) as bus:
        await feed.send_json("new")
        await bus.received(1)
    assert feed.bodies(bus) == ["new"]
    assert bus.ids[0].startswith(f"{feed.name}:2:")


async def test_jetstream_drains_a_work_queue_from_its_beginning(servers):
    feed = await JetStreamFeed(servers).prepare(retention="workqueue")
    await feed.send_json("old")
    async with Recorder().running(feed.source()) as bus:
        assert await bus.received(1) == [feed.shape("old")]


async def test_jetstream_keeps_its_place_when_its_subject_is_edited(servers):
    feed, bus = await JetStreamFeed(servers).prepare(), Recorder()
    async with bus.running(feed.source(subject=f"{feed.name}.a")):
        pass
    await feed.send(b"1", last="a")
    await feed.send(b"2", last="b")
    async with bus.running(feed.source(subject=f"{feed.name}.b")):
        await bus.received(1)
    assert (feed.bodies(bus), bus.failures) == ([2], [])


async def test_jetstream_follows_a_stream_that_is_made_again(servers):
    feed = await JetStreamFeed(servers).prepare()
    async with Recorder().running(feed.source()) as bus:
        await feed.send_json(1)
        await bus.received(1)
        async with feed.client() as client:
            await client.jetstream().delete_stream(feed.name)
        await eventually(lambda: bus.failures and f"there is no stream named {feed.name}" in str(bus.failures[-1]))
        feed.server.wait_until_deleted(feed.name)
        await feed.prepare()
        await bus.ready()
        await feed.send_json(2)
        await bus.received(2)
    assert feed.bodies(bus) == [1, 2]


async def test_jetstream_entries_have_a_consumer_each(servers):
    feed = await JetStreamFeed(servers).prepare()
    async with Recorder(name="a.b").running(feed.source()) as one, Recorder(name="a_b").running(feed.source()) as other:
        await feed.send_json(1)
        assert await one.received(1) == await other.received(1)
