"""The interface of a rule's step. A step is made once for a Sensor, shared by all its keys, and never changed.

To add one, write a file here with its fields (a Spec) and its behaviour, and give it a field and a row in registry.py.
where.py is a StatelessStep, throttle.py a StatefulStep, and fsm.py a TimedStep.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, TypeVar

from pydantic import AfterValidator

from tocsin.core.event import Event, Json
from tocsin.core.spec import Duration
from tocsin.core.times import Micros
from tocsin.engine.rules.accumulators import Sliding
from tocsin.engine.rules.formulas import Formula
from tocsin.engine.state.rows import Rows
from tocsin.engine.tick import Tick

State = TypeVar("State")


def _positive(duration: Micros) -> Micros:
    if not duration:
        raise ValueError("must be longer than 0")
    return duration


Period = Annotated[Duration, AfterValidator(_positive)]


class Gate(NamedTuple):
    """While a key has no state in the step, an event of which `test` is false is dropped, and nothing else happens."""

    test: Formula
    reason: str


class Step:
    """What the plan needs to know of any step."""

    formulas: Sequence[Formula] = ()
    # The default keyTTL is at least the longest of these.
    durations: Sequence[Micros | None] = ()
    # State outlives any edit that leaves this alone, so it must make sense under any other fields.
    shape: object = None
    # How many events limits.windowEvents must let it hold.
    rows_needed = 0
    # It lets such events be taken in runs, without `take`: see engine/inert/.
    gate: Gate | None = None


class StatelessStep(Step, ABC):
    @abstractmethod
    def take(self, event: Event, tick: Tick) -> None:
        """Deal with one event, telling `tick` what became of it. An EvaluationError drops it as unusable."""


class StatefulStep(Step, ABC, Generic[State]):
    """A key's state comes in and goes back. None is no state."""

    # A small Struct, which is journalled as it is.
    state_type: ClassVar[Any]
    # Whether the step keeps events in `tick.rows`, and whether those are LabelledRows.
    has_rows = labels_rows = False

    @abstractmethod
    def take(self, state: State | None, event: Event, tick: Tick) -> State | None:
        """As in a StatelessStep, so evaluate before changing the state."""

    @abstractmethod
    def describe(self, state: State, rows: Rows | None) -> dict[str, Json]:
        """The state, for people."""

    def rewind(self, state: State, time: Micros) -> None:
        """The key's first event has set its clock back to `time`: move any later time in the state back to it."""

    def new_accumulators(self) -> list[Sliding]:
        """One for each value in a row."""
        return []

    def adapt(self, state: State) -> State | None:
        """Restored state, mended if an edit has made part of it meaningless. Unchanged state is given back itself."""
        return state


class TimedStep(StatefulStep[State]):
    # False where its fields ask for no wait, which spares its keys the schedule.
    has_timers = True

    @abstractmethod
    def due(self, state: State) -> Micros:
        """The time of the key's next timer, or NEVER."""

    @abstractmethod
    def expire(self, state: State, tick: Tick) -> State | None:
        """That time has come. Afterwards `due` must be later."""

    def is_idle(self, state: State) -> bool:
        """Whether the next timer only tells of events that did not come. Such a timer makes no event late."""
        return False

    def skip(self, state: State, until: Micros, tick: Tick) -> int:
        """Passes over all but the last of the timers up to `until`, and says how many that was.

        Needed where timers set further timers, since a leap of the key's clock could then make any number due.
        """
        return 0


def window_has_room(tick: Tick, event: Event, label: str | None = None) -> bool:
    """Drops the event if there is none. A row can always take the place of one with its label."""
    if len(tick.rows) < tick.node.max_rows or (label is not None and label in tick.rows):
        return True
    tick.drop(event, "window_full", f"the window holds {tick.node.max_rows} events, which is limits.windowEvents")
    return False
