"""An EventBus's streamConfig: YAML text, with Argo Events' names for the event stream's settings."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import AfterValidator

from tocsin.core.event import Json
from tocsin.core.spec import Fault
from tocsin.core.times import parse_duration
from tocsin.languages.documents import read_document
from tocsin.resources.messages import UNKNOWN_FIELD, suggestion
from tocsin.resources.models.sizes import parse_size

_MOST_COPIES = 5  # JetStream's limit


def _count(value: object) -> int:
    if type(value) is not int or value < -1:
        raise ValueError("give a whole number, or -1 for no limit")
    return value or -1


def _size(value: object) -> int:
    return -1 if value in (-1, "-1") else parse_size(value) or -1


def _nanoseconds(value: object) -> int:
    nanoseconds = value if type(value) is int else parse_duration(str(value)) * 1000
    if nanoseconds and nanoseconds < 10**8:
        raise ValueError("is under 100ms (a bare number is nanoseconds): write it like 72h")
    return nanoseconds


def _copies(value: object) -> int:
    if type(value) is not int or not 1 <= value <= _MOST_COPIES:
        raise ValueError(f"give a number from 1 to {_MOST_COPIES}")
    return value


def _retention(value: object) -> str:
    if str(value).lower() not in ("0", "limits"):
        raise ValueError("must be 0 (limits), since Sensors read the stream again after a restart")
    return "limits"


def _discard(value: object) -> str:
    try:
        return {"0": "old", "1": "new", "old": "old", "new": "new"}[str(value).lower()]
    except KeyError:
        raise ValueError("give 0 to drop the oldest events when the stream is full, or 1 to refuse new ones") from None


_SETTINGS = {
    "maxMsgs": ("max_msgs", _count),
    "maxAge": ("max_age", _nanoseconds),
    "maxBytes": ("max_bytes", _size),
    "replicas": ("num_replicas", _copies),
    "duplicates": ("duplicate_window", _nanoseconds),
    "retention": ("retention", _retention),
    "discard": ("discard", _discard),
}
_BY_LOWER_CASE = {name.lower(): setting for name, setting in _SETTINGS.items()}


def _given(text: str) -> dict[str, Json]:
    try:
        given = read_document(text).value or {}
    except ValueError:
        given = None
    if not isinstance(given, dict) or any(isinstance(value, dict | list) for value in given.values()):
        raise ValueError("must be YAML text with a setting on each line, such as maxAge: 72h")
    return given


def unknown_settings(text: str) -> Iterator[Fault]:
    for name in _given(text):
        if name.lower() not in _BY_LOWER_CASE:
            yield Fault(("streamConfig",), f"{UNKNOWN_FIELD} {name}{suggestion(name, _SETTINGS)}", warning=True)


def parse_stream_config(text: str) -> dict[str, Any]:
    """The settings that the text gives, in JetStream's own JSON. Argo reads the names in any letter case."""
    settings: dict[str, Any] = {}
    wrong = []
    for name, value in _given(text).items():
        if name.lower() in _BY_LOWER_CASE and value is not None:
            target, read = _BY_LOWER_CASE[name.lower()]
            try:
                settings[target] = read(value)
            except ValueError as error:
                wrong.append(f"{name}: {error}")
    if 0 < settings.get("max_age", 0) < settings.get("duplicate_window", 0):
        wrong.append("duplicates cannot be longer than maxAge")
    if wrong:
        raise ValueError("; ".join(wrong))
    if 0 < settings.get("max_age", 0) < _nanoseconds("5m"):
        settings.setdefault("duplicate_window", settings["max_age"])
    return settings


def _checked(text: str) -> str:
    parse_stream_config(text)
    return text


StreamConfigText = Annotated[str, AfterValidator(_checked)]
