"""Which key has work next: a waiting event or a timer, each on that key's own clock.

Work is ordered by its rank: twice the present moment at which the clock gets to it, plus 1 for a timer. So at one
instant events come before timers, and work is due at the moment `now` when its rank is at most 2 * now.
"""

from heapq import heapify, heappop, heappush

from tocsin.core.times import Micros
from tocsin.engine.state.format import NEVER, Clock
from tocsin.engine.state.store import KeyState, Store, Wake
from tocsin.engine.time.domain import Domain
from tocsin.engine.time.marks import earliest_timer

_SLACK = 1000


def next_timer(domain: Domain, state: KeyState) -> tuple[Micros, int]:
    """When, on the key's clock, its next timer in this domain is due; and how many it has."""
    first, count = NEVER, 0
    clock: Clock | None = state.cells[domain.index]
    for slot, due_of in domain.timers:
        if (held := state.cells[slot.index]) is not None and (due := due_of(held)) < NEVER:
            count += 1
            if clock and (clock.marks or due <= clock.applied):
                due = max(due, earliest_timer(clock, slot))
            if due < first:
                first = due
    return first, count


def timer_rank(domain: Domain, state: KeyState, time: Micros) -> int:
    return 2 * (time + domain.behind(state)) + 1


class Schedule:
    """A heap of (rank, the event's number or the timer's depth, key), with one live entry for each key that has work.

    That entry may be too early: it is put right when it reaches the top, so a timer that each event puts off
    costs nothing. Only work that comes sooner leaves a dead entry, and those are swept out once they are the most.
    """

    def __init__(self, store: Store, domains: list[Domain]) -> None:
        self._store, self._domains = store, domains
        self._with_timers = [domain for domain in domains if domain.timers]
        self.heap: list[Wake] = []
        self._dead = 0
        self.timers = 0

    def due(self) -> Micros:
        """May be too early, never too late."""
        return (self.heap[0][0] + 1) >> 1 if self.heap else NEVER

    def run_timers_from(self, depth: int) -> None:
        """Those of shallower domains stand still, as at the end of a replay."""
        self._with_timers = [domain for domain in self._domains if domain.timers and domain.depth >= depth]
        for state in self._store.all_keys():
            self.update(state)

    def update(self, state: KeyState) -> None:
        """Call after any change to a key that may have timers or waiting events."""
        wake = self._next_work(state)
        if wake and (state.wake is None or wake < state.wake):
            self._abandon(state)
            state.wake = wake
            heappush(self.heap, wake)

    def remove(self, state: KeyState) -> None:
        self.timers -= state.timers
        self._abandon(state)

    def pop(self) -> KeyState | None:
        """Takes the top entry. Gives its key if the entry was right, and the caller then owes an `update`."""
        wake = heappop(self.heap)
        state = self._store.find(wake[2])
        if state is None or state.wake is not wake:
            self._dead -= 1
            return None
        state.wake = actual = self._next_work(state)
        if actual == wake:
            state.wake = None
            return state
        if actual:
            heappush(self.heap, actual)
        return None

    def _next_work(self, state: KeyState) -> Wake | None:
        best: Wake | None = None
        timers = 0
        for domain in self._with_timers:
            time, count = next_timer(domain, state)
            if count:
                timers += count
                wake = (timer_rank(domain, state, time), domain.depth, state.key)
                best = min(best, wake) if best else wake
        self.timers += timers - state.timers
        state.timers = timers
        for index, places in state.waiting.items() if state.waiting else ():
            time, number, _ = places[0]
            wake = (2 * (time + self._domains[index].behind(state)), number, state.key)
            best = min(best, wake) if best else wake
        return best

    def _abandon(self, state: KeyState) -> None:
        if state.wake is None:
            return
        state.wake = None
        self._dead += 1
        if 2 * self._dead > len(self.heap) + _SLACK:
            self.heap[:] = [wake for wake in self.heap if (owner := self._store.find(wake[2])) and owner.wake is wake]
            heapify(self.heap)
            self._dead = 0
