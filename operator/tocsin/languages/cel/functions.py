"""CEL's standard functions, and its strings and math extensions."""

import math
import operator
import re
import string
from collections.abc import Callable, Mapping
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

from tocsin.core.times import SECOND, parse_duration, parse_time, to_datetime
from tocsin.languages.cel.values import Type, as_number, bounded, to_text, type_of
from tocsin.languages.evaluation.closures import (
    NUMBERS,
    Function,
    anything,
    expect,
    half_away_from_zero,
    join,
    last_index,
    matches,
    replace,
    rounding,
    shift_left,
    shift_right_unsigned,
    spend,
    spend_on,
    split,
)

_MAX_PRECISION = 100
_BOOLS = dict.fromkeys(("1", "t", "true", "TRUE", "True"), True)
_BOOLS |= dict.fromkeys(("0", "f", "false", "FALSE", "False"), False)
_OFFSET = re.compile(r"([+-]?)(\d\d?):(\d\d)")
_CLAUSE = re.compile(r"%(?:\.([0-9]{1,9}))?(.?)", re.DOTALL)
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
_QUOTED = str.maketrans({raw: "\\" + name for raw, name in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)})

_text = expect("string")
_list = expect("list")


def number(value: Any) -> Any:
    found = value if type(value) in NUMBERS else as_number(value)
    if found is None:
        raise TypeError
    return found


def whole(value: Any) -> int:
    amount = number(value)
    if amount % 1:
        raise ValueError(f"{amount} is not a whole number")
    return int(bounded(int(amount)))


def _int(value: Any) -> Any:
    if type(value) is datetime:
        return (value - to_datetime(0)) // timedelta(seconds=1)
    if type(value) is timedelta:
        return int(value.total_seconds())
    if type(value) is str and as_number(value) is None:
        raise ValueError(f"{value[:40]!r} is not a number")
    return bounded(int(number(value)))


def _uint(value: Any) -> Any:
    if number(value) < 0:
        raise ValueError("the number is negative")
    return _int(value)


def _double(value: Any) -> float:
    if type(value) is str and value.lower().lstrip("+-") in ("nan", "inf", "infinity"):
        return float(value)
    if type(value) is str and as_number(value) is None:
        raise ValueError(f"{value[:40]!r} is not a number")
    return float(number(value))


def _bool(value: Any) -> bool:
    if type(value) is not bool and _text(value) not in _BOOLS:
        raise ValueError(f"{value[:40]!r} is neither true nor false")
    return bool(_BOOLS.get(value, value))


def _timestamp(value: Any) -> datetime:
    if type(value) is datetime:
        return value
    seconds = as_number(value)
    return to_datetime(parse_time(_text(value)[:80]) if seconds is None else round(seconds * SECOND))


def to_duration(value: Any) -> timedelta:
    if type(value) is timedelta:
        return value
    if len(_text(value)) > 80:
        raise ValueError("the text is too long for a duration")
    length = timedelta(microseconds=parse_duration(value[1:] if value.startswith(("+", "-")) else value))
    return -length if value.startswith("-") else length


def time_zone(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        return timezone(timedelta(hours=int(offset[2]), minutes=int(offset[3])) * (-1 if offset[1] == "-" else 1))
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name[:40]!r} is not a time zone") from None


def _time_part(of_moment: Callable[[datetime], int], of_length: Callable[[float], int] | None = None) -> Function:
    def part(value: Any, zone: str | None = None) -> int:
        if type(value) is datetime:
            return of_moment(value.astimezone(UTC if zone is None else time_zone(zone)))
        if type(value) is timedelta and of_length and zone is None:
            return of_length(value / timedelta(milliseconds=1))
        raise TypeError

    return Function(part, (anything, _text), optional=1)


def _within(text: str, position: int) -> int:
    if not 0 <= position <= len(text):
        raise ValueError(f"index {position} is outside a string of {len(text)} characters")
    return position


