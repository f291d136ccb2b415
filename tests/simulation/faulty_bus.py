"""A bus in memory, seen by each process through a link that delays, loses, repeats and crashes."""

import asyncio
import bisect
import math
from collections import defaultdict
from contextlib import suppress
from functools import partial

from tests.simulation.virtual_time import clock
from tocsin.bus import names, wire
from tocsin.bus.interface import Bounds, Message
from tocsin.bus.room import Room, Usage
from tocsin.bus.subjects import filter_matches
from tocsin.core.errors import BusFull, BusUnavailable
from tocsin.core.times import SECOND
from tocsin.core.waiting import wait_for_event


class Log:
    def __init__(self, stamp):
        self.stamp = stamp
        self.messages = []
        self.last = self.last_arrival = 0
        self.grown = asyncio.Event()

    def append(self, data, subject="", arrival=None):
        self.last += 1
        self.last_arrival = (arrival or clock()) + self.stamp()
        self.messages.append(Message(self.last, self.last_arrival, subject, data))
        self.grown.set()
        self.grown.clear()
        return self.last

    def since(self, seq):
        return self.messages[bisect.bisect_left(self.messages, seq, key=lambda message: message.seq) :]

    def keep(self, wanted):
        self.messages = [message for message in self.messages if wanted(message)]

    @property
    def size(self):
        return sum(len(message.data) for message in self.messages)

    def bounds(self):
        first = self.messages[0] if self.messages else Message(self.last + 1, 0, "", b"")
        return Bounds(len(self.messages), first.seq, first.arrival, self.last, self.last_arrival, self.size)


class Storage:
    def __init__(self):
        self.logs = defaultdict(lambda: Log(lambda: self.clock_step))
        self.marks = set()
        # How far the bus's clock is out just now.
        self.clock_step = 0
        # While the bus is full: how many bytes it still takes. Giving up the spare room adds to them.
        self.room = None
        self.has_spare = False
        # Whether readers get only the subjects that they ask for, as from nats-server 2.10 on.
        self.filters = False
        # Of the first event that cannot be read yet.
        self.next_arrival = math.inf

    def take_room(self, size):
        if self.room is not None:
            if size > self.room:
                raise BusFull("the bus is full")
            self.room -= size

    async def usage(self, is_full):
        return Usage()

    async def hold_spare(self, size):
        if self.room is not None and not self.has_spare:
            raise BusFull("the bus is full")
        self.has_spare = True
        return self.room is None

    async def release_spare(self):
        if self.room is not None and self.has_spare:
            self.room, self.has_spare = self.room + 20_000, False

    def wipe(self):
        self.logs.clear()
        self.marks.clear()


