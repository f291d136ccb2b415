"""The bus in a SQLite file, for `tocsin run`. Several processes on one machine may share it."""

import asyncio
import itertools
import sqlite3
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing, closing, suppress
from pathlib import Path

from tocsin.bus import names, wire
from tocsin.bus.interface import (
    DUPLICATE_WINDOW,
    EVENT_RETENTION,
    PRESENCE_RETENTION,
    Bounds,
    Message,
    Reader,
    Stream,
    StreamFull,
    StreamMissing,
)
from tocsin.bus.room import Room
from tocsin.bus.sqlite.file import EmbeddedFile
from tocsin.bus.sqlite.storage import DiskStorage
from tocsin.bus.subjects import few_filters
from tocsin.core.clock import BELIEVED_AFTER, SMALLEST_STEP, machine_clock, uptime, wall_clock
from tocsin.core.errors import BusFull, BusUnavailable
from tocsin.core.event import Event
from tocsin.core.identity import Identity
from tocsin.core.times import Micros
from tocsin.core.waiting import alongside, give_way, wait_for_event

_EVENTS = "default"
_PRESENCE = "tocsin_presence"
_EXPIRE_SECONDS = 10
# Until a process has run this long, it does not trust its clock to say how long the file lay unused.
_SETTLED_AFTER = 2 * BELIEVED_AFTER
_BATCH = 1000
_BATCH_BYTES = 4 << 20
# SQLite runs on the event loop, so a statement looks at no more rows than this, and deletes about so many bytes.
_STRETCH = 2000
_TRIMMED_BYTES = 1 << 20
# Another process's writes wake nobody here.
_POLL_SECONDS = 0.2
_POLL_FOR_EVENTS_SECONDS = 0.02
_IN_STRETCH = "FROM messages WHERE stream = ? AND seq BETWEEN ? AND ?"
_SELECT = "SELECT seq, arrival, subject, data FROM messages WHERE stream = ?"
# It steps through the index from one subject to the next, so its cost does not grow with the stream.
_SUBJECTS = """
    WITH RECURSIVE subjects(name) AS (
        SELECT min(subject) FROM messages WHERE stream = :stream
        UNION ALL
        SELECT (SELECT min(subject) FROM messages WHERE stream = :stream AND subject > name)
        FROM subjects WHERE name IS NOT NULL
    )
    SELECT {} FROM subjects WHERE name GLOB :glob
"""
_NEXT_NAMED = (
    "SELECT min((SELECT min(seq) FROM messages WHERE stream = ? AND subject = column1 AND seq > ?)) FROM (VALUES {})"
)
_NEWEST_MATCHING = _SUBJECTS.format("max((SELECT max(seq) FROM messages WHERE stream = :stream AND subject = name))")


def _glob(subject_filter: str) -> str:
    """Every event's subject has three tokens, so a `*` cannot run past a dot."""
    return subject_filter.replace("[", "[[]").replace("?", "[?]")


