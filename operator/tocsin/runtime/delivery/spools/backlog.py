"""One trigger's firings that wait on the bus, since it is suspended or has yet to catch up after that."""

from collections import deque
from collections.abc import Mapping

import msgspec

from tocsin.core.event import Firing
from tocsin.engine.state.renaming import Renames
from tocsin.runtime.delivery.pending import Pending, Progress
from tocsin.runtime.delivery.spools.shelf import Shelf
from tocsin.runtime.delivery.spools.spool import Chunk, Head, Spool, read_head
from tocsin.runtime.journal.entries import STRUCK, SUSPENDED
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.snapshots import Entries


class Waiting(msgspec.Struct, array_like=True, gc=False):
    """A released format: a pending firing's entry, and its attempts if it had any before the suspension."""

    order: int
    firing: Firing
    progress: Progress | None = None


class BacklogHead(Head, kw_only=True):
    count: int = 0
    # Of the newest. Pending firings with a later one are on their way here.
    last_order: int = 0


def read_backlog_head(entry: bytes) -> BacklogHead:
    return read_head(entry, BacklogHead, "a suspended trigger's firings")


decode_waiting = msgspec.json.Decoder(list[Waiting]).decode


class Backlog:
    def __init__(
        self, trigger: str, head: BacklogHead, is_suspended: bool, journal: Journal, shelf: Shelf, renames: Renames
    ) -> None:
        self.trigger, self.head, self.is_suspended = trigger, head, is_suspended
        self.spool = Spool(SUSPENDED + trigger, head, journal, shelf)
        # Those that were pending when the suspension began, and are still in memory. None may overtake them.
        self.unmoved: deque[Pending] = deque()
        # The orders of those that a person has dropped. A sealed chunk never changes, so they are still in it.
        self.struck: set[int] = set()
        # While a trigger with `supersede` catches up: the time and the order of each key's newest.
        self.newest: dict[str, tuple[int, int]] | None = None
        self._journal = journal
        self._renames = renames
        self._struck_prefix = f"{STRUCK}{head.token}/"

    def restore(self, entries: Mapping[str, bytes]) -> None:
        self.spool.restore(entries)
        prefix = self._struck_prefix
        self.struck = {int(name.removeprefix(prefix)) for name in entries if name.startswith(prefix)}

    def entries(self) -> Entries:
        yield from self.spool.entries()
        yield from ((f"{self._struck_prefix}{order}", 1) for order in list(self.struck) if order in self.struck)

    @property
    def takes_firings(self) -> bool:
        return self.is_suspended or self.head.first < self.spool.end or bool(self.unmoved)

    def add(self, order: int, record: bytes) -> None:
        self.spool.add(record)
        self.head.count += 1
        self.head.last_order = order
        self.spool.save()

    def note_newest(self, order: int, firing: Firing) -> None:
        if self.newest is not None:
            self.newest[firing.key] = max(self.newest.get(firing.key, (0, 0)), (firing.time, order))

    def is_superseded(self, waiting: Waiting) -> bool:
        time, order = (self.newest or {}).get(waiting.firing.key, (0, 0))
        return order > waiting.order and time >= waiting.firing.time

    def waiting_in(self, chunk: Chunk) -> list[Waiting]:
        found = [each for each in decode_waiting(chunk.records or b"[]") if each.order not in self.struck]
        for each in found:
            each.firing = self._renames.firing(each.firing)
            # Its old name may by now be another trigger's.
            each.firing.trigger = self.trigger
        return found

    def strike(self, waiting: Waiting) -> None:
        self.struck.add(waiting.order)
        self._journal.put(f"{self._struck_prefix}{waiting.order}", 1)
        self.head.count -= 1
        self.spool.save()

    def take(self, chunk: Chunk) -> list[Waiting]:
        """Take off the oldest chunk."""
        found = self.waiting_in(chunk)
        for each in decode_waiting(chunk.records or b"[]") if self.struck else ():
            if each.order in self.struck:
                self._unstrike(each.order)
        self.head.count -= len(found)
        self.spool.pop(chunk)
        return found

    def write_off(self) -> int:
        """Once every chunk has been taken: how many firings were in those that the bus had lost."""
        lost, self.head.count = self.head.count, 0
        for order in list(self.struck):
            self._unstrike(order)
        self.spool.save()
        return lost

    def _unstrike(self, order: int) -> None:
        self.struck.remove(order)
        self._journal.put(f"{self._struck_prefix}{order}", None)
