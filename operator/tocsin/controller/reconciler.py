"""One pass over any resource: read it, check it, put its objects in place, and say how it stands."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime

import aiohttp
import structlog

from tocsin.clients.kubernetes import Kubernetes, KubernetesError
from tocsin.controller.bus.reconcile import Buses
from tocsin.controller.bus.streams import Streams
from tocsin.controller.checks import Checked, Checks
from tocsin.controller.children import KINDS, Applied, Children, version_of
from tocsin.controller.loop.directory import Directory
from tocsin.controller.loop.queue import Done, WorkQueue
from tocsin.controller.metrics import OperatorMetrics
from tocsin.controller.names import MANAGER, Key, Manifest, Owner
from tocsin.controller.namespaces import Namespaces
from tocsin.controller.pool.reconcile import Pools
from tocsin.controller.pool.roster import Roster
from tocsin.controller.references import References
from tocsin.controller.rollout.turns import Rollout
from tocsin.controller.settings import Settings
from tocsin.controller.status.conditions import (
    Blocked,
    Findings,
    Notice,
    Reason,
    describe_faults,
    notices_of,
    stalled,
    status_of,
    waiting,
)
from tocsin.controller.status.reports import Reporter
from tocsin.controller.workload.reconcile import Workloads
from tocsin.core.errors import TocsinError, describe
from tocsin.core.status import Problem
from tocsin.core.waiting import alongside
from tocsin.resources.models.eventbus import EventBus
from tocsin.resources.models.eventsource import EventSource
from tocsin.resources.models.sensor import Sensor
from tocsin.resources.models.sensorpool import SensorPool

log = structlog.get_logger()

# No watch announces the end of these, so the resource is looked at again after this many seconds.
_LOOK_AGAIN: dict[str, float] = {
    Reason.SECRET_NOT_FOUND: 10,
    Reason.CONFIG_MAP_NOT_FOUND: 10,
    Reason.NOT_OWNED: 20,
    Reason.STATE_CLAIMED: 20,
    Reason.OBJECT_REFUSED: 30,
}
# Nor does any watch cover a bus's Secrets or its streams.
_BUS_SECONDS = 20
# Nor the end of a turn in a rollout.
_ROLLING_SECONDS = 20
# Fewer failed passes in a row than this say nothing about a resource. With the queue's backoff they span 7 seconds.
_FAILURES_TO_REPORT = 5


class Reconciler:
    def __init__(
        self, api: Kubernetes, session: aiohttp.ClientSession, settings: Settings, metrics: OperatorMetrics
    ) -> None:
        self._api, self._settings, self._metrics = api, settings, metrics
        self.queue = WorkQueue(self._reconcile)
        self.directory = Directory()
        self.checks = Checks(self.queue.add)
        self._rollout = Rollout(api, settings, metrics, self.queue.add)
        self._reporter = Reporter(session, self.queue.add)
        self._references = References(api, self.queue.add)
        self._roster = Roster(session, self.queue.add)
        self._pools = Pools(api, settings, self.directory, self._roster, self._rollout)
        self._buses = Buses(api, settings, Streams(api, self.directory, pooled_uids=self._roster.running_uids))
        self._workloads = Workloads(
            api, settings, self.directory, self._reporter, self._references, self._roster, self.checks, self._rollout
        )
        self._namespaces = Namespaces(api, settings)
        self._applied: dict[Key, Applied] = {}
        self._failures: Counter[Key] = Counter()

    async def run(self, workers: int = 8) -> None:
        try:
            async with alongside(self._references.run()):
                await self.queue.run(workers)
        finally:
            self._reporter.close()
            self._roster.close()
            self.checks.close()

    async def _reconcile(self, key: Key) -> Done:
        metrics = self._metrics
        with metrics.seconds.labels(key.kind).time(), metrics.failures.labels(key.kind).count_exceptions():
            document = await self._api.find(KINDS[key.kind], key.namespace, key.name)
            if document is None or "deletionTimestamp" in document["metadata"]:
                self._forget(key)
                return Done(None)
            return await self._pass(key, document)

    async def _pass(self, key: Key, document: Manifest) -> Done:
        children = Children(self._api, Owner.of(document), self._applied.setdefault(key, {}))
        self.directory.note(key, children.owner.uid)
        self._rollout.begin(key)
        try:
            if (checked := await self.checks.result(key, document)) is None:
                return Done(self._settings.resync_seconds)
            if (findings := await self._examine(document, checked, children)) is None:
                return Done(self._settings.resync_seconds)
        except Exception as error:
            if not isinstance(error, TocsinError):
                log.exception("unexpected error", **key._asdict())
            # A conflict is the ordinary result of a race, and the next pass follows in a moment.
            if not (isinstance(error, KubernetesError) and error.status == 409):
                self._failures[key] += 1
                if self._failures[key] >= _FAILURES_TO_REPORT:
                    self._rollout.pass_over(key)
                    await self._report(document, Findings(waiting(Reason.RECONCILE_FAILED, describe(error))))
            raise
        del self._failures[key]
        if key.kind != "EventBus":
            findings = self._rollout.note(document, children, findings)
        elif isinstance(checked.resource, EventBus):
            self._metrics.buses.follow(key, checked.resource, children.of_kind("Pod"))
        if (written := await self._report(document, findings)) is None:
            return Done(0)
        again = _LOOK_AGAIN.get(findings.verdict.reason, _BUS_SECONDS if key.kind == "EventBus" else float("inf"))
        if self._rollout.is_rolling(key):
            again = min(again, _ROLLING_SECONDS)
        seen = frozenset(children.seen | {version_of(document), version_of(written)})
        return Done(min(again, self._settings.resync_seconds), seen, findings.verdict.reason == Reason.STREAM_NOT_READY)

    async def _examine(self, document: Manifest, checked: Checked, children: Children) -> Findings | None:
        resource, faults = checked.resource, checked.faults
        errors = [fault for fault in faults if not fault.warning]
        invalid = Blocked(stalled(Reason.INVALID_SPEC, describe_faults(errors)))
        findings: Findings | None
        # First, so that a bus's pods never run without their network policy.
        remarks = await self._namespaces.furnish(children.owner) if document["kind"] == "EventBus" else []
        if document["kind"] == "SensorPool":
            findings = await self._pools.reconcile(
                document, resource if isinstance(resource, SensorPool) else invalid, children
            )
        elif document["kind"] != "EventBus":
            valid = resource if isinstance(resource, EventSource | Sensor) else invalid
            findings = await self._workloads.reconcile(document, valid, children)
        elif isinstance(resource, EventBus):
            try:
                findings = await self._buses.reconcile(document, resource, children)
            except Blocked as blocked:
                findings = Findings(blocked.verdict)
        else:
            findings = Findings(invalid.verdict)
        remarks += [Problem(Reason.SPEC_WARNING, describe_faults([fault])) for fault in faults if fault.warning]
        return findings and replace(findings, faults=errors, warnings=[*findings.warnings, *remarks])

    async def _report(self, document: Manifest, findings: Findings) -> Manifest | None:
        """The resource with its status up to date, or None if it changed or went meanwhile."""
        owner, now = Owner.of(document), datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self._metrics.set_state(owner.key, findings.verdict.state)
        status = status_of(document, findings, now)
        self._metrics.set_degraded(owner.key, {warning.reason for warning in findings.warnings})
        self._metrics.set_losses(owner.key, {loss["reason"] for loss in status.get("losses", ())})
        if status == document.get("status"):
            return document
        try:
            written = await self._api.replace(
                KINDS[owner.key.kind], document | {"status": status}, subresource="status"
            )
        except KubernetesError as error:
            if error.status in (404, 409):
                return None
            raise
        for notice in notices_of(document, findings):
            await self._post(owner, notice, now)
        return written

    async def _post(self, owner: Owner, notice: Notice, now: str) -> None:
        say = log.info if notice.type == "Normal" else log.warning
        say(notice.message, **owner.key._asdict(), reason=str(notice.reason))
        event = {
            "metadata": {"namespace": owner.key.namespace, "generateName": f"{owner.key.name}-"},
            "involvedObject": owner.reference | {"namespace": owner.key.namespace},
            "type": notice.type,
            "reason": str(notice.reason),
            "message": notice.message,
            "source": {"component": MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        try:
            await self._api.create(KINDS["Event"], event)
        except KubernetesError as error:
            # The status already says it. A namespace that is being deleted takes no Events.
            log.info("could not post an Event", **owner.key._asdict(), error=describe(error))

    def _forget(self, key: Key) -> None:
        self._applied.pop(key, None)
        del self._failures[key]
        self.checks.forget(key)
        self._rollout.forget(key)
        self._workloads.state_ids.forget(key)
        self._reporter.forget(key)
        self._roster.forget(key)
        self._references.forget(key)
        self._metrics.forget(key)
        self.directory.forget(key)
