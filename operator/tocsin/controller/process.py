"""The operator's process: serve health and metrics, win the Lease, then watch and reconcile until told to stop."""

import asyncio
import signal
import socket
import uuid
from collections.abc import Coroutine
from typing import Any

import aiohttp
import kopf
import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tocsin import __version__
from tocsin.clients.kubernetes import Kubernetes
from tocsin.controller.lease import Lease
from tocsin.controller.metrics import OperatorMetrics
from tocsin.controller.names import API_VERSION, PLURALS
from tocsin.controller.reconciler import Reconciler
from tocsin.controller.settings import Settings
from tocsin.controller.watches import kopf_settings, registry_for
from tocsin.core.errors import TocsinError, describe
from tocsin.runtime.listening import Address, listening

log = structlog.get_logger()


async def operate(settings: Settings, listen: Address, lease_name: tuple[str, str]) -> None:
    metrics, stopping = OperatorMetrics(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    # A connection kept to each of many pods would cost more than making one every few seconds.
    connector = aiohttp.TCPConnector(limit=0, force_close=True)
    async with Kubernetes() as api, aiohttp.ClientSession(connector=connector) as session:
        # kopf would wait for a missing kind for ever, in silence.
        for kind in PLURALS:
            await api.resource_for(API_VERSION, kind)
        reconciler = Reconciler(api, session, settings, metrics)
        metrics.queue_depth.set_function(lambda: len(reconciler.queue))
        # In a pod the host name is unique, so a restarted container takes its own Lease back at once.
        identity = socket.gethostname() + ("" if settings.in_cluster else f"-{uuid.uuid4().hex[:8]}")
        lease = Lease(api, *lease_name, identity)
        async with listening(_health_app(reconciler, lease, metrics), listen, "--listen"):
            log.info("waiting for the Lease", version=__version__, lease="/".join(lease_name))
            try:
                await _until_one_ends(lease.acquire(), stopping.wait())
                if not stopping.is_set():
                    log.info("leading", namespaces=list(settings.namespaces) or "all")
                    metrics.leader.set(1)
                    await _lead(reconciler, lease, settings, stopping)
            finally:
                await lease.release()


async def _lead(reconciler: Reconciler, lease: Lease, settings: Settings, stopping: asyncio.Event) -> None:
    """kopf handles the signals from here on. Work stops the moment that it, or the Lease, ends."""
    registry = registry_for(reconciler.queue, reconciler.directory)

    async def work() -> None:
        try:
            await _until_one_ends(reconciler.run(), lease.hold())
        finally:
            stopping.set()

    working = asyncio.create_task(work())

    async def stop_working(**_: Any) -> None:
        working.cancel()

    kopf.on.cleanup(registry=registry)(stop_working)
    try:
        await kopf.operator(
            registry=registry,
            settings=kopf_settings(),
            standalone=True,
            clusterwide=not settings.namespaces,
            namespaces=settings.namespaces,
            stop_flag=stopping,
        )
    except Exception as error:
        # kopf's API errors, which it does not export, hold the server's words, such as the right that is missing.
        cause = getattr(error, "message", None) or describe(error)
        raise TocsinError(f"watching the cluster failed: {cause}") from None
    finally:
        working.cancel()
        await asyncio.wait([working])
    if not working.cancelled():
        working.result()


async def _until_one_ends(*work: Coroutine[Any, Any, object]) -> None:
    """Cancels the rest, and raises what the first raised."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for task in done:
        task.result()


def _health_app(reconciler: Reconciler, lease: Lease, metrics: OperatorMetrics) -> web.Application:
    async def health(_: web.Request) -> web.Response:
        return (
            web.Response(status=503, text="a pass is stuck\n")
            if reconciler.queue.is_stuck
            else web.Response(text="ok\n")
        )

    async def readiness(_: web.Request) -> web.Response:
        """A standby is ready, or a rollout could never replace the leader."""
        return web.Response(text="ok\n") if lease.reachable else web.Response(status=503, text="cannot use the Lease\n")

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(metrics.registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/readyz", readiness), web.get("/metrics", scrape)])
    return app
