"""Which windows must also emit when their totals fall.

An alert on a total needs that, or it would never clear once events stop. So each field that a later step tests is
traced back, to the window's aggregates or to the original event.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Flag, auto

from tocsin.engine.rules.aggregates import Aggregates
from tocsin.engine.rules.formulas import Formula
from tocsin.engine.rules.steps.base import Step
from tocsin.engine.rules.steps.detect import TEST_NAMES
from tocsin.engine.rules.steps.registry import StepSpec
from tocsin.engine.rules.steps.rolling import RollingStep
from tocsin.engine.rules.steps.window import window_step


class _From(Flag):
    NEITHER = 0
    AGGREGATE = auto()
    EVENT = auto()


@dataclass(frozen=True, slots=True)
class Fields:
    """Where each field of the data comes from, as seen from one window."""

    known: dict[str, _From]
    others: _From

    def read_by(self, texts: Iterable[str | None]) -> _From:
        found = _From.NEITHER
        for text in filter(None, texts):
            names = Formula(text, TEST_NAMES).expression.members("data")
            for name in [*self.known, ""] if names is None else names:
                found |= self.known.get(name, self.others)
        return found

    def plus(self, fields: dict[str, _From]) -> "Fields":
        return replace(self, known=self.known | fields)


def falling_field(spec: StepSpec) -> str | None:
    """The field that makes this step's totals fall, if it can have one and the manifest leaves it to its default."""
    if spec.window and spec.window.follows_the_clock and spec.window.emit_empty is None:
        return "emitEmpty"
    return "emitOnExpiry" if spec.rolling and spec.rolling.size and spec.rolling.emit_on_expiry is None else None


def fields_from(steps: Sequence[StepSpec], index: int) -> Fields:
    """The fields of what a window or rolling gives out."""
    spec, before = steps[index], follow(Fields({}, _From.EVENT), steps[:index])[1]
    aggregates = spec.window.aggregate if spec.window else spec.rolling.aggregate if spec.rolling else {}
    return _after(before, spec).plus(dict.fromkeys(aggregates, _From.AGGREGATE))


def follow(fields: Fields, steps: Iterable[StepSpec]) -> tuple[bool, Fields]:
    """Whether one of the steps waits on the aggregates alone, and the fields after them all."""
    is_tested = False
    for spec in steps:
        is_tested |= fields.read_by(_tests(spec)) == _From.AGGREGATE
        fields = _after(fields, spec)
    return is_tested, fields


def build_step(steps: Sequence[StepSpec], index: int) -> Step:
    """One of a rule's steps, with the defaults that the others decide."""
    spec = steps[index]
    falls = _falls_by_default(steps, index)
    if spec.window and falls:
        return window_step(spec.window.model_copy(update={"emit_empty": 1}))
    if spec.rolling:
        rolling = spec.rolling.model_copy(update={"emit_on_expiry": True}) if falls else spec.rolling
        return RollingStep(rolling, counts_expiries=_counts_expiries(steps, index))
    return spec.build()


def _falls_by_default(steps: Sequence[StepSpec], index: int) -> bool:
    return bool(falling_field(steps[index])) and follow(fields_from(steps, index), steps[index + 1 :])[0]


def _counts_expiries(steps: Sequence[StepSpec], index: int) -> bool:
    """A `rolling` over the original events would count one again whenever an earlier `rolling` emits on expiry."""
    rolling = steps[index].rolling
    assert rolling
    texts = [formula.text for formula in Aggregates(rolling.aggregate, None).formulas]
    earlier = [
        follow(fields_from(steps, at), steps[at + 1 : index])[1]
        for at, spec in enumerate(steps[:index])
        if spec.rolling
    ]
    return not earlier or any(_From.AGGREGATE in fields.read_by(texts) for fields in earlier)


def _tests(spec: StepSpec) -> list[str | None]:
    if spec.alert:
        return [spec.alert.when]
    return [spec.detect.value, spec.detect.when, spec.detect.becomes] if spec.detect and spec.detect.for_ else []


def _after(fields: Fields, spec: StepSpec) -> Fields:
    if spec.window or spec.sequence:
        return Fields({}, _From.NEITHER)
    if spec.select is not None:
        return Fields({name: fields.read_by([text]) for name, text in spec.select.items()}, _From.NEITHER)
    if spec.set:
        return fields.plus({name: fields.read_by([text]) for name, text in spec.set.items()})
    if value := spec.zscore or spec.detect:
        return fields.plus({spec.kind: fields.read_by([value.value])})
    own = spec.rolling.aggregate if spec.rolling else [spec.lookup.as_] if spec.lookup else []
    return fields.plus(dict.fromkeys([spec.kind] if spec.alert or spec.fsm else own, _From.NEITHER))
