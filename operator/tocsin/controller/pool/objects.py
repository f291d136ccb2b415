"""From one group of a pool's members to its Deployment and disruption budget. Pure."""

from collections.abc import Collection, Sequence

from tocsin.bus.address import BusAddress
from tocsin.controller import pods
from tocsin.controller.names import GROUP, Manifest, Owner, digest
from tocsin.controller.pool.placement import Group
from tocsin.controller.pool.seats import TOKEN, Seat, base_name, config_map_names, mount_of
from tocsin.controller.settings import Settings
from tocsin.controller.workload import objects as workload
from tocsin.core.spec import references
from tocsin.resources.models.sensorpool import SensorPoolSpec
from tocsin.runtime.process.pod_config import MOUNTS

# Annotations of the pods: a digest of their template and bus, and what they have mounted for members.
_REVISION, _MOUNTS = "tocsin.dev/revision", "tocsin.dev/mounts"


def desired(
    spec: SensorPoolSpec,
    pool: Owner,
    group: Group,
    bus: BusAddress,
    seats: Sequence[Seat],
    present: Manifest | None,
    settings: Settings,
) -> list[Manifest]:
    """`present` is the group's Deployment. What no member needs any more stays mounted until the pods next roll."""
    needed = {mount for seat in seats for mount in seat.mounts}
    running = present["spec"]["template"] if present else {"metadata": {}}
    template = _template(spec, pool, group, bus, needed | _mounted(running), settings)
    if revision_of(template) != revision_of(running):
        template = _template(spec, pool, group, bus, needed, settings)
    return workload.rolling(pool, base_name(pool, group), {GROUP: group.label}, spec.replicas, template)


def has_mounts_for(deployment: Manifest, seats: Sequence[Seat]) -> bool:
    mounted = _mounted(deployment["spec"]["template"])
    return all(seat.mounts <= mounted for seat in seats)


def _mounted(template: Manifest) -> set[str]:
    return set(template["metadata"].get("annotations", {}).get(_MOUNTS, "").split())


def revision_of(pod: Manifest) -> str:
    """Of a pod, or a pod template."""
    return str(pod["metadata"].get("annotations", {}).get(_REVISION, ""))


def _template(
    spec: SensorPoolSpec, pool: Owner, group: Group, bus: BusAddress, mounts: Collection[str], settings: Settings
) -> Manifest:
    theirs = spec.template.model_dump(mode="json", exclude_none=True) if spec.template else {}
    theirs["serviceAccountName"] = group.account
    names = config_map_names(pool, group)
    sources = [{"configMap": {"name": name, "optional": name != names[0]}} for name in names]
    volumes = {workload.CONFIG_FOLDER: {"name": workload.CONFIG_VOLUME, "projected": {"sources": sources}}}
    # Only what the bus needs may keep the pod from starting.
    of_bus = [ref for _, ref in references(bus)]
    required = {mount_of(ref) for ref in of_bus if not ref.optional}
    for mount in sorted({*mounts, *map(mount_of, of_bus)} - {TOKEN}):
        volumes[str(MOUNTS / mount)] = _volume(mount, optional=mount not in required)
    arguments = ["pool", workload.CONFIG_FOLDER, "--namespace", pool.key.namespace, *workload.LISTEN]
    pod = workload.pod_spec(pool, arguments, volumes, [], theirs, settings)
    if TOKEN in mounts:
        pod["automountServiceAccountToken"] = True
    template = pods.pod_template(pool, pod, theirs, settings, {GROUP: group.label})
    revision = digest([template, bus.model_dump(mode="json")])
    template["metadata"]["annotations"] |= {_REVISION: revision, _MOUNTS: " ".join(sorted(mounts))}
    return template


def _volume(mount: str, *, optional: bool) -> Manifest:
    """The whole object, so that a member may come to need another of its keys without a restart."""
    folder, _, name = mount.partition("/")
    kind, field = ("secret", "secretName") if folder == "secrets" else ("configMap", "name")
    return {"name": f"tocsin-{digest(mount)}", kind: {field: name, "optional": optional}}
