"""A journal on JetStream, which has a stream of its own only if it needs one.

A replicated stream is a Raft group, and costs the servers CPU even when idle. So on a replicated bus a journal begins
in a shared stream. Once it is busy or large it is sealed there, and goes on in its own, whose description says how many
records came before. It never moves back.
"""

import asyncio
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from msgspec.structs import replace

from tocsin.bus.interface import Bounds, Message, Reader, StreamMissing
from tocsin.bus.jetstream.connection import Connection
from tocsin.bus.jetstream.shared_journal import SharedJournal
from tocsin.bus.jetstream.stream import ResourceStream
from tocsin.core.errors import BusUnavailable

# Held at once, or written within that many seconds.
MOST_SHARED_RECORDS = 300
_MOST_SHARED_BYTES = 1 << 20
_POLL_SECONDS = 0.25
_DESCRIPTION = "goes on after record {} of the shared journal"
_DESCRIBED = re.compile(_DESCRIPTION.format(r"(\d+)"))


class JetStreamJournal(ResourceStream):
    def __init__(
        self,
        connection: Callable[[], Connection],
        name: str,
        config: Callable[[], dict[str, Any]],
        shared_stream: ResourceStream,
        moves: asyncio.Semaphore,
        *,
        is_busy: bool,
        may_share: Callable[[], bool],
    ) -> None:
        super().__init__(connection, name, config)
        self._shared_stream = shared_stream
        self._shared = SharedJournal(shared_stream, name)
        self._moves = moves
        self._is_busy = is_busy
        self._appends, self._appends_since = 0, float("-inf")
        self._may_share = may_share
        # How many records came before its own stream's first. None unless it is known to have such a stream.
        self._offset: int | None = None
        self._has_left_messages = False
        # The shared journal's `fresh_starts` when its own stream was last looked for, and when it was last ensured.
        self._looked_at = self._ensured_at = -1

    async def info(self) -> dict[str, Any]:
        with self._in_own_stream():
            info = await super().info()
        described = _DESCRIBED.fullmatch(info["config"].get("description", ""))
        if self._offset is None:
            self._has_left_messages = described is not None
        self._offset = int(described[1]) if described else 0
        return info

    @contextmanager
    def _in_own_stream(self) -> Iterator[None]:
        try:
            yield
        except StreamMissing:
            if self._offset is not None:
                self._offset, self._looked_at, self._ensured_at = None, -1, -1
            raise

    async def _look_for_own_stream(self) -> None:
        """After reading the shared journal, which is cleared only once the stream exists."""
        if self._shared.is_sealed or self._looked_at != self._shared.fresh_starts:
            fresh_starts = self._shared.fresh_starts
            with suppress(StreamMissing):
                await self.info()
            self._looked_at = fresh_starts

    async def _locate(self) -> None:
        if self._offset is None and self._looked_at < 0:
            with suppress(StreamMissing):
                await self.info()
        if self._offset is None:
            was_new = self._is_new
            await self._shared.catch_up()
            await self._look_for_own_stream()
            if was_new:
                self._ensured_at = self._shared.fresh_starts

    @property
    def _is_new(self) -> bool:
        return self._ensured_at == self._shared.fresh_starts and not self._shared.bounds.last

    def _check_exists(self) -> None:
        if not (self._shared.bounds.last or self._shared.is_sealed or self._is_new):
            raise StreamMissing("the stream does not exist")

    async def ensure(self) -> None:
        if self._offset is not None:
            with suppress(StreamMissing):
                await self.info()
        await self._locate()
        if self._offset is None and (self._may_share() or self._shared.bounds.last or self._shared.is_sealed):
            await self._shared_stream.ensure()
            self._ensured_at = self._shared.fresh_starts
            # Even a busy one begins there, since that is where rivals agree on its start.
            if self._is_busy or self._shared.is_sealed:
                await self._move()
        else:
            await super().ensure()

    async def _move(self) -> None:
        if not self._shared.is_sealed:
            await self._shared.append(b"", is_seal=True)
            await self._look_for_own_stream()
        if self._offset is None:
            if not self._shared.is_sealed:
                raise StreamMissing("the stream does not exist")
            description = _DESCRIPTION.format(self._shared.bounds.last)
            await self.configure("CREATE", self._config() | {"description": description})
            await self.info()
        if self._offset == 0:
            await self._clear_shared()

    async def _clear_shared(self) -> None:
        if self._has_left_messages:
            await self._shared.clear()
            self._has_left_messages = False

    async def append(self, data: bytes, name: str = "") -> int:
        if self._offset is None and self._looked_at < 0:
            await self._locate()
        if self._offset is None:
            self._check_exists()
            if not self._must_move(len(data)):
                return await self._append_shared(data)
            async with self._moves:
                await self._move()
        return (self._offset or 0) + await super().append(data)

    def _must_move(self, size: int) -> bool:
        held, now = self._shared.bounds, asyncio.get_running_loop().time()
        if now > self._appends_since + MOST_SHARED_RECORDS:
            self._appends, self._appends_since = 0, now
        self._appends += 1
        if self._shared.is_sealed or held.size + size > _MOST_SHARED_BYTES:
            return True
        # Making a stream takes a while, so when many journals get busy together, those that can wait go on as they are.
        return max(self._appends, held.count + 1) > MOST_SHARED_RECORDS and not self._moves.locked()

    async def _append_shared(self, data: bytes) -> int:
        number = await self._shared.append(data)
        await self._look_for_own_stream()
        if not number or self._offset is not None:
            raise BusUnavailable("the journal has moved")
        return number

    async def bounds(self) -> Bounds:
        await self._locate()
        if self._offset is None:
            self._check_exists()
            return self._shared.bounds
        own = await super().bounds()
        if not (offset := self._offset):
            return own
        moved = replace(own, first=max(own.first, 1) + offset, last=own.last + offset)
        if own.first > 1 or not (before := await self._records_before()).count:
            return moved
        return Bounds(
            before.count + own.count,
            before.first,
            before.first_arrival,
            moved.last,
            own.last_arrival or before.last_arrival,
            before.size + own.size,
        )

    async def _records_before(self) -> Bounds:
        """Those that are still in the shared stream."""
        if self._has_left_messages:
            await self._shared.catch_up()
        is_ours = self._has_left_messages and self._shared.is_sealed and self._shared.bounds.last == self._offset
        return self._shared.bounds if is_ours else Bounds(0, 0, 0, 0, 0)

    async def get(self, seq: int) -> Message | None:
        if self._offset is None and not 0 < seq <= self._shared.bounds.last:
            await self._locate()
        if self._offset is None:
            self._check_exists()
            return await self._shared.get(seq)
        if seq <= (offset := self._offset):
            return await self._shared.get(seq) if (await self._records_before()).count else None
        with self._in_own_stream():
            message = await super().get(seq - offset)
        return replace(message, seq=seq) if message else None

    async def trim(self, before: int) -> None:
        await self._locate()
        if self._offset is None:
            await self._shared.trim(before)
        elif before > self._offset:
            await super().trim(before - self._offset)
            await self._clear_shared()
        elif (await self._records_before()).count:
            await self._shared.trim(before)

    async def read(self, *, seq: int = 0, time: int = 0, subjects: Collection[str] = ()) -> Reader:
        if self._offset is None and self._looked_at < 0:
            await self._locate()
        if self._offset == 0:
            return await super().read(seq=seq, time=time)
        return _JournalReader(self, seq)

    async def shared_from(self, seq: int) -> list[Message]:
        """The records from this one on that are in the shared stream."""
        if self._offset is None and seq > self._shared.bounds.last:
            await self._locate()
        if self._offset is None:
            self._check_exists()
        held = self._shared.bounds if self._offset is None else await self._records_before()
        found = [await self._shared.get(number) for number in range(max(seq, held.first), held.last + 1)]
        if None in found:
            raise BusUnavailable("the journal was trimmed while it was read")
        return list(filter(None, found))

    async def read_own(self, seq: int) -> tuple[Reader, int] | None:
        """A reader of its own stream, if it has one, and what to add to that reader's sequences."""
        if (offset := self._offset) is None:
            return None
        return await ResourceStream.read(self, seq=max(0, seq - offset)), offset


class _JournalReader:
    """Asks for the shared records one by one, which is cheaper than a consumer for so few."""

    def __init__(self, journal: JetStreamJournal, seq: int) -> None:
        self._journal = journal
        self._next = max(seq, 1)
        self._own: tuple[Reader, int] | None = None

    async def take(self, seconds: float) -> list[Message]:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while self._own is None:
            if batch := await self._journal.shared_from(self._next):
                self._next = batch[-1].seq + 1
                return batch
            self._own = await self._journal.read_own(self._next)
            if self._own is None:
                await asyncio.sleep(min(_POLL_SECONDS, deadline - loop.time()))
                if loop.time() >= deadline - 0.001:
                    return []
        reader, offset = self._own
        return [replace(each, seq=each.seq + offset) for each in await reader.take(max(0, deadline - loop.time()))]

    async def backlog(self) -> int:
        if self._own:
            return await self._own[0].backlog()
        bounds = await self._journal.bounds()
        return bounds.last + 1 - max(self._next, bounds.first) if bounds.count else 0

    async def aclose(self) -> None:
        if self._own:
            await self._own[0].aclose()
