"""One pass over an EventSource or Sensor."""

from dataclasses import replace
from datetime import UTC, datetime

from tocsin.clients.kubernetes import Kubernetes
from tocsin.controller.checks import Checks
from tocsin.controller.children import KINDS, Children, spec_version_of
from tocsin.controller.loop.directory import EVERY_NAME, Directory
from tocsin.controller.names import PARTITION, Key, Manifest, Owner, selector
from tocsin.controller.pool.placement import Group, Placement, place
from tocsin.controller.pool.roster import Roster
from tocsin.controller.pool.seats import seat_for
from tocsin.controller.references import References
from tocsin.controller.rollout.turns import Rollout
from tocsin.controller.settings import Settings
from tocsin.controller.status import diagnosis
from tocsin.controller.status.conditions import Blocked, Findings, Reason, State, waiting
from tocsin.controller.status.losses import with_losses
from tocsin.controller.status.reports import Reporter, Reports, leaders_of, status_figures, targets_of, trigger_figures
from tocsin.controller.workload import objects as workload_objects
from tocsin.controller.workload.finding_bus import find_bus
from tocsin.controller.workload.objects import Workload
from tocsin.controller.workload.publishers import Publishers
from tocsin.controller.workload.state_ids import StateIds
from tocsin.controller.workload.status import OUT_OF_REACH, SUSPENDED, Observation, verdict_of, warnings_of
from tocsin.core.status import Problem
from tocsin.resources.models.sensor import Sensor

_OWNED = {
    "Sensor": ("ConfigMap", "Deployment", "PodDisruptionBudget"),
    "EventSource": ("ConfigMap", "Deployment", "PodDisruptionBudget", "Service"),
}


class Workloads:
    def __init__(
        self,
        api: Kubernetes,
        settings: Settings,
        directory: Directory,
        reporter: Reporter,
        references: References,
        roster: Roster,
        checks: Checks,
        rollout: Rollout,
    ) -> None:
        self._api, self._settings, self._directory, self._reporter = api, settings, directory, reporter
        self._references, self._roster, self._checks, self._rollout = references, roster, checks, rollout
        self.state_ids = StateIds(api, directory)

    async def reconcile(self, document: Manifest, resource: Workload | Blocked, children: Children) -> Findings | None:
        """A resource that is blocked keeps its pods or its seat, and its figures are still reported.

        None for a member of a pool that has yet to be looked at. It gets another pass after that.
        """
        key, spec = children.owner.key, document.get("spec") or {}
        self._directory.set_reads(key, {Key("EventBus", key.namespace, spec.get("eventBusName") or "default")})
        placement = await self._place(document, children) if key.kind == "Sensor" else None
        await children.load((*_OWNED[key.kind], "Pod"))
        targets = targets_of(diagnosis.living(children.of_kind("Pod")))
        reports = await self._reporter.fetch(key, targets)
        if (seat := self._roster.seat_of(key)) and (seat.sensor != children.owner or spec.get("suspend")):
            self._roster.release(key)
        try:
            if isinstance(resource, Blocked):
                raise resource
            await self.state_ids.grant(key, document)
            if isinstance(resource, Sensor) and placement and placement.pool and placement.group:
                findings = await self._seat(resource, placement.pool, placement.group, children)
            else:
                findings = await self._deploy(document, resource, children, reports)
            if findings and key.kind == "Sensor":
                findings = _with_placement(findings, placement)
            if findings:
                findings = replace(findings, fields=findings.fields | {"stateId": resource.spec.state.id or None})
        except Blocked as blocked:
            findings = Findings(blocked.verdict)
            self._roster.follow(children.owner)
            self._references.forget(key)
            if spec.get("suspend"):
                await _stop(children)
        if findings is None:
            return None
        self._reporter.follow(key, targets, reports, ready=findings.verdict.state is State.READY)
        reports = {**reports, **self._roster.reports_of(children.owner)}
        fields: Manifest = findings.fields | {"leader": ",".join(leaders_of(reports)) or None}
        if key.kind == "Sensor":
            fields |= status_figures(reports, spec.get("partitions", 1)) | trigger_figures(reports)
            fields["selector"] = ",".join(f"{name}={value}" for name, value in selector(key).items())
        findings = replace(findings, fields=fields)
        return with_losses(findings, document, reports, datetime.now(UTC))

    async def _place(self, sensor: Manifest, children: Children) -> Placement | None:
        key = children.owner.key
        self._directory.add_reads(key, {Key("SensorPool", key.namespace, EVERY_NAME)})
        pools = await self._api.list(KINDS["SensorPool"], key.namespace)
        children.seen.update(map(spec_version_of, pools))
        return place(sensor, pools, filter(None, self._roster.reports_of(children.owner).values()))

    async def _seat(self, sensor: Sensor, pool: Owner, group: Group, children: Children) -> Findings | None:
        """Pods of its own go on until a pod of the pool stands by, so a pool that cannot start stops nothing."""
        owner = children.owner
        address, _ = await find_bus(self._api, group.bus, children)
        missing = await self._references.check(owner.key, workload_objects.mounted(sensor, address))
        warnings = await Publishers(self._api, self._directory, self._checks, children).warnings(sensor)
        seat = seat_for(sensor, owner, pool, group, has_references=missing is None)
        if not sensor.spec.suspend:
            self._roster.seat(seat)
        reports = self._roster.follow(owner)
        if sensor.spec.suspend:
            await children.prune(_OWNED["Sensor"], keep=[])
            stopping = reports or any(pod["status"].get("phase") == "Running" for pod in children.of_kind("Pod"))
            verdict = waiting(Reason.PROGRESSING, "waiting for the pods to stop it") if stopping else SUSPENDED
            return Findings(verdict, deployed=True, warnings=warnings)
        if (view := self._roster.view_of(pool)) is None:
            return None
        verdict = view.verdict_of(seat)
        current = [each for each in view.reports_of(owner.uid).values() if each.generation == seat.generation]
        noticed = [warning for report in current for warning in report.warnings]
        if view.is_out_of_reach(group):
            noticed.append(OUT_OF_REACH)
        if verdict.state is State.READY or any(report.ready for report in current):
            await children.prune(_OWNED["Sensor"], keep=[])
        return Findings(missing or verdict, deployed=True, warnings=[*dict.fromkeys(noticed), *warnings])

    async def _deploy(self, document: Manifest, resource: Workload, children: Children, reports: Reports) -> Findings:
        key = children.owner.key
        address, bus_trouble = await find_bus(self._api, resource.spec.bus_name, children)
        desired = workload_objects.desired(resource, children.owner, address, self._settings)
        if is_due := await self._rollout.lets(document, address, desired, _whole(desired, children), children):
            await children.apply(desired)
        self._roster.release(key)
        self._roster.follow(children.owner)
        if is_due:
            leaving = [] if resource.spec.suspend else _not_yet_relieved(desired, children)
            await children.prune(_OWNED[key.kind], keep=[*desired, *leaving, *children.configs_in_use("Deployment")])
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
            warnings += await Publishers(self._api, self._directory, self._checks, children).warnings(resource)
        return Findings(verdict_of(seen), deployed=True, warnings=warnings)


