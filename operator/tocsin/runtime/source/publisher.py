"""From a source entry to the bus: the entry's filter, an ID, and a short patience with the bus."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext

import structlog

from tocsin.bus.interface import Bus, StreamFull
from tocsin.core.clock import wall_clock
from tocsin.core.errors import BusFull, BusUnavailable, EventRejected
from tocsin.core.event import Event, Json
from tocsin.core.times import MINUTE, SECOND
from tocsin.core.waiting import poll_until
from tocsin.engine.admission.partitions import give_partition_key
from tocsin.languages.scripts.suspension import suspendable
from tocsin.runtime.telemetry.counters import EntryCounters
from tocsin.runtime.telemetry.refusals import DUPLICATE
from tocsin.sources.base import Source

log = structlog.get_logger()

# Long enough to ride out the loss of one bus server, short enough for a sender to hear "no" within 10 s.
_PATIENCE_SECONDS = 4
_WARNING_LASTS = 10 * MINUTE


class EntryPublisher:
    def __init__(
        self,
        bus: Bus,
        names: tuple[str, str, str],
        entry: Source,
        counters: EntryCounters,
        readers_placed: Callable[[], bool],
        warn: Callable[[str], None] = lambda warning: None,
    ) -> None:
        self._bus = bus
        self._source, self._event_name, kind = names
        self._type = entry.type_on_bus or kind
        self._entry = entry
        self._counters = counters
        self._readers_placed = readers_placed
        self._warn = warn
        self._warned_at = 0
        self._may_publish = False
        self._given_up = False
        # An event that waits for its filter is not overtaken, unless it came in a request, which has no order.
        self._in_turn = nullcontext() if entry.listen_port else asyncio.Lock()

    async def publish(self, data: Json, *, event_id: str | None = None, traceparent: str = "", sender: str = "") -> str:
        event_id = event_id or secrets.token_hex(16)
        async with self._in_turn:
            rejection = await suspendable(self._entry.rejection, data)
        if rejection is not None:
            self._refuse(event_id, "filtered", rejection)
            return event_id
        event = Event(
            event_id, self._source, self._event_name, self._type, wall_clock(), data, traceparent, sender=sender
        )
        await self._settle(event, self._store(self._keyed(event)))
        return event_id

    async def publish_together(self, events: Sequence[tuple[str, Json]]) -> Sequence[BaseException | None]:
        if self._bus.room.is_full or not self._may_publish:
            sending = (self.publish(data, event_id=event_id) for event_id, data in events)
            return [_failure(outcome) for outcome in await asyncio.gather(*sending, return_exceptions=True)]
        started, passing = wall_clock(), {}
        for place, (given_id, data) in enumerate(events):
            event_id = given_id or secrets.token_hex(16)
            if (rejection := self._entry.rejection(data)) is None:
                passing[place] = self._keyed(Event(event_id, self._source, self._event_name, self._type, started, data))
            else:
                self._refuse(event_id, "filtered", rejection)
        outcomes = await self._bus.publish_together(list(passing.values()))
        seconds, unsettled = (wall_clock() - started) / SECOND, {}
        for (place, event), outcome in zip(passing.items(), outcomes, strict=True):
            if isinstance(outcome, bool):
                self._count(event, outcome, seconds)
            else:
                unsettled[place] = self._settle(event, self._recover(event, outcome))
        failures = dict(zip(unsettled, await asyncio.gather(*unsettled.values(), return_exceptions=True), strict=True))
        return [failures.get(place) for place in range(len(events))]

    def _keyed(self, event: Event) -> Event:
        """One that cannot be given its key is still published, for the Sensors that do not need it."""
        if expression := self._entry.partition_key:
            if give_partition_key(event, expression):
                self._warned_at = event.time
                # The cause can quote the event.
                self._warn(f"partitionKey gave nothing usable for some events, which have no key: {expression}")
            elif self._warned_at and event.time > self._warned_at + _WARNING_LASTS:
                self._warned_at = 0
                self._warn("")
        return event

    async def _settle(self, event: Event, storing: Awaitable[bool]) -> None:
        counters = self._counters
        try:
            is_new = await storing
        except EventRejected as rejected:
            self._refuse(event.id, rejected.reason, str(rejected))
            log.warning("refused an event", event_name=self._event_name, cause=str(rejected))
            raise
        except BusUnavailable:
            counters.send_failures += 1
            self._given_up = True
            raise
        self._count(event, is_new, (wall_clock() - event.time) / SECOND)

    def _refuse(self, event_id: str, reason: str, cause: str) -> None:
        self._counters.dropped[reason] += 1
        self._counters.refusals.add(self._source, self._event_name, event_id, reason, cause)

    def _count(self, event: Event, is_new: bool, seconds: float) -> None:
        self._given_up = False
        if is_new:
            self._counters.sent += 1
        else:
            self._refuse(event.id, "duplicate", DUPLICATE)
        self._counters.publish_time.observe(seconds)

    async def _store(self, event: Event) -> bool:
        if self._bus.room.is_full:
            raise BusFull("the bus is full")
        if not self._may_publish:
            # A Sensor of this process that has yet to choose where it starts would miss the event.
            self._may_publish = await poll_until(self._readers_placed, 0 if self._given_up else _PATIENCE_SECONDS)
            if not self._may_publish:
                raise BusUnavailable(self._bus.trouble or "the Sensors have not started yet")
        try:
            return await self._bus.publish(event)
        except BusUnavailable as error:
            return await self._recover(event, error)

    async def _recover(self, event: Event, error: BaseException) -> bool:
        """After a first try that failed."""
        may_pass = isinstance(error, BusUnavailable) and not isinstance(error, StreamFull | BusFull)
        if not may_pass or (self._given_up and self._bus.trouble):
            raise error
        await asyncio.sleep(0.05)
        await self._store_again(event)
        # If the bus calls it a duplicate, that is most likely of our own first try.
        return True

    async def _store_again(self, event: Event) -> None:
        import tenacity

        await tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(BusUnavailable),
            wait=tenacity.wait_exponential(multiplier=0.1, max=0.5),
            stop=tenacity.stop_after_delay(_PATIENCE_SECONDS),
            reraise=True,
        )(self._bus.publish, event)


def _failure(outcome: object) -> BaseException | None:
    return outcome if isinstance(outcome, BaseException) else None
