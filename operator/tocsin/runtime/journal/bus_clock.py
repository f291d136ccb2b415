"""A Sensor's time: the clock with which the bus stamps messages, steadied, and never running backwards.

This machine's own clock will not do. If it were ahead of the bus's, timers would fire before events that they wait for.
"""

from tocsin.core.clock import BELIEVED_AFTER, SMALLEST_STEP, Clock, Steadied
from tocsin.core.times import MINUTE, SECOND, Micros
from tocsin.core.waiting import Flag

# A Sensor whose time is ahead of the bus's runs slower by one part in this many, until the bus has caught up.
_CATCHING_UP = 10
_FAR_AHEAD = 2 * MINUTE


class BusClock:
    def __init__(self, uptime: Clock, machine: Clock, reached: Micros) -> None:
        """`reached` is how far the Sensor's time has got."""
        self.known = Flag()
        self._uptime, self._machine = uptime, machine
        self._steadied = Steadied(0)
        # The bus's time may be later than we take it to be, by this much.
        self._doubt = 0
        self._began = (reached, uptime())
        # The Sensor's time and the bus's, when the first was found to be ahead.
        self._ahead_from = (0, 0)

    def observe(self, stamp: Micros, least_age: float, greatest_age: float) -> None:
        """The bus gave this stamp between that many seconds ago."""
        at, doubt = self._uptime(), int((greatest_age - least_age) * SECOND)
        bus_time, steadied = stamp + int(least_age * SECOND), self._steadied
        reached, tolerance = self.now() if self.known.is_set() else self._began[0], max(doubt, self._doubt)
        if not self.known.is_set():
            # A clock that is far ahead of both the journal and this machine is more likely wrong than they are.
            otherwise = max(reached, self._machine())
            steadied.offset = (otherwise if bus_time > otherwise + _FAR_AHEAD else bus_time) - at
        elif abs(bus_time - reached) <= SMALLEST_STEP + tolerance:
            steadied.offset = bus_time - at
        believed = steadied.offset
        steadied.observe(bus_time - at, at, tolerance)
        if not steadied.step:
            self._doubt = doubt
        if reached <= self.of_bus() + tolerance + SMALLEST_STEP:
            self._ahead_from = (0, 0)
        elif not self._ahead_from[0] or abs(steadied.offset - believed) > SMALLEST_STEP:
            self._ahead_from = (reached, self.of_bus())
        self.known.set()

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

    def for_expiry(self) -> Micros:
        """The bus's time, less any step that came to be believed. At first, the time before this leader is left out."""
        reached, began_at = self._began
        bus_time, led_for = self.of_bus() - max(0, self._steadied.believed_steps), self._uptime() - began_at
        return bus_time if led_for > 2 * BELIEVED_AFTER else min(bus_time, reached + led_for)

    def believable(self, present: Micros) -> range:
        """The stamps that need no correction, for a Sensor that has got to `present`."""
        return range(0) if self.step else range(present - SMALLEST_STEP, self.now() + self._doubt + SMALLEST_STEP)

    def corrected(self, stamp: Micros, present: Micros) -> Micros:
        """No event can have arrived in the future, or before one that was read ahead of it."""
        return max(present, min(self._from_bus(stamp), self.now()))
