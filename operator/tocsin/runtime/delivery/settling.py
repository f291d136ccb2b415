"""How a kept firing ends: a person retries or drops it, or it grows too old."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing, suppress

import msgspec
import structlog

from tocsin.core.clock import Clock
from tocsin.core.errors import BusUnavailable, StoreRefused
from tocsin.core.times import Micros
from tocsin.core.waiting import poll_until
from tocsin.runtime.delivery.dispatcher import Dispatcher
from tocsin.runtime.delivery.failed import FailedFirings, Kept
from tocsin.runtime.delivery.halting import Halting
from tocsin.runtime.delivery.selection import Selection
from tocsin.runtime.delivery.spools.firing_log import DROPPED, FiringLog
from tocsin.runtime.journal.entries import RETRIED
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.snapshots import Entries
from tocsin.runtime.telemetry.counters import SensorCounters
from tocsin.runtime.telemetry.history import History, ended_early_note

log = structlog.get_logger()

_LOOK_SECONDS = 10
_PAGE = 200


async def stored_soon(journal: Journal) -> None:
    """For a command, which must not wait for ever."""
    try:
        async with asyncio.timeout(10):
            await journal.stored()
    except TimeoutError:
        raise BusUnavailable("the journal cannot be written just now: try again") from None


class Settling:
    def __init__(
        self,
        journal: Journal,
        failed: FailedFirings,
        dispatcher: Dispatcher,
        halting: Halting,
        firing_log: FiringLog,
        history: History,
        counters: SensorCounters,
        clock: Clock,
    ) -> None:
        self._journal = journal
        self._failed = failed
        self._dispatcher = dispatcher
        self._halting = halting
        self._log = firing_log
        self._history = history
        self._counters = counters
        self._clock = clock
        # One command at a time, or two would each retry what both had read.
        self._turn = asyncio.Lock()
        # Journalled with the firings that were retried or dropped, so that no crash leaves one kept as well.
        self._retried: list[int] = []

    def restore(self, entries: Mapping[str, bytes]) -> None:
        self._retried = msgspec.json.decode(entries.get(RETRIED, b"[]"))

    def entries(self) -> Entries:
        if self._retried:
            yield RETRIED, self._retried

    async def keep_tidy(self, retention: Micros, clock: Clock) -> None:
        while True:
            self._failed.grew.clear()
            # A damaged one is left as it is, for the commands to report. It must not stop the Sensor.
            with suppress(BusUnavailable, StoreRefused):
                async with self._turn:
                    await self._delete_retried()
                    await self._expire(clock() - retention)
                    await self._failed.recount()
                if not self._failed.count:
                    await self._failed.grew.wait()
            await asyncio.sleep(_LOOK_SECONDS)

    async def _expire(self, before: Micros) -> None:
        if expired := await self._failed.expire(before, self._journal.permit):
            self._counters.settled["expired"] += expired
            log.warning("deleted failed firings that were older than failedRetention", count=expired)

    async def settle(self, selection: Selection, *, retry: bool) -> tuple[int, bool]:
        """Retry or drop the kept firings that match. Returns how many, and whether that was all of them."""
        # One that fails again while this command waits its turn is not among those that were asked for.
        last = await self._failed.newest()
        async with self._turn:
            await self._delete_retried()
            settled, complete = 0, True
            page: list[Kept] = []
            async with aclosing(self._failed.scan(last)) as scan:
                async for kept in scan:
                    firing = kept.failure.firing
                    if selection.takes(firing.id, firing.trigger, firing.key, kept.failure.error):
                        page.append(kept)
                    if len(page) == _PAGE or (retry and sum(each.size for each in page) > self._dispatcher.byte_room):
                        settled += await self._settle(page, retry)
                        page = []
                        if retry and not await poll_until(lambda: self._dispatcher.room, 10):
                            complete = False
                            break
            settled += await self._settle(page, retry)
            halt = self._halting.halt
            if halt and selection.takes(halt.firing, halt.trigger, "", halt.error):
                self._halting.resume()
            await self._failed.recount()
        return settled, complete

    async def _settle(self, page: list[Kept], retry: bool) -> int:
        # One that is still pending has been stored a moment ago.
        page = [kept for kept in page if kept.failure.firing.id not in self._dispatcher.pending]
        for kept in page:
            firing = kept.failure.firing
            if retry:
                self._dispatcher.accept(msgspec.structs.replace(firing, retried=firing.retried + 1))
            else:
                self._log.add(firing, DROPPED, kept.failure.attempts, kept.failure.error)
                self._history.add(ended_early_note(self._clock(), firing.trigger, firing.key, firing.id, DROPPED))
        self._retried = [seq for kept in page for seq in kept.seqs]
        self._journal.put(RETRIED, self._retried or None)
        halt = self._halting.halt
        if halt and any(kept.failure.firing.id == halt.firing for kept in page):
            self._halting.resume()
        await self._delete_retried()
        self._counters.settled["retried" if retry else "dropped"] += len(page)
        return len(page)

    async def _delete_retried(self) -> None:
        if self._retried:
            await stored_soon(self._journal)
            await self._failed.remove(self._retried)
            self._retried = []
            self._journal.put(RETRIED, None)
