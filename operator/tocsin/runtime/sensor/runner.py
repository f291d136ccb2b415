"""Running one Sensor, or one partition of it: standing by, recovering, leading, and saying how it is doing."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import msgspec
import structlog

from tocsin.bus.deeds import Deed
from tocsin.bus.interface import Bus
from tocsin.core.clock import Clock, uptime, wall_clock
from tocsin.core.errors import BusUnavailable, StoreRefused
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import ConfigMapRef
from tocsin.core.status import Problem, ResourceStatus
from tocsin.core.times import SECOND
from tocsin.core.tracing import sends_spans
from tocsin.core.waiting import alongside
from tocsin.engine.engine import Engine
from tocsin.resources.models.sensor import SensorSpec
from tocsin.resources.models.trigger import Trigger
from tocsin.runtime.delivery.halting import Halt
from tocsin.runtime.delivery.pending import Performs, Target
from tocsin.runtime.delivery.selection import EVERY_FIRING, Selection
from tocsin.runtime.journal.entries import FIRING, HALT, LOGIC, OWN, PLACE
from tocsin.runtime.journal.lease import Lease
from tocsin.runtime.journal.record import LEASE_SECONDS
from tocsin.runtime.journal.recovery import Recovery
from tocsin.runtime.journal.writer import Writer
from tocsin.runtime.lasting.claiming import claim_state
from tocsin.runtime.lasting.leftovers import describe_leftovers
from tocsin.runtime.resizing.agreement import Wanted
from tocsin.runtime.resizing.guests import Guests
from tocsin.runtime.resizing.orders import Orders
from tocsin.runtime.resizing.resizer import Resizer
from tocsin.runtime.resizing.shares import Journals, split_of
from tocsin.runtime.sensor.garbage import garbage
from tocsin.runtime.sensor.leader import Leader
from tocsin.runtime.sensor.lookup_tables import LookupTables
from tocsin.runtime.sensor.parts import SensorParts
from tocsin.runtime.sensor.place import Place, starting_place
from tocsin.runtime.sensor.sharing import Sharing
from tocsin.runtime.sensor.status import add_guest, problem_of, warnings_of
from tocsin.runtime.sensor.trigger_health import TriggerHealth
from tocsin.runtime.sensor.view import LeaderView
from tocsin.runtime.telemetry.counters import SensorCounters, TriggerCounters
from tocsin.runtime.telemetry.fault_rates import SAMPLE_SECONDS, FaultRates
from tocsin.runtime.telemetry.losses import Losses
from tocsin.runtime.telemetry.problems import Reason
from tocsin.runtime.telemetry.rights import RightsCheck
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
        sharing: Sharing | None = None,
        clock: Clock = wall_clock,
        uptime: Clock = uptime,
        performer_of: Callable[[Trigger], Performs] | None = None,
        orders: Orders | None = None,
    ) -> None:
        """Only a guest is given `orders`, which are its host's."""
        self.spec = spec
        self.identity = identity
        # Both are set while this process leads.
        self.view: LeaderView | None = None
        self._leader: Leader | None = None
        self._resizer: Resizer | None = None
        self._holder, self._hosts_orders, self._wanted = holder, orders, Wanted(spec)
        self.guests = Guests(identity.partition, spec.partitions, self._guest)
        self._left_behind: Deed | None = None
        self._secrets = secrets
        self._given_performer_of = performer_of
        self._performer_of = performer_of or self._real_performer
        targets = {trigger.template.name: self._target(trigger) for trigger in spec.triggers}
        self.parts = SensorParts(
            spec, identity, bus, targets, clock, SensorCounters(), uptime, Losses(clock), stopping, sharing
        )
        self.parts.renames.follow(spec.plan)
        self._settle_in()
        self._faults = FaultRates(self.parts.clock())
        self._health: TriggerHealth | None = None
        self._rights = RightsCheck(spec, identity, secrets)
        self._tables = LookupTables(spec.table_refs(), secrets)
        # Where this process last was, and until when nobody else can have gone further.
        self._left_at: Place | None = None
        self._alone_until = float("-inf")

    def _settle_in(self) -> None:
        parts, wanted = self.parts, self._wanted
        journals, presence = Journals(parts.bus, self.identity), parts.sharing.presence if parts.sharing else None
        share_for = partial(journals.share_to_claim_with, wanted=wanted)
        self.lease = Lease(parts.bus, self.identity, self._holder, parts.stopping, share_for, presence)
        self._orders = self._hosts_orders or Orders(journals, self.identity, wanted)

    def _guest(self, partition: int, stopping: asyncio.Event) -> "SensorRunner":
        """It has a name and a heartbeat of its own, since this process may still be stopping that partition."""
        parts = self.parts
        return SensorRunner(
            self.spec,
            replace(self.identity, partition=partition),
            parts.bus,
            self._secrets,
            holder=f"{self._holder}/guest",
            stopping=stopping,
            clock=parts.clock,
            uptime=parts.uptime,
            performer_of=self._given_performer_of,
            orders=self._orders,
        )

    def _real_performer(self, trigger: Trigger) -> Performs:
        def warn(warning: str) -> None:
            self.parts.action_warnings[trigger.template.name] = (self.parts.clock(), warning)
            log.warning("an action drew a warning", trigger=trigger.template.name, warning=warning)

        context = TriggerContext(self.identity, self._secrets, trigger.at_least_once is not False, warn)
        result_bytes = trigger.result.max_bytes if trigger.result else 0
        performer = Performer(trigger.template, trigger.parameters, trigger.policy, context, result_bytes)
        performer.load_client()
        if sends_spans():
            from tocsin.runtime.sensor.traced import TracedPerformer

            return TracedPerformer(performer, self.identity, trigger.template.name)
        return performer

    def _target(self, trigger: Trigger) -> Target:
        dead_letter = self._target(trigger.dlq_trigger) if trigger.dlq_trigger else None
        return Target(trigger, self._performer_of(trigger), TriggerCounters(), dead_letter)

    async def run(self) -> None:
        structlog.contextvars.bind_contextvars(**self.spec.logging_fields | {"sensor": self.identity.name})
        try:
            async with alongside(self._keep_tables_fresh(), self._rights.run()) as spawn:
                if not self._hosts_orders:
                    await self._claim_state()
                    spawn(self._orders.run())
                    spawn(self.guests.run(self._orders, self.parts.stopping))
                await self.lease.serve(self._take_up)
                await self.guests.gone()
        finally:
            garbage.note_an_end()
            for target in self.parts.targets.values():
                for each in filter(None, (target, target.dead_letter)):
                    await each.performer.close()

    async def _claim_state(self) -> None:
        parts = self.parts
        if claim := await claim_state(parts.bus, self.identity, self.spec.state, parts.stopping, self.lease.held_up):
            self._left_behind = claim.left_behind
            self._move_in(claim.identity)

    def _move_in(self, identity: Identity) -> None:
        if identity.home != self.identity.home:
            self.identity, self.parts = identity, replace(self.parts, identity=identity)
            self._settle_in()

    async def _tell_leftovers(self, leader: Leader) -> None:
        """Reading another journal may take a while, so the Sensor does not wait for it."""
        while deed := self._left_behind:
            with suppress(BusUnavailable):
                with suppress(StoreRefused):
                    if message := await describe_leftovers(self.parts.bus, deed, leader.engine.subjects):
                        self.parts.losses.mention(Reason.STATE_LEFT_BEHIND, message)
                        leader.journal.touch()
                self._left_behind = None
            await asyncio.sleep(1)

    async def _recover(self, writer: Writer, entries: dict[str, bytes], place: Place) -> Leader:
        self._tables.refresh()
        held_to = self._wanted.held_to(writer.share, entries)
        engine = Engine(
            held_to.logic() if held_to else self.spec,
            self.identity,
            started=place.started,
            tables=held_to.table_texts(self._tables.texts) if held_to else self._tables.texts,
            split=split_of(writer.share),
            durable=self.spec.state.persistence == "journal",
            history=self.spec.state.history,
        )
        state_bytes = sum(len(name) + len(entry) for name, entry in entries.items() if not name.startswith(FIRING))
        own = {name: entries.pop(name) for name in [name for name in entries if name.startswith(OWN)]}
        if PLACE in own:
            for _ in engine.restore(entries, place.now):
                await self._breathe(writer)
        entries.clear()
        leader = Leader(self.parts, writer, engine, place, state_bytes)
        if HALT in own and writer.taken_from:
            # An edit ends a halt, but a successor's generation says nothing of one.
            halt = msgspec.json.decode(own[HALT], type=Halt)
            own[HALT] = msgspec.json.encode(msgspec.structs.replace(halt, generation=self.identity.generation))
        leader.restore(own)
        if held_to:
            leader.is_before_edit = True
            leader.brake()
        if writer.share.count > 1 or writer.share.resize or self.spec.partitions > 1:
            leader.keep_logic(held_to or self._wanted.agreed(self._tables.texts))
        elif LOGIC in own:
            leader.keep_logic(None)
        own.clear()
        return leader

    async def _take_up(self, writer: Writer, recovered: Recovery) -> None:
        await self._learn_routing(writer, recovered.entries)
        resizer = self._resizer = Resizer(self.parts, self._orders, writer)
        try:
            if resizer.needs_engine:
                await self._lead(writer, recovered.entries, resizer)
            else:
                await resizer.move(recovered.entries, self._tables.texts)
        finally:
            self._resizer = None
            garbage.note_an_end()

    async def _learn_routing(self, writer: Writer, entries: dict[str, bytes]) -> None:
        if writer.share.count > 1:
            async with alongside() as spawn:
                learning = spawn(self._orders.journals.learn_routing(writer, entries, self._wanted))
                while not (await asyncio.wait([learning], timeout=0.5))[0]:
                    await self._breathe(writer)

    async def _lead(self, writer: Writer, entries: dict[str, bytes], resizer: Resizer) -> None:
        place = msgspec.json.decode(entries[PLACE], type=Place) if PLACE in entries else await self._start(writer)
        if PLACE in entries or self.identity.partition:
            self._left_behind = None
        leader = await self._recover(writer, entries, place)
        engine = leader.engine
        for notice in engine.notices:
            log.info(notice)
        if engine.discarded:
            self.parts.losses.mention(Reason.STATE_DISCARDED, f"an edit discarded {', '.join(engine.discarded)}")

        def placed() -> None:
            self._leader, self.view = leader, LeaderView(leader, engine.plan)
            self._health = TriggerHealth(self.parts.targets, leader.delivery.failed, self.view.pending_of)

        try:
            async with alongside(self._sample_faults(engine), self._tell_leftovers(leader)):
                await leader.run(placed, partial(resizer.accompany, leader))
        finally:
            if self._leader:
                self._leader, self.view, self._left_at = None, None, leader.journalled
                self._health = None
                self._alone_until = writer.renewed_at + LEASE_SECONDS

    async def _sample_faults(self, engine: Engine) -> None:
        self._faults = FaultRates(self.parts.clock())
        counted_at, counts = None, {}
        while True:
            await asyncio.sleep(SAMPLE_SECONDS)
            # Counting again would be most of what an idle pool does.
            if counted_at != (progress := (self.parts.counters.received, engine.now)):
                counted_at, counts = progress, engine.counts()
            self._faults.sample(self.parts.clock(), counts, engine.take_lateness_needed())
            if self._health:
                await self._health.recount()

    def leading(self) -> Leader:
        """For commands that act."""
        if self._leader is None:
            raise BusUnavailable("this process has just stopped leading the Sensor: try again")
        return self._leader

    async def settle_failed(self, selection: Selection = EVERY_FIRING, *, retry: bool) -> tuple[int, bool]:
        """Retry or drop the kept firings that match. Returns how many, and whether that was all of them."""
        return await self.leading().delivery.settling.settle(selection, retry=retry)

    @property
    def table_texts(self) -> Mapping[ConfigMapRef, str]:
        return self._tables.texts

    async def _breathe(self, writer: Writer) -> None:
        """Keep the lease, and the health routes, through a long recovery."""
        if asyncio.get_running_loop().time() > writer.renewed_at + 1:
            await writer.write(b"{}")
        await asyncio.sleep(0)

    async def _start(self, writer: Writer) -> Place:
        while True:
            try:
                return await starting_place(self.parts, writer.stream, self._left_at, self._alone_until)
            except BusUnavailable:
                await asyncio.sleep(0.2)
                await self._breathe(writer)

    async def _keep_tables_fresh(self) -> None:
        while self._tables.texts:
            await asyncio.sleep(_TABLE_CHECK_SECONDS)
            # An engine that is being restored has the texts as they were, and gets the change once it leads.
            if self._leader or not self.lease.writer:
                for ref in self._tables.refresh():
                    if self._leader:
                        self._leader.engine.set_table(ref, self._tables.texts[ref])
                        if self.spec.partitions > 1 and not self._leader.is_before_edit:
                            self._leader.keep_logic(self._wanted.agreed(self._tables.texts))

    @property
    def has_place(self) -> bool:
        """True once a starting position is stored, so that an event published now will be read."""
        followed, writer = self.lease.followed, self.lease.writer
        share = writer.share if writer else followed and followed.last_counted and followed.last_counted.known_share
        # A resize gives its partitions their place.
        is_given_one = share and (share.step or self.identity.partition >= share.count)
        return bool(self._leader or self._left_at or is_given_one or (followed and PLACE in followed.entries))

    def _problem(self) -> Problem | None:
        if problem := self.lease.problem:
            return problem
        if self._resizer and self._resizer.is_moving and (note := self._resizer.note):
            return note
        if self._leader is None:
            recovering = self.lease.writer or not self.has_place
            return Reason.RECOVERING.problem("reading the journal") if recovering else None
        return problem_of(self._leader)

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
            leader=self._leader is not None,
            problem=problem,
            warnings=[*parts.losses.warnings(), *self._rights.warnings],
            received=parts.counters.received,
            busy_seconds=parts.counters.busy / SECOND,
            fired=sum(target.counters.fired for target in parts.targets.values()),
        )
        dropped = parts.counters.passed_over.copy()
        if self._leader and (view := self.view):
            for counts in view.counts().values():
                dropped.update(counts.dropped)
            status.warnings += map(Reason.LOOKUP_TABLE_INVALID.problem, self._tables.troubles.values())
            status.warnings += warnings_of(self._leader, parts)
            status.warnings += self._faults.warnings()
            status.lag, status.pending, status.failed = view.lag, view.pending_count, view.failed_count
            status.state_bytes = self._leader.journal.snapshots.live_bytes
            status.keys, status.timers = view.key_count, view.timer_count
        if self._health:
            status.triggers = self._health.statuses()
            status.warnings += self._health.warnings(status.triggers)
        status.dropped = dict(dropped)
        if self._resizer and self.lease.writer:
            status.partitions, status.resizing = self.lease.writer.share.count, self._resizer.note
        for guest in self.guests.runners.values():
            add_guest(status, guest.status())
        return status

    @property
    def serving(self) -> bool:
        return self._problem() is None

    @property
    def stuck(self) -> bool:
        return self.lease.stuck