class EmbeddedStream:
    def __init__(self, file: EmbeddedFile, name: str, max_bytes: int = 0) -> None:
        self.file = file
        self.readers: set[asyncio.Event] = set()
        self._name = name
        self._max_bytes = max_bytes

    def row(self, database: sqlite3.Connection, columns: str = "id") -> tuple[int, ...]:
        found = database.execute(f"SELECT {columns} FROM streams WHERE name = ?", (self._name,)).fetchone()
        if found is None:
            raise StreamMissing("the stream does not exist")
        return tuple(found)

    async def ensure(self) -> None:
        with self.file.writing() as database:
            database.execute("INSERT OR IGNORE INTO streams (name) VALUES (?)", (self._name,))

    async def bounds(self) -> Bounds:
        with self.file.reading() as database:
            stream, count, last, last_arrival, size = self.row(database, "id, count, last_seq, last_arrival, bytes")
            first = database.execute(
                "SELECT seq, arrival FROM messages WHERE stream = ? ORDER BY seq LIMIT 1", (stream,)
            ).fetchone() or (last + 1, 0)
        return Bounds(count, first[0], first[1], last, last_arrival, size)

    async def settled_bounds(self) -> Bounds:
        # Another process gives a message its time while it holds this lock.
        with self.file.writing():
            pass
        return await self.bounds()

    async def stretches(self, after: int, times: int = 1) -> AsyncGenerator[tuple[int, int, int], None]:
        """The stream's ID and a first and last sequence, up to its present end. Other tasks run between them."""
        with self.file.reading() as database:
            stream, end = self.row(database, "id, last_seq")
        while after < end:
            with self.file.reading() as database:
                query = "SELECT min(seq) FROM messages WHERE stream = ? AND seq > ?"
                first = database.execute(query, (stream, after)).fetchone()[0] or end
            after = min(end, first + times * _STRETCH - 1)
            yield stream, first, after
            if after < end:
                await asyncio.sleep(0)

    async def read(self, *, seq: int = 0, time: Micros = 0, subjects: Collection[str] = ()) -> Reader:
        with self.file.reading() as database:
            self.row(database)
        return EmbeddedReader(self, await self._before(time) if time and not seq else seq - 1, few_filters(subjects))

    async def _before(self, time: Micros) -> int:
        """The sequence before the first message that arrived at that time or later."""
        query, last = f"SELECT min(seq) {_IN_STRETCH} AND arrival >= ?", 0
        async for stream, first, last in self.stretches(0):
            with self.file.reading() as database:
                if found := database.execute(query, (stream, first, last, time)).fetchone()[0]:
                    return int(found) - 1
        return last

    def _one(self, condition: str, value: object) -> Message | None:
        with self.file.reading() as database:
            found = database.execute(f"{_SELECT} AND {condition}", (*self.row(database), value)).fetchone()
        return Message(*found) if found else None

    async def get(self, seq: int) -> Message | None:
        return self._one("seq = ?", seq)

    async def newest(self, subject: str) -> Message | None:
        if "*" in subject:
            with self.file.reading() as database:
                values = {"stream": self.row(database)[0], "glob": _glob(subject)}
                (seq,) = database.execute(_NEWEST_MATCHING, values).fetchone()
            return self._one("seq = ?", seq)
        return self._one("subject = ? ORDER BY seq DESC LIMIT 1", subject)

    async def subjects(self, subject_filter: str) -> list[str]:
        with self.file.reading() as database:
            values = {"stream": self.row(database)[0], "glob": _glob(subject_filter)}
            return [name for (name,) in database.execute(_SUBJECTS.format("name"), values)]

    async def named(self, name: str) -> Message | None:
        return await self.newest(name)

    def insert(self, database: sqlite3.Connection, subject: str, data: bytes) -> int:
        stream, last, last_arrival, size = self.row(database, "id, last_seq, last_arrival, bytes")
        if self._max_bytes and size + len(data) > self._max_bytes:
            raise StreamFull("the stream is full")
        # Arrivals keep their order across a small correction, but do not wait for a clock that was far ahead.
        now = wall_clock()
        arrival = last_arrival if now < last_arrival < now + SMALLEST_STEP else now
        self.file.wrote(len(data))
        database.execute("INSERT INTO messages VALUES (?, ?, ?, ?, ?)", (stream, last + 1, arrival, subject, data))
        for changed in self.readers:
            changed.set()
        return last + 1

    async def append(self, data: bytes, name: str = "") -> int:
        # Nothing here blocks, so give other tasks their turn.
        await asyncio.sleep(0)
        with self.file.writing() as database:
            if name:
                database.execute("DELETE FROM messages WHERE stream = ? AND subject = ?", (*self.row(database), name))
            return self.insert(database, name, data)

    def _remove(self, condition: str, value: int) -> None:
        with self.file.writing() as database:
            database.execute(f"DELETE FROM messages WHERE stream = ? AND {condition}", (*self.row(database), value))

    async def delete(self, seq: int) -> None:
        self._remove("seq = ?", seq)

    async def trim(self, before: int) -> None:
        while (cut := self._next_cut(before)) < before:
            self._remove("seq < ?", cut)
            await asyncio.sleep(0)
        self._remove("seq < ?", before)

    def _next_cut(self, before: int) -> int:
        query, size = "SELECT seq, length(data) FROM messages WHERE stream = ? AND seq < ? ORDER BY seq", 0
        with self.file.reading() as database, closing(database.execute(query, (*self.row(database), before))) as rows:
            for count, (seq, length) in enumerate(rows):
                if count == _BATCH or size > _TRIMMED_BYTES:
                    return int(seq)
                size += length
        return before

    async def expire(self, before: Micros, keep_bytes: int) -> None:
        """Drop what is too old, and the oldest beyond that size, a batch at a time."""
        while (bounds := await self.bounds()).count:
            if bounds.size > keep_bytes:
                await self.trim(bounds.first + max(1, min(_BATCH, bounds.count // 100)))
            elif bounds.first_arrival < before:
                self._remove(f"seq < {bounds.first + _BATCH} AND arrival < ?", before)
            else:
                return
            await asyncio.sleep(0)


class EmbeddedReader:
    def __init__(self, stream: EmbeddedStream, after: int, subjects: Collection[str]) -> None:
        self._stream = stream
        self._after = after
        self._was_full = False
        self._subjects = tuple(subjects)
        # The plus keeps SQLite on the index that is in stream order. The other one is quicker only to count names.
        self._filter = f"AND +subject IN ({', '.join('?' * len(subjects))})" if subjects else ""
        self._counting_filter = self._filter.replace("+", "")
        if any("*" in subject for subject in subjects):
            self._subjects = (_glob(names.narrowest_wildcard(subjects)),)
            self._filter = self._counting_filter = "AND +subject GLOB ?"
        self._has_names = " IN " in self._filter
        self._poll = _POLL_FOR_EVENTS_SECONDS if subjects else _POLL_SECONDS
        self._changed = asyncio.Event()
        stream.readers.add(self._changed)

    def _skip_ahead(self) -> None:
        """By the index of subjects, or each of a pool's members would go through another's whole backlog."""
        with self._stream.file.reading() as database:
            stream, end = self._stream.row(database, "id, last_seq")
            if end - self._after > _STRETCH:
                query = _NEXT_NAMED.format(", ".join(["(?)"] * len(self._subjects)))
                (found,) = database.execute(query, (stream, self._after, *self._subjects)).fetchone()
                self._after = found - 1 if found else end

    async def _next_batch(self) -> list[Message]:
        """Empty only if there is none up to the stream's end."""
        query, size = f"SELECT seq, arrival, subject, data {_IN_STRETCH} {self._filter} ORDER BY seq", 0
        batch: list[Message] = []
        if self._has_names and not self._was_full:
            self._skip_ahead()
        self._was_full = False
        async with aclosing(self._stream.stretches(self._after)) as stretches:
            async for stream, first, last in stretches:
                values = (stream, first, last, *self._subjects)
                with self._stream.file.reading() as database, closing(database.execute(query, values)) as rows:
                    for row in rows:
                        batch.append(Message(*row))
                        size += len(row[3])
                        if len(batch) == _BATCH or size > _BATCH_BYTES:
                            self._after, self._was_full = row[0], True
                            return batch
                self._after = last
                if batch:
                    break
        return batch

    async def take(self, seconds: float) -> list[Message]:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        await asyncio.sleep(0)
        while True:
            self._changed.clear()
            if (batch := await self._next_batch()) or loop.time() >= deadline:
                return batch
            await wait_for_event(self._changed, min(self._poll, deadline - loop.time() + 0.001))

    async def backlog(self) -> int:
        query, count = f"SELECT count(*) {_IN_STRETCH} {self._counting_filter}", 0
        # Names are counted in their index alone, which is ten times as quick.
        async for stretch in self._stream.stretches(self._after, times=10 if self._has_names else 1):
            with self._stream.file.reading() as database:
                count += database.execute(query, (*stretch, *self._subjects)).fetchone()[0]
            await give_way()
        return count

    async def aclose(self) -> None:
        self._stream.readers.discard(self._changed)


class EmbeddedBus:
    max_payload = 8 << 20

    def __init__(self, folder: Path) -> None:
        self.trouble = "not opened yet"
        self.room = Room()
        self._file = EmbeddedFile(folder, self.room)
        self._storage = DiskStorage(self._file)
        self.events = EmbeddedStream(self._file, _EVENTS)
        with self._file.reading() as database:
            (last_written,) = database.execute("SELECT max(last_arrival) FROM streams").fetchone()
        self._opened_at = uptime()
        self._lay_unused = max(0, wall_clock() - last_written) if last_written else 0

    async def maintain(self) -> None:
        async with alongside(self.room.keep(self._storage), self._file.keep_checkpointing()):
            for turn in itertools.count():
                self._file.check_in_place()
                try:
                    await self.events.ensure()
                    self.trouble = ""
                    if not turn % _EXPIRE_SECONDS or (await self.events.bounds()).size > self._storage.event_cap:
                        await self._expire()
                except BusFull:
                    self.trouble = ""
                except BusUnavailable as error:
                    self.trouble = str(error)
                await asyncio.sleep(1)

    async def _expire(self) -> None:
        now = wall_clock() - max(0, machine_clock.believed_steps)
        if uptime() < self._opened_at + _SETTLED_AFTER:
            now -= self._lay_unused
        await self.events.expire(now - EVENT_RETENTION, self._storage.event_cap)
        with suppress(StreamMissing):
            await EmbeddedStream(self._file, _PRESENCE).expire(now - PRESENCE_RETENTION, self._storage.event_cap)
        await self._forget_ids(now - DUPLICATE_WINDOW)

    async def _forget_ids(self, before: Micros) -> None:
        after = ""
        while True:
            with self._file.writing() as database:
                query = f"SELECT max(id) FROM (SELECT id FROM recent_ids WHERE id > ? ORDER BY id LIMIT {_STRETCH})"
                if (last := database.execute(query, (after,)).fetchone()[0]) is None:
                    return
                query = "DELETE FROM recent_ids WHERE id > ? AND id <= ? AND arrival < ?"
                database.execute(query, (after, last, before))
            after = last
            await asyncio.sleep(0)

    async def close(self) -> None:
        self._file.close()

    def subject(self, source: str, event_name: str, partition_key: str = "") -> str:
        return names.event_subject(_EVENTS, source, event_name, partition_key)

    async def publish(self, event: Event) -> bool:
        body = wire.encode(event, self.max_payload)
        await asyncio.sleep(0)
        now = wall_clock()
        with self._file.writing() as database:
            is_new = database.execute(
                "INSERT INTO recent_ids VALUES (?, ?) ON CONFLICT DO UPDATE SET arrival = ? WHERE arrival < ?",
                (names.message_id(event), now, now, now - DUPLICATE_WINDOW),
            ).rowcount
            if is_new:
                self.events.insert(database, self.subject(event.source, event.subject, event.partition_key), body)
        return bool(is_new)

    async def publish_together(self, events: Sequence[Event]) -> Sequence[bool | BaseException]:
        return await asyncio.gather(*map(self.publish, events), return_exceptions=True)

    async def store_again(self, messages: Sequence[tuple[str, str, bytes]]) -> None:
        await asyncio.sleep(0)
        with self._file.writing() as database:
            for subject, _, body in messages:
                self.events.insert(database, subject, body)

    def journal(self, owner: Identity, is_busy: bool = False) -> Stream:
        return EmbeddedStream(self._file, names.stored_name("journal", owner))

    def failures(self, owner: Identity, max_bytes: int) -> Stream:
        return EmbeddedStream(self._file, names.stored_name("failed", owner), max_bytes)

    def spool(self, owner: Identity) -> Stream:
        return EmbeddedStream(self._file, names.stored_name("spool", owner))

    def deeds(self) -> Stream:
        return EmbeddedStream(self._file, "tocsin_deeds")

    def presences(self) -> Stream:
        return EmbeddedStream(self._file, _PRESENCE)

    async def mark(self, owner: Identity) -> None:
        with self._file.writing() as database:
            database.execute("INSERT OR IGNORE INTO marks VALUES (?)", (names.stored_name("reader", owner),))

    async def is_marked(self, owner: Identity) -> bool:
        with self._file.reading() as database:
            query = "SELECT 1 FROM marks WHERE name = ?"
            return database.execute(query, (names.stored_name("reader", owner),)).fetchone() is not None

    async def stored_names(self) -> set[str]:
        with self._file.reading() as database:
            query = "SELECT name FROM streams WHERE name != ? UNION SELECT name FROM marks"
            return {name for (name,) in database.execute(query, (_EVENTS,))}

    async def discard(self, stored_names: Collection[str]) -> None:
        for name in stored_names:
            with self._file.writing() as database:
                database.execute("DELETE FROM messages WHERE stream = (SELECT id FROM streams WHERE name = ?)", (name,))
                database.execute("DELETE FROM streams WHERE name = ?", (name,))
                database.execute("DELETE FROM marks WHERE name = ?", (name,))
