"""A leader's changes on their way into its journal: batched, with heartbeats and snapshots among them."""

import asyncio
import math
import random
from collections.abc import Awaitable, Iterable, Mapping
from contextlib import nullcontext
from itertools import repeat
from typing import TypeVar

import msgspec

from tocsin.core.times import Micros
from tocsin.core.waiting import Flag, wait_for_event
from tocsin.runtime.journal.bus_clock import BusClock
from tocsin.runtime.journal.snapshots import NO_SLICE, Snapshots
from tocsin.runtime.journal.trimming import Trimming
from tocsin.runtime.journal.writer import Writer

_HEARTBEAT_SECONDS = 1.0
# Where the process has one heartbeat for all, an idle journal is written only to keep its place recent.
_IDLE_SECONDS = (600, 900)
# How long a change that nothing waits for may stay unwritten.
_FLUSH_SECONDS = 0.05

T = TypeVar("T")

_encode = msgspec.json.Encoder().encode


class Journal:
    """One task calls `commit` whenever one is `due`. Any task may `put`, and wait until that is `stored`."""

    def __init__(self, writer: Writer, snapshots: Snapshots, clock: BusClock | None = None) -> None:
        self.wake = Flag()
        self.snapshots = snapshots
        self.trimming = Trimming(writer, snapshots, clock)
        self._writer = writer
        self._clock = clock
        self._loop = asyncio.get_running_loop()
        self._changes: dict[str, object] = {}
        self._write_by = self._next_heartbeat()
        self._next_commit = Flag()
        self._renewed = Flag()

    def _next_heartbeat(self) -> float:
        return self._loop.time() + (random.uniform(*_IDLE_SECONDS) if self._writer.presence else _HEARTBEAT_SECONDS)

    def lapsed(self) -> None:
        """Only a write can tell whether another has taken over."""
        self.touch(0)

    def observe(self, stamp: Micros, least_age: float, greatest_age: float) -> None:
        if self._clock:
            self._clock.observe(stamp, least_age, greatest_age)
        # A snapshot begins only with a commit, and an idle journal's next one may be a quarter of an hour away.
        if self.snapshots.would_free_room:
            self.touch()

    async def look_after(self) -> None:
        presence = self._writer.presence
        with presence.telling(self) if presence else nullcontext():
            await self.trimming.run()

    def put(self, name: str, value: object) -> None:
        """None deletes. The value is encoded when it is committed, so it must not be half-changed across an await."""
        if not self._changes:
            self.touch()
        self._changes[name] = value

    def put_all(self, names: Iterable[str], values: Iterable[object]) -> None:
        self.touch()
        self._changes.update(zip(names, values, strict=True))

    def delete_all(self, names: Iterable[str]) -> None:
        self.touch()
        self._changes.update(zip(names, repeat(None)))

    def touch(self, within: float = _FLUSH_SECONDS) -> None:
        """Have a commit made soon."""
        if (deadline := self._loop.time() + within) < self._write_by:
            self._write_by = deadline
            self.wake.set()

    async def stored(self) -> None:
        """Wait until everything put so far is in the journal."""
        self.touch(0)
        await self._next_commit.wait()

    def may_act(self) -> bool:
        return self._writer.may_act()

    async def permit(self) -> None:
        """Wait until the lease is fresh enough to start an action."""
        while not self._writer.may_act():
            if not self._writer.is_fresh():
                self.touch(0)
            await self._renewed.wait()

    @property
    def due(self) -> bool:
        return self.snapshots.under_way or self._loop.time() >= self._write_by - 0.001

    async def wait(self, seconds: float = math.inf) -> None:
        """Until someone sets `wake`, a commit is due, or the time is up."""
        if not self.due:
            await wait_for_event(self.wake, min(seconds, self._write_by - self._loop.time()))
        self.wake.clear()

    async def commit(self, more: Mapping[str, object] | None = None, *, released: bool = False) -> None:
        changes, self._changes = self._changes, {}
        committed, self._next_commit = self._next_commit, Flag()
        self._write_by = self._next_heartbeat()
        changes.update(more or {})
        snapshot = NO_SLICE if released else self.snapshots.add_slice(changes)
        body = _encode(changes)
        await self._writer.write(body, snapshot=snapshot, released=released)
        self.snapshots.wrote(body)
        committed.set()
        self._tell_renewed()
        if snapshot.is_last:
            self.trimming.soon.set()

    async def beating_during(self, work: Awaitable[T]) -> T:
        """For the task that commits, when it must wait with its changes half made: the lease is kept, and no more."""
        task = asyncio.ensure_future(work)
        try:
            while not task.done():
                if (rest := self._writer.renewed_at + _HEARTBEAT_SECONDS - self._loop.time()) <= 0:
                    await self._writer.write(b"{}")
                    self._tell_renewed()
                await asyncio.wait([task], timeout=max(rest, _FLUSH_SECONDS))
            return task.result()
        finally:
            task.cancel()

    def _tell_renewed(self) -> None:
        self._renewed.set()
        self._renewed.clear()
