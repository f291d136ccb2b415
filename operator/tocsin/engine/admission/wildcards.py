"""Finding where an event comes in, for a Sensor that has a wildcard among its dependencies.

A node stands for a pattern, never for a name that it matched, so names cost no memory and no metric labels.
"""

from collections import deque
from collections.abc import Mapping, Sequence
from functools import lru_cache

from tocsin.core.event import SENSOR_MADE, Event
from tocsin.core.times import Micros
from tocsin.core.wildcards import Subject, has_wildcard, subject_matches
from tocsin.engine.admission.dedupe import Dedupe
from tocsin.engine.admission.dependencies import Admitted, SourceNode
from tocsin.engine.plan import NodeId


class Wildcards:
    def __init__(self, sources: Mapping[Subject, SourceNode], dedupe: Dedupe) -> None:
        self._sources, self._dedupe = sources, dedupe
        self._matching = lru_cache(maxsize=1024)(self._match)

    def source_of(self, event: Event) -> SourceNode | None:
        """The node is set to remember IDs under this event's own names."""
        subject = (event.source, event.subject)
        source = self._matching(subject, event.type == SENSOR_MADE)
        if source is not None:
            self._dedupe.forget_idle_subjects()
            source.seen = self._dedupe.of(subject)
        return source

    def _match(self, subject: Subject, sensor_made: bool) -> SourceNode | None:
        found = [
            source
            for pattern, source in self._sources.items()
            if subject_matches(pattern, subject) and not (sensor_made and has_wildcard(pattern))
        ]
        return _Overlap(found) if len(found) > 1 else next(iter(found), None)


class _Overlap(SourceNode):
    """Several nodes that match one event. It is deduplicated once, and their dependencies get it in one tick."""

    def __init__(self, members: Sequence[SourceNode]) -> None:
        super().__init__(NodeId(members[0].id), members[0].seen, deque(maxlen=0))
        self._members = members
        self.dependencies = [node for member in members for node in member.dependencies]
        self.splitters = [node for member in members for node in member.splitters]
        self.immediate = all(member.immediate for member in members)

    def offer(self, event: Event, arrival: Micros, message: bytes) -> list[Admitted]:
        admitted = []
        for member in self._members:
            member.received += 1
            admitted += member.offer(event, arrival, message)
        return admitted

    def drop(
        self, time: Micros, key: str, event: Event | None, reason: str, detail: object, message: bytes = b""
    ) -> None:
        for member in self._members:
            member.received += 1
            member.drop(time, key, event, reason, detail, message)
