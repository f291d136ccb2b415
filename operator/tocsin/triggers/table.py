"""Every trigger type. A connector is one file and one row here."""

from collections.abc import Iterator

from pydantic import Field

from tocsin.core.spec import Fault, Spec, Unsupported
from tocsin.triggers.base import Action
from tocsin.triggers.http import HttpTrigger
from tocsin.triggers.log import LogTrigger


class Actions(Spec):
    """Exactly one of these is set."""

    http: HttpTrigger | None = Field(None, description="Send an HTTP request.")
    log: LogTrigger | None = Field(None, description="Log the events.")

    azure_event_hubs: Unsupported = Field(None, description="Not supported yet.")
    azure_service_bus: Unsupported = Field(None, description="Not supported yet.")
    pulsar: Unsupported = Field(None, description="Not supported yet.")

    @property
    def kind(self) -> str:
        """The type's name, as in a manifest."""
        return next(iter(self._given()))

    @property
    def action(self) -> Action:
        return next(iter(self._given().values()))

    def faults(self) -> Iterator[Fault]:
        given = self._given()
        if not given:
            yield Fault((), "say what to do: give one trigger type, such as http, k8s or log")
        elif len(given) > 1:
            yield Fault((), f"a trigger has one type, but this has {' and '.join(given)}: make a trigger for each")

    def _given(self) -> dict[str, Action]:
        blocks = {field.alias or name: getattr(self, name) for name, field in Actions.model_fields.items()}
        return {kind: block for kind, block in blocks.items() if block is not None}
