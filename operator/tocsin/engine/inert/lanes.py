"""The two ways in which a source's events can be inert."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Any

from msgspec import structs

from tocsin.core.event import Event
from tocsin.core.note import Note
from tocsin.core.times import Micros
from tocsin.engine.admission.dependencies import DependencyNode, SourceNode
from tocsin.engine.admission.rejection import FILTERED, SCREENED_OUT
from tocsin.engine.graph import Graph
from tocsin.engine.inert.unwritten import stand_in
from tocsin.engine.rules.formulas import Verdict
from tocsin.engine.rules.nodes import RuleNode
from tocsin.engine.rules.step_nodes import StatefulNode
from tocsin.engine.state.store import Store
from tocsin.engine.tick import Node

# From a message and its arrival to its event.
Decode = Callable[[bytes, Micros], Event]
# Lists with an item for each event.
Findings = list[list[Any]]
# A node, a reason, and how many it dropped for that.
Drops = list[tuple[Node, str, int]]

# Writing a longer history all at once, for a viewer, would hold up the Sensor.
_MOST_UNWRITTEN = 20_000


class Lane(ABC):
    # The parts of an event's data that it reads. () is all of it.
    paths: set[tuple[str, ...]]
    _notes_for_each: int

    def __init__(self, source: SourceNode) -> None:
        self._source = source

    @abstractmethod
    def judge(self, events: Sequence[Event], in_time: Iterator[bool]) -> tuple[Findings, list[bool]]:
        """Whether each of the first so many is inert, as far as its data shows. Changes nothing."""

    def take(self, findings: Findings, arrivals: list[Micros], messages: list[bytes], decode: Decode) -> int:
        """Counts and notes a run of new events, up to the first whose key's state needs a tick. Says how many."""
        source, count = self._source, self._see_keys(findings, arrivals)
        if not count:
            return 0
        if count < len(arrivals):
            findings, arrivals, messages = [each[:count] for each in findings], arrivals[:count], messages[:count]
        source.received += count
        source.passed += count
        write = partial(self._notes, findings, arrivals, messages, decode)
        note = stand_in(arrivals[0], source.id, write)
        for node, reason, dropped in self._count(findings):
            node.dropped[reason] = node.dropped.get(reason, 0) + dropped
            if node.notes is not None:
                node.last_drops[reason] = note
        if (notes := source.notes) is not None:
            is_long = (notes.maxlen or 0) > _MOST_UNWRITTEN
            notes.extend(write() if is_long else repeat(note, count * self._notes_for_each))
        return count

    def _see_keys(self, findings: Findings, arrivals: list[Micros]) -> int:
        return len(arrivals)

    @abstractmethod
    def _count(self, findings: Findings) -> Drops:
        """Counts what the nodes past the source received and passed, and gives what they dropped."""

    @abstractmethod
    def _notes(self, findings: Findings, arrivals: list[Micros], messages: list[bytes], decode: Decode) -> list[Note]:
        """As `feed` would have written them."""


class Filtered(Lane):
    """Every dependency rejects the event. The findings are each one's rejections, and then what each transform gave."""

    def __init__(self, source: SourceNode) -> None:
        super().__init__(source)
        self.paths = set()
        for node in source.dependencies:
            self.paths |= {()} if node.filtered_paths is None else node.filtered_paths
        self._notes_for_each = 1 + len(source.dependencies)

    def judge(self, events: Sequence[Event], in_time: Iterator[bool]) -> tuple[Findings, list[bool]]:
        rejections, transformed = [], []
        for node in self._source.dependencies:
            given = node.as_transformed(events)
            rejections.append(node.rejections(given, in_time))
            if node.transform:
                transformed.append([event.data for event in given])
        inert = [rejection is not None for rejection in rejections[0]]
        for more in rejections[1:]:
            inert = [so_far and rejection is not None for so_far, rejection in zip(inert, more, strict=False)]
        return rejections + transformed, inert

    def _count(self, findings: Findings) -> Drops:
        drops: Drops = []
        for node, rejections in zip(self._source.dependencies, findings, strict=False):
            node.received += len(rejections)
            if rejections[0] is SCREENED_OUT and rejections.count(SCREENED_OUT) == len(rejections):
                drops.append((node, FILTERED, len(rejections)))
                continue
            reasons = [rejection.reason for rejection in rejections]
            drops += [(node, reason, reasons.count(reason)) for reason in sorted(set(reasons))]
        return drops

    def _notes(self, findings: Findings, arrivals: list[Micros], messages: list[bytes], decode: Decode) -> list[Note]:
        notes, nodes = [], self._source.dependencies
        for time, message, *found in zip(arrivals, messages, *findings, strict=True):
            notes.append(Note(time, self._source.id, "passed", "", None, message=message))
            transformed = iter(found[len(nodes) :])
            for node, rejection in zip(nodes, found, strict=False):
                notes.append(note := Note(time, node.id, "dropped", "", None, rejection.reason, rejection))
                if node.transform:
                    note.event = structs.replace(decode(message, time), data=next(transformed))
                else:
                    note.message = message
                if rejection is SCREENED_OUT:
                    note.detail = node.why_screened_out(note.event or decode(message, time))
        return notes


