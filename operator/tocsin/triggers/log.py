"""The `log` trigger."""

import math
from contextlib import nullcontext
from dataclasses import dataclass
from time import monotonic

import structlog
from pydantic import Field

from tocsin.core.times import format_time
from tocsin.triggers.framework.base import Action, Attempt, TriggerContext

log = structlog.get_logger()


@dataclass(slots=True)
class _Thinning:
    last_logged: float = -math.inf
    skipped: int = 0


class LogTrigger(Action):
    """Logs each event of the firing, with its data."""

    interval_seconds: int = Field(0, ge=0, description="Log at most one firing in this many seconds; count the rest.")

    def open_sender(self, context: TriggerContext) -> nullcontext[_Thinning]:
        return nullcontext(_Thinning())

    async def send(self, sender: _Thinning, attempt: Attempt) -> None:
        extra = {}
        if self.interval_seconds:
            now = monotonic()
            if now - sender.last_logged < self.interval_seconds:
                sender.skipped += 1
                return
            extra["skipped"] = sender.skipped
            sender.last_logged, sender.skipped = now, 0
        firing = attempt.firing
        for name, event in firing.events.items():
            log.info(
                "trigger fired",
                sensor=attempt.context.identity.name,
                trigger=firing.trigger,
                firing=firing.id,
                key=firing.key,
                dependencyName=name,
                eventContext={
                    "id": event.id,
                    "source": event.source,
                    "subject": event.subject,
                    "type": event.type,
                    "time": format_time(event.time),
                },
                data=event.data,
                **extra,
            )
