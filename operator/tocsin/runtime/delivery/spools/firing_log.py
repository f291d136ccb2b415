"""How each firing ended, without its events' data. That is journalled with the end itself, so it is logged once."""

import asyncio
from collections.abc import AsyncGenerator, Iterable, Mapping

import msgspec

from tocsin.bus.room import Room
from tocsin.core.clock import Clock
from tocsin.core.event import Firing, Json
from tocsin.core.times import Micros
from tocsin.engine.state.format import NEVER
from tocsin.engine.state.renaming import Renames
from tocsin.resources.models.sensor import FiringLogSpec
from tocsin.runtime.delivery.spools.shelf import Shelf
from tocsin.runtime.delivery.spools.spool import AT_ONCE, CHUNK_BYTES, Head, Spool, all_of, read_head
from tocsin.runtime.journal.entries import LOG
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.snapshots import Entries
from tocsin.runtime.telemetry.recurring import Recurring

SUCCEEDED, DEAD_LETTER, SUPERSEDED, DROPPED = "succeeded", "dead letter", "superseded", "dropped"
OUTCOMES = (SUCCEEDED, DEAD_LETTER, "failed", "unknown", SUPERSEDED, DROPPED)

_LONGEST_ERROR = 200
_ENCODED_TOGETHER = 16
_ALERT_STATES = ("raised", "escalated", "reminder", "cleared")
# What may wait in the journal for the shelf. Past this the log loses chunks, and the Sensor goes on.
_MOST_UNSPILLED = 4 << 20
# What the log may take of a bus that is short of room.
_MODEST_BYTES = 1 << 20
_YIELD_AFTER_SECONDS = 60


class Logged(msgspec.Struct, array_like=True, gc=False):
    """Stored by position: add fields at the end only."""

    id: str
    trigger: str
    key: str
    time: Micros
    ended: Micros
    outcome: str
    attempts: int
    retried: int
    # Each event's ID, by the name of its dependency or rule.
    events: dict[str, str]
    error: str = ""
    # What an `alert` step said of one of its events.
    alert: str = ""


class LogHead(Head, kw_only=True):
    # Every firing that ended after this is in the log.
    whole_since: Micros = 0


_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(list[Logged]).decode


def decode_endings(records: bytes, renames: Renames) -> list[Logged]:
    endings = _decode(records)
    for each in endings if renames else ():
        each.trigger = renames.trigger(each.trigger)
        each.events = {renames.input(name): event_id for name, event_id in each.events.items()}
    return endings


def _alert_state(alert: Json) -> str:
    return str(alert["state"]) if type(alert) is dict and alert.get("state") in _ALERT_STATES else ""


