"""What the pods say about themselves at /status, and when that is worth another pass."""

import asyncio
from collections.abc import Callable, Mapping, Sequence

import aiohttp
import msgspec
from yarl import URL

from tocsin.controller.names import STATUS_PORT_NAME, Key, Manifest
from tocsin.core.status import ProcessStatus, ResourceStatus, TriggerStatus
from tocsin.core.times import SECOND, format_time

# By pod name; None for a pod that runs but did not answer.
Reports = Mapping[str, ResourceStatus | None]

_LARGEST_REPLY = 1 << 20
_REPLY_SECONDS = 3
_SECONDS_WHEN_READY, _SECONDS_UNTIL_READY = 10, 1
# A backlog under this many is noise while it keeps changing.
_NOISE = 100


def targets_of(pods: Sequence[Manifest]) -> dict[str, URL]:
    return {
        pod["metadata"]["name"]: URL.build(scheme="http", host=address, port=port["containerPort"], path="/status")
        for pod in pods
        if (address := pod["status"].get("podIP")) and pod["status"].get("phase") == "Running"
        for port in pod["spec"]["containers"][0].get("ports", [])
        if port.get("name") == STATUS_PORT_NAME
    }


def figures_of(reports: Reports) -> dict[str, int]:
    """A Sensor's totals over its partitions. During a handover two pods of one may both say that they lead."""
    leaders = {report.partition: report for report in reports.values() if report and report.leader}
    return {name: sum(getattr(report, name) for report in leaders.values()) for name in ("lag", "pending", "failed")}


def status_figures(reports: Reports, partitions: int) -> dict[str, int | None]:
    """Without a leader, a partition's firings stay as they are, but its lag grows unseen."""
    led = {report.partition for report in reports.values() if report and report.leader}
    figures: dict[str, int | None] = {**figures_of(reports)} if led else {}
    if counts := [
        report.partitions for report in reports.values() if report and report.partitions and not report.partition
    ]:
        figures["partitions"] = counts[-1]
    return figures if len(led) >= partitions else figures | {"lag": None}


def leaders_of(reports: Reports) -> dict[str, ResourceStatus]:
    """By pod, one for each partition. Of two that say so during a handover, the one with the newer spec is."""
    leading = [
        (report.partition, report.generation, pod) for pod, report in reports.items() if report and report.leader
    ]
    pods = {partition: pod for partition, _, pod in sorted(leading)}
    return {pod: report for pod in pods.values() if (report := reports[pod])}


def trigger_figures(reports: Reports) -> dict[str, list[Manifest]]:
    """Each trigger's, over the partitions. Without a leader they stay as they are."""
    by_name: dict[str, list[TriggerStatus]] = {}
    for report in leaders_of(reports).values():
        for trigger in report.triggers:
            by_name.setdefault(trigger.name, []).append(trigger)
    found = []
    for name, parts in by_name.items():
        entry = {"name": name, "pending": sum(p.pending for p in parts), "failed": sum(p.failed for p in parts)}
        if (last := max(parts, key=lambda part: part.last_error_time)).last_error:
            entry |= {
                "lastError": last.last_error,
                "lastErrorTime": format_time(last.last_error_time // SECOND * SECOND),
            }
        found.append(entry)
    return {"triggers": found} if found else {}


def matters(written: Reports, previous: Reports, present: Reports) -> bool:
    """Whether the status, which was made from `written`, is out of date in a way that a person would care about."""
    if _states(written) != _states(present):
        return True
    old, last, new = figures_of(written), figures_of(previous), figures_of(present)
    settled = any(old[name] != new[name] == last[name] for name in new)
    moved = any(abs(new[name] - old[name]) > max(_NOISE, old[name] // 4) for name in new)
    return settled or moved or old["failed"] != new["failed"]


def _states(reports: Reports) -> dict[str, object]:
    return {
        pod: report
        and (
            report.ready,
            report.connected,
            report.leader,
            report.journal_since,
            report.problem,
            report.partitions,
            report.resizing,
            report.warnings,
            [(trigger.name, trigger.last_error, bool(trigger.failed)) for trigger in report.triggers],
            [(entry.name, entry.state, entry.error) for entry in report.entries],
        )
        for pod, report in reports.items()
    }


async def fetch_status(session: aiohttp.ClientSession, url: URL, largest: int, seconds: float) -> ProcessStatus | None:
    try:
        async with session.get(url, timeout=aiohttp.ClientTimeout(total=seconds), allow_redirects=False) as reply:
            if reply.content_length is None or reply.content_length > largest:
                return None
            return msgspec.json.decode(await reply.read(), type=ProcessStatus)
    except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
        return None


class Reporter:
    """Asks the pods again and again without touching the API server, and calls for a pass when it matters."""

    def __init__(self, session: aiohttp.ClientSession, changed: Callable[[Key], None]) -> None:
        self._session, self._changed = session, changed
        self._tasks: dict[Key, asyncio.Task[None]] = {}

    async def fetch(self, key: Key, targets: Mapping[str, URL]) -> Reports:
        reports = await asyncio.gather(*(self._fetch_one(key, url) for url in targets.values()))
        return dict(zip(targets, reports, strict=True))

    def follow(self, key: Key, targets: Mapping[str, URL], written: Reports, *, ready: bool) -> None:
        self.forget(key)
        if targets:
            self._tasks[key] = asyncio.create_task(self._follow(key, targets, written, ready))

    def forget(self, key: Key) -> None:
        if task := self._tasks.pop(key, None):
            task.cancel()

    def close(self) -> None:
        for key in list(self._tasks):
            self.forget(key)

    async def _follow(self, key: Key, targets: Mapping[str, URL], written: Reports, ready: bool) -> None:
        previous, wait = written, _SECONDS_WHEN_READY if ready else _SECONDS_UNTIL_READY
        while True:
            await asyncio.sleep(wait)
            present = await self.fetch(key, targets)
            if matters(written, previous, present):
                self._changed(key)
                return
            previous, wait = present, min(wait + 1, _SECONDS_WHEN_READY)

    async def _fetch_one(self, key: Key, url: URL) -> ResourceStatus | None:
        if (status := await fetch_status(self._session, url, _LARGEST_REPLY, _REPLY_SECONDS)) is None:
            return None
        # An address can pass to another pod.
        return next((each for each in status.resources if (each.kind, each.namespace, each.name) == key), None)
