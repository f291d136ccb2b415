"""The `data` filter: one path, compared with a list of values."""

import operator
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.core.event import Event, Json
from tocsin.core.spec import Fault, Spec
from tocsin.engine.admission.rejection import FILTER_ERROR, FILTERED, Check, Rejection, Screen, failure, quote
from tocsin.languages.evaluation.patterns import compile_pattern, is_plain_word
from tocsin.languages.gjson import MISSING, PathText, as_text, compile_for_each, compile_path, path_warnings
from tocsin.languages.gjson.values import as_truth, parse_number
from tocsin.languages.templates import TemplateText, render_value

# Each takes the bound first, and then the event's value.
_ORDERS = {"<": operator.gt, "<=": operator.ge, ">": operator.lt, ">=": operator.le}


class DataFilter(Spec):
    """Tests one value of the event's data."""

    path: PathText = Field(min_length=1, description="A GJSON path into the event's data.")
    type: Literal["string", "number", "bool"] = Field(description="How the event's value is read and compared.")
    value: list[Annotated[str, Field(min_length=1)]] = Field(
        min_length=1, description="Any may match; with != none may. For a string each is an unanchored RE2 pattern."
    )
    comparator: Literal["=", "!=", "<", "<=", ">", ">=", ""] = Field("=", description="Only numbers can be ordered.")
    template: TemplateText = Field(
        "", description="A Go template whose .Input is the value as text, and whose output is tested instead."
    )

    def faults(self) -> Iterable[Fault]:
        yield from path_warnings(("path",), self.path)
        for index, text in enumerate(self.value):
            try:
                _READERS[self.type](text)
            except CompileError as error:
                yield Fault(("value", index), str(error))
        if self.comparator in _ORDERS and self.type != "number":
            effect = "never passes" if self.type == "string" else "acts as ="
            yield Fault(("comparator",), f"{self.comparator} {effect} on a {self.type}: use type number", warning=True)

    def compile(self, label: str) -> Check:
        get, template = compile_path(self.path), self.template
        # The common case gets no call of its own: a value that already has the type that the test takes.
        direct, coerce = _COERCIONS[self.type]
        passes = self._test()

        def unwanted(value: Json) -> str:
            return f"filter {label}: {self._subject()} is {quote(value)}, wanted {self._wanted()}"

        def no_number(value: Json) -> str:
            return f"filter {label}: {self._subject()} is {quote(value)}, which is not a number"

        missing = failure(label, f"{self.path} is missing")

        def check(event: Event) -> Rejection | None:
            try:
                value = seen = get(event.data)
                if template or type(value) not in direct:
                    if value is MISSING:
                        return missing
                    if template:
                        seen = render_value(template, as_text(value))
                    if (value := coerce(seen)) is None:
                        return Rejection(FILTER_ERROR, no_number, seen)
                return None if passes(value) else Rejection(FILTERED, unwanted, seen)
            except EvaluationError as error:
                return failure(label, error)

        return check

    def compile_screen(self) -> Screen | None:
        """None if a test may be slow, or end otherwise the next time, as a template's or a pattern's can."""
        has_patterns = self.type == "string" and not all(map(is_plain_word, self.value))
        if self.template or has_patterns or not (get_each := compile_for_each(self.path)):
            return None
        direct, passes = _COERCIONS[self.type][0], self._test()
        return lambda data: [
            place for place, value in enumerate(get_each(data)) if type(value) not in direct or passes(value)
        ]

    def _test(self) -> Callable[[Json], bool]:
        wanted = [_READERS[self.type](text) for text in self.value]
        matches: Callable[[Json], bool]
        if self.type == "string":
            if self.comparator in _ORDERS:
                return lambda _text: False
            matches = wanted[0] if len(wanted) == 1 else _any_of(wanted)
        elif self.type == "number" and self.comparator in _ORDERS:
            return partial(_ORDERS[self.comparator], max(wanted) if "<" in self.comparator else min(wanted))
        else:
            matches = frozenset(wanted).__contains__
        return (lambda value: not matches(value)) if self.comparator == "!=" else matches

    def _subject(self) -> str:
        return f"{self.path}, through its template," if self.template else self.path

    def _wanted(self) -> str:
        if self.comparator == "!=":
            return ("not " if len(self.value) == 1 else "none of ") + ", ".join(self.value)
        return (f"{self.comparator} " if self.comparator in _ORDERS else "") + " or ".join(self.value)


def _any_of(patterns: list[Callable[[str], bool]]) -> Callable[[str], bool]:
    def matches(text: str) -> bool:
        for pattern in patterns:  # noqa: SIM110 (a generator doubles the cost)
            if pattern(text):
                return True
        return False

    return matches


def _read_number(text: str) -> int | float:
    if (number := parse_number(text)) is None:
        raise CompileError(f"{text!r} is not a number")
    return number


def _read_bool(text: str) -> bool:
    if (truth := as_truth(text)) is None:
        raise CompileError(f"{text!r} is neither true nor false")
    return truth


def _as_number(value: Json) -> int | float | None:
    return parse_number(value) if isinstance(value, str) else value if isinstance(value, int | float) else None


_READERS: dict[str, Callable[[str], Json]] = {"string": compile_pattern, "number": _read_number, "bool": _read_bool}
_COERCIONS: dict[str, tuple[frozenset[type], Callable[[Json], Json]]] = {
    "string": (frozenset({str}), as_text),
    "number": (frozenset({int, float}), _as_number),
    "bool": (frozenset({bool}), lambda value: as_truth(value) is True),
}
