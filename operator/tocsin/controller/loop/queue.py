"""The work queue: no key twice, one pass a key at a time, capped backoff, and a later look at each."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import structlog

from tocsin.controller.names import Key
from tocsin.core.errors import describe

log = structlog.get_logger()

_FIRST_BACKOFF = 0.5
_LONGEST_BACKOFF = 60
PASS_TIMEOUT = 120


@dataclass(frozen=True, slots=True)
class Done:
    # Seconds until the next look; None for a resource that is gone.
    again: float | None
    # The object versions that the pass read or wrote. News of these calls for no further pass.
    seen: frozenset[str] = frozenset()
    # The next look comes after a wait that doubles with each such pass in a row, in place of `again`.
    back_off: bool = False


class WorkQueue:
    def __init__(self, work: Callable[[Key], Awaitable[Done]]) -> None:
        self._work = work
        # None among a key's causes stands for anything but a version.
        self._causes: dict[Key, set[str | None]] = {}
        self._seen: dict[Key, frozenset[str]] = {}
        self._due: asyncio.Queue[Key] = asyncio.Queue()
        self._started: dict[Key, float] = {}
        self._failures: dict[Key, int] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}

    def __len__(self) -> int:
        return len(self._causes)

    @property
    def is_stuck(self) -> bool:
        return any(time.monotonic() - started > 2 * PASS_TIMEOUT for started in self._started.values())

    def add(self, key: Key, version: str | None = None) -> None:
        """Ask for a pass, because of this version of one of the resource's objects if one is given."""
        if key not in self._causes and key not in self._started:
            self._due.put_nowait(key)
        self._causes.setdefault(key, set()).add(version)

    async def run(self, workers: int) -> None:
        try:
            await asyncio.gather(*(self._serve() for _ in range(workers)))
        finally:
            for timer in self._timers.values():
                timer.cancel()

    async def _serve(self) -> None:
        while True:
            key = await self._due.get()
            if self._causes.pop(key) <= self._seen.get(key, frozenset()):
                continue
            self._started[key] = time.monotonic()
            done = await self._attempt(key)
            del self._started[key]
            self._schedule(key, done)
            if key in self._causes:
                self._due.put_nowait(key)

    async def _attempt(self, key: Key) -> Done:
        try:
            async with asyncio.timeout(PASS_TIMEOUT):
                done = await self._work(key)
        except Exception as error:
            wait = self._back_off(key)
            log.warning("pass failed", **key._asdict(), error=describe(error), retry_in=wait)
            return Done(wait)
        if done.back_off:
            return replace(done, again=self._back_off(key))
        self._failures.pop(key, None)
        return done

    def _back_off(self, key: Key) -> float:
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        return min(_FIRST_BACKOFF * 2.0 ** min(failures - 1, 16), _LONGEST_BACKOFF)

    def _schedule(self, key: Key, done: Done) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if done.again is None:
            self._seen.pop(key, None)
            return
        self._seen[key] = done.seen
        # Resources that arrived together drift apart.
        wait = done.again * random.uniform(0.8, 1)
        self._timers[key] = asyncio.get_running_loop().call_later(wait, self.add, key)
