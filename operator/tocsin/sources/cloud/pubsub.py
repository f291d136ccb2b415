"""The `pubSub` source: pulls from a subscription of Google Cloud Pub/Sub."""

import asyncio
import hashlib
import json
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from pydantic import Field

from tocsin.clients.broker import TIMEOUT, explained, farewell
from tocsin.clients.grpc import open_channel
from tocsin.core.errors import TocsinError, needs_extra
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef
from tocsin.core.times import from_datetime
from tocsin.sources.base import SourceContext, go_time
from tocsin.sources.cloud.lending import LendingQueue
from tocsin.sources.relay import Message, MessageSource

# Well under the shortest deadline that a subscription can have, which is 10 s.
RENEW_SECONDS = 3.0
PULL_SECONDS = 15.0
_DEADLINE_SECONDS = 60
# A message may take 10 MB.
_BATCH = 32
_SCOPES = ["https://www.googleapis.com/auth/pubsub"]
_ONE_TRY: dict[str, Any] = {"retry": None, "timeout": TIMEOUT}


def _cause(error: Exception) -> str | None:
    from google.api_core.exceptions import GoogleAPICallError
    from google.auth.exceptions import GoogleAuthError

    if isinstance(error, GoogleAuthError):
        return "found no Google credentials that work"
    if isinstance(error, GoogleAPICallError) and error.grpc_status_code:
        return f"the call ended with {error.grpc_status_code.name}"
    return None


class PubSubSource(MessageSource):
    """Messages of a Pub/Sub subscription. Each is acknowledged once the bus has it."""

    type_on_bus: ClassVar[str] = "pubsub"

    project_id: str = Field("", alias="projectID", description="The subscription's project. Default: the credentials'.")
    topic: str = Field("", description="The topic. With it, a missing subscription is made, and a missing topic too.")
    topic_project_id: str = Field("", alias="topicProjectID", description="The topic's project, if it is another.")
    subscription_id: str = Field("", alias="subscriptionID", description="Without it, one is named after the entry.")
    credential_secret: SecretRef | None = Field(
        None, description="A service account's key. Default: the pod's identity."
    )
    delete_subscription_on_finish: bool = Field(False, description="Has no effect, and is warned of.")

    def faults(self) -> Iterator[Fault]:
        if not (self.topic or self.subscription_id):
            yield Fault(("subscriptionID",), "give subscriptionID, topic, or both")
        for field, name in (("topic", self.topic), ("subscriptionID", self.subscription_id)):
            if "/" in name:
                yield Fault((field,), "give only the last part of the name: the project has a field of its own")
        if self.delete_subscription_on_finish:
            message = "has no effect, since a rollout would lose its messages: delete it by hand when you are done"
            yield Fault(("deleteSubscriptionOnFinish",), message, warning=True)

    def load_client(self) -> None:
        with needs_extra("gcp"):
            import google.pubsub_v1  # noqa: F401
        # Google advises against it for reading. We use it only to learn whether the service answers.
        warnings.filterwarnings("ignore", "The return_immediately flag")

    async def listen(self, context: SourceContext) -> None:
        from google.pubsub_v1 import SubscriberAsyncClient
        from google.pubsub_v1.services.subscriber.transports import SubscriberGrpcAsyncIOTransport as Transport

        name = self.subscription_id or self._own_name(context)
        with explained(f"Pub/Sub subscription {name}", _cause):
            # Google's own variable for its emulator, which has no TLS and no login.
            if emulator := os.environ.get("PUBSUB_EMULATOR_HOST"):
                channel, own_project = open_channel(emulator, secure=False), None
            else:
                credentials, own_project = await asyncio.to_thread(self._credentials, context.secrets)
                channel = Transport.create_channel(
                    "pubsub.googleapis.com:443", credentials, options=[("grpc.max_receive_message_length", -1)]
                )
            try:
                if not (project := self.project_id or own_project):
                    raise TocsinError("give projectID, since the credentials name no project")
                client = SubscriberAsyncClient(transport=Transport(channel=channel))
                subscription = f"projects/{project}/subscriptions/{name}"
                if self.topic:
                    topic = f"projects/{self.topic_project_id or project}/topics/{self.topic}"
                    await _ensure_subscription(client, channel, subscription, topic)
                await _Subscription(self, client, subscription).drain(context)
            finally:
                await farewell(channel.close())

    def _own_name(self, context: SourceContext) -> str:
        """No edit changes it but one of the topic, so no edit leaves messages behind in an old subscription."""
        path = f"{context.identity.home.path}/{context.event_name}"
        digest = hashlib.sha256(f"{path}/{self.topic_project_id}/{self.topic}".encode()).hexdigest()[:8]
        return f"tocsin-{re.sub(r'[^-A-Za-z0-9]', '_', path)[:200]}-{digest}"

    def _credentials(self, secrets: Secrets) -> tuple[Any, str | None]:
        import google.auth
        from google.oauth2.service_account import Credentials

        if not self.credential_secret:
            return google.auth.default(_SCOPES)
        # Other kinds of key can name a program to run, or a URL to send a token to.
        try:
            key = json.loads(secrets.read(self.credential_secret))
            credentials = Credentials.from_service_account_info(key, scopes=_SCOPES)  # type: ignore[no-untyped-call]
        except (ValueError, AttributeError):
            raise TocsinError("credentialSecret does not hold a service account's key in JSON") from None
        return credentials, credentials.project_id

    def data(self, message: Any) -> Json:
        return self.with_metadata(
            {
                "id": message.message_id,
                "body": self.body(message.data),
                "attributes": dict(message.attributes) or None,
                "publishTime": go_time(from_datetime(message.publish_time)),
            }
        )


