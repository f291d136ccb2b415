"""A leading Sensor as the console, the metrics and the status see it. Nothing here changes the Sensor."""

from collections import deque
from collections.abc import Collection, Mapping

from tocsin.core.clock import wall_clock
from tocsin.core.event import Event, Json
from tocsin.core.note import Note
from tocsin.core.wildcards import takes
from tocsin.engine.engine import NodeCounts
from tocsin.engine.inert.unwritten import write_out
from tocsin.engine.plan import Plan
from tocsin.runtime.delivery.halting import Halt
from tocsin.runtime.delivery.pending import Pending
from tocsin.runtime.sensor.leader import Leader
from tocsin.runtime.sensor.place import Place


class LeaderView:
    def __init__(self, leader: Leader, plan: Plan) -> None:
        self._leader, self._engine, self._delivery = leader, leader.engine, leader.delivery
        # When the counts began.
        self.since = wall_clock()
        self.subjects: Collection[tuple[str, str]] = leader.engine.subjects
        self.partition = leader.engine.partition
        # The sources and dependencies whose keyed events no other partition reads.
        narrowed = leader.engine.shards
        readers = [each for each in plan.dependencies if each.origins[0].subject in narrowed]
        self.sharded_nodes = {node for each in readers for node in (each.id, *each.inputs)}
        self.pending: Mapping[str, Pending] = leader.delivery.dispatcher.pending
        self.firing_log, self.suspensions = leader.delivery.log, leader.delivery.suspensions

    def is_sharded(self, event: Event) -> bool:
        """Whether only the partition that owns its key reads it."""
        return bool(event.partition_key) and any(takes(subject, event) for subject in self._engine.shards)

    @property
    def notes(self) -> deque[Note]:
        """To be read at once, before the engine runs again."""
        self._engine.write_notes()
        return self._engine.notes

    @property
    def firing_notes(self) -> deque[Note]:
        """To be read at once too."""
        write_out(self._leader.history.of_firings)
        return self._leader.history.of_firings

    @property
    def place(self) -> Place:
        return self._leader.journalled

    @property
    def lag(self) -> int:
        return self._leader.feed.lag

    @property
    def is_reading(self) -> bool:
        """False while it is halted, or has too many pending firings."""
        return self._delivery.takes_firings

    @property
    def is_acting(self) -> bool:
        return bool(self._delivery.attempter.acting)

    @property
    def halt(self) -> Halt | None:
        return self._delivery.halting.halt

    @property
    def pending_count(self) -> int:
        """With those that wait on the bus, which are not in `pending`."""
        return self._delivery.dispatcher.count

    @property
    def failed_count(self) -> int:
        return self._delivery.failed.count

    @property
    def key_count(self) -> int:
        return self._engine.key_count

    @property
    def timer_count(self) -> int:
        return self._engine.timer_count

    @property
    def evicted(self) -> int:
        return self._engine.evicted

    def pending_of(self, trigger: str) -> int:
        return self._delivery.dispatcher.pending_of(trigger)

    def counts(self) -> dict[str, NodeCounts]:
        return self._engine.counts()

    def last_drops(self) -> list[Note]:
        return self._engine.last_drops()

    def keys(self, prefix: str, limit: int) -> list[str]:
        return self._engine.keys(prefix, limit)

    def inspect(self, key: str) -> Json:
        return self._engine.inspect(key)

    def open_alerts(self, limit: int) -> list[Json]:
        return self._engine.open_alerts(limit)
