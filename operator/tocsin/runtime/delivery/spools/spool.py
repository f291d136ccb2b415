"""A queue of records that may be far larger than memory, and changes only together with the journal.

Records are added to the journal, as a block for each commit, and no block is written twice. Blocks make up numbered
chunks. Once the journal holds that a chunk is sealed, every leader would store the same bytes for it, so moving it
to the shelf needs no fence, and a crash or a late request can neither lose a record nor double one.
"""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Awaitable, Iterable, Mapping
from typing import NamedTuple, TypeVar

import msgspec

from tocsin.core.errors import StoreRefused
from tocsin.runtime.delivery.spools.shelf import Shelf
from tocsin.runtime.journal.entries import SPOOL
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.snapshots import Entries

FORMAT_VERSION = 1
CHUNK_BYTES = 32 << 10
# A busy Sensor's loop turns slowly, so chunks that travelled one by one would fall behind.
AT_ONCE = 64

T = TypeVar("T")


class Head(msgspec.Struct, kw_only=True):
    """A released format."""

    v: int = FORMAT_VERSION
    # It names the blocks and chunks, so a new spool never takes an old one's for its own.
    token: str = msgspec.field(default_factory=lambda: secrets.token_hex(6))
    # Chunks before `swept` are deleted, those before `first` are done with, and those before `open` are sealed.
    swept: int = 0
    first: int = 0
    open: int = 0
    shelved_bytes: int = 0


AnyHead = TypeVar("AnyHead", bound=Head)


def read_head(entry: bytes, kind: type[AnyHead], what: str) -> AnyHead:
    try:
        head = msgspec.json.decode(entry, type=kind)
    except ValueError:
        raise StoreRefused(f"the journal's entry for {what} is damaged") from None
    if head.v > FORMAT_VERSION:
        raise StoreRefused(f"{what} has format version {head.v}, and this one reads {FORMAT_VERSION}: upgrade Tocsin")
    return head


class Chunk(NamedTuple):
    number: int
    # A JSON array of its records, or None if the bus has lost it.
    records: bytes | None
    shelved_bytes: int = 0
    seqs: list[int] | None = None


