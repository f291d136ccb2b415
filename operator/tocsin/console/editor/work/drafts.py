"""The drafts of one Sensor: the text that they start from, their faults, and what is exported and saved of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import msgspec

from tocsin.console.editor.messages import Brief
from tocsin.console.editor.text.concealing import MARK, Concealed
from tocsin.console.editor.text.files import appended, find_sensor
from tocsin.console.editor.text.rewriting import rewritten
from tocsin.console.editor.text.writing import written
from tocsin.console.protocol import Line
from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.core.spec import ConfigMapRef, Fault, format_path, references
from tocsin.languages.documents import Document, Problem, read_documents
from tocsin.resources.loading.against import costs
from tocsin.resources.loading.manifests import Manifests, Reading, load
from tocsin.resources.loading.shape import blocks, fields_of
from tocsin.resources.loading.validation import check
from tocsin.resources.models.base import API_VERSION, Resource
from tocsin.resources.models.sensor import Sensor

_DRAFT, _NEIGHBOURS = "<draft>", "<neighbours>"
# The page shows where a shape is written, and the deepest is a rule's step.
_DEEPEST_LOCATED = 5


@dataclass(frozen=True, slots=True)
class Checked:
    # With its marks. It has no value if the text cannot be read as a Sensor.
    document: Document
    problems: list[Problem]
    # With the hidden values.
    revealed: Json = None
    # The draft's Sensor alone, if it has no fault, and the neighbours' ConfigMaps and EventSources.
    manifests: Manifests | None = None

    def sound(self) -> Manifests:
        if self.manifests is None:
            first = next(problem for problem in self.problems if not problem.warning)
            place = f"{format_path(first.path)}: " if first.path else ""
            raise TocsinError(f"the draft has a fault on line {first.line}: {place}{first.message}")
        return self.manifests


@lru_cache(maxsize=4096)
def _checked_once(manifest: bytes) -> tuple[Resource | None, list[Fault]]:
    return check(msgspec.json.decode(manifest))


class _Beside(Reading):
    """Has `load` read a draft beside its neighbours."""

    def __init__(self, neighbours: list[Json]) -> None:
        self.draft = Document(_DRAFT)
        self._neighbours = [Document(_NEIGHBOURS, value, {(): 0}) for value in neighbours]

    def documents(self, path: str, name: str) -> list[Document]:
        return [self.draft] if path == _DRAFT else self._neighbours

    def check(self, document: Document, strict: bool) -> tuple[Resource | None, list[Fault]]:
        return check(document.value) if document is self.draft else _checked_once(msgspec.json.encode(document.value))


class Drafts:
    def __init__(self, brief: Brief) -> None:
        self.brief, self._reading = brief, _Beside(brief.neighbours)
        self._written = find_sensor(brief.file, brief.namespace, brief.name) if brief.name else None

    @cached_property
    def concealed(self) -> Concealed:
        if self._written:
            return Concealed(self._written.text, self.brief.mark_key)
        if self.brief.name and not self.brief.running:
            raise TocsinError(f"Sensor {self.brief.name} is no longer in its file")
        text = written(_in_order(self.brief.running) if self.brief.running else self._starter())
        return Concealed(text, self.brief.mark_key)

    @cached_property
    def running(self) -> Sensor | None:
        resource = check(self.brief.running)[0] if self.brief.running else None
        return resource if isinstance(resource, Sensor) else None

    @cached_property
    def neighbours(self) -> Manifests:
        return load([_NEIGHBOURS], cross_check=False, reading=self._reading)

    def _starter(self) -> Json:
        brief, taken = self.brief, {name for _, name in self.brief.others}
        name = next(
            each for n in range(1, len(taken) + 2) if (each := f"new-sensor-{n}".removesuffix("-1")) not in taken
        )
        sources = (each for each in self.neighbours.sources if each.identity().namespace == brief.namespace)
        entries = ((each.metadata.name, event) for each in sources for _, event, _ in each.spec.entries())
        source, event = next(entries, ("my-source", "my-event"))
        return {
            "apiVersion": API_VERSION,
            "kind": "Sensor",
            "metadata": {"name": name} | ({"namespace": brief.namespace} if brief.namespace != "default" else {}),
            "spec": {
                "dependencies": [{"name": "event", "eventSourceName": source, "eventName": event}],
                "triggers": [{"template": {"name": "tell-me", "conditions": "event", "log": {}}}],
            },
        }

    def open(self) -> Line:
        is_respelled = bool(self._written and not self._written.is_verbatim)
        return {"text": self.concealed.text, "isRespelled": is_respelled, "isInFile": bool(self._written)}

    def checked(self, text: str, *, need_references: bool = False) -> Checked:
        """Its faults are those that `tocsin validate` would find."""
        document = _document(text)
        if document.value is None:
            return Checked(document, document.problems)
        faults: list[Fault] = []
        revealed = self.concealed.revealed(document.value, faults)
        self._reading.draft = replace(document, value=revealed)
        local = self.brief.is_local
        found = load([_NEIGHBOURS, _DRAFT], need_references=need_references, cross_check=local, reading=self._reading)
        problems = [
            replace(problem, message=self.concealed.message_of(document.value, problem.path, problem.message))
            for problem in found.problems
            if problem.file == _DRAFT and not any(problem.path == fault.path for fault in faults)
        ]
        own = [key[1:] for key, file in found.defined_in.items() if file == _DRAFT]
        if own and own[0] in self.brief.others:
            problems = [problem for problem in problems if problem.path != ("metadata", "name")]
            faults.append(Fault(("metadata", "name"), "another Sensor has this name"))
        problems = sorted([*map(document.locate, faults), *problems], key=lambda problem: problem.line)
        found.sensors = [each for each in found.sensors if (each.identity().namespace, each.metadata.name) in own]
        is_sound = found.sensors and all(problem.warning for problem in problems)
        return Checked(document, problems, revealed, found if is_sound else None)

    def check(self, text: str, value: Json) -> Line:
        """With a `value`, the text is first made to say that."""
        text = text if value is None else rewritten(text, value)
        checked, lines = self.checked(text), {}
        for path, line in checked.document.lines.items():
            if len(path) <= _DEEPEST_LOCATED:
                lines["/".join(map(str, path))] = line
        lost = costs(Manifests(sensors=[self.running]), checked.manifests) if self.running and checked.manifests else ()
        return {
            "text": text,
            "value": checked.document.value,
            "faults": checked.problems,
            "lines": lines,
            "costs": [cost.partition(": ")[2] for cost in lost],
        }

    def export(self, text: str) -> Line:
        checked = self.checked(text)
        sensor = checked.sound().sensors[0]
        left_out = list(_marks(text, checked.document))
        head = [
            "# The console hides these, so they are left out. Put each back in place of its mark, or name a Secret."
        ]
        head += [f"#   {each['mark']} {each['place']}" for each in left_out]
        needs = sorted({ref.name for _, ref in references(sensor) if isinstance(ref, ConfigMapRef)})
        return {"text": "\n".join([*head, text]) if left_out else text, "leftOut": left_out, "configMaps": needs}

    def saved(self, text: str) -> str:
        """The whole of the brief's file, with the draft in it."""
        checked = self.checked(text, need_references=True)
        checked.sound()
        if not self.brief.name:
            return appended(self.brief.file, text)
        if not self._written:
            raise TocsinError(f"Sensor {self.brief.name} cannot be found in its file, so nothing was saved")
        return self._written.file_with(self.concealed.as_written(text), checked.revealed)


