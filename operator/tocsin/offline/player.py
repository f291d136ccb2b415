"""Runs Sensors' engines on a virtual clock."""

import heapq
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import msgspec

from tocsin.core.drops import SENSOR_FAULTS
from tocsin.core.errors import MissingReference, TocsinError
from tocsin.core.event import Event, Firing, Json
from tocsin.core.interfaces import Secrets
from tocsin.core.note import Note
from tocsin.core.spec import ConfigMapRef, KeyRef
from tocsin.core.times import Micros, format_time
from tocsin.engine.engine import Engine
from tocsin.resources.loading.manifests import Manifests
from tocsin.resources.models.sensor import Sensor
from tocsin.triggers.framework.base import TriggerContext
from tocsin.triggers.framework.performer import Performer


@dataclass(frozen=True)
class Fired:
    sensor: str
    firing: Firing
    performer: Performer

    @property
    def time(self) -> Micros:
        return self.firing.time

    @cached_property
    def record(self) -> dict[str, Json]:
        """One line of `replay --output jsonl`."""
        firing, preview = self.firing, self.performer.preview(self.firing)
        return {
            "time": format_time(firing.time),
            "sensor": self.sensor,
            "trigger": firing.trigger,
            "key": firing.key,
            "id": firing.id,
            "events": {name: {"id": event.id, "data": event.data} for name, event in firing.events.items()},
            "template": preview.template,
            "payload": preview.payload,
            "resource": preview.resource,
        } | ({"error": preview.error} if preview.error else {})


@dataclass(frozen=True, slots=True)
class Noted:
    sensor: str
    note: Note

    @property
    def time(self) -> Micros:
        return self.note.time


Outcome = Fired | Noted


@dataclass(frozen=True, slots=True)
class _ConfigMapsOnly:
    """What is printed must never hold a Secret, so none can be read."""

    stored: Secrets

    def read(self, ref: KeyRef) -> str:
        if not isinstance(ref, ConfigMapRef):
            raise MissingReference(f"Secret {ref.name} is not read offline")
        return self.stored.read(ref)


class _Running:
    """One Sensor. Its partitions would share out the keys and decide the same, so one engine takes them all."""

    def __init__(self, sensor: Sensor, secrets: Secrets, started: Micros, explain: bool, restartable: bool) -> None:
        self.name, self._sensor, self._started, self._explain = sensor.metadata.name, sensor, started, explain
        context = TriggerContext(sensor.identity(), _ConfigMapsOnly(secrets))
        self._performers = {
            trigger.template.name: Performer(trigger.template, trigger.parameters, trigger.policy, context)
            for trigger in sensor.spec.triggers
        }
        self._journal: dict[str, bytes] | None = {} if restartable else None
        try:
            self._tables = {ref: secrets.read(ref) for ref in sensor.spec.table_refs()}
            self.engine = self._new_engine()
        except TocsinError as error:
            raise TocsinError(f"Sensor {self.name}: {error}") from None

    def _new_engine(self) -> Engine:
        return Engine(
            self._sensor.spec,
            self._sensor.identity(),
            started=self._started,
            tables=self._tables,
            durable=self._journal is not None and self._sensor.spec.state.persistence == "journal",
            history=sys.maxsize,
        )

    def advance(self, now: Micros) -> Iterator[Outcome]:
        done = False
        while not done:
            done = self.engine.advance(now)
            yield from self.take()

    def finish(self, until: Micros | None) -> Iterator[Outcome]:
        for _ in self.engine.finish(until):
            yield from self.take()
        yield from self.take()

    def restart(self) -> None:
        assert self._journal is not None, "only a restartable run keeps a journal"
        now, self.engine = self.engine.now, self._new_engine()
        for _ in self.engine.restore(dict(self._journal), now):
            pass

    def take(self) -> list[Outcome]:
        engine = self.engine
        changes = engine.take_changes()
        if self._journal is not None:
            for name, value in changes.items():
                if value is None:
                    self._journal.pop(name, None)
                else:
                    self._journal[name] = msgspec.json.encode(value)
        outcomes: list[Outcome] = [
            Noted(self.name, note) for note in engine.notes if self._explain or note.reason in SENSOR_FAULTS
        ]
        engine.notes.clear()
        if engine.firings:
            outcomes += (Fired(self.name, firing, self._performers[firing.trigger]) for firing in engine.take_firings())
        return outcomes


class Player:
    """All the Sensors of a set of manifests. Each method's outcomes must be read to the end.

    Without `explain`, the only notes are of surprising drops, and of events that nothing reads.
    """

    def __init__(
        self, manifests: Manifests, started: Micros, *, explain: bool = False, restartable: bool = False
    ) -> None:
        self.now, self._explain = started, explain
        self._sensors = [
            _Running(sensor, manifests.secrets_in(sensor.identity().namespace), started, explain, restartable)
            for sensor in manifests.sensors
        ]
        self._readers: dict[tuple[str, str], list[_Running]] = {}
        for running in self._sensors:
            for subject in running.engine.subjects:
                self._readers.setdefault(subject, []).append(running)
        self.unread = 0

    def feed(self, event: Event, arrival: Micros) -> Iterator[Outcome]:
        self.now = arrival = max(arrival, self.now)
        if due := [running for running in self._sensors if running.engine.next_due <= arrival]:
            yield from _in_order(running.advance(arrival) for running in due)
        readers = self._readers.get((event.source, event.subject), ())
        for running in readers:
            running.engine.feed(event, arrival)
            yield from running.take()
        if not readers:
            self.unread += 1
            node = f"source/{event.source}/{event.subject}"
            yield Noted("", Note(arrival, node, "dropped", "", event, "unread", "no dependency reads it"))

    def restart(self, at: Micros) -> Iterator[Outcome]:
        """Each engine is replaced by one that has only what a journal would have kept."""
        self.now = max(at, self.now)
        yield from _in_order(running.advance(self.now) for running in self._sensors)
        for running in self._sensors:
            running.restart()

    def finish(self, until: Micros | None) -> Iterator[Outcome]:
        yield from _in_order(running.advance(self.now) for running in self._sensors)
        yield from _in_order(running.finish(until) for running in self._sensors)

    def drops(self) -> Counter[str]:
        """By reason, since the last restart."""
        total = Counter({"unread": self.unread})
        for running in self._sensors:
            for counts in running.engine.counts().values():
                total.update(counts.dropped)
        return +total

    def skips(self) -> Counter[str]:
        """The values that were left out of events, by reason."""
        nodes = (counts for running in self._sensors for counts in running.engine.counts().values())
        return sum((Counter(counts.skipped) for counts in nodes), Counter())


def _in_order(streams: Iterable[Iterator[Outcome]]) -> Iterable[Outcome]:
    return heapq.merge(*streams, key=lambda outcome: outcome.time)


def event_type(manifests: Manifests, source: str, name: str) -> str:
    """The type that such an event has when it is live, as far as the manifests say."""
    sources = (resource for resource in manifests.sources if resource.metadata.name == source)
    return next((kind for found in sources for kind, entry, _ in found.spec.entries() if entry == name), "webhook")
