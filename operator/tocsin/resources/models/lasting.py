"""The fields that let state outlast a resource."""

from collections.abc import Iterator

from pydantic import Field

from tocsin.bus.deeds import NAMED_RETENTION
from tocsin.core.spec import Duration, Fault, Spec
from tocsin.core.times import MINUTE

STATE_ID = r"[A-Za-z0-9]([-._A-Za-z0-9]{0,61}[A-Za-z0-9])?"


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
