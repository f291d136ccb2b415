"""What in a Sensor decides which partition has an event. Partitions must all change that at one place in the stream."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

from tocsin.core.wildcards import name_matches
from tocsin.engine.admission.partitions import BY_PARTITION_KEY
from tocsin.engine.spec.checks import faults_across_partitions
from tocsin.engine.spec.logic import Logic
from tocsin.engine.spec.model import Dependency, TriggerConditions
from tocsin.engine.state.format import fingerprint


class BareLogic(Logic):
    """All that decides firings, and nothing of what is done about them."""

    triggers: list[TriggerConditions]

    def trigger_conditions(self) -> Sequence[TriggerConditions]:
        return self.triggers


def manifest_of(logic: Logic) -> dict[str, Any]:
    """As a BareLogic is written."""
    triggers = [_written(each, TriggerConditions) for each in logic.trigger_conditions()]
    return _written(logic, Logic) | {"triggers": triggers}


def _written(spec: Logic | TriggerConditions, model: type[Logic | TriggerConditions]) -> dict[str, Any]:
    return spec.model_dump(mode="json", include=set(model.model_fields), exclude_unset=True)


def routing_of(logic: Logic) -> str:
    """Partitions whose specs give the same text take each event once between them, wherever each was edited."""
    routes = sorted({(each.event_source_name, each.event_name, _way_to_key(each)) for each in logic.dependencies})
    has_a_choice = any(
        one[2] != other[2] and _overlap(one[0], other[0]) and _overlap(one[1], other[1])
        for one, other in combinations(routes, 2)
    )
    # Where one event has two keys, any filter, rule or condition can move a firing from one to the other.
    if has_a_choice or any(faults_across_partitions(logic.plan)):
        return fingerprint(manifest_of(logic))
    return fingerprint(routes)


def _way_to_key(dependency: Dependency) -> tuple[str, ...]:
    key, transform = dependency.key or "", dependency.transform
    if "".join(key.split()) in ("", BY_PARTITION_KEY):
        return ("".join(key.split()),)
    return key, dependency.split or "", (transform.jq or transform.script) if transform else ""


def _overlap(one: str, other: str) -> bool:
    return ("*" in one and "*" in other) or name_matches(one, other) or name_matches(other, one)
