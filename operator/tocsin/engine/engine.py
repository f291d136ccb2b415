"""The engine: events and the time go in, firings and changes of state come out. No I/O, and no clock.

    feed ▸ admission/ (dedupe, transform, filters, key, time) ▸ time/ (wait for the key's clock)
         ▸ rules/ (each rule's join and steps, then the triggers' conditions)

Scripts run elsewhere. Whoever calls `feed` has their answers ready, or suspends the engine until one is there.

The ticks that happen, and their order, follow from the events and their arrivals alone. So firings and their IDs do
not depend on batching, on budgets, on extra calls to `advance`, or on a restore between any two calls.
"""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice

from tocsin.core.columns import leading
from tocsin.core.event import Event, Firing, Json
from tocsin.core.identity import Identity
from tocsin.core.note import Note
from tocsin.core.spec import ConfigMapRef
from tocsin.core.times import Micros
from tocsin.core.wildcards import has_wildcard
from tocsin.engine.admission.dedupe import Dedupe
from tocsin.engine.admission.dependencies import Admitted, DependencyNode, SourceNode
from tocsin.engine.admission.partitions import UNDIVIDED, Split
from tocsin.engine.admission.wildcards import Wildcards
from tocsin.engine.direct import direct_routes
from tocsin.engine.graph import Graph
from tocsin.engine.inert import unwritten
from tocsin.engine.inert.lanes import Decode, lanes_of
from tocsin.engine.inert.sifting import Sifted, new_and_alike, sift
from tocsin.engine.rules.step_nodes import StatelessNode
from tocsin.engine.rules.tables import Table, read_table
from tocsin.engine.spec.logic import Logic
from tocsin.engine.state import inspection
from tocsin.engine.state.format import LAYOUT, NEVER, Layout
from tocsin.engine.state.keys import Keys
from tocsin.engine.state.restore import Restorer
from tocsin.engine.state.store import Store
from tocsin.engine.tick import NodeCounts
from tocsin.engine.time.applying import Applier
from tocsin.engine.time.schedule import Schedule

__all__ = ["NEVER", "Engine", "NodeCounts"]

_BUDGET = 1000
_DUPLICATE = "an event with this ID came within the dedupe window"


