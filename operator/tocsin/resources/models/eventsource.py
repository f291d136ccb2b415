"""The EventSource resource."""

import re
from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from tocsin.core.spec import Fault
from tocsin.resources.models.base import LONGEST_NAME, Resource, subject_faults
from tocsin.resources.models.lasting import LastingState
from tocsin.resources.models.pod import Service, Workload
from tocsin.sources.registry import Sources

SERVICE_SUFFIX = "-eventsource-svc"
SERVED_NAME = "^[a-z][^.]*$"
LONGEST_SERVED_NAME = LONGEST_NAME - len(SERVICE_SUFFIX)


class EventSourceSpec(Sources, Workload):
    """Under each type of source, a map from an event's name to its settings."""

    service: Service | None = Field(None, description="A Service in front of the pods, for sources that listen.")
    state: LastingState = Field(LastingState.model_construct(), description="Names its entries' saved positions.")

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        yield from self.workload_faults()
        for kind, name, _ in self.entries():
            yield from subject_faults((kind, name), name)
        listening = {entry.listen_port for _, _, entry in self.entries()}
        for index, port in enumerate(self.service.ports if self.service else ()):
            target = port.get("targetPort") or port.get("port")
            if isinstance(target, int) and target not in listening:
                yield Fault(("service", "ports", index), f"no event here listens on port {target}", warning=True)


class EventSource(Resource):
    """Listens to the outside world, and publishes what it hears on an EventBus."""

    kind: Literal["EventSource"] = Field(description="The kind of resource.")
    spec: EventSourceSpec = Field(description="What to listen to.")

    def faults(self) -> Iterator[Fault]:
        name = self.metadata.name
        fits = len(name) <= LONGEST_SERVED_NAME and re.fullmatch(SERVED_NAME, name)
        if self.spec.service and self.spec.service.ports and not fits:
            rule = f"start with a letter, and use at most {LONGEST_SERVED_NAME} characters and no dot"
            yield Fault(("metadata", "name"), f"its Service is named NAME{SERVICE_SUFFIX}: {rule}")
