"""What makes a header that a user gives unfit to send."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from tocsin.core.spec import Fault
from tocsin.net.auth import SecureHeader

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
BROKEN_VALUE = "holds a line break or another control character"

_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")
# These say where a request ends, so a wrong value would let a body pass for a second request.
_FRAMING = ("content-length", "transfer-encoding")


@lru_cache(maxsize=256)
def name_fault(name: str) -> str:
    if not _NAME.fullmatch(name):
        return "is not a valid header name"
    return "is worked out from the payload: remove it" if name.lower() in _FRAMING else ""


def header_faults(headers: Mapping[str, str], secure_headers: Sequence[SecureHeader], host: str) -> Iterator[Fault]:
    for name, value in headers.items():
        if fault := name_fault(name) or (CONTROL_CHARACTER.search(value) and BROKEN_VALUE):
            yield Fault(("headers", name), fault)
    for index, header in enumerate(secure_headers):
        if fault := name_fault(header.name):
            yield Fault(("secureHeaders", index, "name"), fault)
    if CONTROL_CHARACTER.search(host):
        yield Fault(("host",), BROKEN_VALUE)
