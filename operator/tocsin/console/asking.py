"""One request to the console: its parameters, and the Sensors and EventSources that it concerns."""

import asyncio
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from tocsin.bus.interface import Bus
from tocsin.console.protocol import KEYED_ONLY, Line
from tocsin.core.errors import BusUnavailable, TocsinError
from tocsin.core.identity import Identity
from tocsin.resources.messages import suggestion
from tocsin.runtime.process.process import Process
from tocsin.runtime.sensor.runner import SensorRunner
from tocsin.runtime.sensor.view import LeaderView
from tocsin.runtime.source.runner import SourceRunner

Item = TypeVar("Item")

_SLICE = 2000
# While a Sensor has a backlog, long work for a viewer rests this many times as long as it runs.
_REST = 9


class Refused(TocsinError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True, slots=True)
class LedSensor:
    """A Sensor, or a partition of one, that this process leads."""

    runner: SensorRunner
    view: LeaderView
    # Whether it is the one to tell of what all partitions have in common.
    tells_unkeyed: bool

    def line(self, **fields: object) -> Line:
        return line_of(self.runner.identity, **fields)


def resource_name(identity: Identity) -> str:
    return f"{identity.kind.lower()}/{identity.name}"


def line_of(identity: Identity, **fields: object) -> Line:
    origin = {"resource": resource_name(identity), "namespace": identity.namespace, "partition": identity.partition}
    return {**origin, **fields}


class Ask:
    def __init__(
        self, process: Process, query: Mapping[str, str], body: bytes, suspended: Sequence[SensorRunner] = ()
    ) -> None:
        self.process, self.query, self.body = process, query, body
        self._rested_at = time.monotonic()
        self.sensors: list[SensorRunner] = [
            each for each in (*process.sensors, *suspended) if self._concerns(each.identity)
        ]
        self.sources: list[SourceRunner] = [each for each in process.sources if self._concerns(each.identity)]
        if (wanted := self.text("resource")) and not (self.sensors or self.sources):
            known = {resource_name(runner.identity) for runner in process.runners}
            raise Refused(404, f"{wanted} does not run here{suggestion(wanted, known)}")

    def _concerns(self, identity: Identity) -> bool:
        in_namespace = self.text("namespace") in ("", identity.namespace)
        return in_namespace and self.text("resource") in ("", resource_name(identity))

    def text(self, name: str) -> str:
        return self.query.get(name, "")

    def number(self, name: str, default: int, most: int = 2**62) -> int:
        text = self.text(name) or str(default)
        if not (text.isascii() and text.isdigit() and len(text) < 20):
            raise Refused(400, f"{name} must be a whole number")
        return min(int(text), most)

    def need_bus(self) -> Bus:
        if trouble := self.process.bus.trouble:
            raise BusUnavailable(trouble)
        return self.process.bus

    def leaders(self, of_all: bool = False) -> list[LedSensor]:
        """Of the Sensors that the request names or, with `of_all`, of the whole process."""
        found: list[LedSensor] = []
        told: set[tuple[str, str]] = set()
        for runner in dict.fromkeys([*self.process.sensors, *self.sensors]) if of_all else self.sensors:
            if runner.view:
                sensor = (runner.identity.namespace, runner.identity.name)
                found.append(LedSensor(runner, runner.view, sensor not in told and KEYED_ONLY not in self.query))
                told.add(sensor)
        return found

    def need_sensor(self) -> None:
        if not self.sensors:
            raise Refused(404, "that takes a Sensor, and there is only an EventSource here")

    def absences(self) -> list[Line]:
        """Notices of the Sensors that this process does not lead. If it leads none, there is nothing to answer."""
        self.need_sensor()
        absent = [_absence(runner) for runner in self.sensors if not runner.view]
        if len(absent) == len(self.sensors):
            raise Refused(503, absent[0])
        suspended = dict.fromkeys(resource_name(runner.identity) for runner in self.sensors if runner.spec.suspend)
        absent += [f"{name} is suspended: this is what it had stored when it stopped" for name in suspended]
        return [{"notice": text} for text in absent]

    async def give_way(self) -> None:
        """Between the pieces of a long task. The Sensors come first."""
        busy = any(sensor.view and sensor.view.lag and sensor.view.is_reading for sensor in self.process.sensors)
        await asyncio.sleep(min(time.monotonic() - self._rested_at, 0.02) * _REST if busy else 0)
        self._rested_at = time.monotonic()

    async def slices(self, items: Sequence[Item], size: int = _SLICE) -> AsyncIterator[Sequence[Item]]:
        for start in range(0, len(items), size):
            if start:
                await self.give_way()
            yield items[start : start + size]


def _absence(runner: SensorRunner) -> str:
    name = resource_name(runner.identity)
    if runner.spec.partitions > 1:
        name += f", partition {runner.identity.partition},"
    if problem := runner.status().problem:
        cause = f"the bus is away: {problem.message}" if runner.parts.bus.trouble else problem.message
        return f"{name} is not running just now: {cause}"
    last = runner.lease.followed and runner.lease.followed.last_counted
    return f"{name} is on standby here: ask its leader" + (f", {last.holder}" if last else "")
