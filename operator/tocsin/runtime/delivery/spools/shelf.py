"""Chunks by name, in a stream that is made only when the first is stored.

A released format. A chunk is compressed, and cut into parts that are named CHUNK-0, CHUNK-1 and so on. Each is a line
of JSON and then its bytes. Part 0 is stored last and deleted last, so it says whether the chunk is there.
"""

import asyncio
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

import msgspec

from tocsin.bus.interface import Bus, StreamMissing
from tocsin.core.errors import BusUnavailable
from tocsin.core.identity import Identity

# A part fits on any bus that a backup may be restored to.
_LARGEST_PART = 512 << 10
_HEADER_ROOM = 64
# A bus that cannot read its disk says "not found" too, so a chunk is given up only after this many looks.
LOOKS = 30


class _Header(msgspec.Struct):
    v: int
    parts: int


class Shelved(NamedTuple):
    seqs: list[int]
    packed: bytes

    def unpack(self) -> bytes | None:
        """None if it is damaged."""
        try:
            return zlib.decompress(self.packed)
        except zlib.error:
            return None


class Shelf:
    def __init__(self, bus: Bus, owner: Identity, permit: Callable[[], Awaitable[None]]) -> None:
        # False while the journal names no chunk here. Any that are there all the same were a lost journal's.
        self.is_in_use = False
        self._bus = bus
        self._stream = bus.spool(owner)
        self._permit = permit
        self._exists = False
        self._turn = asyncio.Lock()

    async def put(self, name: str, body: bytes) -> int:
        """Storing one again replaces it. Returns the room that it takes."""
        packed, size = zlib.compress(body, 1), min(self._bus.max_payload, _LARGEST_PART) - _HEADER_ROOM
        starts = range(0, len(packed), size)
        header = msgspec.json.encode(_Header(1, len(starts)))
        try:
            await self._prepare()
            for part, start in reversed(list(enumerate(starts))):
                await self._stream.append(b"%b\n%b" % (header, packed[start : start + size]), f"{name}-{part}")
        except BusUnavailable:
            self._exists = False
            raise
        return len(packed)

    async def _prepare(self) -> None:
        async with self._turn:
            if not self._exists:
                await self._stream.ensure()
                if not self.is_in_use:
                    await self.clear()
                self._exists = self.is_in_use = True

    async def clear(self) -> None:
        with suppress(StreamMissing):
            if (bounds := await self._stream.bounds()).count:
                await self._permit()
                await self._stream.trim(bounds.last + 1)

    async def get(self, name: str) -> Shelved | None:
        seqs: list[int] = []
        pieces: list[bytes] = []
        parts = 1
        with suppress(StreamMissing, ValueError):
            while len(pieces) < parts and (message := await self._stream.named(f"{name}-{len(pieces)}")):
                line, _, piece = message.data.partition(b"\n")
                seqs.append(message.seq)
                pieces.append(piece)
                parts = msgspec.json.decode(line, type=_Header).parts
        return Shelved(seqs, b"".join(pieces)) if seqs else None

    async def body(self, name: str, looks: int = 1) -> bytes | None:
        """None if it is missing or damaged at each look, a second apart."""
        for look in range(looks):
            await asyncio.sleep(1 if look else 0)
            if (found := await self.get(name)) and (body := found.unpack()) is not None:
                return body
        return None

    async def remove(self, seqs: list[int]) -> None:
        with suppress(StreamMissing):
            for seq in reversed(seqs):
                await self._stream.delete(seq)
