"""`rolling` passes every event on, with aggregates over it and those before it."""

from collections.abc import Iterable
from itertools import takewhile

from msgspec import Raw, Struct
from pydantic import Field

from tocsin.core.event import EXPIRY, Event, Json
from tocsin.core.spec import Fault, Spec
from tocsin.core.times import Micros
from tocsin.engine.rules.accumulators import Sliding, Total
from tocsin.engine.rules.aggregates import Aggregates, AggregateText, add_all, aggregate_faults, parse_call
from tocsin.engine.rules.formulas import Formula, FormulaText
from tocsin.engine.rules.steps.base import Period, TimedStep, window_has_room
from tocsin.engine.state.format import NEVER, pack, unpack
from tocsin.engine.state.rows import Rows
from tocsin.engine.tick import Tick, added


class Rolling(Spec):
    """Adds aggregates to every event. With neither size nor count they cover all since the key appeared."""

    size: Period | None = Field(None, description="Cover the events of this long before.")
    count: int | None = Field(None, ge=1, description="Cover the last so many events.")
    newest_by: FormulaText | None = Field(None, description="CEL: cover only the newest event for each value of this.")
    reset_when: FormulaText | None = Field(None, description="CEL: an event for which it is true empties the window.")
    emit_on_expiry: bool | None = Field(
        None,
        description="With size, also emit when events leave. Default: true if a later alert, or detect with for, "
        "in this rule tests only aggregates.",
    )
    aggregate: dict[str, AggregateText] = Field(min_length=1, description="The added fields, each as FUNCTION(EXPR).")

    def faults(self) -> Iterable[Fault]:
        if self.size and self.count:
            yield Fault(("count",), "cannot be combined with size")
        if self.emit_on_expiry and not self.size:
            yield Fault(("emitOnExpiry",), "needs size, which says when an event leaves")
        for field, text in self.aggregate.items():
            call = parse_call(text)
            if call.function.total is None and not (self.size or self.count or self.newest_by):
                yield Fault(("aggregate", field), f"{call.name} needs a bounded window: give size, count or newestBy")
        yield from aggregate_faults(self.aggregate)


class Expiring(Struct, array_like=True, gc=False):
    # The time of the oldest row.
    oldest: Micros
    newest: Raw


class Running(Struct, array_like=True, gc=False):
    # Empty where the events themselves are kept, as rows.
    totals: list[Total]
    # For emitOnExpiry.
    expiring: Expiring | None = None


class RollingStep(TimedStep[Running]):
    state_type = Running

    def __init__(self, spec: Rolling, *, counts_expiries: bool = True) -> None:
        """Without `counts_expiries`, what an earlier `rolling` emits on expiry is passed on but not covered."""
        self._size, self._count, self._counts_expiries = spec.size or 0, spec.count, counts_expiries
        self._aggregates = Aggregates(spec.aggregate, spec.newest_by)
        self._reset = Formula(spec.reset_when) if spec.reset_when else None
        self.formulas = [*self._aggregates.formulas, *filter(None, [self._reset])]
        self.durations = [spec.size]
        self.shape = [spec.size, spec.count, self._aggregates.shape]
        self.labels_rows = bool(spec.newest_by)
        self.has_rows = bool(spec.size or spec.count or spec.newest_by)
        self.has_timers = bool(spec.emit_on_expiry)
        self.rows_needed = spec.count or 0

    def take(self, state: Running | None, event: Event, tick: Tick) -> Running | None:
        if event.role == EXPIRY and not self._counts_expiries:
            return self._pass_expiry(state, event, tick)
        rows, aggregates = tick.rows, self._aggregates
        label = aggregates.newest_by.key(event, tick.scope) if aggregates.newest_by else None
        if self._reset and self._reset.truth(event, tick.scope):
            state = None
            if rows:
                rows.keep_last(0)
        values = aggregates.values(event, tick)
        state = state or Running([] if self.has_rows else aggregates.new_totals())
        if self._size:
            rows.keep_after(tick.time - self._size)
        elif self._count:
            rows.keep_last(self._count - 1)
        if not self.has_rows:
            add_all(state.totals, values)
        elif not window_has_room(tick, event, label):
            return state
        elif label is None:
            rows.append(tick.time - tick.moved_by, values)
        else:
            rows.put(tick.time - tick.moved_by, values, label)
        state.expiring = Expiring(rows.oldest().time, pack(event)) if self.has_timers else None
        tick.forward_with(event, added(event.data, self._results(state, rows)))
        return state

    def _pass_expiry(self, state: Running | None, event: Event, tick: Tick) -> Running | None:
        if self._size:
            tick.rows.keep_after(tick.time - self._size)
        covered = state or Running([] if self.has_rows else self._aggregates.new_totals())
        tick.forward_with(event, added(event.data, self._results(covered, tick.rows)))
        if state and state.expiring:
            if not tick.rows:
                return None
            state.expiring = Expiring(tick.rows.oldest().time, pack(event))
        return state

    def resume_expiry(self, state: Running, rows: Rows, blank: Event) -> None:
        """For rows from before emitOnExpiry applied. Their newest event was not kept, so `blank` stands for it."""
        if rows and not state.expiring:
            state.expiring = Expiring(rows.oldest().time, pack(blank))

    def due(self, state: Running) -> Micros:
        return state.expiring.oldest + self._size if state.expiring else NEVER

    def is_idle(self, state: Running) -> bool:
        return True

    def expire(self, state: Running, tick: Tick) -> Running | None:
        assert state.expiring
        tick.rows.keep_after(tick.time - self._size)
        newest = unpack(state.expiring.newest)
        tick.emit(newest, added(newest.data, self._results(state, tick.rows)), role=EXPIRY)
        if not tick.rows:
            return None
        state.expiring.oldest = tick.rows.oldest().time
        return state

    def skip(self, state: Running, until: Micros, tick: Tick) -> int:
        assert state.expiring
        times = {row.time for row in takewhile(lambda row: row.time + self._size <= until, tick.rows)}
        if len(times) < 2:
            return 0
        state.expiring.oldest = max(times)
        tick.rows.keep_after(state.expiring.oldest - 1)
        return len(times) - 1

    def rewind(self, state: Running, time: Micros) -> None:
        if state.expiring:
            state.expiring.oldest = min(state.expiring.oldest, time)

    def new_accumulators(self) -> list[Sliding]:
        return self._aggregates.new_sliding()

    def describe(self, state: Running, rows: Rows | None) -> dict[str, Json]:
        return {**({"events": len(rows)} if rows else {}), "aggregates": self._results(state, rows)}

    def _results(self, state: Running, rows: Rows | None) -> dict[str, Json]:
        if not self.has_rows:
            return self._aggregates.results(state.totals)
        return self._aggregates.results(self.new_accumulators() if rows is None else rows.accumulators)
