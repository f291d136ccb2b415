"""A Sensor's logic, compiled once: its nodes, what feeds each, and which of them share a clock.

The checks, the engine, the console's graph and the metrics all read this. It holds no state. It can be made from logic
that has faults, since the checks need that: an unknown input, or a step that is wrong in itself, is left out.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NewType

from tocsin.core.spec import all_faults
from tocsin.core.times import DAY, SECOND, Micros
from tocsin.engine.rules.formulas import Formula
from tocsin.engine.rules.steps.base import Step
from tocsin.engine.rules.steps.registry import StepSpec
from tocsin.engine.spec.model import NO_KEY, Dependency, Limits, Rule, TriggerConditions
from tocsin.engine.spec.totals import build_step
from tocsin.engine.state.format import fingerprint
from tocsin.languages.conditions import Conditions, all_of, compile_conditions

# source/SOURCE/EVENT, dependency/NAME, rule/NAME, rule/NAME/STEP_INDEX or trigger/NAME.
NodeId = NewType("NodeId", str)

_DEFAULT_LATENESS = 5 * SECOND
_DEFAULT_KEY_TTL = 7 * DAY


@dataclass(frozen=True, eq=False)
class Origin:
    """Where events get their key and their place on a clock: a dependency, or a rule with a key."""

    name: str
    keyed: bool
    # Whether its events have times of their own.
    timed: bool
    # What an edit must leave alone for the state of its keys to stay, and for their clocks to stay.
    shape: str
    clock_name: str
    subject: tuple[str, str]
    # For a rule with a key, the origins of its inputs.
    upstream: tuple["Origin", ...] = ()
    # Under the name that it was renamed from, if it was.
    former_clock_name: str = ""


@dataclass(frozen=True, eq=False)
class NodePlan:
    id: NodeId
    # The nodes that feed it. A rule's own node stands for its output, so its last step feeds it.
    inputs: tuple[NodeId, ...]
    origins: tuple[Origin, ...]

    @property
    def keyed(self) -> bool:
        return any(origin.keyed for origin in self.origins)

    @property
    def timed(self) -> bool:
        return any(origin.timed for origin in self.origins)


@dataclass(frozen=True, eq=False)
class DependencyPlan(NodePlan):
    spec: Dependency


@dataclass(frozen=True, eq=False)
class StepPlan(NodePlan):
    index: int
    spec: StepSpec
    step: Step


@dataclass(frozen=True, eq=False)
class RulePlan(NodePlan):
    spec: Rule
    steps: tuple[StepPlan, ...]
    # Of its join.
    conditions: Conditions | None
    input_names: tuple[str, ...]
    where: Formula | None

    @property
    def formulas(self) -> list[Formula]:
        return [*filter(None, [self.where]), *(formula for each in self.steps for formula in each.step.formulas)]


@dataclass(frozen=True, eq=False)
class TriggerPlan(NodePlan):
    spec: TriggerConditions
    conditions: Conditions


@dataclass(frozen=True, eq=False)
class Plan:
    # Upstream ones first.
    nodes: Mapping[NodeId, NodePlan]
    # The dependencies and rules, by name.
    named: Mapping[str, DependencyPlan | RulePlan]
    dependencies: tuple[DependencyPlan, ...]
    rules: tuple[RulePlan, ...]
    triggers: tuple[TriggerPlan, ...]
    lateness: Micros
    key_ttl: Micros
    limits: Limits

    @cached_property
    def clocks(self) -> list[set[Origin]]:
        """Origins share a key's clock if a rule or conditions join them."""
        groups: list[set[Origin]] = []
        for members in (set(node.origins) for node in self.nodes.values() if node.origins):
            apart = [group for group in groups if not group & members]
            groups = [*apart, members.union(*(group for group in groups if group & members))]
        return groups

    def former_id(self, node: str) -> str:
        """The ID of a node, or of the newest events of one, under the name that it was renamed from."""
        kind, _, rest = node.partition("/")
        name, slash, step = rest.partition("/") if kind == "rule" else (rest, "", "")
        found = self.nodes[NodeId(node)] if kind == "trigger" else self.named[name]
        assert isinstance(found, DependencyPlan | RulePlan | TriggerPlan)
        return f"{kind}/{found.spec.renamed_from or name}{slash}{step}"

    def upstream_of(self, clock: set[Origin]) -> list[list[set[Origin]]]:
        """The clocks whose events are re-keyed into this one, then those behind them, and so on, a level at a time."""
        levels: list[list[set[Origin]]] = []
        level = [clock]
        # Only a clock that feeds itself, which is a fault, could go on for longer.
        for _ in self.clocks:
            feeding = {source for group in level for origin in group for source in origin.upstream}
            if level := [group for group in self.clocks if group & feeding]:
                levels.append(level)
        return levels


