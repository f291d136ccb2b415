"""An event on the bus: one structured CloudEvent in JSON, as Argo Events writes it."""

from datetime import datetime
from urllib.parse import quote, unquote

import msgspec

from tocsin.core.errors import EventRejected
from tocsin.core.event import MAX_DEPTH, Event, Json, too_deep
from tocsin.core.json_text import json_reader, read_json
from tocsin.core.times import Micros, format_time, from_datetime

_MOST_HOPS = 1000


class _CloudEvent(msgspec.Struct, gc=False):
    id: str
    source: str
    subject: str
    type: str = ""
    time: datetime | None = None
    datacontenttype: str = "application/json"
    data: Json = None
    data_base64: bytes | None = None
    traceparent: str = ""
    sendersource: str = ""
    hops: int = 0
    hopchain: str = ""
    partitionkey: str | int | None = None


class _Identified(msgspec.Struct, gc=False):
    id: str


_decode_id = json_reader(_Identified)
_decode_envelope = json_reader(_CloudEvent)
_encode = msgspec.json.Encoder().encode


def _check_depth(text: bytes, data: Json) -> None:
    # Counting brackets is far cheaper than a walk, and settles it for most events.
    # The limit is on what was sent, which a source wraps in one level more.
    if text.count(b"{") + text.count(b"[") > MAX_DEPTH and too_deep(data, MAX_DEPTH + 1):
        raise EventRejected("too_deep", f"the event is nested more than {MAX_DEPTH} levels deep")


def to_cloud_event(event: Event) -> dict[str, Json]:
    document = {
        "specversion": "1.0",
        "id": event.id,
        "source": event.source,
        "subject": event.subject,
        "type": event.type,
        "time": format_time(event.time),
        "datacontenttype": event.content_type,
        "data": event.data,
    }
    if event.traceparent:
        document["traceparent"] = event.traceparent
    if event.sender:
        document["sendersource"] = event.sender
    if event.partition_key:
        document["partitionkey"] = event.partition_key
    if event.via:
        document["hops"] = len(event.via)
        document["hopchain"] = " ".join(quote(hop) for hop in event.via)
    return document


def encode(event: Event, limit: int) -> bytes:
    try:
        text = _encode(to_cloud_event(event))
    except (RecursionError, TypeError, ValueError):
        raise EventRejected("malformed", "the event's data cannot be written as JSON") from None
    _check_depth(text, event.data)
    if len(text) > limit:
        raise EventRejected("too_large", f"the event takes {len(text)} bytes, and the bus takes {limit} at most")
    return text


def decode(text: bytes, arrival: Micros) -> Event:
    try:
        found = _decode_envelope(text)
        data = found.data
        if found.data_base64 is not None:
            text = found.data_base64
            data = _json_or_text(text)
    except (ValueError, RecursionError):
        raise EventRejected(
            "not_cloudevent", "the message is not a CloudEvent with an id, source and subject"
        ) from None
    _check_depth(text, data)
    time = from_datetime(found.time) if found.time else arrival
    return Event(
        found.id,
        found.source,
        found.subject,
        found.type,
        time,
        data,
        found.traceparent,
        found.datacontenttype,
        found.sendersource,
        _via(found) if found.hops > 0 else (),
        "",
        "",
        "" if found.partitionkey is None else str(found.partitionkey),
    )


def _via(found: _CloudEvent) -> tuple[str, ...]:
    """Another publisher may count hops without naming them."""
    named = [unquote(hop) for hop in found.hopchain.split()]
    return tuple([*named, *["?"] * min(found.hops, _MOST_HOPS)][: found.hops])


def id_of(text: bytes) -> str:
    """Of a message that `decode` accepts, at a fraction of its cost."""
    return _decode_id(text).id


def _json_or_text(data: bytes) -> Json:
    try:
        return read_json(data)
    except ValueError:
        return data.decode(errors="replace")
