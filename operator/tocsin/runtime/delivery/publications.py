"""Storing the events that firings make, each exactly once.

The bus forgets IDs after its duplicate window, so that is not relied on. Whenever an event may or may not have been
stored, after a time-out or a recovery, the stream is read to find out. The journal holds the place to read from.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import aclosing, suppress

from tocsin.bus import wire
from tocsin.bus.interface import Bus, Message, Position, StreamFull
from tocsin.bus.subjects import newest_of
from tocsin.core.errors import BusFull, BusUnavailable, EventRejected
from tocsin.core.event import Event, Json
from tocsin.core.waiting import Flag
from tocsin.runtime.delivery.made_events import dead_letter_id, firing_id_of
from tocsin.runtime.delivery.pending import Pending
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.telemetry.recurring import Recurring

# On a full bus, Sensors that only need to shrink go first.
_YIELD_SECONDS = 60


class Publications:
    def __init__(
        self, bus: Bus, journal: Journal, subjects: Collection[str], since: Position, stream_end: Callable[[], Position]
    ) -> None:
        """`since` is what the last leader's `unsettled_since` said."""
        self.work = Recurring("publishing a firing's event, which stays pending meanwhile,")
        self._bus = bus
        self._journal = journal
        self._stream_end = stream_end
        self._subjects = subjects
        self._restored_since = since
        self.recovered = Flag()
        # By a pending firing's ID, oldest first: no event of its can have been stored before this.
        self._unsettled: dict[str, Position] = {}
        # By an event's ID: its data, if it was found on the bus.
        self._found: dict[str, Json] = {}
        self._doubtful: set[str] = set()
        self._looking = asyncio.Lock()

    def unsettled_since(self) -> Position | None:
        """Every event whose firing the journal does not yet know to be past it was stored after this, or will be."""
        if not self._subjects:
            return None
        if not self.recovered.is_set():
            return self._restored_since
        return next(iter(self._unsettled.values()), None) or self._stream_end()

    async def recover(self, pending: Mapping[str, Pending]) -> None:
        """Find what the last leader published for these firings without journalling it."""
        if self._subjects and pending:
            dead_letters = {dead_letter_id(each.id): each.id for each in pending.values() if each.progress}

            def owner(event_id: str) -> str:
                return dead_letters.get(event_id) or firing_id_of(event_id)

            await self._look(self._restored_since, lambda event_id: owner(event_id) in pending)
            self._unsettled = dict.fromkeys(map(owner, self._found), self._restored_since)
        self.recovered.set()

    @property
    def may_have_found(self) -> bool:
        """False spares a firing the call of `found`."""
        return bool(self._found) or not self.recovered.is_set()

    async def found(self, event_id: str) -> Json:
        """The data of a result that is on the bus already, or None."""
        await self.recovered.wait()
        return self._found.pop(event_id, None)

    async def publish(self, pending: Pending, event: Event) -> None:
        """Returns once the event is on the bus, however long that is away. Raises EventRejected."""
        if not self.recovered.is_set():
            await self.recovered.wait()
        self._unsettled.setdefault(pending.id, self._stream_end())
        if event.id in self._doubtful:
            await self._look_for(event.id)
        while event.id not in self._found:
            if self._must_yield:
                await asyncio.sleep(1)
                continue
            if not self._journal.may_act():
                await self._journal.permit()
            try:
                await self._bus.publish(event)
            except (BusFull, StreamFull) as error:
                self.work.failed(error)
                await asyncio.sleep(1)
            except BusUnavailable as error:
                self.work.failed(error)
                await self._look_for(event.id)
            else:
                break
        self._found.pop(event.id, None)
        self.work.succeeded()

    async def try_together(self, firing_ids: Sequence[str], events: Sequence[Event]) -> list[bool]:
        """One try at each firing's new event. True for those that are stored: give the others to `publish`."""
        if self._must_yield or not self._journal.may_act():
            return [False] * len(events)
        stream_end = self._stream_end()
        for firing_id in firing_ids:
            self._unsettled.setdefault(firing_id, stream_end)
        outcomes = await self._bus.publish_together(events)
        stored = [isinstance(outcome, bool) for outcome in outcomes]
        if all(stored):
            self.work.succeeded()
            return stored
        for event, outcome in zip(events, outcomes, strict=True):
            if not isinstance(outcome, bool | BusFull | StreamFull | EventRejected):
                self._doubtful.add(event.id)
        return stored

    @property
    def _must_yield(self) -> bool:
        return 0 < self._bus.room.seconds_full < _YIELD_SECONDS

    def is_unsettled(self, pending: Pending) -> bool:
        """Once `recovered`: whether an event of its is on the bus, and the journal does not know."""
        return pending.id in self._unsettled

    def settled(self, *firings: Pending) -> None:
        """Call it together with the change to the journal that makes their events needless to look for."""
        for pending in firings if self._unsettled else ():
            self._unsettled.pop(pending.id, None)

    async def _look_for(self, event_id: str) -> None:
        """One look serves all whose doubt arose before it began."""
        self._doubtful.add(event_id)
        async with self._looking:
            if event_id in self._doubtful:
                wanted = set(self._doubtful)
                # A request that was only slow has time to land, and a record that counts shows that the bus is back.
                await asyncio.sleep(0.25)
                await self._journal.stored()
                await self._look(next(iter(self._unsettled.values())), wanted.__contains__)
                self._doubtful -= wanted

    async def _look(self, since: Position, is_wanted: Callable[[str], bool]) -> None:
        while True:
            with suppress(BusUnavailable):
                bounds = await self._bus.events.settled_bounds()
                after = 0 if bounds.restarted_since(since) or bounds.last < since.seq else since.seq
                newest = await newest_of(self._bus.events, self._subjects)
                if (last := max((each.seq for each in newest if each), default=0)) > after:
                    await self._read(after, last, is_wanted)
                return
            await asyncio.sleep(0.25)

    async def _read(self, after: int, last: int, is_wanted: Callable[[str], bool]) -> None:
        async with aclosing(await self._bus.events.read(seq=after + 1, subjects=self._subjects)) as reader:
            batch: list[Message] = []
            while not batch or batch[-1].seq < last:
                if not (batch := await reader.take(2)):
                    raise BusUnavailable("the stream gave less than it holds")
                for message in batch:
                    with suppress(EventRejected):
                        event = wire.decode(message.data, message.arrival)
                        if message.subject in self._subjects and is_wanted(event.id):
                            self._found[event.id] = event.data
