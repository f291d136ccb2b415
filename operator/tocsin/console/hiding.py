"""What the console keeps back. A Secret is only ever named there; this is about what people write in place of one."""

import re

from tocsin.core.event import Json

HIDDEN = "(hidden)"
# What comes between a URL's scheme and host, and all after its host: either may be a credential.
URL = re.compile(r"(?P<scheme>\w://)(?P<login>\S*@)?(?P<host>[^/?#\s]*)(?P<rest>[/?#]\S+)?")
SENSITIVE_WORD = re.compile(r"password|passwd|secret|token|credential|api[-_]?key|authorization", re.IGNORECASE)
# Maps and documents of the user's own, in which anything may be written.
FREE_FORM = ("headers", "metadata", "spec", "source")


def is_sensitive(field: str) -> bool:
    return field == "value" or bool(SENSITIVE_WORD.search(field))


def without_credentials(value: Json, field: str = "") -> Json:
    if isinstance(value, dict):
        if field in FREE_FORM:
            return dict.fromkeys(value, HIDDEN)
        return {name: without_credentials(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [without_credentials(item, field) for item in value]
    if not isinstance(value, str):
        return value
    if is_sensitive(field):
        return HIDDEN
    return URL.sub(lambda url: url["scheme"] + url["host"] + (f"/{HIDDEN}" if url["rest"] else ""), value)
