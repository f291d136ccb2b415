"""What can be wrong between a Sensor's dependencies, rules and conditions."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING

from tocsin.core.spec import Fault, FieldPath, all_faults
from tocsin.engine.rules.formulas import CONTEXT_FIELDS, Formula
from tocsin.languages.conditions import Conditions, compile_conditions

if TYPE_CHECKING:
    from tocsin.engine.spec.model import Dependency, Logic, Rule, TriggerConditions


def logic_faults(logic: Logic) -> Iterator[Fault]:
    checker = _Checker(logic)
    for index, dependency in enumerate(logic.dependencies):
        yield from checker.define(("dependencies", index), dependency.name, [dependency])
        for field, text in (("key", dependency.key), ("time", dependency.time)):
            yield from _context(("dependencies", index, field), [Formula(text)] if text else [])
    for index, rule in enumerate(logic.rules):
        yield from checker.rule(("rules", index), rule)
    for index, trigger in enumerate(logic.trigger_conditions()):
        yield from checker.trigger(("triggers", index, "template"), trigger)


class _Checker:
    def __init__(self, logic: Logic) -> None:
        self._logic = logic
        # For each name so far, the dependencies that its events come from.
        self._origins: dict[str, list[Dependency]] = {}

    def define(self, path: FieldPath, name: str, origins: list[Dependency]) -> Iterator[Fault]:
        if name in self._origins:
            yield Fault((*path, "name"), f"another dependency or rule is also named {name!r}")
        self._origins.setdefault(name, origins)

    def rule(self, path: FieldPath, rule: Rule) -> Iterator[Fault]:
        inputs = rule.inputs()
        yield from self._inputs((*path, "join", "conditions") if rule.join else (*path, "from"), inputs)
        if rule.join and rule.join.conditions:
            yield from _within((*path, "join"), "within", rule.join.within, compile_conditions(rule.join.conditions))
        origins = list({origin.name: origin for name in inputs for origin in self._origins.get(name, ())}.values())
        unkeyed = bool(origins) and not any(origin.key for origin in origins)
        limit = self._logic.limits.window_events
        for index, spec in enumerate(rule.steps):
            if any(not fault.warning for fault in all_faults(spec)):
                continue
            step, where = spec.build(), (*path, "steps", index, spec.kind)
            yield from self._latest(where, _members(step.formulas, "latest"), unkeyed)
            yield from _context(where, step.formulas)
            if step.rows_needed > limit:
                yield Fault(where, f"would hold {step.rows_needed} events, and limits.windowEvents is {limit}")
            if unkeyed and spec.alert and spec.alert.expect:
                yield Fault((*where, "expect"), "lists keys, but the rule's inputs have no key")
        yield from self.define(path, rule.name, origins)

    def trigger(self, path: FieldPath, trigger: TriggerConditions) -> Iterator[Fault]:
        if self._logic.rules and not trigger.conditions:
            yield Fault((*path, "conditions"), "a Sensor with rules must give every trigger conditions")
            return
        conditions = self._logic.conditions_of(trigger)
        yield from self._inputs((*path, "conditions"), conditions.names)
        yield from _within(path, "conditionsWithin", trigger.conditions_within, conditions)

    def _inputs(self, path: FieldPath, names: Sequence[str]) -> Iterator[Fault]:
        yield from (Fault(path, self._unknown(name)) for name in names if name not in self._origins)
        keyed = [name for name in names if self._is_keyed(name)]
        unkeyed = [name for name in names if self._origins.get(name) and not self._is_keyed(name)]
        if keyed and unkeyed:
            yield Fault(
                path, f"{_listed(keyed)} a key but {_listed(unkeyed)} none: inputs are all keyed or all unkeyed"
            )
        timed = [name for name in names if self._is_timed(name)]
        untimed = [name for name in names if self._origins.get(name) and not self._is_timed(name)]
        if timed and untimed:
            problem = f"{_listed(timed)} time but {_listed(untimed)} none, and they share a clock"
            yield Fault(path, f"{problem}: lateness must cover the delay of the timed events", warning=True)

    def _latest(self, path: FieldPath, names: Iterable[str], unkeyed: bool) -> Iterator[Fault]:
        for name in names:
            if name not in self._origins:
                yield Fault(path, f"latest: {self._unknown(name)}")
            elif unkeyed and self._is_keyed(name):
                yield Fault(path, f"latest never has {name!r} here: that has a key, and this rule none", warning=True)

    def _is_keyed(self, name: str) -> bool:
        return any(origin.key for origin in self._origins.get(name, ()))

    def _is_timed(self, name: str) -> bool:
        return any(origin.time for origin in self._origins.get(name, ()))

    def _unknown(self, name: str) -> str:
        if name in self._logic.input_names():
            return f"the rule {name!r} must be listed before the rule that reads it"
        near = get_close_matches(name, self._origins, n=1)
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
