"""From a managed EventBus to its Secrets, configuration, Service, StatefulSet and disruption budget. Pure."""

import base64
import json
from collections.abc import Mapping

from tocsin.bus.address import BusAddress
from tocsin.controller import pods
from tocsin.controller.bus.credentials import Credentials
from tocsin.controller.names import BusNames, Manifest, Owner, digest, selector
from tocsin.controller.settings import Settings
from tocsin.controller.status.conditions import Blocked, Reason, stalled
from tocsin.resources.models.eventbus import JetStream
from tocsin.resources.models.sizes import GIB, format_size, parse_size

CLIENT_PORT, CLUSTER_PORT, MONITOR_PORT = 4222, 6222, 8222
CONFIG_FOLDER, DATA_FOLDER = "/etc/nats-config", "/data"

# On what outlives its EventBus. On a Secret it holds the number of servers.
RETAINED = "tocsin.dev/retained"

_USER = "tocsin"
# The official image runs as root unless told otherwise.
_UID = 65532
# Spelled out, so that a setting removed from streamConfig is undone. The cap is for a bus on its node's own disk.
_STREAM_DEFAULTS = {"max_msgs": -1, "discard": "old", "max_bytes": GIB}


def address_of(bus: JetStream, names: BusNames) -> BusAddress:
    return BusAddress.model_validate(
        {
            "url": f"nats://{names.host}:{CLIENT_PORT}",
            "accessSecret": {"name": names.client_secret, "key": "client-auth"},
            "tls": {"caCertSecret": {"name": names.client_secret, "key": "ca.crt"}},
            "streamConfig": _STREAM_DEFAULTS | bus.stream_settings(),
            "capacity": bus.persistence.volume_size if bus.persistence else 0,
        }
    )


def client_data(credentials: Credentials) -> dict[str, str]:
    login = f"username: {_USER}\npassword: {json.dumps(credentials.password)}\n"
    return {"client-auth": login, "ca.crt": credentials.ca_certificate}


def desired(bus: JetStream, owner: Owner, credentials: Credentials, settings: Settings) -> list[Manifest]:
    names = BusNames(owner.key)
    config = server_config(bus, names)
    login = f"authorization {{ user: {_USER}, password: {json.dumps(credentials.password, ensure_ascii=False)} }}\n"
    # The image has no shell and no reloader, so the servers take up a change by restarting, one at a time.
    revision = digest([config, login, credentials.certificate, credentials.ca_certificate])
    # Named by its content, so that a server which restarts keeps the settings that it ran with.
    config_name = f"{names.config}-{digest(config)}"
    children = [
        _secret(owner, names.root_secret, credentials.root_data),
        _secret(owner, names.server_secret, credentials.server_data | {"auth.conf": login}),
        _secret(owner, names.client_secret, client_data(credentials)),
        owner.child("v1", "ConfigMap", config_name, immutable=True, data={"nats.conf": config}),
        _service(owner, names),
        _stateful_set(bus, owner, config_name, revision, settings),
    ]
    for secret in children[:3] if is_retained(bus) else ():
        del secret["metadata"]["ownerReferences"]
        secret["metadata"]["annotations"] = {RETAINED: str(bus.replicas)}
    if bus.replicas > 1:
        children.append(pods.disruption_budget(owner, names.stateful_set, {}))
    return children


def is_retained(bus: JetStream) -> bool:
    return bool(bus.persistence and bus.persistence.retain)


def check_heir(bus: JetStream, root_secret: Manifest) -> None:
    """Raises Blocked if these servers could not take over the volumes that an earlier bus left."""
    servers = root_secret.get("metadata", {}).get("annotations", {}).get(RETAINED, "")
    if servers.isdecimal() and (bus.replicas < int(servers) or int(servers) == 1 < bus.replicas):
        message = (
            f"an earlier bus of this name left the volumes of {servers} servers: make this one again with that many "
            f"replicas, or delete their claims and the Secret {root_secret['metadata']['name']} to start empty"
        )
        raise Blocked(stalled(Reason.IMMUTABLE_FIELD, message))


