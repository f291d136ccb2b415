"""Rules and triggers as they run in a tick."""

from collections import deque
from collections.abc import Sequence

from msgspec import structs

from tocsin.core.errors import EvaluationError, describe
from tocsin.core.event import Event, Firing
from tocsin.core.identity import Identity
from tocsin.core.note import Note
from tocsin.core.times import Micros
from tocsin.engine.plan import RulePlan, TriggerPlan
from tocsin.engine.rules.formulas import Formula
from tocsin.engine.rules.matching import Inputs, Match, Matcher
from tocsin.engine.rules.step_nodes import StatefulNode, StepNode
from tocsin.engine.spec.model import NEW_KEY_NAMES, NO_KEY
from tocsin.engine.state.format import Clock, Latest
from tocsin.engine.state.rows import LabelledRows
from tocsin.engine.state.store import KeyState, Slot, Store
from tocsin.engine.tick import Node, Tick
from tocsin.engine.time import marks
from tocsin.engine.time.domain import Domain


class MatchingNode(Node):
    """A trigger, or a rule, which may have a join."""

    def __init__(self, node_id: str, position: int, matcher: Matcher | None, notes: deque[Note]) -> None:
        super().__init__(node_id, notes)
        self.position, self.matcher = position, matcher
        # For held events.
        self.slot: Slot | None = None
        self.max_rows = 0

    def match(self, matcher: Matcher, tick: Tick) -> list[Match]:
        count, inputs, slot = 0, tick.events, self.slot
        for name in matcher.conditions.names:
            if name in inputs:
                count += len(inputs[name])
        self.received += count
        if slot is None:
            return matcher.each(inputs) if count else []
        before, clock = tick.state.cells[slot.index], tick.marked
        timers = bool(clock and tick.cause is None and marks.earliest_timer(clock, slot) <= tick.time)
        if not count and not (timers and before and matcher.due(before) <= tick.time):
            return []
        tick.node = self
        if slot.has_rows:
            tick.rows = self.rows(tick.store, tick.state)
        try:
            held, matches = matcher.run(before, self._in_time(matcher, slot, tick, clock) if clock else inputs, tick)
            if clock and timers and held and matcher.due(held) <= tick.instant:
                marks.timer_ran(clock, slot, tick.instant, idle=False)
                held = matcher.expire(held, tick, matches)
        except Exception as error:
            tick.drop(tick.cause, "error", describe(error))
            held, matches = None, []
        if clock:
            tick.return_to_instant()
        if held or before is not None or slot.has_rows:
            tick.store.put(tick.state, slot, held)
        return matches

    def _in_time(self, matcher: Matcher, slot: Slot, tick: Tick, clock: Clock) -> Inputs:
        given = [(name, event) for name in matcher.conditions.names for event in tick.events.get(name, ())]
        inputs: Inputs = {}
        for name, event in sorted(given, key=lambda each: each[1].time):
            if taken := marks.take_in(self, slot, event, tick, clock):
                inputs.setdefault(name, []).append(taken)
        return inputs

    def rows(self, store: Store, owner: KeyState) -> LabelledRows:
        assert self.slot
        assert self.matcher
        rows: LabelledRows | None = owner.cells[self.slot.index + 1]
        if rows is None:
            rows = LabelledRows(store, self.slot, owner.key, self.matcher.new_accumulators())
            owner.cells[self.slot.index + 1] = rows
        return rows

    def rewind(self, store: Store, owner: KeyState, time: Micros) -> None:
        if self.matcher and self.slot and (held := owner.cells[self.slot.index]):
            self.matcher.rewind(held, time)
            store.put(owner, self.slot, held)
            if self.slot.has_rows:
                self.rows(store, owner).rewind(time)


