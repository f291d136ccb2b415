"""The `generic` source: a stream of events from a gRPC server that speaks Argo's generic.Eventing."""

import asyncio
from collections.abc import Iterator
from functools import partial

from pydantic import Field

from tocsin.clients.broker import explained, until_one_ends
from tocsin.clients.grpc import grpc_errors, load_grpc, message_type, open_channel
from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.core.spec import Fault, SecretRef
from tocsin.sources.base import SourceContext
from tocsin.sources.relay import Backlog, BadMessage, Message, MessageSource

# Seconds in which a server that will refuse the call has usually done so. One that takes it need say nothing.
_REFUSAL_WAIT = 0.25


class GenericSource(MessageSource):
    """Events that a gRPC server of yours streams. Nothing is acknowledged, so a broken stream can lose some."""

    url: str = Field(pattern=r"^(dns:///)?[^\s/@]+$", description="The server, as HOST:PORT.")
    config: str = Field(min_length=1, description="Text that is passed to the server as it is.")
    insecure: bool = Field(False, description="Connect without TLS.")
    cert_secret: SecretRef | None = Field(None, description="The CA to trust, in place of the system's.")
    auth_secret: SecretRef | None = Field(None, description="A bearer token for the server.")

    def faults(self) -> Iterator[Fault]:
        if self.cert_secret and self.insecure:
            yield Fault(("certSecret",), "give certSecret or insecure, not both")

    def load_client(self) -> None:
        load_grpc()

    async def listen(self, context: SourceContext) -> None:
        backlog = Backlog(context)
        await backlog.fill_from(self._receive(context, backlog))

    async def _receive(self, context: SourceContext, backlog: Backlog) -> None:
        async def announce() -> None:
            await channel.channel_ready()
            await asyncio.sleep(_REFUSAL_WAIT)
            context.ready()
            await asyncio.Event().wait()

        async def receive() -> None:
            async for reply in call:
                # Not reading makes the server wait, which loses less than dropping would.
                await backlog.put(Message(partial(self._data, reply)), len(reply))

        with explained(f"gRPC server at {self.url}"), grpc_errors("StartEventSource"):
            token = context.secrets.read(self.auth_secret).strip() if self.auth_secret else None
            ca = context.secrets.read(self.cert_secret) if self.cert_secret else None
            request = message_type(name=str, config=bytes)(name=context.event_name, config=self.config.encode())
            async with open_channel(self.url, secure=not self.insecure, ca=ca) as channel:
                start = channel.unary_stream("/generic.Eventing/StartEventSource")
                metadata = None if token is None else [("authorization", f"Bearer {token}")]
                call = start(request.SerializeToString(), metadata=metadata)
                await until_one_ends(receive(), announce())
            raise TocsinError("it ended the stream")

    def _data(self, reply: bytes) -> Json:
        from google.protobuf.message import DecodeError

        try:
            payload = message_type(name=str, payload=bytes).FromString(reply).payload
        except DecodeError:
            raise BadMessage("it is not a generic.Event") from None
        return self.with_metadata({"body": self.body(payload)})
