"""A trial's results, a page at a time."""

import heapq
from collections import Counter
from itertools import islice

import msgspec

from tocsin.console.editor.work.previews import Previews
from tocsin.console.editor.work.trial import Row, Trial
from tocsin.console.protocol import Line
from tocsin.core.drops import SENSOR_FAULTS
from tocsin.core.event import Firing
from tocsin.core.times import format_time

_POINTS_SHOWN = 20_000
_POINT_BYTES = 16 << 20
_MARKS_SHOWN = 2000
_LONGEST_DETAIL = 500


def summary(trial: Trial) -> Line:
    counts = trial.replay.counts().get(trial.sensor.metadata.name, {})
    examples = [
        {"node": node, "reason": reason, "details": [str(note.detail)[:_LONGEST_DETAIL] for note in notes]}
        for (node, reason), notes in trial.examples.items()
        if node in counts
    ]
    return {
        "events": len(trial.events),
        "span": [format_time(trial.events[end][1]) for end in (0, -1)] if trial.events else None,
        "seconds": trial.seconds,
        "counts": counts,
        "examples": examples,
        "faultReasons": sorted(SENSOR_FAULTS),
        "changes": Counter(row.change for row in trial.rows),
        "keys": len(trial.points.keys() - {""}),
        "hasBefore": trial.before is not None,
        "isUnchanged": trial.is_unchanged,
        "remarks": trial.remarks,
    }


def firings(trial: Trial, changes: list[str], start: int, limit: int) -> Line:
    chosen = (each for each in enumerate(trial.rows) if each[1].change in changes)
    return {"firings": [_brief(number, row) for number, row in islice(chosen, start, start + limit)]}


def _brief(number: int, row: Row) -> Line:
    firing = row.firing
    facts = {"time": format_time(firing.time), "trigger": firing.trigger, "key": firing.key}
    return {"row": number, "change": row.change, "alert": alert_state(firing), **facts}


def alert_state(firing: Firing) -> str:
    alerts = (event.data.get("alert") for event in firing.events.values() if isinstance(event.data, dict))
    return next(
        (alert["state"] for alert in alerts if isinstance(alert, dict) and isinstance(alert.get("state"), str)), ""
    )


def firing(trial: Trial, number: int) -> Line:
    """What it holds and would send, `before` the edit and `after` it."""
    row = trial.rows[number]
    old, new = (row.firing, None) if row.change == "lost" else (row.before, row.firing)
    return {
        "before": old and Previews(trial, of_running=True).of(old),
        "after": new and Previews(trial, of_running=False).of(new),
    }


def keys(trial: Trial, part: str, limit: int) -> Line:
    """Those whose firings differ come first, and then those that fire most."""
    differing = Counter(row.firing.key for row in trial.rows if row.change != "same")
    fired = Counter(row.firing.key for row in trial.rows if row.change != "lost")
    found = [key for key in trial.points.keys() | differing.keys() | fired.keys() if part.lower() in key.lower()]
    first = heapq.nsmallest(limit, found, key=lambda key: (-differing[key], -fired[key], key))
    return {
        "total": len(found),
        "keys": [{"key": key, "differing": differing[key], "fired": fired[key]} for key in first],
    }


def key(trial: Trial, wanted: str) -> Line:
    """Its newest events and firings."""
    points, room = [], _POINT_BYTES
    for point in islice(reversed(trial.points.get(wanted, ())), _POINTS_SHOWN):
        if (room := room - len(point.data)) < 0:
            break
        points.append((point.name, point.id, format_time(point.time), msgspec.Raw(point.data)))
    rows = [each for each in enumerate(trial.rows) if each[1].firing.key == wanted]
    return {
        "points": points[::-1],
        "firings": [_brief(*each) for each in reversed(rows[-_MARKS_SHOWN:])],
        "isWhole": len(points) == len(trial.points.get(wanted, ())) and len(rows) <= _MARKS_SHOWN,
    }
