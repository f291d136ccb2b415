"""The `nats` source: a core NATS subscription."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from tocsin.sources.base import SourceContext
from tocsin.sources.brokers.nats_base import SubjectSource
from tocsin.sources.relay import Backlog

if TYPE_CHECKING:
    from nats.aio.msg import Msg


class NatsSource(SubjectSource):
    """Messages on a NATS subject. The server keeps none, so those sent while the source is away are lost."""

    queue: str = Field("", pattern=r"^\S*$", description="A queue group, whose members share the messages.")

    async def listen(self, context: SourceContext) -> None:
        backlog = Backlog(context)
        await backlog.fill_from(self._receive(context, backlog))

    async def _receive(self, context: SourceContext, backlog: Backlog) -> None:
        async def receive(received: Msg) -> None:
            headers = sum(len(name) + len(value) for name, value in (received.headers or {}).items())
            backlog.add(self.message(received), len(received.data) + headers)

        with self.explained():
            async with self.connected(context.secrets) as connection:
                await connection.client.subscribe(self.subject, self.queue, receive)
                await connection.confirm()
                context.ready()
                await connection.watch()
