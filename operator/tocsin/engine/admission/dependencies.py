"""Where events come in: a node for each source and event name, and one for each dependency."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import compress, zip_longest

from msgspec import structs

from tocsin.core.columns import leading, until_failure
from tocsin.core.errors import EvaluationError, describe
from tocsin.core.event import Event, Json
from tocsin.core.note import Note
from tocsin.core.times import MINUTE, SECOND, Micros, format_duration, parse_time
from tocsin.engine.admission.dedupe import SeenIds
from tocsin.engine.admission.filters import ScriptFilter, compile_filters
from tocsin.engine.admission.partitions import Partition
from tocsin.engine.admission.rejection import SCREENED_OUT, Rejection, quote
from tocsin.engine.admission.transform import Transformer
from tocsin.engine.plan import NodeId, dependency_id
from tocsin.engine.rules.formulas import Formula, usable_number
from tocsin.engine.spec.model import KEY_NAMES, TIME_NAMES, Dependency
from tocsin.engine.state.format import Latest
from tocsin.engine.state.store import Slot
from tocsin.engine.tick import Node, Tick
from tocsin.engine.time.domain import Domain
from tocsin.engine.time.spelled_times import read_time

_MOST_AHEAD = 5 * MINUTE
# Far enough from the year 1 that the start of any window can be written. Go's zero time is not a time.
_EARLIEST = parse_time("1000-01-01T00:00:00Z")


class DependencyNode(Node):
    # Set once the whole graph is known.
    domain: Domain

    def __init__(
        self, spec: Dependency, partition: Partition, notes: deque[Note], most_items: int = sys.maxsize
    ) -> None:
        super().__init__(dependency_id(spec), notes)
        self.spec = spec
        self.name, self.timed = spec.name, bool(spec.time)
        # Where its newest event is kept, for the rules that read `latest` or look it up.
        self.newest: list[Slot] = []
        self._most_items = most_items
        self._partition = partition if partition.split.count > 1 else None
        self.transform = spec.transform.compile() if spec.transform else None
        self._split = Formula(spec.split, KEY_NAMES) if spec.split else None
        filters, operator = spec.filters, spec.filters_logical_operator
        self.script_filter = ScriptFilter(filters, operator) if filters and filters.script else None
        self._filter = compile_filters(filters, operator, self.script_filter.script if self.script_filter else None)
        paths = filters.paths_read() if filters and self._filter and not (self.transform or self._split) else {()}
        # None unless a part of an event's data is enough to reject it.
        self.filtered_paths = None if () in paths else paths
        self._key = Formula(spec.key, KEY_NAMES) if spec.key else None
        self._time = Formula(spec.time, TIME_NAMES) if spec.time else None
        reads_time = bool(filters and filters.time) or bool(self._key and self._key.reads_time)
        # Whether its filters and its key may be tried on an event that lacks its own time.
        self.can_be_sifted = not reads_time
        self.has_scripts, self.has_filters = bool(self.transform or self.script_filter), self._filter is not None
        self._screen = filters.compile_screen(operator) if filters else None
        # Its filters, with a script's answer left for `admit`.
        self._filter_ahead = self._filter
        if self.script_filter:
            self._filter_ahead = compile_filters(filters, operator, self.script_filter.script.peek)

    def items(self, event: Event, arrival: Micros) -> list[Event]:
        """What to `admit` of an event: itself, or with `split` an event for each item of its transformed data."""
        if self._split is None:
            return [event]
        failure = "transform_error"
        try:
            if self.transform:
                event = self._transformed(self.transform, event, arrival)
            failure = "unusable"
            items = self._split.value(event, {})
            if not isinstance(items, list):
                raise EvaluationError(f"split: {self._split.text} is {quote(items)}, not a list")
        except Exception as error:
            self.drop(arrival, "", event, failure if isinstance(error, EvaluationError) else "error", describe(error))
        else:
            if 0 < len(items) <= self._most_items:
                return [structs.replace(event, id=f"{event.id}/{index}", data=item) for index, item in enumerate(items)]
            if items:
                problem = f"its list has {len(items)} items, and limits.splitItems is {self._most_items}"
                self.drop(arrival, "", event, "split_full", problem)
            else:
                self.drop(arrival, "", event, "split_empty", f"{self._split.text} is an empty list")
        self.received += 1
        return []

    def rejects(self, event: Event) -> bool:
        """Whether `admit` is sure to drop an event of whose data only `filtered_paths` are given. Counts nothing."""
        if self.filtered_paths is None or self._filter is None:
            return False
        try:
            rejection = self._filter(event)
        except Exception:  # `admit` meets it again, and drops the event.
            return False
        return rejection is not None and rejection.is_certain

    def as_transformed(self, events: Sequence[Event]) -> Sequence[Event]:
        """What its filters will be given. This and the next three count nothing, and may leave out some at the end.

        They run no script, and go only as far as the answers that were fetched ahead.
        """
        if self.has_scripts:
            # Answers are found by the identity of the data, which only objects are sure to have to themselves.
            events = events[: leading([type(event.data) is dict for event in events])]
        if not self.transform:
            return events
        results = self.transform.peek_each([event.data for event in events])
        return [structs.replace(event, data=data) for event, data in zip(events, results, strict=False)]

    def rejections(self, events: Sequence[Event], in_time: Iterator[bool]) -> list[Rejection | None]:
        assert self._filter_ahead
        if not self._screen:
            return until_failure(map(self._filter_ahead, compress(events, in_time)))
        places = self._screen([event.data for event in events])
        checked = until_failure(map(self._filter_ahead, compress(map(events.__getitem__, places), in_time)))
        found: list[Rejection | None] = [SCREENED_OUT] * [*places, len(events)][len(checked)]
        for place, rejection in zip(places, checked, strict=False):
            found[place] = rejection
        return found

    def why_screened_out(self, event: Event) -> Rejection | None:
        assert self._filter
        return self._filter(event)

    def keys_of(self, events: Sequence[Event], in_time: Iterator[bool]) -> list[str]:
        return self._key.keys(events, in_time) if self._key else [""] * len(events)

    def takes_each(self, events: Sequence[Event], keys: list[str], in_time: Iterator[bool]) -> list[bool]:
        owned = list(map(self._partition.owns, keys)) if self._partition else [True] * len(keys)
        if not self._filter:
            return owned
        rejections = self.rejections(events, in_time)
        return [is_owned and rejection is None for is_owned, rejection in zip(owned, rejections, strict=False)]

    def admit(self, event: Event, arrival: Micros, message: bytes = b"") -> "Admitted | None":
        """Transforms, filters, keys and times an event. None if it goes no further here."""
        self.received += 1
        key, time, failure = "", arrival, "transform_error"
        try:
            if self.transform and not self._split:
                event, message = self._transformed(self.transform, event, arrival), b""
            if self._filter and (rejection := self._filter(event)) is not None:
                self.drop(arrival, key, None if message else event, rejection.reason, rejection, message)
                return None
            if self._key:
                failure = "unusable_key"
                key = self._key.key(event, {})
                if self._partition and not self._partition.owns(key):
                    self.received -= 1
                    return None
            if self._time:
                failure = "unusable_time"
                time = _instant(self._time.text, self._time.value(event, {"key": key}))
        except Exception as error:
            self.drop(arrival, key, event, failure if isinstance(error, EvaluationError) else "error", describe(error))
            return None
        if time > arrival + _MOST_AHEAD:
            self.drop(arrival, key, event, "early", _why_early(time, arrival))
            return None
        return self, key, _changed(event, time, event.data)

    def enter(self, tick: Tick, event: Event) -> None:
        """Its key's clock has reached it."""
        tick.events[self.name] = [event]
        for slot in self.newest:
            tick.store.put(tick.state, slot, Latest(event.data))
        self.passed += 1
        if self.notes is not None:
            self.notes.append(Note(tick.time, self.id, "passed", tick.key, event))

    def _transformed(self, transform: Transformer, event: Event, arrival: Micros) -> Event:
        data, extra_outputs = transform(event.data)
        if extra_outputs:
            advice = "jq gave more than one output, and only the first is used: give a list, and use split"
            self.skip(arrival, "", event, "extra_outputs", advice, extra_outputs)
        return _changed(event, event.time, data)

    @property
    def gives_script_all(self) -> bool:
        """Whether the filter's script is asked of each event's data as it came."""
        return bool(self.script_filter and self.script_filter.is_alone and not (self.transform or self._split))

    def script_filter_inputs(self, event: Event) -> list[Json]:
        """What the filter's script will be asked of this event, given the transform's answer. Counts nothing."""
        assert self.script_filter
        try:
            if self.transform:
                event = _changed(event, event.time, self.transform.peek(event.data)[0])
            if self._split is None:
                return [event.data] if self.script_filter.is_reached_by(event) else []
            items = self._split.value(event, {})
            if not isinstance(items, list) or len(items) > self._most_items:
                return []
            return [item for item in items if self.script_filter.is_reached_by(_changed(event, event.time, item))]
        except Exception:  # `admit` or `items` meets it again, and drops the event.
            return []


