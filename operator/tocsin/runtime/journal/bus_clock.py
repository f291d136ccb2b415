"""A Sensor's time: the clock with which the bus stamps messages, steadied, and never running backwards.

This machine's own clock will not do. If it were ahead of the bus's, timers would fire before events that they wait for.
"""

import asyncio

from tocsin.core.clock import SMALLEST_STEP, Clock, Steadied
from tocsin.core.times import SECOND, Micros

# A Sensor whose time is ahead of the bus's runs slower by one part in this many, until the bus has caught up.
_CATCHING_UP = 10


class BusClock:
    def __init__(self, uptime: Clock, reached: Micros) -> None:
        """`reached` is how far the Sensor's time has got."""
        self.known = asyncio.Event()
        self._uptime = uptime
        self._steadied = Steadied(0)
        # The bus's time may be later than we take it to be, by this much.
        self._doubt = 0
        self._reached = reached
        # The Sensor's time and the bus's, when the first was found to be ahead.
        self._ahead_from = (0, 0)

    def observe(self, stamp: Micros, least_age: float, greatest_age: float) -> None:
        """The bus gave this stamp between that many seconds ago."""
        at, doubt = self._uptime(), int((greatest_age - least_age) * SECOND)
        offset = stamp + int(least_age * SECOND) - at
        if self.known.is_set():
            self._reached = self.now()
            self._steadied.observe(offset, at, max(doubt, self._doubt))
        else:
            self._steadied.offset = offset
            self.known.set()
        if not self._steadied.step:
            self._doubt = doubt
        if self._reached > self.now() + self._doubt + SMALLEST_STEP:
            self._ahead_from = (self._reached, self.of_bus())

    def of_bus(self) -> Micros:
        """Never ahead of the bus's own clock, unless that has just been set back."""
        return self._uptime() + self._steadied.offset

    def now(self) -> Micros:
        return self._from_bus(self.of_bus())

    def _from_bus(self, moment: Micros) -> Micros:
        ours, theirs = self._ahead_from
        passed = moment - theirs
        return max(moment, ours + passed - passed // _CATCHING_UP) if ours else moment

    @property
    def step(self) -> Micros:
        """How far the bus's clock is from the Sensor's time."""
        bus_time = self.of_bus()
        return self._steadied.step or bus_time - self._from_bus(bus_time)

    def earliest_stamp(self) -> Micros:
        """No message that is stored from now on is stamped earlier, though a cluster's clocks differ a little."""
        return self.of_bus() + min(0, self._steadied.step) - 2 * SECOND

    def for_expiry(self) -> Micros:
        """The bus's time, less any step that came to be believed."""
        return self.of_bus() - max(0, self._steadied.believed_steps)

    def believable(self, present: Micros) -> range:
        """The stamps that need no correction, for a Sensor that has got to `present`."""
        return range(0) if self.step else range(present - SMALLEST_STEP, self.now() + self._doubt + SMALLEST_STEP)

    def corrected(self, stamp: Micros, present: Micros) -> Micros:
        """No event can have arrived in the future, or before one that was read ahead of it."""
        return max(present, min(self._from_bus(stamp), self.now()))
