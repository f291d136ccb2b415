"""Making a new partition's entries, spools and kept firings from its parcels. It can be begun again at any point."""

from collections import defaultdict
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable
from contextlib import aclosing
from functools import partial

import msgspec

from tocsin.bus.interface import Position
from tocsin.engine.admission.dedupe import blocks_of
from tocsin.engine.admission.partitions import Partition
from tocsin.engine.state.dividing import join
from tocsin.runtime.delivery.failed import FailedFirings, Failure
from tocsin.runtime.delivery.rate_gate import STARTING, rest_after_resize
from tocsin.runtime.delivery.spools.backlog import BacklogHead
from tocsin.runtime.delivery.spools.firing_log import LogHead
from tocsin.runtime.delivery.spools.shelf import Shelf
from tocsin.runtime.delivery.spools.spool import Shelver
from tocsin.runtime.journal import entries as names
from tocsin.runtime.journal.share import Point
from tocsin.runtime.resizing import parcels
from tocsin.runtime.resizing.parcels import Inbox, insistently
from tocsin.runtime.sensor.parts import SensorParts
from tocsin.runtime.sensor.place import Place
from tocsin.runtime.telemetry.losses import Recent

Batches = AsyncGenerator[Iterable[tuple[str, bytes]]]

_encode = msgspec.json.Encoder().encode
_REMOVED_AT_ONCE = 200


class Unpacking:
    def __init__(self, inbox: Inbox, partition: Partition, target: Point, parts: SensorParts, shelf: Shelf) -> None:
        self._inbox, self._partition, self._target, self._parts, self._shelf = inbox, partition, target, parts, shelf
        # By the name of an entry: what each sender had to say of it.
        self._notes: defaultdict[str, list[bytes]] = defaultdict(list)
        self._order = 0

    async def entries(self) -> Batches:
        """The shelf must be empty."""
        async for items in self._inbox.merged(parcels.NOTES):
            for _, name, value in items:
                self._notes[name].append(value)
        yield join([await self._state_from(sender) for sender in self._inbox.senders], self._partition)
        yield await self._seen()
        # Each key's firings keep their order: those that had come back from a backlog, the backlog, and the rest.
        async for batch in self._pending(parcels.AHEAD):
            yield batch
        suspended = {kind.removeprefix(parcels.HELD) for kind in self._inbox.kinds if kind.startswith(parcels.HELD)}
        suspended |= {name.removeprefix(names.SUSPENDED) for name in self._notes if name.startswith(names.SUSPENDED)}
        yield [await self._backlog(trigger) for trigger in sorted(suspended)]
        async for batch in self._pending(parcels.BEHIND):
            yield batch
        yield [await self._log(), *((name, self._merged(name, values)) for name, values in self._notes.items())]

    async def _state_from(self, sender: int) -> dict[str, bytes]:
        return {name: value async for items in self._inbox.of(sender, parcels.STATE) for _, name, value in items}

    async def _seen(self) -> Iterable[tuple[str, bytes]]:
        sightings: dict[parcels.Item, None] = {}
        async with aclosing(self._inbox.merged(parcels.SEEN)) as batches:
            async for items in batches:
                sightings.update(dict.fromkeys(items))
                if len(sightings) >= self._parts.spec.limits.dedupe_ids:
                    break
        return blocks_of((-rank, event_id, subject) for rank, event_id, subject in reversed(sightings))

    def _renumbered(self, entry: bytes) -> bytes:
        self._order += 1
        return b"[%d%b" % (self._order, entry[entry.index(b",") :])

    async def _pending(self, kind: str) -> Batches:
        async for items in self._inbox.merged(kind):
            yield [(names.FIRING + firing_id, self._renumbered(entry)) for _, firing_id, entry in items]

    async def _backlog(self, trigger: str) -> tuple[str, bytes]:
        # Those that the bus had lost are still counted, so that their loss is reported when their turn comes.
        head = BacklogHead(count=sum(map(int, self._notes.pop(names.SUSPENDED + trigger, ()))))
        shelver = Shelver(head, self._shelf)
        async for items in self._inbox.merged(parcels.HELD + trigger):
            await shelver.add([self._renumbered(record) for _, _, record in items])
            head.count, head.last_order = head.count + len(items), self._order
        await shelver.finish()
        return names.SUSPENDED + trigger, _encode(head)

    async def _log(self) -> tuple[str, bytes]:
        head = LogHead(whole_since=max(map(int, self._notes.pop(names.LOG, ())), default=self._target.now))
        shelver = Shelver(head, self._shelf)
        async for items in self._inbox.merged(parcels.LOGGED):
            await shelver.add([record for _, _, record in items])
        await shelver.finish()
        return names.LOG, _encode(head)

    def _merged(self, name: str, values: list[bytes]) -> bytes:
        if name == names.PLACE:
            return _encode(self._place([msgspec.json.decode(value, type=Place) for value in values]))
        if name.startswith(names.RATE):
            target = self._parts.targets.get(name.removeprefix(names.RATE))
            last = max(self._parts.clock() if start == STARTING else start for start in map(int, values))
            return _encode(last + rest_after_resize(target.trigger.rate_limit if target else None, len(values)))
        if name == names.LOSSES:
            losses = (loss for value in values for loss in msgspec.json.decode(value, type=Recent).items())
            return _encode(dict(sorted(losses, key=lambda loss: loss[1])))
        return values[0]

    def _place(self, places: list[Place]) -> Place:
        doubts = [each.unsettled_since for each in places if each.unsettled_since]
        since = Position(min(each.seq for each in doubts), min(each.arrival for each in doubts)) if doubts else None
        now = max(self._target.now, *(each.now for each in places))
        return Place(self._target.position, now, min(each.started for each in places), since)


async def take_in_kept(inbox: Inbox, failed: FailedFirings) -> None:
    async for items in inbox.merged(parcels.KEPT):
        for _, _, value in items:
            failure = msgspec.json.decode(value, type=Failure)
            await insistently(partial(failed.keep, failure))


async def give_up_kept(failed: FailedFirings, partition: Partition, permit: Callable[[], Awaitable[None]]) -> None:
    """Those that other partitions are to have. Their parcels stay until all have taken them in."""
    async with aclosing(failed.scan(passing_damaged=True)) as scan:
        seqs = [
            seq
            async for kept in scan
            if partition.split.owner(kept.failure.firing.key) != partition.index
            for seq in kept.seqs
        ]
    for start in range(0, len(seqs), _REMOVED_AT_ONCE):
        await permit()
        await failed.remove(seqs[start : start + _REMOVED_AT_ONCE])
