"""In a cluster, a consumer may be on another server, whose news travels apart from its deliveries."""

import re
from contextlib import aclosing

import pytest

from tests.runtime.backup.test_backup import connected
from tocsin.bus.jetstream.connection import Connection
from tocsin.bus.jetstream.pull_reader import PullReader
from tocsin.core.errors import BusUnavailable
from tocsin.core.event import Event
from tocsin.runtime.lasting.reading import read_all


@pytest.mark.parametrize("unheard", [2, 1000])
async def test_requests_that_nobody_hears_are_repeated_for_a_while(nats_server, monkeypatch, unheard):
    def send_astray(connection, subject, *rest):
        if ".MSG.NEXT." in subject:
            pulls.append(subject)
        send(connection, "nobody.listens" if subject in pulls and len(pulls) <= unheard else subject, *rest)

    pulls, send = [], Connection.send
    monkeypatch.setattr(Connection, "send", send_astray)
    async with connected(nats_server) as bus:
        await bus.publish(Event("e", "src", "a", "webhook", 1, 1))
        async with aclosing(await bus.events.read()) as reader:
            if unheard == 2:
                assert len(await reader.take(10)) == 1
            else:
                with pytest.raises(BusUnavailable, match="the consumer is gone"):
                    await reader.take(10)


async def test_a_delivery_that_never_came_does_not_pass_for_the_streams_end(nats_server, monkeypatch):
    def lose(reader, wire, start):
        return start

    monkeypatch.setattr(PullReader, "_read_run", lose)
    monkeypatch.setattr(PullReader, "_received", lambda *_: None)
    monkeypatch.setattr("tocsin.bus.jetstream.pull_reader.REQUEST_SECONDS", 0.5)
    async with connected(nats_server) as bus:
        await bus.publish(Event("e", "src", "a", "webhook", 1, 1))
        with pytest.raises(BusUnavailable, match="went missing"):
            [batch async for batch in read_all(bus.events)]


async def test_a_reader_gives_nothing_that_came_after_a_lost_delivery(nats_server, monkeypatch):
    def lose_the_third(reader, wire, start):
        third = re.compile(rb"HMSG \S+ \S+ \S+\.1\.3\.3\.(?:.*\n){5}")
        if found := third.match(wire, start):
            return found.end()
        found = third.search(wire, start)
        return read_run(reader, wire[: found.start()] if found else wire, start)

    async def read_on(reader):
        while True:
            seqs.extend(message.seq for message in await reader.take(10))

    read_run, seqs = PullReader._read_run, []
    monkeypatch.setattr(PullReader, "_read_run", lose_the_third)
    async with connected(nats_server) as bus:
        await bus.publish_together([Event(str(n), "src", "a", "webhook", 1, 1) for n in range(1, 6)])
        async with aclosing(await bus.events.read()) as reader:
            with pytest.raises(BusUnavailable, match="went missing"):
                await read_on(reader)
    assert seqs == [1, 2]
