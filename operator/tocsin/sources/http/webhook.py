"""The webhook source: any HTTP request, CloudEvents included."""

import base64
import hmac
from collections.abc import Iterator
from typing import Literal
from urllib.parse import unquote

from pydantic import Field

from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef, Spec
from tocsin.sources.base import SourceContext
from tocsin.sources.http.base import HttpSource, Incoming, Listener, Reception
from tocsin.sources.http.request import (
    Refusal,
    Request,
    canonical_name,
    form_fields,
    require_match,
    secret_bytes,
)

_STRUCTURED_CLOUD_EVENT = "application/cloudevents+json"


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
    """Turns HTTP requests into events with header, body and metadata."""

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
        body: Json
        traceparent = None
        if request.media_type == _STRUCTURED_CLOUD_EVENT:
            body = request.json_object()
            sender_id, traceparent = body.get("id"), body.get("traceparent")
            if not sender_id or not isinstance(sender_id, str):
                raise Refusal(400, "malformed", "a CloudEvent must have an id, as text")
        else:
            body = form_fields(request.query) if self.method == "GET" else request.any_body()
            sender_id, traceparent = _id_in_headers(request), request.header("Ce-Traceparent")
        header = request.storable_headers(self.hmac.header_name if self.hmac else "")
        return Reception([Incoming(self.with_metadata({"header": header, "body": body}), sender_id, traceparent)])


def _id_in_headers(request: Request) -> str:
    # CloudEvents escapes its headers as URLs do, and Idempotency-Key may be a quoted string.
    return unquote(request.header("Ce-Id")) or request.header("Idempotency-Key").strip('"')
