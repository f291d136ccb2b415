"""Whether the Secrets and ConfigMaps that a resource names exist."""

from collections.abc import Iterable

from tocsin.clients.kubernetes import Kubernetes
from tocsin.controller.children import KINDS
from tocsin.controller.status.conditions import Reason, Verdict, waiting
from tocsin.core.spec import KeyRef, SecretRef


async def first_missing(api: Kubernetes, namespace: str, refs: Iterable[KeyRef]) -> Verdict | None:
    wanted: dict[tuple[str, str], set[str]] = {}
    for ref in refs:
        if not ref.optional:
            wanted.setdefault(("Secret" if isinstance(ref, SecretRef) else "ConfigMap", ref.name), set()).add(ref.key)
    for (kind, name), keys in wanted.items():
        reason = Reason.SECRET_NOT_FOUND if kind == "Secret" else Reason.CONFIG_MAP_NOT_FOUND
        found = await api.find(KINDS[kind], namespace, name)
        if found is None:
            return waiting(reason, f"there is no {kind} {name} in this namespace")
        if absent := keys - {*(found.get("data") or ()), *(found.get("binaryData") or ())}:
            return waiting(reason, f"{kind} {name} has no key {', '.join(sorted(absent))}")
    return None
