"""Sizes in bytes, as Kubernetes and NATS spell them."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, WithJsonSchema

MIB = 2**20
GIB = 2**30

_BINARY = {"Ki": 2**10, "Mi": MIB, "Gi": GIB, "Ti": 2**40, "Pi": 2**50}
_DECIMAL = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "G": 10**9, "T": 10**12, "P": 10**15}
# To NATS, 1MB is what 1Mi is to Kubernetes.
_NATS = {f"{unit[0]}{end}": size for unit, size in _BINARY.items() for end in ("B", "IB")}
_SIZE = re.compile(r"(\d{1,19}(?:\.\d+)?) ?([A-Za-z]*)")


def parse_size(value: object) -> int:
    if match := _SIZE.fullmatch(str(value)):
        amount, unit = match.groups()
        if factor := _BINARY.get(unit) or _DECIMAL.get(unit) or _NATS.get(unit.upper()):
            return int(Decimal(amount) * factor)
    raise ValueError(f"{value!r} is not a size: write it like 512Mi, 20Gi or a number of bytes")


def format_size(size: int) -> str:
    """As a Kubernetes quantity."""
    for unit, factor in reversed(_BINARY.items()):
        if size and size % factor == 0:
            return f"{size // factor}{unit}"
    return str(size)


def _positive_size(value: object) -> int:
    if not (size := parse_size(value)):
        raise ValueError("must be more than 0")
    return size


# Text or a number in the manifest, bytes in the model.
Size = Annotated[
    int,
    BeforeValidator(_positive_size),
    PlainSerializer(format_size),
    WithJsonSchema({"x-kubernetes-int-or-string": True}),
]
