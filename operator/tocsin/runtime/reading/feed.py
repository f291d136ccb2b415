"""A Sensor's input: its events in stream order and, between them, proof that time has passed with none."""

import asyncio
import math
from collections import deque
from collections.abc import Callable, Collection
from contextlib import aclosing, suppress
from dataclasses import dataclass

import structlog

from tocsin.bus.interface import Bounds, Bus, Message, Position, Reader, StreamUnreadable, has_restarted
from tocsin.bus.subjects import newest_of
from tocsin.core.clock import Clock
from tocsin.core.errors import BusUnavailable
from tocsin.core.times import MILLISECOND, SECOND, Micros
from tocsin.core.waiting import Flag, alongside, wait_for_event
from tocsin.runtime.telemetry.problems import Reason
from tocsin.runtime.telemetry.recurring import Recurring

log = structlog.get_logger()

# The bus's servers do not quite agree on the time.
MARGIN = 100 * MILLISECOND
_PROBE_EVERY = 2 * SECOND
_SHORTEST_PROBE_GAP = 0.02
_REOPEN_SECONDS = 0.25
# Longer than a reader takes to find that its consumer does not answer, so an empty batch shows that it works.
_PROOF_SECONDS = 6
_FAILURES_THAT_ARE_TROUBLE = 3
_SAMPLE = 128
# The bus chooses a reader's filters by what the stream holds, so a reader is replaced after this many messages.
_FIRST_REOPENING, _LATER_REOPENINGS = 2000, 500_000


@dataclass(frozen=True, slots=True)
class Quiet:
    """Every event that arrived up to `until` has been handed over."""

    until: Micros
    position: Position


