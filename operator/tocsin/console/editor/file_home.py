"""Drafts of the Sensors in manifest files, and saving them there."""

import asyncio
import hmac
import os
import secrets
import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from tocsin.console.editor.home import Which
from tocsin.console.editor.messages import Brief, BusSupply, FileSupply, Supply
from tocsin.console.protocol import Line
from tocsin.core.errors import TocsinError
from tocsin.core.event import Json
from tocsin.resources.loading.manifests import Manifests
from tocsin.resources.models.base import Resource

CHANGED = "has changed since this draft was opened, so nothing was saved"


class Stale(TocsinError):
    """The file is not as the draft found it."""


class FileHome:
    def __init__(
        self, latest: Callable[[], Manifests], *, is_running: bool, allow_save: bool, events: FileSupply | None = None
    ) -> None:
        """`latest` gives the same object until the files have been read again. It is called in a thread."""
        self._latest, self._is_running, self._events = latest, is_running, events
        self.token = secrets.token_urlsafe(18) if allow_save else ""
        # For the end of the page's address, which browsers do not send.
        self.fragment = f"#token={self.token}" if allow_save else ""
        self._manifests: Manifests | None = None
        self._briefs = lru_cache(maxsize=8)(self._new_brief)
        self._saving = asyncio.Lock()

    def _now(self) -> Manifests:
        if (manifests := self._latest()) is not self._manifests:
            self._manifests = manifests
            self._briefs.cache_clear()
        return manifests

    async def about(self) -> Line:
        manifests = await asyncio.to_thread(self._now)
        sources = [(each.metadata.name, name) for each in manifests.sources for _, name, _ in each.spec.entries()]
        made = [(each.metadata.name, name) for each in manifests.sensors for name in sorted(each.spec.published())]
        return {
            "sensors": [
                {"namespace": namespace, "name": name, "file": file}
                for (kind, namespace, name), file in manifests.defined_in.items()
                if kind == "Sensor" and name
            ],
            "subjects": sources + made,
            "isRunning": self._is_running,
            "eventsFile": self._events and self._events.name,
            "maySave": bool(self.token),
            "files": _open_to_new(manifests),
            # Not the faults' words, which could quote a hidden value.
            "unreadable": sorted({each.file for each in manifests.problems if not (each.path or each.warning)}),
        }

    async def brief(self, which: Which) -> Brief:
        return await asyncio.to_thread(lambda: self._briefs(which, self.version(which)))

    async def supply(self, which: Which, own_address: str) -> Supply | None:
        return BusSupply(own_address) if self._is_running else self._events

    def version(self, which: Which) -> str:
        """It differs after any change to the Sensor's file. A hash of the text would let its credentials be guessed."""
        return _version(file) if (file := self._file_of(which)) else ""

    def _file_of(self, which: Which) -> Path | None:
        manifests = self._now()
        file = manifests.defined_in.get(("Sensor", which.namespace, which.name))
        return Path(file) if file and Path(file) in manifests.files else None

    def _new_brief(self, which: Which, _version: str) -> Brief:
        manifests, text = self._now(), ""
        names = [(namespace, name) for kind, namespace, name in manifests.defined_in if kind == "Sensor"]
        own = (which.namespace, which.name)
        if which.name and own not in names:
            raise TocsinError(f"there is no Sensor {which.name} here")
        if file := self._file_of(which):
            with suppress(TocsinError):
                text = _read(file)
        sensors = {(each.identity().namespace, each.metadata.name): each for each in manifests.sensors}
        running = sensors.pop(own, None)
        bearing = [each for each in sensors.values() if each.spec.published() or each.spec.state.id]
        neighbours = [*map(_manifest, [*manifests.buses, *manifests.sources, *bearing]), *_stored(manifests)]
        others = [name for name in names if name != own]
        return Brief(*own, text, running and _manifest(running), neighbours, others)

    def is_token(self, shown: str) -> bool:
        return bool(self.token) and hmac.compare_digest(self.token.encode(), shown.encode(errors="replace"))

    async def save(self, which: Which, version: str, chosen: str, edited: Callable[[str], Awaitable[str]]) -> Line:
        """`edited` makes the file's new text of its old one. A new Sensor goes into the `chosen` file."""
        async with self._saving:
            file = await asyncio.to_thread(self._target, which, chosen)
            before = _version(file)
            if which.name and before != version:
                raise Stale(f"{file} {CHANGED}")
            text = await edited(await asyncio.to_thread(_read, file))
            await asyncio.to_thread(_replace, file, text, before)
            return {"file": str(file), "version": _version(file)}

    def _target(self, which: Which, chosen: str) -> Path:
        if not which.name and chosen in _open_to_new(self._now()):
            return Path(chosen)
        if file := self._file_of(which):
            return file
        raise TocsinError("only the files that the command was given can be written")


def _open_to_new(manifests: Manifests) -> list[str]:
    return [str(file) for file in manifests.files if file.suffix.lower() != ".json"]


def _manifest(resource: Resource) -> Json:
    return resource.model_dump(mode="json", exclude_unset=True)


def _stored(manifests: Manifests) -> Iterator[Json]:
    for (namespace, kind, name), values in manifests.stored.items():
        data = {key: "" if kind == "Secret" else value.decode(errors="replace") for key, value in values.items()}
        yield {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, "data": data}


def _version(file: Path) -> str:
    try:
        facts = file.stat()
    except OSError:
        return "gone"
    return f"{facts.st_ino:x}-{facts.st_size:x}-{facts.st_mtime_ns:x}-{facts.st_ctime_ns:x}"


def _read(file: Path) -> str:
    """With its byte order mark and its line ends."""
    try:
        return file.read_bytes().decode()
    except (OSError, UnicodeDecodeError):
        raise TocsinError(f"{file} cannot be read") from None


def _replace(file: Path, text: str, version: str) -> None:
    """All at once, so that neither a full disk nor a watcher meets half a file. A link keeps pointing at it."""
    real = file.resolve()
    try:
        if not os.access(real, os.W_OK):
            raise TocsinError(f"{file} is read-only")
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=real.parent) as folder:
            with (new := Path(folder, "new")).open("wb") as stream:
                stream.write(text.encode())
                stream.flush()
                os.fsync(stream.fileno())
            shutil.copymode(real, new)
            with suppress(PermissionError):
                os.chown(new, real.stat().st_uid, real.stat().st_gid)
            if _version(file) != version:
                raise Stale(f"{file} {CHANGED}")
            new.replace(real)
    except OSError as error:
        raise TocsinError(f"{file} cannot be written: {error.strerror}") from None
