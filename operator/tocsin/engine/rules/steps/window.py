"""`window` collects events, and emits one summary when it closes."""

from collections.abc import Iterable

from msgspec import Struct, structs
from pydantic import Field

from tocsin.core.event import Event, Json
from tocsin.core.spec import Fault, Spec
from tocsin.core.times import Micros, format_time
from tocsin.engine.rules.accumulators import Sliding, Total
from tocsin.engine.rules.aggregates import Aggregates, AggregateText, add_all
from tocsin.engine.rules.steps.base import Period, StatefulStep, Step, TimedStep, window_has_room
from tocsin.engine.state.store import Rows
from tocsin.engine.tick import Tick


class Window(Spec):
    """Emits the aggregates, and window.start and window.end, when it closes. Give size, count or gap."""

    size: Period | None = Field(None, description="The window's length; with gap, the longest that it stays open.")
    every: Period | None = Field(None, description="Windows end at its multiples since the epoch. Default: size.")
    count: int | None = Field(None, ge=1, description="The window is the last so many events.")
    every_count: int | None = Field(None, ge=1, description="Once full, emit after so many more. Default: count.")
    gap: Period | None = Field(None, description="Close this long after the last event.")
    aggregate: dict[str, AggregateText] = Field({}, description="The summary's fields, each as FUNCTION(EXPR).")

    def faults(self) -> Iterable[Fault]:
        if not (self.size or self.count or self.gap):
            yield Fault((), "a window needs a bound: give size, count or gap")
        if self.count and (self.size or self.gap):
            yield Fault(("count",), "cannot be combined with size or gap")
        if self.every and (self.gap or not self.size):
            yield Fault(("every",), "needs size, and no gap")
        if self.every_count and not self.count:
            yield Fault(("everyCount",), "needs count")
        if "window" in self.aggregate:
            yield Fault(("aggregate", "window"), "the summary has a field of this name already: choose another")


class Open(Struct, array_like=True, gc=False):
    # The newest event, without its data.
    newest: Event
    # The time of the first event since the window was last empty.
    first: Micros
    # A time window's next end, or how many more events a count window waits for.
    next: int
    # Empty where the events themselves are kept, as rows.
    totals: list[Total]


class _WindowStep(StatefulStep[Open]):
    state_type = Open

    def __init__(self, spec: Window, *, slides: bool) -> None:
        self._aggregates = Aggregates(spec.aggregate)
        self.formulas = self._aggregates.formulas
        self.durations = [spec.size, spec.every, spec.gap]
        self.has_rows = slides or self._aggregates.need_values
        every = None if spec.gap else spec.every or spec.size
        self.shape = [spec.size, every, spec.count, spec.every_count or spec.count, spec.gap, self._aggregates.shape]

    def new_accumulators(self) -> list[Sliding]:
        return self._aggregates.new_sliding()

    def rewind(self, state: Open, time: Micros) -> None:
        state.first = min(state.first, time)
        state.newest = structs.replace(state.newest, time=min(state.newest.time, time))

    def describe(self, state: Open, rows: Rows | None) -> dict[str, Json]:
        return {
            "first": format_time(rows.oldest().time if rows else state.first),
            "last": format_time(state.newest.time),
            **({"events": len(rows)} if rows else {}),
            "aggregates": self._results(state, rows),
        }

    def _collect(self, state: Open | None, event: Event, tick: Tick, time: Micros, following: int) -> Open | None:
        """`following` is `next` for a window that this event opens."""
        if self.has_rows and not window_has_room(tick, event):
            return state
        values = self._aggregates.values(event, tick.scope)
        newest = structs.replace(event, data=None)
        state = state or Open(newest, time, following, [] if self.has_rows else self._aggregates.new_totals())
        state.newest = newest
        if self.has_rows:
            tick.rows.append(time, values)
        else:
            add_all(state.totals, values)
        tick.hold(event, "until the window closes")
        return state

    def _summarise(self, state: Open, tick: Tick, start: Micros, end: Micros) -> None:
        bounds = {"start": format_time(start), "end": format_time(end)}
        tick.emit(state.newest, {**self._results(state, tick.rows), "window": bounds})

    def _results(self, state: Open, rows: Rows | None) -> dict[str, Json]:
        return self._aggregates.results(rows.accumulators if rows else state.totals)


class TimeWindowStep(_WindowStep, TimedStep[Open]):
    def __init__(self, spec: Window, size: Micros) -> None:
        self._size, self._every = size, spec.every or size
        super().__init__(spec, slides=self._every < size)

    def take(self, state: Open | None, event: Event, tick: Tick) -> Open | None:
        # The window that ends at this very time may have been emitted already.
        time = tick.time + tick.closed
        end = self._end_at_or_after(time)
        if time <= end - self._size:
            tick.drop(event, "between_windows", "every is longer than size, and no window covers its time")
            return state
        return self._collect(state, event, tick, time, end)

    def due(self, state: Open) -> Micros:
        return state.next

    def expire(self, state: Open, tick: Tick) -> Open | None:
        self._summarise(state, tick, state.next - self._size, state.next)
        if self._every >= self._size:
            return None
        state.next += self._every
        tick.rows.keep_after(state.next - self._size)
        return state if tick.rows else None

    def rewind(self, state: Open, time: Micros) -> None:
        super().rewind(state, time)
        state.next = min(state.next, self._end_at_or_after(time))

    def _end_at_or_after(self, time: Micros) -> Micros:
        return -(-time // self._every) * self._every


class CountWindowStep(_WindowStep):
    def __init__(self, spec: Window, count: int) -> None:
        self._count, self._every = count, spec.every_count or count
        super().__init__(spec, slides=self._every != count)
        self.rows_needed = count if self.has_rows else 0

    def take(self, state: Open | None, event: Event, tick: Tick) -> Open | None:
        if self.has_rows:
            tick.rows.keep_last(self._count - 1)
        state = self._collect(state, event, tick, tick.time, self._count)
        assert state, "validation keeps count within the limit"
        state.next -= 1
        if state.next:
            return state
        self._summarise(state, tick, tick.rows.oldest().time if self.has_rows else state.first, tick.time)
        state.next = self._every
        return None if self._every == self._count else state


class GapWindowStep(_WindowStep, TimedStep[Open]):
    def __init__(self, spec: Window, gap: Micros) -> None:
        self._gap, self._size = gap, spec.size
        super().__init__(spec, slides=False)

    def take(self, state: Open | None, event: Event, tick: Tick) -> Open | None:
        return self._collect(state, event, tick, tick.time, 0)

    def due(self, state: Open) -> Micros:
        quiet = state.newest.time + self._gap
        return min(quiet, state.first + self._size) if self._size else quiet

    def expire(self, state: Open, tick: Tick) -> None:
        self._summarise(state, tick, state.first, state.newest.time)


def window_step(spec: Window) -> Step:
    if spec.count:
        return CountWindowStep(spec, spec.count)
    return GapWindowStep(spec, spec.gap) if spec.gap else TimeWindowStep(spec, spec.size or 0)
