"""The stripe source: an account's webhook events."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef
from tocsin.sources.base import SourceContext
from tocsin.sources.http.listener import BaseUrl
from tocsin.sources.http.request import (
    Incoming,
    Reception,
    Refusal,
    Request,
    hex_hmac,
    require_match,
    require_recent,
    secret_bytes,
)
from tocsin.sources.http.services.hooks import ApiAccess, Hook, HookedSource, trouble_unless

if TYPE_CHECKING:
    from tocsin.net.client import HttpClient
    from tocsin.net.json_api import JsonApi


class StripeSource(HookedSource):
    """Receives Stripe's webhooks. Its events hold event and metadata."""

    update_method: ClassVar[str] = "POST"
    sends_forms: ClassVar[bool] = True

    webhook_secret: SecretRef | None = Field(None, description="The endpoint's signing secret, whsec_ included.")
    event_filter: list[str] = Field([], description="The types to emit, such as charge.failed; empty for all.")
    create_webhook: bool = Field(False, description="Register webhook.url as an endpoint, unless it is one already.")
    api_key: SecretRef | None = Field(None, description="A key that may write webhook endpoints, for createWebhook.")
    stripe_base_url: BaseUrl = Field("https://api.stripe.com", alias="stripeBaseURL", description="Where the API is.")

    @property
    def registers(self) -> bool:
        return self.create_webhook

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.create_webhook and not self.api_key:
            yield Fault(("apiKey",), "createWebhook needs an API key")
        if not self.webhook_secret:
            message = "anyone can forge events: give the endpoint's signing secret, from Stripe's dashboard"
            yield Fault(("webhookSecret",), message, warning=True)

    def verifying_secrets(self) -> list[SecretRef | None]:
        return [self.webhook_secret]

    def verify(self, request: Request, secrets: Secrets) -> None:
        if not self.webhook_secret:
            return
        parts = [part.strip().partition("=") for part in request.header("Stripe-Signature").split(",")]
        timestamp = next((value for name, _, value in parts if name == "t"), "")
        expected = hex_hmac(secret_bytes(secrets, self.webhook_secret), f"{timestamp}.".encode() + request.raw)
        # While a secret is being rolled there is a v1 for each.
        require_match([value for name, _, value in parts if name == "v1"], expected, "Stripe-Signature")
        require_recent(timestamp)

    async def receive(self, request: Request, context: SourceContext) -> Reception:
        event = request.json_object()
        if not isinstance(event.get("type"), str):
            raise Refusal(400, "malformed", "the body is not a Stripe event: it has no type")
        if self.event_filter and event["type"] not in self.event_filter and "*" not in self.event_filter:
            # An error would make Stripe send it again for days.
            context.dropped("filtered", "an event's type is not in eventFilter")
            return Reception([])
        return Reception([Incoming(self.with_metadata({"event": event}), event.get("id"))])

    async def api_access(self, client: HttpClient, secrets: Secrets) -> ApiAccess:
        assert self.api_key, "validation requires it of an entry that registers"
        headers = {"Authorization": f"Bearer {secrets.read(self.api_key)}"}
        return ApiAccess(self.stripe_base_url, headers)

    async def hook_paths(self, api: JsonApi) -> list[str]:
        return ["/v1/webhook_endpoints"]

    async def list_hooks(self, api: JsonApi, path: str) -> list[Json]:
        return await api.listing(path, "limit=100", _pages)

    def read_hook(self, hook: Json) -> Hook:
        return Hook(hook["created"], hook["id"], hook["url"], trouble_unless(hook.get("status") != "disabled"))

    def wanted_hook(self, secrets: Secrets) -> Json:
        return {"url": self.webhook.public_url, "enabled_events[]": self.event_filter or ["*"]}


def _pages(body: Json, _headers: Mapping[str, str]) -> tuple[list[Json], str]:
    return body["data"], f"limit=100&starting_after={body['data'][-1]['id']}" if body["has_more"] else ""
