"""The events that a firing makes: what `emit` stores, its `result`, and what its dead letter gets. No I/O."""

import hashlib
from collections.abc import Iterable, Sequence
from itertools import repeat

import msgspec

from tocsin.core.errors import NO_RESULT, ActionResult
from tocsin.core.event import MAX_DEPTH, SENSOR_MADE, Event, Firing, Json
from tocsin.core.json_text import nests_deeper, plainly_sound
from tocsin.core.times import Micros
from tocsin.engine.admission.partitions import give_partition_key
from tocsin.resources.models.trigger import FAILURE, Result, Trigger
from tocsin.triggers.emit import EmitTrigger

INTERRUPTED = "the process ended while the action may have been under way, and atLeastOnce is false"
_RESULT = ".result"
_ID_LENGTH = 32
# What a result's envelope may take of the bus's largest message.
_ENVELOPE_BYTES = 16 << 10

_encode = msgspec.json.Encoder().encode


class Ending(msgspec.Struct, frozen=True, gc=False):
    # succeeded, failed or unknown.
    outcome: str
    attempts: int
    error: str | None = None
    result: ActionResult = NO_RESULT


_AT_ONCE = Ending("succeeded", 1)


class _Reported(msgspec.Struct, gc=False):
    """A result's data."""

    outcome: str
    trigger: str
    firing: str
    key: str
    attempts: int
    error: str | None
    events: dict[str, Json] | msgspec.UnsetType
    result: Json
    truncated: bool


def result_id(firing: Firing) -> str:
    return f"{firing.id}{_RESULT}.{firing.retried}" if firing.retried else firing.id + _RESULT


def firing_id_of(event_id: str) -> str:
    """Of the firing that made an event."""
    return event_id[:_ID_LENGTH] if event_id.startswith(_RESULT, _ID_LENGTH) else event_id


def dead_letter_id(firing_id: str) -> str:
    return hashlib.sha256(f"dead-letter/{firing_id}".encode()).hexdigest()[:_ID_LENGTH]


def dead_letter_of(firing: Firing, trigger: Trigger, error: str, attempts: int, reply: str) -> Firing:
    own_id = dead_letter_id(firing.id)
    data = {"trigger": firing.trigger, "error": error, "attempts": attempts, "firing": firing.id}
    # A reply can quote a secret, so it leaves the Sensor only if the manifest asks for results.
    failure = Event(
        own_id, "tocsin", firing.trigger, "failure", firing.time, data | {"reply": reply} if trigger.result else data
    )
    return Firing(own_id, firing.trigger, firing.key, firing.time, firing.events | {FAILURE: failure}, firing.retried)


def too_many_hops(sensor: str, firing: Firing, trigger: Trigger, limit: int) -> str:
    """The error of a firing whose events would go past limits.hops, and otherwise ""."""
    if not trigger.publishes or len(via := via_of(firing)) < limit:
        return ""
    chain = [*via, f"{sensor}/{trigger.publishes[0]}"]
    shown = chain if len(chain) <= 10 else [*chain[:3], "...", *chain[-6:]]
    return (
        f"it would be hop {len(chain)}, and limits.hops is {limit}: the Sensors may be in a loop: {' -> '.join(shown)}"
    )


def made_event(sensor: str, name: str, event_id: str, firing: Firing, data: Json, time: Micros) -> Event:
    via = (*via_of(firing), f"{sensor}/{name}")
    return Event(event_id, sensor, name, SENSOR_MADE, time, data, firing.traceparent, via=via)


def _made_events(
    sensor: str, name: str, ids: Iterable[str], firings: Sequence[Firing], data: Iterable[Json], time: Micros
) -> list[Event]:
    if any([event.via or event.traceparent for firing in firings for event in firing.events.values()]):  # noqa: C419
        return list(map(made_event, repeat(sensor), repeat(name), ids, firings, data, repeat(time)))
    via = (f"{sensor}/{name}",)
    return [
        Event(its_id, sensor, name, SENSOR_MADE, time, its_data, "", "application/json", "", via)
        for its_id, its_data in zip(ids, data, strict=True)
    ]


def emitted_events(
    sensor: str, emit: EmitTrigger, firings: Sequence[Firing], data: Sequence[Json], time: Micros
) -> list[Event]:
    if emit.partition_key:
        return list(map(emitted_event, repeat(sensor), repeat(emit), firings, data, repeat(time)))
    return _made_events(sensor, emit.event_name, [firing.id for firing in firings], firings, data, time)


def emitted_event(sensor: str, emit: EmitTrigger, firing: Firing, data: Json, time: Micros) -> Event:
    """One whose partitionKey is unusable goes without, and a dependency that is keyed by that says so."""
    event = made_event(sensor, emit.event_name, firing.id, firing, data, time)
    if emit.partition_key:
        give_partition_key(event, emit.partition_key, firing.key)
    return event


def result_limit(result: Result, max_payload: int) -> int:
    return min(result.max_bytes, max_payload - _ENVELOPE_BYTES)


def result_event(sensor: str, name: str, firing: Firing, ending: Ending, max_bytes: int, time: Micros) -> Event:
    """Only for publishing: its data is the text that was measured."""
    data = msgspec.Raw(result_text(firing, ending, max_bytes))
    return made_event(sensor, name, result_id(firing), firing, data, time)


def first_successes(
    sensor: str, name: str, firings: Sequence[Firing], results: Sequence[ActionResult], max_bytes: int, time: Micros
) -> list[Event]:
    """The `result_event` of each firing, whose first attempt has succeeded."""
    texts = list(map(_encode, map(_reported, firings, repeat(_AT_ONCE), results)))
    if max(map(len, texts)) > max_bytes or plainly_sound(texts, MAX_DEPTH) < len(texts):
        endings = [msgspec.structs.replace(_AT_ONCE, result=result) for result in results]
        texts = list(map(result_text, firings, endings, repeat(max_bytes)))
    return _made_events(sensor, name, map(result_id, firings), firings, map(msgspec.Raw, texts), time)


def result_text(firing: Firing, ending: Ending, max_bytes: int) -> bytes:
    """Past `max_bytes` the bulk of the result is left out, then the events, and then what is left of the result."""
    data = _reported(firing, ending, ending.result)
    if _fits(text := _encode(data), max_bytes):
        return text
    data.result, data.truncated = ending.result.without_bulk().value, True
    if _fits(text := _encode(data), max_bytes):
        return text
    data.events = msgspec.UNSET
    if _fits(text := _encode(data), max_bytes):
        return text
    data.result = None
    return _encode(data)


def _reported(firing: Firing, ending: Ending, result: ActionResult) -> _Reported:
    events, value, truncated = {}, result.value, result.truncated
    for name, event in firing.events.items():
        events[name] = event.data
    return _Reported(
        ending.outcome, firing.trigger, firing.id, firing.key, ending.attempts, ending.error, events, value, truncated
    )


def _fits(text: bytes, max_bytes: int) -> bool:
    return len(text) <= max_bytes and not nests_deeper(text, MAX_DEPTH)


def ending_in(data: Json) -> Ending:
    return Ending(data["outcome"], data["attempts"], data["error"], ActionResult(data["result"]))


def via_of(firing: Firing) -> tuple[str, ...]:
    """The longest chain of publications that led to it."""
    longest: tuple[str, ...] = ()
    for event in firing.events.values():
        if len(event.via) > len(longest):
            longest = event.via
    return longest
