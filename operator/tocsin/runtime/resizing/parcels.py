"""What the old partitions hand to the new ones, by way of the bus. A released format.

A parcel is a list of items as MessagePack, on a shelf under LABEL-NUMBER, and LABEL-index lists them all. Each attempt
at packing has a new label, so whatever an earlier attempt stored, however late, is never read.
"""

import asyncio
import secrets
from bisect import bisect_right
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from operator import itemgetter
from typing import TypeVar

import msgspec

from tocsin.bus.interface import Bus
from tocsin.core.errors import BusUnavailable, StoreRefused
from tocsin.core.event import SHARDS
from tocsin.core.identity import Identity
from tocsin.runtime.delivery.spools.shelf import LOOKS, Shelf

FORMAT_VERSION = 1
# The address of what goes to every partition.
EVERYONE = -1
_PARCEL_BYTES = 256 << 10

# The kinds of item. Those of a suspended trigger's firings have its name after the prefix.
STATE, SEEN, NOTES, KEPT, LOGGED, AHEAD, BEHIND, HELD = (
    "state",
    "seen",
    "notes",
    "kept",
    "log",
    "ahead",
    "behind",
    "held/",
)

# Its rank, by which several senders' are merged; a name; and a value.
Item = tuple[int, str, bytes]
T = TypeVar("T")

_decode_items = msgspec.msgpack.Decoder(list[Item]).decode
_rank = itemgetter(0)


class _Index(msgspec.Struct):
    # By kind and address.
    parcels: dict[str, dict[int, list[int]]] = {}
    v: int = FORMAT_VERSION


def parcel_shelf(bus: Bus, sensor: Identity, permit: Callable[[], Awaitable[None]]) -> Shelf:
    """One for all its partitions, under a number that none of them can have."""
    shelf = Shelf(bus, replace(sensor, partition=SHARDS), permit)
    shelf.is_in_use = True
    return shelf


async def insistently(request: Callable[[], Awaitable[T]]) -> T:
    """For what can be repeated, and would be dear to begin again."""
    while True:
        with suppress(BusUnavailable):
            return await request()
        await asyncio.sleep(0.25)


class _Filling(msgspec.Struct):
    items: list[Item] = []
    size: int = 0
    rank: int = -(2**62)


class Outbox:
    def __init__(self, shelf: Shelf) -> None:
        self.label = secrets.token_hex(6)
        self._shelf = shelf
        self._index = _Index()
        self._filling: dict[tuple[str, int], _Filling] = {}
        self._count = 0

    def add(self, kind: str, address: int, name: str, value: bytes, rank: int = 0) -> bool:
        """Items keep their order, whatever their ranks. True if it is time to `send`."""
        if (filling := self._filling.get((kind, address))) is None:
            filling = self._filling[kind, address] = _Filling()
        filling.rank = max(filling.rank, rank)
        filling.items.append((filling.rank, name, value))
        filling.size += len(name) + len(value)
        return filling.size >= _PARCEL_BYTES

    async def send(self, least: int = _PARCEL_BYTES) -> None:
        for (kind, address), filling in self._filling.items():
            if filling.items and filling.size >= least:
                self._count += 1
                await self._put(str(self._count), filling.items)
                self._index.parcels.setdefault(kind, {}).setdefault(address, []).append(self._count)
                filling.items, filling.size = [], 0

    async def close(self) -> None:
        await self.send(0)
        await self._put("index", self._index)

    async def _put(self, name: str, content: object) -> None:
        body = msgspec.msgpack.encode(content)
        await insistently(lambda: self._shelf.put(f"{self.label}-{name}", body))


class Inbox:
    def __init__(self, shelf: Shelf, labels: Sequence[str], address: int) -> None:
        self.senders = range(len(labels))
        self._shelf, self._labels, self._address = shelf, labels, address
        self._indexes: list[_Index] = []

    async def open(self) -> None:
        for sender in self.senders:
            index = msgspec.msgpack.decode(await self._get(sender, "index"), type=_Index)
            if index.v > FORMAT_VERSION:
                raise StoreRefused(f"a resize was begun with format version {index.v}: upgrade Tocsin")
            self._indexes.append(index)

    @property
    def kinds(self) -> list[str]:
        return sorted({kind for index in self._indexes for kind, to in index.parcels.items() if self._address in to})

    async def _get(self, sender: int, name: str) -> bytes:
        if (body := await insistently(lambda: self._shelf.body(f"{self._labels[sender]}-{name}", LOOKS))) is not None:
            return body
        raise StoreRefused(f"the bus has lost state that partition {sender} handed over in a resize: restore a backup")

    async def of(self, sender: int, kind: str) -> AsyncGenerator[list[Item]]:
        to = self._indexes[sender].parcels.get(kind, {})
        for number in (*to.get(EVERYONE, ()), *to.get(self._address, ())):
            yield _decode_items(await self._get(sender, str(number)))

    async def merged(self, kind: str) -> AsyncGenerator[list[Item]]:
        """All senders' items by rank, each sender's in their own order. It holds one parcel of each at a time."""
        feeds = {sender: self.of(sender, kind) for sender in self.senders}
        waiting: dict[int, list[Item]] = {}
        while True:
            for sender in [sender for sender in feeds if not waiting.get(sender)]:
                if not (items := await anext(feeds[sender], None)):
                    del feeds[sender]
                waiting[sender] = items or []
            if not feeds:
                return
            bound, due = min(waiting[sender][-1][0] for sender in feeds), []
            for items in waiting.values():
                due += items[: (end := bisect_right(items, bound, key=_rank))]
                del items[:end]
            yield sorted(due, key=_rank)
