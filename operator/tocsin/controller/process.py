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

log = structlog.get_logger()


async def operate(settings: Settings, listen: tuple[str, int], lease_name: tuple[str, str]) -> None:
    metrics = OperatorMetrics()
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
        server = await _serve(listen, reconciler, lease, metrics)
        try:
            log.info("waiting for the Lease", version=__version__, lease="/".join(lease_name))
            await _until_one_ends(lease.acquire(), stop := _signalled())
            if not stop.done():
                log.info("leading", namespaces=list(settings.namespaces) or "all")
                metrics.leader.set(1)
                await _lead(reconciler, lease, settings)
        finally:
            await lease.release()
            await server.cleanup()


async def _lead(reconciler: Reconciler, lease: Lease, settings: Settings) -> None:
    """kopf handles the signals from here on. Work stops the moment that it, or the Lease, ends."""
    stopping = asyncio.Event()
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
        raise TocsinError(f"watching the cluster failed: {describe(error)}") from None
    finally:
        working.cancel()
        await asyncio.wait([working])
    if not working.cancelled():
        working.result()


def _signalled() -> asyncio.Future[None]:
    loop = asyncio.get_running_loop()
    future: asyncio.Future[None] = loop.create_future()
    for number in (signal.SIGTERM, signal.SIGINT):
        loop.add_signal_handler(number, future.cancel)
    return future


async def _until_one_ends(*work: Coroutine[Any, Any, None] | asyncio.Future[None]) -> None:
    """Raises what the first to end raised. The coroutines among the rest are cancelled."""
    futures = [asyncio.ensure_future(each) for each in work]
    tasks = [future for future in futures if isinstance(future, asyncio.Task)]
    try:
        done, _ = await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for future in done:
        if not future.cancelled():
            future.result()


async def _serve(
    listen: tuple[str, int], reconciler: Reconciler, lease: Lease, metrics: OperatorMetrics
) -> web.AppRunner:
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
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, *listen).start()
    except OSError as error:
        await runner.cleanup()
        raise TocsinError(f"cannot listen on {listen[0]}:{listen[1]}: {describe(error)}") from None
    return runner