async def _ensure_subscription(client: Any, channel: Any, name: str, topic: str) -> None:
    from google.api_core.exceptions import AlreadyExists, NotFound, PermissionDenied
    from google.pubsub_v1 import PublisherAsyncClient
    from google.pubsub_v1.services.publisher.transports import PublisherGrpcAsyncIOTransport

    try:
        found = await client.get_subscription(subscription=name, **_ONE_TRY)
    except PermissionDenied:
        return  # The subscriber role may pull, and may not look.
    except NotFound:
        with suppress(AlreadyExists):
            try:
                await client.create_subscription(name=name, topic=topic, **_ONE_TRY)
            except NotFound:
                topics = PublisherAsyncClient(transport=PublisherGrpcAsyncIOTransport(channel=channel))
                with suppress(AlreadyExists):
                    await topics.create_topic(name=topic, **_ONE_TRY)
                await client.create_subscription(name=name, topic=topic, **_ONE_TRY)
        return
    if found.topic != topic:
        raise TocsinError(f"it belongs to {found.topic}, not to {topic}")


class _Subscription(LendingQueue[Any]):
    def __init__(self, source: PubSubSource, client: Any, name: str) -> None:
        self._source, self._client, self._name = source, client, name
        self.renew_seconds = RENEW_SECONDS

    async def receive(self, *, wait: bool) -> list[Any]:
        from google.api_core.exceptions import DeadlineExceeded

        request = {"subscription": self._name, "max_messages": _BATCH}
        if wait:
            with suppress(DeadlineExceeded):
                reply = await self._client.pull(request, retry=None, timeout=PULL_SECONDS)
                if not reply.received_messages:
                    await asyncio.sleep(0.1)  # An emulator may answer at once.
                return list(reply.received_messages)
        # A long pull may time out for want of messages, or of a server. This one tells which.
        reply = await self._client.pull(request | {"return_immediately": True}, **_ONE_TRY)
        return list(reply.received_messages)

    def message(self, lent: Any) -> Message:
        attributes = lent.message.attributes
        traceparent = attributes.get("googclient_traceparent") or attributes.get("traceparent", "")
        return Message(partial(self._source.data, lent.message), lent.message.message_id, traceparent)

    async def renew(self, messages: list[Any]) -> None:
        await self._set_deadline(messages, _DEADLINE_SECONDS)

    async def give_back(self, messages: list[Any]) -> None:
        await self._set_deadline(messages, 0)

    async def remove(self, messages: list[Any]) -> None:
        await self._client.acknowledge(self._about(messages), **_ONE_TRY)

    async def _set_deadline(self, messages: list[Any], seconds: int) -> None:
        await self._client.modify_ack_deadline(self._about(messages) | {"ack_deadline_seconds": seconds}, **_ONE_TRY)

    def _about(self, messages: list[Any]) -> dict[str, Any]:
        return {"subscription": self._name, "ack_ids": [message.ack_id for message in messages]}
