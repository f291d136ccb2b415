"""`aggregate: {FIELD: "FUNCTION(EXPR)"}`, as `window` and `rolling` share it."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Annotated, Any

from tocsin.core.errors import CompileError
from tocsin.core.event import Event, Json
from tocsin.engine.rules import accumulators as kept
from tocsin.engine.rules.accumulators import Accumulator, Moments, Sliding, Total
from tocsin.engine.rules.formulas import Formula, usable_number
from tocsin.languages.evaluation.syntax import compiled_by

_CALL = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Function:
    # Turns an expression's result into what the function takes; None is skipped.
    usable: Callable[[Json], Json]
    # For windows that values never leave. None if the function needs every value.
    total: Callable[[], Total] | None
    sliding: Callable[[], Sliding]
    result: Callable[[Any], Json]


def _anything(value: Json) -> Json:
    return value


def _truth(value: Json) -> bool | None:
    return value if isinstance(value, bool) else None


_VALUE = attrgetter("value")

FUNCTIONS = {
    "count": Function(_anything, kept.Count, kept.Count, attrgetter("count")),
    "sum": Function(usable_number, Moments, Moments, Moments.sum),
    "avg": Function(usable_number, Moments, Moments, Moments.mean),
    "min": Function(usable_number, kept.Least, partial(kept.Extreme, operator.lt), _VALUE),
    "max": Function(usable_number, kept.Greatest, partial(kept.Extreme, operator.gt), _VALUE),
    "stddev": Function(usable_number, Moments, Moments, Moments.deviation),
    "median": Function(usable_number, None, kept.Ranked, kept.Ranked.median),
    "distinct": Function(_anything, None, kept.Distinct, lambda seen: len(seen.counts)),
    "first": Function(_anything, kept.First, kept.Queue, _VALUE),
    "last": Function(_anything, kept.Last, partial(kept.Queue, -1), _VALUE),
    "any": Function(_truth, kept.Truths, kept.Truths, lambda seen: seen.true > 0 if seen.count else None),
    "all": Function(_truth, kept.Truths, kept.Truths, lambda seen: seen.true == seen.count if seen.count else None),
    "collect": Function(_anything, None, kept.Queue, lambda seen: list(seen.values)),
}


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    function: Function
    # None in count().
    formula: Formula | None


def parse_call(text: str) -> Call:
    call = _CALL.fullmatch(text)
    if not call or call[1] not in FUNCTIONS:
        raise CompileError(f"{text!r} is not an aggregate: write FUNCTION(EXPR), with one of {', '.join(FUNCTIONS)}")
    name, argument = call[1], call[2].strip()
    if not argument and name != "count":
        raise CompileError(f"{name} needs an expression, as in {name}(data.value)")
    try:
        return Call(name, FUNCTIONS[name], Formula(argument) if argument else None)
    except CompileError as error:
        raise CompileError(f"in the argument of {name}: {error}") from None


AggregateText = Annotated[str, compiled_by(parse_call)]


class Aggregates:
    def __init__(self, texts: Mapping[str, str]) -> None:
        # Stored values go by position, and the API server does not keep the order of a map.
        self._calls = {field: parse_call(texts[field]) for field in sorted(texts)}
        self.formulas = [call.formula for call in self._calls.values() if call.formula]
        self.shape = [(field, call.name, call.formula and call.formula.text) for field, call in self._calls.items()]
        self.need_values = any(call.function.total is None for call in self._calls.values())

    def values(self, event: Event, scope: dict[str, Json]) -> list[Json]:
        """What each function takes from this event, or None."""
        return [
            call.function.usable(call.formula.value_or_none(event, scope)) if call.formula else True
            for call in self._calls.values()
        ]

    def new_totals(self) -> list[Total]:
        return [call.function.total() for call in self._calls.values() if call.function.total]

    def new_sliding(self) -> list[Sliding]:
        return [call.function.sliding() for call in self._calls.values()]

    def results(self, accumulators: Sequence[Accumulator]) -> dict[str, Json]:
        pairs = zip(self._calls.items(), accumulators, strict=True)
        return {field: call.function.result(accumulator) for (field, call), accumulator in pairs}


def add_all(accumulators: Sequence[Accumulator], values: Sequence[Json]) -> None:
    for accumulator, value in zip(accumulators, values, strict=True):
        if value is not None:
            accumulator.add(value)