class RuleNode(MatchingNode):
    def __init__(self, plan: RulePlan, position: int, matcher: Matcher | None, notes: deque[Note]) -> None:
        super().__init__(plan.id, position, matcher, notes)
        self.plan, self.name, self.inputs = plan, plan.spec.name, plan.input_names
        self.steps: list[StepNode] = []
        # Where its newest event is kept, for the rules that read `latest` or look it up.
        self.newest: list[Slot] = []
        # What its own expressions can find in `latest`: a name, its slot, and whether it is keyed.
        self.reads: list[tuple[str, Slot, bool]] | None = None
        self.names_inputs = any(formula.reads_input for formula in plan.formulas)

    def run(self, tick: Tick) -> None:
        if self.matcher:
            events = self._join(self.matcher, tick)
        else:
            events = []
            for name in self.inputs:
                if name in tick.events:
                    events += _named(name, tick.events[name]) if self.names_inputs else tick.events[name]
            self.received += len(events)
        if events or tick.cause is None:
            self._run_steps(events, tick)

    def _run_steps(self, events: list[Event], tick: Tick) -> None:
        if self.reads is not None:
            self._find_latest(self.reads, tick)
        for step in self.steps:
            events = step.run(events, tick)
            # Only in a tick of timers can a step give out anything with no input.
            if not events and tick.cause is not None:
                return
        if not events:
            return
        tick.events[self.name] = events
        self.passed += len(events)
        for slot in self.newest:
            tick.store.put(tick.state, slot, Latest(events[-1].data))
        if self.notes is not None:
            for event in events:
                self.notes.append(Note(event.time, self.id, "passed", tick.key, event))

    def rewind(self, store: Store, owner: KeyState, time: Micros) -> None:
        super().rewind(store, owner, time)
        for step in self.steps:
            if isinstance(step, StatefulNode):
                step.rewind(store, owner, time)

    def _find_latest(self, reads: list[tuple[str, Slot, bool]], tick: Tick) -> None:
        found = ((name, (tick.state if keyed else tick.store.unkeyed).cells[at.index]) for name, at, keyed in reads)
        tick.scope["latest"] = {name: latest.data for name, latest in found if latest}

    def _join(self, matcher: Matcher, tick: Tick) -> list[Event]:
        if self.plan.where and self.reads is not None:
            self._find_latest(self.reads, tick)
        events: list[Event] = []
        tick.node, tick.out = self, events
        for match in self.match(matcher, tick):
            time, _, name = max((event.time, name in tick.events, name) for name, event in match.items())
            newest = structs.replace(match[name], input=name) if self.names_inputs else match[name]
            data = {name: event.data for name, event in match.items()}
            tick.time = max(time, tick.instant)
            tick.emit(newest, data, tuple(event.id for event in match.values()))
            tick.time = tick.instant
        return events


# The rule, the new key, the event, and what tells its tick from any other.
Handed = tuple["RekeyedRuleNode", str, Event, str]


class RekeyedRuleNode(RuleNode):
    """A rule with a `key` is to its inputs what a dependency is to a source: each event has a tick of its own."""

    def __init__(self, plan: RulePlan, position: int, domain: Domain, notes: deque[Note]) -> None:
        super().__init__(plan, position, None, notes)
        self.domain, self.timed = domain, plan.timed
        self._entered: Event | None = None

    def enter(self, tick: Tick, event: Event) -> None:
        self._entered = event
        if self.notes is not None:
            self.notes.append(Note(tick.time, self.id, "emitted", tick.key, event, "", "", (event.id,)))

    def run(self, tick: Tick) -> None:
        event, self._entered = self._entered, None
        if event or tick.cause is None:
            self._run_steps([event] if event else [], tick)


class Handover:
    """Runs in the ticks of a re-keyed rule's inputs, and passes their events on to their new keys."""

    def __init__(self, rule: RekeyedRuleNode, inputs: Sequence[str], handed: list[Handed]) -> None:
        self.position, self._rule, self._inputs, self._handed = rule.position, rule, inputs, handed
        text = rule.plan.spec.key
        self._key = Formula(text, NEW_KEY_NAMES) if text and text != NO_KEY else None
        self._names_inputs = rule.names_inputs or bool(self._key and self._key.reads_input)

    def run(self, tick: Tick) -> None:
        rule = self._rule
        for name in self._inputs:
            events = tick.events.get(name, ())
            for ordinal, event in enumerate(_named(name, events) if self._names_inputs else events):
                rule.received += 1
                tick.node = rule
                try:
                    key = self._key.key(event, tick.scope) if self._key else ""
                except EvaluationError as error:
                    tick.fail(event, error, "unusable_key")
                else:
                    self._handed.append((rule, key, event, tick.identity(f"{rule.name} {name}", ordinal)))

    def rewind(self, store: Store, owner: KeyState, time: Micros) -> None:
        """It holds nothing."""


def _named(name: str, events: Sequence[Event]) -> list[Event]:
    return [structs.replace(event, input=name) for event in events]


class TriggerNode(MatchingNode):
    matcher: Matcher

    def __init__(
        self,
        plan: TriggerPlan,
        position: int,
        matcher: Matcher,
        identity: Identity,
        firings: list[Firing],
        notes: deque[Note],
    ) -> None:
        super().__init__(plan.id, position, matcher, notes)
        self.trigger_name, self._firings = plan.spec.name, firings
        self.owner = f"{identity.home.origin}/{plan.spec.name}"
        self._inputs = frozenset(matcher.conditions.names)
        self.fires_unkeyed = identity.partition == 0

    def run(self, tick: Tick) -> None:
        # Most ticks of a keyed rule give a trigger nothing, and only held events can time out.
        if self.slot is None and self._inputs.isdisjoint(tick.events):
            return
        matches = self.match(self.matcher, tick)
        if not matches or not (tick.key or self.fires_unkeyed):
            return
        self.passed += len(matches)
        for ordinal, match in enumerate(matches):
            time = max(tick.time, *[event.time for event in match.values()]) if tick.marked else tick.time
            firing = Firing(tick.new_id(self.owner, ordinal), self.trigger_name, tick.key, time, match)
            self._firings.append(firing)
            if self.notes is not None:
                causes = tuple([event.id for event in match.values()])
                self.notes.append(Note(time, self.id, "fired", tick.key, None, "", "", causes, firing.id))
