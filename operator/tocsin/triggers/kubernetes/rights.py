"""The rights that a trigger is known to need in the cluster, and which of them its account lacks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import msgspec

from tocsin.core.errors import TocsinError
from tocsin.core.interfaces import Secrets
from tocsin.languages.parameters import Parameter
from tocsin.triggers.argo_workflow import edits
from tocsin.triggers.argo_workflow.trigger import TEMPLATES, ArgoWorkflowTrigger
from tocsin.triggers.framework.base import Action
from tocsin.triggers.framework.policy import Policy
from tocsin.triggers.kubernetes.k8s import K8sTrigger

if TYPE_CHECKING:
    from tocsin.clients.kubernetes import Kubernetes, Object

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
# By operation: the verbs that every firing needs, and those that only some do.
_VERBS = {
    "create": ("create", "get"),
    "update": ("get update", "create"),
    "patch": ("patch", "create"),
    "delete": ("delete", ""),
    "submit": ("create", "get"),
    "submit-from": ("create", "get"),
    "resubmit": ("get create", ""),
}
_STEERING = ("get update", "")


@dataclass(frozen=True, slots=True)
class Need:
    trigger: str
    api_version: str
    kind: str
    namespace: str
    # Empty if it is not known beforehand.
    name: str
    verbs: tuple[str, ...]
    # Their lack is not reported, but the Role that is suggested has them.
    at_times: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Lack:
    need: Need
    group: str
    plural: str
    # Empty for a kind that has none.
    namespace: str
    verbs: tuple[str, ...]

    def __str__(self) -> str:
        what = ".".join(filter(None, (self.plural, self.group))) + (self.namespace and f" in {self.namespace}")
        return f"trigger {self.need.trigger} may not {' or '.join(self.verbs)} {what}"


def needs_of(
    trigger: str, action: Action, parameters: Sequence[Parameter], policy: Policy | None, home: str, secrets: Secrets
) -> Iterator[Need]:
    """None if the kind or the namespace comes from an event, or from a place that is read only at a firing."""
    if not isinstance(action, K8sTrigger | ArgoWorkflowTrigger):
        return
    try:
        written = action.source.at_hand(secrets)
    except TocsinError:
        return
    # The trigger's own parameters edit its block, which may hold the object.
    outer = [each.dest.partition(".")[2] for each in parameters]
    inner = [dest.removeprefix("source.resource.") for dest in outer if dest.startswith("source.resource.")]
    edited = {*inner, *(each.dest for each in action.parameters)}
    unknown = len(inner) < sum(not dest.startswith("args") for dest in outer)
    if written is None or unknown or edited & {"apiVersion", "kind", "metadata", "metadata.namespace"}:
        return
    if not isinstance(metadata := written.get("metadata") or {}, dict):
        return
    namespace = str(metadata.get("namespace") or home)
    name = "" if "metadata.name" in edited else str(metadata.get("name") or "")
    always, at_times = (tuple(verbs.split()) for verbs in _VERBS.get(action.operation or "create", _STEERING))
    if policy and policy.k8s and action.operation != "delete":
        always, at_times = tuple(dict.fromkeys((*always, "get"))), (*at_times, "watch")
    kind = str(written.get("kind") or "")
    if isinstance(action, K8sTrigger):
        yield Need(trigger, str(written.get("apiVersion") or ""), kind, namespace, name, always, at_times)
        return
    if action.operation == "submit-from":
        # The trigger takes the kind in any case.
        kind = next((each for each in TEMPLATES if each.lower() == kind.lower()), kind)
        yield Need(trigger, edits.API_VERSION, kind, namespace, name, ("get",))
        name = ""
    yield Need(trigger, edits.API_VERSION, "Workflow", namespace, name, always, at_times)
    if action.operation == "retry":
        yield Need(trigger, "v1", "Pod", namespace, "", ("list", "delete"))


async def lack_of(kube: Kubernetes, need: Need) -> Lack | None:
    """Raises KubernetesError."""
    resource = await kube.resource_for(need.api_version, need.kind)
    group, namespace = need.api_version.rpartition("/")[0], need.namespace if resource.namespaced else ""
    refused = []
    for verb in need.verbs:
        asked = {"group": group, "resource": resource.plural, "namespace": namespace, "verb": verb}
        asked["name"] = "" if verb == "create" else need.name
        review = await kube.request("POST", _REVIEWS, body={"spec": {"resourceAttributes": asked}})
        if not review["status"].get("allowed"):
            refused.append(verb)
    return Lack(need, group, resource.plural, namespace, tuple(refused)) if refused else None


def roles_for(sensor: str, lacks: Sequence[Lack]) -> list[str]:
    """One for each namespace, as a line of JSON that kubectl can apply."""
    verbs: dict[str, dict[tuple[str, str], set[str]]] = {}
    for lack in lacks:
        wanted = verbs.setdefault(lack.namespace, {}).setdefault((lack.group, lack.plural), set())
        wanted.update(lack.need.verbs, lack.need.at_times)
    return [msgspec.json.encode(_role(f"{sensor}-sensor", *each)).decode() for each in verbs.items()]


def _role(name: str, namespace: str, verbs: dict[tuple[str, str], set[str]]) -> Object:
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "Role" if namespace else "ClusterRole",
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
        "rules": [
            {"apiGroups": [group], "resources": [plural], "verbs": sorted(each)}
            for (group, plural), each in verbs.items()
        ],
    }
