"""Waiting on conditions."""

import asyncio
import inspect
import time


def wait_until(condition, what="the condition", timeout=60):
    """Return the condition's first true result."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.05)
    return result


async def eventually(condition, what="the condition", timeout=60):
    """Like wait_until, for async tests; the condition may be a coroutine function."""
    deadline = time.monotonic() + timeout
    while True:
        result = condition()
        if result := await result if inspect.isawaitable(result) else result:
            return result
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        await asyncio.sleep(0.02)
