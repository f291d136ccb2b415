"""What the bus has lost, said in the log, the metrics and the status."""

from collections import Counter

import structlog

from tocsin.core.clock import Clock
from tocsin.core.status import Problem
from tocsin.core.times import DAY, Micros, format_time
from tocsin.runtime.telemetry.problems import Reason

log = structlog.get_logger()

_SHOWN_FOR = DAY


class Losses:
    def __init__(self, clock: Clock) -> None:
        self.counts: Counter[Reason] = Counter()
        self._clock = clock
        self._newest: dict[Reason, tuple[Micros, str]] = {}

    def report(self, reason: Reason, message: str) -> None:
        log.error(message, reason=reason.value)
        self.counts[reason] += 1
        self._newest[reason] = (self._clock(), message)

    def warnings(self) -> list[Problem]:
        return [
            reason.problem(f"at {format_time(time)[:19]}Z {message}")
            for reason, (time, message) in self._newest.items()
            if self._clock() < time + _SHOWN_FOR
        ]
