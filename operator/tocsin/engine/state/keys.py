"""The coming and going of keys: those watched before their first event, keyTTL and maxKeys."""

from tocsin.core.event import Event
from tocsin.core.times import Micros
from tocsin.engine.graph import Graph
from tocsin.engine.rules.step_nodes import StatefulNode
from tocsin.engine.rules.steps.alert import SilenceAlertStep
from tocsin.engine.state.format import NEVER, Layout
from tocsin.engine.state.store import KeyState, Store
from tocsin.engine.time.schedule import Schedule


class Keys:
    def __init__(self, graph: Graph, store: Store, schedule: Schedule, limit: int) -> None:
        self._graph, self._store, self._schedule, self._limit = graph, store, schedule, limit
        self.evicted = 0

    def __len__(self) -> int:
        return len(self._store.recent) + len(self._store.overdue)

    def due(self) -> Micros:
        """When the next key's keyTTL is past. Like any timer, it comes after the events of its instant."""
        for state in self._store.recent.values():
            return state.seen + self._graph.plan.key_ttl + 1
        return NEVER

    def retire_oldest(self) -> None:
        key, state = self._store.recent.popitem(last=False)
        self._store.overdue[key] = state
        self.release(state)

    def release(self, state: KeyState) -> None:
        """Forgets the key if it is past keyTTL and nothing keeps it."""
        store = self._store
        if state.key not in store.overdue or state.timers or state.waiting:
            return
        if any(state.key in keys for keys in store.open.values()):
            return
        # What a lookup reads outlives keyTTL.
        if rows := [slot for slot in self._graph.row_slots.values() if state.cells[slot.index]]:
            store.forget_all_but(state, rows)
        else:
            self._forget(state)

    def enforce_limit(self, now: Micros) -> None:
        store = self._store
        while len(store.recent) + len(store.overdue) > self._limit:
            self.evicted += 1
            self._forget(next(iter((store.overdue or store.recent).values())), now)

    def watch_unseen(self, before: Layout, now: Micros) -> Layout:
        """Starts to watch the keys that were not watched `before`, and gives the layout as it now is."""
        layout = Layout({slot.id: slot.node for slot in self._graph.slots})
        for node in self._graph.stateful_steps():
            if not isinstance(step := node.step, SilenceAlertStep):
                continue
            keys = sorted(set(filter(self._graph.partition.owns, step.unseen_keys(node.plan.keyed))))
            known = set(before.watched.get(node.slot.id, ()))
            for key in keys:
                if key not in known:
                    self._watch(node, step, key, now)
            for key in known.difference(keys):
                self._unwatch(node, step, key)
            if keys:
                layout.watched[node.slot.id] = keys
        return layout

    def _watch(self, node: StatefulNode, step: SilenceAlertStep, key: str, now: Micros) -> None:
        state = self._store.find(key)
        if state is None or not state.order:
            state = self._store.see(key, now)
        if state.cells[node.slot.index] is None:
            start = now - self._graph.domain_of(node.plan).behind(state)
            origin = node.plan.origins[0]
            node.keep(self._store, state, step.watch(Event("", *origin.subject, "", start, {})))
            self._schedule.update(state)

    def _unwatch(self, node: StatefulNode, step: SilenceAlertStep, key: str) -> None:
        """A key that is no longer expected, and never came, would otherwise be silent for ever."""
        state = self._store.find(key)
        if state and (watched := state.cells[node.slot.index]) is not None and step.is_unseen(watched):
            node.keep(self._store, state, None)
            self._schedule.update(state)

    def _forget(self, state: KeyState, now: Micros = 0) -> None:
        self._schedule.remove(state)
        for name, waiting in self._store.forget(state):
            node = self._graph.entrances[name]
            node.drop(now, state.key, waiting.event, "key_evicted", "maxKeys made room while it waited for its clock")