def _substring(text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else end
    if _within(text, start) > _within(text, end):
        raise ValueError(f"the start, {start}, is after the end, {end}")
    return text[start:end]


def _last_index_of(text: str, part: str, start: int | None = None) -> int:
    return last_index(text if start is None else text[: _within(text, start) + len(part)], part)


def _display(value: Any) -> str:
    spend(1)
    spend_on(value)
    if type(value) is list:
        return f"[{join([_display(item) for item in value], ', ')}]"
    if isinstance(value, Mapping):
        entries = sorted((_display(key), _display(item)) for key, item in value.items())
        return "{" + join([f"{key}: {item}" for key, item in entries], ", ") + "}"
    return "null" if value is None else value.name if type(value) is Type else to_text(value)


def _format_one(verb: str, precision: int, value: Any) -> str:
    if verb == "s":
        return _display(value)
    if verb in ("x", "X") and type(value) in (str, bytes):
        digits: str = (value.encode() if type(value) is str else value).hex()
        return digits.upper() if verb == "X" else digits
    if verb in ("b", "o", "x", "X"):
        return format(int(value) if verb == "b" and type(value) is bool else whole(value), verb)
    if verb not in ("d", "f", "e"):
        raise ValueError(f"%{verb} is not a clause: use %s, %d, %f, %e, %b, %o, %x or %X")
    if precision > _MAX_PRECISION:
        raise ValueError(f"the precision is over {_MAX_PRECISION}")
    amount = number(value)
    return to_text(amount) if verb == "d" or not math.isfinite(amount) else format(amount, f".{precision}{verb}")


def _format(template: str, values: list[Any]) -> str:
    waiting = values[::-1]

    def fill(clause: re.Match[str]) -> str:
        spend(1)
        if clause[0] == "%%":
            return "%"
        if not waiting:
            raise ValueError("there are more clauses than values")
        text = _format_one(clause[2], int(clause[1] or 6), waiting.pop())
        spend_on(text)
        return text

    return _CLAUSE.sub(fill, template)


def _extreme(pick: Callable[[list[Any]], Any]) -> Function:
    def run(*values: Any) -> Any:
        numbers = [number(item) for item in (values[0] if len(values) == 1 and type(values[0]) is list else values)]
        if not numbers:
            raise ValueError("the list is empty")
        return math.nan if any(number != number for number in numbers) else pick(numbers)

    return Function(run, (anything,), variadic=True)


def _sign(number: Any) -> Any:
    return number if number != number else type(number)((number > 0) - (number < 0))


FUNCTIONS = {
    "size": Function(len, (anything,), charged=False),
    "matches": Function(matches, (_text, _text)),
    "int": Function(_int, (anything,)),
    "uint": Function(_uint, (anything,)),
    "double": Function(_double, (anything,)),
    "string": Function(to_text, (anything,)),
    "bool": Function(_bool, (anything,)),
    "bytes": Function(lambda value: value if type(value) is bytes else _text(value).encode(), (anything,)),
    "timestamp": Function(_timestamp, (anything,)),
    "duration": Function(to_duration, (anything,)),
    "type": Function(type_of, (anything,)),
    "dyn": Function(anything, (anything,)),
    "strings.quote": Function(lambda text: f'"{text.translate(_QUOTED)}"', (_text,)),
    "math.greatest": _extreme(max),
    "math.least": _extreme(min),
    "math.ceil": Function(rounding(math.ceil), (number,)),
    "math.floor": Function(rounding(math.floor), (number,)),
    "math.trunc": Function(rounding(math.trunc), (number,)),
    "math.round": Function(rounding(half_away_from_zero), (number,)),
    "math.abs": Function(abs, (number,)),
    "math.sign": Function(_sign, (number,)),
    "math.sqrt": Function(lambda number: math.nan if number < 0 else math.sqrt(number), (number,)),
    "math.isInf": Function(math.isinf, (number,)),
    "math.isNaN": Function(math.isnan, (number,)),
    "math.isFinite": Function(math.isfinite, (number,)),
    "math.bitAnd": Function(operator.and_, (whole, whole)),
    "math.bitOr": Function(operator.or_, (whole, whole)),
    "math.bitXor": Function(operator.xor, (whole, whole)),
    "math.bitNot": Function(operator.invert, (whole,)),
    "math.bitShiftLeft": Function(shift_left, (whole, whole)),
    "math.bitShiftRight": Function(shift_right_unsigned, (whole, whole)),
}

METHODS = {
    "size": FUNCTIONS["size"],
    "matches": FUNCTIONS["matches"],
    "contains": Function(operator.contains, (_text, _text)),
    "startsWith": Function(str.startswith, (_text, _text)),
    "endsWith": Function(str.endswith, (_text, _text)),
    "charAt": Function(lambda text, at: text[_within(text, at) : at + 1], (_text, whole)),
    "indexOf": Function(lambda text, part, at=0: text.find(part, _within(text, at)), (_text, _text, whole), 1),
    "lastIndexOf": Function(_last_index_of, (_text, _text, whole), optional=1),
    "lowerAscii": Function(lambda text: text.translate(_LOWER), (_text,)),
    "upperAscii": Function(lambda text: text.translate(_UPPER), (_text,)),
    "replace": Function(replace, (_text, _text, _text, whole), optional=1),
    "split": Function(split, (_text, _text, whole), optional=1),
    "substring": Function(_substring, (_text, whole, whole), optional=1),
    "trim": Function(str.strip, (_text,)),
    "reverse": Function(lambda value: (value if type(value) is list else _text(value))[::-1], (anything,)),
    "join": Function(join, (_list, _text), optional=1),
    "format": Function(_format, (_text, _list)),
    "getFullYear": _time_part(lambda moment: moment.year),
    "getMonth": _time_part(lambda moment: moment.month - 1),
    "getDate": _time_part(lambda moment: moment.day),
    "getDayOfMonth": _time_part(lambda moment: moment.day - 1),
    "getDayOfWeek": _time_part(lambda moment: moment.isoweekday() % 7),
    "getDayOfYear": _time_part(lambda moment: moment.timetuple().tm_yday - 1),
    "getHours": _time_part(lambda moment: moment.hour, lambda millis: int(millis / 3_600_000)),
    "getMinutes": _time_part(lambda moment: moment.minute, lambda millis: int(millis / 60_000)),
    "getSeconds": _time_part(lambda moment: moment.second, lambda millis: int(millis / 1000)),
    "getMilliseconds": _time_part(
        lambda moment: moment.microsecond // 1000, lambda millis: int(math.fmod(millis, 1000))
    ),
}
