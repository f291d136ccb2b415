"""A member's place in a pool, and the ConfigMaps that hold the members' specs. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pydantic import ValidationError

from tocsin.controller.names import GROUP, Key, Manifest, Owner
from tocsin.controller.pool.placement import Group
from tocsin.controller.workload.objects import document_for_pod, needs_kubernetes
from tocsin.core.spec import KeyRef, SecretRef, references
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.process.pod_config import MEMBER_SUFFIX, POOL_BUS_FILE, PoolMember

# A pod mounts this many from its start, whether they exist or not, so that a pool grows without a restart.
CONFIG_MAPS = 16
# The API server allows 1 MiB.
CONFIG_MAP_BYTES = 900 * 1024
# Among a seat's mounts: the ServiceAccount's token.
TOKEN = "token"

_BUS, _ACCOUNT = "tocsin.dev/event-bus", "tocsin.dev/service-account"


@dataclass(frozen=True, slots=True)
class Seat:
    pool: Owner
    group: Group
    sensor: Owner
    generation: int
    # Its PoolMember, as JSON.
    text: str
    mounts: frozenset[str]
    # Whether the Secrets and ConfigMaps that it needs are known to exist.
    has_references: bool = False

    @property
    def file(self) -> str:
        return self.sensor.key.name + MEMBER_SUFFIX

    @property
    def size(self) -> int:
        return len(self.file) + len(self.text.encode())


def mount_of(ref: KeyRef) -> str:
    """The folder, under MOUNTS, of its Secret or ConfigMap."""
    return f"{'secrets' if isinstance(ref, SecretRef) else 'config'}/{ref.name}"


def seat_for(sensor: Sensor, owner: Owner, pool: Owner, group: Group, has_references: bool) -> Seat:
    mounts = {mount_of(ref) for _, ref in references(sensor.spec)} | ({TOKEN} if needs_kubernetes(sensor) else set())
    text = PoolMember(resource=document_for_pod(sensor), mounts=sorted(mounts)).model_dump_json()
    return Seat(pool, group, owner, sensor.metadata.generation, text, frozenset(mounts), has_references)


def stored_seats(pool: Owner, config_maps: Iterable[Manifest]) -> Iterator[Seat]:
    """What an earlier operator wrote. An entry that was spoiled by hand is passed over."""
    for config_map in config_maps:
        annotations = config_map["metadata"].get("annotations", {})
        group = Group(annotations.get(_BUS, "default"), annotations.get(_ACCOUNT, ""))
        for text in (config_map.get("data") or {}).values():
            with suppress(ValidationError, KeyError, TypeError):
                member = PoolMember.model_validate_json(text)
                metadata = member.resource["metadata"]
                sensor = Owner(Key("Sensor", pool.key.namespace, metadata["name"]), metadata["uid"])
                yield Seat(pool, group, sensor, metadata["generation"], text, frozenset(member.mounts))


def base_name(pool: Owner, group: Group) -> str:
    return f"{pool.key.name}-pool-{group.label}"


def config_map_names(pool: Owner, group: Group) -> list[str]:
    return [f"{base_name(pool, group)}-{number}" for number in range(CONFIG_MAPS)]


def stored_bus(config_maps: Iterable[Manifest]) -> str:
    return next(filter(None, (each.get("data", {}).get(POOL_BUS_FILE) for each in config_maps)), "")


def pack(
    pool: Owner, group: Group, bus: str, seats: Sequence[Seat], present: Iterable[Manifest]
) -> tuple[list[Manifest], list[Seat]]:
    """The group's ConfigMaps, and the seats that fit in none.

    A member stays in the ConfigMap where it is, since one that moved could be missing from the pod for a moment.
    """
    contents: dict[str, dict[str, str]] = {name: {} for name in config_map_names(pool, group)}
    room = dict.fromkeys(contents, CONFIG_MAP_BYTES)
    next(iter(contents.values()))[POOL_BUS_FILE] = bus
    stored = {
        file: (name, text)
        for each in present
        if (name := each["metadata"]["name"]) in contents
        for file, text in each.get("data", {}).items()
    }

    def precedence(seat: Seat) -> tuple[bool, bool, str]:
        return seat.file not in stored, stored.get(seat.file, ("", ""))[1] != seat.text, seat.file

    left_out = []
    for seat in sorted(seats, key=precedence):
        choices, size = [*stored.get(seat.file, ())[:1], *contents], seat.size
        if home := next((name for name in choices if room[name] >= size), None):
            contents[home][seat.file] = seat.text
            room[home] -= size
        else:
            left_out.append(seat)
    extra = {"labels": {GROUP: group.label}, "annotations": {_BUS: group.bus, _ACCOUNT: group.account}}
    return [pool.child("v1", "ConfigMap", name, extra, data=data) for name, data in contents.items() if data], left_out
