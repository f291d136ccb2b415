"""Running one EventSource: each entry is kept alive by itself, and those that run singly do so under the lease."""

import asyncio
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import msgspec
import structlog

from tocsin.bus.interface import Bus
from tocsin.core.errors import BusUnavailable, TocsinError, describe
from tocsin.core.event import Json
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Publisher, Secrets
from tocsin.core.status import EntryStatus, Problem, ResourceStatus
from tocsin.core.tracing import sends_spans
from tocsin.core.waiting import alongside
from tocsin.runtime.journal.entries import CHECKPOINT
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.lease import Lease
from tocsin.runtime.journal.recovery import Recovery
from tocsin.runtime.journal.snapshots import Snapshots
from tocsin.runtime.journal.writer import Writer
from tocsin.runtime.lasting.claiming import claim_state
from tocsin.runtime.source.publisher import EntryPublisher
from tocsin.runtime.telemetry.counters import EntryCounters
from tocsin.runtime.telemetry.problems import Reason
from tocsin.sources.base import Source, SourceContext

if TYPE_CHECKING:  # A Sensor's pod loads no source's model.
    from tocsin.resources.models.eventsource import EventSourceSpec

if TYPE_CHECKING:
    from tocsin.net.server import HttpServers

log = structlog.get_logger()

_SNAPSHOT_SECONDS = 300
_SNAPSHOT_SAVES = 10_000
_STOP_SECONDS = 20
# A listener that has worked this long starts its backoff afresh.
_STEADY_SECONDS = 10


@dataclass(slots=True)
class JournalCheckpoint:
    entry: str
    value: Json = None
    journal: Journal | None = None

    def load(self) -> Json:
        return self.value

    async def save(self, value: Json) -> None:
        if self.journal is None:
            raise BusUnavailable("this replica does not hold the lease")
        self.value = value
        self.journal.put(self.entry, value)
        self.journal.snapshots.events_since += 1
        await self.journal.stored()


@dataclass(slots=True)
class Entry:
    type: str
    name: str
    source: Source
    checkpoint: JournalCheckpoint
    counters: EntryCounters = field(default_factory=EntryCounters)
    state: str = "starting"
    error: str = ""
    warning: str = ""

    def ready(self) -> None:
        if self.state != "listening":
            log.info("listening", **{"port": port} if (port := self.source.listen_port) else {})
        self.state, self.error = "listening", ""

    def dropped(self, reason: str, sentence: str, count: int = 1) -> None:
        self.counters.dropped[reason] += count
        log.warning("passed over a message", event_name=self.name, reason=reason, cause=sentence)

    def warn(self, warning: str) -> None:
        if warning and warning != self.warning:
            log.warning(warning, event_name=self.name)
        self.warning = warning


