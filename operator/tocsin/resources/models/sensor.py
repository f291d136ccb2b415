"""The Sensor resource."""

from collections.abc import Iterator, Sequence
from typing import Literal

from pydantic import Field

from tocsin.core.spec import Duration, Fault, FieldPath, Spec, walk
from tocsin.core.times import DAY, SECOND
from tocsin.engine.spec.checks import faults_across_partitions
from tocsin.engine.spec.logic import Logic
from tocsin.engine.spec.model import TriggerConditions
from tocsin.languages.parameters import ParameterSource
from tocsin.resources.messages import suggestion
from tocsin.resources.models.base import Resource, subject_faults
from tocsin.resources.models.lasting import LastingState, StartFrom
from tocsin.resources.models.pod import Workload
from tocsin.resources.models.sizes import MIB, Size
from tocsin.resources.models.trigger import FAILURE, Trigger

DEFAULT_CONCURRENCY = 64


class SnapshotEvery(Spec):
    """A snapshot is written when either figure is reached."""

    seconds: int = Field(300, ge=1, description="Seconds since the last snapshot.")
    events: int = Field(
        100_000,
        ge=1,
        description="Events since the last snapshot. For a large state this is a lower bound: "
        "the journal since then must also have reached half that snapshot's size.",
    )


class FiringLogSpec(Spec):
    """The record of how each firing ended, which holds no event's data. Past either limit the oldest go."""

    enabled: bool = Field(True, description="With false, nothing is logged, and what was logged is deleted.")
    retention: Duration = Field(7 * DAY, description="How long an ending is kept.")
    max_bytes: Size = Field(64 * MIB, description="The room that it may take on the bus, for each partition.")

    def faults(self) -> Iterator[Fault]:
        if self.retention < SECOND:
            yield Fault(("retention",), "must be at least 1s: to keep no log, set enabled: false")


class State(LastingState):
    """How a Sensor keeps its state, and how much of it."""

    persistence: Literal["journal", "memory"] = Field(
        "journal",
        description="With memory, held events, rule state and timers are lost at a restart. "
        "The place in the stream and pending firings are always kept.",
    )
    snapshot_every: SnapshotEvery = Field(
        SnapshotEvery.model_construct(), description="How often the journal is compacted. Sooner gives faster restarts."
    )
    max_pending_firings: int = Field(
        100_000, ge=1, description="With this many firings unfinished, reading stops and events wait on the bus."
    )
    max_pending_bytes: Size = Field(64 * MIB, description="The same limit, on the size of their events.")
    max_failed_bytes: Size = Field(
        256 * MIB,
        description="Room for firings that failed for good. When it is full nothing is dropped: "
        "further ones stay pending until you retry or drop some.",
    )
    failed_retention: Duration = Field(7 * DAY, description="How long a firing that failed for good is kept.")
    max_suspended_bytes: Size = Field(
        256 * MIB,
        description="Room on the bus for the firings of suspended triggers. When it is full, reading stops.",
    )
    firing_log: FiringLogSpec = Field(
        FiringLogSpec.model_construct(), description="What `tocsin firings`, `why` and `backfill` know of the past."
    )
    history: int = Field(
        10_000, ge=0, le=1_000_000, description="Recent steps kept in memory for `tocsin why`. 0 keeps none."
    )

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.failed_retention < SECOND:
            yield Fault(("failedRetention",), "must be at least 1s")


