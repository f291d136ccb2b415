"""`fsm` is a state machine for each key, moved by events and by time."""

from collections.abc import Iterable

from msgspec import Raw, Struct
from pydantic import Field

from tocsin.core.event import Event, Json
from tocsin.core.spec import Fault, Spec
from tocsin.core.times import Micros, format_time
from tocsin.engine.rules.formulas import Formula, FormulaText
from tocsin.engine.rules.steps.base import Period, TimedStep
from tocsin.engine.state.format import NEVER, pack, unpack
from tocsin.engine.state.store import Rows
from tocsin.engine.tick import Tick, added


class Transition(Spec):
    from_: str | None = Field(None, alias="from", min_length=1, description="The state that it leaves. Default: any.")
    to: str = Field(min_length=1, description="The state that it enters.")
    when: FormulaText | None = Field(None, description="CEL: take it on an event for which this is true.")
    after: Period | None = Field(None, description="In place of when: take it this long after from was entered.")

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


class MachineStep(TimedStep[Position]):
    state_type = Position

    def __init__(self, spec: Machine) -> None:
        self._initial = spec.initial
        self._states = spec.states() | {transition.from_ for transition in spec.transitions}
        self._on_event = [(each.from_, Formula(each.when), each.to) for each in spec.transitions if each.when]
        # For each state, the shortest wait and where it leads; the first listed among equals.
        self._on_time: dict[str | None, tuple[Micros, str]] = {}
        for each in spec.transitions:
            if each.after and each.after < self._on_time.get(each.from_, (NEVER,))[0]:
                self._on_time[each.from_] = (each.after, each.to)
        self.formulas = [when for _, when, _ in self._on_event]
        self.durations = [transition.after for transition in spec.transitions]
        self.has_timers = bool(self._on_time)

    def take(self, state: Position | None, event: Event, tick: Tick) -> Position:
        newest = pack(event)
        state = state or Position(self._initial, tick.time, newest)
        state.newest = newest
        for source, when, target in self._on_event:
            if source in (None, state.state) and when.value_or_none(event, tick.scope) is True:
                return _move(state, target, event, tick)
        tick.drop(event, "unchanged", f"no transition from {state.state} applies")
        return state

    def due(self, state: Position) -> Micros:
        timed = self._on_time.get(state.state)
        return state.entered + timed[0] if timed else NEVER

    def expire(self, state: Position, tick: Tick) -> Position:
        return _move(state, self._on_time[state.state][1], unpack(state.newest), tick)

    def rewind(self, state: Position, time: Micros) -> None:
        state.entered = min(state.entered, time)

    def adapt(self, state: Position) -> Position | None:
        return state if state.state in self._states else None

    def describe(self, state: Position, rows: Rows | None) -> dict[str, Json]:
        return {"state": state.state, "since": format_time(state.entered)}


def _move(state: Position, target: str, newest: Event, tick: Tick) -> Position:
    tick.emit(newest, added(newest.data, {"fsm": {"from": state.state, "to": target}}))
    state.state, state.entered = target, tick.time
    return state
