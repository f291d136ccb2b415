"""Applying events and timers, a tick at a time, in the order that the keys' clocks give."""

from collections.abc import Sequence
from heapq import heappop
from operator import itemgetter

from msgspec import structs

from tocsin.core.event import Event
from tocsin.core.note import Note
from tocsin.core.times import Micros, format_time
from tocsin.engine.admission.dependencies import DependencyNode
from tocsin.engine.graph import Graph
from tocsin.engine.rules.nodes import RekeyedRuleNode
from tocsin.engine.state.format import NEVER, Clock, Waiting
from tocsin.engine.state.store import KeyState, Store, waiting_name
from tocsin.engine.tick import Tick
from tocsin.engine.time import marks
from tocsin.engine.time.domain import Domain
from tocsin.engine.time.schedule import Schedule, next_timer, timer_rank

# One event can reach several keys and domains, and one key's timers several domains: each is a part of one tick.
Parts = list[tuple[Domain, Tick]]
Entrance = DependencyNode | RekeyedRuleNode
# Where one event enters, with the key and the time that it has there.
Entering = Sequence[tuple[Entrance, str, Event]]

_WAITING = "until the key's clock reaches its time"


class Applier:
    def __init__(self, graph: Graph, store: Store, schedule: Schedule, max_waiting: int) -> None:
        self._graph, self._store, self._schedule, self._max_waiting = graph, store, schedule, max_waiting
        self._handed = graph.handed

    def apply_now(self, admitted: Entering, arrival: Micros, route: str = "") -> None:
        """For an event that no clock can hold back."""
        parts: Parts = []
        for node, key, event in admitted:
            state = self._store.see(key, arrival) if node.domain.tracked else None
            self._enter(parts, node, key, state, event, arrival, route)
        _run(parts)
        for domain, tick in parts:
            if domain.timers:
                self._schedule.update(tick.state)
        if self._handed:
            self._hand_over(arrival)

    def queue(self, admitted: Entering, arrival: Micros, route: str = "") -> None:
        """Has an event wait for its clocks, unless it is late."""
        store = self._store
        number = store.serial = store.serial + 1
        for node, key, event in admitted:
            if (known := store.find(key)) and self._refuses(node, known, event, arrival):
                continue
            seen_before = known.seen if known else None
            state, domain = store.see(key, arrival), node.domain
            clock = domain.clock(state)
            if clock.marks or clock.returns:
                marks.count_return(clock, event.time, same_arrival=seen_before == arrival)
            if clock.newest is None and node.timed:
                # Until its first event the key ran on the present moment, which says nothing of its own times.
                clock.applied, clock.closed, clock.marks = -NEVER, False, None
                for runner in domain.runners if known else ():
                    runner.rewind(store, state, event.time)
            domain.accept(state, event.time, arrival)
            place = (event.time, number, node.name)
            store.put_item(waiting_name(place), Waiting(key, arrival, event, route))
            store.queue(state, domain.index, place)
            self._schedule.update(state)
            if node.notes is not None and event.time + domain.behind(state) > arrival:
                node.notes.append(Note(arrival, node.id, "waiting", key, event, "", _WAITING))

    def run_next(self) -> list[KeyState]:
        """Deals with the top of the schedule, and gives the keys that had a tick."""
        heap = self._schedule.heap
        rank, number, _ = heap[0]
        states = [state] if (state := self._schedule.pop()) else []
        if not states:
            return states
        parts: Parts = []
        # A clock that an event made leap finds its work overdue: that is done at the event's arrival.
        moment = max(rank // 2, states[0].seen)
        if rank % 2:
            self._enter_timers(parts, states[0], rank, number, moment)
        else:
            while heap and heap[0][:2] == (rank, number):
                if state := self._schedule.pop():
                    states.append(state)
            for state in states:
                self._enter_waiting(parts, state, rank, number)
        _run(parts)
        for state in states:
            self._store.touch(state)
            self._schedule.update(state)
        if self._handed:
            self._hand_over(moment)
        return states

    def _hand_over(self, moment: Micros) -> None:
        """Re-keyed events arrive at the moment when they were given out."""
        handed = self._handed.copy()
        self._handed.clear()
        for rule, key, event, route in handed:
            (self.apply_now if rule.domain.on_arrival else self.queue)([(rule, key, event)], moment, route)

    def _refuses(self, node: Entrance, state: KeyState, event: Event, arrival: Micros) -> bool:
        clock: Clock | None = state.cells[node.domain.index]
        if clock and clock.newest is not None and node.timed and event.time < clock.applied + clock.closed:
            reached = f"its time is {format_time(event.time)}, and its key has got to {format_time(clock.applied)}"
            needed = max(arrival - clock.lag, clock.applied + node.domain.lateness) - event.time
            node.drop_late(arrival, state.key, event, reached, needed)
            return True
        if state.waiting and len(state.waiting.get(node.domain.index, ())) >= self._max_waiting:
            problem = f"{self._max_waiting} events wait for its key's clock, which is limits.waitingEvents"
            node.drop(arrival, state.key, event, "waiting_full", problem)
            return True
        return False

    def _enter_waiting(self, parts: Parts, state: KeyState, rank: int, number: int) -> None:
        assert state.waiting
        for index, places in list(state.waiting.items()):
            time = rank // 2 - self._graph.domains[index].behind(state)
            while places and places[0][:2] == (time, number):
                place = heappop(places)
                node, waiting = self._graph.entrances[place[2]], self._store.pop_waiting(place)
                self._enter(parts, node, state.key, state, waiting.event, waiting.arrival, waiting.route)
            if not places:
                del state.waiting[index]
        state.waiting = state.waiting or None

    def _enter(
        self, parts: Parts, node: Entrance, key: str, state: KeyState | None, event: Event, arrival: Micros, route: str
    ) -> None:
        """Puts an event into the tick. `state` is None if its domain keeps none."""
        domain = node.domain
        for other, tick in parts:
            if other is domain and tick.key == key:
                break
        else:
            time, closed, marked = event.time, False, None
            if state:
                clock = state.cells[domain.index] or domain.clock(state)
                if time > clock.applied:
                    clock.applied, clock.closed = time, False
                else:
                    time, closed = clock.applied, clock.closed
                if clock.marks:
                    marks.catch_up(clock)
                    marked = clock if clock.marks else None
            owner = state or self._store.unkeyed
            tick = Tick(self._store, owner, key, time, time, arrival, event, closed, {}, {"key": key}, marked)
            if route:
                tick.salt = f"\n{route}"
            parts.append((domain, tick))
        if tick.marked and not node.timed:
            tick.never_late = True
        node.enter(tick, event if event.time == tick.time else structs.replace(event, time=tick.time))

    def _enter_timers(self, parts: Parts, state: KeyState, rank: int, depth: int, moment: Micros) -> None:
        for domain in self._graph.domains:
            time, count = next_timer(domain, state)
            if count and domain.depth == depth and timer_rank(domain, state, time) == rank:
                clock, scope = domain.clock(state), {"key": state.key}
                tick = Tick(self._store, state, state.key, time, time, moment, None, False, {}, scope, clock)
                if clock.returns:
                    tick.salt = f"\n{clock.returns}"
                if rank // 2 < moment:
                    places = state.waiting.get(domain.index) if state.waiting else None
                    tick.overdue_until = min(moment - domain.behind(state), places[0][0] if places else NEVER) - 1
                parts.append((domain, tick))


def _run(parts: Parts) -> None:
    if len(parts) == 1:
        domain, tick = parts[0]
        for runner in domain.runners:
            runner.run(tick)
        return
    turns = [(runner.position, runner, tick) for domain, tick in parts for runner in domain.runners]
    for _, runner, tick in sorted(turns, key=itemgetter(0)):
        runner.run(tick)
