"""All that happens to a Sensor's firings once the engine has decided them, put together for one leader."""

from collections.abc import Callable, Mapping

from tocsin.bus.interface import Position
from tocsin.runtime.delivery.attempts import Attempter
from tocsin.runtime.delivery.context import DeliveryContext
from tocsin.runtime.delivery.dispatcher import Dispatcher
from tocsin.runtime.delivery.failed import FailedFirings
from tocsin.runtime.delivery.halting import Halting
from tocsin.runtime.delivery.publications import Publications
from tocsin.runtime.delivery.settling import Settling
from tocsin.runtime.journal.entries import HALT
from tocsin.runtime.journal.journal import Journal
from tocsin.runtime.journal.snapshots import Entries
from tocsin.runtime.telemetry.history import History


class Delivery:
    def __init__(
        self,
        sensor: DeliveryContext,
        journal: Journal,
        history: History,
        since: Position,
        stream_end: Callable[[], Position],
    ) -> None:
        spec, bus = sensor.spec, sensor.bus
        self.failed = FailedFirings(bus, sensor.identity, spec.state.max_failed_bytes, sensor.renames)
        self.halting = Halting(journal, sensor.identity.generation, spec.error_on_failed_round)
        subjects = [bus.subject(sensor.identity.name, name) for name in spec.published()]
        self.publications = Publications(bus, journal, subjects, since, stream_end)
        self.attempter = Attempter(sensor, journal, self.publications, self.failed, self.halting, history)
        self.dispatcher = Dispatcher(spec, sensor.targets, journal, self.attempter, bus.room, sensor.clock)
        self.settling = Settling(journal, self.failed, self.dispatcher, self.halting, sensor.counters)

    @property
    def takes_firings(self) -> bool:
        return bool(self.dispatcher.room) and not self.halting.halt

    def restore(self, entries: Mapping[str, bytes]) -> None:
        for part in (self.dispatcher, self.halting, self.settling):
            part.restore(entries)

    def entries(self) -> Entries:
        if self.halting.halt:
            yield HALT, self.halting.halt
        yield from self.settling.entries()
        yield from self.dispatcher.entries()
