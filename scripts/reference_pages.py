"""The field reference: a page for each resource, source and trigger, and one for the types that they share."""

import inspect
import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any, get_args, get_origin

from pydantic.fields import FieldInfo

from tocsin.core.drops import FIRING_REASONS, SENSOR_REASONS, SKIP_REASONS, SOURCE_REASONS, DropReason
from tocsin.core.spec import Duration, Spec
from tocsin.engine.rules.waits import WaitText
from tocsin.resources.loading.shape import alternatives, fields_of, is_model, is_unsupported
from tocsin.resources.loading.validation import KINDS, model_of
from tocsin.resources.models.base import API_VERSION
from tocsin.resources.models.sizes import Size
from tocsin.resources.schema.crds import NAMES, resource_schema
from tocsin.resources.schema.json_schema import INT_OR_STRING, Schema, structural
from tocsin.sources.registry import Sources
from tocsin.triggers.registry import Actions

Model = type[Spec]
COMMON = "common.md"
DROPS = "drop-reasons.md"

_TYPES = {"string": "text", "integer": "integer", "number": "number", "boolean": "boolean", "object": "object"}
_LEGEND = """\
| Type | Written as |
|---|---|
| duration | A number and a unit, or several: `500ms`, `90s`, `1h30m`, `7d` |
| wait | A duration, or `${EXPR}` for one that is worked out from an event |
| size | `512Mi`, `20Gi`, `8MB` (the same as `8Mi`), or a number of bytes |
| object | A map that is passed on as it is, such as one of Kubernetes' own types |

A field that is null counts as absent. `tocsin validate` warns of a field that is not listed here.
The same fields are in [schemas/](../../schemas) for editors, and `kubectl explain` shows them in a cluster."""


def _models_in(annotation: Any) -> Iterator[Model]:
    for kind in alternatives(annotation):
        if is_model(kind):
            yield kind
        elif get_origin(kind) in (list, dict):
            yield from _models_in(get_args(kind)[-1])


def _connectors(table: Model) -> dict[str, Model]:
    return {name: model for name, field in sorted(fields_of(table).items()) for model in _models_in(field.annotation)}


def _unsupported(model: Model) -> str:
    names = sorted(f"`{name}`" for name, field in fields_of(model).items() if is_unsupported(field))
    return f"Not supported yet, and refused by name: {', '.join(names)}." if names else ""


def _slug(title: str) -> str:
    return re.sub(r"[^\w-]", "", title.lower().replace(" ", "-"))


