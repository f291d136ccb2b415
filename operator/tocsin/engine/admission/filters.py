"""A dependency's filters: their fields, and the one check that they compile to."""

import re
from collections.abc import Callable, Iterable
from datetime import time
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Event, Json
from tocsin.core.spec import Fault, Spec, TimeZone
from tocsin.core.times import to_datetime
from tocsin.engine.admission.data_filter import DataFilter
from tocsin.engine.admission.rejection import FILTERED, Check, Rejection, Screen, failure, joined, quote
from tocsin.engine.admission.transform import ScriptText
from tocsin.languages.gjson import MISSING, PathText, compile_path, leading_keys, path_warnings
from tocsin.languages.govaluate import ExprText, compile_expr, names_read
from tocsin.languages.scripts.lua import lua_script

__all__ = ["Filters", "LogicalOperator", "Rejection", "compile_filters"]

# Empty text means `and`.
LogicalOperator = Literal["and", "or", ""]

_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?", re.ASCII)


class ExprField(Spec):
    """A name for an expression to use."""

    name: str = Field(min_length=1, description="The name, as the expression spells it.")
    path: PathText = Field(min_length=1, description="A GJSON path into the event's data. It must exist.")

    def faults(self) -> Iterable[Fault]:
        return path_warnings(("path",), self.path)


class ExprFilter(Spec):
    """Tests several values of the event's data at once."""

    expr: ExprText = Field(min_length=1, description="A govaluate expression that must give true.")
    fields: list[ExprField] = Field(min_length=1, description="The names that the expression uses.")

    def faults(self) -> Iterable[Fault]:
        # A warning, since an expression that stops early works without the name.
        for name in sorted(names_read(self.expr) - {field.name for field in self.fields}):
            message = f"{name} is not one of the fields, so an event that gets this far is rejected"
            yield Fault(("expr",), f"{message}: add it to fields, or put it in quotes if it is text", warning=True)

    def compile(self, label: str) -> Check:
        evaluate = compile_expr(self.expr)
        fields = [
            (field.name, compile_path(field.path), failure(label, f"{field.path} is missing")) for field in self.fields
        ]

        def explain(seen: tuple[Json, dict[str, Json]]) -> str:
            result, scope = seen
            values = ", ".join(f"{name} is {quote(value)}" for name, value in scope.items())
            return f"filter {label}: {self.expr.strip()} is {quote(result)}, where {values}"

        def check(event: Event) -> Rejection | None:
            scope = {}
            try:
                for name, get, missing in fields:
                    scope[name] = value = get(event.data)
                    if value is MISSING:
                        return missing
                result = evaluate(scope)
            except EvaluationError as error:
                return failure(label, error)
            return None if result is True else Rejection(FILTERED, explain, (result, scope))

        return check


class ContextFilter(Spec):
    """Tests the event's context. Each field that is given must be equal."""

    type: str = Field("", description="The event's type, such as webhook.")
    source: str = Field("", description="The EventSource's name.")
    subject: str = Field("", description="The event's name.")
    datacontenttype: str = Field("", description="The media type of the event's data.")
    id: str = Field("", description="Ignored, as in Argo Events.")
    specversion: str = Field("", description="Ignored, as in Argo Events.")
    time: str | None = Field(None, description="Ignored, as in Argo Events.")

    def faults(self) -> Iterable[Fault]:
        if not (self.type or self.source or self.subject or self.datacontenttype):
            yield Fault((), "needs at least one of type, source, subject and datacontenttype")

    def compile(self) -> Check:
        given = {
            "type": self.type,
            "source": self.source,
            "subject": self.subject,
            "content_type": self.datacontenttype,
        }
        wanted = {attribute: text for attribute, text in given.items() if text}

        def explain(seen: tuple[str, str]) -> str:
            attribute, text = seen
            name = attribute.replace("content_type", "datacontenttype")
            return f"filter context: {name} is {quote(text)}, wanted {wanted[attribute]}"

        def check(event: Event) -> Rejection | None:
            for attribute, text in wanted.items():
                if (actual := getattr(event, attribute)) != text:
                    return Rejection(FILTERED, explain, (attribute, actual))
            return None

        return check


def _parse_time_of_day(text: str) -> time:
    if (parts := _TIME_OF_DAY.fullmatch(text)) is None:
        raise ValueError(f"{text!r} is not a time of day: write it like 09:30:00, from 00:00:00 to 23:59:59")
    return time(int(parts[1]), int(parts[2]), int(parts[3] or 0))


def _time_of_day(text: str) -> str:
    _parse_time_of_day(text)
    return text


