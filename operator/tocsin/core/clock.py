"""The time of day, in one place, and steadied against a clock that is suddenly set wrong. The engine never reads it."""

import time
from collections.abc import Callable

from tocsin.core.times import MINUTE, SECOND, Micros

Clock = Callable[[], Micros]

# A smaller correction is followed at once.
SMALLEST_STEP = 5 * SECOND
# A step that lasts this long was a correction after all.
BELIEVED_AFTER = 5 * MINUTE

# Both go on while a laptop sleeps, so that waking is no step. macOS has only the second.
_UPTIME = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


def uptime() -> Micros:
    return time.clock_gettime_ns(_UPTIME) // 1000


class Steadied:
    """Follows a clock by its offset from the uptime, but not across a step until that has lasted."""

    def __init__(self, offset: Micros) -> None:
        self.offset = offset
        # How far the clock is now from the time that is believed. 0 while they agree.
        self.step = 0
        # The sum of the steps that came to be believed. Nothing is deleted on their strength.
        self.believed_steps = 0
        self._stepped_at = 0

    def observe(self, offset: Micros, at: Micros, doubt: Micros = 0) -> None:
        step = offset - self.offset
        if abs(step) <= SMALLEST_STEP + doubt:
            self.offset, self.step = offset, 0
        elif not self.step or abs(step - self.step) > SMALLEST_STEP + doubt:
            self.step, self._stepped_at = step, at
        elif at >= self._stepped_at + BELIEVED_AFTER:
            self.offset, self.step = offset, 0
            self.believed_steps += step


machine_clock = Steadied(time.time_ns() // 1000 - uptime())


def wall_clock() -> Micros:
    at = uptime()
    machine_clock.observe(time.time_ns() // 1000 - at, at)
    return at + machine_clock.offset
