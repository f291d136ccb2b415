"""How much room the bus has, and how a full one gets going again.

To free a journal's room, Tocsin must first write: the ends of firings, and then a snapshot. So it keeps some spare
bytes on the bus, and gives them up when a write is refused. Until they fit again, sources take no events and Sensors
work in small steps.
"""

import asyncio
import math
import random
from contextlib import suppress
from dataclasses import dataclass
from typing import Protocol

import structlog

from tocsin.core.errors import BusFull, BusUnavailable
from tocsin.core.waiting import wait_for_event

log = structlog.get_logger()

_SPARE_BYTES = 8 << 20
_LOOK_SECONDS = 5
_SHORTEST_GAP_SECONDS = 0.05
# How much a process writes between two looks, at most.
_UNWATCHED = 8 << 20
# A leader gives up a record that has been refused for this long, or it would take the spare room for itself.
REFUSED_SECONDS = 1
_RELEASE_AFTER_SECONDS = 2.5
_RELEASED_SECONDS = 3
_SMALL_STATE = 256 << 10


@dataclass(frozen=True, slots=True)
class Usage:
    used: int = 0
    # 0 if it is far off, or cannot be told.
    limit: int = 0
    # The most that events may take, or 0. A stream at its cap is no trouble: it drops its oldest.
    event_cap: int = 0
    # A limit that is only an estimate is no ground to refuse events.
    is_exact: bool = False

    @property
    def is_near_limit(self) -> bool:
        """A full disk stops nats-server altogether, so a limit that is known is never run into."""
        return self.is_exact and self.has_less_than(0.25)

    def has_less_than(self, share: float) -> bool:
        """Whether less is free than this share of the room that events leave. They are given 60%, at least."""
        return self.limit > 0 and self.limit - self.used < share * min(0.4 * self.limit, self.limit - self.event_cap)


class Storage(Protocol):
    async def usage(self, is_full: bool) -> Usage: ...

    async def hold_spare(self, size: int) -> bool:
        """True if that much is set aside. Raises BusFull unless half as much again fits beside it."""
        ...

    async def release_spare(self) -> None: ...


class Room:
    def __init__(self) -> None:
        self.usage = Usage()
        self.is_full = self.is_filling = False
        self._full_since = 0.0
        self._was_refused = False
        self._written = 0
        self._look_now = asyncio.Event()

    def wrote(self, size: int) -> None:
        """A process that writes fast looks often."""
        self._written += size
        if self._written > (min(_UNWATCHED, self._free // 50) if self.usage.limit else _UNWATCHED):
            self._look_now.set()

    def refused(self) -> None:
        self._was_refused = True
        self._become_full()
        self._look_now.set()

    def _become_full(self) -> None:
        if not self.is_full:
            self.is_full, self._full_since = True, asyncio.get_running_loop().time()
            log.error(self.describe())

    @property
    def seconds_full(self) -> float:
        return asyncio.get_running_loop().time() - self._full_since if self.is_full else 0

    @property
    def pending_bytes(self) -> float:
        """How much one Sensor may copy into its journal. The rest of its backlog waits among the events."""
        return 64 << 10 if self.is_full else 1 << 20 if self.is_filling else math.inf

    @property
    def slack(self) -> int:
        """How much a journal may hold that is no longer needed, beyond the size of its state."""
        return 32 << 10 if self.is_full or self.is_filling else 512 << 10

    def can_rewrite(self, state_bytes: int) -> bool:
        """On a full bus the smallest states go first, since snapshots that all stop halfway would free nothing."""
        share = min(self.seconds_full / 60, 0.75)
        return not self.is_full or state_bytes <= max(_SMALL_STATE, share * max(self._spare, self._free))

    def describe(self) -> str:
        cure = "drop failed firings, lower the event stream's limits, or give the bus more room"
        if self.is_full:
            return f"the bus is full, so it takes no new events until Sensors have caught up: if this lasts, {cure}"
        used, limit = self.usage.used, self.usage.limit
        return f"the bus is {100 * used // limit}% full, with {used >> 20:,} of {limit >> 20:,} MiB: {cure}"

    @property
    def _free(self) -> int:
        return max(0, self.usage.limit - self.usage.used)

    @property
    def _spare(self) -> int:
        return min(_SPARE_BYTES, self.usage.limit // 16) if self.usage.limit else _SPARE_BYTES

    async def keep(self, storage: Storage) -> None:
        while True:
            self._look_now.clear()
            self._written = 0
            try:
                await (self._release(storage) if self._was_refused else self._look(storage))
            except BusUnavailable:
                # A bus may never allow these requests. Only another refusal can then tell that it is still full.
                self.is_full = self._was_refused or self.usage.is_near_limit
            await asyncio.sleep(_SHORTEST_GAP_SECONDS)
            await wait_for_event(self._look_now, _LOOK_SECONDS)

    async def _release(self, storage: Storage) -> None:
        # By then every other process that writes has been refused too, and has stopped.
        await asyncio.sleep(_RELEASE_AFTER_SECONDS)
        with suppress(BusUnavailable):
            await storage.release_spare()
        await asyncio.sleep(_RELEASED_SECONDS * random.uniform(1, 1.5))
        self._was_refused = False

    async def _look(self, storage: Storage) -> None:
        usage = self.usage = await storage.usage(self.is_full)
        was_filling, self.is_filling = self.is_filling, usage.has_less_than(0.5)
        if self.is_filling and not was_filling and not self.is_full:
            log.warning(self.describe())
        if usage.is_near_limit:
            self._become_full()
            return
        try:
            if await storage.hold_spare(self._spare) and self.is_full and not self._was_refused:
                self.is_full = False
                log.info("the bus has room again")
        except BusFull:
            self.refused()
            await storage.release_spare()
