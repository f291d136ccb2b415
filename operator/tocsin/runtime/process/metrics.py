"""The metrics, read from the counters at each scrape. Names and labels are public; none grows with keys or events."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from tocsin import __version__
from tocsin.bus.room import Room
from tocsin.core.drops import FIRING_REASONS
from tocsin.core.waiting import in_turns
from tocsin.runtime.delivery.pending import Target
from tocsin.runtime.process.exposition import Exposition, process_figures
from tocsin.runtime.process.supervisor import Runner
from tocsin.runtime.sensor.runner import SensorRunner
from tocsin.runtime.telemetry.counters import Timings
from tocsin.runtime.telemetry.problems import Reason

if TYPE_CHECKING:
    from tocsin.runtime.source.runner import SourceRunner

_SOURCE = ("namespace", "eventsource_name")
_ENTRY = (*_SOURCE, "event_name")
_SENSOR = ("namespace", "sensor_name")
_TRIGGER = (*_SENSOR, "trigger_name")
_RESOURCE = ("namespace", "kind", "name")
_LOSSES = (Reason.STREAM_GAP, Reason.STREAM_RECREATED, Reason.JOURNAL_LOST)

# Name after tocsin_: type, labels, meaning.
METRICS: dict[str, tuple[str, tuple[str, ...], str]] = {
    "build_info": ("gauge", ("version",), "Always 1."),
    "ready": ("gauge", _RESOURCE, "1 if the resource works in this process, as leader or standby."),
    "bus_connected": ("gauge", _RESOURCE, "1 if the bus answers."),
    "bus_full": ("gauge", _RESOURCE, "1 while the bus has no room, and sources refuse events."),
    "bus_used_ratio": ("gauge", _RESOURCE, "The share of the bus's room in use, or 0 while its limit is far off."),
    "leader": ("gauge", _RESOURCE, "1 if this process holds the resource's lease."),
    "event_service_running_total": ("gauge", _SOURCE, "Entries that are listening."),
    "events_sent_total": ("counter", _ENTRY, "Events stored on the bus."),
    "events_sent_failed_total": ("counter", _ENTRY, "Times that the bus did not take an event."),
    "events_processing_failed_total": ("counter", _ENTRY, "Messages refused or passed over, and failed sends."),
    "event_processing_duration_milliseconds": ("summary", _ENTRY, "Time to store an event."),
    "source_events_dropped_total": ("counter", (*_ENTRY, "reason"), "Messages that did not become events."),
    "listener_restarts_total": ("counter", _ENTRY, "Times that a listener failed and was started again."),
    "events_received_total": ("counter", _SENSOR, "Events that a Sensor has read."),
    "events_dropped_total": ("counter", (*_SENSOR, "node", "reason"), "Events dropped, by where and why."),
    "values_skipped_total": ("counter", (*_SENSOR, "node", "reason"), "Values that failed, in events that went on."),
    "sensor_lag_events": ("gauge", _SENSOR, "Events that wait to be read."),
    "keys": ("gauge", _SENSOR, "Keys that have state."),
    "keys_evicted_total": ("counter", _SENSOR, "Keys forgotten because of maxKeys."),
    "timers": ("gauge", _SENSOR, "Timers that are pending."),
    "bus_losses_total": ("counter", (*_SENSOR, "reason"), "Times that the bus lost unread events, or the journal."),
    "failed_firings": ("gauge", _SENSOR, "Firings that failed for good and are kept."),
    "failed_firings_settled_total": (
        "counter",
        (*_SENSOR, "how"),
        "Kept firings that were retried, dropped or expired.",
    ),
    "firings_total": ("counter", _TRIGGER, "Firings decided."),
    "firings_kept_total": ("counter", _TRIGGER, "Firings that failed for good."),
    "firings_dropped_total": ("counter", (*_TRIGGER, "reason"), "Pending firings that never ran to their end."),
    "pending_firings": ("gauge", _TRIGGER, "Firings that are decided and have not ended."),
    "action_triggered_total": ("counter", _TRIGGER, "Attempts that succeeded."),
    "action_failed_total": ("counter", _TRIGGER, "Attempts that failed."),
    "action_retries_failed_total": ("counter", _TRIGGER, "Firings whose every attempt failed."),
    "action_duration_milliseconds": ("summary", _TRIGGER, "Time that an attempt takes."),
    "action_duration_seconds": ("histogram", _TRIGGER, "Time that an attempt takes."),
    "event_to_action_seconds": ("histogram", _TRIGGER, "From a firing's time to the start of its successful attempt."),
}

_Sample = tuple[str, tuple[str, ...], float | Timings]


def _of_source(runner: "SourceRunner") -> Iterator[_Sample]:
    source = (runner.identity.namespace, runner.identity.name)
    yield "event_service_running_total", source, sum(entry.state == "listening" for entry in runner.entries)
    for entry in runner.entries:
        labels, counters = (*source, entry.name), entry.counters
        refused = sum(count for reason, count in counters.dropped.items() if reason not in ("filtered", "duplicate"))
        yield "events_sent_total", labels, counters.sent
        yield "events_sent_failed_total", labels, counters.send_failures
        yield "events_processing_failed_total", labels, counters.send_failures + refused
        yield "event_processing_duration_milliseconds", labels, counters.publish_time
        yield "listener_restarts_total", labels, counters.restarts
        for reason, count in counters.dropped.items():
            yield "source_events_dropped_total", (*labels, reason), count


def _of_sensor(runner: SensorRunner) -> Iterator[_Sample]:
    sensor, parts = (runner.identity.namespace, runner.identity.name), runner.parts
    yield "events_received_total", sensor, parts.counters.received
    for how in ("retried", "dropped", "expired"):
        yield "failed_firings_settled_total", (*sensor, how), parts.counters.settled[how]
    for loss in _LOSSES:
        yield "bus_losses_total", (*sensor, loss.value), parts.losses.counts[loss]
    for reason, count in parts.counters.passed_over.items():
        yield "events_dropped_total", (*sensor, "bus", reason), count
    # Several triggers may have dead letters of one name, and a series may be given only once.
    targets: dict[str, list[Target]] = {}
    for target in parts.targets.values():
        for each in filter(None, (target, target.dead_letter)):
            targets.setdefault(each.trigger.template.name, []).append(each)
    for name, alike in targets.items():
        yield from _of_trigger((*sensor, name), alike)
    if view := runner.view:
        yield "sensor_lag_events", sensor, view.lag
        yield "keys", sensor, view.key_count
        yield "keys_evicted_total", sensor, view.evicted
        yield "timers", sensor, view.timer_count
        yield "failed_firings", sensor, view.failed_count
        for name in parts.targets:
            yield "pending_firings", (*sensor, name), view.pending_of(name)
        for node, counts in view.counts().items():
            for name, reasons in (("events_dropped_total", counts.dropped), ("values_skipped_total", counts.skipped)):
                yield from ((name, (*sensor, node, reason), count) for reason, count in reasons.items())


def _of_trigger(labels: tuple[str, ...], targets: list[Target]) -> Iterator[_Sample]:
    counters = [target.counters for target in targets]
    action_time = _merged([each.action_time for each in counters])
    yield "firings_total", labels, sum(each.fired for each in counters)
    yield "firings_kept_total", labels, sum(each.kept for each in counters)
    for reason in FIRING_REASONS:
        if count := sum(each.dropped[reason.name] for each in counters):
            yield "firings_dropped_total", (*labels, reason.name), count
    yield "action_triggered_total", labels, sum(each.succeeded for each in counters)
    yield "action_failed_total", labels, sum(each.failed_attempts for each in counters)
    yield "action_retries_failed_total", labels, sum(each.given_up for each in counters)
    yield "action_duration_milliseconds", labels, action_time
    yield "action_duration_seconds", labels, action_time
    yield "event_to_action_seconds", labels, _merged([each.event_to_action for each in counters])


def _merged(timings: list[Timings]) -> Timings:
    buckets = [sum(column) for column in zip(*(each.buckets for each in timings), strict=True)]
    return Timings(buckets, sum(each.total for each in timings))


def _of_runner(runner: Runner, room: Room) -> Iterator[_Sample]:
    status, usage = runner.status(), room.usage
    resource = (status.namespace, status.kind, status.name)
    yield "ready", resource, status.ready
    yield "bus_connected", resource, status.connected
    yield "bus_full", resource, room.is_full
    yield "bus_used_ratio", resource, usage.used / usage.limit if usage.limit else 0
    if runner.lease:
        yield "leader", resource, status.leader
    yield from _of_sensor(runner) if isinstance(runner, SensorRunner) else _of_source(runner)


async def render(runners: Sequence[Runner], room: Room) -> list[bytes]:
    page = Exposition()
    for name, kind, meaning, figure in process_figures():
        page.add(name, (kind, (), meaning), (), figure)
    page.add("tocsin_build_info", METRICS["build_info"], (__version__,), 1)
    async for runner in in_turns(runners):
        for name, labels, value in _of_runner(runner, room):
            page.add(f"tocsin_{name}", METRICS[name], labels, value)
    return page.pieces()
