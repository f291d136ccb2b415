"""Instants and durations, both as whole microseconds, so that arithmetic on them is exact."""

import re
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from functools import lru_cache

Micros = int

MILLISECOND = 1_000
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LONGEST = 2**63 // 1000  # Go's limit, some 292 years
_UNITS: dict[str, Decimal | int] = {
    "ns": Decimal("0.001"),
    "us": 1,
    "µs": 1,
    "ms": MILLISECOND,
    "s": SECOND,
    "m": MINUTE,
    "h": HOUR,
    "d": DAY,
}
_PART = re.compile(rf"(\d+\.?\d*|\.\d+)({'|'.join(_UNITS)})")
_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:?\d\d)?")


def parse_duration(text: str) -> Micros:
    """Go's form (90s, 1h30m), plus d for days."""
    # The length comes first, since the pattern takes minutes over a few thousand digits.
    if text != "0" and (not 0 < len(text) <= 64 or _PART.sub("", text)):
        raise ValueError(f"{text[:80]!r} is not a duration: write it like 500ms, 90s, 1h30m or 7d")
    total = int(sum((Decimal(amount) * _UNITS[unit] for amount, unit in _PART.findall(text)), Decimal()))
    if total > _LONGEST:
        raise ValueError(f"{text!r} is too long: the limit is 292 years")
    return total


def format_duration(duration: Micros) -> str:
    parts = []
    for unit, size in (("d", DAY), ("h", HOUR), ("m", MINUTE)):
        count, duration = divmod(duration, size)
        if count:
            parts.append(f"{count}{unit}")
    if duration or not parts:
        parts.append(f"{Decimal(duration) / SECOND:f}s")
    return "".join(parts)


def parse_time(text: str) -> Micros:
    """RFC 3339; no zone means UTC, and a space may stand for the T."""
    spelled = text.strip().upper()
    if not _RFC_3339.fullmatch(spelled):
        raise ValueError(f"{text!r} is not a time: write it like 2026-01-05T09:30:00Z")
    return from_datetime(datetime.fromisoformat(spelled))


@lru_cache(maxsize=16)  # The events of a batch share a time.
def format_time(instant: Micros) -> str:
    """RFC 3339 in UTC, with a fraction only where there is one."""
    second, micros = divmod(instant, SECOND)
    return f"{_format_second(second)}.{micros:06}".rstrip("0") + "Z" if micros else f"{_format_second(second)}Z"


@lru_cache(maxsize=16)
def _format_second(second: int) -> str:
    """Most times that are written are the present one."""
    return to_datetime(second * SECOND).isoformat()[:-6]


def from_datetime(moment: datetime) -> Micros:
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    return since.days * DAY + since.seconds * SECOND + since.microseconds


def to_datetime(instant: Micros) -> datetime:
    return _EPOCH + timedelta(microseconds=instant)
