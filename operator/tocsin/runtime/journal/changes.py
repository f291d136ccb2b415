"""A leader's changes on their way into the journal: batched, with heartbeats and snapshots among them."""

import asyncio
from collections.abc import Callable, Iterator, Mapping

import msgspec

from tocsin.core.waiting import wait_for_event
from tocsin.runtime.journal.trimming import Upkeep
from tocsin.runtime.journal.writer import Writer

Entries = Iterator[tuple[str, object]]

_HEARTBEAT_SECONDS = 1.0
# How long a change that nothing waits for may stay unwritten.
_FLUSH_SECONDS = 0.05
_SNAPSHOT_SLICE_BYTES = 256 << 10
_LONGEST_TAIL_BYTES = 64 << 20

_encode = msgspec.json.Encoder().encode


class Ledger:
    """One task calls `commit` whenever the ledger is `due`. Any task may `put`, and wait until that is `stored`."""

    def __init__(
        self,
        writer: Writer,
        entries: Callable[[], Entries],
        *,
        snapshot_seconds: float,
        snapshot_events: int,
        tail: int,
    ) -> None:
        self.wake = asyncio.Event()
        self.upkeep = Upkeep(writer, self._snapshot_now)
        # Counted by the owner. Records that a recovery went through count too, or a crash loop would never trim.
        self.events_since_snapshot = tail
        self._writer = writer
        self._entries = entries
        self._loop = asyncio.get_running_loop()
        self._changes: dict[str, object] = {}
        self._write_by = self._loop.time() + _HEARTBEAT_SECONDS
        self._next_commit = asyncio.Event()
        self._renewed = asyncio.Event()

        self._snapshot_seconds = snapshot_seconds
        self._snapshot_events = snapshot_events
        self._snapshot_by = self._loop.time() + snapshot_seconds
        self._snapshot: Entries | None = None
        self._snapshot_base = 0
        self._snapshot_bytes = 0
        self._tail_bytes = 0

    def put(self, name: str, value: object) -> None:
        """None deletes. The value is encoded when it is committed, so it must not be half-changed across an await."""
        self._changes[name] = value
        self.touch()

    def touch(self, within: float = _FLUSH_SECONDS) -> None:
        """Have a commit made soon."""
        if (deadline := self._loop.time() + within) < self._write_by:
            self._write_by = deadline
            self.wake.set()

    async def stored(self) -> None:
        """Wait until everything put so far is in the journal."""
        self.touch(0)
        await self._next_commit.wait()

    async def permit(self) -> None:
        """Wait until the lease is fresh enough to start an action."""
        while not self._writer.may_act():
            await self._renewed.wait()

    @property
    def due(self) -> bool:
        return self._snapshot is not None or self._loop.time() >= self._write_by - 0.001

    async def wait(self) -> None:
        """Until someone sets `wake`, or a commit is due."""
        if not self.due:
            await wait_for_event(self.wake, self._write_by - self._loop.time())
        self.wake.clear()

    async def commit(self, more: Mapping[str, object] | None = None, *, released: bool = False) -> None:
        changes, self._changes = self._changes, {}
        committed, self._next_commit = self._next_commit, asyncio.Event()
        self._write_by = self._loop.time() + _HEARTBEAT_SECONDS
        changes.update(more or {})
        base = 0 if released else self._add_snapshot_slice(changes)
        body = _encode(changes)
        await self._writer.write(body, base=base, released=released)
        self._tail_bytes += len(body)
        committed.set()
        self._renewed.set()
        self._renewed.clear()
        if base:
            self._tail_bytes = 0
            self.upkeep.soon.set()

    def _wants_snapshot(self) -> bool:
        # A tail much smaller than the state adds little to a recovery, and snapshots of it would cost more each event.
        long_tail = self.events_since_snapshot >= self._snapshot_events or self._tail_bytes >= _LONGEST_TAIL_BYTES
        return self._loop.time() >= self._snapshot_by or (long_tail and 2 * self._tail_bytes >= self._snapshot_bytes)

    def _add_snapshot_slice(self, changes: dict[str, object]) -> int:
        """Returns the journal's new base if this slice completes a snapshot."""
        if self._snapshot is None:
            if not self._wants_snapshot():
                return 0
            self._snapshot, self._snapshot_base = self._entries(), self._writer.last_read + 1
            self._snapshot_bytes = self.events_since_snapshot = 0
        limit = self._snapshot_bytes + _SNAPSHOT_SLICE_BYTES
        for name, value in self._snapshot:
            encoded = _encode(value)
            changes[name] = msgspec.Raw(encoded)
            self._snapshot_bytes += len(name) + len(encoded)
            if self._snapshot_bytes >= limit:
                return 0
        self._snapshot, self._snapshot_by = None, self._loop.time() + self._snapshot_seconds
        return self._snapshot_base

    def _snapshot_now(self) -> None:
        self._snapshot_by = self._loop.time()
