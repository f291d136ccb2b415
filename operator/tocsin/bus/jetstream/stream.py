"""One JetStream stream: the events, a journal, or a Sensor's failed firings."""

import asyncio
import base64
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from tocsin.bus.interface import Bounds, Message, Reader, StreamFull, StreamMissing
from tocsin.bus.jetstream.connection import Connection, Refusal
from tocsin.bus.jetstream.pull_reader import PullReader
from tocsin.bus.jetstream.switching import SwitchingReader
from tocsin.bus.names import narrowest_wildcard
from tocsin.bus.subjects import few_filters, overlap
from tocsin.core.times import format_time, parse_time

_MESSAGE_NOT_FOUND = (10037, 10043, 10057)
_CREATE_SECONDS = 8
_WORTH_A_LIST = 0.3
_FEW_MESSAGES, _MUCH_OF_A_STREAM = 1000, 0.2
_DELETES_AT_ONCE = 32
# The subject and the framing of a stored message, at most.
_STORAGE_OVERHEAD = 512


def _bounds_of(info: dict[str, Any]) -> Bounds:
    state = info["state"]
    first_arrival, last_arrival = (max(0, parse_time(state[name])) for name in ("first_ts", "last_ts"))
    return Bounds(state["messages"], state["first_seq"], first_arrival, state["last_seq"], last_arrival, state["bytes"])


def _start_at(seq: int, time: int = 0) -> dict[str, Any]:
    if seq:
        return {"deliver_policy": "by_start_sequence", "opt_start_seq": seq}
    if time:
        return {"deliver_policy": "by_start_time", "opt_start_time": format_time(time)}
    return {"deliver_policy": "all"}


