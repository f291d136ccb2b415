"""What CEL has here beyond its standard and strings: lists, optional values, more math, geo and parseTime."""

import math
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any

from tocsin.languages.cel.functions import number, time_zone, whole
from tocsin.languages.cel.values import ABSENT, OPERATORS, Optional, equal, index, lookup
from tocsin.languages.evaluation.closures import Function, anything, expect, spend

_EARTH_RADIUS_METRES = 6_371_008.8
_LONGEST_TIME = 200
_NOT_A_POLYGON = "it takes a GeoJSON Polygon, MultiPolygon or Feature, with positions as [longitude, latitude]"

_text = expect("string")
_list = expect("list")


def _optional(value: Any) -> Optional:
    if type(value) is not Optional:
        raise TypeError
    return value


def maybe_index(container: Any, key: Any) -> Optional:
    """a.?b and a[?b]"""
    if type(container) is Optional:
        return container if container.value is ABSENT else maybe_index(container.value, key)
    if type(container) is list:
        return Optional(index(container, key) if 0 <= whole(key) < len(container) else ABSENT)
    return Optional(lookup(container, key) if isinstance(container, Mapping) else ABSENT)


def index_or_chain(container: Any, key: Any) -> Any:
    """After one optional step, the steps that follow are optional too."""
    return maybe_index(container, key) if type(container) is Optional else index(container, key)


def _value(optional: Optional) -> Any:
    if optional.value is ABSENT:
        raise ValueError("the optional has no value: use orValue(DEFAULT)")
    return optional.value


def sorted_by(items: list[Any], keys: list[Any]) -> list[Any]:
    """The keys must be of one kind that has an order."""
    spend(len(items) * len(items).bit_length())
    for left, right in pairwise([*keys, *keys[:1]]):
        OPERATORS["<"](left, right)
    if len({type(key) is str for key in keys}) > 1:
        keys = [number(key) for key in keys]
    return [items[place] for place in sorted(range(len(items)), key=keys.__getitem__)]


def _slice(items: list[Any], start: int, end: int) -> list[Any]:
    if not 0 <= start <= end <= len(items):
        raise ValueError(f"{start} to {end} is not within a list of {len(items)}")
    return items[start:end]


def _distinct(items: list[Any]) -> list[Any]:
    if {type(item) for item in items} in ({str}, {int}, {float}, {int, float}):
        return list(dict.fromkeys(items))
    found: list[Any] = []
    for item in items:
        spend(len(found))
        if not any(equal(item, other) for other in found):
            found.append(item)
    return found


def _flatten(items: list[Any], depth: int = 1) -> list[Any]:
    if depth < 0:
        raise ValueError("the depth must not be negative")
    spend(len(items))
    return [each for item in items for each in (_flatten(item, depth - 1) if depth and type(item) is list else [item])]


def _range(count: int) -> list[int]:
    spend(max(count, 0))
    return list(range(count))


def _real(function: Callable[..., float], *checks: Callable[[Any], Any], optional: int = 0) -> Function:
    def run(*numbers: float) -> float:
        try:
            return function(*numbers)
        except (ValueError, ZeroDivisionError):
            return math.nan
        except OverflowError:
            return math.inf

    return Function(run, checks, optional)


def _latitude(value: Any) -> float:
    if not -90 <= (degrees := float(number(value))) <= 90:
        raise ValueError(f"{degrees} is not a latitude: give the latitude first, then the longitude")
    return degrees


def _distance(lat1: float, lon1: float, lat2: float, lon2: float) -> float:
    north, east = math.radians(lat2 - lat1), math.radians(lon2 - lon1)
    narrowing = math.cos(math.radians(lat1)) * math.cos(math.radians(lat2))
    haversine = math.sin(north / 2) ** 2 + narrowing * math.sin(east / 2) ** 2
    return 2 * _EARTH_RADIUS_METRES * math.asin(min(1.0, math.sqrt(haversine)))


def _within(lat: float, lon: float, shape: Any) -> bool:
    """Edges are straight in longitude and latitude, as GeoJSON has them, and belong to the polygon."""
    try:
        shape = shape.get("geometry", shape) if isinstance(shape, Mapping) else {"coordinates": shape}
        polygons = shape["coordinates"] if shape.get("type") == "MultiPolygon" else [shape["coordinates"]]
        return any(
            _side(lon, lat, outer) >= 0 and all(_side(lon, lat, hole) <= 0 for hole in holes)
            for outer, *holes in polygons
        )
    except (AttributeError, LookupError, TypeError):
        raise ValueError(_NOT_A_POLYGON) from None


def _side(x: float, y: float, ring: list[Any]) -> int:
    """1 inside the ring, 0 on it, and -1 outside."""
    spend(4 * len(ring))
    points = [(number(point[0]), number(point[1])) for point in ring]
    if len(points) < 3:
        raise ValueError(_NOT_A_POLYGON)
    side = -1
    for (x1, y1), (x2, y2) in pairwise([*points, points[0]]):
        cross = (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1)
        if not cross and min(x1, x2) <= x <= max(x1, x2) and min(y1, y2) <= y <= max(y1, y2):
            return 0
        if (y1 > y) != (y2 > y) and (cross > 0) == (y2 > y1):
            side = -side
    return side


def _parse_time(text: Any, layout: str, zone: str = "UTC") -> datetime:
    """An offset in the text wins over `zone`. A number serves as text, for dates such as 20260105."""
    text, local = str(text) if type(text) is int else _text(text), time_zone(zone)
    try:
        moment = datetime.strptime(text.strip()[:_LONGEST_TIME], layout[:_LONGEST_TIME])  # noqa: DTZ007
    except Exception:  # a layout that repeats a field fails inside the re module
        raise ValueError(f"{text[:40]!r} is not a time in the layout {layout[:40]!r}") from None
    if moment.tzinfo is None and "%Z" in layout:
        moment = moment.replace(tzinfo=UTC if "UTC" in text.upper() or "GMT" in text.upper() else local)
    return (moment if moment.tzinfo else moment.replace(tzinfo=local)).astimezone(UTC)


FUNCTIONS = {
    "math.pow": _real(math.pow, number, number),
    "math.log": _real(math.log, number, number, optional=1),
    "math.exp": _real(math.exp, number),
    "math.sin": _real(math.sin, number),
    "math.cos": _real(math.cos, number),
    "math.atan2": _real(math.atan2, number, number),
    "geo.distance": Function(_distance, (_latitude, number, _latitude, number)),
    "geo.within": Function(_within, (_latitude, number, anything)),
    "lists.range": Function(_range, (whole,)),
    "optional.of": Function(Optional, (anything,)),
    "optional.ofNonZeroValue": Function(lambda value: Optional(value or ABSENT), (anything,)),
    "optional.none": Function(lambda: Optional(ABSENT), ()),
    "parseTime": Function(_parse_time, (anything, _text, _text), optional=1),
}

METHODS = {
    "sort": Function(lambda items: sorted_by(items, items), (_list,)),
    "slice": Function(_slice, (_list, whole, whole)),
    "distinct": Function(_distinct, (_list,)),
    "flatten": Function(_flatten, (_list, whole), optional=1),
    "first": Function(lambda items: Optional(items[0] if items else ABSENT), (_list,)),
    "last": Function(lambda items: Optional(items[-1] if items else ABSENT), (_list,)),
    "hasValue": Function(lambda optional: optional.value is not ABSENT, (_optional,)),
    "value": Function(_value, (_optional,)),
}
