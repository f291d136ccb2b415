"""Connections to Azure's Event Hubs, Service Bus and Queue Storage, for sources and triggers."""

import importlib
import logging
import re
import ssl
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager
from functools import partial
from typing import Any

import msgspec
from pydantic import Field

from tocsin.clients.broker import TIMEOUT, explained, farewell
from tocsin.core.errors import TocsinError, needs_extra
from tocsin.core.event import Json
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import Fault, SecretRef, Spec
from tocsin.net.causes import network_cause
from tocsin.net.tls import TlsConfig

# We retry by ourselves, and say why. The SDKs would do so for minutes, and in silence.
_ONE_TRY = {"retry_total": 0, "auth_timeout": TIMEOUT}
# The SDKs' messages can quote a connection string or a token, so their errors are told by class.
_CAUSES = {
    "AuthenticationError": "the credentials were refused",
    "ClientAuthenticationError": "the credentials were refused, or the pod has no Azure identity",
    "ServiceBusAuthenticationError": "the credentials were refused",
    "ServiceBusAuthorizationError": "the credentials lack a permission",
    "MessagingEntityNotFoundError": "it does not exist",
    "MessagingEntityDisabledError": "it is disabled",
    "MessageSizeExceededError": "the message is larger than it takes",
    "ServiceBusQuotaExceededError": "it is full",
    "ServiceBusServerBusyError": "it is too busy",
    "OperationTimeoutError": "no answer in time",
}


def load_azure(service: str) -> None:
    with needs_extra("azure"):
        importlib.import_module(f"azure.{service}.aio")
    # They would log, with tracebacks, the failures that we report.
    logging.getLogger("azure").setLevel(logging.CRITICAL)


def _cause(error: Exception) -> str | None:
    if known := _CAUSES.get(type(error).__name__):
        return known
    if status := getattr(error, "status_code", None):
        code = getattr(error, "error_code", "")
        return f"it answered HTTP {status} ({getattr(code, 'value', code)})"
    text = f"{error} {getattr(error.__context__, 'condition', '')!r}"
    if "Status code: 404" in text:
        return "it does not exist"
    if "message-size-exceeded" in text or "LinkMessageSizeExceeded" in text:
        return _CAUSES["MessageSizeExceededError"]
    # An AMQP condition, such as amqp:not-found.
    if condition := re.search(r"\b(amqp|com\.microsoft):[-a-z:]+", text):
        return network_cause(error) or f"it answered {condition[0]}"
    return None


def azure_explained(what: str) -> AbstractContextManager[None]:
    return explained(what, _cause)


@asynccontextmanager
async def azure_client(
    from_connection_string: Callable[[str], Any], from_identity: Callable[[Any], Any], connection_string: str | None
) -> AsyncIterator[Any]:
    """Without a connection string, the SDK's own search applies: the environment, workload or managed identity."""
    identity = None
    if connection_string is None:
        with needs_extra("azure"):
            from azure.identity.aio import DefaultAzureCredential
        client = from_identity(identity := DefaultAzureCredential())
    else:
        try:
            client = from_connection_string(connection_string.strip())
        except ValueError:
            raise TocsinError("its connection string is malformed, or is for something else") from None

    async def close() -> None:
        await client.close()
        if identity:
            await identity.close()

    try:
        yield client
    finally:
        await farewell(close())


def amqp_body(raw_message: Any) -> bytes:
    """A body that is an AMQP value or sequence, as Java's and older .NET senders write, is given as JSON."""
    body = raw_message.body
    if raw_message.body_type.value == "data":
        return b"".join(body or ())
    value = plain(list(body) if raw_message.body_type.value == "sequence" else body)
    return body if isinstance(body, bytes) else msgspec.json.encode(value)


def plain(value: object) -> Json:
    """An AMQP value as JSON. The SDKs give text as bytes."""
    match value:
        case bytes():
            return value.decode(errors="replace")
        case dict():
            return {str(plain(name)): plain(item) for name, item in value.items()}
        case None | bool() | int() | float() | str():
            return value
        case Iterable():
            return [plain(item) for item in value]
    return str(value)


