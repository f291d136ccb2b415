"""Asking every resource of a namespace, or of a whole cluster, one set of pods after another."""

import queue
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import httpx

from tocsin.cli.forwards import Forward, Forwards, kubectl_read
from tocsin.cli.remote import Remote, new_client, tell
from tocsin.console.protocol import BUS_SEQ, Line
from tocsin.core.errors import TocsinError
from tocsin.core.printable import counted

# The other routes concern only Sensors.
_OF_SOURCES_TOO = ("overview", "state", "graph")
_Query = dict[str, str | int | None]


@dataclass(slots=True)
class Group:
    """Resources that the same pods run or, if they are suspended Sensors, that one stand-in answers for."""

    namespace: str
    bus: str
    is_suspended: bool
    documents: list[Line] = field(default_factory=list)

    @property
    def resources(self) -> list[str]:
        return [f"{each['kind'].lower()}/{each['metadata']['name']}" for each in self.documents]


class _GroupForwards(Forwards):
    """To all pods of a group, whose resources may each lead in another one."""

    def __init__(self, client: httpx.Client, group: Group, context: str | None) -> None:
        super().__init__(client, group.resources[0], group.namespace, context)
        # By resource and partition.
        self._best: dict[str, dict[int, Forward]] = {}

    def _overview(self, forward: Forward) -> Line:
        lines = list(Remote(self._client, {forward.console: f"pod {forward.pod}"}, "").get("overview"))
        if not lines:
            raise TocsinError(f"pod {forward.pod} runs nothing just now")
        for line in lines:
            partitions = self._best.setdefault(line["resource"], {})
            if line["partition"] not in partitions or line["status"]["leader"]:
                partitions[line["partition"]] = forward
        return lines[-1]

    def _close_others(self) -> None:
        if self._chosen:
            self._chosen = list({forward: None for each in self._best.values() for forward in each.values()})
        super()._close_others()

    def consoles_of(self, resource: str) -> dict[str, str]:
        if not (partitions := self._best.get(resource)):
            raise TocsinError("it does not run just now")
        return {forward.console: f"pod {forward.pod}" for _, forward in sorted(partitions.items())}


def groups_in(
    namespace: str, context: str | None, what: str = "sensors.tocsin.dev,eventsources.tocsin.dev"
) -> list[Group]:
    """With no namespace, in all. Those that run come first."""
    found = kubectl_read(namespace, context, what)
    groups: dict[tuple[bool, str, str, str], Group] = {}
    for document in found.get("items", [found]):
        spec, metadata = document.get("spec", {}), document["metadata"]
        is_suspended, bus = bool(spec.get("suspend")), spec.get("eventBusName") or "default"
        if is_suspended and document["kind"] != "Sensor":
            continue
        pods = document.get("status", {}).get("placement", {}).get("podSelector")
        key = (is_suspended, metadata["namespace"], bus, "" if is_suspended else pods or metadata["uid"])
        groups.setdefault(key, Group(metadata["namespace"], bus, is_suspended)).documents.append(document)
    return sorted(groups.values(), key=lambda group: (group.is_suspended, group.namespace, group.resources))


@contextmanager
def reach(group: Group, context: str | None) -> Iterator[dict[str, Remote | TocsinError]]:
    """By resource."""
    with new_client() as client, ExitStack() as stack:
        if group.is_suspended:
            from tocsin.cli.direct import cluster_bus, stand_in

            way = stack.enter_context(cluster_bus(group.namespace, context, group.bus))
            console = stack.enter_context(stand_in(way, group.documents))
            yield {resource: Remote(client, {console: "the bus"}, resource) for resource in group.resources}
            return
        forwards = stack.enter_context(_GroupForwards(client, group, context))
        remotes: dict[str, Remote | TocsinError] = {}
        for resource in group.resources:
            try:
                remotes[resource] = Remote(client, forwards.consoles_of(resource), resource)
            except TocsinError as error:
                remotes[resource] = error
        yield remotes


