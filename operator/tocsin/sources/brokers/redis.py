"""The `redis` source: Pub/Sub channels."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated

from pydantic import Field

from tocsin.clients.broker import HEARTBEAT, TIMEOUT
from tocsin.clients.redis import RedisServer, load_redis
from tocsin.core.event import Json
from tocsin.core.spec import Fault
from tocsin.sources.base import SourceContext
from tocsin.sources.relay import Backlog, Message, MessageSource


class RedisSource(MessageSource, RedisServer):
    """Messages on Redis channels. The server keeps none, so those sent while the source is away are lost."""

    channels: list[Annotated[str, Field(min_length=1)]] = Field(min_length=1, description="Exact names; no patterns.")
    namespace: str = Field("", description="Has no effect: the password's Secret is in the EventSource's namespace.")

    def faults(self) -> Iterator[Fault]:
        if self.namespace:
            yield Fault(("namespace",), "has no effect: Secrets come from the EventSource's namespace", warning=True)

    def load_client(self) -> None:
        load_redis()

    async def listen(self, context: SourceContext) -> None:
        backlog = Backlog(context)
        await backlog.fill_from(self._receive(context, backlog))

    async def _receive(self, context: SourceContext, backlog: Backlog) -> None:
        async with self.connected(context.secrets) as client:
            subscription = client.pubsub()
            await subscription.subscribe(*self.channels)
            while True:
                if (reply := await subscription.get_message(timeout=HEARTBEAT)) is None:
                    await subscription.ping()
                    if (reply := await subscription.get_message(timeout=TIMEOUT)) is None:
                        raise TimeoutError
                if reply["type"] == "message":
                    backlog.add(Message(partial(self._data, reply["channel"], reply["data"])), len(reply["data"]))
                elif reply["type"] == "subscribe" and reply["data"] == len(set(self.channels)):
                    context.ready()

    def _data(self, channel: bytes, raw: bytes) -> Json:
        body = self.body(raw) if self.json_body else raw.decode(errors="replace")
        return self.with_metadata({"channel": channel.decode(), "pattern": "", "body": body})