def compile_plan(
    dependency_specs: Sequence[Dependency],
    rule_specs: Sequence[Rule],
    trigger_specs: Sequence[TriggerConditions],
    limits: Limits,
    lateness: Micros | None,
    key_ttl: Micros | None,
) -> Plan:
    if lateness is None:
        lateness = _DEFAULT_LATENESS if any(spec.time for spec in dependency_specs) else 0
    dependencies = tuple(map(_dependency, dependency_specs))
    named: dict[str, DependencyPlan | RulePlan] = {}
    for dependency in dependencies:
        named.setdefault(dependency.spec.name, dependency)
    rules = []
    for spec in rule_specs:
        rules.append(_rule(spec, named))
        named.setdefault(spec.name, rules[-1])
    everything = all_of([spec.name for spec in dependency_specs])
    triggers = tuple(_trigger(spec, everything, named) for spec in trigger_specs)
    sources = [NodePlan(dependency.inputs[0], (), ()) for dependency in dependencies]
    nodes = [*sources, *dependencies, *(node for rule in rules for node in (*rule.steps, rule)), *triggers]
    key_ttl = key_ttl or max(_DEFAULT_KEY_TTL, lateness, *filter(None, _durations(rules, triggers)))
    by_id = {node.id: node for node in nodes}
    return Plan(by_id, named, dependencies, tuple(rules), triggers, lateness, key_ttl, limits)


def dependency_id(spec: Dependency) -> NodeId:
    return NodeId(f"dependency/{spec.name}")


def _dependency(spec: Dependency) -> DependencyPlan:
    subject, clock_name = (spec.event_source_name, spec.event_name), fingerprint(spec.name, spec.key, spec.time)
    shape = f"{spec.key or ''} of each in {spec.split}" if spec.split else spec.key or ""
    former = spec.renamed_from and fingerprint(spec.renamed_from, spec.key, spec.time)
    origin = Origin(spec.name, bool(spec.key), bool(spec.time), shape, clock_name, subject, (), former)
    return DependencyPlan(dependency_id(spec), (NodeId("source/{}/{}".format(*subject)),), (origin,), spec)


def _rule(spec: Rule, named: Mapping[str, NodePlan]) -> RulePlan:
    joins = spec.join.conditions if spec.join else ""
    conditions = compile_conditions(joins, frozenset(named)) if joins else None
    names = conditions.names if conditions else tuple(dict.fromkeys(spec.from_))
    inputs = [named[name] for name in names if name in named]
    feeding, origins, steps = tuple(node.id for node in inputs), _origins(inputs), []
    if spec.key and origins:
        timed = any(origin.timed for origin in origins)
        clock_name = fingerprint("rule", spec.name, spec.key, timed)
        shape = f"re-keyed to {spec.key}"
        former = spec.renamed_from and fingerprint("rule", spec.renamed_from, spec.key, timed)
        keyed = spec.key != NO_KEY
        origins = (Origin(spec.name, keyed, timed, shape, clock_name, origins[0].subject, origins, former),)
    sound = {index: step for index, step in enumerate(spec.steps) if all(fault.warning for fault in all_faults(step))}
    for place, (index, step) in enumerate(sound.items()):
        built = build_step(list(sound.values()), place)
        steps.append(StepPlan(NodeId(f"rule/{spec.name}/{index}"), feeding, origins, index, step, built))
        feeding = (steps[-1].id,)
    where = Formula(spec.join.where) if spec.join and spec.join.where else None
    return RulePlan(NodeId(f"rule/{spec.name}"), feeding, origins, spec, tuple(steps), conditions, names, where)


def _trigger(spec: TriggerConditions, default: Conditions, named: Mapping[str, NodePlan]) -> TriggerPlan:
    conditions = compile_conditions(spec.conditions, frozenset(named)) if spec.conditions else default
    inputs = [named[name] for name in conditions.names if name in named]
    feeding = tuple(node.id for node in inputs)
    return TriggerPlan(NodeId(f"trigger/{spec.name}"), feeding, _origins(inputs), spec, conditions)


def _origins(nodes: Iterable[NodePlan]) -> tuple[Origin, ...]:
    return tuple(dict.fromkeys(origin for node in nodes for origin in node.origins))


def _durations(rules: Sequence[RulePlan], triggers: Sequence[TriggerPlan]) -> Iterator[Micros | None]:
    yield from (rule.spec.join.within for rule in rules if rule.spec.join)
    yield from (trigger.spec.conditions_within for trigger in triggers)
    yield from (duration for rule in rules for each in rule.steps for duration in each.step.durations)
