"""Lets plain code wait for a script without holding up the event loop.

A pattern may be met deep inside an expression, a rule or a filter, none of which is a coroutine. `suspendable` runs
such code on a stack of its own (a greenlet), and `suspend` sets that stack aside until what it waits for has come.
"""

import threading
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, TypeVar

from greenlet import getcurrent, greenlet

T = TypeVar("T")
Waiter = Callable[[Awaitable[Any]], Awaitable[Any]]

_MOST_SPARE = 4


class _Stack(greenlet):
    """Runs one piece of work after another, since making a stack costs ten times what using one does."""

    awaiting: Awaitable[Any] | None = None

    def __init__(self) -> None:
        super().__init__()
        # With no work, since a greenlet keeps for ever what it was started with.
        self.switch()

    def run(self) -> None:
        assert self.parent is not None
        # In a list, so that a spare stack keeps neither the work nor its result alive.
        result: list[object] = []
        while True:
            result = [self.parent.switch(result)()]


class _Spare(threading.local):
    def __init__(self) -> None:
        self.stacks: list[_Stack] = []


_spare = _Spare()


async def suspendable(work: Callable[..., T], *arguments: object, waiter: Waiter | None = None) -> T:
    """Calls `work`. Other tasks run only if it waits for a script, which it does through `waiter`, if one is given."""
    stack = _spare.stacks.pop() if _spare.stacks else _Stack()
    stack.gr_context = getcurrent().gr_context
    result: list[T] = stack.switch(partial(work, *arguments))
    while (awaiting := stack.awaiting) is not None:
        stack.awaiting = None
        try:
            outcome = await (waiter(awaiting) if waiter else awaiting)
        except BaseException:
            stack.throw()  # GreenletExit, which the work cannot mistake for one event's failure
            raise
        result = stack.switch(outcome)
    if len(_spare.stacks) < _MOST_SPARE:
        _spare.stacks.append(stack)
    return result.pop()


class WouldWait(Exception):
    """The work was abandoned where it first had to wait."""


async def without_waiting(awaiting: Awaitable[Any]) -> None:
    """A `waiter` for work that may be done again elsewhere."""
    if isinstance(awaiting, Coroutine):
        awaiting.close()
    raise WouldWait


def can_suspend() -> bool:
    return isinstance(getcurrent(), _Stack)


def suspend(awaiting: Awaitable[T]) -> T:
    stack = getcurrent()
    assert isinstance(stack, _Stack)
    assert stack.parent is not None
    stack.awaiting = awaiting
    outcome: T = stack.parent.switch(None)
    return outcome
