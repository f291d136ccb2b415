"""The `jetstream` source: a durable pull consumer on a stream of the user's."""

from __future__ import annotations

import asyncio
import hashlib
import json
import re
from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic import Field

from tocsin.clients.broker import HEARTBEAT, TIMEOUT, farewell, until_one_ends
from tocsin.clients.nats import Connection
from tocsin.core.errors import TocsinError
from tocsin.core.times import from_datetime
from tocsin.sources.base import SourceContext, UnsavedCheckpoint
from tocsin.sources.brokers.jetstream_place import Place
from tocsin.sources.brokers.nats_base import SubjectSource
from tocsin.sources.relay import relay

if TYPE_CHECKING:
    from nats.aio.client import Client
    from nats.aio.msg import Msg
    from nats.aio.subscription import Subscription
    from nats.js import JetStreamManager
    from nats.js.api import StreamInfo

_BATCH = 64
# Seconds until what a dead pod held is sent again. Longer than a pull lasts, so that no pull gets a message twice.
_ACK_WAIT = 2 * HEARTBEAT
_PULL = json.dumps({"batch": _BATCH, "expires": HEARTBEAT * 10**9}).encode()
_PULL_EXPIRED = "408"


def consumer_name(context: SourceContext) -> str:
    """The same for a resource that is deleted and made again, which so carries on and leaves no orphan."""
    path = f"{context.identity.home.path}/{context.event_name}"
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
    spread: bool = Field(
        False,
        description="Every replica reads. Messages then keep no order, and gaps in the stream are not counted.",
    )

    @property
    def runs_singly(self) -> bool:
        return not self.spread

    async def listen(self, context: SourceContext) -> None:
        if self.spread:
            context = replace(context, checkpoint=UnsavedCheckpoint())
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
        consumer, manager = consumer_name(context), client.jsm(timeout=TIMEOUT)
        place = await self._ensure_consumer(context, manager, consumer)
        await place.save()
        context.ready()
        try:
            while True:
                await client.publish(f"$JS.API.CONSUMER.MSG.NEXT.{self.stream}.{consumer}", _PULL, inbox)
                await self._take_batch(context, manager, place, held, arrivals)
        finally:
            await farewell(place.save(stopped=True))

    async def _take_batch(
        self,
        context: SourceContext,
        manager: JetStreamManager,
        place: Place,
        held: deque[Msg],
        arrivals: asyncio.Semaphore,
    ) -> None:
        consumer, checked = consumer_name(context), False
        for _ in range(_BATCH):
            async with asyncio.timeout(HEARTBEAT + TIMEOUT):
                await arrivals.acquire()
            if not held[0].reply:
                notice = held.popleft().headers or {}
                if notice.get("Status") != _PULL_EXPIRED:
                    raise TocsinError(f"consumer {consumer}: {notice.get('Description', 'gone').lower()}")
                stream = await self._stream_info(manager)
                place.catch_up(stream, await manager.consumer_info(self.stream, consumer))
                break
            stored = held[0].metadata
            if place.skips_to(held[0]) and not checked:
                place.check(await self._stream_info(manager), before=stored.sequence.stream)
                checked = True
            # With its time, since a stream that is made again counts from 1 again.
            event_id = f"{self.stream}:{stored.sequence.stream}:{from_datetime(stored.timestamp)}"
            await relay(context, self.message(held[0], event_id))
            place.reach(held[0])
            await held.popleft().ack()
        await place.save()

    async def _stream_info(self, manager: JetStreamManager) -> StreamInfo:
        from nats.js.errors import NotFoundError

        try:
            return await manager.stream_info(self.stream)
        except NotFoundError:
            raise TocsinError(f"there is no stream named {self.stream}") from None

    async def _ensure_consumer(self, context: SourceContext, manager: JetStreamManager, name: str) -> Place:
        from nats.js.api import ConsumerConfig, DeliverPolicy, RetentionPolicy
        from nats.js.errors import NotFoundError

        stream = await self._stream_info(manager)
        place = Place(context, stream, self.subject, reads_alone=not self.spread)
        try:
            consumer = await manager.consumer_info(self.stream, name)
        except NotFoundError:
            config = ConsumerConfig(durable_name=name, filter_subject=self.subject, ack_wait=_ACK_WAIT)
            # A work queue takes only consumers that start at its beginning.
            if stream.config.retention == RetentionPolicy.WORK_QUEUE or place.stream_is_new:
                config.deliver_policy = DeliverPolicy.ALL
            elif place.is_known:
                config.deliver_policy, config.opt_start_seq = DeliverPolicy.BY_START_SEQUENCE, place.sequence + 1
            else:
                config.deliver_policy = DeliverPolicy.NEW
            consumer = await manager.add_consumer(self.stream, config)
        if consumer.config.filter_subject != self.subject:
            await manager.add_consumer(self.stream, consumer.config.evolve(filter_subject=self.subject))
        place.start_with(consumer)
        place.check(stream)
        return place
