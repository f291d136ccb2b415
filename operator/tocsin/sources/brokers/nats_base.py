"""What the `nats` and `jetstream` sources have in common: their fields, and the data of their events."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from pydantic import Field

from tocsin.clients.nats import NatsServer, subject_faults
from tocsin.core.event import Json
from tocsin.core.spec import Fault
from tocsin.sources.relay import BackoffSource, Message

if TYPE_CHECKING:
    from nats.aio.msg import Msg


class SubjectSource(BackoffSource, NatsServer):
    subject: str = Field(description="The subject to read; * and > are wildcards.")

    def faults(self) -> Iterator[Fault]:
        yield from self.url_faults()
        yield from subject_faults(self.subject, wildcards=True)

    def message(self, received: Msg, event_id: str | None = None) -> Message:
        headers = received.headers or {}

        def read() -> Json:
            data = {"subject": received.subject, "body": self.body(received.data)}
            if headers:
                data["header"] = {name: [value] for name, value in headers.items()}
            return self.with_metadata(data)

        return Message(read, event_id, headers.get("traceparent") or headers.get("Traceparent", ""))
