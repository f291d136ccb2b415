"""Reaching a bus itself, for what no pod can do: restoring, and asking about resources that do not run."""

import asyncio
import threading
from base64 import b64decode
from collections.abc import AsyncIterator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError
from yarl import URL

from tocsin.bus.address import BusAddress
from tocsin.bus.interface import Bus
from tocsin.bus.jetstream.bus import JetStreamBus
from tocsin.bus.sqlite.bus import EmbeddedBus
from tocsin.cli.forwards import forwarded, kubectl_read
from tocsin.console.protocol import Line
from tocsin.core.errors import MissingReference, TocsinError
from tocsin.core.interfaces import Secrets
from tocsin.core.spec import KeyRef, SecretRef
from tocsin.core.waiting import alongside, poll_until
from tocsin.resources.loading.local_secrets import StoredValues
from tocsin.runtime.telemetry import logs

_CONNECT_SECONDS = 15


@dataclass(frozen=True, slots=True)
class _ClusterValues:
    namespace: str
    context: str | None
    _read: dict[str, Line] = field(default_factory=dict)

    def read(self, ref: KeyRef) -> str:
        name = f"{'secrets' if isinstance(ref, SecretRef) else 'configmaps'}/{ref.name}"
        try:
            if name not in self._read:
                self._read[name] = kubectl_read(self.namespace, self.context, name).get("data") or {}
            text = self._read[name][ref.key]
        except KeyError:
            raise MissingReference(f"{name} has no key {ref.key}") from None
        except TocsinError as error:
            raise MissingReference(str(error)) from None
        return b64decode(text).decode(errors="replace") if isinstance(ref, SecretRef) else str(text)


@dataclass(frozen=True, slots=True)
class Way:
    """To a bus: an embedded one's folder, or an address and the Secrets that it names."""

    to: Path | BusAddress
    secrets: Secrets = field(default_factory=lambda: StoredValues({}))

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[Bus]:
        logs.configure("error", False)
        bus: Bus = EmbeddedBus(self.to) if isinstance(self.to, Path) else JetStreamBus(self.to, self.secrets)
        try:
            async with alongside(bus.maintain()):
                if not await poll_until(lambda: not bus.trouble, _CONNECT_SECONDS):
                    raise TocsinError(f"cannot use the bus: {bus.trouble}")
                yield bus
        finally:
            await bus.close()


@contextmanager
def cluster_bus(namespace: str, context: str | None, name: str) -> Iterator[Way]:
    """With the login that its pods use. A Service is reached through a port-forward, and any other host directly."""
    document = kubectl_read(namespace, context, f"eventbus.tocsin.dev/{name}")
    try:
        address = BusAddress.model_validate(document.get("status", {}).get("config", {}).get("jetstream"))
    except ValidationError:
        raise TocsinError(f"EventBus {name} has no address yet: wait until it is Ready") from None
    first = address.url.split(",")[0].strip()
    url = URL(first if "://" in first else f"nats://{first}")
    with ExitStack() as stack:
        if service := _service(url.host or "", namespace):
            port = stack.enter_context(forwarded(service[1], context, f"service/{service[0]}", url.port or 4222))
            # A managed bus's certificate has this name.
            address = address.model_copy(update={"url": str(url.with_host("localhost").with_port(port))})
        yield Way(address, _ClusterValues(namespace, context))


def _service(host: str, namespace: str) -> tuple[str, str] | None:
    labels = host.split(".")
    if "svc" in labels[2:]:
        end = labels.index("svc", 2)
        return labels[end - 2], labels[end - 1]
    return (host, namespace) if len(labels) == 1 and host != "localhost" and ":" not in host else None


@contextmanager
def stand_in(way: Way, sensors: Sequence[Line]) -> Iterator[str]:
    """A console on this machine for these suspended Sensors of one bus. Gives its HOST:PORT."""
    from tocsin.console.app import console_app
    from tocsin.resources.loading.validation import check
    from tocsin.resources.models.sensor import Sensor
    from tocsin.runtime.process.listening import Address, listening
    from tocsin.runtime.process.process import Process
    from tocsin.runtime.process.supervisor import Member

    members = []
    for document in sensors:
        if not isinstance(sensor := check(document)[0], Sensor):
            raise TocsinError(f"sensor/{document['metadata']['name']} is suspended, and its spec is not valid")
        identities = (replace(sensor.identity(), partition=number) for number in range(sensor.spec.partitions))
        members += [Member(sensor, identity, way.secrets) for identity in identities]
    bound: Future[str] = Future()
    done: Future[None] = Future()

    async def serve() -> None:
        try:
            async with way.opened() as bus:
                process = Process(bus, "127.0.0.1")
                process.suspended.apply(members)
                async with listening(console_app(process), Address("127.0.0.1", 0), "--console") as address:
                    bound.set_result(str(address))
                    await asyncio.wrap_future(done)
        except Exception as error:
            if not bound.done():
                bound.set_exception(error)

    thread = threading.Thread(target=asyncio.run, args=(serve(),), daemon=True)
    thread.start()
    try:
        yield bound.result()
    finally:
        done.set_result(None)
        thread.join(5)
