import asyncio
from importlib.metadata import version

from hypothesis import given
from hypothesis import strategies as st
from nats.aio.client import Client
from nats.aio.subscription import Subscription
from nats.protocol.parser import Parser

from tocsin.bus.jetstream.nats_client import DirectClient

bodies = st.lists(st.sampled_from([b"\r\n", b"MSG a 1 3", b" ", b"\x00", b"x" * 50])).map(b"".join)
messages = st.tuples(st.just(b"a.b"), st.sampled_from([b"", b"reply.to"]), bodies, bodies)


def on_the_wire(subject, reply, data, headers):
    sizes = b"%d %d" % (len(headers), len(headers + data)) if headers else b"%d" % len(data)
    return b"%b %b 1 %b %b\r\n%b%b\r\n" % (b"HMSG" if headers else b"MSG", subject, reply, sizes, headers, data)


@given(st.lists(messages, max_size=6), st.integers(1, 200))
def test_messages_come_out_whole_however_the_bytes_are_cut(sent, size):
    async def parse():
        client, received = DirectClient(), []
        client.receivers[1] = lambda *message: received.append(message)
        # Between them: a line with no body, and a message that is left to nats-py.
        stream = b"+OK\r\nMSG other 2 2\r\nhi\r\n".join(on_the_wire(*message) for message in sent)
        for start in range(0, len(stream), size):
            await client._ps.parse(stream[start : start + size])
        return received, client.stats["in_msgs"]

    assert asyncio.run(parse()) == (sent, max(0, len(sent) - 1))


async def test_the_private_parts_of_nats_py_are_still_there():
    assert version("nats-py").startswith("2.17."), "check what nats_client.py uses of it, then change this line"
    client = Client()
    assert isinstance(client._ps, Parser)
    assert (client._pending, client._pending_data_size, client._transport, client._server_info) == ([], 0, None, {})
    assert Subscription(client, 7)._id == 7
