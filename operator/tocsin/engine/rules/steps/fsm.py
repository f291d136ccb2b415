"""`fsm` is a state machine for each key, moved by events and by time."""

from collections.abc import Iterable

from msgspec import Raw, Struct, structs
from pydantic import Field

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Event, Json
from tocsin.core.spec import Fault, Spec
from tocsin.core.times import Micros, format_time
from tocsin.engine.rules.formulas import Formula, FormulaText
from tocsin.engine.rules.steps.base import TimedStep
from tocsin.engine.rules.waits import Lengths, Wait, WaitText, durations_of, formulas_of, work_out
from tocsin.engine.state.format import NEVER, pack, unpack
from tocsin.engine.state.rows import Rows
from tocsin.engine.tick import Tick, added


class Transition(Spec):
    from_: str | None = Field(None, alias="from", min_length=1, description="The state that it leaves. Default: any.")
    to: str = Field(min_length=1, description="The state that it enters.")
    when: FormulaText | None = Field(None, description="CEL: take it on an event for which this is true.")
    after: WaitText | None = Field(None, description="In place of when: take it this long after from was entered.")

    def faults(self) -> Iterable[Fault]:
        if bool(self.when) == bool(self.after):
            yield Fault((), "give exactly one of when and after")
        if self.after and not self.from_:
            yield Fault(("after",), "needs from")


class Machine(Spec):
    """Each transition emits the newest event with fsm.from and fsm.to."""

    initial: str = Field(min_length=1, description="The state that a key enters at its first event.")
    transitions: list[Transition] = Field(min_length=1, description="On an event, the first that applies is taken.")

    def states(self) -> set[str]:
        """Those that can be entered."""
        return {self.initial, *(transition.to for transition in self.transitions)}

    def faults(self) -> Iterable[Fault]:
        for index, transition in enumerate(self.transitions):
            if transition.from_ and transition.from_ not in self.states():
                yield Fault(("transitions", index, "from"), f"nothing enters {transition.from_!r}", warning=True)


class Position(Struct, array_like=True, gc=False):
    state: str
    entered: Micros
    newest: Raw
    lengths: Lengths | None = None


class MachineStep(TimedStep[Position]):
    state_type = Position

    def __init__(self, spec: Machine) -> None:
        self._initial = spec.initial
        self._states = spec.states() | {transition.from_ for transition in spec.transitions}
        self._on_event = [(each.from_, Formula(each.when), each.to) for each in spec.transitions if each.when]
        # For each state, its waits and where each leads.
        self._on_time: dict[str | None, dict[Wait, str]] = {}
        for each in spec.transitions:
            if each.after:
                leaving = self._on_time.setdefault(each.from_, {})
                leaving[Wait(f"after #{len(leaving) + 1}", each.after)] = each.to
        waits = [wait for leaving in self._on_time.values() for wait in leaving]
        self._from_data = formulas_of(waits)
        self.formulas = [*(when for _, when, _ in self._on_event), *self._from_data]
        self.durations = durations_of(waits)
        self.has_timers = bool(waits)

    def take(self, state: Position | None, event: Event, tick: Tick) -> Position:
        present = state.state if state else self._initial
        for source, when, target in self._on_event:
            if source in (None, present) and when.is_true(event, tick.scope):
                entered = Position(target, tick.time, pack(event), self._lengths(target, event, tick))
                _announce(present, target, event, tick)
                return entered
        state = state or Position(present, tick.time, Raw())
        state.lengths = state.lengths or self._lengths(present, event, tick)
        state.newest = pack(event)
        tick.drop(event, "unchanged", f"no transition from {present} applies")
        return state

    def due(self, state: Position) -> Micros:
        return self._next(state)[0]

    def expire(self, state: Position, tick: Tick) -> Position:
        newest, target = unpack(state.newest), self._next(state)[1]
        _announce(state.state, target, newest, tick)
        return self._after_a_timer(state, target, tick.time, tick)

    def skip(self, state: Position, until: Micros, tick: Tick) -> int:
        """With no event between them, timers go round in a cycle, so whole laps of it are passed over at once."""
        count = 0
        visits: dict[str, tuple[Micros, int]] = {}
        while True:
            due, target = self._next(state)
            if self.due(entered := self._after_a_timer(state, target, due, tick)) > until:
                return count
            state.state, state.entered, state.lengths, count = target, due, entered.lengths, count + 1
            if visit := visits.get(target):
                laps = (until - self.due(state)) // (due - visit[0])
                state.entered, count = due + laps * (due - visit[0]), count + laps * (count - visit[1])
                visits.clear()
            visits[target] = (state.entered, count)

    def _next(self, state: Position) -> tuple[Micros, str]:
        """The shortest wait's end, and where it leads; the first listed among equals."""
        soonest = (NEVER, "")
        for wait, target in self._on_time.get(state.state, {}).items():
            if (end := wait.end(state.entered, state.lengths)) < soonest[0]:
                soonest = (end, target)
        return soonest

    def _lengths(self, name: str, event: Event, tick: Tick) -> Lengths | None:
        return (work_out(self._on_time.get(name, ()), event, tick) or None) if self._from_data else None

    def _after_a_timer(self, state: Position, target: str, time: Micros, tick: Tick) -> Position:
        entered = structs.replace(state, state=target, entered=time, lengths=None)
        try:
            entered.lengths = self._lengths(target, unpack(state.newest), tick) if self._from_data else None
        except EvaluationError as error:
            tick.skip(unpack(state.newest), "unusable_wait", f"no timer leaves {target}: {error}")
        return entered

    def rewind(self, state: Position, time: Micros) -> None:
        state.entered = min(state.entered, time)

    def adapt(self, state: Position) -> Position | None:
        return state if state.state in self._states else None

    def describe(self, state: Position, rows: Rows | None) -> dict[str, Json]:
        return {"state": state.state, "since": format_time(state.entered)}


def _announce(left: str, entered: str, newest: Event, tick: Tick) -> None:
    tick.emit(newest, added(newest.data, {"fsm": {"from": left, "to": entered}}))
