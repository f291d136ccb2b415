"""What each namespace with a bus gets once: the viewers' key, and network policies. They go with its last bus."""

import base64
import secrets
from collections.abc import Iterator

from tocsin.clients.kubernetes import ApiResource, Kubernetes, KubernetesError
from tocsin.console.protocol import VIEWER_SECRET
from tocsin.controller.children import KINDS
from tocsin.controller.names import MANAGED_BY, MANAGER, Manifest, Owner
from tocsin.controller.settings import Settings
from tocsin.controller.status.conditions import Reason
from tocsin.core.status import Problem

NETWORK_POLICIES = ApiResource("networking.k8s.io/v1", "networkpolicies", "NetworkPolicy")
# The chart's role covers these names alone.
POLICY_NAMES = {"buses": "tocsin-managed-buses", "sensors": "tocsin-managed-sensors"}


class Namespaces:
    def __init__(self, api: Kubernetes, settings: Settings) -> None:
        self._api, self._settings = api, settings
        self._cleared: set[tuple[str, str]] = set()

    async def furnish(self, bus: Owner) -> list[Problem]:
        """What goes wrong here is a warning on the bus, which works all the same."""
        warnings = []
        for resource, name, body in self._wanted():
            try:
                await (self._put(bus, resource, name, body) if body else self._clear(bus, resource, name))
            except KubernetesError as error:
                if body and error.status != 409:
                    warnings.append(Problem(Reason.OBJECT_REFUSED, f"{resource.kind} {name}: {error}"))
        return warnings

    def _wanted(self) -> Iterator[tuple[ApiResource, str, Manifest | None]]:
        gate = self._settings.viewers_gate
        yield KINDS["Secret"], VIEWER_SECRET, {"data": {"gate": _encoded(gate)}} if gate else None
        # With watchNamespaces the chart makes the policies itself.
        for whose, name in POLICY_NAMES.items() if not self._settings.namespaces else ():
            spec = (self._settings.network_policies or {}).get(whose)
            yield NETWORK_POLICIES, name, {"spec": spec} if spec else None

    async def _put(self, bus: Owner, resource: ApiResource, name: str, body: Manifest) -> None:
        live = await self._api.find(resource, bus.key.namespace, name)
        if live and not _is_ours(live):
            raise KubernetesError("it already exists and belongs to someone else: delete it")
        if resource.kind == "Secret":
            body["data"]["key"] = ((live or {}).get("data") or {}).get("key") or _encoded(secrets.token_hex(32))
        owners = live["metadata"].get("ownerReferences", []) if live else []
        if live and bus.reference in owners and all(live.get(field) == body[field] for field in body):
            return
        metadata = {
            "name": name,
            "namespace": bus.key.namespace,
            "labels": {MANAGED_BY: MANAGER},
            "ownerReferences": [*(each for each in owners if each["uid"] != bus.uid), bus.reference],
        }
        document = {"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, **body}
        await self._api.apply(resource, document, field_manager=MANAGER)

    async def _clear(self, bus: Owner, resource: ApiResource, name: str) -> None:
        """Of what an earlier installation made. Settings change only with a restart, so once is enough."""
        namespace = bus.key.namespace
        if (namespace, name) not in self._cleared:
            if (live := await self._api.find(resource, namespace, name)) and _is_ours(live):
                await self._api.delete(resource, namespace, name, uid=live["metadata"]["uid"])
            self._cleared.add((namespace, name))


def _is_ours(document: Manifest) -> bool:
    return bool(document["metadata"].get("labels", {}).get(MANAGED_BY) == MANAGER)


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
