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
from tocsin.runtime.journal.entries import RETRIED
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.snapshots import Entries
from tocsin.runtime.telemetry.counters import SensorCounters

log = structlog.get_logger()

_LOOK_SECONDS = 10
_PAGE = 200


class Settling:
    def __init__(
        self,
        journal: Journal,
        failed: FailedFirings,
        dispatcher: Dispatcher,
        halting: Halting,
        counters: SensorCounters,
    ) -> None:
        self._journal = journal
        self._failed = failed
        self._dispatcher = dispatcher
        self._halting = halting
        self._counters = counters
        # One command at a time, or two would each retry what both had read.
        self._turn = asyncio.Lock()
        # Journalled with the firings that were made pending again, so that no crash leaves one both pending and kept.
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

    async def settle(self, *, retry: bool, firing_id: str = "", trigger: str = "") -> tuple[int, bool]:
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
                    if firing_id in ("", firing.id) and trigger in ("", firing.trigger):
                        page.append(kept)
                    if len(page) == _PAGE or (retry and sum(each.size for each in page) > self._dispatcher.byte_room):
                        settled += await self._settle(page, retry)
                        page = []
                        if retry and not await poll_until(lambda: self._dispatcher.room, 10):
                            complete = False
                            break
            settled += await self._settle(page, retry)
            halt = self._halting.halt
            if halt and firing_id in ("", halt.firing) and trigger in ("", halt.trigger):
                self._halting.resume()
            await self._failed.recount()
        return settled, complete

    async def _settle(self, page: list[Kept], retry: bool) -> int:
        # One that is still pending has been stored a moment ago.
        page = [kept for kept in page if kept.failure.firing.id not in self._dispatcher.pending]
        if retry:
            for kept in page:
                firing = kept.failure.firing
                self._dispatcher.accept(msgspec.structs.replace(firing, retried=firing.retried + 1))
            self._retried = [seq for kept in page for seq in kept.seqs]
            self._journal.put(RETRIED, self._retried)
            halt = self._halting.halt
            if halt and any(kept.failure.firing.id == halt.firing for kept in page):
                self._halting.resume()
            await self._delete_retried()
        else:
            await self._stored()
            await self._failed.remove([seq for kept in page for seq in kept.seqs])
        self._counters.settled["retried" if retry else "dropped"] += len(page)
        return len(page)

    async def _delete_retried(self) -> None:
        if self._retried:
            await self._stored()
            await self._failed.remove(self._retried)
            self._retried = []
            self._journal.put(RETRIED, None)

    async def _stored(self) -> None:
        try:
            async with asyncio.timeout(10):
                await self._journal.stored()
        except TimeoutError:
            raise BusUnavailable("the journal cannot be written just now: try again") from None
