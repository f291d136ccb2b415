"""The fields of `alert`, and which of them go together."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BeforeValidator, Field, WithJsonSchema

from tocsin.core.spec import Fault, Spec
from tocsin.engine.rules.formulas import FormulaText, key_text
from tocsin.engine.rules.waits import (
    WaitOfSecondsText,
    WaitOrZeroText,
    WaitText,
)

ExpectedKey = Annotated[
    str,
    Field(min_length=1),
    BeforeValidator(lambda value: key_text(value) or value),
    WithJsonSchema({"x-kubernetes-preserve-unknown-fields": True}),
]


class Alert(Spec):
    """Emits the newest event with alert.state (raised, escalated, reminder or cleared), since, seconds and key."""

    when: FormulaText | None = Field(None, description="CEL: raise when it is true.")
    for_: WaitOrZeroText = Field(0, alias="for", description="How long it must stay true first.")
    clear_when: FormulaText | None = Field(None, description="CEL: clear when it is true. Default: when is false.")
    clear_for: WaitOrZeroText = Field(0, description="How long that must stay so first.")
    silent_for: WaitText | None = Field(None, description="In place of when: raise once a key is silent so long.")
    expect: list[ExpectedKey] = Field([], description="Keys that silentFor watches even before their first event.")
    escalate_after: WaitText | None = Field(None, description="Escalate once, so long after the raise, if still open.")
    repeat_every: WaitOfSecondsText | None = Field(None, description="While it is open, emit a reminder this often.")
    stale_after: WaitText | None = Field(None, description="Clear it this long after the key's last usable event.")
    mute_when: FormulaText | None = Field(None, description="CEL: while it is true of the newest event, emit no raise.")

    def faults(self) -> Iterable[Fault]:
        if bool(self.when) == bool(self.silent_for):
            yield Fault((), "give exactly one of when and silentFor")
        for name, given in (("for", self.for_), ("clearWhen", self.clear_when), ("clearFor", self.clear_for)):
            if given and self.silent_for:
                yield Fault((name,), "cannot be combined with silentFor")
        if self.mute_when and self.silent_for:
            yield Fault(("muteWhen",), "cannot be combined with silentFor: put a lookup and a where after the alert")
        if self.expect and not self.silent_for:
            yield Fault(("expect",), "needs silentFor")
        if self.expect and isinstance(self.silent_for, str):
            yield Fault(("expect",), "needs silentFor as a plain duration, since an unseen key has no data")
        silent, stale = self.silent_for, self.stale_after
        if isinstance(silent, int) and isinstance(stale, int) and stale <= silent:
            yield Fault(("staleAfter",), "must be longer than silentFor, or the alert could never be raised")
