"""The difference between the firings of two versions of the same Sensors."""

from collections.abc import Iterable
from itertools import zip_longest

from tocsin.core.event import Json
from tocsin.core.times import Micros
from tocsin.offline.outcomes import Fired, Outcome

_Moment = tuple[Micros, str, str, str]


def _action(fired: Fired) -> Json:
    """What the outside world would see. The conditions only say when."""
    record = fired.record
    template = {name: value for name, value in record["template"].items() if not name.startswith("conditions")}
    return template, record["payload"], record["resource"], record.get("error")


class Comparison:
    """Holds only the firings that the other side has not matched, so memory grows with the difference alone."""

    def __init__(self, by_sensor: bool) -> None:
        self._by_sensor = by_sensor
        self._old: dict[_Moment, list[Fired]] = {}
        self._new: dict[_Moment, list[Fired]] = {}
        self.same = 0

    def add(self, old: Iterable[Outcome], new: Iterable[Outcome]) -> None:
        for outcomes, own, other in ((old, self._old, self._new), (new, self._new, self._old)):
            for fired in outcomes:
                if isinstance(fired, Fired):
                    self._match(fired, own, other)

    def _match(self, fired: Fired, own: dict[_Moment, list[Fired]], other: dict[_Moment, list[Fired]]) -> None:
        moment = (fired.time, fired.sensor if self._by_sensor else "", fired.firing.trigger, fired.firing.key)
        for index, candidate in enumerate(other.get(moment, ())):
            if _action(candidate) == _action(fired):
                self.same += 1
                del other[moment][index]
                if not other[moment]:
                    del other[moment]
                return
        own.setdefault(moment, []).append(fired)

    def changes(self) -> Iterable[tuple[str, Fired]]:
        """In time order: gained, lost, or changed, which is the same trigger, key and time with another action."""
        for old, new in self.pairs():
            if new:
                yield "changed" if old else "gained", new
            elif old:
                yield "lost", old

    def pairs(self) -> Iterable[tuple[Fired | None, Fired | None]]:
        """The same changes, each as the firing before and the firing after."""
        for moment in sorted(self._old.keys() | self._new.keys()):
            yield from zip_longest(self._old.get(moment, ()), self._new.get(moment, ()))
