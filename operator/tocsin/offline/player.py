"""Runs Sensors' engines on a virtual clock."""

import heapq
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

import msgspec

from tocsin.core.drops import SENSOR_FAULTS
from tocsin.core.errors import MissingReference, TocsinError
from tocsin.core.event import SENSOR_MADE, Event
from tocsin.core.interfaces import Secrets
from tocsin.core.note import Note
from tocsin.core.spec import ConfigMapRef, KeyRef
from tocsin.core.times import Micros
from tocsin.core.wildcards import takes
from tocsin.engine.admission.partitions import give_partition_key
from tocsin.engine.engine import NEVER, Engine, NodeCounts
from tocsin.offline.deliveries import Deliveries, Script
from tocsin.offline.outcomes import Fired, Noted, Outcome
from tocsin.resources.loading.manifests import Manifests
from tocsin.resources.models.sensor import Sensor
from tocsin.triggers.framework.base import TriggerContext
from tocsin.triggers.framework.performer import Performer

# With no journal, the changes of state are taken only so that they do not pile up.
_CHANGES_EVERY = 1000


@dataclass(frozen=True, slots=True)
class _ConfigMapsOnly:
    """What is printed must never hold a Secret, so none can be read."""

    stored: Secrets

    def read(self, ref: KeyRef) -> str:
        if not isinstance(ref, ConfigMapRef):
            raise MissingReference(f"Secret {ref.name} is not read offline")
        return self.stored.read(ref)


def performers(sensor: Sensor, secrets: Secrets) -> dict[str, Performer]:
    """For previews of firings, by the name of the trigger or dead letter."""
    context = TriggerContext(sensor.identity(), _ConfigMapsOnly(secrets))
    letters = (each.dlq_trigger for each in sensor.spec.triggers if each.dlq_trigger)
    return {
        each.template.name: Performer(each.template, each.parameters, each.policy, context)
        for each in (*letters, *sensor.spec.triggers)
    }


class _Running:
    """One Sensor. Its partitions would share out the keys and decide the same, so one engine takes them all."""

    def __init__(
        self, sensor: Sensor, secrets: Secrets, script: Script, started: Micros, explain: bool, restartable: bool
    ) -> None:
        self.name, self._sensor, self._started, self._explain = sensor.metadata.name, sensor, started, explain
        self.bus = (sensor.identity().namespace, sensor.spec.bus_name)
        self.published = [(self.name, name) for name in sensor.spec.published()]
        self.deliveries = Deliveries(sensor, TriggerContext(sensor.identity(), _ConfigMapsOnly(secrets)), script)
        self._journal: dict[str, bytes] | None = {} if restartable else None
        self._takes = count()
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

    @property
    def next_due(self) -> Micros:
        return NEVER if self.deliveries.halted else self.engine.next_due

    def feed(self, event: Event, arrival: Micros) -> list[Outcome]:
        if self.deliveries.halted:
            return []
        self.engine.feed(event, arrival)
        return self._take(arrival)

    def advance(self, now: Micros) -> Iterator[Outcome]:
        done = self.deliveries.halted
        while not done:
            done = self.engine.advance(now)
            yield from self._take(now - 1)

    def finish(self, until: Micros | None, now: Micros) -> Iterator[Outcome]:
        for _ in () if self.deliveries.halted else self.engine.finish(until):
            yield from self._take(now)

    def restart(self, at: Micros) -> None:
        assert self._journal is not None, "only a restartable run keeps a journal"
        self.deliveries.restart(at)
        now, self.engine = self.engine.now, self._new_engine()
        for _ in self.engine.restore(dict(self._journal), now):
            pass

    def _take(self, earliest: Micros) -> list[Outcome]:
        """What the engine has decided, between `earliest` and its present moment."""
        engine = self.engine
        if self._journal is not None:
            for name, value in engine.take_changes().items():
                if value is None:
                    self._journal.pop(name, None)
                else:
                    self._journal[name] = msgspec.json.encode(value)
        elif next(self._takes) % _CHANGES_EVERY == 0:
            engine.take_changes()
        outcomes: list[Outcome] = [
            Noted(self.name, note) for note in engine.notes if self._explain or note.reason in SENSOR_FAULTS
        ]
        engine.notes.clear()
        for firing in engine.take_firings() if engine.firings else ():
            # A timer's work is done a microsecond after its instant, once that instant's events are in.
            decided = max(earliest, min(engine.now, firing.time + self._sensor.spec.plan.lateness))
            outcomes.append(self.deliveries.accept(firing, decided))
        return outcomes


