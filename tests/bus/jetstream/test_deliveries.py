"""Deliveries as NATS's protocol has them, cut wherever a socket might cut them."""

import random

import pytest
from msgspec.structs import replace

from tocsin.bus.interface import Message
from tocsin.bus.jetstream.deliveries import Deliveries, DeliveryMissing

REPLIES = [
    "$JS.ACK.default.reader.1.{seq}.{own}.{time}.{pending}",
    "$JS.ACK._.ACCOUNT.default.reader.1.{seq}.{own}.{time}.{pending}",
    "$JS.ACK.hub.ACCOUNT.default.reader.1.{seq}.{own}.{time}.{pending}.Token",
]
OTHER_LINES = [
    b"PING\r\n",
    b'INFO {"a": "b c d e 1"}\r\n',
    b"MSG _INBOX.x.1 1 2\r\n{}\r\n",
    b"HMSG _INBOX.y.1 2  32 32\r\nNATS/1.0 408 Request Timeout\r\n\r\n\r\n",
    b"MSG default.src.a 7 $JS.ACK.default.reader2.1.1.1.1.0 2\r\n{}\r\n",
]
# The last would pass for a delivery, were it not within one.
BODIES = [b"", b"{}", b"\r\n", b"a b c d 5\r\n", b"\r\nMSG default.src.a 2 $JS.ACK.default.reader.1.9.9.9.0 0\r\n\r\n"]


def delivery(message, own, reply=REPLIES[0], headers=b"", pending=0):
    reply = reply.format(seq=message.seq, own=own, time=message.arrival * 1000 + 999, pending=pending)
    verb, header_size = ("HMSG", f"{len(headers)} ") if headers else ("MSG", "")
    line = f"{verb} {message.subject} 2 {reply} {header_size}{len(headers + message.data)}\r\n"
    return line.encode() + headers + message.data + b"\r\n"


@pytest.mark.parametrize("reply", REPLIES)
@pytest.mark.parametrize("subjects", [(), ["default.src.a", "default.*.é"]], ids=["all", "some"])
def test_every_wanted_message_is_kept_whole_and_each_run_shows_how_far_it_went(reply, subjects):
    rng, deliveries, own = random.Random(1), Deliveries("reader", subjects), 0
    for _ in range(300):
        seqs = range(own + 1, own + 1 + rng.randrange(6))
        names = rng.choices(["a", "a~s1", "b", "é"], k=len(seqs))
        sent = [
            Message(3 * seq, 10**15 + seq, f"default.src.{name}", rng.choice(BODIES))
            for seq, name in zip(seqs, names, strict=True)
        ]
        headers = rng.choices([b"", b"NATS/1.0\r\nNats-Msg-Id: 1 2\r\n\r\n"], k=len(sent))
        whole = b"".join(map(delivery, sent, seqs, [reply] * len(sent), headers))
        following = delivery(Message(10**6, 1, "default.src.a", b"{}"), seqs.stop, reply)
        rest = rng.choice([*OTHER_LINES, *(following[: rng.randrange(len(following))] for _ in range(5))])
        run = deliveries.read_run(b"PONG\r\n" + whole + rest, 6) if sent or own else None
        own += len(sent)
        assert (run and run.end, deliveries.count) == (6 + len(whole) if sent else None, own)
        kept = [each for each in sent if not subjects or each.subject[-1] in "aé" or each is sent[-1]]
        taken = deliveries.take(2) + deliveries.take(10)
        assert [replace(each, passed_over=0) for each in taken] == kept
        assert sum(each.passed_over for each in taken) == len(sent) - len(kept)


@pytest.mark.parametrize("lost", [1, 2, 3])
def test_nothing_is_kept_of_a_run_that_follows_or_holds_a_gap_even_among_unwanted_messages(lost):
    deliveries = Deliveries("reader", ["default.src.a"])
    sent = [delivery(Message(n, n, f"default.src.{name}", b"{}"), n) for n, name in enumerate("abab", 1) if n != lost]
    with pytest.raises(DeliveryMissing):
        deliveries.read_run(b"".join(sent), 0)
    assert (deliveries.count, deliveries.take(10)) == (0, [])


def test_subjects_without_end_are_not_all_remembered(monkeypatch):
    monkeypatch.setattr("tocsin.bus.jetstream.deliveries._MOST_REMEMBERED", 10)
    deliveries = Deliveries("reader", ["default.src.*"])
    sent = [Message(n, n, f"default.src.{n}", b"") for n in range(1, 100)]
    deliveries.read_run(b"".join(delivery(each, each.seq) for each in sent), 0)
    assert deliveries.take(100) == sent
    assert len(deliveries._names) <= 10
