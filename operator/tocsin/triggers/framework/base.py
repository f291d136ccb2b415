"""What every trigger type is, and what it is given for one attempt."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import structlog
from msgspec import Struct
from pydantic import Field

from tocsin.core.errors import NO_RESULT, REPLY_BYTES, ActionFailed, ActionResult
from tocsin.core.event import Firing, Json
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, Spec, references
from tocsin.languages.parameters import Parameter, Payload
from tocsin.net.replies import read_body
from tocsin.net.tls import TlsConfig
from tocsin.triggers.framework.policy import Policy, is_success
from tocsin.triggers.framework.pool import Client, ClientPool, Loan, Opener

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient, Reply

ATTEMPT_SECONDS = 60

log = structlog.get_logger()

# What parameters write for each of some firings: by the attribute, and the key if that is a map.
Columns = dict[tuple[str, str | None], list[str]]
Abort = Callable[[], None]


@dataclass(frozen=True, slots=True)
class TriggerContext:
    """What the Sensor lends to one trigger."""

    identity: Identity
    secrets: Secrets
    # False under `atLeastOnce: false`, when nothing that may have arrived is sent again.
    may_repeat: bool = True
    # Hears what a receiver warns of while it accepts an action, each time that it does.
    warn: Callable[[str], None] = lambda message: log.warning("an action drew a warning", warning=message)

    def http(self, tls: TlsConfig | None = None) -> HttpClient:
        from tocsin.net.client import HttpClient

        if tls is None:
            return HttpClient(may_repeat=self.may_repeat)
        anonymous = tls.model_copy(update={"client_cert_secret": None})
        return HttpClient(tls.context(self.secrets), anonymous.context(self.secrets), may_repeat=self.may_repeat)


class Attempt(Struct):
    """One try at one firing."""

    firing: Firing
    # None if the trigger has neither payload nor payloadFrom.
    payload: Payload | None
    policy: Policy | None
    context: TriggerContext
    pool: ClientPool
    # The most that is wanted of a reply. With 0 there is no need to build a result.
    result_bytes: int = 0
    # Set this if the sender is broken, to have the next attempt open another.
    sender_broke: bool = False
    # What came of `Action.begin`, if that sent anything.
    answer: Any = None

    @property
    def secrets(self) -> Secrets:
        return self.context.secrets

    @property
    def reply_bytes(self) -> int:
        """How much of a reply's body to wait for: enough for the result, and for a failure's cause."""
        return self.result_bytes and max(self.result_bytes, REPLY_BYTES)

    @property
    def body(self) -> bytes:
        return self.payload.body if self.payload else b""

    @property
    def traceparent(self) -> str:
        return self.firing.traceparent

    def client(self, settings: tuple[Hashable | Spec, ...], opener: Opener[Client]) -> Loan[Client]:
        """A client besides the sender, such as a schema registry's, kept for later attempts with the same settings.

        A model among them counts with the present values of its Secrets, so a rotation opens a new one.
        """
        key = tuple(self._fingerprint(part) if isinstance(part, Spec) else part for part in settings)
        return self.pool.lend(key, opener)

    def http(self, tls: TlsConfig | None = None) -> Loan[HttpClient]:
        return self.client(("http", tls), lambda: self.context.http(tls))

    def allows(self, status: int) -> bool:
        return is_success(status, self.policy)

    def body_result(self, body: bytes, *, cut: bool = False) -> ActionResult:
        """The result `{body}`."""
        if cut or len(body) > self.result_bytes:
            return ActionResult({}, truncated=True)
        return ActionResult({"body": read_body(body)})

    def _fingerprint(self, spec: Spec) -> Hashable:
        return spec.model_dump_json(), *(self.secrets.read(ref) for _, ref in references(spec))


class Action(Spec):
    """The block of one trigger type: its fields, how it opens a sender, and how it sends one firing with that."""

    needs_kubernetes: ClassVar[bool] = False
    # Whether what `send` returns is the data of an event, for the runtime to publish.
    gives_event: ClassVar[bool] = False
    # Whether it has `begin` and `success_of`, so that an attempt may need no task.
    begins_at_once: ClassVar[bool] = False
    # The attributes whose Columns `begin_all` takes.
    column_fields: ClassVar[tuple[str, ...]] = ()
    # The part of `policy` that applies to it: "status", "k8s" or "".
    policy_kind: ClassVar[str] = ""
    # Destinations, within the block, of URLs. An event's text that is written into one is escaped.
    url_fields: ClassVar[tuple[str, ...]] = ()
    # Fields that are code, into which no parameter may write an event's text.
    fixed_fields: ClassVar[tuple[str, ...]] = ()
    # The attributes that `open_sender` reads. If a parameter changes one, or a Secret in one is rotated, another opens.
    sender_fields: ClassVar[tuple[str, ...]] = ()

    def open_sender(self, context: TriggerContext) -> AbstractAsyncContextManager[Any]:
        """Entering connects, at the first firing, and leaving closes. What it gives is shared by all attempts."""
        return nullcontext()

    def is_connected(self, sender: Any) -> bool:
        """False if the sender is known to have ended while it lay idle, which is no failure of the next firing."""
        return True

    @abstractmethod
    async def send(self, sender: Any, attempt: Attempt) -> ActionResult | None:
        """Act once; `self` has its parameters applied. Return on success. A TocsinError's message is shown to users."""

    def begin(self, sender: Any, attempt: Attempt, answered: Callable[[Attempt, Any], None]) -> Abort | None:
        """Start an attempt, if that needs no wait, and return what aborts it. `answered` is later given its answer."""
        return None

    @property
    def begins_alike(self) -> bool:
        """Whether `begin_all` is worth trying."""
        return True

    def begin_all(
        self, sender: Any, attempts: Sequence[Attempt], columns: Columns, answered: Callable[[Attempt, Any], None]
    ) -> list[Abort] | None:
        """`begin` for as many of the first as need no wait. `self` is as in the manifest, and `columns` are unchecked.

        With None, or an error, nothing has been sent: they differ too much, or one has a fault.
        """
        return []

    def success_of(self, attempt: Attempt) -> ActionResult | None:
        """The result, if `attempt.answer` is plainly a success. Otherwise `send` goes on from that answer."""
        return None

    def load_client(self) -> None:
        """Import the client library, so that a missing extra is reported at the start."""

    def seconds_allowed(self, policy: Policy | None) -> float:
        """The deadline of one attempt."""
        return ATTEMPT_SECONDS

    def unready(self) -> Iterator[Fault]:
        """What is wrong, unless a parameter mends it: until then a field may be empty or a placeholder."""
        return iter(())

    def has_sound_text(self) -> bool:
        """True spares a valid block `faults` and `unready` after parameters have written nothing but text into it."""
        return False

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


def refusal(receiver: str, reply: Reply, result: ActionResult = NO_RESULT) -> ActionFailed:
    message = f"{receiver} answered HTTP {reply.status}"
    return ActionFailed(message, retry_after=reply.retry_after, status=reply.status, reply=reply.body, result=result)
