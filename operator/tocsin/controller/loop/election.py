"""Leader election by a Lease, so that of several operator pods one works."""

import asyncio
import time
from contextlib import suppress
from datetime import UTC, datetime

import structlog

from tocsin.clients.kubernetes import ApiResource, Kubernetes, KubernetesError
from tocsin.controller.names import Manifest
from tocsin.core.errors import TocsinError, describe

log = structlog.get_logger()

LEASES = ApiResource("coordination.k8s.io/v1", "leases", "Lease")


class ElectionLost(TocsinError):
    """Another pod may be working by now."""


class Election:
    """Expiry is judged on the watcher's own clock, from when it last saw the Lease change."""

    def __init__(self, api: Kubernetes, namespace: str, name: str, identity: str, seconds: int = 15) -> None:
        self._api, self._namespace, self._name, self._identity, self._seconds = api, namespace, name, identity, seconds
        self._version, self._changed, self._renewed = "", 0.0, 0.0
        # Whether the last request was answered: a pod that cannot read the Lease is not ready.
        self.reachable = False

    @property
    def is_stale(self) -> bool:
        """Whether this pod won the Lease and has since let it expire."""
        return bool(self._renewed) and time.monotonic() - self._renewed > self._seconds

    async def win(self) -> None:
        while not await self._claim():
            await asyncio.sleep(self._seconds / 8)

    async def stay_elected(self) -> None:
        """Renews until cancelled. Raises ElectionLost well before any other pod would count the Lease as expired."""
        try:
            async with asyncio.timeout(None) as deadline:
                while True:
                    left = self._renewed + self._seconds * 2 / 3 - time.monotonic()
                    deadline.reschedule(asyncio.get_running_loop().time() + left)
                    await asyncio.sleep(self._seconds / 8)
                    await self._claim()
        except TimeoutError:
            raise ElectionLost(f"could not renew the Lease {self._namespace}/{self._name} in time") from None

    async def resign(self) -> None:
        """Lets a standby take over at once. If this fails, the Lease expires."""
        with suppress(KubernetesError, TimeoutError):
            async with asyncio.timeout(5):
                lease = await self._api.get(LEASES, self._namespace, self._name)
                if lease["spec"].get("holderIdentity") == self._identity:
                    await self._api.replace(LEASES, lease | {"spec": lease["spec"] | {"holderIdentity": ""}})

    async def _claim(self) -> bool:
        asked = time.monotonic()
        try:
            lease = await self._api.find(LEASES, self._namespace, self._name)
            if lease is None:
                metadata = {"namespace": self._namespace, "name": self._name}
                await self._api.create(LEASES, {"metadata": metadata, "spec": self._claimed({})})
            elif self._is_free(lease):
                await self._api.replace(LEASES, lease | {"spec": self._claimed(lease["spec"])})
            else:
                self.reachable = True
                return False
        except KubernetesError as error:
            # A conflict means that another pod was quicker.
            if error.status != 409:
                self.reachable = False
                log.warning("cannot use the Lease", error=describe(error))
            return False
        self._renewed, self.reachable = asked, True
        return True

    def _is_free(self, lease: Manifest) -> bool:
        spec, version = lease["spec"], lease["metadata"]["resourceVersion"]
        if version != self._version:
            self._version, self._changed = version, time.monotonic()
        expired = time.monotonic() - self._changed > spec.get("leaseDurationSeconds", self._seconds)
        return expired or spec.get("holderIdentity", "") in ("", self._identity)

    def _claimed(self, spec: Manifest) -> Manifest:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        if spec.get("holderIdentity") != self._identity:
            transitions = spec.get("leaseTransitions", -1) + 1
            spec = {"holderIdentity": self._identity, "acquireTime": now, "leaseTransitions": transitions}
        return spec | {"renewTime": now, "leaseDurationSeconds": self._seconds}
