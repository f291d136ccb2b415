"""Records, recovery and the lease by themselves, on a virtual clock."""

import asyncio
import random
from collections import Counter

import pytest

from tests.simulation import virtual_time
from tests.simulation.faulty_bus import Link, Storage
from tocsin.bus.interface import Message
from tocsin.core.errors import StoreRefused
from tocsin.core.identity import Identity
from tocsin.core.waiting import alongside, poll_until
from tocsin.runtime.journal import record
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.lease import Lease
from tocsin.runtime.journal.presence import Presence
from tocsin.runtime.journal.recovery import Recovery
from tocsin.runtime.journal.snapshots import Snapshots
from tocsin.runtime.journal.writer import GaveUp


def stored(seq, body, base=1):
    return Message(seq, 0, "", record.encode(record.Header(seq - 1, "w-1", "here", 1, base), body))


def recovered(*messages):
    recovery = Recovery()
    for message in messages:
        recovery.read(message)
    recovery.check_whole()
    return recovery.entries


def test_a_record_with_a_changed_byte_is_refused():
    message = stored(1, b'{"a":1}')
    message.data = message.data.replace(b'"a":1', b'"a":2')
    with pytest.raises(StoreRefused, match="checksum"):
        recovered(message)


def test_a_journal_that_lacks_its_start_is_refused():
    with pytest.raises(StoreRefused, match="records from 1 to 2 are missing"):
        recovered(stored(3, b'{"a":1}'))


def test_a_reader_that_a_trim_overtook_forgets_what_was_deleted_meanwhile():
    assert recovered(stored(1, b'{"gone":1}'), stored(5, b'{"a":2}', base=5)) == {"a": b"2"}


class Replica:
    """Writes every second for as long as it leads."""

    def __init__(self, storage, name, pooled):
        self.link = Link(storage, random.Random(1), lambda: 0, Counter())
        # A link of its own, so that the heartbeat can be held up while the journal is written.
        self.heartbeats = Link(storage, random.Random(1), lambda: 0, Counter())
        self.presence = Presence(self.heartbeats.presences()) if pooled else None
        self.lease = Lease(self.link, Identity("Sensor", "s"), name, asyncio.Event(), presence=self.presence)

    async def run(self):
        async def lead(writer, _):
            while True:
                await asyncio.sleep(1)
                await writer.write(b'{"@place":0}')

        async with alongside(*([self.presence.run()] if self.presence else [])):
            await self.lease.serve(lead)

    def may_act(self):
        return bool(self.lease.writer and self.lease.writer.may_act())


@pytest.mark.parametrize(
    ("pooled", "stalled"), [(False, ["link"]), (True, ["link", "heartbeats"]), (True, ["heartbeats"])]
)
def test_a_standby_waits_while_the_leader_lives_and_the_two_never_act_at_once(pooled, stalled):
    async def main():
        storage, loop = Storage(), asyncio.get_running_loop()
        first, second = Replica(storage, "first", pooled), Replica(storage, "second", pooled)
        async with alongside(first.run()) as spawn:
            assert await poll_until(first.may_act, 5)
            spawn(second.run())
            assert not await poll_until(lambda: second.lease.writer, 30)
            for link in stalled:
                getattr(first, link).stalled_until = loop.time() + 20
            assert await poll_until(second.may_act, 10)
            assert not first.may_act()

    virtual_time.run(main())


@pytest.mark.parametrize("upset", ["the leader claims again", "its next claim is cut short", "the standby is cut off"])
def test_a_standby_takes_over_a_sensor_that_has_left_a_pool_which_lives_on(upset):
    async def main():
        storage, loop = Storage(), asyncio.get_running_loop()
        first, second = Replica(storage, "first", True), Replica(storage, "second", True)
        orders, stopping = asyncio.Queue(), asyncio.Event()
        lease = Lease(first.link, Identity("Sensor", "s"), "first", stopping, presence=first.presence)

        async def lead(writer, _):
            if await orders.get() == "give up":
                raise GaveUp
            stopping.set()
            await writer.write(b"{}", released=True)

        async with alongside(first.presence.run()) as spawn:
            serving = spawn(lease.serve(lead))
            assert await poll_until(lambda: lease.writer, 5)
            spawn(second.run())
            await asyncio.sleep(10)
            if upset == "the standby is cut off":
                second.heartbeats.stalled_until = loop.time() + 40
            else:
                # Its heartbeats are held up for a moment, so the standby cannot hear of what comes between.
                second.heartbeats.stalled_until = loop.time() + 2
                if upset == "its next claim is cut short":
                    first.link.store = lambda *_: asyncio.Event().wait()
                orders.put_nowait("give up")
                await asyncio.sleep(1)
            if upset == "its next claim is cut short":
                serving.cancel()
            orders.put_nowait("release")
            assert await poll_until(second.may_act, 50)

    virtual_time.run(main())


def test_an_idle_journal_of_a_pool_shrinks_soon_after_the_bus_begins_to_fill():
    async def main():
        replica = Replica(Storage(), "first", True)
        room, stream = replica.link.room, replica.link.journal(Identity("Sensor", "s"))

        async def lead(writer, _):
            journal = Journal(writer, Snapshots(lambda: iter(()), room, seconds=3600, events=1000))
            async with alongside(journal.look_after()):
                await journal.commit({"passing": "x" * 200_000})
                while True:
                    await (journal.commit() if journal.due else journal.wait())

        async with alongside(replica.presence.run(), replica.lease.serve(lead)):
            await asyncio.sleep(30)
            assert stream.log.size > 200_000
            room.is_filling = True
            assert await poll_until(lambda: stream.log.size < 10_000, 30)

    virtual_time.run(main())
