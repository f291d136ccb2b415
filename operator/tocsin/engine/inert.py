"""Events that change nothing, taken a run at a time. They are most of a busy Sensor's events.

An event is inert if every dependency's filters reject it, or if it reaches only rules whose first step drops it and
holds nothing for its key. Such an event needs no tick. It is remembered, counted and noted just as `Engine.feed` would
do, and its key is seen, but all that is done for the whole run at once.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, Protocol

from tocsin.core.event import Event
from tocsin.core.note import Note
from tocsin.core.times import Micros
from tocsin.engine.admission.dependencies import DependencyNode, SourceNode, with_time_and_data
from tocsin.engine.admission.rejection import Check, Rejection
from tocsin.engine.graph import Graph
from tocsin.engine.rules.formulas import Verdict
from tocsin.engine.rules.nodes import RuleNode
from tocsin.engine.rules.step_nodes import StatefulNode
from tocsin.engine.state.store import Store
from tocsin.engine.tick import Node

# An event, its arrival, and the message that it was decoded from.
Offered = tuple[Event, Micros, bytes]


class Lane(Protocol):
    """The way in which one source's events can be inert."""

    def judge(self, event: Event, arrival: Micros) -> Any:
        """None, with nothing changed, unless the event is inert. Otherwise what `account` needs to know of it."""

    def account(self, verdicts: list[Any], arrivals: list[Micros], messages: list[bytes]) -> None:
        """Counts and notes what became of the run at its source and beyond."""


def lanes_of(graph: Graph, store: Store, max_keys: int) -> dict[SourceNode, Lane]:
    lanes: dict[SourceNode, Lane] = {}
    for source in graph.sources.values():
        dependencies = source.dependencies
        if source.splitters:
            continue
        if source.immediate and len(dependencies) == 1 and (rules := _gated_rules(graph, dependencies[0])):
            lanes[source] = Gated(source, rules, store, max_keys)
        elif all(node.plain_filter for node in dependencies):
            lanes[source] = Filtered(source)
    return lanes


def judge_run(
    lane: Lane, first: Event, offered: Iterable[Offered], known: set[str], span: range
) -> tuple[dict[str, Any], list[Micros], list[bytes]]:
    """The verdicts by ID, the arrivals and the messages, up to the first event that cannot be one of the run.

    A run's events are named like the `first`, have IDs that are not `known`, and arrive in order within the `span`.
    """
    source, subject, kind, judge = first.source, first.subject, first.type, lane.judge
    now, due = span.start, span.stop
    verdicts: dict[str, Any] = {}
    arrivals, messages = [], []
    for event, arrival, message in offered:
        if event.subject != subject or event.source != source or event.type != kind or not now <= arrival < due:
            break
        event_id = event.unique_id if event.sender else event.id
        if event_id in known or event_id in verdicts or (verdict := judge(event, arrival)) is None:
            break
        verdicts[event_id], now = verdict, arrival
        arrivals.append(arrival)
        messages.append(message)
    return verdicts, arrivals, messages


class Filtered:
    """Every dependency rejects the event."""

    def __init__(self, source: SourceNode) -> None:
        self._source = source
        self._checks: list[Check] = [node.plain_filter for node in source.dependencies if node.plain_filter]

    def judge(self, event: Event, arrival: Micros) -> list[Rejection] | None:
        rejections = []
        try:
            for check in self._checks:
                if (rejection := check(event)) is None:
                    return None
                rejections.append(rejection)
        except Exception:  # `feed` meets it again, and drops the event.
            return None
        return rejections

    def account(self, verdicts: list[list[Rejection]], arrivals: list[Micros], messages: list[bytes]) -> None:
        source, columns = self._source, []
        for node, rejections in zip(source.dependencies, zip(*verdicts, strict=True), strict=True):
            reasons = _count_drops(node, [rejection.reason for rejection in rejections])
            if source.notes is not None:
                notes = [
                    Note(time, node.id, "dropped", "", None, rejection.reason, rejection, (), "", message)
                    for time, rejection, message in zip(arrivals, rejections, messages, strict=True)
                ]
                columns.append(_keep_last_drops(node, notes, reasons))
        if source.notes is not None:
            passed = [
                Note(time, source.id, "passed", "", None, "", "", (), "", message)
                for time, message in zip(arrivals, messages, strict=True)
            ]
            source.notes.extend(_in_turn(passed, *columns))


