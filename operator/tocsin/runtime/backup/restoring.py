"""Putting a backup onto a bus.

Deeds come first, marked so that nothing runs on them, then events, then journals, and last the deeds are unmarked.
All is stored under names made from the backup's ID, and every step can be repeated.
"""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import BinaryIO

import msgspec
from msgspec import structs

from tocsin.bus import wire
from tocsin.bus.deeds import NAMED_RETENTION, Deed, Deeds, Title
from tocsin.bus.interface import Bus, Position
from tocsin.bus.restored import RESTORED_HOME, Restored, Stop, stops_of, with_stop
from tocsin.core.errors import TocsinError
from tocsin.core.identity import Home, Identity
from tocsin.core.times import HOUR, Micros, format_time
from tocsin.resources.models.sizes import format_size
from tocsin.runtime.backup.contents import Contents
from tocsin.runtime.backup.format import Entries, Events, Frame, Partition, State, Stored, read_frames
from tocsin.runtime.backup.stores import STORES
from tocsin.runtime.backup.writing import Changes
from tocsin.runtime.journal.entries import PLACE, RESTORED
from tocsin.runtime.journal.share import Share
from tocsin.runtime.journal.snapshots import Slice
from tocsin.runtime.journal.writer import Deposed, Writer
from tocsin.runtime.lasting.reading import follow_journal, last_header, read_all
from tocsin.runtime.sensor.place import Place

_WRITE_SECONDS = 60
_AT_ONCE = 500
_LONGEST_NAME = 255


