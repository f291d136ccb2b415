"""`throttle` passes an event, then none until that long after it."""

from itertools import islice
from typing import Annotated

from msgspec import Struct
from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema

from tocsin.core.event import Event, Json
from tocsin.core.spec import Spec
from tocsin.core.times import Micros, format_time
from tocsin.engine.rules.formulas import Formula, FormulaText
from tocsin.engine.rules.steps.base import StatefulStep, Step, window_has_room
from tocsin.engine.rules.waits import Lengths, Wait, WaitText, formulas_of, read_wait, work_out, write_wait
from tocsin.engine.state.format import NEVER, Row
from tocsin.engine.state.rows import Rows
from tocsin.engine.tick import Tick

_MOST_DESCRIBED = 100


class Throttle(Spec):
    """The long form of throttle. A duration alone is short for {for: DURATION}."""

    for_: WaitText = Field(alias="for", description="After an event passes, none does for this long.")
    by: FormulaText | None = Field(None, description="CEL: each value of this has a throttle of its own, within a key.")


def _read(value: object) -> Throttle | Micros | str:
    return Throttle.model_validate(value) if isinstance(value, dict | Throttle) else read_wait(value)


def _write(value: Throttle | Micros | str) -> Json:
    return value.model_dump(mode="json", exclude_unset=True) if isinstance(value, Throttle) else write_wait(value)


ThrottleField = Annotated[
    Throttle | Micros | str,
    PlainValidator(_read),
    PlainSerializer(_write),
    WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True}),
]


class Passed(Struct, array_like=True, gc=False):
    time: Micros
    lengths: Lengths | None = None


class _Throttling(Step):
    def __init__(self, given: Micros | str) -> None:
        self._wait = Wait("throttle", given)
        self._too_soon = f"another event passed less than {write_wait(given)} before"
        self.formulas = formulas_of([self._wait])
        self.durations = [self._wait.fixed]

    def _end(self, start: Micros, lengths: Lengths | None) -> Micros:
        """A wait with no known length, as after an edit, holds nothing back."""
        end = self._wait.end(start, lengths)
        return start if end == NEVER else end


class ThrottleStep(_Throttling, StatefulStep[Passed]):
    state_type = Passed

    def take(self, state: Passed | None, event: Event, tick: Tick) -> Passed:
        if state and state.time <= tick.time < self._end(state.time, state.lengths):
            tick.drop(event, "throttled", self._too_soon)
            return state
        lengths = work_out([self._wait], event, tick) if self._wait.formula else None
        tick.forward(event)
        return Passed(tick.time, lengths)

    def describe(self, state: Passed, rows: Rows | None) -> dict[str, Json]:
        return {"passed": format_time(state.time), "until": format_time(self._end(state.time, state.lengths))}


class Sweep(Struct, array_like=True, gc=False):
    # No row's wait ends before this.
    next: Micros


class ThrottleByStep(_Throttling, StatefulStep[Sweep]):
    """A row for each value that is throttled: when it passed, and the lengths of its wait."""

    state_type = Sweep
    has_rows = labels_rows = True

    def __init__(self, given: Micros | str, by: str) -> None:
        super().__init__(given)
        self._by = Formula(by)
        self.formulas = [*self.formulas, self._by]
        self.shape = by

    def take(self, state: Sweep | None, event: Event, tick: Tick) -> Sweep | None:
        value, rows = self._by.key(event, tick.scope), tick.rows
        if value in rows and tick.time < self._end_of(rows[value]):
            tick.drop(event, "throttled", f"{self._too_soon}, with the same {self._by.text}")
            return state
        lengths = work_out([self._wait], event, tick) or None
        state = state or Sweep(NEVER)
        while rows and self._end_of(oldest := rows.oldest()) <= tick.time:
            rows.remove(oldest.values[-2])
        # Waits from the data end in any order.
        if len(rows) >= tick.node.max_rows and state.next <= tick.time:
            for row in [row for row in rows if self._end_of(row) <= tick.time]:
                rows.remove(row.values[-2])
            state.next = min(map(self._end_of, rows), default=NEVER)
        if value in rows or window_has_room(tick, event):
            rows.put(tick.time, [lengths], value)
            state.next = min(state.next, self._end(tick.time, lengths))
            tick.forward(event)
        return state

    def describe(self, state: Sweep, rows: Rows | None) -> dict[str, Json]:
        until = {row.values[-2]: format_time(self._end_of(row)) for row in islice(rows or (), _MOST_DESCRIBED)}
        return {"values": len(rows or ()), "until": until}

    def _end_of(self, row: Row) -> Micros:
        return self._end(row.time, row.values[0])


def throttle_step(spec: Throttle | Micros | str) -> Step:
    if not isinstance(spec, Throttle):
        return ThrottleStep(spec)
    return ThrottleByStep(spec.for_, spec.by) if spec.by else ThrottleStep(spec.for_)
