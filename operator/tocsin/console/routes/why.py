"""What became of an event: from the ring of notes while it is there, and afterwards from what else remains."""

from collections import deque
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from functools import cached_property

from tocsin.bus import wire
from tocsin.bus.interface import Message
from tocsin.console import refused
from tocsin.console.asking import Ask, LedSensor, Refused
from tocsin.console.protocol import Line
from tocsin.console.ring import describe_note, is_told, with_event
from tocsin.console.routes import events, traces
from tocsin.console.routes.chains import Link, events_made_by, firings_behind, link_of, made_in
from tocsin.console.routes.graph import inputs_of
from tocsin.console.tracing import Trace, origins, summaries
from tocsin.core.errors import BusUnavailable
from tocsin.core.event import SENSOR_MADE, Event
from tocsin.core.note import Note
from tocsin.core.times import format_time
from tocsin.core.wildcards import subject_matches, takes
from tocsin.languages.scripts.suspension import suspendable
from tocsin.resources.messages import suggestion
from tocsin.runtime.delivery.made_events import firing_id_of

_MOST_STEPS = 500
# Of the events and firings by which a chain is followed into one Sensor.
_MOST_LINKS = 100
# Of those, the ones that are looked for beyond the history, since each takes a search of the firing log.
_MOST_RECALLED = 5
_INFERRED = "its steps have left the history, so this is pieced together from the bus and the Sensor as it is now"
_RECALLED = "some of the chain has left the history, so only its firings are shown"
_OF_KEY = "the history does not go back far enough, so some of this is from the firing log and the key's present state"

Found = tuple[Event, Message]


async def why(ask: Ask) -> AsyncGenerator[list[Line]]:
    """A line for each step of the event or firing `id`, or of the last `limit` events of `key`."""
    wanted, key = ask.text("id"), ask.text("key")
    if not (wanted or key):
        raise Refused(400, "give an event's ID or a key")
    kept_off = refused.steps_of(ask, wanted) if wanted else []
    if ask.sensors or not kept_off:
        async with aclosing(_in_sensors(ask, wanted, key)) as batches:
            async for lines in batches:
                yield lines
    yield kept_off


async def _in_sensors(ask: Ask, wanted: str, key: str) -> AsyncGenerator[list[Line]]:
    yield ask.absences()
    chain = _Chain(ask)
    for inquiry in chain.asked:
        inquiry.notes = await (inquiry.of_ids({wanted}) if wanted else inquiry.of_key(key))
    if wanted:
        await chain.follow(wanted)
    traced = [note for inquiry in chain.inquiries for note in inquiry.notes]
    for inquiry in sorted(
        (each for each in chain.inquiries if each.notes), key=lambda each: each.notes[0].time if wanted else 0
    ):
        yield inquiry.steps(inquiry.with_suspensions(inquiry.notes), inquiry.is_recalled)
    if any(each.is_recalled for each in chain.inquiries):
        yield [{"notice": _RECALLED}]
    for inquiry in chain.asked if key and not wanted else ():
        yield await inquiry.rest_of_key(key)
    untraced = [inquiry for inquiry in chain.asked if wanted and not inquiry.notes]
    if traced:
        event = next((note.event for note in traced if note.event and note.event.id == wanted), None)
        untraced = [inquiry for inquiry in untraced if event and inquiry.reads(event)]
    try:
        found = await events.find(ask, wanted) if untraced else None
        # That one Sensor does not read an event is worth saying only if none does.
        concerned = [each for each in untraced if found and (each.reads(found[0]) or each.made(found[0]))]
        for inquiry in concerned or untraced:
            yield await inquiry.after_the_fact(wanted, found)
    except BusUnavailable as error:
        yield [{"notice": f"the bus is away, so only the history in memory was searched: {error}"}]


class _Chain:
    """The Sensors that were asked about, and the others of this process that an event's path may lead to."""

    def __init__(self, ask: Ask) -> None:
        self.inquiries = [_Inquiry(ask, leader, self) for leader in ask.leaders(of_all=True)]
        self.asked = [each for each in self.inquiries if each.leader.runner in ask.sensors]

    def makers(self, link: Link, namespace: str) -> list["_Inquiry"]:
        return [each for each in self.inquiries if (each.namespace, each.name) == (namespace, link.source)]

    def readers(self, link: Link, namespace: str) -> list["_Inquiry"]:
        subject = (link.source, link.subject)
        return [each for each in self.inquiries if each.namespace == namespace and subject in each.leader.view.subjects]

    async def follow(self, wanted: str) -> None:
        """From Sensor to Sensor: back to what began it, and on to all that came of it."""
        for inquiry in self.asked:
            if not inquiry.notes and inquiry.has_lately_published(wanted):
                await inquiry.recall({wanted})
        work = deque(inquiry for inquiry in self.asked if inquiry.notes)
        for inquiry in work:
            inquiry.ids |= {wanted, firing_id_of(wanted)}
        while work:
            inquiry = work.popleft()
            causes = filter(None, (link_of(note.event) for note in inquiry.notes if note.node.startswith("source/")))
            leads = [(maker, link) for link in causes for maker in self.makers(link, inquiry.namespace)]
            for _, link in made_in(inquiry.notes, inquiry.name, inquiry.leader.runner.spec):
                leads += [(reader, link) for reader in self.readers(link, inquiry.namespace)]
            grown: dict[_Inquiry, None] = {}
            for other, link in leads:
                if link.id not in other.ids and len(other.ids) < _MOST_LINKS:
                    other.ids.add(link.id)
                    grown[other] = None
            for other in grown:
                if notes := await other.of_ids(other.ids):
                    other.notes, other.is_recalled = notes, False
                elif not other.notes:
                    await other.recall({link.id for _, link in leads if link.source == other.name})
                work.append(other)


