"""CloudEvents over HTTP, in each of the three modes: binary, structured and batched."""

import base64
from urllib.parse import unquote

from tocsin.core.event import Json
from tocsin.sources.http.request import Incoming, Refusal, Request

MAX_BATCH = 10_000


def cloud_events(request: Request) -> list[Incoming] | None:
    """Each one's data holds its `body`. None if the request is no CloudEvent."""
    if request.media_type == "application/cloudevents+json":
        return [_structured(request.json_object())]
    if request.media_type == "application/cloudevents-batch+json":
        return _batch(request.any_body())
    return [_binary(request)] if request.header("Ce-Id") else None


def _structured(document: Json) -> Incoming:
    if not isinstance(document, dict) or not document.get("id") or not isinstance(document["id"], str):
        raise Refusal(400, "malformed", "a CloudEvent must have an id, as text")
    return Incoming({"body": document}, document["id"], document.get("traceparent"), document.get("source"))


def _batch(documents: Json) -> list[Incoming]:
    if not isinstance(documents, list):
        raise Refusal(400, "malformed", "a batch of CloudEvents must be a JSON array")
    if len(documents) > MAX_BATCH:
        raise Refusal(413, "too_large", f"a batch may hold {MAX_BATCH} CloudEvents at most")
    return [_structured(document) for document in documents]


def _binary(request: Request) -> Incoming:
    try:
        request.body.decode()
    except UnicodeDecodeError:
        data = {"body": base64.b64encode(request.body).decode(), "bodyEncoding": "base64"}
    else:
        data = {"body": request.any_body()}
    # Attributes are escaped in headers as in URLs.
    event_id, source = unquote(request.header("Ce-Id")), unquote(request.header("Ce-Source"))
    return Incoming(data, event_id, request.header("Ce-Traceparent"), source)
