"""A connection to a Kafka cluster, for the source and the trigger."""

import asyncio
import logging
import ssl
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from tocsin.clients.broker import (
    TIMEOUT,
    address_faults,
    explained,
    farewell,
    host_and_port,
    split_addresses,
)
from tocsin.core.errors import needs_extra
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef, Spec
from tocsin.net.causes import network_cause
from tocsin.net.tls import TlsConfig

# Longer than a rebalance may take, since a request to join a group is answered only then.
REQUEST_SECONDS = 2 * TIMEOUT
_TOPIC_LETTERS = frozenset("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-")
_stopping: set[asyncio.Task[None]] = set()


def _mechanism(value: object) -> object:
    name = (value.upper() or "PLAIN") if isinstance(value, str) else value
    if name in ("OAUTHBEARER", "GSSAPI"):
        raise ValueError(f"{name} is not supported yet")
    return name


class Sasl(Spec):
    """A login. Without tls, PLAIN sends the password in the clear."""

    mechanism: Annotated[
        Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], BeforeValidator(_mechanism, json_schema_input_type=str)
    ] = Field("PLAIN", description="PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.")
    user_secret: SecretRef = Field(description="The user name.")
    password_secret: SecretRef = Field(description="The password.")


def load_kafka() -> None:
    with needs_extra("kafka"):
        import aiokafka  # noqa: F401
    # While a broker is away it would log each retry, ten times a second. We report the cause ourselves.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)


def _cause(error: Exception) -> str | None:
    from aiokafka import errors

    if isinstance(error, errors.RequestTimedOutError | errors.KafkaTimeoutError):
        return "no answer in time"
    if isinstance(error, errors.BrokerResponseError):
        return f"it answered {error.message or type(error).__name__}"
    if isinstance(error, errors.KafkaConnectionError | errors.NodeNotReadyError):
        cause = network_cause(error) or "the connection was closed"
        hung_up = "closed" in cause or "reset" in cause
        return f"{cause}; do tls and sasl match the listener?" if hung_up else cause
    if isinstance(error, errors.KafkaError):
        # The client's own words, about groups and offsets.
        return str(error)
    return None


async def _stop(client: Any) -> None:
    """A consumer's own stop gives up halfway if it meets a fetch that is waiting to be retried.

    This is the one use of aiokafka's private parts. A test fails when they change.
    """
    try:
        await client.stop()
    except (Exception, asyncio.CancelledError):
        parts = [getattr(client, name, None) for name in ("_fetcher", "_client")]
        await asyncio.gather(*(part.close() for part in parts if part), return_exceptions=True)


class KafkaCluster(Spec):
    """The fields that say where a topic is and how to log in."""

    url: str = Field(description="One or more brokers, as HOST:PORT, separated by commas.")
    topic: str = Field(description="The topic's name.")
    tls: TlsConfig | None = Field(None, description="TLS for the connections.")
    sasl: Sasl | None = Field(None, description="A login.")
    version: str = Field("", description="Has no effect: each broker is asked what it speaks.")

    def topic_faults(self) -> Iterator[Fault]:
        if "://" in self.url or "@" in self.url or any(address_faults(self.url, "kafka")):
            yield Fault(
                ("url",), "must be HOST:PORT, or several with commas between; tls and sasl have their own fields"
            )
        if not 0 < len(self.topic) < 250 or not _TOPIC_LETTERS.issuperset(self.topic):
            yield Fault(("topic",), "must be 1 to 249 letters, digits, dots, hyphens and underscores")

    def explained(self) -> AbstractContextManager[None]:
        return explained(f"Kafka at {host_and_port(*split_addresses(self.url, 'kafka'))}, topic {self.topic}", _cause)

    def security(self, secrets: Secrets) -> dict[str, Any]:
        """The client's options for TLS and the login."""
        tls: ssl.SSLContext | None = self.tls.context(secrets) if self.tls else None
        options = {"security_protocol": "SSL" if tls else "PLAINTEXT", "ssl_context": tls}
        if not self.sasl:
            return options
        return options | {
            "security_protocol": f"SASL_{options['security_protocol']}",
            "sasl_mechanism": self.sasl.mechanism,
            "sasl_plain_username": secrets.read(self.sasl.user_secret),
            "sasl_plain_password": secrets.read(self.sasl.password_secret),
        }

    @asynccontextmanager
    async def started(self, make: Callable[..., Any], secrets: Secrets, **options: Any) -> AsyncIterator[Any]:
        """An aiokafka consumer or producer."""
        from aiokafka.conn import create_conn
        from aiokafka.errors import KafkaConnectionError

        brokers = split_addresses(self.url, "kafka")
        security = {"client_id": "tocsin", **self.security(secrets)}
        servers = [broker.netloc for broker in brokers]
        client = make(bootstrap_servers=servers, request_timeout_ms=REQUEST_SECONDS * 1000, **security, **options)
        try:
            failure = None
            try:
                await client.start()
            except KafkaConnectionError as error:
                failure = error
            if failure:
                # The client only logs why no broker would have it, so we ask one again to learn the cause.
                host, port = brokers[0].hostname, brokers[0].port or 9092
                (await create_conn(host, port, request_timeout_ms=TIMEOUT * 1000, **security)).close()
                raise failure
            yield client
        finally:
            # A stop that is cut short leaves tasks running for ever, so a slow one is left to finish by itself.
            stopping = asyncio.create_task(_stop(client))
            _stopping.add(stopping)
            stopping.add_done_callback(_stopping.discard)
            await farewell(asyncio.shield(stopping))
