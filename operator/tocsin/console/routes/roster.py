"""Everything in the process, in brief, for the page's list. It includes the members of a pool that cannot run."""

from collections.abc import AsyncGenerator
from weakref import WeakKeyDictionary

from tocsin.console.asking import Ask
from tocsin.console.protocol import Line
from tocsin.console.routes.graph import edition, local_entries, published_here
from tocsin.console.spelling import misspelling
from tocsin.core.drops import SENSOR_FAULTS, SOURCE_FAULTS
from tocsin.core.status import ResourceStatus
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.process.pool_process import PoolProcess
from tocsin.runtime.process.process import Process

_unheard_in: WeakKeyDictionary[Process, tuple[str, dict[tuple[str, str, str], list[str]]]] = WeakKeyDictionary()


async def roster(ask: Ask) -> AsyncGenerator[list[Line]]:
    """A line for each partition."""
    specs = {(runner.identity.namespace, runner.identity.name): runner.spec for runner in ask.process.sensors}
    unheard = await _unheard(ask)
    is_pooled = isinstance(ask.process, PoolProcess)
    async for part in ask.slices((await ask.process.status_in_turns()).resources, 200):
        yield [
            _brief(status)
            | (_of_sensor(status, specs.get((status.namespace, status.name))) if status.kind == "Sensor" else {})
            | {"sourceFaults": unheard.get((status.kind, status.namespace, status.name), [])}
            | ({"poolPod": ask.process.holder.partition("/")[0]} if is_pooled else {})
            for status in part
        ]


async def _unheard(ask: Ask) -> dict[tuple[str, str, str], list[str]]:
    """By Sensor, what it waits for in vain because of a wrong name. That is worked out once for each edition."""
    now = edition(ask.process)
    if (known := _unheard_in.get(ask.process)) and known[0] == now:
        return known[1]
    found = {}
    by_namespace: dict[str, dict[str, SensorSpec]] = {}
    for runner in ask.process.sensors:
        by_namespace.setdefault(runner.identity.namespace, {})[runner.identity.name] = runner.spec
    for namespace, sensors in by_namespace.items():
        published = published_here(local_entries(ask.process, namespace), sensors)
        async for names in ask.slices(list(sensors), 20):
            for name in names:
                subjects = {(each.event_source_name, each.event_name) for each in sensors[name].dependencies}
                found["Sensor", namespace, name] = sorted(
                    filter(None, (misspelling(each, published) for each in subjects))
                )
    _unheard_in[ask.process] = now, found
    return found


def _brief(status: ResourceStatus) -> Line:
    at_source = (drop for entry in status.entries for drop in entry.dropped.items())
    faults = sum(count for reason, count in status.dropped.items() if reason in SENSOR_FAULTS)
    return {
        "resource": f"{status.kind.lower()}/{status.name}",
        "namespace": status.namespace,
        "partition": status.partition,
        "status": status,
        "faults": faults + sum(count for reason, count in at_source if reason in SOURCE_FAULTS),
    }


def _of_sensor(status: ResourceStatus, spec: SensorSpec | None) -> Line:
    if spec is None:
        return {}
    return {
        "partitions": spec.partitions,
        "reads": sorted({f"{each.event_source_name}/{each.event_name}" for each in spec.dependencies}),
        "publishes": sorted(f"{status.name}/{event}" for event in spec.published()),
    }
