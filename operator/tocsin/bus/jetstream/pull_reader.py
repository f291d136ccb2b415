"""Reading a JetStream stream through a consumer of one's own, with a pull request always open while there is room.

Nothing is acknowledged: the journal holds the only position that counts.
"""

import asyncio
import secrets
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from itertools import repeat
from typing import Any

import msgspec
from nats.aio.subscription import Subscription

from tocsin.bus.interface import Message
from tocsin.bus.jetstream.connection import LOST, REQUEST_SECONDS, Connection
from tocsin.bus.jetstream.deliveries import Deliveries, DeliveryMissing
from tocsin.bus.jetstream.warming import Warming
from tocsin.bus.subjects import filter_matches
from tocsin.core.errors import BusUnavailable
from tocsin.core.waiting import poll_until, wait_for_event

_BATCH = 1000
# The server rests between two requests, so a reader that has had this many asks for as many at once.
_LONG_PULL = 4 * _BATCH
_BATCH_BYTES = 4 << 20
_PULL_SECONDS = 2
_NANOSECONDS = 10**9
# In a cluster, our server may take this long to learn that another has a new consumer.
_UNHEARD_SECONDS = 2
# While the server has more to send, so many messages are gathered for so long. Each batch has a cost of its own.
_GATHERED, _GATHER_SECONDS = 500, 0.005


@lru_cache(maxsize=1024)
def _matches(subject_filter: str, subject: bytes) -> bool:
    return filter_matches(subject_filter, subject.decode("utf-8", "replace"))


