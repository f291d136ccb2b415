"""Turns Argo Events manifests into Tocsin's, by the fewest edits to their text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from tocsin.core.event import Json
from tocsin.core.spec import Fault, FieldPath, format_path
from tocsin.languages.documents import Document, Problem, read_documents
from tocsin.resources.loading.retired import NEW_NAMES, is_retired
from tocsin.resources.loading.shape import Block, blocks, fields_of
from tocsin.resources.loading.validation import KINDS, check, model_of
from tocsin.resources.migration.edits import Edit, value_at
from tocsin.resources.migration.notes import differences, url_sources
from tocsin.resources.models.base import API_VERSION, ARGO_API_VERSION

# They belong beside a trigger's template, and are often indented into it.
_TRIGGER_OPTIONS = ("atLeastOnce", "policy", "retryStrategy", "rateLimit", "dlqTrigger", "parameters")
_ESCAPED = (
    "set to path: an event's text in this URL keeps / and %XX, as in Argo Events, but ? # & and the like are encoded, "
    "and a . or .. segment fails the firing. With none, the text is pasted in as it is"
)
_NOW_COUNTS = "Argo Events ignored it, and it now takes effect"


@dataclass(frozen=True, slots=True)
class Remark:
    """A line of the report. Its `kind` is changed, differs, warning or error."""

    file: str
    line: int
    kind: str
    path: FieldPath
    message: str

    @classmethod
    def of(cls, problem: Problem, kind: str = "") -> "Remark":
        kind = kind or ("warning" if problem.warning else "error")
        return cls(problem.file, problem.line, kind, problem.path, problem.message)

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return ": ".join(filter(None, (place, self.kind, format_path(self.path), self.message)))


@dataclass(slots=True)
class Migration:
    """One file's new text. The lines in its remarks are those of the old."""

    text: str = ""
    remarks: list[Remark] = field(default_factory=list)
    resources: int = 0
    has_manifests: bool = False


def migrate(text: str, file: str) -> Migration:
    original, text = text, re.sub(r"\r(?!\n)", "\n", text)  # To YAML a lone CR ends a line too.
    documents = list(read_documents(text, file))
    if unread := [problem for document in documents if document.value is None for problem in document.problems]:
        return Migration(original, [Remark.of(problem) for problem in unread])
    lines = re.split(r"(?<=\n)", text)
    starts = [0, *(document.lines[()] - 1 for document in documents[1:]), len(lines)]
    migration = Migration()
    pieces = [
        _migrate_document("".join(lines[start:end]), document, migration)
        for document, (start, end) in zip(documents, pairwise(starts), strict=False)
    ]
    migration.text = "".join(pieces) if migration.resources else original
    return migration


def _migrate_document(text: str, document: Document, migration: Migration) -> str:
    value = document.value
    migration.has_manifests |= isinstance(value, dict) and "kind" in value
    for root in _argo_resources(document.value):
        name = value_at(value, root).get("metadata")
        title = f"{value_at(value, root)['kind']} {name.get('name', '') if isinstance(name, dict) else ''}".strip()
        version = Edit((*root, "apiVersion"), f"{title} is now {API_VERSION}", value=API_VERSION)
        if (result := _apply([version], text, value)) is None:
            fault = Fault(version.path, f"cannot be edited where it stands: set it to {API_VERSION} by hand")
            migration.remarks.append(Remark.of(document.locate(fault)))
            continue
        (text, value), made = result, [version]
        # A mended block can show stale fields of its own.
        while (edits := list(_mend(value, root))) and (result := _apply(edits, text, value)):
            (text, value), made = result, made + edits
        for path in url_sources(value_at(value, root)):
            escape = Edit((*root, *path, "urlEscape"), _ESCAPED, value="path", after="dependencyName")
            # One inside an anchor is left as it is, and the report says so.
            if result := _apply([escape], text, value):
                (text, value), made = result, [*made, escape]
        migration.resources += 1
        migration.remarks += _report(document, value_at(value, root), root, made)
    return text


def _argo_resources(value: Json, path: FieldPath = ()) -> Iterator[FieldPath]:
    """Only documents and the items of lists: a Workflow inside a trigger has Argo's apiVersion too, and keeps it."""
    if not isinstance(value, dict):
        return
    if value.get("kind") in KINDS and value.get("apiVersion") == ARGO_API_VERSION:
        yield path
    elif str(value.get("kind")).endswith("List") and isinstance(value.get("items"), list):
        for index, item in enumerate(value["items"]):
            yield from _argo_resources(item, (*path, "items", index))


def _apply(edits: list[Edit], text: str, value: Json) -> tuple[str, Json] | None:
    """None unless the new text reads as intended. Through an anchor, one edit can reach other places."""
    for edit in edits:
        text, value = edit.on_text(text), edit.on_value(value)
    return (text, value) if [document.value for document in read_documents(text, "")] == [value] else None


def _mend(value: Json, root: FieldPath) -> Iterator[Edit]:
    resource = value_at(value, root)
    if "status" in resource:
        yield Edit((*root, "status"), "removed: it was Argo Events' own")
    for block in blocks(resource, model_of(resource["kind"])):
        if block.path[:1] == ("spec",):
            for name in block.fields:
                if name not in fields_of(block.model) and (edit := _mend_field(resource, block, name)):
                    yield replace(edit, path=(*root, *edit.path), to=edit.to and (*root, *edit.to))


def _mend_field(resource: Json, block: Block, name: str) -> Edit | None:
    """Any other unknown field is likely a slip that its author should see, so it stays and gets a warning."""
    path = (*block.path, name)
    if is_retired(path):
        return Edit(path, "removed: Argo Events ignored it too")
    spellings = {known.lower(): known for known in fields_of(block.model) if known not in block.fields}
    if meant := spellings.get(NEW_NAMES.get(name, name).lower()):
        return Edit(path, f"renamed to {meant}: {_NOW_COUNTS}", to=(*block.path, meant))
    in_trigger = block.path[1:2] == ("triggers",) and block.path[-1] == "template"
    if in_trigger and name in _TRIGGER_OPTIONS and name not in value_at(resource, block.path[:-1]):
        return Edit(path, f"moved beside template: {_NOW_COUNTS}", to=(*block.path[:-1], name))
    return None


def _report(document: Document, resource: Json, root: FieldPath, made: list[Edit]) -> list[Remark]:
    def remark(fault: Fault, kind: str = "") -> Remark:
        path = (*root, *fault.path)
        for edit in reversed(made):
            if edit.to and path[: len(edit.to)] == edit.to:
                path = (*edit.path, *path[len(edit.to) :])
        return Remark.of(replace(document.locate(replace(fault, path=path)), path=fault.path), kind)

    remarks = [remark(Fault(edit.path[len(root) :], edit.message), "changed") for edit in made]
    remarks += [remark(fault, "differs") for fault in differences(resource)]
    remarks += [remark(fault) for fault in check(resource)[1]]
    return [remarks[0], *sorted(remarks[1:], key=lambda found: found.line)]
