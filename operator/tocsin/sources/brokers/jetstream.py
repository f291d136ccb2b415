"""The `jetstream` source: a durable pull consumer on a stream of the user's."""

from __future__ import annotations

import asyncio
import hashlib
import json
import re
from collections import deque
from typing import TYPE_CHECKING

from pydantic import Field

from tocsin.clients.broker import HEARTBEAT, TIMEOUT, farewell, until_one_ends
from tocsin.clients.nats import Connection
from tocsin.core.errors import TocsinError
from tocsin.core.times import from_datetime
from tocsin.sources.base import SourceContext
from tocsin.sources.brokers.nats_base import SubjectSource
from tocsin.sources.relay import relay

if TYPE_CHECKING:
    from nats.aio.client import Client
    from nats.aio.msg import Msg
    from nats.aio.subscription import Subscription

_BATCH = 64
# Seconds until what a dead pod held is sent again. Longer than a pull lasts, so that no pull gets a message twice.
_ACK_WAIT = 2 * HEARTBEAT
_PULL = json.dumps({"batch": _BATCH, "expires": HEARTBEAT * 10**9}).encode()
_PULL_EXPIRED = "408"


def consumer_name(context: SourceContext) -> str:
    """The same for a resource that is deleted and made again, which so carries on and leaves no orphan."""
    path = f"{context.identity.namespace}/{context.identity.name}/{context.event_name}"
    return f"tocsin-{re.sub(r'[^-A-Za-z0-9]', '_', path)[:100]}-{hashlib.sha256(path.encode()).hexdigest()[:8]}"


async def _give_back(connection: Connection, inbox: Subscription, held: deque[Msg], stream: str, consumer: str) -> None:
    """So that the next run gets these at once, and before any later message."""
    await inbox.unsubscribe()
    # Asking makes the server forget our last pull, to which it would otherwise send the first of them again.
    await connection.client.jsm().consumer_info(stream, consumer)
    for received in list(held):
        if received.reply:
            await received.nak()
    await connection.confirm()


class JetStreamSource(SubjectSource):
    """Messages of a JetStream stream, from the source's first start on. None is missed while it is away."""

    stream: str = Field(pattern=r"^[^\s.*>/\\]+$", description="The stream's name. It must exist.")

    async def listen(self, context: SourceContext) -> None:
        held: deque[Msg] = deque()
        arrivals = asyncio.Semaphore(0)

        async def receive(received: Msg) -> None:
            held.append(received)
            arrivals.release()

        with self.explained():
            async with self.connected(context.secrets) as connection:
                client = connection.client
                # The client's own fetch takes a message with a header named Status for one of the server's notices.
                inbox = await client.subscribe(client.new_inbox(), cb=receive, pending_bytes_limit=0)
                try:
                    await until_one_ends(connection.watch(), self._pull(context, client, inbox.subject, held, arrivals))
                finally:
                    await farewell(_give_back(connection, inbox, held, self.stream, consumer_name(context)))

    async def _pull(
        self, context: SourceContext, client: Client, inbox: str, held: deque[Msg], arrivals: asyncio.Semaphore
    ) -> None:
        consumer = consumer_name(context)
        await self._ensure_consumer(client, consumer)
        context.ready()
        while True:
            await client.publish(f"$JS.API.CONSUMER.MSG.NEXT.{self.stream}.{consumer}", _PULL, inbox)
            for _ in range(_BATCH):
                async with asyncio.timeout(HEARTBEAT + TIMEOUT):
                    await arrivals.acquire()
                if not held[0].reply:
                    notice = held.popleft().headers or {}
                    if notice.get("Status") != _PULL_EXPIRED:
                        raise TocsinError(f"consumer {consumer}: {notice.get('Description', 'gone').lower()}")
                    break
                # With its time, since a stream that is made again counts from 1 again.
                stored = held[0].metadata
                event_id = f"{self.stream}:{stored.sequence.stream}:{from_datetime(stored.timestamp)}"
                await relay(context, self.message(held[0], event_id))
                await held.popleft().ack()

    async def _ensure_consumer(self, client: Client, consumer: str) -> None:
        from nats.js.api import ConsumerConfig, DeliverPolicy, RetentionPolicy
        from nats.js.errors import NotFoundError

        manager = client.jsm(timeout=TIMEOUT)
        try:
            stream = await manager.stream_info(self.stream)
        except NotFoundError:
            raise TocsinError(f"there is no stream named {self.stream}") from None
        try:
            config = (await manager.consumer_info(self.stream, consumer)).config
        except NotFoundError:
            # A work queue takes only consumers that start at its beginning.
            is_queue = stream.config.retention == RetentionPolicy.WORK_QUEUE
            policy = DeliverPolicy.ALL if is_queue else DeliverPolicy.NEW
            config = ConsumerConfig(durable_name=consumer, deliver_policy=policy, ack_wait=_ACK_WAIT)
        if config.filter_subject != self.subject:
            await manager.add_consumer(self.stream, config.evolve(filter_subject=self.subject))
