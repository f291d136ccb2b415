"""The managed buses' servers as metrics. NATS serves only JSON, so the operator asks it at each scrape."""

import asyncio
from collections.abc import Iterator, Sequence
from typing import Any

import aiohttp
import msgspec
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from yarl import URL

from tocsin.controller.names import Key, Manifest
from tocsin.controller.status import diagnosis
from tocsin.resources.models.eventbus import EventBus

_REPLY_SECONDS = 2
_LARGEST_REPLY = 1 << 20
LABELS = ("namespace", "eventbus_name", "server")

# Name after tocsin_eventbus_: its meaning, and where it is in the server's /varz.
METRICS = {
    "up": ("1 if the server answers.", ()),
    "volume_bytes": ("The size of the server's volume, if it has one.", ()),
    "stored_bytes": ("What JetStream has on the server's disk.", ("jetstream", "stats", "storage")),
    "raft_groups": ("Replicated streams and consumers on the server.", ("jetstream", "stats", "ha_assets")),
    "memory_bytes": ("The server's resident memory.", ("mem",)),
    "connections": ("Clients that are connected.", ("connections",)),
    "messages_in_total": ("Messages that the server has received.", ("in_msgs",)),
    "slow_consumers_total": ("Clients that were cut off for reading too slowly.", ("slow_consumers",)),
}


class BusMetrics(Collector):
    def __init__(self) -> None:
        # By bus: the size of a volume, and each server's address if it has one.
        self._buses: dict[Key, tuple[int, dict[str, URL | None]]] = {}
        self._figures: dict[tuple[str, str, str], dict[str, float]] = {}

    def follow(self, key: Key, bus: EventBus, pods: Sequence[Manifest]) -> None:
        volume = bus.spec.managed and bus.spec.managed.persistence
        servers = {pod["metadata"]["name"]: _address(pod) for pod in diagnosis.living(pods)}
        self._buses[key] = volume.volume_size if volume else 0, servers

    def forget(self, key: Key) -> None:
        self._buses.pop(key, None)

    async def refresh(self, session: aiohttp.ClientSession) -> None:
        asks = {
            (key.namespace, key.name, server): _ask(session, url, size)
            for key, (size, servers) in self._buses.items()
            for server, url in servers.items()
        }
        self._figures = dict(zip(asks, await asyncio.gather(*asks.values()), strict=True))

    def collect(self) -> Iterator[Metric]:
        for name, (meaning, _) in METRICS.items():
            kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
            family = kind(f"tocsin_eventbus_{name}", meaning, labels=LABELS)
            for labels, figures in self._figures.items():
                if name in figures:
                    family.add_metric(labels, figures[name])
            yield family


def _address(pod: Manifest) -> URL | None:
    ports = {port.get("name"): port["containerPort"] for port in pod["spec"]["containers"][0].get("ports", [])}
    address, port = pod["status"].get("podIP"), ports.get("monitor")
    return URL.build(scheme="http", host=address, port=port, path="/varz") if address and port else None


async def _ask(session: aiohttp.ClientSession, url: URL | None, size: int) -> dict[str, float]:
    figures: dict[str, float] = {"up": 0} | ({"volume_bytes": size} if size else {})
    if url is None:
        return figures
    try:
        async with session.get(url, timeout=aiohttp.ClientTimeout(_REPLY_SECONDS), allow_redirects=False) as reply:
            body = b""
            while len(body) < _LARGEST_REPLY and (chunk := await reply.content.readany()):
                body += chunk
        told = msgspec.json.decode(body, type=dict[str, Any])
    except (aiohttp.ClientError, TimeoutError, msgspec.DecodeError):
        return figures
    for name, (_, path) in METRICS.items():
        value: Any = told
        for step in path:
            value = value.get(step) if isinstance(value, dict) else None
        if isinstance(value, int | float):
            figures[name] = value
    return figures | {"up": 1}
