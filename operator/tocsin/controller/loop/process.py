"""The operator's process: serve health and metrics, win the Lease, then watch and reconcile until told to stop."""

import asyncio
import logging
import os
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
from tocsin.controller.loop.election import Lease
from tocsin.controller.loop.watches import Complaints, kopf_settings, registry_for
from tocsin.controller.metrics import OperatorMetrics
from tocsin.controller.names import API_VERSION, PLURALS
from tocsin.controller.reconciler import Reconciler
from tocsin.controller.settings import Settings
from tocsin.core.errors import TocsinError, describe
from tocsin.runtime.process.listening import Address, listening

log = structlog.get_logger()

_STOP_SECONDS = 10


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
    registry, complaints = registry_for(reconciler.queue, reconciler.directory), Complaints()
    logging.getLogger("kopf").addHandler(complaints)

    async def stop_working(**_: Any) -> None:
        stopping.set()

    kopf.on.cleanup(registry=registry)(stop_working)
    watching = asyncio.create_task(
        kopf.operator(
            registry=registry,
            settings=kopf_settings(),
            standalone=True,
            clusterwide=not settings.namespaces,
            namespaces=settings.namespaces,
            stop_flag=stopping,
        )
    )
    watching.add_done_callback(lambda _: stopping.set())
    try:
        await _until_one_ends(reconciler.run(), lease.hold(), stopping.wait())
    except TocsinError as error:
        complaints.fatal = error
        raise
    finally:
        stopping.set()
        await asyncio.wait([watching], timeout=_STOP_SECONDS)
        if not watching.done():
            # When one watch has failed, kopf can wait for the others for ever, and so would the loop's own shutdown.
            log.error("ending without waiting for the watches", cause=complaints.fatal and _explain(complaints.fatal))
            await lease.release()
            os._exit(1)
    if failure := watching.exception():
        raise TocsinError(f"watching the cluster failed: {_explain(failure)}")


def _explain(error: BaseException) -> str:
    # kopf's API errors, which it does not export, hold the server's words.
    return getattr(error, "message", None) or describe(error)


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
        if lease.is_stale:
            return web.Response(status=503, text="the Lease is no longer renewed\n")
        if reconciler.queue.is_stuck:
            return web.Response(status=503, text="a pass is stuck\n")
        return web.Response(text="ok\n")

    async def readiness(_: web.Request) -> web.Response:
        """A standby is ready, or a rollout could never replace the leader."""
        return web.Response(text="ok\n") if lease.reachable else web.Response(status=503, text="cannot use the Lease\n")

    async def scrape(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(metrics.registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/readyz", readiness), web.get("/metrics", scrape)])
    return app
