"""`where: EXPR` passes the events for which it is true."""

from tocsin.core.event import Event
from tocsin.engine.rules.formulas import Formula, Verdict
from tocsin.engine.rules.steps.base import Gate, StatelessStep
from tocsin.engine.tick import Tick


class WhereStep(StatelessStep):
    def __init__(self, text: str) -> None:
        self._test = Formula(text)
        self.formulas = [self._test]
        self.gate = Gate(self._test, "filtered")

    def take(self, event: Event, tick: Tick) -> None:
        if self._test.truth(event, tick.scope):
            tick.forward(event)
        else:
            tick.drop(event, "filtered", Verdict(self._test, "false", event.data))
