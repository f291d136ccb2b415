"""`sample: FRACTION` passes that share of events, the same ones on every replay."""

from hashlib import blake2b

from tocsin.core.event import Event
from tocsin.engine.rules.steps.base import StatelessStep
from tocsin.engine.tick import Tick


class SampleStep(StatelessStep):
    def __init__(self, fraction: float) -> None:
        self._bound = fraction * 2**64
        self._left_out = f"its ID is not among the {fraction:.4g} of events that are sampled"

    def take(self, event: Event, tick: Tick) -> None:
        if int.from_bytes(blake2b(event.id.encode(), digest_size=8).digest()) < self._bound:
            tick.forward(event)
        else:
            tick.drop(event, "sampled_out", self._left_out)
