"""Telling a Sensor that starts afresh what the last one of its name left behind."""

from collections import Counter
from contextlib import suppress

import msgspec

from tocsin.bus.deeds import Deed
from tocsin.bus.interface import Bus, Position, StreamMissing
from tocsin.bus.subjects import newest_of, subjects_of
from tocsin.core.printable import counted
from tocsin.core.times import format_duration
from tocsin.core.wildcards import Subject
from tocsin.engine.state.format import HEAD, STATE, WAITING
from tocsin.runtime.delivery.spools.backlog import read_backlog_head
from tocsin.runtime.journal.entries import FIRING, PLACE, SUSPENDED
from tocsin.runtime.lasting.reading import read_journal
from tocsin.runtime.sensor.place import Place


async def describe_leftovers(bus: Bus, deed: Deed, reads: set[Subject]) -> str:
    """Empty if there is nothing to take over."""
    found: Counter[str] = Counter()
    has_unread, partition, partitions = False, 0, 1
    while partition < partitions:
        recovered = await read_journal(bus.journal(deed.owner(partition)))
        partitions = max(partitions, recovered.last_counted.partitions if recovered.last_counted else 0)
        for name, entry in recovered.entries.items():
            found["key"] += name.startswith(HEAD) and name != HEAD
            found["stored value"] += name.startswith((STATE, WAITING))
            found["pending firing"] += name.startswith(FIRING)
            if name.startswith(SUSPENDED):
                found["pending firing"] += read_backlog_head(entry).count
        with suppress(StreamMissing):
            found["kept firing"] += (await bus.failures(deed.owner(partition), 0).bounds()).count
        if PLACE in recovered.entries:
            place = msgspec.json.decode(recovered.entries[PLACE], type=Place)
            has_unread = has_unread or await _has_unread(bus, reads, place.position)
        partition += 1
    things = [counted(count, thing) for thing, count in found.items() if count] + ["unread events"] * has_unread
    if not things:
        return ""
    return (
        f"this Sensor started afresh, and the last one of its name left {', '.join(things)}. To carry on from there, "
        f"set spec.state.id: {deed.title.word} (a managed bus keeps it for {format_duration(deed.retain)})"
    )


async def _has_unread(bus: Bus, reads: set[Subject], position: Position) -> bool:
    newest = await newest_of(bus.events, subjects_of(bus, reads))
    return any(each and position.precedes(each.seq, each.arrival) for each in newest)
