"""A plan, set up to run: a node with counters for each of its own, and a place for the state of each."""

from collections import deque
from collections.abc import Iterator
from itertools import chain

from tocsin.core.event import Firing
from tocsin.core.identity import Identity
from tocsin.core.note import Note
from tocsin.engine.admission.dedupe import Dedupe, Subject
from tocsin.engine.admission.dependencies import DependencyNode, SourceNode
from tocsin.engine.admission.partitions import Partition, Split
from tocsin.engine.plan import NodePlan, Origin, Plan, RulePlan, StepPlan, TriggerPlan
from tocsin.engine.rules.matching import FirstMatcher, Matcher, NewestMatcher
from tocsin.engine.rules.matching_all import AllMatcher
from tocsin.engine.rules.nodes import Handed, Handover, MatchingNode, RekeyedRuleNode, RuleNode, TriggerNode
from tocsin.engine.rules.step_nodes import StatefulNode, StatelessNode, StepNode
from tocsin.engine.rules.steps.base import StatefulStep
from tocsin.engine.state.format import fingerprint
from tocsin.engine.state.store import Slot
from tocsin.engine.tick import Node
from tocsin.engine.time.domain import Domain
from tocsin.languages.cron import compile_cron

_MATCHERS: dict[str, type[Matcher]] = {"newest": NewestMatcher, "first": FirstMatcher, "all": AllMatcher}


