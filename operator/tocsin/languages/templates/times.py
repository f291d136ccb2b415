"""Go's Time and Duration, with the methods that a template can call on them. gotime does the arithmetic."""

# ruff: noqa: N802

from datetime import datetime
from typing import Self

import goduration.go as goduration
import gotime.go as gotime
from gotpl import GoFormatSpec

from tocsin.languages.templates.internals import sprintf


class _Named(int):
    """A number that prints as a word, unless a verb such as %d asks for the number."""

    name: str

    @classmethod
    def of(cls, number: int, name: object) -> Self:
        named = cls(number)
        named.name = str(name)
        return named

    def __str__(self) -> str:
        return self.name

    def __go_format__(self, spec: GoFormatSpec) -> str:
        shape = f"{spec.width or ''}{'' if spec.precision is None else f'.{spec.precision}'}"
        return sprintf(f"%{spec.flags}{shape}{spec.verb}", self.name if spec.verb in "vsq" else int(self))

    def String(self) -> str:
        return self.name


class Duration(_Named):
    """In nanoseconds."""

    @classmethod
    def lasting(cls, duration: goduration.Duration) -> Self:
        return cls.of(duration.nanoseconds, duration)

    def Hours(self) -> float:
        return self / 3600e9

    def Minutes(self) -> float:
        return self / 60e9

    def Seconds(self) -> float:
        return self / 1e9

    def Milliseconds(self) -> int:
        return _duration(self).truncate(_duration(10**6)).nanoseconds // 10**6

    def Microseconds(self) -> int:
        return _duration(self).truncate(_duration(1000)).nanoseconds // 1000

    def Nanoseconds(self) -> int:
        return int(self)

    def Abs(self) -> Self:
        return self.lasting(_duration(abs(self)))

    def Round(self, multiple: int | float) -> Self:
        return self.lasting(_duration(self).round(_duration(multiple)))

    def Truncate(self, multiple: int | float) -> Self:
        return self.lasting(_duration(self).truncate(_duration(multiple)))


class Time(datetime):
    """What `now` and `toDate` give. It is a datetime, so that sprig's functions take it."""

    @classmethod
    def of(cls, moment: datetime | gotime.Time) -> Self:
        moment = moment if isinstance(moment, datetime) else moment.to_datetime()
        return cls.combine(moment.date(), moment.timetz())

    def _go(self) -> gotime.Time:
        return gotime.Time.from_datetime(datetime.combine(self.date(), self.timetz()))

    def __str__(self) -> str:
        return str(self._go())

    def String(self) -> str:
        return str(self)

    def Format(self, layout: str) -> str:
        return self._go().format(layout)

    def Add(self, nanoseconds: int | float) -> Self:
        return self.of(self._go().add(_duration(nanoseconds)))

    def AddDate(self, years: int, months: int, days: int) -> Self:
        return self.of(self._go().add_date(years, months, days))

    def Sub(self, other: datetime) -> Duration:
        return Duration.lasting(self._go().subtract(self.of(other)._go()))

    def Round(self, multiple: int | float) -> Self:
        return self.of(self._go().round(_duration(multiple)))

    def Truncate(self, multiple: int | float) -> Self:
        return self.of(self._go().truncate(_duration(multiple)))

    def Compare(self, other: datetime) -> int:
        return self._go().compare(self.of(other)._go())

    def Before(self, other: datetime) -> bool:
        return self.Compare(other) < 0

    def After(self, other: datetime) -> bool:
        return self.Compare(other) > 0

    def Equal(self, other: datetime) -> bool:
        return self.Compare(other) == 0

    def UTC(self) -> Self:
        return self.of(self._go().utc())

    def Local(self) -> Self:
        return self.of(self.astimezone())

    def Location(self) -> str:
        return str(self._go().location)

    def In(self, location: str) -> Self:
        return self.of(self._go().in_location(gotime.Location.load(location)))

    def IsZero(self) -> bool:
        return self._go().is_zero()

    def IsDST(self) -> bool:
        return bool(self.dst())

    def Year(self) -> int:
        return self.year

    def Month(self) -> int:
        return _Named.of(self.month, self.Format("January"))

    def Day(self) -> int:
        return self.day

    def Weekday(self) -> int:
        return _Named.of(self.isoweekday() % 7, self.Format("Monday"))

    def YearDay(self) -> int:
        return self.timetuple().tm_yday

    def Hour(self) -> int:
        return self.hour

    def Minute(self) -> int:
        return self.minute

    def Second(self) -> int:
        return self.second

    def Nanosecond(self) -> int:
        return self.microsecond * 1000

    def Unix(self) -> int:
        return self._go().unix()

    def UnixMilli(self) -> int:
        return self.UnixMicro() // 1000

    def UnixMicro(self) -> int:
        return self.Unix() * 10**6 + self.microsecond

    def UnixNano(self) -> int:
        return self.UnixMicro() * 1000


def _duration(nanoseconds: int | float) -> goduration.Duration:
    """Go lets a constant such as 36e11 stand for a whole number."""
    return goduration.Duration(int(nanoseconds))


METHODS = frozenset(name for kind in (Time, Duration) for name in dir(kind) if name[0].isupper())
