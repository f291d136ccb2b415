"""The `custom` trigger: a gRPC server that speaks Argo Events' `triggers.Trigger` service."""

import asyncio
from collections.abc import Iterator
from functools import partial
from typing import Any

import msgspec
import yaml
from pydantic import Field

from tocsin.clients.grpc import GrpcError, grpc_errors, load_grpc, message_type, open_channel
from tocsin.core.errors import ActionFailed, ActionResult
from tocsin.core.event import Firing
from tocsin.core.spec import Fault, SecretRef
from tocsin.languages.parameters import Parameter, apply_parameters
from tocsin.languages.scripts.suspension import suspendable
from tocsin.triggers.framework.base import Attempt, PayloadAction, TriggerContext


class CustomTrigger(PayloadAction):
    """Calls FetchResource, Execute and ApplyPolicy on a server of your own."""

    needs_payload = False
    sender_fields = ("server_url", "secure", "cert_secret", "server_name_override")

    server_url: str = Field(min_length=1, alias="serverURL", description="The server's HOST:PORT.")
    spec: dict[str, str] = Field(description="Sent to FetchResource, as YAML.")
    parameters: list[Parameter] = Field([], description="Values from the events, written into the fetched resource.")
    secure: bool = Field(False, description="Use TLS.")
    cert_secret: SecretRef | None = Field(None, description="The CA to trust, in place of the system's.")
    server_name_override: str = Field("", description="The name to expect in the server's certificate.")

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.cert_secret and not self.secure:
            yield Fault(
                ("certSecret",), "has no effect, and the connection is plain, unless secure is true", warning=True
            )

    def load_client(self) -> None:
        load_grpc()

    def block_parameters(self) -> list[Parameter]:
        return []

    def open_sender(self, context: TriggerContext) -> Any:
        ca = context.secrets.read(self.cert_secret) if self.secure and self.cert_secret else None
        return open_channel(self.server_url, secure=self.secure, ca=ca, server_name=self.server_name_override)

    async def send(self, sender: Any, attempt: Attempt) -> ActionResult:
        try:
            return await self._converse(partial(_call, sender, attempt.firing), attempt)
        except (GrpcError, asyncio.CancelledError) as error:
            # A channel that lost its server fails every call, without trying, until its own backoff ends.
            attempt.sender_broke = not isinstance(error, GrpcError) or error.code == "UNAVAILABLE"
            raise

    async def _converse(self, call: Any, attempt: Attempt) -> ActionResult:
        # On the wire, all but two of the messages are one field of bytes.
        single, execution = message_type(content=bytes), message_type(resource=bytes, payload=bytes)
        spec = yaml.safe_dump(self.spec, allow_unicode=True).encode()
        resource = (await call("FetchResource", single(content=spec), single)).content
        if self.parameters:
            try:
                document = msgspec.json.decode(resource, type=dict)
            except msgspec.DecodeError:
                raise ActionFailed("parameters need a JSON object, and FetchResource gave something else") from None
            edited = await suspendable(apply_parameters, document, self.parameters, attempt.firing)
            resource = msgspec.json.encode(edited)
        response = await call("Execute", execution(resource=resource, payload=attempt.body), single)
        verdict = await call("ApplyPolicy", response, message_type(success=bool, message=str))
        result = attempt.body_result(response.content)
        if not verdict.success:
            message = f"the server's policy reports a failure: {verdict.message[:300] or 'no reason given'}"
            raise ActionFailed(message, reply=response.content, result=result)
        return result


async def _call(channel: Any, firing: Firing, method: str, request: Any, reply_type: Any) -> Any:
    stub = channel.unary_unary(f"/triggers.Trigger/{method}", response_deserializer=reply_type.FromString)
    with grpc_errors(method):
        return await stub(request.SerializeToString(), metadata=(("idempotency-key", firing.id),))
