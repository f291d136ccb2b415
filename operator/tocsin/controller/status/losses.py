"""The evidence of losses, kept in a resource's status, where it outlives both its pods and its bus. Pure."""

from dataclasses import replace
from datetime import datetime, timedelta

from tocsin.controller.names import Manifest
from tocsin.controller.status.conditions import Findings
from tocsin.controller.status.reports import Reports
from tocsin.core.status import Problem
from tocsin.runtime.telemetry.problems import Reason

LOSSES = (Reason.JOURNAL_LOST, Reason.STREAM_GAP, Reason.STREAM_RECREATED)

_SHOWN_FOR = timedelta(days=1)
_IN_A_JOURNAL = {
    "Sensor": "held events, rule state and pending firings",
    "EventSource": "the saved positions of its entries",
}


def with_losses(findings: Findings, resource: Manifest, reports: Reports, now: datetime) -> Findings:
    """Adds the last day's losses to the warnings, and to the status what is needed to tell of them later."""
    status, stamp = resource.get("status") or {}, now.strftime("%Y-%m-%dT%H:%M:%SZ")
    known, present = status.get("journals", {}), _journals(reports)
    # Any pod counts, even one of an earlier spec that is about to stop.
    reported = [warning for report in reports.values() if report for warning in report.warnings]
    if any(since > known.get(partition, since) for partition, since in present.items()):
        message = f"by {stamp} the journal had been lost, and with it {_IN_A_JOURNAL[resource['kind']]}"
        if not any(warning.reason == Reason.JOURNAL_LOST for warning in reported):
            reported.append(Problem(Reason.JOURNAL_LOST, message))

    kept = {loss["reason"]: loss for loss in status.get("losses", [])}
    for reason in LOSSES:
        messages = [warning.message for warning in reported if warning.reason == reason]
        before = [kept[reason]["message"]] if reason in kept else []
        if messages and (newest := max([*before, *messages], key=_time_first)) not in before:
            kept[reason] = {"reason": str(reason), "message": newest, "noticed": stamp}
    # One that a pod still reports stays, or it would be taken for a new one.
    losses = [
        loss
        for loss in kept.values()
        if now < datetime.fromisoformat(loss["noticed"]) + _SHOWN_FOR
        or Problem(loss["reason"], loss["message"]) in reported
    ]
    journals = known | {partition: max(since, known.get(partition, 0)) for partition, since in present.items()}
    return replace(
        findings,
        warnings=[
            *(Problem(loss["reason"], loss["message"]) for loss in losses),
            *(warning for warning in findings.warnings if warning.reason not in LOSSES),
        ],
        fields=findings.fields | {"journals": journals or None, "losses": losses or None},
    )


def _journals(reports: Reports) -> dict[str, int]:
    """When each partition's journal began. A deposed leader may still speak of the one before."""
    found: dict[str, int] = {}
    for report in reports.values():
        if report and report.journal_since is not None:
            found[str(report.partition)] = max(report.journal_since, found.get(str(report.partition), 0))
    return found


def _time_first(message: str) -> str:
    """Each message is one word, and then its time in RFC 3339."""
    return message.partition(" ")[2]
