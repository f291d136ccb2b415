"""Bounded waits and short-lived background tasks."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

T = TypeVar("T")

Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]

_TURN_SECONDS = 0.001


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


@asynccontextmanager
async def alongside(
    *work: Coroutine[Any, Any, None],
) -> AsyncIterator[Spawn]:
    """Run these for as long as the block, which can start more. The first failure ends all, and is raised as it is."""
    tasks: set[asyncio.Task[None]] = set()
    try:
        async with asyncio.TaskGroup() as group:

            def start(coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
                task = group.create_task(coroutine)
                tasks.add(task)
                task.add_done_callback(tasks.discard)
                return task

            for coroutine in work:
                start(coroutine)
            yield start
            for task in tasks:
                task.cancel()
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None
