"""Checks one resource, and reports as many of its faults as can be told apart."""

import importlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from tocsin.core.event import MAX_DEPTH, Json, too_deep
from tocsin.core.spec import Fault, FieldPath, Spec, all_faults
from tocsin.resources.loading.retired import NEW_NAMES, is_retired
from tocsin.resources.loading.shape import Block, alternatives, blocks, fields_of, is_unsupported, without_nulls
from tocsin.resources.messages import UNKNOWN_FIELD, explain, nearest, suggestion
from tocsin.resources.models.base import ObjectMeta, Resource

__all__ = ["KINDS", "Resource", "check", "check_as", "model_of"]

KINDS = ("EventBus", "EventSource", "Sensor", "SensorPool")

Model = TypeVar("Model", bound=Spec)
_Models = dict[FieldPath, type[Spec]]

_LONGEST_MESSAGE = 600
# Kubernetes' own fields, which a manifest exported from a cluster has.
_SERVER_METADATA = {
    "generateName", "resourceVersion", "managedFields", "ownerReferences", "finalizers", "selfLink",
    "deletionTimestamp", "deletionGracePeriodSeconds",
}  # fmt: skip
# With one of these wrong, what a spec says about how its parts connect cannot be trusted.
_WIRING = {
    "dependencies", "rules", "triggers", "name", "key", "time", "from", "join", "within",
    "conditions", "conditionsWithin",
}  # fmt: skip


def model_of(kind: str) -> type[Resource]:
    # On demand, so that a Sensor's pod does not load the sources, nor an EventSource's the engine.
    model: type[Resource] = getattr(importlib.import_module(f"tocsin.resources.models.{kind.lower()}"), kind)
    return model


def check(document: dict[str, Json], *, strict: bool = False) -> tuple[Resource | None, list[Fault]]:
    """The resource, unless a fault is more than a warning. With `strict`, an unknown field is."""
    kind = document.get("kind")
    if kind not in KINDS:
        return None, [Fault(("kind",), f"is not a kind of Tocsin's{suggestion(str(kind), KINDS)}")]
    written = {key: item for key, item in document.items() if key != "status"}
    if too_deep(written):
        return None, [Fault((), f"is nested more than {MAX_DEPTH} levels deep")]
    return check_as(model_of(kind), without_nulls(written, model_of(kind)), strict=strict)


def check_as(model: type[Model], document: Json, *, strict: bool) -> tuple[Model | None, list[Fault]]:
    parts = list(blocks(document, model))
    models = {block.path: block.model for block in parts}
    faults = [fault for block in parts for fault in _spelling_faults(block, models, strict)]
    try:
        result = model.model_validate(document)
    except ValidationError as error:
        faults += _field_faults(error, document, models)
        faults += [fault for block in parts for fault in _faults_of_the_rest(block)]
        return None, [_shortened(_judged(fault, strict)) for fault in faults]
    faults = [_shortened(_judged(fault, strict)) for fault in (*faults, *all_faults(result))]
    return (result if all(fault.warning for fault in faults) else None), faults


def _judged(fault: Fault, strict: bool) -> Fault:
    return replace(fault, warning=False) if strict and fault.message.startswith(UNKNOWN_FIELD) else fault


def _shortened(fault: Fault) -> Fault:
    """A message may quote a value of any length, and must fit a terminal and a status."""
    text, half = fault.message, _LONGEST_MESSAGE // 2
    return fault if len(text) <= _LONGEST_MESSAGE else replace(fault, message=f"{text[:half]}...{text[-half:]}")


def _spelling_faults(block: Block, models: _Models, strict: bool) -> Iterator[Fault]:
    """What Tocsin can read, but the API server would drop or refuse."""
    known = fields_of(block.model)
    for name, value in block.fields.items():
        path = (*block.path, name)
        if name in known:
            field = known[name]
            plain = not any(hasattr(extra, "func") for extra in field.metadata)
            if plain and isinstance(value, str) and _reads_as_scalar(value, field.annotation):
                yield Fault(path, "a cluster refuses text here: remove the quotes", warning=not strict)
        # The API server drops a null field without a word, known or not.
        elif value is not None and not (block.model is ObjectMeta and name in _SERVER_METADATA):
            yield Fault(path, f"{UNKNOWN_FIELD}: {_hint(name, block, models)}", warning=True)


