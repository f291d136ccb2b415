"""Times as events and files spell them, where the order of year, month and day is plain. dateutil reads them."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

from tocsin.core.times import Micros, from_datetime, parse_time

_LONGEST = 100
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_CLOCK = r"\d\d:\d\d:\d\d"
# dateutil guesses at anything, so it sees only text with a whole date: the year first, or the month by name.
_WHOLE_DATE = re.compile(
    rf"(?:[a-z]{{3,9}}\.?,? +)?"
    rf"(?:\d{{4}}[-/.](?:0?[1-9]|1[0-2]|{_MONTH})[-/.]\d\d?|\d{{8}}T\d{{4,6}}"
    rf"|{_DAY}[-/. ]*{_MONTH}[-/, ]*\d{{4}}|{_MONTH}[-/ ]+{_DAY}(?:[-/, ]+| {_CLOCK} (?:\S+ )?)\d{{4}})(?!\d)",
    re.IGNORECASE | re.ASCII,
)
_RESPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r" m=[-+][\d.]+$", ""),  # Go's monotonic reading
        # A zone's name after its offset, as Go, JavaScript and Java write it.
        (r"([-+]\d\d:?\d\d|Z)(?: [A-Za-z]+| [-+]\d+| ?\(.*\)|\[.*\])$", r"\1"),
        (r"(?:GMT|UTC)(?=[-+]\d)", ""),  # dateutil would turn the sign round
        (rf"(?i)^([a-z]+day, \d\d-{_MONTH}-)(\d\d )", r"\g<1>20\2"),  # HTTP's older date
        (r"(?<=/\d{4}):", " "),  # a web server's log
    )
]
_YEAR_LAST = re.compile(r"^(\d\d?)([-/.])(\d\d?)\2(\d{4})(?!\d),?", re.ASCII)


def read_time(text: str) -> Micros:
    """No zone means UTC. Raises ValueError for 05/01/2026, and for a zone given only by a name such as CST."""
    with suppress(ValueError):
        return parse_time(text)
    spelled = " ".join(text.split()) if len(text) <= _LONGEST else ""
    for pattern, replacement in _RESPELLINGS:
        spelled = pattern.sub(replacement, spelled)
    spelled = _YEAR_LAST.sub(_year_first, spelled)
    if not _WHOLE_DATE.match(spelled):
        raise ValueError("not a time in a known order")
    from dateutil.parser import parse

    try:
        return from_datetime(parse(spelled, default=datetime(1970, 1, 1, tzinfo=UTC), tzinfos=_zone))
    except (ArithmeticError, TypeError):
        raise ValueError("not a time") from None


def _year_first(date: re.Match[str]) -> str:
    """13.01.2026 and 1/13/2026 can each be read in only one way."""
    month, day = sorted((int(date[1]), int(date[3])))
    return f"{date[4]}-{month:02}-{day:02}" if day > 12 or day == month else date[0]


def _zone(name: str | None, offset: int | None) -> timezone:
    if offset is None and name:
        raise ValueError("a zone's short name can stand for several")
    return timezone(timedelta(seconds=offset or 0))
