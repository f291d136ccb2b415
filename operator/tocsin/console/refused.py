"""Events that never reached the bus, as notes: those that a source kept off it, and duplicates published by hand."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary

from tocsin.console.asking import Ask
from tocsin.console.protocol import Line
from tocsin.core.times import format_time
from tocsin.runtime.process.process import Process
from tocsin.runtime.telemetry.refusals import Refusal, Refusals

_MOST_STEPS = 20
_by_hand: WeakKeyDictionary[Process, Refusals] = WeakKeyDictionary()


def of_emit(process: Process) -> Refusals:
    return _by_hand.setdefault(process, Refusals())


def in_process(ask: Ask) -> Iterator[tuple[str, Refusal]]:
    """Each with its namespace. Whichever Sensor is asked, its events may have come through any source here."""
    for source in ask.process.sources:
        if ask.text("namespace") in ("", source.identity.namespace):
            for entry in source.entries:
                yield from ((source.identity.namespace, refusal) for refusal in entry.counters.refusals)
    namespace = next((runner.identity.namespace for runner in ask.sensors or ask.process.runners), "")
    yield from ((namespace, refusal) for refusal in of_emit(ask.process))


def node_of(refusal: Refusal) -> str:
    return f"source/{refusal.source}/{refusal.subject}"


def as_note(refusal: Refusal) -> Line:
    return {
        "time": format_time(refusal.time),
        "node": node_of(refusal),
        "outcome": "dropped",
        "key": "",
        "reason": refusal.reason,
        "detail": refusal.cause,
        "event": {"id": refusal.id, "source": refusal.source, "subject": refusal.subject},
        "causes": (),
        "firing": "",
    }


def steps_of(ask: Ask, event_id: str) -> list[Line]:
    """Lines for `why`."""
    found = sorted((refusal, namespace) for namespace, refusal in in_process(ask) if refusal.id == event_id)
    return [
        {
            "resource": f"eventsource/{refusal.source}",
            "namespace": namespace,
            "partition": 0,
            **as_note(refusal),
            "summary": f"dropped at {node_of(refusal)} ({refusal.reason}): {refusal.cause}",
            "inferred": False,
            "published": [],
            "madeBy": None,
        }
        for refusal, namespace in found[-_MOST_STEPS:]
    ]
