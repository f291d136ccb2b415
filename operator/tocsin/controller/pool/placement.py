"""Whether a Sensor runs in a pool or in pods of its own, and why. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import ValidationError

from tocsin.controller.names import GROUP, Manifest, Owner, digest
from tocsin.core.status import ResourceStatus
from tocsin.resources.models.sensorpool import LabelSelector
from tocsin.runtime.process.pod_config import CRASHES_POOL


class Group(NamedTuple):
    """What the members in one of a pool's Deployments have in common."""

    bus: str
    account: str

    @property
    def label(self) -> str:
        return digest(self)[:8]


@dataclass(frozen=True, slots=True)
class Placement:
    message: str
    # Both are None for pods of its own.
    pool: Owner | None = None
    group: Group | None = None
    # The generation that was put out of its pool for crashing it.
    crashed: int | None = None

    def as_status(self) -> Manifest:
        if not (self.pool and self.group):
            return {"message": self.message} | ({"crashedGeneration": self.crashed} if self.crashed else {})
        pods = f"sensorpool-name={self.pool.key.name},{GROUP}={self.group.label}"
        return {"pool": self.pool.key.name, "podSelector": pods, "message": self.message}


def place(sensor: Manifest, pools: Sequence[Manifest], reports: Iterable[ResourceStatus] = ()) -> Placement | None:
    """None if no pool selects it. From the documents as the CRDs let them through, since none need be valid."""
    selecting = sorted((pool for pool in pools if _selects(pool, sensor)), key=_age)
    if not selecting:
        return None
    pool, spec = selecting[0], sensor.get("spec") or {}
    name = pool["metadata"]["name"]
    if own := ", ".join(_settings_for_own_pods(spec)):
        return Placement(f"SensorPool {name} selects it, but it keeps pods of its own because it sets {own}")
    if (generation := sensor["metadata"].get("generation", 1)) in _crashed_generations(sensor, reports):
        message = f"it crashed the pods of SensorPool {name} again and again, so it has its own until its next edit"
        return Placement(message, crashed=generation)
    message = f"it runs in SensorPool {name}, " + (
        f"the oldest of the {len(selecting)} that select it" if selecting[1:] else "which selects it"
    )
    group = Group(spec.get("eventBusName") or "default", _account(spec) or _account(pool["spec"]))
    return Placement(message, Owner.of(pool), group)


def _crashed_generations(sensor: Manifest, reports: Iterable[ResourceStatus]) -> set[int | None]:
    """A pool's pod tells of it only while the Sensor is its member. After that the status remembers."""
    told = {each.generation for each in reports if each.problem and each.problem.reason == CRASHES_POOL}
    return {*told, (sensor.get("status") or {}).get("placement", {}).get("crashedGeneration")}


def _selects(pool: Manifest, sensor: Manifest) -> bool:
    try:
        selector = LabelSelector.model_validate(pool["spec"].get("selector") or {})
    except ValidationError:
        return False
    return "deletionTimestamp" not in pool["metadata"] and selector.matches(sensor["metadata"].get("labels") or {})


def _age(pool: Manifest) -> tuple[str, str]:
    return pool["metadata"]["creationTimestamp"], pool["metadata"]["name"]


def _account(spec: Manifest) -> str:
    return str((spec.get("template") or {}).get("serviceAccountName") or "")


def _settings_for_own_pods(spec: Manifest) -> Iterator[str]:
    if spec.get("partitions", 1) > 1:
        yield "partitions"
    template = spec.get("template") or {}
    for name, value in sorted(template.items()):
        if value and name not in ("serviceAccountName", "container"):
            yield f"template.{name}"
    for name, value in sorted((template.get("container") or {}).items()):
        if value and name != "resources":
            yield f"template.container.{name}"
