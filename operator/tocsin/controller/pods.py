"""What every pod that the operator makes has in common. Pure."""

from collections.abc import Mapping
from typing import Any

from tocsin.controller.names import Manifest, Owner, selector
from tocsin.controller.settings import Settings

CONTAINER = "main"

_POD_SECURITY = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
_CONTAINER_SECURITY = {
    "allowPrivilegeEscalation": False,
    "readOnlyRootFilesystem": True,
    "capabilities": {"drop": ["ALL"]},
}
_PLACEMENT = ("serviceAccountName", "nodeSelector", "tolerations", "affinity", "priorityClassName", "priority")


def container(ours: Manifest, theirs: Manifest, resources: Mapping[str, Any], settings: Settings) -> Manifest:
    """Our container, with what the user's template says about it."""
    merged = ours | {
        "name": CONTAINER,
        "imagePullPolicy": theirs.get("imagePullPolicy") or settings.image_pull_policy,
        "resources": theirs.get("resources") or dict(resources),
        "securityContext": _CONTAINER_SECURITY | theirs.get("securityContext", {}),
        # The end of the log becomes the message of a PodCrashing condition.
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    for name in ("env", "envFrom", "volumeMounts"):
        if theirs.get(name):
            merged[name] = [*ours.get(name, []), *theirs[name]]
    return merged


def pod_template(
    owner: Owner, ours: Manifest, theirs: Manifest, settings: Settings, labels: Mapping[str, str]
) -> Manifest:
    """Our pod spec, with the user's metadata, placement, volumes and security context."""
    metadata = theirs.get("metadata", {})
    spec = {
        "automountServiceAccountToken": bool(theirs.get("serviceAccountName")),
        # A Service named tocsin would set TOCSIN_* variables, which the command line reads.
        "enableServiceLinks": False,
        "affinity": _apart(selector(owner.key) | dict(labels)),
        **ours,
        **{name: theirs[name] for name in _PLACEMENT if theirs.get(name)},
        "securityContext": _POD_SECURITY | ours.get("securityContext", {}) | theirs.get("securityContext", {}),
        "volumes": [*ours["volumes"], *theirs.get("volumes", [])],
    }
    pull_secrets = [*settings.image_pull_secrets, *(entry.get("name") for entry in theirs.get("imagePullSecrets", []))]
    if pull_secrets:
        spec["imagePullSecrets"] = [{"name": name} for name in dict.fromkeys(pull_secrets)]
    return {
        "metadata": {
            "labels": metadata.get("labels", {}) | owner.labels | dict(labels),
            "annotations": {"kubectl.kubernetes.io/default-container": CONTAINER} | metadata.get("annotations", {}),
        },
        "spec": spec,
    }


def disruption_budget(owner: Owner, name: str, labels: Mapping[str, str]) -> Manifest:
    spec = {
        "maxUnavailable": 1,
        "selector": {"matchLabels": selector(owner.key) | dict(labels)},
    }
    return owner.child("policy/v1", "PodDisruptionBudget", name, spec=spec)


def probe(path: str, port: str, *, period: int, failures: int) -> Manifest:
    return {
        "httpGet": {"path": path, "port": port},
        "periodSeconds": period,
        "timeoutSeconds": 5,
        "failureThreshold": failures,
    }


def _apart(labels: Mapping[str, str]) -> Manifest:
    """Replicas prefer nodes of their own."""
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": dict(labels)}}
    preference = {"weight": 100, "podAffinityTerm": term}
    return {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}}
