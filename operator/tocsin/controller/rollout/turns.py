"""Whose turn it is. Only what the operator itself would change waits for one: a user's edit never does."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

import structlog

from tocsin.bus.address import BusAddress
from tocsin.clients.kubernetes import Kubernetes, KubernetesError
from tocsin.controller.children import KINDS, Children
from tocsin.controller.metrics import OperatorMetrics
from tocsin.controller.names import Key, Manifest, Owner
from tocsin.controller.rollout import marks
from tocsin.controller.rollout.marks import INPUT, INSTALLATION, TURN, Stage, Turn, mark
from tocsin.controller.settings import Settings
from tocsin.controller.status.conditions import Findings, Reason, condition
from tocsin.core.status import Problem

log = structlog.get_logger()

_MESSAGES = {
    Stage.WAITING: "its pods run as before, until its turn to get the operator's new image or settings",
    Stage.ROLLING: "its pods are getting the operator's new image or settings",
    Stage.FAILING: "its pods fail with the operator's new image or settings, so no other resource gets those. "
    f"Mend it, roll the chart back, or label it {marks.LABEL}=now to go on without it",
}
_STOPPED = {"stage": "Stopped", "message": "its pods run as before, since the new pods of another resource fail"}


class Rollout:
    def __init__(
        self, api: Kubernetes, settings: Settings, metrics: OperatorMetrics, changed: Callable[[Key], None]
    ) -> None:
        self._api, self._settings, self._metrics, self._changed = api, settings, metrics, changed
        self._installation = marks.installation_of(settings)
        self._in: dict[Stage, dict[Key, None]] = {stage: {} for stage in Stage}
        self._canaries: set[Key] = set()
        # Those whose present pass has left their Deployments as they were.
        self._held: set[Key] = set()
        # Nothing starts until each resource has had a pass: any may be a canary, or in the midst of its turn.
        self._seen: set[Key] = set()
        self._unseen: set[Key] | None = None
        self._listing = asyncio.Lock()

    def begin(self, key: Key) -> None:
        self._held.discard(key)

    async def lets(
        self, resource: Manifest, bus: BusAddress, desired: list[Manifest], live: Sequence[Manifest], children: Children
    ) -> bool:
        """Whether `desired` may now take the place of the `live` Deployments. If so, it is given its marks."""
        key, given = children.owner.key, marks.input_of(resource, bus)
        is_edited = not live or any(_is_edited(resource, each, given) for each in live)
        turn = None if is_edited else marks.turn_of(resource, live)
        if any(mark(each, INSTALLATION) != self._installation for each in live):
            turn = None
            if not is_edited and marks.choice_of(resource) != "now" and any(each["spec"]["replicas"] for each in live):
                if not await self._take_turn(key, resource):
                    await self._hold(given, live, children)
                    return False
                turn = Turn(resource["metadata"]["generation"], int(time.time()), int(marks.has_worked(resource, live)))
        annotations = {INSTALLATION: self._installation, INPUT: given} | ({TURN: str(turn)} if turn else {})
        for each in desired:
            if each["kind"] == "Deployment":
                each["metadata"]["annotations"] = annotations
        return True

    async def _hold(self, given: str, live: Sequence[Manifest], children: Children) -> None:
        self._held.add(children.owner.key)
        for each in live:
            if not mark(each, INPUT):
                await children.patch(each, {"metadata": {"annotations": {INPUT: given}}})

    def note(self, resource: Manifest, children: Children, findings: Findings) -> Findings:
        """The end of a pass. Adds where the resource stands in the rollout."""
        key, stage = children.owner.key, Stage.WAITING if children.owner.key in self._held else None
        if stage is None:
            rolled = [each for each in children.of_kind("Deployment") if mark(each, INSTALLATION) == self._installation]
            stage = marks.stage_of(resource, rolled, findings.verdict, time.time())
        if stage is Stage.ROLLING and key in self._in[Stage.FAILING]:
            # A pod that keeps crashing looks like a new one each time that it starts.
            stage = Stage.FAILING
        self._set(key, stage, is_canary=marks.choice_of(resource) == "canary")
        told = stage and {"stage": stage.value, "message": _MESSAGES[stage]}
        if stage is Stage.WAITING and self._in[Stage.FAILING]:
            told = _STOPPED
        warnings = [Problem(Reason.ROLLOUT_STOPPED, _MESSAGES[stage])] if stage is Stage.FAILING else []
        return replace(findings, warnings=[*findings.warnings, *warnings], fields=findings.fields | {"rollout": told})

    def is_rolling(self, key: Key) -> bool:
        return key in self._in[Stage.ROLLING]

    def pass_over(self, key: Key) -> None:
        """One whose passes keep failing must not keep the others waiting for it to begin."""
        if not (self.is_rolling(key) or key in self._in[Stage.FAILING]):
            self._set(key, None)

    def forget(self, key: Key) -> None:
        self._set(key, None)
        self._seen.discard(key)
        self._held.discard(key)

    async def _take_turn(self, key: Key, resource: Manifest) -> bool:
        if self.is_rolling(key):
            return True
        await self._list_once()
        is_canary = marks.choice_of(resource) == "canary"
        if self._room() <= 0 or (self._canaries - {key} and not is_canary):
            return False
        self._held.discard(key)
        self._set(key, Stage.ROLLING, is_canary=is_canary)
        return True

    def _room(self) -> int:
        if self._unseen is None or self._unseen or self._in[Stage.FAILING]:
            return 0
        return self._settings.max_concurrent_rollouts - len(self._in[Stage.ROLLING])

    async def _list_once(self) -> None:
        async with self._listing:
            if self._unseen is not None:
                return
            found: set[Key] = set()
            for namespace in self._settings.namespaces or (None,):
                for kind in ("EventSource", "Sensor", "SensorPool"):
                    try:
                        async for page in self._api.pages(KINDS[kind], namespace):
                            found.update(Owner.of(each).key for each in page["items"])
                    except KubernetesError as error:
                        # A namespace that has lost its Role holds up no other.
                        if error.status != 403:
                            raise
            self._unseen = found - self._seen
            for key in self._unseen:
                self._changed(key)

    def _set(self, key: Key, stage: Stage | None, *, is_canary: bool = False) -> None:
        before = next((each for each in Stage if key in self._in[each]), None)
        was_stopped, had = bool(self._in[Stage.FAILING]), (self._room(), len(self._canaries))
        self._seen.add(key)
        if self._unseen:
            self._unseen.discard(key)
        (self._canaries.add if stage and is_canary else self._canaries.discard)(key)
        if stage is not before:
            if before:
                del self._in[before][key]
            if stage:
                self._in[stage][key] = None
            self._tell(key, stage)
        waiting = self._in[Stage.WAITING]
        if was_stopped != bool(self._in[Stage.FAILING]):
            due = list(waiting)
        elif stage is not before or had != (self._room(), len(self._canaries)):
            next_up = (each for each in waiting if each in self._canaries or not self._canaries)
            due = list(islice(next_up, max(0, self._room())))
        else:
            due = []
        for each in due:
            self._changed(each)

    def _tell(self, key: Key, stage: Stage | None) -> None:
        self._metrics.set_rollout(key, stage and stage.lower())
        if stage is not Stage.WAITING:
            counts = {each.lower(): len(keys) for each, keys in self._in.items()}
            log.info(f"rollout: {stage.lower() if stage else 'done'}", **key._asdict(), **counts)


def _is_edited(resource: Manifest, deployment: Manifest, given: str) -> bool:
    if known := mark(deployment, INPUT):
        return known != given
    # An operator from before there were marks made it.
    deployed = condition(resource, "Deployed")
    return (deployed.get("status"), deployed.get("observedGeneration")) != ("True", resource["metadata"]["generation"])
