"""`select: {FIELD: EXPR}` keeps only these fields. An unusable one is null."""

from collections.abc import Mapping

from tocsin.core.event import Event, Json
from tocsin.engine.rules.formulas import Formula
from tocsin.engine.rules.steps.base import StatelessStep
from tocsin.engine.tick import Tick


class SelectStep(StatelessStep):
    def __init__(self, fields: Mapping[str, str]) -> None:
        self._fields = {name: Formula(text) for name, text in fields.items()}
        self.formulas = list(self._fields.values())

    def take(self, event: Event, tick: Tick) -> None:
        tick.forward_with(event, self.fields_of(event, tick))

    def fields_of(self, event: Event, tick: Tick) -> dict[str, Json]:
        return {name: formula.value_or_none(event, tick.scope) for name, formula in self._fields.items()}
