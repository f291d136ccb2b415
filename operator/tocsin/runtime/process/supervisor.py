"""Starts, replaces and stops the EventSources and Sensors of a running process, each apart from the others."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

import structlog

from tocsin.core.errors import StoreRefused, TocsinError, describe
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Secrets
from tocsin.core.status import Problem, ResourceStatus
from tocsin.core.waiting import Flag, Spawn, Turnstile, alongside, wait_for_event
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.sensor.leader import STOP_SECONDS
from tocsin.runtime.sensor.runner import SensorRunner
from tocsin.runtime.telemetry.problems import Reason

if TYPE_CHECKING:  # A Sensor's pod loads no source's model.
    from tocsin.resources.models.eventsource import EventSource
    from tocsin.runtime.source.runner import SourceRunner

log = structlog.get_logger()

Runner: TypeAlias = "SensorRunner | SourceRunner"
# With the bus away, a lease cannot be released.
LAST_WRITE_SECONDS = 2
_RETRY_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Member:
    """Something to run. One that differs from the member of its name replaces that."""

    resource: "EventSource | Sensor"
    identity: Identity
    secrets: Secrets

    def is_same(self, other: "Member") -> bool:
        """Labels and annotations change nothing of how it runs."""
        ours, theirs = self.resource.spec, other.resource.spec
        return self.identity == other.identity and (ours is theirs or ours.model_dump() == theirs.model_dump())

    @property
    def name(self) -> tuple[str, str, str, int]:
        return self.identity.kind, self.identity.namespace, self.identity.name, self.identity.partition


@dataclass(slots=True)
class Slot:
    member: Member
    stopping: Flag = field(default_factory=Flag)
    runner: "Runner | None" = None
    # Why it is not running, until it is tried again.
    problem: Problem | None = None
    is_removed: bool = False

    @property
    def is_placed(self) -> bool:
        """False for a Sensor that can run, but has yet to store where it starts reading."""
        if self.problem or not isinstance(self.member.resource, Sensor):
            return True
        return isinstance(self.runner, SensorRunner) and self.runner.has_place

    @property
    def may_miss_events(self) -> bool:
        """A Sensor reads from its creation. One that has none, as in a file, reads from where it first leads."""
        return self.member.identity.created is None and not self.is_placed

    def status(self) -> ResourceStatus:
        identity = self.member.identity
        unstarted = ResourceStatus(identity.kind, identity.namespace, identity.name, identity.generation)
        status = self.runner.status() if self.runner else unstarted
        if self.problem:
            status.ready, status.problem = False, self.problem
        if self.runner and self.runner.lease and self.runner.lease.writer:
            status.journal_since = self.runner.lease.writer.since
        return status


class Supervisor:
    def __init__(self, build: Callable[[Member, asyncio.Event], Runner], *, isolating: bool) -> None:
        """With `isolating` a member's failure is reported and retried. Without, it ends them all."""
        self.slots: dict[tuple[str, str, str, int], Slot] = {}
        self.running: set[asyncio.Task[None]] = set()
        self._build = build
        self._isolating = isolating
        self._spawn: Spawn | None = None
        self._turnstile = Turnstile()

    def apply(self, members: Iterable[Member]) -> None:
        """Run these, and no others."""
        wanted = {member.name: member for member in members}
        for name, slot in self.slots.items():
            if name not in wanted:
                slot.is_removed = True
                slot.stopping.set()
        for member in wanted.values():
            self.add(member)

    def add(self, member: Member) -> None:
        if slot := self.slots.get(member.name):
            if slot.is_removed or not slot.member.is_same(member):
                slot.member, slot.is_removed = member, False
                slot.stopping.set()
            return
        slot = self.slots[member.name] = Slot(member)
        if not self._isolating:
            slot.runner = self._build(member, slot.stopping)
        if self._spawn:
            self._start(self._spawn, slot)

    def start_with(self, spawn: Spawn) -> None:
        self._spawn = spawn
        for slot in self.slots.values():
            self._start(spawn, slot)

    def detach(self) -> None:
        """Start nothing more."""
        self._spawn = None

    def stop(self) -> None:
        self.detach()
        for slot in self.slots.values():
            slot.stopping.set()

    def _start(self, spawn: Spawn, slot: Slot) -> None:
        task = spawn(self._keep_running(slot))
        self.running.add(task)
        task.add_done_callback(self.running.discard)

    async def _keep_running(self, slot: Slot) -> None:
        while True:
            await self._turnstile.wait()
            member = slot.member
            try:
                if not slot.stopping.is_set():
                    await self._run(slot)
            except Exception as error:
                if not self._isolating:
                    raise
                reason = Reason.STORE_REFUSED if isinstance(error, StoreRefused) else Reason.CANNOT_RUN
                if (problem := reason.problem(describe(error))) != slot.problem:
                    is_bug = not isinstance(error, TocsinError)
                    log.error("it cannot run", name=member.identity.name, cause=problem.message, exc_info=is_bug)
                slot.problem = problem
                await wait_for_event(slot.stopping, _RETRY_SECONDS)
            if self._spawn is None:
                return
            if slot.is_removed:
                del self.slots[member.name]
                return
            if slot.stopping.is_set():
                slot.stopping, slot.runner, slot.problem = Flag(), None, None

    async def _run(self, slot: Slot) -> None:
        runner = slot.runner = slot.runner or self._build(slot.member, slot.stopping)
        async with alongside() as spawn:
            running = spawn(runner.run())
            if slot.problem and not await wait_for_event(slot.stopping, _RETRY_SECONDS):
                slot.problem = None
            await slot.stopping.wait()
            await asyncio.wait([running], timeout=STOP_SECONDS + LAST_WRITE_SECONDS)
