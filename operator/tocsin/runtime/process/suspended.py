"""The Sensors that a process knows of but does not run, for those who ask about them."""

from typing import TYPE_CHECKING

from tocsin.bus.interface import Bus
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.process.supervisor import Member
from tocsin.runtime.sensor.runner import SensorRunner

if TYPE_CHECKING:
    from tocsin.runtime.sensor.suspended import SuspendedSensor


class SuspendedSensors:
    def __init__(self, bus: Bus) -> None:
        self.members: list[Member] = []
        self._bus = bus
        self._looked_at: dict[tuple[str, str, str, int], SuspendedSensor] = {}

    def apply(self, members: list[Member]) -> None:
        self.members, self._looked_at = members, {}

    async def look(self, name: str) -> list[SensorRunner]:
        """Those of this name or, with none, all. While the bus is away they are left out."""
        found: list[SensorRunner] = []
        for member in () if self._bus.trouble else self.members:
            if name in ("", member.identity.name) and isinstance(member.resource, Sensor):
                from tocsin.runtime.sensor.suspended import SuspendedSensor

                if member.name not in self._looked_at:
                    sensor = SuspendedSensor(member.resource.spec, member.identity, self._bus, member.secrets)
                    self._looked_at[member.name] = sensor
                await (sensor := self._looked_at[member.name]).look()
                found.append(sensor)
        return found
