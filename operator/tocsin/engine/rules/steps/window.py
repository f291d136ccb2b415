"""`window` collects events, and emits one summary when it closes."""

from abc import abstractmethod
from collections.abc import Iterable
from zoneinfo import ZoneInfo

from msgspec import Struct, structs
from pydantic import Field

from tocsin.core.event import EMPTY_SUMMARY, SUMMARY, Event, Json
from tocsin.core.spec import Duration, Fault, Spec, TimeZone
from tocsin.core.times import Micros, format_time
from tocsin.engine.rules.accumulators import Sliding, Total
from tocsin.engine.rules.aggregates import Aggregates, AggregateText, add_all, aggregate_faults
from tocsin.engine.rules.formulas import FormulaText
from tocsin.engine.rules.periods import Unit, period_around
from tocsin.engine.rules.steps.base import Period, StatefulStep, Step, TimedStep, window_has_room
from tocsin.engine.rules.waits import Lengths, WaitText, formulas_of, wait_of, work_out
from tocsin.engine.state.format import NEVER
from tocsin.engine.state.rows import Rows
from tocsin.engine.tick import Tick


class Window(Spec):
    """Emits the aggregates, and window.start and window.end, when it closes. Give size, calendar, count or gap."""

    size: WaitText | None = Field(None, description="Its length; with gap or count, the longest that it stays open.")
    every: Period | None = Field(None, description="Windows end at its multiples since the epoch. Default: size.")
    offset: Duration | None = Field(None, description="Windows end this long after those multiples.")
    calendar: Unit | None = Field(None, description="In place of size: a window for each of these. Weeks start Monday.")
    timezone: TimeZone | None = Field(None, description="The IANA time zone of calendar. Default: UTC.")
    count: int | None = Field(None, ge=1, description="The last so many events; with size or gap, the most.")
    every_count: int | None = Field(None, ge=1, description="Once full, emit after so many more. Default: count.")
    gap: WaitText | None = Field(None, description="Close this long after the last event.")
    newest_by: FormulaText | None = Field(None, description="CEL: cover only the newest event for each value of this.")
    emit_empty: int | None = Field(
        None,
        ge=0,
        le=1000,
        description="Also emit so many empty windows after one that had events. Default: 1 if a later alert, "
        "or detect with for, in this rule tests only aggregates, else 0.",
    )
    aggregate: dict[str, AggregateText] = Field({}, description="The summary's fields, each as FUNCTION(EXPR).")

    @property
    def follows_the_clock(self) -> bool:
        """Whether its bounds are set by the time alone. Any other opens at an event."""
        return bool(self.calendar or (isinstance(self.size, int) and not (self.count or self.gap)))

    def faults(self) -> Iterable[Fault]:
        if not (self.size or self.count or self.gap or self.calendar):
            yield Fault((), "a window needs a bound: give size, calendar, count or gap")
        if self.calendar and (self.size or self.count or self.gap):
            yield Fault(("calendar",), "cannot be combined with size, count or gap")
        if self.timezone and not self.calendar:
            yield Fault(("timezone",), "needs calendar: write calendar: day for days in that zone")
        for name, given in (("every", self.every), ("offset", self.offset)):
            if given and not (self.size and self.follows_the_clock):
                yield Fault((name,), "needs size as a plain duration, and no gap or count")
        if self.emit_empty and not self.follows_the_clock:
            yield Fault(("emitEmpty",), "needs calendar, or size as a plain duration with no gap or count")
        if self.every_count and (not self.count or self.size or self.gap):
            yield Fault(("everyCount",), "needs count, and no size or gap")
        if "window" in self.aggregate:
            yield Fault(("aggregate", "window"), "the summary has a field of this name already: choose another")
        yield from aggregate_faults(self.aggregate)


class Empty(Struct, array_like=True, gc=False):
    """A window that has had no event, and may be emitted all the same."""

    # How many empty ones have been emitted before it.
    emitted: int
    # What each `last` gave in the last window that had events.
    lasts: dict[str, Json]


