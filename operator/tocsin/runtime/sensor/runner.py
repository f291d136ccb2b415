"""Running one Sensor, or one partition of it: standing by, recovering, leading, and saying how it is doing."""

import asyncio
from collections import Counter
from collections.abc import Callable

import msgspec
import structlog

from tocsin.bus.interface import Bus, Position
from tocsin.core.clock import Clock, wall_clock
from tocsin.core.errors import BusUnavailable
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Secrets
from tocsin.core.status import Problem, ResourceStatus
from tocsin.core.waiting import alongside
from tocsin.engine.engine import Engine
from tocsin.resources.models.sensor import SensorSpec
from tocsin.resources.models.trigger import Trigger
from tocsin.runtime.delivery.attempts import Performs, Target
from tocsin.runtime.journal.lease import Lease
from tocsin.runtime.journal.recovery import Recovery
from tocsin.runtime.journal.writer import LEASE_SECONDS, Writer
from tocsin.runtime.sensor.leader import PLACE, Place, SensorParts, SensorTerm
from tocsin.runtime.sensor.lookup_tables import LookupTables
from tocsin.runtime.telemetry.counters import TriggerCounters
from tocsin.runtime.telemetry.losses import Losses
from tocsin.runtime.telemetry.problems import Reason
from tocsin.triggers.framework.base import TriggerContext
from tocsin.triggers.framework.performer import Performer

log = structlog.get_logger()

_TABLE_CHECK_SECONDS = 2


