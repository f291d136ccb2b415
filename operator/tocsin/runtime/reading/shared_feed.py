"""One reader of the event stream for all the Sensors that keep up. One that falls behind reads alone for a while."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress

from tocsin.bus import wire
from tocsin.bus.interface import Bus, Message, Position, Reader
from tocsin.bus.subjects import SubjectIndex, every_subject
from tocsin.core.clock import Clock
from tocsin.core.errors import BusUnavailable, EventRejected
from tocsin.core.times import SECOND, Micros
from tocsin.core.waiting import Flag, alongside, give_way
from tocsin.engine.engine import NEVER
from tocsin.runtime.journal.bus_clock import BusClock
from tocsin.runtime.journal.presence import Presence
from tocsin.runtime.reading.feed import MARGIN, Feed, Quiet
from tocsin.runtime.telemetry.problems import Reason

# A Sensor with more than this waiting has fallen behind.
_MOST_WAITING = 3000
_MOST_WAITING_BYTES = 8 << 20
_MOST_ROUTES = 10_000
_SAVE_PLACES_EVERY = 5 * SECOND


class SharedFeed:
    def __init__(self, bus: Bus, presence: Presence, uptime: Clock, machine: Clock) -> None:
        self.began = Flag()
        # Every event up to here has been handed out.
        self.cursor = Position(0, 0)
        self.clock = BusClock(uptime, machine, 0)
        self._bus = bus
        self._presence = presence
        self._arrived = Flag()
        self._members: set[MemberFeed] = set()
        self._index: SubjectIndex[MemberFeed] = SubjectIndex()
        self._routes: dict[str, list[MemberFeed]] = {}
        self._earliest_wanted = NEVER
        self._saved_places_at = 0

    def lapsed(self) -> None:
        """It holds no lease."""

    def observe(self, stamp: Micros, least_age: float, greatest_age: float) -> None:
        self.clock.observe(stamp, least_age, greatest_age)

    def join(self, member: "MemberFeed") -> None:
        self._members.add(member)
        self._index.add(member, member.subjects)
        self._routes.clear()

    def leave(self, member: "MemberFeed") -> None:
        self._members.discard(member)
        self._index.remove(member, member.subjects)
        self._routes.clear()

    def want(self, moment: Micros) -> None:
        if moment < self._earliest_wanted:
            self._earliest_wanted = moment
            self.feed.want(moment)

    async def run(self) -> None:
        with self._presence.telling(self):
            await self._begin()
            async with alongside(self.feed.run()):
                while True:
                    self._arrived.clear()
                    item = self.feed.take()
                    if item is None:
                        await self._arrived.wait()
                    elif isinstance(item, Quiet):
                        self.cursor = item.position
                        self._pass_time(item.until)
                    else:
                        self._hand_out(item)
                        # While the bus's clock is out, an event's time says nothing about ours.
                        self._pass_time(0 if self.clock.step else min(item[-1].arrival, self.clock.now()) - MARGIN)

    async def _begin(self) -> None:
        await self.clock.known.wait()
        while not self.began.is_set():
            with suppress(BusUnavailable):
                bounds = await self._bus.events.bounds()
                self.cursor = Position(bounds.last, bounds.last_arrival)
                break
            await asyncio.sleep(0.2)
        self.feed = Feed(
            self._bus,
            every_subject(self._bus),
            self.cursor,
            clock=self.clock.now,
            arrived=self._arrived.set,
            lost=self._lost,
        )
        self.began.set()

    def _hand_out(self, batch: list[Message]) -> None:
        shares: dict[MemberFeed, list[Message]] = {}
        for message in batch:
            readers = self._routes.get(message.subject)
            if readers is None:
                readers = self._route(message.subject)
            if len(readers) > 1:
                # Each reader then finds the same fault by itself, and counts it.
                with suppress(EventRejected):
                    message.event = wire.decode(message.data, message.arrival)
            for member in readers:
                shares.setdefault(member, []).append(message)
        for member, share in shares.items():
            member.offer(share)
        self.cursor = Position(batch[-1].seq, max(batch[-1].arrival, self.cursor.arrival))

    def _route(self, subject: str) -> list["MemberFeed"]:
        if len(self._routes) >= _MOST_ROUTES:
            self._routes.clear()
        readers = self._routes[subject] = self._index.readers_of(subject)
        return readers

    def _pass_time(self, until: Micros) -> None:
        if until >= self._earliest_wanted:
            self._earliest_wanted = min((member.pass_time(until) for member in self._members), default=NEVER)
        self.feed.want(self._earliest_wanted)
        first, now = self.feed.stream_start, self.clock.now()
        if first > 1 and now > self._saved_places_at + _SAVE_PLACES_EVERY:
            # Were an idle Sensor's journalled place to leave the stream, its next leader would report a gap.
            self._saved_places_at, halfway = now, (first + self.cursor.seq + 1) // 2
            for member in self._members:
                member.save_place_if_before(halfway)

    def _lost(self, reason: Reason, message: str) -> None:
        if reason is Reason.STREAM_RECREATED:
            self.cursor = Position(0, self.cursor.arrival)
        for member in self._members:
            member.shared_reader_lost(reason, message)


class MemberFeed(Feed):
    """Reads alone until it has all that the shared reader has seen for it, and from then on is served by that."""

    def __init__(
        self,
        shared: SharedFeed,
        bus: Bus,
        subjects: Collection[str],
        position: Position,
        *,
        clock: BusClock,
        arrived: Callable[[], None],
        lost: Callable[[Reason, str], None],
        save_place: Callable[[], None],
    ) -> None:
        super().__init__(bus, subjects, position, clock=clock.now, arrived=self._read_something, lost=lost)
        self._shared, self._own_clock = shared, clock
        self._wake = arrived
        self._save_place = save_place
        self._saved = position.seq
        self._is_served = False
        self._turned = Flag()
        # The newest of its events that the shared reader has seen without handing it over.
        self._missed = Position(0, 0)
        self._wanted_of_shared = NEVER
        self._waiting = self._waiting_bytes = 0

    @property
    def trouble(self) -> str:
        return self._shared.feed.trouble if self._is_served else super().trouble

    @property
    def stream_end(self) -> Position:
        return self._shared.cursor if self._is_served else super().stream_end

    def take(self) -> list[Message] | Quiet | None:
        item = super().take()
        if item is None:
            self._waiting = self._waiting_bytes = 0
        return item

    def want(self, moment: Micros) -> None:
        if not self._is_served:
            super().want(moment)
        elif moment < NEVER:
            self._wanted_of_shared = moment - self._ahead_of_shared()
            self._shared.want(self._wanted_of_shared)

    def _ahead_of_shared(self) -> Micros:
        """Unless the bus's clock has jumped, both tell the bus's time, and differ only by how late each heard it."""
        own, shared = self._own_clock, self._shared.clock
        return own.now() - shared.now() if own.step or shared.step else 0

    def passed(self) -> Position | None:
        if not self._is_served or self._ready:
            return None
        self._catch_up_with_shared()
        self._saved = self._cursor.seq
        return self._cursor

    async def run(self) -> None:
        await self._shared.began.wait()
        self._missed = self._shared.cursor
        self._shared.join(self)
        try:
            # Most Sensors have nothing to catch up on, and so need no consumer at all.
            with suppress(BusUnavailable):
                await self._probe()
            while True:
                self._turned.clear()
                async with alongside(*([] if self._is_served else [super().run()])):
                    await self._turned.wait()
        finally:
            self._shared.leave(self)

    async def _read(self, reader: Reader) -> int:
        await give_way()
        return await super()._read(reader)

    def _read_something(self) -> None:
        cursor, missed = self._cursor, self._missed
        # By time too, since sequences start again with a stream that is made anew.
        if not self._is_served and cursor.seq >= missed.seq and cursor.arrival >= missed.arrival:
            self._check_gap(max(self.stream_start, self._shared.feed.stream_start))
            self._is_served, self._on_bus = True, 0
            self._turned.set()
        self._wake()

    def offer(self, share: list[Message]) -> None:
        if self._is_served and self._ready:
            self._waiting += len(share)
            self._waiting_bytes += sum([len(message.data) for message in share])
            if self._waiting > _MOST_WAITING or self._waiting_bytes > _MOST_WAITING_BYTES:
                self._catch_up_with_shared()
                self._is_served, self._on_bus = False, len(share)
                self._turned.set()
        if self._is_served:
            self._accept(share)
            # The shared reader answers for what lies between.
            self._skipped = 0
        else:
            self._missed = Position(share[-1].seq, share[-1].arrival)

    def pass_time(self, until: Micros) -> Micros:
        """Returns the moment that it still waits for, by the shared clock."""
        if not self._is_served or self._wanted_of_shared <= until:
            self._wanted_of_shared = NEVER
            if self._is_served:
                self._catch_up_with_shared()
                self._hand_over_quiet(until + self._ahead_of_shared())
        return self._wanted_of_shared

    def save_place_if_before(self, seq: int) -> None:
        if self._is_served and self._saved < seq:
            self._save_place()

    def shared_reader_lost(self, reason: Reason, message: str) -> None:
        # One that reads alone finds out by itself, and must still read all that it missed.
        if not self._is_served:
            return
        if reason is Reason.STREAM_RECREATED:
            self._restart()
        else:
            self._lost(reason, message)

    def _catch_up_with_shared(self) -> None:
        shared = self._shared.cursor
        if shared.seq > self._cursor.seq:
            self._cursor = Position(shared.seq, max(shared.arrival, self._cursor.arrival))