class Entry(Struct, array_like=True, gc=False):
    """An event, as a window takes it."""

    # Without its data.
    event: Event
    values: list[Json]
    # Its value of newestBy.
    label: str | None


class Open(Struct, array_like=True, gc=False):
    # The newest event, without its data.
    newest: Event
    # The time of the first event since the window was last empty.
    first: Micros
    # A time window's next end, or how many more events a count window waits for.
    next: int
    # Empty where the events themselves are kept, as rows.
    totals: list[Total]
    empty: Empty | None = None
    lengths: Lengths | None = None
    # Events at the very end of a calendar window. They come before its timer, and belong to the next window.
    following: list[Entry] | None = None


class _WindowStep(StatefulStep[Open]):
    state_type = Open

    def __init__(self, spec: Window, *, slides: bool = False) -> None:
        self._aggregates = Aggregates(spec.aggregate, spec.newest_by)
        self.formulas = self._aggregates.formulas
        self.durations = [each for each in (spec.size, spec.every, spec.gap) if isinstance(each, int)]
        self.labels_rows = bool(spec.newest_by)
        self.has_rows = slides or self.labels_rows or self._aggregates.need_values
        self.rows_needed = spec.count if spec.count and self.has_rows else 0
        every = None if spec.gap else spec.every or spec.size
        shape = [spec.size, every, spec.count, spec.every_count or spec.count, spec.gap, self._aggregates.shape]
        # The first release had neither of these, and its state must keep its name.
        if spec.calendar or spec.offset:
            shape.append([spec.calendar, spec.timezone or "UTC", spec.offset])
        self.shape = shape

    def new_accumulators(self) -> list[Sliding]:
        return self._aggregates.new_sliding()

    def rewind(self, state: Open, time: Micros) -> None:
        state.first = min(state.first, time)
        state.newest = structs.replace(state.newest, time=min(state.newest.time, time))

    def describe(self, state: Open, rows: Rows | None) -> dict[str, Json]:
        if state.empty:
            return {"last": format_time(state.newest.time), "events": 0, "emptyWindows": state.empty.emitted}
        return {
            "first": format_time(rows.oldest().time if rows else state.first),
            "last": format_time(state.newest.time),
            **({"events": len(rows)} if rows else {}),
            "aggregates": self._results(state, rows),
        }

    def _label(self, event: Event, tick: Tick) -> str | None:
        return self._aggregates.newest_by.key(event, tick.scope) if self._aggregates.newest_by else None

    def _collect(self, state: Open | None, event: Event, tick: Tick, time: Micros, following: int) -> Open | None:
        """`following` is `next` for a window that this event opens."""
        label = self._label(event, tick) if self.labels_rows else None
        if self.has_rows and not window_has_room(tick, event, label):
            return state
        entry = Entry(structs.replace(event, data=None), self._aggregates.values(event, tick), label)
        tick.hold(event, "until the window closes")
        return self._add(state, entry, tick, time, following)

    def _add(self, state: Open | None, entry: Entry, tick: Tick, time: Micros, following: int) -> Open:
        if state is None or state.empty:
            state = Open(entry.event, time, following, [] if self.has_rows else self._aggregates.new_totals())
        state.newest = entry.event
        if not self.has_rows:
            add_all(state.totals, entry.values)
        elif entry.label is None:
            tick.rows.append(time, entry.values)
        else:
            tick.rows.put(time, entry.values, entry.label)
        return state

    def _summarise(self, state: Open, tick: Tick, start: Micros, end: Micros) -> dict[str, Json]:
        results = self._results(state, tick.rows)
        bounds = {"start": format_time(start), "end": format_time(end)}
        tick.emit(state.newest, {**results, "window": bounds}, role=EMPTY_SUMMARY if state.empty else SUMMARY)
        return results

    def _results(self, state: Open, rows: Rows | None) -> dict[str, Json]:
        if state.empty:
            return self._aggregates.results(self.new_accumulators()) | state.empty.lasts
        return self._aggregates.results(rows.accumulators if rows else state.totals)


