"""Loads manifests from files, folders and standard input, and checks them against each other."""

import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from pathlib import Path

from tocsin.core.errors import MissingReference, TocsinError
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, references
from tocsin.languages.documents import Document, Problem, read_documents
from tocsin.resources.loading.links import ABSENT, Links
from tocsin.resources.loading.local_secrets import STORED_KINDS, StoredValues, read_values
from tocsin.resources.loading.validation import KINDS, check
from tocsin.resources.messages import kind_of, nearest, suggestion
from tocsin.resources.models.base import API_VERSION, ARGO_API_VERSION, GROUP, Resource
from tocsin.resources.models.eventbus import EventBus
from tocsin.resources.models.eventsource import EventSource
from tocsin.resources.models.sensor import Sensor
from tocsin.resources.models.sensorpool import SensorPool

TEST_SUFFIXES = (".test.yaml", ".test.yml")
_OTHER_TOOLS_FILES = ("kustomization.yaml", "kustomization.yml", "Chart.yaml")
_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass(slots=True)
class Manifests:
    buses: list[EventBus] = field(default_factory=list)
    sources: list[EventSource] = field(default_factory=list)
    sensors: list[Sensor] = field(default_factory=list)
    pools: list[SensorPool] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    # The files that were read; standard input is not one.
    files: list[Path] = field(default_factory=list)
    # Where each resource is written, faulty ones too, by kind, namespace and name.
    defined_in: dict[tuple[str, str, str], str] = field(default_factory=dict)
    # Secrets and ConfigMaps, by namespace ("" if they give none), kind and name.
    stored: dict[tuple[str, str, str], dict[str, bytes]] = field(default_factory=dict, repr=False)

    @property
    def ok(self) -> bool:
        return all(problem.warning for problem in self.problems)

    @property
    def secrets(self) -> Secrets:
        """Those of all namespaces."""
        return StoredValues({key[1:]: values for key, values in self.stored.items()})

    def secrets_in(self, namespace: str) -> Secrets:
        """One that names no namespace serves any, as it would under kubectl apply -n."""
        return StoredValues(
            {key[1:]: values for key, values in sorted(self.stored.items()) if key[0] in ("", namespace)}
        )


def load(
    paths: Sequence[str],
    *,
    strict: bool = False,
    need_references: bool = False,
    cross_check: bool = True,
    recursive: bool = False,
    reading: "Reading | None" = None,
) -> Manifests:
    """With `need_references` a missing Secret or ConfigMap is an error; without `cross_check` it is not looked for."""
    loader = _Loader(strict, recursive, reading or Reading())
    for path in paths:
        loader.read_path(path)
    return loader.finish(need_references, cross_check)


def read_text(path: str) -> str:
    """A file's text, or with - that of standard input."""
    try:
        with open(sys.stdin.fileno() if path == "-" else path, encoding="utf-8-sig", closefd=path != "-") as file:
            return file.read()
    except OSError as error:
        raise TocsinError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TocsinError("is not UTF-8 text: save it as UTF-8") from None


def manifest_files(folder: Path, recursive: bool) -> Iterator[Path]:
    return map(Path, manifest_names(str(folder), recursive))


def manifest_names(folder: str, recursive: bool) -> Iterator[str]:
    """Hidden files and folders are passed over, and so are links to folders, which can form a loop."""
    try:
        with os.scandir(folder) as listed:
            entries = sorted((entry for entry in listed if entry.name[0] != "."), key=attrgetter("name"))
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return
    for entry in entries:
        # A link may be broken, or lead to itself.
        if not (Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()):
            if entry.name.lower().endswith(_SUFFIXES) and not _is_for_another_command(entry.name):
                yield entry.path
        elif recursive and not entry.is_symlink():
            yield from manifest_names(entry.path, recursive)


def _is_for_another_command(name: str) -> bool:
    return name.endswith(TEST_SUFFIXES) or name in _OTHER_TOOLS_FILES


