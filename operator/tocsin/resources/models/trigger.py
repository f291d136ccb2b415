"""A Sensor's trigger: when it fires, what it does, and how that is delivered."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, Field

from tocsin.core.backoff import Backoff
from tocsin.core.spec import Fault, Spec
from tocsin.core.times import HOUR, MINUTE, SECOND, Micros
from tocsin.engine.spec.model import TriggerConditions
from tocsin.languages.parameters import Parameter
from tocsin.triggers.framework.editing import trigger_faults
from tocsin.triggers.framework.policy import Policy
from tocsin.triggers.registry import Actions

# The extra event that a dlqTrigger gets.
FAILURE = "$failure"

_PERIODS = {"second": SECOND, "minute": MINUTE, "hour": HOUR}


def _period(unit: str) -> Micros:
    """Argo Events reads a unit that it does not know as Second, which hides the slip."""
    if (period := _PERIODS.get((unit or "Second").lower().removesuffix("s"))) is None:
        raise ValueError(f"must be Second, Minute or Hour, not {unit!r}")
    return period


def _unit(text: str) -> str:
    _period(text)
    return text


class RateLimit(Spec):
    """Delays attempts, retries included, and never drops one."""

    requests_per_unit: int = Field(ge=1, description="The most attempts in any one unit of time.")
    unit: Annotated[str, AfterValidator(_unit)] = Field(
        "Second", description="Second, Minute or Hour, in any letter case, singular or plural."
    )

    @property
    def period(self) -> Micros:
        return _period(self.unit)


class TriggerTemplate(TriggerConditions, Actions):
    """A trigger's name, its conditions, and exactly one action."""

    def faults(self) -> Iterator[Fault]:
        yield from TriggerConditions.faults(self)
        yield from Actions.faults(self)


class Trigger(Spec):
    """An action, and how it is delivered."""

    template: TriggerTemplate = Field(description="The trigger's name, its conditions and its action.")
    parameters: list[Parameter] = Field(
        [], description="Edits to the template, from the events. A dest starts with the type, as in http.url."
    )
    policy: Policy | None = Field(None, description="What counts as success.")
    retry_strategy: Backoff | None = Field(None, description="How to retry. Without it there is one attempt.")
    rate_limit: RateLimit | None = Field(None, description="Limits how often the action is attempted.")
    at_least_once: bool | None = Field(
        None,
        description="An action under way at a crash is repeated with the same ID, unless this is false. "
        "With true, unkeyed firings also run one at a time, in order.",
    )
    concurrency: int | None = Field(
        None, ge=1, le=10_000, description="The most firings that run at once. One key's always run in order."
    )
    dlq_trigger: Trigger | None = Field(
        None,
        description="A trigger that runs when every attempt has failed, with the same events and $failure. "
        "Both need atLeastOnce: true.",
    )

    @property
    def attempts(self) -> int:
        return self.retry_strategy.attempts if self.retry_strategy else 1

    def faults(self) -> Iterator[Fault]:
        yield from trigger_faults(self.template, self.parameters, self.policy)
        if (dead := self.dlq_trigger) is None:
            return
        if not self.at_least_once:
            yield Fault(("atLeastOnce",), "a trigger with a dlqTrigger needs atLeastOnce: true")
        if not dead.at_least_once:
            yield Fault(("dlqTrigger", "atLeastOnce"), "a dlqTrigger needs atLeastOnce: true")
        ignored = {
            ("template", "conditions"): dead.template.conditions,
            ("template", "conditionsWithin"): dead.template.conditions_within,
            ("template", "conditionsReset"): dead.template.conditions_reset,
            ("rateLimit",): dead.rate_limit,
            ("concurrency",): dead.concurrency,
            ("dlqTrigger",): dead.dlq_trigger,
        }
        for path, value in ignored.items():
            if value:
                yield Fault(("dlqTrigger", *path), "has no effect in a dlqTrigger: remove it", warning=True)
