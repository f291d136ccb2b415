"""The sns source: an HTTP subscription to an Amazon SNS topic."""

import asyncio
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from pydantic import Field

from tocsin.clients.aws import AwsCredentials, load_aws, open_aws
from tocsin.clients.broker import TIMEOUT
from tocsin.core.errors import TocsinError, describe
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault
from tocsin.sources.base import SourceContext
from tocsin.sources.http.base import ServiceSource
from tocsin.sources.http.request import Incoming, Reception, Refusal, Request
from tocsin.sources.http.services.hooks import public_url_faults
from tocsin.sources.http.services.registration import keep_registered
from tocsin.sources.http.services.sns_signatures import require_signature

# How long SNS gets to send its request for confirmation, which any replica may receive.
CONFIRM_SECONDS = 15.0
_TYPES = ("Notification", "SubscriptionConfirmation", "UnsubscribeConfirmation")


class SnsSource(ServiceSource, AwsCredentials):
    """Receives an SNS topic's messages, and checks their signatures. With webhook.url, it subscribes too."""

    topic_arn: str = Field(pattern=r"^\S.*$", description="The topic. Messages of any other are refused.")
    validate_signature: bool = Field(True, description="Turn off only for an imitation of SNS, which cannot sign.")
    endpoint: str = Field("", pattern=r"^(https?://\S+)?$", description="A URL to use in place of Amazon's.")

    def faults(self) -> Iterator[Fault]:
        yield from AwsCredentials.faults(self)
        if self.webhook.url:
            yield from public_url_faults(self.webhook)
        if not self.validate_signature:
            yield Fault(("validateSignature",), "is off, so anyone who reaches the port can forge events", warning=True)

    def load_client(self) -> None:
        load_aws()

    async def receive(self, request: Request, context: SourceContext) -> Reception:
        if request.header("X-Amz-Sns-Rawdelivery").lower() == "true":
            raise Refusal(400, "malformed", "a raw delivery has no signature: turn RawMessageDelivery off")
        message = request.json_object()
        if message.get("Type") not in _TYPES:
            raise Refusal(400, "malformed", "the body is not a message of SNS")
        # Anyone can have SNS sign a message of a topic of their own.
        if message.get("TopicArn") != self.topic_arn:
            raise Refusal(401, "unauthorized", "the message is not from topicArn")
        if self.validate_signature:
            await require_signature(message)
        if message["Type"] == "SubscriptionConfirmation":
            await self._confirm(context.secrets, str(message.get("Token")))
        if message["Type"] != "Notification":
            return Reception([])
        data = self.with_metadata({"header": request.storable_headers(), "body": message})
        return Reception([Incoming(data, message.get("MessageId"))])

    async def _confirm(self, secrets: Secrets, token: str) -> None:
        """Through the API, so that no URL from a request is ever fetched."""
        try:
            # Every message holds a link that would otherwise let its reader unsubscribe us.
            await self._call(secrets, "confirm_subscription", Token=token, AuthenticateOnUnsubscribe="true")
        except (TocsinError, TimeoutError) as error:
            raise Refusal(
                503, "look_up_failed", "the subscription is not confirmed: try again", describe(error)
            ) from None

    async def maintain(self, context: SourceContext) -> None:
        if not self.webhook.url:
            return await super().maintain(context)
        return await keep_registered(context, "subscribe to the topic", partial(self._subscribe, context.secrets))

    async def _subscribe(self, secrets: Secrets) -> None:
        """Asking again for a subscription that exists only returns it."""
        url = self.webhook.public_url
        for wait in (0, CONFIRM_SECONDS):
            await asyncio.sleep(wait)
            reply = await self._call(secrets, "subscribe", Protocol=urlsplit(url).scheme, Endpoint=url)
            if reply["SubscriptionArn"].startswith("arn:"):
                return
        raise TocsinError("it is still not confirmed: can SNS reach webhook.url?")

    async def _call(self, secrets: Secrets, operation: str, **parameters: str) -> Any:
        async with (
            asyncio.timeout(TIMEOUT),
            open_aws("sns", self.region, self.keys(secrets), role_arn=self.role_arn, endpoint=self.endpoint) as client,
        ):
            return await getattr(client, operation)(TopicArn=self.topic_arn, **parameters)
