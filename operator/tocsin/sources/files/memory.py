"""A folder's files as they were last seen, kept across restarts so that what changes meanwhile is found."""

import asyncio
import base64
import hashlib
import json
import secrets
import time
import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from tocsin.clients.broker import farewell
from tocsin.core.event import Json
from tocsin.sources.base import SourceContext
from tocsin.sources.patience import save

# What is known of each file, by its name.
Listing = Mapping[str, Sequence[int]]

_VERSION = 1
# A checkpoint must fit one message on the bus.
_LARGEST = 700_000
# A large listing is saved less often, so that a busy folder does not fill the bus.
_BYTES_A_SECOND = 20_000


class FolderMemory:
    def __init__(self, context: SourceContext, watching: str, listing: Callable[[], Listing]) -> None:
        """An edit that changes `watching` starts afresh."""
        self._context, self._listing = context, listing
        self._about = {"version": _VERSION, "watching": watching}
        self._round = ""
        self._changes: Counter[tuple[str, str]] = Counter()
        self._next_save = 0.0
        # Whether the listing has changed since it was saved, and whether the bus has all of its changes.
        self._unsaved, self._published = True, False

    @staticmethod
    def summary(saved: Json) -> Json:
        return saved and {"watching": saved["watching"], "remembered": saved["files"] is not None}

    def recall(self) -> Listing | None:
        """None at a first start."""
        saved = self._context.checkpoint.load() or {}
        if not saved.items() >= self._about.items():
            return None
        if saved["files"] is None:
            self._context.dropped("gap", "changes made while the source was stopped are not known: too many files")
            return None
        self._round, self._unsaved = saved["round"], False
        return dict(json.loads(zlib.decompress(base64.b64decode(saved["files"]))))

    def changing(self) -> None:
        """Call before the listing is brought up to date: until `published`, it must not be saved."""
        self._published = False

    def changed(self, name: str, change: str, version: Sequence[int] = ()) -> str:
        """Returns the event's ID. One that is found again after a crash, since it was not saved, has the same."""
        self._unsaved = True
        self._changes[name, change] += 1
        text = f"{self._round}\n{change}\n{self._changes[name, change]}\n{list(version)}\n{name}"
        return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]

    async def published(self) -> None:
        self._published = True
        if self._unsaved and time.monotonic() >= self._next_save:
            await self._save()

    async def close(self) -> None:
        if self._unsaved and self._published:
            await farewell(self._save())

    async def _save(self) -> None:
        listing = self._listing()
        packed = await asyncio.to_thread(_pack, listing)
        fits, next_round = len(packed) <= _LARGEST, secrets.token_hex(8)
        await save(self._context, {**self._about, "round": next_round, "files": packed if fits else None})
        if not fits:
            self._context.warn(f"{len(listing)} files are too many to remember: changes during a stop will be missed")
        self._round, self._unsaved = next_round, False
        self._changes.clear()
        self._next_save = time.monotonic() + len(packed) / _BYTES_A_SECOND


def _pack(listing: Listing) -> str:
    # The standard encoder, since a name need not be UTF-8.
    return base64.b64encode(zlib.compress(json.dumps(sorted(listing.items()), separators=(",", ":")).encode())).decode()
