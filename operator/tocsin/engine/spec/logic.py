"""The part of a Sensor that decides which firings happen."""

import weakref
from collections.abc import Iterable, Sequence

from pydantic import Field

from tocsin.core.spec import ConfigMapRef, Duration, Fault, Spec
from tocsin.engine.plan import Plan, compile_plan
from tocsin.engine.rules.steps.base import Period
from tocsin.engine.spec.checks import plan_faults
from tocsin.engine.spec.model import Dependency, Limits, Rule, TriggerConditions

# By the id() of their Logic. Kept on the model, a plan would pass to an edited copy of it.
_plans: dict[int, Plan] = {}


class Logic(Spec):
    dependencies: list[Dependency] = Field(min_length=1, description="The events that the Sensor reads.")
    rules: list[Rule] = Field([], description="Stateful steps between the dependencies and the triggers.")
    key_ttl: Period | None = Field(
        None,
        alias="keyTTL",
        description="An idle key is forgotten this long after its last event. Default: 7d, or the longest duration.",
    )
    max_keys: int = Field(1_000_000, ge=1, description="Past this many keys, the one seen longest ago is forgotten.")
    lateness: Duration | None = Field(
        None, description="How long events wait for earlier ones. Default: 5s if a dependency has time, else 0."
    )
    limits: Limits = Field(Limits.model_construct(), description="Bounds on dedupe memory, windows and waiting events.")

    def trigger_conditions(self) -> Sequence[TriggerConditions]:
        return ()

    @property
    def plan(self) -> Plan:
        if id(self) not in _plans:
            _plans[id(self)] = compile_plan(
                self.dependencies, self.rules, self.trigger_conditions(), self.limits, self.lateness, self.key_ttl
            )
            weakref.finalize(self, _plans.pop, id(self))
        return _plans[id(self)]

    def faults(self) -> Iterable[Fault]:
        return plan_faults(self.plan)

    def reads_rule(self, trigger_name: str) -> bool:
        rules = {rule.id for rule in self.plan.rules}
        return any(rules.intersection(each.inputs) for each in self.plan.triggers if each.spec.name == trigger_name)

    def input_names(self) -> set[str]:
        return set(self.plan.named)

    def table_refs(self) -> list[ConfigMapRef]:
        lookups = (step.lookup for rule in self.rules for step in rule.steps if step.lookup)
        return list(dict.fromkeys(lookup.config_map for lookup in lookups if lookup.config_map))
