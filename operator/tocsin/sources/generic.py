"""The `generic` source: a stream of events from a gRPC server that speaks Argo's generic.Eventing."""

import asyncio
from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import Field

from tocsin.clients.broker import explained, until_one_ends
from tocsin.clients.tls import TlsConfig
from tocsin.core.errors import TocsinError, needs_extra
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef
from tocsin.sources.base import SourceContext
from tocsin.sources.relay import Backlog, BadMessage, Message, MessageSource

_OPTIONS = (
    # Larger than any bus takes, so that an event that is too large is counted and does not end the stream.
    ("grpc.max_receive_message_length", 16 * 2**20),
    # By default a server hangs up on a client that pings more often than every five minutes.
    ("grpc.keepalive_time_ms", 310_000),
    ("grpc.http2.max_pings_without_data", 0),
    # A shared pool would make a new channel sit out the last one's backoff.
    ("grpc.use_local_subchannel_pool", 1),
)
# Seconds in which a server that will refuse the call has usually done so. One that takes it need say nothing.
_REFUSAL_WAIT = 0.25


def _cause(error: Exception) -> str | None:
    import grpc

    if not isinstance(error, grpc.aio.AioRpcError):
        return None
    # The details are the server's own words, which might repeat the token, unless it was never reached.
    details = error.details() or ""
    if "failed to connect to all addresses" in details:
        return f"cannot connect ({details.rpartition(': ')[2].lower()})"
    return f"the call ended with {error.code().name}"


class GenericSource(MessageSource):
    """Events that a gRPC server of yours streams. Nothing is acknowledged, so a broken stream can lose some."""

    url: str = Field(pattern=r"^(dns:///)?[^\s/@]+$", description="The server, as HOST:PORT.")
    config: str = Field(min_length=1, description="Text that is passed to the server as it is.")
    insecure: bool = Field(False, description="Connect without TLS.")
    tls: TlsConfig | None = Field(None, description="A private CA or a client certificate.")
    auth_secret: SecretRef | None = Field(None, description="A bearer token for the server.")

    def faults(self) -> Iterator[Fault]:
        if self.tls and self.insecure:
            yield Fault(("tls",), "give tls or insecure, not both")
        if self.tls and self.tls.insecure_skip_verify:
            yield Fault(("tls", "insecureSkipVerify"), "gRPC always verifies the server: give caCertSecret")

    def load_client(self) -> None:
        with needs_extra("grpc"):
            import google.protobuf.any_pb2  # noqa: F401
            import grpc  # noqa: F401

    async def run(self, context: SourceContext) -> None:
        backlog = Backlog(context)
        await backlog.fill_from(self._listen(context, backlog))

    async def _listen(self, context: SourceContext, backlog: Backlog) -> None:
        # The request and the reply are each {1: string, 2: bytes}, which on the wire is protobuf's own Any.
        from google.protobuf.any_pb2 import Any as Pair

        async def announce() -> None:
            await channel.channel_ready()
            await asyncio.sleep(_REFUSAL_WAIT)
            context.ready()
            await asyncio.Event().wait()

        async def receive() -> None:
            async for reply in call:
                # Not reading makes the server wait, which loses less than dropping would.
                await backlog.put(Message(partial(self._data, reply)), len(reply))

        with explained(f"gRPC server at {self.url}", _cause):
            token = self.auth_secret and context.secrets.read(self.auth_secret).strip()
            request = Pair(type_url=context.event_name, value=self.config.encode()).SerializeToString()
            async with self._channel(context.secrets) as channel:
                start = channel.unary_stream("/generic.Eventing/StartEventSource")
                call = start(request, metadata=[("authorization", f"Bearer {token}")] if token else None)
                await until_one_ends(receive(), announce())
            raise TocsinError("it ended the stream")

    def _channel(self, secrets: Secrets) -> Any:
        import grpc

        # Spelled out, so that a host's name is never taken for one of gRPC's other schemes, such as unix:.
        target = f"dns:///{self.url.removeprefix('dns:///')}"
        if self.insecure:
            return grpc.aio.insecure_channel(target, _OPTIONS)
        refs = (self.tls.ca_cert_secret, self.tls.client_key_secret, self.tls.client_cert_secret) if self.tls else ()
        pems = [ref and secrets.read(ref).encode() for ref in refs]
        return grpc.aio.secure_channel(target, grpc.ssl_channel_credentials(*pems), _OPTIONS)

    def _data(self, reply: bytes) -> Json:
        from google.protobuf.any_pb2 import Any as Pair
        from google.protobuf.message import DecodeError

        try:
            payload = Pair.FromString(reply).value
        except DecodeError:
            raise BadMessage("it is not a generic.Event") from None
        return self.with_metadata({"body": self.body(payload)})
