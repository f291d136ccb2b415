"""From pods and their reports to conditions and Events, with no cluster."""

from datetime import datetime

import pytest

from tests.support.resources import conditions_of
from tocsin.controller.status.conditions import Findings, State, Verdict, notices_of, status_of
from tocsin.controller.status.diagnosis import is_bus_overdue
from tocsin.controller.status.reports import figures_of, matters, status_figures
from tocsin.controller.workload.status import Observation, verdict_of, warnings_of
from tocsin.core.status import EntryStatus, Problem, ResourceStatus

READY = Verdict(State.READY, "Running", "fine")


def spec(config="new"):
    return {"volumes": [{"name": "tocsin-config", "configMap": {"name": config}}]}


def deployment(**status):
    done = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1}
    return {
        "kind": "Deployment",
        "metadata": {"name": "d", "generation": 1},
        "spec": {"replicas": 1, "template": {"spec": spec()}},
        "status": done | status,
    }


def pod(config="new", ready=True, **status):
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]} | status
    return {"metadata": {"name": "p", "labels": {}}, "spec": spec(config), "status": status}


def broken(config="new", **container):
    return pod(config, ready=False, containerStatuses=[{"image": "x:1", **container}])


def report(**fields):
    working = {"generation": 2, "ready": True, "connected": True, "leader": True}
    return ResourceStatus(kind="Sensor", namespace="n", name="s", **working | fields)


def seen(**changes):
    working = {"kind": "Sensor", "deployments": [deployment()], "pods": [pod()], "reports": {"p": report()}}
    return Observation(**{"generation": 2, "suspended": False} | working | changes)


def saying(reason, **fields):
    return {"p": report(ready=False, problem=Problem(reason, "the pod's words"), **fields)}


def source(*states):
    reports = {
        f"p{n or ''}": report(entries=[EntryStatus("tick", "calendar", state)]) for n, state in enumerate(states)
    }
    return seen(kind="EventSource", reports=reports)


OVERDUE = deployment(readyReplicas=0, conditions=[{"type": "Progressing", "reason": "ProgressDeadlineExceeded"}])
CRASH = {"lastState": {"terminated": {"exitCode": 1, "message": "earlier\ntocsin: no way\n"}}}
NO_NODE = pod(conditions=[{"type": "PodScheduled", "status": "False", "message": "Insufficient cpu"}])
CASES = {
    "working": (seen(), "READY Running: 1 pod is ready"),
    "the Deployment has not seen the edit": (
        seen(deployments=[deployment(observedGeneration=0)]),
        "0 of 1 pods are up",
    ),
    "an old pod remains": (seen(deployments=[deployment(replicas=2)]), "RECONCILING Progressing"),
    "only a standby": (seen(reports={"p": report(leader=False)}), "take the lease"),
    "only an older generation leads": (seen(reports={"p": report(generation=1)}), "take the lease"),
    "the kubelet says ready and the pod does not": (seen(reports=saying("Recovering")), "RECONCILING Progressing"),
    "disconnected": (seen(reports=saying("BusUnreachable", connected=False)), "RECONCILING BusUnreachable: the pod's"),
    "disconnected as the bus is down": (
        seen(reports=saying("BusUnreachable", connected=False), bus_trouble="no servers"),
        "EventBusNotReady: no servers",
    ),
    "working although the bus is short of a server": (seen(bus_trouble="2 of 3"), "READY"),
    "halted": (seen(reports=saying("FailedRound")), "STALLED FailedRound"),
    "halted before the edit": (seen(reports=saying("FailedRound", generation=1)), "RECONCILING Progressing"),
    "crashing": (seen(pods=[broken(**CRASH)], reports={}), "PodCrashing: pod p ended with status 1: tocsin: no way"),
    "crashing before the edit": (seen(pods=[broken("old", **CRASH)], reports={}), "Progressing"),
    "out of memory": (seen(pods=[broken(state={"terminated": {"reason": "OOMKilled"}})]), "ran out of memory"),
    "a missing env Secret": (
        seen(pods=[broken(state={"waiting": {"reason": "CreateContainerConfigError", "message": "no secret"}})]),
        "ContainerNotStarted: pod p cannot start: no secret",
    ),
    "no node": (seen(pods=[NO_NODE]), "Unschedulable: pod p cannot be scheduled: Insufficient cpu"),
    "overdue": (seen(deployments=[OVERDUE]), "STALLED ProgressDeadlineExceeded"),
    "overdue with a cause": (seen(deployments=[OVERDUE], pods=[NO_NODE]), "STALLED Unschedulable"),
    "out of reach but ready": (seen(reports={"p": None}), "READY"),
    "stopping": (seen(suspended=True), "RECONCILING Progressing"),
    "suspended": (seen(suspended=True, pods=[], reports={}), "SUSPENDED Suspended"),
    "a source with one listener": (source("standby", "listening"), "READY"),
    "a source with only standbys": (source("standby", "standby"), "listen for tick"),
}