class SensorRunner:
    def __init__(
        self,
        spec: SensorSpec,
        identity: Identity,
        bus: Bus,
        secrets: Secrets,
        *,
        holder: str,
        stopping: asyncio.Event,
        clock: Clock = wall_clock,
        performer_of: Callable[[Trigger], Performs] | None = None,
    ) -> None:
        self.spec = spec
        self.identity = identity
        self.term: SensorTerm | None = None
        self.lease = Lease(bus, identity, holder, stopping)
        self._secrets = secrets
        self._performer_of = performer_of or self._real_performer
        targets = {trigger.template.name: self._target(trigger) for trigger in spec.triggers}
        self.parts = SensorParts(spec, identity, bus, targets, clock, Losses(clock), stopping, Counter())
        self._tables = LookupTables(spec.table_refs(), secrets)
        # Where this process last was, and until when nobody else can have gone further.
        self._left_at: Place | None = None
        self._alone_until = float("-inf")

    def _real_performer(self, trigger: Trigger) -> Performs:
        context = TriggerContext(self.identity, self._secrets)
        performer = Performer(trigger.template, trigger.parameters, trigger.policy, context)
        performer.load_client()
        return performer

    def _target(self, trigger: Trigger) -> Target:
        dead_letter = self._target(trigger.dlq_trigger) if trigger.dlq_trigger else None
        return Target(trigger, self._performer_of(trigger), TriggerCounters(), dead_letter)

    async def run(self) -> None:
        structlog.contextvars.bind_contextvars(**self.spec.logging_fields | {"sensor": self.identity.name})
        try:
            async with alongside(self._keep_tables_fresh()):
                await self.lease.serve(self._lead)
        finally:
            for target in self.parts.targets.values():
                for each in filter(None, (target, target.dead_letter)):
                    await each.performer.close()

    async def _lead(self, writer: Writer, recovered: Recovery) -> None:
        entries = recovered.entries
        place = msgspec.json.decode(entries[PLACE], type=Place) if PLACE in entries else await self._start(writer)
        self._tables.refresh()
        engine = Engine(
            self.spec,
            self.identity,
            started=place.started,
            tables=self._tables.texts,
            partitions=self.spec.partitions,
            durable=self.spec.state.persistence == "journal",
            history=self.spec.state.history,
        )
        if PLACE in entries:
            own = {name: entry for name, entry in entries.items() if not name.startswith("@")}
            for _ in engine.restore(own, place.now):
                await self._breathe(writer)
            own.clear()
        for notice in engine.notices:
            log.info(notice)
        term = SensorTerm(self.parts, writer, engine, place, recovered.tail)
        term.restore(entries)
        entries.clear()

        def placed() -> None:
            self.term = term

        try:
            await term.run(placed)
        finally:
            if self.term:
                self.term, self._left_at = None, term.journalled
                self._alone_until = writer.renewed_at + LEASE_SECONDS

    async def _breathe(self, writer: Writer) -> None:
        """Keep the lease, and the health routes, through a long recovery."""
        if asyncio.get_running_loop().time() > writer.renewed_at + 1:
            await writer.write(b"{}")
        await asyncio.sleep(0)

    async def _start(self, writer: Writer) -> Place:
        while True:
            try:
                return await self._starting_place(writer)
            except BusUnavailable:
                await asyncio.sleep(0.2)
                await self._breathe(writer)

    async def _starting_place(self, writer: Writer) -> Place:
        """For a Sensor whose journal is empty: it is new, or the journal was lost."""
        parts, left_at, created = self.parts, self._left_at, self.identity.created
        bounds = await parts.bus.events.bounds()
        # By the bus's clock, which times the events: it has just stored our claim.
        now = (await writer.stream.bounds()).last_arrival or parts.clock()
        has_read_this_stream = await parts.bus.is_marked(self.identity)
        if has_read_this_stream or left_at:
            parts.losses.report(
                Reason.JOURNAL_LOST, "the journal was lost, and with it held events, rule state and pending firings"
            )
        if left_at and (not has_read_this_stream or asyncio.get_running_loop().time() < self._alone_until):
            return Place(left_at.position, left_at.now, left_at.now)
        if created is not None and not has_read_this_stream:
            return Place(Position(0, created - 1), created, created)
        # An empty stream has no history to refire, so all that comes to it is read.
        position = Position(bounds.last, bounds.last_arrival) if bounds.count else Position(0, 0)
        return Place(position, now, now)

    async def _keep_tables_fresh(self) -> None:
        while self._tables.texts:
            await asyncio.sleep(_TABLE_CHECK_SECONDS)
            # An engine that is being restored has the texts as they were, and gets the change once it leads.
            if self.term or not self.lease.writer:
                for ref in self._tables.refresh():
                    if self.term:
                        self.term.engine.set_table(ref, self._tables.texts[ref])

    @property
    def has_place(self) -> bool:
        """True once a starting position is stored, so that an event published now will be read."""
        return bool(self.term or self._left_at or (self.lease.followed and PLACE in self.lease.followed.entries))

    def _problem(self) -> Problem | None:
        if problem := self.lease.problem:
            return problem
        if self.term is None:
            recovering = self.lease.writer or not self.has_place
            return Reason.RECOVERING.problem("reading the journal") if recovering else None
        if halt := self.term.halt:
            return Reason.FAILED_ROUND.problem(
                f"halted by errorOnFailedRound: firing {halt.firing} of trigger {halt.trigger} failed for good. "
                "Retry or drop it with tocsin failed"
            )
        return Reason.BUS_UNREACHABLE.problem(self.term.intake.trouble) if self.term.intake.trouble else None

    def _warnings(self, term: SensorTerm) -> list[Problem]:
        found = [Reason.LOOKUP_TABLE_INVALID.problem(trouble) for trouble in self._tables.troubles.values()]
        if term.dispatcher.room * 10 < self.spec.state.max_pending_firings and term.intake.lag:
            slowest = max(self.parts.targets, key=term.dispatcher.pending_of)
            found.append(Reason.BACKPRESSURE.problem(f"events wait on the bus until trigger {slowest} catches up"))
        if trouble := term.courier.keeping.trouble:
            found.append(Reason.FAILED_STORE_FULL.problem(trouble))
        found += [Reason.UPKEEP_FAILING.problem(chore.trouble) for chore in term.chores if chore.trouble]
        if term.engine.evicted:
            found.append(Reason.KEYS_EVICTED.problem("keys beyond maxKeys were forgotten, with their state"))
        return found

    def status(self) -> ResourceStatus:
        identity, parts, problem = self.identity, self.parts, self._problem()
        status = ResourceStatus(
            identity.kind,
            identity.namespace,
            identity.name,
            identity.generation,
            identity.partition,
            ready=problem is None,
            connected=not parts.bus.trouble,
            leader=self.term is not None,
            problem=problem,
            warnings=parts.losses.warnings(),
            received=parts.received,
            fired=sum(target.counters.fired for target in parts.targets.values()),
        )
        dropped = parts.passed_over.copy()
        if term := self.term:
            for counts in term.engine.counts().values():
                dropped.update(counts.dropped)
            status.warnings += self._warnings(term)
            status.lag, status.pending, status.failed = term.intake.lag, len(term.dispatcher.pending), term.failed.count
            status.keys, status.timers = term.engine.key_count, term.engine.timer_count
        status.dropped = dict(dropped)
        return status

    @property
    def serving(self) -> bool:
        return self._problem() is None

    @property
    def stuck(self) -> bool:
        return self.lease.stuck
