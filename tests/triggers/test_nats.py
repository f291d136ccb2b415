import asyncio

import pytest

from tests.support.actions import failure_of, firing_of, item, perform, performing
from tests.support.broker_servers import guarded_nats
from tests.support.broker_tls import BASIC_AUTH, MUTUAL_TLS, PASSWORD, USERNAME
from tests.support.brokers import JetStreamFeed, module_servers
from tocsin.core.errors import NO_RESULT

servers = module_servers()


def template(url, subject, **fields):
    return {"nats": {"url": url, "subject": subject, "payloadFrom": "a", **fields}}


async def test_a_repeated_firing_is_one_message_in_a_stream(servers):
    feed, firing = await JetStreamFeed(servers).prepare(), firing_of({"last": "eu"})
    firing.events["a"].traceparent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
    parameters = [item("subject", "last", operation="append")]
    async with (
        performing(template(feed.address, f"{feed.name}.", parameters=parameters)) as performer,
        feed.client() as client,
    ):
        for one in (firing, firing, other := firing_of({"last": "us"})):
            await performer.perform(one)
        subscription = await client.jetstream().subscribe(f"{feed.name}.*")
        first, second = await subscription.next_msg(10), await subscription.next_msg(10)
    assert (first.subject, first.data) == (f"{feed.name}.eu", b'{"last":"eu"}')
    assert first.headers == {"Nats-Msg-Id": firing.id, "traceparent": firing.events["a"].traceparent}
    assert second.headers == {"Nats-Msg-Id": other.id}


@pytest.mark.parametrize("text", ["a b", "a\r\nPUB b 0\r\n", "*", ""])
async def test_an_events_text_must_make_a_plain_subject(servers, text):
    block = template(servers.nats.url, "out.", parameters=[item("subject", "last", operation="append")])
    assert "subject" in str(await failure_of(perform(block, firing_of({"last": text}))))


async def test_the_servers_size_limit_counts_the_headers(servers):
    room = 2**20 - len('""NATS/1.0\r\nNats-Msg-Id: \r\n\r\n') - 32
    async with performing(template(servers.nats.url, "out")) as performer:
        await performer.perform(firing_of("x" * room))
        failure = await failure_of(performer.perform(firing_of("x" * (room + 1))))
    assert str(failure).endswith("the message is 1048577 bytes, and the server takes at most 1048576")


async def test_a_restart_of_the_server_between_firings_fails_none(servers):
    async with performing(template(servers.nats.url, "out")) as performer:
        await performer.perform(firing_of())
        await asyncio.to_thread(servers.nats.stop)
        await asyncio.to_thread(servers.nats.start)
        await performer.perform(firing_of())


async def test_a_refusal_fails_only_the_firings_for_that_subject(servers, tmp_path):
    users = (
        f'authorization {{ users: [{{ user: {USERNAME}, password: "{PASSWORD}", permissions: {{ publish: Yes1 }} }}] }}'
    )
    with guarded_nats(tmp_path, servers.pki, users) as server:
        block = template(server.url, "", tls=MUTUAL_TLS, auth={"basic": BASIC_AUTH}, parameters=[item("subject", "to")])
        async with performing(block, servers.pki.secrets) as performer:
            attempts = [performer.perform(firing_of({"to": subject})) for subject in ["Yes1", "No1"] * 10]
            outcomes = await asyncio.gather(*attempts, return_exceptions=True)
    assert outcomes[::2] == [NO_RESULT] * 10
    assert all('permissions violation for publish to "no1"' in str(outcome) for outcome in outcomes[1::2])
