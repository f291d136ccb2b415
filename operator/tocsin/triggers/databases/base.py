"""What the database triggers share: a fixed statement, and an event's text only ever as a bound value."""

from collections.abc import Iterator

from pydantic import Field

from tocsin.clients.databases.rows import Rows
from tocsin.clients.databases.statements import names_in
from tocsin.core.errors import ActionFailed, ActionResult
from tocsin.core.event import Json
from tocsin.core.spec import Fault
from tocsin.triggers.framework.base import ATTEMPT_SECONDS, Attempt, PayloadAction
from tocsin.triggers.framework.policy import Policy

_FIRING = "firing"


class StatementAction(PayloadAction):
    needs_payload = False
    fixed_fields = ("statement",)

    statement: str = Field(
        min_length=1,
        description="One statement. :name is the payload's field of that name, and :firing is the firing's ID.",
    )
    timeout: int = Field(ATTEMPT_SECONDS, ge=1, le=86400, description="Seconds that one attempt may take.")

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if not self.payload_from:
            given = {item.dest.partition(".")[0] for item in self.payload or ()}
            for name in sorted(names_in(self.statement) - given - {_FIRING}):
                yield Fault(("statement",), f"nothing gives :{name} a value: add a payload item with dest: {name}")

    def seconds_allowed(self, policy: Policy | None) -> float:
        return self.timeout

    def values_of(self, attempt: Attempt) -> dict[str, Json]:
        document = attempt.payload.document if attempt.payload else {}
        fields = (document if isinstance(document, dict) else {}) | {_FIRING: attempt.firing.id}
        names = names_in(self.statement)
        if missing := names - fields.keys():
            raise ActionFailed(f"the payload has no top-level field {min(missing)} to bind as :{min(missing)}")
        return {name: fields[name] for name in names}


def result_of(rows: Rows) -> ActionResult:
    if rows.cut:
        return ActionResult({"rowCount": rows.count if rows.is_counted else None}, truncated=True)
    return ActionResult({"rows": rows.documents, "rowCount": rows.count})