class Feed:
    def __init__(
        self,
        bus: Bus,
        subjects: Collection[str],
        position: Position,
        *,
        clock: Clock,
        arrived: Callable[[], None],
        lost: Callable[[Reason, str], None],
    ) -> None:
        # The stream's oldest sequence, and its newest message, when it was last asked.
        self.stream_start, self._stream_end = 0, position
        # How often its sequences have been found to start again.
        self.restarts = 0
        self._reader_trouble = ""
        self._probing = Recurring("looking for unread events")
        self._bus = bus
        self.subjects = subjects
        self._cursor = position
        self._clock = clock
        self._arrived = arrived
        self._lost = lost
        self._ready: deque[list[Message] | Quiet] = deque()
        self._room = Flag()
        self._reader: Reader | None = None
        self._on_bus = 0
        # Only a reader can count the backlog, so it is counted again once there is one.
        self._backlog_is_a_guess = False
        # Of what the reader counts. Before 2.10 it counts other partitions' events too.
        self._wanted_share = 1.0
        # The first sequence that was jumped over since the stream's start was last looked at.
        self._skipped = 0
        self._wanted: Micros | None = None
        self._quiet_until = self._probe_at = 0
        self._rearm = Flag()

    @property
    def trouble(self) -> str:
        return self._reader_trouble or self._probing.trouble

    @property
    def stream_end(self) -> Position:
        return self._stream_end

    @property
    def lag(self) -> int:
        return self._on_bus + sum(len(item) for item in self._ready if isinstance(item, list))

    def take(self) -> list[Message] | Quiet | None:
        if not self._ready:
            return None
        self._room.set()
        return self._ready.popleft()

    def put_back(self, item: list[Message] | Quiet) -> None:
        self._ready.appendleft(item)

    def want(self, moment: Micros) -> None:
        """Ask for a Quiet as soon as this moment has passed."""
        self._wanted = moment
        if moment + MARGIN < self._probe_at:
            self._rearm.set()

    def passed(self) -> Position | None:
        """A place beyond the last thing taken, if nothing for this Sensor lies between."""
        return None

    async def run(self) -> None:
        async with alongside(self._keep_probing()):
            failures, left, self._reader = 0, _FIRST_REOPENING, None
            while True:
                try:
                    async with aclosing(await self._open()) as self._reader:
                        self._rearm.set()
                        while left > 0:
                            left -= await self._read(self._reader)
                            failures, self._reader_trouble = 0, ""
                    left, self._reader = _LATER_REOPENINGS, None
                except BusUnavailable as error:
                    self._reader = None
                    failures += 1
                    if failures >= _FAILURES_THAT_ARE_TROUBLE:
                        self._reader_trouble = f"cannot read events: {error}"
                        if not self._bus.trouble:
                            log.warning("cannot read events", cause=str(error))
                    await asyncio.sleep(_REOPEN_SECONDS if failures > 1 else 0)

    async def _open(self) -> Reader:
        bounds = await self._bus.events.bounds()
        if bounds.last < self._cursor.seq:
            # During an election the last sequence may be an old one.
            bounds = await self._bus.events.settled_bounds()
        if await has_restarted(self._bus.events, bounds, self._cursor):
            self._restart()
        if self._cursor.seq and self._cursor.seq <= bounds.last:
            return await self._bus.events.read(seq=self._cursor.seq + 1, subjects=self.subjects)
        return await self._bus.events.read(time=self._cursor.arrival + 1, subjects=self.subjects)

    def _restart(self) -> None:
        self._lost(Reason.STREAM_RECREATED, "the event stream was made anew or lost its end, with any unread events")
        self._cursor, self._skipped = Position(0, self._cursor.arrival), 0
        self.restarts += 1

    async def _read(self, reader: Reader) -> int:
        while self._ready:
            self._room.clear()
            await self._room.wait()
        if not (batch := await reader.take(_PROOF_SECONDS)):
            return 0
        if (read := len(batch) + batch[-1].passed_over) >= _SAMPLE:
            sample = [message.subject in self.subjects for message in batch[:_SAMPLE]]
            self._wanted_share = (self._wanted_share + sum(sample) / len(sample) * len(batch) / read) / 2
        self._accept(batch)
        return read

    def _accept(self, batch: list[Message]) -> None:
        start = next((i for i, found in enumerate(batch) if self._cursor.precedes(found.seq, found.arrival)), None)
        if start is None:
            return
        batch = batch[start:]
        if batch[0].seq <= self._cursor.seq:
            self._restart()
        # Of a batch that began before the cursor, there is no telling where those that were passed over lay.
        self._note_jump(batch[-1].seq - len(batch) - (0 if start else batch[-1].passed_over))
        self._cursor = Position(batch[-1].seq, max(batch[-1].arrival, self._cursor.arrival))
        self._ready.append(batch)
        self._arrived()

    def _note_jump(self, to: int) -> None:
        if self._cursor.seq and to > self._cursor.seq and not self._skipped:
            self._skipped = self._cursor.seq + 1

    def _check_gap(self, first: int) -> None:
        """Jumps are normal, over other Sensors' events, unless the stream no longer holds what was jumped over."""
        if 0 < self._skipped < first:
            self._lost(
                Reason.STREAM_GAP,
                f"the bus dropped up to {first - self._skipped} events before they were read: "
                "raise the stream's limits, or find out why the Sensor fell behind",
            )
        self._skipped = 0

    async def _keep_probing(self) -> None:
        while True:
            probed_at = self._clock()
            # The reader reports every other failure, but to it a stream that cannot be read looks idle.
            with suppress(BusUnavailable), self._probing.attempt(StreamUnreadable):
                await self._probe()
            await asyncio.sleep(_SHORTEST_PROBE_GAP if not self._ready and self._reader else _REOPEN_SECONDS)
            while True:
                self._rearm.clear()
                self._probe_at = probed_at + _PROBE_EVERY
                if self._wanted is not None:
                    self._probe_at = min(self._probe_at, self._wanted + MARGIN + 1)
                if self._backlog_is_a_guess and self._reader:
                    self._backlog_is_a_guess = False
                    break
                wait = min(self._probe_at - self._clock(), _PROBE_EVERY)
                if wait <= 0 or not await wait_for_event(self._rearm, wait / SECOND + 0.001):
                    break

    async def _probe(self) -> None:
        """Only the stream's own word proves that nothing is left to read: a reader's silence does not."""
        until = self._clock() - MARGIN
        events = self._bus.events
        if self._wanted is not None and self._wanted <= until:
            bounds = await events.settled_bounds()
        else:
            # With no timer due, time need not pass, which spares a cluster a round among its servers.
            bounds, until = await events.bounds(), self._quiet_until
        self.stream_start, self._stream_end = bounds.first, Position(bounds.last, bounds.last_arrival)
        cursor = self._cursor
        # Meanwhile the reader may have found out for itself.
        if bounds.restarted_since(cursor) and await has_restarted(events, bounds, cursor) and self._cursor == cursor:
            self._restart()
        if self._cursor.precedes(bounds.last, bounds.last_arrival):
            newest = await newest_of(events, self.subjects)
            if await self._has_yet_to_read([each for each in newest if each]):
                self._check_gap(bounds.first)
                self._on_bus = await self._backlog(bounds)
                return
            if not (newest and all(newest)):
                await self._check_readable(bounds)
        self._on_bus = 0
        if bounds.last > self._cursor.seq:
            self._note_jump(bounds.last)
            self._cursor = Position(bounds.last, max(bounds.last_arrival, self._cursor.arrival))
        self._check_gap(bounds.first)
        self._hand_over_quiet(until)

    async def _has_yet_to_read(self, messages: list[Message]) -> bool:
        cursor = self._cursor
        later = [each for each in messages if cursor.precedes(each.seq, each.arrival)]
        if not (later and all(each.seq <= cursor.seq for each in later)):
            return bool(later)
        # They are new only if the stream has lost its tail. Otherwise the bus's clock was ahead when it stamped them.
        last_read = await self._bus.events.get(cursor.seq)
        return not last_read or last_read.arrival > cursor.arrival

    def _hand_over_quiet(self, until: Micros) -> None:
        if self._ready and isinstance(self._ready[-1], Quiet):
            self._ready.pop()
        self._ready.append(Quiet(until, self._cursor))
        self._quiet_until, self._wanted = until, None
        self._arrived()

    async def _check_readable(self, bounds: Bounds) -> None:
        """nats-server says "no message found" when it fails to read its disk too, so ask for what must be there."""
        if not 0 < bounds.count == bounds.last - bounds.first + 1:
            return
        seqs, unread = [bounds.last], self._cursor.seq + 1
        # Not the stream's oldest, which may expire at any moment.
        if bounds.first < unread < bounds.last:
            seqs.append(unread)
        for seq in seqs:
            if await self._bus.events.get(seq) is None:
                raise StreamUnreadable("the bus holds events but cannot read them: see its log and its disk")

    async def _backlog(self, bounds: Bounds) -> int:
        self._backlog_is_a_guess = not self._reader
        with suppress(BusUnavailable):
            if self._reader:
                return math.ceil(await self._reader.backlog() * max(self._wanted_share, 1 / _SAMPLE))
        # A new Sensor knows only the time from which it reads, and most of the stream may be older.
        return min(bounds.count, max(0, bounds.last - self._cursor.seq)) if self._cursor.seq else 0
