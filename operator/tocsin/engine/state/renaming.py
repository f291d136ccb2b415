"""renamedFrom: stored state is rewritten under the new names before it is read, in the same journal record."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct, structs
from msgspec.json import decode, encode

from tocsin.core.event import Event, Firing
from tocsin.engine.graph import Graph
from tocsin.engine.plan import Plan
from tocsin.engine.state.format import HEAD, LAYOUT, ROW, STATE, WAITING, Head, Held, Layout, Row

_PIECE = 2000
_MOST_REMEMBERED = 1000


class Renames(Struct):
    """From old names to new ones. It is journalled, since firings on the bus may outlive renamedFrom in the spec."""

    # Of dependencies and rules.
    inputs: dict[str, str] = {}
    triggers: dict[str, str] = {}
    # The rules whose events have their inputs' names in their data.
    joins: list[str] = []

    def __bool__(self) -> bool:
        return bool(self.inputs or self.triggers)

    def follow(self, plan: Plan) -> None:
        """Add the plan's own renames, and forget the names that it uses again."""
        self.inputs = _chained(self.inputs, {name: each.spec.renamed_from for name, each in plan.named.items()})
        self.triggers = _chained(self.triggers, {each.spec.name: each.spec.renamed_from for each in plan.triggers})
        self.joins = [rule.spec.name for rule in plan.rules if rule.spec.join and self.inputs]

    def trigger(self, name: str) -> str:
        return self.triggers.get(name, name)

    def input(self, name: str) -> str:
        return self.inputs.get(name, name)

    def event(self, name: str, event: Event) -> Event:
        """Of the dependency or rule that now has this name."""
        data = event.data
        if name in self.joins and isinstance(data, dict):
            data = {self.input(part): value for part, value in data.items()}
        return structs.replace(event, data=data, input=self.input(event.input))

    def firing(self, firing: Firing) -> Firing:
        """It keeps its ID."""
        if not self:
            return firing
        events = {self.input(name): self.event(self.input(name), event) for name, event in firing.events.items()}
        return structs.replace(firing, trigger=self.trigger(firing.trigger), events=events)


def _chained(known: dict[str, str], former_names: dict[str, str]) -> dict[str, str]:
    fresh = {old: new for new, old in former_names.items() if old}
    found = {old: fresh.get(new, new) for old, new in known.items()} | fresh
    return dict([(old, new) for old, new in found.items() if old not in former_names][-_MOST_REMEMBERED:])


class Renamer:
    def __init__(self, graph: Graph) -> None:
        self._names = Renames()
        self._names.follow(graph.plan)
        self._slots = {slot.former_id: slot for slot in graph.slots if slot.former_id != slot.id}
        origins = {origin for clock in graph.plan.clocks for origin in clock}
        self._clocks = {each.former_clock_name: each.clock_name for each in origins if each.former_clock_name}
        holders = [node.slot for node in graph.holders() if node.slot]
        self._holds_rows = {slot.id: slot.has_rows for slot in holders}
        # An entry with none of these in it needs no decoding.
        self._in_heads = [text.encode() for text in (*self._slots, *self._clocks)]
        self._in_held = [encode(name) for name in self._names.inputs]

    def run(self, entries: dict[str, bytes], changes: dict[str, object]) -> Iterator[None]:
        for count, name in enumerate(list(entries) if self._names else (), 1):
            try:
                new_name, value = self._renamed(name, entries[name])
            except (ValueError, LookupError):
                # Whoever reads it next says what is damaged.
                continue
            if (new_name, value) != (name, entries[name]):
                del entries[name]
                changes[name] = None
                entries[new_name], changes[new_name] = value, Raw(value)
            if not count % _PIECE:
                yield

    def _slot(self, slot_id: str) -> str:
        return self._slots[slot_id].id if slot_id in self._slots else slot_id

    def _renamed(self, name: str, value: bytes) -> tuple[str, bytes]:
        if name == LAYOUT:
            return name, self._layout(value)
        if name.startswith(HEAD):
            return name, self._head(value) if any(text in value for text in self._in_heads) else value
        if name.startswith(WAITING):
            number, _, dependency = name.partition(":")
            return f"{number}:{self._names.input(dependency)}", value
        if not name.startswith((STATE, ROW)):
            return name, value
        is_row = name.startswith(ROW)
        old_slot, separator, rest = name[1:].partition("." if is_row else ":")
        slot = self._slot(old_slot)
        if self._holds_rows.get(slot) == is_row and any(text in value for text in self._in_held):
            value = self._held_row(value) if is_row else self._held(value)
        return f"{name[0]}{slot}{separator}{rest}", value

    def _layout(self, value: bytes) -> bytes:
        layout = decode(value, type=Layout)
        slots = {self._slot(id): self._slots[id].node if id in self._slots else n for id, n in layout.slots.items()}
        return encode(Layout(slots, {self._slot(slot): keys for slot, keys in layout.watched.items()}))

    def _head(self, value: bytes) -> bytes:
        head = decode(value, type=Head)
        for clock in filter(None, head.clocks):
            clock.name = " ".join(sorted(self._clocks.get(each, each) for each in clock.name.split()))
            clock.marks = clock.marks and {self._slot(slot): mark for slot, mark in clock.marks.items()}
        return encode(head)

    def _held(self, value: bytes) -> bytes:
        held = {self._names.input(name): each for name, each in decode(value, type=dict[str, Held]).items()}
        return encode({name: Held(each.arrival, self._names.event(name, each.event)) for name, each in held.items()})

    def _held_row(self, value: bytes) -> bytes:
        """matching_all.py says what its values are."""
        row = decode(value, type=Row)
        name, arrival, event, *rest = row.values
        name = self._names.input(name)
        values: list[Any] = [name, arrival, self._names.event(name, msgspec.convert(event, Event)), *rest]
        return encode(Row(row.time, values))
