"""Firings that failed for good, kept to be listed, retried or dropped. A released format: one JSON object each."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from typing import TypeVar

import msgspec

from tocsin.bus.interface import Bus, Message, StreamMissing
from tocsin.core.errors import BusFull, BusUnavailable, StoreRefused
from tocsin.core.event import Firing
from tocsin.core.identity import Identity
from tocsin.core.times import Micros
from tocsin.core.waiting import Flag
from tocsin.engine.state.renaming import Renames

Decoded = TypeVar("Decoded")

FORMAT_VERSION = 1
_ENVELOPE_ROOM = 1024
# For whoever only moves them. The Sensor's own limit holds again once it runs.
NO_LIMIT = 2**62


class Failure(msgspec.Struct):
    firing: Firing
    # "failed", or "unknown" if a crash interrupted an action that must not be repeated.
    outcome: str
    error: str
    attempts: int
    time: Micros
    v: int = FORMAT_VERSION
    # The start of the receiver's own words.
    reply: str = ""


class _Part(msgspec.Struct):
    """A firing holds several events, so it can be larger than one message. Such a one is stored in pieces."""

    v: int
    id: str = ""
    part: int = 0
    parts: int = 0
    piece: bytes = b""


class Kept(msgspec.Struct):
    failure: Failure
    seqs: list[int]
    size: int
    stored_at: Micros


class FailedFirings:
    def __init__(self, bus: Bus, owner: Identity, max_bytes: int = 0, renames: Renames | None = None) -> None:
        self._renames = renames
        self.count = 0
        self.grew = Flag()
        self._bus = bus
        self._stream = bus.failures(owner, max_bytes)
        # The sequences of the pieces that follow a large firing's first. None until they have been looked for.
        self._further_pieces: set[int] | None = None
        self._exists = False
        self._turn = asyncio.Lock()

    async def keep(self, failure: Failure) -> None:
        """Storing one again replaces it."""
        if self._bus.room.is_full:
            raise BusFull("the bus is full")
        try:
            async with self._turn:
                if not self._exists:
                    await self._stream.ensure()
                    self._exists = True
            messages = self._messages(failure)
            # One at a time, so that expiry, which cuts the stream's start, never cuts through a firing.
            async with self._turn:
                try:
                    for name, data in messages:
                        await self._stream.append(data, name)
                finally:
                    if len(messages) > 1:
                        self._further_pieces = None
        except BusUnavailable:
            self._exists = False
            raise
        self.count += 1
        self.grew.set()

    def _messages(self, failure: Failure) -> list[tuple[str, bytes]]:
        whole, name = msgspec.json.encode(failure), failure.firing.id
        if len(whole) <= self._bus.max_payload:
            return [(name, whole)]
        size = (self._bus.max_payload - _ENVELOPE_ROOM) * 3 // 4
        pieces = [whole[start : start + size] for start in range(0, len(whole), size)]
        return [
            (f"{name}-{index}", msgspec.json.encode(_Part(FORMAT_VERSION, name, index, len(pieces), piece)))
            for index, piece in enumerate(pieces)
        ]

    async def recount(self) -> None:
        try:
            bounds = await self._stream.bounds()
        except StreamMissing:
            self.count = 0
            return
        if self._further_pieces is None:
            self._further_pieces = found = set()
            try:
                async with aclosing(self._stored(bounds.last)) as messages:
                    found.update([message.seq async for message in messages if _is_further_piece(message)])
            except BusUnavailable:
                self._further_pieces = None
                raise
        if self._further_pieces is not None:
            self.count = bounds.count - sum(seq >= bounds.first for seq in self._further_pieces)

    async def newest(self) -> int:
        try:
            return (await self._stream.bounds()).last
        except StreamMissing:
            return 0

    async def scan(
        self, last: int | None = None, after: int = 0, passing_damaged: bool = False
    ) -> AsyncGenerator[Kept]:
        """Oldest first, from beyond the sequence `after` up to `last`, or else to the newest that there is now."""
        unfinished: dict[str, dict[int, tuple[int, bytes]]] = {}
        async with aclosing(self._stored(await self.newest() if last is None else last, after)) as messages:
            async for message in messages:
                kept = None
                with suppress(*[StoreRefused] * passing_damaged):
                    kept = _assemble(message, unfinished)
                if kept:
                    if self._renames:
                        kept.failure.firing = self._renames.firing(kept.failure.firing)
                    yield kept

    async def _stored(self, last: int, after: int = 0) -> AsyncGenerator[Message]:
        if last <= after or not (left := (await self._stream.bounds()).count):
            return
        async with aclosing(await self._stream.read(seq=after + 1 if after else 0)) as reader:
            while left > 0:
                batch = await reader.take(0.5)
                if not batch and not await reader.backlog():
                    return
                left -= len(batch)
                for message in batch:
                    if message.seq > last:
                        return
                    if message.seq > after:
                        yield message
                if batch and batch[-1].seq == last:
                    return

    async def remove(self, seqs: list[int]) -> None:
        with suppress(StreamMissing):
            await asyncio.gather(*map(self._stream.delete, seqs))
        if self._further_pieces:
            self._further_pieces.difference_update(seqs)

    async def expire(self, before: Micros, permit: Callable[[], Awaitable[None]]) -> int:
        """Returns how many were deleted. The bus is not left to do it, since it would go by a wrong clock too."""
        try:
            bounds = await self._stream.bounds()
        except StreamMissing:
            return 0
        if not bounds.count:
            return 0
        if not self._exists:
            await self._stream.ensure()
            self._exists = True
        expired = last = 0
        async with aclosing(self.scan(bounds.last if bounds.first_arrival < before else 0)) as scan:
            async for kept in scan:
                if max(kept.stored_at, kept.failure.time) >= before:
                    break
                expired, last = expired + 1, kept.seqs[-1]
        if expired:
            await permit()
            await self._stream.trim(last + 1)
        return expired


def _read_part(message: Message) -> _Part:
    part = _decode(message.data, _Part, message.seq)
    if part.v > FORMAT_VERSION:
        raise StoreRefused(f"a failed firing has format version {part.v}, which is newer than this Tocsin")
    return part


def _is_further_piece(message: Message) -> bool:
    with suppress(StoreRefused):
        return _read_part(message).part > 0
    return False


def _decode(data: bytes, kind: type[Decoded], seq: int) -> Decoded:
    try:
        return msgspec.json.decode(data, type=kind)
    except ValueError:
        raise StoreRefused(f"the stored failed firing {seq} is damaged") from None


def _assemble(message: Message, unfinished: dict[str, dict[int, tuple[int, bytes]]]) -> Kept | None:
    part, seqs, whole = _read_part(message), [message.seq], message.data
    if part.parts:
        found = unfinished.setdefault(part.id, {})
        found[part.part] = (message.seq, part.piece)
        if len(found) < part.parts:
            return None
        pieces = [found[index] for index in sorted(unfinished.pop(part.id))]
        seqs, whole = [seq for seq, _ in pieces], b"".join(piece for _, piece in pieces)
    return Kept(_decode(whole, Failure, message.seq), seqs, len(whole), message.arrival)
