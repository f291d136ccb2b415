"""The kinds of step: a field and a row for each."""

from collections.abc import Callable, Iterable
from typing import Any

from pydantic import Field

from tocsin.core.spec import Fault, Spec
from tocsin.engine.rules.formulas import FormulaText
from tocsin.engine.rules.steps.alert import alert_step
from tocsin.engine.rules.steps.alert_spec import Alert
from tocsin.engine.rules.steps.base import Step
from tocsin.engine.rules.steps.detect import Detect, DetectStep
from tocsin.engine.rules.steps.fsm import Machine, MachineStep
from tocsin.engine.rules.steps.lookup import Lookup, LookupStep
from tocsin.engine.rules.steps.rolling import Rolling, RollingStep
from tocsin.engine.rules.steps.sample import SampleStep
from tocsin.engine.rules.steps.select import FieldText, SelectStep, SetStep
from tocsin.engine.rules.steps.sequence import EventSequence, SequenceStep
from tocsin.engine.rules.steps.throttle import ThrottleField, throttle_step
from tocsin.engine.rules.steps.where import WhereStep
from tocsin.engine.rules.steps.window import Window, window_step
from tocsin.engine.rules.steps.zscore import ZScore, ZScoreStep

KINDS: dict[str, Callable[[Any], Step]] = {
    "where": WhereStep,
    "set": SetStep,
    "select": SelectStep,
    "lookup": LookupStep,
    "sample": SampleStep,
    "throttle": throttle_step,
    "window": window_step,
    "rolling": RollingStep,
    "zscore": ZScoreStep,
    "detect": DetectStep,
    "alert": alert_step,
    "fsm": MachineStep,
    "sequence": SequenceStep,
}


class StepSpec(Spec):
    """Exactly one of these fields."""

    where: FormulaText | None = Field(None, description="CEL: pass the event if it is true.")
    set: dict[str, FieldText] | None = Field(None, description="Add or replace these fields, each given as CEL.")
    select: dict[str, FieldText] | None = Field(None, description="Keep only these fields, each given as CEL.")
    lookup: Lookup | None = Field(None, description="Add a row of a table.")
    sample: float | None = Field(None, ge=0, le=1, description="Pass this share of events, by a hash of their IDs.")
    throttle: ThrottleField | None = Field(
        None, description="Pass an event, then none for this long: a wait, or {for, by}."
    )
    window: Window | None = Field(None, description="Collect events, and emit a summary when the window closes.")
    rolling: Rolling | None = Field(None, description="Add aggregates over recent events to every event.")
    zscore: ZScore | None = Field(None, description="Add how unusual a value is.")
    detect: Detect | None = Field(None, description="Emit the events at which a value changes, or a test holds.")
    alert: Alert | None = Field(None, description="Raise, escalate and clear an alert.")
    fsm: Machine | None = Field(None, description="Run a state machine, and emit its transitions.")
    sequence: EventSequence | None = Field(None, description="Emit events that come in stages, one after another.")

    def faults(self) -> Iterable[Fault]:
        if not (kinds := self._kinds()):
            yield Fault((), f"a step needs one of {', '.join(KINDS)}")
        elif len(kinds) > 1:
            yield Fault((), f"{' and '.join(kinds)} are separate steps: start each with its own -")

    @property
    def kind(self) -> str:
        return self._kinds()[0]

    def build(self) -> Step:
        """Only for a step with no faults."""
        return KINDS[self.kind](getattr(self, self.kind))

    def _kinds(self) -> list[str]:
        return [kind for kind in KINDS if getattr(self, kind) is not None]
