from datetime import UTC, datetime, timedelta

import pytest

from tocsin.controller.status.conditions import Findings, State, Verdict, notices_of, status_of
from tocsin.controller.status.losses import with_losses
from tocsin.core.status import Problem, ResourceStatus

START = datetime(2026, 1, 1, tzinfo=UTC)


def look(resource, *reports, hours=0):
    """One pass. Returns the reasons of its warnings, and of its warning Events."""
    pods = {f"pod-{n}": ResourceStatus(resource["kind"], "ns", "x", 1, **each) for n, each in enumerate(reports)}
    findings = Findings(Verdict(State.READY, "Running", ""))
    findings = with_losses(findings, resource, pods, START + timedelta(hours=hours))
    told = [notice.reason for notice in notices_of(resource, findings) if notice.type == "Warning"]
    resource["status"] = status_of(resource, findings, "now")
    return [warning.reason for warning in findings.warnings], told


def gap(hour):
    return {"warnings": [Problem("StreamGap", f"at 2026-01-01T{hour:02}:00:00Z events were dropped")]}


@pytest.fixture(params=["Sensor", "EventSource"])
def resource(request):
    return {"kind": request.param, "metadata": {"generation": 1}}


def test_a_younger_journal_is_a_loss_for_a_day(resource):
    assert look(resource, {"journal_since": 0}) == ([], [])
    assert look(resource) == ([], [])
    assert look(resource, {"journal_since": 5}) == (["JournalLost"], ["JournalLost"])
    assert look(resource, {"journal_since": 0}, hours=1) == (["JournalLost"], [])
    assert look(resource, {"journal_since": 5}, hours=23) == (["JournalLost"], [])
    assert look(resource, {"journal_since": 5}, hours=25) == ([], [])


def test_a_partition_that_starts_later_has_lost_nothing(resource):
    look(resource, {"journal_since": 1})
    assert look(resource, {"journal_since": 1}, {"partition": 1, "journal_since": 9}) == ([], [])


def test_each_reported_loss_gets_one_event_and_its_own_day(resource):
    assert look(resource, gap(0)) == (["StreamGap"], ["StreamGap"])
    assert look(resource, gap(0), gap(9), hours=9) == (["StreamGap"], ["StreamGap"])
    assert look(resource, gap(0), hours=10) == (["StreamGap"], [])
    assert look(resource, hours=32) == (["StreamGap"], [])
    assert look(resource, hours=34) == ([], [])
