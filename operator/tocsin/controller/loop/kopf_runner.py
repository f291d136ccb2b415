"""Running kopf for its watches alone. Every workaround for kopf is here, and no other file imports it."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from itertools import chain, repeat
from typing import Any

import kopf
import structlog

from tocsin.controller.children import KINDS
from tocsin.controller.loop.watches import Watch
from tocsin.core.errors import TocsinError, describe

log = structlog.get_logger()

_STOP_SECONDS = 10


class _Complaints(logging.Handler):
    """kopf's log is the only place where it tells of a watch that is refused, or of why it stops."""

    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.fatal: BaseException | None = None

    def emit(self, record: logging.LogRecord) -> None:
        log.warning("a watch is failing", cause=record.getMessage()[:600])
        if record.exc_info:
            self.fatal = self.fatal or record.exc_info[1]


class _EndlessBackoffs:
    """When a request runs out of these, kopf ends every watch. So a forbidden namespace waits alone for its Role."""

    def __iter__(self) -> Iterator[float]:
        return chain((1, 2, 4, 8, 15), repeat(30))


@asynccontextmanager
async def watching(
    watches: Sequence[Watch],
    namespaces: Sequence[str],
    stopping: asyncio.Event,
    before_forced_exit: Callable[[], Awaitable[None]],
) -> AsyncIterator[None]:
    """kopf handles the signals meanwhile. `stopping` is set the moment that it begins to stop, for whatever cause."""
    complaints = _Complaints()
    logging.getLogger("kopf").addHandler(complaints)
    running = asyncio.create_task(
        kopf.operator(
            registry=_registry(watches, stopping),
            settings=kopf_settings(watches),
            standalone=True,
            clusterwide=not namespaces,
            namespaces=namespaces,
            stop_flag=stopping,
        )
    )
    running.add_done_callback(lambda _: stopping.set())
    try:
        yield
    except TocsinError as error:
        complaints.fatal = error
        raise
    finally:
        stopping.set()
        await asyncio.wait([running], timeout=_STOP_SECONDS)
        if not running.done():
            # When one watch has failed, kopf can wait for the others for ever, and so would the loop's own shutdown.
            log.error("ending without waiting for the watches", cause=complaints.fatal and _explain(complaints.fatal))
            await before_forced_exit()
            os._exit(1)
    if failure := running.exception():
        raise TocsinError(f"watching the cluster failed: {_explain(failure)}")


def _registry(watches: Sequence[Watch], stopping: asyncio.Event) -> kopf.OperatorRegistry:
    def handler_of(watch: Watch) -> Callable[..., Any]:
        async def handle(event: Any, **_: Any) -> None:
            """It returns nothing, so kopf writes nothing on the object."""
            watch.changed(event["object"], event["type"] == "DELETED")

        return handle

    async def log_in(**arguments: Any) -> kopf.ConnectionInfo | None:
        return kopf.login_via_client(**arguments)

    async def stop_working(**_: Any) -> None:
        stopping.set()

    registry = kopf.OperatorRegistry()
    kopf.on.login(registry=registry, errors=kopf.ErrorsMode.PERMANENT)(log_in)
    kopf.on.cleanup(registry=registry)(stop_working)
    for watch in watches:
        kopf.on.event(*_address(watch.kind), id=watch.kind, registry=registry)(handler_of(watch))
    return registry


def kopf_settings(watches: Sequence[Watch] = ()) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.posting.enabled = False
    # Scanning would need the right to list namespaces and CRDs.
    settings.scanning.disabled = True
    settings.networking.error_backoffs = _EndlessBackoffs()
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 310
    settings.watching.connect_timeout = 30
    # kopf keeps a task for each object that changed lately.
    settings.queueing.idle_timeout = 1
    for watch in watches:
        if watch.labels:
            settings.watching.label_selectors[_address(watch.kind)] = watch.labels
    return settings


def _address(kind: str) -> tuple[str, str, str]:
    group, _, version = KINDS[kind].api_version.rpartition("/")
    return group, version, KINDS[kind].plural


def _explain(error: BaseException) -> str:
    # kopf's API errors, which it does not export, hold the server's words.
    return getattr(error, "message", None) or describe(error)
