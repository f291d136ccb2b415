"""Putting all that an old partition has into parcels for the new ones. It changes nothing of its own."""

import asyncio
from collections.abc import Mapping
from contextlib import aclosing

import msgspec
from msgspec import Raw

from tocsin.engine.admission.dedupe import sightings_newest_first
from tocsin.engine.admission.partitions import Split
from tocsin.engine.state.dividing import divide
from tocsin.runtime.delivery.failed import FailedFirings
from tocsin.runtime.delivery.halting import Halt
from tocsin.runtime.delivery.pending import decode_entry
from tocsin.runtime.delivery.spools.backlog import Waiting, read_backlog_head
from tocsin.runtime.delivery.spools.firing_log import Logged, LogHead
from tocsin.runtime.delivery.spools.shelf import LOOKS, Shelf
from tocsin.runtime.delivery.spools.spool import read_head, stored_chunks
from tocsin.runtime.journal import entries as names
from tocsin.runtime.resizing import parcels
from tocsin.runtime.resizing.agreement import Agreed
from tocsin.runtime.resizing.parcels import EVERYONE, Outbox

_records = msgspec.json.Decoder(list[Raw]).decode
_waiting = msgspec.json.Decoder(Waiting).decode
_logged = msgspec.json.Decoder(Logged).decode
_encode = msgspec.json.Encoder().encode


class Packing:
    def __init__(self, entries: Mapping[str, bytes], number: int, split: Split, outbox: Outbox) -> None:
        """`number` is the partition's own, and `split` is how the keys will be shared out."""
        self._entries, self._number, self._split, self._outbox = entries, number, split, outbox
        # Who gets what belongs to no key, and must be told only once.
        self._heir = number % split.count

    async def run(
        self, shelf: Shelf, failed: FailedFirings, has_ids_of_its_own: bool, next_logic: Agreed | None
    ) -> None:
        entries, outbox = self._entries, self._outbox
        if next_logic:
            outbox.add(parcels.NOTES, EVERYONE, names.LOGIC, _encode(next_logic))
        for count, (address, name, value) in enumerate(divide(entries, self._split, self._number == 0)):
            if outbox.add(parcels.STATE, EVERYONE if address is None else address, name, value):
                await outbox.send()
            elif not count % 10_000:
                await asyncio.sleep(0)
        for arrival, event_id, subject in sightings_newest_first(entries if has_ids_of_its_own else {}):
            if outbox.add(parcels.SEEN, EVERYONE, event_id, subject, -arrival):
                await outbox.send()
        await self._pending(await self._backlogs(shelf))
        await self._log(shelf)
        await self._kept(failed)
        self._notes()
        await outbox.close()

    async def _backlogs(self, shelf: Shelf) -> dict[str, int]:
        """Gives the order of the newest firing in each, by the trigger."""
        entries, outbox, last_orders = self._entries, self._outbox, {}
        for name in [name for name in entries if name.startswith(names.SUSPENDED)]:
            trigger = name.removeprefix(names.SUSPENDED)
            head = read_backlog_head(entries[name])
            missing = head.count
            async for records in stored_chunks(head, entries, shelf, looks=LOOKS):
                last_orders[trigger] = head.last_order
                for record in _records(records or b"[]"):
                    waiting = _waiting(record)
                    if f"{names.STRUCK}{head.token}/{waiting.order}" not in entries:
                        missing, firing = missing - 1, waiting.firing
                        owner = self._split.owner(firing.key)
                        outbox.add(parcels.HELD + trigger, owner, firing.id, bytes(record), firing.time)
                await outbox.send()
            if missing > 0:
                outbox.add(parcels.NOTES, self._heir, name, _encode(missing))
        return last_orders

    async def _pending(self, last_orders: Mapping[str, int]) -> None:
        entries = self._entries
        found = [value for name, value in entries.items() if name.startswith(names.FIRING)]
        for entry in sorted(found, key=lambda entry: int(entry[1 : entry.index(b",")])):
            order, firing = decode_entry(entry)
            kind = parcels.BEHIND if order > last_orders.get(firing.trigger, order) else parcels.AHEAD
            owner = self._split.owner(firing.key)
            if progress := entries.get(names.PROGRESS + firing.id):
                self._outbox.add(parcels.NOTES, owner, names.PROGRESS + firing.id, progress)
            if self._outbox.add(kind, owner, firing.id, entry, firing.time):
                await self._outbox.send()

    async def _log(self, shelf: Shelf) -> None:
        if names.LOG not in self._entries:
            return
        head, outbox = read_head(self._entries[names.LOG], LogHead, "the firing log"), self._outbox
        whole_since, follows_a_loss = head.whole_since, False
        async for records in stored_chunks(head, self._entries, shelf):
            for record in _records(records or b"[]"):
                logged = _logged(record)
                if follows_a_loss:
                    whole_since, follows_a_loss = max(whole_since, logged.ended), False
                outbox.add(parcels.LOGGED, self._split.owner(logged.key), "", bytes(record), logged.ended)
            follows_a_loss |= records is None
            await outbox.send()
        outbox.add(parcels.NOTES, EVERYONE, names.LOG, _encode(whole_since))

    async def _kept(self, failed: FailedFirings) -> None:
        entries, outbox = self._entries, self._outbox
        settled = set(msgspec.json.decode(entries.get(names.RETRIED, b"[]")))
        halt = msgspec.json.decode(entries.get(names.HALT, b"null"), type=Halt | None)
        halted = self._heir
        async with aclosing(failed.scan(passing_damaged=True)) as scan:
            async for kept in scan:
                firing = kept.failure.firing
                owner = self._split.owner(firing.key)
                halted = owner if halt and halt.firing == firing.id else halted
                moves = owner != self._number and settled.isdisjoint(kept.seqs)
                if moves and outbox.add(parcels.KEPT, owner, firing.id, _encode(kept.failure), kept.failure.time):
                    await outbox.send()
        if halt:
            outbox.add(parcels.NOTES, halted, names.HALT, entries[names.HALT])
        if settled:
            outbox.add(parcels.NOTES, self._number, names.RETRIED, entries[names.RETRIED])

    def _notes(self) -> None:
        for name, value in self._entries.items():
            if name in (names.PLACE, names.RENAMED) or name.startswith(names.RATE):
                self._outbox.add(parcels.NOTES, EVERYONE, name, value)
            elif name.startswith(names.KEY_RATE):
                self._outbox.add(parcels.NOTES, self._split.owner(name.partition("\n")[2]), name, value)
            elif name == names.LOSSES:
                self._outbox.add(parcels.NOTES, self._heir, name, value)
