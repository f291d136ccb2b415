"""A Sensor for as long as this process leads it: read, run the engine, journal, and only then act."""

import asyncio
import itertools
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass

import msgspec
import structlog

from tocsin.bus import wire
from tocsin.bus.interface import Bus, Message, Position
from tocsin.core.clock import Clock
from tocsin.core.errors import BusUnavailable, EventRejected
from tocsin.core.identity import Identity
from tocsin.core.times import MILLISECOND, MINUTE, Micros
from tocsin.core.waiting import Spawn, alongside, poll_until
from tocsin.engine.engine import Engine
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.delivery.attempts import Courier, Target
from tocsin.runtime.delivery.dispatcher import Dispatcher
from tocsin.runtime.delivery.failed import FailedFirings, Failure, Kept
from tocsin.runtime.journal.changes import Entries, Ledger
from tocsin.runtime.journal.writer import Writer
from tocsin.runtime.sensor.feed import Intake, Quiet
from tocsin.runtime.sensor.history_budget import LARGE_EVENT_BYTES, HistoryBudget
from tocsin.runtime.telemetry.losses import Losses
from tocsin.runtime.telemetry.recurring import Chore

log = structlog.get_logger()

PLACE = "@place"
_HALT = "@halt"
STOP_SECONDS = 25
# The engine yields this often, so that actions, heartbeats and health checks have their turn.
_SLICE = 50 * MILLISECOND
_RECOUNT_SECONDS = 10
_RETRY_PAGE = 200
_VIEWER_STAYS = MINUTE


class Place(msgspec.Struct, frozen=True):
    """How far the Sensor has got: in the stream, and in time."""

    position: Position
    now: Micros
    started: Micros


class Halt(msgspec.Struct, frozen=True):
    generation: int
    firing: str
    trigger: str
    error: str


@dataclass(slots=True)
class SensorParts:
    """What outlasts a term."""

    spec: SensorSpec
    identity: Identity
    bus: Bus
    targets: Mapping[str, Target]
    clock: Clock
    losses: Losses
    stopping: asyncio.Event
    # Messages that never reached the engine, by reason.
    passed_over: Counter[str]
    received: int = 0
    # When the console was last asked anything.
    viewed_at: Micros = 0


