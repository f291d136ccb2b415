"""One process: a bus, and the EventSources and Sensors that run on it."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import structlog

from tocsin import __version__
from tocsin.bus.interface import Bus
from tocsin.core.errors import StoreRefused
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Secrets
from tocsin.core.status import ProcessStatus, ResourceStatus
from tocsin.core.waiting import alongside, in_turns, poll_until, wait_for_event
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.process.supervisor import LAST_WRITE_SECONDS, Member, Runner, Slot, Supervisor
from tocsin.runtime.process.suspended import SuspendedSensors
from tocsin.runtime.sensor.garbage import garbage
from tocsin.runtime.sensor.leader import STOP_SECONDS
from tocsin.runtime.sensor.runner import SensorRunner
from tocsin.runtime.sensor.sharing import Sharing
from tocsin.runtime.telemetry.clock_steps import ClockSteps
from tocsin.runtime.telemetry.problems import STARTING, Reason

if TYPE_CHECKING:  # A Sensor's pod loads no source's model, and no web server.
    from tocsin.net.server import HttpServers
    from tocsin.resources.models.eventsource import EventSource
    from tocsin.runtime.source.runner import SourceRunner

log = structlog.get_logger()

_REFUSAL_RETRY_SECONDS = 10


class Process:
    def __init__(self, bus: Bus, webhook_host: str, *, pooled: bool = False, isolating: bool = False) -> None:
        """`pooled` Sensors share a heartbeat and a reader. With `isolating`, members may come, go and fail."""
        self.bus = bus
        # The name under which it holds leases. Set it before adding members.
        self.holder = ""
        self.stopping = asyncio.Event()
        self.members = Supervisor(self._build, isolating=isolating)
        self.suspended = SuspendedSensors(bus)
        self._isolating = isolating
        self._sharing = Sharing(bus) if pooled else None
        self._webhook_host = webhook_host
        self._servers: HttpServers | None = None
        self._refusal = ""
        self._clock_steps = ClockSteps()

    @property
    def runners(self) -> list[Runner]:
        return [*self.sources, *self.sensors]

    @property
    def sources(self) -> "list[SourceRunner]":
        runners = (slot.runner for slot in self.members.slots.values())
        return [runner for runner in runners if runner and not isinstance(runner, SensorRunner)]

    @property
    def sensors(self) -> list[SensorRunner]:
        hosts = [slot.runner for slot in self.members.slots.values() if isinstance(slot.runner, SensorRunner)]
        return [runner for host in hosts for runner in (host, *host.guests.runners.values())]

    def add(self, resource: "EventSource | Sensor", identity: Identity, secrets: Secrets, holder: str) -> None:
        self.holder = holder
        self.members.add(Member(resource, identity, secrets))

    def _build(self, member: Member, stopping: asyncio.Event) -> Runner:
        resource, identity, secrets = member.resource, member.identity, member.secrets
        if isinstance(resource, Sensor):
            return SensorRunner(
                resource.spec, identity, self.bus, secrets, holder=self.holder, stopping=stopping, sharing=self._sharing
            )
        from tocsin.net.server import HttpServers
        from tocsin.runtime.source.runner import SourceRunner

        self._servers = self._servers or HttpServers(self._webhook_host)
        return SourceRunner(
            resource.spec,
            replace(identity, partition=0),
            self.bus,
            secrets,
            holder=self.holder,
            stopping=stopping,
            servers=self._servers,
            readers_placed=self._are_readers_placed,
        )

    def _are_readers_placed(self) -> bool:
        return all(slot.is_placed for slot in self.members.slots.values())

    def status(self) -> ProcessStatus:
        return self._summed([self._status_of(slot) for slot in self.members.slots.values()])

    async def status_in_turns(self) -> ProcessStatus:
        """The members go on meanwhile."""
        return self._summed([self._status_of(slot) async for slot in in_turns(list(self.members.slots.values()))])

    def _status_of(self, slot: Slot) -> ResourceStatus:
        return slot.status()

    def _summed(self, resources: list[ResourceStatus]) -> ProcessStatus:
        resources.sort(key=lambda resource: resource.kind)
        warnings, room = self._clock_steps.warnings(), self.bus.room
        if room.is_full or room.is_filling:
            warnings.append((Reason.BUS_FULL if room.is_full else Reason.BUS_FILLING).problem(room.describe()))
        for resource in resources:
            resource.warnings += [warning for warning in warnings if warning != resource.problem]
            if self._refusal:
                resource.ready, resource.problem = False, Reason.STORE_REFUSED.problem(self._refusal)
        if self._isolating:
            # One member's trouble is its own, so only the start of those that can run is waited for.
            starting = any(
                not each.ready and (not each.problem or each.problem.reason in STARTING) for each in resources
            )
            slots = self.members.slots.values()
            serving = not starting and not self.bus.trouble and not any(slot.may_miss_events for slot in slots)
        else:
            serving = bool(resources) and all(runner.serving for runner in self.runners)
        return ProcessStatus(__version__, serving and not self._refusal and not self.stopping.is_set(), resources)

    async def run(self) -> None:
        """Until `stopping` is set. Raises StoreRefused."""
        try:
            async with alongside(self.bus.maintain(), self._clock_steps.watch()) as spawn:
                # Saves each runner a failed first try, and its wait.
                await poll_until(lambda: not self.bus.trouble, 1)
                if self._sharing:
                    spawn(self._sharing.run())
                self.members.start_with(spawn)
                await self.stopping.wait()
                log.info("stopping")
                self.members.stop()
                await self._wait_for_end()
        finally:
            self.members.detach()
            await self._close_servers()
            await self.bus.close()

    def keep_collecting(self) -> Coroutine[Any, Any, None]:
        """It takes charge of the interpreter's collector, so it is for a process that runs nothing else."""
        return garbage.keep_collecting(lambda: any(each.view for each in self.sensors), pooled=bool(self._sharing))

    async def _wait_for_end(self) -> None:
        def nothing_to_wait_for() -> bool:
            acting = any(sensor.view and sensor.view.is_acting for sensor in self.sensors)
            return not self.members.running or (bool(self.bus.trouble) and not acting)

        await poll_until(nothing_to_wait_for, STOP_SECONDS + LAST_WRITE_SECONDS)
        with suppress(TimeoutError):
            # Requests under way still need the bus.
            async with asyncio.timeout(LAST_WRITE_SECONDS):
                if self._sharing:
                    await self._sharing.say_goodbye()
                await self._close_servers()

    async def _close_servers(self) -> None:
        if self._servers:
            await self._servers.close()

    async def run_despite_refusals(self) -> None:
        """For a pod: were it to exit, the cause would be hidden behind a crash loop and never reach the status."""
        while not self.stopping.is_set():
            forget = asyncio.get_running_loop().call_later(_REFUSAL_RETRY_SECONDS, setattr, self, "_refusal", "")
            try:
                await self.run()
            except StoreRefused as refusal:
                forget.cancel()
                self._refusal = str(refusal)
                log.error("refusing to run", cause=self._refusal)
                await wait_for_event(self.stopping, _REFUSAL_RETRY_SECONDS)