class Player:
    """All the Sensors of a set of manifests. Each method's outcomes must be read to the end.

    Without `explain`, the only notes are of surprising drops, and of events that nothing reads.
    """

    def __init__(
        self,
        manifests: Manifests,
        started: Micros,
        *,
        explain: bool = False,
        restartable: bool = False,
        scripts: Mapping[str, Script] | None = None,
    ) -> None:
        """`scripts` are by the Sensor's name."""
        self.now, self._explain = started, explain
        self._sensors = [
            _Running(
                sensor,
                manifests.secrets_in(sensor.identity().namespace),
                (scripts or {}).get(sensor.metadata.name, {}),
                started,
                explain,
                restartable,
            )
            for sensor in manifests.sensors
        ]
        self._key_expressions = {
            (source.metadata.name, name): entry.partition_key
            for source in manifests.sources
            for _, name, entry in source.spec.entries()
            if entry.partition_key
        }
        self._readers = lru_cache(maxsize=1024)(self._find_readers)
        # Without deliveries no Sensor affects another, so each can run ahead by itself, which is much faster.
        self._in_step = any(running.deliveries.has_any for running in self._sensors)
        if self._in_step:
            self._sensors = self._upstream_first()
        # Those that have had an event since they last ran to the end.
        self._unfinished = set(self._sensors)
        self.unread = 0

    def feed(self, event: Event, arrival: Micros) -> Iterator[Outcome]:
        arrival = max(arrival, self.now)
        if self._in_step or self._is_any_due(arrival):
            yield from self._run_to(arrival)
        self.now = arrival
        if not event.partition_key and (expression := self._key_expressions.get((event.source, event.subject))):
            give_partition_key(event, expression)
        readers = self._readers(event.source, event.subject, event.type)
        for running in readers:
            yield from running.feed(event, arrival)
        if not readers:
            self.unread += 1
            node = f"source/{event.source}/{event.subject}"
            yield Noted("", Note(arrival, node, "dropped", "", event, "unread", "no dependency reads it"))
        if self._in_step:
            yield from self._run_to(arrival)

    def restart(self, at: Micros) -> Iterator[Outcome]:
        """Each engine is replaced by one that has only what a journal would have kept."""
        yield from self._run_to(max(at, self.now))
        yield from _in_order(running.advance(self.now) for running in self._sensors)
        for running in self._sensors:
            running.restart(self.now)

    def finish(self, until: Micros | None) -> Iterator[Outcome]:
        if not self._in_step:
            yield from _in_order(running.advance(self.now) for running in self._sensors)
            yield from _in_order(running.finish(until, self.now) for running in self._sensors)
            return
        yield from self._run_to(max(until or 0, self.now))
        while running := next((each for each in self._sensors if each in self._unfinished), None):
            self._unfinished.remove(running)
            yield from running.finish(until, self.now)
            end = max(self.now, running.engine.now)
            while (due := min(self._sensors, key=_delivery_due)).deliveries.next_due <= end:
                yield from self._deliver_next(due)

    def _is_any_due(self, time: Micros) -> bool:
        for running in self._sensors:  # noqa: SIM110 (a generator would cost a tenth of a replay)
            if running.engine.next_due <= time:
                return True
        return False

    def _run_to(self, end: Micros) -> Iterator[Outcome]:
        while self._in_step:
            deciding, acting = min(self._sensors, key=_engine_due), min(self._sensors, key=_delivery_due)
            if deciding.next_due <= min(end, acting.deliveries.next_due):
                yield from deciding.advance(max(deciding.next_due, self.now))
            elif acting.deliveries.next_due <= end:
                yield from self._deliver_next(acting)
            else:
                break
        self.now = end
        if due := [running for running in self._sensors if running.next_due <= end]:
            yield from _in_order(running.advance(end) for running in due)

    def _deliver_next(self, maker: _Running) -> Iterator[Outcome]:
        self.now = max(self.now, maker.deliveries.next_due)
        for made in list(maker.deliveries.run_next()):
            if isinstance(made, Fired):
                yield made
                continue
            readers = [each for each in self._readers(made.source, made.subject, made.type) if each.bus == maker.bus]
            if self._explain:
                detail = "" if readers else "no Sensor of this run reads it"
                node = f"published/{made.source}/{made.subject}"
                yield Noted(maker.name, Note(self.now, node, "published", "", made, "", detail))
            self._unfinished.update(readers)
            for running in readers:
                yield from running.feed(made, self.now)

    def _find_readers(self, source: str, name: str, kind: str) -> list[_Running]:
        sample = Event("", source, name, kind, 0, None)
        return [each for each in self._sensors if any(takes(subject, sample) for subject in each.engine.subjects)]

    def _upstream_first(self) -> list[_Running]:
        """So that what one Sensor's timer emits reaches the next before that one's timers of the same instant."""
        ordered: list[_Running] = []
        seen: set[_Running] = set()

        def visit(reader: _Running) -> None:
            if reader not in seen:
                seen.add(reader)
                for maker in self._sensors:
                    if not reader.engine.subjects.isdisjoint(maker.published):
                        visit(maker)
                ordered.append(reader)

        for running in self._sensors:
            visit(running)
        return ordered

    def counts(self) -> dict[str, dict[str, NodeCounts]]:
        """By the Sensor's name, and then by node."""
        return {running.name: running.engine.counts() for running in self._sensors}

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


def _engine_due(running: _Running) -> Micros:
    return running.next_due


def _delivery_due(running: _Running) -> Micros:
    return running.deliveries.next_due


def _in_order(streams: Iterable[Iterator[Outcome]]) -> Iterable[Outcome]:
    return heapq.merge(*streams, key=lambda outcome: outcome.time)


def event_type(manifests: Manifests, source: str, name: str) -> str:
    """The type that such an event has when it is live, as far as the manifests say."""
    if any(sensor.metadata.name == source and name in sensor.spec.published() for sensor in manifests.sensors):
        return SENSOR_MADE
    sources = (resource for resource in manifests.sources if resource.metadata.name == source)
    entries = (each for found in sources for each in found.spec.entries())
    return next((entry.type_on_bus or kind for kind, event, entry in entries if event == name), "webhook")
