"""Refusing state that was stored with another number of partitions, whose keys would be looked for in the wrong one."""

from dataclasses import replace

from tocsin.bus.interface import Bus, Stream
from tocsin.core.errors import StoreRefused
from tocsin.core.identity import Identity
from tocsin.engine.admission.partitions import Partition, Split
from tocsin.engine.state.format import HEAD
from tocsin.runtime.lasting.reading import last_header, read_journal


async def check_partitions(bus: Bus, identity: Identity, count: int) -> None:
    """Before anything is written. In a cluster the API server refuses such an edit, but not such a successor."""
    if not (identity.is_local or identity.heir):
        return

    def journal(partition: int) -> Stream:
        return bus.journal(replace(identity, partition=partition))

    for partition in {0, identity.partition}:
        header = await last_header(journal(partition))
        if header is None or header.partitions == count:
            continue
        # The first release did not store the count, so it has to be told from the journals themselves.
        if header.partitions:
            stored = str(header.partitions)
        elif await last_header(journal(count)):
            stored = f"more than {count}"
        elif count > 1 and await _holds_keys_of_others(journal(partition), Partition(partition, Split(count, False))):
            stored = f"fewer than {count}"
        else:
            continue
        raise StoreRefused(
            f"Sensor {identity.name} has partitions: {count}, but its state was stored with {stored}: "
            "put the number back, or give the Sensor another name and state.id to start afresh"
        )


async def _holds_keys_of_others(journal: Stream, partition: Partition) -> bool:
    recovery = await read_journal(journal)
    return any(name.startswith(HEAD) and not partition.owns(name.removeprefix(HEAD)) for name in recovery.entries)
