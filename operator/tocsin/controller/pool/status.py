"""How a pool and each of its members stand, from its pods and what they report. Pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tocsin.controller.names import Manifest
from tocsin.controller.pool.objects import revision_of
from tocsin.controller.pool.placement import Group
from tocsin.controller.pool.seats import Seat
from tocsin.controller.status import diagnosis
from tocsin.controller.status.conditions import Reason, State, Verdict, stalled, waiting
from tocsin.controller.workload.status import reported_trouble
from tocsin.core.status import ResourceStatus
from tocsin.runtime.process.pod_config import CONFIG_MAP_NOT_FOUND, SECRET_NOT_FOUND

_HEAVIEST = 3

# By a pod's name, and then by a member's UID. None for a pod that runs but does not answer.
Answers = Mapping[str, Mapping[str, ResourceStatus] | None]


@dataclass(frozen=True)
class GroupView:
    """One of a pool's Deployments, as the pool's last pass found it."""

    # By the member's UID: those that are in its ConfigMaps.
    seats: Mapping[str, Seat]
    deployment: Manifest | None
    pods: Sequence[Manifest]
    bus_trouble: str = ""
    # Why its objects could not be put in place.
    blocked: Verdict | None = None
    left_out: Sequence[Seat] = ()

    @cached_property
    def current(self) -> dict[str, Manifest]:
        """By name. What is wrong with a pod of an earlier template says nothing about this one."""
        revision = self.deployment and revision_of(self.deployment["spec"]["template"])
        return {pod["metadata"]["name"]: pod for pod in diagnosis.living(self.pods) if revision_of(pod) == revision}

    @cached_property
    def trouble(self) -> Verdict | None:
        if self.blocked or not self.deployment:
            return self.blocked or waiting(Reason.PROGRESSING, "waiting for its Deployment")
        trouble = (
            diagnosis.refusal([self.deployment])
            or diagnosis.pod_trouble(list(self.current.values()))
            or diagnosis.rollout(self.deployment)
        )
        return diagnosis.given_up(trouble) if trouble and diagnosis.is_overdue(self.deployment) else trouble


@dataclass(frozen=True, slots=True)
class PoolView:
    groups: Mapping[Group, GroupView] = field(default_factory=dict)
    answers: Answers = field(default_factory=dict)

    def reports_of(self, uid: str) -> dict[str, ResourceStatus]:
        return {pod: answer[uid] for pod, answer in self.answers.items() if answer and uid in answer}

    def is_out_of_reach(self, group: Group) -> bool:
        """Whether its pods are ready to the kubelet, but none answers the operator."""
        pods = self.groups[group].current if group in self.groups else {}
        return any(map(diagnosis.is_ready, pods.values())) and all(self.answers.get(name) is None for name in pods)

    def verdict_of(self, seat: Seat) -> Verdict:
        """A member that works is Ready, whatever else goes on in its pool."""
        pool = f"SensorPool {seat.pool.key.name}"
        unseen = waiting(Reason.PROGRESSING, f"waiting for a pod of {pool} to run it")
        if (group := self.groups.get(seat.group)) is None:
            return unseen
        if seat in group.left_out:
            return stalled(Reason.OBJECT_REFUSED, f"{pool} has no room for its spec: put it in another pool, or none")
        uid, ready = seat.sensor.uid, Verdict(State.READY, Reason.RUNNING, f"it runs in {pool}")
        reports = {pod: each for pod, each in self.reports_of(uid).items() if each.generation == seat.generation}
        if any(each.leader and each.ready for each in reports.values()):
            return ready
        if trouble := reported_trouble((reports[pod] for pod in reports if pod in group.current), group.bus_trouble):
            return trouble
        if group.trouble and group.trouble.reason != Reason.PROGRESSING:
            return Verdict(group.trouble.state, group.trouble.reason, f"{pool}: {group.trouble.message}")
        return ready if self.is_out_of_reach(seat.group) and group.seats.get(uid) == seat else unseen

    def is_behind(self, group: GroupView, pod: str) -> bool:
        """Whether the pod's mounts have yet to show what the API server holds."""
        if (answer := self.answers.get(pod)) is None:
            return False
        if answer.keys() != group.seats.keys():
            return True
        for uid, seat in group.seats.items():
            problem = answer[uid].problem
            lacks = problem is not None and problem.reason in (SECRET_NOT_FOUND, CONFIG_MAP_NOT_FOUND)
            if answer[uid].generation != seat.generation or (lacks and seat.has_references and pod in group.current):
                return True
        return False

    def verdict(self) -> Verdict:
        """The pool's own. One member's trouble is that member's alone."""
        if trouble := next((group.trouble for group in self.groups.values() if group.trouble), None):
            return trouble
        if not self.groups:
            return Verdict(State.READY, Reason.RUNNING, "it has no member to run")
        pods = sum(group.deployment["spec"]["replicas"] for group in self.groups.values() if group.deployment)
        return Verdict(State.READY, Reason.RUNNING, "1 pod is ready" if pods == 1 else f"{pods} pods are ready")

    def figures(self) -> Manifest:
        leaders = {
            each.name: each for answer in self.answers.values() for each in (answer or {}).values() if each.leader
        }
        busiest = sorted(leaders.values(), key=lambda each: (-int(each.busy_seconds), each.name))[:_HEAVIEST]
        largest = sorted(leaders.values(), key=lambda each: (-each.state_bytes, each.name))[:_HEAVIEST]
        heaviest = [
            {"name": each.name, "busySeconds": int(each.busy_seconds), "stateBytes": each.state_bytes}
            for each in {each.name: each for each in (*busiest, *largest)}.values()
        ]
        return {"members": sum(len(group.seats) for group in self.groups.values()), "heaviest": heaviest or None}
