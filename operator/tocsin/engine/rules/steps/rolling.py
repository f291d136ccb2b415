"""`rolling` passes every event on, with aggregates over it and those before it."""

from collections.abc import Iterable

from msgspec import Struct
from pydantic import Field

from tocsin.core.event import Event, Json
from tocsin.core.spec import Fault, Spec
from tocsin.engine.rules.accumulators import Sliding, Total
from tocsin.engine.rules.aggregates import Aggregates, AggregateText, add_all, parse_call
from tocsin.engine.rules.steps.base import Period, StatefulStep, window_has_room
from tocsin.engine.state.store import Rows
from tocsin.engine.tick import Tick, added


class Rolling(Spec):
    """Adds aggregates to every event. With neither size nor count they cover all since the key appeared."""

    size: Period | None = Field(None, description="Cover the events of this long before.")
    count: int | None = Field(None, ge=1, description="Cover the last so many events.")
    aggregate: dict[str, AggregateText] = Field(min_length=1, description="The added fields, each as FUNCTION(EXPR).")

    def faults(self) -> Iterable[Fault]:
        if self.size and self.count:
            yield Fault(("count",), "cannot be combined with size")
        for field, text in self.aggregate.items():
            call = parse_call(text)
            if call.function.total is None and not (self.size or self.count):
                yield Fault(("aggregate", field), f"{call.name} needs a bounded window: give size or count")


class Running(Struct, array_like=True, gc=False):
    # Empty where the events themselves are kept, as rows.
    totals: list[Total]


class RollingStep(StatefulStep[Running]):
    state_type = Running

    def __init__(self, spec: Rolling) -> None:
        self._size, self._count = spec.size, spec.count
        self._aggregates = Aggregates(spec.aggregate)
        self.formulas = self._aggregates.formulas
        self.durations = [spec.size]
        self.shape = [spec.size, spec.count, self._aggregates.shape]
        self.has_rows = bool(spec.size or spec.count)
        self.rows_needed = spec.count or 0

    def take(self, state: Running | None, event: Event, tick: Tick) -> Running | None:
        values = self._aggregates.values(event, tick.scope)
        state = state or Running([] if self.has_rows else self._aggregates.new_totals())
        if self._size:
            tick.rows.keep_after(tick.time - self._size)
        elif self._count:
            tick.rows.keep_last(self._count - 1)
        if not self.has_rows:
            add_all(state.totals, values)
        elif window_has_room(tick, event):
            tick.rows.append(tick.time, values)
        else:
            return state
        tick.forward_with(event, added(event.data, self._results(state, tick.rows)))
        return state

    def new_accumulators(self) -> list[Sliding]:
        return self._aggregates.new_sliding()

    def describe(self, state: Running, rows: Rows | None) -> dict[str, Json]:
        return {**({"events": len(rows)} if rows else {}), "aggregates": self._results(state, rows)}

    def _results(self, state: Running, rows: Rows | None) -> dict[str, Json]:
        return self._aggregates.results(rows.accumulators if rows else state.totals)
