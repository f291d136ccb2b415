"""A Sensor's logic, compiled: its nodes, which of them share a clock, and where each keeps its state."""

from collections import deque
from collections.abc import Iterator, Sequence
from itertools import chain

from tocsin.core.event import Firing
from tocsin.core.identity import Identity
from tocsin.core.note import Note
from tocsin.core.times import DAY, SECOND, Micros
from tocsin.engine.admission.dedupe import Dedupe, Subject
from tocsin.engine.admission.dependencies import DependencyNode, Partition, SourceNode
from tocsin.engine.rules.matching import Matcher
from tocsin.engine.rules.nodes import MatchingNode, RuleNode, StepNode, TriggerNode
from tocsin.engine.spec.model import Logic, Rule, TriggerConditions
from tocsin.engine.state.format import fingerprint
from tocsin.engine.state.store import Slot
from tocsin.engine.tick import Node
from tocsin.engine.time.domain import Domain
from tocsin.languages.conditions import compile_conditions
from tocsin.languages.cron import compile_cron

_DEFAULT_LATENESS = 5 * SECOND
_DEFAULT_KEY_TTL = 7 * DAY


class Graph:
    """The logic must have no faults."""

    def __init__(
        self,
        logic: Logic,
        identity: Identity,
        partitions: int,
        dedupe: Dedupe,
        firings: list[Firing],
        notes: deque[Note],
    ) -> None:
        self._logic, self._notes = logic, notes
        self.partition = Partition(identity.partition, partitions)
        default_lateness = _DEFAULT_LATENESS if any(each.time for each in logic.dependencies) else 0
        self.lateness = default_lateness if logic.lateness is None else logic.lateness
        self.dependencies = {each.name: DependencyNode(each, self.partition, notes) for each in logic.dependencies}
        # For each dependency and rule, the dependencies that its events come from.
        self.origins = {name: [node] for name, node in self.dependencies.items()}
        for rule in logic.rules:
            self.origins[rule.name] = self._origins_of(rule.inputs())
        self.domains = self._find_domains()
        self.slots: list[Slot] = []
        self._next_cell = len(self.domains)
        # For each dependency and rule, what an edit must leave alone for its state to stay.
        self._shapes: dict[str, object] = {name: self._key_expressions(name) for name in self.dependencies}
        self.rules: dict[str, RuleNode] = {}
        for rule in logic.rules:
            self.rules[rule.name] = self._rule(rule)
        self.triggers = [
            self._trigger(trigger, position, identity, firings)
            for position, trigger in enumerate(logic.trigger_conditions(), len(self.rules))
        ]
        self.sources = self._find_sources(dedupe)
        # Any event of a key keeps it from being forgotten, even one whose own path has no state.
        if any(domain.keyed and domain.tracked for domain in self.domains):
            for domain in self.domains:
                domain.tracked |= domain.keyed
        self.key_ttl = logic.key_ttl or max(_DEFAULT_KEY_TTL, *(duration or 0 for duration in self._durations()))

    def steps(self) -> Iterator[StepNode]:
        return chain.from_iterable(rule.steps for rule in self.rules.values())

    def holders(self) -> Iterator[MatchingNode]:
        return chain(self.rules.values(), self.triggers)

    def inputs(self) -> Iterator[DependencyNode | RuleNode]:
        return chain(self.dependencies.values(), self.rules.values())

    def nodes(self) -> Iterator[Node]:
        rules = chain.from_iterable((rule, *rule.steps) for rule in self.rules.values())
        return chain(self.sources.values(), self.dependencies.values(), rules, self.triggers)

    def domain_of(self, name: str) -> Domain:
        return self.origins[name][0].domain

    def _origins_of(self, names: Sequence[str]) -> list[DependencyNode]:
        return list(dict.fromkeys(origin for name in names for origin in self.origins[name]))

    def _key_expressions(self, name: str) -> list[str]:
        return sorted({origin.spec.key or "" for origin in self.origins[name]})

    def _find_domains(self) -> list[Domain]:
        logic = self._logic
        joined = [self._origins_of(logic.conditions_of(trigger).names) for trigger in logic.trigger_conditions()]
        groups: list[set[DependencyNode]] = []
        for members in map(set, (*self.origins.values(), *joined)):
            apart = [group for group in groups if not group & members]
            groups = [*apart, members.union(*(group for group in groups if group & members))]
        domains = []
        for index, group in enumerate(groups):
            name = " ".join(sorted(node.clock_name for node in group))
            keyed, timed = any(node.spec.key for node in group), any(node.spec.time for node in group)
            domains.append(Domain(index, name, keyed, self.lateness, on_arrival=not (timed or self.lateness)))
            for node in group:
                node.domain = domains[-1]
        return domains

    def _find_sources(self, dedupe: Dedupe) -> dict[Subject, SourceNode]:
        sources: dict[Subject, SourceNode] = {}
        for node in self.dependencies.values():
            subject = (node.spec.event_source_name, node.spec.event_name)
            source = sources.setdefault(subject, SourceNode(dedupe.of(subject), self._notes))
            source.dependencies.append(node)
            source.immediate &= node.domain.on_arrival
        for source in sources.values():
            for node in source.dependencies:
                node.domain.tracked |= not source.immediate
        return sources

    def _rule(self, rule: Rule) -> RuleNode:
        domain, limit = self.domain_of(rule.name), self._logic.limits.window_events
        steps = [
            StepNode(f"rule/{rule.name}/{index}", spec.kind, spec.build(), limit, self._notes)
            for index, spec in enumerate(rule.steps)
        ]
        matcher = None
        if join := rule.join:
            matcher = Matcher(compile_conditions(join.conditions), join.within, emit_expired=join.emit == "expired")
        node = RuleNode(rule.name, len(self.rules), list(rule.inputs()), matcher, steps, self._notes)
        shape = [self._key_expressions(rule.name), [(each.kind, each.step.shape) for each in steps]]
        self._shapes[rule.name] = shape
        self._give_holding(node, domain, shape)
        for each in steps:
            if each.step.state_type:
                each.slot = self._slot(each.name, domain, shape, has_rows=each.step.has_rows)
                if each.step.has_timers:
                    domain.timers.append((each.slot, each.step.due))
        node.reads = self._latest_reads(steps)
        domain.runners.append(node)
        return node

    def _trigger(
        self, spec: TriggerConditions, position: int, identity: Identity, firings: list[Firing]
    ) -> TriggerNode:
        conditions = self._logic.conditions_of(spec)
        resets = [compile_cron(reset.by_time.cron, reset.by_time.timezone) for reset in spec.conditions_reset]
        matcher = Matcher(conditions, spec.conditions_within, resets)
        node = TriggerNode(spec.name, position, matcher, identity, firings, self._notes)
        domain = self.domain_of(conditions.names[0])
        self._give_holding(node, domain, domain.keyed)
        domain.runners.append(node)
        return node

    def _give_holding(self, node: MatchingNode, domain: Domain, shape: object) -> None:
        if node.matcher and node.matcher.conditions.held:
            node.slot = self._slot(node.name, domain, shape)
            if node.matcher.has_timers:
                domain.timers.append((node.slot, node.matcher.due))

    def _latest_reads(self, steps: list[StepNode]) -> list[tuple[str, Slot, bool]] | None:
        """Only the names that some expression reads are kept."""
        expressions = [formula.expression for each in steps for formula in each.step.formulas]
        members = [expression.members("latest") for expression in expressions if "latest" in expression.names]
        if not members:
            return None
        reads = []
        for node in self.inputs():
            name = node.input_name
            if any(names is None or name in names for names in members):
                domain = self.domain_of(name)
                node.latest = node.latest or self._slot(f"latest/{name}", domain, self._shapes[name])
                reads.append((name, node.latest, domain.keyed))
        return reads

    def _slot(self, node: str, domain: Domain, shape: object, *, has_rows: bool = False) -> Slot:
        slot = Slot(fingerprint(node, shape), node, self._next_cell, has_rows)
        self._next_cell += 1 + has_rows
        self.slots.append(slot)
        domain.tracked = True
        return slot

    def _durations(self) -> Iterator[Micros | None]:
        yield self.lateness
        yield from (rule.join.within for rule in self._logic.rules if rule.join)
        yield from (trigger.conditions_within for trigger in self._logic.trigger_conditions())
        yield from chain.from_iterable(node.step.durations for node in self.steps())
