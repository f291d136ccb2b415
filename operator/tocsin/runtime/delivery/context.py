"""What delivery needs of its Sensor."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tocsin.bus.interface import Bus
from tocsin.core.clock import Clock
from tocsin.core.identity import Identity
from tocsin.engine.state.renaming import Renames
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.delivery.pending import Target
from tocsin.runtime.telemetry.counters import SensorCounters


@dataclass(frozen=True, slots=True)
class DeliveryContext:
    spec: SensorSpec
    identity: Identity
    bus: Bus
    targets: Mapping[str, Target]
    clock: Clock
    counters: SensorCounters
    # For firings that were stored on the bus under names that have changed since.
    renames: Renames = field(default_factory=Renames, kw_only=True)
