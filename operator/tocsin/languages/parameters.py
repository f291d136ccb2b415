"""Parameters: values taken from a firing's events and written into a trigger, a resource or a payload."""

import base64
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import repeat
from typing import Literal, Self

import msgspec
from pydantic import Field

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Event, Firing, Json
from tocsin.core.spec import Fault, Spec
from tocsin.core.times import SECOND, format_time
from tocsin.languages.gjson import MISSING, Path, PathText, as_text, compile_for_each, compile_path, path_warnings
from tocsin.languages.gjson.destinations import DestinationText, compile_destination
from tocsin.languages.gjson.values import from_json
from tocsin.languages.templates import TemplateText, render_value

_FIELD_NAME = re.compile(r"[A-Za-z_][-\w]*")


class ParameterSource(Spec):
    """Where a value comes from: the template, else the key, else `value`."""

    dependency_name: str = Field(min_length=1, description="The dependency or rule whose event is read.")
    data_key: PathText = Field("", description="A path into the event's data.")
    data_template: TemplateText = Field("", description="A Go template whose .Input is the event's data.")
    context_key: PathText = Field("", description="A field of the event's context, such as id or time, or key.")
    context_template: TemplateText = Field("", description="A Go template whose .Input is the event's context.")
    value: str | None = Field(None, description="The text to use when nothing else gives a value.")
    use_raw_data: bool = Field(False, description="Keep a key's JSON type, and read a template's output as JSON.")
    url_escape: Literal["segment", "path", "none"] = Field(
        "segment",
        description="How an event's text is encoded in a URL. segment encodes / and % too; path keeps / and valid %XX, "
        "and refuses . and .. segments; none pastes the text in.",
    )

    def faults(self) -> Iterable[Fault]:
        yield from path_warnings(("dataKey",), self.data_key)
        yield from path_warnings(("contextKey",), self.context_key)


class Parameter(Spec):
    """One value, and where it is written."""

    src: ParameterSource = Field(description="Where the value comes from.")
    dest: DestinationText = Field("", description="The path that it is written to.")
    operation: Literal["overwrite", "append", "prepend", ""] = Field(
        "overwrite", description="append and prepend join text onto what is there. Ignored in a payload."
    )

    def faults(self) -> Iterable[Fault]:
        return path_warnings(("dest",), self.dest)

    def read(self, firing: Firing) -> Json:
        """Its value, or MISSING if the item is skipped."""
        source = self.src
        if (event := firing.events.get(source.dependency_name)) is not None:
            if source.data_key or source.data_template:
                return self._select(event.data, source.data_template, source.data_key)
            if source.context_key or source.context_template:
                context = {**event_context(event), "key": firing.key}
                return self._select(context, source.context_template, source.context_key)
            if source.value is None:
                return self.found(_whole_event(event))
        return MISSING if source.value is None else source.value

    def rendered(self, template: str, subject: Json) -> Json:
        """The value that a template gives."""
        text = render_value(template, subject)
        return parsed if self.src.use_raw_data and (parsed := from_json(text)) is not MISSING else text

    def found(self, value: Json) -> Json:
        """The value for what was found in an event."""
        return value

    def found_all(self, values: list[Json]) -> list[Json]:
        return values

    def _select(self, subject: Json, template: str, key: str) -> Json:
        failures = []
        if template:
            try:
                return self.rendered(template, subject)
            except EvaluationError as error:
                failures.append(str(error))
        if key:
            if (value := compile_path(key)(subject)) is not MISSING:
                return self.found(value)
            failures.append(f"{key} is missing")
        if self.src.value is None:
            tried = ", and ".join(failures)
            raise EvaluationError(f"no value for {self.dest or 'the body'} from {self.src.dependency_name}: {tried}")
        return self.src.value


class Payload(msgspec.Struct, frozen=True, gc=False):
    """What a trigger sends. Where the body is not JSON, the document is its text."""

    document: Json
    body: bytes
    is_json: bool

    @classmethod
    def of(cls, document: Json) -> Self:
        return cls(document, msgspec.json.encode(document), True)


def apply_parameters(document: Json, parameters: Sequence[Parameter], firing: Firing) -> Json:
    """A changed copy, which shares with `document` and the events whatever it did not change."""
    for parameter, value in resolve_all(parameters, firing):
        if not parameter.dest:
            raise EvaluationError("a parameter needs a dest")
        document = compile_destination(parameter.dest)(document, partial(combine, parameter, value))
    return document


def build_payload(items: Sequence[Parameter], firing: Firing) -> Payload:
    document: Json = MISSING
    for item, value in resolve_all(items, firing):
        if not item.dest:
            return _whole_body(value)
        document = compile_destination(item.dest)(document, partial(_overwrite, item, value))
    return Payload.of({} if document is MISSING else document)


def compile_payload(items: Sequence[Parameter]) -> Callable[[Firing], Payload]:
    """`build_payload`, made quicker for the usual payload, which is a flat object."""
    if not all(_FIELD_NAME.fullmatch(item.dest) for item in items):
        return partial(build_payload, items)
    resolve = compile_items(items)

    def build(firing: Firing) -> Payload:
        document = {}
        for item, value in resolve(firing):
            document[item.dest] = value if item.src.use_raw_data else value_text(value)
        return Payload(document, msgspec.json.encode(document), True)

    return build


