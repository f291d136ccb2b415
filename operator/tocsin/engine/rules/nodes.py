"""Rules and triggers as they run in a tick."""

from collections import deque
from typing import Any

from tocsin.core.errors import describe
from tocsin.core.event import Event, Firing
from tocsin.core.identity import Identity
from tocsin.core.note import Note
from tocsin.core.times import Micros
from tocsin.engine.plan import RulePlan, StepPlan, TriggerPlan
from tocsin.engine.rules.matching import Match, Matcher
from tocsin.engine.rules.steps.alert import AlertStep
from tocsin.engine.rules.steps.base import StatefulStep, StatelessStep, TimedStep
from tocsin.engine.rules.tables import Table
from tocsin.engine.state.format import Latest
from tocsin.engine.state.store import KeyState, Rows, Slot, Store
from tocsin.engine.tick import Node, Tick


class StatelessNode(Node):
    """Runs a step, and turns its failures into counted drops."""

    # A lookup's, from its ConfigMap.
    table: Table | None = None

    def __init__(self, plan: StepPlan, notes: deque[Note]) -> None:
        super().__init__(plan.id, notes)
        assert isinstance(plan.step, StatelessStep)
        self.plan, self.step = plan, plan.step

    def run(self, inputs: list[Event], tick: Tick) -> list[Event]:
        out: list[Event] = []
        tick.node, tick.out = self, out
        for event in inputs:
            try:
                self.step.take(event, tick)
            except Exception as error:
                tick.fail(event, error)
        self.received += len(inputs)
        self.passed += len(out)
        return out


class StatefulNode(Node):
    """Also fetches and stores the key's state, and runs the step's timers."""

    def __init__(self, plan: StepPlan, slot: Slot, max_rows: int, notes: deque[Note]) -> None:
        super().__init__(plan.id, notes)
        assert isinstance(plan.step, StatefulStep)
        self.plan, self.step, self.slot, self.max_rows = plan, plan.step, slot, max_rows
        self.timed = plan.step if isinstance(plan.step, TimedStep) and plan.step.has_timers else None
        self.is_alert = isinstance(plan.step, AlertStep)

    def run(self, inputs: list[Event], tick: Tick) -> list[Event]:
        step, timed = self.step, self.timed if tick.cause is None else None
        before = state = tick.state.cells[self.slot.index]
        if not inputs and not (timed and state is not None and timed.due(state) <= tick.time):
            return inputs
        out: list[Event] = []
        tick.node, tick.out = self, out
        tick.rows = self.rows(tick.store, tick.state) if step.has_rows else None
        for event in inputs:
            try:
                state = step.take(state, event, tick)
            except Exception as error:
                tick.fail(event, error)
            if state is None and tick.rows:
                tick.rows.keep_last(0)
        while timed and state is not None and timed.due(state) <= tick.time:
            try:
                state = timed.expire(state, tick)
            except Exception as error:
                # Kept, the state would fail in the same way for ever.
                tick.drop(None, "error", describe(error))
                state = None
        if state is not None or before is not None or step.has_rows:
            self.keep(tick.store, tick.state, state)
        self.received += len(inputs)
        self.passed += len(out)
        return out

    def rewind(self, store: Store, owner: KeyState, time: Micros) -> None:
        if (state := owner.cells[self.slot.index]) is not None:
            self.step.rewind(state, time)
            store.put(owner, self.slot, state)
            if self.step.has_rows:
                self.rows(store, owner).rewind(time)

    def keep(self, store: Store, owner: KeyState, state: Any) -> None:
        store.put(owner, self.slot, state)
        if self.is_alert:
            store.index_alert(self.slot, owner.key, state is not None and state.is_open)

    def rows(self, store: Store, owner: KeyState) -> Rows:
        rows: Rows | None = owner.cells[self.slot.index + 1]
        if rows is None:
            rows = owner.cells[self.slot.index + 1] = Rows(store, self.slot, owner.key, self.step.new_accumulators())
        return rows


StepNode = StatelessNode | StatefulNode


