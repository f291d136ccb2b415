"""Deeds say which stored state a name or a state.id stands for. A released format: one JSON object each.

State never moves. A resource that takes one over writes a deed that points to it, and then claims its journal, whose
fence decides who acts. So a deed needs no fence of its own, and the last one written under a title holds.
"""

from contextlib import aclosing, suppress
from typing import Literal, NamedTuple

import msgspec

from tocsin.bus import names
from tocsin.bus.interface import Bus, Message, StreamMissing
from tocsin.core.errors import StoreRefused
from tocsin.core.identity import LOCAL_UID, Home, Identity
from tocsin.core.times import DAY, HOUR, Micros

FORMAT_VERSION = 1
# How long state outlives its resource on a managed bus: by default, and if it has no state.id.
NAMED_RETENTION = 7 * DAY
UNNAMED_RETENTION = HOUR


class Title(NamedTuple):
    """What a deed is filed under. `tocsin run` has titles of its own, so that it never takes a cluster's state."""

    kind: str
    namespace: str
    is_local: bool
    # With "gone", `word` is the UID of a deleted resource, and the deed only notes when the operator first missed it.
    by: Literal["name", "id", "gone"]
    word: str

    @classmethod
    def of(cls, identity: Identity, by: Literal["name", "id"], word: str) -> "Title":
        return cls(identity.kind, identity.namespace, identity.is_local, by, word)

    @property
    def filed_as(self) -> str:
        scope = LOCAL_UID if self.is_local else "cluster"
        return f"deed_{self.kind.lower()}_{self.namespace}_{scope}_{self.by}_{names.token(self.word)}"


class Deed(msgspec.Struct, frozen=True):
    title: Title
    home: Home
    # The resource that has the state. The UID is empty for state that was restored and has not been claimed.
    name: str
    uid: str
    generation: int = 0
    created: Micros = 0
    state_id: str = ""
    retain: Micros = UNNAMED_RETENTION
    # The state.id of what the last resource of this name left behind, if this one started afresh.
    left_behind: str = ""
    # The backup from which it is being restored. Nothing may run on it meanwhile.
    restoring: str = ""
    # When it was restored, or found to be gone.
    since: Micros = 0
    v: int = FORMAT_VERSION

    def owner(self, partition: int = 0) -> Identity:
        title = self.title
        return Identity(title.kind, self.name, title.namespace, self.uid, partition=partition, found_home=self.home)


class _Versioned(msgspec.Struct):
    v: int


class Deeds:
    def __init__(self, bus: Bus) -> None:
        self._stream = bus.deeds()

    async def _message(self, title: Title) -> Message | None:
        with suppress(StreamMissing):
            return await self._stream.named(title.filed_as)
        return None

    async def find(self, title: Title) -> Deed | None:
        message = await self._message(title)
        return _decode(message) if message else None

    async def file(self, deed: Deed) -> None:
        await self._stream.ensure()
        await self._stream.append(msgspec.json.encode(deed), deed.title.filed_as)

    async def withdraw(self, deed: Deed) -> bool:
        """False if another has been filed in its place."""
        message = await self._message(deed.title)
        if message and _decode(message) != deed:
            return False
        if message:
            await self._stream.delete(message.seq)
        return True

    async def of_namespace(self, namespace: str) -> list[Deed]:
        """Or of all, given none."""
        found: dict[str, Message] = {}
        with suppress(StreamMissing):
            bounds = await self._stream.bounds()
            async with aclosing(await self._stream.read()) as reader:
                last = 0
                while bounds.count and last < bounds.last:
                    if not (batch := await reader.take(0.5)) and not await reader.backlog():
                        break
                    last = batch[-1].seq if batch else last
                    # The marks, which share the stream, are empty.
                    found |= {message.subject: message for message in batch if message.data}
        return [deed for deed in map(_decode, found.values()) if namespace in ("", deed.title.namespace)]


def _decode(message: Message) -> Deed:
    try:
        if (version := msgspec.json.decode(message.data, type=_Versioned).v) > FORMAT_VERSION:
            raise StoreRefused(f"{message.subject} has format version {version}: upgrade Tocsin")
        return msgspec.json.decode(message.data, type=Deed)
    except ValueError:
        raise StoreRefused(f"{message.subject}, which says where a state is stored, is damaged: delete it") from None