class SensorSpec(Logic, Workload):
    """Which events to read, what to make of them, and what to do."""

    triggers: list[Trigger] = Field(
        min_length=1, max_length=500, description="The actions. Each is independent of the others."
    )
    partitions: int = Field(
        1,
        ge=1,
        le=64,
        description="Splits the keys between this many sets of pods. Change it at any time, or use kubectl scale.",
    )
    state: State = Field(State.model_construct(), description="How state is kept, and its limits.")
    start_from: StartFrom = Field(
        "now",
        description="Where a Sensor with no state starts: now, earliest, a time such as 2026-01-05T09:30:00Z, or a "
        "duration before its creation, such as 2h.",
    )
    error_on_failed_round: bool = Field(False, description="Halt the Sensor once a firing has failed for good.")
    logging_fields: dict[str, str] = Field({}, description="Fields added to each of the Sensor's log lines.")
    revision_history_limit: int | None = Field(None, ge=0, description="How many old ReplicaSets are kept.")

    def trigger_conditions(self) -> Sequence[TriggerConditions]:
        return [
            each.template.model_copy(update={"renamed_from": each.renamed_from}) if each.renamed_from else each.template
            for each in self.triggers
        ]

    def widths(self, trigger: Trigger) -> tuple[int, int]:
        """How many of its firings may run at once: without a key, and with one."""
        if trigger.concurrency:
            return trigger.concurrency, trigger.concurrency
        in_order = trigger.at_least_once or self.reads_rule(trigger.template.name)
        return 1 if in_order else DEFAULT_CONCURRENCY, DEFAULT_CONCURRENCY

    def published(self) -> set[str]:
        """The names of the events that it makes."""
        return {name for trigger in self.triggers for _, name in trigger.publications()}

    def partition_keys_of(self, event: str) -> list[str | None]:
        """For each emit or result that makes this event, its partitionKey."""
        triggers = [each for trigger in self.triggers for each in (trigger, trigger.dlq_trigger) if each]
        emits = [emit for each in triggers if (emit := each.template.emit) and emit.event_name == event]
        results = [None for each in self.triggers if each.result and each.result.event_name == event]
        return [*(emit.partition_key for emit in emits), *results]

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        yield from self.workload_faults()
        for index, dependency in enumerate(self.dependencies):
            subject = {"eventSourceName": dependency.event_source_name, "eventName": dependency.event_name}
            for field, token in subject.items():
                yield from subject_faults(path := ("dependencies", index, field), token)
                if token == ">":
                    yield Fault(path, "this matches only the name '>': the wildcard is *", warning=True)
            filters = dependency.filters
            if dependency.filters_logical_operator == "or" and filters and not filters.has_groups:
                message = "or rejects every event while filters is empty: add a filter, or remove this"
                yield Fault(("dependencies", index, "filtersLogicalOperator"), message, warning=True)
        if self.partitions > 1 and not any(dependency.key for dependency in self.dependencies):
            yield Fault(("partitions",), "partitions split keys: give a dependency a key, or remove this")
        if self.partitions > 1:
            yield from faults_across_partitions(self.plan)
        names = [trigger.template.name for trigger in self.triggers]
        for index, name in enumerate(names):
            if (first := names.index(name)) != index:
                yield Fault(("triggers", index, "template", "name"), f"triggers[{first}] is also named {name!r}")
        yield from self._unknown_inputs()
        yield from self._rate_limit_faults()

    def _rate_limit_faults(self) -> Iterator[Fault]:
        for index, (trigger, node) in enumerate(zip(self.triggers, self.plan.triggers, strict=True)):
            path, limit = ("triggers", index, "rateLimit"), trigger.rate_limit
            if limit and limit.scope == "sensor" and node.keyed and limit.requests_per_unit < self.partitions:
                message = f"is shared out between {self.partitions} partitions, and each needs at least 1"
                yield Fault((*path, "requestsPerUnit"), f"{message}: use fewer partitions, or a longer unit")
            elif limit and limit.scope == "key" and node.origins and not node.keyed:
                yield Fault((*path, "scope"), "these firings have no key, so they all count as one key's", warning=True)

    def _unknown_inputs(self) -> Iterator[Fault]:
        known = self.input_names()
        edited = _edited_by_parameters(self.triggers)
        for path, name in _inputs_read(self.triggers):
            if tuple(map(str, path)) in edited:
                continue
            if name == FAILURE:
                if path[2] != "dlqTrigger":
                    yield Fault(path, f"only a dlqTrigger gets {FAILURE}")
            elif name not in known:
                yield Fault(path, f"there is no dependency or rule {name!r}{suggestion(name, known)}")


def _edited_by_parameters(triggers: list[Trigger]) -> set[tuple[str, ...]]:
    """The paths of fields that may hold a placeholder, since a trigger's own parameters write them."""
    return {
        (*map(str, path), "template", *parameter.dest.split("."))
        for path, part in walk(triggers, ("triggers",))
        if isinstance(part, Trigger)
        for parameter in part.parameters
    }


def _inputs_read(triggers: list[Trigger]) -> Iterator[tuple[FieldPath, str]]:
    """The dependencies and rules that parameters and payloads name."""
    for path, part in walk(triggers, ("triggers",)):
        if isinstance(part, ParameterSource):
            yield (*path, "dependencyName"), part.dependency_name
        elif name := getattr(part, "payload_from", None):
            yield (*path, "payloadFrom"), name


class Sensor(Resource):
    """Reads events from an EventBus, applies filters, rules and conditions, and runs triggers."""

    kind: Literal["Sensor"] = Field(description="The kind of resource.")
    spec: SensorSpec = Field(description="Which events to read, and what to do.")
