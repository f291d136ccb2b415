"""Passing a trace on, and whether spans are sent as well."""

import os
import re
from functools import cache
from importlib import import_module

import structlog

from tocsin.core.event import Json

_TRACEPARENT = re.compile(r"(?!ff)([0-9a-f]{2})-((?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2})(-.*)?")


def valid_traceparent(value: Json) -> str:
    """W3C Trace Context, or "". Only a later version than 00 may have more fields, and it is passed on as 00."""
    match = _TRACEPARENT.fullmatch(value) if value and isinstance(value, str) else None
    return f"00-{match[2]}" if match and not (match[1] == "00" and match[3]) else ""


def sends_spans() -> bool:
    """Ask this before importing anything that makes them."""
    endpoint = os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    is_off = (
        os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true" or os.environ.get("OTEL_TRACES_EXPORTER") == "none"
    )
    return bool(endpoint) and not is_off and _has_exporter()


@cache
def _has_exporter() -> bool:
    """A shell may have the variable for other programs, so a missing extra stops nothing."""
    try:
        import_module("opentelemetry.exporter.otlp.proto.http")
    except ModuleNotFoundError:
        structlog.get_logger().warning("no spans are sent: in a clone of Tocsin, run pip install '.[otel]'")
        return False
    return True
