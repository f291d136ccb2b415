"""Keeping a service told where to send its events, where telling it twice does no harm."""

import asyncio
from collections.abc import Awaitable, Callable

from tocsin.sources.base import SourceContext
from tocsin.sources.http.services import hooks


async def keep_registered(context: SourceContext, what: str, register: Callable[[], Awaitable[None]]) -> None:
    """A failure is a warning, and the listener works meanwhile."""
    wait = hooks.FIRST_RETRY_SECONDS
    while True:
        try:
            await register()
        except Exception as error:
            context.warn(f"cannot {what}: {hooks.cause_of(error)}")
            await asyncio.sleep(max(wait, getattr(error, "retry_after", 0)))
            wait = min(wait * 2, hooks.CHECK_SECONDS)
        else:
            context.warn("")
            wait = hooks.FIRST_RETRY_SECONDS
            await asyncio.sleep(hooks.CHECK_SECONDS)
