"""Steps as they run in a tick."""

from collections import deque
from typing import Any

from tocsin.core.errors import describe
from tocsin.core.event import Event
from tocsin.core.note import Note
from tocsin.core.times import Micros, format_time
from tocsin.engine.plan import Plan, StepPlan
from tocsin.engine.rules.steps.alert import AlertStep
from tocsin.engine.rules.steps.base import StatefulStep, StatelessStep, TimedStep
from tocsin.engine.rules.tables import Table
from tocsin.engine.state.format import Clock
from tocsin.engine.state.rows import LabelledRows, Rows
from tocsin.engine.state.store import KeyState, Slot, Store
from tocsin.engine.tick import Node, Tick
from tocsin.engine.time import marks

# The most timers that one leap of a key's clock runs in one rule.
MOST_OVERDUE = 1000


class StatelessNode(Node):
    """Runs a step, and turns its failures into counted drops."""

    # Where a lookup finds its rows, if they are not in the manifest: in its ConfigMap's table, or in keys' state.
    table: Table | None = None
    row_slot: Slot | None = None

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

    def __init__(self, plan: StepPlan, whole: Plan, slot: Slot, rule_timers: list[Slot], notes: deque[Note]) -> None:
        """`rule_timers` gets the slot of each step of the rule that has timers."""
        super().__init__(plan.id, notes)
        assert isinstance(plan.step, StatefulStep)
        self.plan, self.step, self.slot = plan, plan.step, slot
        self.limits, self.max_rows, self.key_ttl = whole.limits, whole.limits.window_events, whole.key_ttl
        self.timed = plan.step if isinstance(plan.step, TimedStep) and plan.step.has_timers else None
        self.is_alert = isinstance(plan.step, AlertStep)
        self._rule_timers = rule_timers
        if self.timed:
            rule_timers.append(slot)

    def run(self, inputs: list[Event], tick: Tick) -> list[Event]:
        before = state = tick.state.cells[self.slot.index]
        clock, step = tick.marked, self.step
        if not inputs and not (clock and tick.cause is None and self._is_due(state, clock, tick.time)):
            return inputs
        out: list[Event] = []
        tick.node, tick.out = self, out
        tick.rows = self.rows(tick.store, tick.state) if step.has_rows else None
        if clock:
            state = self._run_marked(state, inputs, tick, clock)
        else:
            for event in inputs:
                try:
                    state = step.take(state, event, tick)
                except Exception as error:
                    tick.fail(event, error)
                if state is None and tick.rows:
                    tick.rows.keep_last(0)
        if state is not None or before is not None or step.has_rows:
            self.keep(tick.store, tick.state, state)
        self.received += len(inputs)
        self.passed += len(out)
        return out

    def _run_marked(self, state: Any, inputs: list[Event], tick: Tick, clock: Clock) -> Any:
        """In a tick of timers, or of an event that a timer has gone past."""
        for given in inputs:
            if given.time > tick.instant:
                state = self._run_timers(state, tick, clock, given.time - 1)
            if event := marks.take_in(self, self.slot, given, tick, clock):
                try:
                    state = self.step.take(state, event, tick)
                except Exception as error:
                    tick.fail(event, error)
                if state is None and tick.rows:
                    tick.rows.keep_last(0)
        if tick.cause is None:
            state = self._run_timers(state, tick, clock, tick.instant)
        tick.return_to_instant()
        return state

    def _is_due(self, state: Any, clock: Clock, time: Micros) -> bool:
        if self.timed is None or state is None:
            return False
        return self.timed.due(state) <= time and marks.earliest_timer(clock, self.slot) <= time

    def _run_timers(self, state: Any, tick: Tick, clock: Clock, until: Micros) -> Any:
        if self.timed is None or not self._is_due(state, clock, until):
            return state
        earliest = marks.earliest_timer(clock, self.slot)
        while state is not None and (due := self.timed.due(state)) <= until:
            tick.time = max(due, earliest, tick.instant)
            try:
                if tick.time <= tick.overdue_until and self._skips(self.timed, state, tick, clock):
                    break
                marks.timer_ran(clock, self.slot, tick.time, idle=self.timed.is_idle(state))
                state = self.timed.expire(state, tick)
            except Exception as error:
                # Kept, the state would fail in the same way for ever.
                tick.drop(None, "error", describe(error))
                state = None
        if state is None and tick.rows:
            tick.rows.keep_last(0)
        return state

    def _skips(self, step: TimedStep[Any], state: Any, tick: Tick, clock: Clock) -> bool:
        """Counts a timer that a leap of the clock made due. Past the bound, only each step's last one runs."""
        mark = marks.mark_of(clock, self.slot)
        assert clock.marks
        run = sum(clock.marks[slot.id].overdue for slot in self._rule_timers if slot.id in clock.marks)
        if run + len(self._rule_timers) < MOST_OVERDUE or not (count := step.skip(state, tick.overdue_until, tick)):
            mark.overdue += 1
            return False
        mark.idle = step.due(state)
        problem = f"the key's clock leapt to {format_time(tick.overdue_until + 1)}, and one leap runs {MOST_OVERDUE:,}"
        self.drop(tick.time, tick.key, None, "leap_full", f"{problem} timers: {count:,} more were passed over")
        self.dropped["leap_full"] += count - 1
        return True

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
            kind = LabelledRows if self.step.labels_rows else Rows
            rows = owner.cells[self.slot.index + 1] = kind(store, self.slot, owner.key, self.step.new_accumulators())
        return rows


StepNode = StatelessNode | StatefulNode
