"""The bus on NATS JetStream."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import structlog

from tocsin.bus import names, wire
from tocsin.bus.address import BusAddress
from tocsin.bus.interface import DUPLICATE_WINDOW, EVENT_RETENTION, PRESENCE_RETENTION, Message, Stream, StreamMissing
from tocsin.bus.jetstream.connection import LOST, Connection, Refusal
from tocsin.bus.jetstream.journal import JetStreamJournal
from tocsin.bus.jetstream.publishing import Publication, outcomes_of, store_together
from tocsin.bus.jetstream.storage import JetStreamStorage
from tocsin.bus.jetstream.stream import CappedStream, JetStreamStream, ResourceStream
from tocsin.bus.room import Room
from tocsin.core.errors import BusUnavailable, StoreRefused, TocsinError
from tocsin.core.event import Event
from tocsin.core.identity import Identity
from tocsin.core.interfaces import Secrets
from tocsin.core.times import SECOND
from tocsin.core.waiting import alongside, wait_for_event

log = structlog.get_logger()

_CONSUMER_NOT_FOUND = 10014
_CHECK_SECONDS = 2
_PRESENCE = "tocsin_presence"
_MARKS = "tocsin_marks"
_JOURNALS = "tocsin_journals"
# The server counts headers against its limit, and closes the connection of a client that exceeds it.
_HEADER_ROOM = 256


class JetStreamBus:
    def __init__(self, address: BusAddress, secrets: Secrets) -> None:
        self.trouble = "not connected yet"
        self.room = Room()
        self.max_payload = (1 << 20) - _HEADER_ROOM
        self.events = JetStreamStream(self._connected, address.stream, self._event_config)
        self._marks = ResourceStream(
            self._connected, _MARKS, lambda: self._own_config(f"{_MARKS}.*", max_msgs_per_subject=1)
        )
        self._journals = ResourceStream(self._connected, _JOURNALS, lambda: self._own_config(f"{_JOURNALS}.*"))
        self._journal_moves = asyncio.Semaphore(8)
        self._address = address
        self._secrets = secrets
        self._connection: Connection | None = None
        self._event_settings: dict[str, Any] = {}

    def _connected(self) -> Connection:
        if self._connection is None or self._connection.lost.is_set():
            raise BusUnavailable(self.trouble or LOST)
        return self._connection

    async def connect(self) -> None:
        await self.close()
        self._connection = await Connection.open(self._address, self._secrets, self.room)
        self.max_payload = self._connection.client.max_payload - _HEADER_ROOM

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    async def maintain(self) -> None:
        storage = JetStreamStorage(self._connected, self._address, self._event_settings, self._own_config)
        async with alongside(self._keep_connected()):
            while self.trouble:
                await asyncio.sleep(0.1)
            await self.room.keep(storage)

    async def _keep_connected(self) -> None:
        failures = 0
        while True:
            try:
                if self._connection is None or self._connection.lost.is_set():
                    await self.connect()
                await self.ensure_stream()
            except BusUnavailable as error:
                failures += 1
                # One slow answer is no outage.
                if failures > 1 or self.trouble:
                    self._report(str(error))
                # This server may be the one that is cut off from the rest.
                if failures % 3 == 0:
                    await self.close()
                await asyncio.sleep(min(0.1 * failures, 1))
            else:
                failures = 0
                self._report("")
                if self._connection and await wait_for_event(self._connection.lost, _CHECK_SECONDS):
                    self._report(LOST)

    def _report(self, trouble: str) -> None:
        if trouble and trouble != self.trouble:
            log.warning("the bus is unavailable", cause=trouble)
        elif self.trouble and not trouble:
            log.info("connected to the bus", stream=self._address.stream)
        self.trouble = trouble

    def _event_config(self) -> dict[str, Any]:
        clustered = self._connected().client.is_clustered
        defaults = {
            "storage": "file",
            "retention": "limits",
            "max_age": EVENT_RETENTION * 1000,
            "duplicate_window": DUPLICATE_WINDOW * 1000,
            "num_replicas": 3 if clustered else 1,
        }
        return defaults | self._address.stream_config | {"subjects": [f"{self._address.stream}.*.*"]}

    async def ensure_stream(self, update: bool = False) -> None:
        """Create the event stream if it is missing. With `update`, also bring its settings into line."""
        present = await self.events.settings()
        if present["retention"] != "limits":
            raise StoreRefused(
                f"the stream {self._address.stream} has {present['retention']} retention, which deletes events that "
                "other Sensors have yet to read: use a stream with limits retention"
            )
        if update and (wanted := present | self._event_config()) != present:
            await self.events.configure("UPDATE", wanted)
            present = wanted
        self._event_settings.update(present)

    def subject(self, source: str, event_name: str, partition_key: str = "") -> str:
        return names.event_subject(self._address.stream, source, event_name, partition_key)

    async def publish(self, event: Event) -> bool:
        sent = self._send(event)
        outcome = await sent.first_outcome()
        return await sent.settle() if outcome is None else outcome

    async def publish_together(self, events: Sequence[Event]) -> Sequence[bool | BaseException]:
        if len(events) > 1 and (bodies := wire.encode_all(events, self.max_payload)):
            subjects = names.event_subjects(self._address.stream, events)
            try:
                connection = self._connected()
                ids = names.message_ids(events) if self._may_drop_repeats(connection) else None
                return await store_together(connection, subjects, bodies, ids)
            except TocsinError as error:
                return [error] * len(events)
        sent: list[Publication | TocsinError] = []
        for event in events:
            try:
                sent.append(self._send(event))
            except TocsinError as error:
                sent.append(error)
        return await outcomes_of(sent)

    async def store_again(self, messages: Sequence[tuple[str, str, bytes]]) -> None:
        sent = [self._publication(subject, body, message_id) for subject, message_id, body in messages]
        for outcome in await outcomes_of(sent):
            if isinstance(outcome, BaseException):
                raise outcome

    def _send(self, event: Event) -> Publication:
        body = wire.encode(event, self.max_payload)
        subject = self.subject(event.source, event.subject, event.partition_key)
        return self._publication(subject, body, names.message_id(event))

    def _publication(self, subject: str, body: bytes, message_id: str) -> Publication:
        connection = self._connected()
        return Publication(connection, subject, body, message_id if self._may_drop_repeats(connection) else "")

    def _may_drop_repeats(self, connection: Connection) -> bool:
        # Each server of a 2.9 cluster counts for itself the repeats that it has dropped. When the counts differ, after
        # a restart or an election, one skips new messages or the leader stores none. Sensors drop repeats in any case.
        return not (self._event_settings.get("num_replicas", 1) > 1 and connection.is_before_2_10)

    def _own_config(self, subject: str, **settings: object) -> dict[str, Any]:
        if not self._event_settings:
            raise BusUnavailable(self.trouble)
        return {
            "subjects": [subject],
            "storage": "file",
            "discard": "new",
            "max_age": 0,
            "max_bytes": -1,
            "duplicate_window": SECOND * 1000,
            "num_replicas": self._event_settings["num_replicas"],
        } | settings

    def journal(self, owner: Identity, is_busy: bool = False) -> Stream:
        name = names.stored_name("journal", owner)

        def config() -> dict[str, Any]:
            return self._own_config(name)

        def is_replicated() -> bool:
            return bool(config()["num_replicas"] > 1)

        return JetStreamJournal(
            self._connected, name, config, self._journals, self._journal_moves, is_busy=is_busy, may_share=is_replicated
        )

    def failures(self, owner: Identity, max_bytes: int) -> Stream:
        name = names.stored_name("failed", owner)
        return CappedStream(
            self._connected, name, lambda: self._own_config(f"{name}.*", max_msgs_per_subject=1), max_bytes
        )

    def spool(self, owner: Identity) -> Stream:
        name = names.stored_name("spool", owner)
        return ResourceStream(self._connected, name, lambda: self._own_config(f"{name}.*", max_msgs_per_subject=1))

    def deeds(self) -> Stream:
        return self._marks

    def presences(self) -> Stream:
        def config() -> dict[str, Any]:
            return self._own_config(f"{_PRESENCE}.*", max_msgs_per_subject=1, max_age=PRESENCE_RETENTION * 1000)

        return ResourceStream(self._connected, _PRESENCE, config)

    async def mark(self, owner: Identity) -> None:
        name = names.stored_name("reader", owner)
        if not await self._mark_of(name):
            await self._marks.ensure()
            await self._marks.append(b"", name)
            # Release 0.1.0 marked with a consumer, and newer servers allow a stream only so many.
            if await self._has_consumer(name):
                await self._connected().api(f"CONSUMER.DELETE.{self._address.stream}.{name}")

    async def is_marked(self, owner: Identity) -> bool:
        name = names.stored_name("reader", owner)
        return bool(await self._mark_of(name)) or await self._has_consumer(name)

    async def _mark_of(self, name: str) -> Message | None:
        with suppress(StreamMissing):
            return await self._marks.named(name)
        return None

    async def _has_consumer(self, name: str) -> bool:
        try:
            await self._connected().api(f"CONSUMER.INFO.{self._address.stream}.{name}")
        except Refusal as refusal:
            if refusal.code == _CONSUMER_NOT_FOUND:
                return False
            raise
        return True

    async def _list(self, operation: str, field: str) -> list[str]:
        found: list[str] = []
        while True:
            page = await self._connected().api(operation, {"offset": len(found)})
            found += page[field] or []
            if not page[field] or len(found) >= page["total"]:
                return found

    async def _stored(self) -> AsyncIterator[tuple[str, Callable[[], Awaitable[object]]]]:
        """Each name that something is stored under, and what deletes that."""
        api = self._connected().api
        # A shared journal goes before its own stream, which would otherwise be made again from it.
        for shared in (self._journals, self._marks):
            with suppress(StreamMissing):
                for name in await shared.names():
                    yield name, partial(shared.delete_named, name)
        for name in await self._list("STREAM.NAMES", "streams"):
            yield name, partial(api, f"STREAM.DELETE.{name}")
        with suppress(StreamMissing):
            for name in await self._list(f"CONSUMER.NAMES.{self._address.stream}", "consumers"):
                yield name, partial(api, f"CONSUMER.DELETE.{self._address.stream}.{name}")

    async def stored_names(self) -> set[str]:
        return {name async for name, _ in self._stored() if name.startswith("tocsin_")}

    async def discard(self, stored_names: Collection[str]) -> None:
        async for name, delete in self._stored():
            if name in stored_names:
                await delete()

    async def stored_uids(self, namespace: str = "") -> set[str]:
        """Of one namespace's resources, if one is given."""
        return {uid for name in await self.stored_names() if (uid := names.uid_of(name, namespace))}

    async def forget(self, uid: str) -> None:
        """Delete what a resource stored here."""
        await self.discard({name for name in await self.stored_names() if names.uid_of(name) == uid})
