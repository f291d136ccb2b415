"""Firings that failed for good, kept to be listed, retried or dropped. A released format: one JSON object each."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress

import msgspec

from tocsin.bus.interface import Stream, StreamMissing
from tocsin.core.errors import BusUnavailable, StoreRefused
from tocsin.core.event import Firing
from tocsin.core.times import Micros

FORMAT_VERSION = 1
_ENVELOPE_ROOM = 1024


class Failure(msgspec.Struct):
    firing: Firing
    # "failed", or "unknown" if a crash interrupted an action that must not be repeated.
    outcome: str
    error: str
    attempts: int
    time: Micros
    v: int = FORMAT_VERSION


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


class FailedFirings:
    def __init__(self, stream: Stream, max_payload: int) -> None:
        self.count = 0
        self._stream = stream
        self._max_payload = max_payload
        self._exists = False
        self._creating = asyncio.Lock()

    async def keep(self, failure: Failure) -> None:
        """Storing one again replaces it."""
        try:
            async with self._creating:
                if not self._exists:
                    await self._stream.ensure()
                    self._exists = True
            for name, data in self._messages(failure):
                await self._stream.append(data, name)
        except BusUnavailable:
            self._exists = False
            raise
        self.count += 1

    def _messages(self, failure: Failure) -> list[tuple[str, bytes]]:
        whole, name = msgspec.json.encode(failure), failure.firing.id
        if len(whole) <= self._max_payload:
            return [(name, whole)]
        size = (self._max_payload - _ENVELOPE_ROOM) * 3 // 4
        pieces = [whole[start : start + size] for start in range(0, len(whole), size)]
        return [
            (f"{name}-{index}", msgspec.json.encode(_Part(FORMAT_VERSION, name, index, len(pieces), piece)))
            for index, piece in enumerate(pieces)
        ]

    async def recount(self) -> None:
        try:
            self.count = (await self._stream.bounds()).count
        except StreamMissing:
            self.count = 0

    async def scan(self) -> AsyncGenerator[Kept]:
        """Oldest first, up to the newest that there is now."""
        try:
            bounds = await self._stream.bounds()
        except StreamMissing:
            return
        unfinished: dict[str, dict[int, tuple[int, bytes]]] = {}
        seen = 0
        async with aclosing(await self._stream.read()) as reader:
            while seen < bounds.count:
                batch = await reader.take(0.5)
                if not batch and not await reader.backlog():
                    return
                for message in batch:
                    if message.seq > bounds.last:
                        return
                    seen += 1
                    if kept := _assemble(message.seq, message.data, unfinished):
                        yield kept

    async def remove(self, kept: Kept) -> None:
        with suppress(StreamMissing):
            for seq in kept.seqs:
                await self._stream.delete(seq)


def _assemble(seq: int, data: bytes, unfinished: dict[str, dict[int, tuple[int, bytes]]]) -> Kept | None:
    try:
        part = msgspec.json.decode(data, type=_Part)
        if part.v > FORMAT_VERSION:
            raise StoreRefused(f"a failed firing has format version {part.v}, which is newer than this Tocsin")
        if not part.parts:
            return Kept(msgspec.json.decode(data, type=Failure), [seq])
        found = unfinished.setdefault(part.id, {})
        found[part.part] = (seq, part.piece)
        if len(found) < part.parts:
            return None
        seqs, pieces = zip(*(found[index] for index in sorted(unfinished.pop(part.id))), strict=True)
        return Kept(msgspec.json.decode(b"".join(pieces), type=Failure), list(seqs))
    except ValueError:
        raise StoreRefused(f"the stored failed firing {seq} is damaged") from None
