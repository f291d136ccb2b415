"""A backup file, which is a released format.

    TOCSIN-BACKUP 1\\n, then frames, then a length of 0 and the SHA-256 of all that came before

A frame is its length in four bytes, and then one of the Structs below as MessagePack, compressed with zlib. They come
in this order: Head; for each resource a State, and for each of its partitions any Entries and Stored frames and then a
Partition; Events; and Tail.
"""

import hashlib
import re
import zlib
from collections.abc import Iterator
from typing import Annotated, BinaryIO, Literal

import msgspec
from msgspec import Meta, Struct

from tocsin.bus.interface import Position
from tocsin.core.errors import TocsinError
from tocsin.resources.models.base import DNS_NAME
from tocsin.resources.models.lasting import STATE_ID

FORMAT_VERSION = 1
# A frame is ended once it holds this much.
FRAME_BYTES = 256 << 10
# NATS takes no message above 64 MiB, and a pending firing holds a few.
_LARGEST_FRAME = 256 << 20
_MAGIC = b"TOCSIN-BACKUP "

# Names from a file become parts of subjects, so nothing else is let in.
_Name = Annotated[str, Meta(pattern=rf"\A{DNS_NAME}\Z", max_length=63)]
_Namespace = Annotated[str, Meta(pattern=rf"\A{DNS_NAME}\Z", max_length=253)]
_MessageName = Annotated[str, Meta(pattern=r"\A[-_~=:/+A-Za-z0-9]{1,600}\Z")]
_Number = Annotated[int, Meta(ge=0, lt=10**17)]


class Head(Struct, tag=True):
    id: Annotated[str, Meta(pattern=r"\A[0-9a-f]{16}\Z")]
    time: _Number


class State(Struct, tag=True):
    kind: Literal["EventSource", "Sensor"]
    namespace: _Namespace
    name: _Name
    # False for the state of a deleted resource whose name another has taken.
    has_name: bool
    state_id: Annotated[str, Meta(pattern=rf"\A({STATE_ID})?\Z")]
    retain: _Number
    origin: Annotated[str, Meta(pattern=r"\A[-.a-z0-9]{1,253}/[-.a-z0-9]{1,63}/[!-.0-~]{1,128}\Z")]
    partitions: Annotated[int, Meta(ge=1, le=64)]
    # See Split.
    by_shard: bool = False


class Entries(Struct, tag=True):
    """Changes to a journal's entries, as a JSON object in which null deletes. A later one overrides an earlier."""

    changes: bytes
    # The earlier ones are void.
    afresh: bool = False


class Stored(Struct, tag=True):
    """Named messages beside a journal. A later one replaces an earlier one of its name."""

    purpose: Literal["failed", "spool"]
    messages: list[tuple[_MessageName, bytes]]


class Partition(Struct, tag=True):
    """Ends a partition, with the entries that hold sequences of the event stream."""

    place: bytes | None
    restored: bytes | None
    # When its journal began. The operator takes one that began later for a sign of loss.
    since: _Number = 0


class Events(Struct, tag=True):
    # Each with its sequence and arrival.
    messages: list[tuple[_Number, _Number, bytes]]


class Tail(Struct, tag=True):
    # The event stream's oldest and newest messages, by which a restore knows that stream again.
    first: Position
    last: Position


Frame = Head | State | Entries | Stored | Partition | Events | Tail

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Frame).decode


class Damaged(TocsinError):
    def __init__(self, cause: str) -> None:
        super().__init__(f"the backup is damaged or cut short ({cause}), so none of it is used")


def check_namespace(name: str) -> None:
    if not re.fullmatch(DNS_NAME, name):
        raise TocsinError(f"{name!r} is not the name of a namespace")


class Encoder:
    def __init__(self) -> None:
        self._digest = hashlib.sha256()

    def _counted(self, data: bytes) -> bytes:
        self._digest.update(data)
        return data

    def start(self) -> bytes:
        return self._counted(b"%b%d\n" % (_MAGIC, FORMAT_VERSION))

    def frame(self, frame: Frame) -> bytes:
        packed = zlib.compress(_encode(frame), 1)
        return self._counted(len(packed).to_bytes(4) + packed)

    def end(self) -> bytes:
        return self._counted(bytes(4)) + self._digest.digest()


def read_frames(file: BinaryIO) -> Iterator[Frame]:
    """From the file's start. Only once it has ended without Damaged is what it gave known to be sound."""
    file.seek(0)
    first_line = file.readline(32)
    if not (found := re.fullmatch(rb"%b(\d{1,9})\n" % _MAGIC, first_line)):
        raise TocsinError("it is not a file that tocsin backup wrote")
    if int(found[1]) > FORMAT_VERSION:
        raise TocsinError(f"it has format version {int(found[1])}, and this one reads {FORMAT_VERSION}: upgrade Tocsin")
    digest = hashlib.sha256(first_line)

    def take(size: int) -> bytes:
        if size > _LARGEST_FRAME or len(data := file.read(size)) < size:
            raise Damaged("it ends too soon")
        digest.update(data)
        return data

    while size := int.from_bytes(take(4)):
        unpacker = zlib.decompressobj()
        try:
            frame = _decode(unpacker.decompress(take(size), _LARGEST_FRAME))
        except (zlib.error, ValueError, RecursionError):
            raise Damaged(f"what ends at byte {file.tell():,} cannot be read") from None
        yield frame
    if file.read(digest.digest_size + 1) != digest.digest():
        raise Damaged("its checksum is wrong")
