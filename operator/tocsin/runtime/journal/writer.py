"""Appending to a journal behind the fence.

The server is asked to check nothing: on a cluster its own check can let two writers win. A record names the last
sequence that its writer has read, and counts only if it was stored right after it, which every reader can see.
"""

import asyncio
import secrets
from collections.abc import Callable

from tocsin.bus.interface import Message, Stream, StreamMissing
from tocsin.bus.room import REFUSED_SECONDS
from tocsin.core.clock import wall_clock
from tocsin.core.errors import BusFull, BusUnavailable
from tocsin.core.identity import Identity
from tocsin.runtime.journal import record
from tocsin.runtime.journal.holes import skip_holes
from tocsin.runtime.journal.presence import Presence
from tocsin.runtime.journal.record import LEASE_SECONDS
from tocsin.runtime.journal.recovery import Recovery
from tocsin.runtime.journal.share import Share
from tocsin.runtime.journal.snapshots import NO_SLICE, Slice

_HEADER_ROOM = 1024
# What a resize may add to a header.
_SHARE_ROOM = 1536
_LARGEST_PART = 1 << 20
# On a full bus, a record up to this size waits for the spare room.
_SMALL_RECORD = 128 << 10
_UNDIVIDED = Share()


class Deposed(Exception):
    """Another writer's record counted, or the journal is gone. This one must stop, and stand by."""


class GaveUp(Deposed):
    """A record was abandoned. Nobody has taken over, so this writer may claim again at once."""


class Writer:
    def __init__(
        self,
        stream: Stream,
        recovered: Recovery,
        holder: str,
        owner: Identity,
        share: Share,
        max_payload: int,
        pulse: Callable[[], None],
        presence: Presence | None,
    ) -> None:
        self.stream = stream
        self.presence = presence
        self.has_released = False
        self.last_read = recovered.last_read
        self.base = recovered.last_counted.base if recovered.last_counted else self.last_read + 1
        self.since = recovered.last_counted.since if recovered.last_counted else wall_clock()
        # Our last counted record, and when it was sent and confirmed, on the loop's clock.
        self.last_counted = recovered.last_counted_at
        # Where the snapshot that is being written began.
        self._next_base = 0
        self._now = asyncio.get_running_loop().time
        self.renewed_at = self.confirmed_at = self._now() - LEASE_SECONDS
        self.trouble = ""
        self._holder = holder
        self._generation, self._heir = owner.generation, owner.heir
        # The last record of another resource, if this writer takes the journal over from one.
        last = recovered.last_counted
        self.taken_from = last if last and last.heir != self._heir else None
        self._ousted = last.ousted if last else ""
        if self.taken_from:
            # Outside a cluster a name that comes back is the same resource again, and has no generations.
            self._ousted = "" if owner.is_local else f"{self.taken_from.heir}/{self.taken_from.generation}"
        self.share = share
        self._part_size = min(max_payload, _LARGEST_PART) - _HEADER_ROOM
        self._pulse = pulse
        self.name = secrets.token_hex(8)
        self._appends = 0

    def may_act(self) -> bool:
        """A standby waits a whole lease, so nobody else can be acting within half of one."""
        return self.is_fresh() and (self.presence is None or self.presence.is_fresh())

    def is_fresh(self) -> bool:
        return self._now() < self.renewed_at + LEASE_SECONDS / 2

    async def write(self, body: bytes, *, snapshot: Slice = NO_SLICE, released: bool = False) -> None:
        """Returns once the whole body counts, however long the bus is away. Raises Deposed."""
        if not self.last_counted:
            snapshot = Slice(is_first=True, is_last=True)
        size = self._part_size - (0 if self.share == _UNDIVIDED else _SHARE_ROOM)
        parts = [body[start : start + size] for start in range(0, len(body), size)]
        for index, part in enumerate(parts):
            is_last = index == len(parts) - 1
            self._appends += 1
            header = record.Header(
                after=self.last_read,
                token=f"{self.name}-{self._appends}",
                holder=self._holder,
                generation=self._generation,
                heir=self._heir,
                ousted=self._ousted,
                base=self._next_base if snapshot.is_last and is_last else self.base,
                follows=self.last_counted,
                partitions=self.share.count,
                share=None if self.share == _UNDIVIDED else self.share,
                since=self.since,
                presence=self.presence.name if self.presence else "",
                part=index,
                parts=len(parts),
                released=released and is_last,
            )
            begins = snapshot.is_first and index == 0
            is_base = begins and snapshot.is_last and is_last
            await self._append(header, part, is_small=len(body) <= _SMALL_RECORD, is_base=is_base)
            if begins:
                self._next_base = self.last_counted
            self.base, self.has_released = header.base, header.released

    async def _append(self, header: record.Header, body: bytes, is_small: bool, is_base: bool) -> None:
        loop = asyncio.get_running_loop()
        sent_at: dict[int, float] = {}
        failures, started = 0, loop.time()
        while True:
            header.after = self.last_read
            if is_base:
                header.base = header.after + 1
            sent_at.setdefault(header.after, loop.time())
            self._pulse()
            try:
                stored_at = await self.stream.append(record.encode(header, body))
            except BusUnavailable as error:
                if isinstance(error, BusFull) and not is_small and loop.time() > started + REFUSED_SECONDS:
                    raise GaveUp("the bus is full, so its events will be read again in small steps") from None
                stored_at, self.trouble = None, str(error)
                failures += 1
                await asyncio.sleep(min(0.05 * failures, 0.5))
            if stored_at and header.counts_at(stored_at):
                self.last_read = stored_at
                break
            if await self._settle_doubt(header.token, stored_at):
                break
        self.renewed_at = sent_at.get(self.last_read - 1, self.renewed_at)
        self.last_counted, self.confirmed_at, self.trouble = self.last_read, loop.time(), ""

    async def _next_record(self, stored_at: int | None) -> Message | None:
        message = await self.stream.get(self.last_read + 1)
        if message or not stored_at or self.last_read >= stored_at:
            return message
        self.last_read = await skip_holes(self.stream, self.last_read)
        return await self.stream.get(self.last_read + 1)

    async def _settle_doubt(self, token: str, stored_at: int | None) -> bool:
        """Read on from the last record read. True if the record with this token counted."""
        if stored_at is not None and stored_at <= self.last_read:
            raise Deposed("the journal was made anew")
        try:
            while message := await self._next_record(stored_at):
                header, _ = record.decode(message)
                self.last_read = message.seq
                if header.counts_at(message.seq):
                    if header.token != token:
                        raise Deposed(f"{header.holder} has taken over")
                    return True
        except StreamMissing:
            raise Deposed("the journal is gone") from None
        except BusUnavailable:
            return False
        if stored_at is not None and self.last_read < stored_at:
            raise Deposed("the journal was trimmed by another writer")
        return False
