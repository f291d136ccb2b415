"""Keeping an eye on the first partition's journal, which says when and how the Sensor is resized."""

from contextlib import suppress

from tocsin.core.errors import BusUnavailable
from tocsin.core.identity import Identity
from tocsin.core.waiting import Flag, wait_for_event
from tocsin.runtime.journal.share import Resize, Share
from tocsin.runtime.resizing.agreement import Wanted
from tocsin.runtime.resizing.shares import Journals

BUSY_SECONDS, WAITING_SECONDS = 0.1, 0.25
# A process whose count and routing are the stored ones is needed only if someone has changed their mind halfway.
_IDLE_SECONDS = 10


class Orders:
    """One process's, for its own partition and its guests."""

    def __init__(self, journals: Journals, identity: Identity, wanted: Wanted) -> None:
        self.journals = journals
        self.first: Share | None = None
        # A newer generation of the spec has taken over.
        self.are_outdated = False
        self.wanted, self._identity = wanted, identity
        self._changed = Flag()
        self._asked = Flag()

    @property
    def resize(self) -> Resize | None:
        return self.first.resize if self.first else None

    def look_now(self) -> None:
        self._asked.set()

    async def changed(self) -> None:
        await self._changed.wait()

    async def run(self) -> None:
        if self.wanted.count == 1:
            # Most Sensors never have partitions, and only a claim can show that this one has had.
            await self._asked.wait()
        while True:
            self._asked.clear()
            seconds = WAITING_SECONDS
            with suppress(BusUnavailable):
                await self._look()
                is_settled = self.first and self.wanted.is_met_by(self.first)
                seconds = BUSY_SECONDS if self.resize else _IDLE_SECONDS if is_settled else WAITING_SECONDS
            if seconds == _IDLE_SECONDS and self.wanted.count == 1:
                await self._asked.wait()
            await wait_for_event(self._asked, seconds)

    async def _look(self) -> None:
        header = await self.journals.header(0)
        if not (header and (first := header.known_share)):
            return
        are_outdated = header.heir == self._identity.heir and header.generation > self._identity.generation
        if (first, are_outdated) != (self.first, self.are_outdated):
            self.first, self.are_outdated = first, are_outdated
            self._changed.set()
            self._changed.clear()
