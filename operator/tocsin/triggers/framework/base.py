"""What every trigger type is, and what it is given for one attempt."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from tocsin.core.errors import ActionFailed
from tocsin.core.event import Firing, Json
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, Spec, references
from tocsin.languages.parameters import Parameter, Payload
from tocsin.net.tls import TlsConfig
from tocsin.triggers.framework.policy import Policy
from tocsin.triggers.framework.pool import Client, ClientPool, Lease, Opener

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient

ATTEMPT_SECONDS = 60


@dataclass(frozen=True, slots=True)
class TriggerContext:
    identity: Identity
    secrets: Secrets


@dataclass(slots=True)
class Attempt:
    """One try at one firing."""

    firing: Firing
    # None if the trigger has neither payload nor payloadFrom.
    payload: Payload | None
    policy: Policy | None
    identity: Identity
    secrets: Secrets
    pool: ClientPool

    @property
    def body(self) -> bytes:
        return self.payload.body if self.payload else b""

    @property
    def traceparent(self) -> str:
        """That of the firing's newest event that has one, or ""."""
        newest, found = 0, ""
        for event in self.firing.events.values():
            if event.traceparent and (not found or event.time >= newest):
                newest, found = event.time, event.traceparent
        return found

    def client(self, settings: tuple[Hashable | Spec, ...], opener: Opener[Client]) -> Lease[Client]:
        """`async with attempt.client((self.url, self.tls), opener) as client`, where `opener()` is a context manager.

        The client is kept for later attempts with the same settings. A model among them counts with the present
        values of its Secrets, so a rotation opens a new one. Call `.discard()` on the result if the client is broken.
        """
        key = tuple(self._fingerprint(part) if isinstance(part, Spec) else part for part in settings)
        return self.pool.lease(key, opener)

    def http(self, tls: TlsConfig | None = None) -> Lease[HttpClient]:
        def opener() -> HttpClient:
            from tocsin.net.client import HttpClient

            if tls is None:
                return HttpClient()
            anonymous = tls.model_copy(update={"client_cert_secret": None})
            return HttpClient(tls.context(self.secrets), anonymous.context(self.secrets))

        if tls is None:
            return self.pool.lease("http", opener)
        refs = (tls.ca_cert_secret, tls.client_cert_secret, tls.client_key_secret)
        values = [ref and self.secrets.read(ref) for ref in refs]
        return self.pool.lease(("https", tls.insecure_skip_verify, *values), opener)

    def allows(self, status: int) -> bool:
        """Whether an HTTP status is a success: one of policy.status.allow, or else 2xx."""
        if self.policy and self.policy.status:
            return status in self.policy.status.allow
        return 200 <= status < 300

    def _fingerprint(self, spec: Spec) -> Hashable:
        return spec.model_dump_json(), *(self.secrets.read(ref) for _, ref in references(spec))


class Action(Spec):
    """The block of one trigger type: its fields and its behaviour."""

    needs_kubernetes: ClassVar[bool] = False
    # The part of `policy` that applies to it: "status", "k8s" or "".
    policy_kind: ClassVar[str] = ""
    # Destinations, within the block, of URLs. An event's text that is appended to one is escaped.
    url_fields: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    async def perform(self, attempt: Attempt) -> None:
        """Act once; `self` has its parameters applied. Return on success. A TocsinError's message is shown to users."""

    def load_client(self) -> None:
        """Import the client library, so that a missing extra is reported at the start."""

    def seconds_allowed(self, policy: Policy | None) -> float:
        """The deadline of one attempt."""
        return ATTEMPT_SECONDS

    def unready(self) -> Iterator[Fault]:
        """What is wrong, unless a parameter mends it: until then a field may be empty or a placeholder."""
        return iter(())

    def block_parameters(self) -> list[Parameter]:
        """The parameters that edit this block."""
        return []

    def preview_resource(self, firing: Firing, secrets: Secrets) -> Json:
        """The Kubernetes object that it would send, if that is known with no I/O."""
        return None


class EditableAction(Action):
    """A type whose own `parameters` edit its block."""

    parameters: list[Parameter] = Field([], description="Values from the events, written into this block's fields.")

    def block_parameters(self) -> list[Parameter]:
        return self.parameters


class PayloadAction(EditableAction):
    """A type that sends a document built from the events."""

    needs_payload: ClassVar[bool] = True
    # Whether an item with an empty dest may stand for the whole body.
    takes_bare_body: ClassVar[bool] = False

    payload: list[Parameter] | None = Field(None, description="The items of the JSON document to send.")
    payload_from: str | None = Field(None, description="A dependency or rule whose event's data is sent whole.")

    def faults(self) -> Iterator[Fault]:
        if self.payload and self.payload_from:
            yield Fault(("payloadFrom",), "give payload or payloadFrom, not both")
        elif self.needs_payload and self.payload is None and not self.payload_from:
            yield Fault(("payload",), "say what to send: give payload or payloadFrom")
        for index, item in enumerate(self.payload or ()):
            if not item.dest and not self.takes_bare_body:
                yield Fault(("payload", index, "dest"), "must not be empty: to send an event whole, use payloadFrom")


def refusal(receiver: str, status: int, retry_after: float = 0) -> ActionFailed:
    return ActionFailed(f"{receiver} answered HTTP {status}", retry_after=retry_after)
