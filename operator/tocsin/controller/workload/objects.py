"""From an EventSource or Sensor to its ConfigMap, Deployments, Service and disruption budgets. Pure."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from tocsin.bus.address import BusAddress
from tocsin.console.protocol import VIEWER_KEY_FILE, VIEWER_SECRET
from tocsin.controller import pods
from tocsin.controller.names import PARTITION, STATUS_PORT_NAME, Manifest, Owner, digest, selector
from tocsin.controller.settings import Settings
from tocsin.controller.status.diagnosis import PROGRESS_SECONDS
from tocsin.core.spec import KeyRef, SecretRef, references, walk
from tocsin.resources.models.eventsource import SERVICE_SUFFIX, EventSource
from tocsin.resources.models.sensor import Sensor
from tocsin.resources.models.sizes import parse_size
from tocsin.runtime.process.pod_config import MOUNTS, PodConfig

Workload = EventSource | Sensor

_STATUS_PORT = 7777
LISTEN = ("--listen", f"0.0.0.0:{_STATUS_PORT}")
CONFIG_FOLDER, _CONFIG_FILE, CONFIG_VOLUME = "/etc/tocsin", "pod.json", "tocsin-config"
# A pod that is told to stop gets connections until every node has heard of it.
_DRAIN_SECONDS = 5
_STOP_SECONDS = 30
# About what an idle pod has resident, a third of which the pods of a node share. A pool's is for about 500 members.
_MEMORY = {"EventSource": "64Mi", "Sensor": "56Mi", "SensorPool": "128Mi"}
_VIEWER_FOLDER = "/var/run/tocsin-viewer"


def desired(resource: Workload, owner: Owner, bus: BusAddress, settings: Settings) -> list[Manifest]:
    """In the order to apply them: if the API server refuses one, the pods have not been touched yet."""
    config = _config_map(resource, owner, bus)
    children = [*_services(resource, owner), config]
    partitions = resource.spec.partitions if isinstance(resource, Sensor) else 1
    for partition in range(partitions):
        name = _base_name(owner) + (f"-{partition}" if partitions > 1 else "")
        replicas = 0 if resource.spec.suspend else resource.spec.replica_count
        template = _template(resource, owner, bus, settings, config["metadata"]["name"], partition)
        children += rolling(owner, name, {PARTITION: str(partition)}, replicas, template)
        if isinstance(resource, Sensor) and resource.spec.revision_history_limit is not None:
            children[-1]["spec"]["revisionHistoryLimit"] = resource.spec.revision_history_limit
    return children


def rolling(owner: Owner, name: str, labels: dict[str, str], replicas: int, template: Manifest) -> list[Manifest]:
    """A disruption budget, if a replica can be spared, and then the Deployment."""
    spec = {
        "replicas": replicas,
        "selector": {"matchLabels": selector(owner.key) | labels},
        "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}},
        "progressDeadlineSeconds": PROGRESS_SECONDS,
        "template": template,
    }
    deployment = owner.child("apps/v1", "Deployment", name, {"labels": labels}, spec=spec)
    if replicas < 2:
        return [deployment]
    budget = pods.disruption_budget(owner, name, labels)
    # No pod is ready while the bus is away, and that must not hold up a node's drain.
    budget["spec"]["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
    return [budget, deployment]


def document_for_pod(resource: Workload) -> Manifest:
    return resource.model_dump(mode="json", exclude_unset=True, exclude={"metadata": {"labels", "annotations"}})


def needs_kubernetes(resource: Workload) -> bool:
    return any(getattr(part, "needs_kubernetes", False) for _, part in walk(resource.spec))


def mounted(resource: Workload, bus: BusAddress) -> list[KeyRef]:
    return [ref for spec in (resource.spec, bus) for _, ref in references(spec)]


def config_name(pod_spec: Manifest) -> str:
    """The ConfigMap that a pod, or a pod template, runs."""
    volumes = (volume for volume in pod_spec.get("volumes", []) if volume["name"] == CONFIG_VOLUME)
    return next((volume["configMap"]["name"] for volume in volumes if "configMap" in volume), "")


def _base_name(owner: Owner) -> str:
    return f"{owner.key.name}-{owner.key.kind.lower()}"


def _config_map(resource: Workload, owner: Owner, bus: BusAddress) -> Manifest:
    """Named by its content, so that a pod of the last good spec still has that spec when it restarts."""
    document = document_for_pod(resource)
    text = PodConfig.model_validate({"resource": document, "bus": bus}).model_dump_json(exclude_unset=True)
    name = f"{_base_name(owner)}-{digest(text)}"
    return owner.child("v1", "ConfigMap", name, immutable=True, data={_CONFIG_FILE: text})


def _services(resource: Workload, owner: Owner) -> list[Manifest]:
    if not (isinstance(resource, EventSource) and (service := resource.spec.service) and service.ports):
        return []
    spec: Manifest = {"type": "ClusterIP", "selector": selector(owner.key), "ports": service.ports}
    if service.cluster_ip:
        spec["clusterIP"] = service.cluster_ip
    metadata = service.metadata.model_dump() if service.metadata else None
    return [owner.child("v1", "Service", owner.key.name + SERVICE_SUFFIX, metadata, spec=spec)]


def _template(
    resource: Workload, owner: Owner, bus: BusAddress, settings: Settings, config: str, partition: int
) -> Manifest:
    theirs = resource.spec.template.model_dump(mode="json", exclude_none=True) if resource.spec.template else {}
    volumes = {CONFIG_FOLDER: {"name": CONFIG_VOLUME, "configMap": {"name": config}}}
    if sources := _projections(mounted(resource, bus)):
        volumes[str(MOUNTS)] = {"name": "tocsin-references", "projected": {"sources": sources}}
    arguments = ["pod", f"{CONFIG_FOLDER}/{_CONFIG_FILE}", *LISTEN]
    if isinstance(resource, Sensor):
        arguments += ["--partition", str(partition)]
    spec = pod_spec(owner, arguments, volumes, _listening(resource), theirs, settings)
    if needs_kubernetes(resource):
        spec["automountServiceAccountToken"] = True
    return pods.pod_template(owner, spec, theirs, settings, {PARTITION: str(partition)})


def pod_spec(
    owner: Owner,
    arguments: list[str],
    volumes: Mapping[str, Manifest],
    ports: list[int],
    theirs: Manifest,
    settings: Settings,
) -> Manifest:
    """Of a pod that runs Tocsin with these arguments. `volumes` are by the path to mount them at."""
    if all(mount.get("mountPath") != "/tmp" for mount in theirs.get("container", {}).get("volumeMounts", [])):
        volumes = {**volumes, "/tmp": {"name": "tocsin-tmp", "emptyDir": {}}}
    env = dict(settings.pod_env or {})
    if settings.viewers_gate:
        secret = {"secretName": VIEWER_SECRET, "optional": True}
        volumes = {**volumes, _VIEWER_FOLDER: {"name": VIEWER_SECRET, "secret": secret}}
        env[VIEWER_KEY_FILE] = f"{_VIEWER_FOLDER}/key"
    ours: Manifest = {
        "image": settings.image,
        "args": arguments,
        "ports": [
            {"name": STATUS_PORT_NAME, "containerPort": _STATUS_PORT},
            *({"containerPort": port} for port in ports if port != _STATUS_PORT),
        ],
        "volumeMounts": [{"name": volume["name"], "mountPath": path} for path, volume in volumes.items()],
        "startupProbe": pods.probe("/healthz", STATUS_PORT_NAME, period=1, failures=300),
        "readinessProbe": pods.probe("/readyz", STATUS_PORT_NAME, period=2, failures=3),
        "livenessProbe": pods.probe("/healthz", STATUS_PORT_NAME, period=10, failures=6),
    }
    # A variable that the template sets replaces ours: the API server refuses one that is given twice.
    given = {variable.get("name") for variable in theirs.get("container", {}).get("env", [])}
    if variables := [{"name": name, "value": value} for name, value in env.items() if name not in given]:
        ours["env"] = variables
    if ports:
        ours["lifecycle"] = {"preStop": {"exec": {"command": ["sleep", str(_DRAIN_SECONDS)]}}}
    return {
        "containers": [pods.container(ours, theirs.get("container", {}), _resources(owner, settings), settings)],
        "volumes": list(volumes.values()),
        "terminationGracePeriodSeconds": _STOP_SECONDS + (_DRAIN_SECONDS if ports else 0),
    }


def _resources(owner: Owner, settings: Settings) -> Manifest:
    given = dict(settings.pod_resources)
    if not (requests := given.get("requests")):
        return given
    memory = _MEMORY[owner.key.kind]
    # The API server refuses a request above the limit.
    with suppress(KeyError, TypeError, ValueError):
        memory = min(memory, given["limits"]["memory"], key=parse_size)
    return given | {"requests": {"memory": memory} | requests}


def _listening(resource: Workload) -> list[int]:
    entries = resource.spec.entries() if isinstance(resource, EventSource) else ()
    return sorted({entry.listen_port for _, _, entry in entries if entry.listen_port})


def _projections(refs: Iterable[KeyRef]) -> list[Manifest]:
    """Only the keys that are named. A key is optional only if every reference to it says so."""
    optional: dict[tuple[bool, str, str], bool] = {}
    for ref in refs:
        key = isinstance(ref, SecretRef), ref.name, ref.key
        optional[key] = optional.get(key, True) and ref.optional
    return [
        {
            "secret" if secret else "configMap": {
                "name": name,
                "optional": is_optional,
                "items": [{"key": key, "path": f"{'secrets' if secret else 'config'}/{name}/{key}"}],
            }
        }
        for (secret, name, key), is_optional in sorted(optional.items())
    ]
