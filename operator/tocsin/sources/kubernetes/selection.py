"""Which Kubernetes objects, and which changes to them, the resource source emits."""

import re
from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Json
from tocsin.core.spec import Fault, Spec
from tocsin.core.times import Micros, parse_time
from tocsin.languages.evaluation.patterns import Pattern, compile_pattern
from tocsin.languages.gjson import MISSING, PathText, compile_path
from tocsin.sources.base import Source

_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?)?")
_EventType = Annotated[Literal["ADD", "UPDATE", "DELETE"], BeforeValidator(lambda text: str(text).upper())]


def created_at(body: Json) -> Micros:
    return parse_time(body["metadata"].get("creationTimestamp") or "1970-01-01T00:00:00Z")


def _check_time(text: str) -> str:
    parse_time(text)
    return text


class LabelSelector(Spec):
    """A test of one label, made by the API server."""

    key: str = Field(pattern=r"^([a-z0-9][-.a-z0-9]*/)?[A-Za-z0-9][-_.A-Za-z0-9]*$", description="The label's name.")
    operation: Literal["", "=", "==", "!=", "in", "notin", "exists", "!", "gt", "lt"] = Field(
        "=", description="How to compare. ! means that the label is absent."
    )
    value: str = Field("", description="The value; for in and notin, several with commas between them.")

    @property
    def _values(self) -> list[str]:
        return [part.strip() for part in self.value.split(",")] if self.operation in ("in", "notin") else [self.value]

    def faults(self) -> Iterator[Fault]:
        if self.operation in ("gt", "lt") and not re.fullmatch(r"[0-9]+", self.value):
            yield Fault(("value",), f"{self.operation} needs a whole number")
        elif self.operation in ("exists", "!") and self.value:
            yield Fault(("value",), f"{self.operation} takes no value")
        elif not all(map(_LABEL_VALUE.fullmatch, self._values)):
            yield Fault(("value",), f"{self.value!r} is not a label's value: for several, use the operation in")

    @property
    def text(self) -> str:
        match self.operation:
            case "exists":
                return self.key
            case "!":
                return f"!{self.key}"
            case "in" | "notin":
                return f"{self.key} {self.operation} ({','.join(self._values)})"
        return self.key + {"": "=", "gt": ">", "lt": "<"}.get(self.operation, self.operation) + self.value


class FieldSelector(Spec):
    """A test of one field. A missing field fails it, and one that is not text counts as empty."""

    key: PathText = Field(description="A GJSON path into the object, such as status.phase.")
    operation: Literal["", "=", "==", "!="] = Field("==", description="Whether the pattern must match, or must not.")
    value: Pattern = Field("", description="An RE2 pattern, searched for in the field.")

    def passes(self, body: Json) -> bool:
        try:
            found = compile_path(self.key)(body)
        except EvaluationError:
            return False
        if found is MISSING:
            return False
        return compile_pattern(self.value)(found if isinstance(found, str) else "") != (self.operation == "!=")


class ResourceFilter(Spec):
    """An object must pass all of these."""

    prefix: str = Field("", description="What its name starts with.")
    labels: list[LabelSelector] = Field([], description="Gaining a match is an ADD, and losing one a DELETE.")
    fields: list[FieldSelector] = Field([], description="Tests of its fields.")
    created_by: Annotated[str, AfterValidator(_check_time)] | None = Field(
        None, description="Only objects made no later than this time."
    )
    after_start: bool = Field(False, description="No ADD for objects made before this entry's first start.")

    @property
    def label_selector(self) -> str:
        return ",".join(label.text for label in self.labels)

    def rejection(self, body: Json) -> str | None:
        if not body["metadata"]["name"].startswith(self.prefix):
            return "the object's name lacks filter.prefix"
        if self.created_by and created_at(body) > parse_time(self.created_by):
            return "the object was made after filter.createdBy"
        failing = (index for index, field in enumerate(self.fields) if not field.passes(body))
        return next((f"the object fails filter.fields[{index}]" for index in failing), None)


class ResourceSelection(Source):
    group: str = Field("", description="The API group, such as apps; empty for the core group.")
    version: str = Field(min_length=1, description="The API version, such as v1.")
    resource: str = Field(min_length=1, description="The plural in lower case, such as deployments.")
    namespace: str = Field("", description="The namespace to watch; empty for all.")
    event_types: list[_EventType] = Field(min_length=1, description="The kinds of change to emit.")
    filter: ResourceFilter | None = Field(None, description="Which objects count.")

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def rejection(self, data: Json) -> str | None:
        return self.filter.rejection(data["body"]) if self.filter else None
