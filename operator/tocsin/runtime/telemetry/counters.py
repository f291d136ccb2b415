"""What a process has counted. Plain numbers, which cost next to nothing until /metrics is read."""

import math
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field

from tocsin.core.times import SECOND, Micros
from tocsin.runtime.telemetry.refusals import Refusals

_LONGEST_ERROR = 1000
BUCKET_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 3600)
_BUCKET_MICROS = [*(round(seconds * SECOND) for seconds in BUCKET_SECONDS), math.inf]


@dataclass(slots=True)
class Timings:
    buckets: list[int] = field(default_factory=lambda: [0] * (len(BUCKET_SECONDS) + 1))
    total: float = 0

    def observe(self, seconds: float) -> None:
        self.buckets[bisect_left(BUCKET_SECONDS, seconds)] += 1
        self.total += seconds

    def observe_all(self, times: list[Micros]) -> None:
        """One below 0, as clocks that disagree can give, counts as 0. The list is sorted in place."""
        times.sort()
        self.total += sum(times[bisect_left(times, 0) :]) / SECOND
        done = 0
        while done < len(times):
            bucket = bisect_left(_BUCKET_MICROS, times[done])
            end = bisect_right(times, _BUCKET_MICROS[bucket], done)
            self.buckets[bucket], done = self.buckets[bucket] + end - done, end


@dataclass(slots=True)
class TriggerCounters:
    fired: int = 0
    succeeded: int = 0
    failed_attempts: int = 0
    given_up: int = 0
    kept: int = 0
    # Pending firings that never ran to their end, by reason.
    dropped: Counter[str] = field(default_factory=Counter)
    action_time: Timings = field(default_factory=Timings)
    event_to_action: Timings = field(default_factory=Timings)
    last_error: str = ""
    last_error_time: Micros = 0
    # The run of failures that the last one belongs to, and `succeeded` as it was then. So a success costs nothing more.
    _streak: int = 0
    _succeeded_before: int = 0

    def note_failure(self, error: str, now: Micros) -> None:
        self._streak, self._succeeded_before = self.failures_in_a_row + 1, self.succeeded
        self.failed_attempts += 1
        self.last_error, self.last_error_time = error[:_LONGEST_ERROR], now

    @property
    def failures_in_a_row(self) -> int:
        return self._streak if self.succeeded == self._succeeded_before else 0


@dataclass(slots=True)
class SensorCounters:
    received: int = 0
    # Microseconds spent in the engine.
    busy: int = 0
    # Messages that never reached the engine, by reason.
    passed_over: Counter[str] = field(default_factory=Counter)
    # Kept firings that are kept no longer: retried, dropped or expired.
    settled: Counter[str] = field(default_factory=Counter)


@dataclass(slots=True)
class EntryCounters:
    sent: int = 0
    send_failures: int = 0
    restarts: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    refusals: Refusals = field(default_factory=Refusals)
    publish_time: Timings = field(default_factory=Timings)
