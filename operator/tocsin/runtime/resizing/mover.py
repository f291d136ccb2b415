"""Leading a journal with no engine: while it is vacant, and while its state is handed over or taken in."""

import asyncio
from collections.abc import Coroutine, Iterable, Mapping
from typing import Any

import structlog
from msgspec import Raw, structs

from tocsin.core.errors import BusUnavailable
from tocsin.core.spec import ConfigMapRef
from tocsin.core.waiting import alongside
from tocsin.engine.admission.partitions import Partition, Split
from tocsin.runtime.delivery.failed import NO_LIMIT, FailedFirings
from tocsin.runtime.delivery.spools.shelf import Shelf
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.share import Resize, Share, Step
from tocsin.runtime.journal.snapshots import Entries, Snapshots
from tocsin.runtime.journal.writer import Writer
from tocsin.runtime.resizing.agreement import Agreed, agreed_in
from tocsin.runtime.resizing.orders import Orders
from tocsin.runtime.resizing.packing import Packing
from tocsin.runtime.resizing.parcels import Inbox, Outbox, parcel_shelf
from tocsin.runtime.resizing.shares import split_of, unfinished
from tocsin.runtime.resizing.unpacking import Unpacking, give_up_kept, take_in_kept
from tocsin.runtime.sensor.parts import SensorParts

log = structlog.get_logger()

_RECORD_BYTES = 512 << 10
_SNAPSHOT_SECONDS = 300


class Mover:
    def __init__(
        self,
        parts: SensorParts,
        orders: Orders,
        writer: Writer,
        entries: dict[str, bytes],
        tables: Mapping[ConfigMapRef, str],
    ) -> None:
        # In words for the status.
        self.doing = "waiting for the other partitions"
        self._parts, self._orders, self._writer, self._entries = parts, orders, writer, entries
        self._number, self._tables = parts.identity.partition, tables
        self._size = sum(len(name) + len(value) for name, value in entries.items())
        self._snapshots = Snapshots(
            self._all_entries, parts.bus.room, seconds=_SNAPSHOT_SECONDS, events=1, pending_bytes=lambda: self._size
        )
        self.journal = Journal(writer, self._snapshots)
        self._failed = FailedFirings(parts.bus, parts.identity, NO_LIMIT)
        self._parcels = parcel_shelf(parts.bus, parts.identity, self.journal.permit)

    def _all_entries(self) -> Entries:
        return ((name, Raw(self._entries[name])) for name in list(self._entries) if name in self._entries)

    async def run(self, *beside: Coroutine[Any, Any, None]) -> None:
        """Returns, having released the lease, when it has its new state or is told to stop. Raises Deposed."""
        journal = self.journal
        async with alongside(journal.look_after()) as spawn:
            others = [spawn(each) for each in beside]
            ends = [spawn(self._move()), spawn(self._wait_for_stop())]
            for task in ends:
                task.add_done_callback(lambda _: journal.wake.set())
            while not any(task.done() for task in ends):
                await (journal.commit() if journal.due else journal.wait())
            for task in (*ends, *others):
                task.cancel()
            await journal.commit(released=True)

    async def _wait_for_stop(self) -> None:
        await self._parts.stopping.wait()

    async def _move(self) -> None:
        writer, wanted = self._writer, self._orders.wanted
        if self._number >= writer.share.count:
            await self._announce(structs.replace(writer.share, ready_for=wanted.count, ready_with=wanted.routing))
        while True:
            resize = unfinished(self._orders.resize, writer.share, self._number)
            try:
                if resize and resize.order is Step.UNPACK:
                    return await self._unpack(resize)
                if (
                    resize
                    and resize.order is Step.PACK
                    and self._number < resize.before
                    and writer.share.step < Step.PACK
                ):
                    await self._pack(resize)
                else:
                    await self._orders.changed()
            except BusUnavailable as error:
                log.warning("a step of the resize will be tried again", cause=str(error))
                await asyncio.sleep(0.25)

    async def _announce(self, share: Share) -> None:
        self._writer.share = share
        await self.journal.stored()

    def _own_shelf(self) -> Shelf:
        return Shelf(self._parts.bus, self._parts.identity, self.journal.permit)

    async def _pack(self, resize: Resize) -> None:
        self.doing = "handing over its state"
        outbox, before = Outbox(self._parcels), Partition(self._number, split_of(self._writer.share))
        stored = agreed_in(self._entries)
        dependencies = (stored.logic() if stored else self._parts.spec).dependencies
        # Partitions that read every event have all seen the same IDs.
        has_ids_of_its_own = self._number == 0 or bool(before.narrowed(dependencies))
        packing = Packing(self._entries, self._number, Split(resize.after), outbox)
        await packing.run(self._own_shelf(), self._failed, has_ids_of_its_own, self._next_logic(resize, stored))
        await self._announce(structs.replace(self._writer.share, step=Step.PACK, label=outbox.label))
        self.doing = "waiting for the other partitions to hand over their state"

    def _next_logic(self, resize: Resize, stored: Agreed | None) -> Agreed | None:
        """The first partition chooses for all. A spec that has since gone to one partition may not suit several."""
        if self._number or resize.after == 1:
            return None
        if stored and self._orders.wanted.count == 1:
            return stored
        return self._orders.wanted.agreed(self._tables)

    async def _unpack(self, resize: Resize) -> None:
        assert resize.target
        self.doing = "taking in its state"
        partition, shelf = Partition(self._number, Split(resize.after)), self._own_shelf()
        inbox = Inbox(self._parcels, resize.labels if self._number < resize.after else (), self._number)
        await inbox.open()
        if self._writer.share.step < Step.PACK:
            # Its entries are about to be of no use to an engine.
            await self._announce(structs.replace(self._writer.share, step=Step.PACK))
        await self._store((name, None) for name in list(self._entries))
        await shelf.clear()
        if self._number < resize.after:
            unpacking = Unpacking(inbox, partition, resize.target, self._parts, shelf)
            async for batch in unpacking.entries():
                await self._store(batch)
            await take_in_kept(inbox, self._failed)
        else:
            self._snapshots.ask()
            await self.journal.stored()
            await self._writer.stream.trim(self._writer.base)
        await give_up_kept(self._failed, partition, self.journal.permit)
        own = self._writer.share
        conducted = own.resize if self._number == 0 else None
        routing = agreed.routing if (agreed := agreed_in(self._entries)) else ""
        await self._announce(
            Share(resize.after, True, resize.number, resize=conducted, label=own.label, routing=routing)
        )

    async def _store(self, changes: Iterable[tuple[str, bytes | None]]) -> None:
        size = 0
        for name, value in changes:
            if value is None:
                self._size -= len(name) + len(self._entries.pop(name))
            else:
                self._entries[name] = value
                self._size += len(name) + len(value)
            self.journal.put(name, value and Raw(value))
            if (size := size + len(name) + len(value or b"")) >= _RECORD_BYTES:
                await self.journal.stored()
                size = 0
        if size:
            await self.journal.stored()
