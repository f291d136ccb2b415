"""The `sqs` source: long polls of an Amazon SQS queue."""

import asyncio
import base64
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

from pydantic import Field

from tocsin.clients.aws import AwsCredentials, load_aws, open_aws
from tocsin.clients.broker import TIMEOUT, explained, farewell
from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.core.spec import Fault, SecretRef
from tocsin.sources.base import SourceContext
from tocsin.sources.cloud.lending import LendingQueue
from tocsin.sources.relay import Message, MessageSource

# Seconds for which a message that we hold is hidden from other readers. It is renewed while the bus is away.
VISIBILITY = 120
_BATCH = 10

Received = dict[str, Any]


class SqsSource(MessageSource, AwsCredentials):
    """Messages of an SQS queue. Each is deleted once the bus has it, and every replica reads."""

    singly: ClassVar[bool] = False

    queue: str = Field(pattern=r"^[-\w]+(\.fifo)?$", description="The queue's name, not its URL or ARN.")
    queue_account_id: str = Field("", description="The account that owns the queue, if it is another.")
    wait_time_seconds: int = Field(3, ge=0, le=20, description="How long a poll waits for a message. 0 means 3.")
    dlq: bool = Field(False, description="Leave a bad message in the queue, for its redrive policy to move.")
    endpoint: str = Field("", pattern=r"^(https?://\S+)?$", description="A URL to use in place of Amazon's.")
    session_token: SecretRef | None = Field(None, description="The token that goes with temporary keys.")

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.session_token and not self.access_key:
            yield Fault(("sessionToken",), "needs accessKey and secretKey")

    def load_client(self) -> None:
        load_aws()

    async def listen(self, context: SourceContext) -> None:
        with explained(f"SQS queue {self.queue}"):
            async with open_aws(
                "sqs",
                self.region,
                self.keys(context.secrets),
                session_token=self._token(context),
                role_arn=self.role_arn,
                endpoint=self.endpoint,
            ) as client:
                owner = {"QueueOwnerAWSAccountId": self.queue_account_id} if self.queue_account_id else {}
                async with asyncio.timeout(2 * TIMEOUT):
                    url = (await client.get_queue_url(QueueName=self.queue, **owner))["QueueUrl"]
                await _Queue(self, client, url).drain(context)

    def _token(self, context: SourceContext) -> str | None:
        return context.secrets.read(self.session_token) if self.session_token else None

    def data(self, received: Received) -> Json:
        attributes = {name: _attribute(value) for name, value in received.get("MessageAttributes", {}).items()}
        body = self.body(received["Body"].encode())
        return self.with_metadata(
            {"messageId": received["MessageId"], "messageAttributes": attributes or None, "body": body}
        )


class _Queue(LendingQueue[Received]):
    def __init__(self, source: SqsSource, client: Any, url: str) -> None:
        self._source, self._client, self._url = source, client, url
        self.renew_seconds = VISIBILITY / 3

    async def receive(self, *, wait: bool) -> list[Received]:
        return await _poll(self._client, self._url, self._source.wait_time_seconds or 3 if wait else 0)

    def message(self, lent: Received) -> Message:
        return Message(partial(self._source.data, lent), lent["MessageId"])

    async def renew(self, messages: list[Received]) -> None:
        await _in_batch(self._client.change_message_visibility_batch, self._url, messages, VISIBILITY)

    async def give_back(self, messages: list[Received]) -> None:
        await _in_batch(self._client.change_message_visibility_batch, self._url, messages, 0)

    async def remove(self, messages: list[Received]) -> None:
        await _in_batch(self._client.delete_message_batch, self._url, messages)

    async def reject(self, messages: list[Received]) -> None:
        if not self._source.dlq:
            await self.remove(messages)


def _attribute(value: dict[str, Any]) -> Json:
    binary = value.get("BinaryValue")
    return {
        "BinaryListValues": None,
        "BinaryValue": None if binary is None else base64.b64encode(binary).decode(),
        "DataType": value["DataType"],
        "StringListValues": None,
        "StringValue": value.get("StringValue"),
    }


async def _poll(client: Any, url: str, wait: int) -> list[Received]:
    """SQS goes on with a poll whose caller has hung up, so at a stop we wait briefly and give back what it took."""
    polling = asyncio.create_task(_receive(client, url, wait))

    async def give_back() -> None:
        await _in_batch(client.change_message_visibility_batch, url, await polling, 0)

    try:
        return await asyncio.shield(polling)
    except asyncio.CancelledError:
        await farewell(give_back())
        raise
    finally:
        polling.cancel()


async def _receive(client: Any, url: str, wait: int) -> list[Received]:
    async with asyncio.timeout(wait + TIMEOUT):
        reply = await client.receive_message(
            QueueUrl=url,
            MaxNumberOfMessages=_BATCH,
            MessageAttributeNames=["All"],
            VisibilityTimeout=VISIBILITY,
            WaitTimeSeconds=wait,
        )
    return list(reply.get("Messages", ()))


async def _in_batch(call: Any, url: str, messages: list[Received], visibility: int | None = None) -> None:
    if not messages:
        return
    extra = {} if visibility is None else {"VisibilityTimeout": visibility}
    entries = [{"Id": str(index), "ReceiptHandle": one["ReceiptHandle"], **extra} for index, one in enumerate(messages)]
    async with asyncio.timeout(TIMEOUT):
        reply = await call(QueueUrl=url, Entries=entries)
    # A batch answers 200 even if every one of its entries failed.
    if failed := reply.get("Failed"):
        verb = "delete" if visibility is None else "keep hidden"
        raise TocsinError(f"AWS did not {verb} {len(failed)} of {len(entries)} messages: {failed[0]['Code']}")
