"""A Sensor for as long as this process leads it: read, run the engine, journal, and only then act."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import msgspec
import structlog

from tocsin.bus import wire
from tocsin.bus.interface import Message, Position
from tocsin.bus.restored import Restored
from tocsin.bus.subjects import subjects_of
from tocsin.core.errors import EventRejected
from tocsin.core.times import MILLISECOND, Micros
from tocsin.core.waiting import Spawn, alongside, give_way
from tocsin.engine.engine import Engine
from tocsin.languages.scripts.suspension import suspendable
from tocsin.runtime.delivery.delivery import Delivery
from tocsin.runtime.journal.bus_clock import BusClock
from tocsin.runtime.journal.entries import LOGIC, LOSSES, PLACE, RENAMED, RESTORED
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.snapshots import Entries, Snapshots
from tocsin.runtime.journal.writer import Writer
from tocsin.runtime.lasting.renamed import rename_entries
from tocsin.runtime.reading.brake import Brake
from tocsin.runtime.reading.feed import Feed, Quiet
from tocsin.runtime.reading.shared_feed import MemberFeed
from tocsin.runtime.sensor.pace import Pace
from tocsin.runtime.sensor.parts import SensorParts
from tocsin.runtime.sensor.place import Place
from tocsin.runtime.sensor.runs.direct import DirectRuns
from tocsin.runtime.sensor.runs.sieve import Sieve
from tocsin.runtime.sensor.scripts_ahead import ScriptsAhead
from tocsin.runtime.telemetry.history import LARGE_EVENT_BYTES, History
from tocsin.runtime.telemetry.problems import Reason
from tocsin.runtime.telemetry.recurring import Recurring

log = structlog.get_logger()

STOP_SECONDS = 25
# The engine yields this often, so that actions, heartbeats and health checks have their turn.
_SLICE = 20 * MILLISECOND
# In a pool, its neighbours wait for it.
_POOLED_SLICE = 2 * MILLISECOND
# A batch that takes this long is a sign of a backlog, which the lag shows only at its next measurement.
_LONG_WORK = MILLISECOND
# Of a larger event, what the filters read is decoded first, and the rest only if it passes.
_SKIM_BYTES = 1000


class Leader:
    def __init__(self, parts: SensorParts, writer: Writer, engine: Engine, place: Place, state_bytes: int) -> None:
        bus, every = parts.bus, parts.spec.state.snapshot_every
        self.engine = engine
        # The last place that the journal is known to hold.
        self.journalled = place
        self.clock = BusClock(parts.uptime, parts.clock, place.now)
        self.history = History(engine.notes)
        self._parts = parts
        self._position = place.position
        self._subjects = subjects_of(bus, engine.subjects, engine.shards)
        snapshots = Snapshots(
            self._entries,
            bus.room,
            seconds=every.seconds,
            events=every.events,
            state_bytes=state_bytes,
            pending_bytes=lambda: self.delivery.dispatcher.bytes,
        )
        self.journal = Journal(writer, snapshots, self.clock)
        since = place.unsettled_since or place.position
        self.delivery: Delivery = Delivery(
            parts,
            engine.partition,
            self.journal,
            self.history,
            since,
            lambda: self.feed.stream_end,
            self.clock.for_expiry,
        )
        self.marking = Recurring("marking the Sensor as one that has had a journal")
        hooks: dict[str, Any] = {"arrived": self.journal.wake.set, "lost": parts.losses.report}
        if parts.sharing:
            hooks |= {"clock": self.clock, "save_place": self.journal.touch}
            self.feed: Feed = MemberFeed(parts.sharing.feed, bus, self._subjects, place.position, **hooks)
        else:
            self.feed = Feed(bus, self._subjects, place.position, clock=self.clock.now, **hooks)
        self._input: Feed | Brake = self.feed
        if writer.share.step:
            self.brake()
        self._slice = _POOLED_SLICE if parts.sharing else _SLICE
        self._ahead = ScriptsAhead(engine, self._subjects, self.journal.wake.set) if engine.has_scripts else None
        paths = engine.filtered_paths
        self._skimmer = None if paths is None else wire.Skimmer(paths)
        self._sieve = Sieve(engine, self._subjects)
        self._direct = DirectRuns(engine, self._subjects, self.delivery.dispatcher.room_for)
        self._restored: Restored | None = None
        self._logic: object = None
        # The engine runs by the logic from before an edit, so its firings have the names from before it.
        self.is_before_edit = False

    def restore(self, entries: dict[str, bytes]) -> None:
        for name, value in rename_entries(entries, self._parts.spec.plan, self._parts.renames).items():
            self.journal.put(name, value)
        if RESTORED in entries:
            self._restored = msgspec.json.decode(entries[RESTORED], type=Restored)
            if dropped := self._restored.dropped:
                message = f"the bus that was backed up had dropped up to {dropped} events before they were read"
                self._parts.losses.report(Reason.STREAM_GAP, message)
                self._restored.dropped = 0
                self.journal.put(RESTORED, self._restored)
        self.delivery.restore(entries, PLACE in entries or bool(self._parts.losses.counts[Reason.JOURNAL_LOST]))
        self._parts.losses.restore(entries.get(LOSSES))

    def keep_logic(self, entry: object) -> None:
        self._logic = entry
        self.journal.put(LOGIC, entry)

    def brake(self) -> Brake:
        """Read no further, for a resize. Actions go on."""
        if not isinstance(self._input, Brake):
            self._input = Brake(self.feed, lambda: self.engine.next_due)
        return self._input

    def release_brake(self) -> None:
        self._input = self.feed
        self.journal.wake.set()

    @property
    def is_reading_restored(self) -> bool:
        return self._restored is not None

    def _entries(self) -> Entries:
        # Every record holds the place, so a snapshot need not.
        yield LOSSES, self._parts.losses.recent() or None
        if self._parts.renames:
            yield RENAMED, self._parts.renames
        if self._logic:
            yield LOGIC, self._logic
        if self._restored:
            yield RESTORED, self._restored
        yield from self.delivery.entries()
        yield from self.engine.entries()

    async def run(self, on_placed: Callable[[], None], until: Callable[[], Awaitable[None]]) -> None:
        """Returns after `until` does, having released the lease. Raises Deposed."""
        journal, dispatcher = self.journal, self.delivery.dispatcher
        async with alongside(journal.look_after()) as spawn, AsyncExitStack() as ending:
            ending.callback(dispatcher.stop)
            await self._commit(spawn)
            on_placed()
            spawn(self._mark())
            spawn(self._read())
            stopped = spawn(self._stop_after(until))
            stopped.add_done_callback(lambda _: journal.wake.set())
            uncommitted, pace, commit = 0, Pace(dispatcher, journal), partial(self._commit, spawn)
            while not stopped.done():
                began = self._parts.uptime()
                worked = await self._work(spawn)
                self._accept_firings()
                spent = self._parts.uptime() - began
                self._parts.counters.busy += spent
                uncommitted += spent
                # In a pool's short turns, a write after each would make the bus's latency the limit.
                is_behind = worked and (self.feed.lag or spent >= _LONG_WORK)
                if journal.due or (dispatcher.unstarted and not (is_behind and uncommitted < _SLICE)):
                    await self._commit(spawn)
                    uncommitted = 0
                elif worked:
                    # Those turns also bring the next batch from the socket, if there is one.
                    await (give_way() if spent >= _LONG_WORK else asyncio.sleep(0))
                else:
                    await journal.wait()
                if worked:
                    await pace.let_actions_catch_up(commit)
            await self._commit(spawn, released=True)

    async def _mark(self) -> None:
        while True:
            with self.marking.attempt():
                return await self._parts.bus.mark(self._parts.identity)
            await asyncio.sleep(2)

    async def _read(self) -> None:
        await self.clock.known.wait()
        await self.delivery.publications.recover(self.delivery.dispatcher.pending)
        retention = self._parts.spec.state.failed_retention
        async with alongside(self.delivery.settling.keep_tidy(retention, self.clock.for_expiry)):
            await self.feed.run()

    async def _stop_after(self, until: Callable[[], Awaitable[None]]) -> None:
        await until()
        await self.delivery.dispatcher.drain(STOP_SECONDS)

    async def _commit(self, spawn: Spawn, released: bool = False) -> None:
        dispatcher = self.delivery.dispatcher
        firings, changes = dispatcher.take_unstarted(), self.engine.take_changes()
        self._position = self.feed.passed() or self._position
        since = self.delivery.publications.unsettled_since()
        place = changes[PLACE] = Place(self._position, self.engine.now, self.journalled.started, since)
        if self._restored and self._position.seq >= self._restored.until:
            self._restored = changes[RESTORED] = None
        if losses := self._parts.losses.take_unsaved():
            changes[LOSSES] = losses
        self.delivery.before_commit()
        await self.journal.commit(changes, released=released)
        self.journalled = place
        dispatcher.start(firings, spawn)
        self.delivery.after_commit(spawn)

    def _accept_firings(self) -> None:
        if not self.engine.firings:
            return
        firings = self.engine.take_firings()
        if self.is_before_edit:
            firings = list(map(self._parts.renames.firing, firings))
        self.delivery.dispatcher.accept_fired(firings)

    async def _work(self, spawn: Spawn) -> bool:
        if sharing := self._parts.sharing:
            sharing.note_work(self._parts.identity)
        try:
            return await suspendable(self._run_engine, spawn, waiter=self.journal.beating_during)
        finally:
            if sharing:
                sharing.note_work(None)

    def _run_engine(self, spawn: Spawn) -> bool:
        """A bounded piece of work. False if there was none to do."""
        if not self.delivery.takes_firings or self._parts.stopping.is_set():
            return False
        item = self._input.take()
        if item is None:
            self._input.want(self.engine.next_due)
            return False
        if isinstance(item, Quiet):
            self._pass_time(item)
            return True
        done = self._ahead.apply_ready(item, self._apply, spawn) if self._ahead else self._apply(item)
        if rest := item[done or 0 :]:
            self._input.put_back(rest)
        return done is not None

    def _pass_time(self, quiet: Quiet) -> None:
        self._position = quiet.position
        if self.engine.next_due <= quiet.until:
            self.journal.touch()
            if not self.engine.advance(quiet.until):
                self._input.put_back(quiet)

    def _apply(self, batch: list[Message]) -> int:
        """Returns how many of the messages were dealt with."""
        uptime = self._parts.uptime
        believable, deadline = self.clock.believable(self.engine.now), uptime() + self._slice
        stretches = [(0, 0, len(batch))] if self._restored else self._sieve.stretches(batch, believable, self._slice)
        if self.engine.has_direct_routes and not self._restored:
            stretches = self._direct.among(stretches, batch, believable, self._slice)
        done = received = 0
        for in_runs, start, end in stretches:
            self._accept_firings()
            applied, fed = self._apply_each(batch[start:end], believable, deadline)
            done, received = start + applied, received + in_runs + fed
            if done < end or not self.delivery.dispatcher.room or uptime() > deadline:
                break
        if done:
            last = batch[done - 1]
            self._position = Position(last.seq, max(last.arrival, self._position.arrival))
        self._parts.counters.received += received
        self.journal.snapshots.events_since += received
        self.journal.touch()
        return done

    def _apply_each(self, batch: list[Message], believable: range, deadline: Micros) -> tuple[int, int]:
        """How many of the messages were dealt with, and how many of those were this Sensor's."""
        engine, subjects, uptime = self.engine, self._subjects, self._parts.uptime
        dispatcher, counters = self.delivery.dispatcher, self._parts.counters
        earliest, latest = believable.start, believable.stop
        done = received = 0
        restored, skimmer = self._restored, self._skimmer
        for message in batch:
            if (arrival := restored.arrival_of(message) if restored else message.arrival) is None:
                done += 1
                continue
            if not earliest <= arrival < latest:
                arrival = self.clock.corrected(arrival, engine.now)
            if engine.next_due <= arrival and not engine.advance(arrival):
                break
            done += 1
            if message.subject in subjects:
                received += 1
                text, size = message.data, len(message.data)
                try:
                    part = None
                    if skimmer and size > _SKIM_BYTES and not message.event:
                        part = skimmer.skim(text, arrival, engine.filters_out)
                    event = part or message.event or wire.decode(text, arrival)
                except EventRejected as rejected:
                    counters.passed_over[rejected.reason] += 1
                    log.warning("passed over a message", seq=message.seq, subject=message.subject, cause=str(rejected))
                    continue
                if size > LARGE_EVENT_BYTES:
                    self.history.make_room(arrival, size)
                    # If it was decoded, its notes hold it so, which spares a viewer the same work.
                    text = text if part else b""
                engine.feed(event, arrival, text)
                if engine.firings:
                    self._accept_firings()
                    if not dispatcher.room:
                        break
                if uptime() > deadline:
                    break
        return done, received
