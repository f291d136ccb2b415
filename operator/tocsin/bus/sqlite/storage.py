"""How much room the embedded bus's disk has, and the file that holds some of it spare."""

import shutil
from contextlib import suppress

from tocsin.bus.room import Usage
from tocsin.bus.sqlite.file import EmbeddedFile
from tocsin.core.errors import BusFull, BusUnavailable, describe

_MOST_EVENT_BYTES = 4 << 30
_EVENTS_SHARE = 0.6
# How many unused pages go back to the disk at a time. It takes a few milliseconds.
_PAGES = 2000


class DiskStorage:
    def __init__(self, file: EmbeddedFile) -> None:
        self.event_cap = min(_MOST_EVENT_BYTES, int(shutil.disk_usage(file.path.parent).total * _EVENTS_SHARE))
        self._file = file
        self._spare = file.path.with_name("spare")

    async def usage(self, is_full: bool) -> Usage:
        with self._file.reading() as database:
            size, pages, unused = (
                database.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("page_size", "page_count", "freelist_count")
            )
        try:
            free = shutil.disk_usage(self._file.path.parent).free
        except OSError as error:
            raise BusUnavailable(describe(error)) from None
        limit = pages * size + free
        # Others' files may have left less than the events are allowed.
        return Usage((pages - unused) * size, limit, self.event_cap if self.event_cap < limit else 0, is_exact=True)

    async def hold_spare(self, size: int) -> bool:
        if self._spare.exists():
            return True
        with self._file.reading() as database:
            database.execute(f"PRAGMA incremental_vacuum({_PAGES})").fetchall()
        usage = await self.usage(False)
        if usage.limit - usage.used < 1.5 * size:
            raise BusFull("the disk is full")
        try:
            self._spare.write_bytes(bytes(size))
        except OSError:
            # The room is inside a file that the first release made, which cannot give it back.
            await self.release_spare()
        return True

    async def release_spare(self) -> None:
        with suppress(OSError):
            self._spare.unlink()
