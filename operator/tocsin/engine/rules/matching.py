"""Conditions at work: which events one key holds, and when they match. For triggers and joins alike."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from msgspec import structs

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Event, Json
from tocsin.core.times import Micros, format_time
from tocsin.engine.rules.accumulators import Sliding
from tocsin.engine.rules.formulas import Formula
from tocsin.engine.state.format import NEVER, Held
from tocsin.engine.state.rows import LabelledRows
from tocsin.engine.tick import Tick
from tocsin.languages.conditions import Conditions
from tocsin.languages.cron import Cron

# Each by the name of a dependency or rule.
Holding = dict[str, Held]
Inputs = dict[str, list[Event]]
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


class Matcher(ABC):
    """What a key holds comes in and goes back, as a step's state does. None is nothing."""

    state_type: ClassVar[Any]
    has_rows: ClassVar[bool] = False

    def __init__(
        self,
        conditions: Conditions,
        within: Micros | None,
        *,
        resets: Sequence[Cron] = (),
        where: Formula | None = None,
        emit_expired: bool = False,
    ) -> None:
        self.conditions = conditions
        self.has_timers = bool(within and conditions.held)
        self._within, self._where, self._emit_expired = within, where, emit_expired
        self._resets = _Resets(resets) if resets else None
        self._awaited = " or ".join(conditions.awaited)

    def each(self, inputs: Inputs) -> list[Match]:
        """For conditions that hold nothing."""
        return [{name: event} for name in self.conditions.names for event in inputs.get(name, ())]

    @abstractmethod
    def run(self, held: Any, inputs: Inputs, tick: Tick) -> tuple[Any, list[Match]]: ...

    @abstractmethod
    def due(self, held: Any) -> Micros: ...

    @abstractmethod
    def expire(self, held: Any, tick: Tick, matches: list[Match]) -> Any:
        """Forgets what `within` has ended by the tick's instant, adding to `matches`."""

    @abstractmethod
    def rewind(self, held: Any, time: Micros) -> None: ...

    @abstractmethod
    def describe(self, held: Any, rows: LabelledRows | None, now: Micros) -> dict[str, Json]: ...

    def adapt(self, held: Any) -> Any:
        return held

    def new_accumulators(self) -> list[Sliding]:
        return []

    def _accepts(self, pair: Match, newest: str, tick: Tick) -> bool:
        if self._where is None:
            return True
        joined = structs.replace(pair[newest], data={name: event.data for name, event in pair.items()}, input=newest)
        try:
            return self._where.truth(joined, tick.scope)
        except EvaluationError as error:
            tick.skip(pair[newest], "unusable_test", f"the pair is no match: {error}")
            return False

    def _ran_out(self, name: str, event: Event, tick: Tick, matches: list[Match]) -> None:
        if self._emit_expired or self.conditions.form == "unless":
            matches.append({name: event})
        else:
            tick.drop(event, "expired", "no partner came in time")

    def _unpartnered(self, event: Event, tick: Tick, *, tested: bool) -> None:
        names = " or ".join(self.conditions.held)
        if tested:
            tick.drop(event, "no_match", f"where is not true of it and any {names} that is held")
        else:
            tick.drop(event, "nothing_held", f"no {names} is held")

    def _cancelled(self, first: tuple[str, Event], name: str, event: Event, tick: Tick) -> None:
        tick.drop(first[1], "cancelled", f"{name} came in time")
        tick.node.note(tick.time, "passed", tick.key, event, f"it cancelled the wait after {first[0]}")


class NewestMatcher(Matcher):
    """Holds one event of a name."""

    state_type = Holding
    _keeps_first = False

    def run(self, held: Holding | None, inputs: Inputs, tick: Tick) -> tuple[Holding | None, list[Match]]:
        held = held or {}
        if self._resets and held:
            reset = self._resets.last(tick.arrival)
            for name in [name for name in held if held[name].arrival < reset]:
                tick.drop(held.pop(name).event, "reset", "conditionsReset came while it was held")
        together = self.conditions.form == "together"
        matches = self._together(held, inputs, tick) if together else self._in_order(held, inputs, tick)
        if self._emit_expired:
            for match in matches:
                for event in match.values():
                    tick.drop(event, "matched", "its partner came in time")
            matches = []
        return held or None, matches

    def due(self, held: Holding) -> Micros:
        return min(each.event.time for each in held.values()) + self._within if self._within else NEVER

    def expire(self, held: Holding, tick: Tick, matches: list[Match]) -> Holding | None:
        for name in self.conditions.held:
            if name in held and held[name].event.time + (self._within or 0) <= tick.instant:
                self._ran_out(name, held.pop(name).event, tick, matches)
        return held or None

    def rewind(self, held: Holding, time: Micros) -> None:
        for each in held.values():
            each.event = structs.replace(each.event, time=min(each.event.time, time))

    def adapt(self, held: Holding) -> Holding | None:
        """An edit keeps the events of the names that are still held."""
        names = [name for name in self.conditions.held if name in held]
        if self.conditions.awaited:
            names = sorted(names, key=lambda name: held[name].event.time)[-1:]
        return held if len(names) == len(held) else {name: held[name] for name in names} or None

    def describe(self, held: Holding, rows: LabelledRows | None, now: Micros) -> dict[str, Json]:
        reset = self._resets.last(now) if self._resets else -NEVER
        return {name: describe_event(each.event) for name, each in held.items() if each.arrival >= reset}

    def _together(self, held: Holding, inputs: Inputs, tick: Tick) -> list[Match]:
        stored, newest = [], ""
        for name in self.conditions.names:
            for event in inputs.get(name, ()):
                if name not in held or self._gives_way(held, name, name, event, tick):
                    held[name], newest = Held(tick.arrival, event), name
                    stored.append(event)
        if stored and self.conditions.is_met(held):
            match = {name: held[name].event for name in self.conditions.names if name in held}
            if self._where is None or self._accepts(match, newest, tick):
                held.clear()
                return [match]
        if stored and tick.node.notes is not None:
            missing = ", ".join([name for name in self.conditions.names if name not in held])
            for event in stored:
                tick.hold(event, f"waiting for {missing or 'a partner of which where is true'}")
        return []

    def _in_order(self, held: Holding, inputs: Inputs, tick: Tick) -> list[Match]:
        matches = []
        for name in self.conditions.awaited:
            for event in inputs.get(name, ()):
                first = next(((first_name, each.event) for first_name, each in held.items()), None)
                if first is None or not self._accepts(pair := {first[0]: first[1], name: event}, name, tick):
                    self._unpartnered(event, tick, tested=first is not None)
                    continue
                held.clear()
                if self.conditions.form == "then":
                    matches.append(pair)
                else:
                    self._cancelled(first, name, event, tick)
        for name in self.conditions.held:
            for event in inputs.get(name, ()):
                if not held or self._gives_way(held, next(iter(held)), name, event, tick):
                    held[name] = Held(tick.arrival, event)
                    tick.hold(event, f"waiting for {self._awaited}")
        return matches

    def _gives_way(self, held: Holding, rival: str, name: str, event: Event, tick: Tick) -> bool:
        """Drops either the held event of `rival` or the new one."""
        if self._keeps_first:
            tick.drop(event, "already_held", f"an earlier event of {rival} is held")
            return False
        tick.drop(held.pop(rival).event, "replaced", f"a newer event of {name} came")
        return True


class FirstMatcher(NewestMatcher):
    _keeps_first = True


def describe_event(event: Event) -> dict[str, Json]:
    return {"id": event.id, "time": format_time(event.time), "data": event.data}
