"""Everything in the process, in brief, for the page's list. It includes the members of a pool that cannot run."""

from collections.abc import AsyncGenerator

from tocsin.console.asking import Ask
from tocsin.console.protocol import Line
from tocsin.core.drops import SENSOR_FAULTS, SOURCE_FAULTS
from tocsin.core.status import ResourceStatus
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.process.pool_process import PoolProcess


async def roster(ask: Ask) -> AsyncGenerator[list[Line]]:
    """A line for each partition."""
    specs = {(runner.identity.namespace, runner.identity.name): runner.spec for runner in ask.process.sensors}
    is_pooled = isinstance(ask.process, PoolProcess)
    async for part in ask.slices(ask.process.status().resources, 200):
        yield [
            _brief(status)
            | (_of_sensor(status, specs.get((status.namespace, status.name))) if status.kind == "Sensor" else {})
            | ({"poolPod": ask.process.holder.partition("/")[0]} if is_pooled else {})
            for status in part
        ]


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
