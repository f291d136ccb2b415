"""A request that has been read whole: its headers, its body, its sender's proof and its ID."""

import codecs
import hmac
import re
import time
import zlib
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import parse_qs

from tocsin.core.errors import MissingReference
from tocsin.core.event import MAX_DEPTH, Json, too_deep
from tocsin.core.interfaces import Secrets
from tocsin.core.json_text import read_json
from tocsin.core.spec import SecretRef
from tocsin.net.replies import MASK

FORM = "application/x-www-form-urlencoded"
# How far a signed timestamp may be from our clock: Slack's and Stripe's own tolerance.
TOLERANCE_SECONDS = 300

_CREDENTIALS = frozenset(
    {
        "Authorization",
        "Cookie",
        "Proxy-Authorization",
        "Stripe-Signature",
        "Webhook-Signature",
        "X-Api-Key",
        "X-Gitlab-Token",
        "X-Hub-Signature",
        "X-Hub-Signature-256",
        "X-Slack-Signature",
    }
)
_CREDENTIAL_IN_QUERY = re.compile(
    r"(?i)((access|auth|api|private)[-_]?)?token|api[-_]?key|(client[-_]?)?secret|password|sig(nature)?"
)
_NOT_JSON = object()


class Refusal(Exception):
    """Ends a request with an error. The reason is a fixed word for the metric; the message holds no event data."""

    def __init__(self, status: int, reason: str, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        # The sender gets only the message.
        self.account = f"{message} ({cause})" if cause else message


@dataclass(slots=True)
class Incoming:
    """An event that a request holds."""

    data: Json
    # The sender's own ID for it, if it has one.
    id: Json = None
    traceparent: Json = None
    # Who that ID is unique for, where several senders may share an entry.
    sender: Json = None


@dataclass(slots=True)
class Reception:
    events: list[Incoming]
    # The body of the 200 that is sent once all of them are stored.
    reply: str = "success"


@dataclass(slots=True)
class Request:
    # By canonical name, as in X-Github-Event.
    headers: dict[str, list[str]]
    # The parts of the path that the endpoint names.
    path: dict[str, str]
    query: str
    # As it was sent and signed, so perhaps compressed.
    raw: bytes
    max_size: int
    # What a compressed body holds, once `inflate` has run.
    inflated: bytes | None = None

    def header(self, name: str) -> str:
        values = self.headers.get(name)
        return values[0] if values else ""

    @property
    def media_type(self) -> str:
        return self.header("Content-Type").partition(";")[0].strip().lower()

    def storable_headers(self, also_secret: str = "") -> dict[str, list[str]]:
        hidden = self.headers.keys() & _CREDENTIALS
        if also_secret in self.headers:
            hidden.add(also_secret)
        return self.headers | {name: [MASK] for name in hidden} if hidden else self.headers

    def storable_query(self) -> dict[str, list[str]]:
        fields = form_fields(self.query)
        return fields | {name: [MASK] for name in fields if _CREDENTIAL_IN_QUERY.fullmatch(name)}

    def inflate(self) -> int:
        """Returns how many bytes more the request now holds."""
        coding = self.header("Content-Encoding").lower()
        if coding in ("", "identity"):
            return 0
        self.inflated = _inflate(self.raw, coding, self.max_size)
        return len(self.inflated)

    @property
    def body(self) -> bytes:
        return self.raw if self.inflated is None else self.inflated

    def content(self) -> bytes:
        """The body with no byte-order mark."""
        return self.body.removeprefix(codecs.BOM_UTF8)

    def json_object(self) -> dict[str, Json]:
        return json_object(self.content())

    def form(self) -> dict[str, list[str]]:
        return form_fields(_text(self.content()))

    def any_body(self) -> Json:
        """Null, a form's fields, JSON, or else text."""
        body = self.content()
        if not body:
            return None
        # Bare `curl -d` calls anything a form.
        if self.media_type == FORM and not body.lstrip().startswith((b"{", b"[")):
            return form_fields(_text(body))
        value = _json(body)
        return _text(body) if value is _NOT_JSON else value


@lru_cache(maxsize=512)
def canonical_name(name: bytes) -> str:
    return "-".join(part.capitalize() for part in name.decode("latin-1").split("-"))


def form_fields(text: str) -> dict[str, list[str]]:
    return parse_qs(text, keep_blank_values=True)


def json_object(body: bytes) -> dict[str, Json]:
    value = _json(body)
    if not isinstance(value, dict):
        raise Refusal(400, "malformed", "the body must be a JSON object")
    return value


def too_large(limit: int) -> Refusal:
    return Refusal(413, "too_large", f"the body is larger than {limit} bytes (maxPayloadSize)")


def _json(body: bytes) -> Json:
    try:
        value = read_json(body)
        # Counting brackets spares most bodies the walk.
        if body.count(b"{") + body.count(b"[") <= MAX_DEPTH or not too_deep(value):
            return value
    except RecursionError:
        pass
    except ValueError:
        return _NOT_JSON
    raise Refusal(413, "too_deep", f"the body is nested more than {MAX_DEPTH} levels deep")


def _text(body: bytes) -> str:
    try:
        return body.decode()
    except UnicodeDecodeError:
        raise Refusal(400, "malformed", "the body is not UTF-8 text: send it as UTF-8, or as base64") from None


def _inflate(raw: bytes, coding: str, limit: int) -> bytes:
    if coding not in ("gzip", "x-gzip", "deflate"):
        raise Refusal(415, "malformed", "Content-Encoding must be gzip or deflate")
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    broken = Refusal(400, "malformed", f"the body is not one whole {coding} stream")
    try:
        body = inflater.decompress(raw, limit + 1)
    except zlib.error:
        raise broken from None
    if len(body) > limit:
        raise too_large(limit)
    if not inflater.eof or inflater.unused_data:
        raise broken
    return body


def secret_bytes(secrets: Secrets, ref: SecretRef) -> bytes:
    value = secrets.read(ref)
    if not value:
        raise MissingReference(f"key {ref.key} of the Secret {ref.name} is empty, so anyone could pass its check")
    return value.encode()


def require_match(given: list[str], expected: bytes, what: str) -> None:
    """Refuse the request unless one of the given proofs is the expected one. Takes the same time for any near miss."""
    if not any(hmac.compare_digest(proof.encode(), expected) for proof in given):
        raise Refusal(401, "unauthorized", f"{what} is missing or wrong")


def hex_hmac(key: bytes, message: bytes, algorithm: str = "sha256") -> bytes:
    return hmac.digest(key, message, algorithm).hex().encode()


def require_recent(timestamp: str) -> None:
    """Stops a captured request from being sent again later."""
    if not re.fullmatch(r"[0-9]{1,12}", timestamp) or abs(time.time() - int(timestamp)) > TOLERANCE_SECONDS:
        raise Refusal(401, "unauthorized", f"the signed timestamp is more than {TOLERANCE_SECONDS} s from our clock")
