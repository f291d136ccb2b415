"""kopf's handlers. They only enqueue, and return nothing, so kopf writes nothing on any object."""

import logging
from collections.abc import Iterator
from itertools import chain, repeat
from typing import Any

import kopf
import structlog

from tocsin.controller.children import KINDS, spec_version_of, version_of
from tocsin.controller.loop.directory import Directory
from tocsin.controller.loop.queue import WorkQueue
from tocsin.controller.names import MANAGED_BY, MANAGER, PLURALS, Key, key_of_child

log = structlog.get_logger()

# Not Secrets: watching them would need the right to list them all.
_CHILDREN = ("ConfigMap", "Deployment", "Pod", "PodDisruptionBudget", "Service", "StatefulSet")


class Complaints(logging.Handler):
    """kopf's log is the only place where it tells of a watch that is refused, or of why it stops."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.fatal: BaseException | None = None

    def emit(self, record: logging.LogRecord) -> None:
        log.warning("a watch is failing", cause=record.getMessage()[:600])
        if record.exc_info:
            self.fatal = self.fatal or record.exc_info[1]


class _EndlessBackoffs:
    """When a request runs out of these, kopf ends every watch. So a forbidden namespace waits alone for its Role."""

    def __iter__(self) -> Iterator[float]:
        return chain((1, 2, 4, 8, 15), repeat(30))


def registry_for(queue: WorkQueue, directory: Directory) -> kopf.OperatorRegistry:
    async def resource_changed(event: Any, **_: Any) -> None:
        document, deleted = event["object"], event["type"] == "DELETED"
        key = Key(document["kind"], document["metadata"]["namespace"], document["metadata"]["name"])
        queue.add(key, None if deleted else version_of(document))
        if key.kind != "Sensor":
            # Sensors read an EventSource's spec only.
            version = version_of(document) if key.kind == "EventBus" else spec_version_of(document)
            for reader in directory.readers_of(key):
                queue.add(reader, None if deleted else version)

    async def child_changed(event: Any, **_: Any) -> None:
        document, deleted = event["object"], event["type"] == "DELETED"
        if key := key_of_child(document):
            queue.add(key, None if deleted else version_of(document))

    async def log_in(**arguments: Any) -> kopf.ConnectionInfo | None:
        return kopf.login_via_client(**arguments)

    registry = kopf.OperatorRegistry()
    kopf.on.login(registry=registry, errors=kopf.ErrorsMode.PERMANENT)(log_in)
    for kind in (*PLURALS, *_CHILDREN):
        handler = resource_changed if kind in PLURALS else child_changed
        kopf.on.event(*_address(kind), id=kind, registry=registry)(handler)
    return registry


def kopf_settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    # Scanning would need the right to list namespaces and CRDs.
    settings.scanning.disabled = True
    settings.networking.error_backoffs = _EndlessBackoffs()
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 310
    settings.watching.connect_timeout = 30
    # kopf keeps a task for each object that changed lately.
    settings.queueing.idle_timeout = 1
    for kind in _CHILDREN:
        settings.watching.label_selectors[_address(kind)] = f"{MANAGED_BY}={MANAGER}"
    return settings


def _address(kind: str) -> tuple[str, str, str]:
    group, _, version = KINDS[kind].api_version.rpartition("/")
    return group, version, KINDS[kind].plural