def _document(text: str) -> Document:
    documents = list(read_documents(text, _DRAFT))
    if faulty := next((each for each in documents if each.value is None), None):
        return faulty
    if len(documents) > 1:
        return _refused(documents[1].lines[()], "a draft is one Sensor, and a second document begins here")
    if not (documents and isinstance(documents[0].value, dict) and documents[0].value.get("kind") == "Sensor"):
        return _refused(1, "a draft is a Sensor: it needs kind: Sensor")
    if documents[0].value.get("apiVersion") not in (API_VERSION, "argoproj.io/v1alpha1"):
        return _refused(documents[0].lines.get(("apiVersion",), 1), f"a draft needs apiVersion: {API_VERSION}")
    return documents[0]


def _refused(line: int, message: str) -> Document:
    return Document(_DRAFT, problems=[Problem(_DRAFT, line, (), message)])


def _marks(text: str, document: Document) -> Iterator[Line]:
    for number, line in enumerate(text.split("\n"), 1):
        for mark in MARK.finditer(line):
            paths = [
                path for path, begins in document.lines.items() if begins <= number and mark[0] in _text(document, path)
            ]
            yield {"mark": mark[0], "place": f"in {format_path(paths[-1])}" if paths else "in a comment"}


def _text(document: Document, path: tuple[str | int, ...]) -> str:
    value = document.value
    for part in path:
        value = value.get(part) if isinstance(value, dict) else value[part]
    return value if isinstance(value, str) else ""


def _in_order(manifest: Json) -> Json:
    """Kubernetes sorts fields by the alphabet. People write a name first, and then as the models do."""
    for block in list(blocks(manifest, Sensor)):
        for name in dict.fromkeys(["name", "conditions", *fields_of(block.model)]):
            if name in block.fields:
                block.fields[name] = block.fields.pop(name)
    return manifest
