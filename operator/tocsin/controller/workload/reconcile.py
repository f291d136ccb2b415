"""One pass over an EventSource or Sensor."""

from dataclasses import replace
from datetime import UTC, datetime

from pydantic import ValidationError

from tocsin.bus.address import BusAddress
from tocsin.clients.kubernetes import Kubernetes
from tocsin.controller.children import KINDS, Children, version_of
from tocsin.controller.loop.directory import Directory
from tocsin.controller.names import Key, Manifest
from tocsin.controller.references import References
from tocsin.controller.settings import Settings
from tocsin.controller.status import diagnosis
from tocsin.controller.status.conditions import Blocked, Findings, Reason, State, condition, waiting
from tocsin.controller.status.losses import with_losses
from tocsin.controller.status.reports import Reporter, Reports, status_figures, targets_of
from tocsin.controller.workload import objects as workload_objects
from tocsin.controller.workload.objects import Workload
from tocsin.controller.workload.publishers import Publishers
from tocsin.controller.workload.status import Observation, verdict_of, warnings_of
from tocsin.resources.models.sensor import Sensor

_OWNED = {
    "Sensor": ("ConfigMap", "Deployment", "PodDisruptionBudget"),
    "EventSource": ("ConfigMap", "Deployment", "PodDisruptionBudget", "Service"),
}


class Workloads:
    def __init__(
        self, api: Kubernetes, settings: Settings, directory: Directory, reporter: Reporter, references: References
    ) -> None:
        self._api, self._settings, self._directory, self._reporter = api, settings, directory, reporter
        self._references = references

    async def reconcile(self, document: Manifest, resource: Workload | Blocked, children: Children) -> Findings:
        """A resource that is blocked keeps its pods, and its figures are still reported."""
        key = children.owner.key
        await children.load((*_OWNED[key.kind], "Pod"))
        targets = targets_of(diagnosis.living(children.of_kind("Pod")))
        reports = await self._reporter.fetch(key, targets)
        try:
            if isinstance(resource, Blocked):
                raise resource
            findings = await self._deploy(resource, children, reports)
        except Blocked as blocked:
            findings = Findings(blocked.verdict)
            self._references.forget(key)
            if (document.get("spec") or {}).get("suspend"):
                await _stop(children)
        self._reporter.follow(key, targets, reports, ready=findings.verdict.state is State.READY)
        if key.kind == "Sensor":
            findings = replace(findings, fields=status_figures(reports, document["spec"].get("partitions", 1)))
        return with_losses(findings, document, reports, datetime.now(UTC))

    async def _deploy(self, resource: Workload, children: Children, reports: Reports) -> Findings:
        key = children.owner.key
        bus_key = Key("EventBus", key.namespace, resource.spec.bus_name)
        self._directory.set_reads(key, {bus_key})
        address, bus_trouble = await self._find_bus(bus_key, children)
        desired = workload_objects.desired(resource, children.owner, address, self._settings)
        await children.apply(desired)
        await children.prune(_OWNED[key.kind], keep=[*desired, *children.configs_in_use("Deployment")])
        seen = Observation(
            kind=key.kind,
            generation=resource.metadata.generation,
            suspended=resource.spec.suspend,
            deployments=children.of_kind("Deployment"),
            pods=children.of_kind("Pod"),
            reports=reports,
            missing=await self._references.check(key, workload_objects.mounted(resource, address)),
            bus_trouble=bus_trouble,
        )
        warnings = list(warnings_of(seen))
        if isinstance(resource, Sensor):
            warnings += await Publishers(self._api, self._directory, children).warnings(resource)
        return Findings(verdict_of(seen), deployed=True, warnings=warnings)

    async def _find_bus(self, key: Key, children: Children) -> tuple[BusAddress, str]:
        """From the bus's status, which keeps the last good address through an invalid edit."""
        bus = await self._api.find(KINDS["EventBus"], key.namespace, key.name)
        if bus is None:
            raise Blocked(waiting(Reason.EVENT_BUS_NOT_FOUND, f"there is no EventBus {key.name} in this namespace"))
        children.seen.add(version_of(bus))
        ready = condition(bus, "Ready")
        trouble = f"EventBus {key.name} is not ready: {ready.get('message', 'it is new')}"
        try:
            address = BusAddress.model_validate(bus.get("status", {}).get("config", {}).get("jetstream"))
        except ValidationError:
            raise Blocked(waiting(Reason.EVENT_BUS_NOT_READY, trouble)) from None
        return address, "" if ready.get("status") == "True" else trouble


async def _stop(children: Children) -> None:
    """Suspending must work even when the rest of the spec does not."""
    for deployment in children.of_kind("Deployment"):
        if deployment["spec"]["replicas"]:
            await children.patch(deployment, {"spec": {"replicas": 0}})
