"""The `azureEventHubs` and `azureServiceBus` triggers."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from pydantic import Field

from tocsin.clients.azure import EventHub, ServiceBus, load_azure
from tocsin.core.spec import Fault
from tocsin.triggers.framework.base import Attempt, PayloadAction, TriggerContext


class _Sender(NamedTuple):
    client: Any
    # The SDKs' senders may not be shared between tasks.
    turn: asyncio.Lock


def _labelled(message: Any, attempt: Attempt) -> Any:
    message.message_id, message.content_type = attempt.firing.id, "application/json"
    return message


def _trace(attempt: Attempt) -> dict[str | bytes, Any]:
    return {"traceparent": attempt.traceparent} if attempt.traceparent else {}


class AzureEventHubsTrigger(PayloadAction, EventHub):
    """Sends one event, and waits until the hub has it. The firing's ID is its message ID."""

    sender_fields = ("fqdn", "hub_name", "shared_access_key_name", "shared_access_key", "connection_string")

    def load_client(self) -> None:
        load_azure("eventhub")

    def unready(self) -> Iterator[Fault]:
        return self.hub_faults()

    @asynccontextmanager
    async def open_sender(self, context: TriggerContext) -> AsyncIterator[_Sender]:
        from azure.eventhub.aio import EventHubProducerClient

        with self.explained():
            async with self.connected(EventHubProducerClient, context.secrets) as client:
                yield _Sender(client, asyncio.Lock())

    async def send(self, sender: _Sender, attempt: Attempt) -> None:
        from azure.eventhub import EventData

        event = _labelled(EventData(attempt.body), attempt)
        event.properties = _trace(attempt)
        with self.explained():
            async with sender.turn:
                attempt.sender_broke = True
                await sender.client.send_event(event)
                attempt.sender_broke = False


class AzureServiceBusTrigger(PayloadAction, ServiceBus):
    """Sends one message to a queue or topic, and waits until Service Bus has it. The firing's ID is its message ID."""

    sender_fields = ("connection_string", "fully_qualified_namespace", "queue_name", "topic_name", "tls")

    subscription_name: str = Field("", description="Has no effect: a topic's message goes to all its subscriptions.")

    def load_client(self) -> None:
        load_azure("servicebus")

    def unready(self) -> Iterator[Fault]:
        return self.bus_faults()

    @asynccontextmanager
    async def open_sender(self, context: TriggerContext) -> AsyncIterator[_Sender]:
        with self.explained():
            async with self.connected(context.secrets) as client:
                if self.queue_name:
                    yield _Sender(client.get_queue_sender(self.queue_name), asyncio.Lock())
                else:
                    yield _Sender(client.get_topic_sender(self.topic_name), asyncio.Lock())

    async def send(self, sender: _Sender, attempt: Attempt) -> None:
        from azure.servicebus import ServiceBusMessage

        message = _labelled(ServiceBusMessage(attempt.body, application_properties=_trace(attempt)), attempt)
        with self.explained():
            async with sender.turn:
                attempt.sender_broke = True
                await sender.client.send_messages(message)
                attempt.sender_broke = False