TimeOfDay = Annotated[str, AfterValidator(_time_of_day)]


class TimeFilter(Spec):
    """Tests the time of day at which the event was made."""

    start: TimeOfDay = Field(description="HH:MM:SS; an event at this time passes.")
    stop: TimeOfDay = Field(
        description="HH:MM:SS; an event at this time does not. Before start, it means the next day."
    )
    timezone: TimeZone = Field("UTC", description="The IANA time zone of start and stop.")

    def faults(self) -> Iterable[Fault]:
        if _parse_time_of_day(self.start) == _parse_time_of_day(self.stop):
            yield Fault(("stop",), "must differ from start")

    def compile(self) -> Check:
        start, stop, zone = _parse_time_of_day(self.start), _parse_time_of_day(self.stop), ZoneInfo(self.timezone)

        def explain(seen: time) -> str:
            return f"filter time: it is {seen:%H:%M:%S} in {zone.key}, wanted from {start} until {stop}"

        def check(event: Event) -> Rejection | None:
            try:
                local = to_datetime(event.time).astimezone(zone).time()
            except OverflowError:
                return failure("time", "the event's time is out of range")
            inside = start <= local < stop if start < stop else not stop <= local < start
            return None if inside else Rejection(FILTERED, explain, local)

        return check


class Filters(Spec):
    """Which events the dependency accepts. The groups run in the order exprs, data, context, time, script."""

    exprs: list[ExprFilter] = Field([], description="Expressions over the event's data.")
    expr_logical_operator: LogicalOperator = Field("and", description="How the items of exprs are joined.")
    data: list[DataFilter] = Field([], description="Tests of single values in the event's data.")
    data_logical_operator: LogicalOperator = Field("and", description="How the items of data are joined.")
    context: ContextFilter | None = Field(None, description="A test of the event's context.")
    time: TimeFilter | None = Field(None, description="A test of the event's time of day.")
    script: ScriptText = Field("", description="A Lua script that reads the global `event` and must return true.")

    @property
    def has_groups(self) -> bool:
        return bool(self.exprs or self.data or self.context or self.time or self.script)

    def compile_screen(self, operator: str) -> Screen | None:
        """That of the check which runs first, if an event that fails it goes no further."""
        has_other_ways = (operator == "or" and (self.context or self.time or self.script)) or (
            self.data_logical_operator == "or" and len(self.data) > 1
        )
        return self.data[0].compile_screen() if self.data and not (self.exprs or has_other_ways) else None

    def paths_read(self) -> set[tuple[str, ...]]:
        """The filters read nothing of an event's data but what lies under these. () is all of it."""
        paths = [each.path for each in self.data] + [field.path for each in self.exprs for field in each.fields]
        return {()} if self.script else set(map(leading_keys, paths))


def compile_filters(
    filters: Filters | None, operator: str, script: Callable[[Json], Json] | None = None
) -> Check | None:
    """None if there is nothing to test. `operator` joins the groups. `script` is that of the filters, made already."""
    if filters is None:
        return None
    groups = []
    if filters.exprs:
        checks = [item.compile(f"exprs[{index}]") for index, item in enumerate(filters.exprs)]
        groups.append(joined(checks, filters.expr_logical_operator))
    if filters.data:
        checks = [item.compile(f"data[{index}]") for index, item in enumerate(filters.data)]
        groups.append(joined(checks, filters.data_logical_operator))
    if filters.context:
        groups.append(filters.context.compile())
    if filters.time:
        groups.append(filters.time.compile())
    if filters.script:
        groups.append(_script(script or lua_script(filters.script)))
    return joined(groups, operator) if groups or operator == "or" else None


class ScriptFilter:
    """A filter's script, for whoever runs it ahead of the engine."""

    def __init__(self, filters: Filters, operator: str) -> None:
        self.script = lua_script(filters.script)
        self._others = compile_filters(filters.model_copy(update={"script": ""}), operator)
        self.is_alone = self._others is None
        self._any_will_do = operator == "or"

    def is_reached_by(self, event: Event) -> bool:
        """The script comes last, and runs only if the other groups leave the matter open."""
        return self._others is None or (self._others(event) is not None) == self._any_will_do


def _script(run: Callable[[Json], Json]) -> Check:
    def explain(result: Json) -> str:
        return f"filter script: it returned {quote(result)}, wanted true"

    def check(event: Event) -> Rejection | None:
        try:
            result = run(event.data)
        except EvaluationError as error:
            return failure("script", error)
        return None if result is True else Rejection(FILTERED, explain, result)

    return check
