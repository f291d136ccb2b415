"""Whether anything in the namespace publishes what a Sensor depends on.

These are only warnings, since anything may publish on a bus, such as an EventSource of Argo Events'.
"""

import asyncio
from collections.abc import Collection

from tocsin.clients.kubernetes import Kubernetes
from tocsin.controller.checks import Checks
from tocsin.controller.children import KINDS, Children, spec_version_of
from tocsin.controller.loop.directory import EVERY_NAME, Directory
from tocsin.controller.names import Key, Manifest
from tocsin.controller.status.conditions import Reason, describe_faults
from tocsin.core.status import Problem
from tocsin.core.wildcards import Subject, has_wildcard, subject_matches
from tocsin.resources.loading.links import Links
from tocsin.resources.models.sensor import Sensor

# The names of their events, by the resource's name.
_Events = dict[str, set[str]]
# How many Sensors are read in search of a cycle.
_MOST_UPSTREAM = 100


class Publishers:
    """For one pass over one Sensor."""

    def __init__(self, api: Kubernetes, directory: Directory, checks: Checks, children: Children) -> None:
        self._api, self._directory, self._children = api, directory, children
        self._checks = checks
        self._key = children.owner.key

    async def warnings(self, sensor: Sensor) -> list[Problem]:
        own_name, made = self._key.name, sensor.spec.published()
        subjects = {(each.event_source_name, each.event_name) for each in sensor.spec.dependencies}
        # No resource can have a name with a slash, and the API would not take it.
        wanted = sorted(subject for subject in subjects if "/" not in subject[0])
        sources = await self._read("EventSource", {name for name, _ in wanted} | ({own_name} if made else set()))
        published = [(name, event) for name, events in sources.items() for event in events]
        missing = [subject for subject in wanted if not any(subject_matches(subject, each) for each in published)]
        others = {subject[0] for subject in missing if not has_wildcard(subject)} - {own_name}
        sensors = await self._read("Sensor", others) | {own_name: made}
        messages = dict.fromkeys(filter(None, (_why_missing(subject, sources, sensors) for subject in missing)))
        remarks = [
            f"EventSource {own_name} has an event {event} too: rename one of the two"
            for event in sorted(made & sources.get(own_name, set()))
        ]
        if made:
            remarks += await self._cycles(sensor)
        return [Problem(Reason.EVENT_SOURCE_NOT_FOUND, message) for message in messages] + [
            Problem(Reason.SPEC_WARNING, remark) for remark in remarks
        ]

    async def _cycles(self, sensor: Sensor) -> list[str]:
        """Every Sensor on a way back to this one is upstream of it, so only those are read."""
        upstream, asked, newest = {self._key.name: sensor}, {self._key.name}, [sensor]
        while newest and len(upstream) < _MOST_UPSTREAM:
            names = {each.event_source_name for found in newest for each in found.spec.dependencies}
            names = {name for name in names if "/" not in name and "*" not in name} - asked
            asked, newest = asked | names, []
            for document in await self._documents("Sensor", names):
                key = self._key._replace(name=document["metadata"]["name"])
                if _made_by(document["spec"]) and isinstance(
                    found := await self._checks.of_another(key, document), Sensor
                ):
                    upstream[key.name] = found
                    newest.append(found)
        return [describe_faults([fault]) for fault in Links({}, upstream).cycles(sensor)]

    async def _read(self, kind: str, names: Collection[str]) -> _Events:
        events_of = _made_by if kind == "Sensor" else _entries_of
        documents = await self._documents(kind, names)
        return {document["metadata"]["name"]: events_of(document.get("spec") or {}) for document in documents}

    async def _documents(self, kind: str, names: Collection[str]) -> list[Manifest]:
        namespace, needs_all = self._key.namespace, any("*" in name for name in names)
        self._directory.add_reads(self._key, {Key(kind, namespace, EVERY_NAME if needs_all else n) for n in names})
        if needs_all:
            documents = await self._api.list(KINDS[kind], namespace)
        else:
            found = await asyncio.gather(*(self._api.find(KINDS[kind], namespace, name) for name in names))
            documents = list(filter(None, found))
        self._children.seen.update(map(spec_version_of, documents))
        return documents


def _why_missing(subject: Subject, sources: _Events, sensors: _Events) -> str:
    name, event = subject
    if has_wildcard(subject):
        return f"{name}/{event} matches no event of an EventSource in this namespace"
    if event in sensors.get(name, ()):
        return ""
    if name in sources:
        return f"EventSource {name} has no event {event}"
    also = f", and Sensor {name} publishes no event {event}" if sensors.get(name) else ""
    return f"there is no EventSource {name} in this namespace{also}"


def _entries_of(spec: Manifest) -> set[str]:
    return {event for block in spec.values() if isinstance(block, dict) for event in block}


def _made_by(spec: Manifest) -> set[str]:
    """From the document as the CRD's schema let it through, since its Sensor need not be valid."""
    triggers = spec.get("triggers") or []
    blocks = [trigger.get("result") for trigger in triggers]
    for trigger in (*triggers, *(each.get("dlqTrigger") for each in triggers)):
        template = trigger.get("template") if isinstance(trigger, dict) else None
        blocks.append(template.get("emit") if isinstance(template, dict) else None)
    return {str(block.get("eventName")) for block in blocks if isinstance(block, dict)}