def server_config(bus: JetStream, names: BusNames) -> str:
    # Clients keep within the volume themselves. At this limit a cluster's leaders step down, and lowering it below
    # the streams' caps keeps them from loading.
    store = max(1024 * GIB, 2 * bus.persistence.volume_size if bus.persistence else 0)
    keys = f'cert_file: "{CONFIG_FOLDER}/tls.crt", key_file: "{CONFIG_FOLDER}/tls.key", timeout: 10'
    config = f"""\
port: {CLIENT_PORT}
http_port: {MONITOR_PORT}
max_payload: {bus.max_payload}
include "auth.conf"
tls {{ {keys} }}
jetstream {{
store_dir: "{DATA_FOLDER}"
max_file_store: {store}
{bus.settings}
}}
"""
    if bus.replicas > 1:
        routes = [f"nats://{names.stateful_set}-{index}.{names.host}:{CLUSTER_PORT}" for index in range(bus.replicas)]
        config += f"""\
cluster {{
name: "{names.stateful_set}"
port: {CLUSTER_PORT}
routes: {json.dumps(routes)}
# A route needs a certificate from this CA, and only the servers have one.
tls {{ {keys}, ca_file: "{CONFIG_FOLDER}/ca.crt" }}
}}
"""
    return config


def check_change(bus: JetStream, live: Manifest) -> None:
    """Raises Blocked if making the StatefulSet match the spec would lose data, or is something Kubernetes refuses.

    The CRD refuses such an edit to replicas, or to whether there is persistence, but not a bus that is made again.
    """
    servers = int(live["metadata"].get("annotations", {}).get("tocsin.dev/servers", bus.replicas))
    before = [_claim_terms(claim["spec"]) for claim in live["spec"].get("volumeClaimTemplates", [])]
    after = [_claim_terms(claim) for claim in _claims(bus)]
    remake = "delete this EventBus with --cascade=orphan, and create it as it was"
    if bus.replicas < servers or servers == 1 < bus.replicas:
        message = f"replicas cannot go from {servers} to {bus.replicas}, since JetStream would lose streams: {remake}"
    elif before == after:
        return
    elif not (before and after):
        message = f"persistence cannot be added or removed, since the servers would start empty: {remake}"
    elif before[0][:2] == after[0][:2] and before[0][2] < after[0][2]:
        command = f"kubectl delete statefulset {live['metadata']['name']} --cascade=orphan"
        message = (
            f"a StatefulSet's volumes cannot grow in place: set volumeSize back, or resize the claims and run {command}"
        )
    else:
        message = "volumes cannot shrink, or change class or access mode: set persistence back, or make a new EventBus"
    raise Blocked(stalled(Reason.IMMUTABLE_FIELD, message))


def claims_for_another(bus: JetStream, owner: Owner, live: Manifest) -> bool:
    """Whether the StatefulSet would give new claims the wrong owner, such as an earlier EventBus."""
    templates = live["spec"].get("volumeClaimTemplates", [])
    wanted = _claim_ownership(bus, owner).get("ownerReferences")
    return any(template["metadata"].get("ownerReferences") != wanted for template in templates)


def _claim_ownership(bus: JetStream, owner: Owner) -> Manifest:
    return {"annotations": {RETAINED: "true"}} if is_retained(bus) else {"ownerReferences": [owner.reference]}


def _claim_terms(spec: Manifest) -> tuple[str | None, list[str], int]:
    return spec.get("storageClassName"), spec["accessModes"], parse_size(spec["resources"]["requests"]["storage"])


def _claims(bus: JetStream) -> list[Manifest]:
    if not (volume := bus.persistence):
        return []
    spec = {
        "accessModes": [volume.access_mode],
        "resources": {"requests": {"storage": format_size(volume.volume_size)}},
    }
    return [spec if volume.storage_class_name is None else spec | {"storageClassName": volume.storage_class_name}]


