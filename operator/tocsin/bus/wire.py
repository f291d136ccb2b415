"""An event on the bus: one structured CloudEvent in JSON, as Argo Events writes it."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal, TypedDict
from urllib.parse import quote, unquote

import msgspec

from tocsin.core.columns import until_failure
from tocsin.core.errors import EventRejected
from tocsin.core.event import MAX_DEPTH, Event, Json, too_deep
from tocsin.core.json_text import json_reader, nests_deeper, plainly_sound, read_json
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


class _Written(msgspec.Struct, omit_defaults=True, gc=False):
    """What `to_cloud_event` gives, in a form that is quicker to make."""

    specversion: str
    id: str
    source: str
    subject: str
    type: str
    time: str
    datacontenttype: str
    data: Json
    traceparent: str = ""
    sendersource: str = ""
    partitionkey: str = ""
    hops: int = 0
    hopchain: str = ""


class _Glimpse(Event, array_like=False, kw_only=True):
    """An event that is decoded in one step, without its time or hops. It refuses all that `_CloudEvent` does."""

    type: str = ""
    data: Json = None
    content_type: str = msgspec.field(default="application/json", name="datacontenttype")
    sender: str = msgspec.field(default="", name="sendersource")
    partition_key: str = msgspec.field(default="", name="partitionkey")
    data_base64: bytes | None = None
    # These are only checked.
    made: datetime | None = msgspec.field(default=None, name="time")
    hops: int = 0
    hopchain: str = ""
    # And no message can set these.
    time: Literal[0] = msgspec.field(default=0, name="arrival")
    via: tuple[()] = ()
    role: Literal[""] = ""
    input: Literal[""] = ""


class _Identified(msgspec.Struct, gc=False):
    id: str


_decode_id = json_reader(_Identified)
_decode_envelope = json_reader(_CloudEvent)
_decode_sound_envelope = msgspec.json.Decoder(_CloudEvent).decode
_decode_sound_data = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


def _check_depth(text: bytes, data: Json) -> None:
    # The text settles it for most events, though it may be the envelope's, or no JSON at all.
    # The limit is on what was sent, which a source wraps in one level more.
    if nests_deeper(text, MAX_DEPTH) and too_deep(data, MAX_DEPTH + 1):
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
        document["hopchain"] = _hop_chain(event.via)
    return document


@lru_cache(maxsize=256)
def _hop_chain(via: tuple[str, ...]) -> str:
    return " ".join(map(quote, via))


def encode(event: Event, limit: int) -> bytes:
    try:
        text = _encode(to_cloud_event(event))
    except (RecursionError, TypeError, ValueError):
        raise EventRejected("malformed", "the event's data cannot be written as JSON") from None
    _check_depth(text, event.data)
    if len(text) > limit:
        raise EventRejected("too_large", f"the event takes {len(text)} bytes, and the bus takes {limit} at most")
    return text


def encode_all(events: Sequence[Event], limit: int) -> list[bytes] | None:
    """None if `encode` might refuse any of them."""
    try:
        documents = [
            _Written(
                "1.0",
                each.id,
                each.source,
                each.subject,
                each.type,
                format_time(each.time),
                each.content_type,
                each.data,
                each.traceparent or "",
                each.sender or "",
                each.partition_key or "",
                len(each.via),
                _hop_chain(each.via) if each.via else "",
            )
            for each in events
        ]
        texts = list(map(_encode, documents))
    except (RecursionError, TypeError, ValueError):
        return None
    # Whoever gives data as text has measured its depth.
    unmeasured = [text for text, each in zip(texts, events, strict=True) if type(each.data) is not msgspec.Raw]
    fit = max(map(len, texts), default=0) <= limit and plainly_sound(unmeasured, MAX_DEPTH) == len(unmeasured)
    return texts if fit else None


def decode(text: bytes, arrival: Micros) -> Event:
    try:
        found = _decode_sound_envelope(text)
        data = found.data if found.data_base64 is None else _decode_sound_data(found.data_base64)
    except (ValueError, RecursionError):
        found, data = _decode_flawed(text)
    if len(text := found.data_base64 or text) > 2 * MAX_DEPTH:
        _check_depth(text, data)
    return _event(found, data, arrival)


def decode_all(texts: Sequence[bytes], arrivals: Sequence[Micros]) -> list[Event]:
    """Up to the first that `decode` might refuse or mend. Each is timed by its arrival."""
    events, data_texts = [], []
    with suppress(ValueError, RecursionError):
        for found, text, arrival in zip(map(_decode_sound_envelope, texts), texts, arrivals, strict=False):
            data = found.data if found.data_base64 is None else _decode_sound_data(text := found.data_base64)
            found.time = None
            events.append(_event(found, data, arrival))
            data_texts.append(text)
    return events[: plainly_sound(data_texts, MAX_DEPTH)]


def _decode_flawed(text: bytes) -> tuple[_CloudEvent, Json]:
    """JSON that has to be mended, or data that is no JSON."""
    try:
        found = _decode_envelope(text)
        try:
            return found, found.data if found.data_base64 is None else read_json(found.data_base64)
        except ValueError:
            return found, (found.data_base64 or b"").decode(errors="replace")
    except (ValueError, RecursionError):
        raise EventRejected(
            "not_cloudevent", "the message is not a CloudEvent with an id, source and subject"
        ) from None


def _event(found: _CloudEvent, data: Json, arrival: Micros) -> Event:
    return Event(
        found.id,
        found.source,
        found.subject,
        found.type,
        from_datetime(found.time) if found.time else arrival,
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


class Skimmer:
    """Decodes only what lies under some paths of an event's data, for a reader who may need no more of it."""

    def __init__(self, paths: Collection[tuple[str, ...]]) -> None:
        shape = _shape(paths)
        envelope = msgspec.defstruct("Skimmed", [("data", shape | None, None)], bases=(_CloudEvent,))
        self._decode_envelope: Callable[[bytes], Any] = msgspec.json.Decoder(envelope).decode
        self._decode_data = msgspec.json.Decoder(shape).decode
        glimpse = msgspec.defstruct("Glimpsed", [("data", shape | None, None)], bases=(_Glimpse,), kw_only=True)
        self._glimpse: Callable[[bytes], Any] = msgspec.json.Decoder(glimpse).decode

    def skim(self, text: bytes, arrival: Micros, is_enough: Callable[[Event], bool]) -> Event | None:
        """The event with that part of its data, if it `is_enough`. None too for any that `decode` might refuse."""
        try:
            found = self._decode_envelope(text)
            if found.data_base64 is not None:
                if found.data is not None:
                    return None
                text = found.data_base64
                found.data = self._decode_data(text)
            if not text.isascii():
                text.decode()  # What is skipped is checked as JSON, but not as UTF-8.
        except (ValueError, RecursionError):
            return None
        event = _event(found, found.data, arrival)
        return event if is_enough(event) and not nests_deeper(text, MAX_DEPTH) else None

    def skim_all(self, texts: Sequence[bytes]) -> Sequence[Event]:
        """Up to the first that `decode` might refuse or mend. They lack their times and hops."""
        events, data_texts, decode_data = until_failure(map(self._glimpse, texts)), [], self._decode_data
        with suppress(ValueError, RecursionError):
            for event, text in zip(events, texts, strict=False):
                if event.data_base64 is not None:
                    if event.data is not None:
                        break
                    event.data = decode_data(text := event.data_base64)
                data_texts.append(text)
        return events[: plainly_sound(data_texts, MAX_DEPTH)]


def _shape(paths: Collection[tuple[str, ...]]) -> Any:
    """The type of an object of which msgspec keeps these paths, and skips the rest."""
    if () in paths:
        return Json
    fields = {first: _shape({path[1:] for path in paths if path[0] == first}) for first, *_ in paths}
    return TypedDict("Part", fields, total=False)  # type: ignore[operator]
