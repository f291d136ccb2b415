"""`hold: all`: every event is held until `within` forgets it, and matches every partner."""

from collections import OrderedDict
from collections.abc import Iterator
from itertools import islice
from typing import cast

import msgspec
from msgspec import Struct, structs

from tocsin.core.event import Event, Json
from tocsin.core.times import Micros
from tocsin.engine.rules.accumulators import Numbered, Sliding
from tocsin.engine.rules.matching import Inputs, Match, Matcher, describe_event
from tocsin.engine.state.format import NEVER, Row
from tocsin.engine.state.rows import LabelledRows
from tocsin.engine.tick import Tick

_MOST_DESCRIBED = 100
# The values of a row. It is labelled by its number.
_NAME, _ARRIVAL, _EVENT, _MATCHED = range(4)


class AllHeld(Struct, array_like=True, gc=False):
    oldest: Micros
    # The last conditionsReset that has been applied.
    reset: Micros


class _ByName(Numbered):
    """The numbers of each name's rows, oldest first."""

    def __init__(self) -> None:
        self.numbers: dict[str, OrderedDict[int, None]] = {}

    def add(self, numbered: tuple[int, str]) -> None:
        self.numbers.setdefault(numbered[1], OrderedDict())[numbered[0]] = None

    def remove(self, numbered: tuple[int, str]) -> None:
        del self.numbers[numbered[1]][numbered[0]]


class AllMatcher(Matcher):
    state_type = AllHeld
    has_rows = True

    def new_accumulators(self) -> list[Sliding]:
        return [_ByName()]

    def run(self, held: AllHeld | None, inputs: Inputs, tick: Tick) -> tuple[AllHeld | None, list[Match]]:
        rows, conditions = tick.rows, self.conditions
        reset = self._resets.last(tick.arrival) if self._resets else -NEVER
        if held and held.reset < reset:
            for row in [row for row in rows if row.values[_ARRIVAL] < reset]:
                tick.drop(_event(row), "reset", "conditionsReset came while it was held")
                rows.remove(row.values[-1])
        matches: list[Match] = []
        for name in conditions.awaited:
            for event in inputs.get(name, ()):
                if not self._meet(name, event, conditions.held, tick, matches):
                    self._unpartnered(event, tick, tested=bool(self._where and rows))
                elif self._emit_expired and conditions.form == "then":
                    tick.drop(event, "matched", "its partner came in time")
        for name in conditions.held:
            partners = () if conditions.awaited else tuple(other for other in conditions.held if other != name)
            for event in inputs.get(name, ()):
                matched = self._meet(name, event, partners, tick, matches)
                if len(rows) >= tick.node.max_rows:
                    tick.drop(event, "window_full", f"{len(rows)} events are held, which is limits.windowEvents")
                    continue
                rows.put(event.time, [name, tick.arrival, event, matched])
                tick.hold(event, f"waiting for {self._awaited or partners[0]}")
        return _state(rows, reset), [] if self._emit_expired else matches

    def _meet(self, name: str, event: Event, partners: tuple[str, ...], tick: Tick, matches: list[Match]) -> bool:
        """Whether a new event has any partner."""
        rows, found = tick.rows, False
        for number in sorted(number for partner in partners for number in _numbers(rows, partner)):
            row = rows[number]
            first = (row.values[_NAME], _event(row))
            pair = {first[0]: first[1], name: event}
            pair = {each: pair[each] for each in self.conditions.names if each in pair}
            if not self._accepts(pair, name, tick):
                continue
            found = True
            if self.conditions.form == "unless":
                rows.remove(number)
                self._cancelled(first, name, event, tick)
                continue
            matches.append(pair)
            if not row.values[_MATCHED]:
                row.values[_MATCHED] = True
                rows.changed(number)
        return found

    def due(self, held: AllHeld) -> Micros:
        return held.oldest + (self._within or 0)

    def expire(self, held: AllHeld, tick: Tick, matches: list[Match]) -> AllHeld | None:
        rows = tick.rows
        while rows and (row := rows.oldest()).time + (self._within or 0) <= tick.instant:
            rows.remove(row.values[-1])
            name, event = row.values[_NAME], _event(row)
            if name not in self.conditions.held:
                tick.drop(event, "expired", f"since an edit, {name} is no longer held")
            elif not row.values[_MATCHED]:
                self._ran_out(name, event, tick, matches)
            elif self._emit_expired:
                tick.drop(event, "matched", "its partner came in time")
        return _state(rows, held.reset)

    def rewind(self, held: AllHeld, time: Micros) -> None:
        held.oldest = min(held.oldest, time)

    def describe(self, held: AllHeld, rows: LabelledRows | None, now: Micros) -> dict[str, Json]:
        """Each name's oldest events, as NAME, NAME #2 and so on."""
        reset = self._resets.last(now) if self._resets else -NEVER
        found = {}
        for name in self.conditions.held if rows else ():
            assert rows
            live = (rows[number] for number in _numbers(rows, name) if rows[number].values[_ARRIVAL] >= reset)
            for place, row in enumerate(islice(live, _MOST_DESCRIBED), 1):
                found[name if place == 1 else f"{name} #{place}"] = describe_event(_event(row))
        return found


def _numbers(rows: LabelledRows, name: str) -> Iterator[int]:
    return iter(cast(_ByName, rows.accumulators[0]).numbers.get(name, ()))


def _event(row: Row) -> Event:
    """A restored row has it as a list."""
    event = row.values[_EVENT]
    return structs.replace(event if isinstance(event, Event) else msgspec.convert(event, Event), time=row.time)


def _state(rows: LabelledRows, reset: Micros) -> AllHeld | None:
    return AllHeld(rows.oldest().time, reset) if rows else None
