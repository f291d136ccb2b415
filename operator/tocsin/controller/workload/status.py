"""Whether an EventSource or Sensor works, from its Deployments, its pods and what they report. Pure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tocsin.controller.names import PARTITION, Manifest
from tocsin.controller.status import diagnosis
from tocsin.controller.status.conditions import Reason, State, Verdict, stalled, waiting
from tocsin.controller.status.reports import Reports
from tocsin.controller.workload.objects import config_name
from tocsin.core.status import Problem, ResourceStatus
from tocsin.runtime.telemetry.problems import NEED_A_PERSON, STARTING

OUT_OF_REACH = Problem(
    Reason.STATUS_UNREACHABLE, "the operator cannot reach the pods' port 7777, so it goes by their readiness alone"
)
SUSPENDED = Verdict(State.SUSPENDED, Reason.SUSPENDED, "spec.suspend is set")


@dataclass(frozen=True, slots=True)
class Observation:
    kind: str
    generation: int
    suspended: bool
    deployments: Sequence[Manifest]
    pods: Sequence[Manifest]
    reports: Reports
    # A Secret or ConfigMap that the pods need and that is not there.
    missing: Verdict | None = None
    # Why the bus is not ready, if it is not.
    bus_trouble: str = ""

    def current_pods(self) -> list[Manifest]:
        """What is wrong with a pod of an earlier spec says nothing about this one."""
        configs = {config_name(deployment["spec"]["template"]["spec"]) for deployment in self.deployments}
        return [pod for pod in diagnosis.living(self.pods) if config_name(pod["spec"]) in configs]

    def current_reports(self) -> dict[str, ResourceStatus]:
        return {pod: report for pod, report in self.reports.items() if report and report.generation == self.generation}

    def silent_pods(self) -> list[Manifest]:
        """Ready to the kubelet, but out of the operator's reach."""
        pods = self.current_pods()
        return [pod for pod in pods if diagnosis.is_ready(pod) and not self.reports.get(pod["metadata"]["name"])]


def verdict_of(seen: Observation) -> Verdict:
    if seen.suspended:
        if any(pod["status"].get("phase") == "Running" for pod in seen.pods):
            return waiting(Reason.PROGRESSING, "waiting for the pods to stop")
        return SUSPENDED
    trouble = (
        seen.missing
        or diagnosis.refusal(seen.deployments)
        or reported_trouble(seen.current_reports().values(), seen.bus_trouble)
        or diagnosis.pod_trouble(seen.current_pods())
        or _resizing(seen)
        or next(filter(None, map(diagnosis.rollout, seen.deployments)), None)
        or _not_working_yet(seen)
    )
    if trouble is None:
        count = sum(deployment["spec"]["replicas"] for deployment in seen.deployments)
        return Verdict(State.READY, Reason.RUNNING, "1 pod is ready" if count == 1 else f"{count} pods are ready")
    return diagnosis.given_up(trouble) if any(map(diagnosis.is_overdue, seen.deployments)) else trouble


def warnings_of(seen: Observation) -> list[Problem]:
    warnings = [warning for report in seen.current_reports().values() for warning in report.warnings]
    if seen.silent_pods():
        warnings.append(OUT_OF_REACH)
    return list(dict.fromkeys(warnings))


def reported_trouble(reports: Iterable[ResourceStatus], bus_trouble: str) -> Verdict | None:
    for report in reports:
        if not report.connected and bus_trouble:
            return waiting(Reason.EVENT_BUS_NOT_READY, bus_trouble)
        if (problem := report.problem) and problem.reason not in STARTING:
            return (stalled if problem.reason in NEED_A_PERSON else waiting)(problem.reason, problem.message)
    return None


def _resizing(seen: Observation) -> Verdict | None:
    """The first partition knows which of the others it waits for."""
    reports = sorted(seen.current_reports().values(), key=lambda report: report.partition)
    return next((waiting(each.resizing.reason, each.resizing.message) for each in reports if each.resizing), None)


def _not_working_yet(seen: Observation) -> Verdict | None:
    """A standby is ready too, so ready pods alone do not mean that an event sent now would be handled."""
    reports = seen.current_reports()
    for pod, report in reports.items():
        if not report.ready:
            return waiting(Reason.PROGRESSING, f"pod {pod} is starting")
    unknown = {int(pod["metadata"]["labels"].get(PARTITION, 0)) for pod in seen.silent_pods()}
    if seen.kind == "Sensor":
        led = {report.partition for report in reports.values() if report.leader}
        leaderless = set(range(len(seen.deployments))) - led - unknown
        return waiting(Reason.PROGRESSING, "waiting for a pod to take the lease") if leaderless else None
    entries = [entry for report in reports.values() for entry in report.entries]
    idle = {entry.name for entry in entries} - {
        each.name for each in entries if each.state in ("listening", "finished")
    }
    if not unknown and (idle or not reports):
        return waiting(Reason.PROGRESSING, f"waiting for a pod to listen for {', '.join(sorted(idle)) or 'events'}")
    return None
