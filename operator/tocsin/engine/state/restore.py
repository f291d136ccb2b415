"""Reading stored state back, into a Sensor that may have been edited since."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Any

import msgspec
from msgspec import structs
from msgspec.json import Decoder

from tocsin.core.errors import StoreRefused
from tocsin.core.event import Event
from tocsin.core.printable import counted
from tocsin.engine.admission.dedupe import Dedupe
from tocsin.engine.graph import Graph
from tocsin.engine.rules.nodes import MatchingNode
from tocsin.engine.rules.step_nodes import StatefulNode
from tocsin.engine.rules.steps.rolling import RollingStep
from tocsin.engine.state.format import (
    HEAD,
    LAYOUT,
    ROW,
    SEEN_IDS,
    STATE,
    WAITING,
    Clock,
    Head,
    Latest,
    Layout,
    Row,
    Waiting,
)
from tocsin.engine.state.renaming import Renamer
from tocsin.engine.state.store import KeyState, Slot, Store
from tocsin.engine.time.schedule import Schedule

_PIECE = 2000
_HEAD, _ROW, _WAITING = Decoder(Head), Decoder(Row), Decoder(Waiting)


@dataclass(frozen=True, slots=True)
class _Reader:
    slot: Slot
    decoder: Decoder[Any]
    adapt: Callable[[Any], object]


class Restorer:
    """Whatever is of no use any more is deleted, by way of the store's changes."""

    def __init__(self, graph: Graph, store: Store, schedule: Schedule, dedupe: Dedupe) -> None:
        self._graph, self._store, self._schedule, self._dedupe = graph, store, schedule, dedupe
        self._readers = {reader.slot.id: reader for reader in _readers(graph)}
        self._alerts = [node.slot for node in graph.stateful_steps() if node.is_alert]
        keepers: list[StatefulNode | MatchingNode] = [*graph.stateful_steps(), *graph.holders()]
        self._with_rows = [(node.slot, node.rows) for node in keepers if node.slot and node.slot.has_rows]
        self._expiring = [(node, node.timed) for node in graph.stateful_steps() if isinstance(node.timed, RollingStep)]
        self._entries: dict[str, bytes] = {}
        self._reading = LAYOUT
        self._clock_homes: dict[str, list[int]] = {}
        self._trimmed: Counter[str] = Counter()
        # For `discarded`: entries by the slot that they were in, and events by the node that held them.
        self._lost_entries: Counter[str] = Counter()
        self._lost_events: Counter[str] = Counter()
        self._lost_keys = 0
        self._keys_with_lost_clocks: set[str] = set()
        self._keeps = {keyed: any(d.tracked and d.keyed == keyed for d in graph.domains) for keyed in (False, True)}
        self.layout = Layout()

    def run(self, entries: dict[str, bytes]) -> Iterator[None]:
        """Leaves in `entries` only the runtime's own, whose names start with @."""
        self._entries = entries
        yield from Renamer(self._graph).run(entries, self._store.changes)
        try:
            yield from self._read_all()
        except (msgspec.DecodeError, ValueError, LookupError):
            raise StoreRefused(
                f"the Sensor's stored state is damaged or too new: its entry {self._reading!r} cannot be read"
            ) from None
        states = sorted(dict.values(self._store.recent), key=attrgetter("order"))
        for count, state in enumerate(chain([self._store.unkeyed], states), 1):
            self._settle(state)
            if not count % _PIECE:
                yield

    def _read_all(self) -> Iterator[None]:
        entries, size = self._entries, len(self._entries)
        readers = {LAYOUT[0]: self._layout, HEAD[0]: self._head, STATE: self._state, ROW: self._row}
        later: dict[str, dict[str, bytes]] = {SEEN_IDS: {}, WAITING: {}, "@": {}}
        while entries:
            for _ in range(_PIECE):
                if entries:
                    name, value = entries.popitem()
                    if name[:1] in later:
                        later[name[0]][name] = value
                    else:
                        self._reading = name
                        self._read(readers[name[:1]], name, value)
            if 4 * len(entries) < size:
                # A dict keeps the room of what is popped from it.
                rest, size = dict(entries), len(entries)
                entries.clear()
                entries.update(rest)
                del rest
            yield
        entries.update(later["@"])
        blocks = later[SEEN_IDS]
        for self._reading in sorted(blocks, key=lambda name: (len(name), name)):
            self._dedupe.restore(int(self._reading[1:]), bytes(blocks.pop(self._reading)))
            yield
        while later[WAITING]:
            self._read(self._waiting, *later[WAITING].popitem())
            if not len(later[WAITING]) % _PIECE:
                yield

    def _read(self, read: Callable[[str, bytes], bool], name: str, value: bytes) -> None:
        outer, self._reading = self._reading, name
        if not (self._store.durable and read(name, bytes(value))):
            self._store.changes[name] = None
            self._lost_keys += not self._store.durable and name.startswith(HEAD)
        self._reading = outer

    def _owner(self, key: str) -> KeyState | None:
        """Entries come in any order, so a key's head is fetched when it is first needed."""
        if (head := self._entries.pop(HEAD + key, None)) is not None:
            self._read(self._head, HEAD + key, head)
        return self._store.find(key)

    def _settle(self, state: KeyState) -> None:
        """Once everything is read. Keys come in the order in which they were last seen."""
        store, cells = self._store, state.cells
        if state.key:
            store.recent.move_to_end(state.key)
        for slot in self._alerts:
            if episode := cells[slot.index]:
                store.index_alert(slot, state.key, episode.is_open)
        for slot, rows_of in self._with_rows:
            names, cells[slot.index + 1] = cells[slot.index + 1], None
            for name in sorted(names or (), key=_row_number):
                if cells[slot.index] is None:
                    store.pop_item(name)
                else:
                    rows_of(store, state).adopt(name, store.items[name])
        for node, step in self._expiring:
            if running := cells[node.slot.index]:
                step.resume_expiry(
                    running, node.rows(store, state), Event("", *node.plan.origins[0].subject, "", 0, {})
                )
        self._schedule.update(state)

    def notices(self) -> list[str]:
        """What an edit has cost."""
        present = {rule_of(slot.node) for slot in self._graph.slots}
        lost = dict.fromkeys(rule_of(node) for slot, node in self.layout.slots.items() if slot not in self._readers)
        notices = [
            *(
                f"{node} starts afresh: its keys, kinds of step, windows or aggregates changed"
                if node in present
                else f"the state of {node} is dropped: the Sensor no longer uses it"
                for node in lost
            ),
            *(
                f"{node} lost state that it no longer uses, in {count} of its keys"
                for node, count in self._trimmed.items()
            ),
        ]
        if count := len(self._keys_with_lost_clocks):
            notices.append(f"a clock starts afresh in {count} of the keys: a dependency's name, key or time changed")
        return notices

    def discarded(self) -> list[str]:
        """How much an edit has cost. Empty if what starts afresh held nothing."""
        keys: dict[str, int] = {}
        for slot, count in self._lost_entries.items():
            node = rule_of(self.layout.slots.get(slot, "an unknown node"))
            keys[node] = max(count, keys.get(node, 0))
        found = [f"the state of {node} in {counted(count, 'key')}" for node, count in sorted(keys.items())]
        found += [f"{counted(count, 'held event')} of {node}" for node, count in sorted(self._lost_events.items())]
        for node, count in sorted(self._trimmed.items()):
            if node.startswith("dependency/"):
                found.append(f"{counted(count, 'waiting event')} of {node}")
            elif node not in self._lost_events:
                found.append(f"part of the state of {node} in {counted(count, 'key')}")
        if count := len(self._keys_with_lost_clocks):
            found.append(f"the clocks of {counted(count, 'key')}")
        if self._lost_keys:
            found.append(f"the state of {counted(self._lost_keys, 'key')}, since persistence is now memory")
        return found

    def _layout(self, name: str, value: bytes) -> bool:
        self.layout = msgspec.json.decode(value, type=Layout)
        return bool(self._graph.slots)

    def _head(self, name: str, value: bytes) -> bool:
        key = name.removeprefix(HEAD)
        if not self._keeps[bool(key)]:
            return False
        head, store = _HEAD.decode(value), self._store
        state = store.new_key(key) if key else store.unkeyed
        state.seen, state.order = head.seen, head.order
        store.serial = max(store.serial, head.order)
        for clock in head.clocks:
            if clock:
                self._place_clock(state, clock)
        if key:
            store.recent[key] = state
        return True

    def _place_clock(self, state: KeyState, clock: Clock) -> None:
        """An edit can join or part dependencies: each domain takes the furthest clock that any of its own had."""
        domains = self._graph.domains
        if clock.name not in self._clock_homes:
            members = set(clock.name.split())
            self._clock_homes[clock.name] = [each.index for each in domains if members & set(each.clock_name.split())]
        if clock.newest is not None and not self._clock_homes[clock.name]:
            self._keys_with_lost_clocks.add(state.key)
            self._store.touch(state)
        for index in self._clock_homes[clock.name]:
            domain, rival = domains[index], state.cells[index]
            if rival is None or rival.applied < clock.applied:
                newest = None if domain.on_arrival else clock.newest
                marks = {
                    slot: structs.replace(mark) for slot, mark in (clock.marks or {}).items() if slot in self._readers
                } or None
                state.cells[index] = Clock(
                    domain.clock_name, clock.applied, clock.closed, newest, clock.lag, marks, clock.returns
                )

    def _state(self, name: str, value: bytes) -> bool:
        slot_id, _, key = name[1:].partition(":")
        reader, owner = self._readers.get(slot_id), self._owner(key)
        if not (reader and owner):
            self._lost_entries[slot_id] += 1
            return False
        stored = reader.decoder.decode(value)
        state = owner.cells[reader.slot.index] = reader.adapt(stored)
        if state is not stored:
            self._store.put(owner, reader.slot, state)
            self._trimmed[reader.slot.node] += 1
            if isinstance(stored, dict):
                self._lost_events[reader.slot.node] += len(stored) - len(state if isinstance(state, dict) else ())
        return True

    def _row(self, name: str, value: bytes) -> bool:
        reader, owner = self._readers.get(name[1:].partition(".")[0]), self._owner(name.partition(":")[2])
        if not (reader and reader.slot.has_rows and owner):
            return False
        self._store.items[name] = _ROW.decode(value)
        # Until `_settle` puts them in order, the cell for a key's rows holds their names.
        names = owner.cells[reader.slot.index + 1] = owner.cells[reader.slot.index + 1] or []
        names.append(name)
        self._store.serial = max(self._store.serial, _row_number(name))
        return True

    def _waiting(self, name: str, value: bytes) -> bool:
        number, _, dependency = name[1:].partition(":")
        waiting = _WAITING.decode(value)
        node, owner = self._graph.entrances.get(dependency), self._store.find(waiting.key)
        if not (node and node.domain.keyed == bool(waiting.key)):
            self._trimmed[f"dependency/{dependency}"] += 1
            return False
        if owner is None or not owner.order:
            # The edit left this dependency with no state at all, but the event is still owed its tick.
            owner = self._store.see(waiting.key, waiting.arrival)
        self._store.items[name] = waiting
        self._store.queue(owner, node.domain.index, (waiting.event.time, int(number), dependency))
        self._store.serial = max(self._store.serial, int(number))
        return True


def _readers(graph: Graph) -> Iterator[_Reader]:
    for each in graph.stateful_steps():
        yield _Reader(each.slot, Decoder(each.step.state_type), each.step.adapt)
    for holder in graph.holders():
        if holder.slot and holder.matcher:
            yield _Reader(holder.slot, Decoder(holder.matcher.state_type), holder.matcher.adapt)
    for slot in (*graph.latest_slots.values(), *graph.row_slots.values()):
        yield _Reader(slot, Decoder(Latest), lambda latest: latest)


def _row_number(name: str) -> int:
    return int(name[name.index(".") + 1 : name.index(":")])


def rule_of(node: str) -> str:
    """A step's rule, or the node itself."""
    return "/".join(node.split("/")[:2]) if node.startswith("rule/") else node
