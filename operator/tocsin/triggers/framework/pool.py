"""One trigger's open clients, found again by the settings that they were opened with."""

import asyncio
from collections.abc import Callable, Hashable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Generic, TypeVar

import structlog

from tocsin.core.errors import describe

Client = TypeVar("Client")
Opener = Callable[[], AbstractAsyncContextManager[Client]]

MOST_CLIENTS = 16
_CLOSE_SECONDS = 5

log = structlog.get_logger()


class ClientPool:
    """Past MOST_CLIENTS the one used longest ago is closed, as soon as no attempt is using it."""

    def __init__(self) -> None:
        self._loans: dict[Hashable, Loan[object]] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def lend(self, key: Hashable, opener: Opener[Client]) -> "Loan[Client]":
        """Enter the result at once."""
        # Putting it back keeps the dict in order of use.
        known = self._loans.pop(key, None)
        loan = self._loans[key] = known or Loan(self, key, opener)
        if len(self._loans) > MOST_CLIENTS:
            next(iter(self._loans.values())).discard()
        return loan  # type: ignore[return-value]

    async def close(self) -> None:
        for loan in list(self._loans.values()):
            loan.discard()
        await asyncio.gather(*self._closing)


class Loan(Generic[Client]):
    """`async with` gives the client, which is opened for the first user and shared by all."""

    def __init__(self, pool: ClientPool, key: Hashable, opener: Opener[Client]) -> None:
        self._pool, self._key, self._opener = pool, key, opener
        # None until it is open.
        self.client: Client | None = None
        self.is_open = False
        self._opening: asyncio.Task[Client] | None = None
        self._stack = AsyncExitStack()
        self._users = 0
        self._discarded = False

    async def __aenter__(self) -> Client:
        return await self.borrow_once_open()

    async def __aexit__(self, *_: object) -> None:
        self.give_back()

    def borrow(self, users: int = 1) -> Client:
        """Only if it `is_open`. This and `give_back` do what `async with` does, without two coroutines."""
        self._users += users
        return self.client  # type: ignore[return-value]

    async def borrow_once_open(self) -> Client:
        self._users += 1
        if self._opening is None:
            self._opening = asyncio.create_task(self._open())
        try:
            # Shielded, so that one attempt's deadline does not end the opening that others wait for.
            return self._opening.result() if self._opening.done() else await asyncio.shield(self._opening)
        except BaseException:
            self.discard()
            self.give_back()
            raise

    def give_back(self) -> None:
        self._users -= 1
        if self._discarded and not self._users:
            self._start_closing()

    def discard(self) -> None:
        """Have the next attempt open a new client. This one closes when its last user leaves."""
        if not self._discarded:
            self._discarded = True
            del self._pool._loans[self._key]
            if not self._users:
                self._start_closing()

    async def _open(self) -> Client:
        client = self.client = await self._stack.enter_async_context(self._opener())
        self.is_open = True
        return client

    def _start_closing(self) -> None:
        task = asyncio.create_task(self._close())
        self._pool._closing.add(task)
        task.add_done_callback(self._pool._closing.discard)

    async def _close(self) -> None:
        try:
            async with asyncio.timeout(_CLOSE_SECONDS):
                if self._opening:
                    self._opening.cancel()
                    await asyncio.gather(self._opening, return_exceptions=True)
                await self._stack.aclose()
        except Exception as error:
            log.warning("a trigger's client did not close cleanly", error=describe(error))
