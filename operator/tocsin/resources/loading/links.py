"""Checks how the Sensors and EventSources of one namespace feed each other."""

from collections import deque
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from tocsin.core.spec import Fault, FieldPath
from tocsin.core.wildcards import has_wildcard, name_matches
from tocsin.engine.admission.partitions import BY_PARTITION_KEY
from tocsin.resources.loading.data_paths import unmatchable_paths, unmatchable_result_paths
from tocsin.resources.messages import suggestion
from tocsin.resources.models.base import ARGO_API_VERSION, Resource
from tocsin.resources.models.eventsource import EventSource
from tocsin.resources.models.sensor import Sensor

# In each message about something that may well be in the cluster.
ABSENT = "among the manifests"
UNSEEN_BY_OTHERS = "goes to subjects that neither Argo Events nor Tocsin 0.1.0 reads"


class _Event(NamedTuple):
    bus: str
    source: str
    name: str


class Links:
    def __init__(self, sources: Mapping[str, Resource | None], sensors: Mapping[str, Resource | None]) -> None:
        """By name. A resource with faults is None: it is at hand, but cannot be looked into."""
        self._faulty = {name for name, found in chain(sources.items(), sensors.items()) if found is None}
        self._sources = {name: found for name, found in sources.items() if isinstance(found, EventSource)}
        self._sensors = {name: found for name, found in sensors.items() if isinstance(found, Sensor)}
        self._entries = {
            name: {event: (kind, entry) for kind, event, entry in source.spec.entries()}
            for name, source in self._sources.items()
        }
        self._told_cycles: set[frozenset[_Event]] = set()

    def faults(self, sensor: Sensor) -> Iterator[Fault]:
        for index, dependency in enumerate(sensor.spec.dependencies):
            name, event = subject = dependency.event_source_name, dependency.event_name
            check = self._check_wildcard if has_wildcard(subject) else self._check_exact
            if not any(name_matches(name, faulty) for faulty in self._faulty):
                yield from check(sensor, index, name, event)
            yield from self._check_partition_key(sensor, index, name, event)
            yield from self._cycles(sensor, index, _Event(sensor.spec.bus_name, name, event))
        yield from self._clashes(sensor)

    def cycles(self, sensor: Sensor) -> Iterator[Fault]:
        """Those alone of its faults, for a caller that has no EventSources at hand."""
        for index, each in enumerate(sensor.spec.dependencies):
            yield from self._cycles(
                sensor, index, _Event(sensor.spec.bus_name, each.event_source_name, each.event_name)
            )

    def _check_exact(self, sensor: Sensor, index: int, name: str, event: str) -> Iterator[Fault]:
        source, maker = self._sources.get(name), self._sensors.get(name)
        entries = self._entries.get(name, {})
        made = maker.spec.published() if maker else set()
        if maker and event in made:
            if kind := _kind_of_result(maker, event):
                yield from unmatchable_result_paths(sensor, index, kind)
            yield from _other_bus(sensor, index, maker)
        elif source:
            if event in entries:
                yield from unmatchable_paths(sensor, index, *entries[event])
            else:
                hint = suggestion(event, [*entries, *made])
                yield _warning(index, "eventName", f"EventSource {name} has no event {event}{hint}")
            yield from _other_bus(sensor, index, source)
        elif made:
            # The EventSource of that name may be in the cluster only.
            message = f"EventSource {name} is not {ABSENT}, and Sensor {name} publishes no event {event}"
            yield _warning(index, "eventName", message + suggestion(event, made))
        else:
            hint = f", and Sensor {name} has no emit or result" if maker and maker is not sensor else ""
            message = f"EventSource {name} is not {ABSENT}{hint or suggestion(name, self._publishers)}"
            yield _warning(index, "eventSourceName", message)

    def _check_wildcard(self, sensor: Sensor, index: int, name: str, event: str) -> Iterator[Fault]:
        sources = [source for other, source in self._sources.items() if name_matches(name, other)]
        matched = [
            (source, kind, entry)
            for source in sources
            for kind, found, entry in source.spec.entries()
            if name_matches(event, found)
        ]
        if read := [each for each in matched if each[0].spec.bus_name == sensor.spec.bus_name]:
            # A path is wrong only if it is wrong for all of them.
            first, *others = (list(unmatchable_paths(sensor, index, kind, entry)) for _, kind, entry in read)
            wrong = [{fault.path for fault in faults} for faults in others]
            yield from (fault for fault in first if all(fault.path in paths for paths in wrong))
        elif matched:
            yield from _other_bus(sensor, index, matched[0][0])
        else:
            made = [
                f"{other}/{found}"
                for other, maker in self._sensors.items()
                for found in sorted(maker.spec.published())
                if name_matches(name, other) and name_matches(event, found)
            ]
            hint = f": no wildcard matches what a Sensor makes, so name {made[0]} in full" if made else ""
            message = f"{name}/{event} matches no event of an EventSource {ABSENT}{hint}"
            yield _warning(index, "eventName" if sources else "eventSourceName", message)

    def _check_partition_key(self, sensor: Sensor, index: int, name: str, event: str) -> Iterator[Fault]:
        found = self._entries.get(name, {}).get(event)
        keys = [found[1].partition_key] if found else []
        if (maker := self._sensors.get(name)) and event in maker.spec.published():
            keys += maker.spec.partition_keys_of(event)
        if any(keys) and sensor.api_version == ARGO_API_VERSION:
            message = f"{name}/{event} has a partitionKey, and so {UNSEEN_BY_OTHERS}: have Tocsin run this Sensor"
            yield _warning(index, "eventName", message)
        if not all(keys) and BY_PARTITION_KEY in (sensor.spec.dependencies[index].key or ""):
            yield _warning(index, "key", f"{name}/{event} is published with no partitionKey: give it one")

    def _clashes(self, sensor: Sensor) -> Iterator[Fault]:
        name = sensor.metadata.name
        if (source := self._sources.get(name)) and source.spec.bus_name == sensor.spec.bus_name:
            taken = {event for _, event, _ in source.spec.entries()}
            for path, event in _publications(sensor):
                if event in taken:
                    yield Fault(path, f"EventSource {name} publishes {name}/{event} too: rename one of the two events")

    @cached_property
    def _publishers(self) -> set[str]:
        return {*self._sources, *(name for name, found in self._sensors.items() if found.spec.published())}

    @cached_property
    def _leads_to(self) -> dict[_Event, list[_Event]]:
        found: dict[_Event, list[_Event]] = {}
        for name, sensor in self._sensors.items():
            bus = sensor.spec.bus_name
            for dependency in sensor.spec.dependencies:
                made = found.setdefault(_Event(bus, dependency.event_source_name, dependency.event_name), [])
                made += [_Event(bus, name, event) for event in _made_from(sensor, dependency.name)]
        return found

    def _cycles(self, sensor: Sensor, index: int, read: _Event) -> Iterator[Fault]:
        """The shortest way from what this dependency leads to, back to what it reads."""
        if read.source not in self._sensors:
            return
        made = _made_from(sensor, sensor.spec.dependencies[index].name)
        ways: deque[tuple[_Event, ...]] = deque((read, _Event(read.bus, sensor.metadata.name, event)) for event in made)
        seen: set[_Event] = set()
        while ways and ways[0][-1] != read:
            way = ways.popleft()
            if way[-1] not in seen:
                seen.add(way[-1])
                ways += ((*way, following) for following in self._leads_to.get(way[-1], ()))
        if ways and frozenset(ways[0]) not in self._told_cycles:
            self._told_cycles.add(frozenset(ways[0]))
            shown = " -> ".join(f"{event.source}/{event.name}" for event in ways[0])
            end = f"unless a filter or rule ends it, a firing fails at limits.hops ({sensor.spec.limits.hops})"
            yield _warning(index, "eventName", f"is part of a cycle, {shown}: {end}")