def compile_payloads(items: Sequence[Parameter]) -> Callable[[Sequence[Firing]], list[Payload]]:
    """`compile_payload` for many firings, an item at a time."""
    build = compile_payload(items)
    if not all(_FIELD_NAME.fullmatch(item.dest) for item in items):
        return lambda firings: list(map(build, firings))
    columns = [(item.dest, item.src.use_raw_data, compile_column(item)) for item in items]

    def build_all(firings: Sequence[Firing]) -> list[Payload]:
        documents: list[Json] = [{} for _ in firings]
        for dest, is_raw, column in columns:
            if (values := column(firings)) is None:
                return list(map(build, firings))
            for document, value in zip(documents, values if is_raw else value_texts(values), strict=True):
                document[dest] = value
        return list(map(Payload, documents, map(msgspec.json.encode, documents), repeat(True)))

    return build_all


def compile_column(item: Parameter) -> Callable[[Sequence[Firing]], list[Json] | None]:
    """The item's value for each firing, or None unless all have the event that it reads."""
    name, path = item.src.dependency_name, _data_path(item.src)
    read_each = path and (compile_for_each(item.src.data_key) or partial(_each_by, path))

    def column(firings: Sequence[Firing]) -> list[Json] | None:
        try:
            data = [firing.events[name].data for firing in firings]
        except KeyError:
            return None
        values = read_each(data) if read_each else [MISSING]
        return list(map(item.read, firings)) if MISSING in values else item.found_all(values)

    return column


def _each_by(path: Path, documents: list[Json]) -> list[Json]:
    return list(map(path, documents))


def compile_items(items: Sequence[Parameter]) -> Callable[[Firing], Iterable[tuple[Parameter, Json]]]:
    """`resolve_all`, made quicker for firings that have every event that the items read."""
    sources = [(item, item.src.dependency_name, _data_path(item.src), item.found) for item in items]

    def resolve(firing: Firing) -> Iterable[tuple[Parameter, Json]]:
        resolved = []
        for item, name, path, found in sources:
            if (event := firing.events.get(name)) is None:
                return resolve_all(items, firing)
            value = path(event.data) if path else MISSING
            resolved.append((item, item.read(firing) if value is MISSING else found(value)))
        return resolved

    return resolve


def _data_path(source: ParameterSource) -> Path | None:
    """The path that is tried first, if one is."""
    return compile_path(source.data_key) if source.data_key and not source.data_template else None


def resolve_text(parameter: Parameter, firing: Firing) -> str | None:
    """None if the item is skipped."""
    value = parameter.read(firing)
    return None if value is MISSING else value_text(value)


def resolve_all(parameters: Sequence[Parameter], firing: Firing) -> Iterator[tuple[Parameter, Json]]:
    """The items that are not skipped, in order. An absent dependency's `value` gives way to a present one's."""
    for parameter in parameters:
        if parameter.src.dependency_name not in firing.events and _is_filled(parameter.dest, parameters, firing):
            continue
        if (value := parameter.read(firing)) is not MISSING:
            yield parameter, value


def event_context(event: Event) -> dict[str, str]:
    return {
        "id": event.id,
        "source": event.source,
        "specversion": "1.0",
        "type": event.type,
        "datacontenttype": event.content_type,
        "subject": event.subject,
        "time": format_time(event.time - event.time % SECOND),
    } | ({"partitionKey": event.partition_key} if event.partition_key else {})


def _is_filled(dest: str, parameters: Sequence[Parameter], firing: Firing) -> bool:
    if "-1" in dest.split("."):  # Each such item makes a place of its own.
        return False
    return any(other.dest == dest and other.src.dependency_name in firing.events for other in parameters)


def _whole_event(event: Event) -> str:
    return as_text(
        {"context": event_context(event), "data": base64.b64encode(msgspec.json.encode(event.data)).decode()}
    )


def _whole_body(value: Json) -> Payload:
    text = value_text(value)
    document = from_json(text) if isinstance(value, str) else value
    is_json = isinstance(document, dict | list) or not isinstance(value, str)
    return Payload(document if is_json else text, text.encode(), is_json)


def value_text(value: Json) -> str:
    return str(value) if type(value) in (str, int) else "null" if value is None else as_text(value)


def value_texts(values: list[Json]) -> list[str]:
    return list(map(str if {str, int}.issuperset(map(type, values)) else value_text, values))


def _overwrite(parameter: Parameter, value: Json, _current: Json) -> Json:
    return value if parameter.src.use_raw_data else value_text(value)


def combine(parameter: Parameter, value: Json, current: Json) -> Json:
    """What a dest holds after the parameter has written its value there."""
    if current is MISSING or parameter.operation not in ("append", "prepend"):
        return _overwrite(parameter, value, current)
    text = (
        as_text(current) + value_text(value)
        if parameter.operation == "append"
        else value_text(value) + as_text(current)
    )
    keeps_type = parameter.src.use_raw_data and not isinstance(value, str)
    return parsed if keeps_type and (parsed := from_json(text)) is not MISSING else text
