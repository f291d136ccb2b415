from contextlib import aclosing

import pytest

from tests.bus.jetstream.test_jetstream import connected
from tocsin.bus.interface import Message
from tocsin.bus.jetstream.connection import Connection
from tocsin.bus.jetstream.pull_reader import PullReader
from tocsin.bus.jetstream.warming import Warming
from tocsin.core.event import Event


@pytest.mark.parametrize("size", [50, 400, 7000, 900_000])
@pytest.mark.parametrize("stride", [1, 8, 32])
def test_every_block_that_the_next_pull_reads_is_asked_for_first(size, stride):
    warming, in_a_pull, in_a_block = Warming(1), min(1000, (4 << 20) // size), (8 << 20) // (size + 100)
    for pull in range(1, 30):
        asked, start = warming.before_a_pull(), 1 + (pull - 1) * in_a_pull * stride
        seqs = range(start + stride, start + stride * (in_a_pull + 1), stride)
        assert len(asked) <= 32
        # It looks eight blocks ahead at most, and the first pull shows how far one goes.
        if pull > 1 and seqs[-1] - start < 6 * in_a_block:
            assert {seq // in_a_block for seq in seqs} <= {seq // in_a_block for seq in asked}
        warming.took([Message(seq, 0, "a", bytes(size)) for seq in seqs[-2:]])


def test_a_reader_that_got_nothing_asks_for_nothing():
    warming = Warming(7)
    assert 7 in warming.before_a_pull()
    assert not warming.before_a_pull()


async def test_the_blocks_are_asked_for_while_the_consumer_rests(nats_server, monkeypatch):
    monkeypatch.setattr(Connection, "rereads_blocks", True)
    async with connected(nats_server) as bus:
        await bus.events.ensure()
        await bus.publish_together([Event(f"e{n}", "src", "a", "test", 0, None) for n in range(3)])
        connection, asked = bus._connected(), []
        async with aclosing(PullReader(connection, "default")) as reader:
            await reader.open(
                {"deliver_policy": "by_start_sequence", "opt_start_seq": 2, "filter_subjects": ["default.src.a"]}
            )
            send = connection.send
            monkeypatch.setattr(connection, "send", lambda *given: asked.append(given[0]) or send(*given))
            assert (await reader.take(30))[0].seq == 2
            assert [subject.split(".")[4] for subject in asked] == ["GET"] * 5 + ["NEXT"]
