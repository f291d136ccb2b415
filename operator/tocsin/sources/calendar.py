"""The calendar source: an event at each tick of an interval or a cron schedule."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from tocsin.core.clock import SMALLEST_STEP, machine_clock, wall_clock
from tocsin.core.event import Json
from tocsin.core.spec import Duration, Fault, Spec, TimeZone
from tocsin.core.times import MILLISECOND, MINUTE, SECOND, Micros, format_duration, format_time, parse_time, to_datetime
from tocsin.languages.cron import Cron, CronText, compile_cron
from tocsin.sources.base import FilteredSource, SourceContext, go_time
from tocsin.sources.patience import publish_all, save

MAX_CATCH_UP = 1000
# Without catch-up, a tick this recent is still sent at the start, so that a rollout or a failover costs none.
_GRACE = MINUTE
# Timers stand still while a machine sleeps, and the wall clock can be set.
_LONGEST_SLEEP = 10 * SECOND
_DATE = re.compile(r"(\d{4})-?(\d\d)-?(\d\d)([T ][\d:.]+(Z|[+-][\d:]+)?)?")


def _days(item: str) -> list[date]:
    found = [_DATE.fullmatch(part.strip()) for part in item.strip().upper().removeprefix("EXDATE:").split(",")]
    try:
        if all(found):
            return [date(int(match[1]), int(match[2]), int(match[3])) for match in found if match]
    except ValueError:
        pass
    raise ValueError(f"{item!r} is not a date: write it like 2026-12-25 or EXDATE:20261225T000000Z")


def _check_days(item: str) -> str:
    _days(item)
    return item


class Catchup(Spec):
    """Sends the ticks that were missed while no replica ran."""

    enabled: bool = Field(False, description=f"Send missed ticks at the start, the newest {MAX_CATCH_UP} at most.")
    max_duration: Duration | None = Field(None, description="Leave out missed ticks that are older than this.")


class ConfigMapPersistence(Spec):
    """Accepted for Argo Events' manifests. The last tick is kept on the bus, so no ConfigMap is read or made."""

    name: str = Field("", description="Not used.")
    create_if_not_exist: bool = Field(False, description="Not used.")


class Persistence(Spec):
    catchup: Catchup | None = Field(None, description="Sends the ticks that were missed while no replica ran.")
    config_map: ConfigMapPersistence | None = Field(None, description="Not needed: the last tick is kept on the bus.")


@dataclass(frozen=True, slots=True)
class _Interval:
    origin: Micros
    length: Micros

    def at_or_before(self, instant: Micros) -> Micros:
        return instant - (instant - self.origin) % self.length

    def after(self, instant: Micros) -> Micros:
        return self.at_or_before(instant) + self.length


class CalendarSource(FilteredSource):
    """Emits eventTime, the scheduled time, at each tick."""

    schedule: CronText | None = Field(None, description="A cron schedule of five fields. It wins over interval.")
    interval: Duration | None = Field(None, description="The time between ticks, and before the first.")
    timezone: TimeZone = Field("UTC", description="The IANA zone of schedule, exclusionDates and eventTime.")
    exclusion_dates: list[Annotated[str, AfterValidator(_check_days)]] = Field(
        [], description="Days with no ticks, as 2026-12-25 or EXDATE:20261225T000000Z."
    )
    persistence: Persistence | None = Field(None, description="What happens to ticks that were missed.")

    def faults(self) -> Iterator[Fault]:
        if self.schedule:
            return
        if self.interval is None:
            yield Fault((), "give a schedule or an interval")
        elif self.interval < MILLISECOND:
            yield Fault(("interval",), "must be 1ms or longer")

    async def run(self, context: SourceContext) -> None:
        saved = context.checkpoint.load()
        if isinstance(saved, dict) and saved.get("plan") == self._plan:
            last = parse_time(saved["last"])
        else:
            last = wall_clock()
            await save(context, self._position(last))
        ticks = self._ticks(last)
        context.ready()
        # Ticks that a step of the clock leaps over are missed, as are those before the start.
        steps, went_back = None, False
        while True:
            now = wall_clock()
            if now < last - SMALLEST_STEP:
                leap, last, ticks = (last - now) // SECOND * SECOND, now, self._ticks(now)
                await save(context, self._position(last))
                context.warn(f"the clock went back by {format_duration(leap)}: ticks go on from {format_time(now)}")
                went_back = True
            elif now < (due := ticks.after(last)):
                steps = machine_clock.believed_steps
                await asyncio.sleep(min(due - now, _LONGEST_SLEEP) / SECOND)
            else:
                bounds = (last, MAX_CATCH_UP) if steps == machine_clock.believed_steps else self._catch_up_bounds(now)
                steps = machine_clock.believed_steps
                last = await self._send_due(context, ticks, last, now, *bounds)
                if went_back:
                    went_back = False
                    context.warn("")

    def _ticks(self, origin: Micros) -> Cron | _Interval:
        return compile_cron(self.schedule, self.timezone) if self.schedule else _Interval(origin, self.interval or 0)

    def _catch_up_bounds(self, now: Micros) -> tuple[Micros, int]:
        """The earliest missed tick that may be sent, and how many."""
        catchup = self.persistence.catchup if self.persistence else None
        if not (catchup and catchup.enabled):
            return now - _GRACE, 1
        return now - catchup.max_duration if catchup.max_duration else 0, MAX_CATCH_UP

    async def _send_due(
        self, context: SourceContext, ticks: Cron | _Interval, last: Micros, now: Micros, earliest: Micros, most: int
    ) -> Micros:
        """Send the newest of the ticks since `last`, and return the new last."""
        newest = tick = ticks.at_or_before(now)
        if newest is None or newest <= last:
            return last
        due: list[Micros] = []
        while tick is not None and tick > last and tick >= earliest and len(due) < most:
            due.append(tick)
            tick = ticks.at_or_before(tick - 1)
        if tick is not None and tick > last:
            span = f"{format_time(ticks.after(last))} to {format_time(tick)}"
            context.dropped("missed", f"the ticks from {span} were missed, and are beyond persistence.catchup")
        await publish_all(context, (self._event(tick) for tick in reversed(due) if not self._is_excluded(tick)))
        await save(context, self._position(newest))
        return newest

    def _event(self, tick: Micros) -> tuple[str, Json]:
        return format_time(tick), self.with_metadata({"eventTime": go_time(tick, self.timezone)})

    def _is_excluded(self, tick: Micros) -> bool:
        return to_datetime(tick).astimezone(ZoneInfo(self.timezone)).date() in self._excluded

    @cached_property
    def _excluded(self) -> frozenset[date]:
        return frozenset(day for item in self.exclusion_dates for day in _days(item))

    @property
    def _plan(self) -> str:
        """An edit that changes this starts afresh: the new plan's past ticks were never due."""
        return f"{self.schedule} in {self.timezone}" if self.schedule else format_duration(self.interval or 0)

    def _position(self, last: Micros) -> Json:
        return {"plan": self._plan, "last": format_time(last)}
