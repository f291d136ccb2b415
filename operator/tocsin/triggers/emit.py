"""The `emit` trigger. The runtime publishes its event, since only the journal can tell whether that was done before."""

from typing import Any

from pydantic import Field

from tocsin.core.errors import ActionResult
from tocsin.triggers.framework.base import Attempt, PayloadAction


class EmitTrigger(PayloadAction):
    """Publishes an event on the Sensor's own bus, with the Sensor's name as its source and the firing's ID."""

    takes_bare_body = True
    gives_event = True

    event_name: str = Field(min_length=1, description="The name by which dependencies take the event.")

    async def send(self, sender: Any, attempt: Attempt) -> ActionResult:
        return ActionResult(attempt.payload and attempt.payload.document)
