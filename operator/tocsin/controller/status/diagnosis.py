"""Why pods do not run, read from their status and their Deployment's or StatefulSet's. Pure."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from tocsin.controller.names import Manifest
from tocsin.controller.status.conditions import Reason, Verdict, condition, stalled, waiting

_IMAGE_TROUBLE = {"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"}
_START_TROUBLE = {"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}

PROGRESS_SECONDS = 300


def is_ready(pod: Manifest) -> bool:
    return condition(pod, "Ready").get("status") == "True"


def living(pods: Iterable[Manifest]) -> list[Manifest]:
    """By name, without those that are on their way out or were evicted."""
    return [
        pod
        for pod in sorted(pods, key=lambda pod: pod["metadata"]["name"])
        if "deletionTimestamp" not in pod["metadata"] and pod["status"].get("phase") not in ("Failed", "Succeeded")
    ]


def pod_trouble(pods: Sequence[Manifest]) -> Verdict | None:
    return next(filter(None, (_trouble(pod) for pod in pods if not is_ready(pod))), None)


def _trouble(pod: Manifest) -> Verdict | None:
    name = pod["metadata"]["name"]
    scheduled = condition(pod, "PodScheduled")
    if scheduled.get("status") == "False":
        return waiting(Reason.UNSCHEDULABLE, f"pod {name} cannot be scheduled: {scheduled.get('message', '')}")
    for container in pod["status"].get("containerStatuses", []):
        state = container.get("state", {})
        held = state.get("waiting", {})
        # The kubelet alternates between reasons for one cause; the verdict must hold still.
        if held.get("reason") in _IMAGE_TROUBLE:
            return waiting(Reason.IMAGE_PULL_FAILED, f"pod {name} cannot pull the image {container['image']}")
        if held.get("reason") in _START_TROUBLE:
            return waiting(Reason.CONTAINER_NOT_STARTED, f"pod {name} cannot start: {held.get('message', '')}")
        ended = state.get("terminated") or container.get("lastState", {}).get("terminated")
        if ended and not container.get("started"):
            return waiting(Reason.POD_CRASHING, f"pod {name} {_how_it_ended(ended)}")
    return None


def _how_it_ended(ended: Manifest) -> str:
    if ended.get("reason") == "OOMKilled":
        return "ran out of memory: raise its resources.limits.memory"
    last_line = ended.get("message", "").strip().rpartition("\n")[2]
    return f"ended with status {ended.get('exitCode')}" + (f": {last_line}" if last_line else "")


def refusal(deployments: Iterable[Manifest]) -> Verdict | None:
    """The API server's reason for not creating a pod: Pod Security, a quota, a missing service account."""
    for deployment in deployments:
        if (failure := condition(deployment, "ReplicaFailure")).get("status") == "True":
            # The message starts with the name of the refused pod, which differs on each attempt.
            cause = failure.get("message", "").split("is forbidden: ")[-1]
            return waiting(Reason.PODS_REFUSED, f"Deployment {deployment['metadata']['name']} gets no pods: {cause}")
    return None


def is_overdue(deployment: Manifest) -> bool:
    return _is_observed(deployment) and condition(deployment, "Progressing").get("reason") == "ProgressDeadlineExceeded"


def is_bus_overdue(bus: Manifest, servers: Manifest, pods: Sequence[Manifest], now: datetime) -> bool:
    """A StatefulSet has no progress deadline. Progress is a pod that is made, is told to stop, or becomes ready."""
    ready = condition(bus, "Ready")
    if ready.get("status") != "False" or not _is_observed(servers):
        return False
    moments = [ready["lastTransitionTime"], servers["metadata"]["creationTimestamp"]]
    for pod in pods:
        moments += [pod["metadata"].get(name) for name in ("creationTimestamp", "deletionTimestamp")]
        if is_ready(pod):
            moments.append(condition(pod, "Ready").get("lastTransitionTime"))
    return now - max(map(datetime.fromisoformat, filter(None, moments))) > timedelta(seconds=PROGRESS_SECONDS)


def given_up(trouble: Verdict) -> Verdict:
    """What a wait becomes once it is overdue."""
    if trouble.reason == Reason.PROGRESSING:
        return stalled(Reason.PROGRESS_DEADLINE_EXCEEDED, f"{trouble.message}; kubectl describe pod says why")
    return stalled(trouble.reason, trouble.message)


def rollout(workload: Manifest) -> Verdict | None:
    """What a Deployment or StatefulSet is still waiting for."""
    status, wanted = workload.get("status", {}), workload["spec"]["replicas"]
    updated, ready = status.get("updatedReplicas", 0), status.get("readyReplicas", 0)
    if not _is_observed(workload) or updated < wanted:
        progress = f"{updated if _is_observed(workload) else 0} of {wanted} pods are up to date"
    elif status.get("replicas", 0) > wanted:
        progress = "older pods are still running"
    elif ready < wanted:
        progress = f"{ready} of {wanted} pods are ready"
    else:
        return None
    return waiting(Reason.PROGRESSING, f"{workload['kind']} {workload['metadata']['name']}: {progress}")


def _is_observed(workload: Manifest) -> bool:
    return bool(workload.get("status", {}).get("observedGeneration", 0) >= workload["metadata"]["generation"])
