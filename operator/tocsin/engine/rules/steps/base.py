"""The interface of a rule's step.

To add one: write a file here with its fields (a Spec) and its behaviour (a Step), and give it a field and a row in
table.py. A step with no state needs only `take`: see where.py. throttle.py adds state, and fsm.py timers.
"""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import AfterValidator

from tocsin.core.event import Event, Json
from tocsin.core.spec import Duration
from tocsin.core.times import Micros
from tocsin.engine.rules.accumulators import Sliding
from tocsin.engine.rules.formulas import Formula
from tocsin.engine.state.format import NEVER
from tocsin.engine.state.store import Rows
from tocsin.engine.tick import Tick

State = TypeVar("State")


def _positive(duration: Micros) -> Micros:
    if not duration:
        raise ValueError("must be longer than 0")
    return duration


Period = Annotated[Duration, AfterValidator(_positive)]


class Step(Generic[State]):
    """Made once for a Sensor, and shared by all its keys. A key's state comes in and goes back; None is no state."""

    # A small Struct, which is journalled as it is. None for a step with no state.
    state_type: ClassVar[Any] = None
    # Whether the step implements `is_open`.
    has_alerts: ClassVar[bool] = False

    formulas: Sequence[Formula] = ()
    # The default keyTTL is at least the longest of these.
    durations: Sequence[Micros | None] = ()
    # State outlives any edit that leaves this alone, so it must make sense under any other fields.
    shape: object = None
    # Whether the step implements `due` and `expire`.
    has_timers = False
    # Whether the step keeps events in `tick.rows`, and how many it must be allowed to.
    has_rows = False
    rows_needed = 0

    def take(self, state: State | None, event: Event, tick: Tick) -> State | None:
        """Deal with one event, telling `tick` what became of it.

        An EvaluationError drops the event as unusable, so evaluate before changing the state.
        """
        raise NotImplementedError

    def due(self, state: State) -> Micros:
        """The time of the key's next timer."""
        return NEVER

    def expire(self, state: State, tick: Tick) -> State | None:
        """That time has come. Afterwards `due` must be later."""
        raise NotImplementedError

    def rewind(self, state: State, time: Micros) -> None:
        """The key's first event has set its clock back to `time`: move any later time in the state back to it."""

    def describe(self, state: State, rows: Rows | None) -> dict[str, Json]:
        """The state, for people."""
        raise NotImplementedError

    def new_accumulators(self) -> list[Sliding]:
        """One for each value in a row."""
        return []

    def adapt(self, state: State) -> State | None:
        """Restored state, mended if an edit has made part of it meaningless. Unchanged state is given back itself."""
        return state

    def is_open(self, state: State) -> bool:
        """An open alert keeps its key from being forgotten."""
        return False

    def unseen_keys(self, keyed: bool) -> Sequence[str]:
        """The keys that have state before their first event."""
        return ()

    def watch(self, blank: Event) -> State:
        """The state of such a key. `blank` has the context of the rule's input, and the time to start from."""
        raise NotImplementedError

    def is_unseen(self, state: State) -> bool:
        """Whether the state has had no event since `watch` made it."""
        return False


def window_has_room(tick: Tick, event: Event) -> bool:
    """Drops the event if there is none."""
    if len(tick.rows) < tick.node.max_rows:
        return True
    tick.drop(event, "window_full", f"the window holds {tick.node.max_rows} events, which is limits.windowEvents")
    return False
