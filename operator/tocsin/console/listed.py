"""A namespace's Sensors and EventSources as Kubernetes lists them, for the page. No pod is asked."""

from functools import cached_property

from tocsin.console.protocol import Line
from tocsin.console.spelling import misspelling
from tocsin.core.wildcards import Subject

_NOT_ENTRIES = ("template", "service")


class Listed:
    def __init__(self, items: list[Line]) -> None:
        self.items = {f"{item['kind'].lower()}/{item['metadata']['name']}": item for item in items}

    def is_ready(self, resource: str) -> bool:
        return _condition(self.items.get(resource, {}), "Ready").get("status") == "True"

    @cached_property
    def roster(self) -> list[Line]:
        """As routes/roster.py gives it, less the counts that only pods know."""
        return [self._brief(resource, item) for resource, item in self.items.items()]

    def source_faults(self, resource: str) -> dict[str, str]:
        """By node, why nothing may come from a Sensor's sources. Its own pod cannot know that."""
        faults = {}
        for subject in _reads(self.items.get(resource, {})):
            source = self.items.get(f"eventsource/{subject[0]}")
            fault = misspelling(subject, self.published)
            if not fault and source and not self.is_ready(f"eventsource/{subject[0]}"):
                fault = f"EventSource {subject[0]} is not ready: {_problem(source)['message']}"
            if fault:
                faults["source/{}/{}".format(*subject)] = fault
        return faults

    @cached_property
    def published(self) -> set[Subject]:
        return {(item["metadata"]["name"], event) for item in self.items.values() for event in _publishes(item)}

    def _brief(self, resource: str, item: Line) -> Line:
        metadata, status, degraded = item["metadata"], item.get("status") or {}, _condition(item, "Degraded")
        is_ready, name = self.is_ready(resource), metadata["name"]
        return {
            "resource": resource,
            "namespace": metadata["namespace"],
            "status": {
                "kind": item["kind"],
                "name": name,
                "ready": is_ready,
                "leader": is_ready,
                "problem": None if is_ready else _problem(item),
                "warnings": [degraded] if degraded.get("status") == "True" else [],
                **{field: status[field] for field in ("lag", "pending", "failed") if field in status},
            },
            "reads": sorted(map("/".join, _reads(item))),
            "publishes": [f"{name}/{event}" for event in _publishes(item)] if item["kind"] == "Sensor" else [],
            "sourceFaults": list(self.source_faults(resource).values()),
            "pool": (status.get("placement") or {}).get("pool"),
        }


def _condition(item: Line, kind: str) -> Line:
    return next((each for each in (item.get("status") or {}).get("conditions") or () if each["type"] == kind), {})


def _problem(item: Line) -> Line:
    return _condition(item, "Ready") or {"reason": "Progressing", "message": "the operator has not looked at it yet"}


def _reads(item: Line) -> set[Subject]:
    dependencies = (item.get("spec") or {}).get("dependencies") or ()
    return {(each.get("eventSourceName", ""), each.get("eventName", "")) for each in dependencies}


def _publishes(item: Line) -> list[str]:
    """Read from the manifest as it is, which may be invalid or of another version."""
    spec = item.get("spec") or {}
    if item["kind"] != "Sensor":
        groups = (group for field, group in spec.items() if isinstance(group, dict) and field not in _NOT_ENTRIES)
        return [name for group in groups for name in group]
    triggers = [each for trigger in spec.get("triggers") or () for each in (trigger, trigger.get("dlqTrigger") or {})]
    makers = (maker for each in triggers for maker in ((each.get("template") or {}).get("emit"), each.get("result")))
    return sorted({maker["eventName"] for maker in makers if maker and "eventName" in maker})
