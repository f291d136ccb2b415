"""What every polling source does: ask on a schedule, send what is new, and only then save its place."""

import asyncio
import secrets
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal, NamedTuple

from msgspec.structs import replace
from pydantic import Field

from tocsin.core.clock import wall_clock
from tocsin.core.errors import EvaluationError, TocsinError
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Duration, Fault
from tocsin.core.times import HOUR, MILLISECOND, MINUTE, SECOND, format_duration, format_time
from tocsin.languages.cel import cel_text, compile_cel
from tocsin.languages.scripts.suspension import suspendable
from tocsin.sources.base import FilteredSource, SourceContext
from tocsin.sources.patience import publish_all, save
from tocsin.sources.polling.memory import Memory, digest

_NAMES = frozenset({"item", "row"})
_LONGEST_ID = 200
_SENT_TOGETHER = 500


class Item(NamedTuple):
    # What `id` sees.
    value: Json
    data: dict[str, Json]
    # The event's ID if the entry has no `id`; "" for a random one.
    natural_id: str = ""


@dataclass(frozen=True, slots=True)
class Answer:
    # None if nothing has changed since the last poll.
    items: Sequence[Item] | None
    place: Json = None
    # Whether to poll again at once.
    has_more: bool = False
    warning: str = ""


class PollFailed(TocsinError):
    """`data` is what the event of `onError: emit` holds besides `error`."""

    def __init__(self, message: str, data: dict[str, Json] | None = None, retry_after: float = 0) -> None:
        super().__init__(message)
        self.data, self.retry_after = data or {}, retry_after


# Given the place that the last poll reached.
Ask = Callable[[Json], Awaitable[Answer]]


