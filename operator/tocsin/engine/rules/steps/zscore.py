"""`zscore` says how unusual a value is, beside the key's earlier ones."""

import math
from typing import cast

from msgspec import Struct
from pydantic import Field

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Event, Json
from tocsin.core.spec import Spec
from tocsin.engine.rules.accumulators import Moments, Sliding
from tocsin.engine.rules.formulas import Formula, FormulaText, Number
from tocsin.engine.rules.steps.base import StatefulStep
from tocsin.engine.state.rows import Rows
from tocsin.engine.tick import Tick, added

_SMALLEST_DEVIATION = 1e-6


class ZScore(Spec):
    """Adds zscore: the value's signed distance from the mean of the earlier values, in population deviations."""

    value: FormulaText = Field(description="CEL: the number to score.")
    count: int | None = Field(None, ge=1, description="Compare with the last so many values. Default: all.")
    warmup: int = Field(20, ge=0, description="The score is 0 until the key has had this many earlier values.")


class Baseline(Struct, array_like=True, gc=False):
    seen: int
    # None where the values themselves are kept, as rows.
    moments: Moments | None


class ZScoreStep(StatefulStep[Baseline]):
    state_type = Baseline

    def __init__(self, spec: ZScore) -> None:
        self._value, self._warmup = Formula(spec.value), max(spec.warmup, 1)
        self.formulas = [self._value]
        self.shape = [spec.count, spec.value]
        self.has_rows = bool(spec.count)
        self.rows_needed = spec.count or 0

    def take(self, state: Baseline | None, event: Event, tick: Tick) -> Baseline:
        value = self._value.number(self._value.value(event, tick.scope))
        state = state or Baseline(0, None if self.has_rows else Moments())
        earlier = _moments(state, tick.rows)
        score = self._score(value, earlier) if state.seen >= self._warmup else 0.0
        state.seen += 1
        if self.has_rows:
            tick.rows.keep_last(self.rows_needed - 1)
            tick.rows.append(tick.time, [value])
        else:
            earlier.add(value)
        tick.forward_with(event, added(event.data, {"zscore": score}))
        return state

    def new_accumulators(self) -> list[Sliding]:
        return [Moments()]

    def describe(self, state: Baseline, rows: Rows | None) -> dict[str, Json]:
        moments = _moments(state, rows)
        return {"values": state.seen, "mean": moments.mean(), "stddev": moments.deviation()}

    def _score(self, value: Number, earlier: Moments) -> float:
        try:
            score = earlier.above_mean(value) / (earlier.deviation() or _SMALLEST_DEVIATION)
        except OverflowError:
            score = math.inf
        if math.isinf(score):
            raise EvaluationError(f"the z-score of {self._value.text} is too large for a number")
        return score


def _moments(state: Baseline, rows: Rows | None) -> Moments:
    return cast(Moments, state.moments if rows is None else rows.accumulators[0])
