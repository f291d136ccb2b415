"""Plays a recording to one set of Sensors, or to two for their difference."""

from collections import Counter
from collections.abc import Iterable, Iterator

from tocsin.core.event import Event
from tocsin.core.times import Micros
from tocsin.engine.engine import NodeCounts
from tocsin.offline.comparison import Comparison
from tocsin.offline.outcomes import Outcome
from tocsin.offline.player import Player
from tocsin.resources.loading.manifests import Manifests

Arrivals = Iterable[tuple[Event, Micros]]


class Replay:
    """The Sensors start at the first arrival."""

    def __init__(self, manifests: Manifests, *, explain: bool = False) -> None:
        self._manifests, self._explain = manifests, explain
        self._player: Player | None = None

    def feed(self, event: Event, arrival: Micros) -> Iterator[Outcome]:
        if self._player is None:
            self._player = Player(self._manifests, arrival, explain=self._explain)
        return self._player.feed(event, arrival)

    def finish(self, until: Micros | None) -> Iterable[Outcome]:
        return self._player.finish(until) if self._player else ()

    def play(self, arrivals: Arrivals, until: Micros | None) -> Iterator[Outcome]:
        for event, arrival in arrivals:
            yield from self.feed(event, arrival)
        yield from self.finish(until)

    def counts(self) -> dict[str, dict[str, NodeCounts]]:
        return self._player.counts() if self._player else {}

    def drops(self) -> Counter[str]:
        return self._player.drops() if self._player else Counter()

    def skips(self) -> Counter[str]:
        return self._player.skips() if self._player else Counter()


def compare(old: Manifests, new: Manifests, arrivals: Arrivals, until: Micros | None) -> Comparison:
    before, after = Replay(old), Replay(new)
    # A lone Sensor may have been renamed.
    comparison = Comparison(by_sensor=len(old.sensors) > 1 or len(new.sensors) > 1)
    for event, arrival in arrivals:
        comparison.add(before.feed(event, arrival), after.feed(event, arrival))
    comparison.add(before.finish(until), after.finish(until))
    return comparison
