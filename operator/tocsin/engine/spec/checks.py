"""What can be wrong between a Sensor's dependencies, rules and conditions."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from tocsin.core.spec import Fault, FieldPath
from tocsin.engine.plan import NodePlan, Plan, RulePlan, TriggerPlan
from tocsin.engine.rules.formulas import CONTEXT_FIELDS, Formula
from tocsin.languages.conditions import Conditions


def plan_faults(plan: Plan) -> Iterator[Fault]:
    checker = _Checker(plan)
    for index, dependency in enumerate(plan.dependencies):
        yield from checker.define(("dependencies", index), dependency.spec.name)
        for field, text in (("key", dependency.spec.key), ("time", dependency.spec.time)):
            yield from _context(("dependencies", index, field), [Formula(text)] if text else [])
    for index, rule in enumerate(plan.rules):
        yield from checker.rule(("rules", index), rule)
        yield from checker.define(("rules", index), rule.spec.name)
    for index, trigger in enumerate(plan.triggers):
        yield from checker.trigger(("triggers", index, "template"), trigger)


class _Checker:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        # The dependencies and rules that have been listed so far.
        self._known: dict[str, NodePlan] = {}

    def define(self, path: FieldPath, name: str) -> Iterator[Fault]:
        if name in self._known:
            yield Fault((*path, "name"), f"another dependency or rule is also named {name!r}")
        self._known[name] = self._plan.named[name]

    def rule(self, path: FieldPath, rule: RulePlan) -> Iterator[Fault]:
        join, limit = rule.spec.join, self._plan.limits.window_events
        yield from self._inputs((*path, "join", "conditions") if join else (*path, "from"), rule.input_names)
        if join and rule.conditions:
            yield from _within((*path, "join"), "within", join.within, rule.conditions)
        unkeyed = bool(rule.origins) and not rule.keyed
        for each in rule.steps:
            step, where = each.step, (*path, "steps", each.index, each.spec.kind)
            yield from self._latest(where, _members(step.formulas, "latest"), unkeyed)
            yield from _context(where, step.formulas)
            if step.rows_needed > limit:
                yield Fault(where, f"would hold {step.rows_needed} events, and limits.windowEvents is {limit}")
            if unkeyed and each.spec.alert and each.spec.alert.expect:
                yield Fault((*where, "expect"), "lists keys, but the rule's inputs have no key")

    def trigger(self, path: FieldPath, trigger: TriggerPlan) -> Iterator[Fault]:
        if self._plan.rules and not trigger.spec.conditions:
            yield Fault((*path, "conditions"), "a Sensor with rules must give every trigger conditions")
            return
        yield from self._inputs((*path, "conditions"), trigger.conditions.names)
        yield from _within(path, "conditionsWithin", trigger.spec.conditions_within, trigger.conditions)

    def _inputs(self, path: FieldPath, names: Sequence[str]) -> Iterator[Fault]:
        yield from (Fault(path, self._unknown(name)) for name in names if name not in self._known)
        inputs = {name: self._known[name] for name in names if name in self._known and self._known[name].origins}
        keyed = [name for name in inputs if inputs[name].keyed]
        if keyed and (unkeyed := [name for name in inputs if name not in keyed]):
            yield Fault(
                path, f"{_listed(keyed)} a key but {_listed(unkeyed)} none: inputs are all keyed or all unkeyed"
            )
        timed = [name for name in inputs if inputs[name].timed]
        if timed and (untimed := [name for name in inputs if name not in timed]):
            problem = f"{_listed(timed)} time but {_listed(untimed)} none, and they share a clock"
            yield Fault(path, f"{problem}: lateness must cover the delay of the timed events", warning=True)

    def _latest(self, path: FieldPath, names: Iterable[str], unkeyed: bool) -> Iterator[Fault]:
        for name in names:
            if name not in self._known:
                yield Fault(path, f"latest: {self._unknown(name)}")
            elif unkeyed and self._known[name].keyed:
                yield Fault(path, f"latest never has {name!r} here: that has a key, and this rule none", warning=True)

    def _unknown(self, name: str) -> str:
        if name in self._plan.named:
            return f"the rule {name!r} must be listed before the rule that reads it"
        near = get_close_matches(name, self._known, n=1)
        return f"there is no dependency or rule {name!r}" + (f": did you mean {near[0]!r}?" if near else "")


def _members(formulas: Sequence[Formula], name: str) -> list[str]:
    return sorted({member for formula in formulas for member in formula.expression.members(name) or ()})


def _context(path: FieldPath, formulas: Sequence[Formula]) -> Iterator[Fault]:
    for field in _members(formulas, "context"):
        if field not in CONTEXT_FIELDS:
            yield Fault(path, f"context never has {field!r}: it has {', '.join(CONTEXT_FIELDS)}", warning=True)


def _within(path: FieldPath, field: str, within: int | None, conditions: Conditions) -> Iterator[Fault]:
    if conditions.form == "unless" and not within:
        yield Fault((*path, "conditions"), f"X -> !Y needs {field}, which says how long to wait for Y")
    if within and not conditions.held:
        yield Fault((*path, field), "has no effect, since these conditions hold no event", warning=True)


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(names)} {'has' if len(names) == 1 else 'have'}"
