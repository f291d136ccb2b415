"""For `console -n`: forwards to the pods of whichever resources the page looks at, and the namespace's list of them."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import httpx
import msgspec

from tocsin.cli.forwards import Forwards, kubectl_get
from tocsin.cli.remote import tell
from tocsin.console.listed import Listed
from tocsin.console.protocol import Line
from tocsin.core.errors import TocsinError

_MOST_OPEN = 6
_IDLE_SECONDS = 60
_LIST_SECONDS = 5


@dataclass(slots=True)
class _Visit:
    forwards: Forwards
    opening: asyncio.Future[object]
    used_at: float = 0


class NamespacePods:
    def __init__(self, client: httpx.Client, namespace: str, context: str | None, first: Forwards | None) -> None:
        """`first` is open, and is asked whatever names no resource."""
        self._client, self.namespace, self._context, self._first = client, namespace, context, first
        self._visits: dict[str, _Visit] = {}
        self._listed: Listed | None = None
        self._listing: asyncio.Future[None] | None = None
        self._listed_at = float("-inf")
        self.list_trouble = ""
        self._told = ""

    async def reach(self, resource: str) -> tuple[Sequence[str], Mapping[str, str]]:
        if self._first and resource in ("", self._first.resource):
            return list(self._first.consoles), self._first.headers
        if not resource:
            raise TocsinError("in a cluster each Sensor keeps its own history: open one, and search there")
        if resource not in self._visits:
            if len(self._visits) >= 2 * _MOST_OPEN:
                raise TocsinError("too many resources are being opened at once")
            forwards = Forwards(self._client, resource, self.namespace, self._context)
            self._visits[resource] = _Visit(forwards, asyncio.ensure_future(asyncio.to_thread(forwards.find_again)))
        visit = self._visits[resource]
        visit.used_at = time.monotonic()
        # The page may give up waiting, and ask again.
        await asyncio.shield(visit.opening)
        return list(visit.forwards.consoles), visit.forwards.headers

    async def listed(self) -> Listed | None:
        """Only the first call waits for Kubernetes. Later ones get the last list while the next is fetched."""
        is_first = self._listed_at == float("-inf")
        if self._listing is None or (self._listing.done() and time.monotonic() > self._listed_at + _LIST_SECONDS):
            self._listing = asyncio.ensure_future(asyncio.to_thread(self._list))
        if is_first:
            await asyncio.shield(self._listing)
        return self._listed

    def _list(self) -> None:
        done = kubectl_get(self.namespace, self._context, "sensors.tocsin.dev,eventsources.tocsin.dev")
        self.list_trouble = done.stderr.strip().rpartition("\n")[2] if done.returncode else ""
        self._listed = None if done.returncode else Listed(msgspec.json.decode(done.stdout)["items"])
        self._listed_at = time.monotonic()

    async def get(self, what: str) -> Line:
        done = await asyncio.to_thread(kubectl_get, self.namespace, self._context, what)
        if done.returncode:
            raise TocsinError(f"kubectl cannot get {what}: " + done.stderr.strip().rpartition("\n")[2])
        return msgspec.json.decode(done.stdout, type=Line)

    async def renew(self) -> None:
        """Follow the leaders, and close what has failed to open or is no longer looked at."""
        newest_first = sorted(self._visits.items(), key=lambda item: -item[1].used_at)
        for place, (resource, visit) in enumerate(newest_first):
            is_unwanted = place >= _MOST_OPEN or time.monotonic() > visit.used_at + _IDLE_SECONDS
            if visit.opening.done() and (visit.opening.exception() or is_unwanted):
                self._visits.pop(resource).forwards.close()
        troubles = []
        opened = [visit.forwards for visit in self._visits.values() if visit.opening.done()]
        for forwards in filter(None, [self._first, *opened]):
            try:
                await asyncio.to_thread(forwards.renew)
            except TocsinError as error:
                troubles.append(str(error))
        if (told := "; ".join(troubles)) and told != self._told:
            tell(f"{told}; still trying")
        self._told = told

    async def aclose(self) -> None:
        for visit in self._visits.values():
            with suppress(TocsinError):
                await visit.opening
            visit.forwards.close()
