"""The fields of a Sensor's dependencies, rules, conditions and limits."""

from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from tocsin.core.spec import Fault, Spec, TimeZone
from tocsin.core.times import MINUTE
from tocsin.engine.admission.filters import Filters, LogicalOperator
from tocsin.engine.admission.transform import Transform
from tocsin.engine.rules.formulas import Formula, FormulaText
from tocsin.engine.rules.steps.base import Period
from tocsin.engine.rules.steps.registry import StepSpec
from tocsin.languages.cel import cel_text
from tocsin.languages.conditions import ConditionsText, compile_conditions
from tocsin.languages.cron import CronText
from tocsin.languages.evaluation.syntax import compiled_by

KEY_NAMES = ("data", "context")
TIME_NAMES = NEW_KEY_NAMES = (*KEY_NAMES, "key")
# As a rule's key.
NO_KEY = "none"

RENAMED_FROM = "Its name before an edit. It takes over the state that was stored under that name."

Hold = Literal["newest", "first", "all"]
_HOLD = "Of several events of one name, which is held. With all, each matches every partner until its time is up."


def _no_yaml_list(value: object) -> object:
    if isinstance(value, list):
        raise ValueError(f'a key is one expression, so quote its list: "[{", ".join(map(str, value))}]"')
    return value


_KeyText = Annotated[str, BeforeValidator(_no_yaml_list)]
_NewKeyText = Annotated[_KeyText, compiled_by(lambda text: text == NO_KEY or Formula(text, NEW_KEY_NAMES), "cel")]


class Dependency(Spec):
    """One event of one EventSource, under a name that rules, conditions and parameters use."""

    name: str = Field(min_length=1, description="Unique among the Sensor's dependencies and rules.")
    renamed_from: str = Field("", description=RENAMED_FROM)
    event_source_name: str = Field(
        min_length=1, description="An EventSource's name, or a Sensor's. A * matches any run of characters."
    )
    event_name: str = Field(
        min_length=1,
        description="The event's name. A * matches any run of characters, but never an event that a Sensor made.",
    )
    transform: Transform | None = Field(None, description="Rewrites the data, before the filters.")
    split: Annotated[str, cel_text(*KEY_NAMES)] | None = Field(
        None, description="CEL: a list. Each item becomes the data of an event of its own, before the filters."
    )
    filters: Filters | None = Field(None, description="Tests that an event must pass.")
    filters_logical_operator: LogicalOperator = Field("and", description="Joins the kinds of filter.")
    key: Annotated[_KeyText, cel_text(*KEY_NAMES)] | None = Field(
        None, description="CEL: splits everything downstream, so that each key has its own state, timers and clock."
    )
    time: Annotated[str, cel_text(*TIME_NAMES)] | None = Field(
        None, description="CEL: the event's own time, as text such as RFC 3339, or Unix seconds. Default: its arrival."
    )


class Join(Spec):
    """Gives one event for each match, whose data is {NAME: data, ...}."""

    conditions: ConditionsText = Field(description="As a trigger's conditions.")
    within: Period | None = Field(None, description="A held event is forgotten this long after its time.")
    emit: Literal["matched", "expired"] = Field(
        "matched", description="With expired, give each held event that within forgets, in place of the matches."
    )
    hold: Hold = Field("newest", description=_HOLD)
    where: FormulaText | None = Field(None, description="CEL: a test on the pair, which it sees as data.NAME.")

    def faults(self) -> Iterable[Fault]:
        if not self.conditions:
            yield Fault(("conditions",), "must name the dependencies or rules to join")
        elif self.emit == "expired" and not (self.within and compile_conditions(self.conditions).held):
            yield Fault(("emit",), "expired needs within, and conditions that hold events: with && or ->")


class Rule(Spec):
    """Turns events into other events, for each key. Later rules and triggers use its name as a dependency's."""

    name: str = Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]*$", description="Unique among dependencies and rules.")
    renamed_from: str = Field("", description=RENAMED_FROM)
    from_: list[str] = Field([], alias="from", description="The input: each event of these dependencies or rules.")
    join: Join | None = Field(None, description="In place of from: the input is matches between them.")
    key: _NewKeyText | None = Field(
        None, description="CEL: with from, a new key for each input event. The word none makes them unkeyed."
    )
    steps: list[StepSpec] = Field([], description="What is done to the input, in order.")

    def faults(self) -> Iterable[Fault]:
        if bool(self.from_) == bool(self.join):
            yield Fault((), "give exactly one of from and join")
        elif self.key and self.join:
            yield Fault(("key",), "needs from: give the key to a later rule that reads this one")


class ByTime(Spec):
    cron: CronText = Field(description="A five-field cron schedule.")
    timezone: TimeZone = Field("UTC", description="The IANA time zone of the schedule.")


class ConditionsReset(Spec):
    by_time: ByTime = Field(description="Forget held events on a schedule.")


class TriggerConditions(Spec):
    """The part of a trigger's template that says when it fires."""

    name: str = Field(min_length=1, description="Unique among the Sensor's triggers.")
    renamed_from: str = Field("", description=RENAMED_FROM)
    conditions: ConditionsText = Field(
        "", description="Names joined by &&, || and parentheses, or X -> Y, or X -> !Y. Default: all dependencies."
    )
    conditions_within: Period | None = Field(None, description="A held event is forgotten this long after its time.")
    conditions_hold: Hold = Field("newest", description=_HOLD)
    conditions_reset: list[ConditionsReset] = Field([], description="When to forget all held events, by arrival.")


class Limits(Spec):
    """Bounds on the engine's memory, and on loops."""

    dedupe_window: Period = Field(5 * MINUTE, description="How long an event's ID is remembered.")
    dedupe_ids: int = Field(1_000_000, ge=1, description="The most IDs remembered; the oldest go first.")
    window_events: int = Field(100_000, ge=1, description="The most events that one key holds in one step or join.")
    hops: int = Field(16, ge=1, le=1000, description="The most publications by Sensors that may follow from one event.")
    split_items: int = Field(10_000, ge=1, description="The longest list that split takes.")
    sequence_attempts: int = Field(1000, ge=1, description="The most attempts that one key has in one sequence.")
    waiting_events: int = Field(100_000, ge=1, description="The most events that wait for one key's clock.")
