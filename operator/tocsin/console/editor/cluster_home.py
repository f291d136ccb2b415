"""Drafts of a namespace's Sensors, for `console -n`. All is read with the user's own rights, and nothing is applied."""

import time
from contextlib import suppress
from typing import Protocol

from tocsin.console.editor.home import Which
from tocsin.console.editor.messages import Brief, BusSupply, Supply
from tocsin.console.listed import Listed
from tocsin.console.protocol import Line
from tocsin.console.relay import Cluster
from tocsin.core.errors import TocsinError
from tocsin.core.spec import ConfigMapRef, references
from tocsin.resources.loading.validation import check

_FRESH_SECONDS = 20
_MOST_KEPT = 8
_PODS_TRIED = 3
# It repeats the whole manifest.
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


class Namespace(Cluster, Protocol):
    namespace: str

    async def get(self, what: str) -> Line:
        """One object, such as configmaps/limits. Raises TocsinError."""


class ClusterHome:
    def __init__(self, cluster: Namespace) -> None:
        self._cluster = cluster
        self._briefs: dict[str, tuple[float, Brief]] = {}

    async def about(self) -> Line:
        listed = await self._listed()
        return {
            "namespace": self._cluster.namespace,
            "subjects": sorted(listed.published),
            "isRunning": True,
            "isInCluster": True,
            "maySave": False,
        }

    async def brief(self, which: Which) -> Brief:
        made_at, brief = self._briefs.get(which.name, (0, None))
        if brief is None or time.monotonic() > made_at + _FRESH_SECONDS:
            brief = await self._new_brief(which.name)
            self._briefs = dict(list(self._briefs.items())[-_MOST_KEPT:]) | {which.name: (time.monotonic(), brief)}
        return brief

    async def _listed(self) -> Listed:
        return await self._cluster.listed() or Listed([])

    async def _new_brief(self, name: str) -> Brief:
        namespace, listed = self._cluster.namespace, await self._listed()
        others = {resource: item for resource, item in listed.items.items() if resource != f"sensor/{name}"}
        publishers = {maker for maker, _ in listed.published}
        neighbours = [_manifest(item) for item in others.values() if item["metadata"]["name"] in publishers]
        running = _manifest(await self._cluster.get(f"sensors.tocsin.dev/{name}")) if name else None
        sensor = check(running)[0] if running else None
        keys: dict[str, set[str]] = {}
        for _, ref in references(sensor) if sensor else ():
            if isinstance(ref, ConfigMapRef):
                keys.setdefault(ref.name, set()).add(ref.key)
        for config_map, read in keys.items():
            # A trial that needs it says that it is not at hand.
            with suppress(TocsinError):
                found = _manifest(await self._cluster.get(f"configmaps/{config_map}"))
                neighbours.append(found | {part: _only(found.get(part), read) for part in ("data", "binaryData")})
        sensors = [(namespace, item["metadata"]["name"]) for item in others.values() if item["kind"] == "Sensor"]
        return Brief(namespace, name, "", running, neighbours, sensors, is_local=False)

    async def supply(self, which: Which, own_address: str) -> Supply | None:
        """Any pod on the Sensor's bus will do, so a new Sensor can be tried, and so can one that does not run."""
        listed, own = await self._listed(), f"sensor/{which.name}"
        bus = _bus_of(listed.items.get(own, {}))
        ready = [each for each, item in listed.items.items() if listed.is_ready(each) and _bus_of(item) == bus]
        candidates = sorted(ready, key=lambda each: each != own) or [own if which.name else ""]
        trouble = TocsinError("no pod on its bus is ready, so the bus cannot be read: try it on a file")
        for resource in candidates[:_PODS_TRIED]:
            try:
                consoles, headers = await self._cluster.reach(resource)
                return BusSupply(consoles[0], dict(headers))
            except TocsinError as error:
                trouble = error if resource else trouble
        raise trouble


def _bus_of(item: Line) -> str:
    return (item.get("spec") or {}).get("eventBusName") or "default"


def _only(values: Line | None, keys: set[str]) -> Line:
    return {key: value for key, value in (values or {}).items() if key in keys}


def _manifest(item: Line) -> Line:
    """Less what the API server and kubectl add."""
    given = item["metadata"]
    annotations = {name: text for name, text in given.get("annotations", {}).items() if name != _LAST_APPLIED}
    metadata = {name: given.get(name) for name in ("name", "namespace", "labels")} | {"annotations": annotations}
    rest = {name: part for name, part in item.items() if name != "status"}
    return rest | {"metadata": {name: part for name, part in metadata.items() if part}}
