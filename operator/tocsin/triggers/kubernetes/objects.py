"""What the triggers that send Kubernetes objects share: building one, creating it once, and waiting on it."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any

import msgspec
from pydantic import Field

from tocsin.clients.artifacts.locations import ArtifactLocation
from tocsin.core.clock import wall_clock
from tocsin.core.errors import ActionFailed, EvaluationError, TocsinError
from tocsin.core.event import Firing
from tocsin.core.spec import Fault
from tocsin.core.times import MILLISECOND
from tocsin.languages.parameters import Parameter, apply_parameters
from tocsin.triggers.framework.base import ATTEMPT_SECONDS, Action, Attempt
from tocsin.triggers.framework.policy import Policy
from tocsin.triggers.framework.pool import Lease

if TYPE_CHECKING:
    from tocsin.clients.kubernetes import ApiResource, Kubernetes

Object = dict[str, Any]

FIRING_LABEL = "tocsin.dev/firing"
EVENTS_ANNOTATION = "tocsin.dev/events"

_SUFFIX_LENGTH = 16
_LONGEST_NAME = 63
_CONFLICT_ATTEMPTS = 10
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


def cluster(attempt: Attempt) -> Lease[Kubernetes]:
    from tocsin.clients.kubernetes import Kubernetes

    return attempt.client(("kubernetes",), Kubernetes)


def with_metadata(built: Object, **fields: object) -> Object:
    return built | {"metadata": built["metadata"] | fields}


def placed(built: Object, resource: ApiResource, attempt: Attempt) -> Object:
    """In its own namespace, else the Sensor's."""
    namespace = built["metadata"].get("namespace") or attempt.identity.namespace
    return with_metadata(built, namespace=namespace if resource.namespaced else "")


async def create_once(kube: Kubernetes, resource: ApiResource, built: Object, attempt: Attempt) -> Object:
    """Create the object, or find the one that an earlier attempt at this firing created."""
    from tocsin.clients.kubernetes import KubernetesError

    firing, metadata = attempt.firing, built["metadata"]
    name = metadata.get("name") or (
        metadata["generateName"][: _LONGEST_NAME - _SUFFIX_LENGTH] + firing.id[:_SUFFIX_LENGTH]
    )
    labels = {
        "events.argoproj.io/sensor": _label_value(attempt.identity.name),
        "events.argoproj.io/trigger": _label_value(firing.trigger),
        "events.argoproj.io/action-timestamp": str(wall_clock() // MILLISECOND),
        FIRING_LABEL: firing.id,
    }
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


def failure(live: Object, what: str) -> ActionFailed:
    return ActionFailed(f"{live['kind']} {live['metadata']['name']} {what}")


def _label_value(text: str) -> str:
    return re.sub(r"[^-_.A-Za-z0-9]", "-", text)[:_LONGEST_NAME].strip("-_.")
