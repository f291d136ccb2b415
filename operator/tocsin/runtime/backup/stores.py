"""The streams of named messages that a Sensor keeps beside its journal."""

from collections.abc import Callable
from typing import Literal

from tocsin.bus.interface import Bus, Stream
from tocsin.core.identity import Identity
from tocsin.runtime.delivery.failed import NO_LIMIT

Purpose = Literal["failed", "spool"]

STORES: dict[Purpose, Callable[[Bus, Identity], Stream]] = {
    "failed": lambda bus, owner: bus.failures(owner, NO_LIMIT),
    "spool": lambda bus, owner: bus.spool(owner),
}
