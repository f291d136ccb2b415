"""What a Deployment's annotations say of a rollout, so that a new operator pod carries on with it. Pure."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from tocsin import __version__
from tocsin.bus.address import BusAddress
from tocsin.controller.names import Manifest, digest
from tocsin.controller.settings import Settings
from tocsin.controller.status import diagnosis
from tocsin.controller.status.conditions import Reason, State, Verdict, condition
from tocsin.core.spec import references
from tocsin.runtime.telemetry.problems import Reason as PodReason

# On a resource: `canary` goes first, and `now` neither waits nor is waited for.
LABEL = "tocsin.dev/rollout"
# On a Deployment: digests of the operator's part in it and of the user's, and the turn that brought it here.
INSTALLATION, INPUT, TURN = "tocsin.dev/installation", "tocsin.dev/input", "tocsin.dev/turn"

# So long does a resource that was not working before keep its place.
UNPROVEN_SECONDS = 60
_POD_FAILURES = {
    Reason.POD_CRASHING,
    Reason.IMAGE_PULL_FAILED,
    Reason.CONTAINER_NOT_STARTED,
    Reason.PODS_REFUSED,
    PodReason.STORE_REFUSED,
}


class Stage(StrEnum):
    WAITING = "Waiting"
    ROLLING = "Rolling"
    FAILING = "Failing"


class Turn(NamedTuple):
    generation: int
    since: int
    # Whether it worked before. If not, its failure says nothing about the new pods.
    worked: int

    def __str__(self) -> str:
        return " ".join(map(str, self))


def installation_of(settings: Settings) -> str:
    pulling = settings.image, settings.image_pull_policy, settings.image_pull_secrets
    return digest([__version__, *pulling, settings.pod_resources, settings.pod_env, settings.viewers_gate])


def input_of(resource: Manifest, bus: BusAddress) -> str:
    """Of the bus only what says where it is and how to log in, since a new release may spell the rest otherwise."""
    login = [(ref.name, ref.key) for _, ref in references(bus)]
    return digest([resource["metadata"]["uid"], resource["metadata"]["generation"], bus.url, login])


def mark(deployment: Manifest, name: str) -> str:
    return str(deployment["metadata"].get("annotations", {}).get(name, ""))


def choice_of(resource: Manifest) -> str:
    return str((resource["metadata"].get("labels") or {}).get(LABEL, ""))


def turn_of(resource: Manifest, deployments: Sequence[Manifest]) -> Turn | None:
    """None after an edit, since what goes wrong then may be the edit's doing."""
    for deployment in deployments:
        if len(words := mark(deployment, TURN).split()) == len(Turn._fields) and all(map(str.isdecimal, words)):
            turn = Turn(*map(int, words))
            return turn if turn.generation == resource["metadata"]["generation"] else None
    return None


def has_worked(resource: Manifest, deployments: Sequence[Manifest]) -> bool:
    """One on which the last rollout failed counts, so that it proves the next."""
    ready, last = condition(resource, "Ready"), turn_of(resource, deployments)
    return ready.get("status") == "True" or bool(last and last.worked and ready.get("reason") in _POD_FAILURES)


def stage_of(resource: Manifest, deployments: Sequence[Manifest], verdict: Verdict, now: float) -> Stage | None:
    """Of one whose Deployments have had their turn. None once the rollout is done with it."""
    turn = turn_of(resource, deployments)
    if not turn or verdict.state in (State.READY, State.SUSPENDED) or choice_of(resource) == "now":
        return None
    if not turn.worked:
        return Stage.ROLLING if now < turn.since + UNPROVEN_SECONDS else None
    if verdict.reason in _POD_FAILURES or any(map(diagnosis.is_overdue, deployments)):
        return Stage.FAILING
    if now < turn.since + diagnosis.PROGRESS_SECONDS or any(map(diagnosis.rollout, deployments)):
        return Stage.ROLLING
    # Trouble that began well after the new pods did has some other cause.
    ready = condition(resource, "Ready")
    began = datetime.fromisoformat(ready["lastTransitionTime"]).timestamp() if ready.get("status") == "False" else now
    return Stage.FAILING if began < turn.since + UNPROVEN_SECONDS else None