async def all_of(work: Iterable[Awaitable[T]]) -> list[T]:
    """Unlike a plain gather, it leaves nothing running when one fails."""
    results: list[T] = []
    for result in await asyncio.gather(*work, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        results.append(result)
    return results


def _joined(blocks: Iterable[bytes]) -> bytes:
    return b"[%b]" % b",".join(block[1:-1] for block in blocks)


def _tail_in(entries: Mapping[str, bytes], head: Head) -> dict[int, dict[int, bytes]]:
    prefix, tail = f"{SPOOL}{head.token}/", dict[int, dict[int, bytes]]()
    places = (tuple(map(int, name.removeprefix(prefix).split("/"))) for name in entries if name.startswith(prefix))
    for chunk, number in sorted(places):
        tail.setdefault(chunk, {})[number] = entries[f"{prefix}{chunk}/{number}"]
    return tail


async def stored_chunks(
    head: Head, entries: Mapping[str, bytes], shelf: Shelf, newest_first: bool = False, looks: int = 1
) -> AsyncGenerator[bytes | None]:
    """The records of each chunk of a spool that is not in use here. None for one that is lost, or gone since."""
    tail = _tail_in(entries, head)

    async def read(number: int) -> bytes | None:
        if number in tail:
            return _joined(tail[number].values())
        return await shelf.body(f"{head.token}-{number}", looks)

    numbers = range(head.first, head.open + (head.open in tail))[:: -1 if newest_first else 1]
    for start in range(0, len(numbers), AT_ONCE):
        for records in await all_of(map(read, numbers[start : start + AT_ONCE])):
            yield records


class Shelver:
    """Fills a new spool, straight onto the shelf. It exists only once its head is in a journal."""

    def __init__(self, head: Head, shelf: Shelf) -> None:
        self._head, self._shelf = head, shelf
        self._records: list[bytes] = []
        self._size = 0

    async def add(self, records: Iterable[bytes]) -> None:
        for record in records:
            self._records.append(record)
            self._size += len(record)
            if self._size >= CHUNK_BYTES:
                await self.finish()

    async def finish(self) -> None:
        head = self._head
        if self._records:
            head.shelved_bytes += await self._shelf.put(f"{head.token}-{head.open}", b"[%b]" % b",".join(self._records))
            head.open, self._records, self._size = head.open + 1, [], 0


class Spool:
    def __init__(self, entry: str, head: Head, journal: Journal, shelf: Shelf) -> None:
        self.head = head
        # The blocks that are in the journal, by their chunk's number and their own.
        self.tail: dict[int, dict[int, bytes]] = {}
        self.tail_bytes = 0
        # Held by whoever takes chunks off, or moves them.
        self.turn = asyncio.Lock()
        self._entry = entry
        self._journal = journal
        self._shelf = shelf
        self._fresh: list[bytes] = []
        self._open_bytes = self._blocks = 0
        self._spilling: list[int] = []
        # The head's `first` and `open`, in the commit that is under way and in the last one that counted.
        self._committing = self._committed = (head.swept, 0)
        # No chunk from this one on can be on the shelf.
        self._shelved_below = head.open
        self._seqs: dict[int, list[int]] = {}

    def restore(self, entries: Mapping[str, bytes]) -> None:
        self.tail = _tail_in(entries, self.head)
        self.tail_bytes = sum(len(block) for blocks in self.tail.values() for block in blocks.values())
        self._blocks = max((max(blocks) + 1 for blocks in self.tail.values()), default=0)
        self._open_bytes = sum(map(len, self.tail.get(self.head.open, {}).values()))
        self._shelf.is_in_use |= self.head.swept < self.head.open

    def entries(self) -> Entries:
        yield self._entry, self.head
        for chunk, number in [(chunk, number) for chunk, blocks in self.tail.items() for number in blocks]:
            if block := self.tail.get(chunk, {}).get(number):
                yield self._block_name(chunk, number), msgspec.Raw(block)

    def save(self) -> None:
        self._journal.put(self._entry, self.head)

    def _block_name(self, chunk: int, number: int) -> str:
        return f"{SPOOL}{self.head.token}/{chunk}/{number}"

    @property
    def size(self) -> int:
        return self.head.shelved_bytes + self.tail_bytes

    @property
    def end(self) -> int:
        """The number after that of the newest chunk."""
        return self.head.open + bool(self._open_bytes)

    def add(self, record: bytes) -> None:
        """The caller sees to it that a commit follows."""
        self._fresh.append(record)
        self._open_bytes += len(record)
        if self._open_bytes >= CHUNK_BYTES:
            self.seal()

    def seal(self) -> None:
        if self._open_bytes:
            self._flush()
            self.head.open, self._open_bytes = self.head.open + 1, 0
            self.save()

    def _flush(self) -> None:
        if self._fresh:
            block = self.tail.setdefault(self.head.open, {})[self._blocks] = b"[%b]" % b",".join(self._fresh)
            self._journal.put(self._block_name(self.head.open, self._blocks), msgspec.Raw(block))
            self.tail_bytes += len(block)
            self._blocks += 1
            self._fresh = []

    def before_commit(self) -> None:
        self._flush()
        self._committing = (self.head.first, self.head.open)

    def after_commit(self) -> None:
        self._committed = self._committing

    def in_tail(self, number: int) -> Chunk | None:
        if number == self.head.open:
            self._flush()
        return Chunk(number, _joined(self.tail[number].values())) if number in self.tail else None

    async def read(self, number: int) -> Chunk:
        if chunk := self.in_tail(number):
            return chunk
        found = await self._shelf.get(f"{self.head.token}-{number}") if number < self._shelved_below else None
        return Chunk(number, found.unpack(), len(found.packed), found.seqs) if found else Chunk(number, None)

    def pop(self, chunk: Chunk) -> None:
        """Take off the oldest chunk, which must be sealed and have been read in this `turn`."""
        head = self.head
        assert chunk.number == head.first < head.open
        self.forget(chunk.number)
        head.first += 1
        head.shelved_bytes = max(0, head.shelved_bytes - chunk.shelved_bytes) if head.first < head.open else 0
        if chunk.seqs:
            self._seqs[chunk.number] = chunk.seqs
        self.save()

    def forget(self, chunk: int) -> None:
        """Delete a sealed chunk's blocks from the journal."""
        for number in list(self.tail.get(chunk, ())):
            self.forget_block(chunk, number)

    def forget_block(self, chunk: int, number: int) -> None:
        size = len(self.tail[chunk].pop(number))
        self.tail_bytes -= size
        self._journal.put(self._block_name(chunk, number), None)
        if not self.tail[chunk]:
            del self.tail[chunk]
        if chunk == self.head.open:
            self._open_bytes = sum(map(len, (*self.tail.get(chunk, {}).values(), *self._fresh)))

    def unspilled(self) -> list[int]:
        """The sealed chunks that are in the journal, and not on their way to the shelf."""
        return [number for number in self.tail if number < self.head.open and number not in self._spilling]

    @property
    def can_spill(self) -> bool:
        return next(iter(self.tail), self._committed[1]) < self._committed[1]

    async def spill(self) -> None:
        async with self.turn:
            self._spilling = [number for number in self.tail if number < self._committed[1]][:AT_ONCE]
            self._shelved_below = max([self._shelved_below - 1, *self._spilling]) + 1
            try:
                await all_of(map(self._spill, self._spilling))
            finally:
                self._spilling = []

    async def _spill(self, number: int) -> None:
        size = await self._shelf.put(f"{self.head.token}-{number}", _joined(self.tail[number].values()))
        self.head.shelved_bytes += size
        self.forget(number)
        self.save()

    @property
    def can_sweep(self) -> bool:
        return self.head.swept < self._committed[0]

    async def sweep(self) -> None:
        """Delete from the shelf what the journal no longer needs."""
        numbers = range(self.head.swept, min(self._committed[0], self.head.swept + AT_ONCE))
        await all_of(self._delete(number) for number in numbers if number < self._shelved_below)
        self.head.swept = numbers.stop
        self.save()

    async def _delete(self, number: int) -> None:
        if seqs := self._seqs.pop(number, None):
            await self._shelf.remove(seqs)
        elif found := await self._shelf.get(f"{self.head.token}-{number}"):
            await self._shelf.remove(found.seqs)
