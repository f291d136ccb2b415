"""The `k8s` trigger."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from tocsin.core.errors import ActionResult
from tocsin.core.event import Firing, Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault
from tocsin.languages.scripts.suspension import suspendable
from tocsin.triggers.framework.base import Attempt
from tocsin.triggers.kubernetes.objects import (
    Object,
    ObjectAction,
    create_once,
    placed,
    require_name,
    until_no_conflict,
)

if TYPE_CHECKING:
    from tocsin.clients.kubernetes import ApiResource, Kubernetes


class K8sTrigger(ObjectAction):
    """Creates, changes or deletes an object of any kind."""

    operation: Literal["create", "update", "patch", "delete", ""] = Field(
        "create", description="update and patch create an object that is missing; delete passes it over."
    )
    patch_strategy: Literal[
        "application/merge-patch+json", "application/strategic-merge-patch+json", "application/apply-patch+yaml", ""
    ] = Field("", description="How patch is sent. The default is application/merge-patch+json.")
    live_object: bool = Field(False, description="For update: write the parameters into the object in the cluster.")

    @property
    def _edits_live_object(self) -> bool:
        return self.live_object and self.operation == "update"

    def faults(self) -> Iterator[Fault]:
        yield from super().faults()
        if self.live_object and not self._edits_live_object:
            yield Fault(("liveObject",), "has no effect unless operation is update", warning=True)
        if self.patch_strategy and self.operation != "patch":
            yield Fault(("patchStrategy",), "has no effect unless operation is patch", warning=True)

    def check(self, built: Object) -> Object:
        return require_name(super().check(built), may_generate=self.operation in ("create", ""))

    def preview_resource(self, firing: Firing, secrets: Secrets) -> Json:
        found = None if self._edits_live_object else self.source.at_hand(secrets)
        return None if found is None else self.build(found, firing)

    async def send(self, kube: Kubernetes, attempt: Attempt) -> ActionResult | None:
        from tocsin.triggers.kubernetes.outcome import await_outcome

        fetched = await self.source.fetch(attempt)
        if self._edits_live_object:
            built = self.check(fetched)
        else:
            built = await suspendable(self.build, fetched, attempt.firing)
        resource = await kube.resource_for(built["apiVersion"], built["kind"])
        built = placed(built, resource, attempt)
        if self.operation == "delete":
            await kube.delete(resource, built["metadata"]["namespace"], built["metadata"]["name"])
            return None
        if self.operation == "update":
            live = await until_no_conflict(partial(self._update, kube, resource, built, attempt.firing))
        elif self.operation == "patch":
            live = await until_no_conflict(partial(self._patch, kube, resource, built))
        else:
            live = await create_once(kube, resource, built, attempt)
        return await await_outcome(kube, resource, live, attempt.policy)

    async def _update(self, kube: Kubernetes, resource: ApiResource, built: Object, firing: Firing) -> Object:
        where = built["metadata"]["namespace"], built["metadata"]["name"]
        if self.live_object:
            edited = await suspendable(self.build, await kube.get(resource, *where), firing)
            return await kube.replace(resource, edited)
        live = await kube.find(resource, *where)
        return await (kube.replace(resource, merged(live, built)) if live else kube.create(resource, built))

    async def _patch(self, kube: Kubernetes, resource: ApiResource, built: Object) -> Object:
        from tocsin.clients.kubernetes import APPLY_PATCH, MERGE_PATCH, KubernetesError

        if self.patch_strategy == APPLY_PATCH:
            return await kube.apply(resource, built)
        where = built["metadata"]["namespace"], built["metadata"]["name"]
        try:
            return await kube.patch(resource, *where, built, content_type=self.patch_strategy or MERGE_PATCH)
        except KubernetesError as error:
            if error.status != 404:
                raise
        return await kube.create(resource, built)


def merged(live: Json, wanted: Json) -> Json:
    """Maps are merged, and anything else is replaced."""
    if isinstance(live, dict) and isinstance(wanted, dict):
        return live | {key: merged(live.get(key), value) for key, value in wanted.items()}
    return live if wanted is None else wanted