def _whole(desired: list[Manifest], children: Children) -> list[Manifest]:
    """Its Deployments; or none if one of its objects has gone, since putting that back cannot wait for a rollout."""
    present = {(kind, each["metadata"]["name"]) for kind in _OWNED["EventSource"] for each in children.of_kind(kind)}
    deployments = children.of_kind("Deployment")
    needed = {(each["kind"], each["metadata"]["name"]) for each in desired if each["kind"] in ("Deployment", "Service")}
    needed |= {("ConfigMap", workload_objects.config_name(each["spec"]["template"]["spec"])) for each in deployments}
    return deployments if needed <= present else []


def _not_yet_relieved(desired: list[Manifest], children: Children) -> list[Manifest]:
    """The Deployments of another number of partitions. Each goes on until the pod that will run its keys is ready."""
    wanted = [each for each in desired if each["kind"] == "Deployment"]
    names, config = (
        {each["metadata"]["name"] for each in wanted},
        workload_objects.config_name(wanted[0]["spec"]["template"]["spec"]),
    )
    pods = (pod for pod in diagnosis.living(children.of_kind("Pod")) if diagnosis.is_ready(pod))
    ready = {_partition_of(pod) for pod in pods if workload_objects.config_name(pod["spec"]) == config}
    others = (each for each in children.of_kind("Deployment") if each["metadata"]["name"] not in names)
    return [each for each in others if _partition_of(each) % len(wanted) not in ready]


def _partition_of(child: Manifest) -> int:
    return int(child["metadata"]["labels"].get(PARTITION, 0))


def _with_placement(findings: Findings, placement: Placement | None) -> Findings:
    put_out = [Problem(Reason.CRASHES_POOL, placement.message)] if placement and placement.crashed else []
    fields = {"placement": placement and placement.as_status()}
    return replace(findings, warnings=[*put_out, *findings.warnings], fields=fields)


async def _stop(children: Children) -> None:
    """Suspending must work even when the rest of the spec does not."""
    for deployment in children.of_kind("Deployment"):
        if deployment["spec"]["replicas"]:
            await children.patch(deployment, {"spec": {"replicas": 0}})