class Graph:
    """The plan must have no faults."""

    def __init__(
        self, plan: Plan, identity: Identity, split: Split, dedupe: Dedupe, firings: list[Firing], notes: deque[Note]
    ) -> None:
        self.plan, self._notes = plan, notes
        self.partition = Partition(identity.partition, split)
        self.domains = [self._domain(index, origins) for index, origins in enumerate(plan.clocks)]
        self._domains = {origin: domain for domain in self.domains for origin in plan.clocks[domain.index]}
        self.slots: list[Slot] = []
        self._next_cell = len(self.domains)
        # By name, where the newest event of a dependency or rule is kept: for `latest`, and for lookups.
        self.latest_slots: dict[str, Slot] = {}
        self.row_slots: dict[str, Slot] = {}
        # Re-keyed events, from the tick that gave them out until they have entered their new keys.
        self.handed: list[Handed] = []
        self.dependencies: dict[str, DependencyNode] = {}
        self.sources: dict[Subject, SourceNode] = {}
        for each in plan.dependencies:
            node = self.dependencies[each.spec.name] = DependencyNode(
                each.spec, self.partition, notes, plan.limits.split_items
            )
            node.domain, subject = self.domain_of(each), each.origins[0].subject
            source = self.sources.setdefault(subject, SourceNode(each.inputs[0], dedupe.of(subject), notes))
            (source.splitters if each.spec.split else source.dependencies).append(node)
            source.immediate &= node.domain.on_arrival
        self.rules: dict[str, RuleNode] = {}
        for rule in plan.rules:
            self.rules[rule.spec.name] = self._rule(rule)
        self.triggers = [
            self._trigger(trigger, position, identity, firings)
            for position, trigger in enumerate(plan.triggers, len(self.rules))
        ]
        # Where events enter a key, by name.
        rekeyed = {name: rule for name, rule in self.rules.items() if isinstance(rule, RekeyedRuleNode)}
        self.entrances: dict[str, DependencyNode | RekeyedRuleNode] = {**self.dependencies, **rekeyed}
        self._track_keys()

    def stateful_steps(self) -> Iterator[StatefulNode]:
        return (node for rule in self.rules.values() for node in rule.steps if isinstance(node, StatefulNode))

    def holders(self) -> Iterator[MatchingNode]:
        return chain(self.rules.values(), self.triggers)

    def nodes(self) -> Iterator[Node]:
        rules = chain.from_iterable((rule, *rule.steps) for rule in self.rules.values())
        return chain(self.sources.values(), self.dependencies.values(), rules, self.triggers)

    def domain_of(self, node: NodePlan) -> Domain:
        return self._domains[node.origins[0]]

    def _domain(self, index: int, origins: set[Origin]) -> Domain:
        name, lateness = " ".join(sorted(origin.clock_name for origin in origins)), self.plan.lateness
        on_arrival = not (lateness or any(origin.timed for origin in origins))
        return Domain(
            index,
            name,
            any(origin.keyed for origin in origins),
            lateness,
            on_arrival,
            len(self.plan.upstream_of(origins)),
        )

    def _track_keys(self) -> None:
        for source in self.sources.values():
            for node in (*source.dependencies, *source.splitters):
                node.domain.tracked |= not source.immediate
        for domain in self.domains:
            domain.tracked |= not domain.on_arrival
        # Any event of a key keeps it from being forgotten, even one whose own path has no state.
        if any(domain.keyed and domain.tracked for domain in self.domains):
            for domain in self.domains:
                domain.tracked |= domain.keyed

    def _rule(self, rule: RulePlan) -> RuleNode:
        domain, join, position, matcher = self.domain_of(rule), rule.spec.join, len(self.rules), None
        if join and rule.conditions:
            expired = join.emit == "expired"
            matcher = _MATCHERS[join.hold](rule.conditions, join.within, where=rule.where, emit_expired=expired)
        node = self._rekeyed(rule, position) if rule.spec.key else RuleNode(rule, position, matcher, self._notes)
        self._give_holding(node, domain, _shape(rule))
        timers: list[Slot] = []
        node.steps = [self._step(each, _shape(rule), timers) for each in rule.steps]
        node.reads = self._latest_reads(rule)
        domain.runners.append(node)
        return node

    def _rekeyed(self, rule: RulePlan, position: int) -> RekeyedRuleNode:
        node = RekeyedRuleNode(rule, position, self.domain_of(rule), self._notes)
        for domain in dict.fromkeys(self.domain_of(self.plan.named[name]) for name in rule.input_names):
            domain.runners.append(Handover(node, rule.input_names, self.handed))
        return node

    def _step(self, plan: StepPlan, shape: object, rule_timers: list[Slot]) -> StepNode:
        if not isinstance(step := plan.step, StatefulStep):
            stateless = StatelessNode(plan, self._notes)
            if plan.spec.lookup and plan.spec.lookup.from_:
                stateless.row_slot = self._keep_newest(plan.spec.lookup.from_, "rows", self.row_slots)
            return stateless
        domain = self.domain_of(plan)
        slot = self._slot(plan.id, domain, shape, has_rows=step.has_rows)
        node = StatefulNode(plan, self.plan, slot, rule_timers, self._notes)
        if node.timed:
            domain.timers.append((slot, node.timed.due))
        return node

    def _trigger(self, plan: TriggerPlan, position: int, identity: Identity, firings: list[Firing]) -> TriggerNode:
        spec, domain = plan.spec, self.domain_of(plan)
        resets = [compile_cron(reset.by_time.cron, reset.by_time.timezone) for reset in spec.conditions_reset]
        matcher = _MATCHERS[hold := spec.conditions_hold](plan.conditions, spec.conditions_within, resets=resets)
        node = TriggerNode(plan, position, matcher, identity, firings, self._notes)
        self._give_holding(node, domain, domain.keyed if hold == "newest" else [domain.keyed, hold])
        domain.runners.append(node)
        return node

    def _give_holding(self, node: MatchingNode, domain: Domain, shape: object) -> None:
        if node.matcher and node.matcher.conditions.held:
            node.slot = self._slot(node.id, domain, shape, has_rows=node.matcher.has_rows)
            node.max_rows = self.plan.limits.window_events
            if node.matcher.has_timers:
                domain.timers.append((node.slot, node.matcher.due))

    def _latest_reads(self, rule: RulePlan) -> list[tuple[str, Slot, bool]] | None:
        """Only the names that some expression reads are kept."""
        expressions = [formula.expression for formula in rule.formulas]
        members = [expression.members("latest") for expression in expressions if "latest" in expression.names]
        if not members:
            return None
        return [
            (name, self._keep_newest(name, "latest", self.latest_slots), self.plan.named[name].keyed)
            for name in (*self.dependencies, *self.rules)
            if any(names is None or name in names for names in members)
        ]

    def _keep_newest(self, name: str, use: str, slots: dict[str, Slot]) -> Slot:
        if name not in slots:
            read = self.plan.named[name]
            slots[name] = self._slot(f"{use}/{name}", self.domain_of(read), _shape(read))
            (self.dependencies.get(name) or self.rules[name]).newest.append(slots[name])
        return slots[name]

    def _slot(self, node: str, domain: Domain, shape: object, *, has_rows: bool = False) -> Slot:
        former_id = fingerprint(self.plan.former_id(node), shape)
        slot = Slot(fingerprint(node, shape), node, self._next_cell, has_rows, former_id)
        self._next_cell += 1 + has_rows
        self.slots.append(slot)
        domain.tracked = True
        return slot


def _shape(node: NodePlan) -> object:
    """What an edit must leave alone for the state of a dependency or rule to stay. It is part of the stored names."""
    keys = sorted({origin.shape for origin in node.origins})
    if not isinstance(node, RulePlan):
        return keys
    hold = [node.spec.join.hold] if node.spec.join and node.spec.join.hold != "newest" else []
    return [keys, [(each.spec.kind, each.step.shape) for each in node.steps], *hold]
