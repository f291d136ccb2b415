"""The file source: changes to the entries of one folder."""

import asyncio
import os
import stat
import time
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from tocsin.core.errors import TocsinError, describe, needs_extra
from tocsin.core.event import Json
from tocsin.sources.base import FilteredSource, SourceContext
from tocsin.sources.files.memory import FolderMemory, Listing
from tocsin.sources.files.paths import Op, WatchPathConfig, is_text
from tocsin.sources.patience import publish_all

_POLL_SECONDS = 0.1
# A watched folder is also read whole this often: the kernel drops notices when it has too many.
_RESCAN_SECONDS = 5.0
_BATCH = 256


class _Entry(NamedTuple):
    inode: int
    written: int
    size: int
    mode: int
    owner: int
    group: int

    @property
    def content(self) -> tuple[int, int]:
        return self.written, self.size

    @property
    def access(self) -> tuple[int, int, int]:
        return self.mode, self.owner, self.group


# What the kernel said of each name: any of added, modified and deleted.
_Notices = Mapping[str, set[str]]


class FileSource(FilteredSource):
    """Emits name and op when a file in a folder changes."""

    event_type: Annotated[
        Literal["CREATE", "WRITE", "REMOVE", "RENAME", "CHMOD"], BeforeValidator(lambda text: str(text).upper())
    ] = Field(description="The kind of change to emit.")
    watch_path_config: WatchPathConfig = Field(description="Which files to watch.")
    polling: bool = Field(False, description="Read the folder every 100 ms, as a network volume needs.")

    def load_client(self) -> None:
        if not self.polling:
            with needs_extra("file"):
                import watchfiles  # noqa: F401

    def inspect(self, saved: Json) -> Json:
        return FolderMemory.summary(saved)

    async def run(self, context: SourceContext) -> None:
        config = self.watch_path_config
        folder = Path(config.directory)
        known: dict[str, _Entry] = {}
        memory = FolderMemory(
            context, config.text, lambda: {name: known[name] for name in known if config.matches(name)}
        )

        async def look(notices: _Notices) -> None:
            memory.changing()
            changes = await asyncio.to_thread(self._look, folder, known, notices)
            await self._publish(context, memory, known, changes)
            await memory.published()

        try:
            found = await asyncio.to_thread(_read_folder, folder)
            earlier = memory.recall()
            known |= found if earlier is None else _recalled(earlier, found)
            await (memory.published() if earlier is None else look({}))
            async with aclosing(_polls() if self.polling else _notices(folder)) as rounds:
                async for notices in rounds:
                    if notices is None:
                        context.ready()
                    else:
                        await look(notices)
        except OSError as error:
            raise TocsinError(f"cannot watch {folder}: {describe(error)}") from None
        finally:
            await memory.close()

    def _look(self, folder: Path, known: dict[str, _Entry], notices: _Notices) -> list[tuple[str, Op]]:
        """What changed among the noticed names, or among all if there are none. Brings `known` up to date."""
        try:
            found = _read_entries(folder, notices) if notices else _read_folder(folder)
        except FileNotFoundError:
            if not known:
                raise
            found = {}  # Its files are reported as removed first.
        arrived = {(entry.inode, entry.content) for name, entry in found.items() if known.get(name) != entry}
        left = set() if notices else {(old.inode, old.content) for name, old in known.items() if name not in found}
        changes: list[tuple[str, Op]] = []
        for name in sorted(notices or known.keys() | found.keys()):
            old, new = known.pop(name, None), found.get(name)
            if new:
                known[name] = new
            if old and not new:
                changes.append((name, Op.RENAME if (old.inode, old.content) in arrived else Op.REMOVE))
            elif new and not old and (new.inode, new.content) in left:
                changes.append((name, Op.CREATE))
            elif old != new or name in notices:
                changes += ((name, op) for op in self._ops(old, new, notices.get(name, set())))
        return changes

    def _ops(self, old: _Entry | None, new: _Entry | None, noticed: set[str]) -> Iterator[Op]:
        if old and new and (self.polling or (old.inode == new.inode and "deleted" not in noticed)):
            if (old.inode, old.content) != (new.inode, new.content):
                yield Op.WRITE
            if old.access != new.access:
                yield Op.CHMOD
        elif new or "added" in noticed:
            # It is new, or was replaced, or came and went between two looks.
            if old and "deleted" in noticed:
                yield Op.REMOVE
            yield Op.CREATE
            if "modified" in noticed or (new and new.size and not noticed and not self.polling):
                yield Op.WRITE
            if not new:
                yield Op.REMOVE

    async def _publish(
        self, context: SourceContext, memory: FolderMemory, known: dict[str, _Entry], changes: list[tuple[str, Op]]
    ) -> None:
        events: list[tuple[str, Json]] = []
        for name, op in changes:
            if not self.watch_path_config.matches(name):
                continue
            # After a crash, a write that was sent must not hide a later one.
            version = known.get(name) if op in (Op.WRITE, Op.CHMOD) else None
            event_id = memory.changed(name, op.name, version[1:] if version else ())
            if op.name != self.event_type or not is_text(context, name):
                continue
            shown = name if self.polling else str(Path(self.watch_path_config.directory, name))
            events.append((event_id, {"name": shown, "op": op.value, "metadata": self.metadata or None}))
        for start in range(0, len(events), _BATCH):
            await publish_all(context, events[start : start + _BATCH])


