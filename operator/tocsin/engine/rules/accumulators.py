"""What an aggregate keeps while values come and go.

A result depends only on the values that are in, never on those that were, so a restore that adds them again
gives the same bits. Values leave oldest first. The Structs are stored by position: add fields at the end only.
"""

import math
from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, Protocol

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


# Of a fixed size, so stored in place of the values, where values never leave.
Total = Count | Truths | Moments | First | Last | Least | Greatest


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

    def __init__(self, beats: Callable[[Number, Number], bool]) -> None:
        super().__init__()
        self._beats = beats

    def add(self, value: Number) -> None:
        while self.values and self._beats(value, self.values[-1]):
            self.values.pop()
        self.values.append(value)

    def remove(self, value: Number) -> None:
        if self.values[0] == value:
            self.values.popleft()


class Ranked:
    __slots__ = ("_values",)

    def __init__(self) -> None:
        from sortedcontainers import SortedList

        self._values: Any = SortedList()

    def add(self, value: Number) -> None:
        # 1 and 1.0 are equal, so which of them `remove` takes must not show in a result.
        self._values.add(int(value) if isinstance(value, float) and value.is_integer() else value)

    def remove(self, value: Number) -> None:
        self._values.remove(value)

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
