"""The Secrets and ConfigMaps among a set of manifests, which serve references outside a cluster."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field

from tocsin.core.errors import MissingReference
from tocsin.core.event import Json
from tocsin.core.spec import Fault, KeyRef, SecretRef
from tocsin.resources.messages import kind_of, suggestion

# For each kind: its fields that hold values, weakest first, and whether they are in base64.
_FIELDS = {"Secret": {"data": True, "stringData": False}, "ConfigMap": {"binaryData": True, "data": False}}
STORED_KINDS = tuple(_FIELDS)


@dataclass(frozen=True, slots=True)
class StoredValues:
    """Implements core.interfaces.Secrets."""

    # By kind and name.
    objects: dict[tuple[str, str], dict[str, bytes]] = field(default_factory=dict, repr=False)

    def read(self, ref: KeyRef) -> str:
        kind = "Secret" if isinstance(ref, SecretRef) else "ConfigMap"
        values = self.objects.get((kind, ref.name))
        if values is None:
            raise MissingReference(f"{kind} {ref.name} is not among the manifests")
        if ref.key not in values:
            raise MissingReference(f"{kind} {ref.name} has no key {ref.key}{suggestion(ref.key, values)}")
        try:
            return values[ref.key].decode().removesuffix("\n")
        except UnicodeDecodeError:
            raise MissingReference(f"key {ref.key} of {kind} {ref.name} is not UTF-8 text") from None


def read_values(document: dict[str, Json], values: dict[str, bytes]) -> Iterator[Fault]:
    """Fill `values` from a Secret or ConfigMap. No fault quotes a value."""
    for name, encoded in _FIELDS[document["kind"]].items():
        given = document.get(name) or {}
        if not isinstance(given, dict):
            yield Fault((name,), f"must be a map of keys to values, not {kind_of(given)}")
            continue
        for key, value in given.items():
            if not isinstance(value, str | None):
                yield Fault((name, key), f"must be text, not {kind_of(value)}: put it in quotes, or after a |")
                continue
            text = value or ""
            try:
                values[key] = base64.b64decode("".join(text.split()), validate=True) if encoded else text.encode()
            except ValueError:
                plain = next(other for other in _FIELDS[document["kind"]] if other != name)
                yield Fault((name, key), f"is not base64: encode it, or move it to {plain}")
