"""One pass over an EventBus."""

import base64
from dataclasses import replace
from datetime import UTC, datetime

from tocsin.bus.address import BusAddress
from tocsin.clients.kubernetes import ApiResource, Kubernetes
from tocsin.controller.bus import objects as bus_objects
from tocsin.controller.bus.credentials import ROOT_KEYS, Credentials, credentials_for
from tocsin.controller.bus.streams import Streams
from tocsin.controller.children import Children
from tocsin.controller.names import BusNames, Manifest
from tocsin.controller.references import first_missing
from tocsin.controller.settings import Settings
from tocsin.controller.status import diagnosis
from tocsin.controller.status.conditions import Blocked, Findings, Reason, State, Verdict, stalled, waiting
from tocsin.core.errors import TocsinError
from tocsin.core.spec import references
from tocsin.core.status import Problem
from tocsin.resources.models.eventbus import EventBus, JetStream

# Secrets and volume claims are never pruned: they stay until the EventBus is deleted.
_OWNED = ("ConfigMap", "PodDisruptionBudget", "Service", "StatefulSet")
_CLAIMS = ApiResource("v1", "persistentvolumeclaims", "PersistentVolumeClaim")


class Buses:
    def __init__(self, api: Kubernetes, settings: Settings, streams: Streams) -> None:
        self._api, self._settings, self._streams = api, settings, streams

    async def reconcile(self, document: Manifest, resource: EventBus, children: Children) -> Findings:
        """Raises Blocked."""
        await children.load((*_OWNED, "Pod"))
        if external := resource.spec.jetstream_exotic:
            return await self._external(external.address(), children)
        assert resource.spec.managed, "a valid EventBus is one or the other"
        findings = await self._managed(resource.spec.managed, children)
        (servers,) = children.of_kind("StatefulSet")
        overdue = diagnosis.is_bus_overdue(document, servers, children.of_kind("Pod"), datetime.now(UTC))
        if overdue and findings.verdict.state is State.RECONCILING:
            return replace(findings, verdict=diagnosis.given_up(findings.verdict))
        return findings

    async def _external(self, address: BusAddress, children: Children) -> Findings:
        """The operator never connects to an address that a user gave: the pods do, and report on it."""
        await children.prune(_OWNED, keep=[])
        missing = await first_missing(self._api, children.owner.key.namespace, (ref for _, ref in references(address)))
        verdict = missing or Verdict(State.READY, Reason.EXTERNAL, "its users report whether they can connect")
        return Findings(verdict, deployed=True, fields=_config(address))

    async def _managed(self, bus: JetStream, children: Children) -> Findings:
        names = BusNames(children.owner.key)
        replacing = Blocked(waiting(Reason.PROGRESSING, f"StatefulSet {names.stateful_set} is being replaced"))
        if running := await children.claim("StatefulSet", names.stateful_set):
            if "deletionTimestamp" in running["metadata"]:
                raise replacing
            bus_objects.check_change(bus, running)
        else:
            bus_objects.check_heir(bus, await children.claim("Secret", names.root_secret) or {})
        await self._settle_claims(bus, children, running)
        credentials = await _credentials(names, children, in_use=running is not None)
        desired = bus_objects.desired(bus, children.owner, credentials, self._settings)
        if running and bus_objects.claims_for_another(bus, children.owner, running):
            # Claim templates cannot be edited. The next StatefulSet adopts the pods, and finds the claims by name.
            await children.delete_leaving_pods(running)
            raise replacing
        await children.apply(desired)
        await children.prune(_OWNED, keep=[*desired, *children.configs_in_use("StatefulSet")])

        address = bus_objects.address_of(bus, names)
        ready = "1 server is ready" if bus.replicas == 1 else f"{bus.replicas} servers are ready"
        findings = Findings(Verdict(State.READY, Reason.RUNNING, ready), deployed=True, fields=_config(address))
        (servers,) = children.of_kind("StatefulSet")
        if trouble := diagnosis.pod_trouble(diagnosis.living(children.of_kind("Pod"))) or diagnosis.rollout(servers):
            return replace(findings, verdict=trouble)
        if not self._settings.in_cluster:
            message = "the operator runs outside the cluster, so it neither updates the stream nor sweeps up journals"
            return replace(findings, warnings=[Problem(Reason.BUS_NOT_CHECKED, message)])
        try:
            await self._streams.tend(names.key.namespace, address, bus_objects.client_data(credentials))
        except TocsinError as error:
            return replace(findings, verdict=waiting(Reason.STREAM_NOT_READY, f"cannot set up the stream: {error}"))
        return findings

    async def _settle_claims(self, bus: JetStream, children: Children, running: Manifest | None) -> None:
        """A StatefulSet's template serves only new claims, so those that exist are told of persistence.retain here."""
        owner, is_retained = children.owner, bus_objects.is_retained(bus)
        is_settled = running and not is_retained and not bus_objects.claims_for_another(bus, owner, running)
        names = BusNames(owner.key)
        for index in range(bus.replicas) if bus.persistence and not is_settled else ():
            name = f"{names.volume}-{names.stateful_set}-{index}"
            metadata = (await self._api.find(_CLAIMS, owner.key.namespace, name) or {}).get("metadata")
            if metadata and is_retained != (bus_objects.RETAINED in metadata.get("annotations", {})):
                others = [each for each in metadata.get("ownerReferences", []) if each["kind"] != "EventBus"]
                change = {
                    "resourceVersion": metadata["resourceVersion"],
                    "annotations": {bus_objects.RETAINED: "true" if is_retained else None},
                    "ownerReferences": others if is_retained else [*others, owner.reference],
                }
                await self._api.patch(_CLAIMS, owner.key.namespace, name, {"metadata": change})


async def _credentials(names: BusNames, children: Children, *, in_use: bool) -> Credentials:
    """Either Secret restores the other. With both gone, new credentials would lock every running pod out."""
    stored: dict[str, str] = {}
    for name in (names.server_secret, names.root_secret):
        secret = await children.claim("Secret", name) or {}
        data = secret.get("data") or {}
        stored |= {key: base64.b64decode(value).decode(errors="replace") for key, value in data.items() if value}
    secrets = f"the Secrets {names.root_secret} and {names.server_secret}"
    if in_use and not all(key in stored for key in ROOT_KEYS):
        cure = f"restore one, or delete the StatefulSet {names.stateful_set} to get new credentials"
        raise Blocked(stalled(Reason.CREDENTIALS_LOST, f"{secrets} are both gone: {cure}"))
    try:
        return credentials_for(names.host, stored, datetime.now(UTC))
    except ValueError:
        message = f"ca.key is damaged in one of {secrets}: delete that one, and the other restores it"
        raise Blocked(stalled(Reason.CREDENTIALS_LOST, message)) from None


def _config(address: BusAddress) -> Manifest:
    return {"config": {"jetstream": address.model_dump(mode="json", exclude_unset=True, exclude_none=True)}}
