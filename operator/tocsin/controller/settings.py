"""What the installation decides, as opposed to a resource."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tocsin.runtime.process.listening import Address

_OLDEST_NATS = "nats:2.9.25"

# Argo Events' values of `version`. Those older than Tocsin supports get the last release of 2.9.
BUS_VERSIONS = {
    "latest": "nats:2.15.1",
    "2.15.1": "nats:2.15.1",
    "2.10.29": "nats:2.10.29",
    "2.9.16": "nats:2.9.16",
    "2.9.12": "nats:2.9.12",
    "2.9.10": "nats:2.9.10",
    "2.9.1": _OLDEST_NATS,
    "2.8.2": _OLDEST_NATS,
    "2.8.2-alpine": _OLDEST_NATS,
    "2.8.1": _OLDEST_NATS,
    "2.8.1-alpine": _OLDEST_NATS,
}


@dataclass(frozen=True, slots=True)
class Settings:
    image: str
    image_pull_policy: str = "IfNotPresent"
    image_pull_secrets: tuple[str, ...] = ()
    # When set, it serves every version.
    bus_image: str = ""
    bus_versions: Mapping[str, str] = field(default_factory=BUS_VERSIONS.copy)
    # Where these request no memory, each kind of pod gets a request of its own.
    pod_resources: Mapping[str, Any] = field(default_factory=lambda: {"requests": {"cpu": "20m"}})
    bus_resources: Mapping[str, Any] = field(default_factory=lambda: {"requests": {"cpu": "50m", "memory": "128Mi"}})
    # Empty means the whole cluster.
    namespaces: tuple[str, ...] = ()
    resync_seconds: float = 300
    # Only inside the cluster do the buses' names resolve.
    in_cluster: bool = False
    # True on OpenShift, where a pod must not name its own.
    cluster_assigns_user_ids: bool = False
    # The operator's Service, as NAMESPACE/NAME.
    service: str = ""
    # Where it lets viewers in, if it does.
    viewers_listen: Address | None = None
    # Where it serves the validating webhook, if it does.
    admission_listen: Address | None = None
    max_concurrent_rollouts: int = 10
    # More variables for the pods of EventSources, Sensors and pools.
    pod_env: Mapping[str, str] | None = None
    # The specs of the NetworkPolicies for "buses" and "sensors", for each namespace that has a bus.
    network_policies: Mapping[str, Any] | None = None

    @property
    def viewers_gate(self) -> str:
        """The API path by which viewers reach the operator; empty if they do not."""
        namespace, _, name = self.service.partition("/")
        return f"/api/v1/namespaces/{namespace}/services/{name}:viewers/proxy" if self.viewers_listen else ""
