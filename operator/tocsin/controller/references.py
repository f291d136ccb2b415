"""Whether the Secrets and ConfigMaps that a resource names exist, and go on existing."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from tocsin.clients.kubernetes import Kubernetes, KubernetesError
from tocsin.controller.children import KINDS
from tocsin.controller.names import Key
from tocsin.controller.status.conditions import Reason, Verdict, waiting
from tocsin.core.spec import KeyRef, SecretRef

_LOOK_SECONDS = 10

# The keys of each Secret or ConfigMap: those that are wanted, or those that it has (None if it does not exist).
_Wanted = Mapping[Key, set[str]]
_Found = Mapping[Key, set[str] | None]


async def first_missing(api: Kubernetes, namespace: str, refs: Iterable[KeyRef]) -> Verdict | None:
    wanted = _wanted(namespace, refs)
    return _first_missing(wanted, {holder: await _keys_of(api, holder) for holder in wanted})


class References:
    """Watching Secrets would need the right to list them all. So this asks for each, once however many name it."""

    def __init__(self, api: Kubernetes, changed: Callable[[Key], None]) -> None:
        self._api, self._changed = api, changed
        self._followed: dict[Key, tuple[_Wanted, Verdict | None]] = {}

    async def check(self, key: Key, refs: list[KeyRef]) -> Verdict | None:
        """What is missing now. `changed` is called when that is no longer the answer."""
        missing = await first_missing(self._api, key.namespace, refs)
        self._followed[key] = _wanted(key.namespace, refs), missing
        return missing

    def forget(self, key: Key) -> None:
        self._followed.pop(key, None)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_SECONDS)
            found: dict[Key, set[str] | None] = {}
            for key, (wanted, missing) in list(self._followed.items()):
                # The resource's own next pass reports an API server that refuses.
                with suppress(KubernetesError):
                    found |= {holder: await _keys_of(self._api, holder) for holder in wanted if holder not in found}
                    if _first_missing(wanted, found) != missing:
                        self._changed(key)


def _wanted(namespace: str, refs: Iterable[KeyRef]) -> _Wanted:
    wanted: dict[Key, set[str]] = {}
    for ref in refs:
        if not ref.optional:
            holder = Key("Secret" if isinstance(ref, SecretRef) else "ConfigMap", namespace, ref.name)
            wanted.setdefault(holder, set()).add(ref.key)
    return wanted


async def _keys_of(api: Kubernetes, holder: Key) -> set[str] | None:
    found = await api.find(KINDS[holder.kind], holder.namespace, holder.name)
    return None if found is None else {*(found.get("data") or ()), *(found.get("binaryData") or ())}


def _first_missing(wanted: _Wanted, found: _Found) -> Verdict | None:
    for holder, keys in wanted.items():
        reason = Reason.SECRET_NOT_FOUND if holder.kind == "Secret" else Reason.CONFIG_MAP_NOT_FOUND
        if (present := found[holder]) is None:
            return waiting(reason, f"there is no {holder.kind} {holder.name} in this namespace")
        if absent := keys - present:
            return waiting(reason, f"{holder.kind} {holder.name} has no key {', '.join(sorted(absent))}")
    return None