class PullReader:
    _subscription: Subscription

    def __init__(self, connection: Connection, stream: str, subjects: Collection[str] = (), awaited: str = "") -> None:
        """`awaited` is a filter that the server was not given. Then only `subjects` end a wait, or others in bulk."""
        # How many of the latest deliveries it did not match.
        self.others_in_a_row = 0
        self._connection = connection
        self._awaited = awaited
        self._stream = stream
        self._name = f"tocsin-{secrets.token_hex(8)}"
        self._deliveries = Deliveries(self._name, subjects)
        self._inbox = connection.client.new_inbox()
        self._max_bytes = max(_BATCH_BYTES, 2 * connection.client.max_payload)
        self._gathering: asyncio.TimerHandle | None = None
        self._pulls = 0
        self._owed = 0
        self._overdue_at = self._heard_by = 0.0
        self._broken = ""
        self._warming: Warming | None = None
        self._changed = asyncio.Event()

    async def open(self, start: dict[str, Any]) -> None:
        if "filter_subjects" in start and self._connection.rereads_blocks:
            self._warming = Warming(start.get("opt_start_seq", 0))
        config = start | {
            "name": self._name,
            "ack_policy": "none",
            "mem_storage": True,
            "num_replicas": 1,
            "inactive_threshold": 60 * _NANOSECONDS,
        }
        await self._connection.api(
            f"CONSUMER.CREATE.{self._stream}.{self._name}", {"stream_name": self._stream, "config": config}
        )
        self._subscription = await self._connection.subscribe(f"{self._inbox}.*", self._received, self._read_run)
        self._connection.on_loss.add(self._disconnected)
        self._heard_by = asyncio.get_running_loop().time() + _UNHEARD_SECONDS

    def _disconnected(self) -> None:
        self._break(LOST)

    def _break(self, why: str) -> None:
        self._broken = self._broken or why
        self._changed.set()

    def _read_run(self, wire: bytes, start: int) -> int:
        try:
            run = None if self._broken else self._deliveries.read_run(wire, start)
        except DeliveryMissing:
            self._break("a delivery went missing")
            return start
        if not run:
            return start
        self._owed -= run.size
        if self._awaited:
            any_match = run.any_wanted or any(map(_matches, repeat(self._awaited), run.other_subjects))
            self.others_in_a_row = 0 if any_match else self.others_in_a_row + run.size
        is_due = run.any_wanted or not self._awaited
        if self._owed <= 0 or len(self._deliveries) >= _GATHERED or (is_due and not run.more_follow):
            self._changed.set()
        elif is_due and not self._gathering:
            self._gathering = asyncio.get_running_loop().call_later(_GATHER_SECONDS, self._end_gathering)
        return run.end

    def _end_gathering(self) -> None:
        self._gathering = None
        self._changed.set()

    def _received(self, subject: bytes, reply: bytes, _data: bytes, headers: bytes) -> None:
        """Whatever `_read_run` has left."""
        if reply:
            self._break("a delivery went missing")
        elif subject.decode() == f"{self._inbox}.{self._pulls}":
            self._ended(headers.partition(b"\r\n")[0].decode().removeprefix("NATS/1.0 "))

    def _ended(self, status: str) -> None:
        if status.startswith("408") or "MaxBytes" in status or "Batch Completed" in status:
            self._owes_nothing()
        elif status.startswith("503") and (loop := asyncio.get_running_loop()).time() < self._heard_by:
            loop.call_later(0.02, self._owes_nothing)
        else:
            self._break(f"the consumer is gone ({status})")

    def _owes_nothing(self) -> None:
        self._owed = 0
        self._changed.set()

    def _pull(self) -> None:
        self._pulls += 1
        for seq in self._warming.before_a_pull() if self._warming else ():
            self._connection.send(f"$JS.API.STREAM.MSG.GET.{self._stream}", b'{"seq":%d}' % seq, self._inbox)
        # One that is sent nothing but others' messages is about to be replaced: see switching.py.
        is_short = self.others_in_a_row >= _BATCH or self._warming or self._deliveries.count < _LONG_PULL
        self._owed = _BATCH if is_short else _LONG_PULL
        request = {"batch": self._owed, "max_bytes": self._max_bytes, "expires": _PULL_SECONDS * _NANOSECONDS}
        self._overdue_at = asyncio.get_running_loop().time() + _PULL_SECONDS + REQUEST_SECONDS
        self._connection.send(
            f"$JS.API.CONSUMER.MSG.NEXT.{self._stream}.{self._name}",
            msgspec.json.encode(request),
            f"{self._inbox}.{self._pulls}",
        )

    async def take(self, seconds: float) -> list[Message]:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while not (messages := self._deliveries.take(_BATCH)):
            if self._broken:
                raise BusUnavailable(self._broken)
            self._changed.clear()
            if self._owed <= 0:
                self._pull()
            wait = min(deadline, max(self._overdue_at, loop.time() + 0.2)) - loop.time()
            if not await wait_for_event(self._changed, wait):
                if loop.time() >= self._overdue_at:
                    self._break("the consumer stopped answering")
                elif loop.time() >= deadline - 0.001:
                    return []
        self._overdue_at = max(self._overdue_at, loop.time() + REQUEST_SECONDS)
        if self._warming:
            self._warming.took(messages)
        # The next batch travels while this one is worked on.
        if self._owed <= 0 and len(self._deliveries) <= _BATCH and not self._broken:
            with suppress(BusUnavailable):
                self._pull()
        return messages

    async def backlog(self) -> int:
        info = await self._connection.api(f"CONSUMER.INFO.{self._stream}.{self._name}")
        sent = int(info["delivered"]["consumer_seq"])
        # The answer may overtake deliveries that it no longer counts, and a caller would take 0 for the stream's end.
        if not (info["num_pending"] or await poll_until(lambda: self._deliveries.count >= sent, REQUEST_SECONDS)):
            self._break("a delivery went missing")
            raise BusUnavailable(self._broken)
        return int(info["num_pending"]) + self._deliveries.count - self._deliveries.taken

    async def aclose(self) -> None:
        self._connection.on_loss.discard(self._disconnected)
        await self._connection.unsubscribe(self._subscription)
        with suppress(BusUnavailable):
            self._connection.send(f"$JS.API.CONSUMER.DELETE.{self._stream}.{self._name}", b"", self._inbox)
