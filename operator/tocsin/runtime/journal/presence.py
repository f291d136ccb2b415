"""One heartbeat for all the Sensors of a process, in place of one in each journal.

A journal record may name its process's presence. Its writer then counts as alive while that presence is renewed, unless
the presence lists the writer as having left. The heartbeat is a released format: {"v": 1, "left": [WRITER, ...]}.
"""

import asyncio
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Protocol

import msgspec

from tocsin.bus.interface import Stream, StreamMissing
from tocsin.core.errors import BusUnavailable
from tocsin.core.identity import Identity
from tocsin.core.times import Micros
from tocsin.core.waiting import Turnstile, alongside, wait_for_event
from tocsin.runtime.journal.record import LEASE_SECONDS, Header

_BEAT_SECONDS = 1
_WATCH_SECONDS = 0.25
_TELL_TIME_SECONDS = 10
# Once its journal shows that a writer has left, it is listed only to wake those who wait for it.
_STILL_LISTED_SECONDS = 30


class _Beat(msgspec.Struct):
    left: list[str] = []
    v: int = 1


class Listener(Protocol):
    def lapsed(self) -> None:
        """The heartbeat was silent for so long that others may have taken over."""

    def observe(self, stamp: Micros, least_age: float, greatest_age: float) -> None:
        """The bus gave this stamp between that many seconds ago."""


class Watch:
    """Another process's heartbeat."""

    def __init__(self, stream: Stream, name: str) -> None:
        self.name = name
        self._stream = stream
        self._heard: tuple[int, Micros] | None = None
        self._heard_at = self._looked_at = self._listed_at = asyncio.get_running_loop().time()
        # So long passed between two heartbeats that a writer may have been listed, and struck off again.
        self.has_missed = False
        self._left: set[str] = set()

    async def look(self) -> None:
        loop = asyncio.get_running_loop()
        asked_at = loop.time()
        try:
            beat = await self._stream.named(self.name)
        except StreamMissing:
            beat = None
        except BusUnavailable:
            # The silence may be the bus's, which is not the leader's fault.
            self._heard_at = loop.time()
            return
        if beat and (beat.seq, beat.arrival) != self._heard:
            self._heard, self._heard_at = (beat.seq, beat.arrival), loop.time()
            self.has_missed |= self._heard_at > self._listed_at + _STILL_LISTED_SECONDS / 2
            self._listed_at = asked_at
            self._left = set(msgspec.json.decode(beat.data, type=_Beat).left)
        self._looked_at = asked_at

    def has_gone(self, header: Header) -> bool:
        """True once the record's writer cannot be acting."""
        return header.writer in self._left or self._looked_at >= self._heard_at + LEASE_SECONDS


class Presence:
    def __init__(self, stream: Stream) -> None:
        self.name = secrets.token_hex(8)
        self.trouble = ""
        self.began = asyncio.Event()
        self.stream = stream
        # Bounds how many Sensors read their journals at once, as at a start or a takeover.
        self.turns, self.turnstile = asyncio.Semaphore(32), Turnstile()
        self._loop = asyncio.get_running_loop()
        self.tried_at = self._loop.time()
        self._renewed_at = self._loop.time() - LEASE_SECONDS
        self._soon = asyncio.Event()
        self._listeners: set[Listener] = set()
        # By the journal's owner: the writers that left it, and until when each is listed.
        self._left: dict[Identity, dict[str, float]] = {}
        self._watches: dict[str, tuple[Watch, dict[asyncio.Event, Header]]] = {}

    def is_fresh(self) -> bool:
        return self._loop.time() < self._renewed_at + LEASE_SECONDS / 2

    @contextmanager
    def telling(self, listener: Listener) -> Iterator[None]:
        self._listeners.add(listener)
        try:
            yield
        finally:
            self._listeners.discard(listener)

    def leave(self, owner: Identity, writer: str) -> None:
        self._left.setdefault(owner, {})[writer] = float("inf")
        self._soon.set()

    def moved_on(self, owner: Identity) -> None:
        """The journal ends with a release or with a new writer's record, so nobody will begin to wait for the old."""
        writers = self._left.get(owner, {})
        for writer, until in writers.items():
            writers[writer] = min(until, self._loop.time() + _STILL_LISTED_SECONDS)

    async def run(self) -> None:
        async with alongside(self._keep_watching()):
            last_seq, told_at = 0, float("-inf")
            while True:
                self._soon.clear()
                sent_at = self.tried_at = self._loop.time()
                try:
                    if self.trouble or not last_seq:
                        await self.stream.ensure()
                    seq = await self.beat()
                except BusUnavailable as error:
                    self.trouble = str(error)
                    await asyncio.sleep(_WATCH_SECONDS)
                    continue
                # A stream that counts from the start again was lost, and the journals may have gone with it.
                if not self.is_fresh() or seq <= last_seq:
                    for listener in self._listeners:
                        listener.lapsed()
                last_seq, self._renewed_at, self.trouble = seq, sent_at, ""
                self.began.set()
                if sent_at > told_at + _TELL_TIME_SECONDS:
                    with suppress(BusUnavailable):
                        await self._tell_time(seq, sent_at)
                        told_at = sent_at
                await asyncio.sleep(0.02)
                await wait_for_event(self._soon, sent_at + _BEAT_SECONDS - self._loop.time())

    async def beat(self) -> int:
        now = self._loop.time()
        self._left = {
            owner: listed
            for owner, writers in self._left.items()
            if (listed := {writer: until for writer, until in writers.items() if now < until})
        }
        beat = _Beat([writer for writers in self._left.values() for writer in writers])
        return await self.stream.append(msgspec.json.encode(beat), self.name)

    async def _tell_time(self, seq: int, sent_at: float) -> None:
        confirmed_at = self._loop.time()
        if (beat := await self.stream.named(self.name)) and beat.seq == seq:
            for listener in self._listeners:
                listener.observe(beat.arrival, self._loop.time() - confirmed_at, self._loop.time() - sent_at)
        # The bus may have been given more replicas.
        await self.stream.ensure()

    @contextmanager
    def watching(self, header: Header) -> Iterator[tuple[Watch, asyncio.Event]]:
        """One watch serves all who wait for that process. The event is set once the writer may have gone."""
        name, gone = header.presence, asyncio.Event()
        watch, waiters = self._watches.setdefault(name, (Watch(self.stream, name), {}))
        waiters[gone] = header
        try:
            yield watch, gone
        finally:
            del waiters[gone]
            if not waiters:
                del self._watches[name]

    async def _keep_watching(self) -> None:
        while True:
            for watch, waiters in list(self._watches.values()):
                await watch.look()
                for gone, header in waiters.items():
                    if watch.has_missed or watch.has_gone(header):
                        gone.set()
                watch.has_missed = False
            await asyncio.sleep(_WATCH_SECONDS)
