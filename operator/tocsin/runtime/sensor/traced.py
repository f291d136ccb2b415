"""A performer that makes a span for each attempt, and gives the receiver that span as its parent."""

from msgspec.structs import replace

from tocsin.core.errors import ActionResult, describe
from tocsin.core.event import Firing
from tocsin.core.identity import Identity
from tocsin.runtime.delivery.pending import Performs
from tocsin.runtime.telemetry import spans
from tocsin.runtime.telemetry.error_kinds import kind_of_error


class TracedPerformer:
    def __init__(self, performer: Performs, identity: Identity, trigger: str) -> None:
        spans.tracer()
        self._performer, self._name = performer, f"attempt {identity.name}/{trigger}"
        self._attributes = {
            "k8s.namespace.name": identity.namespace,
            "tocsin.sensor": identity.name,
            "tocsin.trigger": trigger,
        }

    async def perform(self, firing: Firing) -> ActionResult:
        parent, attributes = firing.traceparent, self._attributes | {"tocsin.firing": firing.id}
        others = sorted({event.traceparent for event in firing.events.values()} - {"", parent})
        with spans.span(self._name, spans.CLIENT, parent, attributes, others) as span:
            events = {name: replace(event, traceparent=span.traceparent) for name, event in firing.events.items()}
            try:
                return await self._performer.perform(replace(firing, events=events))
            except Exception as error:
                span.fail(kind_of_error(describe(error)))
                raise

    def launcher(self) -> None:
        """A span needs a task."""

    async def close(self) -> None:
        await self._performer.close()
