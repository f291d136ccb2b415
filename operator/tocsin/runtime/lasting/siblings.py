"""What another partition has decided, read from the bus. After a change of keys, some of that is this one's."""

from collections.abc import AsyncGenerator
from dataclasses import replace

from tocsin.bus.interface import Bus
from tocsin.core.event import Firing
from tocsin.core.identity import Identity
from tocsin.engine.state.renaming import Renames
from tocsin.runtime.delivery.pending import decode_entry
from tocsin.runtime.delivery.spools.backlog import decode_waiting, read_backlog_head
from tocsin.runtime.delivery.spools.firing_log import Logged, LogHead, decode_endings
from tocsin.runtime.delivery.spools.shelf import Shelf
from tocsin.runtime.delivery.spools.spool import read_head, stored_chunks
from tocsin.runtime.journal.entries import FIRING, LOG, SPOOL, SUSPENDED
from tocsin.runtime.lasting.reading import read_journal

_PIECE = 1000


async def _only_reads() -> None:
    raise AssertionError("another partition's shelf is never changed")


class Sibling:
    def __init__(self, bus: Bus, sensor: Identity, partition: int, renames: Renames) -> None:
        owner = replace(sensor, partition=partition)
        self._journal, self._shelf, self._renames = bus.journal(owner), Shelf(bus, owner, _only_reads), renames
        self._entries: dict[str, bytes] = {}

    async def _look(self) -> None:
        self._entries = (await read_journal(self._journal, (FIRING, SUSPENDED, LOG, SPOOL))).entries

    async def pending(self) -> AsyncGenerator[list[Firing]]:
        """In the order in which a firing moves, so that any which it misses is in `endings`."""
        await self._look()
        if heads := [entry for name, entry in self._entries.items() if name.startswith(SUSPENDED)]:
            for entry in heads:
                head = read_backlog_head(entry)
                async for records in stored_chunks(head, self._entries, self._shelf):
                    yield [self._renames.firing(each.firing) for each in decode_waiting(records or b"[]")]
            await self._look()
        found = [entry for name, entry in self._entries.items() if name.startswith(FIRING)]
        for start in range(0, len(found), _PIECE):
            yield [self._renames.firing(decode_entry(entry)[1]) for entry in found[start : start + _PIECE]]

    @property
    def log_head(self) -> LogHead:
        """Once `pending` has ended."""
        return read_head(self._entries.get(LOG, b"{}"), LogHead, "the firing log")

    async def endings(self) -> AsyncGenerator[tuple[int, list[Logged] | None]]:
        """As FiringLog.newest_first, though the numbers mean nothing."""
        async for records in stored_chunks(self.log_head, self._entries, self._shelf, newest_first=True):
            yield 0, None if records is None else decode_endings(records, self._renames)
