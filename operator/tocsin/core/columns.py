"""Working on many events at once, with a list for each field, so that the loops run in C.

Such work stops at the first event that is unusual. Whoever takes events one at a time then deals with that.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")


def leading(flags: Iterable[bool]) -> int:
    """How many at the start are true."""
    return [*flags, False].index(False)


def until_failure(results: Iterable[T]) -> list[T]:
    """Those before the first that raises."""
    found: list[T] = []
    with suppress(Exception):
        found.extend(results)
    return found
