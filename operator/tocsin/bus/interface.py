"""What the runtime needs of a bus. Any call may raise BusUnavailable."""

from collections.abc import Collection, Sequence
from typing import Protocol

from msgspec import Struct

from tocsin.bus.room import Room
from tocsin.core.errors import BusUnavailable
from tocsin.core.event import Event
from tocsin.core.identity import Identity
from tocsin.core.times import DAY, MINUTE, Micros

DUPLICATE_WINDOW = 5 * MINUTE
EVENT_RETENTION = 7 * DAY
PRESENCE_RETENTION = 5 * MINUTE


class StreamMissing(BusUnavailable):
    """The stream does not exist."""


class StreamUnreadable(BusUnavailable):
    """The stream holds messages that it fails to read."""


class StreamFull(BusUnavailable):
    """The stream refuses more until room is made."""


class Message(Struct, gc=False):
    seq: int
    arrival: Micros
    subject: str
    data: bytes
    # Decoded, if several Sensors read it.
    event: Event | None = None
    # On the last of a batch: how many of other subjects the reader was sent since the batch before, and left out.
    passed_over: int = 0


class Position(Struct, array_like=True, frozen=True):
    """The last message read. A sequence of 0 means that only the time is known."""

    seq: int
    arrival: Micros

    def precedes(self, seq: int, arrival: Micros) -> bool:
        # A stream that was made anew uses old sequences again, but never old times.
        return arrival > self.arrival or 0 < self.seq < seq


class Bounds(Struct, frozen=True):
    count: int
    first: int
    first_arrival: Micros
    last: int
    last_arrival: Micros
    size: int = 0

    def restarted_since(self, position: Position) -> bool:
        """Whether the sequences here seem not to be those that the position was read from. See `has_restarted`."""
        return self.count > 0 and self.first <= position.seq and self.first_arrival > position.arrival


class Reader(Protocol):
    """Messages in stream order, with no wanted one left out. After BusUnavailable it is useless: open another."""

    async def take(self, seconds: float) -> list[Message]:
        """Whatever has arrived, in a bounded batch, as soon as there is anything; empty once the time is up."""
        ...

    async def backlog(self) -> int:
        """How many messages wait to be taken or passed over."""
        ...

    async def aclose(self) -> None: ...


class Stream(Protocol):
    async def ensure(self) -> None:
        """Create it if it is missing."""
        ...

    async def bounds(self) -> Bounds: ...

    async def settled_bounds(self) -> Bounds:
        """A message gets its time before it can be seen. These bounds take in all that had theirs before the call."""
        ...

    async def read(self, *, seq: int = 0, time: Micros = 0, subjects: Collection[str] = ()) -> Reader:
        """Start at a sequence or, with none, at a time. The reader may give earlier messages and other subjects too.

        Here and in `newest`, a subject may be a filter: see subjects.py.
        """
        ...

    async def get(self, seq: int) -> Message | None: ...

    async def newest(self, subject: str) -> Message | None: ...

    async def subjects(self, subject_filter: str) -> list[str]:
        """Those that match it and hold a message."""
        ...

    async def named(self, name: str) -> Message | None:
        """The message that `append` stored under this name."""
        ...

    async def append(self, data: bytes, name: str = "") -> int:
        """Store a message and return its sequence. A named one replaces the earlier one of that name."""
        ...

    async def delete(self, seq: int) -> None: ...

    async def trim(self, before: int) -> None: ...


async def has_restarted(stream: Stream, bounds: Bounds, position: Position) -> bool:
    """A stream that was made anew, or lost its tail to a power cut, has put newer messages at old sequences."""
    if last_read := await stream.get(position.seq) if position.seq else None:
        return last_read.arrival > position.arrival
    # The bounds alone can mislead, if the bus's clock was ahead when it stamped its oldest message.
    return bounds.restarted_since(position)


class Bus(Protocol):
    # Why the bus cannot be used just now; empty if it can.
    trouble: str
    room: Room

    @property
    def events(self) -> Stream: ...

    @property
    def max_payload(self) -> int: ...

    async def maintain(self) -> None:
        """Keep the bus usable, and `trouble` true, until cancelled. Raises StoreRefused if it never will be."""
        ...

    async def close(self) -> None: ...

    def subject(self, source: str, event_name: str, partition_key: str = "") -> str: ...

    async def publish(self, event: Event) -> bool:
        """Store an event. False if the bus already had it. May raise EventRejected."""
        ...

    async def publish_together(self, events: Sequence[Event]) -> Sequence[bool | BaseException]:
        """For each, what `publish` would give or raise. They are sent in order, and none waits for the one before."""
        ...

    async def store_again(self, messages: Sequence[tuple[str, str, bytes]]) -> None:
        """Store encoded events in order. Each is a subject, an ID by which a repeat may be dropped, and the bytes."""
        ...

    def journal(self, owner: Identity, is_busy: bool = False) -> Stream:
        """`is_busy` says that it will be written every second, so that it is not worth keeping with quiet ones."""
        ...

    def failures(self, owner: Identity, max_bytes: int) -> Stream: ...

    def spool(self, owner: Identity) -> Stream:
        """By name: the chunks of its firing log, and of its suspended triggers' firings."""
        ...

    def deeds(self) -> Stream:
        """By name: see deeds.py."""
        ...

    def presences(self) -> Stream:
        """Processes' heartbeats, by name. One that is not renewed is deleted after a while."""
        ...

    async def mark(self, owner: Identity) -> None:
        """Note that this Sensor has had a journal, which tells one that was lost from a new Sensor's."""
        ...

    async def is_marked(self, owner: Identity) -> bool: ...

    async def stored_names(self) -> set[str]:
        """Of everything but the events. Those that belong to a resource come from `names.stored_name`."""
        ...

    async def discard(self, stored_names: Collection[str]) -> None: ...
