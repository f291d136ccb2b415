"""Sharing out the engine's stored entries between other partitions. format.py says what they are.

The partitions must all have read to one place and time. Their unkeyed state is then the same: the first's is used.
"""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from tocsin.engine.admission.partitions import Partition, Split
from tocsin.engine.state.format import HEAD, LAYOUT, ROW, STATE, WAITING, Layout


class _Keyed(msgspec.Struct, array_like=True):
    """The start of a Waiting."""

    key: str


_key_of_waiting = msgspec.json.Decoder(_Keyed).decode


def divide(entries: Mapping[str, bytes], split: Split, is_first: bool) -> Iterator[tuple[int | None, str, bytes]]:
    """Each entry after the partition that is to have it, or None for all. The IDs seen are left out."""
    for name, value in entries.items():
        if name.startswith((HEAD, STATE, ROW)):
            if key := name.partition(":")[2]:
                yield split.owner(key), name, value
            elif is_first:
                yield None, name, value
        elif name.startswith(WAITING):
            key = _key_of_waiting(value).key
            yield split.owner(key) if key else None, name, value
        elif name == LAYOUT:
            yield None, name, value


def join(parts: Sequence[Mapping[str, bytes]], partition: Partition) -> Iterator[tuple[str, bytes]]:
    """From what each old partition has for this one. Each numbered its own keys and events, so that is done anew."""
    heads = []
    for part in parts:
        for name, value in part.items():
            if name.startswith(HEAD):
                seen, order, rest = value[1:].split(b",", 2)
                heads.append((int(seen), int(order), name, rest))
            elif name.startswith((STATE, ROW)):
                yield name, value
    heads.sort()
    for number, (seen_at, _, name, rest) in enumerate(heads, 1):
        yield name, b"[%d,%d,%b" % (seen_at, number, rest)
    yield from _waiting(parts)
    if layouts := [msgspec.json.decode(part[LAYOUT], type=Layout) for part in parts if LAYOUT in part]:
        yield LAYOUT, msgspec.json.encode(_layout(layouts, partition))


def _waiting(parts: Sequence[Mapping[str, bytes]]) -> Iterator[tuple[str, bytes]]:
    """An event keeps its place among its key's, and among the unkeyed ones, which every partition has."""
    placed = []
    for sender, part in enumerate(parts):
        found = [
            (int(name[1 : name.index(":")]), name.partition(":")[2], value, bool(_key_of_waiting(value).key))
            for name, value in part.items()
            if name.startswith(WAITING)
        ]
        unkeyed = sorted({number for number, _, _, is_keyed in found if not is_keyed})
        for number, entrance, value, is_keyed in found:
            before = bisect_left(unkeyed, number)
            # One event that went to several dependencies has one number, and keeps one.
            is_shared = unkeyed[before : before + 1] == [number]
            if is_keyed or sender == 0:
                placed.append(((before, 1, 0, 0) if is_shared else (before, 0, sender, number), entrance, value))
    numbers = {place: number for number, place in enumerate(sorted({place for place, _, _ in placed}), 1)}
    for place, entrance, value in placed:
        yield f"{WAITING}{numbers[place]}:{entrance}", value


def _layout(layouts: Sequence[Layout], partition: Partition) -> Layout:
    watched: dict[str, set[str]] = {}
    for layout in layouts:
        for slot, keys in layout.watched.items():
            watched.setdefault(slot, set()).update(filter(partition.owns, keys))
    slots = {slot: node for layout in layouts for slot, node in layout.slots.items()}
    return Layout(slots, {slot: sorted(keys) for slot, keys in watched.items() if keys})
