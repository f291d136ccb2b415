"""A rate limit that holds in every window, across restarts too: attempts start evenly spaced."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Mapping
from functools import partial

from tocsin.core.clock import Clock
from tocsin.core.times import MILLISECOND, SECOND, Micros
from tocsin.engine.admission.partitions import Partition
from tocsin.engine.plan import NodeId, Plan
from tocsin.resources.models.trigger import RateLimit, Trigger
from tocsin.runtime.journal.entries import KEY_RATE, RATE
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.snapshots import Entries

# Stored while attempts may start: whoever recovers it must assume that one started just now.
STARTING = 0
# The journal is written during the end of the wait, so that it does not slow the rate.
_LEAD = 20 * MILLISECOND
# The receiver sees each call a varying moment later.
_SLACK = 10 * MILLISECOND
_SLOT_LASTS = 5 * MILLISECOND
# Slots closer than this share one STARTING, until there has been no attempt for as long. A crash then costs one slot.
_RESERVED_FOR = SECOND
# A timer cannot space attempts more finely than this, so closer ones may start this much ahead of their slots.
_GRAIN = 5 * MILLISECOND


def _once_sent(note: Callable[[], None]) -> None:
    """An attempt's request leaves in the loop's next turn, which other work can put off for longer than the slack."""
    asyncio.get_running_loop().call_soon(note)


class RateGate:
    def __init__(self, trigger: str, limit: RateLimit, stored: Micros | None, journal: Journal, clock: Clock) -> None:
        self.entry = RATE + trigger
        # What the journal holds, or is about to.
        self.stored = stored
        self._ahead = _GRAIN if limit.period < _GRAIN * limit.requests_per_unit else 0
        self._spacing = (limit.period + _SLACK + self._ahead) // limit.requests_per_unit + 1
        self._last_slot = clock() + self._ahead if stored == STARTING else stored
        # A resize stores a slot that is yet to come: see `rest_after_resize`.
        self._rests_until = min(stored or 0, clock() + limit.period) if limit.scope == "sensor" else 0
        self._journal = journal
        self._clock = clock
        self._turn = asyncio.Lock()
        # There is one while the journal is known to hold STARTING between attempts.
        self._reservation: asyncio.TimerHandle | None = None
        self._unused: tuple[object, Micros] = (None, 0)

    def entries(self) -> Entries:
        if self.stored is not None:
            yield self.entry, self.stored

    def leave_slot(self) -> None:
        """The firing that has just got a slot was superseded while it waited. Its successor need not queue again."""
        self._unused = (asyncio.current_task(), self._clock())

    def take_slot_left(self) -> bool:
        task, left_at = self._unused
        if task is not asyncio.current_task():
            return False
        self._unused = (None, 0)
        return 0 <= self._clock() - left_at < _SLOT_LASTS

    def free_slots(self) -> int:
        """How many attempts may start with no wait. Only slots that are reserved count."""
        if not self._reservation or self._turn.locked():
            return 0
        now = self._clock()
        return max(0, (now + self._ahead - max(self._next_slot(now), now)) // self._spacing + 1)

    def take_slots(self, count: int) -> None:
        """Of those that are free, for attempts that start at once."""
        now = self._clock()
        self._last_slot = max(self._next_slot(now), now) + (count - 1) * self._spacing

    def enter_at_once(self) -> bool:
        """Take a slot if one is free, and the lease is fresh."""
        if is_free := self._journal.may_act() and self.free_slots() > 0:
            self.take_slots(1)
        return is_free

    async def enter(self, announce: Callable[[], bool]) -> None:
        """Wait for a slot. `announce` is called just before it, and says whether the journal must be written first."""
        async with self._turn:
            slot = self._next_slot(self._clock())
            await self._sleep_until(slot - _LEAD)
            try:
                if not self._reservation:
                    self._store(STARTING)
                if announce() or not self._reservation:
                    await self._journal.stored()
                if not self._reservation and self._spacing < _RESERVED_FOR:
                    self._review_later()
                await self._sleep_until(slot - self._ahead)
                await self._journal.permit()
                _once_sent(self._note_sent)
            finally:
                self._last_slot = max(min(slot, self._clock() + self._ahead), self._clock())
                if self._clock() < self._rests_until:
                    # It was given up while it waited.
                    self._last_slot = self._rests_until
                else:
                    self._rests_until = 0
                if not self._reservation:
                    self._store(self._last_slot)

    def _note_sent(self) -> None:
        self._last_slot = max(self._last_slot or 0, self._clock())
        if not self._reservation and self.stored != STARTING:
            self._store(self._last_slot)

    def _next_slot(self, now: Micros) -> Micros:
        # A clock that was set back must not stop the trigger for longer than one spacing.
        return (
            0
            if self._last_slot is None
            else min(self._last_slot, max(now + self._ahead, self._rests_until)) + self._spacing
        )

    def _review_later(self) -> None:
        loop = asyncio.get_running_loop()
        self._reservation = loop.call_later(_RESERVED_FOR / SECOND, self._release_if_idle, self._last_slot)

    def _release_if_idle(self, slot_before: Micros | None) -> None:
        if self._turn.locked() or self._last_slot != slot_before:
            self._review_later()
        else:
            self._reservation = None
            self._store(self._last_slot)

    def _store(self, value: Micros | None) -> None:
        self.stored = value
        self._journal.put(self.entry, value)

    async def _sleep_until(self, moment: Micros) -> None:
        while (wait := moment - self._clock()) > 0:
            await asyncio.sleep(wait / SECOND)


class KeyGate:
    """A limit for each key. A key's firings run one at a time, so only its last start matters."""

    def __init__(
        self, trigger: str, limit: RateLimit, entries: Mapping[str, bytes], journal: Journal, clock: Clock
    ) -> None:
        self._prefix = f"{KEY_RATE}{trigger}\n"
        self._spacing = (limit.period + _SLACK) // limit.requests_per_unit + 1
        self._journal, self._clock = journal, clock
        stored = ((name, int(value)) for name, value in entries.items() if name.startswith(self._prefix))
        starts = sorted((start or clock(), name.removeprefix(self._prefix)) for name, start in stored)
        # Oldest first, and only for as long as it can delay an attempt.
        self._starts = OrderedDict((key, start) for start, key in starts)
        self._starting: set[str] = set()

    def entries(self) -> Entries:
        self._forget_old()
        for key in [*self._starts, *self._starting]:
            if key in self._starting or key in self._starts:
                yield self._prefix + key, STARTING if key in self._starting else self._starts[key]

    def seconds_until_slot(self, key: str) -> float:
        if key not in self._starts:
            return 0
        # A clock that was set back must not stop the key for longer than one spacing.
        start = self._starts[key] = min(self._starts[key], now := self._clock())
        return max(0, start + self._spacing - now) / SECOND

    async def enter(self, key: str) -> None:
        """Once its slot has come. Whatever else has been put in the journal is stored too."""
        self._forget_old()
        self._starting.add(key)
        self._journal.put(self._prefix + key, STARTING)
        try:
            await self._journal.stored()
            await self._journal.permit()
            _once_sent(partial(self._note_start, key))
        finally:
            self._starting.remove(key)
            self._note_start(key)

    def _note_start(self, key: str) -> None:
        if key not in self._starting:
            self._starts[key] = self._clock()
            self._starts.move_to_end(key)
            self._journal.put(self._prefix + key, self._starts[key])

    def _forget_old(self) -> None:
        before = self._clock() - self._spacing
        while self._starts and next(iter(self._starts.values())) <= before:
            if (key := self._starts.popitem(last=False)[0]) not in self._starting:
                self._journal.put(self._prefix + key, None)


Gate = RateGate | KeyGate


def gate_of(
    trigger: Trigger, plan: Plan, partition: Partition, entries: Mapping[str, bytes], journal: Journal, clock: Clock
) -> Gate | None:
    name, limit = trigger.template.name, trigger.rate_limit
    if limit is None:
        return None
    # Firings with no key are all the first partition's, and count as one key's.
    is_keyed = plan.nodes[NodeId(f"trigger/{name}")].keyed
    if is_keyed and limit.scope == "key":
        return KeyGate(name, limit, entries, journal, clock)
    if is_keyed and limit.scope == "sensor":
        share, rest = divmod(limit.requests_per_unit, partition.split.count)
        limit = limit.model_copy(update={"requests_per_unit": max(1, share + (partition.index < rest))})
    return RateGate(name, limit, int(entries[RATE + name]) if RATE + name in entries else None, journal, clock)


def rest_after_resize(limit: RateLimit | None, partitions_before: int) -> Micros:
    """Each old partition may have been an attempt ahead of its share, and the new ones must make up for that."""
    if limit is None or limit.scope != "sensor":
        return 0
    return min(limit.period, limit.period * partitions_before // limit.requests_per_unit)