class SensorTerm:
    def __init__(self, parts: SensorParts, writer: Writer, engine: Engine, place: Place, tail: int) -> None:
        state, bus = parts.spec.state, parts.bus
        self.engine = engine
        self.halt: Halt | None = None
        # The last place that the journal is known to hold.
        self.journalled = place
        self._parts = parts
        self._position = place.position
        self._history = HistoryBudget(engine.notes)
        self._subjects = {bus.subject(*pair) for pair in engine.subjects}
        self._ledger = Ledger(
            writer,
            self._entries,
            snapshot_seconds=state.snapshot_every.seconds,
            snapshot_events=state.snapshot_every.events,
            tail=tail,
        )
        self.failed = FailedFirings(
            bus.failures(parts.identity, state.max_failed_bytes, state.failed_retention), bus.max_payload
        )
        self.courier = Courier(self._ledger, self.failed, engine.notes, parts.clock, self._kept)
        self.dispatcher = Dispatcher(parts.spec, parts.targets, self._ledger, self.courier, parts.clock)
        self.intake = Intake(
            bus,
            parts.identity,
            self._subjects,
            place.position,
            clock=self._ledger.upkeep.bus_time,
            arrived=self._ledger.wake.set,
            lost=parts.losses.report,
        )

    def restore(self, entries: Mapping[str, bytes]) -> None:
        self.dispatcher.restore(entries)
        if _HALT in entries:
            halt = msgspec.json.decode(entries[_HALT], type=Halt)
            still_holds = self._parts.spec.error_on_failed_round and halt.generation == self._parts.identity.generation
            self._set_halt(halt if still_holds else None)

    def _place(self) -> Place:
        return Place(self._position, self.engine.now, self.journalled.started)

    def _entries(self) -> Entries:
        # Every record holds the place, so a snapshot need not.
        if self.halt:
            yield _HALT, self.halt
        yield from itertools.chain(self.dispatcher.entries(), self.engine.entries())

    async def run(self, on_placed: Callable[[], None]) -> None:
        """Returns when told to stop, having released the lease. Raises Deposed."""
        async with alongside(self._ledger.upkeep.run(), self._keep_counting_failures()) as spawn:
            await self._commit(spawn)
            on_placed()
            spawn(self._read())
            stopped = spawn(self._stop_when_told())
            stopped.add_done_callback(lambda _: self._ledger.wake.set())
            while not stopped.done():
                worked = self._run_engine()
                self._accept_firings()
                if self.dispatcher.unstarted or self._ledger.due:
                    await self._commit(spawn)
                elif worked:
                    await asyncio.sleep(0)
                else:
                    await self._ledger.wait()
            await self._commit(spawn, released=True)

    @property
    def chores(self) -> tuple[Chore, ...]:
        return self._ledger.upkeep.chore, self.intake.marking

    async def _read(self) -> None:
        await self._ledger.upkeep.knows_time.wait()
        await self.intake.run()

    async def _stop_when_told(self) -> None:
        await self._parts.stopping.wait()
        await self.dispatcher.drain(STOP_SECONDS)

    async def _commit(self, spawn: Spawn, released: bool = False) -> None:
        place, firings, changes = self._place(), self.dispatcher.take_unstarted(), self.engine.take_changes()
        changes[PLACE] = place
        await self._ledger.commit(changes, released=released)
        self.journalled = place
        self.dispatcher.start(firings, spawn)

    def _accept_firings(self) -> None:
        for firing in self.engine.take_firings():
            self._parts.targets[firing.trigger].counters.fired += 1
            self.dispatcher.accept(firing)

    def _run_engine(self) -> bool:
        """A bounded piece of work. False if there was none to do."""
        if self.halt or not self.dispatcher.room or self._parts.stopping.is_set():
            return False
        item = self.intake.take()
        if item is None:
            self.intake.want(self.engine.next_due)
            return False
        if isinstance(item, Quiet):
            self._pass_time(item)
        elif rest := item[self._feed(item) :]:
            self.intake.put_back(rest)
        return True

    def _pass_time(self, quiet: Quiet) -> None:
        self._position = quiet.position
        self.engine.write_notes(True)
        if self.engine.next_due <= quiet.until:
            self._ledger.touch()
            if not self.engine.advance(quiet.until):
                self.intake.put_back(quiet)

    def _notes_would_go_unread(self) -> bool:
        """With no viewer, and a backlog that will overwrite the whole history. A stall needs its last steps."""
        parts = self._parts
        is_viewed = parts.clock() - parts.viewed_at < _VIEWER_STAYS
        may_stall = self.dispatcher.is_half_full or parts.spec.error_on_failed_round
        return self.intake.behind >= parts.spec.state.history and not is_viewed and not may_stall

    def _feed(self, batch: list[Message]) -> int:
        """Returns how many of the messages were dealt with."""
        engine, subjects, clock = self.engine, self._subjects, self._parts.clock
        engine.write_notes(not self._notes_would_go_unread())
        deadline = clock() + _SLICE
        done = received = 0
        for message in batch:
            arrival = message.arrival
            if engine.next_due <= arrival and not engine.advance(arrival):
                break
            done += 1
            if message.subject in subjects:
                received += 1
                try:
                    event = wire.decode(message.data, arrival)
                except EventRejected as rejected:
                    self._parts.passed_over[rejected.reason] += 1
                    log.warning("passed over a message", seq=message.seq, subject=message.subject, cause=str(rejected))
                    continue
                if len(message.data) > LARGE_EVENT_BYTES:
                    self._history.spend(arrival, len(message.data))
                    # Its notes hold it decoded: decoding many of these for a viewer would stall the Sensor.
                    engine.feed(event, arrival)
                else:
                    engine.feed(event, arrival, message.data)
                if engine.firings:
                    self._accept_firings()
                    if self.dispatcher.is_half_full:
                        engine.write_notes(True)
                        if not self.dispatcher.room:
                            break
                if clock() > deadline:
                    break
        if done:
            last = batch[done - 1]
            self._position = Position(last.seq, max(last.arrival, self._position.arrival))
        self._parts.received += received
        self._ledger.events_since_snapshot += received
        self._ledger.touch()
        return done

    def _kept(self, failure: Failure) -> None:
        if self._parts.spec.error_on_failed_round and not self.halt:
            firing = failure.firing
            self._set_halt(Halt(self._parts.identity.generation, firing.id, firing.trigger, failure.error))
            log.error("halted, since errorOnFailedRound is set: retry or drop the failed firing", firing=firing.id)

    def _set_halt(self, halt: Halt | None) -> None:
        self.halt = halt
        self._ledger.put(_HALT, halt)
        if halt:
            self.courier.allowed.clear()
        else:
            self.courier.allowed.set()
            self._ledger.wake.set()

    async def _keep_counting_failures(self) -> None:
        while True:
            with suppress(BusUnavailable):
                await self.failed.recount()
            await asyncio.sleep(_RECOUNT_SECONDS)

    async def settle_failed(self, *, retry: bool, firing_id: str = "", trigger: str = "") -> tuple[int, bool]:
        """Retry or drop the kept firings that match. Returns how many, and whether that was all of them."""
        settled, complete = 0, True
        page: list[Kept] = []
        async with aclosing(self.failed.scan()) as scan:
            async for kept in scan:
                firing = kept.failure.firing
                if firing_id not in ("", firing.id) or trigger not in ("", firing.trigger):
                    continue
                page.append(kept)
                if len(page) == _RETRY_PAGE:
                    settled += await self._settle(page, retry)
                    page = []
                    if retry and not await poll_until(lambda: self.dispatcher.room, 10):
                        complete = False
                        break
        settled += await self._settle(page, retry)
        if self.halt and firing_id in ("", self.halt.firing) and trigger in ("", self.halt.trigger):
            self._set_halt(None)
        await self.failed.recount()
        return settled, complete

    async def _settle(self, page: list[Kept], retry: bool) -> int:
        # One that is still pending has been stored a moment ago, or is being retried already.
        page = [kept for kept in page if kept.failure.firing.id not in self.dispatcher.pending]
        if retry:
            for kept in page:
                self.dispatcher.accept(kept.failure.firing)
            if self.halt and any(kept.failure.firing.id == self.halt.firing for kept in page):
                self._set_halt(None)
        try:
            async with asyncio.timeout(10):
                await self._ledger.stored()
        except TimeoutError:
            raise BusUnavailable("the journal cannot be written just now: try again") from None
        await asyncio.gather(*(self.failed.remove(kept) for kept in page))
        return len(page)
