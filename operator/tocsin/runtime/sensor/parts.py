"""What a running Sensor has whether or not this process leads it."""

import asyncio
from dataclasses import dataclass, field

from tocsin.core.clock import Clock
from tocsin.core.times import Micros
from tocsin.runtime.delivery.context import DeliveryContext
from tocsin.runtime.sensor.sharing import Sharing
from tocsin.runtime.telemetry.losses import Losses


@dataclass(frozen=True, slots=True)
class SensorParts(DeliveryContext):
    uptime: Clock
    losses: Losses
    stopping: asyncio.Event
    sharing: Sharing | None
    # By trigger: when its receiver last accepted an action with a warning, and what that said.
    action_warnings: dict[str, tuple[Micros, str]] = field(default_factory=dict)
