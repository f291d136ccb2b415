"""Events on the bus: reading them as they come or from the past, finding one, and publishing one by hand."""

import secrets
from collections import deque
from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing

from tocsin.bus import wire
from tocsin.bus.interface import Message, Position, Reader
from tocsin.bus.restored import first_arrival
from tocsin.bus.subjects import subjects_of
from tocsin.console import refused
from tocsin.console.asking import Ask, Refused
from tocsin.console.protocol import BUS_SEQ, LONGEST_NAME, Line
from tocsin.core.clock import wall_clock
from tocsin.core.errors import BusUnavailable, EventRejected
from tocsin.core.event import SENSOR_MADE, Event
from tocsin.core.json_text import read_json
from tocsin.core.note import Note
from tocsin.core.times import Micros, format_time
from tocsin.core.wildcards import Subject, name_matches, subject_matches, takes
from tocsin.engine.admission.dependencies import DependencyNode
from tocsin.engine.admission.partitions import Partition, give_partition_key
from tocsin.engine.spec.model import Dependency
from tocsin.languages.scripts.suspension import suspendable
from tocsin.resources.messages import suggestion
from tocsin.runtime.delivery.made_events import firing_id_of
from tocsin.runtime.telemetry.refusals import DUPLICATE

SEARCH_DEPTH = 200_000
_SEARCH_STEP = 20_000
_PIECE = 200


class Trial:
    """A dependency's transform, filters, key and time, apart from the running Sensor."""

    def __init__(self, dependency: Dependency) -> None:
        self.subject = _subject(dependency)
        self._notes: deque[Note] = deque(maxlen=1)
        self._node = DependencyNode(dependency, Partition(), self._notes)

    def of(self, event: Event, arrival: Micros) -> list[Note]:
        """How it ends, or with `split` how each of its items does."""
        items = self._node.items(event, arrival)
        return [self._outcome(item, arrival) for item in items] if items else [self._notes.pop()]

    def _outcome(self, event: Event, arrival: Micros) -> Note:
        if admitted := self._node.admit(event, arrival):
            return Note(arrival, self._node.id, "passed", admitted[1], admitted[2])
        return self._notes.pop()


async def read(ask: Ask) -> AsyncGenerator[list[Line]]:
    """CloudEvents of the source or dependency `node`, or of all, from `since` microseconds ago, or else from now.

    With `timed`, a dependency's events have the time that its rules go by as `eventTime`.
    """
    since, key, room = ask.number("since", 0), ask.text("key"), ask.number("limit", 2**62)
    subjects, dependency = _selection(ask)
    trial = Trial(dependency) if dependency else None
    last = (await ask.need_bus().events.bounds()).last
    position = Position(0, max(1, wall_clock() - since)) if since else Position(last + 1, 0)
    if ask.text("after"):
        position = Position(min(ask.number("after", 0), last) + 1, 0)
    numbered, timed = bool(ask.text("numbered")), bool(ask.text("timed"))
    start: list[Line] = [{BUS_SEQ: position.seq - 1}] if numbered and position.seq else []
    yield start if since else [*start, {"notice": "waiting for events"}]
    end = last if since and not ask.text("follow") else None
    async with aclosing(messages(ask, subjects, position, end)) as batches:
        async for batch in batches:
            found = [(message.seq, await suspendable(_line, message, trial, key, timed)) for message in batch]
            lines = [line | {BUS_SEQ: seq} if numbered else line for seq, line in found if line]
            yield lines[:room]
            if (room := room - len(lines)) <= 0:
                return


async def messages(
    ask: Ask, subjects: Collection[str], first: Position, last: int | None
) -> AsyncGenerator[list[Message]]:
    """The bus forgets a reader that a slow caller keeps waiting, so one that has worked is opened again."""
    seq, has_worked = first.seq, True
    while has_worked:
        has_worked = False
        reader = await ask.need_bus().events.read(seq=seq, time=first.arrival, subjects=subjects)
        try:
            async for batch in _batches(ask, reader, last):
                has_worked, due = True, [each for each in batch if each.seq >= seq and each.arrival >= first.arrival]
                yield [message for message in due if message.subject in subjects]
                seq = due[-1].seq + 1 if due else seq
            return
        except BusUnavailable:
            if not has_worked:
                raise
        finally:
            await reader.aclose()


def _selection(ask: Ask) -> tuple[Collection[str], Dependency | None]:
    kind, _, name = ask.text("node").partition("/")
    source, _, event_name = name.partition("/")
    if ask.text("everything") and kind in ("", "source"):
        # For a whole namespace, of which this process knows only a part.
        return subjects_of(ask.process.bus, [checked_subject(source or "*", event_name or "*")]), None
    if kind == "source":
        of_source = [(source, pair[1]) for pair in _known(ask) if name_matches(pair[0], source)]
        return subjects_of(ask.process.bus, [checked_subject(source, event_name)] if event_name else of_source), None
    if not kind:
        return subjects_of(ask.process.bus, _known(ask)), None
    for runner in ask.sensors if kind == "dependency" else ():
        for dependency in runner.spec.dependencies:
            if dependency.name == name:
                return subjects_of(ask.process.bus, [_subject(dependency)]), dependency
    raise Refused(404, f"{kind}/{name} is no source or dependency here")


def _subject(dependency: Dependency) -> Subject:
    return dependency.event_source_name, dependency.event_name


