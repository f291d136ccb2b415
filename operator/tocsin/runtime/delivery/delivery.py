"""All that happens to a Sensor's firings once the engine has decided them, put together for one leader."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from tocsin.bus.interface import Position
from tocsin.bus.subjects import subjects_of
from tocsin.core.clock import Clock
from tocsin.core.waiting import Spawn
from tocsin.engine.admission.partitions import Partition
from tocsin.runtime.delivery.attempts import Attempter
from tocsin.runtime.delivery.context import DeliveryContext
from tocsin.runtime.delivery.dispatcher import Dispatcher
from tocsin.runtime.delivery.failed import FailedFirings
from tocsin.runtime.delivery.halting import Halting
from tocsin.runtime.delivery.pending import Pending
from tocsin.runtime.delivery.publications import Publications
from tocsin.runtime.delivery.selection import Selection
from tocsin.runtime.delivery.settling import Settling, stored_soon
from tocsin.runtime.delivery.spools.firing_log import DROPPED, FiringLog
from tocsin.runtime.delivery.spools.shelf import Shelf
from tocsin.runtime.delivery.suspensions import Suspensions
from tocsin.runtime.journal.entries import HALT
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.snapshots import Entries
from tocsin.runtime.telemetry.history import History

_SLICE = 1000


@dataclass(slots=True)
class Settled:
    """What a command did to the pending firings that it named."""

    count: int = 0
    # Those to which it could do nothing.
    left: int = 0
    complete: bool = True


class Delivery:
    def __init__(
        self,
        sensor: DeliveryContext,
        partition: Partition,
        journal: Journal,
        history: History,
        since: Position,
        stream_end: Callable[[], Position],
        expiry_clock: Clock,
    ) -> None:
        spec, bus = sensor.spec, sensor.bus
        self.failed = FailedFirings(bus, sensor.identity, spec.state.max_failed_bytes, sensor.renames)
        self.halting = Halting(journal, sensor.identity.generation, spec.error_on_failed_round)
        subjects = subjects_of(bus, [(sensor.identity.name, name) for name in spec.published()])
        self.publications = Publications(bus, journal, subjects, since, stream_end)
        shelf = Shelf(bus, sensor.identity, journal.permit)
        self.log = FiringLog(spec.state.firing_log, journal, shelf, bus.room, sensor.clock, sensor.renames)
        self.attempter = Attempter(sensor, journal, self.publications, self.failed, self.halting, history, self.log)
        self.dispatcher = Dispatcher(sensor, partition, journal, self.attempter)
        self.suspensions = Suspensions(sensor, journal, shelf, self.dispatcher, self.publications)
        self.settling = Settling(
            journal, self.failed, self.dispatcher, self.halting, self.log, history, sensor.counters, sensor.clock
        )
        self._journal = journal
        self._expiry_clock = expiry_clock
        self._tending_log: asyncio.Task[None] | None = None

    @property
    def takes_firings(self) -> bool:
        return bool(self.dispatcher.room) and not self.halting.halt

    def restore(self, entries: Mapping[str, bytes], has_past: bool) -> None:
        self.log.restore(entries, has_past)
        for part in (self.suspensions, self.dispatcher, self.halting, self.settling):
            part.restore(entries)

    def entries(self) -> Entries:
        if self.halting.halt:
            yield HALT, self.halting.halt
        yield from self.settling.entries()
        yield from self.log.entries()
        yield from self.suspensions.entries()
        yield from self.dispatcher.entries()

    def before_commit(self) -> None:
        self.log.before_commit()
        self.suspensions.before_commit()

    def after_commit(self, spawn: Spawn) -> None:
        """All upkeep of the spools starts here, so an idle Sensor needs no task or timer for it."""
        self.log.spool.after_commit()
        if (self._tending_log is None or self._tending_log.done()) and self.log.has_work(self._expiry_clock()):
            self._tending_log = spawn(self.log.tend(self._expiry_clock))
        self.suspensions.after_commit(spawn)

    async def settle_pending(self, selection: Selection, *, retry: bool) -> Settled:
        """End the waits to retry of those that match, or drop them. Those decided meanwhile are left alone."""
        dispatcher, done, last_order = self.dispatcher, Settled(), self.dispatcher.order

        async def settle_those_in_memory() -> None:
            done.left = 0
            for place, pending in enumerate(list(dispatcher.pending.values()), 1):
                if not pending.has_ended and _is_chosen(pending, selection) and pending.order <= last_order:
                    is_done = dispatcher.hurry(pending) if retry else dispatcher.end_early(pending, DROPPED)
                    done.count, done.left = done.count + is_done, done.left + (not is_done)
                if not place % _SLICE:
                    await asyncio.sleep(0)

        await settle_those_in_memory()
        backlogs = [each for each in dispatcher.backlogs.values() if selection.trigger in ("", each.trigger)]
        if backlogs and not retry:
            for backlog in backlogs:
                count, complete = await self.suspensions.drop(backlog, selection, last_order)
                done.count, done.complete = done.count + count, done.complete and complete
            # Some may have come back from the bus meanwhile.
            await settle_those_in_memory()
        await stored_soon(self._journal)
        return done


def _is_chosen(pending: Pending, selection: Selection) -> bool:
    error = pending.progress.latest.error if pending.progress else ""
    return selection.takes(pending.id, pending.trigger, pending.key, error)
