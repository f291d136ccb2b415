"""Secrets and ConfigMaps as a pod sees them: files, which the kubelet replaces when they change."""

import time
from pathlib import Path

from tocsin.core.errors import MissingReference
from tocsin.core.spec import KeyRef, SecretRef

_FRESH_SECONDS = 1.0


class MountedValues:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._cache: dict[tuple[type[KeyRef], str, str], tuple[float, str]] = {}

    def read(self, ref: KeyRef) -> str:
        which, now = (type(ref), ref.name, ref.key), time.monotonic()
        cached = self._cache.get(which)
        if cached is None or now > cached[0]:
            cached = self._cache[which] = (now + _FRESH_SECONDS, self._read_file(ref))
        return cached[1]

    def _read_file(self, ref: KeyRef) -> str:
        folder, kind = ("secrets", "Secret") if isinstance(ref, SecretRef) else ("config", "ConfigMap")
        try:
            return (self._root / folder / ref.name / ref.key).read_bytes().decode().removesuffix("\n")
        except OSError:
            raise MissingReference(f"the {kind} {ref.name} is missing, or has no key {ref.key}") from None
        except UnicodeDecodeError:
            raise MissingReference(f"the key {ref.key} of the {kind} {ref.name} is not UTF-8 text") from None
