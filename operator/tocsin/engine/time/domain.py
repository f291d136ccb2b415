"""Dependencies that rules or conditions join, with all that is downstream of them. A key has a clock in each."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from tocsin.core.times import Micros
from tocsin.engine.state.format import Clock
from tocsin.engine.state.store import KeyState, Slot, Store
from tocsin.engine.tick import Tick


class Runner(Protocol):
    """A rule or a trigger."""

    # Its place in a tick: the rules as listed, then the triggers.
    position: int

    def run(self, tick: Tick) -> None: ...

    def rewind(self, store: Store, owner: KeyState, time: Micros) -> None:
        """No wait or window of this key may have begun after `time`."""


@dataclass(slots=True, eq=False)
class Domain:
    # Of its clock, among a key's cells.
    index: int
    clock_name: str
    keyed: bool
    lateness: Micros
    # With no `time` and no lateness, every key's clock is the present moment, and nothing waits or is late.
    on_arrival: bool
    # How many times its events have been re-keyed. At one instant, shallower domains' timers run first.
    depth: int
    # Whether its events make or refresh their key's state.
    tracked: bool = False
    runners: list[Runner] = field(default_factory=list)
    # Each slot that can have a timer, and when that is due for a given state.
    timers: list[tuple[Slot, Callable[[Any], Micros]]] = field(default_factory=list)

    def clock(self, state: KeyState) -> Clock:
        clock: Clock | None = state.cells[self.index]
        if clock is None:
            clock = state.cells[self.index] = Clock(self.clock_name)
        return clock

    def behind(self, state: KeyState) -> Micros:
        """How far the key's clock is behind the present moment."""
        clock: Clock | None = state.cells[self.index]
        return 0 if clock is None or clock.newest is None else clock.lag + self.lateness

    def accept(self, state: KeyState, time: Micros, arrival: Micros) -> None:
        """Sets the key's clock by an event that is going to be applied."""
        clock = self.clock(state)
        if not self.on_arrival and (clock.newest is None or time > clock.newest):
            clock.newest, clock.lag = time, arrival - time