def traceparent_in(properties: object) -> str:
    """Microsoft's SDKs have long written it as Diagnostic-Id."""
    found = plain(properties) or {}
    return str(found.get("traceparent") or found.get("Diagnostic-Id") or "")


class EventHub(Spec):
    """The fields that say where an event hub is and how to log in."""

    fqdn: str = Field("", description="The namespace's host, as NAME.servicebus.windows.net.")
    hub_name: str = Field(description="The event hub's name.")
    shared_access_key_name: SecretRef | None = Field(None, description="The name of a shared access key.")
    shared_access_key: SecretRef | None = Field(None, description="That key. Without it, the pod's own identity.")
    connection_string: SecretRef | None = Field(None, description="In place of fqdn and the key.")

    def hub_faults(self) -> Iterator[Fault]:
        if not self.connection_string and not re.fullmatch(r"[-\w.:]+", self.fqdn):
            yield Fault(("fqdn",), "give the namespace's host, as NAME.servicebus.windows.net, or connectionString")
        if not re.fullmatch(r"[-\w.]+", self.hub_name):
            yield Fault(("hubName",), "must be letters, digits, dots, hyphens and underscores")
        if bool(self.shared_access_key_name) != bool(self.shared_access_key):
            yield Fault((), "give both sharedAccessKeyName and sharedAccessKey, or neither")

    def explained(self) -> AbstractContextManager[None]:
        return azure_explained(f"event hub {self.hub_name}")

    def connected(self, make: Any, secrets: Secrets, **options: Any) -> AbstractAsyncContextManager[Any]:
        """`make` is the SDK's class of consumer or producer."""
        options |= {"eventhub_name": self.hub_name, "ssl_context": ssl.create_default_context(), **_ONE_TRY}
        text = secrets.read(self.connection_string) if self.connection_string else None
        if text is None and self.shared_access_key_name and self.shared_access_key:
            name, key = secrets.read(self.shared_access_key_name), secrets.read(self.shared_access_key)
            text = f"Endpoint=sb://{self.fqdn}/;SharedAccessKeyName={name};SharedAccessKey={key}"
        return azure_client(
            partial(make.from_connection_string, **options),
            lambda identity: make(self.fqdn, credential=identity, **options),
            text,
        )


class ServiceBus(Spec):
    """The fields that say where a queue or topic of Service Bus is and how to log in."""

    connection_string: SecretRef | None = Field(None, description="Without it, the pod's own identity.")
    fully_qualified_namespace: str = Field("", description="Without connectionString: NAME.servicebus.windows.net.")
    queue_name: str = Field("", description="The queue. It wins over topicName.")
    topic_name: str = Field("", description="The topic.")
    tls: TlsConfig | None = Field(None, description="The CA to trust, and a client certificate.")

    def bus_faults(self) -> Iterator[Fault]:
        if not (self.connection_string or self.fully_qualified_namespace):
            yield Fault(("connectionString",), "give it, or fullyQualifiedNamespace to use the pod's identity")
        if not (self.queue_name or self.topic_name):
            yield Fault(("queueName",), "give queueName or topicName")

    def explained(self) -> AbstractContextManager[None]:
        return azure_explained(
            f"Service Bus {'queue' if self.queue_name else 'topic'} {self.queue_name or self.topic_name}"
        )

    def connected(self, secrets: Secrets) -> AbstractAsyncContextManager[Any]:
        from azure.servicebus.aio import ServiceBusClient

        tls = self.tls.context(secrets) if self.tls else ssl.create_default_context()
        options: dict[str, Any] = {"ssl_context": tls, **_ONE_TRY}
        return azure_client(
            partial(ServiceBusClient.from_connection_string, **options),
            lambda identity: ServiceBusClient(self.fully_qualified_namespace, identity, **options),
            secrets.read(self.connection_string) if self.connection_string else None,
        )
