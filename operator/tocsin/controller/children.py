"""One pass's hold on the objects of one resource: read them, apply them, prune them."""

import asyncio
from collections.abc import Iterable, Sequence

import structlog

from tocsin.clients.kubernetes import ApiResource, Kubernetes, KubernetesError
from tocsin.controller.names import (
    API_VERSION,
    MANAGED_BY,
    MANAGER,
    PLURALS,
    Manifest,
    Owner,
    controller_of,
    digest,
    selector,
)
from tocsin.controller.status import diagnosis
from tocsin.controller.status.conditions import Blocked, Reason, stalled

log = structlog.get_logger()

KINDS = {
    resource.kind: resource
    for resource in (
        *(ApiResource(API_VERSION, plural, kind) for kind, plural in PLURALS.items()),
        ApiResource("apps/v1", "deployments", "Deployment"),
        ApiResource("apps/v1", "statefulsets", "StatefulSet"),
        ApiResource("policy/v1", "poddisruptionbudgets", "PodDisruptionBudget"),
        ApiResource("v1", "configmaps", "ConfigMap"),
        ApiResource("v1", "events", "Event"),
        ApiResource("v1", "pods", "Pod"),
        ApiResource("v1", "secrets", "Secret"),
        ApiResource("v1", "services", "Service"),
    )
}

# Server-side apply answers 500 to an unknown field or a value of the wrong form.
_MALFORMED = ("failed to create typed patch object", "failed to convert new object")

# By kind and name: what was last applied, and the state of the object that came of it.
Applied = dict[tuple[str, str], tuple[str, str]]


def version_of(document: Manifest) -> str:
    return f"{document['metadata']['uid']}/{document['metadata']['resourceVersion']}"


def spec_version_of(document: Manifest) -> str:
    return f"{document['metadata']['uid']}/generation/{document['metadata']['generation']}"


