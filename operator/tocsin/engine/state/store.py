"""The keys and their state in memory, and the record of what changed. format.py gives the format."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from heapq import heappush
from itertools import chain
from typing import Any

from msgspec import Struct

from tocsin.core.times import Micros
from tocsin.engine.state.format import HEAD, STATE, WAITING, Clock, Head, Waiting

# A waiting event's time, its number in arrival order, and its dependency's name.
Place = tuple[Micros, int, str]
# What the schedule holds for a key: see schedule.py.
Wake = tuple[int, int, str]


class KeyState(Struct, gc=False):
    key: str
    # First a Clock for each domain, then what each Slot holds. None where there is nothing.
    cells: list[Any]
    seen: Micros = 0
    order: int = 0
    timers: int = 0
    wake: Wake | None = None
    # A heap for each domain that has any, by the index of its clock.
    waiting: dict[int, list[Place]] | None = None


@dataclass(slots=True, eq=False)
class Slot:
    """A place in every key's state. The cell after it holds its Rows, if it has any."""

    id: str
    node: str
    index: int
    has_rows: bool = False
    # Its ID before renamedFrom.
    former_id: str = ""
    prefix: str = field(init=False)

    def __post_init__(self) -> None:
        self.prefix = f"{STATE}{self.id}:"


class Store:
    def __init__(self, clocks: int, slots: list[Slot], *, durable: bool) -> None:
        self._clocks, self._slots, self.durable = clocks, slots, durable
        self._width = clocks + sum(1 + slot.has_rows for slot in slots)
        self.unkeyed = self.new_key("")
        # Both are in the order last seen. `overdue` keys are past keyTTL, and kept for a timer or an open alert.
        self.recent: OrderedDict[str, KeyState] = OrderedDict()
        self.overdue: OrderedDict[str, KeyState] = OrderedDict()
        # The keys that have an alert open, for each slot that can have one.
        self.open: defaultdict[Slot, dict[str, None]] = defaultdict(dict)
        # Rows and waiting events, by the names of their entries.
        self.items: dict[str, Any] = {}
        # Numbers whatever must keep its order over a restore.
        self.serial = 0
        self.changes: dict[str, object] = {}
        self._touched: dict[str, KeyState] = {}

    def new_key(self, key: str) -> KeyState:
        return KeyState(key, [None] * self._width)

    def find(self, key: str) -> KeyState | None:
        return (self.recent.get(key) or self.overdue.get(key)) if key else self.unkeyed

    def all_keys(self) -> Iterator[KeyState]:
        return chain((self.unkeyed,), self.overdue.values(), self.recent.values())

    def see(self, key: str, arrival: Micros) -> KeyState:
        """The key's state, made if need be, now the one seen last."""
        if not key:
            state = self.unkeyed
        elif found := self.recent.get(key):
            state = found
            self.recent.move_to_end(key)
        else:
            state = self.recent[key] = self.overdue.pop(key) if key in self.overdue else self.new_key(key)
        state.seen = arrival
        state.order = self.serial = self.serial + 1
        if self.durable:
            self._touched[key] = state
        return state

    def see_at_rest(
        self, keys: list[str], arrivals: list[Micros], index: int, clock_name: str, empty: list[Slot], max_keys: int
    ) -> int:
        """Sees each key and moves its clock, the one at `index`, to the arrival. Says how many that was.

        It stops at a key with more to be done: one that has timers, marks, or state in a slot that should be `empty`.
        """
        recent, touched = self.recent, self._touched if self.durable else {}
        # The first key sets the timer of keyTTL, and one too many evicts another.
        room = max_keys - len(recent) - len(self.overdue) if recent else 0
        blank, cells_empty, serial = [None] * self._width, [slot.index for slot in empty], self.serial
        for key, arrival in zip(keys, arrivals, strict=True):
            if (state := recent.get(key) if key else self.unkeyed) is None:
                if (room := room - 1) < 0 or key in self.overdue:
                    break
                state = recent[key] = KeyState(key, blank.copy(), arrival, serial := serial + 1)
                state.cells[index] = Clock(clock_name, arrival)
            else:
                clock = state.cells[index]
                if not clock or clock.marks or clock.applied > arrival or state.timers or state.waiting:
                    break
                if any(map(state.cells.__getitem__, cells_empty)):
                    break
                if arrival > clock.applied:
                    clock.applied, clock.closed = arrival, False
                if key:
                    recent.move_to_end(key)
                state.seen = arrival
                state.order = serial = serial + 1
            touched[key] = state
        count, self.serial = serial - self.serial, serial
        return count

    def touch(self, state: KeyState) -> None:
        """Its clocks are about to change."""
        if self.durable:
            self._touched[state.key] = state

    def put(self, state: KeyState, slot: Slot, value: object) -> None:
        """Also for a value that was changed in place. None empties the slot, with its rows."""
        state.cells[slot.index] = value
        if self.durable:
            self.changes[slot.prefix + state.key] = value
        if value is None and slot.has_rows and (rows := state.cells[slot.index + 1]) is not None:
            rows.keep_last(0)
            state.cells[slot.index + 1] = None

    def index_alert(self, slot: Slot, key: str, is_open: bool) -> None:
        if is_open:
            self.open[slot][key] = None
        else:
            self.open[slot].pop(key, None)

    def put_item(self, name: str, item: object) -> None:
        self.items[name] = item
        if self.durable:
            self.changes[name] = item

    def pop_item(self, name: str) -> Any:
        if self.durable:
            self.changes[name] = None
        return self.items.pop(name)

    def queue(self, state: KeyState, clock_index: int, place: Place) -> None:
        if state.waiting is None:
            state.waiting = {}
        heappush(state.waiting.setdefault(clock_index, []), place)

    def pop_waiting(self, place: Place) -> Waiting:
        waiting: Waiting = self.pop_item(waiting_name(place))
        return waiting

    def forget(self, state: KeyState) -> list[tuple[str, Waiting]]:
        """Gives the events that were waiting, each with its dependency's name."""
        key = state.key
        del (self.recent if key in self.recent else self.overdue)[key]
        for slot in self._slots:
            if state.cells[slot.index] is not None:
                self.put(state, slot, None)
        for keys in self.open.values():
            keys.pop(key, None)
        if self.durable:
            self._touched.pop(key, None)
            self.changes[HEAD + key] = None
        return [(place[2], self.pop_waiting(place)) for heap in (state.waiting or {}).values() for place in heap]

    def forget_all_but(self, state: KeyState, kept: list[Slot]) -> None:
        for slot in self._slots:
            if slot not in kept and state.cells[slot.index] is not None:
                self.put(state, slot, None)
        if any(state.cells[: self._clocks]):
            state.cells[: self._clocks] = [None] * self._clocks
            self.touch(state)

    def take_changes(self) -> dict[str, object]:
        changes, self.changes = self.changes, {}
        clocks = slice(self._clocks)
        for key, state in self._touched.items():
            changes[HEAD + key] = Head(state.seen, state.order, state.cells[clocks])
        self._touched = {}
        return changes

    def entries(self) -> Iterator[tuple[str, object]]:
        """Everything is looked up anew after each yield, since the engine runs on between them."""
        if not self.durable:
            return
        # dict's own iterator is many times quicker than OrderedDict's, and the order does not matter here.
        keys, items = ["", *dict.keys(self.overdue), *dict.keys(self.recent)], list(self.items)
        clocks, recent = slice(self._clocks), self.recent.get
        for key in keys:
            if (state := recent(key) or self.find(key)) is None:
                continue
            if state.order:
                yield HEAD + key, Head(state.seen, state.order, state.cells[clocks])
            # A slot that is empty here, and filled meanwhile, is among the changes.
            for slot in self._slots:
                if state.cells[slot.index] is None:
                    continue
                if (present := self.find(key)) and (value := present.cells[slot.index]) is not None:
                    yield slot.prefix + key, value
        for name in items:
            if name in self.items:
                yield name, self.items[name]


def waiting_name(place: Place) -> str:
    return f"{WAITING}{place[1]}:{place[2]}"
