"""The storageGrid source: a NetApp StorageGRID bucket's notifications, which it publishes as if to Amazon SNS."""

from __future__ import annotations

import hashlib
import uuid
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, ClassVar
from xml.etree import ElementTree

from pydantic import Field

from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.core.json_text import read_json
from tocsin.core.spec import Fault, SecretRef
from tocsin.net.tls import TlsConfig
from tocsin.sources.base import SourceContext
from tocsin.sources.cloud.object_keys import KeyFilter
from tocsin.sources.http.base import ServiceSource
from tocsin.sources.http.listener import BaseUrl
from tocsin.sources.http.request import Incoming, Reception, Refusal, Request
from tocsin.sources.http.services.hooks import public_url_faults, segment
from tocsin.sources.http.services.registration import keep_registered

if TYPE_CHECKING:
    from tocsin.net.json_api import JsonApi

_REPLY = (
    '<PublishResponse xmlns="https://sns.amazonaws.com/doc/2010-03-31/">'
    "<PublishResult><MessageId>{0}</MessageId></PublishResult>"
    "<ResponseMetadata><RequestId>{0}</RequestId></ResponseMetadata></PublishResponse>"
)


class StorageGridSource(ServiceSource):
    """Receives a bucket's notifications. With authToken and webhook.url, it sets them up too."""

    type_on_bus: ClassVar[str] = "storagegrid"

    filter: KeyFilter | None = Field(None, description="Which objects count.")  # type: ignore[assignment]
    bucket: str = Field("", description="The bucket to set notifications up for.")
    events: list[str] = Field([], description="Such as s3:ObjectCreated:*. Without any, every creation and removal.")
    topic_arn: str = Field("", description="The URN by which the bucket names this endpoint.")
    api_url: BaseUrl = Field("", alias="apiURL", description="The tenant API, as https://grid.example.com/api/v3.")
    auth_token: SecretRef | None = Field(None, description="A token for the tenant API.")
    tls: TlsConfig | None = Field(None, description="TLS for the tenant API.")
    region: str = Field("", description="Has no effect: topicArn holds the region.")

    @property
    def registers(self) -> bool:
        return bool(self.auth_token and self.webhook.url)

    def faults(self) -> Iterator[Fault]:
        if self.registers:
            yield from public_url_faults(self.webhook)
            needed = {"bucket": self.bucket, "topicArn": self.topic_arn, "apiURL": self.api_url}
            yield from (
                Fault((name,), "is needed to set notifications up") for name, value in needed.items() if not value
            )

    def rejection(self, data: Json) -> str | None:
        match data:
            case {"notification": {"Message": {"Records": [{"s3": {"object": {"key": str(key)}}}, *_]}}}:
                passes = self.filter is None or self.filter.passes(key)
            case _:
                passes = self.filter is None
        return None if passes else "the object's key fails filter"

    async def receive(self, request: Request, context: SourceContext) -> Reception:
        fields = {name: values[0] for name, values in request.form().items()}
        if fields.get("Action") != "Publish" or "Message" not in fields:
            raise Refusal(400, "malformed", "the body is not a form with Action=Publish and a Message")
        reply = _REPLY.format(uuid.uuid4())
        try:
            message = read_json(fields["Message"])
        except (ValueError, RecursionError):
            message = None
        if not (isinstance(message, dict) and message.get("Records")):
            return Reception([], reply)  # The test of an endpoint, without which the grid does not save it.
        notification = {name: fields.get(name, "") for name in ("Action", "TopicArn", "Version")} | {"Message": message}
        # Each record holds its time and a sequencer, and a retry sends the same text.
        event_id = hashlib.sha256(fields["Message"].encode()).hexdigest()[:32]
        return Reception([Incoming(self.with_metadata({"notification": notification}), event_id)], reply)

    async def maintain(self, context: SourceContext) -> None:
        if not self.registers:
            return await super().maintain(context)
        return await keep_registered(context, "set notifications up", partial(self._register, context))

    async def _register(self, context: SourceContext) -> None:
        from tocsin.net.client import HttpClient
        from tocsin.net.json_api import JsonApi

        assert self.auth_token, "only an entry that registers uses the API"
        headers = {"Authorization": f"Bearer {context.secrets.read(self.auth_token)}"}
        async with HttpClient(self.tls.context(context.secrets) if self.tls else True, tls_elsewhere=True) as client:
            api = JsonApi(client, self.api_url, headers)
            await self._ensure_endpoint(api, context.event_name)
            path = f"/org/containers/{segment(self.bucket)}/notification"
            present = (await api.call("GET", path))["data"].get("notification") or "<NotificationConfiguration/>"
            if changed := self._configuration(present, context.event_name):
                await api.call("PUT", path, {"notification": changed})

    async def _ensure_endpoint(self, api: JsonApi, name: str) -> None:
        url, endpoints = self.webhook.public_url, (await api.call("GET", "/org/endpoints"))["data"]
        found = next((one for one in endpoints if one["endpointURN"] == self.topic_arn), None)
        if found is None:
            wanted = {"displayName": name, "endpointURI": url, "endpointURN": self.topic_arn}
            await api.call("POST", "/org/endpoints", wanted | {"authType": "anonymous", "insecureTLS": False})
        elif found["endpointURI"].rstrip("/") != url.rstrip("/"):
            raise TocsinError(
                "the grid has an endpoint with this topicArn and another URL: edit it, or use another URN"
            )

    def _configuration(self, present: str, name: str) -> str | None:
        """The bucket's configuration with our topic in it and the others untouched, or None if it is so already."""
        root = ElementTree.fromstring(present.strip())
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        events = self.events or ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"]
        ours = [topic for topic in root if topic.findtext("Id") == name and topic.findtext("Topic") == self.topic_arn]
        if [[event.text for event in topic.iterfind("Event")] for topic in ours] == [events]:
            return None
        for topic in ours:
            root.remove(topic)
        topic = ElementTree.SubElement(root, "TopicConfiguration")
        for tag, text in (("Id", name), ("Topic", self.topic_arn), *(("Event", event) for event in events)):
            ElementTree.SubElement(topic, tag).text = text
        return ElementTree.tostring(root, "unicode")