def _hint(name: str, block: Block, models: _Models) -> str:
    """The nearest known name, or else the level next to this one that has such a field."""
    known = [field for field, info in fields_of(block.model).items() if not is_unsupported(info)]
    if is_retired((*block.path, name)):
        return "Argo Events has retired it and ignores it too, so remove it, as tocsin migrate does"
    if NEW_NAMES.get(name) in known:
        return f"it is now called {NEW_NAMES[name]}, so rename it, as tocsin migrate does"
    if close := nearest(name, known, cutoff=0.8):
        return f"did you mean {close}?"
    if (outer := models.get(block.path[:-1])) and name in fields_of(outer):
        return f"it belongs beside {block.path[-1]}, not inside it"
    for field in block.fields:
        if (inner := models.get((*block.path, field))) and name in fields_of(inner):
            return f"it belongs inside {field}"
    close = nearest(name, known, cutoff=0.5)
    return f"the nearest known one is {close}" if close else "check its spelling and indentation, or remove it"


def _reads_as_scalar(text: str, annotation: object) -> bool:
    if annotation in (bool, bool | None):
        return text.lower() in ("true", "false", "yes", "no", "on", "off", "1", "0", "t", "f")
    if annotation in (int, float, int | None, float | None):
        with suppress(ValueError):
            alternatives(annotation)[0](text)
            return True
    return False


def _field_faults(error: ValidationError, document: Json, models: _Models) -> Iterator[Fault]:
    by_path: dict[FieldPath, list[ErrorDetails]] = {}
    for details in error.errors(include_url=False):
        by_path.setdefault(_path_of(details, document), []).append(details)
    for path, errors in by_path.items():
        message = explain(errors)
        if errors[0]["type"] == "missing" and path[:-1] in models:
            about = fields_of(models[path[:-1]])[str(path[-1])].description
            message += f" ({about.rstrip('.')})" if about else ""
        elif message == "not supported yet":
            message = f"{path[-1]} is not supported yet"
        yield Fault(path, message)


def _path_of(error: ErrorDetails, document: Json) -> FieldPath:
    """pydantic's location also names the members of unions, which the document does not have."""
    path: list[str | int] = []
    for part in error["loc"]:
        if part in document if isinstance(document, dict) else isinstance(document, list) and isinstance(part, int):
            path.append(part)
            document = document[part]
    return (*path, error["loc"][-1]) if error["type"] == "missing" else tuple(path)


def _faults_of_the_rest(block: Block) -> Iterator[Fault]:
    """A model's checks across fields, made without its wrong parts, unless those could change the answer."""
    fields, removed = block.fields, list[FieldPath]()
    while True:
        try:
            part = block.model.model_validate(fields)
            break
        except ValidationError as error:
            wrong = {_removable(details, fields) for details in error.errors()}
        if not all(wrong):
            return
        removed += wrong
        for path in wrong:
            fields = _without(fields, path)
    if any(_could_mislead(block, path) for path in removed):
        return
    for fault in part.faults():
        if not any(path[: len(fault.path)] == fault.path or fault.path[: len(path)] == path for path in removed):
            yield Fault((*block.path, *fault.path), fault.message, fault.warning)


def _could_mislead(block: Block, removed: FieldPath) -> bool:
    if "dependencies" in block.fields:
        return removed[-1] in _WIRING
    # A model's checks look at its fields, and at the entries of those that are maps.
    return len(removed) <= 2


def _removable(error: ErrorDetails, document: Json) -> FieldPath:
    """The nearest field around an error. An item is never taken from a list, which would renumber the others."""
    path = _path_of(error, document)[: -1 if error["type"] == "missing" else None]
    while path and isinstance(path[-1], int):
        path = path[:-1]
    return path


def _without(value: Json, path: FieldPath) -> Json:
    head, rest = path[0], path[1:]
    if isinstance(value, list):
        return [_without(item, rest) if index == head else item for index, item in enumerate(value)]
    return {key: _without(item, rest) if key == head else item for key, item in value.items() if rest or key != head}
