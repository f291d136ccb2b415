"""Validates resources off the event loop, once for each generation, within a time limit."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tocsin.controller.children import spec_version_of
from tocsin.controller.names import Key, Manifest
from tocsin.core.spec import Fault
from tocsin.languages.evaluation.syntax import OutOfTime, compiling_within
from tocsin.resources.loading.validation import Resource, check

# A busy node can make a good spec run out of time, so that verdict does not last.
_RETRY_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Checked:
    resource: Resource | None
    faults: list[Fault]
    expires: float = float("inf")

    @property
    def ran_out_of_time(self) -> bool:
        return self.expires < float("inf")


class Checks:
    def __init__(self, finished: Callable[[Key], None], limit: float = 15, patience: float = 1) -> None:
        self._finished, self._limit, self._patience = finished, limit, patience
        # One thread, since the compilers share parsers and caches.
        self._thread = ThreadPoolExecutor(1, "check")
        self._latest: dict[Key, tuple[str, asyncio.Future[Checked]]] = {}

    async def result(self, key: Key, document: Manifest) -> Checked | None:
        """None if it is not known yet: the worker goes on to other resources, and `finished` is called later."""
        version, future = self._latest.get(key, ("", None))
        if future is None or version != spec_version_of(document) or _is_spent(future):
            self.forget(key)
            future = self.once(document, self._limit)
            self._latest[key] = spec_version_of(document), future
            await asyncio.wait([future], timeout=self._patience)
            if not future.done():
                future.add_done_callback(lambda _: self._finished(key))
        return future.result() if future.done() else None

    async def of_another(self, key: Key, document: Manifest) -> Resource | None:
        """For a pass over some other resource. It leaves alone what this one's own pass may be waiting for."""
        version, future = self._latest.get(key, ("", None))
        if future and version == spec_version_of(document) and future.done() and not future.exception():
            return future.result().resource
        return (await self.once(document, self._limit)).resource

    def once(self, document: Manifest, limit: float) -> asyncio.Future[Checked]:
        return asyncio.get_running_loop().run_in_executor(self._thread, _check, document, limit)

    def forget(self, key: Key) -> None:
        if entry := self._latest.pop(key, None):
            entry[1].cancel()

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)


def _check(document: Manifest, limit: float) -> Checked:
    try:
        with compiling_within(limit):
            return Checked(*check(document))
    except OutOfTime:
        message = f"its scripts and expressions took over {limit:g} s to compile: simplify them, or split it"
        return Checked(None, [Fault(("spec",), message)], time.monotonic() + _RETRY_SECONDS)


def _is_spent(future: asyncio.Future[Checked]) -> bool:
    return future.done() and not future.exception() and future.result().expires < time.monotonic()
