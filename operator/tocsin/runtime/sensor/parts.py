"""What a running Sensor has whether or not this process leads it."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field

from tocsin.bus.interface import Bus
from tocsin.core.clock import Clock
from tocsin.core.identity import Identity
from tocsin.core.times import Micros
from tocsin.resources.models.sensor import SensorSpec
from tocsin.runtime.delivery.pending import Target
from tocsin.runtime.pool.sharing import Sharing
from tocsin.runtime.telemetry.counters import SensorCounters
from tocsin.runtime.telemetry.losses import Losses


@dataclass(frozen=True, slots=True)
class SensorParts:
    spec: SensorSpec
    identity: Identity
    bus: Bus
    targets: Mapping[str, Target]
    clock: Clock
    uptime: Clock
    losses: Losses
    counters: SensorCounters
    stopping: asyncio.Event
    sharing: Sharing | None
    # By trigger: when its receiver last accepted an action with a warning, and what that said.
    action_warnings: dict[str, tuple[Micros, str]] = field(default_factory=dict)
