"""Carrying a broker's messages to the bus: what every broker source does alike."""

import asyncio
import base64
import codecs
import uuid
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, suppress
from typing import Any, NamedTuple

from pydantic import AfterValidator, Field

from tocsin.clients.broker import cancel_all, farewell, until_one_ends
from tocsin.core.backoff import Backoff
from tocsin.core.errors import BusUnavailable, EvaluationError, EventRejected
from tocsin.core.event import Json
from tocsin.core.json_text import read_json
from tocsin.core.tracing import valid_traceparent
from tocsin.languages.cel import cel_text, compile_cel
from tocsin.languages.scripts.suspension import suspendable
from tocsin.sources.base import FilteredSource, SourceContext, usable_id

MAX_HELD = 10_000
MAX_HELD_BYTES = 32 * 2**20
# A listener is retried for ever, so a connectionBackoff whose steps are many must still level off.
_LONGEST_WAIT = 300


class BadMessage(Exception):
    """A message that can never become an event. The text says why, and quotes none of it."""


class BrokerSource(FilteredSource):
    @abstractmethod
    async def listen(self, context: SourceContext) -> None:
        """As `run`, but cancelled again if its client swallows the first cancellation."""

    async def run(self, context: SourceContext) -> None:
        await until_one_ends(self.listen(context))


class MessageSource(BrokerSource):
    """A source whose messages have a body of bytes."""

    json_body: bool = Field(False, description="Read each body as JSON, and pass over one that is not.")

    def body(self, raw: bytes) -> Json:
        if not self.json_body:
            return base64.b64encode(raw).decode()
        try:
            return read_json(raw.removeprefix(codecs.BOM_UTF8))
        except (ValueError, RecursionError):
            raise BadMessage("its body is not JSON, and jsonBody is set") from None


class BackoffSource(MessageSource):
    connection_backoff: Backoff | None = Field(
        None, description="The waits between connection attempts. They stop growing after `steps`; attempts never stop."
    )

    def retry_wait(self, failures: int, draw: float) -> float:
        if not (backoff := self.connection_backoff):
            return super().retry_wait(failures, draw)
        return min(max(backoff.wait(min(failures, backoff.attempts), draw), 0.1), _LONGEST_WAIT)


def id_field(*names: str) -> AfterValidator:
    """The validator of a source's `id`: CEL over `data`, or over these keys of it, as in a filter."""
    return cel_text("data", *names)


def id_reader(expression: str | None, *names: str) -> Callable[[Json], Json] | None:
    if not expression:
        return None
    evaluate = compile_cel(expression, frozenset(("data", *names))).evaluate
    return lambda data: evaluate({**data, "data": data})


class Message(NamedTuple):
    # Builds the event's data, or raises BadMessage.
    read: Callable[[], Json]
    # Only where the broker has one that is unique, and the same on a redelivery.
    id: str | None = None
    traceparent: str = ""
    # Finds the ID in the data, where the manifest says how.
    read_id: Callable[[Json], Json] | None = None


async def patiently(context: SourceContext, store: Callable[[], Awaitable[object]]) -> None:
    """Repeat a request until the bus confirms it."""
    failures = 0
    try:
        while True:
            try:
                await store()
                return
            except BusUnavailable as error:
                if not failures:
                    context.warn(f"holding messages until the bus is back: {error}")
                failures += 1
            await asyncio.sleep(min(0.05 * failures, 1))
    finally:
        if failures:
            context.warn("")


async def relay(context: SourceContext, message: Message) -> bool:
    """True once the bus has the message, however long that takes. False if it never can, which is counted."""
    # Chosen here, so that a publish that is repeated out of doubt is a duplicate.
    event_id = message.id or uuid.uuid4().hex
    traceparent = valid_traceparent(message.traceparent)
    try:
        data = message.read()
        if message.read_id:
            own_id = await suspendable(_own_id, context, message.read_id, data)
            event_id = own_id or event_id
        await patiently(context, lambda: context.publisher.publish(data, event_id=event_id, traceparent=traceparent))
    except BadMessage as error:
        context.dropped("bad_message", f"a message was passed over: {error}")
        return False
    except EventRejected:
        return False
    return True


def _own_id(context: SourceContext, read_id: Callable[[Json], Json], data: Json) -> str | None:
    """A message without one is still an event, which nothing can tell from its redelivery."""
    with suppress(EvaluationError):
        found = read_id(data)
        if isinstance(found, str | int | float) and not isinstance(found, bool) and found != "":
            return usable_id(str(found))
    context.warn("id gave no text or number for a message, which was stored under a random ID")
    return None


class Backlog:
    """Messages that were pushed to us and wait for the bus, in order and within bounds."""

    def __init__(self, context: SourceContext) -> None:
        self._context = context
        self._queue: asyncio.Queue[tuple[Message, int, Callable[[], object] | None]] = asyncio.Queue()
        self._count = self._bytes = 0

    def offer(self, message: Message, size: int, acknowledge: Callable[[], object] | None = None) -> bool:
        """False if there is no room. `acknowledge` is called once the message is stored or passed over."""
        if self._count >= MAX_HELD or self._bytes >= MAX_HELD_BYTES:
            return False
        self._count += 1
        self._bytes += size
        self._queue.put_nowait((message, size, acknowledge))
        return True

    def add(self, message: Message, size: int) -> None:
        """For a message that its broker will not send again."""
        if not self.offer(message, size):
            self._context.dropped("overflow", "a message was dropped: too many are waiting for the bus")

    async def put(self, message: Message, size: int) -> None:
        """Waits for room."""
        while not self.offer(message, size):
            await self._queue.join()

    async def emptied(self) -> None:
        await self._queue.join()

    async def send(self) -> None:
        while True:
            message, size, acknowledge = await self._queue.get()
            await relay(self._context, message)
            if acknowledge:
                acknowledge()
            self._count -= 1
            self._bytes -= size
            self._queue.task_done()

    async def fill_from(self, listener: Coroutine[Any, Any, None]) -> None:
        """Send what the listener adds. We hold the only copies, so they outlive its connection."""
        sender = asyncio.create_task(self.send())
        listening = asyncio.create_task(listener)
        async with AsyncExitStack() as ending:
            # These run last to first, each of them whatever befalls the others.
            ending.callback(self._count_lost)
            ending.push_async_callback(cancel_all, sender)
            ending.push_async_callback(lambda: farewell(self._queue.join()))
            ending.push_async_callback(cancel_all, listening)
            await asyncio.wait([sender, listening], return_when=asyncio.FIRST_COMPLETED)
            if listening.done() and self._count:
                self._context.warn(f"the connection ended; {self._count} messages are stored before the next is made")
                await until_one_ends(self._queue.join(), asyncio.wait([sender]))
                self._context.warn("")
            (sender if sender.done() else listening).result()

    def _count_lost(self) -> None:
        for _ in range(self._count):
            self._context.dropped("stopped", "a message was dropped: the source stopped before the bus took it")
