"""`select: {FIELD: EXPR}` keeps only these fields, and `set` keeps the others too. An unusable one is null."""

import re
from collections.abc import Mapping
from typing import Annotated

from tocsin.core.errors import CompileError, EvaluationError
from tocsin.core.event import Event, Json
from tocsin.engine.rules.formulas import NAMES, Formula, IsNull, Source
from tocsin.engine.rules.steps.base import StatelessStep
from tocsin.engine.tick import Tick, added
from tocsin.languages.evaluation.syntax import compiled_by

_LOOKS_LIKE_CEL = re.compile(rf"""["'(]|\b({"|".join(NAMES)})[.\[]""")


def _compile_field(text: str) -> None:
    try:
        Formula(text)
    except CompileError as error:
        if _LOOKS_LIKE_CEL.search(text):
            raise
        raise CompileError(f"""{error}. A field is CEL, so quote literal text twice: "'{text[:80]}'\"""") from None


FieldText = Annotated[Source, compiled_by(_compile_field, "cel")]


class SelectStep(StatelessStep):
    def __init__(self, fields: Mapping[str, str]) -> None:
        self._fields = {name: Formula(text) for name, text in fields.items()}
        self.formulas = list(self._fields.values())

    def take(self, event: Event, tick: Tick) -> None:
        tick.forward_with(event, self._fields_of(event, tick))

    def _fields_of(self, event: Event, tick: Tick) -> dict[str, Json]:
        fields: dict[str, Json] = {}
        for name, formula in self._fields.items():
            try:
                fields[name] = formula.value(event, tick.scope)
            except EvaluationError as error:
                fields[name] = None
                if not isinstance(error, IsNull):
                    tick.skip(event, "unusable_field", f"the field {name} is null: {error}")
        return fields


class SetStep(SelectStep):
    def take(self, event: Event, tick: Tick) -> None:
        tick.forward_with(event, added(event.data, self._fields_of(event, tick)))
