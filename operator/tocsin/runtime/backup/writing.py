"""Copying what a bus holds while it is in use.

The order makes the copy consistent. Sources' positions come first, so every event before them is on the bus by the time
that events are copied. Sensors come next, and then every event that one of them has yet to read.
"""

import secrets
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import aclosing

import msgspec
from msgspec import Raw

from tocsin.bus import wire
from tocsin.bus.deeds import Deed
from tocsin.bus.interface import Bus, Message, Position, Stream
from tocsin.core.errors import EventRejected, TocsinError
from tocsin.core.identity import Identity
from tocsin.core.times import Micros
from tocsin.runtime.backup.format import (
    FRAME_BYTES,
    Encoder,
    Entries,
    Events,
    Frame,
    Head,
    Partition,
    State,
    Stored,
    Tail,
)
from tocsin.runtime.backup.inventory import states_on
from tocsin.runtime.backup.stores import STORES, Purpose
from tocsin.runtime.journal.entries import PLACE, RESTORED, RETRIED
from tocsin.runtime.journal.recovery import Recovery
from tocsin.runtime.lasting.reading import follow_journal, last_header, read_all
from tocsin.runtime.resizing.shares import Journals
from tocsin.runtime.sensor.place import Place

_decode_changes = msgspec.json.Decoder(dict[str, Raw]).decode
_MOST_FRESH_STARTS = 5


class Changes(Recovery):
    """Hands on a journal's changes in place of adding them up, so that the state is never all in memory."""

    def __init__(self) -> None:
        super().__init__()
        self.bodies: list[bytes] = []

    def _apply(self, changes: bytes, seq: int) -> None:
        self.bodies.append(changes)


class Backup:
    def __init__(self, bus: Bus, namespace: str, is_local: bool, now: Micros) -> None:
        """With no namespace, it takes all."""
        self._bus, self._namespace, self._is_local, self._now = bus, namespace, is_local, now
        # Where each Sensor would read on from.
        self._positions: set[Position] = set()

    async def pieces(self) -> AsyncGenerator[bytes]:
        """The file."""
        encoder = Encoder()
        states = await states_on(self._bus, self._namespace, self._is_local)
        yield encoder.start() + encoder.frame(Head(secrets.token_hex(8), self._now))
        for part in (*(self._state(*state) for state in states), self._events()):
            async with aclosing(part) as frames:
                async for frame in frames:
                    yield encoder.frame(frame)
        yield encoder.end()

    async def _state(self, deed: Deed, has_name: bool) -> AsyncGenerator[Frame]:
        journals, title = Journals(self._bus, deed.owner()), deed.title
        if (share := await journals.stored_share(1)) is None:
            return
        state_id = title.word if title.by == "id" else ""
        state = (
            title.namespace,
            deed.name,
            has_name,
            state_id,
            deed.retain,
            deed.home.origin,
            share.count,
            share.by_shard,
        )
        yield State("Sensor" if title.kind == "Sensor" else "EventSource", *state)
        for number in range(0 if share.resize else share.count):
            async with aclosing(self._partition(deed.owner(number))) as frames:
                async for frame in frames:
                    yield frame
        later = await journals.stored_share(1) or share
        if share.resize or later.resize or later.resizes != share.resizes:
            raise TocsinError(f"Sensor {deed.name} is changing its number of partitions: try again when it has")

    async def _partition(self, owner: Identity) -> AsyncGenerator[Frame]:
        """Firings move between the journal and the stores both ways, so the stores are read before it and after."""
        copied = dict.fromkeys(STORES if owner.kind == "Sensor" else (), 0)
        apart: dict[str, bytes] = {}
        for part in (
            self._stores(owner, copied),
            _journal(self._bus.journal(owner), apart),
            self._stores(owner, copied),
        ):
            async with aclosing(part) as frames:
                async for frame in frames:
                    yield frame
        if PLACE in apart:
            place = msgspec.json.decode(apart[PLACE], type=Place)
            self._positions |= {place.position, place.unsettled_since or place.position}
        header = await last_header(self._bus.journal(owner))
        yield Partition(apart.get(PLACE), apart.get(RESTORED), header.since if header else 0)

    async def _stores(self, owner: Identity, copied: dict[Purpose, int]) -> AsyncGenerator[Frame]:
        for purpose, last in copied.items():
            async with aclosing(read_all(STORES[purpose](self._bus, owner), seq=last + 1)) as batches:
                async for batch in batches:
                    copied[purpose] = batch[-1].seq if batch else copied[purpose]
                    for piece in _pieces(batch):
                        yield Stored(purpose, [(each.subject.rpartition(".")[2], each.data) for each in piece])

    async def _events(self) -> AsyncGenerator[Frame]:
        stream = self._bus.events
        bounds = await stream.bounds()
        unread = [each for each in self._positions if each.precedes(bounds.last, bounds.last_arrival)]
        if unread and bounds.count:
            by_time = any(not 0 < each.seq <= bounds.last or bounds.restarted_since(each) for each in unread)
            # Unread by anyone is unread by this.
            start = Position(min((each.seq for each in unread if each.seq), default=0), min(e.arrival for e in unread))
            reading = read_all(stream, seq=0 if by_time else start.seq + 1, time=start.arrival + 1, last=bounds.last)
            async with aclosing(reading) as batches:
                async for batch in batches:
                    for piece in _pieces(each for each in batch if start.precedes(each.seq, each.arrival)):
                        yield Events([(each.seq, each.arrival, each.data) for each in piece if _is_event(each.data)])
        yield Tail(Position(bounds.first, bounds.first_arrival), Position(bounds.last, bounds.last_arrival))


def _pieces(messages: Iterable[Message]) -> Iterator[list[Message]]:
    piece: list[Message] = []
    size = 0
    for message in messages:
        piece.append(message)
        if (size := size + len(message.data)) > FRAME_BYTES:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece


def _is_event(data: bytes) -> bool:
    """Sensors pass over what is not."""
    try:
        wire.decode(data, 0)
    except EventRejected:
        return False
    return True


async def _journal(journal: Stream, apart: dict[str, bytes]) -> AsyncGenerator[Frame]:
    """The entries that hold sequences go into `apart`."""
    recovery, size, starts = Changes(), 0, list[int]()
    changes: dict[str, Raw] = {}
    async with aclosing(follow_journal(journal, recovery)) as steps:
        async for _ in steps:
            if starts[-1:] != [recovery.began_at]:
                if len(starts) == _MOST_FRESH_STARTS:
                    raise TocsinError("a journal changes faster than it can be copied: suspend its Sensor meanwhile")
                starts.append(recovery.began_at)
                changes, size = {}, 0
                apart.clear()
                yield Entries(b"{}", afresh=True)
            for body in recovery.bodies:
                for name, value in _decode_changes(body).items():
                    if name in (PLACE, RESTORED, RETRIED):
                        apart[name] = bytes(value)
                        continue
                    size += len(value) + len(name)
                    changes[name] = value
                    if size > FRAME_BYTES:
                        yield Entries(msgspec.json.encode(changes))
                        changes, size = {}, 0
            recovery.bodies.clear()
    for name in [name for name, value in apart.items() if value == b"null"]:
        del apart[name]
    yield Entries(msgspec.json.encode(changes))
