"""The `sqs` source: long polls of an Amazon SQS queue."""

import asyncio
import base64
from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

from pydantic import Field

from tocsin.clients.aws import AwsCredentials, load_aws, open_aws
from tocsin.clients.broker import TIMEOUT, explained, farewell, until_one_ends
from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.core.spec import Fault, SecretRef
from tocsin.sources.base import SourceContext
from tocsin.sources.relay import Message, MessageSource, relay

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
        wait = self.wait_time_seconds or 3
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
                # The first poll does not wait: it shows at once whether we may read the queue.
                received = await _poll(client, url, 0)
                context.ready()
                while True:
                    if received:
                        await self._settle(context, client, url, received)
                    received = await _poll(client, url, wait)

    def _token(self, context: SourceContext) -> str | None:
        return context.secrets.read(self.session_token) if self.session_token else None

    async def _settle(self, context: SourceContext, client: Any, url: str, held: list[Received]) -> None:
        finished: list[Received] = []

        async def store() -> None:
            while held:
                if await relay(context, Message(partial(self._data, held[0]), held[0]["MessageId"])) or not self.dlq:
                    finished.append(held[0])
                del held[0]

        # Otherwise each lapse would count as a receipt, and a redrive policy would move good messages away.
        async def keep_hidden() -> None:
            while True:
                await asyncio.sleep(VISIBILITY / 3)
                await _in_batch(client.change_message_visibility_batch, url, finished + held, VISIBILITY)

        try:
            await until_one_ends(store(), keep_hidden())
        except BaseException:
            deleted = _in_batch(client.delete_message_batch, url, finished)
            given_back = _in_batch(client.change_message_visibility_batch, url, held, 0)
            await farewell(asyncio.gather(deleted, given_back, return_exceptions=True))
            raise
        await _in_batch(client.delete_message_batch, url, finished)

    def _data(self, received: Received) -> Json:
        attributes = {name: _attribute(value) for name, value in received.get("MessageAttributes", {}).items()}
        body = self.body(received["Body"].encode())
        return self.with_metadata(
            {"messageId": received["MessageId"], "messageAttributes": attributes or None, "body": body}
        )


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
