"""The one piece of tracing that Tocsin does: passing a trace on."""

import re

from tocsin.core.event import Json

_TRACEPARENT = re.compile(r"(?!ff)([0-9a-f]{2})-((?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2})(-.*)?")


def valid_traceparent(value: Json) -> str:
    """W3C Trace Context, or "". Only a later version than 00 may have more fields, and it is passed on as 00."""
    match = _TRACEPARENT.fullmatch(value) if value and isinstance(value, str) else None
    return f"00-{match[2]}" if match and not (match[1] == "00" and match[3]) else ""
