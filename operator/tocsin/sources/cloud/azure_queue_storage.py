"""The `azureQueueStorage` source: polls of a queue in an Azure storage account."""

import asyncio
import base64
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from pydantic import Field

from tocsin.clients.azure import azure_client, azure_explained, load_azure
from tocsin.clients.broker import TIMEOUT
from tocsin.core.event import Json
from tocsin.core.spec import Fault, SecretRef
from tocsin.core.times import format_time, from_datetime
from tocsin.sources.base import SourceContext
from tocsin.sources.cloud.lending import LendingQueue
from tocsin.sources.relay import BadMessage, Message, MessageSource

# Seconds for which a message that we hold is hidden from other readers. It is renewed while the bus is away.
VISIBILITY = 120
_BATCH = 32


class AzureQueueStorageSource(MessageSource):
    """Messages of an Azure storage queue. Each is deleted once the bus has it, and every replica reads."""

    singly: ClassVar[bool] = False

    queue_name: str = Field(pattern=r"^[-a-z0-9]+$", description="The queue's name.")
    connection_string: SecretRef | None = Field(None, description="Without it, the pod's own identity.")
    storage_account_name: str = Field("", pattern=r"^[a-z0-9]*$", description="The account, without connectionString.")
    decode_message: bool = Field(False, description="Undo base64 first, which many senders apply.")
    dlq: bool = Field(False, description="Leave a bad message in the queue, for something else to move.")
    wait_time_in_seconds: int = Field(3, ge=0, le=3600, description="The wait after an empty poll. 0 means 3.")

    def faults(self) -> Iterator[Fault]:
        if not (self.connection_string or self.storage_account_name):
            yield Fault(("connectionString",), "give it, or storageAccountName to use the pod's identity")

    def load_client(self) -> None:
        load_azure("storage.queue")

    async def listen(self, context: SourceContext) -> None:
        from azure.storage.queue.aio import QueueClient

        options: dict[str, Any] = {"retry_total": 0, "connection_timeout": TIMEOUT, "read_timeout": TIMEOUT}
        account = f"https://{self.storage_account_name}.queue.core.windows.net"
        with azure_explained(f"Azure queue {self.queue_name}"):
            async with azure_client(
                lambda text: QueueClient.from_connection_string(text, self.queue_name, **options),
                lambda identity: QueueClient(account, self.queue_name, identity, **options),
                context.secrets.read(self.connection_string) if self.connection_string else None,
            ) as client:
                await _Queue(self, client).drain(context)

    def data(self, received: Any) -> Json:
        raw = (received.content or "").encode()
        if self.decode_message:
            try:
                raw = base64.b64decode(b"".join(raw.split()), validate=True)
            except ValueError:
                raise BadMessage("it is not base64, and decodeMessage is set") from None
        inserted = format_time(from_datetime(received.inserted_on))
        return self.with_metadata({"messageID": received.id, "insertionTime": inserted, "body": self.body(raw)})


class _Queue(LendingQueue[Any]):
    def __init__(self, source: AzureQueueStorageSource, client: Any) -> None:
        self._source, self._client = source, client
        self.renew_seconds = VISIBILITY / 3
        self._was_empty = False

    async def receive(self, *, wait: bool) -> list[Any]:
        if wait and self._was_empty:
            await asyncio.sleep(self._source.wait_time_in_seconds or 3)
        pages = self._client.receive_messages(messages_per_page=_BATCH, visibility_timeout=VISIBILITY).by_page()
        # One request only: what a second one took would be lost to us if it failed.
        page = await anext(pages, None)
        received = [message async for message in page] if page else []
        self._was_empty = not received
        return received

    def message(self, lent: Any) -> Message:
        return Message(partial(self._source.data, lent), lent.id)

    async def renew(self, messages: list[Any]) -> None:
        await _each(messages, partial(self._hide, VISIBILITY))

    async def give_back(self, messages: list[Any]) -> None:
        await _each(messages, partial(self._hide, 0))

    async def remove(self, messages: list[Any]) -> None:
        await _each(messages, self._client.delete_message)

    async def reject(self, messages: list[Any]) -> None:
        if not self._source.dlq:
            await self.remove(messages)

    async def _hide(self, seconds: int, message: Any) -> None:
        # By its ID, or the SDK would write its content back.
        updated = await self._client.update_message(message.id, message.pop_receipt, visibility_timeout=seconds)
        message.pop_receipt = updated.pop_receipt


async def _each(messages: list[Any], request: Any) -> None:
    from azure.core.exceptions import ResourceNotFoundError

    async def one(message: Any) -> None:
        # It has expired, or another reader has had it since.
        with suppress(ResourceNotFoundError):
            await request(message)

    for outcome in await asyncio.gather(*map(one, messages), return_exceptions=True):
        if outcome:
            raise outcome