class _Inquiry:
    def __init__(self, ask: Ask, leader: LedSensor, chain: _Chain) -> None:
        self._ask, self.leader, self._view, self._spec = ask, leader, leader.view, leader.runner.spec
        self._chain = chain
        self.namespace, self.name = leader.runner.identity.namespace, leader.runner.identity.name
        # What it has been asked about, and what its history has on those.
        self.ids: set[str] = set()
        self.notes: list[Note] = []
        # Whether those are only what is still known of its firings.
        self.is_recalled = False

    @cached_property
    def _ring(self) -> list[Note]:
        return list(self._view.notes)

    def reads(self, event: Event) -> bool:
        return any(takes(subject, event) for subject in self._view.subjects)

    def made(self, event: Event) -> bool:
        return event.type == SENSOR_MADE and event.source == self.name

    async def of_ids(self, wanted: set[str]) -> list[Note]:
        wanted = wanted | set(map(firing_id_of, wanted))
        ids = set(wanted)
        async for part in self._ask.slices(self._ring[::-1]):
            ids = origins(ids | events_made_by(wanted, part) | firings_behind(wanted, part), part)
        notes = await self._trace(ids)
        # With only a firing's attempts left here, the recent firings tell more.
        only_attempts = all(note.firing and note.outcome != "fired" for note in notes)
        return [] if only_attempts and any(note.firing in wanted for note in self._view.firing_notes) else notes

    def has_lately_published(self, firing_id: str) -> bool:
        return bool(self._spec.published()) and any(note.firing == firing_id for note in self._view.firing_notes)

    async def recall(self, firing_ids: set[str]) -> None:
        """A busy Sensor's history is short, and its neighbour's may still hold what came of these."""
        with suppress(BusUnavailable):
            for firing_id in sorted(firing_ids)[:_MOST_RECALLED]:
                notes = await traces.firings_of(self._ask, self.leader, firing_id)
                self.notes += [note for note in notes if note.firing == firing_id]
        self.is_recalled = bool(self.notes)

    async def of_key(self, key: str) -> list[Note]:
        limit = self._ask.number("limit", 5, 100)
        ids: set[str] = set()
        async for part in self._ask.slices(self._ring[::-1]):
            for note in part:
                if note.key == key and note.event and len(ids) < limit:
                    ids.add(note.event.id)
        return [note for note in await self._trace(ids) if note.key in ("", key)] if ids else []

    async def _trace(self, ids: set[str]) -> list[Note]:
        steps = [(f"rule/{rule.name}/{n}", step) for rule in self._spec.rules for n, step in enumerate(rule.steps)]
        windows, alerts = {node for node, step in steps if step.window}, {node for node, step in steps if step.alert}
        trace = Trace(ids, windows, alerts)
        async for part in self._ask.slices(self._ring):
            # Nothing comes of a filtered event, so the others' messages need no decoding.
            trace.take(with_event(note) for note in part if not note.message or wire.id_of(note.message) in ids)
        return trace.notes

    def steps(self, notes: list[Note], inferred: bool = False) -> list[Line]:
        read_nodes = {node for inputs in inputs_of(self._spec).values() for node in inputs}
        made: dict[int, list[Link]] = {}
        for note, link in made_in(notes, self.name, self._spec):
            made.setdefault(id(note), []).append(link)
        lines = [
            self._step(note, summary, inferred, made.get(id(note), ()))
            for note, summary in zip(notes, summaries(notes, read_nodes), strict=True)
            if is_told(self.leader, note)
        ]
        if len(lines) > _MOST_STEPS:
            return [{"notice": f"showing the last {_MOST_STEPS} of {len(lines):,} steps"}, *lines[-_MOST_STEPS:]]
        return lines

    def _step(self, note: Note, summary: str, inferred: bool, made: Sequence[Link] = ()) -> Line:
        """Each link says whether the steps at its other end are in this answer."""
        chain, cause = self._chain, link_of(note.event) if note.node.startswith("source/") else None

        def described(link: Link, others: list[_Inquiry]) -> Line:
            return {**link._asdict(), "followed": any(link.id in other.ids and other.notes for other in others)}

        return self.leader.line(
            **describe_note(note),
            summary=summary,
            inferred=inferred,
            published=[described(link, chain.readers(link, self.namespace)) for link in made],
            madeBy=cause and described(cause, chain.makers(cause, self.namespace)),
        )

    def with_suspensions(self, notes: list[Note]) -> list[Note]:
        """Adds, for each firing that has not ended, that its trigger is suspended if it is."""
        last = {note.firing: note for note in notes if note.firing}
        waiting = [note for note in last.values() if note.outcome in ("fired", "failed")]
        return notes + [added for note in waiting for added in traces.waiting_note(self.leader, note)]

    async def rest_of_key(self, key: str) -> list[Line]:
        """What the history does not tell of a key: its last firings if it has none, and what is held now."""
        notes: list[Note] = []
        if not self.notes:
            with suppress(BusUnavailable):
                notes = self.with_suspensions(
                    await traces.firings_of(self._ask, self.leader, "", key, self._ask.number("limit", 5, 100))
                )
        told = {note.node for note in self.notes} | {note.event.id for note in self.notes if note.event}
        held = [
            note
            for note in traces.held_now(self.leader, key)
            if (note.event.id if note.event else note.node) not in told
        ]
        lines = self.steps(notes + held, inferred=True)
        return [{"notice": _OF_KEY}, *lines] if lines else []

    async def after_the_fact(self, wanted: str, found: Found | None) -> list[Line]:
        if found and self.made(found[0]) and not self.reads(found[0]):
            wanted = firing_id_of(found[0].id)
            found = None
        is_sharded = found and self._view.is_sharded(found[0])
        if found and is_sharded and not self._view.partition.owns(found[0].partition_key):
            return []
        if found and (cause := self._why_unread(*found)):
            event, message = found
            note = Note(message.arrival, f"source/{event.source}/{event.subject}", "unread", "", event, "", cause)
            return [self._step(note, cause, False)] if self.leader.tells_unkeyed or is_sharded else []
        notes = await suspendable(self._tried_again, *found) if found else []
        notes += await traces.firings_of(self._ask, self.leader, found[0].id if found else wanted)
        lines = self.steps(self.with_suspensions(notes), inferred=True)
        last = notes[-1] if notes else None
        if lines and last and last.outcome == "passed" and last.node.startswith("dependency/"):
            lines[-1]["summary"] = lines[-1]["summary"] or f"passed {last.node}; the rest is no longer known"
        return [{"notice": _INFERRED}, *lines] if lines else []

    def _why_unread(self, event: Event, message: Message) -> str:
        view, name = self._view, f"{event.source}/{event.subject}"
        if not self.reads(event):
            if any(subject_matches(subject, (event.source, event.subject)) for subject in view.subjects):
                return f"no dependency takes {name}: a Sensor made it, and no wildcard matches such an event"
            return f"no dependency takes {name}{suggestion(name, map('/'.join, view.subjects))}"
        if message.arrival < view.place.started:
            return f"it arrived before the Sensor's start, at {format_time(view.place.started)}"
        if not view.place.position.precedes(message.seq, message.arrival):
            return ""
        if view.halt:
            return f"it waits on the bus, since errorOnFailedRound halted the Sensor at firing {view.halt.firing}"
        if not view.is_reading:
            return "it waits on the bus, since too many firings are pending"
        return "it waits on the bus: the Sensor has not read that far yet"

    def _tried_again(self, event: Event, message: Message) -> list[Note]:
        arrival, partition = message.arrival, self._view.partition
        takers = [node for node in self._spec.plan.dependencies if takes(node.origins[0].subject, event)]
        tried = [note for node in takers for note in events.Trial(node.spec).of(event, arrival)]
        tried = [note for note in tried if partition.owns(note.key)]
        sources = dict.fromkeys(node.inputs[0] for node in takers)
        notes = [*(Note(arrival, source, "passed", "", event) for source in sources), *tried]
        for key in dict.fromkeys(note.key for note in tried if note.outcome == "passed"):
            state = self._view.inspect(key) or {"held": {}, "steps": {}, "waiting": []}
            for node, held in state["held"].items():
                if any(each["id"] == event.id for each in held.values()):
                    notes.append(Note(arrival, node, "held", key, event, "", "waiting for the rest of its conditions"))
            for node, step in state["steps"].items():
                if step.get("eventId") == event.id:
                    detail = f"it is the key's newest event there, and the alert is {step['state']}"
                    notes.append(Note(arrival, node, "held", key, event, "", detail))
            for waiting in state["waiting"]:
                if waiting["id"] == event.id:
                    node, detail = f"dependency/{waiting['dependency']}", "until the key's clock reaches its time"
                    notes.append(Note(arrival, node, "waiting", key, event, "", detail))
        return notes
