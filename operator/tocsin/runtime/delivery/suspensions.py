"""Suspended triggers: their firings go to the bus, and come back in order when the suspension ends."""

import asyncio
from collections.abc import AsyncGenerator, Mapping

import msgspec
import structlog

from tocsin.core.waiting import Spawn
from tocsin.runtime.delivery.context import DeliveryContext
from tocsin.runtime.delivery.dispatcher import Dispatcher
from tocsin.runtime.delivery.pending import decode_entry
from tocsin.runtime.delivery.publications import Publications
from tocsin.runtime.delivery.selection import Selection
from tocsin.runtime.delivery.settling import stored_soon
from tocsin.runtime.delivery.spools.backlog import Backlog, BacklogHead, Waiting, read_backlog_head
from tocsin.runtime.delivery.spools.firing_log import DROPPED, SUPERSEDED
from tocsin.runtime.delivery.spools.shelf import LOOKS, Shelf
from tocsin.runtime.delivery.spools.spool import Chunk, all_of
from tocsin.runtime.journal.entries import SUSPENDED
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.snapshots import Entries
from tocsin.runtime.telemetry.recurring import Recurring

log = structlog.get_logger()

_CHUNKS_AT_ONCE = 8
_MOVED_AT_ONCE = 1000
_MOST_STRUCK = 100_000


