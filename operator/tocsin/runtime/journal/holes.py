"""Sequences of a journal that hold no record.

nats-server 2.9 refuses a write at an account's limit by storing it and deleting it again, which uses up a sequence.
Such a hole is like a record that did not count. It must not be taken for a trim, nor a disk error for a hole.
"""

from tocsin.bus.interface import Stream


async def skip_holes(stream: Stream, last_read: int) -> int:
    """The last of the holes that follow this sequence, or the sequence itself if none does."""
    bounds = await stream.bounds()
    holes, end = bounds.last - bounds.first + 1 - bounds.count, last_read
    while end - last_read < holes and end < bounds.last and await stream.get(end + 1) is None:
        end += 1
    # Asked last, since a trim may have come meanwhile.
    return end if end == last_read or (await stream.bounds()).first <= last_read else last_read