class MatchingNode(Node):
    """A trigger, or a rule, which may have a join."""

    def __init__(self, node_id: str, position: int, matcher: Matcher | None, notes: deque[Note]) -> None:
        super().__init__(node_id, notes)
        self.position, self.matcher = position, matcher
        # For held events.
        self.slot: Slot | None = None

    def match(self, matcher: Matcher, tick: Tick) -> list[Match]:
        count = 0
        for name in matcher.conditions.names:
            if name in tick.events:
                count += len(tick.events[name])
        self.received += count
        if self.slot is None:
            return matcher.each(tick) if count else []
        before = tick.state.cells[self.slot.index]
        if not count and not (tick.cause is None and before and matcher.due(before) <= tick.time):
            return []
        tick.node = self
        held = before or {}
        try:
            matches = matcher.run(held, tick)
        except Exception as error:
            tick.drop(tick.cause, "error", describe(error))
            held, matches = {}, []
        if held or before is not None:
            tick.store.put(tick.state, self.slot, held or None)
        return matches

    def rewind(self, store: Store, owner: KeyState, time: Micros) -> None:
        if self.matcher and self.slot and (held := owner.cells[self.slot.index]):
            self.matcher.rewind(held, time)
            store.put(owner, self.slot, held)


class RuleNode(MatchingNode):
    def __init__(self, plan: RulePlan, position: int, matcher: Matcher | None, notes: deque[Note]) -> None:
        super().__init__(plan.id, position, matcher, notes)
        self.plan, self.name, self.inputs = plan, plan.spec.name, plan.input_names
        self.steps: list[StepNode] = []
        # Where its newest event is kept, if another rule reads that.
        self.latest: Slot | None = None
        # What its own expressions can find in `latest`: a name, its slot, and whether it is keyed.
        self.reads: list[tuple[str, Slot, bool]] | None = None

    def run(self, tick: Tick) -> None:
        if self.matcher:
            events = self._join(self.matcher, tick)
        else:
            events = []
            for name in self.inputs:
                if name in tick.events:
                    events += tick.events[name]
            self.received += len(events)
        if not events and tick.cause:
            return
        if self.reads is not None:
            found = (
                (name, (tick.state if keyed else tick.store.unkeyed).cells[at.index]) for name, at, keyed in self.reads
            )
            tick.scope["latest"] = {name: latest.data for name, latest in found if latest}
        for step in self.steps:
            events = step.run(events, tick)
        if not events:
            return
        tick.events[self.name] = events
        self.passed += len(events)
        if self.latest:
            tick.store.put(tick.state, self.latest, Latest(events[-1].data))
        if self.notes is not None:
            for event in events:
                self.notes.append(Note(tick.time, self.id, "passed", tick.key, event))

    def rewind(self, store: Store, owner: KeyState, time: Micros) -> None:
        super().rewind(store, owner, time)
        for step in self.steps:
            if isinstance(step, StatefulNode):
                step.rewind(store, owner, time)

    def _join(self, matcher: Matcher, tick: Tick) -> list[Event]:
        events: list[Event] = []
        tick.node, tick.out = self, events
        for match in self.match(matcher, tick):
            _, _, newest = max((event.time, name in tick.events, name) for name, event in match.items())
            data = {name: event.data for name, event in match.items()}
            tick.emit(match[newest], data, tuple(event.id for event in match.values()))
        return events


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
        self._owner = f"{identity.namespace}/{identity.name}/{identity.uid}/{plan.spec.name}"
        self._fires_unkeyed = identity.partition == 0

    def run(self, tick: Tick) -> None:
        matches = self.match(self.matcher, tick)
        if not matches or not (tick.key or self._fires_unkeyed):
            return
        self.passed += len(matches)
        for ordinal, match in enumerate(matches):
            firing = Firing(tick.new_id(self._owner, ordinal), self.trigger_name, tick.key, tick.time, match)
            self._firings.append(firing)
            if self.notes is not None:
                causes = tuple([event.id for event in match.values()])
                self.notes.append(Note(tick.time, self.id, "fired", tick.key, None, "", "", causes, firing.id))
