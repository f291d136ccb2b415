"""Conditions at work: which events one key holds, and when they match. For triggers and joins alike."""

from collections.abc import Sequence

from msgspec import structs

from tocsin.core.event import Event, Json
from tocsin.core.times import Micros, format_time
from tocsin.engine.state.format import NEVER, Held
from tocsin.engine.tick import Tick
from tocsin.languages.conditions import Conditions
from tocsin.languages.cron import Cron

Holding = dict[str, Held]
Match = dict[str, Event]


class _Resets:
    """A reset is no timer, which would visit every key: a key looks back for one when something happens to it."""

    def __init__(self, schedules: Sequence[Cron]) -> None:
        self._schedules = schedules
        self._last, self._next = NEVER, -NEVER

    def last(self, arrival: Micros) -> Micros:
        if not self._last <= arrival < self._next:
            ticks = (schedule.at_or_before(arrival) for schedule in self._schedules)
            self._last = max((tick for tick in ticks if tick is not None), default=-NEVER)
            self._next = min(schedule.after(arrival) for schedule in self._schedules)
        return self._last


class Matcher:
    state_type = Holding

    def __init__(
        self, conditions: Conditions, within: Micros | None, resets: Sequence[Cron] = (), *, emit_expired: bool = False
    ) -> None:
        self.conditions = conditions
        self.has_timers = bool(within and conditions.held)
        self._within, self._emit_expired = within, emit_expired
        self._resets = _Resets(resets) if resets else None
        self._awaited = " or ".join(conditions.awaited)

    def each(self, tick: Tick) -> list[Match]:
        """For conditions that hold nothing."""
        return [{name: event} for name in self.conditions.names for event in tick.events.get(name, ())]

    def run(self, held: Holding, tick: Tick) -> list[Match]:
        """Takes the tick's events, then its timers. `held` is changed in place."""
        if self._resets and held:
            reset = self._resets.last(tick.arrival)
            for name in [name for name in held if held[name].arrival < reset]:
                tick.drop(held.pop(name).event, "reset", "conditionsReset came while it was held")
        matches = self._together(held, tick) if self.conditions.form == "together" else self._in_order(held, tick)
        if self._emit_expired:
            for match in matches:
                for event in match.values():
                    tick.drop(event, "matched", "its partner came in time")
            matches = []
        if tick.cause is None and self._within:
            matches += self._expire(held, tick.time - self._within, tick)
        return matches

    def due(self, held: Holding) -> Micros:
        return min(each.event.time for each in held.values()) + self._within if self._within else NEVER

    def rewind(self, held: Holding, time: Micros) -> None:
        for each in held.values():
            each.event = structs.replace(each.event, time=min(each.event.time, time))

    def adapt(self, held: Holding) -> Holding | None:
        """An edit keeps the events of the names that are still held."""
        names = [name for name in self.conditions.held if name in held]
        if self.conditions.awaited:
            names = sorted(names, key=lambda name: held[name].event.time)[-1:]
        return held if len(names) == len(held) else {name: held[name] for name in names} or None

    def describe(self, held: Holding, now: Micros) -> dict[str, Json]:
        reset = self._resets.last(now) if self._resets else -NEVER
        return {name: describe_event(each.event) for name, each in held.items() if each.arrival >= reset}

    def _together(self, held: Holding, tick: Tick) -> list[Match]:
        stored = []
        for name in self.conditions.names:
            for event in tick.events.get(name, ()):
                if name in held:
                    tick.drop(held[name].event, "replaced", f"a newer event of {name} came")
                held[name] = Held(tick.arrival, event)
                stored.append(event)
        if stored and self.conditions.is_met(held):
            match = {name: held[name].event for name in self.conditions.names if name in held}
            held.clear()
            return [match]
        if stored and tick.node.notes is not None:
            missing = "waiting for " + ", ".join([name for name in self.conditions.names if name not in held])
            for event in stored:
                tick.hold(event, missing)
        return []

    def _in_order(self, held: Holding, tick: Tick) -> list[Match]:
        matches = []
        for name in self.conditions.awaited:
            for event in tick.events.get(name, ()):
                if not held:
                    tick.drop(event, "nothing_held", f"no {' or '.join(self.conditions.held)} is held")
                    continue
                first_name, first = held.popitem()
                if self.conditions.form == "then":
                    matches.append({first_name: first.event, name: event})
                else:
                    tick.drop(first.event, "cancelled", f"{name} came in time")
                    tick.node.note(tick.time, "passed", tick.key, event, f"it cancelled the wait after {first_name}")
        for name in self.conditions.held:
            for event in tick.events.get(name, ()):
                if held:
                    tick.drop(held.popitem()[1].event, "replaced", f"a newer event of {name} came")
                held[name] = Held(tick.arrival, event)
                tick.hold(event, f"waiting for {self._awaited}")
        return matches

    def _expire(self, held: Holding, cutoff: Micros, tick: Tick) -> list[Match]:
        matches = []
        for name in self.conditions.held:
            if name in held and held[name].event.time <= cutoff:
                event = held.pop(name).event
                if self._emit_expired or self.conditions.form == "unless":
                    matches.append({name: event})
                else:
                    tick.drop(event, "expired", "no partner came in time")
        return matches


def describe_event(event: Event) -> dict[str, Json]:
    return {"id": event.id, "time": format_time(event.time), "data": event.data}
