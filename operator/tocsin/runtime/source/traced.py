"""A publisher that makes a span for each event, and gives the event that span as its parent."""

import asyncio
from collections.abc import Sequence

from tocsin.core.event import Json
from tocsin.core.identity import Identity
from tocsin.runtime.source.publisher import EntryPublisher
from tocsin.runtime.telemetry import spans


class TracedPublisher:
    def __init__(self, publisher: EntryPublisher, identity: Identity, event_name: str) -> None:
        spans.tracer()
        self._publisher, self._name = publisher, f"publish {identity.name}/{event_name}"
        self._attributes = {
            "k8s.namespace.name": identity.namespace,
            "cloudevents.event_source": identity.name,
            "cloudevents.event_subject": event_name,
        }

    async def publish(self, data: Json, *, event_id: str | None = None, traceparent: str = "", sender: str = "") -> str:
        with spans.span(self._name, spans.PRODUCER, traceparent, self._attributes) as span:
            try:
                event_id = await self._publisher.publish(
                    data, event_id=event_id, traceparent=span.traceparent, sender=sender
                )
            except Exception as error:
                span.fail(type(error).__name__)
                raise
            span.note("cloudevents.event_id", event_id)
            return event_id

    async def publish_together(self, events: Sequence[tuple[str, Json]]) -> Sequence[BaseException | None]:
        sending = (self.publish(data, event_id=event_id) for event_id, data in events)
        outcomes = await asyncio.gather(*sending, return_exceptions=True)
        return [outcome if isinstance(outcome, BaseException) else None for outcome in outcomes]
