"""A plan, set up to run: a node with counters for each of its own, and a place for the state of each."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

from tocsin.core.event import Firing
from tocsin.core.identity import Identity
from tocsin.core.note import Note
from tocsin.engine.admission.dedupe import Dedupe, Subject
from tocsin.engine.admission.dependencies import DependencyNode, Partition, SourceNode
from tocsin.engine.plan import NodePlan, Origin, Plan, RulePlan, StepPlan, TriggerPlan
from tocsin.engine.rules.matching import Matcher
from tocsin.engine.rules.nodes import MatchingNode, RuleNode, StatefulNode, StatelessNode, StepNode, TriggerNode
from tocsin.engine.rules.steps.base import StatefulStep
from tocsin.engine.state.format import fingerprint
from tocsin.engine.state.store import Slot
from tocsin.engine.tick import Node
from tocsin.engine.time.domain import Domain
from tocsin.languages.cron import compile_cron


class Graph:
    """The plan must have no faults."""

    def __init__(
        self, plan: Plan, identity: Identity, partitions: int, dedupe: Dedupe, firings: list[Firing], notes: deque[Note]
    ) -> None:
        self.plan, self._notes = plan, notes
        self.partition = Partition(identity.partition, partitions)
        self.domains = [self._domain(index, origins) for index, origins in enumerate(plan.clocks)]
        self._domains = {origin: domain for domain in self.domains for origin in plan.clocks[domain.index]}
        self.slots: list[Slot] = []
        self._next_cell = len(self.domains)
        self.dependencies: dict[str, DependencyNode] = {}
        self.sources: dict[Subject, SourceNode] = {}
        for each in plan.dependencies:
            node = self.dependencies[each.spec.name] = DependencyNode(each.spec, self.partition, notes)
            node.domain, subject = self.domain_of(each), each.origins[0].subject
            source = self.sources.setdefault(subject, SourceNode(each.inputs[0], dedupe.of(subject), notes))
            source.dependencies.append(node)
            source.immediate &= node.domain.on_arrival
        self.rules: dict[str, RuleNode] = {}
        for rule in plan.rules:
            self.rules[rule.spec.name] = self._rule(rule)
        self.triggers = [
            self._trigger(trigger, position, identity, firings)
            for position, trigger in enumerate(plan.triggers, len(self.rules))
        ]
        self._track_keys()

    def stateful_steps(self) -> Iterator[StatefulNode]:
        return (node for rule in self.rules.values() for node in rule.steps if isinstance(node, StatefulNode))

    def holders(self) -> Iterator[MatchingNode]:
        return chain(self.rules.values(), self.triggers)

    def inputs(self) -> Iterator[DependencyNode | RuleNode]:
        return chain(self.dependencies.values(), self.rules.values())

    def nodes(self) -> Iterator[Node]:
        rules = chain.from_iterable((rule, *rule.steps) for rule in self.rules.values())
        return chain(self.sources.values(), self.dependencies.values(), rules, self.triggers)

    def domain_of(self, node: NodePlan) -> Domain:
        return self._domains[node.origins[0]]

    def _domain(self, index: int, origins: set[Origin]) -> Domain:
        name, lateness = " ".join(sorted(origin.clock_name for origin in origins)), self.plan.lateness
        on_arrival = not (lateness or any(origin.timed for origin in origins))
        return Domain(index, name, any(origin.keyed for origin in origins), lateness, on_arrival)

    def _track_keys(self) -> None:
        for source in self.sources.values():
            for node in source.dependencies:
                node.domain.tracked |= not source.immediate
        # Any event of a key keeps it from being forgotten, even one whose own path has no state.
        if any(domain.keyed and domain.tracked for domain in self.domains):
            for domain in self.domains:
                domain.tracked |= domain.keyed

    def _rule(self, rule: RulePlan) -> RuleNode:
        domain, join, matcher = self.domain_of(rule), rule.spec.join, None
        if join and rule.conditions:
            matcher = Matcher(rule.conditions, join.within, emit_expired=join.emit == "expired")
        node = RuleNode(rule, len(self.rules), matcher, self._notes)
        self._give_holding(node, domain, _shape(rule))
        node.steps = [self._step(each, domain, _shape(rule)) for each in rule.steps]
        node.reads = self._latest_reads(rule)
        domain.runners.append(node)
        return node

    def _step(self, plan: StepPlan, domain: Domain, shape: object) -> StepNode:
        if not isinstance(step := plan.step, StatefulStep):
            return StatelessNode(plan, self._notes)
        slot = self._slot(plan.id, domain, shape, has_rows=step.has_rows)
        node = StatefulNode(plan, slot, self.plan.limits.window_events, self._notes)
        if node.timed:
            domain.timers.append((slot, node.timed.due))
        return node

    def _trigger(self, plan: TriggerPlan, position: int, identity: Identity, firings: list[Firing]) -> TriggerNode:
        resets = [compile_cron(reset.by_time.cron, reset.by_time.timezone) for reset in plan.spec.conditions_reset]
        matcher, domain = Matcher(plan.conditions, plan.spec.conditions_within, resets), self.domain_of(plan)
        node = TriggerNode(plan, position, matcher, identity, firings, self._notes)
        self._give_holding(node, domain, domain.keyed)
        domain.runners.append(node)
        return node

    def _give_holding(self, node: MatchingNode, domain: Domain, shape: object) -> None:
        if node.matcher and node.matcher.conditions.held:
            node.slot = self._slot(node.id, domain, shape)
            if node.matcher.has_timers:
                domain.timers.append((node.slot, node.matcher.due))

    def _latest_reads(self, rule: RulePlan) -> list[tuple[str, Slot, bool]] | None:
        """Only the names that some expression reads are kept."""
        expressions = [formula.expression for each in rule.steps for formula in each.step.formulas]
        members = [expression.members("latest") for expression in expressions if "latest" in expression.names]
        if not members:
            return None
        reads = []
        for node in self.inputs():
            name, read = node.name, self.plan.named[node.name]
            if any(names is None or name in names for names in members):
                node.latest = node.latest or self._slot(f"latest/{name}", self.domain_of(read), _shape(read))
                reads.append((name, node.latest, read.keyed))
        return reads

    def _slot(self, node: str, domain: Domain, shape: object, *, has_rows: bool = False) -> Slot:
        slot = Slot(fingerprint(node, shape), node, self._next_cell, has_rows)
        self._next_cell += 1 + has_rows
        self.slots.append(slot)
        domain.tracked = True
        return slot


def _shape(node: NodePlan) -> object:
    """What an edit must leave alone for the state of a dependency or rule to stay. It is part of the stored names."""
    keys = sorted({origin.shape for origin in node.origins})
    return [keys, [(each.spec.kind, each.step.shape) for each in node.steps]] if isinstance(node, RulePlan) else keys
