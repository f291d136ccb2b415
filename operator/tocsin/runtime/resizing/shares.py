"""Learning how a Sensor's keys are shared out, from its journals' headers."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

import msgspec
from msgspec import structs

from tocsin.bus.interface import Bus, Stream, StreamMissing
from tocsin.core.errors import BusUnavailable
from tocsin.core.identity import Identity
from tocsin.engine.admission.partitions import Partition, Split
from tocsin.engine.state.format import HEAD
from tocsin.runtime.journal import record
from tocsin.runtime.journal.entries import LOGIC
from tocsin.runtime.journal.record import Header
from tocsin.runtime.journal.share import Resize, Share, Step
from tocsin.runtime.journal.writer import Deposed, Writer
from tocsin.runtime.lasting.reading import read_journal
from tocsin.runtime.resizing.agreement import Wanted, agreed_in
from tocsin.runtime.resizing.parcels import insistently

_FOUNDING_SECONDS = 5
# So many records in a row that do not count are left only by a full bus.
_LOOK_BACK = 200


class Journals:
    """Those of all the partitions of one Sensor."""

    def __init__(self, bus: Bus, identity: Identity) -> None:
        self._bus, self._identity = bus, identity
        self._streams: dict[int, Stream] = {}

    def _stream(self, partition: int) -> Stream:
        if partition not in self._streams:
            self._streams[partition] = self._bus.journal(replace(self._identity, partition=partition))
        return self._streams[partition]

    async def header(self, partition: int) -> Header | None:
        """Of the newest record that counted."""
        stream = self._stream(partition)
        try:
            bounds = await stream.bounds()
        except StreamMissing:
            return None
        for seq in range(bounds.last, bounds.first - 1, -1)[:_LOOK_BACK] if bounds.count else ():
            if (message := await stream.get(seq)) and (header := record.decode(message)[0]).counts_at(seq):
                return header
        if bounds.count and (await stream.bounds()).first != bounds.first:
            raise BusUnavailable("the journal was trimmed while it was read")
        return (await read_journal(stream)).last_counted if bounds.count else None

    async def stored_share(self, wanted: int) -> Share | None:
        """The first partition's. None if the Sensor has no journal yet."""
        found: dict[int, Header] = {}
        partition = 0
        while (header := await self.header(partition)) or partition < wanted:
            if header and partition == 0 and header.known_share:
                return header.known_share
            found |= {partition: header} if header else {}
            partition += 1
        if shares := [header.known_share for header in found.values() if header.known_share]:
            # The first journal is the first release's, or was lost. A resize then goes through its steps again.
            share = max(shares, key=lambda each: (bool(each.resize), each.resizes))
            resize = share.resize and structs.replace(share.resize, order=Step.HOLD)
            return Share(share.count, share.by_shard, share.resizes, resize=resize, routing=share.routing)
        return Share(await self._count_of_first_release(list(found), wanted)) if found else None

    async def _count_of_first_release(self, present: list[int], wanted: int) -> int:
        """It stored none. There is a journal for each partition, unless some have never run."""
        count = present[-1] + 1
        if count >= wanted:
            return count
        if len(present) < count:
            return wanted
        for number in present if count > 1 else ():
            partition, entries = (
                Partition(number, Split(count, False)),
                (await read_journal(self._stream(number))).entries,
            )
            if any(name.startswith(HEAD) and not partition.owns(name.removeprefix(HEAD)) for name in entries):
                return wanted
        return count

    async def share_to_claim_with(self, last: Header | None, wanted: Wanted) -> Share | None:
        """For this identity's own journal, given its newest record. None if the journal must be read again."""
        if last and last.known_share:
            return structs.replace(last.known_share, ready_for=0, ready_with="")
        is_first = self._identity.partition == 0
        while (first := await self.stored_share(wanted.count)) is None:
            if is_first and wanted.count == 1:
                return Share()
            await self._found(wanted)
            if is_first:
                return None
        if is_first:
            return Share(first.count, first.by_shard, first.resizes, resize=first.resize, routing=first.routing)
        resizes = first.resize.number - 1 if first.resize else first.resizes
        return Share(first.count, first.by_shard, resizes, routing=first.routing)

    async def learn_routing(self, writer: Writer, entries: dict[str, bytes], wanted: Wanted) -> None:
        """Sees to it that the writer's share names a routing, and that `entries` has that, if it is not the spec's."""
        share, own = writer.share, agreed_in(entries)
        routing = share.routing or (own.routing if own else wanted.routing)
        writer.share = structs.replace(share, routing=routing)
        if routing in (wanted.routing, own and own.routing) or self._identity.partition >= share.count:
            return
        # This journal is new or was lost, and the spec has been edited since the others began.
        for number in range(share.count):
            other = (await insistently(partial(read_journal, self._stream(number), (LOGIC,)))).entries
            if (found := agreed_in(other)) and found.routing == routing:
                entries[LOGIC] = other[LOGIC]
                return

    async def _found(self, wanted: Wanted) -> None:
        """The first record of the first journal decides the count and the routing, so that rivals agree."""
        stream = self._stream(0)
        await stream.ensure()
        if (recovered := await read_journal(stream)).last_counted:
            return
        share = Share(wanted.count, by_shard=True, routing=wanted.routing)
        writer = Writer(stream, recovered, "", self._identity, share, self._bus.max_payload, lambda: None, None)
        try:
            async with asyncio.timeout(_FOUNDING_SECONDS):
                with suppress(Deposed):
                    await writer.write(msgspec.json.encode({LOGIC: wanted.agreed({})}), released=True)
        except TimeoutError:
            raise BusUnavailable(writer.trouble or "the journal cannot be written") from None


def split_of(share: Share) -> Split:
    return Split(share.count, share.by_shard)


def unfinished(resize: Resize | None, own: Share, partition: int) -> Resize | None:
    """The resize, if this journal still has a part to play in it."""
    return resize if resize and own.resizes < resize.number and partition in resize.journals else None
