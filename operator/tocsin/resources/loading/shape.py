"""Walks a raw document beside the models that describe it, before any value is validated."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import JsonValue
from pydantic.fields import FieldInfo

from tocsin.core.event import Json
from tocsin.core.lazy_model import Lazy
from tocsin.core.spec import FieldPath, Spec, Unsupported

# To Argo Events empty text here is the same as none, and Helm charts render it. Its other text fields take it as it is.
_ABSENT_IF_EMPTY = {"schedule", "interval", "maxDuration", "checkInterval"}


@dataclass(frozen=True, slots=True)
class Block:
    """A map in the document that a model describes."""

    path: FieldPath
    model: type[Spec]
    fields: dict[str, Json]


@cache
def fields_of(model: type[Spec]) -> dict[str, FieldInfo]:
    """By their names in a manifest."""
    if not model.__pydantic_fields_complete__:
        model.model_rebuild()
    return {field.alias or name: field for name, field in model.model_fields.items()}


def alternatives(annotation: Any) -> list[Any]:
    """The types that an annotation allows, None aside."""
    origin = get_origin(annotation)
    if origin is Annotated:
        kind, *notes = get_args(annotation)
        return [note.model for note in notes if isinstance(note, Lazy)] or alternatives(kind)
    if origin in (Union, UnionType):
        return [kind for part in get_args(annotation) for kind in alternatives(part)]
    return [] if annotation is NoneType else [annotation]


def is_model(annotation: Any) -> bool:
    return get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, Spec)


def is_unsupported(field: FieldInfo) -> bool:
    return get_args(Unsupported)[1] in field.metadata


def without_nulls(value: Json, annotation: Any) -> Json:
    """The API server drops a null field. Inside free-form data, such as a patch, a null is a value and stays."""
    inner = _inner_types(value, annotation)
    if not inner:
        return value
    if isinstance(value, list):
        return [without_nulls(item, inner[index]) for index, item in enumerate(value)]
    optional = _ABSENT_IF_EMPTY if any(map(is_model, alternatives(annotation))) else ()
    return {
        key: without_nulls(item, inner[key]) if key in inner else item
        for key, item in value.items()
        if key not in inner or not (item is None or (item == "" and key in optional))
    }


def blocks(value: Json, annotation: Any, path: FieldPath = ()) -> Iterator[Block]:
    if isinstance(value, dict) and (model := next(filter(is_model, alternatives(annotation)), None)):
        yield Block(path, model, value)
    for key, inner in _inner_types(value, annotation).items():
        yield from blocks(value[key], inner, (*path, key))


def _inner_types(value: Json, annotation: Any) -> dict[Any, Any]:
    """The annotation of each key or index of the value that has one."""
    for kind in alternatives(annotation):
        if isinstance(value, dict) and is_model(kind):
            known = fields_of(kind)
            return {key: known[key].annotation for key in value if key in known}
        if isinstance(value, dict) and get_origin(kind) is dict and get_args(kind)[1] not in (Any, object, JsonValue):
            return dict.fromkeys(value, get_args(kind)[1])
        if isinstance(value, list) and get_origin(kind) in (list, tuple):
            return dict.fromkeys(range(len(value)), get_args(kind)[0])
    return {}
