"""One pass over a SensorPool."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tocsin.bus.address import BusAddress
from tocsin.clients.kubernetes import Kubernetes, KubernetesError
from tocsin.controller.children import Children
from tocsin.controller.loop.directory import Directory
from tocsin.controller.names import GROUP, Key, Manifest, digest
from tocsin.controller.pool import objects
from tocsin.controller.pool.placement import Group
from tocsin.controller.pool.roster import Roster
from tocsin.controller.pool.seats import Seat, pack, stored_bus, stored_seats
from tocsin.controller.pool.status import GroupView, PoolView
from tocsin.controller.rollout.turns import Rollout
from tocsin.controller.settings import Settings
from tocsin.controller.status import diagnosis
from tocsin.controller.status.conditions import Blocked, Findings
from tocsin.controller.status.reports import targets_of
from tocsin.controller.workload.finding_bus import find_bus
from tocsin.controller.workload.status import OUT_OF_REACH
from tocsin.resources.models.sensorpool import SensorPool

_OWNED = ("Deployment", "PodDisruptionBudget", "ConfigMap")
_REFRESHED = "tocsin.dev/refreshed"
_REFRESH_SECONDS = 2


class Pools:
    def __init__(
        self, api: Kubernetes, settings: Settings, directory: Directory, roster: Roster, rollout: Rollout
    ) -> None:
        self._api, self._settings, self._directory, self._roster = api, settings, directory, roster
        self._rollout = rollout

    async def reconcile(self, document: Manifest, resource: SensorPool | Blocked, children: Children) -> Findings:
        """An invalid pool keeps its pods as they are, and its members' edits still reach them."""
        pool = children.owner
        await children.load((*_OWNED, "Pod"))
        self._roster.take_over(pool, stored_seats(pool, children.of_kind("ConfigMap")))
        seats: dict[Group, list[Seat]] = {}
        for seat in self._roster.seats_in(pool):
            seats.setdefault(seat.group, []).append(seat)
        self._directory.set_reads(pool.key, {Key("EventBus", pool.key.namespace, group.bus) for group in seats})
        groups = {
            group: await self._deploy(document, resource, group, seats[group], children) for group in sorted(seats)
        }
        await children.prune(_OWNED, keep=[each for group in groups for each in _of_group(children, group, *_OWNED)])

        view = await self._roster.show(pool, groups, targets_of(diagnosis.living(children.of_kind("Pod"))))
        for group in groups.values():
            await _refresh_mounts(view, group, children)
        if isinstance(resource, Blocked):
            return Findings(resource.verdict, fields=view.figures())
        warnings = [OUT_OF_REACH] if any(map(view.is_out_of_reach, groups)) else []
        deployed = not any(group.blocked for group in groups.values())
        return Findings(view.verdict(), deployed=deployed, warnings=warnings, fields=view.figures())

    async def _deploy(
        self,
        document: Manifest,
        resource: SensorPool | Blocked,
        group: Group,
        seats: Sequence[Seat],
        children: Children,
    ) -> GroupView:
        """What blocks one group holds up no other."""
        pool, present = children.owner, _of_group(children, group, "ConfigMap")
        view = GroupView({}, None, _of_group(children, group, "Pod"))
        try:
            try:
                address, bus_trouble = await find_bus(self._api, group.bus, children)
            except Blocked as blocked:
                # Members must still be able to leave.
                if not (stored := stored_bus(present)):
                    raise
                address, bus_trouble = BusAddress.model_validate_json(stored), blocked.verdict.message
            config_maps, left_out = pack(pool, group, address.model_dump_json(exclude_unset=True), seats, present)
            await children.apply(config_maps)
            seated = {seat.sensor.uid: seat for seat in seats if seat not in left_out}
            view = replace(view, seats=seated, bus_trouble=bus_trouble, left_out=left_out)
            await _prune_group(children, group, "ConfigMap", config_maps)
            if isinstance(resource, Blocked):
                raise resource
            running = _deployment(children, group)
            desired = objects.desired(resource.spec, pool, group, address, seats, running, self._settings)
            # A member's edit that needs a new mount cannot wait for a rollout.
            live = [running] if running and objects.has_mounts_for(running, seats) else []
            if await self._rollout.lets(document, address, desired, live, children):
                await children.apply(desired)
                await _prune_group(children, group, "PodDisruptionBudget", desired)
        except Blocked as blocked:
            view = replace(view, blocked=blocked.verdict)
        return replace(view, deployment=_deployment(children, group))


def _of_group(children: Children, group: Group, *kinds: str) -> list[Manifest]:
    found = (each for kind in kinds for each in children.of_kind(kind))
    return [each for each in found if each["metadata"].get("labels", {}).get(GROUP) == group.label]


def _deployment(children: Children, group: Group) -> Manifest | None:
    return next(iter(_of_group(children, group, "Deployment")), None)


async def _prune_group(children: Children, group: Group, kind: str, keep: Sequence[Manifest]) -> None:
    ours = _of_group(children, group, kind)
    await children.prune([kind], keep=[*keep, *(each for each in children.of_kind(kind) if each not in ours)])


async def _refresh_mounts(view: PoolView, group: GroupView, children: Children) -> None:
    """The kubelet refreshes a pod's mounts about once a minute, or at once when the pod changes.

    It may hear of the pod before it hears of the ConfigMap, so a pod that stays behind is annotated again.
    """
    members = digest(sorted((uid, seat.generation, seat.has_references) for uid, seat in group.seats.items()))
    mark = f"{members}/{int(time.time() / _REFRESH_SECONDS)}"
    for pod in diagnosis.living(group.pods):
        present = pod["metadata"].get("annotations", {}).get(_REFRESHED, "")
        is_due = not present.startswith(members) or (present != mark and view.is_behind(group, pod["metadata"]["name"]))
        if is_due and pod["status"].get("phase") == "Running":
            # The pod may have gone. And if it cannot be annotated, the edit is only late.
            with suppress(KubernetesError):
                await children.patch(pod, {"metadata": {"annotations": {_REFRESHED: mark}}})
