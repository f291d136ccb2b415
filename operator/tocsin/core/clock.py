"""The wall clock, in one place. The engine never reads it."""

import time
from collections.abc import Callable

from tocsin.core.times import Micros

Clock = Callable[[], Micros]


def wall_clock() -> Micros:
    return time.time_ns() // 1000
