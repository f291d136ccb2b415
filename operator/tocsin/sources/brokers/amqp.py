"""The `amqp` source: a queue on a RabbitMQ server, or another that speaks AMQP 0-9-1."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import SplitResult

import yaml
from pydantic import AfterValidator, Field

from tocsin.clients.broker import (
    HEARTBEAT,
    TIMEOUT,
    explained,
    farewell,
    host_and_port,
    split_address,
    until_one_ends,
)
from tocsin.core.errors import TocsinError, needs_extra
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef, Spec
from tocsin.core.times import from_datetime
from tocsin.net.auth import BasicAuth
from tocsin.net.causes import network_cause
from tocsin.net.tls import TlsConfig
from tocsin.sources.base import SourceContext, go_time
from tocsin.sources.relay import BackoffSource, Message, id_field, id_reader, relay

if TYPE_CHECKING:
    from aio_pika.abc import AbstractChannel, AbstractConnection
    from aiormq.abc import DeliveredMessage

_SCHEMES = ("amqp", "amqps")
_PREFETCH = 64
_NO_TIME = "0001-01-01 00:00:00 +0000 UTC"
_DATA_KEYS = ("body", "messageId", "correlationId", "appId", "timestamp", "exchange", "routingKey")
_NO_WAIT = "Has no effect: the server's answer is always awaited."


def _url(text: str) -> str:
    if text:
        split_address(text, *_SCHEMES)
    return text


def _arguments(text: str) -> str:
    try:
        table = yaml.safe_load(text) or {}
    except yaml.YAMLError:
        table = None
    if not isinstance(table, dict) or not all(
        isinstance(name, str) and isinstance(value, str | int | float) for name, value in table.items()
    ):
        raise ValueError("must be YAML with a name and a plain value on each line, such as x-queue-type: quorum")
    return text


@cache
def _read_properties_leniently() -> None:
    """The client hangs up on a property that it cannot decode, such as a binary ID, and would so for ever."""
    from pamqp.decode import METHODS

    def lenient(kind: str, fallback: Callable[[bytes], tuple[int, Any]]) -> None:
        strict = METHODS[kind]

        def decode(raw: bytes) -> Any:
            try:
                return strict(raw)
            except (ValueError, OverflowError, OSError):
                return fallback(raw)

        METHODS[kind] = decode

    lenient("shortstr", lambda raw: (1 + raw[0], raw[1 : 1 + raw[0]].decode(errors="replace")))
    lenient("timestamp", lambda raw: (8, None))
    lenient("table", lambda raw: (4 + int.from_bytes(raw[:4]), {}))


def _cause(error: Exception) -> str | None:
    from aiormq import exceptions

    if isinstance(error, exceptions.ProbableAuthenticationError | exceptions.AuthenticationError):
        return "the user name or password was refused"
    if isinstance(error, exceptions.ConnectionClosed | exceptions.ChannelClosed):
        # The server's own words, such as "NOT_FOUND - no queue 'a' in vhost '/'".
        return next((part for part in reversed(error.args) if isinstance(part, str)), None)
    if isinstance(error, exceptions.InvalidFrameError) and "Connection.OpenOk" in str(error):
        return "the virtual host does not exist, or the user may not enter it"
    if isinstance(error, exceptions.AMQPError | exceptions.ChannelInvalidStateError):
        return network_cause(error) or "the connection was closed"
    return None


class ExchangeDeclare(Spec):
    """How the exchange is declared. It must agree with one that exists."""

    durable: bool = Field(False, description="It outlasts a restart of the server.")
    auto_delete: bool = Field(False, description="It is deleted with its last binding.")
    internal: bool = Field(False, description="Only other exchanges can publish to it.")
    no_wait: bool = Field(False, description=_NO_WAIT)


class QueueDeclare(Spec):
    """How the queue is declared. Only a named, durable one that is not exclusive keeps messages in every outage."""

    name: str = Field("", description="The queue's name. Without one, the server makes one up for each connection.")
    durable: bool = Field(False, description="It outlasts a restart of the server.")
    auto_delete: bool = Field(False, description="It is deleted when its last consumer leaves.")
    exclusive: bool = Field(False, description="It belongs to our connection, and is deleted when that ends.")
    no_wait: bool = Field(False, description=_NO_WAIT)
    arguments: Annotated[str, AfterValidator(_arguments)] = Field("", description="The x-arguments, as YAML text.")


class QueueBind(Spec):
    """How the queue is bound."""

    no_wait: bool = Field(False, description=_NO_WAIT)


class Consume(Spec):
    """How the queue is read."""

    consumer_tag: str = Field("", description="The consumer's name on the server.")
    auto_ack: bool = Field(False, description="Has no effect: a message is acknowledged once the bus has it.")
    exclusive: bool = Field(False, description="No other consumer may read the queue.")
    no_local: bool = Field(False, description="Has no effect: the source publishes nothing.")
    no_wait: bool = Field(False, description=_NO_WAIT)


class AmqpSource(BackoffSource):
    """Messages that an exchange routes to a queue. Each is acknowledged once the bus has it."""

    url: Annotated[str, AfterValidator(_url)] = Field("", description="The server: amqp://HOST:PORT/VHOST or amqps://.")
    url_secret: SecretRef | None = Field(None, description="The URL, in place of url.")
    auth: BasicAuth | None = Field(None, description="A user name and password, in place of the URL's.")
    tls: TlsConfig | None = Field(None, description="TLS for the connection, whatever the URL's scheme.")
    id: Annotated[str, id_field(*_DATA_KEYS)] | None = Field(
        None, description="CEL for the event's ID, such as data.messageId, so that a redelivery is a duplicate."
    )
    exchange_name: str = Field("", description="The exchange. Without one, queueDeclare.name is read as it is.")
    exchange_type: str = Field("", description="direct, fanout, topic, headers, or a plugin's type.")
    routing_key: str = Field("", description="The key that binds the queue to the exchange.")
    exchange_declare: ExchangeDeclare | None = Field(None, description="Without it, the exchange is durable.")
    queue_declare: QueueDeclare | None = Field(None, description="Without it, the queue is unnamed and exclusive.")
    queue_bind: QueueBind | None = Field(None, description="How the queue is bound.")
    consume: Consume | None = Field(None, description="How the queue is read.")

    def faults(self) -> Iterator[Fault]:
        if bool(self.url) == bool(self.url_secret):
            yield Fault(("url",), "give exactly one of url and urlSecret")
        if not self.exchange_name:
            if not (self.queue_declare and self.queue_declare.name):
                yield Fault(("exchangeName",), "give an exchange, or the name of a queue in queueDeclare")
        elif not self.exchange_type:
            yield Fault(("exchangeType",), "give the exchange's type: direct, fanout, topic or headers")
        elif not self.routing_key and self.exchange_type in ("direct", "topic"):
            yield Fault(("routingKey",), f"a {self.exchange_type} exchange needs a routing key")

    def load_client(self) -> None:
        with needs_extra("amqp"):
            import aio_pika  # noqa: F401
        # It would log, with tracebacks, the failures that we report.
        logging.getLogger("aiormq").setLevel(logging.CRITICAL)
        _read_properties_leniently()

    async def listen(self, context: SourceContext) -> None:
        address = self._address(context.secrets)
        with explained(f"AMQP server at {host_and_port(address)}", _cause):
            connection = await self._connect(address, context.secrets)
            try:
                await until_one_ends(self._consume(context, connection))
            finally:
                await farewell(connection.close())

    def _address(self, secrets: Secrets) -> SplitResult:
        try:
            return split_address(secrets.read(self.url_secret) if self.url_secret else self.url, *_SCHEMES)
        except ValueError as error:
            raise TocsinError(f"urlSecret: {error}") from None

    async def _connect(self, address: SplitResult, secrets: Secrets) -> AbstractConnection:
        import aio_pika
        from yarl import URL

        url = URL(address.geturl())
        url = url.update_query({"heartbeat": HEARTBEAT, "name": "tocsin", **url.query})
        if self.auth:
            username, password = self.auth.read(secrets)
            url = url.with_user(username).with_password(password)
        if self.tls:
            url = url.with_scheme("amqps")
        return await aio_pika.connect(url, ssl_context=self.tls.context(secrets) if self.tls else None, timeout=TIMEOUT)

    async def _consume(self, context: SourceContext, connection: AbstractConnection) -> None:
        deliveries: asyncio.Queue[DeliveredMessage] = asyncio.Queue()
        cancelled = asyncio.Event()
        consume = self.consume or Consume.model_validate({})
        async with asyncio.timeout(3 * TIMEOUT):
            channel = await connection.channel(publisher_confirms=False)
            # The server sends no more than this unacknowledged, which bounds `deliveries`.
            await channel.set_qos(_PREFETCH)
            queue = await self._declare(channel)
            # The layer beneath gives a message's properties as they were sent, and tells of a cancelled consumer.
            wire: Any = await channel.get_underlay_channel()
            wire.on_consumer_cancel_callbacks.add(lambda _: cancelled.set())
            await wire.basic_consume(
                queue, deliveries.put, exclusive=consume.exclusive, consumer_tag=consume.consumer_tag
            )
        context.ready()

        read_id = id_reader(self.id, *_DATA_KEYS)

        async def store() -> None:
            while True:
                delivery = await deliveries.get()
                traceparent = (delivery.header.properties.headers or {}).get("traceparent", "")
                if await relay(context, Message(partial(self._data, delivery), None, str(traceparent), read_id)):
                    await wire.basic_ack(delivery.delivery_tag)
                else:
                    # A queue with a dead-letter exchange so keeps it.
                    await wire.basic_reject(delivery.delivery_tag, requeue=False)

        async def closed() -> None:
            await asyncio.shield(wire.closing)
            raise ConnectionError

        await until_one_ends(closed(), store(), cancelled.wait())
        raise TocsinError(f"it stopped our consumer: queue {queue} was deleted, or its node is down")

    async def _declare(self, channel: AbstractChannel) -> str:
        wanted = self.queue_declare or QueueDeclare.model_validate({"exclusive": True})
        queue = await channel.declare_queue(
            wanted.name or None,
            durable=wanted.durable,
            exclusive=wanted.exclusive,
            auto_delete=wanted.auto_delete,
            arguments=yaml.safe_load(wanted.arguments) or None,
        )
        if self.exchange_name:
            flags = self.exchange_declare or ExchangeDeclare.model_validate({"durable": True})
            exchange = await channel.declare_exchange(
                self.exchange_name,
                self.exchange_type,
                durable=flags.durable,
                auto_delete=flags.auto_delete,
                internal=flags.internal,
            )
            await queue.bind(exchange, self.routing_key)
        return queue.name

    def _data(self, delivery: DeliveredMessage) -> Json:
        sent = delivery.header.properties
        return self.with_metadata(
            {
                "contentType": sent.content_type or "",
                "contentEncoding": sent.content_encoding or "",
                "deliveryMode": sent.delivery_mode or 0,
                "priority": sent.priority or 0,
                "correlationId": sent.correlation_id or "",
                "replyTo": sent.reply_to or "",
                "expiration": sent.expiration or "",
                "messageId": sent.message_id or "",
                "timestamp": go_time(from_datetime(sent.timestamp)) if sent.timestamp else _NO_TIME,
                "type": sent.message_type or "",
                "appId": sent.app_id or "",
                "exchange": delivery.exchange or "",
                "routingKey": delivery.routing_key or "",
                "body": self.body(delivery.body),
            }
        )
