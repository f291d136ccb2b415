"""One connection to NATS. It never reconnects: its owner opens another, with the Secrets as they are by then."""

import asyncio
import itertools
import random
import re
import socket
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import urlsplit

import msgspec
import nats.errors
import structlog
from nats.aio.subscription import Subscription

from tocsin.bus.address import BusAddress
from tocsin.bus.interface import StreamFull, StreamMissing
from tocsin.bus.jetstream.answers import PLACE, Answers
from tocsin.bus.jetstream.nats_client import DirectClient, Receiver, RunReader
from tocsin.bus.room import Room
from tocsin.core.errors import BusFull, BusUnavailable, TocsinError, describe
from tocsin.core.interfaces import Secrets
from tocsin.net.causes import network_cause

log = structlog.get_logger()
# As the operator writes it. Most pods then need no YAML parser.
_MANAGED_LOGIN = re.compile(r'username: (?P<user>\w+)\npassword: "(?P<password>[-\w]+)"\n?')
Result = TypeVar("Result")

REQUEST_SECONDS = 2.0
_SWEEP_SECONDS = 0.1
_VIOLATIONS_KEPT = 16
LOST = "the connection to the bus was lost"
_STREAM_NOT_FOUND = 10059
_STORE_FAILED = 10077
# The account's limit, and the server's.
_OUT_OF_ROOM = (10002, 10023)

_decode_reply = msgspec.json.Decoder(dict[str, Any]).decode


class Refusal(BusUnavailable):
    """An error reply from JetStream."""

    def __init__(self, code: int, description: str) -> None:
        super().__init__(f"JetStream answered: {description}")
        self.code = code


