"""A reply as an event's data holds it: `{status, headers, body}`, read as a webhook's request is."""

from __future__ import annotations

import codecs
import re
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING
from urllib.parse import parse_qs

from tocsin.core.event import MAX_DEPTH, Json
from tocsin.core.json_text import nests_deeper, read_json

if TYPE_CHECKING:
    from tocsin.net.client import Reply

MASK = "*** Masked Auth Secret ***"

# The tokens of paging are no credentials, and a Sensor may need them.
_CREDENTIAL = re.compile(r"cookie|authorization|secret|password|signature|api-?key|(?<!page-)(?<!continuation-)token")
_CHARSET = re.compile(r"charset=\"?([-\w]+)")
# Room for the levels that an event puts around a body.
_DEEPEST_BODY = MAX_DEPTH - 4


def reply_data(reply: Reply, also_secret: Collection[str] = ()) -> dict[str, Json]:
    """A body that was cut is left out. `also_secret` names more headers to mask, in lower case."""
    headers: dict[str, list[str]] = {}
    for given, value in reply.headers.items():
        name, is_credential = _header(given)
        headers.setdefault(name, []).append(MASK if is_credential or given.lower() in also_secret else value)
    data: dict[str, Json] = {"status": reply.status, "headers": headers}
    if not reply.cut:
        data["body"] = read_body(reply.body, reply.headers.get("Content-Type", "")) if reply.body else None
    return data


def read_body(body: bytes, content_type: str = "") -> Json:
    """Null, JSON, a form's fields, or else text. It never fails, since the request has had its effect."""
    if not (body := body.removeprefix(codecs.BOM_UTF8)):
        return None
    with suppress(ValueError, RecursionError):
        value = read_json(body)
        if not nests_deeper(body, _DEEPEST_BODY):
            return value
    content_type = content_type.lower()
    try:
        text = body.decode(charset[1] if (charset := _CHARSET.search(content_type)) else "utf-8", "replace")
        text.encode()  # Some charsets can spell half a surrogate pair.
    except (LookupError, ValueError):
        text = body.decode(errors="replace")
    is_form = content_type.startswith("application/x-www-form-urlencoded")
    return parse_qs(text, keep_blank_values=True) if is_form else text


@lru_cache(maxsize=512)
def _header(name: str) -> tuple[str, bool]:
    """Its canonical name, and whether it holds a credential."""
    return "-".join(part.capitalize() for part in name.split("-")), bool(_CREDENTIAL.search(name.lower()))
