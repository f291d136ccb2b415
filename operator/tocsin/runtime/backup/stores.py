"""The streams of named messages that a Sensor keeps beside its journal."""

from collections.abc import Callable
from typing import Literal

from tocsin.bus.interface import Bus, Stream
from tocsin.core.identity import Identity

Purpose = Literal["failed", "spool"]

# A Sensor's own limit holds again once it runs.
_NO_LIMIT = 2**62

STORES: dict[Purpose, Callable[[Bus, Identity], Stream]] = {
    "failed": lambda bus, owner: bus.failures(owner, _NO_LIMIT),
    "spool": lambda bus, owner: bus.spool(owner),
}