class Connection:
    def __init__(self, room: Room) -> None:
        self._room = room
        self.client = DirectClient()
        self.lost = asyncio.Event()
        self.on_loss: set[Callable[[], None]] = set()
        self._inbox = self.client.new_inbox()
        self._numbers = itertools.count()
        # By reply subject: the answer, and when it is overdue.
        self._waiting: dict[str, tuple[asyncio.Future[bytes | None], float]] = {}
        self._answers = Answers(lambda reply_to: self._settle(reply_to, b""))
        self._sweep: asyncio.TimerHandle | None = None
        self._violations: deque[str] = deque(maxlen=_VIOLATIONS_KEPT)

    @classmethod
    async def open(cls, address: BusAddress, secrets: Secrets, room: Room) -> "Connection":
        try:
            options = _login(address, secrets) | {"tls": address.tls.context(secrets) if address.tls else None}
        except TocsinError as error:
            raise BusUnavailable(str(error)) from None
        cause = "its name does not resolve"
        for url, host in await _servers(address.url):
            connection = cls(room)
            try:
                await connection._connect(url, tls_hostname=host, **options)
                return connection
            except (OSError, nats.errors.Error, BusUnavailable) as error:
                cause = _explain(error)
                await connection.close()
            except asyncio.CancelledError:
                await connection.close()
                raise
        hosts = ", ".join(url.rpartition("@")[2].strip() for url in address.url.split(","))
        raise BusUnavailable(f"cannot connect to the bus at {hosts}: {cause}")

    async def _connect(self, url: str, **options: Any) -> None:
        async def failed(error: Exception) -> None:
            # Any other error that matters closes the connection.
            if "permissions violation" in str(error):
                self._violations.append(str(error))
                log.warning("the bus's user lacks a permission", cause=str(error))

        async def closed() -> None:
            self._lose()

        async with asyncio.timeout(2 * REQUEST_SECONDS):
            await self.client.connect(
                url,
                name="tocsin",
                allow_reconnect=False,
                ping_interval=2,
                max_outstanding_pings=2,
                flush_timeout=REQUEST_SECONDS,
                error_cb=failed,
                closed_cb=closed,
                skip_subject_validation=True,
                **options,
            )
            await self.subscribe(f"{self._inbox}.*", self._answered, self._answers.read_run)

    def forbids(self, operation: str) -> bool:
        """Whether the server has lately said that this user may not ask for it. nats-py lowers its words' case."""
        return any(f'"$JS.API.{operation}"'.lower() in violation for violation in self._violations)

    @cached_property
    def is_before_2_10(self) -> bool:
        version = self.client.connected_server_version
        return (version.major, version.minor) < (2, 10)

    @property
    def recounts_backlogs(self) -> bool:
        """For each message to a consumer that has a filter and is in the stream's last block. That takes 2 ms."""
        version = self.client.connected_server_version
        return (version.major, version.minor, version.patch) < (2, 9, 15)

    @property
    def rereads_blocks(self) -> bool:
        """For each message to a consumer with a list of filters, unless something else has read that block of the disk.

        It takes a hundred times as long. See nats-server's issue 7014.
        """
        version = self.client.connected_server_version
        return (2, 10, 26) <= (version.major, version.minor, version.patch) < (2, 11, 6)

    async def subscribe(self, subject: str, receive: Receiver, read_run: RunReader | None = None) -> Subscription:
        subscription = await _sent(self.client.subscribe(subject))
        self.client.hand_over(subscription, receive, read_run)
        return subscription

    async def unsubscribe(self, subscription: Subscription) -> None:
        try:
            with suppress(BusUnavailable):
                await _sent(subscription.unsubscribe())
        finally:
            self.client.forget(subscription)

    async def close(self) -> None:
        self._lose()
        with suppress(OSError, nats.errors.Error, AssertionError):
            async with asyncio.timeout(1):
                await self.client.close()

    def _lose(self) -> None:
        self.lost.set()
        for reply_to in list(self._waiting):
            self._settle(reply_to, None)
        for tell in list(self.on_loss):
            tell()

    def _answered(self, subject: bytes, _reply: bytes, data: bytes, _headers: bytes) -> None:
        reply_to, is_of_batch, place = subject.partition(PLACE.encode())
        if is_of_batch:
            self._answers.take(reply_to, place, data)
        else:
            self._settle(subject.decode(), data)

    def _settle(self, reply_to: str, message: bytes | None) -> None:
        if (waiting := self._waiting.pop(reply_to, None)) and not waiting[0].done():
            waiting[0].set_result(message)

    def _end_overdue(self) -> None:
        """One timer serves all requests, which spares each event the making and cancelling of its own."""
        loop = asyncio.get_running_loop()
        for reply_to, (_, deadline) in list(self._waiting.items()):
            if deadline <= loop.time():
                self._settle(reply_to, None)
        self._sweep = loop.call_later(_SWEEP_SECONDS, self._end_overdue) if self._waiting else None

    def send(self, subject: str, body: bytes, reply_to: str, message_id: str = "") -> None:
        """Nothing piles up unsent: callers wait for their replies, and missed pings end the connection."""
        self._check_sendable(len(body))
        self.client.post(subject, body, reply_to, message_id)

    def _check_sendable(self, size: int) -> None:
        if self.lost.is_set() or not self.client.is_connected:
            raise BusUnavailable(LOST)
        if size > self.client.max_payload:
            raise BusUnavailable(f"a message of {size} bytes is more than the bus's max_payload")

    async def request(
        self, subject: str, body: bytes = b"", message_id: str = "", seconds: float = 0
    ) -> dict[str, Any]:
        """A JetStream request. Unlike the client's own, it ends as soon as the connection does."""
        return self._reply(await self._ask(subject, body, message_id, seconds))

    def _ask(self, subject: str, body: bytes, message_id: str, seconds: float) -> asyncio.Future[bytes | None]:
        reply_to = f"{self._inbox}.{next(self._numbers)}"
        self.send(subject, body, reply_to, message_id)
        return self._answer_to(reply_to, seconds)

    def _answer_to(self, reply_to: str, seconds: float) -> asyncio.Future[bytes | None]:
        loop = asyncio.get_running_loop()
        answer, _ = self._waiting[reply_to] = loop.create_future(), loop.time() + (seconds or REQUEST_SECONDS)
        self._sweep = self._sweep or loop.call_later(_SWEEP_SECONDS, self._end_overdue)
        return answer

    def _reply(self, message: bytes | None) -> dict[str, Any]:
        if message is None:
            raise BusUnavailable(LOST if self.lost.is_set() else "the bus did not answer")
        if not message:
            raise BusUnavailable("JetStream is not serving: it is switched off, electing a leader, or lacks the stream")
        try:
            reply = _decode_reply(message)
        except ValueError:
            raise BusUnavailable("something other than JetStream answered") from None
        if error := reply.get("error"):
            raise _refusal(error.get("err_code", 0), error.get("description", ""))
        return reply

    async def store(self, subject: str, body: bytes) -> dict[str, Any]:
        """Publish to a stream."""
        return self.receipt(await self.begin_storing(subject, body, ""))

    def begin_storing(self, subject: str, body: bytes, message_id: str) -> asyncio.Future[bytes | None]:
        """Sends at once. `receipt` reads the answer."""
        self._room.wrote(len(body))
        return self._ask(subject, body, message_id, REQUEST_SECONDS)

    async def store_all(self, subjects: list[str], bodies: list[bytes], ids: list[str] | None) -> list[bytes | None]:
        """The answer to each, for `receipt`. If it raises, nothing was sent."""
        self._check_sendable(max(map(len, bodies)))
        self._room.wrote(sum(map(len, bodies)))
        reply_to = f"{self._inbox}.{next(self._numbers)}"
        self.client.post_all(subjects, bodies, reply_to + PLACE, ids)
        with self._answers.awaited(reply_to, len(bodies)) as answers:
            await self._answer_to(reply_to, REQUEST_SECONDS)
        return answers

    def receipt(self, answer: bytes | None) -> dict[str, Any]:
        try:
            reply = self._reply(answer)
        except Refusal as refusal:
            if refusal.code in _OUT_OF_ROOM or "no space left" in str(refusal):
                self._room.refused()
                raise BusFull("the bus is full") from None
            raise
        if "seq" not in reply:
            raise BusUnavailable("something other than JetStream answered")
        return reply

    async def api(self, operation: str, body: object = None, seconds: float = 0) -> dict[str, Any]:
        encoded = b"" if body is None else msgspec.json.encode(body)
        return await self.request(f"$JS.API.{operation}", encoded, seconds=seconds)