class _ClockWindowStep(_WindowStep, TimedStep[Open]):
    """Its bounds follow from the time, so it can tell when one has passed with no event."""

    def __init__(self, spec: Window, *, slides: bool = False) -> None:
        super().__init__(spec, slides=slides)
        self._most_empty = spec.emit_empty or 0

    @abstractmethod
    def _start_of(self, end: Micros) -> Micros: ...

    @abstractmethod
    def _end_after(self, time: Micros) -> Micros: ...

    def due(self, state: Open) -> Micros:
        return state.next

    def is_idle(self, state: Open) -> bool:
        return state.empty is not None

    def expire(self, state: Open, tick: Tick) -> Open | None:
        if state.empty and state.empty.emitted >= self._most_empty:
            return None
        results = self._summarise(state, tick, self._start_of(state.next), state.next)
        state.next = self._end_after(state.next)
        if self._moves_on(state, tick):
            return state
        state.totals = []
        state.empty = Empty(state.empty.emitted + 1 if state.empty else 0, self._aggregates.lasts(results))
        return state if state.empty.emitted < self._most_empty else None

    @abstractmethod
    def _moves_on(self, state: Open, tick: Tick) -> bool:
        """Leaves in the state only the events of the window that ends at `next`. False if there are none."""

    def skip(self, state: Open, until: Micros, tick: Tick) -> int:
        count = 0
        while state.empty and state.empty.emitted + 1 < self._most_empty and self._end_after(state.next) <= until:
            state.next, count = self._end_after(state.next), count + 1
            state.empty.emitted += 1
        return count

    def rewind(self, state: Open, time: Micros) -> None:
        super().rewind(state, time)
        state.next = min(state.next, self._end_after(time - 1))


