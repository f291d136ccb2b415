"""For sources with no sender to refuse: while the bus is away they wait, and drop nothing."""

from collections.abc import Iterable

from tocsin.core.errors import BusUnavailable, EventRejected
from tocsin.core.event import Json
from tocsin.sources.base import SourceContext
from tocsin.sources.relay import patiently


async def publish_all(context: SourceContext, events: Iterable[tuple[str, Json]]) -> None:
    """Send (ID, data) pairs together and in order. Returns once each is stored, or is rejected for good."""
    unconfirmed = list(events)

    async def attempt() -> None:
        nonlocal unconfirmed
        outcomes = await context.publisher.publish_together(unconfirmed)
        failed = [
            (event, outcome)
            for event, outcome in zip(unconfirmed, outcomes, strict=True)
            # The publisher counts what it rejects.
            if outcome is not None and not isinstance(outcome, EventRejected)
        ]
        unconfirmed = [event for event, _ in failed]
        if failed:
            raise next((error for _, error in failed if not isinstance(error, BusUnavailable)), failed[0][1])

    await patiently(context, attempt)


async def save(context: SourceContext, value: Json) -> None:
    await patiently(context, lambda: context.checkpoint.save(value))
