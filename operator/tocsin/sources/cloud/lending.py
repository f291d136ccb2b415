"""Reading a queue that lends out its messages: each is hidden from other readers for a while, and then comes again."""

import asyncio
from abc import ABC, abstractmethod
from typing import Generic, TypeVar

from tocsin.clients.broker import cancel_all, farewell
from tocsin.sources.base import SourceContext
from tocsin.sources.relay import Message, relay

Lent = TypeVar("Lent")


class LendingQueue(ABC, Generic[Lent]):
    """Each method bounds its own wait, and none is called with an empty list."""

    # How often the loan of messages that wait for the bus is renewed.
    renew_seconds: float

    @abstractmethod
    async def receive(self, *, wait: bool) -> list[Lent]: ...

    @abstractmethod
    def message(self, lent: Lent) -> Message: ...

    @abstractmethod
    async def renew(self, messages: list[Lent]) -> None: ...

    @abstractmethod
    async def remove(self, messages: list[Lent]) -> None: ...

    @abstractmethod
    async def give_back(self, messages: list[Lent]) -> None: ...

    async def reject(self, messages: list[Lent]) -> None:
        """These can never become events, which has been counted."""
        await self.remove(messages)

    async def drain(self, context: SourceContext) -> None:
        # The first request does not wait: it shows at once whether we may read the queue.
        received = await self.receive(wait=False)
        context.ready()
        while True:
            if received:
                await self._store(context, received)
            received = await self.receive(wait=True)

    async def _store(self, context: SourceContext, held: list[Lent]) -> None:
        stored: list[Lent] = []
        bad: list[Lent] = []

        async def store() -> None:
            while held:
                (stored if await relay(context, self.message(held[0])) else bad).append(held[0])
                del held[0]

        async def settle() -> None:
            for action, messages in ((self.remove, stored), (self.reject, bad), (self.give_back, held)):
                if messages:
                    await action(messages)
                    messages.clear()

        storing = asyncio.create_task(store())
        try:
            # Otherwise each lapse would count as a delivery, and the queue would give up on good messages.
            while not (await asyncio.wait([storing], timeout=self.renew_seconds))[0]:
                await self.renew(stored + bad + held)
            storing.result()
            await settle()
        except BaseException:
            try:
                await cancel_all(storing)
            finally:
                await farewell(settle())
            raise
