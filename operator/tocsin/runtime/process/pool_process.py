"""The process in a SensorPool's pod."""

import asyncio

import structlog

from tocsin.bus.interface import Bus
from tocsin.core.status import ProcessStatus, ResourceStatus
from tocsin.runtime.process.crashes import CrashWitness
from tocsin.runtime.process.mounted_members import Lineup, MountedMembers
from tocsin.runtime.process.process import Process
from tocsin.runtime.process.supervisor import Slot

log = structlog.get_logger()

_LOOK_SECONDS = 0.5


class PoolProcess(Process):
    def __init__(self, bus: Bus, host: str, witness: CrashWitness) -> None:
        super().__init__(bus, host, pooled=True, isolating=True)
        if self._sharing:
            self._sharing.note_work = witness.note
        self._lineup: Lineup | None = None

    async def follow(self, mounted: MountedMembers) -> None:
        while True:
            if lineup := await asyncio.to_thread(mounted.look):
                self._apply(lineup)
            await asyncio.sleep(_LOOK_SECONDS)

    def _apply(self, lineup: Lineup) -> None:
        for identity, problem in lineup.held_back.items():
            if not self._lineup or self._lineup.held_back.get(identity) != problem:
                log.error("it cannot run", sensor=identity.name, cause=problem.message)
        self._lineup = lineup
        self.members.apply(lineup.members)
        log.info("read the members", running=len(lineup.members), held_back=len(lineup.held_back))

    def _status_of(self, slot: Slot) -> ResourceStatus:
        status = slot.status()
        status.uid = (slot.runner or slot.member).identity.uid
        return status

    def _summed(self, resources: list[ResourceStatus]) -> ProcessStatus:
        """A member that is held back is listed too, and does not count against the pod's readiness."""
        status = super()._summed(resources)
        if self._lineup is None:
            status.ready = False
            return status
        listed = {each.uid: each for each in status.resources}
        for identity, problem in self._lineup.held_back.items():
            if (entry := listed.get(identity.uid)) is None:
                entry = ResourceStatus(identity.kind, identity.namespace, identity.name, 0, uid=identity.uid)
                entry.connected = not self.bus.trouble
                status.resources.append(entry)
            entry.generation, entry.ready, entry.problem = identity.generation, False, problem
        return status