class Suspensions:
    def __init__(
        self,
        sensor: DeliveryContext,
        journal: Journal,
        shelf: Shelf,
        dispatcher: Dispatcher,
        publications: Publications,
    ) -> None:
        self.work = Recurring("moving a suspended trigger's firings to or from the bus")
        self.backlogs = dispatcher.backlogs
        # How many firings the bus has lost.
        self.lost = 0
        self._sensor = sensor
        self._journal = journal
        self._shelf = shelf
        self._dispatcher = dispatcher
        self._publications = publications
        self._tended: set[str] = set()
        self._misses: dict[str, int] = {}

    def restore(self, entries: Mapping[str, bytes]) -> None:
        suspended = [name for name, target in self._sensor.targets.items() if target.trigger.suspend]
        heads = {name: BacklogHead() for name in suspended} | {
            name.removeprefix(SUSPENDED): read_backlog_head(entry)
            for name, entry in entries.items()
            if name.startswith(SUSPENDED)
        }
        for name, head in heads.items():
            backlog = self.backlogs[name] = Backlog(
                name, head, name in suspended, self._journal, self._shelf, self._sensor.renames
            )
            backlog.restore(entries)
            if head.first == backlog.spool.end:
                head.last_order = 0

    def entries(self) -> Entries:
        for backlog in list(self.backlogs.values()):
            for entry in backlog.entries():
                if backlog.trigger in self.backlogs:
                    yield entry

    def before_commit(self) -> None:
        for backlog in self.backlogs.values():
            backlog.spool.before_commit()

    def after_commit(self, spawn: Spawn) -> None:
        for backlog in self.backlogs.values():
            backlog.spool.after_commit()
            if backlog.trigger not in self._tended and self._has_work(backlog):
                self._tended.add(backlog.trigger)
                spawn(self._tend(backlog))

    def _has_work(self, backlog: Backlog) -> bool:
        spool = backlog.spool
        return spool.can_spill or spool.can_sweep or self._can_move(backlog) or self._is_due(backlog)

    def _can_move(self, backlog: Backlog) -> bool:
        return bool(backlog.unmoved) and self._dispatcher.has_tail_room(backlog)

    def _is_due(self, backlog: Backlog) -> bool:
        """Whether some of its firings are to come back now, or it is to be done away with."""
        head = backlog.head
        if head.first < backlog.spool.end:
            return not backlog.is_suspended and self._dispatcher.wants_more(backlog.trigger)
        return bool(head.count) or (head.swept == head.first and not backlog.takes_firings)

    async def _tend(self, backlog: Backlog) -> None:
        spool = backlog.spool
        while backlog.trigger in self.backlogs and self._has_work(backlog):
            with self.work.attempt():
                if spool.can_sweep:
                    await spool.sweep()
                if self._can_move(backlog):
                    await self._move(backlog)
                if self._is_due(backlog):
                    await self._bring_back(backlog)
                if spool.can_spill:
                    # On a full bus they stay in the journal, and reading stops until there is room.
                    await (asyncio.sleep(0.2) if self._sensor.bus.room.is_full else spool.spill())
                await asyncio.sleep(0)
                continue
            await asyncio.sleep(1)
        self._tended.remove(backlog.trigger)

    async def _move(self, backlog: Backlog) -> None:
        await self._publications.recovered.wait()
        for _ in range(_MOVED_AT_ONCE):
            if not self._can_move(backlog):
                break
            pending = backlog.unmoved.popleft()
            if pending.has_ended:
                continue
            if self._publications.is_unsettled(pending):
                # Its event is on the bus, which only a pending firing is looked up for.
                self._dispatcher.unstarted.append(pending)
                self._journal.touch()
                continue
            order, firing = decode_entry(pending.entry)
            backlog.add(order, msgspec.json.encode(Waiting(order, firing, pending.progress)))
            backlog.note_newest(order, firing)
            self._dispatcher.forget(pending)

    async def _bring_back(self, backlog: Backlog) -> None:
        spool, head, target = backlog.spool, backlog.head, self._sensor.targets.get(backlog.trigger)
        if head.first == spool.end:
            return self._close(backlog)
        if target and target.trigger.supersede and backlog.newest is None:
            await self._find_newest(backlog)
        async with spool.turn:
            if head.first == head.open:
                spool.seal()
            for chunk in await all_of(map(spool.read, range(head.first, head.open)[:_CHUNKS_AT_ONCE])):
                if not self._dispatcher.wants_more(backlog.trigger) or await self._may_yet_be_found(backlog, chunk):
                    break
                for waiting in backlog.take(chunk):
                    is_in_doubt = waiting.progress and not waiting.progress.may_be_superseded(
                        target.trigger if target else None
                    )
                    if backlog.is_superseded(waiting) and not is_in_doubt:
                        self._dispatcher.record_early_end(waiting.firing, waiting.progress, SUPERSEDED)
                    else:
                        self._dispatcher.admit(waiting)
        return None

    async def _may_yet_be_found(self, backlog: Backlog, chunk: Chunk) -> bool:
        if chunk.records is not None:
            self._misses.pop(backlog.trigger, None)
            return False
        misses = self._misses[backlog.trigger] = self._misses.get(backlog.trigger, 0) + 1
        if misses < LOOKS:
            await asyncio.sleep(1)
        return misses < LOOKS

    async def _find_newest(self, backlog: Backlog) -> None:
        backlog.newest = {}
        try:
            async for _, found in self.scan(backlog):
                for waiting in found:
                    backlog.note_newest(waiting.order, waiting.firing)
        except BaseException:
            backlog.newest = None
            raise

    def _close(self, backlog: Backlog) -> None:
        if lost := backlog.write_off():
            self.lost += lost
            if target := self._sensor.targets.get(backlog.trigger):
                target.counters.dropped["lost"] += lost
            log.error("the bus has lost firings of a suspended trigger", trigger=backlog.trigger, count=lost)
        if backlog.head.swept == backlog.head.first and not backlog.takes_firings:
            del self.backlogs[backlog.trigger]
            self._journal.put(SUSPENDED + backlog.trigger, None)

    async def scan(
        self, backlog: Backlog, start: int = 0, needle: bytes = b""
    ) -> AsyncGenerator[tuple[int, list[Waiting]]]:
        """Each chunk's number and firings, oldest first, as far as the newest now. One without `needle` gives []."""
        number, end = start, backlog.spool.end
        while (number := max(number, backlog.head.first)) < end:
            chunk = await backlog.spool.read(number)
            yield number, backlog.waiting_in(chunk) if needle in (chunk.records or b"") else []
            number += 1
            await asyncio.sleep(0)

    async def drop(self, backlog: Backlog, selection: Selection, last_order: int) -> tuple[int, bool]:
        """Those that match, up to that order. Returns how many, and whether that was all of them."""
        spool, head, dropped, number = backlog.spool, backlog.head, 0, 0
        spool.seal()
        end = head.open
        while (number := max(number, head.first)) < end:
            async with spool.turn:
                if number < head.first:
                    continue
                chunk = await spool.read(number)
                found = backlog.waiting_in(chunk)
                chosen = [each for each in found if each.order <= last_order and _is_chosen(each, selection)]
                if number == head.first and chunk.records and len(chosen) == len(found):
                    backlog.take(chunk)
                elif len(backlog.struck) + len(chosen) > _MOST_STRUCK:
                    return dropped, False
                else:
                    for waiting in chosen:
                        backlog.strike(waiting)
                for waiting in chosen:
                    self._dispatcher.record_early_end(waiting.firing, waiting.progress, DROPPED)
                if chosen:
                    backlog.newest = None
            dropped, number = dropped + len(chosen), number + 1
            if selection.ids and dropped == len(selection.ids):
                break
            await (stored_soon(self._journal) if chosen and not number % _CHUNKS_AT_ONCE else asyncio.sleep(0))
        return dropped, True


def _is_chosen(waiting: Waiting, selection: Selection) -> bool:
    firing = waiting.firing
    return selection.takes(
        firing.id, firing.trigger, firing.key, waiting.progress.latest.error if waiting.progress else ""
    )
