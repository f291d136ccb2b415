"""What the operator watches, and which resources a change puts in the queue."""

from collections.abc import Callable
from dataclasses import dataclass

from tocsin.controller.children import spec_version_of, version_of
from tocsin.controller.loop.directory import Directory
from tocsin.controller.loop.queue import WorkQueue
from tocsin.controller.names import MANAGED_BY, MANAGER, PLURALS, Key, Manifest, key_of_child

# Not Secrets: watching them would need the right to list them all.
_CHILDREN = ("ConfigMap", "Deployment", "Pod", "PodDisruptionBudget", "Service", "StatefulSet")


@dataclass(frozen=True, slots=True)
class Watch:
    kind: str
    # Given the object, and whether it was deleted.
    changed: Callable[[Manifest, bool], None]
    labels: str = ""


def watches_for(queue: WorkQueue, directory: Directory) -> list[Watch]:
    def resource_changed(document: Manifest, deleted: bool) -> None:
        key = Key(document["kind"], document["metadata"]["namespace"], document["metadata"]["name"])
        queue.add(key, None if deleted else version_of(document))
        # Sensors read only the spec of an EventSource, or of another Sensor.
        version = version_of(document) if key.kind == "EventBus" else spec_version_of(document)
        for reader in directory.readers_of(key):
            queue.add(reader, None if deleted else version)

    def child_changed(document: Manifest, deleted: bool) -> None:
        if key := key_of_child(document):
            queue.add(key, None if deleted else version_of(document))

    return [
        *(Watch(kind, resource_changed) for kind in PLURALS),
        *(Watch(kind, child_changed, f"{MANAGED_BY}={MANAGER}") for kind in _CHILDREN),
    ]