class FiringLog:
    def __init__(
        self, spec: FiringLogSpec, journal: Journal, shelf: Shelf, room: Room, clock: Clock, renames: Renames
    ) -> None:
        self.work = Recurring("storing the firing log, which loses endings meanwhile,")
        self.head = LogHead()
        self.spool = Spool(LOG, self.head, journal, shelf)
        self._spec = spec
        self._is_on = spec.enabled
        self._journal = journal
        self._shelf = shelf
        self._room = room
        self._clock = clock
        self._renames = renames
        # When the newest ending of the oldest piece was, and so when that can expire. 0 if it has yet to be read.
        self._oldest_end = 0
        # Its size when the bus last had plenty of room.
        self._unpressed_size = 0

    def restore(self, entries: Mapping[str, bytes], has_past: bool) -> None:
        """`has_past` says that the Sensor may have had firings before."""
        if LOG in entries:
            self.head = read_head(entries[LOG], LogHead, "the firing log")
            self.spool = Spool(LOG, self.head, self._journal, self._shelf)
            self.spool.restore(entries)
        if not self._is_on:
            self.head.whole_since = NEVER
            self.spool.seal()
        elif self.head.whole_since == NEVER or (has_past and LOG not in entries):
            self.head.whole_since = self._clock()
        self._unpressed_size = self.spool.size
        self.spool.save()

    def entries(self) -> Entries:
        return self.spool.entries()

    def add(self, firing: Firing, outcome: str, attempts: int, error: str = "", now: Micros = 0) -> None:
        """Call it together with the change to the journal that ends the firing."""
        self.add_all([firing], outcome, attempts, error, now)

    def add_all(self, firings: Iterable[Firing], outcome: str, attempts: int, error: str, now: Micros) -> None:
        if not self._is_on:
            return
        now, error, endings = now or self._clock(), error[:_LONGEST_ERROR], []
        for each in firings:
            events, alert = {}, ""
            for name, event in each.events.items():
                events[name] = event.id
                if not alert and type(event.data) is dict and "alert" in event.data:
                    alert = _alert_state(event.data["alert"])
            ending = Logged(
                each.id, each.trigger, each.key, each.time, now, outcome, attempts, each.retried, events, error, alert
            )
            endings.append(ending)
        # The spool only puts commas between records, so a few can be encoded as one.
        for start in range(0, len(endings), _ENCODED_TOGETHER):
            self.spool.add(_encode(endings[start : start + _ENCODED_TOGETHER])[1:-1])

    def before_commit(self) -> None:
        spool = self.spool
        if spool.tail_bytes >= CHUNK_BYTES:
            allowed = 0 if self._room.is_full else min(_MOST_UNSPILLED, self._room.pending_bytes)
            for number in spool.unspilled():
                if spool.tail_bytes > allowed and (chunk := spool.in_tail(number)):
                    self._note_loss(chunk.records)
                    spool.forget(number)
        spool.before_commit()

    def _note_loss(self, records: bytes | None) -> None:
        if records:
            self.head.whole_since = max(self.head.whole_since, _decode(records)[-1].ended + 1)
            self.spool.save()

    def _cap(self) -> int:
        room, cap = self._room, self._spec.max_bytes if self._is_on else 0
        if not (room.is_filling or room.is_full):
            self._unpressed_size = self.spool.size
            return cap
        yields = room.seconds_full > _YIELD_AFTER_SECONDS
        return min(cap, _MODEST_BYTES if yields else max(_MODEST_BYTES, self._unpressed_size))

    def _is_over(self, now: Micros) -> bool:
        spool = self.spool
        # Sealed chunks in the journal are about to shrink, so they count only once they are on the shelf.
        size = self.head.shelved_bytes + min(spool.tail_bytes, CHUNK_BYTES)
        is_old = self._oldest_end < now - self._spec.retention
        return self.head.first < spool.end and (is_old or size > self._cap() or not self._is_on)

    def has_work(self, now: Micros) -> bool:
        return self._is_over(now) or self.spool.can_sweep or (self.spool.can_spill and not self._room.is_full)

    async def tend(self, clock: Clock) -> None:
        """Until there is nothing more to do."""
        while self.has_work(clock()):
            with self.work.attempt():
                if self.spool.can_sweep:
                    await self.spool.sweep()
                if self.spool.can_spill and self._is_on and not self._room.is_full:
                    await self.spool.spill()
                if self._is_over(clock()):
                    await self._shed(clock() - self._spec.retention)
                await asyncio.sleep(0)
                continue
            await asyncio.sleep(1)

    async def _shed(self, before: Micros) -> None:
        """Some of the oldest go, if they are too old or too many."""
        spool, head = self.spool, self.head
        if head.first == head.open:
            return self._shed_blocks(before)
        excess = head.shelved_bytes + min(spool.tail_bytes, CHUNK_BYTES) - self._cap()
        sealed = head.open - head.first
        count = min(max(1, 1 + excess * sealed // max(1, head.shelved_bytes)), sealed, AT_ONCE)
        async with spool.turn:
            for chunk in await all_of(map(spool.read, range(head.first, head.first + count))):
                end = _decode(chunk.records)[-1].ended if chunk.records else 0
                if excess <= 0 and end >= before and self._is_on:
                    self._oldest_end = end
                    break
                head.whole_since = max(head.whole_since, end + 1)
                excess, self._oldest_end = excess - chunk.shelved_bytes, 0
                spool.pop(chunk)
        return None

    def _shed_blocks(self, before: Micros) -> None:
        """A quiet Sensor's whole log is its open chunk."""
        spool, number = self.spool, self.head.open
        spool.in_tail(number)
        for place, block in list(spool.tail.get(number, {}).items()):
            self._oldest_end = _decode(block)[-1].ended
            if self._oldest_end >= before and spool.tail_bytes <= self._cap():
                break
            self._note_loss(block)
            spool.forget_block(number, place)

    async def newest_first(
        self, start: int | None = None, needle: bytes = b""
    ) -> AsyncGenerator[tuple[int, list[Logged] | None]]:
        """Each chunk's number and its endings, oldest first, or None if it is lost. One without `needle` gives []."""
        newest = self.spool.end - 1
        number = newest if start is None else min(start, newest)
        while number >= self.head.first:
            chunk = await self.spool.read(number)
            if chunk.records is None:
                yield number, None
            else:
                yield number, decode_endings(chunk.records, self._renames) if needle in chunk.records else []
            number -= 1
