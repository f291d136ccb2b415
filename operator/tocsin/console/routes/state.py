"""How things stand: counts for the graph, and the state of keys and sources."""

from collections.abc import AsyncGenerator

from tocsin import __version__
from tocsin.console.asking import Ask, LedSensor, Refused, line_of
from tocsin.console.protocol import Line
from tocsin.console.routes.graph import edition, keyed_nodes, local_entries
from tocsin.core.clock import wall_clock
from tocsin.core.times import format_time
from tocsin.engine.engine import NodeCounts
from tocsin.runtime.source.runner import Entry, SourceRunner
from tocsin.runtime.telemetry.counters import TriggerCounters

_MOST_KEYS = 10_000
_DROPS_BEFORE_THE_KEY = (
    "transform_error",
    "filtered",
    "filter_error",
    "unusable_key",
    "unusable",
    "split_full",
    "split_empty",
)


async def overview(ask: Ask) -> AsyncGenerator[list[Line]]:
    common = {"version": __version__, "time": format_time(wall_clock()), "edition": edition(ask.process)}
    leaders = {leader.runner: leader for leader in ask.leaders()}
    lines = [line_of(source.identity, status=source.status(), **common) for source in ask.sources]
    for runner in ask.sensors:
        spec, leader = runner.spec, leaders.get(runner)
        facts: Line = {"partitions": spec.partitions, "history": spec.state.history}
        entries = local_entries(ask.process, runner.identity.namespace).items()
        failing = {node: entry.error for node, entry in entries if entry.state == "failing" and node in spec.plan.nodes}
        facts |= {"failingSources": failing, "since": leader and format_time(leader.view.since)}
        counts = _counts(leader) if leader else {}
        lines.append(line_of(runner.identity, status=runner.status(), counts=counts, **facts, **common))
    yield lines


def _counts(leader: LedSensor) -> dict[str, object]:
    """By node. Those of several partitions may be added up."""
    counts = leader.view.counts()
    if not leader.tells_unkeyed:
        keyed = keyed_nodes(leader.runner.spec)
        sharded = {node: counts.pop(node) for node in leader.view.sharded_nodes}
        counts = {node: _own_share(node, each) for node, each in counts.items() if node in keyed}
        counts.update(sharded.items())
    found: dict[str, object] = {**counts}
    for name, target in leader.runner.parts.targets.items():
        pending = leader.view.pending_of(name)
        found[f"action/{name}"] = {"pending": pending, **_delivery(target.counters)}
        if target.dead_letter:
            found[f"dead-letter/{name}"] = _delivery(target.dead_letter.counters)
    return found


def _own_share(node: str, counts: NodeCounts) -> NodeCounts:
    if not node.startswith("dependency/"):
        return counts
    shared = sum(counts.dropped.pop(reason, 0) for reason in _DROPS_BEFORE_THE_KEY)
    return NodeCounts(counts.received - shared, counts.passed, counts.dropped)


def _delivery(counters: TriggerCounters) -> dict[str, int]:
    return {"succeeded": counters.succeeded, "failedAttempts": counters.failed_attempts, "givenUp": counters.given_up}


async def keys(ask: Ask) -> AsyncGenerator[list[Line]]:
    """The keys seen last that start with `prefix`, and open alerts."""
    yield ask.absences()
    limit = ask.number("limit", 100, _MOST_KEYS)
    for leader in ask.leaders():
        view = leader.view
        alerts = [
            {name: alert.get(name) for name in ("key", "node", "state", "since")}
            for alert in view.open_alerts(limit)
            if alert["key"] or leader.tells_unkeyed
        ]
        yield [leader.line(keys=view.keys(ask.text("prefix"), limit), alerts=alerts)]


async def state(ask: Ask) -> AsyncGenerator[list[Line]]:
    """A line for the `key`, or else for each source entry, for the unkeyed state, and for up to `limit` keys."""
    if "key" in ask.query:
        yield ask.absences()
        inspected = ((leader, leader.view.inspect(ask.text("key"))) for leader in ask.leaders())
        yield [leader.line(**found) for leader, found in inspected if found and (found["key"] or leader.tells_unkeyed)]
        return
    try:
        yield ask.absences() if ask.sensors else []
    except Refused as refusal:
        if not ask.sources:
            raise
        yield [{"notice": str(refusal)}]
    yield [_entry_state(source, entry) for source in ask.sources for entry in source.entries]
    for leader in ask.leaders():
        async for lines in _sensor_state(ask, leader):
            yield lines


def _entry_state(source: SourceRunner, entry: Entry) -> Line:
    facts: Line = {"state": entry.state, "sent": entry.counters.sent}
    facts |= {"error": entry.error} if entry.error else {}
    # A standby has not read the checkpoint.
    if entry.state != "standby":
        facts |= entry.source.inspect(entry.checkpoint.value) or {}
    return line_of(source.identity, entry=f"source/{source.identity.name}/{entry.name}", type=entry.type, state=facts)


async def _sensor_state(ask: Ask, leader: LedSensor) -> AsyncGenerator[list[Line]]:
    view, status, limit = leader.view, leader.runner.status(), ask.number("limit", 20, _MOST_KEYS)
    totals = {name: getattr(status, name) for name in ("keys", "timers", "lag", "pending", "failed")}
    yield [leader.line(totals=totals)]
    alerting = [alert["key"] for alert in view.open_alerts(limit) if alert["key"]]
    chosen = list(dict.fromkeys(alerting + view.keys("", limit)))[:limit]
    async for part in ask.slices(["", *chosen] if leader.tells_unkeyed else chosen, 50):
        yield [leader.line(**found) for key in part if (found := view.inspect(key))]
    if len(chosen) < status.keys:
        yield [{"notice": f"showing {len(chosen):,} of {status.keys:,} keys, open alerts first: use --key or --limit"}]
