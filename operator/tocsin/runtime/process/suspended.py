"""The Sensors that a process knows of but does not run, for those who ask about them."""

from dataclasses import replace
from typing import TYPE_CHECKING

from tocsin.bus.interface import Bus
from tocsin.core.identity import Identity
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.process.supervisor import Member
from tocsin.runtime.sensor.runner import SensorRunner

if TYPE_CHECKING:
    from tocsin.runtime.sensor.suspended import SuspendedSensor


class SuspendedSensors:
    def __init__(self, bus: Bus) -> None:
        self.members: list[Member] = []
        self._bus = bus
        self._looked_at: dict[Identity, SuspendedSensor] = {}

    def apply(self, members: list[Member]) -> None:
        self.members, self._looked_at = members, {}

    async def look(self, name: str) -> list[SensorRunner]:
        """Those of this name or, with none, all. While the bus is away they are left out."""
        found: list[SensorRunner] = []
        for member in () if self._bus.trouble else self.members:
            if name in ("", member.identity.name) and isinstance(member.resource, Sensor):
                found.append(sensor := await self._look_at(member, member.identity.partition))
                # Those beyond the spec's count are shared out as a resize's guests are.
                count = member.resource.spec.partitions
                for guest in range(member.identity.partition + count, sensor.stored_partitions, count):
                    found.append(await self._look_at(member, guest))
        return found

    async def _look_at(self, member: Member, partition: int) -> "SuspendedSensor":
        from tocsin.runtime.sensor.suspended import SuspendedSensor

        assert isinstance(member.resource, Sensor)
        if (identity := replace(member.identity, partition=partition)) not in self._looked_at:
            self._looked_at[identity] = SuspendedSensor(member.resource.spec, identity, self._bus, member.secrets)
        await (sensor := self._looked_at[identity]).look()
        return sensor
