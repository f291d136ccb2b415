"""What an aggregate keeps while values come and go.

A result depends only on the values that are in, never on those that were, so a restore that adds them again
gives the same bits. Values leave oldest first, except under `newestBy`. The Structs
are stored by position: add fields at the end only.
"""

import math
from bisect import bisect_left, insort
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from tocsin.core.event import Json
from tocsin.engine.rules.formulas import Number


class Accumulator(Protocol):
    def add(self, value: Any, /) -> None: ...


class Sliding(Accumulator, Protocol):
    def remove(self, value: Any, /) -> None: ...


class Count(Struct, array_like=True, gc=False, tag="count"):
    count: int = 0

    def add(self, _: Json) -> None:
        self.count += 1

    def remove(self, _: Json) -> None:
        self.count -= 1


class Truths(Struct, array_like=True, gc=False, tag="truths"):
    count: int = 0
    true: int = 0

    def add(self, value: bool) -> None:
        self.count += 1
        self.true += value

    def remove(self, value: bool) -> None:
        self.count -= 1
        self.true -= value


class Moments(Struct, array_like=True, gc=False, tag="moments"):
    """Exact sums, as integers in units of 2**-shift, so that no error builds up and a huge value leaves no trace."""

    count: int = 0
    floats: int = 0
    shift: int = 0
    total: int = 0
    squares: int = 0

    def add(self, value: Number, sign: int = 1) -> None:
        units = self._units(value)
        self.count += sign
        self.floats += sign * isinstance(value, float)
        self.total += sign * units
        self.squares += sign * units * units

    def remove(self, value: Number) -> None:
        self.add(value, -1)

    def sum(self) -> Number | None:
        """Whole numbers add up to a whole number."""
        if not self.count:
            return None
        try:
            return self.total / (1 << self.shift) if self.floats else self.total >> self.shift
        except OverflowError:
            return None

    def mean(self) -> float | None:
        return self.total / (self.count << self.shift) if self.count else None

    def deviation(self) -> float | None:
        if not self.count:
            return None
        spread, scale = self.count * self.squares - self.total**2, (self.count << self.shift) ** 2
        try:
            return math.sqrt(spread / scale)
        except OverflowError:
            return float(math.isqrt(spread // scale))

    def above_mean(self, value: Number) -> float:
        """Raises OverflowError if no float holds it."""
        units = self._units(value)
        return (units * self.count - self.total) / (self.count << self.shift)

    def _units(self, value: Number) -> int:
        numerator, denominator = value.as_integer_ratio()
        finer = denominator.bit_length() - 1 - self.shift
        if finer <= 0:
            return numerator << -finer
        self.shift += finer
        self.total <<= finer
        self.squares <<= 2 * finer
        return numerator


class First(Struct, array_like=True, gc=False, tag="first"):
    value: Json = None

    def add(self, value: Json) -> None:
        if self.value is None:
            self.value = value


class Last(Struct, array_like=True, gc=False, tag="last"):
    value: Json = None

    def add(self, value: Json) -> None:
        self.value = value


class Least(Struct, array_like=True, gc=False, tag="least"):
    value: Json = None

    def add(self, value: Number) -> None:
        if self.value is None or value < self.value:
            self.value = value


class Greatest(Struct, array_like=True, gc=False, tag="greatest"):
    value: Json = None

    def add(self, value: Number) -> None:
        if self.value is None or value > self.value:
            self.value = value


def rank(by: Json) -> tuple[bool, Json]:
    """Of the BY of maxBy and minBy. Numbers come before texts."""
    return isinstance(by, str), by


def is_above(pair: Json, other: Json) -> bool:
    return rank(pair[0]) > rank(other[0])


def is_below(pair: Json, other: Json) -> bool:
    return rank(pair[0]) < rank(other[0])


class GreatestBy(Struct, array_like=True, gc=False, tag="greatestBy"):
    # [BY, EXPR]
    value: Json = None

    def add(self, value: Json) -> None:
        if self.value is None or is_above(value, self.value):
            self.value = value


class LeastBy(Struct, array_like=True, gc=False, tag="leastBy"):
    value: Json = None

    def add(self, value: Json) -> None:
        if self.value is None or is_below(value, self.value):
            self.value = value


# Of a fixed size, so stored in place of the values, where values never leave.
Total = Count | Truths | Moments | First | Last | Least | Greatest | LeastBy | GreatestBy


class Queue:
    """The values in order. `value` is the one at the given end."""

    __slots__ = ("_end", "values")

    def __init__(self, end: int = 0) -> None:
        self._end = end
        self.values: deque[Json] = deque()

    def add(self, value: Json) -> None:
        self.values.append(value)

    def remove(self, _: Json) -> None:
        self.values.popleft()

    @property
    def value(self) -> Json:
        return self.values[self._end] if self.values else None


class Extreme(Queue):
    """Keeps only the values that no later one beats, so the best is always the oldest."""

    __slots__ = ("_beats",)

    def __init__(self, beats: Callable[[Json, Json], bool]) -> None:
        super().__init__()
        self._beats = beats

    def add(self, value: Json) -> None:
        while self.values and self._beats(value, self.values[-1]):
            self.values.pop()
        self.values.append(value)

    def remove(self, value: Json) -> None:
        if not self._beats(self.values[0], value):
            self.values.popleft()


class _Sorted:
    """A plain list while it is short, since most are, and one of SortedList's takes far more to make and to keep."""

    __slots__ = ("_values",)
    _LONGEST_PLAIN = 2000

    def __init__(self) -> None:
        self._values: Any = []

    def _insert(self, item: Json) -> None:
        if type(self._values) is not list:
            self._values.add(item)
            return
        insort(self._values, item)
        if len(self._values) > self._LONGEST_PLAIN:
            from sortedcontainers import SortedList

            self._values = SortedList(self._values)

    def _position(self, item: Json) -> int:
        return bisect_left(self._values, item) if type(self._values) is list else int(self._values.bisect_left(item))

    def _delete(self, item: Json) -> None:
        del self._values[self._position(item)]


class Numbered:
    """For rows that leave in any order. It takes each value as (the row's number, the value)."""

    __slots__ = ()


class NumberedQueue(Numbered):
    __slots__ = ("_newest", "_values")

    def __init__(self, *, newest: bool = False) -> None:
        self._newest = newest
        self._values: OrderedDict[int, Json] = OrderedDict()

    def add(self, numbered: tuple[int, Json]) -> None:
        self._values[numbered[0]] = numbered[1]

    def remove(self, numbered: tuple[int, Json]) -> None:
        del self._values[numbered[0]]

    @property
    def values(self) -> list[Json]:
        return list(self._values.values())

    @property
    def value(self) -> Json:
        return next(reversed(self._values.values()) if self._newest else iter(self._values.values()), None)


class NumberedExtreme(Numbered, _Sorted):
    """Of numbers, or of [BY, EXPR] pairs. The oldest wins a tie."""

    __slots__ = ("_greatest",)

    def __init__(self, *, greatest: bool) -> None:
        super().__init__()
        self._greatest = greatest

    def add(self, numbered: tuple[int, Json]) -> None:
        self._insert((*self._order(*numbered), numbered[1]))

    def remove(self, numbered: tuple[int, Json]) -> None:
        self._delete(self._order(*numbered))

    @property
    def value(self) -> Json:
        return self._values[-1 if self._greatest else 0][-1] if self._values else None

    def _order(self, number: int, value: Json) -> tuple[Json, int]:
        return rank(value[0] if isinstance(value, list) else value), -number if self._greatest else number


class Commonest(_Sorted):
    __slots__ = ("_counts",)

    def __init__(self) -> None:
        super().__init__()
        # By the value as text, and whether it was a text already.
        self._counts: dict[tuple[str, bool], int] = {}

    def add(self, value: Json, change: int = 1) -> None:
        is_text = isinstance(value, str)
        text = (value if is_text else msgspec.json.encode(_plain(value), order="sorted").decode(), is_text)
        if count := self._counts.pop(text, 0):
            self._delete((-count, text))
        if count := count + change:
            self._counts[text] = count
            self._insert((-count, text))

    def remove(self, value: Json) -> None:
        self.add(value, -1)

    def top(self, most: int) -> list[Json]:
        return [
            {"value": text if is_text else msgspec.json.decode(text), "count": -negated}
            for negated, (text, is_text) in self._values[:most]
        ]


def _plain(value: Json) -> Json:
    """1 and 1.0 are equal, so which of them came first, or leaves first, must not show in a result."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


class Ranked(_Sorted):
    __slots__ = ()

    def add(self, value: Number) -> None:
        self._insert(_plain(value))

    def remove(self, value: Number) -> None:
        self._delete(value)

    def percentile(self, percent: Number) -> float | None:
        if not self._values:
            return None
        whole, part = divmod(percent * (len(self._values) - 1), 100)
        below = float(self._values[int(whole)])
        if not part:
            return below
        above, share = float(self._values[int(whole) + 1]), part / 100
        return below + (above - below) * share if above - below < math.inf else below * (1 - share) + above * share

    def median(self) -> Json:
        middle, odd = divmod(len(self._values), 2)
        if odd:
            return self._values[middle]
        return self._values[middle - 1] / 2 + self._values[middle] / 2 if middle else None


class Distinct:
    __slots__ = ("counts",)

    def __init__(self) -> None:
        self.counts: dict[Hashable, int] = {}

    def add(self, value: Json) -> None:
        identity = _identity(value)
        self.counts[identity] = self.counts.get(identity, 0) + 1

    def remove(self, value: Json) -> None:
        identity = _identity(value)
        self.counts[identity] -= 1
        if not self.counts[identity]:
            del self.counts[identity]


def _identity(value: Json) -> Hashable:
    """Equal for equal JSON: 1 is 1.0 but not true, and the order of an object's fields does not matter."""
    if isinstance(value, dict):
        return frozenset((name, _identity(item)) for name, item in value.items())
    if isinstance(value, list):
        return tuple(map(_identity, value))
    return (bool, value) if isinstance(value, bool) else value