# The dependency, the key, and the event with its time.
Admitted = tuple[DependencyNode, str, Event]


class SourceNode(Node):
    def __init__(self, node_id: NodeId, seen: SeenIds, notes: deque[Note]) -> None:
        super().__init__(node_id, notes)
        self.seen = seen
        # Those that take its events whole, and those that split them.
        self.dependencies: list[DependencyNode] = []
        self.splitters: list[DependencyNode] = []
        # Whether its events never wait for a clock.
        self.immediate = True

    def offer(self, event: Event, arrival: Micros, message: bytes) -> list[Admitted]:
        """Gives a new event to each dependency that takes it whole."""
        self.passed += 1
        note = None
        if self.notes is not None:
            self.notes.append(note := Note(arrival, self.id, "passed", "", event))
        admitted = []
        for dependency in self.dependencies:
            if taken := dependency.admit(event, arrival, message):
                admitted.append(taken)
        # The notes on an event that goes further keep its data anyway.
        if not admitted and message and note is not None and not self.splitters:
            note.event, note.message = None, message
        return admitted

    def split(self, event: Event, arrival: Micros) -> Iterator[list[Admitted]]:
        """A tick's worth at a time. Items with one index have one ID, and so share a tick as a whole event does."""
        for items in zip_longest(*[node.items(event, arrival) for node in self.splitters]):
            admitted = []
            for node, item in zip(self.splitters, items, strict=True):
                if item and node.notes is not None:
                    node.notes.append(Note(arrival, node.id, "emitted", "", item, "", "", (event.id,)))
                if item and (taken := node.admit(item, arrival)):
                    admitted.append(taken)
            yield admitted


