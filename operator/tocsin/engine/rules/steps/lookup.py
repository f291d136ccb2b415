"""`lookup` adds a row of a table to each event."""

from collections.abc import Iterable
from itertools import chain
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, JsonValue, WithJsonSchema

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Event, Json
from tocsin.core.spec import ConfigMapRef, Fault, Spec
from tocsin.engine.admission.rejection import quote
from tocsin.engine.rules.formulas import Formula, FormulaText, key_text
from tocsin.engine.rules.steps.base import StatelessStep
from tocsin.engine.rules.tables import Table
from tocsin.engine.tick import Tick, added
from tocsin.languages.gjson import MISSING

KeyText = Annotated[str, BeforeValidator(lambda value: key_text(value) or value)]
_ANY = {"x-kubernetes-preserve-unknown-fields": True}
_LONGEST_PREFIX = 256


class Lookup(Spec):
    """Adds the row that a table has for a value."""

    by: FormulaText = Field(description="CEL: the value to look up, taken as text, like a key.")
    as_: str = Field(alias="as", min_length=1, description="The field that gets the row.")
    table: Annotated[dict[KeyText, JsonValue], WithJsonSchema({"type": "object", **_ANY})] | None = Field(
        None, description="The rows, by key."
    )
    config_map: ConfigMapRef | None = Field(
        None, description="Holds the table as YAML or JSON, or as CSV if the key ends in .csv. Changes take effect."
    )
    from_: str | None = Field(
        None, alias="from", description="A keyed dependency or earlier rule: each key's newest data is its row."
    )
    match: Literal["exact", "prefix"] = Field("exact", description="With prefix, the longest matching key wins.")
    default: Annotated[JsonValue, WithJsonSchema(_ANY)] = Field(
        None, description="The row when none matches. Without it such an event is dropped."
    )

    def faults(self) -> Iterable[Fault]:
        if sum(each is not None for each in (self.table, self.config_map, self.from_)) != 1:
            yield Fault((), "give exactly one of table, configMap and from")
        if self.default is None and "default" in self.model_fields_set:
            yield Fault(("default",), "null counts as no default, as Kubernetes removes it: try {}", warning=True)


class LookupStep(StatelessStep):
    def __init__(self, spec: Lookup) -> None:
        self.spec = spec
        self._by = Formula(spec.by)
        self.formulas = [self._by]
        self._own = Table(spec.table or {})

    def take(self, event: Event, tick: Tick) -> None:
        default = self.spec.default
        try:
            key = self._by.key(event, tick.scope)
        except EvaluationError:
            if default is None:
                raise
            row = default
        else:
            row = self._find(key, tick)
            if row is MISSING:
                if default is None:
                    return tick.drop(event, "no_match", f"{self.spec.from_ or 'the table'} has no row for {quote(key)}")
                row = default
        return tick.forward_with(event, added(event.data, {self.spec.as_: row}))

    def _find(self, key: str, tick: Tick) -> Json:
        by_prefix, slot = self.spec.match == "prefix", tick.node.row_slot
        if slot is None:
            return (tick.node.table or self._own).find(key, prefix=by_prefix)
        prefixes = (key[:length] for length in range(min(len(key) - 1, _LONGEST_PREFIX), 0, -1)) if by_prefix else ()
        for candidate in chain([key], prefixes):
            if (owner := tick.store.find(candidate)) and (newest := owner.cells[slot.index]):
                return newest.data
        return MISSING