class Reading:
    """The two costly steps of a load, for a caller that remembers their results."""

    def documents(self, path: str, name: str) -> list[Document]:
        return list(read_documents(read_text(path), name))

    def check(self, document: Document, strict: bool) -> tuple[Resource | None, list[Fault]]:
        return check(document.value, strict=strict)


class _Loader:
    def __init__(self, strict: bool, recursive: bool, reading: Reading) -> None:
        self._reading = reading
        self._strict, self._recursive = strict, recursive
        self._found = Manifests()
        self._seen: set[Path] = set()
        self._bus_names: dict[str, list[str]] = {}
        self._order: dict[str, int] = {}
        # By kind, namespace and name. A resource with faults is None: it is at hand, but cannot be looked into.
        self._resources: dict[tuple[str, str, str], tuple[Document, Resource | None]] = {}
        self._links: dict[str, Links] = {}

    def read_path(self, path: str) -> None:
        self._order.setdefault(path, len(self._order))
        if path == "-" or not Path(path).is_dir():
            if not (_is_for_another_command(Path(path).name) and Path(path).exists()):
                self._read_file(path, named=True)
            return
        files = list(manifest_files(Path(path), self._recursive))
        for file in files:
            self._read_file(str(file), named=False)
        unread = () if self._recursive else sorted(Path(path).glob("[!.]*/"))
        inner = [folder for folder in unread if any(manifest_files(folder, recursive=True))]
        if inner:
            message = f"folders in it, such as {inner[0].name}, are not read: name them too, or add --recursive"
            self._found.problems.append(Problem(path, 0, (), message, warning=bool(files)))
        elif not files:
            self._found.problems.append(Problem(path, 0, (), "holds no .yaml, .yml or .json file"))

    def _read_file(self, path: str, named: bool) -> None:
        name = "<stdin>" if path == "-" else path
        self._order.setdefault(name, len(self._order))
        if Path(path).absolute() in self._seen:
            return
        self._seen.add(Path(path).absolute())
        try:
            documents = self._reading.documents(path, name)
        except TocsinError as error:
            self._found.problems.append(Problem(name, 0, (), str(error)))
            return
        if path != "-":
            self._found.files.append(Path(path))
        for document in documents:
            if document.value is None:
                self._found.problems += document.problems
            elif self._take(document, named):
                self._found.problems += [replace(found, warning=not self._strict) for found in document.problems]

    def _report(self, document: Document, *faults: Fault) -> None:
        self._found.problems += map(document.locate, faults)

    def _take(self, document: Document, named: bool) -> bool:
        """False if the document is passed over."""
        value = document.value
        if not isinstance(value, dict) or not (value.get("kind") or value.get("apiVersion")):
            # A folder may well hold other files, such as recorded events.
            what = "it has no apiVersion and kind" if isinstance(value, dict) else f"it is {kind_of(value)}, not a map"
            self._report(document, Fault((), f"is not a manifest: {what}", warning=not named))
            return False
        kind, version = str(value.get("kind") or ""), str(value.get("apiVersion") or "")
        if kind.endswith("List") and isinstance(value.get("items"), list):
            taken = [self._take(document.part("items", index), named) for index in range(len(value["items"]))]
            return any(taken)
        if kind in STORED_KINDS and version in ("v1", ""):
            self._take_stored(document)
        elif not kind:
            self._report(document, Fault(("kind",), "is required"))
        elif _is_meant_for_tocsin(kind, version):
            self._take_resource(document)
        else:
            if kind in KINDS:
                message = f"is not {API_VERSION}, so this {kind} is passed over"
                self._report(document, Fault(("apiVersion",), message, warning=not self._strict))
            return False
        return True

    def _take_stored(self, document: Document) -> None:
        kind, namespace, name = _key_of(document)
        if not name:
            self._report(document, Fault(("metadata", "name"), "is required"))
        values = self._found.stored[namespace, kind, name] = {}
        self._report(document, *read_values(document.value, values))

    def _take_resource(self, document: Document) -> None:
        resource, faults = self._reading.check(document, self._strict)
        self._report(document, *faults)
        kind, namespace, name = _key_of(document)
        key = (kind, namespace or "default", name)
        if name and key in self._resources:
            first = self._resources[key][0]
            message = f"{kind} {name} is also defined at {first.file}:{first.lines[()]}, and only this last one counts"
            self._report(document, Fault(("metadata", "name"), message, warning=not self._strict))
        self._resources[key] = (document, resource)
        self._found.defined_in[key] = document.file

    def finish(self, need_references: bool, cross_check: bool) -> Manifests:
        found = self._found
        for kind, namespace, name in self._resources:
            if kind == "EventBus":
                self._bus_names.setdefault(namespace, []).append(name)
        holders: dict[tuple[str, ...], str] = {}
        for document, resource in self._resources.values():
            if isinstance(resource, EventSource | Sensor):
                self._report(document, *_rival_claims(resource, holders))
            if isinstance(resource, EventBus):
                found.buses.append(resource)
            elif isinstance(resource, EventSource):
                found.sources.append(resource)
            elif isinstance(resource, Sensor):
                found.sensors.append(resource)
            elif isinstance(resource, SensorPool):
                found.pools.append(resource)
            if resource and cross_check:
                self._report(document, *self._missing_values(resource, need_references))
                self._report(document, *self._missing_bus(resource))
            if isinstance(resource, Sensor):
                # What is not among the files does not matter offline, but a mistake about what is there does.
                faults = self._links_in(resource.identity().namespace).faults(resource)
                self._report(document, *(fault for fault in faults if cross_check or ABSENT not in fault.message))
        found.problems.sort(key=lambda problem: (self._order[problem.file], problem.line))
        return found

    def _missing_values(self, resource: Resource, needed: bool) -> Iterator[Fault]:
        secrets = self._found.secrets_in(resource.identity().namespace)
        for path, ref in references(resource):
            try:
                secrets.read(ref)
            except MissingReference as error:
                if not ref.optional:
                    yield Fault(path, str(error), warning=not needed or isinstance(resource, EventBus))

    def _missing_bus(self, resource: Resource) -> Iterator[Fault]:
        if not isinstance(resource, EventSource | Sensor):
            return
        namespace, bus = resource.identity().namespace, resource.spec.bus_name
        buses = self._bus_names.get(namespace, [])
        if buses and bus not in buses:
            message = f"EventBus {bus} is not among the manifests{suggestion(bus, buses)}"
            yield Fault(("spec", "eventBusName"), message, warning=True)

    def _links_in(self, namespace: str) -> Links:
        if namespace not in self._links:
            self._links[namespace] = Links(self._named("EventSource", namespace), self._named("Sensor", namespace))
        return self._links[namespace]

    def _named(self, kind: str, namespace: str) -> dict[str, Resource | None]:
        return {key[2]: resource for key, (_, resource) in self._resources.items() if key[:2] == (kind, namespace)}


def _rival_claims(resource: EventSource | Sensor, holders: dict[tuple[str, ...], str]) -> Iterator[Fault]:
    identity, state_id = resource.identity(), resource.spec.state.id
    holder = holders.setdefault((identity.kind, identity.namespace, state_id), identity.name)
    if state_id and holder != identity.name:
        yield Fault(("spec", "state", "id"), f"{identity.kind} {holder} has this id too: give each its own")


def _is_meant_for_tocsin(kind: str, version: str) -> bool:
    """A slip in the kind or the version must give a fault, not be passed over as another product's resource."""
    if version.startswith(f"{GROUP}/"):
        return True
    if kind in KINDS:
        return not version or "tocsin" in version.lower() or "argoproj" in version.lower()
    return version == ARGO_API_VERSION and nearest(kind, KINDS, cutoff=0.8) is not None


def _key_of(document: Document) -> tuple[str, str, str]:
    metadata = document.value.get("metadata")
    metadata = metadata if isinstance(metadata, dict) else {}
    return str(document.value["kind"]), str(metadata.get("namespace") or ""), str(metadata.get("name") or "")
