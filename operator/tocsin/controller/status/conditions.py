"""From what a pass found to the conditions and Events that say so. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import Any

from tocsin.controller.names import Manifest
from tocsin.core.errors import TocsinError
from tocsin.core.spec import Fault, format_path
from tocsin.core.status import Problem

_LONGEST_MESSAGE = 1000


class Reason(StrEnum):
    """The operator's own reasons. The pods' reasons pass through as they are."""

    RUNNING = "Running"
    EXTERNAL = "External"
    PROGRESSING = "Progressing"
    SUSPENDED = "Suspended"
    INVALID_SPEC = "InvalidSpec"
    NOT_OWNED = "NotOwned"
    STATE_CLAIMED = "StateClaimed"
    OBJECT_REFUSED = "ObjectRefused"
    IMMUTABLE_FIELD = "ImmutableField"
    UNKNOWN_VERSION = "UnknownVersion"
    CREDENTIALS_LOST = "CredentialsLost"
    RECONCILE_FAILED = "ReconcileFailed"
    EVENT_BUS_NOT_FOUND = "EventBusNotFound"
    EVENT_BUS_NOT_READY = "EventBusNotReady"
    SECRET_NOT_FOUND = "SecretNotFound"
    CONFIG_MAP_NOT_FOUND = "ConfigMapNotFound"
    PODS_REFUSED = "PodsRefused"
    UNSCHEDULABLE = "Unschedulable"
    IMAGE_PULL_FAILED = "ImagePullFailed"
    CONTAINER_NOT_STARTED = "ContainerNotStarted"
    POD_CRASHING = "PodCrashing"
    PROGRESS_DEADLINE_EXCEEDED = "ProgressDeadlineExceeded"
    STREAM_NOT_READY = "StreamNotReady"
    # Warnings, on a resource that works.
    SPEC_WARNING = "SpecWarning"
    EVENT_SOURCE_NOT_FOUND = "EventSourceNotFound"
    STATUS_UNREACHABLE = "StatusUnreachable"
    BUS_NOT_CHECKED = "BusNotChecked"
    CRASHES_POOL = "CrashesPool"
    ROLLOUT_STOPPED = "RolloutStopped"


class State(Enum):
    READY = auto()
    RECONCILING = auto()
    STALLED = auto()
    SUSPENDED = auto()


@dataclass(frozen=True, slots=True)
class Verdict:
    state: State
    reason: str
    message: str


def waiting(reason: str, message: str) -> Verdict:
    return Verdict(State.RECONCILING, reason, message)


def stalled(reason: str, message: str) -> Verdict:
    return Verdict(State.STALLED, reason, message)


class Blocked(TocsinError):
    """A pass cannot put the objects in place. Whatever is running is left as it is."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.message)
        self.verdict = verdict


@dataclass(frozen=True, slots=True)
class Findings:
    verdict: Verdict
    deployed: bool = False
    faults: Sequence[Fault] = ()
    warnings: Sequence[Problem] = ()
    # Other fields of the status. One that is left out keeps its value, and one that is None is removed.
    fields: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Notice:
    """A Kubernetes Event."""

    type: str
    reason: str
    message: str


def describe_faults(faults: Sequence[Fault]) -> str:
    return "; ".join(f"{format_path(fault.path)}: {fault.message}" for fault in faults)


def status_of(resource: Manifest, findings: Findings, now: str) -> Manifest:
    """The whole new status. It equals the old one unless something has changed."""
    old = resource.get("status") or {}
    generation = resource["metadata"]["generation"]
    conditions = []
    for type_, holds, reason, message in _facts(resource["kind"], findings):
        status = "True" if holds else "False"
        before = condition(resource, type_)
        conditions.append(
            {
                "type": type_,
                "status": status,
                "reason": str(reason),
                "message": _shorten(message),
                "observedGeneration": generation,
                "lastTransitionTime": before.get("lastTransitionTime", now) if before.get("status") == status else now,
            }
        )
    fields = {name: value for name, value in (old | findings.fields).items() if value is not None}
    return fields | {"observedGeneration": generation, "conditions": conditions}


