"""A wait in a step: a duration, or `${EXPR}`, which is worked out from an event."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Event, Json
from tocsin.core.spec import read_duration
from tocsin.core.times import SECOND, Micros, format_duration, parse_duration
from tocsin.engine.admission.rejection import quote
from tocsin.engine.rules.formulas import Formula, usable_number
from tocsin.engine.state.format import NEVER
from tocsin.engine.tick import Tick

# The lengths that were worked out for one key, by the name of the wait. It is stored with the key's state.
Lengths = dict[str, Micros]

_FROM_DATA = re.compile(r"\$\{(.*)\}", re.DOTALL)


def read_wait(value: object, least: Micros = 1) -> Micros | str:
    if isinstance(value, str) and "$" in value:
        if not (found := _FROM_DATA.fullmatch(value.strip())):
            raise ValueError("write a wait from the data as ${EXPR}, with nothing around it: it gives text or seconds")
        Formula(found[1])
        return found[0]
    if (duration := read_duration(value)) < least:
        raise ValueError(f"must be {_at_least(least)}")
    return duration


def write_wait(value: Micros | str) -> str:
    return value if isinstance(value, str) else format_duration(value)


def _at_least(least: Micros) -> str:
    return "longer than 0" if least == 1 else f"at least {format_duration(least)}"


_WRITTEN, _SCHEMA = PlainSerializer(write_wait), WithJsonSchema({"x-kubernetes-int-or-string": True})
WaitText = Annotated[Micros | str, _WRITTEN, PlainValidator(read_wait), _SCHEMA]
WaitOrZeroText = Annotated[Micros | str, _WRITTEN, PlainValidator(partial(read_wait, least=0)), _SCHEMA]
WaitOfSecondsText = Annotated[Micros | str, _WRITTEN, PlainValidator(partial(read_wait, least=SECOND)), _SCHEMA]


class Wait:
    __slots__ = ("_least", "fixed", "formula", "name")

    def __init__(self, name: str, given: Micros | str, least: Micros = 1) -> None:
        self.name, self._least = name, least
        # Exactly one of these is None.
        self.fixed = None if isinstance(given, str) else given
        self.formula = Formula(given[2:-1]) if isinstance(given, str) else None

    def end(self, start: Micros, lengths: Lengths | None) -> Micros:
        """NEVER if no event has given its length yet, as after an edit."""
        if self.fixed is not None:
            return start + self.fixed
        return start + lengths[self.name] if lengths and self.name in lengths else NEVER

    def length(self, event: Event, scope: dict[str, Json], longest: Micros) -> Micros:
        """Raises EvaluationError for a length that a manifest could not give, or that is over `longest`."""
        if self.formula is None:
            return self.fixed or 0
        value = self.formula.value(event, scope)
        problem = f"{self.formula.text} is {quote(value)}"
        try:
            seconds = usable_number(value)
            length = parse_duration(str(value).strip()) if seconds is None else round(seconds * SECOND)
        except (ValueError, OverflowError):
            raise EvaluationError(f"{problem}, not a duration such as 10m, or seconds") from None
        if length < self._least:
            raise EvaluationError(f"{problem}, and {self.name} must be {_at_least(self._least)}")
        if length > longest:
            raise EvaluationError(f"{problem}, which is longer than keyTTL ({format_duration(longest)})")
        return length


def wait_of(name: str, given: Micros | str | None, least: Micros = 1) -> Wait | None:
    return None if given is None else Wait(name, given, least)


def work_out(waits: Iterable[Wait | None], event: Event, tick: Tick) -> Lengths:
    """The lengths of those that come from the data. Raises EvaluationError."""
    return {wait.name: wait.length(event, tick.scope, tick.node.key_ttl) for wait in waits if wait and wait.formula}


def formulas_of(waits: Iterable[Wait | None]) -> list[Formula]:
    return [wait.formula for wait in waits if wait and wait.formula]


def durations_of(waits: Iterable[Wait | None]) -> list[Micros | None]:
    return [wait.fixed for wait in waits if wait]
