"""The operator's work inside a managed bus: the event stream's settings, and what deleted resources left there."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import structlog

from tocsin.bus.address import BusAddress
from tocsin.bus.deeds import Deed, Deeds, Title
from tocsin.bus.jetstream.bus import JetStreamBus
from tocsin.clients.kubernetes import Kubernetes
from tocsin.controller.bus.retention import expired
from tocsin.controller.children import KINDS
from tocsin.controller.loop.directory import Directory
from tocsin.controller.names import COMPONENT, OWNER_UID, state_id_of
from tocsin.core.clock import Clock, wall_clock
from tocsin.core.errors import BusUnavailable
from tocsin.core.identity import LOCAL_UID, Home
from tocsin.core.spec import KeyRef

log = structlog.get_logger()

# A pool's pod that the operator cannot reach has dropped a deleted member by then, at the kubelet's own pace.
_POOL_GRACE_SECONDS = 300


@dataclass(frozen=True, slots=True)
class _ClientSecret:
    data: Mapping[str, str]

    def read(self, ref: KeyRef) -> str:
        return self.data[ref.key]


class Streams:
    def __init__(
        self,
        api: Kubernetes,
        directory: Directory,
        seconds: float = 5,
        pooled_uids: Callable[[], set[str]] = set,
        pool_grace: float = _POOL_GRACE_SECONDS,
        clock: Clock = wall_clock,
    ) -> None:
        self._clock = clock
        self._api, self._directory, self._seconds = api, directory, seconds
        self._pooled_uids, self._pool_grace = pooled_uids, pool_grace
        self._unseated_at: dict[str, float] = {}

    async def tend(self, namespace: str, address: BusAddress, client_secret: Mapping[str, str]) -> None:
        """Each of its two steps has a time limit, since the worker that waits here serves no other resource."""
        bus = JetStreamBus(address, _ClientSecret(client_secret))
        try:
            async with asyncio.timeout(self._seconds):
                await bus.connect()
                await bus.ensure_stream(update=True)
            # What is left waits for the next pass.
            with suppress(TimeoutError):
                async with asyncio.timeout(self._seconds):
                    await self._sweep(namespace, bus)
        except TimeoutError:
            raise BusUnavailable(f"the bus gave no answer in {self._seconds:g} s") from None
        finally:
            await bus.close()

    async def _sweep(self, namespace: str, bus: JetStreamBus) -> None:
        """What other namespaces and `tocsin run` keep on this bus is not ours to judge.

        The watches only suggest. The API is asked after the bus, so a resource made meanwhile is never taken for gone.
        """
        store, now = Deeds(bus), self._clock()
        stored = await bus.stored_uids(namespace) - {LOCAL_UID}
        everyones = await store.of_namespace(namespace)
        stored -= {deed.home.uid for deed in everyones if deed.uid == LOCAL_UID}
        filed = [deed for deed in everyones if not deed.title.is_local]
        deeds = [deed for deed in filed if deed.title.by != "gone"]
        notes = {deed.uid: deed for deed in filed if deed.title.by == "gone"}
        known = stored | {deed.uid for deed in deeds if deed.uid}
        for uid in await self._surely_gone(namespace, known - self._directory.uids() - set(notes)):
            title = Title("Resource", namespace, is_local=False, by="gone", word=uid)
            notes[uid] = Deed(title, Home("", uid, ""), "", uid, since=now)
            await store.file(notes[uid])
            self._unseated_at.pop(uid, None)
        gone_since = {uid: note.since for uid, note in notes.items()}
        if any(expired(stored, deeds, gone_since, (), now)):
            over = expired(stored, deeds, gone_since, await self._titles(namespace), now)
            # A deed that was filed anew meanwhile keeps its state.
            renewed = {deed.home.uid for deed in over.deeds if not await store.withdraw(deed)}
            for uid in sorted(over.homes - renewed):
                await bus.forget(uid)
                log.info("swept up after a deleted resource", namespace=namespace, uid=uid)
        for uid in set(notes) - known:
            await store.withdraw(notes[uid])

    async def _titles(self, namespace: str) -> set[tuple[str, str, str]]:
        titles = set()
        for kind in ("EventSource", "Sensor"):
            async for page in self._api.pages(KINDS[kind], namespace):
                for item in page["items"]:
                    titles |= {(kind, "name", item["metadata"]["name"]), (kind, "id", state_id_of(item))}
        return titles

    async def _surely_gone(self, namespace: str, gone: set[str]) -> set[str]:
        if not gone:
            return gone
        for kind in ("EventSource", "Sensor"):
            async for page in self._api.pages(KINDS[kind], namespace):
                gone -= {item["metadata"]["uid"] for item in page["items"]}
        # A pod can outlive its resource: while it stops, or after a delete with --cascade=orphan.
        has_pool = False
        async for page in self._api.pages(KINDS["Pod"], namespace, labels=OWNER_UID):
            gone -= {item["metadata"]["labels"][OWNER_UID] for item in page["items"]}
            has_pool |= any(item["metadata"]["labels"].get(COMPONENT) == "sensorpool" for item in page["items"])
        return await self._out_of_pools(namespace, gone) if gone and has_pool else gone

    async def _out_of_pools(self, namespace: str, uids: set[str]) -> set[str]:
        """Those that no pool's pod can still be running."""
        uids = uids - self._pooled_uids()
        async for page in self._api.pages(KINDS["ConfigMap"], namespace, labels=f"{COMPONENT}=sensorpool"):
            specs = [text for item in page["items"] for text in item.get("data", {}).values()]
            uids = {uid for uid in uids if not any(uid in text for text in specs)}
        now = time.monotonic()
        return {uid for uid in uids if now > self._unseated_at.setdefault(uid, now) + self._pool_grace}