def _made_from(sensor: Sensor, dependency: str) -> list[str]:
    """The events that a dependency's event can make the Sensor publish."""
    plan = sensor.spec.plan
    reached = {plan.named[dependency].id}
    for node in plan.nodes.values():
        if not reached.isdisjoint(node.inputs):
            reached.add(node.id)
    triggers = (
        trigger for trigger, node in zip(sensor.spec.triggers, plan.triggers, strict=True) if node.id in reached
    )
    return [event for trigger in triggers for _, event in trigger.publications()]


def _publications(sensor: Sensor) -> Iterator[tuple[FieldPath, str]]:
    for index, trigger in enumerate(sensor.spec.triggers):
        yield from ((("spec", "triggers", index, *path), event) for path, event in trigger.publications())


def _kind_of_result(maker: Sensor, event: str) -> str:
    """The type of the triggers whose result this event is, if it is nothing else."""
    kinds = {
        trigger.template.kind if path[0] == "result" else ""
        for trigger in maker.spec.triggers
        for path, name in trigger.publications()
        if name == event
    }
    return kinds.pop() if len(kinds) == 1 else ""


def _other_bus(sensor: Sensor, index: int, publisher: EventSource | Sensor) -> Iterator[Fault]:
    if (bus := publisher.spec.bus_name) != sensor.spec.bus_name:
        message = f"{publisher.metadata.name} publishes on EventBus {bus}, which this Sensor does not read"
        yield _warning(index, "eventSourceName", message)


def _warning(index: int, field: str, message: str) -> Fault:
    return Fault(("spec", "dependencies", index, field), message, warning=True)
