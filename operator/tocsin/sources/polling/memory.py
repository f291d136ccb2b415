"""What a polling source remembers from one poll to the next. It is a stored format."""

import hashlib

import msgspec

from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.core.times import Micros

FORMAT_VERSION = 1

_MOST_DEPARTED = 1000


class Memory(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    polls: int
    # The source's own: a cursor, or an ETag.
    place: Json = None
    # Digests of the IDs in the last successful poll, and of the latest to have left it.
    seen: tuple[str, ...] = ()
    departed: tuple[str, ...] = ()
    # While `initial: skip` works through a backlog, the size of its first answer.
    skipping: int = 0
    # The server asked to be left alone until then.
    not_before: Micros = 0

    @classmethod
    def load(cls, saved: Json) -> "Memory":
        """What an entry of another type saved under this name means nothing here."""
        if not (isinstance(saved, dict) and "polls" in saved):
            return cls(0)
        if saved["v"] > FORMAT_VERSION:
            raise TocsinError(f"the saved position has format version {saved['v']}: upgrade Tocsin")
        return msgspec.convert(saved, cls)

    def stored(self) -> Json:
        return {"v": FORMAT_VERSION, **msgspec.to_builtins(self)}

    def departed_after(self, seen: tuple[str, ...]) -> tuple[str, ...]:
        present = set(seen)
        return tuple(each for each in (*self.departed, *self.seen) if each not in present)[-_MOST_DEPARTED:]


def digest(text: bytes, size: int = 8) -> str:
    return hashlib.blake2b(text, digest_size=size).hexdigest()
