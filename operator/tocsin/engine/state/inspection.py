"""A key's state, for people: what `tocsin state` and the console show."""

from collections.abc import Iterator
from typing import Any

from tocsin.core.event import Event, Json
from tocsin.core.times import Micros, format_time
from tocsin.engine.graph import Graph
from tocsin.engine.rules.matching import describe_event
from tocsin.engine.rules.step_nodes import StatefulNode
from tocsin.engine.state.format import NEVER
from tocsin.engine.state.store import KeyState, Slot, Store, waiting_name

_MOST_WAITING = 100


def inspect_key(graph: Graph, store: Store, key: str, now: Micros) -> Json:
    """None for a key that is not known."""
    state = store.find(key)
    if state is None:
        return None
    cells = state.cells
    held = {
        node.id: node.matcher.describe(cells[node.slot.index], _rows(node.slot, state), now)
        for node in graph.holders()
        if node.matcher and node.slot and cells[node.slot.index]
    }
    steps = [node for node in graph.stateful_steps() if cells[node.slot.index] is not None]
    rows = {name: cells[slot.index].data for name, slot in graph.row_slots.items() if cells[slot.index]}
    places = sorted(place for heap in (state.waiting or {}).values() for place in heap)
    return {
        "key": key,
        "lastSeen": format_time(state.seen) if state.order else None,
        "held": {name: events for name, events in held.items() if events},
        "latest": {name: cells[slot.index].data for name, slot in graph.latest_slots.items() if cells[slot.index]},
        **({"lookupRows": rows} if rows else {}),
        "steps": {node.id: {"kind": node.plan.spec.kind, **_step_state(node, state)} for node in steps},
        "alerts": [_alert(node, state) for node in steps if key in store.open.get(node.slot, ())],
        "timers": _timers(graph, state),
        "waitingCount": len(places),
        "waiting": [
            _waiting(graph, place[2], store.items[waiting_name(place)].event) for place in places[:_MOST_WAITING]
        ],
    }


def open_alerts(graph: Graph, store: Store) -> Iterator[Json]:
    for node in graph.stateful_steps():
        for key in store.open.get(node.slot, ()):
            if state := store.find(key):
                yield _alert(node, state)


def _step_state(node: StatefulNode, state: KeyState) -> dict[str, Json]:
    return node.step.describe(state.cells[node.slot.index], _rows(node.slot, state))


def _rows(slot: Slot, state: KeyState) -> Any:
    return state.cells[slot.index + 1] if slot.has_rows else None


def _waiting(graph: Graph, name: str, event: Event) -> Json:
    """One that waits to enter a re-keyed rule has that rule's `node` too."""
    node = {"node": graph.rules[name].id} if name in graph.rules else {}
    return {"dependency": name, **node, **describe_event(event)}


def _alert(node: StatefulNode, state: KeyState) -> Json:
    return {"key": state.key, "node": node.id, **_step_state(node, state)}


def _timers(graph: Graph, state: KeyState) -> list[Json]:
    """`time` is on the key's clock, and `due` the present moment at which that is reached."""
    timers = [
        (due + domain.behind(state), due, slot.node)
        for domain in graph.domains
        for slot, due_of in domain.timers
        if state.cells[slot.index] is not None and (due := due_of(state.cells[slot.index])) < NEVER
    ]
    return [{"node": node, "time": format_time(time), "due": format_time(due)} for due, time, node in sorted(timers)]
