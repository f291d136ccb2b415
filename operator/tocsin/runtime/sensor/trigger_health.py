"""How each trigger of a leading Sensor is doing, for its status."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import aclosing, suppress

from tocsin.core.errors import TocsinError
from tocsin.core.status import Problem, TriggerStatus
from tocsin.core.times import Micros
from tocsin.runtime.delivery.failed import FailedFirings
from tocsin.runtime.delivery.pending import Target
from tocsin.runtime.telemetry.error_kinds import kind_of_error
from tocsin.runtime.telemetry.problems import Reason

# Fewer failed attempts in a row than this are a hiccup.
_STREAK = 3
# A count of the kept firings is followed by a rest this many times as long.
_REST = 30
_MOST_TOLD = 3


class TriggerHealth:
    """The bus counts a Sensor's kept firings only as a whole, so they are read through now and then, if they change."""

    def __init__(self, targets: Mapping[str, Target], failed: FailedFirings, pending_of: Callable[[str], int]) -> None:
        self._targets, self._failed, self._pending_of = targets, failed, pending_of
        self._counted: Counter[str] = Counter()
        self._newest: dict[str, tuple[Micros, str]] = {}
        # Each trigger's counter of kept firings, when they were last counted.
        self._kept_before = self._kept()
        self._rest_until = 0.0

    def _kept(self) -> Counter[str]:
        return Counter({name: target.counters.kept for name, target in self._targets.items()})

    def _failed_counts(self) -> Counter[str]:
        total, counts = self._failed.count, self._counted + (self._kept() - self._kept_before)
        return Counter({name: min(count, total) for name, count in counts.items() if total})

    async def recount(self) -> None:
        kept, started = self._kept(), time.monotonic()
        if not self._failed.count:
            self._counted, self._kept_before = Counter(), kept
        elif (kept != self._kept_before or self._counted.total() != self._failed.count) and started > self._rest_until:
            counted: Counter[str] = Counter()
            # The bus's trouble is reported elsewhere, and the last count stands meanwhile.
            with suppress(TocsinError):
                async with aclosing(self._failed.scan()) as scan:
                    async for each in scan:
                        failure = each.failure
                        counted[failure.firing.trigger] += 1
                        self._newest[failure.firing.trigger] = failure.time, failure.error
                self._counted, self._kept_before = counted, kept
            self._rest_until = started + (time.monotonic() - started) * _REST

    def statuses(self) -> list[TriggerStatus]:
        """A trigger that was removed is listed while firings of it are kept."""
        failed, found = self._failed_counts(), []
        for name in dict.fromkeys([*self._targets, *failed]):
            when, error = self._newest.get(name, (0, ""))
            if (target := self._targets.get(name)) and target.counters.last_error_time > when:
                when, error = target.counters.last_error_time, target.counters.last_error
            found.append(
                TriggerStatus(name, self._pending_of(name), failed[name], error and kind_of_error(error), when)
            )
        return found

    def warnings(self, statuses: list[TriggerStatus]) -> Iterator[Problem]:
        """They hold no count, so that the resource's status need not be written for each firing."""
        if kept := [each for each in statuses if each.failed]:
            yield Reason.FIRINGS_FAILED.problem(f"firings of {_told(kept)} failed for good: see tocsin failed list")
        elif self._failed.count:
            # A new leader has yet to count whose they are.
            yield Reason.FIRINGS_FAILED.problem("firings failed for good: see tocsin failed list")
        streaks = {name for name, target in self._targets.items() if target.counters.failures_in_a_row >= _STREAK}
        if failing := [each for each in statuses if each.pending and each.name in streaks]:
            yield Reason.ATTEMPTS_FAILING.problem(f"attempts of {_told(failing)} keep failing")


def _told(statuses: list[TriggerStatus]) -> str:
    told = [f"trigger {each.name}" + (f" ({each.last_error})" if each.last_error else "") for each in statuses]
    return ", ".join(told[:_MOST_TOLD]) + (" and others" if told[_MOST_TOLD:] else "")