class Gated:
    """The one dependency takes the event, and each rule that reads it begins with a `gate` that is false of it."""

    def __init__(self, source: SourceNode, rules: list[RuleNode], store: Store, max_keys: int) -> None:
        self._source, self._rules, self._store, self._max_keys = source, rules, store, max_keys
        self._dependency = source.dependencies[0]
        steps = [rule.steps[0] for rule in rules]
        self._gates = [gate for step in steps if (gate := step.step.gate)]
        self._cells = [step.slot.index for step in steps if isinstance(step, StatefulNode)]

    def judge(self, event: Event, arrival: Micros) -> tuple[str, Event, Event] | None:
        """Gives its key, and the event before and after its dependency."""
        try:
            if (key := self._dependency.key_if_taken(event)) is None:
                return None
            taken, scope = with_time_and_data(event, arrival, event.data), {"key": key}
            for gate in self._gates:
                if not gate.test.is_false(taken, scope):
                    return None
        except Exception:  # `feed` meets it again, and drops the event.
            return None
        return (key, event, taken) if not self._dependency.domain.tracked or self._see(key, arrival) else None

    def _see(self, key: str, arrival: Micros) -> bool:
        """Moves the key's clock, unless there would be more to do than that."""
        store, domain = self._store, self._dependency.domain
        if (state := store.recent.get(key) if key else store.unkeyed) is None:
            # The first key sets the timer of keyTTL, and one too many evicts another.
            if key in store.overdue or not 0 < len(store.recent) < self._max_keys - len(store.overdue):
                return False
        else:
            clock = state.cells[domain.index]
            if state.timers or state.waiting or (clock and (clock.marks or clock.applied > arrival)):
                return False
            for index in self._cells:
                if state.cells[index] is not None:
                    return False
        clock = domain.clock(store.see(key, arrival))
        if arrival > clock.applied:
            clock.applied, clock.closed = arrival, False
        return True

    def account(self, verdicts: list[tuple[str, Event, Event]], arrivals: list[Micros], messages: list[bytes]) -> None:
        source, dependency, count, columns = self._source, self._dependency, len(verdicts), []
        dependency.received += count
        dependency.passed += count
        for rule, (test, reason) in zip(self._rules, self._gates, strict=True):
            rule.received += count
            reasons = _count_drops(step := rule.steps[0], [reason] * count)
            if source.notes is not None:
                notes = [
                    Note(taken.time, step.id, "dropped", key, taken, reason, Verdict(test, "false", taken.data))
                    for key, _, taken in verdicts
                ]
                columns.append(_keep_last_drops(step, notes, reasons))
        if source.notes is not None:
            arrived = [Note(taken.time, source.id, "passed", "", event) for _, event, taken in verdicts]
            entered = [Note(taken.time, dependency.id, "passed", key, taken) for key, _, taken in verdicts]
            source.notes.extend(_in_turn(arrived, entered, *columns))


def _gated_rules(graph: Graph, dependency: DependencyNode) -> list[RuleNode]:
    """The rules that read the dependency, if nothing else does and each gives its events straight to a gate."""
    name = dependency.name
    if dependency.transform or dependency.script_filter or dependency.newest:
        return []
    if any(name in trigger.conditions.names for trigger in graph.plan.triggers):
        return []
    rules = [rule for rule in graph.rules.values() if name in rule.inputs]
    return rules if all(map(_begins_with_a_gate, rules)) else []


def _begins_with_a_gate(rule: RuleNode) -> bool:
    if rule.matcher or rule.plan.spec.key or rule.names_inputs or rule.reads is not None:
        return False
    return bool(rule.steps and rule.steps[0].step.gate)


def _count_drops(node: Node, reasons: list[str]) -> Counter[str]:
    node.received += len(reasons)
    counts = Counter(reasons)
    for reason, count in counts.items():
        node.dropped[reason] = node.dropped.get(reason, 0) + count
    return counts


def _keep_last_drops(node: Node, notes: list[Note], reasons: Iterable[str]) -> list[Note]:
    for reason in reasons:
        node.last_drops[reason] = next(note for note in reversed(notes) if note.reason == reason)
    return notes


def _in_turn(*columns: Sequence[Note]) -> Iterator[Note]:
    """From a list of notes for each node, to the notes of one event after another."""
    return chain.from_iterable(zip(*columns, strict=True))