def _cell(text: str) -> str:
    """Outside code spans, keep Markdown from reading a description as markup."""
    parts = " ".join(text.split()).split("`")
    parts[::2] = [re.sub(r"([<*$])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts).replace("|", r"\|")


def _about(model: Model) -> str:
    return _cell(inspect.cleandoc(model.__doc__ or "").split("\n\n")[0])


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _page(*parts: str) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"


@cache
def _schemas(model: Model) -> Schema:
    fields: Schema = structural(model).get("properties", {})
    return fields


class _Reference:
    def __init__(self) -> None:
        self._roots: dict[str, Model] = {f"{kind.lower()}.md": next(_spec_of(kind)) for kind in KINDS}
        for folder, table in (("sources", Sources), ("triggers", Actions)):
            self._roots |= {f"{folder}/{name}.md": model for name, model in _connectors(table).items()}
        below = {page: self._below(root, []) for page, root in self._roots.items()}
        uses = Counter(model for models in below.values() for model in models)
        self._sections = {page: [model for model in models if uses[model] == 1] for page, models in below.items()}
        self._sections[COMMON] = sorted((model for model in uses if uses[model] > 1), key=lambda model: model.__name__)
        self._places = {model: page for page, model in self._roots.items()}
        for page, models in self._sections.items():
            taken: Counter[str] = Counter()
            for model in models:
                slug = _slug(model.__name__)
                self._places[model] = f"{page}#{slug}" + (f"-{taken[slug]}" if taken[slug] else "")
                taken[slug] += 1

    def _below(self, model: Model, found: list[Model]) -> list[Model]:
        for field in fields_of(model).values():
            for inner in _models_in(field.annotation):
                if inner not in found and inner not in self._roots.values():
                    found.append(inner)
                    self._below(inner, found)
        return found

    def pages(self) -> dict[str, str]:
        pages = {"README.md": self._index(), COMMON: _page("# Shared types", *self._parts(COMMON))}
        pages[DROPS] = _drop_reasons()
        for kind in KINDS:
            page, (plural, short) = f"{kind.lower()}.md", NAMES[kind]
            intro = (
                f"{_about(model_of(kind))}\n\n`apiVersion: {API_VERSION}`. To kubectl it is `{plural}` or `{short}`."
            )
            spec = self._fields(self._roots[page], page)
            pages[page] = _page(f"# {kind}", intro, "## spec", spec, *self._parts(page), "## status", _status(kind))
        for page, model in self._roots.items():
            folder, _, name = page.removesuffix(".md").rpartition("/")
            if folder:
                where = (
                    f"These are the fields of `spec.{name}.EVENT_NAME` in an [EventSource](../eventsource.md)."
                    if folder == "sources"
                    else f"These are the fields of `spec.triggers[].template.{name}` in a [Sensor](../sensor.md)."
                )
                title = f"# The {name} {folder.removesuffix('s')}"
                pages[page] = _page(title, _about(model), where, self._fields(model, page), *self._parts(page))
        return pages

    def _index(self) -> str:
        resources = [[f"[{kind}]({kind.lower()}.md)", _about(model_of(kind))] for kind in KINDS]
        parts = ["# Field reference", _table(["Resource", "Purpose"], resources)]
        for folder, table in (("sources", Sources), ("triggers", Actions)):
            rows = [
                [f"[{name}]({folder}/{name}.md)", _cell(fields_of(table)[name].description or "")]
                for name in _connectors(table)
            ]
            parts += [f"## {folder.title()}", _table(["Type", "Purpose"], rows), _unsupported(table)]
        parts += ["## Drops", f"[Drop reasons]({DROPS}) explains the words under which dropped events are counted."]
        return _page(*parts, "## Types", f"Blocks that several pages use are in [Shared types]({COMMON}).", _LEGEND)

    def _parts(self, page: str) -> Iterator[str]:
        for model in self._sections[page]:
            yield from (f"## {model.__name__}", _about(model), self._fields(model, page))

    def _fields(self, model: Model, page: str) -> str:
        defaults = model.model_construct().model_dump(mode="json", warnings=False)
        rows = [
            [
                f"`{name}`",
                self._type(field, _schemas(model)[name], page),
                "required" if field.is_required() else _default(defaults.get(name)),
                _cell(field.description or ""),
            ]
            for name, field in sorted(fields_of(model).items(), key=lambda item: not item[1].is_required())
            if not is_unsupported(field)
        ]
        return _page(_table(["Field", "Type", "Default", "Meaning"], rows), _unsupported(model)).rstrip()

    def _type(self, field: FieldInfo, schema: Schema, page: str) -> str:
        prefix = ""
        while inner := schema.get("items") or schema.get("additionalProperties"):
            prefix, schema = prefix + ("list of " if "items" in schema else "map of "), inner
        if model := next(_models_in(field.annotation), None):
            target, _, anchor = self._places[model].partition("#")
            link = "" if target == page else posixpath.relpath(target, posixpath.dirname(page) or ".")
            return f"{prefix}[{model.__name__}]({link}{'#' if anchor else ''}{anchor})"
        for name, annotated in (("duration", Duration), ("wait", WaitText), ("size", Size)):
            optional = [extra for choice in get_args(field.annotation) for extra in get_args(choice)]
            if get_args(annotated)[1] in [*field.metadata, *optional]:
                return prefix + name
        if "enum" in schema:
            return prefix + ", ".join(f"`{_cell(str(choice))}`" for choice in schema["enum"] if choice != "")
        return prefix + ("text or integer" if schema.get(INT_OR_STRING) else _TYPES.get(schema.get("type", ""), "any"))


def _spec_of(kind: str) -> Iterator[Model]:
    return _models_in(fields_of(model_of(kind))["spec"].annotation)


def _default(value: object) -> str:
    if value in (None, "", []) or isinstance(value, dict):
        return ""
    return _cell(f"`{value if isinstance(value, str) else json.dumps(value)}`")


def _status(kind: str) -> str:
    fields = resource_schema(kind)["properties"]["status"]["properties"]
    return _table(["Field", "Meaning"], [[f"`{name}`", field["description"]] for name, field in fields.items()])


def _drop_reasons() -> str:
    def table(reasons: tuple[DropReason, ...]) -> str:
        rows = [[f"`{each.name}`", each.where, "yes" if each.is_fault else "no", each.meaning] for each in reasons]
        return _table(["Reason", "Where", "Fault", "Meaning"], rows)

    return _page(
        "# Drop reasons",
        "Every drop is counted under one of these reasons. A fault points to something wrong in an event, a manifest "
        "or a limit. The other reasons are a filter or a rule doing its job.",
        "## In an EventSource",
        "These are counted in `tocsin_source_events_dropped_total`.",
        table(SOURCE_REASONS),
        "## In a Sensor",
        "These are counted in `tocsin_events_dropped_total`. `tocsin why` and `replay --explain` add the details.",
        table(SENSOR_REASONS),
        "## Skipped values",
        "Here the event goes on, less one value. These are counted in `tocsin_values_skipped_total`.",
        table(SKIP_REASONS),
        "## Pending firings",
        "Here a firing was decided, and never runs to its end. These are counted in `tocsin_firings_dropped_total`.",
        table(FIRING_REASONS),
    )


def reference_pages() -> dict[str, str]:
    """By their paths within docs/reference."""
    return _Reference().pages()
