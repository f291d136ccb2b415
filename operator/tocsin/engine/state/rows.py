"""The events that one key holds in one step, each stored as an entry of its own, and the aggregates over them."""

from collections import OrderedDict, deque
from collections.abc import Collection, Iterator
from typing import Any

from tocsin.core.times import Micros
from tocsin.engine.rules.accumulators import Numbered, Sliding
from tocsin.engine.state.format import ROW, Row
from tocsin.engine.state.store import Slot, Store

Label = str | int


class Rows:
    """They leave oldest first. Each accumulator takes the value at its own position in a row, unless that is None."""

    __slots__ = ("_key", "_names", "_slot", "_store", "accumulators")

    def __init__(self, store: Store, slot: Slot, key: str, accumulators: list[Sliding]) -> None:
        self._store, self._slot, self._key = store, slot, key
        self._names: Any = deque()
        self.accumulators = accumulators

    def __len__(self) -> int:
        return len(self._names)

    def __iter__(self) -> Iterator[Row]:
        return map(self._store.items.__getitem__, self._in_order())

    def oldest(self) -> Row:
        row: Row = self._store.items[self._names[0]]
        return row

    def append(self, time: Micros, values: list[Any]) -> None:
        self._store.serial += 1
        name, row = f"{ROW}{self._slot.id}.{self._store.serial}:{self._key}", Row(time, values)
        self._store.put_item(name, row)
        self.adopt(name, row)

    def adopt(self, name: str, row: Row) -> None:
        """Take in a row that the store has already."""
        self._names.append(name)
        for accumulator, value in zip(self.accumulators, row.values, strict=True):
            if value is not None:
                accumulator.add(value)

    def keep_last(self, count: int) -> None:
        while len(self._names) > count:
            self._remove_oldest()

    def keep_after(self, time: Micros) -> None:
        while self._names and self.oldest().time <= time:
            self._remove_oldest()

    def rewind(self, time: Micros) -> None:
        for name in self._in_order():
            if (row := self._store.items[name]).time > time:
                self._store.put_item(name, Row(time, row.values))

    def _in_order(self) -> Collection[str]:
        names: deque[str] = self._names
        return names

    def _remove_oldest(self) -> None:
        row = self._store.pop_item(self._names.popleft())
        for accumulator, value in zip(self.accumulators, row.values, strict=True):
            if value is not None:
                accumulator.remove(value)


class LabelledRows(Rows):
    """Rows that can leave in any order. A row's values end with its label, and its number among the key's events."""

    __slots__ = ()

    def __init__(self, store: Store, slot: Slot, key: str, accumulators: list[Sliding]) -> None:
        super().__init__(store, slot, key, accumulators)
        self._names = OrderedDict()

    def __contains__(self, label: Label) -> bool:
        return label in self._names

    def __getitem__(self, label: Label) -> Row:
        row: Row = self._store.items[self._names[label]]
        return row

    def oldest(self) -> Row:
        return self[next(iter(self._names))]

    def put(self, time: Micros, values: list[Any], label: Label | None = None) -> None:
        """Takes the place of the row with that label, as the newest. With no label, its number serves."""
        number = self._newest_number() + 1
        if label is not None and label in self._names:
            self.remove(label)
        self.append(time, [*values, number if label is None else label, number])

    def changed(self, label: Label) -> None:
        """Call after changing, in place, a value that no accumulator takes."""
        self._store.put_item(self._names[label], self[label])

    def adopt(self, name: str, row: Row) -> None:
        self._names[row.values[-2]] = name
        for accumulator, value in self._shares(row):
            accumulator.add(value)

    def remove(self, label: Label) -> None:
        for accumulator, value in self._shares(self._store.pop_item(self._names.pop(label))):
            accumulator.remove(value)

    def keep_last(self, count: int) -> None:
        """Counts the rows that were replaced too."""
        last_gone = self._newest_number() - count
        while self._names and self.oldest().values[-1] <= last_gone:
            self._remove_oldest()

    def _newest_number(self) -> int:
        return int(self[next(reversed(self._names))].values[-1]) if self._names else 0

    def _shares(self, row: Row) -> Iterator[tuple[Sliding, Any]]:
        for accumulator, value in zip(self.accumulators, row.values, strict=False):
            if value is not None:
                yield accumulator, (row.values[-1], value) if isinstance(accumulator, Numbered) else value

    def _in_order(self) -> Collection[str]:
        names: OrderedDict[Label, str] = self._names
        return names.values()

    def _remove_oldest(self) -> None:
        self.remove(next(iter(self._names)))
