"""`aggregate: {FIELD: "FUNCTION(EXPR)"}`, as `window` and `rolling` share it."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Annotated, Any

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.core.event import Event, Json
from tocsin.core.spec import Fault
from tocsin.engine.admission.rejection import quote
from tocsin.engine.rules import accumulators as kept
from tocsin.engine.rules.accumulators import Accumulator, Moments, Sliding, Total
from tocsin.engine.rules.formulas import Formula, IsNull, Number, usable_number
from tocsin.engine.tick import Tick
from tocsin.languages.evaluation.syntax import compiled_by

_CALL = re.compile(r"\s*(\w+)\s*\((.*)\)\s*", re.DOTALL)
_QUOTED = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")


@dataclass(frozen=True, slots=True)
class Function:
    # Turns an expression's result into what the function takes; None is skipped.
    usable: Callable[[Json], Json]
    # For windows that values never leave. None if the function needs every value.
    total: Callable[[], Total] | None
    sliding: Callable[[], Sliding]
    # It also gets the function's constant, if it has one.
    result: Callable[..., Json]
    # In place of `sliding`, where that needs values to leave oldest first and `newestBy` does not let them.
    numbered: Callable[[], Sliding] | None = None
    # How a second argument is written, if there is one.
    second: str = ""


def _anything(value: Json) -> Json:
    return value


def _truth(value: Json) -> bool | None:
    return value if isinstance(value, bool) else None


def _by(value: Json) -> Json:
    number = usable_number(value)
    return value if number is None and isinstance(value, str) else number


def _second(pair: Any) -> Json:
    return pair.value and pair.value[1]


_VALUE = attrgetter("value")
_LEAST, _GREATEST = partial(kept.NumberedExtreme, greatest=False), partial(kept.NumberedExtreme, greatest=True)

FUNCTIONS = {
    "count": Function(_anything, kept.Count, kept.Count, attrgetter("count")),
    "sum": Function(usable_number, Moments, Moments, Moments.sum),
    "avg": Function(usable_number, Moments, Moments, Moments.mean),
    "min": Function(usable_number, kept.Least, partial(kept.Extreme, operator.lt), _VALUE, _LEAST),
    "max": Function(usable_number, kept.Greatest, partial(kept.Extreme, operator.gt), _VALUE, _GREATEST),
    "stddev": Function(usable_number, Moments, Moments, Moments.deviation),
    "median": Function(usable_number, None, kept.Ranked, kept.Ranked.median),
    "distinct": Function(_anything, None, kept.Distinct, lambda seen: len(seen.counts)),
    "first": Function(_anything, kept.First, kept.Queue, _VALUE, kept.NumberedQueue),
    "last": Function(_anything, kept.Last, partial(kept.Queue, -1), _VALUE, partial(kept.NumberedQueue, newest=True)),
    "any": Function(_truth, kept.Truths, kept.Truths, lambda seen: seen.true > 0 if seen.count else None),
    "all": Function(_truth, kept.Truths, kept.Truths, lambda seen: seen.true == seen.count if seen.count else None),
    "collect": Function(_anything, None, kept.Queue, lambda seen: list(seen.values), kept.NumberedQueue),
    "countIf": Function(_truth, kept.Truths, kept.Truths, attrgetter("true")),
    "percentile": Function(usable_number, None, kept.Ranked, kept.Ranked.percentile, second="95"),
    "top": Function(_anything, None, kept.Commonest, kept.Commonest.top, second="3"),
    "maxBy": Function(
        _anything, kept.GreatestBy, partial(kept.Extreme, kept.is_above), _second, _GREATEST, "data.size"
    ),
    "minBy": Function(_anything, kept.LeastBy, partial(kept.Extreme, kept.is_below), _second, _LEAST, "data.size"),
}


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    function: Function
    # None in count().
    formula: Formula | None
    # The second argument.
    by: Formula | None = None
    constant: tuple[Number, ...] = ()


def parse_call(text: str) -> Call:
    call = _CALL.fullmatch(text)
    arguments = _arguments(call[2]) if call else None
    if not call and text.count("(") > text.count(")"):
        raise CompileError(f"{text!r} lacks a closing bracket. Between {{ and }}, quote an aggregate that has a comma")
    if arguments is None and any(re.search(rf"(?<![\w.]){name}\s*\(", text) for name in FUNCTIONS):
        raise CompileError(
            f"{text!r} is more than one aggregate: give each a field of its own, and divide or combine them in a "
            'following step, such as set: {rate: "data.errors / data.total"}'
        )
    if not call or arguments is None or call[1] not in FUNCTIONS:
        raise CompileError(f"{text!r} is not an aggregate: write FUNCTION(EXPR), with one of {', '.join(FUNCTIONS)}")
    name, function = call[1], FUNCTIONS[call[1]]
    if name == "count" and arguments == [""]:
        return Call(name, function, None)
    if not all(arguments) or len(arguments) != 1 + bool(function.second):
        wanted, more = ("two arguments", f", {function.second}") if function.second else ("an expression", "")
        raise CompileError(f"{name} needs {wanted}, as in {name}(data.value{more})")
    constant = (_constant(name, arguments[1]),) if name in ("percentile", "top") else ()
    try:
        by = Formula(arguments[1]) if function.second and not constant else None
        return Call(name, function, Formula(arguments[0]), by, constant)
    except CompileError as error:
        raise CompileError(f"in the argument of {name}: {error}") from None


def _arguments(text: str) -> list[str] | None:
    """None if the call's bracket closes before the end of the text."""
    arguments, start, depth = [], 0, 0
    for position, character in enumerate(_QUOTED.sub(lambda quoted: " " * len(quoted[0]), text)):
        depth += (character in "([{") - (character in ")]}")
        if depth < 0:
            return None
        if character == "," and not depth:
            arguments.append(text[start:position].strip())
            start = position + 1
    return [*arguments, text[start:].strip()]