class PollingSource(FilteredSource):
    # The name under which `tocsin state` shows the place.
    place_name: ClassVar[str] = ""

    interval: Duration = Field(MINUTE, description="The time from the start of one poll to the start of the next.")
    timeout: Duration = Field(30 * SECOND, description="How long one poll may take.")
    id: Annotated[str, cel_text(*_NAMES)] | None = Field(
        None, description="CEL over item or row. One whose ID was in the last successful poll is not emitted again."
    )
    initial: Literal["emit", "skip"] = Field("emit", description="With skip, the very first poll only takes note.")
    on_error: Literal["status", "emit"] = Field(
        "status", description="Whether a failed poll shows in the status, or becomes an event with error."
    )
    max_items: int = Field(10_000, ge=1, le=100_000, description="A poll that gives more items or rows fails.")
    max_bytes: int = Field(16 << 20, ge=1024, description="A poll whose answer is larger than this fails.")

    @abstractmethod
    def asking(self, secrets: Secrets) -> AbstractAsyncContextManager[Ask]:
        """Entering makes no request. What it gives raises a TocsinError if a poll fails."""

    def faults(self) -> Iterator[Fault]:
        for name in ("interval", "timeout"):
            if getattr(self, name) < 10 * MILLISECOND:
                yield Fault((name,), "must be 10ms or longer")

    def retry_wait(self, failures: int, draw: float) -> float:
        return min(2.0 ** min(failures - 1, 20) * (1 + draw / 2), self.interval / SECOND)

    def inspect(self, saved: Json) -> Json:
        memory = Memory.load(saved)
        place = {self.place_name: memory.place.get("value")} if isinstance(memory.place, dict) else {}
        return {"interval": format_duration(self.interval), "idsRemembered": len(memory.seen), **place}

    async def run(self, context: SourceContext) -> None:
        loop = asyncio.get_running_loop()
        async with self.asking(context.secrets) as ask:
            while True:
                due = loop.time() + self.interval / SECOND
                if not await self._poll(context, ask):
                    await asyncio.sleep(due - loop.time())

    async def _poll(self, context: SourceContext, ask: Ask) -> bool:
        """True if the next poll should follow at once."""
        memory = Memory.load(context.checkpoint.load())
        if 0 < memory.not_before - wall_clock() <= HOUR:
            if self.on_error == "status":
                raise PollFailed(
                    f"the server refused a poll, and asked for none until {format_time(memory.not_before)}"
                )
            context.ready()
            return False
        try:
            answer = await self._ask_in_time(ask, memory.place)
        except TocsinError as error:
            await self._fail(context, memory, error if isinstance(error, PollFailed) else PollFailed(str(error)))
            return False
        if answer.items is not None:
            await self._take(context, memory, answer, answer.items)
        else:
            context.ready()
        context.warn(answer.warning)
        return answer.has_more

    async def _ask_in_time(self, ask: Ask, place: Json) -> Answer:
        try:
            async with asyncio.timeout(self.timeout / SECOND):
                answer = await ask(place)
        except TimeoutError:
            raise PollFailed(
                f"the poll got no whole answer within its timeout of {format_duration(self.timeout)}"
            ) from None
        if answer.items and len(answer.items) > self.max_items:
            raise PollFailed(f"the poll gave over {self.max_items:,} items: ask for fewer, or raise maxItems")
        return answer

    async def _fail(self, context: SourceContext, memory: Memory, failure: PollFailed) -> None:
        if failure.retry_after:
            await save(context, replace(memory, not_before=wall_clock() + int(failure.retry_after * SECOND)).stored())
        if self.on_error == "status":
            raise failure
        context.ready()
        await publish_all(
            context, [(secrets.token_hex(16), self.with_metadata({"error": str(failure), **failure.data}))]
        )

    async def _take(self, context: SourceContext, memory: Memory, answer: Answer, items: Sequence[Item]) -> None:
        events, seen = await suspendable(self._news, context, memory, items)
        skipping = 0
        if self.initial == "skip" and (memory.skipping or not memory.polls):
            # The backlog behind a cursor comes in several answers, of which the last is the first short one.
            events = []
            if answer.has_more and len(items) >= memory.skipping:
                skipping = memory.skipping or len(items)
        else:
            context.ready()
        for start in range(0, len(events), _SENT_TOGETHER):
            await publish_all(context, events[start : start + _SENT_TOGETHER])
        after = replace(memory.after(seen, wall_clock()), place=answer.place, skipping=skipping, not_before=0)
        if after != memory or not memory.polls:
            await save(context, replace(after, polls=memory.polls + 1).stored())
        if not skipping:
            context.ready()

    def _news(
        self, context: SourceContext, memory: Memory, items: Sequence[Item]
    ) -> tuple[list[tuple[str, Json]], tuple[str, ...]]:
        """The events to send, and the digests of all the items' IDs."""
        if self.id is None:
            return [(item.natural_id or secrets.token_hex(16), self.with_metadata(item.data)) for item in items], ()
        known, departed, seen = set(memory.seen), set(memory.departed), set()
        evaluate = compile_cel(self.id, _NAMES).evaluate
        events: list[tuple[str, Json]] = []
        for item in items:
            try:
                item_id = _as_id(evaluate(dict.fromkeys(_NAMES, item.value)))
            except EvaluationError as error:
                context.dropped("unusable_id", f"id: {error}")
                continue
            if (mark := digest(item_id.encode())) in seen and mark not in known:
                context.dropped("duplicate", "two items of one poll have the same id")
            elif mark not in known:
                # The bus and the Sensors would take one that comes back soon for a duplicate.
                event_id = f"{item_id}#{memory.polls}" if mark in departed or memory.has_lost_track else item_id
                events.append((event_id, self.with_metadata(item.data)))
            seen.add(mark)
        if items and not seen:
            raise PollFailed("id gives nothing usable for any item: it must give text or a number")
        return events, tuple(sorted(seen))


def _as_id(value: Json) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "":
        raise EvaluationError("it must give text or a number")
    text = str(value)
    return text if len(text) <= _LONGEST_ID else digest(text.encode(), 16)
