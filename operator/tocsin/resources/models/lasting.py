"""The fields that let state outlast a resource, and that say where a Sensor without any starts."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, Field

from tocsin.bus.deeds import NAMED_RETENTION
from tocsin.core.spec import Duration, Fault, Spec
from tocsin.core.times import MINUTE, Micros, parse_duration, parse_time

STATE_ID = r"[A-Za-z0-9]([-._A-Za-z0-9]{0,61}[A-Za-z0-9])?"


def start_time(start_from: str, created: Micros) -> Micros:
    """Never after `created`."""
    if start_from in ("now", "earliest"):
        return created if start_from == "now" else 0
    with suppress(ValueError):
        return max(0, created - parse_duration(start_from))
    with suppress(ValueError):
        return max(0, min(created, parse_time(start_from)))
    raise ValueError("give now, earliest, a time such as 2026-01-05T09:30:00Z, or a duration such as 2h")


def _start_from(text: str) -> str:
    start_time(text, 0)
    return text


StartFrom = Annotated[str, AfterValidator(_start_from)]


class LastingState(Spec):
    """Whose state this is."""

    id: str = Field(
        "",
        pattern=f"^({STATE_ID})?$",
        description="Names the state, so that a resource that is made again, renamed or restored with this id carries "
        "on. Up to 63 letters, digits, -, . and _. Without it, the state goes with the resource.",
    )
    retain: Duration = Field(
        NAMED_RETENTION, description="How long state with an id outlives its resource on a managed bus."
    )

    def faults(self) -> Iterator[Fault]:
        if self.retain < MINUTE:
            yield Fault(("retain",), "must be at least 1m")
        elif not self.id and self.retain != NAMED_RETENTION:
            yield Fault(("retain",), "has no effect without an id: state that has none is kept for 1h", warning=True)
