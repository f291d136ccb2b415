"""What going from one set of manifests to another would cost in stored state."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from tocsin.core.times import format_duration
from tocsin.engine.state.edits import discarded_by
from tocsin.resources.loading.links import UNSEEN_BY_OTHERS
from tocsin.resources.loading.manifests import Manifests
from tocsin.resources.models.eventsource import EventSource
from tocsin.resources.models.sensor import Sensor

Stateful = TypeVar("Stateful", Sensor, EventSource)


def costs(old: Manifests, new: Manifests) -> Iterator[str]:
    for sensor in old.sensors:
        heir = _heir(sensor, new.sensors)
        found = _of_sensor(sensor, heir) if heir else [_of_removal(sensor)]
        yield from (f"Sensor {sensor.metadata.name}: {cost}" for cost in found)
    for source in old.sources:
        if single := {name for _, name, entry in source.spec.entries() if entry.runs_singly}:
            successor = _heir(source, new.sources)
            found = _of_source(single, source, successor) if successor else [_of_removal(source)]
            yield from (f"EventSource {source.metadata.name}: {cost}" for cost in found)
    for subject in sorted(_keyed(new, True) & _keyed(old, False)):
        yield f"{'/'.join(subject[1:])} gains a partitionKey, and so {UNSEEN_BY_OTHERS}: move such Sensors first"
    remaining = {(bus.identity().namespace, bus.metadata.name) for bus in new.buses}
    for bus in old.buses:
        managed = bus.spec.managed
        is_gone = (bus.identity().namespace, bus.metadata.name) not in remaining
        if managed and is_gone and not (managed.persistence and managed.persistence.retain):
            yield f"EventBus {bus.metadata.name}: it is removed, and with it every event and all state that it holds"


def _keyed(manifests: Manifests, has_key: bool) -> set[tuple[str, str, str]]:
    """The namespace, publisher and name of the events that have a partitionKey, or of those that have none."""
    events = [
        (source, name, entry.partition_key) for source in manifests.sources for _, name, entry in source.spec.entries()
    ]
    made = [
        (sensor, name, key)
        for sensor in manifests.sensors
        for name in sensor.spec.published()
        for key in sensor.spec.partition_keys_of(name)
    ]
    return {
        (owner.identity().namespace, owner.metadata.name, name)
        for owner, name, key in (*events, *made)
        if bool(key) == has_key
    }


def _heir(old: Stateful, candidates: Sequence[Stateful]) -> Stateful | None:
    beside = [each for each in candidates if each.identity().namespace == old.identity().namespace]
    by_id = [each for each in beside if old.spec.state.id and each.spec.state.id == old.spec.state.id]
    return next(iter(by_id + [each for each in beside if each.metadata.name == old.metadata.name]), None)


def _of_removal(old: Sensor | EventSource) -> str:
    if state_id := old.spec.state.id:
        kept = format_duration(old.spec.state.retain)
        return f"it is removed, and nothing takes over state.id {state_id}, which a managed bus keeps for {kept}"
    return "it is removed, with its state: to rename it, first give it a state.id"


def _of_sensor(old: Sensor, new: Sensor) -> Iterator[str]:
    if old.spec.bus_name != new.spec.bus_name:
        yield f"its state stays on the bus {old.spec.bus_name}: move it with tocsin backup and restore"
    elif old.spec.state.persistence == "journal" and new.spec.state.persistence == "memory":
        yield "its held events, rule state and timers are discarded, since persistence becomes memory"
    else:
        yield from discarded_by(old.spec.plan, new.spec.plan)


def _of_source(single: set[str], old: EventSource, new: EventSource) -> Iterator[str]:
    if old.spec.bus_name != new.spec.bus_name:
        yield f"its saved positions stay on the bus {old.spec.bus_name}: move them with tocsin backup and restore"
        return
    for name in sorted(single - {name for _, name, _ in new.spec.entries()}):
        yield f"the saved position of its event {name} is discarded"
