"""A Sensor's trigger: when it fires, what it does, and how that is delivered."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from tocsin.core.backoff import Backoff
from tocsin.core.errors import ActionFailed
from tocsin.core.spec import Fault, FieldPath, Spec
from tocsin.core.times import HOUR, MINUTE, SECOND, Micros
from tocsin.engine.spec.model import TriggerConditions
from tocsin.languages.parameters import Parameter
from tocsin.resources.models.base import subject_faults
from tocsin.resources.models.sizes import Size
from tocsin.triggers.answers import WITH_STATUS
from tocsin.triggers.framework.editing import trigger_faults
from tocsin.triggers.framework.policy import Policy, is_success
from tocsin.triggers.registry import Actions

# The extra event that a dlqTrigger gets.
FAILURE = "$failure"

_LONGEST_RETRY_AFTER = 24 * HOUR / SECOND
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
    scope: Literal["partition", "sensor", "key"] = Field(
        "partition", description="What the limit is for: each partition, the whole Sensor, or each key."
    )

    @property
    def period(self) -> Micros:
        return _period(self.unit)


class RetryStrategy(Backoff):
    """How often to try, and how long to wait in between."""

    stop_on: list[Annotated[int, Field(ge=100, le=599)]] = Field(
        [], description="Statuses of a reply that end the attempts at once, such as 400 and 404."
    )


class Result(Spec):
    """An event that the Sensor publishes when a firing ends, well or badly."""

    event_name: str = Field(min_length=1, description="The name by which dependencies take the event.")
    max_bytes: Size = Field(
        256 << 10, description="Past this size the reply's body, rows or object are left out, and then the events."
    )


class TriggerTemplate(TriggerConditions, Actions):
    """A trigger's name, its conditions, and exactly one action."""

    def faults(self) -> Iterator[Fault]:
        yield from TriggerConditions.faults(self)
        yield from Actions.faults(self)


class Trigger(Spec):
    """An action, and how it is delivered."""

    template: TriggerTemplate = Field(description="The trigger's name, its conditions and its action.")
    renamed_from: str = Field("", description="The same as template.renamedFrom.")
    parameters: list[Parameter] = Field(
        [], description="Edits to the template, from the events. A dest starts with the type, as in http.url."
    )
    policy: Policy | None = Field(None, description="What counts as success.")
    retry_strategy: RetryStrategy | None = Field(None, description="How to retry. Without it there is one attempt.")
    result: Result | None = Field(None, description="Publish how each firing ended, with the reply, as an event.")
    rate_limit: RateLimit | None = Field(None, description="Limits how often the action is attempted.")
    at_least_once: bool | None = Field(
        None,
        description="An action under way at a crash is repeated with the same ID, unless this is false. "
        "With true, unkeyed firings also run one at a time, in order.",
    )
    concurrency: int | None = Field(
        None, ge=1, le=10_000, description="The most firings that run at once. One key's always run in order."
    )
    suspend: bool = Field(
        False, description="Its firings are decided and wait on the bus. They run in order once this is removed."
    )
    supersede: bool = Field(
        False,
        description="A new firing replaces those of its key that have not started, or that wait to retry. "
        "Firings without a key count as one key's.",
    )
    dlq_trigger: Trigger | None = Field(
        None,
        description="A trigger that runs when every attempt has failed, with the same events and $failure. "
        "Both need atLeastOnce: true.",
    )

    @property
    def attempts(self) -> int:
        return self.retry_strategy.attempts if self.retry_strategy else 1

    @property
    def runs_once_only(self) -> bool:
        """Whether an attempt is journalled first, so that no crash repeats it. An emit is never repeated anyway."""
        return self.at_least_once is False and not self.template.emit

    @cached_property
    def publishes(self) -> tuple[str, ...]:
        """The names of the events that it makes, apart from its dead letter's."""
        return tuple(block.event_name for block in (self.template.emit, self.result) if block)

    def publications(self) -> Iterator[tuple[FieldPath, str]]:
        """Each event that it or its dead letter makes: where its name is written, and that name."""
        if emit := self.template.emit:
            yield ("template", "emit", "eventName"), emit.event_name
        if self.result:
            yield ("result", "eventName"), self.result.event_name
        if self.dlq_trigger and (emit := self.dlq_trigger.template.emit):
            yield ("dlqTrigger", "template", "emit", "eventName"), emit.event_name

    def wait_after(self, attempt: int, failure: ActionFailed, draw: float) -> float | None:
        """Seconds until the next attempt, or None if there is none. `draw` is a random number in [0, 1)."""
        retry = self.retry_strategy
        if not retry or attempt >= retry.attempts or failure.status in retry.stop_on:
            return None
        return self.wait(attempt, draw, failure.retry_after)

    def wait(self, failures: int, draw: float, retry_after: float) -> float:
        own = self.retry_strategy.wait(failures, draw) if self.retry_strategy else 0
        return max(own, min(retry_after, _LONGEST_RETRY_AFTER))

    def _publishing_faults(self) -> Iterator[Fault]:
        if self.result:
            yield from subject_faults(("result", "eventName"), self.result.event_name)
        if not (emit := self.template.emit):
            return
        yield from subject_faults(("template", "emit", "eventName"), emit.event_name)
        if self.result and self.result.event_name == emit.event_name:
            message = "is the emit's event name too, so its readers get two events for each firing"
            yield Fault(("result", "eventName"), message, warning=True)
        dests: list[tuple[FieldPath, str]] = [
            (("parameters", n, "dest"), item.dest) for n, item in enumerate(self.parameters)
        ]
        dests += [
            (("template", "emit", "parameters", n, "dest"), f"emit.{item.dest}")
            for n, item in enumerate(emit.parameters)
        ]
        for path, dest in dests:
            if dest in ("emit", "emit.eventName"):
                yield Fault(path, "a parameter may not choose the event's name: make a trigger for each name")

    def _stop_on_faults(self) -> Iterator[Fault]:
        path, statuses = ("retryStrategy", "stopOn"), self.retry_strategy.stop_on if self.retry_strategy else []
        if not statuses or any(Actions.faults(self.template)):
            return
        if (kind := self.template.kind) not in WITH_STATUS:
            message = f"has no effect: a {kind} trigger's failures have no status. It is for {', '.join(WITH_STATUS)}"
            yield Fault(path, message, warning=True)
        elif successes := [status for status in statuses if is_success(status, self.policy)]:
            yield Fault(path, f"{successes[0]} counts as success, so it has no effect here", warning=True)

    def faults(self) -> Iterator[Fault]:
        yield from trigger_faults(self.template, self.parameters, self.policy)
        if self.renamed_from and self.template.renamed_from:
            yield Fault(("renamedFrom",), "template.renamedFrom is set too: give one of them")
        yield from self._stop_on_faults()
        yield from self._publishing_faults()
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
            ("result",): dead.result,
            ("concurrency",): dead.concurrency,
            ("suspend",): dead.suspend,
            ("supersede",): dead.supersede,
            ("dlqTrigger",): dead.dlq_trigger,
        }
        for path, value in ignored.items():
            if value:
                yield Fault(("dlqTrigger", *path), "has no effect in a dlqTrigger: remove it", warning=True)
