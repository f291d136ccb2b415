"""Reading stored state back, into a Sensor that may have been edited since."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec.json import Decoder

from tocsin.core.errors import StoreRefused
from tocsin.engine.admission.dedupe import Dedupe
from tocsin.engine.graph import Graph
from tocsin.engine.rules.nodes import StepNode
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
from tocsin.engine.state.store import KeyState, Slot, Store
from tocsin.engine.time.schedule import Schedule

_PIECE = 2000
_HEAD, _ROW, _WAITING = Decoder(Head), Decoder(Row), Decoder(Waiting)


@dataclass(frozen=True, slots=True)
class _Reader:
    slot: Slot
    decoder: Decoder[Any]
    adapt: Callable[[Any], object]
    step: StepNode | None = None


class Restorer:
    """Whatever is of no use any more is deleted, by way of the store's changes."""

    def __init__(self, graph: Graph, store: Store, schedule: Schedule, dedupe: Dedupe) -> None:
        self._graph, self._store, self._schedule, self._dedupe = graph, store, schedule, dedupe
        self._readers = {reader.slot.id: reader for reader in _readers(graph)}
        self._states: list[KeyState] = []
        self._clock_homes: dict[str, list[int]] = {}
        self._trimmed: Counter[str] = Counter()
        self._keys_with_lost_clocks: set[str] = set()
        self._keeps = {keyed: any(d.tracked and d.keyed == keyed for d in graph.domains) for keyed in (False, True)}
        self.layout = Layout()

    def run(self, entries: Mapping[str, bytes]) -> Iterator[None]:
        name = LAYOUT
        try:
            names: dict[str, list[str]] = {kind[0]: [] for kind in (LAYOUT, SEEN_IDS, HEAD, STATE, ROW, WAITING, "@")}
            for count, name in enumerate(entries, 1):
                names[name[0]].append(name)
                if not count % (20 * _PIECE):
                    yield
            for name in sorted(names[SEEN_IDS], key=lambda name: int(name[1:])):
                self._dedupe.restore(int(name[1:]), bytes(entries[name]))
                yield
            for kind, read in (
                (LAYOUT[0], self._layout),
                (HEAD[0], self._head),
                (STATE, self._state),
                (ROW, self._row),
                (WAITING, self._waiting),
            ):
                for count, name in enumerate(sorted(names[kind], key=_row_number) if kind == ROW else names[kind], 1):
                    if not (self._store.durable and read(name, bytes(entries[name]))):
                        self._store.changes[name] = None
                    if not count % _PIECE:
                        yield
                if read == self._head:
                    yield from self._order_keys()
        except (msgspec.DecodeError, ValueError, LookupError):
            raise StoreRefused(
                f"the Sensor's stored state is damaged or too new: its entry {name!r} cannot be read"
            ) from None
        for count, state in enumerate((self._store.unkeyed, *self._states), 1):
            self._schedule.update(state)
            if not count % _PIECE:
                yield

    def notices(self) -> list[str]:
        """What an edit has cost."""
        present = {_owner(slot.node) for slot in self._graph.slots}
        lost = dict.fromkeys(_owner(node) for slot, node in self.layout.slots.items() if slot not in self._readers)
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
            self._states.append(state)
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
                state.cells[index] = Clock(domain.clock_name, clock.applied, clock.closed, newest, clock.lag)

    def _order_keys(self) -> Iterator[None]:
        self._states.sort(key=lambda state: state.order)
        for start in range(0, len(self._states), 10 * _PIECE):
            self._store.recent.update((state.key, state) for state in self._states[start : start + 10 * _PIECE])
            yield

    def _state(self, name: str, value: bytes) -> bool:
        slot_id, _, key = name[1:].partition(":")
        reader, owner = self._readers.get(slot_id), self._store.find(key)
        if not (reader and owner):
            return False
        stored = reader.decoder.decode(value)
        state = owner.cells[reader.slot.index] = reader.adapt(stored)
        if state is not stored:
            self._store.put(owner, reader.slot, state)
            self._trimmed[reader.slot.node] += 1
        if reader.step and reader.step.step.has_alerts:
            reader.step.index_alert(self._store, owner.key, state)
        return True

    def _row(self, name: str, value: bytes) -> bool:
        reader, owner = self._readers.get(name[1:].partition(".")[0]), self._store.find(name.partition(":")[2])
        if not (reader and reader.step and reader.slot.has_rows and owner and owner.cells[reader.slot.index]):
            return False
        row = self._store.items[name] = _ROW.decode(value)
        reader.step.rows(self._store, owner).adopt(name, row)
        self._store.serial = max(self._store.serial, _row_number(name))
        return True

    def _waiting(self, name: str, value: bytes) -> bool:
        number, _, dependency = name[1:].partition(":")
        waiting = _WAITING.decode(value)
        node, owner = self._graph.dependencies.get(dependency), self._store.find(waiting.key)
        if not (node and node.domain.keyed == bool(waiting.key)):
            self._trimmed[f"dependency/{dependency}"] += 1
            return False
        if owner is None or not owner.order:
            # The edit left this dependency with no state at all, but the event is still owed its tick.
            owner = self._store.see(waiting.key, waiting.arrival)
            self._states.append(owner)
        self._store.items[name] = waiting
        self._store.queue(owner, node.domain.index, (waiting.event.time, int(number), dependency))
        self._store.serial = max(self._store.serial, int(number))
        return True


def _readers(graph: Graph) -> Iterator[_Reader]:
    for step in graph.steps():
        if step.slot:
            yield _Reader(step.slot, Decoder(step.step.state_type), step.step.adapt, step)
    for holder in graph.holders():
        if holder.slot and holder.matcher:
            yield _Reader(holder.slot, Decoder(holder.matcher.state_type), holder.matcher.adapt)
    for node in graph.inputs():
        if node.latest:
            yield _Reader(node.latest, Decoder(Latest), lambda latest: latest)


def _row_number(name: str) -> int:
    return int(name[name.index(".") + 1 : name.index(":")])


def _owner(node: str) -> str:
    """A step's rule, or the node itself."""
    return "/".join(node.split("/")[:2]) if node.startswith("rule/") else node
