"""CEL expressions as rules use them: what they see, and when a result is unusable."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, repeat
from typing import Annotated

import msgspec
from pydantic import BeforeValidator, WithJsonSchema

from tocsin.core.columns import until_failure
from tocsin.core.errors import EvaluationError
from tocsin.core.event import Event, Json
from tocsin.core.times import format_time
from tocsin.engine.admission.rejection import quote
from tocsin.languages.cel import as_number, cel_text, compile_cel

Number = int | float

NAMES = ("data", "context", "key", "latest")
CONTEXT_FIELDS = ("id", "source", "subject", "type", "time", "partitionKey")
RULE_CONTEXT_FIELDS = (*CONTEXT_FIELDS, "input")

_DATA_PATH = re.compile(r"\bdata(?:\.\w+\b(?!\())+")
_PLAIN_KEYS = frozenset({str, int})
_LARGEST = sys.float_info.max


def _as_source(value: object) -> object:
    """YAML reads the expressions `true` and `5` as what they stand for."""
    return msgspec.json.encode(value).decode() if isinstance(value, bool | int | float) else value


Source = Annotated[str, BeforeValidator(_as_source), WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True})]
FormulaText = Annotated[Source, cel_text(*NAMES)]


def key_text(value: Json) -> str | None:
    """7, 7.0 and "7" are one key, and a list is its items joined by /. None for what cannot be a key."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list):
        parts = [None if isinstance(item, list) else key_text(item) for item in value]
        escaped = [part.replace("%", "%25").replace("/", "%2F") for part in parts if part is not None]
        return "/".join(escaped) if len(escaped) == len(parts) else None
    return str(value) if isinstance(value, int | float) else None


class IsNull(EvaluationError):
    """The expression did not fail, but its result is of no use."""


class Formula:
    """Each way to evaluate it raises EvaluationError when the result is unusable."""

    __slots__ = ("_evaluate", "_reads_context", "expression", "reads_input", "reads_time", "text")

    def __init__(self, text: str, names: tuple[str, ...] = NAMES) -> None:
        self.text = text
        self.expression = compile_cel(text, frozenset(names))
        self._evaluate = self.expression.evaluate
        self._reads_context = "context" in self.expression.names
        fields = self.expression.members("context")
        self.reads_input = "key" in names and (fields is None or "input" in fields)
        self.reads_time = fields is None or "time" in fields

    def value(self, event: Event, scope: dict[str, Json]) -> Json:
        """`scope` holds the names that do not come from the event, and is written to."""
        scope["data"] = event.data
        if self._reads_context:
            scope["context"] = _context(event)
        try:
            result = self._evaluate(scope)
        except EvaluationError as error:
            is_named = str(error).startswith(f"{self.text} ")
            raise EvaluationError(str(error) if is_named else f"{self.text}: {error}") from None
        if result is None:
            raise IsNull(f"{self.text} is null")
        return result

    def is_true(self, event: Event, scope: dict[str, Json]) -> bool:
        """For a test that counts as false when it is unusable."""
        scope["data"] = event.data
        if self._reads_context:
            scope["context"] = _context(event)
        try:
            return self._evaluate(scope) is True
        except EvaluationError:
            return False

    def truth(self, event: Event, scope: dict[str, Json]) -> bool:
        result = self.value(event, scope)
        if result is True or result is False:
            return result
        raise EvaluationError(f"{self.text} is {quote(result)}, not true or false")

    def key(self, event: Event, scope: dict[str, Json]) -> str:
        result = self.value(event, scope)
        key = str(result) if type(result) in _PLAIN_KEYS else key_text(result)
        if not key:
            raise EvaluationError(f"{self.text} is {quote(result)}, which cannot be a key")
        return key

    def values(self, events: Sequence[Event], keys: Iterable[str], in_time: Iterator[bool]) -> list[Json]:
        """For each event with its key, until one fails or there is no more time. A result may be null."""
        if over_data := self.expression.over_data:
            return until_failure(over_data([event.data for event in events]))
        scopes = [{"data": event.data, "key": key} for event, key in zip(events, keys, strict=False)]
        if self._reads_context:
            for scope, event in zip(scopes, events, strict=False):
                scope["context"] = _context(event)
        return until_failure(map(self._evaluate, compress(scopes, in_time)))

    def keys(self, events: Sequence[Event], in_time: Iterator[bool]) -> list[str]:
        """As `key`, until one is unusable or there is no more time."""
        values = self.values(events, repeat(""), in_time)
        keys = [str(value) if type(value) in _PLAIN_KEYS else key_text(value) or "" for value in values]
        return keys[: keys.index("")] if "" in keys else keys

    def number(self, result: Json) -> Number:
        """One of this formula's results, as a number."""
        if (number := usable_number(result)) is None:
            raise EvaluationError(f"{self.text} is {quote(result)}, not a number")
        return number


def _context(event: Event) -> dict[str, Json]:
    context = {
        "id": event.id,
        "source": event.source,
        "subject": event.subject,
        "type": event.type,
        "time": format_time(event.time),
    }
    if event.partition_key:
        context["partitionKey"] = event.partition_key
    return context | {"input": event.input} if event.input else context


def usable_number(value: Json) -> Number | None:
    number = as_number(value)
    return number if number is not None and -_LARGEST <= number <= _LARGEST else None


class Verdict(msgspec.Struct, gc=False):
    """A test's result with the values that it read, put into words only when someone looks."""

    formula: Formula
    outcome: str
    data: Json

    def __str__(self) -> str:
        seen = []
        for path in dict.fromkeys(_DATA_PATH.findall(self.formula.text)):
            value = self.data
            for name in path.split(".")[1:]:
                value = value.get(name) if isinstance(value, dict) else None
            if value is not None:
                seen.append(f"{path} is {quote(value)}")
        return f"{self.formula.text} is {self.outcome}" + (f" ({', '.join(seen)})" if seen else "")
