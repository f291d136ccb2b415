"""Reading a JetStream stream through a consumer of one's own, with a pull request always open while there is room.

Nothing is acknowledged: the journal holds the only position that counts.
"""

import asyncio
import re
import secrets
from contextlib import suppress
from functools import lru_cache
from itertools import repeat
from operator import eq
from typing import Any

import msgspec
from nats.aio.subscription import Subscription

from tocsin.bus.interface import Message
from tocsin.bus.jetstream.connection import LOST, REQUEST_SECONDS, Connection
from tocsin.bus.jetstream.warming import Warming
from tocsin.bus.subjects import filter_matches
from tocsin.core.columns import leading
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
# [H]MSG subject id reply [header_size] size, where the reply is
# $JS.ACK[.domain.account].stream.consumer.deliveries.sequence.consumer_sequence.time.pending[.token]
_DELIVERY = (
    rb"H?+MSG ([^ ]++) [^ ]++ \$JS\.ACK\.[^.]++\.(?:%(name)b|[^.]++\.[^.]++\.%(name)b)\.[^.]++"
    rb"\.([^.]++\.[^.]++\.[^.]++)[^ ]++ ([^\r]++)\r\n"
)
_decode_numbers = msgspec.json.Decoder(list[int]).decode


@lru_cache(maxsize=4096)
def _sizes(words: bytes) -> tuple[int, int]:
    """Where a message's data begins and ends. Few are different, and looking one up is quicker than int()."""
    header_size, _, size = words.rpartition(b" ")
    return int(header_size or 0), int(size)


@lru_cache(maxsize=1024)
def _matches(subject_filter: str, subject: bytes) -> bool:
    return filter_matches(subject_filter, subject.decode("utf-8", "replace"))


class PullReader:
    _subscription: Subscription

    def __init__(self, connection: Connection, stream: str, awaited: str = "") -> None:
        """Given an `awaited` filter, other messages end no wait. They come with its next match, or in bulk."""
        self._connection = connection
        self._awaited = awaited
        self._stream = stream
        self._name = f"tocsin-{secrets.token_hex(8)}"
        self._delivery = re.compile(_DELIVERY % {b"name": self._name.encode()})
        self._inbox = connection.client.new_inbox()
        self._max_bytes = max(_BATCH_BYTES, 2 * connection.client.max_payload)
        # Of the messages that have yet to be taken.
        self._subjects: list[bytes] = []
        self._numerals: list[bytes] = []
        self._bodies: list[bytes] = []
        self._delivered = 0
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
        """It only cuts each message out. Runs are short when the answers to a Sensor's own writes come between."""
        if self._broken:
            return start
        subjects, numerals, bodies = self._subjects, self._numerals, self._bodies
        match, end, last, before = self._delivery.match, start, len(wire) - 2, len(bodies)
        while found := match(wire, end):
            subject, numeral, sizes = found.groups()
            header_size, size = _sizes(sizes)
            if (head_end := found.end()) + size > last:
                break
            subjects.append(subject)
            numerals.append(numeral)
            bodies.append(wire[head_end + header_size : head_end + size])
            end = head_end + size + 2
        self._owed -= len(bodies) - before
        self._delivered += len(bodies) - before
        if not self._awaited or self._owed <= 0 or any(map(_matches, repeat(self._awaited), subjects[before:])):
            self._changed.set()
        return end

    def _take_messages(self) -> list[Message]:
        """A batch, whose numbers and subjects are converted at once. It ends before a gap."""
        first = self._delivered - len(self._bodies) + 1
        subjects, numerals, bodies = self._subjects[:_BATCH], self._numerals[:_BATCH], self._bodies[:_BATCH]
        del self._subjects[:_BATCH], self._numerals[:_BATCH], self._bodies[:_BATCH]
        numbers = _decode_numbers(b"[%b]" % b".".join(numerals).replace(b".", b","))
        expected = range(first, first + len(bodies))
        if numbers[1::3] != list(expected):
            self._break("a delivery went missing")
            self._subjects, self._numerals, self._bodies = [], [], []
            del bodies[leading(map(eq, numbers[1::3], expected)) :]
        if subjects.count(subjects[0]) == len(subjects):
            names = [subjects[0].decode("utf-8", "replace")] * len(subjects)
        else:
            names = b" ".join(subjects).decode("utf-8", "replace").split(" ")
        return list(map(Message, numbers[::3], [time // 1000 for time in numbers[2::3]], names, bodies))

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
        is_short = self._awaited or self._warming or self._delivered < _LONG_PULL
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
        while not (self._bodies and (messages := self._take_messages())):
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
        if self._owed <= 0 and len(self._bodies) <= _BATCH and not self._broken:
            with suppress(BusUnavailable):
                self._pull()
        return messages

    async def backlog(self) -> int:
        info = await self._connection.api(f"CONSUMER.INFO.{self._stream}.{self._name}")
        sent = int(info["delivered"]["consumer_seq"])
        # The answer may overtake deliveries that it no longer counts, and a caller would take 0 for the stream's end.
        if not (info["num_pending"] or await poll_until(lambda: self._delivered >= sent, REQUEST_SECONDS)):
            self._break("a delivery went missing")
            raise BusUnavailable(self._broken)
        return int(info["num_pending"]) + len(self._bodies)

    async def aclose(self) -> None:
        self._connection.on_loss.discard(self._disconnected)
        await self._connection.unsubscribe(self._subscription)
        with suppress(BusUnavailable):
            self._connection.send(f"$JS.API.CONSUMER.DELETE.{self._stream}.{self._name}", b"", self._inbox)
