"""The `mqtt` source: a QoS 1 subscription in a session that the broker keeps."""

from __future__ import annotations

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import unquote

from pydantic import AfterValidator, Field

from tocsin.clients.broker import (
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
from tocsin.net.auth import BasicAuth
from tocsin.net.causes import network_cause
from tocsin.net.tls import TlsConfig
from tocsin.sources.base import SourceContext
from tocsin.sources.relay import Backlog, BackoffSource, Message, id_field, id_reader, patiently

if TYPE_CHECKING:
    import aiomqtt
    from paho.mqtt.client import MQTTMessage

_PORTS = {"tcp": 1883, "mqtt": 1883, "ssl": 8883, "tls": 8883, "mqtts": 8883, "tcps": 8883, "ws": 80, "wss": 443}
_DATA_KEYS = ("topic", "messageId", "body")
_SECURE = ("ssl", "tls", "mqtts", "tcps", "wss")


def _url(text: str) -> str:
    split_address(text, *_PORTS)
    return text


def _topic(text: str) -> str:
    levels = text.split("/")
    if not text or "#" in levels[:-1] or any({"+", "#"} & set(level) and len(level) > 1 for level in levels):
        raise ValueError("not a topic filter: + stands for one whole level, and # for the rest, as in a/+/b/#")
    return text


def _cause(error: Exception) -> str | None:
    from aiomqtt.exceptions import MqttConnectError, MqttError

    if isinstance(error, MqttConnectError):
        return f"it refused the connection ({str(error.rc).lower()})"
    if isinstance(error, MqttError):
        if "keep alive" in str(error.__cause__).lower() or "timed out" in str(error):
            return "no answer in time"
        return network_cause(error) or "the connection was closed; does another client have the same clientId?"
    return None


class MqttSource(BackoffSource):
    """Messages on an MQTT topic. The broker keeps those of QoS 1 and 2 until the bus has them."""

    url: Annotated[str, AfterValidator(_url)] = Field(description="The broker: tcp://, ssl://, ws:// or wss://.")
    topic: Annotated[str, AfterValidator(_topic)] = Field(description="The topic; + and # are wildcards.")
    client_id: str = Field(min_length=1, description="Names the session. No other client may use it.")
    id: Annotated[str, id_field(*_DATA_KEYS)] | None = Field(
        None, description="CEL for the event's ID, such as data.body.id, so that a redelivery is a duplicate."
    )
    auth: BasicAuth | None = Field(None, description="A user name and password.")
    tls: TlsConfig | None = Field(None, description="TLS for the connection, whatever the URL's scheme.")

    def load_client(self) -> None:
        with needs_extra("mqtt"):
            import aiomqtt  # noqa: F401

    async def listen(self, context: SourceContext) -> None:
        only_copies = Backlog(context)
        await only_copies.fill_from(self._receive(context, only_copies))

    async def _receive(self, context: SourceContext, only_copies: Backlog) -> None:
        # These end with the connection, since the broker sends them again on the next.
        unacknowledged, overrun, resumed = Backlog(context), asyncio.Event(), asyncio.Event()

        read_id = id_reader(self.id, *_DATA_KEYS)

        def receive(paho: Any, _: object, received: MQTTMessage) -> None:
            message, size = Message(partial(self._data, received), read_id=read_id), len(received.payload)
            if not received.qos:
                only_copies.add(message, size)
            elif overrun.is_set() or not unacknowledged.offer(message, size, partial(paho.ack, received.mid, 1)):
                overrun.set()

        with explained(f"MQTT broker at {host_and_port(split_address(self.url, *_PORTS))}", _cause):
            client = self._client(context.secrets)
            paho = paho_of(client)
            on_connect = paho.on_connect

            def connected(*args: Any) -> None:
                if args[2].session_present:
                    resumed.set()
                on_connect(*args)

            paho.on_connect, paho.on_message = connected, receive
            paho.manual_ack_set(True)
            async with _opened(client):
                await until_one_ends(
                    # No message goes to aiomqtt, so this only raises, when the connection ends.
                    client.messages.__anext__(),
                    self._serve(context, client, resumed.is_set(), overrun),
                    unacknowledged.send(),
                )

    async def _serve(
        self, context: SourceContext, client: aiomqtt.Client, resumed: bool, overrun: asyncio.Event
    ) -> None:
        session = {"broker": host_and_port(split_address(self.url, *_PORTS)), "clientId": self.client_id}
        saved = context.checkpoint.load() or {}
        # Subscribing again in a session that lasted would only have every retained message sent once more.
        if not resumed or saved != {**session, "topic": self.topic}:
            if resumed and saved.get("topic", self.topic) != self.topic:
                await client.unsubscribe(saved["topic"])
            (granted,) = await client.subscribe(self.topic, qos=1)
            if granted not in (0, 1):
                raise TocsinError(f"it refused the subscription to {self.topic}")
            await patiently(context, partial(context.checkpoint.save, {**session, "topic": self.topic}))
        context.ready()
        await overrun.wait()
        raise TocsinError("it sent more than we can hold for the bus; it keeps the rest for the next connection")

    def _client(self, secrets: Secrets) -> aiomqtt.Client:
        import aiomqtt

        address = split_address(self.url, *_PORTS)
        login = unquote(address.username or ""), unquote(address.password or "")
        username, password = self.auth.read(secrets) if self.auth else login
        tls = self.tls.context(secrets) if self.tls else None
        if not tls and address.scheme in _SECURE:
            tls = ssl.create_default_context()
        websocket = address.scheme in ("ws", "wss")
        return aiomqtt.Client(
            address.hostname or "",
            address.port or _PORTS[address.scheme],
            username=username or None,
            password=password or None,
            identifier=self.client_id,
            clean_session=False,
            transport="websockets" if websocket else "tcp",
            websocket_path=address._replace(scheme="", netloc="").geturl() or "/" if websocket else None,
            tls_context=tls,
            timeout=TIMEOUT,
            keepalive=TIMEOUT,
        )

    def _data(self, received: MQTTMessage) -> Json:
        body = self.body(bytes(received.payload))
        return self.with_metadata({"topic": received.topic, "messageId": received.mid, "body": body})


def paho_of(client: aiomqtt.Client) -> Any:
    """The one use of aiomqtt's private parts. It can neither acknowledge late nor tell whether a session lasted."""
    return client._client


@asynccontextmanager
async def _opened(client: aiomqtt.Client) -> AsyncIterator[None]:
    def hang_up(attempt: asyncio.Future[Any]) -> None:
        if not attempt.cancelled():
            attempt.exception()
        paho_of(client).disconnect()

    # It connects in a thread, which cannot be cancelled: left alone, that would keep the session for ever.
    opening = asyncio.ensure_future(client.__aenter__())
    try:
        await asyncio.shield(opening)
    except BaseException:
        opening.add_done_callback(hang_up)
        raise
    try:
        yield
    finally:
        await farewell(client.__aexit__(None, None, None))
