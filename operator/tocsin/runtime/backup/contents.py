"""Checking a whole backup, before any of it is used."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import BinaryIO

import msgspec

from tocsin.bus import wire
from tocsin.bus.interface import Position
from tocsin.bus.restored import Restored
from tocsin.core.errors import EventRejected
from tocsin.core.printable import counted
from tocsin.runtime.backup.format import (
    Damaged,
    Entries,
    Events,
    Frame,
    Head,
    Partition,
    State,
    Stored,
    Tail,
    read_frames,
)
from tocsin.runtime.sensor.place import Place

_decode_changes = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


@dataclass(slots=True)
class Contents:
    head: Head
    tail: Tail | None = None
    states: list[State] = field(default_factory=list)
    events: int = 0
    # The sequences of the first and the last of them.
    first_seq: int = 0
    last_seq: int = 0
    places: list[Position] = field(default_factory=list)
    largest_message: int = 0
    _partitions_to_come: int = 0

    def describe(self) -> str:
        kinds = (counted(sum(each.kind == kind for each in self.states), kind) for kind in ("Sensor", "EventSource"))
        return f"the state of {' and '.join(kinds)}, and {counted(self.events, 'event')}"

    def add(self, frame: Frame) -> None:
        """Raises ValueError or EventRejected."""
        is_of_a_partition = isinstance(frame, Entries | Stored | Partition)
        if self.tail or isinstance(frame, Head) or is_of_a_partition != bool(self._partitions_to_come):
            raise ValueError
        if isinstance(frame, State):
            self.states.append(frame)
            self._partitions_to_come = frame.partitions
        elif isinstance(frame, Entries):
            _decode_changes(frame.changes)
        elif isinstance(frame, Stored):
            self.largest_message = max([self.largest_message, *(len(data) for _, data in frame.messages)])
        elif isinstance(frame, Partition):
            self._partitions_to_come -= 1
            if frame.place is not None:
                self.places.append(msgspec.json.decode(frame.place, type=Place).position)
            if frame.restored is not None:
                msgspec.json.decode(frame.restored, type=Restored)
        elif isinstance(frame, Events):
            self._add_events(frame)
        else:
            self.tail = frame

    def _add_events(self, frame: Events) -> None:
        for seq, arrival, data in frame.messages:
            wire.decode(data, arrival)
            if seq <= self.last_seq:
                raise ValueError
            self.first_seq, self.last_seq = self.first_seq or seq, seq
            self.largest_message = max(self.largest_message, len(data))
        self.events += len(frame.messages)


def check_backup(file: BinaryIO, progress: Callable[[], None] = lambda: None) -> Contents:
    """Raises TocsinError unless all of it is sound."""
    frames = read_frames(file)
    if not isinstance(head := next(frames, None), Head):
        raise Damaged("it has no head")
    contents = Contents(head)
    for frame in frames:
        try:
            contents.add(frame)
        except (ValueError, RecursionError, EventRejected):
            raise Damaged(f"what ends at byte {file.tell():,} makes no sense") from None
        progress()
    names = [(each.kind, each.namespace, "name", each.name) for each in contents.states if each.has_name]
    names += [(each.kind, each.namespace, "id", each.state_id) for each in contents.states if each.state_id]
    if not contents.tail or len(names) != len(set(names)):
        raise Damaged("it holds one resource twice" if contents.tail else "it has no end")
    return contents