class JetStreamStream:
    def __init__(self, connection: Callable[[], Connection], name: str, config: Callable[[], dict[str, Any]]) -> None:
        self._connection = connection
        self._name = name
        self._config = config

    async def info(self) -> dict[str, Any]:
        return await self._connection().api(f"STREAM.INFO.{self._name}")

    async def configure(self, verb: str, config: dict[str, Any]) -> None:
        await self._connection().api(f"STREAM.{verb}.{self._name}", config | {"name": self._name}, _CREATE_SECONDS)

    async def settings(self) -> dict[str, Any]:
        """The stream is created if it is missing."""
        try:
            return dict((await self.info())["config"])
        except StreamMissing:
            await self.configure("CREATE", self._config())
            return dict((await self.info())["config"])

    async def ensure(self) -> None:
        await self.settings()

    async def bounds(self) -> Bounds:
        return _bounds_of(await self.info())

    async def settled_bounds(self) -> Bounds:
        """A cluster's leader tells its bounds from what it has applied, and goes on telling them when it is cut off.

        A deletion is answered only once most servers have all that came before it, and no message has sequence 0.
        """
        info, connection = await self.info(), self._connection()
        if info["config"]["num_replicas"] == 1 or connection.forbids(f"STREAM.MSG.DELETE.{self._name}"):
            return _bounds_of(info)
        await self.delete(0)
        return await self.bounds()

    async def read(self, *, seq: int = 0, time: int = 0, subjects: Collection[str] = ()) -> Reader:
        subjects, start = few_filters(subjects), _start_at(seq, time)
        if await self._needs_a_list(subjects):
            start["filter_subjects"] = sorted(subjects)
        elif subjects and await self._is_better_unfiltered(wildcard := narrowest_wildcard(subjects)):
            unfiltered = await self._open(start, subjects, wildcard)
            return SwitchingReader(unfiltered, partial(self._open_at, subjects, wildcard))
        elif subjects:
            start["filter_subject"] = wildcard
        return await self._open(start, subjects)

    async def _open(self, start: dict[str, Any], subjects: Collection[str], awaited: str = "") -> PullReader:
        reader = PullReader(self._connection(), self._name, subjects, awaited)
        await reader.open(start)
        return reader

    async def _open_at(self, subjects: Collection[str], wildcard: str, seq: int, is_filtered: bool) -> PullReader:
        if is_filtered:
            return await self._open(_start_at(seq) | {"filter_subject": wildcard}, subjects)
        return await self._open(_start_at(seq), subjects, wildcard)

    async def _is_better_unfiltered(self, subject_filter: str) -> bool:
        """A reader of much of the stream would be slowed far more by the server's fault than by the other messages."""
        if not self._connection().recounts_backlogs:
            return False
        matching = sum((await self._counts(subject_filter)).values())
        return matching >= _FEW_MESSAGES and matching >= _MUCH_OF_A_STREAM * (await self.bounds()).count

    async def _needs_a_list(self, subjects: Collection[str]) -> bool:
        """Otherwise one wildcard stands for them, and what else that matches is passed over by the reader."""
        connection = self._connection()
        # Before 2.10 a list of filters is silently ignored. Later servers refuse one whose filters overlap.
        if len(subjects) < 2 or connection.is_before_2_10 or overlap(subjects):
            return False
        # The cure for that reaches only the stream's leader, and the consumer may be on another server.
        if connection.rereads_blocks and connection.client.is_clustered:
            return False
        # A list costs the server several times as much for each message, so it must spare the reader most of them.
        counts = await self._counts(narrowest_wildcard(subjects))
        wanted = sum(count for subject, count in counts.items() if subject in subjects)
        return wanted <= _WORTH_A_LIST * sum(counts.values())

    async def _fetch(self, which: dict[str, Any]) -> Message | None:
        try:
            found = (await self._connection().api(f"STREAM.MSG.GET.{self._name}", which))["message"]
        except Refusal as refusal:
            if refusal.code in _MESSAGE_NOT_FOUND:
                return None
            raise
        return Message(
            found["seq"], parse_time(found["time"]), found["subject"], base64.b64decode(found.get("data", ""))
        )

    async def get(self, seq: int) -> Message | None:
        return await self._fetch({"seq": seq})

    async def newest(self, subject: str) -> Message | None:
        return await self._fetch({"last_by_subj": subject})

    async def named(self, name: str) -> Message | None:
        return await self.newest(f"{self._name}.{name}")

    async def next_named(self, name: str, after: int) -> Message | None:
        return await self._fetch({"seq": after + 1, "next_by_subj": f"{self._name}.{name}"})

    async def delete_named(self, name: str) -> None:
        """Oldest first."""
        with suppress(StreamMissing):
            after = 0
            while message := await self.next_named(name, after):
                await self.delete(after := message.seq)

    async def names(self, matching: str = "*") -> list[str]:
        return [subject.partition(".")[2] for subject in await self.subjects(f"{self._name}.{matching}")]

    async def subjects(self, subject_filter: str) -> list[str]:
        return list(await self._counts(subject_filter))

    async def _counts(self, subject_filter: str) -> dict[str, int]:
        found: dict[str, int] = {}
        while True:
            asked = {"subjects_filter": subject_filter, "offset": len(found)}
            info = await self._connection().api(f"STREAM.INFO.{self._name}", asked)
            page = info["state"].get("subjects") or {}
            found |= page
            if not page or len(found) >= info.get("total", 0):
                return found

    async def append(self, data: bytes, name: str = "") -> int:
        subject = f"{self._name}.{name}" if name else self._name
        return int((await self._connection().store(subject, data))["seq"])

    async def delete(self, seq: int) -> None:
        try:
            await self._connection().api(f"STREAM.MSG.DELETE.{self._name}", {"seq": seq, "no_erase": True})
        except Refusal as refusal:
            if refusal.code not in _MESSAGE_NOT_FOUND:
                raise

    async def trim(self, before: int) -> None:
        # A purge below 1 deletes everything.
        if before <= 1:
            return
        connection = self._connection()
        if not (connection.is_before_2_10 and connection.client.is_clustered):
            await connection.api(f"STREAM.PURGE.{self._name}", {"seq": before})
            return
        # When such a server restarts, it repeats a recent purge as one of all that the stream held at the time.
        bounds = await JetStreamStream.bounds(self)
        seqs = range(max(bounds.first, 1), min(before, bounds.last + 1))
        for start in range(0, len(seqs), _DELETES_AT_ONCE):
            await asyncio.gather(*map(self.delete, seqs[start : start + _DELETES_AT_ONCE]))


class ResourceStream(JetStreamStream):
    """A stream of Tocsin's own, which follows the event stream's replica count."""

    async def ensure(self) -> None:
        present, wanted = await self.settings(), self._config()
        changes = {
            name: wanted[name] for name in ("num_replicas", "max_age", "max_bytes") if present[name] != wanted[name]
        }
        if changes:
            await self.configure("UPDATE", present | changes | {"duplicate_window": wanted["duplicate_window"]})


class CappedStream(ResourceStream):
    """Its room is checked here. The server would reserve the whole cap, and leaves out its own overhead when it decides
    whether a message fits, and then deletes the oldest to make it fit, even under `discard: new`.
    """

    def __init__(
        self, connection: Callable[[], Connection], name: str, config: Callable[[], dict[str, Any]], limit: int
    ) -> None:
        super().__init__(connection, name, config)
        self._limit = limit
        self._room = 0
        self._turn = asyncio.Lock()

    async def append(self, data: bytes, name: str = "") -> int:
        async with self._turn:
            needed = len(data) + _STORAGE_OVERHEAD
            if self._room < needed:
                self._room = self._limit - (await self.bounds()).size
                if self._room < needed:
                    raise StreamFull("the stream is full")
            self._room -= needed
            return await super().append(data, name)
