"""What the triggers that send Kubernetes objects share: building one, creating it once, and waiting on it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any

import msgspec
from pydantic import Field

from tocsin.clients.artifacts.locations import ArtifactLocation
from tocsin.core.clock import wall_clock
from tocsin.core.errors import ActionFailed, ActionResult, EvaluationError, TocsinError
from tocsin.core.event import Firing
from tocsin.core.spec import Fault
from tocsin.core.times import MILLISECOND
from tocsin.languages.parameters import Parameter, apply_parameters
from tocsin.net.replies import MASK
from tocsin.triggers.framework.base import ATTEMPT_SECONDS, Action, Attempt, TriggerContext
from tocsin.triggers.framework.policy import Policy

if TYPE_CHECKING:
    from tocsin.clients.kubernetes import ApiResource, Kubernetes

Object = dict[str, Any]

FIRING_LABEL = "tocsin.dev/firing"
RETRY_LABEL = "tocsin.dev/retry"
EVENTS_ANNOTATION = "tocsin.dev/events"

_SUFFIX_LENGTH = 16
_LONGEST_NAME = 63
_LONGEST_WARNING = 300
_CONFLICT_ATTEMPTS = 10
# Kinds that run once and then are spent.
_RUNS = ("Job", "Pod", "Workflow", "PipelineRun", "TaskRun")
_FAILURE = re.compile("Fail|Error|Degraded|Stalled")
_METADATA_TYPES = {"name": str, "generateName": str, "namespace": str, "labels": dict, "annotations": dict}


class ObjectAction(Action):
    """Its `parameters` edit the object that `source` gives."""

    needs_kubernetes = True
    policy_kind = "k8s"
    url_fields = ("source.url.path",)

    source: ArtifactLocation = Field(description="Where the object comes from. It is read again for every firing.")
    parameters: list[Parameter] = Field([], description="Values from the events, written into the object.")

    def faults(self) -> Iterator[Fault]:
        for index, parameter in enumerate(self.parameters):
            if not parameter.dest:
                yield Fault(("parameters", index, "dest"), "say where in the object the value goes")

    def unready(self) -> Iterator[Fault]:
        try:
            if (written := self.source.written()) is not None and not self.parameters:
                self.check(written)
        except TocsinError as error:
            yield Fault(("source", self.source.place), str(error))

    def load_client(self) -> None:
        self.source.load_client()

    def seconds_allowed(self, policy: Policy | None) -> float:
        return ATTEMPT_SECONDS + (policy.k8s.longest_wait if policy and policy.k8s else 0)

    def open_sender(self, context: TriggerContext) -> Kubernetes:
        from tocsin.clients.kubernetes import Kubernetes

        return Kubernetes(warned=lambda text: context.warn(f"Kubernetes warns: {text[:_LONGEST_WARNING]}"))

    def build(self, fetched: Object, firing: Firing) -> Object:
        return self.check(apply_parameters(fetched, self.parameters, firing))

    def check(self, built: Object) -> Object:
        """Raises EvaluationError if the object lacks what the operation needs."""
        for field in ("apiVersion", "kind"):
            if not (isinstance(built.get(field), str) and built[field]):
                raise EvaluationError(f"the object has no {field}")
        metadata = built.get("metadata") or {}
        if not isinstance(metadata, dict):
            raise EvaluationError("the object's metadata is not a map")
        for field, kind in _METADATA_TYPES.items():
            if not isinstance(metadata.get(field) or kind(), kind):
                raise EvaluationError(f"the object's metadata.{field} is not {'text' if kind is str else 'a map'}")
        return built | {"metadata": metadata}


def require_name(built: Object, *, may_generate: bool) -> Object:
    metadata = built["metadata"]
    if not (metadata.get("name") or (may_generate and metadata.get("generateName"))):
        raise EvaluationError(f"the object has no metadata.name{' or generateName' if may_generate else ''}")
    return built


def with_metadata(built: Object, **fields: object) -> Object:
    return built | {"metadata": built["metadata"] | fields}


def placed(built: Object, resource: ApiResource, attempt: Attempt) -> Object:
    """In its own namespace, else the Sensor's."""
    namespace = built["metadata"].get("namespace") or attempt.context.identity.namespace
    return with_metadata(built, namespace=namespace if resource.namespaced else "")


def run_id(attempt: Attempt) -> str:
    """The same for all attempts at a firing, until a person retries one whose object did not succeed."""
    firing = attempt.firing
    if not (firing.retried and attempt.policy and attempt.policy.k8s):
        return firing.id
    return hashlib.sha256(f"{firing.id}.{firing.retried}".encode()).hexdigest()[: len(firing.id)]


