"""Following a kind's changes from a saved version, and working them out from a listing when that version is gone."""

import asyncio
import zlib
from collections.abc import AsyncIterator
from contextlib import aclosing

import msgspec

from tocsin.clients.kubernetes import ApiResource, Kubernetes, KubernetesError, Object
from tocsin.core.clock import wall_clock
from tocsin.core.event import Json
from tocsin.core.times import SECOND, Micros
from tocsin.sources.base import SourceContext
from tocsin.sources.kubernetes.selection import ResourceSelection, created_at
from tocsin.sources.patience import publish_all, save

MAX_REMEMBERED_BYTES = 64 << 20
# A quiet watch looks like a lost server until it is overdue, which must be well before its version expires.
WATCH_SECONDS = 30
_MAX_NEWEST_UIDS = 200
_GONE = 410
# What a listing at a past version gets if that is compacted, ahead of the cluster's, or not served by this API.
_NO_SUCH_VERSION = (_GONE, 504, 400, 422)
_TYPES = {"ADDED": "ADD", "MODIFIED": "UPDATE", "DELETED": "DELETE"}


class _Position(msgspec.Struct, rename="camel"):
    """The checkpoint."""

    watching: str
    started: Micros
    # Empty until the first listing is through.
    version: str = ""
    # The latest creation time seen, and the objects made in that second: what tells an ADD from an UPDATE after a gap.
    newest: Micros = 0
    newest_uids: list[str] = []

    def is_new(self, body: Object) -> bool:
        created = created_at(body)
        return created > self.newest or (created == self.newest and _uid(body) not in self.newest_uids)

    def saw(self, body: Object) -> None:
        if not self.is_new(body):
            return
        if created_at(body) > self.newest:
            self.newest, self.newest_uids = created_at(body), []
        if len(self.newest_uids) < _MAX_NEWEST_UIDS:
            self.newest_uids.append(_uid(body))


class _Memory:
    """Each object as it was last seen, for oldBody. Beyond a bound, only what identifies it."""

    def __init__(self, whole: bool) -> None:
        self._objects: dict[str, tuple[str, bytes]] = {}
        self._room = MAX_REMEMBERED_BYTES if whole else 0

    def uids(self) -> set[str]:
        return set(self._objects)

    def has_seen(self, body: Object) -> bool:
        return self._objects.get(_uid(body), (None,))[0] == _version(body)

    def put(self, body: Object) -> Object | None:
        """Returns the object as it was before."""
        old = self.take(_uid(body))
        if self._room <= 0:
            identity = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp")
            metadata = {key: value for key, value in body["metadata"].items() if key in identity}
            body = {"apiVersion": body.get("apiVersion"), "kind": body.get("kind"), "metadata": metadata}
        packed = zlib.compress(msgspec.json.encode(body), 1)
        self._objects[_uid(body)] = _version(body), packed
        self._room -= len(packed)
        return old

    def take(self, uid: str) -> Object | None:
        if uid not in self._objects:
            return None
        _, packed = self._objects.pop(uid)
        self._room += len(packed)
        return msgspec.json.decode(zlib.decompress(packed), type=Object)


