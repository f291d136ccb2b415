"""What a polling source remembers from one poll to the next. It is a stored format."""

import hashlib

import msgspec

from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.core.times import MINUTE, Micros

FORMAT_VERSION = 1

_MOST_DEPARTED = 1000
# For this long, the bus and the Sensors take an ID that they have seen for a duplicate.
_PERIOD = 5 * MINUTE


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
    # The number of a recent period, how many IDs left in it, and how many in the period before it.
    churn: tuple[int, int, int] = (0, 0, 0)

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

    @property
    def has_lost_track(self) -> bool:
        """Whether `departed` lacks some that left lately. It reads no clock, so a repeated poll gives the same IDs."""
        return sum(self.churn[1:]) > _MOST_DEPARTED

    def after(self, seen: tuple[str, ...], now: Micros) -> "Memory":
        present, (period, count, earlier) = set(seen), self.churn
        departed = tuple(each for each in (*self.departed, *self.seen) if each not in present)[-_MOST_DEPARTED:]
        if (passed := now // _PERIOD - period) > 0:
            period, count, earlier = period + passed, 0, count if passed == 1 else 0
        count += sum(each not in present for each in self.seen)
        churn = (period, count, earlier) if count or earlier else (0, 0, 0)
        return msgspec.structs.replace(self, seen=seen, departed=departed, churn=churn)


def digest(text: bytes, size: int = 8) -> str:
    return hashlib.blake2b(text, digest_size=size).hexdigest()
