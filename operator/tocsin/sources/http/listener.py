"""The fields that say where and how an HTTP source listens."""

from collections.abc import Iterator
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, WithJsonSchema

from tocsin.core.spec import Duration, Fault, SecretRef, Spec
from tocsin.core.times import SECOND, parse_time
from tocsin.net.endpoints import check_endpoint

_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")


def _port(value: object) -> int:
    text = str(value)
    if not (text.isascii() and text.isdigit() and 0 < int(text) < 65536):
        raise ValueError(f"{value!r} is not a port: give a number from 1 to 65535")
    return int(text)


def _method(text: str) -> str:
    method = text.upper() or "POST"
    if method not in _METHODS:
        raise ValueError(f"{text!r} is not a method: use one of {', '.join(_METHODS)}")
    return method


def _base_url(text: str) -> str:
    parts = urlsplit(text)
    if text and (parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment):
        raise ValueError("this is not a base URL: write it like https://example.com or https://example.com/prefix")
    return text.rstrip("/")


BaseUrl = Annotated[str, AfterValidator(_base_url)]
_Port = Annotated[
    int, BeforeValidator(_port), PlainSerializer(str), WithJsonSchema({"x-kubernetes-int-or-string": True})
]


def _time(text: str) -> str:
    if text:
        parse_time(text)
    return text


class Rotation(Spec):
    """How long the token and the signing secret that were in use before are still accepted."""

    overlap: Duration = Field(0, description="After a Secret changes. Only a pod that saw the old value can accept it.")
    previous_token: SecretRef | None = Field(None, description="Accepted like authSecret, until `until`.")
    previous_signing_secret: SecretRef | None = Field(
        None, description="Accepted like the entry's signing secret, until `until`."
    )
    until: Annotated[str, AfterValidator(_time)] = Field("", description="When those two end, in RFC 3339.")

    def faults(self) -> Iterator[Fault]:
        if bool(self.previous_token or self.previous_signing_secret) != bool(self.until):
            yield Fault(("until",), "give until together with previousToken or previousSigningSecret")
        elif not (self.overlap or self.until):
            yield Fault((), "has no effect: give overlap, or a previous secret and until", warning=True)


class Listener(Spec):
    """Where requests are received. Entries of any type can share a port."""

    endpoint: Annotated[str, AfterValidator(check_endpoint)] = Field(
        description="The path. {name} matches any one segment, and {name:pattern} an RE2 pattern."
    )
    port: _Port = Field(description="The port to listen on.")
    method: Annotated[str, AfterValidator(_method)] = Field("POST", description="The HTTP method, in any case.")
    url: str = Field("", description="The public base URL. Used only to register hooks.")
    auth_secret: SecretRef | None = Field(None, description="A token to be sent as Authorization: Bearer TOKEN.")
    rotation: Rotation | None = Field(
        None, description="Go on accepting a replaced token or signing secret for a time."
    )
    server_cert_secret: SecretRef | None = Field(None, description="A certificate in PEM, to serve HTTPS.")
    server_key_secret: SecretRef | None = Field(None, description="The certificate's key, in PEM.")
    max_payload_size: int = Field(1 << 20, gt=0, description="The largest body in bytes, compressed or not.")
    max_concurrent_requests: int = Field(1024, gt=0, description="More requests than this at once get 503.")
    read_timeout: Duration = Field(30 * SECOND, description="How long a sender has to send its body.")
    metadata: dict[str, str] = Field({}, description="Added to each event's data, as metadata.")

    @property
    def public_url(self) -> str:
        return self.url.rstrip("/") + self.endpoint

    def faults(self) -> Iterator[Fault]:
        if bool(self.server_cert_secret) != bool(self.server_key_secret):
            yield Fault((), "give both serverCertSecret and serverKeySecret, or neither")
        if self.rotation and self.rotation.previous_token and not self.auth_secret:
            yield Fault(("rotation", "previousToken"), "has nothing to stand in for: give authSecret too")
        if not self.read_timeout:
            yield Fault(("readTimeout",), "must be longer than 0s")
