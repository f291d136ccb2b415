"""Settings for the pods and Services that the operator makes. Kubernetes' own types pass through as they are."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from tocsin.core.spec import Fault, Spec
from tocsin.resources.models.base import ObjectName

KubernetesObject = dict[str, Any]


class Metadata(Spec):
    """Labels and annotations for an object that the operator makes."""

    labels: dict[str, str] = Field({}, description="Labels to add.")
    annotations: dict[str, str] = Field({}, description="Annotations to add.")


class ContainerTemplate(Spec):
    """Settings for a container."""

    resources: KubernetesObject | None = Field(None, description="Requests and limits, as in a Pod.")
    image_pull_policy: Literal["", "Always", "IfNotPresent", "Never"] = Field("", description="When to pull the image.")
    security_context: KubernetesObject | None = Field(None, description="The container's security context.")


class Container(ContainerTemplate):
    """Settings for the container that runs Tocsin."""

    env: list[KubernetesObject] = Field([], description="Environment variables, as in a Pod.")
    env_from: list[KubernetesObject] = Field([], description="Sources of environment variables, as in a Pod.")
    volume_mounts: list[KubernetesObject] = Field([], description="Where to mount the template's volumes.")


class PodSettings(Spec):
    """What the pods of all three resources can be given."""

    metadata: Metadata | None = Field(None, description="Labels and annotations for the pods.")
    service_account_name: ObjectName = Field("", description="The ServiceAccount that the pods run as.")
    security_context: KubernetesObject | None = Field(None, description="The pods' security context.")
    node_selector: dict[str, str] = Field({}, description="Labels that a node must have.")
    tolerations: list[KubernetesObject] = Field([], description="Tolerations, as in a Pod.")
    affinity: KubernetesObject | None = Field(None, description="Affinity, as in a Pod.")
    image_pull_secrets: list[KubernetesObject] = Field([], description="Secrets for pulling images, as in a Pod.")
    priority_class_name: ObjectName = Field("", description="The pods' PriorityClass.")
    priority: int | None = Field(None, description="The pods' priority. Prefer priorityClassName.")


class PodTemplate(PodSettings):
    """Settings for the pods of an EventSource or Sensor."""

    container: Container | None = Field(None, description="Settings for the container.")
    volumes: list[KubernetesObject] = Field([], description="Volumes, as in a Pod.")

    def faults(self) -> Iterator[Fault]:
        names = [volume.get("name") for volume in self.volumes]
        for index, name in enumerate(names):
            if not isinstance(name, str) or names.index(name) != index:
                yield Fault(("volumes", index, "name"), "give each volume a name of its own")
        for index, mount in enumerate(self.container.volume_mounts if self.container else ()):
            if mount.get("name") not in names:
                path = ("container", "volumeMounts", index, "name")
                yield Fault(path, f"there is no volume {mount.get('name')!r}: add it to template.volumes")


class Service(Spec):
    """A ClusterIP Service in front of an EventSource's pods, named NAME-eventsource-svc."""

    ports: list[KubernetesObject] = Field([], description="Ports, as in a Service. With none, no Service is made.")
    cluster_ip: str = Field("", alias="clusterIP", description="A fixed address, or None for a headless Service.")
    metadata: Metadata | None = Field(None, description="Labels and annotations for the Service.")

    def faults(self) -> Iterator[Fault]:
        for index, entry in enumerate(self.ports):
            port = entry.get("port")
            if type(port) is not int or not 0 < port < 65536:
                yield Fault(("ports", index, "port"), "give a number from 1 to 65535, without quotes")


class Workload(Spec):
    """The fields that an EventSource and a Sensor share."""

    event_bus_name: ObjectName = Field(
        "default", description="The EventBus to use, in the same namespace. A Sensor's cannot be changed."
    )
    replicas: int = Field(1, description="How many pods run. Work that must run once has a leader and standbys.")
    template: PodTemplate | None = Field(None, description="Settings for the pods.")
    suspend: bool = Field(False, description="Stop the pods. They carry on from the same place when it is unset.")

    @property
    def bus_name(self) -> str:
        return self.event_bus_name or "default"

    @property
    def replica_count(self) -> int:
        """As in Argo Events, anything below 1 means 1."""
        return max(self.replicas, 1)

    def workload_faults(self) -> Iterator[Fault]:
        if self.replicas < 1:
            yield Fault(("replicas",), "below 1 means 1: to stop the pods, set suspend: true", warning=True)
