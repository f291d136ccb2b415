"""The format of NAME.test.yaml: timed events in, firings expected."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from tocsin.core.event import Json
from tocsin.core.spec import Duration, Fault, Spec
from tocsin.core.times import SECOND, Micros, parse_duration, parse_time
from tocsin.offline.replies import Reply

DEFAULT_START = "2026-01-05T00:00:00Z"


def resolve(moment: str, start: Micros) -> Micros:
    """A time since the start, such as 1h30m, or a full time."""
    return parse_time(moment) if "-" in moment[1:] else start + parse_duration(moment)


def _moment(value: object) -> str:
    resolve(str(value), 0)
    return str(value)


def _time(text: str) -> str:
    parse_time(text)
    return text


def _key(value: object) -> object:
    return str(value) if type(value) is int else value


def _attempts(value: object) -> object:
    if type(value) is not int and not isinstance(value, list):
        raise ValueError("must be a number of attempts, or a list of their times")
    return [_moment(each) for each in value] if isinstance(value, list) else value


_TEXT_OR_INTEGER = WithJsonSchema({"x-kubernetes-int-or-string": True})
Moment = Annotated[str, BeforeValidator(_moment), _TEXT_OR_INTEGER]
Name = Annotated[str, BeforeValidator(_key), _TEXT_OR_INTEGER]
Time = Annotated[str, AfterValidator(_time)]
Attempts = Annotated[int | list[Moment], BeforeValidator(_attempts)]


class Step(Spec):
    """An event, or a restart."""

    at: Moment | None = Field(
        None, description="When: since the start, or a full time. By default, as the step before."
    )
    event: str = Field("", description="SOURCE/EVENT, or the name of a dependency that reads it.")
    data: Json = Field({}, description="The event's data.")
    id: Name | None = Field(None, description="The event's ID. Give two events the same one to test a redelivery.")
    type: str | None = Field(None, description="The event's type. By default its source's, or else webhook.")
    partition_key: Name | None = Field(
        None, description="The event's context.partitionKey. By default, what its source's partitionKey gives."
    )
    times: int = Field(1, ge=1, le=1_000_000, description="Send the event this many times.")
    every: Duration = Field(SECOND, description="The time between repeats.")
    restart: bool = Field(False, description="Restart the Sensor from its saved state, as after a crash.")

    def faults(self) -> Iterator[Fault]:
        if bool(self.event) == self.restart:
            yield Fault((), "give either event or restart: true")
        elif self.restart:
            for name in sorted(self.model_fields_set - {"at", "restart"}):
                yield Fault((name,), "belongs to an event, not to a restart")


class Expected(Spec):
    """A firing. Only what is given is compared, and a map may have more fields than are given."""

    trigger: str = Field(description="The trigger's name, or a dead letter's.")
    at: Moment | None = Field(None, description="When it fires: since the start, or a full time.")
    key: Name | None = Field(None, description="Its key.")
    sensor: str | None = Field(None, description="The Sensor's name, if several have such a trigger.")
    events: dict[str, Any] | None = Field(None, description="The data of its events, by dependency or rule.")
    payload: Json = Field(None, description="The document that the trigger would send.")
    resource: Json = Field(None, description="The Kubernetes object that the trigger would send.")
    template: dict[str, Any] | None = Field(None, description="The trigger's template, with parameters applied.")
    error: str | None = Field(None, description="Part of the message, if its parameters or limits.hops are to fail it.")
    attempts: Attempts | None = Field(None, description="How many attempts it gets, or when each begins.")
    outcome: Literal["succeeded", "failed", "unknown", "superseded", "pending"] | None = Field(
        None, description="How its delivery has ended by the end of the test."
    )
    failure: str | None = Field(None, description="Part of the error of its last failed attempt.")
    times: int = Field(1, ge=1, le=1_000_000, description="How many such firings there are.")


class Case(Spec):
    """One test. Each starts from nothing."""

    name: str = Field(min_length=1, description="What the test shows.")
    start: Time | None = Field(None, description="When its clock starts, in place of the file's start.")
    replies: dict[str, Annotated[list[Reply], Field(min_length=1)]] = Field(
        {}, description="By a trigger's name, or SENSOR/TRIGGER: what its attempts meet, in turn. The last one repeats."
    )
    steps: list[Step] = Field([], description="What happens, in order.")
    until: Moment | None = Field(None, description="How far the clock runs. By default, to the last step.")
    expect: list[Expected] = Field(description="Every firing, in any order. [] means that nothing fires.")


class Suite(Spec):
    """Tests of Sensors, for `tocsin test`."""

    manifests: list[str] = Field(["."], min_length=1, description="Files and folders, relative to this file.")
    sensors: list[str] = Field([], description="Run only the Sensors of these names. By default, all of them.")
    start: Time = Field(DEFAULT_START, description="When each test's clock starts.")
    tests: list[Case] = Field(min_length=1, description="The tests.")