class SourceRunner:
    def __init__(
        self,
        spec: "EventSourceSpec",
        identity: Identity,
        bus: Bus,
        secrets: Secrets,
        *,
        holder: str,
        stopping: asyncio.Event,
        servers: "HttpServers",
        readers_placed: Callable[[], bool] = lambda: True,
    ) -> None:
        self.identity = identity
        self.entries = [
            Entry(kind, name, source, JournalCheckpoint(CHECKPOINT + name)) for kind, name, source in spec.entries()
        ]
        self._single = [entry for entry in self.entries if entry.source.runs_singly]
        self.lease = Lease(bus, identity, holder, stopping) if self._single else None
        self._state, self._holder = spec.state, holder
        self._bus = bus
        self._secrets = secrets
        self._stopping = stopping
        self._servers = servers
        self._readers_placed = readers_placed
        for entry in self.entries:
            entry.source.load_client()
            entry.state = "standby" if entry.source.runs_singly else "starting"

    async def run(self) -> None:
        structlog.contextvars.bind_contextvars(eventsource=self.identity.name)
        async with alongside() as spawn:
            # A port opens at once, to tell senders if the bus is away. The others may need the state's first name.
            for entry in self.entries:
                if entry.source.listen_port and not entry.source.runs_singly:
                    spawn(self._keep_alive(entry))
            await self._claim_state()
            for entry in self.entries:
                if not (entry.source.listen_port or entry.source.runs_singly or self._stopping.is_set()):
                    spawn(self._keep_alive(entry))
            await (self.lease.serve(self._lead) if self.lease else self._stopping.wait())

    async def _claim_state(self) -> None:
        held_up = self.lease.held_up if self.lease else lambda _: None
        claim = await claim_state(self._bus, self.identity, self._state, self._stopping, held_up)
        if claim and claim.identity.home != self.identity.home:
            self.identity = claim.identity
            self.lease = self.lease and Lease(self._bus, self.identity, self._holder, self._stopping)

    async def _lead(self, writer: Writer, recovered: Recovery) -> None:
        checkpoints = [entry.checkpoint for entry in self._single]
        snapshots = Snapshots(
            lambda: ((checkpoint.entry, checkpoint.value) for checkpoint in checkpoints),
            self._bus.room,
            seconds=_SNAPSHOT_SECONDS,
            events=_SNAPSHOT_SAVES,
        )
        journal = Journal(writer, snapshots)
        for checkpoint in checkpoints:
            checkpoint.value = msgspec.json.decode(recovered.entries.pop(checkpoint.entry, b"null"))
            checkpoint.journal = journal
        for of_removed_entry in recovered.entries:
            journal.put(of_removed_entry, None)
        try:
            async with alongside(journal.look_after()) as spawn:
                stopped = spawn(self._stop_when_told([spawn(self._keep_alive(entry)) for entry in self._single]))
                stopped.add_done_callback(lambda _: journal.wake.set())
                while not stopped.done():
                    await (journal.commit() if journal.due else journal.wait())
                await journal.commit(released=True)
        finally:
            for entry in self._single:
                entry.state, entry.error, entry.checkpoint.journal = "standby", "", None

    async def _stop_when_told(self, listeners: list[asyncio.Task[None]]) -> None:
        """The journal is still written meanwhile, since a listener may save its checkpoint as it stops."""
        await self._stopping.wait()
        for listener in listeners:
            listener.cancel()
        await asyncio.wait(listeners, timeout=_STOP_SECONDS)

    async def _keep_alive(self, entry: Entry) -> None:
        structlog.contextvars.bind_contextvars(event_name=entry.name)
        names = (self.identity.name, entry.name, entry.type)
        plain = EntryPublisher(self._bus, names, entry.source, entry.counters, self._readers_placed, entry.warn)
        publisher: Publisher = plain
        if sends_spans():
            from tocsin.runtime.source.traced import TracedPublisher

            publisher = TracedPublisher(plain, self.identity, entry.name)
        context = SourceContext(
            identity=self.identity,
            event_name=entry.name,
            publisher=publisher,
            secrets=self._secrets,
            checkpoint=entry.checkpoint,
            servers=self._servers,
            ready=entry.ready,
            dropped=entry.dropped,
            warn=entry.warn,
        )
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        entry.state = "starting"
        failures = 0
        while True:
            started = loop.time()
            try:
                await entry.source.run(context)
            except (Exception, asyncio.CancelledError) as error:
                # A client library may turn our cancellation into an error, or leak a cancellation of its own.
                if task and task.cancelling():
                    raise asyncio.CancelledError from None
                was_steady = entry.state == "listening" and loop.time() > started + _STEADY_SECONDS
                failures = 1 if was_steady else failures + 1
                if (cause := describe(error)) != entry.error or failures % 20 == 0:
                    log.warning("the listener failed, and will be started again", cause=cause, failures=failures)
                    log.debug("the failure's origin", exc_info=not isinstance(error, TocsinError))
                entry.state, entry.error = "failing", cause
                entry.counters.restarts += 1
            else:
                entry.state, entry.error = "finished", ""
                return
            await asyncio.sleep(entry.source.retry_wait(failures, random.random()))

    def _bus_problem(self) -> Problem | None:
        if self.lease:
            return self.lease.problem
        return Reason.BUS_UNREACHABLE.problem(self._bus.trouble) if self._bus.trouble else None

    def _room_problem(self) -> Problem | None:
        return Reason.BUS_FULL.problem(self._bus.room.describe()) if self._bus.room.is_full else None

    def _entry_problem(self) -> Problem | None:
        if failing := [f"{entry.name}: {entry.error}" for entry in self.entries if entry.state == "failing"]:
            return Reason.LISTENER_FAILING.problem("; ".join(failing))
        about_to_lead = self.lease and self.lease.writer
        waiting = ("starting", "standby") if about_to_lead else ("starting",)
        if starting := [entry.name for entry in self.entries if entry.state in waiting]:
            return Reason.LISTENER_STARTING.problem(f"not listening yet: {', '.join(starting)}")
        return None

    @property
    def serving(self) -> bool:
        """An unready pod leaves its Service, so one entry's failure must not cut off a webhook beside it."""
        # On a full bus it stays, to tell senders why it refuses them.
        if (problem := self._bus_problem()) and problem.reason != Reason.BUS_FULL:
            return False
        ports_open = any(entry.source.listen_port and entry.state == "listening" for entry in self.entries)
        problem = self._entry_problem()
        return problem is None or (ports_open and problem.reason == Reason.LISTENER_FAILING)

    @property
    def stuck(self) -> bool:
        return bool(self.lease and self.lease.stuck)

    def status(self) -> ResourceStatus:
        identity, problem = self.identity, self._bus_problem() or self._room_problem() or self._entry_problem()
        return ResourceStatus(
            identity.kind,
            identity.namespace,
            identity.name,
            identity.generation,
            ready=problem is None,
            connected=not self._bus.trouble,
            leader=bool(self.lease and self.lease.writer),
            problem=problem,
            warnings=[Reason.LISTENER_WARNING.problem(f"{e.name}: {e.warning}") for e in self.entries if e.warning],
            entries=[
                EntryStatus(e.name, e.type, e.state, e.counters.sent, dict(e.counters.dropped), e.error)
                for e in self.entries
            ],
        )
