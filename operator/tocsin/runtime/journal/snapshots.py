"""When a journal's state is written again, so that the records before it can be trimmed."""

import asyncio
from collections.abc import Callable, Iterator
from typing import NamedTuple

import msgspec

from tocsin.bus.room import Room
from tocsin.runtime.journal.entries import FIRING

Entries = Iterator[tuple[str, object]]

_SLICE_BYTES = 256 << 10
# A record's header, and the bus's framing of it.
_RECORD_BYTES = 250

_encode = msgspec.json.Encoder().encode


class Slice(NamedTuple):
    """Which part of a snapshot a record holds."""

    is_first: bool
    is_last: bool


NO_SLICE = Slice(is_first=False, is_last=False)


class Snapshots:
    """A journal takes at most about twice what its state does, however much passes through it."""

    def __init__(
        self,
        entries: Callable[[], Entries],
        room: Room,
        *,
        seconds: float,
        events: int,
        state_bytes: int = 0,
        pending_bytes: Callable[[], int] = lambda: 0,
    ) -> None:
        # Counted by the owner.
        self.events_since = 0
        self._entries = entries
        self._room = room
        self._every_seconds, self._every_events = seconds, events
        self._loop = asyncio.get_running_loop()
        self._due_at = self._loop.time() + seconds
        # Pending firings come and go quickly, so they count as they are now, and the rest as at the last snapshot.
        self._pending_bytes, self._state_bytes = pending_bytes, state_bytes
        self._journal_bytes = 0
        self._remaining: Entries | None = None

    @property
    def under_way(self) -> bool:
        return self._remaining is not None

    @property
    def live_bytes(self) -> int:
        return self._state_bytes + self._pending_bytes()

    def ask(self) -> None:
        self._due_at = self._loop.time()

    def wrote(self, body: bytes) -> None:
        self._journal_bytes += len(body) + _RECORD_BYTES

    def measured(self, journal_bytes: int) -> None:
        """What earlier leaders wrote counts too, or a crash loop would never trim."""
        if not self.under_way:
            self._journal_bytes = max(self._journal_bytes, journal_bytes)

    @property
    def would_free_room(self) -> bool:
        live = self.live_bytes
        return self._journal_bytes >= 2 * live + self._room.slack and self._room.can_rewrite(live)

    def _is_due(self) -> bool:
        live = self.live_bytes
        if not self._room.can_rewrite(live):
            return False
        # A tail much smaller than the state adds little to a recovery, and snapshots of it would cost more each event.
        long_tail = self.events_since >= self._every_events and 2 * self._journal_bytes >= 3 * live
        return long_tail or self.would_free_room or self._loop.time() >= self._due_at

    def add_slice(self, changes: dict[str, object]) -> Slice:
        is_first = self._remaining is None
        if self._remaining is None:
            if not self._is_due():
                return NO_SLICE
            self._remaining = self._entries()
            self._journal_bytes = self._state_bytes = self.events_since = 0
        left = _SLICE_BYTES
        for name, value in self._remaining:
            encoded = changes[name] = value if type(value) is msgspec.Raw else msgspec.Raw(_encode(value))
            size = len(name) + len(encoded)
            if not name.startswith(FIRING):
                self._state_bytes += size
            if (left := left - size) <= 0:
                return Slice(is_first, is_last=False)
        self._remaining, self._due_at = None, self._loop.time() + self._every_seconds
        return Slice(is_first, is_last=True)
