"""A .test.yaml of some of a trial's events. What it expects is what the draft makes of just those, so it passes."""

from collections.abc import Iterator, Sequence

import msgspec

from tocsin.console.editor.text.writing import Inline, written
from tocsin.console.editor.work.previews import Previews
from tocsin.console.editor.work.results import alert_state
from tocsin.console.editor.work.trial import Row, Trial
from tocsin.console.protocol import Line
from tocsin.core.errors import TocsinError
from tocsin.core.event import Event, Firing, Json
from tocsin.core.printable import brief, counted
from tocsin.core.times import SECOND, Micros, format_duration, format_time
from tocsin.offline.outcomes import Fired
from tocsin.offline.player import Player

MOST_EVENTS = 500
MOST_FIRINGS = 20
_MOST_EXPECTED = 2000

_decode = msgspec.json.Decoder(Event).decode


def suite(trial: Trial, given: Line) -> Line:
    """Of the firings in `rows`, or of a `key`. To leave some of the events out, give the rest as `events`."""
    rows, remarks = [trial.rows[number] for number in given.get("rows", ())], []
    if len(rows) > MOST_FIRINGS:
        raise TocsinError(f"choose {MOST_FIRINGS} firings at most for one test")
    if "events" in given:
        numbers, until = sorted(given["events"]), given["until"]
    elif rows:
        causes = [_causes(trial, row) for row in rows]
        numbers, until = sorted({number for each, _ in causes for number in each}), max(end for _, end in causes)
    else:
        numbers, until = _events_of(trial, {given["key"], ""}, len(trial.events)), 0
        if len(numbers) > MOST_EVENTS:
            remarks.append(f"the key has {len(numbers):,} events, of which these are the first {MOST_EVENTS}")
            numbers = numbers[:MOST_EVENTS]
    if not numbers:
        raise TocsinError("a test needs at least one event")
    fired = _played(trial, numbers, until)
    if len(fired) > _MOST_EXPECTED:
        raise TocsinError(f"these events make {len(fired):,} firings, which is too many for a test")
    if missed := sum(not _is_among(row.firing, fired, exactly=False) for row in rows if row.change != "lost"):
        remarks.append(f"these events alone do not bring about {counted(missed, 'chosen firing')}")
    events = [_event(trial, number) for number in numbers]
    return {
        "text": _text(trial, given.get("title") or _title(rows, given.get("key")), events, fired, until),
        "until": until,
        "events": [
            {
                "number": number,
                "time": format_time(event.time),
                "subject": event.subject,
                "gist": brief(_gist(event.data)),
            }
            for number, event in zip(numbers, events, strict=True)
        ],
        "expected": len(fired),
        "remarks": remarks,
    }


def _event(trial: Trial, number: int) -> Event:
    """As a test gives it: made when it arrives, by no sender."""
    _, arrival, stored = trial.events[number]
    event = _decode(stored)
    return Event(
        event.id, event.source, event.subject, event.type, arrival, event.data, partition_key=event.partition_key
    )


def _events_of(trial: Trial, keys: set[str] | None, end: int) -> list[int]:
    """Among the first `end`, those that went to these keys, or with None to any."""
    points = (point for key, each in trial.points.items() if keys is None or key in keys for point in each)
    ids = {trial.wholes.get(point.id, point.id) for point in points}
    return [number for number in range(end) if trial.events[number][0] in ids]


def _causes(trial: Trial, row: Row) -> tuple[list[int], Micros]:
    """A short run of events that leads to the firing, and how far the clock must then go."""
    firing, read = row.firing, row.events_read
    if row.change == "lost":
        # A test that it does not happen: what the key was given from the firing's own events on.
        ids = {event.id for event in firing.events.values()}
        ours = _events_of(trial, {firing.key, ""}, len(trial.events))
        early = [number for number in ours if trial.events[number][1] <= firing.time][-MOST_FIRINGS:]
        return sorted({*early, *(n for n, each in enumerate(trial.events) if each[0] in ids)}), firing.time
    pools = [_events_of(trial, keys, read) for keys in ({firing.key, ""}, None)]
    for exactly in (True, False):
        for pool in pools:
            for numbers in _endings(pool):
                if _is_among(firing, _played(trial, numbers, firing.time), exactly):
                    return numbers, firing.time
    return pools[0][-MOST_EVENTS:], firing.time


def _endings(numbers: list[int]) -> Iterator[list[int]]:
    """Ever longer ones."""
    length = 0
    while length < min(len(numbers), MOST_EVENTS):
        length = min(MOST_EVENTS, length + 1 + length // 4)
        yield numbers[-length:]


def _is_among(firing: Firing, fired: Sequence[Fired], exactly: bool) -> bool:
    def facts(each: Firing) -> object:
        data = {name: event.data for name, event in each.events.items()} if exactly else alert_state(each)
        return each.time, each.trigger, each.key, data

    return any(facts(each.firing) == facts(firing) for each in fired)


def _start(first_arrival: Micros) -> Micros:
    return first_arrival // SECOND * SECOND


def _played(trial: Trial, numbers: Sequence[int], until: Micros) -> list[Fired]:
    events = [_event(trial, number) for number in numbers]
    player = Player(trial.manifests, _start(events[0].time))
    outcomes = [outcome for event in events for outcome in player.feed(event, event.time) if isinstance(outcome, Fired)]
    return outcomes + [outcome for outcome in player.finish(max(until, player.now)) if isinstance(outcome, Fired)]


def _title(rows: Sequence[Row], key: str | None) -> str:
    if not rows:
        return f"what becomes of the events of {key}" if key else "what becomes of these events"
    first, more = rows[0].firing, f", and {len(rows) - 1} more" if len(rows) > 1 else ""
    verb = "does not fire" if rows[0].change == "lost" else "fires"
    return f"{first.trigger} {verb}{f' for {first.key}' if first.key else ''}{more}"


def _text(trial: Trial, title: str, events: Sequence[Event], fired: Sequence[Fired], until: Micros) -> str:
    start, previews = _start(events[0].time), Previews(trial, of_running=False)

    def moment(time: Micros) -> str:
        return format_duration(time - start) if time >= start else format_time(time)

    def expected(each: Fired) -> Inline:
        firing, shown = each.firing, previews.of(each.firing)
        fields: Line = {"at": moment(firing.time), "trigger": firing.trigger} | (
            {"key": firing.key} if firing.key else {}
        )
        fields["events"] = {name: _gist(event.data) for name, event in firing.events.items()}
        # One that holds a hidden value is not expected, and neither is one that only repeats an event.
        payload = shown.get("payload")
        if payload == each.record["payload"] and payload not in (
            None,
            *(event.data for event in firing.events.values()),
        ):
            fields["payload"] = payload
        return Inline(fields | ({"error": ""} if "error" in each.record else {}))

    def step(event: Event) -> Inline:
        fields = {"at": moment(event.time), "event": f"{event.source}/{event.subject}", "id": event.id}
        keyed = {"partitionKey": event.partition_key} if event.partition_key else {}
        return Inline(fields | keyed, type=event.type, data=event.data)

    case: Line = {"name": title, "start": format_time(start), "steps": list(map(step, events))}
    case |= {"until": moment(until)} if until > events[-1].time else {}
    return written({"sensors": [trial.sensor.metadata.name], "tests": [case | {"expect": list(map(expected, fired))}]})


def _gist(data: Json) -> Json:
    """Less a request's headers."""
    return {name: item for name, item in data.items() if name != "header"} if isinstance(data, dict) else data
