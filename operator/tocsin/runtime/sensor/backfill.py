"""Running a past stretch of the bus through a Sensor as it now stands, on fresh state, beside the live one."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Collection, Iterator, Mapping
from contextlib import aclosing, suppress

from tocsin.bus import wire
from tocsin.bus.interface import Message
from tocsin.bus.restored import first_arrival
from tocsin.bus.subjects import subjects_of
from tocsin.core.clock import SMALLEST_STEP
from tocsin.core.errors import EventRejected
from tocsin.core.event import Firing
from tocsin.core.spec import ConfigMapRef
from tocsin.core.times import HOUR, SECOND, Micros
from tocsin.engine.admission.packed_dedupe import PackedDedupe
from tocsin.engine.engine import Engine
from tocsin.engine.plan import NodeId, Plan, RulePlan, StepPlan, TriggerPlan
from tocsin.engine.rules.steps.base import StatefulStep
from tocsin.runtime.delivery.spools.firing_log import Logged, LogHead
from tocsin.runtime.lasting.siblings import Sibling
from tocsin.runtime.sensor.leader import Leader
from tocsin.runtime.sensor.parts import SensorParts

_SLICE_SECONDS = 0.01
# The log goes by this machine's clock, and events by the bus's.
_CLOCK_SLACK = HOUR
# An event that is younger may be on its way to the live Sensor.
_IN_FLIGHT = 3 * SECOND


def depends_on_state(plan: Plan, trigger: str) -> bool:
    """Whether its firings can differ on fresh state from those of a Sensor that has seen what came before."""
    seen: set[NodeId] = set()
    work = [NodeId(f"trigger/{trigger}")]
    while work:
        node = plan.nodes[work.pop()]
        if isinstance(node, TriggerPlan | RulePlan) and node.conditions and node.conditions.held:
            return True
        if isinstance(node, RulePlan) and any("latest" in formula.expression.names for formula in node.formulas):
            return True
        if isinstance(node, StepPlan) and (
            isinstance(node.step, StatefulStep) or (node.spec.lookup and node.spec.lookup.from_)
        ):
            return True
        work += set(node.inputs) - seen
        seen.update(node.inputs)
    return False


class Decided:
    """A set of firings in 16 bytes each, so that the log's cap bounds it.

    One is known by its ID, and also by what it fired on, since an edit of a key or of the conditions changes IDs.
    """

    def __init__(self) -> None:
        # Where the bus's clock jumped, the live Sensor corrected times, which changed its firings' IDs too.
        self.trusts_times = True
        self._buckets: defaultdict[int, bytearray] = defaultdict(bytearray)

    def _marks(
        self, firing_id: str, trigger: str, time: Micros, events: Mapping[str, str]
    ) -> Iterator[tuple[int, bytes]]:
        for text in (firing_id, f"{trigger} {time * self.trusts_times} {sorted(events.items())}"):
            yield hash(f"{text} ") % 8192, hash(text).to_bytes(8, signed=True)

    def add(self, firing_id: str, trigger: str, time: Micros, events: Mapping[str, str]) -> None:
        for bucket, mark in self._marks(firing_id, trigger, time, events):
            self._buckets[bucket] += mark

    def add_firing(self, firing: Firing) -> None:
        self.add(firing.id, firing.trigger, firing.time, _event_ids(firing))

    def __contains__(self, firing: Firing) -> bool:
        marks = self._marks(firing.id, firing.trigger, firing.time, _event_ids(firing))
        return any(mark in self._buckets.get(bucket, b"") for bucket, mark in marks)


def _event_ids(firing: Firing) -> dict[str, str]:
    return {name: event.id for name, event in firing.events.items()}


class Backfill:
    def __init__(
        self,
        leader: Leader,
        parts: SensorParts,
        tables: Mapping[ConfigMapRef, str],
        triggers: Collection[str],
        since: Micros,
        until: Micros | None,
    ) -> None:
        spec, place = parts.spec, leader.journalled
        self.decided = Decided()
        self.events = 0
        # From when the log tells of every firing. It is known once `learn` has ended.
        self.known_since: Micros = 0
        # All that the live Sensor decides up to here it has decided already, and the rest it will decide itself.
        self.position, present = place.position, place.now
        if not leader.feed.lag and leader.delivery.takes_firings and leader.clock.known.is_set():
            present = max(present, min(leader.clock.now() - _IN_FLIGHT, leader.engine.next_due - 1))
        self.since, self.until = since, present if until is None else min(until, present)
        self._present = present
        # No true stamp is later than this.
        self._latest = (
            max(present, leader.clock.now() if leader.clock.known.is_set() else parts.clock()) + SMALLEST_STEP
        )
        # The stretch's last sequence. It is known once all up to the live position has been given to `survey`.
        self.last = 0
        self._last_stamp: Micros = 0
        # A repeat of an event from just before the stretch must not count as new.
        self.read_from = max(1, since - spec.limits.dedupe_window)
        self._end = min(present, self.until + spec.plan.lateness * len(spec.plan.clocks) + bool(spec.plan.lateness))
        self._delivery, self._parts, self._triggers = leader.delivery, parts, triggers
        self._engine = Engine(
            spec,
            parts.identity,
            started=since,
            tables=tables,
            split=leader.engine.partition.split,
            durable=False,
            dedupe=PackedDedupe,
        )
        self.subjects = subjects_of(parts.bus, self._engine.subjects)

    def survey(self, messages: list[Message]) -> None:
        """An event from after the stretch does not end it, since the bus's clock may only have been ahead."""
        for message in messages:
            is_impossible = message.arrival > self._latest
            if is_impossible or message.arrival < self._last_stamp - SMALLEST_STEP:
                self.decided.trusts_times = False
            self._last_stamp = message.arrival
            if first_arrival(message) <= self.until or (is_impossible and self.until == self._present):
                self.last = message.seq

    async def learn(self, with_log: bool) -> AsyncGenerator[None]:
        """What has been decided. It looks in the order in which a firing moves, so that none slips past."""
        delivery = self._delivery
        while any(backlog.unmoved for backlog in delivery.dispatcher.backlogs.values()):
            await asyncio.sleep(0.1)
            yield
        for backlog in [each for name, each in delivery.dispatcher.backlogs.items() if name in self._triggers]:
            async with aclosing(delivery.suspensions.scan(backlog)) as chunks:
                async for _, found in chunks:
                    for waiting in found:
                        self.decided.add_firing(waiting.firing)
                    yield
        for place, pending in enumerate(list(delivery.dispatcher.pending.values()), 1):
            if pending.trigger in self._triggers:
                self.decided.add_firing(pending.firing())
            if not place % 1000:
                yield
        if with_log:
            async with aclosing(self._learn_log(delivery.log.newest_first(), delivery.log.head)) as steps:
                async for _ in steps:
                    yield
        parts, own = self._parts, self._engine.partition
        for number in (each for each in range(own.split.count) if each != own.index):
            sibling = Sibling(parts.bus, parts.identity, number, parts.renames)
            async with aclosing(self._learn_from(sibling, with_log)) as steps:
                async for _ in steps:
                    yield

    async def _learn_from(self, sibling: Sibling, with_log: bool) -> AsyncGenerator[None]:
        async with aclosing(sibling.pending()) as batches:
            async for firings in batches:
                for firing in firings:
                    if firing.trigger in self._triggers:
                        self.decided.add_firing(firing)
                yield
        if with_log:
            async with aclosing(self._learn_log(sibling.endings(), sibling.log_head)) as steps:
                async for _ in steps:
                    yield

    async def _learn_log(
        self, newest_first: AsyncGenerator[tuple[int, list[Logged] | None]], head: LogHead
    ) -> AsyncGenerator[None]:
        reached = self._parts.clock()
        async with aclosing(newest_first) as chunks:
            async for _, endings in chunks:
                if endings is None:
                    self.known_since = max(self.known_since, reached)
                    continue
                for each in endings:
                    if each.trigger in self._triggers:
                        self.decided.add(each.id, each.trigger, each.time, each.events)
                if (reached := endings[0].ended) < self.since - _CLOCK_SLACK and self.decided.trusts_times:
                    break
                yield
        self.known_since = max(self.known_since, head.whole_since)

    def feed(self, messages: list[Message]) -> tuple[int, list[Firing]]:
        """A bounded piece of work, to be run as `suspendable`. Gives how many messages it took, and their firings."""
        engine, clock = self._engine, asyncio.get_running_loop().time
        done, deadline = 0, clock() + _SLICE_SECONDS
        for message in messages:
            # One that was restored from a backup goes by its first arrival, as it does for the live Sensor.
            if (arrival := first_arrival(message)) > self._present:
                # Its stamp cannot be true, so it counts as having come with the event before it.
                arrival = min(engine.now, self.until)
            elif arrival > self.until:
                done += 1
                continue
            if arrival >= self.since and engine.next_due <= arrival and not engine.advance(arrival):
                break
            done += 1
            with suppress(EventRejected):
                event = wire.decode(message.data, arrival)
                if arrival < self.since:
                    engine.remember(event, arrival)
                else:
                    self.events += 1
                    engine.feed(event, arrival)
            if clock() > deadline:
                break
        return done, self._take()

    def finish(self) -> tuple[bool, list[Firing]]:
        """Lets time run on to the end, likewise. False until it has."""
        return self._engine.advance(self._end), self._take()

    def _take(self) -> list[Firing]:
        # Nothing stores them, but they would pile up.
        self._engine.take_changes()
        return [firing for firing in self._engine.take_firings() if firing.trigger in self._triggers]

    @property
    def has_room(self) -> bool:
        dispatcher = self._delivery.dispatcher
        return self._delivery.takes_firings and dispatcher.has_spare_room

    def hand_over(self, firing: Firing) -> bool:
        """False if it is pending already."""
        if firing.id in self._delivery.dispatcher.pending:
            return False
        self._parts.targets[firing.trigger].counters.fired += 1
        self._delivery.dispatcher.accept(firing)
        return True
