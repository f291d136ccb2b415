"""What `tocsin run` runs of a set of manifests, at its start and after each edit."""

import asyncio
from dataclasses import dataclass, field, replace
from functools import partial

import structlog

from tocsin.core.errors import TocsinError
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import KeyRef, format_path
from tocsin.resources.loading.manifests import Manifests
from tocsin.resources.loading.watching import WatchedManifests
from tocsin.resources.models.eventsource import EventSource
from tocsin.resources.models.sensor import Sensor
from tocsin.runtime.process.process import Process
from tocsin.runtime.process.supervisor import Member
from tocsin.sources.registry import port_clashes

log = structlog.get_logger()

_WATCH_SECONDS = 0.25


Chosen = list[tuple[EventSource | Sensor, Identity]]


def choose(manifests: Manifests, partition: int | None) -> Chosen:
    sources = [source for source in manifests.sources if not source.spec.suspend]
    entries = (((s.metadata.name, kind, name), entry) for s in sources for kind, name, entry in s.spec.entries())
    for clash in port_clashes(entries):
        raise TocsinError(f"EventSource {format_path(clash.path)}: {clash.message}")
    chosen: Chosen = [(source, _local(source)) for source in sources]
    for sensor in manifests.sensors:
        numbers = [] if sensor.spec.suspend else range(sensor.spec.partitions)
        chosen += [(sensor, replace(_local(sensor), partition=n)) for n in numbers if partition in (None, n)]
    if partition and all(partition >= sensor.spec.partitions for sensor in manifests.sensors):
        raise TocsinError(f"no Sensor has a partition {partition}: they are numbered from 0 to spec.partitions - 1")
    return chosen


def suspended(manifests: Manifests) -> Chosen:
    sensors = (sensor for sensor in manifests.sensors if sensor.spec.suspend)
    return [(each, replace(_local(each), partition=n)) for each in sensors for n in range(each.spec.partitions)]


def _local(resource: EventSource | Sensor) -> Identity:
    """A manifest saved from a cluster must not take over the journal of the resource that runs there."""
    given = resource.identity()
    return Identity(given.kind, given.name, given.namespace)


@dataclass(slots=True)
class Latest:
    """The manifests as last loaded, so that an edited Secret or ConfigMap reaches those that already run."""

    manifests: Manifests
    _secrets: dict[str, Secrets] = field(default_factory=dict)

    def update(self, manifests: Manifests) -> None:
        self.manifests, self._secrets = manifests, {}

    def secrets_in(self, namespace: str) -> Secrets:
        return self._secrets.get(namespace) or self._secrets.setdefault(namespace, self.manifests.secrets_in(namespace))

    def members(self, chosen: Chosen) -> list[Member]:
        return [Member(resource, identity, _LatestSecrets(self, identity.namespace)) for resource, identity in chosen]


@dataclass(frozen=True, slots=True)
class _LatestSecrets:
    latest: Latest
    namespace: str

    def read(self, ref: KeyRef) -> str:
        return self.latest.secrets_in(self.namespace).read(ref)


async def apply_edits(
    watched: WatchedManifests, applied: object, latest: Latest, process: Process, partition: int | None
) -> None:
    seen = applied
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        try:
            before, seen = seen, await asyncio.to_thread(watched.stamps)
            # An editor may empty a file before it writes it, so a change must hold still for one look.
            if seen != before or seen == applied:
                continue
            manifests, refused, problems = await asyncio.to_thread(watched.load, partial(choose, partition=partition))
        except OSError as error:
            log.warning("cannot look for edits, so all goes on as it was", cause=error.strerror)
            continue
        applied = seen
        for file, fault in refused:
            log.error("an edited file has a fault, so its last good version goes on", file=file, problem=fault)
        for problem in problems:
            if problem.warning:
                log.warning("an edited file has a warning", problem=str(problem))
            else:
                log.error("a deleted file has left a fault", problem=str(problem))
        try:
            chosen = choose(manifests, partition)
        except TocsinError as error:
            log.error("an edit cannot be applied, so all goes on as it was", problem=str(error))
            continue
        latest.update(manifests)
        process.members.apply(latest.members(chosen))
        process.suspended.apply(latest.members(suspended(manifests)))
        log.info("read the edited files", sensors=len(manifests.sensors), sources=len(manifests.sources))
