"""A journal record, which is a released format: one line of JSON, then a body.

A resource's state is a flat map of entries. The bodies of one change's parts, joined, are a JSON object of the
entries that changed, with null for a delete. A snapshot merely writes every entry again, among the ordinary
changes; once it is complete, `base` moves to where it began, and what lies before can be trimmed.
"""

import zlib

import msgspec

from tocsin.bus.interface import Message
from tocsin.core.errors import StoreRefused
from tocsin.runtime.journal.share import Share

FORMAT_VERSION = 1
# A rival claims a journal after this long with no sign of its writer.
LEASE_SECONDS = 5.0


class Header(msgspec.Struct, gc=False):
    # The last sequence that the writer had read. The record counts only if it is stored right after it.
    after: int
    token: str
    holder: str
    generation: int
    # The state is whole for a reader who starts here, or earlier.
    base: int
    part: int = 0
    parts: int = 1
    released: bool = False
    # How many partitions the Sensor has. The first release left it out.
    partitions: int = 0
    # When the journal began, which tells it from one that was lost before it. 0 if release 0.1.0 began it.
    since: int = 0
    # Where to look for that sign, if not in the journal itself: see presence.py.
    presence: str = ""
    # The last record that counted, which tells a hole before this one from a trim. The first release left it out.
    follows: int = 0
    # Identity.heir of the writer's resource. Generations compare only within one.
    heir: str = ""
    # HEIR/GENERATION of the resource that this one took the journal from, whose pods may still be about.
    ousted: str = ""
    # Left out by a Sensor that has only ever had one partition.
    share: Share | None = None
    crc: int = 0
    v: int = FORMAT_VERSION

    @property
    def writer(self) -> str:
        return self.token.partition("-")[0]

    @property
    def known_share(self) -> Share | None:
        return self.share or (Share(self.partitions) if self.partitions else None)

    def counts_at(self, seq: int) -> bool:
        return seq == self.after + 1


class _Versioned(msgspec.Struct):
    v: int


def encode(header: Header, body: bytes) -> bytes:
    header.crc = zlib.crc32(body)
    return b"%b\n%b" % (msgspec.json.encode(header), body)


def decode(message: Message) -> tuple[Header, bytes]:
    line, _, body = message.data.partition(b"\n")
    try:
        version = msgspec.json.decode(line, type=_Versioned).v
        if version > FORMAT_VERSION:
            raise StoreRefused(
                f"the journal has format version {version}, and this one reads {FORMAT_VERSION}: upgrade Tocsin"
            )
        header = msgspec.json.decode(line, type=Header)
    except ValueError:
        raise damaged(f"record {message.seq} has no readable header") from None
    if zlib.crc32(body) != header.crc:
        raise damaged(f"record {message.seq} fails its checksum")
    return header, body


def damaged(cause: str) -> StoreRefused:
    return StoreRefused(f"the journal is damaged ({cause}): restore it, or delete it to start from now")