class Gated(Lane):
    """The one dependency takes the event, and each rule's gate is false of it. The findings are the keys."""

    def __init__(self, source: SourceNode, rules: list[RuleNode], store: Store, max_keys: int) -> None:
        super().__init__(source)
        self.paths, self._notes_for_each = {()}, 2 + len(rules)
        self._dependency, self._store, self._max_keys = source.dependencies[0], store, max_keys
        self._gates = [(rule, rule.steps[0], gate) for rule in rules if (gate := rule.steps[0].step.gate)]
        self._slots = [step.slot for _, step, _ in self._gates if isinstance(step, StatefulNode)]

    def judge(self, events: Sequence[Event], in_time: Iterator[bool]) -> tuple[Findings, list[bool]]:
        keys = self._dependency.keys_of(events, in_time)
        inert = self._dependency.takes_each(events, keys, in_time)
        for _, _, gate in self._gates:
            results = gate.test.values(events, keys, in_time)
            inert = [so_far and result is False for so_far, result in zip(inert, results, strict=False)]
        return [keys], inert

    def _see_keys(self, findings: Findings, arrivals: list[Micros]) -> int:
        domain = self._dependency.domain
        if not domain.tracked:
            return len(arrivals)
        return self._store.see_at_rest(
            findings[0], arrivals, domain.index, domain.clock_name, self._slots, self._max_keys
        )

    def _count(self, findings: Findings) -> Drops:
        count = len(findings[0])
        self._dependency.received += count
        self._dependency.passed += count
        for rule, step, _ in self._gates:
            rule.received += count
            step.received += count
        return [(step, gate.reason, count) for _, step, gate in self._gates]

    def _notes(self, findings: Findings, arrivals: list[Micros], messages: list[bytes], decode: Decode) -> list[Note]:
        notes = []
        for time, message, key in zip(arrivals, messages, findings[0], strict=True):
            notes.append(Note(time, self._source.id, "passed", "", event := decode(message, time)))
            notes.append(Note(time, self._dependency.id, "passed", key, taken := structs.replace(event, time=time)))
            for _, step, (test, reason) in self._gates:
                notes.append(Note(time, step.id, "dropped", key, taken, reason, Verdict(test, "false", event.data)))
        return notes


def lanes_of(graph: Graph, store: Store, max_keys: int) -> dict[SourceNode, Lane]:
    lanes: dict[SourceNode, Lane] = {}
    for source in graph.sources.values():
        dependencies = source.dependencies
        if source.splitters or not all(node.can_be_sifted for node in dependencies):
            continue
        if source.immediate and len(dependencies) == 1 and (rules := _gated_rules(graph, dependencies[0])):
            lanes[source] = Gated(source, rules, store, max_keys)
        elif all(node.has_filters for node in dependencies):
            lanes[source] = Filtered(source)
    return lanes


def _gated_rules(graph: Graph, dependency: DependencyNode) -> list[RuleNode]:
    """The rules that read the dependency, if nothing else does and each gives its events straight to a gate."""
    if dependency.has_scripts or dependency.newest:
        return []
    if any(dependency.name in trigger.conditions.names for trigger in graph.plan.triggers):
        return []
    rules = [rule for rule in graph.rules.values() if dependency.name in rule.inputs]
    return rules if all(map(_begins_with_a_gate, rules)) else []


def _begins_with_a_gate(rule: RuleNode) -> bool:
    if rule.matcher or rule.plan.spec.key or rule.names_inputs or rule.reads is not None:
        return False
    gate = rule.steps[0].step.gate if rule.steps else None
    return gate is not None and not gate.test.reads_time
