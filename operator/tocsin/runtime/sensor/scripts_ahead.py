"""Running a Sensor's transforms and script filters ahead of its engine, in batches, while the leader carries on.

The engine then finds each answer waiting. This only foresees what it will ask: for an answer that is not there, it is
suspended until a worker has given it. So a wrong guess costs time, and never changes a result.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Container, Sequence

from tocsin.bus import wire
from tocsin.bus.interface import Message
from tocsin.core.errors import EventRejected
from tocsin.core.event import Event, Json
from tocsin.core.waiting import Spawn
from tocsin.engine.admission.dependencies import DependencyNode
from tocsin.engine.engine import Engine
from tocsin.languages.scripts.script import Script
from tocsin.languages.scripts.suspension import suspendable

_MOST_MESSAGES = 512
_MOST_BYTES = 256 << 10
# After this long with one script, the events that have their answers go on without the rest.
_SCRIPT_SECONDS = 0.05
# And after this long with the filters before a script, which run on the loop.
_FILTER_SECONDS = 0.01

# An event, or a script's input, with the place of its message in the batch.
Placed = tuple[int, Json]


class ScriptsAhead:
    def __init__(self, engine: Engine, subjects: Container[str], on_ready: Callable[[], None]) -> None:
        self._engine, self._subjects, self._on_ready = engine, subjects, on_ready
        # How many of the next messages have their answers.
        self._ready = 0
        self._fetching = False
        self._reach = _MOST_MESSAGES
        self._holding: list[Script] = []

    def apply_ready(self, batch: list[Message], apply: Callable[[list[Message]], int], spawn: Spawn) -> int | None:
        """How many messages `apply` dealt with, of those that have their answers. None while they are fetched."""
        if self._ready:
            done = apply(batch[: self._ready])
            self._ready -= done
            return done
        if not self._fetching:
            self._fetching = True
            spawn(self._fetch(batch[: self._reach]))
        return None

    async def _fetch(self, batch: Sequence[Message]) -> None:
        while self._holding:
            self._holding.pop().forget()
        count, events_of = self._sort(batch)
        for node, events in events_of.items():
            if node.transform:
                inputs = [(place, event.data) for place, event in events if place < count]
                count = await self._answer(node.transform.script, inputs, count)
            if node.script_filter:
                await asyncio.sleep(0)
                count, inputs = await suspendable(_filter_inputs, node, events, count)
                count = await self._answer(node.script_filter.script, inputs, count)
        # Answers beyond `count` are thrown away, so a slow script is not asked for many more than it gave.
        self._reach = min(2 * (self._reach if count == len(batch) else count), _MOST_MESSAGES)
        self._ready, self._fetching = count, False
        self._on_ready()

    def _sort(self, batch: Sequence[Message]) -> tuple[int, dict[DependencyNode, list[tuple[int, Event]]]]:
        """How many messages were looked at, and their events by the dependency whose scripts they will meet."""
        events_of: defaultdict[DependencyNode, list[tuple[int, Event]]] = defaultdict(list)
        # The IDs met so far, by the subjects that are this Sensor's.
        met = {subject: set[str]() for subject in {message.subject for message in batch} if subject in self._subjects}
        size, names, takers, seen = 0, tuple[str, ...](), list[DependencyNode](), set[str]()
        for place, message in enumerate(batch):
            if size > _MOST_BYTES:
                return place, events_of
            if (ids := met.get(message.subject)) is None:
                continue
            size += len(message.data)
            try:
                event = message.event = message.event or wire.decode(message.data, message.arrival)
            except EventRejected:
                continue
            if names != (names := (event.source, event.subject, event.type)):
                takers, seen = self._engine.takers_of(event)
            if (event_id := event.unique_id if event.sender else event.id) not in ids and event_id not in seen:
                ids.add(event_id)
                for node in takers:
                    events_of[node].append((place, event))
        return len(batch), events_of

    async def _answer(self, script: Script, inputs: Sequence[Placed], count: int) -> int:
        """How many of the first `count` messages then have all their answers: at least one."""
        self._holding.append(script)
        clock = asyncio.get_running_loop().time
        data, done, deadline = [each for _, each in inputs], 0, clock() + _SCRIPT_SECONDS
        while done < len(data):
            if inputs[done][0] > inputs[0][0] and clock() > deadline:
                return inputs[done][0]
            done += await script.fetch_ahead(data[done:])
        return count


def _filter_inputs(node: DependencyNode, events: Sequence[tuple[int, Event]], count: int) -> tuple[int, list[Placed]]:
    if node.gives_script_all:
        return count, [(place, event.data) for place, event in events if place < count]
    clock = asyncio.get_running_loop().time
    inputs: list[Placed] = []
    deadline = clock() + _FILTER_SECONDS
    for place, event in events:
        if place >= count or (place and clock() > deadline):
            return min(place, count), inputs
        for data in node.script_filter_inputs(event):
            inputs.append((place, data))
    return count, inputs