class Link:
    """One process's bus. `rate` is the chance of each kind of fault at each call."""

    # Small, so that records and snapshots are cut into parts.
    max_payload = 4096
    trouble = ""

    def __init__(self, storage, rng, rate, faults):
        self.storage, self.rng, self.rate, self.faults = storage, rng, rate, faults
        self.events = LinkedStream(self, "events")
        self.room = Room()
        self.crashed = asyncio.Event()
        self.crashes_now = lambda: False
        self.stalled_until = 0

    def happens(self, fault, weight=1.0):
        if hit := self.rng.random() < self.rate() * weight:
            self.faults[fault] += 1
        return hit

    async def travel(self):
        """Any await of a process passes through here, so it may end or stall at any of them."""
        loop = asyncio.get_running_loop()
        if self.happens("crash", 0.2) or self.crashes_now():
            self.crashed.set()
        elif self.happens("stall", 0.1):
            self.stalled_until = loop.time() + self.rng.uniform(2, 9)
        await asyncio.sleep(max(self.stalled_until - loop.time(), 0) + self.rng.uniform(0, 0.004))
        if self.crashed.is_set():
            raise asyncio.CancelledError

    async def call(self, effect, may_be_late=True):
        await self.travel()
        if self.happens("request lost"):
            raise BusUnavailable("lost")
        if may_be_late and self.happens("request late"):
            asyncio.get_running_loop().call_later(self.rng.expovariate(1), effect)
            raise BusUnavailable("late")
        result = effect()
        await self.travel()
        if self.happens("acknowledgement lost"):
            raise BusUnavailable("unconfirmed")
        return result

    def subject(self, source, event_name, partition_key=""):
        return names.event_subject("default", source, event_name, partition_key)

    async def store(self, log, size, effect, may_be_late=True):
        try:
            self.storage.take_room(size)
        except BusFull:
            self.faults["bus full"] += 1
            self.room.refused()
            if self.rng.random() < 0.5:
                # As nats-server 2.9 does at an account's limit.
                log.last += 1
            await self.travel()
            raise
        return await self.call(effect, may_be_late)

    async def publish(self, event):
        """It has no duplicate window at all. So nothing lands late, which only such a window could make up for."""
        message = wire.encode(event, self.max_payload)
        subject = self.subject(event.source, event.subject, event.partition_key)
        sent_at = clock()

        def effect():
            if clock() > sent_at + 2 * SECOND:
                raise BusUnavailable("the connection was closed during the stall")
            return self.events.log.append(message, subject)

        return bool(await self.store(self.events.log, len(message), effect, may_be_late=False))

    async def publish_together(self, events):
        return await asyncio.gather(*map(self.publish, events), return_exceptions=True)

    async def store_again(self, messages):
        for subject, _, body in messages:
            await self.store(self.events.log, len(body), partial(self.events.log.append, body, subject), False)

    async def stored_names(self):
        return set()

    def journal(self, owner, is_busy=False):
        return LinkedStream(self, f"journal-{owner.home.name}-{owner.partition}")

    def failures(self, owner, max_bytes):
        return LinkedStream(self, f"failed-{owner.home.name}-{owner.partition}")

    def spool(self, owner):
        return LinkedStream(self, f"spool-{owner.home.name}-{owner.partition}")

    def deeds(self):
        return LinkedStream(self, "deeds")

    def presences(self):
        return LinkedStream(self, "presence")

    async def mark(self, owner):
        await self.call(lambda: self.storage.marks.add(owner))

    async def is_marked(self, owner):
        return await self.call(lambda: owner in self.storage.marks)


class LinkedStream:
    def __init__(self, link, name):
        self.link, self.log = link, link.storage.logs[name]

    async def ensure(self):
        await self.link.call(lambda: None)

    async def bounds(self):
        return await self.link.call(self.log.bounds)

    async def settled_bounds(self):
        asked_at = clock()
        while self.link.storage.next_arrival < asked_at:
            await asyncio.sleep(0.05)
        return await self.bounds()

    async def read(self, *, seq=0, time=0, subjects=()):
        await self.ensure()
        if time:
            seq = next((m.seq for m in self.log.messages if m.arrival >= time), self.log.last + 1)
        if seq and self.link.happens("redelivery", 20):
            seq -= self.link.rng.randint(1, 20)
        return LinkedReader(self.link, self.log, seq, subjects if self.link.storage.filters else ())

    async def get(self, seq):
        return await self.link.call(lambda: next((m for m in self.log.since(seq)[:1] if m.seq == seq), None))

    async def newest(self, subject):
        return await self.link.call(
            lambda: next((m for m in reversed(self.log.messages) if filter_matches(subject, m.subject)), None)
        )

    async def subjects(self, subject_filter):
        return await self.link.call(
            lambda: sorted(
                each for each in {m.subject for m in self.log.messages} if filter_matches(subject_filter, each)
            )
        )

    async def named(self, name):
        return await self.newest(name)

    async def append(self, data, name=""):
        assert len(data) <= self.link.max_payload

        def effect():
            if name:
                self.log.keep(lambda message: message.subject != name)
            return self.log.append(data, name)

        return await self.link.store(self.log, len(data), effect)

    async def delete(self, seq):
        await self.link.call(lambda: self.log.keep(lambda message: message.seq != seq))

    async def trim(self, before):
        self.link.faults["(trims)"] += 1
        await self.link.call(lambda: self.log.keep(lambda message: message.seq >= before))


class LinkedReader:
    def __init__(self, link, log, seq, subjects):
        self.link, self.log, self.next, self.subjects = link, log, seq, subjects

    def unread(self):
        found = self.log.since(self.next)
        return [message for message in found if message.subject in self.subjects] if self.subjects else found

    async def take(self, seconds):
        if not self.unread():
            await wait_for_event(self.log.grown, seconds)
        await self.link.travel()
        if self.link.happens("consumer lost", 0.3):
            raise BusUnavailable("the consumer is gone")
        batch = self.unread()[: self.link.rng.randint(1, 40)]
        with suppress(IndexError):
            self.next = batch[-1].seq + 1
        return batch

    async def backlog(self):
        return len(self.unread())

    async def aclose(self):
        pass
