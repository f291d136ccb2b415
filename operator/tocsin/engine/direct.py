"""Events that go straight from their dependency to triggers, taken a run at a time.

Where no rule reads a dependency and no conditions hold its events, a tick has no state to look at or to change. Each
event that the dependency takes fires each of its triggers once, and is counted and noted just as by `Engine.feed`.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, repeat

from msgspec import structs

from tocsin.core.columns import leading
from tocsin.core.event import Event, Firing
from tocsin.core.note import Note
from tocsin.core.times import Micros
from tocsin.engine.admission.dependencies import DependencyNode, SourceNode
from tocsin.engine.graph import Graph
from tocsin.engine.inert.lanes import Decode
from tocsin.engine.inert.unwritten import stand_in
from tocsin.engine.rules.nodes import TriggerNode
from tocsin.engine.tick import first_ids

# Writing a longer history all at once, for a viewer, would hold up the Sensor.
_MOST_UNWRITTEN = 20_000


class DirectRoute:
    def __init__(self, source: SourceNode, triggers: list[TriggerNode]) -> None:
        self._source, self._dependency, self._triggers = source, source.dependencies[0], triggers

    def keys_of_taken(self, events: Sequence[Event], in_time: Iterator[bool]) -> list[str]:
        """Up to the first event that the dependency would not take. Changes nothing."""
        keys = self._dependency.keys_of(events, in_time)
        return keys[: leading(self._dependency.takes_each(events, keys, in_time))]

    def fire(self, events: Sequence[Event], keys: list[str], messages: list[bytes], decode: Decode) -> Iterator[Firing]:
        """The events are new, and timed by their arrivals."""
        source, name, count = self._source, self._dependency.name, len(events)
        for node in (source, self._dependency, *self._triggers):
            node.received += count
            node.passed += count
        times = [event.time for event in events]
        ids = [first_ids(trigger.owner, keys, events) for trigger in self._triggers]
        if (notes := source.notes) is not None:
            write = partial(self._notes, times, keys, messages, ids, decode)
            is_long = (notes.maxlen or 0) > _MOST_UNWRITTEN
            notes.extend(write() if is_long else repeat(stand_in(times[0], source.id, write), count * (2 + len(ids))))
        by_trigger = [
            map(Firing, its_ids, repeat(trigger.trigger_name), keys, times, [{name: event} for event in events])
            for trigger, its_ids in zip(self._triggers, ids, strict=True)
        ]
        return chain.from_iterable(zip(*by_trigger, strict=True))

    def _notes(
        self, times: list[Micros], keys: list[str], messages: list[bytes], ids: list[list[str]], decode: Decode
    ) -> list[Note]:
        notes = []
        for time, key, message, *firing_ids in zip(times, keys, messages, *ids, strict=True):
            notes.append(Note(time, self._source.id, "passed", "", event := decode(message, time)))
            notes.append(Note(time, self._dependency.id, "passed", key, structs.replace(event, time=time)))
            for trigger, firing_id in zip(self._triggers, firing_ids, strict=True):
                notes.append(Note(time, trigger.id, "fired", key, None, "", "", (event.id,), firing_id))
        return notes


def direct_routes(graph: Graph) -> dict[SourceNode, DirectRoute]:
    routes = {}
    for source in graph.sources.values():
        has_one_taker = len(source.dependencies) == 1 and not source.splitters
        if source.immediate and has_one_taker and (triggers := _fired_at_once(source.dependencies[0])):
            routes[source] = DirectRoute(source, triggers)
    return routes


def _fired_at_once(dependency: DependencyNode) -> list[TriggerNode]:
    """The triggers that read the dependency, if its events do nothing but fire each of them."""
    domain = dependency.domain
    if domain.tracked or dependency.has_scripts or not dependency.can_be_sifted:
        return []
    triggers = [runner for runner in domain.runners if isinstance(runner, TriggerNode)]
    if len(triggers) < len(domain.runners) or not all(dependency.spec.key or each.fires_unkeyed for each in triggers):
        return []
    return [trigger for trigger in triggers if dependency.name in trigger.matcher.conditions.names]