def _constant(name: str, text: str) -> Number:
    number = usable_number(text)
    if name == "top" and not (isinstance(number, int) and number >= 1):
        raise CompileError("the second argument of top is a whole number from 1, as in top(data.value, 3)")
    if number is None or (name == "percentile" and not 0 <= number <= 100):
        raise CompileError("the second argument of percentile is from 0 to 100, as in percentile(data.value, 95)")
    return number


AggregateText = Annotated[str, compiled_by(parse_call, "aggregate")]


def aggregate_faults(texts: Mapping[str, str]) -> Iterator[Fault]:
    for field, call in ((field, parse_call(text)) for field, text in texts.items()):
        if call.name in ("count", "sum") and call.formula and call.formula.expression.is_test:
            effect = "counts the false results too" if call.name == "count" else "is null, since true is no number"
            advice = f"write countIf({call.formula.text}) for how many are true"
            yield Fault(("aggregate", field), f"{call.name} of a test {effect}: {advice}", warning=True)


class Aggregates:
    def __init__(self, texts: Mapping[str, str], newest_by: str | None) -> None:
        # Stored values go by position, and the API server does not keep the order of a map.
        self._calls = {field: parse_call(texts[field]) for field in sorted(texts)}
        self.newest_by = Formula(newest_by) if newest_by else None
        formulas = [formula for call in self._calls.values() for formula in (call.formula, call.by)]
        self.formulas = [formula for formula in (*formulas, self.newest_by) if formula]
        self.shape: list[object] = [
            (field, call.name, call.formula and call.formula.text, *call.constant, *([call.by.text] if call.by else []))
            for field, call in self._calls.items()
        ]
        self.shape += [newest_by] if newest_by else []
        self.need_values = any(call.function.total is None for call in self._calls.values())

    def values(self, event: Event, tick: Tick) -> list[Json]:
        """What each function takes from this event, or None."""
        values: list[Json] = []
        for field, call in self._calls.items():
            try:
                value = _usable(call.formula, call.function.usable, event, tick) if call.formula else True
                values.append([_usable(call.by, _by, event, tick), value] if call.by else value)
            except EvaluationError as error:
                values.append(None)
                if not isinstance(error, IsNull):
                    tick.skip(event, "unusable_value", f"the aggregate {field} leaves it out: {error}")
        return values

    def new_totals(self) -> list[Total]:
        return [call.function.total() for call in self._calls.values() if call.function.total]

    def new_sliding(self) -> list[Sliding]:
        functions = (call.function for call in self._calls.values())
        return [(each.numbered if self.newest_by and each.numbered else each.sliding)() for each in functions]

    def results(self, accumulators: Sequence[Accumulator]) -> dict[str, Json]:
        pairs = zip(self._calls.items(), accumulators, strict=True)
        return {field: call.function.result(accumulator, *call.constant) for (field, call), accumulator in pairs}

    def lasts(self, results: dict[str, Json]) -> dict[str, Json]:
        return {field: results[field] for field, call in self._calls.items() if call.name == "last"}


def _usable(formula: Formula, convert: Callable[[Json], Json], event: Event, tick: Tick) -> Json:
    value = formula.value(event, tick.scope)
    if (converted := convert(value)) is None:
        raise EvaluationError(
            f"{formula.text} is {quote(value)}, not {'true or false' if convert is _truth else 'a number'}"
        )
    return converted


def add_all(accumulators: Sequence[Accumulator], values: Sequence[Json]) -> None:
    for accumulator, value in zip(accumulators, values, strict=True):
        if value is not None:
            accumulator.add(value)