@pytest.mark.parametrize(("observation", "wanted"), CASES.values(), ids=CASES)
def test_verdict(observation, wanted):
    verdict = verdict_of(observation)
    assert wanted in f"{verdict.state.name} {verdict.reason}: {verdict.message}"


def test_warnings_are_said_once_and_silence_is_one():
    gap = Problem("StreamGap", "lost")
    assert warnings_of(seen(reports={"p": report(warnings=[gap]), "q": report(warnings=[gap])})) == [gap]
    assert [warning.reason for warning in warnings_of(seen(reports={"p": None}))] == ["StatusUnreachable"]


def after(findings, resource=None, now="t1", generation=1):
    resource = (resource or {"kind": "Sensor"}) | {"metadata": {"generation": generation}}
    return resource | {"status": status_of(resource, findings, now)}


@pytest.mark.parametrize("before", State)
@pytest.mark.parametrize("state", State)
def test_conditions_keep_their_rules_through_any_change(before, state):
    def findings(state):
        return Findings(Verdict(state, state.name.capitalize(), "words"))

    conditions = conditions_of(after(findings(state), after(findings(before)), "t2", generation=2))
    flipped = (before is State.READY) != (state is State.READY)
    assert conditions["Ready"]["lastTransitionTime"] == ("t2" if flipped else "t1")
    assert conditions["Ready"]["observedGeneration"] == 2
    assert ("Stalled" in conditions) == (state is State.STALLED)


def test_the_same_findings_change_nothing_and_post_nothing():
    findings = Findings(READY, warnings=[Problem("StreamGap", "x" * 5000), Problem("Other", "y")], fields={"lag": 3})
    first = after(findings)
    assert after(findings, first, "t2") == first
    assert notices_of(first, findings) == []
    assert len(conditions_of(first)["Degraded"]["message"]) <= 1000


def test_only_a_new_reason_is_an_event():
    resource = after(Findings(READY, warnings=[Problem("StreamGap", "3 lost")]))
    findings = Findings(READY, warnings=[Problem("StreamGap", "4 lost"), Problem("Backpressure", "full")])
    assert [(each.type, each.reason) for each in notices_of(resource, findings)] == [("Warning", "Backpressure")]


def test_figures_count_each_partition_once():
    reports = {"old": report(lag=5), "new": report(lag=5), "other": report(partition=1, lag=2), "quiet": None}
    assert figures_of(reports)["lag"] == 7


@pytest.mark.parametrize(
    ("written", "previous", "present", "wanted"),
    [
        pytest.param({}, {"lag": 3}, {"lag": 7, "received": 900}, False, id="a flicker under traffic"),
        pytest.param({"lag": 9000}, {"lag": 9100}, {"lag": 9300}, False, id="a small part of a large backlog"),
        pytest.param({}, {}, {"lag": 500}, True, id="a backlog appears"),
        pytest.param({"lag": 7}, {}, {}, True, id="it has drained"),
        pytest.param({}, {"pending": 1}, {"pending": 1}, True, id="one firing is stuck"),
        pytest.param({}, {}, {"failed": 1}, True, id="a firing failed"),
        pytest.param({}, {}, {"connected": False}, True, id="disconnected"),
    ],
)
def test_which_changes_are_worth_a_write(written, previous, present, wanted):
    assert matters(*({"p": report(**fields)} for fields in (written, previous, present))) is wanted


@pytest.mark.parametrize(
    ("reports", "wanted"),
    [({}, {"failed": 2}), ({"p": report(lag=5, failed=1)}, {"failed": 1})],
    ids=["no leader", "one partition of two"],
)
def test_lag_is_cleared_while_a_partition_has_no_leader(reports, wanted):
    before = after(Findings(READY, fields={"lag": 9, "failed": 2}))
    status = after(Findings(READY, fields=status_figures(reports, 2)), before)["status"]
    assert {name: status[name] for name in ("lag", "failed") if name in status} == wanted


EARLY, LATELY = "2026-01-01T00:00:00Z", "2026-01-01T00:04:00Z"


@pytest.mark.parametrize(
    ("change", "overdue"),
    [
        ({}, True),
        ({"ready": "True"}, False),
        ({"unready_since": LATELY}, False),
        ({"generation": 2}, False),
        ({"pod_made": LATELY}, False),
        ({"pod_ready": LATELY}, False),
    ],
)
def test_a_bus_is_overdue_after_five_minutes_without_progress(change, overdue):
    def judge(ready="False", unready_since=EARLY, generation=1, pod_made=EARLY, pod_ready=EARLY):
        bus = {"status": {"conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": unready_since}]}}
        servers = deployment() | {"metadata": {"generation": generation, "creationTimestamp": EARLY}}
        server = pod(conditions=[{"type": "Ready", "status": "True", "lastTransitionTime": pod_ready}])
        server["metadata"]["creationTimestamp"] = pod_made
        return is_bus_overdue(bus, servers, [server], datetime.fromisoformat("2026-01-01T00:05:01Z"))

    assert judge(**change) is overdue