def one_on_bus(groups: list[Group], context: str | None, stack: ExitStack) -> Remote | None:
    """The first of these that answers, for a request that concerns only their bus."""
    for group in groups:
        try:
            remotes = stack.enter_context(reach(group, context))
        except TocsinError:
            continue
        if remote := next((each for each in remotes.values() if isinstance(each, Remote)), None):
            return remote
    return None


class Everywhere(Remote):
    def __init__(self, client: httpx.Client, namespace: str, context: str | None, resource: str, qualify: bool) -> None:
        """With no namespace, it is all. With `qualify`, answers call a resource KIND/NAMESPACE/NAME."""
        super().__init__(client, {}, resource)
        self._groups, self._context, self._qualify = groups_in(namespace, context), context, qualify
        if not any(self._wanted(group, "overview") for group in self._groups):
            where = f"namespace {namespace}" if namespace else "any namespace"
            raise TocsinError(f"there is no {resource or 'Sensor or running EventSource'} in {where}")
        # The last group stays open, since a command may ask it again and again.
        self._stack = ExitStack()
        self._open: tuple[Group, dict[str, Remote | TocsinError]] | None = None
        self._silent: set[str] = set()

    def close(self) -> None:
        self._stack.close()
        self._open = None

    def check_complete(self) -> None:
        if self._silent:
            raise TocsinError(f"{counted(len(self._silent), 'resource')} did not answer, so this is not the whole")

    def _wanted(self, group: Group, route: str) -> list[str]:
        resources = (each for each in group.resources if route in _OF_SOURCES_TOO or each.startswith("sensor/"))
        return [each for each in resources if self.resource in ("", each, _qualified(each, group.namespace))]

    def _ask(self, method: str, route: str, query: _Query, body: bytes | None) -> Iterator[Line]:
        if method != "GET":
            raise TocsinError("name what to act on, as sensor/NAME, in one namespace")
        if route == "events" and not str(query.get("node")).startswith("dependency/"):
            yield from self._from_each_bus(query)
            return
        for group in self._groups:
            for resource in self._wanted(group, route):
                name = _qualified(resource, group.namespace)
                try:
                    for line in self._remote(group, resource).get(route, **query):
                        yield line | {"resource": name} if self._qualify and "resource" in line else line
                except TocsinError as error:
                    if name not in self._silent:
                        tell(f"{name}: {error}")
                    self._silent.add(name)

    def _remote(self, group: Group, resource: str) -> Remote:
        if not (self._open and self._open[0] is group):
            self.close()
            try:
                self._open = group, self._stack.enter_context(reach(group, self._context))
            except TocsinError as error:
                self._open = group, dict.fromkeys(group.resources, error)
        if isinstance(remote := self._open[1][resource], TocsinError):
            raise remote
        return remote

    def _from_each_bus(self, query: _Query) -> Iterator[Line]:
        """Their events are merged as they come."""
        self.close()
        buses: dict[tuple[str, str], list[Group]] = {}
        for group in self._groups:
            if self._wanted(group, "overview"):
                buses.setdefault((group.namespace, group.bus), []).append(group)
        remotes = {bus: one_on_bus(groups, self._context, self._stack) for bus, groups in buses.items()}
        for namespace, bus in (bus for bus, remote in remotes.items() if not remote):
            tell(f"no pod answers for the bus {bus} in {namespace}")
            self._silent.add(f"eventbus/{namespace}/{bus}")
        lines: queue.Queue[Line | TocsinError | None] = queue.Queue(1000)

        def read(remote: Remote) -> None:
            try:
                for line in remote.get("events", **query, everything=None if self.resource else 1):
                    lines.put({name: value for name, value in line.items() if name != BUS_SEQ})
            except TocsinError as error:
                lines.put(error)
            finally:
                lines.put(None)

        readers = [threading.Thread(target=read, args=(each,), daemon=True) for each in remotes.values() if each]
        for reader in readers:
            reader.start()
        for _ in readers:
            while (line := lines.get()) is not None:
                if isinstance(line, TocsinError):
                    raise line
                yield line


def _qualified(resource: str, namespace: str) -> str:
    return resource.replace("/", f"/{namespace}/", 1)