async def _sent(sending: Awaitable[Result]) -> Result:
    """nats-py swallows a cancellation that comes while it waits on a full buffer."""
    task = asyncio.current_task()
    cancellations = task.cancelling() if task else 0
    try:
        result = await sending
    except (OSError, nats.errors.Error):
        raise BusUnavailable(LOST) from None
    if task and task.cancelling() > cancellations:
        raise asyncio.CancelledError
    return result


def _refusal(code: int, description: str) -> BusUnavailable:
    if code == _STREAM_NOT_FOUND:
        return StreamMissing("the stream does not exist")
    if code == _STORE_FAILED and "maximum" in description:
        return StreamFull(f"the stream is full: {description}")
    return Refusal(code, description)


def _explain(error: Exception) -> str:
    if "authorization" in str(error).lower():
        return "it refused the credentials"
    return network_cause(error) or describe(error)


def _login(address: BusAddress, secrets: Secrets) -> dict[str, Any]:
    if not address.access_secret:
        return {}
    text = secrets.read(address.access_secret)
    if managed := _MANAGED_LOGIN.fullmatch(text):
        return managed.groupdict()
    import yaml

    try:
        given = yaml.load(text, yaml.BaseLoader)
        if "token" in given:
            return {"token": given["token"]}
        return {"user": given["username"], "password": given["password"]}
    except (yaml.YAMLError, TypeError, KeyError):
        raise TocsinError("the bus's accessSecret must be YAML with username and password, or with token") from None


async def _servers(urls: str) -> list[tuple[str, str]]:
    """Every address of every host, shuffled: a headless Service also lists the pods that are down."""
    found = []
    for url in urls.split(","):
        parts = urlsplit(url.strip() if "://" in url else f"nats://{url.strip()}")
        login, at, _ = parts.netloc.rpartition("@")
        with suppress(OSError, ValueError):
            async with asyncio.timeout(2 * REQUEST_SECONDS):
                addresses = await asyncio.get_running_loop().getaddrinfo(
                    parts.hostname, parts.port or 4222, type=socket.SOCK_STREAM
                )
            for family, *_, (ip, port, *_) in addresses:
                host = f"[{ip!s}]" if family == socket.AF_INET6 else str(ip)
                found.append((f"{parts.scheme}://{login}{at}{host}:{port!s}", parts.hostname or ""))
    random.shuffle(found)
    return found