def _known(ask: Ask) -> dict[Subject, str]:
    """The type of each event that is read or published here. For another process's, webhook is the likeliest."""
    known = {_subject(each): "webhook" for runner in ask.sensors for each in runner.spec.dependencies}
    known |= {(runner.identity.name, name): SENSOR_MADE for runner in ask.sensors for name in runner.spec.published()}
    return known | {
        (source.identity.name, entry.name): entry.type for source in ask.sources for entry in source.entries
    }


def checked_subject(source: str, event_name: str) -> tuple[str, str]:
    if not all(0 < len(name.encode()) <= LONGEST_NAME for name in (source, event_name)):
        raise Refused(400, f"the names of a source and an event take 1 to {LONGEST_NAME} bytes each")
    return source, event_name


async def _batches(ask: Ask, reader: Reader, last: int | None) -> AsyncGenerator[list[Message]]:
    """Small ones, up to the sequence `last` or for ever, and an empty one now and then while nothing comes."""
    while True:
        batch = await reader.take(2 if last is None else 0.1)
        if not batch:
            if last is not None and not await reader.backlog():
                return
            yield []
        async for piece in ask.slices(batch, _PIECE):
            yield [message for message in piece if last is None or message.seq <= last]
        if last is not None and batch and batch[-1].seq >= last:
            return
        await ask.give_way()


def _decoded(message: Message) -> Event | None:
    try:
        return wire.decode(message.data, message.arrival)
    except EventRejected:
        return None


def _line(message: Message, trial: Trial | None, key: str, timed: bool) -> Line | None:
    """The event as it arrived, so that a replay treats it as the Sensor did."""
    event = _decoded(message)
    if event is None:
        return {"notice": f"passed over message {message.seq} of the bus, which is no CloudEvent"}
    extra: Line = {"time": format_time(first_arrival(message))}
    if trial:
        if not takes(trial.subject, event):
            return None
        passed = (note for note in trial.of(event, message.arrival) if note.outcome == "passed")
        if (note := next((note for note in passed if key in ("", note.key)), None)) is None:
            return None
        extra |= {"key": note.key} if note.key else {}
        extra |= {"eventTime": format_time(note.event.time)} if timed and note.event else {}
        extra |= {"transformed": note.event.data} if note.event and note.event.data is not event.data else {}
    return wire.to_cloud_event(event) | extra


async def find(ask: Ask, event_id: str) -> tuple[Event, Message] | None:
    """Looks through the bus's last SEARCH_DEPTH messages, the newer ones first."""
    stream = ask.need_bus().events
    bounds = await stream.bounds()
    oldest = max(bounds.first, bounds.last - SEARCH_DEPTH + 1, 1)
    # Other publishers may escape other characters, so only a plain ID can be looked for in the bytes.
    needle = event_id.encode() if event_id.isascii() and event_id.replace("-", "").replace(".", "").isalnum() else b""
    for last in range(bounds.last, oldest - 1, -_SEARCH_STEP) if bounds.count else ():
        async with aclosing(await stream.read(seq=max(oldest, last - _SEARCH_STEP + 1))) as reader:
            async for batch in _batches(ask, reader, last):
                for message in batch:
                    if needle in message.data and (event := _decoded(message)) and event_id in _ids_of(event):
                        return event, message
    return None


def _ids_of(event: Event) -> tuple[str, ...]:
    """A result is found by its firing's ID too."""
    return (event.id, firing_id_of(event.id)) if event.type == SENSOR_MADE else (event.id,)


def give_source_keys(ask: Ask, events: Collection[Event]) -> str:
    """To those that have none, the partitionKey that their entry here would give. Returns why one goes without."""
    expressions = {
        (source.identity.name, each.name): each.source.partition_key
        for source in ask.sources
        for each in source.entries
    }
    causes = [
        give_partition_key(event, expression)
        for event in events
        if not event.partition_key and (expression := expressions.get((event.source, event.subject)))
    ]
    return next(filter(None, causes), "")


async def emit(ask: Ask) -> AsyncGenerator[list[Line]]:
    bus, known = ask.need_bus(), _known(ask)
    pair = checked_subject(ask.text("source"), ask.text("event"))
    if not all(sensor.has_place for sensor in ask.process.sensors):
        raise Refused(503, "a Sensor is still starting, and would miss the event: try again")
    try:
        data = read_json(ask.body)
    except (ValueError, RecursionError):
        raise Refused(400, "the data is not JSON") from None
    kind = ask.text("type") or known.get(pair, "webhook")
    event = Event(ask.text("id") or secrets.token_hex(16), *pair, kind, wall_clock(), data)
    event.partition_key = ask.text("partitionKey")
    if cause := give_source_keys(ask, [event]):
        yield [{"notice": f"the event has no partitionKey: {cause}"}]
    try:
        is_new = await bus.publish(event)
    except EventRejected as rejected:
        raise Refused(400, str(rejected)) from None
    if not is_new:
        refused.of_emit(ask.process).add(*pair, event.id, "duplicate", DUPLICATE)
    if not any(subject_matches(each, pair) for each in known):
        name = "/".join(pair)
        yield [{"notice": f"nothing here reads or publishes {name}{suggestion(name, map('/'.join, known))}"}]
    yield [{"id": event.id, "source": event.source, "subject": event.subject, "duplicate": not is_new}]
