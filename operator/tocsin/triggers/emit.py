"""The `emit` trigger. The runtime publishes its event, since only the journal can tell whether that was done before."""

from typing import Annotated, Any

from pydantic import Field

from tocsin.core.errors import ActionResult
from tocsin.languages.cel import cel_text
from tocsin.triggers.framework.base import Attempt, PayloadAction


class EmitTrigger(PayloadAction):
    """Publishes an event on the Sensor's own bus, with the Sensor's name as its source and the firing's ID."""

    takes_bare_body = True
    gives_event = True
    begins_at_once = True
    fixed_fields = ("partitionKey",)

    event_name: str = Field(min_length=1, description="The name by which dependencies take the event.")
    partition_key: Annotated[str, cel_text("data", "context", "key")] | None = Field(
        None, description="A CEL expression for the event's context.partitionKey, over its data and the firing's key."
    )

    async def send(self, sender: Any, attempt: Attempt) -> ActionResult:
        return self.success_of(attempt)

    def success_of(self, attempt: Attempt) -> ActionResult:
        return ActionResult(attempt.payload and attempt.payload.document)
