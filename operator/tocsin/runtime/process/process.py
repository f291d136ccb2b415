"""One process: a bus, and the EventSources and Sensors that run on it."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import structlog

from tocsin import __version__
from tocsin.bus.interface import Bus
from tocsin.core.errors import StoreRefused
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Secrets
from tocsin.core.status import ProcessStatus
from tocsin.core.waiting import alongside, poll_until, wait_for_event
from tocsin.net.server import HttpServers
from tocsin.resources.models.eventsource import EventSource
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.sensor.leader import STOP_SECONDS
from tocsin.runtime.sensor.runner import SensorRunner
from tocsin.runtime.source.runner import SourceRunner
from tocsin.runtime.telemetry.clock_steps import ClockSteps
from tocsin.runtime.telemetry.problems import Reason

log = structlog.get_logger()

_LAST_WRITE_SECONDS = 2
_REFUSAL_RETRY_SECONDS = 10


class Process:
    def __init__(self, bus: Bus, webhook_host: str) -> None:
        self.bus = bus
        self.sources: list[SourceRunner] = []
        self.sensors: list[SensorRunner] = []
        self.stopping = asyncio.Event()
        self._servers = HttpServers(webhook_host)
        self._refusal = ""
        self._clock_steps = ClockSteps()

    @property
    def runners(self) -> list[SourceRunner | SensorRunner]:
        return [*self.sources, *self.sensors]

    def add(self, resource: EventSource | Sensor, identity: Identity, secrets: Secrets, holder: str) -> None:
        if isinstance(resource, Sensor):
            self.sensors.append(
                SensorRunner(resource.spec, identity, self.bus, secrets, holder=holder, stopping=self.stopping)
            )
            return
        self.sources.append(
            SourceRunner(
                resource.spec,
                replace(identity, partition=0),
                self.bus,
                secrets,
                holder=holder,
                stopping=self.stopping,
                servers=self._servers,
                readers_placed=lambda: all(sensor.has_place for sensor in self.sensors),
            )
        )

    def status(self) -> ProcessStatus:
        resources = [runner.status() for runner in self.runners]
        for runner, resource in zip(self.runners, resources, strict=True):
            resource.journal_since = runner.lease.writer.since if runner.lease and runner.lease.writer else None
        warnings, room = self._clock_steps.warnings(), self.bus.room
        if room.is_full or room.is_filling:
            warnings.append((Reason.BUS_FULL if room.is_full else Reason.BUS_FILLING).problem(room.describe()))
        for resource in resources:
            resource.warnings += [warning for warning in warnings if warning != resource.problem]
        for resource in resources if self._refusal else ():
            resource.ready, resource.problem = False, Reason.STORE_REFUSED.problem(self._refusal)
        serving = bool(resources) and all(runner.serving for runner in self.runners)
        return ProcessStatus(__version__, serving and not self._refusal and not self.stopping.is_set(), resources)

    async def run(self) -> None:
        """Until `stopping` is set. Raises StoreRefused."""
        try:
            async with alongside(self.bus.maintain(), self._clock_steps.watch()) as spawn:
                # Saves each runner a failed first try, and its wait.
                await poll_until(lambda: not self.bus.trouble, 1)
                running = [spawn(runner.run()) for runner in self.runners]
                await self.stopping.wait()
                log.info("stopping")
                await self._wait_for_end(running)
        finally:
            await self._servers.close()
            await self.bus.close()

    async def _wait_for_end(self, running: list[asyncio.Task[None]]) -> None:
        def nothing_to_wait_for() -> bool:
            acting = any(sensor.view and sensor.view.is_acting for sensor in self.sensors)
            return all(task.done() for task in running) or (bool(self.bus.trouble) and not acting)

        await poll_until(nothing_to_wait_for, STOP_SECONDS + _LAST_WRITE_SECONDS)
        with suppress(TimeoutError):
            # Requests under way still need the bus.
            async with asyncio.timeout(_LAST_WRITE_SECONDS):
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
