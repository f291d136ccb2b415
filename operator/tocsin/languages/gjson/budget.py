"""A bound on what one evaluation of a path builds: each multipath or `@tostr` in a chain can double its input."""

from collections.abc import Callable
from contextvars import ContextVar

from tocsin.core.errors import EvaluationError
from tocsin.core.event import Json

MAX_BUILT_BYTES = 16 << 20
# What a value costs beside its text, which also bounds the time spent counting.
_VALUE_BYTES = 8

Step = Callable[[Json], Json]

_left: ContextVar[int] = ContextVar("path_bytes_left")


def with_budget(path: Step) -> Step:
    def run(value: Json) -> Json:
        _left.set(MAX_BUILT_BYTES)
        return path(value)

    return run


def charged(step: Step) -> Step:
    """For a step whose result can be larger than its input."""
    return lambda value: charge(step(value))


def charge(value: Json) -> Json:
    """Gives the value back. A part that is shared counts each time, as it would in text."""
    left, waiting = _left.get(), [value]
    size = _VALUE_BYTES
    while waiting and size <= left:
        item = waiting.pop()
        if isinstance(item, str):
            size += len(item)
        elif isinstance(item, list):
            size += _VALUE_BYTES * len(item)
            waiting += item
        elif isinstance(item, dict):
            size += _VALUE_BYTES * len(item) + sum(map(len, item))
            waiting += item.values()
    spend(size)
    return value


def spend(size: int) -> None:
    if size > (left := _left.get()):
        raise EvaluationError(f"the path builds more than {MAX_BUILT_BYTES >> 20} MiB")
    _left.set(left - size)
