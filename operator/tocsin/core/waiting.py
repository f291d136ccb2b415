"""Bounded waits and short-lived background tasks."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import AbstractAsyncContextManager
from types import TracebackType
from typing import Any, TypeVar

T = TypeVar("T")

Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]

_TURN_SECONDS = 0.001
# About as many turns of the loop as an event needs to become an action.
_TURNS_GIVEN = 16


class Flag(asyncio.Event):
    """An Event in a quarter of the memory, for those that each Sensor has. It suits a few waiters."""

    def __init__(self) -> None:
        super().__init__()
        self._waiters = []  # type: ignore[assignment]


async def wait_for_event(event: asyncio.Event, seconds: float) -> bool:
    """Wait until the event is set, or the time is up. True if it is set."""
    try:
        async with asyncio.timeout(seconds):
            await event.wait()
    except TimeoutError:
        pass
    return event.is_set()


async def wait_for_any(*events: asyncio.Event) -> None:
    waits = [asyncio.ensure_future(event.wait()) for event in events]
    try:
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for wait in waits:
            wait.cancel()


async def poll_until(condition: Callable[[], object], seconds: float) -> bool:
    """For rare waits, where a look every 20 ms costs nothing."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + seconds
    while not condition() and loop.time() < deadline:
        await asyncio.sleep(0.02)
    return bool(condition())


async def in_turns(items: Iterable[T]) -> AsyncIterator[T]:
    """For a little work on each of a pool's members, during which the members must go on."""
    until = time.perf_counter() + _TURN_SECONDS
    for item in items:
        if time.perf_counter() > until:
            await asyncio.sleep(0)
            until = time.perf_counter() + _TURN_SECONDS
        yield item


async def give_way() -> None:
    """Between two pieces of bulk work. Turns of the loop that nobody needs cost a few microseconds each."""
    for _ in range(_TURNS_GIVEN):
        await asyncio.sleep(0)


class Turnstile:
    """Lets tasks through a few in each turn of the loop. A thousand that set out together would hold it for seconds."""

    def __init__(self) -> None:
        self._places = asyncio.Semaphore(2)

    async def wait(self) -> None:
        async with self._places:
            await asyncio.sleep(0)


def alongside(*work: Coroutine[Any, Any, None]) -> AbstractAsyncContextManager[Spawn]:
    """Run these for as long as the block, which can start more. The first failure ends all, and is raised as it is."""
    return _Alongside(work)


class _Group(asyncio.TaskGroup):
    _tasks: set[asyncio.Task[None]]

    def cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()


class _Alongside:
    """A class, since a generator takes twice the memory and each Sensor is inside seven of these."""

    __slots__ = ("_group", "_work")

    def __init__(self, work: tuple[Coroutine[Any, Any, None], ...]) -> None:
        self._group, self._work = _Group(), work

    async def __aenter__(self) -> Spawn:
        await self._group.__aenter__()
        for coroutine in self._work:
            self._group.create_task(coroutine)
        self._work = ()
        return self._group.create_task

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if kind is None:
            self._group.cancel_tasks()
        try:
            await self._group.__aexit__(kind, error, traceback)
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
