"""For `why`, when the history has nothing: what the firing log, the backlogs and a key's live state still tell."""

from collections.abc import Iterator, Sequence
from contextlib import aclosing

from msgspec import structs

from tocsin.console.asking import Ask, LedSensor
from tocsin.console.routes.firing_log import endings, needle_of
from tocsin.console.routes.firings import kept_by
from tocsin.console.tracing import Trace
from tocsin.core.event import Event, Firing, Json
from tocsin.core.note import Note
from tocsin.core.times import Micros, parse_time
from tocsin.runtime.delivery.pending import Pending, with_reply
from tocsin.runtime.delivery.selection import EVERY_FIRING
from tocsin.runtime.delivery.spools.firing_log import DEAD_LETTER, DROPPED, SUCCEEDED, SUPERSEDED, Logged
from tocsin.runtime.telemetry.history import ended_early_note, failed_again, fired_note

_MOST_FIRINGS = 100


async def _logged(ask: Ask, leader: LedSensor, wanted: str, key: str, limit: int) -> list[Logged]:
    """The last endings of the firing or the event `wanted`, or else of the key. Oldest first."""
    found: list[Logged] = []
    async with aclosing(endings(ask, leader, needle_of(wanted or key))) as chunks:
        async for _, chunk in chunks:
            found += (
                each
                for each in reversed(chunk)
                if (wanted in (each.id, *each.events.values()) if wanted else each.key == key)
            )
            if len(found) >= limit:
                break
    return found[:limit][::-1]


def _notes_of_log(found: Sequence[Logged]) -> dict[str, list[Note]]:
    """By firing. A failure is told as one that is no longer kept: the caller knows better of those that are."""
    notes: dict[str, list[Note]] = {}
    for each in found:
        node, causes = f"trigger/{each.trigger}", tuple(each.events.values())
        steps = notes.setdefault(each.id, [Note(each.time, node, "fired", each.key, None, "", "", causes, each.id)])
        if steps[-1].outcome == "logged":
            steps[-1].outcome = "kept"
        steps += _ending(each, node)
    for steps in notes.values():
        if steps[-1].outcome == "logged":
            steps[-1].detail = f"{steps[-1].detail}; it is no longer kept"
    return notes


def _ending(logged: Logged, node: str) -> Iterator[Note]:
    def note(node: str, outcome: str, detail: str) -> Note:
        return Note(logged.ended, node, outcome, logged.key, None, "", detail, (), logged.id)

    if logged.outcome in (SUPERSEDED, DROPPED):
        yield ended_early_note(logged.ended, logged.trigger, logged.key, logged.id, logged.outcome)
    elif logged.outcome == SUCCEEDED:
        yield note(node, "succeeded", f"attempt {logged.attempts}" + (", after a retry" if logged.retried else ""))
    elif logged.outcome == DEAD_LETTER:
        yield note(node, "failed", f"attempt {logged.attempts}: {logged.error}")
        yield note(f"dead-letter/{logged.trigger}", "succeeded", "its last attempt")
    else:
        yield note(node, "logged", failed_again(logged.retried) + logged.error)


def waiting_note(leader: LedSensor, last: Note) -> list[Note]:
    """After a firing's last note: that its trigger is suspended, if it is."""
    target = leader.runner.parts.targets.get(last.node.partition("/")[2])
    if not (target and target.trigger.suspend):
        return []
    time = leader.runner.parts.clock()
    return [Note(time, last.node, "suspended", last.key, None, "", "the trigger is suspended", (), last.firing)]


async def firings_of(ask: Ask, leader: LedSensor, wanted: str, key: str = "", limit: int = _MOST_FIRINGS) -> list[Note]:
    """The last firings with the ID `wanted` or with that event, or else of the key, wherever they are by now."""
    view, needle = leader.view, needle_of(wanted or key)
    # Later findings take the place of earlier ones, since they tell more or are newer.
    found = _notes_of_log(await _logged(ask, leader, wanted, key, limit))

    def is_match(firing: Firing) -> bool:
        return wanted in (firing.id, *(event.id for event in firing.events.values())) if wanted else firing.key == key

    def note(firing: Firing, notes: list[Note]) -> None:
        found[firing.id] = notes
        if len(found) > 2 * limit:
            del found[min(found, key=lambda each: found[each][0].time)]

    async with aclosing(kept_by(ask, leader.runner, EVERY_FIRING)) as failures:
        async for kept in failures:
            if is_match(firing := (failure := kept.failure).firing):
                fired, detail = (
                    fired_note(firing),
                    failed_again(firing.retried) + with_reply(failure.error, failure.reply),
                )
                note(
                    firing, [fired, structs.replace(fired, time=failure.time, outcome="kept", detail=detail, causes=())]
                )
    for backlog in list(view.suspensions.backlogs.values()):
        async with aclosing(view.suspensions.scan(backlog, needle=needle)) as chunks:
            async for _, chunk in chunks:
                for each in chunk:
                    if is_match(firing := each.firing):
                        note(firing, Pending(firing.id, firing.trigger, firing.key, b"", each.progress).notes(firing))
                await ask.give_way()
    async for part in ask.slices(list(view.pending.values())):
        for pending in part:
            if needle in pending.entry and not pending.has_ended and is_match(firing := pending.firing()):
                note(firing, pending.notes(firing))
    trace, recent = Trace([wanted] if wanted else [], ()), dict[str, list[Note]]()
    trace.take(view.firing_notes)
    for each_note in trace.notes:
        recent.setdefault(each_note.firing, []).append(each_note)
    found |= {firing_id: notes for firing_id, notes in recent.items() if notes[0].outcome == "fired"}
    return [each for notes in sorted(found.values(), key=lambda notes: notes[0].time)[-limit:] for each in notes]


def held_now(leader: LedSensor, key: str) -> Iterator[Note]:
    """What the key's state holds, and what each of those waits for."""
    if not (state := leader.view.inspect(key)):
        return
    seen = parse_time(state["lastSeen"]) if state["lastSeen"] else leader.view.place.now
    due = {timer["node"]: f"; its timer is due at {timer['due']}" for timer in reversed(state["timers"])}

    def note(node: str, outcome: str, held: Json, detail: str) -> Note:
        time: Micros = parse_time(held["time"]) if "time" in held else seen
        event = Event(held["id"], "", "", "", time, held.get("data")) if held.get("id") else None
        return Note(time, node, outcome, key, event, "", detail + due.get(node, ""))

    for node, held in state["held"].items():
        conditions = getattr(leader.runner.spec.plan.nodes.get(node), "conditions", None)
        missing = ", ".join(name for name in conditions.names if name not in held) if conditions else ""
        for each in held.values():
            yield note(node, "held", each, f"waiting for {missing or 'the rest of its conditions'}")
    for node, step in state["steps"].items():
        what = (
            f"the {step['kind']} is {step['state']}"
            if "state" in step
            else f"the {step['kind']} has state for this key"
        )
        yield note(node, "held", {"id": step.get("eventId")}, what)
    for each in state["waiting"]:
        yield note(f"dependency/{each['dependency']}", "waiting", each, "until the key's clock reaches its time")
