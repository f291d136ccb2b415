"""What the sources that are sent their events over HTTP share: a listener, and their life cycle."""

import asyncio
from abc import abstractmethod
from typing import ClassVar

from pydantic import Field

from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import FieldPath, SecretRef
from tocsin.core.waiting import alongside
from tocsin.sources.base import FilteredSource, SourceContext
from tocsin.sources.http.listener import Listener
from tocsin.sources.http.request import Reception, Request


class HttpSource(FilteredSource):
    singly: ClassVar[bool] = False
    # Where the listener's fields are in the entry.
    listener_path: ClassVar[FieldPath] = ()

    @property
    @abstractmethod
    def listener(self) -> Listener: ...

    @property
    def listen_port(self) -> int:
        return self.listener.port

    def verifying_secrets(self) -> list[SecretRef | None]:
        """Those that `verify` reads. The entry is not ready without them."""
        return []

    def verify(self, request: Request, secrets: Secrets) -> None:
        """Raise Refusal unless the request is from the real sender. Called before the body is parsed."""

    @abstractmethod
    async def receive(self, request: Request, context: SourceContext) -> Reception:
        """The events that a verified request holds. Raises Refusal."""

    async def maintain(self, context: SourceContext) -> None:
        """What goes on beside the listener, for as long as it runs."""
        await asyncio.Future()

    async def run(self, context: SourceContext) -> None:
        from tocsin.sources.http.receiving import Receiver

        receiver = Receiver(self, context)
        async with context.servers.serve(self.listener.port, receiver.route):
            receiver.check_secrets()
            context.ready()
            async with alongside(*([receiver.rotating.watch()] if receiver.rotating else [])):
                await self.maintain(context)


class ServiceSource(HttpSource):
    """The hooks of one service, such as GitHub. Its listener's fields are under `webhook`."""

    listener_path: ClassVar[FieldPath] = ("webhook",)

    webhook: Listener = Field(description="Where requests are received.")

    @property
    def listener(self) -> Listener:
        return self.webhook

    def with_metadata(self, data: dict[str, Json]) -> dict[str, Json]:
        metadata = self.webhook.metadata | self.metadata
        return {**data, "metadata": metadata} if metadata else data
