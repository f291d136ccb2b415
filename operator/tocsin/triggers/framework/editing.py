"""Parameters that edit a trigger's own fields, and what they may not do."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property, reduce
from itertools import chain
from operator import getitem

from pydantic import ValidationError

from tocsin.clients.artifacts.locations import FileArtifact
from tocsin.core.errors import EvaluationError
from tocsin.core.event import Firing, Json
from tocsin.core.spec import Fault, FieldPath, KeyRef, Spec, format_path, references, walk
from tocsin.languages.gjson import MISSING
from tocsin.languages.parameters import Parameter, apply_parameters
from tocsin.triggers.framework.base import Action, Columns
from tocsin.triggers.framework.policy import Policy
from tocsin.triggers.framework.text_edits import NotText, TextEdits
from tocsin.triggers.framework.urls import UrlParameter, finish_url
from tocsin.triggers.registry import Actions

_FIXED_FIELD = "a parameter may not edit {}: put the value in payload, and write :name for it"
_FIXED_REFERENCES = "a parameter may not choose which Secret or ConfigMap is read"


class _Edits:
    """A list of parameters for a document in which `urls` are the destinations of URLs."""

    def __init__(self, parameters: Sequence[Parameter], urls: Sequence[str]) -> None:
        self.parameters = parameters
        self._items = [UrlParameter.of(item) if item.dest in urls else item for item in parameters]
        self._urls = [url.split(".") for url in urls if any(item.dest == url for item in parameters)]

    def apply(self, document: Json, firing: Firing) -> Json:
        edited = apply_parameters(document, self._items, firing)
        for *parents, name in self._urls:
            try:
                holder = reduce(getitem, parents, edited)
                url = holder[name]
            except (KeyError, TypeError):
                continue
            # Only a URL that a parameter wrote can differ, and then its holder is already a copy.
            if isinstance(url, str) and (finished := finish_url(url)) != url:
                holder[name] = finished
        return edited


@cache
def _attribute_names(model: type[Action]) -> dict[str, str]:
    """By the names in a manifest."""
    return {field.alias or name: name for name, field in model.model_fields.items()}


class TemplateEditor:
    """Applies the trigger's parameters, then those of its type's block. Only the fields that change are read again."""

    def __init__(self, template: Actions, parameters: Sequence[Parameter]) -> None:
        self._kind, self._action = template.kind, template.action
        self._template = template
        self._fields = _attribute_names(type(self._action))
        self._secrets_read = {
            key: read
            for key, name in self._fields.items()
            if (read := _secrets_read(walk(getattr(self._action, name))))
        }
        self._outer = _Edits(parameters, [f"{self._kind}.{url}" for url in self._action.url_fields])
        self._inner = _Edits(self._action.block_parameters(), self._action.url_fields)
        self.is_fixed = not parameters and not self._inner.parameters
        self._state = self._action.__getstate__()
        self._text_edits: list[TextEdits] | None = None
        with suppress(NotText):
            lists = ((parameters, f"{self._kind}."), (self._inner.parameters, ""))
            self._text_edits = [TextEdits(self._action, items, prefix) for items, prefix in lists if items]

    @cached_property
    def unedited(self) -> Json:
        return self._template.model_dump(mode="json", exclude_unset=True)

    def may_edit(self, attributes: Collection[str]) -> bool:
        """False only if every block that `action_for` gives has these as the manifest does."""
        return self._text_edits is None or any(edits.attributes.intersection(attributes) for edits in self._text_edits)

    def action_for(self, firing: Firing) -> Action:
        """The block that `edit` gives, without the template where that is quicker."""
        if self._text_edits is None:
            return self.edit(firing)[0]
        fields = vars(self._action).copy()
        for edits in self._text_edits:
            edits.apply(fields, firing)
        return self._with(fields)

    def edits_only(self, attributes: Collection[str]) -> bool:
        """Whether its parameters do no more than write text into these, so that `columns_for` may be used."""
        return self._text_edits is not None and all(each.attributes.issubset(attributes) for each in self._text_edits)

    def columns_for(self, firings: Sequence[Firing]) -> Columns | None:
        """What `action_for` would write for each, unchecked. None if a firing lacks an event."""
        columns: Columns = {}
        return columns if all(edits.apply_all(columns, firings) for edits in self._text_edits or ()) else None

    def action_in(self, columns: Columns, row: int) -> Action:
        fields = vars(self._action).copy()
        for (name, key), texts in columns.items():
            fields[name] = texts[row] if key is None else fields[name] | {key: texts[row]}
        return self._with(fields)

    def _with(self, fields: dict[str, Json]) -> Action:
        # Pickling's way to fill a model, which takes a third of the time of copying one.
        action = object.__new__(type(self._action))
        action.__setstate__(self._state | {"__dict__": fields})
        if not action.has_sound_text():
            self._check(action)
        return action

    def edit(self, firing: Firing) -> tuple[Action, Json]:
        """The block to run for this firing, and the template that holds it. Raises EvaluationError."""
        kind, document, inner = self._kind, self.unedited, self._inner
        action, changed = self._action.__copy__(), []
        if self._outer.parameters:
            before, document = document[kind], self._outer.apply(document, firing)
            changed += self._revise(action, before, document[kind])
            if "parameters" in changed:
                inner = _Edits(action.block_parameters(), action.url_fields)
        if inner.parameters:
            before, document = document[kind], document | {kind: inner.apply(document[kind], firing)}
            changed += self._revise(action, before, document[kind])
        for key in changed:
            value = getattr(action, self._fields[key])
            if key in self._secrets_read or not isinstance(value, str):
                self._check_parts(key, list(walk(value)))
        self._check(action)
        return action, document

    def _revise(self, action: Action, before: Json, after: Json) -> list[str]:
        """Set the fields that differ on our own copy of the action, and name them."""
        try:
            if not (isinstance(after, dict) and after.keys() >= before.keys()):  # The whole block was replaced.
                vars(action).update(vars(type(action).model_validate(after)))
                return list(self._fields)
        except ValidationError as error:
            raise self._invalid(error) from None
        # What a parameter leaves alone is shared, not copied.
        changed = [key for key, value in after.items() if value is not before.get(key, MISSING) and key in self._fields]
        for key in changed:
            try:
                action.__pydantic_validator__.validate_assignment(action, self._fields[key], after[key])
            except ValidationError as error:
                raise self._invalid(error, key) from None
        return changed

    def _check(self, action: Action) -> None:
        for name in action.fixed_fields:
            if getattr(action, name) != getattr(self._action, name):
                raise EvaluationError(_FIXED_FIELD.format(name))
        self._refuse((), chain(action.faults(), action.unready()))

    def _check_parts(self, key: str, parts: list[tuple[FieldPath, Spec]]) -> None:
        if _secrets_read(parts) != self._secrets_read.get(key, []):
            raise EvaluationError(_FIXED_REFERENCES)
        for path, part in parts:
            self._refuse((key, *path), part.faults())

    def _refuse(self, path: FieldPath, faults: Iterable[Fault]) -> None:
        for fault in faults:
            if not fault.warning:
                raise self._wrong((*path, *fault.path), fault.message)

    def _invalid(self, error: ValidationError, key: str = "") -> EvaluationError:
        first = error.errors(include_input=False)[0]
        path = (key, *first["loc"][1:]) if key else first["loc"]
        return self._wrong(path, first["msg"].removeprefix("Value error, "))

    def _wrong(self, path: FieldPath, message: str) -> EvaluationError:
        when = "" if self.is_fixed else "with its parameters applied, "
        return EvaluationError(f"{when}{format_path((self._kind, *path))}: {message}")


def _secrets_read(parts: Iterable[tuple[FieldPath, Spec]]) -> list[tuple[FieldPath, Spec]]:
    return [
        (path, part)
        for path, part in parts
        if isinstance(part, KeyRef) or (isinstance(part, FileArtifact) and part.may_be_secret)
    ]


def trigger_faults(template: Actions, parameters: Sequence[Parameter], policy: Policy | None) -> Iterator[Fault]:
    """What is wrong between a trigger's template, parameters and policy. Paths start at the trigger."""
    if any(Actions.faults(template)):
        return
    kind, action = template.kind, template.action
    dests: dict[FieldPath, str] = {("parameters", index, "dest"): item.dest for index, item in enumerate(parameters)}
    for index, item in enumerate(action.block_parameters()):
        dests["template", kind, "parameters", index, "dest"] = item.dest and f"{kind}.{item.dest}"
    fields = {field.alias or name for name, field in type(action).model_fields.items()}
    for path, dest in dests.items():
        head, *rest = dest.split(".")
        if not dest:
            yield Fault(path, "say which field the value goes in")
        elif fixed := [name for name in action.fixed_fields if _overlap(dest, (kind, name))]:
            yield Fault(path, _FIXED_FIELD.format(fixed[0]))
        elif any(_overlap(dest, (kind, *ref_path)) for ref_path, _ in references(action)):
            yield Fault(path, _FIXED_REFERENCES)
        elif head != kind:
            yield Fault(path, f"has no effect: a trigger's parameters edit its template, from {kind}.", warning=True)
        elif rest and rest[0] not in fields:
            yield Fault(path, f"has no effect: {kind} has no field {rest[0]}", warning=True)
    rewritten = any(dest.startswith(f"{kind}.parameters") for dest in dests.values())
    for fault in action.unready():
        # A fault of the whole block is one that any of its fields may mend.
        if not rewritten and not any(_overlap(dest, (kind, *fault.path)) for dest in dests.values()):
            yield Fault(("template", kind, *fault.path), fault.message)
    for name in ("status", "k8s"):
        if policy and getattr(policy, name) and name != action.policy_kind:
            yield Fault(("policy", name), f"has no effect on a trigger of type {kind}", warning=True)
    if policy and policy.k8s and template.k8s and template.k8s.operation == "delete":
        yield Fault(("policy", "k8s"), "has no effect on a delete, which leaves no object to wait for", warning=True)


def _overlap(dest: str, path: FieldPath) -> bool:
    """Whether one is the other, or lies within it."""
    return all(written == str(part) for written, part in zip(dest.split("."), path, strict=False))