class Restore:
    def __init__(
        self,
        bus: Bus,
        file: BinaryIO,
        contents: Contents,
        namespace: str,
        scopes: Sequence[bool],
        now: Micros,
        reads_older: bool | None = None,
    ) -> None:
        """With no namespace, each state keeps its own. `scopes` says who may claim it: `tocsin run`, a cluster."""
        self._bus, self._deeds, self._file, self._contents = bus, Deeds(bus), file, contents
        self._namespace, self._scopes, self._now = namespace, scopes, now
        self._id = contents.head.id
        # Sensors read what has come to this bus since then, as from a source that was moved first.
        self._since = 0 if reads_older else max(0, min(contents.head.time, now) - HOUR)
        self._is_told_of_older = reads_older is not None
        # The last restored event's sequence here. None if this is the stream that was backed up, and it has them all.
        self._until: int | None = None

    async def run(self, progress: Callable[[str], None] = lambda step: None) -> None:
        contents = self._contents
        if self._namespace and len({state.namespace for state in contents.states}) > 1:
            raise TocsinError("the backup holds several namespaces, which cannot be restored into one")
        if contents.largest_message > self._bus.max_payload:
            size = format_size(contents.largest_message)
            raise TocsinError(f"the backup holds a message of {size} bytes: raise the bus's maxPayload")
        plans = [self._deeds_of(index, state) for index, state in enumerate(contents.states)]
        unfinished = {index for index, deeds in enumerate(plans) if await self._is_unfinished(deeds)}
        if unfinished:
            await self._check_for_older_events()
            for index in sorted(unfinished):
                for deed in plans[index]:
                    await self._deeds.file(deed)
            await self._restore_events(progress)
            await self._restore_states({index: plans[index][0] for index in unfinished}, progress)
        finished = 0
        for deed in (deed for deeds in plans for deed in deeds):
            if (filed := await self._deeds.find(deed.title)) and filed.restoring == self._id:
                await self._deeds.file(structs.replace(deed, restoring=""))
                finished += 1
        if not finished:
            raise TocsinError("this backup has been restored here already, and state is never overwritten")

    def _deeds_of(self, index: int, state: State) -> list[Deed]:
        home = Home(state.name, f"{RESTORED_HOME}{self._id}-{index}", state.origin)
        namespace, retain = self._namespace or state.namespace, max(state.retain, NAMED_RETENTION)
        titles = [Title(state.kind, namespace, scope, "id", state.state_id) for scope in self._scopes if state.state_id]
        if state.has_name or not state.state_id:
            titles += [Title(state.kind, namespace, scope, "name", state.name) for scope in self._scopes]
        return [
            Deed(
                title, home, state.name, "", state_id=state.state_id, retain=retain, restoring=self._id, since=self._now
            )
            for title in titles
        ]

    async def _is_unfinished(self, deeds: list[Deed]) -> bool:
        """Raises TocsinError if other state is in its way."""
        home, filed = deeds[0].home, [await self._deeds.find(deed.title) for deed in deeds]
        ours = [each for each in filed if each and each.home == home]
        if ours and not all(each.restoring for each in ours):
            return False
        for deed, rival in zip(deeds, filed, strict=True):
            title = deed.title
            owners = [rival.owner()] if rival and rival.home != home else []
            if not rival and title.is_local and title.by == "name":
                owners.append(Identity(title.kind, deed.name, title.namespace))
            if not ours:
                owners.append(deed.owner())
            for owner in owners:
                if await last_header(self._bus.journal(owner)):
                    whose = f"state.id {title.word}" if title.by == "id" else f"{title.kind} {deed.name}"
                    raise TocsinError(
                        f"{whose} already has state on this bus, and state is never overwritten: "
                        "restore onto a bus on which it has not run"
                    )
        return True

    async def _holds(self, position: Position) -> bool:
        message = await self._bus.events.get(position.seq) if position.seq > 0 else None
        return bool(message and message.arrival == position.arrival)

    async def _is_the_same_stream(self) -> bool:
        tail = self._contents.tail
        assert tail
        return any([await self._holds(probe) for probe in (tail.first, tail.last, *self._contents.places)])

    async def _check_for_older_events(self) -> None:
        """Only a person knows whether they came from a source that was moved first, or are none of these Sensors'."""
        bounds = await self._bus.events.bounds()
        is_in_doubt = self._contents.places and bounds.count and bounds.first_arrival <= self._since
        if is_in_doubt and not self._is_told_of_older and not await self._is_the_same_stream():
            raise TocsinError(
                f"this bus has events from {format_time(bounds.first_arrival)[:19]}Z on, over an hour before the "
                "backup. Say whether the restored Sensors act on those, with --read-older or --skip-older"
            )

    async def _restore_events(self, progress: Callable[[str], None]) -> None:
        contents, stream = self._contents, self._bus.events
        assert contents.tail
        before = await stream.bounds()
        if await self._holds(contents.tail.last) and (not contents.events or before.first <= contents.first_seq):
            return
        if await self._is_the_same_stream():
            # A part of it is missing, so what it has up to the backup's end is no news.
            self._since = contents.tail.last.arrival
        done, first = await self._restored_before(), before.last + 1
        for frame in read_frames(self._file):
            if isinstance(frame, Events):
                for start in range(0, len(frame.messages), _AT_ONCE):
                    piece = (each for each in frame.messages[start : start + _AT_ONCE] if each[0] > done)
                    await self._bus.store_again([self._message(*each) for each in piece])
                progress("restoring events")
        after = await stream.bounds()
        if after.last >= first and after.first > first:
            raise TocsinError(
                "the bus dropped restored events to make room: raise its limits, and restore onto a new one"
            )
        self._until = after.last

    async def _restored_before(self) -> int:
        """The old sequence up to which an interrupted run stored every event. Sensors pass over any that come twice."""
        wanted = (seq for frame in read_frames(self._file) if isinstance(frame, Events) for seq, *_ in frame.messages)
        done, awaited = 0, next(wanted, None)
        async with aclosing(read_all(self._bus.events, time=self._since + 1)) as batches:
            async for batch in batches:
                for stops in (stops_of(message.data) for message in batch):
                    if stops and (stops[-1].backup, stops[-1].seq) == (self._id, awaited):
                        done, awaited = stops[-1].seq, next(wanted, None)
        return done

    def _message(self, seq: int, arrival: Micros, data: bytes) -> tuple[str, str, bytes]:
        event = wire.decode(data, arrival)
        source, name = event.source[:_LONGEST_NAME] or "_", event.subject[:_LONGEST_NAME] or "_"
        subject = self._bus.subject(source, name, event.partition_key)
        return subject, f"{self._id}-{seq}", with_stop(data, Stop(self._id, seq, arrival))

    async def _restore_states(self, deeds: dict[int, Deed], progress: Callable[[str], None]) -> None:
        frames = read_frames(self._file)
        for index, state in enumerate(frame for frame in frames if isinstance(frame, State)):
            for number in range(state.partitions) if index in deeds else ():
                owner = deeds[index].owner(number)
                try:
                    await self._restore_partition(owner, Share(state.partitions, state.by_shard), frames, progress)
                    if owner.kind == "Sensor":
                        await self._bus.mark(owner)
                except Deposed as why:
                    raise TocsinError(f"{state.kind} {state.name} could not be restored: {why}") from None
                except TimeoutError:
                    cause = self._bus.room.describe() if self._bus.room.is_full else "the bus takes no more"
                    raise TocsinError(f"{cause}: run this again once it is mended") from None

    async def _restore_partition(
        self, owner: Identity, share: Share, frames: Iterator[Frame], progress: Callable[[str], None]
    ) -> None:
        journal, recovered = self._bus.journal(owner), Changes()
        await journal.ensure()
        async for _ in follow_journal(journal, recovered):
            recovered.bodies.clear()
        if (last := recovered.last_counted) and (last.released or last.holder != "restore"):
            # An earlier run finished it, or one beside this did, and its resource may be running by now.
            next(frame for frame in frames if isinstance(frame, Partition))
            return
        restorer = replace(owner, uid="restore")
        writer = Writer(journal, recovered, "restore", restorer, share, self._bus.max_payload, lambda: None, None)
        stores = {}
        for frame in frames:
            async with asyncio.timeout(_WRITE_SECONDS):
                if isinstance(frame, Entries) and frame.afresh:
                    await writer.write(frame.changes, snapshot=Slice(is_first=True, is_last=True))
                    await journal.trim(writer.base)
                elif isinstance(frame, Entries):
                    await writer.write(frame.changes)
                elif isinstance(frame, Stored) and frame.messages:
                    if frame.purpose not in stores:
                        stores[frame.purpose] = STORES[frame.purpose](self._bus, owner)
                        await stores[frame.purpose].ensure()
                    for name, data in frame.messages:
                        await stores[frame.purpose].append(data, name)
                elif isinstance(frame, Partition):
                    writer.since = frame.since
                    await writer.write(msgspec.json.encode(self._placed(frame)), released=True)
                    return
            progress("restoring state")

    def _placed(self, partition: Partition) -> dict[str, object]:
        if partition.place is None:
            return {}
        place = msgspec.json.decode(partition.place, type=Place)
        earlier = msgspec.json.decode(partition.restored or b"null", type=Restored | None)
        if self._until is None:
            return {PLACE: place, RESTORED: earlier}
        read, start = (earlier.read if earlier else {}) | {self._id: place.position}, Position(0, self._since)
        assert self._contents.tail
        dropped = max(0, self._contents.tail.first.seq - place.position.seq - 1) if place.position.seq else 0
        return {
            PLACE: structs.replace(place, position=start, unsettled_since=place.unsettled_since and start),
            RESTORED: Restored(read, self._until, dropped or (earlier.dropped if earlier else 0)),
        }
