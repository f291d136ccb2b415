"""What the bus has lost, said in the log, the metrics and the status. It is journalled, so it outlives the pod."""

from collections import Counter

import msgspec
import structlog

from tocsin.core.clock import Clock
from tocsin.core.status import Problem
from tocsin.core.times import DAY, HOUR, Micros, format_time
from tocsin.runtime.telemetry.problems import Reason

log = structlog.get_logger()

_SHOWN_FOR = DAY
# These come of what a person did, and may well be what they wanted.
_SHOWN_BRIEFLY = dict.fromkeys((Reason.STATE_LEFT_BEHIND.value, Reason.STATE_DISCARDED.value), HOUR)

# By reason, the newest loss's time and message.
Recent = dict[str, tuple[Micros, str]]


class Losses:
    def __init__(self, clock: Clock) -> None:
        self.counts: Counter[Reason] = Counter()
        self._clock = clock
        self._newest: Recent = {}
        self._is_saved = True

    def report(self, reason: Reason, message: str) -> None:
        log.error(message, reason=reason.value)
        self.counts[reason] += 1
        self._newest[reason.value], self._is_saved = (self._clock(), message), False

    def mention(self, reason: Reason, message: str) -> None:
        """For what an edit or a replacement cost, which is no fault of the bus."""
        log.warning(message, reason=reason.value)
        self._newest[reason.value], self._is_saved = (self._clock(), message), False

    def restore(self, entry: bytes | None) -> None:
        for reason, loss in msgspec.json.decode(entry or b"{}", type=Recent).items():
            self._newest[reason] = max(loss, self._newest.get(reason, loss))
        self._is_saved = False

    def recent(self) -> Recent:
        newest = self._newest.items()
        return {why: loss for why, loss in newest if self._clock() < loss[0] + _SHOWN_BRIEFLY.get(why, _SHOWN_FOR)}

    def take_unsaved(self) -> Recent | None:
        was_saved, self._is_saved = self._is_saved, True
        return None if was_saved else self.recent()

    def warnings(self) -> list[Problem]:
        return [
            Problem(reason, f"at {format_time(time)[:19]}Z {message}")
            for reason, (time, message) in self.recent().items()
        ]
