"""Notices a Sensor that is losing events to faults: late ones, unusable ones, or those past a limit."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tocsin.core.drops import SENSOR_FAULTS
from tocsin.core.status import Problem
from tocsin.core.times import MINUTE, Micros, format_duration
from tocsin.engine.engine import NodeCounts
from tocsin.runtime.telemetry.problems import Reason

SAMPLE_SECONDS = 10
_SPAN = 5 * MINUTE
_FEWEST = 10
_MOST_PERCENT = 1
_MOST_NODES_TOLD = 3
_NOTHING = NodeCounts(0, 0, {})


class _Sample(NamedTuple):
    time: Micros
    counts: Mapping[str, NodeCounts]
    # By node, the lateness that would have kept what was late since the sample before.
    lateness: Mapping[str, Micros]


class FaultRates:
    """Over one engine's counts, which start from 0."""

    def __init__(self, now: Micros) -> None:
        self._samples = [_Sample(now, {}, {})]

    def sample(self, now: Micros, counts: Mapping[str, NodeCounts], lateness: Mapping[str, Micros]) -> None:
        # An idle Sensor keeps one sample.
        if lateness or counts != self._samples[-1].counts:
            self._samples.append(_Sample(now, counts, lateness))
        while len(self._samples) > 1 and self._samples[1].time <= now - _SPAN:
            del self._samples[0]

    def warnings(self) -> list[Problem]:
        """As of the last sample. The nodes that dropped the most come first."""
        worst = sorted(self._failing(), reverse=True)[:_MOST_NODES_TOLD]
        return [Reason.EVENTS_DROPPED.problem("; ".join(sentence for _, sentence in worst))] if worst else []

    def _failing(self) -> Iterator[tuple[int, str]]:
        for node, counts in self._samples[-1].counts.items():
            before = self._samples[0].counts.get(node, _NOTHING)
            dropped = Counter(counts.dropped) - Counter(before.dropped)
            faults = Counter({reason: count for reason, count in dropped.items() if reason in SENSOR_FAULTS})
            total, received = faults.total(), counts.received - before.received
            if total < _FEWEST or 100 * total <= _MOST_PERCENT * received:
                continue
            [(reason, _)] = faults.most_common(1)
            sentence = f"{node} dropped {total:,} of {max(received, total):,} events in 5m, most often as {reason}"
            needed = max((sample.lateness.get(node, 0) for sample in self._samples[1:]), default=0)
            if reason == "late" and needed:
                sentence += f": lateness {format_duration(needed)} would have kept them"
            yield total, sentence
