"""An event that was restored from a backup says where it was before, in its first attribute. A released format.

    {"tocsinrestored":"BACKUP:SEQUENCE:ARRIVAL BACKUP:SEQUENCE:ARRIVAL", ...

There is one stop for each restore that it has been through, oldest first.
"""

import re
from typing import NamedTuple

from msgspec import Struct

from tocsin.bus.interface import Message, Position
from tocsin.core.times import Micros

_START = b'{"tocsinrestored":"'
_STOP = rb"[0-9a-f]{16}:\d{1,19}:\d{1,17}"
_MARKED = re.compile(rb'%b(%b(?: %b)*)",' % (re.escape(_START), _STOP, _STOP))
_MOST_STOPS = 8
# What the UID in a restored state's home starts with.
RESTORED_HOME = "restored-"


class Stop(NamedTuple):
    backup: str
    seq: int
    arrival: Micros


def stops_of(data: bytes) -> list[Stop]:
    found = _MARKED.match(data)
    parts = (stop.split(":") for stop in found[1].decode().split()) if found else ()
    return [Stop(backup, int(seq), int(arrival)) for backup, seq, arrival in parts]


def first_arrival(message: Message) -> Micros:
    return stops[0].arrival if (stops := stops_of(message.data)) else message.arrival


def with_stop(data: bytes, stop: Stop) -> bytes:
    """`data` is a CloudEvent."""
    found, stops = _MARKED.match(data), [*stops_of(data), stop]
    rest = data[found.end() :] if found else data.lstrip()[1:]
    del stops[1 : 1 - _MOST_STOPS]
    return b'%b%b",%b' % (_START, " ".join(":".join(map(str, each)) for each in stops).encode(), rest)


class Restored(Struct):
    """In the journal of a restored Sensor, until it has read past the restored events."""

    # By backup: how far it had read in the stream that was backed up.
    read: dict[str, Position]
    # The last restored event's sequence in this stream.
    until: int
    # How many events the stream that was backed up may have dropped before it read them.
    dropped: int = 0

    def arrival_of(self, message: Message) -> Micros | None:
        """None for an event that it had read before the backup."""
        stops = stops_of(message.data)
        if any(stop.backup in self.read and not self.read[stop.backup].precedes(*stop[1:]) for stop in stops):
            return None
        return stops[0].arrival if stops else message.arrival