def _recalled(earlier: Listing, found: dict[str, _Entry]) -> dict[str, _Entry]:
    """A volume that is mounted anew may number its files anew, which is no change."""
    known = {name: _Entry(*fields) for name, fields in earlier.items()}
    for name in known.keys() & found.keys():
        if known[name].content == found[name].content:
            known[name] = known[name]._replace(inode=found[name].inode)
    return known


def _read_folder(folder: Path) -> dict[str, _Entry]:
    names = os.listdir(folder)  # noqa: PTH208  A Path for each entry would double the cost.
    entries = _read_entries(folder, names)
    if len(entries) < len(names):
        # One went after the listing. If it was renamed, its new name must be in this reading too.
        entries |= _read_entries(folder, set(os.listdir(folder)).difference(names))  # noqa: PTH208
    return entries


def _read_entries(folder: Path, names: Iterable[str]) -> dict[str, _Entry]:
    entries = {}
    for name in names:
        try:
            # Links are followed, since that is how a mounted ConfigMap's files change.
            found = os.stat(f"{folder}/{name}")  # noqa: PTH116
        except OSError:
            try:
                found = os.lstat(f"{folder}/{name}")
            except FileNotFoundError:
                continue
        content = (0, 0) if stat.S_ISDIR(found.st_mode) else (found.st_mtime_ns, found.st_size)
        entries[name] = _Entry(found.st_ino, *content, found.st_mode, found.st_uid, found.st_gid)
    return entries


async def _polls() -> AsyncGenerator[_Notices | None]:
    """None once, to say that changes are seen, and then a call to read the whole folder at every step."""
    yield None
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        yield {}


async def _notices(folder: Path) -> AsyncGenerator[_Notices | None]:
    """Like `_polls`, but between whole readings it gives what the kernel has noticed."""
    while True:
        # The library gives up at a name that is not UTF-8. The whole reading before the next watch misses nothing.
        with suppress(ExceptionGroup):
            async with aclosing(_watch(folder)) as watch:
                async for notices in watch:
                    yield notices
        await asyncio.sleep(_POLL_SECONDS)
        yield {}


async def _watch(folder: Path) -> AsyncGenerator[_Notices | None]:
    """Ends with its folder, even if another takes its place."""
    from watchfiles import awatch

    inode, next_rescan = folder.stat().st_ino, 0.0
    batches = awatch(
        folder, watch_filter=None, recursive=False, debounce=200, step=20, rust_timeout=200, yield_on_timeout=True
    )
    try:
        async with aclosing(batches):
            async for batch in batches:
                if not next_rescan:
                    yield None
                notices: dict[str, set[str]] = {}
                for change, path in batch:
                    notices.setdefault("" if Path(path) == folder else Path(path).name, set()).add(change.name)
                if "deleted" in notices.pop("", ()):
                    return
                if notices:
                    yield notices
                if time.monotonic() >= next_rescan:
                    yield {}
                    next_rescan = time.monotonic() + _RESCAN_SECONDS
                    if folder.stat().st_ino != inode:
                        return
    except RuntimeError as error:
        raise TocsinError(f"cannot watch {folder} ({error}): raise the inotify limits, or set polling: true") from None