def notices_of(resource: Manifest, findings: Findings) -> list[Notice]:
    """An Event for each thing that the resource's status does not say yet."""
    verdict, ready = findings.verdict, condition(resource, "Ready")
    notices = []
    edited = ready.get("observedGeneration") != resource["metadata"]["generation"]
    if verdict.reason != Reason.PROGRESSING and (edited or ready.get("reason") != verdict.reason):
        fine = verdict.state in (State.READY, State.SUSPENDED)
        notices.append(Notice("Normal" if fine else "Warning", verdict.reason, _shorten(verdict.message)))
    known = condition(resource, "Degraded").get("message", "")
    # A loss is told once, when it enters the status, even if another of its kind is there.
    told, losses = (resource.get("status") or {}).get("losses", []), findings.fields.get("losses") or []
    fresh = [Problem(loss["reason"], loss["message"]) for loss in losses if loss not in told]
    if known != _shorten(_describe_warnings(findings.warnings)):
        others = [warning for warning in findings.warnings if all(warning.reason != loss["reason"] for loss in losses)]
        fresh += [warning for warning in others if _told_by(warning) not in known]
    notices += [Notice("Warning", warning.reason, _shorten(warning.message)) for warning in fresh]
    return notices


def _told_by(warning: Problem) -> str:
    """Each edit that discards state gets an Event. Its message starts with its time."""
    return f"{warning.reason}: {warning.message[:24] if warning.reason == 'StateDiscarded' else ''}"


def condition(document: Manifest, type_: str) -> Manifest:
    """Any object's condition of that type; empty if it has none."""
    conditions = (document.get("status") or {}).get("conditions") or []
    return next((entry for entry in conditions if entry.get("type") == type_), {})


_Fact = tuple[str, bool, str, str]


def _facts(kind: str, findings: Findings) -> list[_Fact]:
    verdict, warnings = findings.verdict, findings.warnings
    ready = verdict.state is State.READY
    remark = f". Warning: {warnings[0].message}" if ready and warnings else ""
    facts: list[_Fact] = [("Ready", ready, verdict.reason, verdict.message + remark)]
    if verdict.state is State.RECONCILING:
        facts.append(("Reconciling", True, verdict.reason, verdict.message))
    if verdict.state is State.STALLED:
        facts.append(("Stalled", True, verdict.reason, verdict.message))
    if warnings:
        facts.append(("Degraded", True, warnings[0].reason, _describe_warnings(warnings)))
    return facts + _argo_facts(kind, findings)


def _argo_facts(kind: str, findings: Findings) -> list[_Fact]:
    """Argo Events' condition types, for the scripts and health checks that wait on them."""

    def checked(type_: str, reason: str, faults: Sequence[Fault]) -> _Fact:
        return type_, not faults, reason if faults else "Succeeded", describe_faults(faults)

    if kind == "Sensor":
        in_triggers = [fault for fault in findings.faults if fault.path[:2] == ("spec", "triggers")]
        elsewhere = [fault for fault in findings.faults if fault not in in_triggers]
        facts = [
            checked("DependenciesProvided", "InvalidDependencies", elsewhere),
            checked("TriggersProvided", "InvalidTriggers", in_triggers),
        ]
    elif kind == "EventSource":
        facts = [checked("SourcesProvided", "InvalidEventSource", findings.faults)]
    else:
        facts = [checked("Configured", "InvalidSpec", findings.faults)]
    if findings.deployed:
        return [*facts, ("Deployed", True, "Succeeded", "")]
    return [*facts, ("Deployed", False, findings.verdict.reason, findings.verdict.message)]


def _describe_warnings(warnings: Sequence[Problem]) -> str:
    return "; ".join(f"{warning.reason}: {warning.message}" for warning in warnings)


def _shorten(message: str) -> str:
    return message if len(message) <= _LONGEST_MESSAGE else message[: _LONGEST_MESSAGE - 3] + "..."
