"""Runs a draft, and what it would replace, over the same events. Both start from nothing, and neither acts."""

import sys
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import msgspec

from tocsin.console.editor.messages import FileSupply, Supply
from tocsin.console.editor.work.drafts import Drafts
from tocsin.console.editor.work.supplies import FromBus, FromFile, subjects_read
from tocsin.console.editor.work.watchdog import peak_memory
from tocsin.console.protocol import Line
from tocsin.core.clock import wall_clock
from tocsin.core.errors import MissingReference, TocsinError
from tocsin.core.event import Firing
from tocsin.core.note import Note
from tocsin.core.times import SECOND, Micros, format_time
from tocsin.offline.comparison import Comparison
from tocsin.offline.deliveries import needs_no_script
from tocsin.offline.outcomes import Fired, Outcome
from tocsin.offline.replay import Replay

MOST_EVENTS = 1_000_000
MOST_SECONDS = 120
MOST_MEMORY = 1 << 30
_EXAMPLES = 3
_PROGRESS_SECONDS = 0.15
_LOOK_EVERY = 20

_encode = msgspec.json.Encoder().encode


@dataclass(slots=True)
class Row:
    """A firing of the draft, of what runs, or of both."""

    firing: Firing
    # gained, lost, changed or same.
    change: str = "same"
    # What it was, if it has changed.
    before: Firing | None = None
    # How many events had been read when it was made, and when the last of them arrived.
    events_read: int = 0
    arrival: Micros = 0


class Point(msgspec.Struct, gc=False):
    """An event that a dependency or rule gave to a key."""

    name: str
    id: str
    time: Micros
    data: bytes


class Trial:
    def __init__(self, drafts: Drafts, text: str) -> None:
        self.drafts, self.checked = drafts, drafts.checked(text)
        self.manifests = self.checked.sound()
        self.sensor = self.manifests.sensors[0]
        self._check_tables()
        self.replay = Replay(self.manifests, explain=True)
        self.before = replace(self.manifests, sensors=[drafts.running]) if drafts.running else None
        self.is_unchanged = bool(drafts.running and drafts.running.spec.model_dump() == self.sensor.spec.model_dump())
        self._old = Replay(self.before) if self.before and not self.is_unchanged else None
        self._comparison = Comparison(by_sensor=False)
        # Each one's ID, its arrival, and itself as JSON.
        self.events: list[tuple[str, Micros, bytes]] = []
        self.rows: list[Row] = []
        self.points: dict[str, list[Point]] = defaultdict(list)
        # By the ID of an item that `split` made, that of its event.
        self.wholes: dict[str, str] = {}
        # By node and reason.
        self.examples: dict[tuple[str, str], list[Note]] = defaultdict(list)
        self.remarks: list[str] = []
        self.seconds, self._arrival = 0.0, 0
        plan = self.sensor.spec.plan
        self._givers = {str(node.id): name for name, node in plan.named.items()}

    def _check_tables(self) -> None:
        stored = self.manifests.secrets_in(self.sensor.identity().namespace)
        for ref in self.sensor.spec.table_refs():
            try:
                stored.read(ref)
            except MissingReference:
                if self.drafts.brief.is_local:
                    raise
                raise TocsinError(
                    f"key {ref.key} of ConfigMap {ref.name} is not at hand: a trial reads only what the running Sensor "
                    "does, and only if you may. To try another table, write its rows under table"
                ) from None

    def run(self, supply: Supply, given: Line) -> Iterator[Line]:
        """Gives lines of progress. A stretch of the bus is `since` to `until`, or the last `seconds`."""
        both = replace(self.manifests, sensors=[*self.manifests.sensors, *(self.before.sensors if self.before else ())])
        end = None
        if isinstance(supply, FileSupply):
            events: FromBus | FromFile = FromFile(supply, both)
        else:
            end = min(wall_clock(), given.get("until") or sys.maxsize)
            since = given.get("since") or end - given.get("seconds", 0) * SECOND
            events = FromBus(supply, subjects_read(both), since=max(since, 1), until=end)
        # What the Sensor once published is among the events, and the trial publishes it again.
        remade = {
            (sensor.metadata.name, name)
            for sensor in both.sensors
            for trigger in filter(needs_no_script, sensor.spec.triggers)
            for name in trigger.publishes
        }
        began = told = time.monotonic()
        for event, arrival in events:
            if remade and (event.source, event.subject) in remade:
                continue
            self._arrival = arrival
            self.events.append((event.id, arrival, _encode(event)))
            self._take(self._old.feed(event, arrival) if self._old else (), self.replay.feed(event, arrival))
            if len(self.events) % _LOOK_EVERY == 0 and (now := time.monotonic()) > told + _PROGRESS_SECONDS:
                told = now
                yield {"progress": events.share, "events": len(self.events), "firings": len(self.rows)}
                if bound := _bound_reached(now - began):
                    break
            if len(self.events) == MOST_EVENTS:
                bound = f"{MOST_EVENTS:,} events"
                break
        else:
            bound = ""
        if bound:
            end = None
            self.remarks.append(
                f"a trial is limited to {bound}, so this one ends early, at {format_time(self._arrival)[:19]}Z"
            )
        elif self.events and given.get("runOn"):
            end = (end or self._arrival) + given["runOn"] * SECOND
        self._take(self._old.finish(end) if self._old else (), self.replay.finish(end))
        self._compare()
        self.remarks += events.remarks()
        self.seconds = time.monotonic() - began

    def _take(self, old: Iterable[Outcome], new: Iterable[Outcome]) -> None:
        fired = []
        for outcome in new:
            if isinstance(outcome, Fired):
                fired.append(outcome)
                self.rows.append(Row(outcome.firing, "same", None, len(self.events), self._arrival))
            elif outcome.note.reason or outcome.note.node in self._givers:
                self._note(outcome.note)
        if self._old:
            self._comparison.add(old, fired)

    def _note(self, note: Note) -> None:
        if note.reason:
            if len(examples := self.examples[note.node, note.reason]) < _EXAMPLES:
                examples.append(note)
        elif (name := self._givers.get(note.node)) and (event := note.event):
            if note.outcome == "passed":
                self.points[note.key].append(Point(name, event.id, event.time, _encode(event.data)))
            elif note.outcome == "emitted" and note.node.startswith("dependency/"):
                self.wholes[event.id] = note.causes[0]

    def _compare(self) -> None:
        rows = {id(row.firing): row for row in self.rows}
        for old, new in self._comparison.pairs():
            if new:
                row = rows[id(new.firing)]
                row.change, row.before = ("changed", old.firing) if old else ("gained", None)
            elif old:
                self.rows.append(Row(old.firing, "lost"))
        for row in () if self.before else self.rows:
            row.change = "gained"
        self.rows.sort(key=lambda row: row.firing.time)


def _bound_reached(seconds: float) -> str:
    if seconds > MOST_SECONDS:
        return f"{MOST_SECONDS} s"
    return f"{MOST_MEMORY >> 30} GiB of memory" if peak_memory() > MOST_MEMORY else ""