class TimeWindowStep(_ClockWindowStep):
    def __init__(self, spec: Window, size: Micros) -> None:
        self._size, self._every, self._offset = size, spec.every or size, spec.offset or 0
        super().__init__(spec, slides=self._every < size)

    def take(self, state: Open | None, event: Event, tick: Tick) -> Open | None:
        # The window that ends at this very time may have been emitted already.
        time = tick.time + tick.closed
        end = time + (self._offset - time) % self._every
        if time <= end - self._size:
            tick.drop(event, "between_windows", "every is longer than size, and no window covers its time")
            return state
        return self._collect(state, event, tick, time - tick.moved_by, end)

    def _start_of(self, end: Micros) -> Micros:
        return end - self._size

    def _end_after(self, time: Micros) -> Micros:
        return time + self._every - (time - self._offset) % self._every

    def _moves_on(self, state: Open, tick: Tick) -> bool:
        if tick.rows:
            tick.rows.keep_after(state.next - self._size)
        return bool(tick.rows)

    def skip(self, state: Open, until: Micros, tick: Tick) -> int:
        if state.empty or self._every >= self._size:
            return super().skip(state, until, tick)
        last_time = max(row.time for row in tick.rows)
        count = max(0, (min(until, last_time + self._size - 1) - state.next) // self._every)
        if count:
            state.next += count * self._every
            self._moves_on(state, tick)
        return count


class CalendarWindowStep(_ClockWindowStep):
    def __init__(self, spec: Window, unit: Unit) -> None:
        super().__init__(spec)
        self._unit, self._zone = unit, ZoneInfo(spec.timezone or "UTC")

    def take(self, state: Open | None, event: Event, tick: Tick) -> Open | None:
        # These stand for what happened before their time, so at a window's end they belong to it.
        looks_back = bool(tick.moved_by) or (event.role in (SUMMARY, EMPTY_SUMMARY) and not tick.closed)
        time = tick.time - looks_back
        if state is None or time < state.next:
            end = state.next if state and not state.empty else self._end_after(time)
            return self._collect(state, event, tick, time, end)
        label, following = self._label(event, tick), state.following or []
        if len(following) >= tick.node.max_rows:
            tick.drop(event, "window_full", f"{len(following)} events are at its very start: see limits.windowEvents")
            return state
        following.append(Entry(structs.replace(event, data=None), self._aggregates.values(event, tick), label))
        state.following = following
        tick.hold(event, "until the window closes")
        return state

    def expire(self, state: Open, tick: Tick) -> Open | None:
        following, state.following, end = state.following or (), None, state.next
        after = super().expire(state, tick)
        for entry in following:
            after = self._add(after, entry, tick, end, self._end_after(end))
        return after

    def _collect(self, state: Open | None, event: Event, tick: Tick, time: Micros, following: int) -> Open | None:
        after = super()._collect(state, event, tick, time, following)
        if state and after:
            after.following = state.following
        return after

    def _start_of(self, end: Micros) -> Micros:
        return period_around(end - 1, self._unit, self._zone)[0]

    def _end_after(self, time: Micros) -> Micros:
        return period_around(time, self._unit, self._zone)[1]

    def _moves_on(self, state: Open, tick: Tick) -> bool:
        if tick.rows:
            tick.rows.keep_last(0)
        return False


class CountWindowStep(_WindowStep):
    def __init__(self, spec: Window, count: int) -> None:
        self._count, self._every = count, spec.every_count or count
        super().__init__(spec, slides=self._every != count)

    def take(self, state: Open | None, event: Event, tick: Tick) -> Open | None:
        if self.has_rows:
            self._label(event, tick)  # it may fail, and must do so before any row goes
            tick.rows.keep_last(self._count - 1)
        state = self._collect(state, event, tick, tick.time, self._count)
        assert state, "validation keeps count within the limit"
        state.next -= 1
        if state.next:
            return state
        slides = self._every != self._count
        self._summarise(state, tick, tick.rows.oldest().time if slides else state.first, tick.time)
        state.next = self._every
        return state if slides else None


class BurstWindowStep(_WindowStep, TimedStep[Open]):
    """Opens at an event, and closes at whichever of its gap, size and count comes first."""

    def __init__(self, spec: Window) -> None:
        super().__init__(spec)
        self._gap, self._size, self._count = wait_of("gap", spec.gap), wait_of("size", spec.size), spec.count or 0
        self._from_data = formulas_of([self._gap, self._size])
        self.formulas = [*self.formulas, *self._from_data]

    def take(self, state: Open | None, event: Event, tick: Tick) -> Open | None:
        lengths = work_out([self._gap, None if state else self._size], event, tick) if self._from_data else None
        newest = state and state.newest
        state = self._collect(state, event, tick, tick.time, self._count)
        if state is None or state.newest is newest:
            return state
        if lengths:
            state.lengths = (state.lengths or {}) | lengths
        if self._count:
            state.next -= 1
            if not state.next:
                self._summarise(state, tick, state.first, tick.time)
                return None
        return state

    def due(self, state: Open) -> Micros:
        quiet = self._gap.end(state.newest.time, state.lengths) if self._gap else NEVER
        return min(quiet, self._size.end(state.first, state.lengths)) if self._size else quiet

    def expire(self, state: Open, tick: Tick) -> None:
        self._summarise(state, tick, state.first, state.newest.time if self._gap or self._count else self.due(state))


def window_step(spec: Window) -> Step:
    if spec.calendar:
        return CalendarWindowStep(spec, spec.calendar)
    if isinstance(spec.size, int) and spec.follows_the_clock:
        return TimeWindowStep(spec, spec.size)
    return CountWindowStep(spec, spec.count) if spec.count and not (spec.size or spec.gap) else BurstWindowStep(spec)
