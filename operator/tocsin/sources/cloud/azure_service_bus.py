"""The `azureServiceBus` source: a queue, or a topic's subscription."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from pydantic import Field

from tocsin.clients.azure import ServiceBus, amqp_body, load_azure, plain, traceparent_in
from tocsin.clients.broker import HEARTBEAT, TIMEOUT
from tocsin.core.event import Json
from tocsin.core.spec import Fault
from tocsin.core.times import format_time, from_datetime
from tocsin.sources.base import SourceContext, usable_id
from tocsin.sources.cloud.lending import LendingQueue
from tocsin.sources.relay import Message, MessageSource

# Under the shortest lock that a queue can have, which is 5 s.
RENEW_SECONDS = 3.0
_BATCH = 32


class AzureServiceBusSource(MessageSource, ServiceBus):
    """Messages of a Service Bus queue or subscription. Each is completed once the bus has it."""

    subscription_name: str = Field("", description="The subscription of topicName.")
    defer_delete: bool = Field(False, description="Has no effect: a message is completed once the bus has it.")

    def faults(self) -> Iterator[Fault]:
        yield from self.bus_faults()
        if self.topic_name and not (self.queue_name or self.subscription_name):
            yield Fault(("subscriptionName",), "name the topic's subscription")

    def load_client(self) -> None:
        load_azure("servicebus")

    async def listen(self, context: SourceContext) -> None:
        with self.explained():
            async with self.connected(context.secrets) as client:
                if self.queue_name:
                    receiver = client.get_queue_receiver(self.queue_name)
                else:
                    receiver = client.get_subscription_receiver(self.topic_name, self.subscription_name)
                # The client closes it.
                async with asyncio.timeout(2 * TIMEOUT):
                    await receiver.__aenter__()
                await _Queue(self, receiver).drain(context)

    def data(self, received: Any) -> Json:
        enqueued = received.enqueued_time_utc
        return self.with_metadata(
            {
                "applicationProperties": plain(received.application_properties),
                "body": self.body(amqp_body(received.raw_amqp_message)),
                "contentType": plain(received.content_type),
                "correlationID": plain(received.correlation_id),
                "enqueuedTime": format_time(from_datetime(enqueued)) if enqueued else None,
                "messageID": str(plain(received.message_id) or ""),
                "replyTo": plain(received.reply_to),
                "sequenceNumber": received.sequence_number,
                "subject": plain(received.subject),
            }
        )


class _Queue(LendingQueue[Any]):
    def __init__(self, source: AzureServiceBusSource, receiver: Any) -> None:
        self._source, self._receiver = source, receiver
        self.renew_seconds = RENEW_SECONDS

    async def receive(self, *, wait: bool) -> list[Any]:
        if not wait:
            return []  # Opening the receiver has shown that we may read.
        async with asyncio.timeout(HEARTBEAT + TIMEOUT):
            received = await self._receiver.receive_messages(_BATCH, HEARTBEAT)
            if not received:
                # An empty queue and a server that has gone silent look alike, and only a request tells them apart.
                await self._receiver.peek_messages(1, sequence_number=2**63 - 1, timeout=TIMEOUT)
        return list(received)

    def message(self, lent: Any) -> Message:
        # A sender may use one message ID for several messages, but the sequence number is the queue's own.
        event_id = usable_id(f"{plain(lent.message_id) or ''}:{lent.sequence_number}")
        return Message(partial(self._source.data, lent), event_id, traceparent_in(lent.application_properties))

    async def renew(self, messages: list[Any]) -> None:
        await _each(messages, self._receiver.renew_message_lock)

    async def remove(self, messages: list[Any]) -> None:
        await _each(messages, self._receiver.complete_message)

    async def give_back(self, messages: list[Any]) -> None:
        await _each(messages, self._receiver.abandon_message)

    async def reject(self, messages: list[Any]) -> None:
        await _each(messages, partial(self._receiver.dead_letter_message, reason="Tocsin cannot make an event of it"))


async def _each(messages: list[Any], request: Callable[[Any], Awaitable[object]]) -> None:
    """One at a time, since a receiver may not be shared between tasks."""
    from azure.servicebus.exceptions import MessageAlreadySettled, MessageLockLostError

    for message in messages:
        # A message whose lock has lapsed comes again, with the same ID.
        with suppress(MessageLockLostError, MessageAlreadySettled):
            async with asyncio.timeout(TIMEOUT):
                await request(message)
