"""Applying events and timers, a tick at a time, in the order that the keys' clocks give."""

from heapq import heappop
from operator import itemgetter

from msgspec import structs

from tocsin.core.event import Event
from tocsin.core.note import Note
from tocsin.core.times import Micros, format_duration, format_time
from tocsin.engine.admission.dependencies import Admitted, DependencyNode
from tocsin.engine.graph import Graph
from tocsin.engine.state.format import NEVER, Clock, Latest, Waiting
from tocsin.engine.state.store import KeyState, Store, waiting_name
from tocsin.engine.tick import Tick
from tocsin.engine.time.domain import Domain
from tocsin.engine.time.schedule import Schedule, next_timer, timer_rank

# One event can reach several keys and domains, and one key's timers several domains: each is a part of one tick.
Parts = list[tuple[Domain, Tick]]


class Applier:
    def __init__(self, graph: Graph, store: Store, schedule: Schedule, max_waiting: int) -> None:
        self._graph, self._store, self._schedule, self._max_waiting = graph, store, schedule, max_waiting

    def apply_now(self, admitted: list[Admitted], arrival: Micros) -> None:
        """For an event that no clock can hold back."""
        parts: Parts = []
        for node, key, event in admitted:
            state = self._store.see(key, arrival) if node.domain.tracked else None
            self._enter(parts, node, key, state, event, arrival)
        _run(parts)
        for domain, tick in parts:
            if domain.timers:
                self._schedule.update(tick.state)

    def queue(self, admitted: list[Admitted], arrival: Micros) -> None:
        """Has an event wait for its clocks, unless it is late."""
        store = self._store
        number = store.serial = store.serial + 1
        for node, key, event in admitted:
            if (known := store.find(key)) and self._refuses(node, known, event, arrival):
                continue
            state, domain = store.see(key, arrival), node.domain
            clock = domain.clock(state)
            if clock.newest is None and node.spec.time:
                # Until its first event the key ran on the present moment, which says nothing of its own times.
                clock.applied, clock.closed = -NEVER, False
                for runner in domain.runners if known else ():
                    runner.rewind(store, state, event.time)
            domain.accept(state, event.time, arrival)
            place = (event.time, number, node.name)
            store.put_item(waiting_name(place), Waiting(key, arrival, event))
            store.queue(state, domain.index, place)
            self._schedule.update(state)
            if event.time + domain.behind(state) > arrival:
                node.note(arrival, "waiting", key, event, "until the key's clock reaches its time")

    def run_next(self) -> list[KeyState]:
        """Deals with the top of the schedule, and gives the keys that had a tick."""
        heap = self._schedule.heap
        rank, number, _ = heap[0]
        states = [state] if (state := self._schedule.pop()) else []
        if not states:
            return states
        parts: Parts = []
        if number:
            while heap and heap[0][:2] == (rank, number):
                if state := self._schedule.pop():
                    states.append(state)
            for state in states:
                self._enter_waiting(parts, state, rank, number)
        else:
            self._enter_timers(parts, states[0], rank)
        _run(parts)
        for state in states:
            self._store.touch(state)
            self._schedule.update(state)
        return states

    def _refuses(self, node: DependencyNode, state: KeyState, event: Event, arrival: Micros) -> bool:
        clock: Clock | None = state.cells[node.domain.index]
        if clock and clock.newest is not None and node.spec.time and event.time < clock.applied + clock.closed:
            reached = f"its time is {format_time(event.time)}, and its key has got to {format_time(clock.applied)}"
            node.drop(
                arrival, state.key, event, "late", f"{reached} (lateness {format_duration(node.domain.lateness)})"
            )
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
                waiting = self._store.pop_waiting(place)
                self._enter(parts, self._graph.dependencies[place[2]], state.key, state, waiting.event, waiting.arrival)
            if not places:
                del state.waiting[index]
        state.waiting = state.waiting or None

    def _enter(
        self, parts: Parts, node: DependencyNode, key: str, state: KeyState | None, event: Event, arrival: Micros
    ) -> None:
        """Puts a dependency's event into the tick. `state` is None if its domain keeps none."""
        domain = node.domain
        for other, tick in parts:
            if other is domain and tick.key == key:
                break
        else:
            time, closed = event.time, False
            if state:
                clock = domain.clock(state)
                if time > clock.applied:
                    clock.applied, clock.closed = time, False
                time, closed = clock.applied, clock.closed
            tick = Tick(self._store, state or self._store.unkeyed, key, time, arrival, event, closed, {}, {"key": key})
            parts.append((domain, tick))
        if event.time != tick.time:
            event = structs.replace(event, time=tick.time)
        tick.events[node.name] = [event]
        if node.latest:
            self._store.put(tick.state, node.latest, Latest(event.data))
        node.passed += 1
        if node.notes is not None:
            node.notes.append(Note(tick.time, node.id, "passed", key, event))

    def _enter_timers(self, parts: Parts, state: KeyState, rank: int) -> None:
        # A clock that an event made jump finds its timers overdue: they come with that event.
        arrival = max(rank // 2, state.seen)
        for domain in self._graph.domains:
            time, count = next_timer(domain, state)
            if count and timer_rank(domain, state, time) == rank:
                clock = domain.clock(state)
                clock.applied, clock.closed = time, True
                tick = Tick(self._store, state, state.key, time, arrival, None, False, {}, {"key": state.key})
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
