"""The `azureEventsHub` source: every partition of an event hub, with its place kept on the bus."""

import asyncio
from collections.abc import Iterator
from functools import partial
from typing import Any

from pydantic import Field

from tocsin.clients.azure import EventHub, amqp_body, load_azure, plain, traceparent_in
from tocsin.clients.broker import TIMEOUT, cancel_all
from tocsin.core.event import Json
from tocsin.core.spec import Fault
from tocsin.core.times import from_datetime
from tocsin.sources.base import SourceContext
from tocsin.sources.patience import save
from tocsin.sources.relay import Message, MessageSource, relay

# How often the hub is asked for its partitions, which also shows that it is still there.
CHECK_SECONDS = 15.0
_BATCH = 100


class AzureEventsHubSource(MessageSource, EventHub):
    """Events of an event hub, in each partition's order, from the source's first start on."""

    consumer_group: str = Field("$Default", min_length=1, description="The consumer group to read through.")

    def faults(self) -> Iterator[Fault]:
        return self.hub_faults()

    def load_client(self) -> None:
        load_azure("eventhub")

    async def listen(self, context: SourceContext) -> None:
        from azure.eventhub.aio import EventHubConsumerClient

        with self.explained():
            async with self.connected(
                EventHubConsumerClient, context.secrets, consumer_group=self.consumer_group
            ) as client:
                await _Reader(self, context, client).run()

    def data(self, event: Any) -> Json:
        return self.with_metadata(
            {
                "id": str(plain(event.message_id) or ""),
                "partitionKey": plain(event.partition_key) or "",
                "body": self.body(amqp_body(event.raw_amqp_message)),
            }
        )


class _Reader:
    def __init__(self, source: AzureEventsHubSource, context: SourceContext, client: Any) -> None:
        self._source, self._context, self._client = source, context, client
        self._hub: dict[str, Json] = {}
        # By partition, the sequence number of the last event that is dealt with.
        self._places: dict[str, int] = {}
        # The SDK hands an error to a callback, and would try again for ever.
        self._failure: asyncio.Future[Exception] = asyncio.get_running_loop().create_future()

    async def run(self) -> None:
        hub = await self._properties()
        await self._take_places(hub)
        readers: dict[str, asyncio.Task[None]] = {}
        try:
            self._context.ready()
            while not self._failure.done():
                for partition in hub["partition_ids"]:
                    readers[partition] = readers.get(partition) or asyncio.create_task(self._read(partition))
                await asyncio.wait([self._failure], timeout=CHECK_SECONDS)
                hub = hub if self._failure.done() else await self._properties()
            raise self._failure.result()
        finally:
            await cancel_all(*readers.values())

    async def _properties(self) -> Any:
        async with asyncio.timeout(2 * TIMEOUT):
            return await self._client.get_eventhub_properties()

    async def _take_places(self, hub: Any) -> None:
        """A partition with no place was added since the first start, or is in a hub that was made again: all is new."""
        self._hub = {"hub": self._source.hub_name, "created": from_datetime(hub["created_at"])}
        saved = self._context.checkpoint.load() or {}
        if saved.items() >= self._hub.items():
            self._places = dict(saved["places"])
        elif saved.get("hub") != self._source.hub_name:
            for partition in hub["partition_ids"]:
                async with asyncio.timeout(2 * TIMEOUT):
                    found = await self._client.get_partition_properties(partition)
                self._places[partition] = found["last_enqueued_sequence_number"]
        await self._save()

    async def _save(self) -> None:
        await save(self._context, {**self._hub, "places": dict(self._places)})

    async def _read(self, partition: str) -> None:
        async def fail(_: object, error: Exception) -> None:
            if not self._failure.done():
                self._failure.set_result(error)

        try:
            await self._client.receive_batch(
                partial(self._store, partition),
                partition_id=partition,
                max_batch_size=_BATCH,
                prefetch=_BATCH,
                # A number is a sequence number, and the text "-1" the beginning.
                starting_position={partition: place if (place := self._places.get(partition, -1)) >= 0 else "-1"},
                on_error=fail,
            )
        except Exception as error:
            await fail(None, error)

    async def _store(self, partition: str, _: object, events: list[Any]) -> None:
        for event in events:
            number = event.sequence_number
            if (lost := number - 1 - self._places.get(partition, -1)) > 0:
                self._context.dropped("gap", f"events of partition {partition} expired before they were read", lost)
                self._places[partition] = number - 1
            event_id = f"{self._source.hub_name}:{partition}:{number}:{from_datetime(event.enqueued_time)}"
            traceparent = traceparent_in(event.properties)
            await relay(self._context, Message(partial(self._source.data, event), event_id, traceparent))
            self._places[partition] = number
        await self._save()