def _changed(event: Event, time: Micros, data: Json) -> Event:
    return Event(
        event.id,
        event.source,
        event.subject,
        event.type,
        time,
        data,
        event.traceparent,
        event.content_type,
        event.sender,
        event.via,
        "",
        "",
        event.partition_key,
    )


def _why_early(time: Micros, arrival: Micros) -> str:
    if time > 100 * arrival > 0:
        return "its time is far ahead: a number counts as Unix seconds, so divide milliseconds by 1000"
    ahead = format_duration((time - arrival) // SECOND * SECOND)
    return f"its time is {ahead} ahead of its arrival, and the limit is 5m"


def _instant(expression: str, value: Json) -> Micros:
    instant = _EARLIEST - 1
    if (seconds := usable_number(value)) is not None:
        whole = int(seconds)
        instant = whole * SECOND + round((seconds - whole) * SECOND)
    elif isinstance(value, str):
        try:
            instant = read_time(value)
        except (ValueError, OverflowError):
            instant = _EARLIEST - 1
    if instant < _EARLIEST:
        raise EvaluationError(
            f"{expression} is {quote(value)}, not Unix seconds or a time whose order and zone are plain: "
            f'give its layout, as in parseTime({expression}, "%d/%m/%Y %H:%M", "Europe/Paris")'
        )
    return instant