async def _needs_new_name(kube: Kubernetes, resource: ApiResource, built: Object, new: str, attempt: Attempt) -> bool:
    """Whether a fixed name is held by the run that failed. That one is left, with its logs."""
    firing, metadata = attempt.firing, built["metadata"]
    if run_id(attempt) == firing.id or built["kind"] not in _RUNS:
        return False
    holder = await kube.find(resource, metadata["namespace"], metadata["name"])
    if holder is None:
        return await kube.find(resource, metadata["namespace"], new) is not None
    labels: dict[str, str] = holder["metadata"].get("labels", {})
    return labels.get(FIRING_LABEL) == firing.id and labels.get(RETRY_LABEL) != str(firing.retried)


async def create_once(kube: Kubernetes, resource: ApiResource, built: Object, attempt: Attempt) -> Object:
    """Create the object, or find the one that an earlier attempt at this firing created."""
    from tocsin.clients.kubernetes import KubernetesError

    firing, metadata = attempt.firing, built["metadata"]
    name, suffix = metadata.get("name"), run_id(attempt)[:_SUFFIX_LENGTH]
    prefix = f"{name}-" if name else metadata["generateName"]
    generated = prefix[: _LONGEST_NAME - _SUFFIX_LENGTH] + suffix
    if not name or await _needs_new_name(kube, resource, built, generated, attempt):
        name = generated
    labels = {
        "events.argoproj.io/sensor": _label_value(attempt.context.identity.name),
        "events.argoproj.io/trigger": _label_value(firing.trigger),
        "events.argoproj.io/action-timestamp": str(wall_clock() // MILLISECOND),
        FIRING_LABEL: firing.id,
    } | ({RETRY_LABEL: str(firing.retried)} if firing.retried else {})
    events = msgspec.json.encode({dependency: event.id for dependency, event in firing.events.items()}).decode()
    stamped = with_metadata(
        built,
        name=name,
        labels=(metadata.get("labels") or {}) | labels,
        annotations=(metadata.get("annotations") or {}) | {EVENTS_ANNOTATION: events},
    )
    try:
        return await kube.create(resource, stamped)
    except KubernetesError as refused:
        # A quota that the first create used up answers 403 before the name is looked at.
        if refused.status not in (403, 409):
            raise
        try:
            existing = await kube.get(resource, metadata["namespace"], name)
        except KubernetesError as unreadable:
            # With no right to read it, a name that holds the firing's ID is proof enough.
            if unreadable.status == 403 and refused.status == 409 and not metadata.get("name"):
                return stamped
            raise refused from None
        if existing["metadata"].get("labels", {}).get(FIRING_LABEL) != firing.id:
            raise
        return existing


async def until_no_conflict(change: Callable[[], Awaitable[Object]]) -> Object:
    """Run a read, change and write again while others write in between."""
    from tenacity import AsyncRetrying, retry_if_exception, stop_after_attempt, wait_random_exponential

    retrying = AsyncRetrying(
        stop=stop_after_attempt(_CONFLICT_ATTEMPTS),
        wait=wait_random_exponential(0.05, max=5),
        retry=retry_if_exception(lambda error: getattr(error, "status", 0) == 409),
        reraise=True,
    )
    return await retrying(change)


def object_result(live: Object) -> ActionResult:
    if (live.get("apiVersion"), live.get("kind")) == ("v1", "Secret"):
        # An annotation can hold a copy of the data, as kubectl's last-applied-configuration does.
        live = _masked(live, "data", "stringData") | {"metadata": _masked(live["metadata"], "annotations")}
    return ActionResult({"object": live})


def failure(live: Object, what: str) -> ActionFailed:
    message = f"{live['kind']} {live['metadata']['name']} {what}"
    return ActionFailed(message, reply=_complaint(live.get("status")), result=object_result(live))


def _masked(holder: Object, *maps: str) -> Object:
    return holder | {name: dict.fromkeys(holder[name], MASK) for name in maps if holder.get(name)}


def _complaint(status: object) -> str:
    """What an object's status says is wrong: a condition of failure, else its message, else a condition not met."""
    if not isinstance(status, dict):
        return ""
    given = status.get("conditions")
    conditions = [one for one in given if isinstance(one, dict)] if isinstance(given, list) else []
    failed = [one for one in conditions if one.get("status") == "True" and _FAILURE.search(str(one.get("type")))]
    unmet = [one for one in conditions if one.get("status") == "False" and (one.get("reason") or one.get("message"))]
    for said in (*reversed(failed), *([status] if status.get("message") else unmet), status):
        head = f"{said['type']}={said['status']}" if said is not status and "type" in said else said.get("phase")
        if words := [str(word) for word in (head, said.get("reason"), said.get("message")) if word]:
            return ": ".join(words)
    return ""


def _label_value(text: str) -> str:
    return re.sub(r"[^-_.A-Za-z0-9]", "-", text)[:_LONGEST_NAME].strip("-_.")
