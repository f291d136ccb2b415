"""What can be wrong between a Sensor's dependencies, rules and conditions."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches

from tocsin.core.spec import Fault, FieldPath
from tocsin.engine.plan import NodePlan, Plan, RulePlan, StepPlan, TriggerPlan
from tocsin.engine.rules.formulas import CONTEXT_FIELDS, RULE_CONTEXT_FIELDS, Formula
from tocsin.engine.spec import totals
from tocsin.engine.spec.model import NO_KEY, Dependency, Hold, Rule, TriggerConditions
from tocsin.languages.conditions import Conditions


def plan_faults(plan: Plan) -> Iterator[Fault]:
    checker = _Checker(plan)
    for index, dependency in enumerate(plan.dependencies):
        yield from checker.define(("dependencies", index), dependency.spec.name)
        for field, text in ((name, getattr(dependency.spec, name)) for name in ("split", "key", "time")):
            yield from _context(("dependencies", index, field), [Formula(text)] if text else [], CONTEXT_FIELDS)
    for index, rule in enumerate(plan.rules):
        yield from checker.rule(("rules", index), rule)
        yield from checker.define(("rules", index), rule.spec.name)
    for index, trigger in enumerate(plan.triggers):
        yield from checker.trigger(("triggers", index, "template"), trigger)
    named = [(("dependencies", n), each.spec) for n, each in enumerate(plan.dependencies)]
    yield from _renames([*named, *((("rules", n), each.spec) for n, each in enumerate(plan.rules))])
    yield from _renames([(("triggers", n, "template"), each.spec) for n, each in enumerate(plan.triggers)])


def _renames(parts: Sequence[tuple[FieldPath, Dependency | Rule | TriggerConditions]]) -> Iterator[Fault]:
    """renamedFrom stays in the spec, so a name that is still in use would give up its state at every start."""
    names, taken = {spec.name for _, spec in parts}, set()
    for path, spec in parts:
        if (old := spec.renamed_from) and old in names:
            yield Fault((*path, "renamedFrom"), f"{old!r} is still in use: to use it again, do so in a later edit")
        elif old and old in taken:
            yield Fault(
                (*path, "renamedFrom"), f"another was also renamed from {old!r}, and only one can have its state"
            )
        taken.add(old)


def faults_across_partitions(plan: Plan) -> Iterator[Fault]:
    problem = "needs partitions: 1, since other keys are in other pods: use an emit trigger and a second Sensor"
    for index, rule in enumerate(plan.rules):
        if rule.spec.key:
            yield Fault(("rules", index, "key"), problem)
        for each in rule.steps:
            if each.spec.lookup and each.spec.lookup.from_:
                yield Fault(("rules", index, "steps", each.index, "lookup", "from"), problem)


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
        yield from self._inputs(
            (*path, "join", "conditions") if join else (*path, "from"), rule.input_names, meet=not rule.spec.key
        )
        if rule.spec.key and rule.origins:
            yield from self._new_key((*path, "key"), rule)
        if join and rule.conditions:
            yield from _within((*path, "join"), "within", join.within, rule.conditions)
            yield from _hold((*path, "join", "hold"), "within", join.hold, join.within, rule.conditions)
        unkeyed = bool(rule.origins) and not rule.keyed
        if rule.where and rule.conditions:
            yield from _pair_test((*path, "join", "where"), rule.where, rule.conditions)
            yield from self._latest((*path, "join", "where"), _members([rule.where], "latest"), unkeyed)
        for each in rule.steps:
            step, where = each.step, (*path, "steps", each.index, each.spec.kind)
            yield from self._latest(where, _members(step.formulas, "latest"), unkeyed)
            yield from _context(where, step.formulas, RULE_CONTEXT_FIELDS)
            if each.spec.lookup and each.spec.lookup.from_:
                yield from self._rows_from((*where, "from"), each.spec.lookup.from_)
            yield from self._totals_that_never_fall(where, rule, each)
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
        hold, within = trigger.spec.conditions_hold, trigger.spec.conditions_within
        yield from _hold((*path, "conditionsHold"), "conditionsWithin", hold, within, trigger.conditions)

    def _new_key(self, path: FieldPath, rule: RulePlan) -> Iterator[Fault]:
        if rule.spec.key and rule.spec.key != NO_KEY:
            yield from _context(path, [Formula(rule.spec.key)], RULE_CONTEXT_FIELDS)
        own = next((clock for clock in self._plan.clocks if rule.origins[0] in clock), set())
        inputs = [clock for clock in self._plan.clocks if not clock.isdisjoint(rule.origins[0].upstream)]
        if any(own in level for clock in inputs for level in ([clock], *self._plan.upstream_of(clock))):
            yield Fault(
                path,
                f"{rule.spec.name} is re-keyed from {', '.join(rule.input_names)}, and a from, join or conditions "
                "joins the two again: read one with a lookup, or give each a trigger of its own",
            )

    def _rows_from(self, path: FieldPath, name: str) -> Iterator[Fault]:
        if name not in self._known:
            yield Fault(path, self._unknown(name))
        elif self._known[name].origins and not self._known[name].keyed:
            yield Fault(path, f"{name} has no key to find a row by: give it one, or read it as latest.{name}")

    def _totals_that_never_fall(self, path: FieldPath, rule: RulePlan, step: StepPlan) -> Iterator[Fault]:
        if not (field := totals.falling_field(step.spec)):
            return
        specs, place = [each.spec for each in rule.steps], rule.steps.index(step)
        is_on, fields = totals.follow(totals.fields_from(specs, place), specs[place + 1 :])
        reached = {rule.spec.name: fields}
        for later in () if is_on else self._plan.rules[self._plan.rules.index(rule) + 1 :]:
            if name := next((name for name in later.spec.from_ if name in reached), None):
                is_tested, reached[later.spec.name] = totals.follow(reached[name], [each.spec for each in later.steps])
                if is_tested:
                    problem = f"the rule {later.spec.name} waits on these totals, which do not fall when events stop"
                    on, off = ("1", "0") if step.spec.window else ("true", "false")
                    yield Fault(
                        path, f"{problem}: write {field}: {on}, or {field}: {off} if that is meant", warning=True
                    )
                    return

    def _inputs(self, path: FieldPath, names: Sequence[str], *, meet: bool = True) -> Iterator[Fault]:
        yield from (Fault(path, self._unknown(name)) for name in names if name not in self._known)
        if not meet:
            return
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


def _context(path: FieldPath, formulas: Sequence[Formula], fields: Sequence[str]) -> Iterator[Fault]:
    for field in _members(formulas, "context"):
        if field not in fields:
            yield Fault(path, f"context never has {field!r}: it has {', '.join(fields)}", warning=True)


def _within(path: FieldPath, field: str, within: int | None, conditions: Conditions) -> Iterator[Fault]:
    if conditions.form == "unless" and not within:
        yield Fault((*path, "conditions"), f"X -> !Y needs {field}, which says how long to wait for Y")
    if within and not conditions.held:
        yield Fault((*path, field), "has no effect, since these conditions hold no event", warning=True)


def _hold(path: FieldPath, field: str, hold: Hold, within: int | None, conditions: Conditions) -> Iterator[Fault]:
    if hold == "all" and not conditions.makes_pairs:
        yield Fault(path, "all needs conditions that make pairs: a && b, X -> Y or X -> !Y")
    elif hold == "all" and not within and conditions.form != "unless":
        yield Fault(path, f"all needs {field}, which says how long each event is held")
    elif hold == "first" and not conditions.held:
        yield Fault(path, "has no effect, since these conditions hold no event", warning=True)


def _pair_test(path: FieldPath, where: Formula, conditions: Conditions) -> Iterator[Fault]:
    if not conditions.makes_pairs:
        yield Fault(path, "needs a pair to test, as in a && b, X -> Y or X -> !Y: otherwise use a where step")
    for name in _members([where], "data"):
        if name not in conditions.names:
            sides = " or ".join(f"data.{side}.{name}" for side in conditions.names)
            yield Fault(path, f"the pair's data never has {name!r}: write {sides}", warning=True)
    yield from _context(path, [where], RULE_CONTEXT_FIELDS)


def _listed(names: Sequence[str]) -> str:
    return f"{', '.join(names)} {'has' if len(names) == 1 else 'have'}"