def _image(bus: JetStream, settings: Settings) -> str:
    if image := settings.bus_image or settings.bus_versions.get(bus.version):
        return image
    known = ", ".join(sorted(settings.bus_versions))
    message = (
        f"no image is known for version {bus.version!r}: use one of {known}, or add it to the chart's bus.versions"
    )
    raise Blocked(stalled(Reason.UNKNOWN_VERSION, message))


def _secret(owner: Owner, name: str, data: Mapping[str, str]) -> Manifest:
    encoded = {key: base64.b64encode(value.encode()).decode() for key, value in data.items()}
    return owner.child("v1", "Secret", name, type="Opaque", data=encoded)


_PORTS = {"tcp-client": CLIENT_PORT, "cluster": CLUSTER_PORT, "monitor": MONITOR_PORT}


def _service(owner: Owner, names: BusNames) -> Manifest:
    spec = {
        "clusterIP": "None",
        # A server is ready only once it has found the others.
        "publishNotReadyAddresses": True,
        "selector": selector(owner.key),
        "ports": [{"name": name, "port": port} for name, port in _PORTS.items()],
    }
    return owner.child("v1", "Service", names.service, spec=spec)


def _stateful_set(bus: JetStream, owner: Owner, config: str, revision: str, settings: Settings) -> Manifest:
    names = BusNames(owner.key)
    theirs = bus.model_dump(mode="json", exclude_none=True)
    arguments = ["--config", f"{CONFIG_FOLDER}/nats.conf", "--name", "$(POD_NAME)"]
    if bus.replicas > 1:
        # By name, since the certificate holds no address.
        arguments += ["--client_advertise", f"$(POD_NAME).{names.host}:{CLIENT_PORT}"]
        arguments += ["--cluster_advertise", f"$(POD_NAME).{names.host}:{CLUSTER_PORT}"]
    ours = {
        "image": _image(bus, settings),
        "args": arguments + bus.start_args,
        "env": [{"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "ports": [{"name": name, "containerPort": port} for name, port in _PORTS.items()],
        "volumeMounts": [
            {"name": "config", "mountPath": CONFIG_FOLDER},
            {"name": names.volume, "mountPath": DATA_FOLDER},
        ],
        # Ready means caught up with every stream, which is what makes it safe to restart the next server.
        "readinessProbe": pods.probe("/healthz", "monitor", period=2, failures=5),
        "startupProbe": pods.probe("/", "monitor", period=1, failures=600),
        "livenessProbe": pods.probe("/", "monitor", period=10, failures=6),
    }
    files = [{"key": key, "path": key} for key in ("auth.conf", "ca.crt", "tls.crt", "tls.key")]
    sources = [{"configMap": {"name": config}}, {"secret": {"name": names.server_secret, "items": files}}]
    volumes: list[Manifest] = [{"name": "config", "projected": {"sources": sources}}]
    ids: Manifest = (
        {} if settings.cluster_assigns_user_ids else dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), _UID)
    )
    pod = {
        "containers": [pods.container(ours, theirs.get("containerTemplate", {}), settings.bus_resources, settings)],
        "volumes": volumes if bus.persistence else [*volumes, {"name": names.volume, "emptyDir": {}}],
        "securityContext": ids | {"fsGroupChangePolicy": "OnRootMismatch"},
        "terminationGracePeriodSeconds": 60,
    }
    template = pods.pod_template(owner, pod, theirs, settings, {})
    template["metadata"]["annotations"]["tocsin.dev/revision"] = revision
    spec = {
        "replicas": bus.replicas,
        "serviceName": names.service,
        "podManagementPolicy": "Parallel",
        "selector": {"matchLabels": selector(owner.key)},
        "template": template,
        # Unless retained, the claims belong to the EventBus, so they go with it and outlive a deleted StatefulSet.
        "volumeClaimTemplates": [
            {"metadata": {"name": names.volume, **_claim_ownership(bus, owner)}, "spec": claim}
            for claim in _claims(bus)
        ],
    }
    # Not spec.replicas, which anyone can scale.
    size = {"annotations": {"tocsin.dev/servers": str(bus.replicas)}}
    return owner.child("apps/v1", "StatefulSet", names.stateful_set, size, spec=spec)
