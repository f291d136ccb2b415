"""The trials under way or lately ended, each in a process that keeps its results, and the files uploaded for them."""

import secrets
import tempfile
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import aclosing
from pathlib import Path

import msgspec

from tocsin.console.editor.messages import Brief, FileSupply, Supply
from tocsin.console.editor.worker import Worker
from tocsin.console.protocol import Line
from tocsin.core.errors import TocsinError
from tocsin.core.wildcards import Subject

LARGEST_UPLOAD = 256 << 20
_MOST_AT_ONCE = 2
_MOST_KEPT = 2
_MOST_UPLOADS = 3


class Trials:
    def __init__(self) -> None:
        self._spare = Worker()
        self._running: set[Worker] = set()
        self._ended: dict[str, Worker] = {}

    async def prepare(self) -> None:
        """So that a trial need not wait for Python to start."""
        if not self._spare.is_running:
            await self._spare.ask("warm", {})

    async def run(self, given: Line, brief: Brief, supply: Supply) -> AsyncGenerator[bytes]:
        """To leave early cancels it. The page names the trial that this one `replaces`."""
        if len(self._running) >= _MOST_AT_ONCE:
            raise TocsinError(f"{_MOST_AT_ONCE} trials are under way: wait for one to end")
        worker, self._spare = self._spare, Worker()
        self._running.add(worker)
        try:
            async with aclosing(worker.lines("try", given, brief, supply)) as lines:
                async for line in lines:
                    if line.startswith(b'{"problem"'):
                        raise TocsinError(msgspec.json.decode(line)["problem"])
                    yield line
        finally:
            self._running.remove(worker)
        if replaced := self._ended.pop(str(given.get("replaces")), None):
            replaced.stop()
        self._ended[name := secrets.token_hex(8)] = worker
        while len(self._ended) > _MOST_KEPT:
            self._ended.pop(next(iter(self._ended))).stop()
        yield msgspec.json.encode({"trial": name}) + b"\n"

    async def ask(self, task: str, given: Line) -> Line:
        worker = self._ended.get(str(given.get("trial")))
        if not (worker and worker.is_running):
            raise TocsinError("the results of that trial are no longer kept: try the draft again")
        return await worker.ask(task, given)

    async def aclose(self) -> None:
        for worker in (self._spare, *self._running, *self._ended.values()):
            await worker.aclose()


class Uploads:
    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._files: dict[str, tuple[Path, str]] = {}

    async def take(self, name: str, chunks: AsyncIterable[bytes]) -> str:
        """The ending of `name` says how the file is read."""
        upload, suffix = secrets.token_hex(8), Path(name).suffix
        path = None
        try:
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="tocsin-uploads-")
            path = Path(self._folder.name, upload + (suffix if suffix[1:].isalnum() and len(suffix) < 9 else ""))
            with path.open("wb") as file:
                async for chunk in chunks:
                    if file.tell() + len(chunk) > LARGEST_UPLOAD:
                        raise TocsinError(f"{name} is over {LARGEST_UPLOAD >> 20} MiB: give it to --events instead")
                    file.write(chunk)
            self._files[upload] = (path, name)
        except OSError as error:
            raise TocsinError(f"{name} cannot be stored: {error.strerror}") from None
        finally:
            if path and upload not in self._files:
                path.unlink(missing_ok=True)
        while len(self._files) > _MOST_UPLOADS:
            self._files.pop(next(iter(self._files)))[0].unlink(missing_ok=True)
        return upload

    def supply(self, upload: str, subject: Subject | None) -> FileSupply:
        if upload not in self._files:
            raise TocsinError("that file is no longer kept: choose it again")
        path, name = self._files[upload]
        return FileSupply(str(path), name, subject)

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
