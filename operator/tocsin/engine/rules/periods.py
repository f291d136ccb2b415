"""Hours, days, weeks and months in a time zone, as a calendar window has them."""

from datetime import date, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from tocsin.core.times import HOUR, MINUTE, SECOND, Micros, from_datetime, to_datetime

Unit = Literal["hour", "day", "week", "month"]


def period_around(time: Micros, unit: Unit, zone: ZoneInfo) -> tuple[Micros, Micros]:
    """Its start, which is at or before `time`, and its end, which is after."""
    if unit == "hour":
        start = _on_the_hour(time, zone)
        # Where the clocks have just changed by half an hour, the hour before has part of this one.
        before = _on_the_hour(start, zone)
        return (start if before == start else min(before + HOUR, time)), start + HOUR
    first = to_datetime(time).astimezone(zone).date()
    if unit == "month":
        first = first.replace(day=1)
    elif unit == "week":
        first -= timedelta(days=first.weekday())
    # Clocks that go back just after midnight give the day before a second turn, once this one has begun.
    while (end := _midnight(following := _following(first, unit), zone)) <= time:
        first = following
    return _midnight(first, zone), end


def _on_the_hour(time: Micros, zone: ZoneInfo) -> Micros:
    local = to_datetime(time).astimezone(zone)
    return time - local.minute * MINUTE - local.second * SECOND - local.microsecond


def _following(first: date, unit: Unit) -> date:
    if unit == "month":
        return (first + timedelta(days=31)).replace(day=1)
    return first + timedelta(days=7 if unit == "week" else 1)


def _midnight(day: date, zone: ZoneInfo) -> Micros:
    return from_datetime(datetime(day.year, day.month, day.day, tzinfo=zone))
