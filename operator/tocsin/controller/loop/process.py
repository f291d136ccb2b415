"""The operator's process: serve health and metrics, win the election, then watch and reconcile until told to stop."""

import asyncio
import signal
import socket
import uuid
from collections.abc import Coroutine
from contextlib import AsyncExitStack
from dataclasses import replace
from typing import Any

import aiohttp
import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from tocsin import __version__
from tocsin.clients.kubernetes import Kubernetes, KubernetesError
from tocsin.controller.gates.admission import Admission
from tocsin.controller.gates.certificate import WebhookCertificate
from tocsin.controller.gates.viewers import ViewersGate
from tocsin.controller.loop.election import Election
from tocsin.controller.loop.kopf_runner import watching
from tocsin.controller.loop.watches import watches_for
from tocsin.controller.metrics import OperatorMetrics
from tocsin.controller.names import API_VERSION, PLURALS
from tocsin.controller.reconciler import Reconciler
from tocsin.controller.settings import Settings
from tocsin.core.waiting import alongside
from tocsin.runtime.process.listening import Address, listening

log = structlog.get_logger()


async def operate(settings: Settings, listen: Address, lease_name: tuple[str, str]) -> None:
    metrics, stopping = OperatorMetrics(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    # A connection kept to each of many pods would cost more than making one every few seconds.
    connector = aiohttp.TCPConnector(limit=0, force_close=True)
    async with Kubernetes() as api, aiohttp.ClientSession(connector=connector) as session:
        # A watch on a missing kind would wait for ever, in silence.
        for kind in PLURALS:
            await api.resource_for(API_VERSION, kind)
        settings = replace(settings, cluster_assigns_user_ids=await _assigns_user_ids(api))
        reconciler = Reconciler(api, session, settings, metrics)
        metrics.queue_depth.set_function(lambda: len(reconciler.queue))
        # In a pod the host name is unique, so a restarted container takes its own Lease back at once.
        identity = socket.gethostname() + ("" if settings.in_cluster else f"-{uuid.uuid4().hex[:8]}")
        election = Election(api, *lease_name, identity)
        async with AsyncExitStack() as ports:
            # A standby serves these too, since the Service picks any replica.
            if address := settings.viewers_listen:
                gate = ViewersGate(api, session, settings)
                await ports.enter_async_context(listening(gate.app(), address, "--viewers-listen"))
            if address := settings.admission_listen:
                certificate, webhook = WebhookCertificate(api, settings.service), Admission(reconciler.checks).app()
                await ports.enter_async_context(alongside(certificate.keep()))
                await ports.enter_async_context(listening(webhook, address, "--admission-listen", certificate.context))
            await ports.enter_async_context(
                listening(_health_app(reconciler, election, metrics, session), listen, "--listen")
            )
            log.info("waiting for the Lease", version=__version__, lease="/".join(lease_name))
            try:
                await _until_one_ends(election.win(), stopping.wait())
                if not stopping.is_set():
                    log.info("leading", namespaces=list(settings.namespaces) or "all")
                    metrics.leader.set(1)
                    await _lead(reconciler, election, settings, stopping)
            finally:
                await election.resign()


async def _lead(reconciler: Reconciler, election: Election, settings: Settings, stopping: asyncio.Event) -> None:
    """Work stops the moment that the watches end, or the election is lost."""
    watches = watches_for(reconciler.queue, reconciler.directory)
    async with watching(watches, settings.namespaces, stopping, before_forced_exit=election.resign):
        await _until_one_ends(reconciler.run(), election.stay_elected(), stopping.wait())


async def _assigns_user_ids(api: Kubernetes) -> bool:
    """OpenShift gives each namespace a range of user IDs, and refuses a pod that asks for one outside it."""
    try:
        await api.request("GET", "/apis/security.openshift.io/v1")
    except KubernetesError as error:
        # That API's own server can be away, and only a cluster that has it says so.
        if error.status not in (404, 503):
            raise
        return error.status == 503
    return True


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


def _health_app(
    reconciler: Reconciler, election: Election, metrics: OperatorMetrics, session: aiohttp.ClientSession
) -> web.Application:
    async def health(_: web.Request) -> web.Response:
        if election.is_stale:
            return web.Response(status=503, text="the Lease is no longer renewed\n")
        if reconciler.queue.is_stuck:
            return web.Response(status=503, text="a pass is stuck\n")
        return web.Response(text="ok\n")

    async def readiness(_: web.Request) -> web.Response:
        """A standby is ready, or a rollout could never replace the leader."""
        return (
            web.Response(text="ok\n") if election.reachable else web.Response(status=503, text="cannot use the Lease\n")
        )

    async def scrape(_: web.Request) -> web.Response:
        await metrics.buses.refresh(session)
        return web.Response(body=generate_latest(metrics.registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/readyz", readiness), web.get("/metrics", scrape)])
    return app
