"""One journal as a subject of a stream that many share, numbered 1, 2, 3 as if it had the stream to itself.

The journal's fence goes by those numbers, so every process must count alike, and the server is trusted with nothing but
the order. Each message starts with a line, which is a released format, that names the message which its sender saw last
and the number that it expects. If that message is indeed the one before it, the number is right. Any other message is
counted on from the one before. A trim leaves one message more than it must, so that the first can still be checked.
"""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from tocsin.bus.interface import Bounds, Message, StreamMissing, StreamUnreadable
from tocsin.bus.jetstream.stream import JetStreamStream
from tocsin.core.errors import BusUnavailable, StoreRefused
from tocsin.core.times import Micros

FORMAT_VERSION = 1


class _Link(msgspec.Struct):
    number: int
    # A sequence of the shared stream.
    after: int
    # The journal ends before this message, and goes on in a stream of its own.
    is_seal: bool = False
    v: int = FORMAT_VERSION


class _Seen(NamedTuple):
    seq: int
    arrival: Micros
    size: int
    # 0 for a message that is no part of the journal: it was trimmed, or sent to one that was lost.
    number: int
    is_checked: bool
    is_seal: bool


def _link_of(message: Message) -> _Link:
    try:
        link = msgspec.json.decode(message.data.partition(b"\n")[0], type=_Link)
    except ValueError:
        raise StoreRefused(
            f"the journal is damaged: message {message.seq} of {message.subject} is unreadable"
        ) from None
    if link.v > FORMAT_VERSION:
        raise StoreRefused(
            f"the journal has format version {link.v}, and this one reads {FORMAT_VERSION}: upgrade Tocsin"
        )
    return link


class SharedJournal:
    def __init__(self, stream: JetStreamStream, name: str) -> None:
        # Goes up whenever the journal had to be read from its start, and so may not be the one that was known.
        self.fresh_starts = 0
        self._stream = stream
        self._name = name
        self._seen: list[_Seen] = []
        self._turn = asyncio.Lock()

    @property
    def is_sealed(self) -> bool:
        return bool(self._seen) and self._seen[-1].is_seal

    @property
    def _records(self) -> list[_Seen]:
        return [each for each in self._seen if each.number and not each.is_seal]

    @property
    def bounds(self) -> Bounds:
        """As last seen."""
        if not (records := self._records):
            last = self._seen[-1].number - 1 if self.is_sealed else 0
            return Bounds(0, last + 1 if last else 0, 0, last, 0)
        first, last_record = records[0], records[-1]
        size = sum(each.size for each in records)
        return Bounds(len(records), first.number, first.arrival, last_record.number, last_record.arrival, size)

    async def catch_up(self) -> None:
        async with self._turn:
            try:
                newest = await self._stream.named(self._name)
                # The server answers a disk error with "no message found".
                if newest is None and await self._stream.names(self._name):
                    raise StreamUnreadable("the bus holds a journal that it fails to read")
            except StreamMissing:
                newest = None
            if newest is None:
                self._start_afresh()
            elif not self._seen or (newest.seq, newest.arrival) != self._seen[-1][:2]:
                await self._read_up_to(newest.seq)

    async def append(self, data: bytes, is_seal: bool = False) -> int:
        """Its number, or 0 if it did not become a part of the journal."""
        async with self._turn:
            last = self._seen[-1] if self._seen else None
            link = _Link(last.number + 1, last.seq, is_seal) if last else _Link(1, 0, is_seal)
            seq = await self._stream.append(b"%b\n%b" % (msgspec.json.encode(link), data), self._name)
            await self._read_up_to(seq)
            return next((each.number for each in reversed(self._seen) if each.seq == seq), 0)

    def _start_afresh(self) -> None:
        self._seen = []
        self.fresh_starts += 1

    async def _read_up_to(self, end: int) -> None:
        """Messages are deleted oldest first, so none was missed if the one that reading began from is still there."""
        if self._seen and end > (last := self._seen[-1]).seq:
            found = await self._between(last.seq, end)
            if await self._still_holds(last.seq, last.arrival):
                return self._count(found)
        return await self._read_afresh()

    async def _read_afresh(self) -> None:
        found = await self._between(0, None)
        if found and not await self._still_holds(found[0].seq, found[0].arrival):
            raise BusUnavailable("the journal was trimmed while it was read")
        self._start_afresh()
        self._count(found)

    async def _between(self, after: int, end: int | None) -> list[Message]:
        found = []
        while (end is None or after < end) and (message := await self._stream.next_named(self._name, after)):
            found.append(message)
            after = message.seq
        if end is not None and after < end:
            raise BusUnavailable("the bus does not show what it has just stored")
        return found

    async def _still_holds(self, seq: int, arrival: Micros) -> bool:
        message = await self._stream.get(seq)
        return message is not None and message.arrival == arrival

    def _count(self, messages: Sequence[Message]) -> None:
        for message in messages:
            if self.is_sealed:
                return
            link, before = _link_of(message), self._seen[-1] if self._seen else None
            counted_on = before.number + 1 if before and before.number else 0
            is_checked = before is not None and link.after == before.seq
            number = link.number if is_checked else counted_on or int(link.number == 1)
            if number != counted_on:
                self._disown(len(self._seen))
            is_seal = link.is_seal and number > 0
            self._seen.append(_Seen(message.seq, message.arrival, len(message.data), number, is_checked, is_seal))

    def _disown(self, count: int) -> None:
        self._seen[:count] = [each._replace(number=0) for each in self._seen[:count]]

    async def get(self, number: int) -> Message | None:
        if (seen := next((each for each in self._records if each.number == number), None)) is None:
            return None
        message = await self._stream.get(seen.seq)
        if message is None or message.arrival != seen.arrival:
            # Another process has trimmed it, which catching up does not show.
            async with self._turn:
                if seen in self._seen:
                    await self._read_afresh()
            return None
        return Message(number, message.arrival, self._name, message.data.partition(b"\n")[2])

    async def trim(self, before: int) -> None:
        starts = [n for n, each in enumerate(self._seen) if each.is_checked and 0 < each.number <= before]
        if not starts or not starts[-1]:
            return
        *doomed, witness = self._seen[: starts[-1]]
        # One at a time: their order matters, and a filtered purge is not safe. See JetStreamStream.trim.
        for each in doomed:
            await self._stream.delete(each.seq)
        async with self._turn:
            if witness in self._seen:
                del self._seen[: self._seen.index(witness)]
                self._disown(1)

    async def clear(self) -> None:
        await self._stream.delete_named(self._name)
        self._start_afresh()
