"""`throttle: DURATION` passes an event, then none until that long after it."""

from msgspec import Struct

from tocsin.core.event import Event, Json
from tocsin.core.times import Micros, format_duration, format_time
from tocsin.engine.rules.steps.base import StatefulStep
from tocsin.engine.state.store import Rows
from tocsin.engine.tick import Tick


class Passed(Struct, array_like=True, gc=False):
    time: Micros


class ThrottleStep(StatefulStep[Passed]):
    state_type = Passed

    def __init__(self, duration: Micros) -> None:
        self._duration = duration
        self._too_soon = f"another event passed less than {format_duration(duration)} before"
        self.durations = [duration]

    def take(self, state: Passed | None, event: Event, tick: Tick) -> Passed:
        if state and state.time <= tick.time < state.time + self._duration:
            tick.drop(event, "throttled", self._too_soon)
            return state
        tick.forward(event)
        return Passed(tick.time)

    def describe(self, state: Passed, rows: Rows | None) -> dict[str, Json]:
        return {"passed": format_time(state.time), "until": format_time(state.time + self._duration)}