class Engine:
    """`logic` must have no faults. A lookup whose table is not in `tables` finds no rows."""

    def __init__(
        self,
        logic: Logic,
        identity: Identity,
        *,
        started: Micros,
        tables: Mapping[ConfigMapRef, str],
        split: Split = UNDIVIDED,
        durable: bool = True,
        history: int = 0,
        dedupe: type[Dedupe] = Dedupe,
    ) -> None:
        self._logic, self._durable = logic, durable
        self.now = started
        # No call to `advance` with an earlier time has anything to do. It may be too early, never too late.
        self.next_due = NEVER
        self.firings: list[Firing] = []
        self.notes: deque[Note] = deque(maxlen=history)
        # What started afresh at a restore.
        self.notices: list[str] = []
        # How much state that cost.
        self.discarded: list[str] = []
        self._dedupe = dedupe(logic.limits.dedupe_window, logic.limits.dedupe_ids)
        self._graph = Graph(logic.plan, identity, split, self._dedupe, self.firings, self.notes)
        self._sources = self._graph.sources
        self._routes = direct_routes(self._graph)
        # Whether `feed_direct` can take any event.
        self.has_direct_routes = bool(self._routes)
        self._deepest = max(domain.depth for domain in self._graph.domains)
        self.subjects = set(self._sources)
        self.plan, self.partition = logic.plan, self._graph.partition
        # For some of the subjects: the only shards that can hold an event of this partition's.
        self.shards = self.partition.narrowed(each.spec for each in logic.plan.dependencies)
        self._wildcards = Wildcards(self._sources, self._dedupe) if any(map(has_wildcard, self._sources)) else None
        self.has_scripts = any(node.has_scripts for node in self._graph.dependencies.values())
        filtered = [paths for node in self._graph.dependencies.values() if (paths := node.filtered_paths) is not None]
        # The parts of an event's data that `filters_out` needs. None if it is never true.
        self.filtered_paths = {path for paths in filtered for path in paths} if filtered else None
        for ref, text in tables.items():
            self.set_table(ref, text)
        self._clear_state()
        self._begin(Layout())

    def feed(self, event: Event, arrival: Micros, message: bytes = b"") -> None:
        """Takes one event. What is due before it is done first, without a budget; what it makes due may be left.

        Given the `message` that it was decoded from, the notes on a repeat or a filtered event keep that instead.
        """
        if arrival > self.now:
            self.now = arrival
        while self.next_due <= self.now:
            self.advance(self.now)
        wildcards = self._wildcards
        source = wildcards.source_of(event) if wildcards else self._sources.get((event.source, event.subject))
        if source is None:
            return
        source.received += 1
        if not self._dedupe.is_new(source.seen, event.unique_id if event.sender else event.id, self.now):
            source.drop(arrival, "", None if message else event, "duplicate", _DUPLICATE, message)
            return
        if admitted := source.offer(event, arrival, message):
            self._take(source, admitted, arrival)
        if source.splitters:
            for admitted in filter(None, source.split(event, arrival)):
                while self.next_due <= self.now:
                    self.advance(self.now)
                self._take(source, admitted, arrival)

    def sift(
        self, events: Sequence[Event], arrivals: list[Micros], messages: list[bytes], in_time: Iterator[bool]
    ) -> Sifted | None:
        """Finds the inert events among the first of these, whose arrivals are in order. Changes nothing.

        An event needs only the `inert_paths` of its data, and no time. Work stops when `in_time` ends.
        """
        source = self._source_of(events[0]) if events else None
        lane = self._lanes.get(source) if source else None
        return sift(lane, events, arrivals, messages, in_time) if lane else None

    def feed_inert(self, sifted: Sifted, start: int, decode: Decode) -> int:
        """Does what `feed` would for the run that begins there, and says how long that was. Needs a plain Dedupe."""
        arrivals, seen = sifted.arrivals, self._dedupe.of(sifted.subject)
        end = bisect_left(arrivals, self.next_due, start, sifted.end_of_run(start))
        if not seen.ids.isdisjoint(ids := sifted.ids[start:end]):
            end = start + leading([each not in seen.ids for each in ids])
        if end == start or arrivals[start] < self.now:
            return 0
        arrivals, findings = arrivals[start:end], [each[start:end] for each in sifted.findings]
        if count := sifted.lane.take(findings, arrivals, sifted.messages[start:end], decode):
            self.now = arrivals[count - 1]
            self._dedupe.add_all(seen, ids[:count], arrivals[:count])
        return count

    def feed_direct(
        self, events: Sequence[Event], messages: list[bytes], room: int, in_time: Iterator[bool], decode: Decode
    ) -> int:
        """Does what `feed` would for the first of these that only fire triggers, and says how many those were.

        They are in order, and timed by their arrivals. It makes no more firings than `room`, and needs a plain Dedupe.
        """
        source = self._source_of(events[0]) if events and events[0].time >= self.now else None
        if not (source and (route := self._routes.get(source))):
            return 0
        arrivals, seen = [event.time for event in events], self._dedupe.of((events[0].source, events[0].subject))
        events = events[: min(bisect_left(arrivals, self.next_due), room // len(self._graph.triggers))]
        ids = new_and_alike(events, seen.ids)
        if count := len(keys := route.keys_of_taken(events[: len(ids)], in_time)):
            self.now = arrivals[count - 1]
            self._dedupe.add_all(seen, ids[:count], arrivals[:count])
            self.firings += route.fire(events[:count], keys, messages[:count], decode)
        return count

    def write_notes(self) -> None:
        """Call before reading `notes`, if `feed_inert` or `feed_direct` is used."""
        unwritten.write_out(self.notes)

    def filters_out(self, event: Event) -> bool:
        """Whether `filtered_paths` show that no dependency takes it. If so, `feed` needs only those and the message."""
        source = self._source_of(event)
        if source is None or source.splitters:
            return False
        return all(node.rejects(event) for node in source.dependencies)

    def _source_of(self, event: Event) -> SourceNode | None:
        wildcards = self._wildcards
        return wildcards.source_of(event) if wildcards else self._sources.get((event.source, event.subject))

    def remember(self, event: Event, arrival: Micros) -> None:
        """Takes note of an event from before the start, so that a repeat of it is known for one."""
        if source := self._source_of(event):
            self._dedupe.is_new(source.seen, event.unique_id, arrival)

    def takers_of(self, event: Event) -> tuple[list[DependencyNode], set[str]]:
        """The dependencies that `feed` gives events of this name and type to, and the IDs that it now refuses."""
        source = self._source_of(event)
        return ([], set()) if source is None else (source.dependencies + source.splitters, source.seen.ids)

    def _take(self, source: SourceNode, admitted: list[Admitted], arrival: Micros) -> None:
        keys_before = len(self._store.recent)
        if source.immediate:
            self._applier.apply_now(admitted, arrival)
        else:
            self._applier.queue(admitted, arrival)
        if len(self._store.recent) != keys_before:
            self._keys.enforce_limit(arrival)
            if not keys_before:
                self._plan()
        if self._schedule.heap and (due := self._schedule.due()) < self.next_due:
            self.next_due = due
        if self.next_due <= self.now:
            self.advance(self.now)

    def advance(self, now: Micros, budget: int = _BUDGET) -> bool:
        """Moves the present, applying what is due. False if the budget ran out: call it again."""
        self.now = max(self.now, now)
        self._dedupe.expire(self.now)
        return self._work(2 * self.now, budget)

    def finish(self, until: Micros | None) -> Iterator[None]:
        """Runs on until no event waits, and to `until` plus lateness if that is later. Timers due just then fire."""
        # Re-keyed events wait once more, and the timers that made them must not run on meanwhile.
        for depth in range(self._deepest + 1):
            if depth:
                self._schedule.run_timers_from(depth)
            ends = [self.now, self.now if until is None else until + (depth + 1) * self._graph.plan.lateness]
            for state in self._store.all_keys():
                for index, places in (state.waiting or {}).items():
                    ends.append(max(places)[0] + self._graph.domains[index].behind(state))
            self.now = max(ends)
            while not self._work(2 * self.now + 1, _BUDGET):
                yield
            yield

    def take_firings(self) -> list[Firing]:
        firings = self.firings.copy()
        self.firings.clear()
        return firings

    def take_changes(self) -> dict[str, object]:
        """The entries changed since the last call; None deletes one. The values are live: encode them at once."""
        changes = self._store.take_changes()
        self._dedupe.add_changes(changes)
        return changes

    def entries(self) -> Iterator[tuple[str, object]]:
        """Every entry, each as it is when it is given. Those made or deleted meanwhile may be left out."""
        if self._durable and self._layout.slots:
            yield LAYOUT, self._layout
        yield from self._dedupe.entries()
        yield from self._store.entries()

    def restore(self, entries: dict[str, bytes], now: Micros) -> Iterator[None]:
        """On a new engine only. Raises StoreRefused for an entry that it cannot read.

        Its entries are taken out of the dict as they are read, so that the state is never in memory twice.
        """
        self.now = max(self.now, now)
        self._clear_state()
        restorer = Restorer(self._graph, self._store, self._schedule, self._dedupe)
        yield from restorer.run(entries)
        self.notices, self.discarded = restorer.notices(), restorer.discarded()
        self._begin(restorer.layout)

    def set_table(self, ref: ConfigMapRef, text: str) -> None:
        """Raises TocsinError, keeping the old table, if the text cannot be read."""
        steps = (node for rule in self._graph.rules.values() for node in rule.steps if isinstance(node, StatelessNode))
        if lookups := [node for node in steps if (spec := node.plan.spec.lookup) and spec.config_map == ref]:
            table = Table(read_table(ref, text))
            for node in lookups:
                node.table = table

    def counts(self) -> dict[str, NodeCounts]:
        """By the ID of the node, since this engine was made."""
        return {node.id: node.counts() for node in self._graph.nodes()}

    def last_drops(self) -> list[Note]:
        """The newest of each reason at each node, if history is kept."""
        drops = ((note, node.id, reason) for node in self._graph.nodes() for reason, note in node.last_drops.items())
        return [unwritten.last_drop(*each) for each in drops]

    def take_lateness_needed(self) -> dict[str, Micros]:
        """For each node, the lateness that would have kept what it has dropped as late since the last call."""
        needed = {node.id: node.lateness_needed for node in self._graph.nodes() if node.lateness_needed}
        for node in self._graph.nodes():
            node.lateness_needed = 0
        return needed

    @property
    def key_count(self) -> int:
        return len(self._keys)

    @property
    def timer_count(self) -> int:
        return self._schedule.timers

    @property
    def evicted(self) -> int:
        """How many keys maxKeys has forgotten."""
        return self._keys.evicted

    def keys(self, prefix: str, limit: int) -> list[str]:
        """Those seen last come first."""
        keys = chain(reversed(self._store.recent), reversed(self._store.overdue))
        return list(islice((key for key in keys if key.startswith(prefix)), limit))

    def inspect(self, key: str) -> Json:
        """The key "" has the unkeyed state. None for a key that is not known."""
        return inspection.inspect_key(self._graph, self._store, key, self.now)

    def open_alerts(self, limit: int) -> list[Json]:
        return list(islice(inspection.open_alerts(self._graph, self._store), limit))

    def _clear_state(self) -> None:
        graph = self._graph
        self._store = Store(len(graph.domains), graph.slots, durable=self._durable)
        self._schedule = Schedule(self._store, graph.domains)
        self._applier = Applier(graph, self._store, self._schedule, self._logic.limits.waiting_events)
        self._keys = Keys(graph, self._store, self._schedule, self._logic.max_keys)
        self._lanes = lanes_of(graph, self._store, self._logic.max_keys)
        # The parts of an event's data that `sift` needs. None if no event can be inert.
        self.inert_paths = {path for lane in self._lanes.values() for path in lane.paths} if self._lanes else None

    def _begin(self, stored: Layout) -> None:
        self._layout = self._keys.watch_unseen(stored, self.now)
        if self._durable and self._layout.slots and self._layout != stored:
            self._store.changes[LAYOUT] = self._layout
        self._keys.enforce_limit(self.now)
        self._plan()

    def _work(self, last_rank: int, budget: int) -> bool:
        heap, keys = self._schedule.heap, self._keys
        for _ in range(max(budget, 1)):
            # In order of time, since one key's tick can reach another that is due to be forgotten.
            retirement = keys.due()
            if heap and heap[0][0] <= last_rank and heap[0][0] < 2 * retirement:
                for state in self._applier.run_next():
                    keys.release(state)
                if self._deepest:
                    keys.enforce_limit(self.now)
            elif retirement <= self.now:
                keys.retire_oldest()
            else:
                self._plan()
                return True
        self._plan()
        return False

    def _plan(self) -> None:
        self.next_due = min(self._schedule.due(), self._keys.due())
