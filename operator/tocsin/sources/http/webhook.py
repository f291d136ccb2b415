"""The webhook source: any HTTP request, CloudEvents included."""

import base64
import hmac
from collections.abc import Iterator
from typing import Literal

from pydantic import Field

from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef, Spec
from tocsin.sources.base import SourceContext
from tocsin.sources.http.base import HttpSource
from tocsin.sources.http.cloud_events import cloud_events
from tocsin.sources.http.listener import Listener
from tocsin.sources.http.request import (
    Incoming,
    Reception,
    Request,
    canonical_name,
    form_fields,
    require_match,
    secret_bytes,
)


class Hmac(Spec):
    """A signature over the body, as it was sent."""

    secret: SecretRef = Field(description="The key that the sender signs with.")
    header: str = Field(
        "X-Signature", pattern=r"^[-_A-Za-z0-9]+$", description="Holds the signature, bare or as in sha256=SIGNATURE."
    )
    algorithm: Literal["sha1", "sha256", "sha512"] = Field("sha256", description="The hash function.")
    encoding: Literal["hex", "base64"] = Field("hex", description="How the signature is written.")

    @property
    def header_name(self) -> str:
        return canonical_name(self.header.encode())

    def verify(self, request: Request, secrets: Secrets) -> None:
        digest = hmac.digest(secret_bytes(secrets, self.secret), request.raw, self.algorithm)
        given = request.header(self.header_name).removeprefix(f"{self.algorithm}=")
        if self.encoding == "hex":
            require_match([given.lower()], digest.hex().encode(), self.header)
        else:
            require_match([given], base64.b64encode(digest), self.header)


class WebhookSource(HttpSource, Listener):
    """Turns HTTP requests into events with header, body, path, query and metadata."""

    hmac: Hmac | None = Field(None, description="Refuses requests whose body is not signed.")

    @property
    def listener(self) -> Listener:
        return self

    def faults(self) -> Iterator[Fault]:
        yield from Listener.faults(self)
        if self.hmac and self.method == "GET":
            yield Fault(("hmac",), "a GET has no body to sign: use POST, or authSecret")

    def verifying_secrets(self) -> list[SecretRef | None]:
        return [self.hmac.secret] if self.hmac else []

    def verify(self, request: Request, secrets: Secrets) -> None:
        if self.hmac:
            self.hmac.verify(request, secrets)

    async def receive(self, request: Request, context: SourceContext) -> Reception:
        events = cloud_events(request)
        if events is None:
            # Idempotency-Key may be a quoted string.
            key = request.header("Idempotency-Key").strip('"')
            events = [Incoming({"body": request.any_body() if self.method != "GET" else None}, key)]
        shared: dict[str, Json] = {"header": request.storable_headers(self.hmac.header_name if self.hmac else "")}
        if request.path:
            shared["path"] = request.path
        if request.query:
            shared["query"] = request.storable_query()
        for event in events:
            if self.method == "GET" and event.data["body"] is None:
                event.data["body"] = form_fields(request.query)
            event.data = self.with_metadata(shared | event.data)
        return Reception(events)
