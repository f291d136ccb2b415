"""`set: {FIELD: EXPR}` is `select` that keeps the other fields too."""

from tocsin.core.event import Event
from tocsin.engine.rules.steps.select import SelectStep
from tocsin.engine.tick import Tick, added


class SetStep(SelectStep):
    def take(self, event: Event, tick: Tick) -> None:
        tick.forward_with(event, added(event.data, self.fields_of(event, tick)))
