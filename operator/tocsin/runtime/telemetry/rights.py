"""Asks the cluster at a Sensor's start whether its triggers may do what they will try."""

import asyncio

import structlog

from tocsin.core.identity import Identity
from tocsin.core.interfaces import Secrets
from tocsin.core.status import Problem
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.telemetry.problems import Reason

log = structlog.get_logger()

# A Role is often applied a moment after its Sensor, so the first waits are short.
_FIRST_WAIT, _LONGEST_WAIT = 2, 60


class RightsCheck:
    def __init__(self, spec: SensorSpec, identity: Identity, secrets: Secrets) -> None:
        self.warnings: list[Problem] = []
        self._identity, self._secrets = identity, secrets
        triggers = (each for trigger in spec.triggers for each in (trigger, trigger.dlq_trigger) if each)
        self._triggers = [trigger for trigger in triggers if trigger.template.action.needs_kubernetes]

    async def run(self) -> None:
        """Until nothing is lacking. It never holds up the Sensor."""
        wait = _FIRST_WAIT
        while self._triggers and not await self._is_all_granted():
            await asyncio.sleep(wait)
            wait = min(2 * wait, _LONGEST_WAIT)

    async def _is_all_granted(self) -> bool:
        from tocsin.clients.kubernetes import Kubernetes, KubernetesError
        from tocsin.triggers.kubernetes import rights

        lacks, is_known = [], True
        async with Kubernetes() as kube:
            for each in self._triggers:
                parts = each.template.name, each.template.action, each.parameters, each.policy
                for need in rights.needs_of(*parts, self._identity.namespace, self._secrets):
                    try:
                        lacks.append(await rights.lack_of(kube, need))
                    except KubernetesError as error:
                        log.debug("cannot check a trigger's rights", trigger=need.trigger, cause=str(error))
                        is_known = False
        if lacking := list(filter(None, lacks)):
            roles = " and ".join(rights.roles_for(self._identity.name, lacking))
            message = f"{', '.join(dict.fromkeys(map(str, lacking)))}. Bind its ServiceAccount to {roles}"
            if self.warnings != (found := [Reason.RIGHTS_MISSING.problem(message)]):
                log.warning(message, reason=Reason.RIGHTS_MISSING.value)
                self.warnings = found
        elif is_known:
            self.warnings = []
        return is_known and not lacking
