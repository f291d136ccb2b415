"""The embedded bus's SQLite file: its format, and opening it safely."""

import asyncio
import fcntl
import os
import sqlite3
import tempfile
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from tocsin.bus.room import Room
from tocsin.core.errors import BusFull, BusUnavailable, StoreRefused

FILE_NAME = "bus.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"TCSN")
# About how much a message adds to the write-ahead log beyond its own size.
_PAGES_OF_A_WRITE = 16 << 10
_CHECKPOINT_BYTES = 2 << 20

_SCHEMA = (
    """CREATE TABLE streams (
        id INTEGER PRIMARY KEY, name TEXT UNIQUE NOT NULL, last_seq INTEGER NOT NULL DEFAULT 0,
        last_arrival INTEGER NOT NULL DEFAULT 0, count INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0)""",
    """CREATE TABLE messages (
        stream INTEGER NOT NULL, seq INTEGER NOT NULL, arrival INTEGER NOT NULL, subject TEXT NOT NULL,
        data BLOB NOT NULL, PRIMARY KEY (stream, seq))""",
    "CREATE INDEX messages_by_subject ON messages (stream, subject, seq)",
    """CREATE TRIGGER message_added AFTER INSERT ON messages BEGIN
        UPDATE streams SET last_seq = new.seq, last_arrival = new.arrival, count = count + 1,
            bytes = bytes + length(new.data) WHERE id = new.stream; END""",
    """CREATE TRIGGER message_removed AFTER DELETE ON messages BEGIN
        UPDATE streams SET count = count - 1, bytes = bytes - length(old.data) WHERE id = old.stream; END""",
    "CREATE TABLE recent_ids (id TEXT PRIMARY KEY, arrival INTEGER NOT NULL) WITHOUT ROWID",
    "CREATE TABLE marks (name TEXT PRIMARY KEY) WITHOUT ROWID",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class EmbeddedFile:
    def __init__(self, folder: Path, room: Room) -> None:
        self.path = folder / FILE_NAME
        self.room = room
        self._logged = 0
        self._checkpoint_due = asyncio.Event()
        self._checkpointing = threading.Lock()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self._create()
            self._examine()
            self._database = sqlite3.connect(self.path, isolation_level=None, timeout=2)
            self._for_checkpoints = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
            self._inode = self.path.stat().st_ino
        except (OSError, sqlite3.OperationalError) as error:
            raise StoreRefused(f"cannot open {self.path}: {error}") from None
        with self.reading() as database:
            database.execute("PRAGMA journal_mode = WAL")
            # Survives any crash of the process. Like nats-server, it does not sync each write to the disk.
            database.execute("PRAGMA synchronous = NORMAL")
            # Debian's SQLite would write zeros over all that is deleted, which doubles what a journal writes.
            database.execute("PRAGMA secure_delete = FAST")
            # Under steady writes only a commit's own checkpoint lets the log start again. It then has little to do.
            database.execute("PRAGMA wal_autocheckpoint = 4000")

    def _create(self) -> None:
        """Whole or not at all, so that an empty file can only be a damaged one."""
        with tempfile.TemporaryDirectory(dir=self.path.parent) as scratch:
            made = Path(scratch, FILE_NAME)
            with closing(sqlite3.connect(made, isolation_level=None)) as database:
                database.executescript(";".join(("PRAGMA auto_vacuum = INCREMENTAL", "BEGIN", *_SCHEMA, "COMMIT")))
                database.execute("PRAGMA journal_mode = WAL")
            folder = os.open(self.path.parent, os.O_RDONLY)
            try:
                # Another process may be making it too.
                fcntl.flock(folder, fcntl.LOCK_EX)
                if not self.path.exists():
                    made.rename(self.path)
            finally:
                os.close(folder)

    def check_in_place(self) -> None:
        """SQLite goes on writing to a file that has been deleted."""
        with suppress(OSError):
            found = self.path.stat()
            if found.st_ino == self._inode and found.st_size:
                return
        raise StoreRefused(f"{self.path} was deleted or replaced while in use, and what it held is lost")

    def _examine(self) -> None:
        """Through a connection that cannot write, so that a file that is refused stays as it is."""
        if not self.path.stat().st_size:
            raise self._damaged("it is empty")
        database = sqlite3.connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True)
        try:
            application, version, tables, check = (
                database.execute(query).fetchone()[0]
                for query in (
                    "PRAGMA application_id",
                    "PRAGMA user_version",
                    "SELECT count(*) FROM sqlite_master",
                    "PRAGMA quick_check(1)",
                )
            )
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError as error:
            raise self._damaged(str(error)) from None
        finally:
            database.close()
        if tables and application != _APPLICATION_ID:
            raise StoreRefused(f"{self.path} is not a file of Tocsin's: choose another --state-dir")
        if version > FORMAT_VERSION:
            raise StoreRefused(
                f"{self.path} has format version {version}, and this one reads {FORMAT_VERSION}: upgrade Tocsin"
            )
        if not tables:
            raise self._damaged("it holds no tables")
        if check != "ok":
            raise self._damaged(check.splitlines()[-1])

    def _damaged(self, cause: str) -> StoreRefused:
        return StoreRefused(f"{self.path} is damaged ({cause}): restore it, or move it away to start afresh")

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        try:
            yield self._database
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                self.room.refused()
                raise BusFull("the disk is full") from None
            raise BusUnavailable(f"cannot use {self.path}: {error}") from None
        except sqlite3.DatabaseError as error:
            raise self._damaged(str(error)) from None

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        try:
            self.check_in_place()
        except StoreRefused as refusal:
            # The bus's own look at the file ends the process, and this caller hears what it hears of any outage.
            raise BusUnavailable(str(refusal)) from None
        with self.reading() as database, database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    def wrote(self, size: int) -> None:
        self.room.wrote(size)
        self._logged += size + _PAGES_OF_A_WRITE
        if self._logged > _CHECKPOINT_BYTES:
            self._checkpoint_due.set()

    async def keep_checkpointing(self) -> None:
        """In a thread, since copying the log into the file waits for the disk twice."""
        while True:
            await self._checkpoint_due.wait()
            self._logged = 0
            self._checkpoint_due.clear()
            await asyncio.to_thread(self._checkpoint)

    def _checkpoint(self) -> None:
        # Whatever is wrong with the file or its disk, a write meets it too, and reports it.
        with self._checkpointing, suppress(sqlite3.Error):
            self._for_checkpoints.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def close(self) -> None:
        with self._checkpointing:
            self._for_checkpoints.close()
        self._database.close()