class Watcher:
    def __init__(
        self, source: ResourceSelection, context: SourceContext, cluster: Kubernetes, kind: ApiResource
    ) -> None:
        self._source, self._context, self._cluster, self._kind = source, context, cluster, kind
        self._labels = source.filter.label_selector if source.filter else ""
        self._after_start = bool(source.filter and source.filter.after_start)
        self._memory = _Memory(whole=set(source.event_types) != {"ADD"})
        # The memory lacks the objects that changed between the saved version and this one.
        self._partial_until = 0
        self._opened = False
        watching = f"{kind.path(source.namespace)}?{self._labels}"
        saved = context.checkpoint.load()
        resumes = isinstance(saved, dict) and saved.get("watching") == watching
        # Creation times are whole seconds.
        self._position = (
            msgspec.convert(saved, _Position) if resumes else _Position(watching, wall_clock() // SECOND * SECOND)
        )

    async def run(self) -> None:
        if self._position.version:
            await self._recall()
        else:
            await self._compare(quietly=self._after_start)
        while True:
            self._opened = False
            try:
                await self._watch()
            except KubernetesError as error:
                if error.status == _GONE:
                    await self._compare()
                    self._context.ready()
                elif error.status or not self._opened:
                    raise
            await asyncio.sleep(0.2)  # A server that ends each watch at once must not make us spin.

    async def _recall(self) -> None:
        """Fill the memory as it was at the saved version, or as nearly as the API still allows."""
        saved = self._position.version
        try:
            async for body in self._objects_at(saved):
                self._memory.put(body)
        except KubernetesError as error:
            if error.status not in _NO_SUCH_VERSION:
                raise
            async for page in self._pages():
                self._partial_until = _number(_version(page))
                for body in page["items"]:
                    if _number(_version(body)) <= _number(saved):
                        self._memory.put(body)
            if self._partial_until < _number(saved):
                self._context.dropped("gap", "the cluster is behind the saved version: going on from the present")
                await self._compare(quietly=True)

    async def _objects_at(self, version: str) -> AsyncIterator[Object]:
        query = {"labelSelector": self._labels, "limit": "250"}
        start = {"resourceVersion": version, "resourceVersionMatch": "Exact"}
        kind = {"apiVersion": self._kind.api_version, "kind": self._kind.kind}
        while start.get("continue") != "":
            page = await self._cluster.request("GET", self._kind.path(self._source.namespace), query=query | start)
            for item in page["items"] or ():
                yield kind | item
            start = {"continue": page["metadata"].get("continue", "")}

    def _pages(self) -> AsyncIterator[Object]:
        return self._cluster.pages(self._kind, self._source.namespace, labels=self._labels)

    async def _compare(self, *, quietly: bool = False) -> None:
        """Emit the differences between the memory and the cluster, and go on from the listing's version."""
        partial = _number(self._position.version) < self._partial_until
        before = msgspec.structs.replace(self._position, newest_uids=list(self._position.newest_uids))
        unlisted, version = self._memory.uids(), ""
        async for page in self._pages():
            version, changes = _version(page), []
            for body in page["items"]:
                unlisted.discard(_uid(body))
                if not self._memory.has_seen(body):
                    old = self._remember(body)
                    is_update = old or (partial and not before.is_new(body))
                    changes.append(("UPDATE" if is_update else "ADD", body, old))
            if not quietly:
                await self._emit(changes)
        for uid in unlisted:
            if (last_seen := self._memory.take(uid)) and not quietly:
                await self._emit([("DELETE", last_seen, None)])
        if partial and "DELETE" in self._source.event_types:
            self._context.dropped("gap", "the saved version has expired, so deletions since then cannot be known")
        self._position.version, self._partial_until = version, 0
        await self._save()

    async def _watch(self) -> None:
        changes = self._cluster.watch(
            self._kind,
            self._source.namespace,
            resource_version=self._position.version,
            labels=self._labels,
            seconds=WATCH_SECONDS,
            opened=self._on_open,
        )
        async with aclosing(changes):
            async for word, body in changes:
                emitted = False
                if word != "BOOKMARK":
                    old = self._memory.take(_uid(body)) if word == "DELETED" else self._remember(body)
                    emitted = await self._emit([(_TYPES[word], body, old if word == "MODIFIED" else None)])
                self._position.version = _version(body)
                # Seeing again what emitted nothing is harmless; bookmarks keep the saved version fresh.
                if emitted or word == "BOOKMARK":
                    await self._save()

    def _on_open(self) -> None:
        self._opened = True
        self._context.ready()

    def _remember(self, body: Object) -> Object | None:
        self._position.saw(body)
        return self._memory.put(body)

    async def _emit(self, changes: list[tuple[str, Object, Object | None]]) -> bool:
        events = [self._event(kind, body, old) for kind, body, old in changes if self._is_wanted(kind, body)]
        await publish_all(self._context, events)
        return bool(events)

    def _is_wanted(self, change: str, body: Object) -> bool:
        # Only a label selector can make an old object look added.
        if change == "ADD" and self._after_start and self._labels and created_at(body) < self._position.started:
            return False
        return change in self._source.event_types

    def _event(self, change: str, body: Object, old: Object | None) -> tuple[str, Json]:
        source = self._source
        # A deletion found by listing has the version of the object's last update.
        event_id = f"{_uid(body)}-{_version(body)}" + ("-deleted" if change == "DELETE" else "")
        kind = {"group": source.group, "version": source.version, "resource": source.resource}
        return event_id, source.with_metadata({"type": change, "body": body, "oldBody": old, **kind})

    async def _save(self) -> None:
        await save(self._context, msgspec.to_builtins(self._position))


def _uid(body: Object) -> str:
    return str(body["metadata"]["uid"])


def _version(body: Object) -> str:
    return str(body["metadata"]["resourceVersion"])


def _number(version: str) -> int:
    """One kind's versions rise with each change, wherever they are numbers."""
    return int(version) if version.isdecimal() else 0