class Children:
    def __init__(self, api: Kubernetes, owner: Owner, applied: Applied) -> None:
        self._api, self.owner, self._applied = api, owner, applied
        self._namespace = owner.key.namespace
        self._live: dict[tuple[str, str], Manifest] = {}
        self.seen: set[str] = set()

    async def load(self, kinds: Sequence[str]) -> None:
        """From the API, not from a cache: a watch can miss a deletion."""
        labels = ",".join(f"{name}={value}" for name, value in selector(self.owner.key).items())
        lists = await asyncio.gather(*(self._api.list(KINDS[kind], self._namespace, labels=labels) for kind in kinds))
        for documents in lists:
            for document in documents:
                self._note(document)

    def of_kind(self, kind: str) -> list[Manifest]:
        """Those that this resource owns, by name."""
        return [
            document for (found, _), document in sorted(self._live.items()) if found == kind and self._is_ours(document)
        ]

    def configs_in_use(self, workload_kind: str) -> list[Manifest]:
        """Until a rollout ends, a pod of an older spec may still be made, so every ConfigMap stays."""
        configs, pods = self.of_kind("ConfigMap"), self.of_kind("Pod")
        if pods and any(map(diagnosis.rollout, self.of_kind(workload_kind))):
            return configs
        names = {name for pod in pods for name in _mounted_configs(pod)}
        return [config for config in configs if config["metadata"]["name"] in names]

    async def claim(self, kind: str, name: str) -> Manifest | None:
        """The object of that name, if there is one that this resource may have. Raises Blocked if it is another's."""
        live = self._live.get((kind, name)) or await self._api.find(KINDS[kind], self._namespace, name)
        if live is None:
            return None
        controller, labels = controller_of(live), live["metadata"].get("labels", {})
        # Ours by its labels, if it was orphaned or restored from a backup.
        orphan = not controller and (selector(self.owner.key) | {MANAGED_BY: MANAGER}).items() <= labels.items()
        if orphan or self._is_ours(live):
            return self._note(live)
        if all(controller.get(field) == self.owner.reference[field] for field in ("apiVersion", "kind", "name")):
            # It belongs to a deleted resource of this name, and the garbage collector has not reached it yet.
            await self.delete(live)
            return None
        holder = (
            f"{controller['kind']} {controller['name']} ({controller['apiVersion']})" if controller else "someone else"
        )
        message = (
            f"{kind} {name} already exists and belongs to {holder}: delete it, or rename this {self.owner.key.kind}"
        )
        raise Blocked(stalled(Reason.NOT_OWNED, message))

    async def apply(self, desired: Sequence[Manifest]) -> None:
        """In order, and none unless all are free to be had. What is as it was left is not written."""
        found = await asyncio.gather(*(self.claim(*_name(document)) for document in desired))
        if any(live and not self._is_ours(live) for live in found):
            await self._confirm_owner()
        for document, live in zip(desired, found, strict=True):
            name, wanted = _name(document), digest(document)
            if live and self._applied.get(name) == (wanted, _state(live)):
                continue
            try:
                if live:
                    await self._take_over_hand_edits(live)
                written = self._note(await self._api.apply(KINDS[name[0]], document, field_manager=MANAGER))
            except KubernetesError as error:
                if error.status in (400, 403, 413, 422) or any(words in str(error) for words in _MALFORMED):
                    raise Blocked(stalled(Reason.OBJECT_REFUSED, f"{name[0]} {name[1]}: {error}")) from None
                raise
            if any(map(_is_hand_edit, written["metadata"].get("managedFields", []))):
                # It came after the object was read, so it is still there, and must not pass for what was applied.
                raise KubernetesError(f"{name[0]} {name[1]} was edited meanwhile", 409, "Conflict")
            self._applied[name] = wanted, _state(written)
            if not live or version_of(live) != version_of(written):
                log.info("applied", **self.owner.key._asdict(), object="/".join(name))

    async def prune(self, kinds: Iterable[str], keep: Iterable[Manifest]) -> None:
        kept = {_name(document) for document in keep}
        for kind in kinds:
            for document in self.of_kind(kind):
                if _name(document) not in kept and "deletionTimestamp" not in document["metadata"]:
                    await self.delete(document)

    async def delete(self, document: Manifest) -> None:
        kind, name = _name(document)
        await self._api.delete(KINDS[kind], self._namespace, name, uid=document["metadata"]["uid"])
        self._live.pop((kind, name), None)
        self._applied.pop((kind, name), None)
        log.info("deleted", **self.owner.key._asdict(), object=f"{kind}/{name}")

    async def delete_leaving_pods(self, document: Manifest) -> None:
        kind, name = _name(document)
        options = {"propagationPolicy": "Orphan", "preconditions": {"uid": document["metadata"]["uid"]}}
        await self._api.request("DELETE", KINDS[kind].path(self._namespace, name), body=options)
        log.info("deleted, leaving its pods", **self.owner.key._asdict(), object=f"{kind}/{name}")

    async def patch(self, document: Manifest, change: Manifest) -> None:
        kind, name = _name(document)
        self._note(await self._api.patch(KINDS[kind], self._namespace, name, change))

    async def _confirm_owner(self) -> None:
        """A delete with --cascade=orphan may have begun during this pass. What it adopted would go with the owner."""
        key = self.owner.key
        owner = await self._api.find(KINDS[key.kind], key.namespace, key.name)
        if not owner or owner["metadata"]["uid"] != self.owner.uid or "deletionTimestamp" in owner["metadata"]:
            raise KubernetesError(f"{key.kind} {key.name} is being deleted", 409, "Conflict")

    async def _take_over_hand_edits(self, live: Manifest) -> None:
        """Apply leaves alone the fields that others added. Counting kubectl's as ours makes it remove them."""
        entries = live["metadata"].get("managedFields", [])
        ours = [entry for entry in entries if (entry["manager"], entry["operation"]) == (MANAGER, "Apply")]
        edits = [entry for entry in entries if _is_hand_edit(entry)]
        if ours and edits:
            fields: Manifest = {}
            for entry in ours + edits:
                fields = _union(fields, entry["fieldsV1"])
            merged = [ours[0] | {"fieldsV1": fields}, *(entry for entry in entries if entry not in ours + edits)]
            version = live["metadata"]["resourceVersion"]
            await self.patch(live, {"metadata": {"managedFields": merged, "resourceVersion": version}})

    def _note(self, document: Manifest) -> Manifest:
        self._live[_name(document)] = document
        self.seen.add(version_of(document))
        return document

    def _is_ours(self, document: Manifest) -> bool:
        if document["kind"] == "Pod":
            labels: dict[str, str] = document["metadata"]["labels"]
            return self.owner.labels.items() <= labels.items()
        return controller_of(document).get("uid") == self.owner.uid


def _name(document: Manifest) -> tuple[str, str]:
    return document["kind"], document["metadata"]["name"]


def _mounted_configs(pod: Manifest) -> list[str]:
    volumes = pod["spec"].get("volumes", [])
    sources = [source for volume in volumes for source in volume.get("projected", {}).get("sources", [volume])]
    return [source["configMap"]["name"] for source in sources if "configMap" in source]


def _state(document: Manifest) -> str:
    """Changes when the object does, but not with its status or the count of its rollouts."""
    metadata = {name: document["metadata"].get(name) for name in ("uid", "labels", "ownerReferences")}
    metadata["annotations"] = document["metadata"].get("annotations", {}) | {"deployment.kubernetes.io/revision": ""}
    return digest(document | {"metadata": metadata, "status": None})


def _is_hand_edit(entry: Manifest) -> bool:
    # The mark of `kubectl rollout restart` stays, since removing it would roll the pods a second time.
    by_kubectl = entry["manager"].startswith("kubectl") and entry["manager"] != "kubectl-rollout"
    return bool(by_kubectl and not entry.get("subresource"))


def _union(left: Manifest, right: Manifest) -> Manifest:
    return {name: _union(left.get(name, {}), right.get(name, {})) for name in left | right}
