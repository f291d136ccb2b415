"""Reading what a resource has stored, without leading it."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from tocsin.bus.interface import Message, Stream, StreamMissing
from tocsin.runtime.journal import record
from tocsin.runtime.journal.holes import skip_holes
from tocsin.runtime.journal.recovery import Recovery


async def last_header(journal: Stream) -> record.Header | None:
    try:
        bounds = await journal.bounds()
    except StreamMissing:
        return None
    # The last sequence may be a hole.
    message = (await journal.get(bounds.last) or await journal.get(bounds.first)) if bounds.count else None
    return record.decode(message)[0] if message else None


async def read_journal(journal: Stream, prefixes: tuple[str, ...] = ("",)) -> Recovery:
    """As it stood at some moment during the call. Empty if there is none."""
    recovery = Recovery()
    recovery.prefixes = prefixes
    async for _ in follow_journal(journal, recovery):
        pass
    return recovery


async def follow_journal(journal: Stream, recovery: Recovery) -> AsyncGenerator[None]:
    """Gives the records to a new `recovery`, pausing after each, until it has all that was there at the call."""
    try:
        bounds = await journal.bounds()
    except StreamMissing:
        return
    recovery.last_read, last = 0 if bounds.count else bounds.last, bounds.last
    async with aclosing(await journal.read()) as reader:
        while recovery.last_read < last:
            batch = await reader.take(0.5)
            for message in batch:
                recovery.read(message)
                yield
            if not batch:
                recovery.last_read = await skip_holes(journal, recovery.last_read)
            if recovery.last_read >= last and not recovery.is_whole:
                # A trim overtook the reader, and the snapshot that allowed it ends further on.
                last = (await journal.bounds()).last
    recovery.check_whole()


async def read_all(stream: Stream, *, seq: int = 0, time: int = 0, last: int = 0) -> AsyncGenerator[list[Message]]:
    """In batches, up to the sequence `last`, or else to the newest that there is now. Nothing if it is missing."""
    try:
        bounds = await stream.bounds()
    except StreamMissing:
        return
    last = last or bounds.last
    if not bounds.count or seq > last:
        return
    async with aclosing(await stream.read(seq=seq, time=time)) as reader:
        while (batch := await reader.take(0.5)) or await reader.backlog():
            yield [message for message in batch if seq <= message.seq <= last]
            if batch and batch[-1].seq >= last:
                return
