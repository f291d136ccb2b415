"""Running one statement on PostgreSQL, MySQL or SQLite, through SQLAlchemy's asyncio core."""

import asyncio
import math
import sqlite3
import ssl
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import quote

from sqlalchemy import URL, Connection, TextClause, make_url, text
from sqlalchemy.exc import ArgumentError, SQLAlchemyError, StatementError
from sqlalchemy.ext.asyncio import AsyncConnection, AsyncEngine, create_async_engine

from tocsin.clients.databases.rows import LARGEST_ROW, Rows
from tocsin.clients.databases.sql_errors import DatabaseError, explained
from tocsin.clients.databases.statements import for_sqlalchemy, gives_rows
from tocsin.core.errors import needs_extra
from tocsin.core.interfaces import Secrets
from tocsin.net.tls import TlsConfig

_NAMES = {
    "postgresql": "PostgreSQL",
    "postgres": "PostgreSQL",
    "mysql": "MySQL",
    "mariadb": "MySQL",
    "sqlite": "SQLite",
}
_READ_ONLY = {
    "PostgreSQL": "set transaction read only",
    "MySQL": "start transaction read only",
    "SQLite": "pragma query_only = on",
}
_CONNECTIONS = 8
_ROWS_AT_ONCE = 500
_BYTES_AT_ONCE = 1 << 20
_CLOSE_SECONDS = 3


class Database:
    def __init__(self, engine: AsyncEngine, name: str) -> None:
        self._engine, self._name = engine, name
        self._running: set[asyncio.Task[Rows]] = set()

    async def read(self, query: str, values: Mapping[str, Any], *, most_rows: int, most_bytes: int) -> Rows:
        """In a transaction that cannot write. It stops reading at either limit."""
        return await self._run(query, values, Rows([], most_rows, most_bytes), read_only=True)

    async def write(self, statement: str, values: Mapping[str, Any], *, most_bytes: int) -> Rows:
        """Commits. Rows past the limit are counted, and not kept."""
        return await self._run(statement, values, Rows([], most_bytes, most_bytes), read_only=False)

    async def close(self) -> None:
        if self._running:
            await asyncio.wait(self._running, timeout=_CLOSE_SECONDS)
        with suppress(TimeoutError):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self._engine.dispose()

    async def _run(self, statement: str, values: Mapping[str, Any], rows: Rows, *, read_only: bool) -> Rows:
        """A driver that is cancelled takes its time to tidy up, which the caller's deadline must not wait for."""
        in_use: list[Any] = []

        async def transaction() -> Rows:
            async with self._engine.connect() as connection:
                in_use.append((await connection.get_raw_connection()).driver_connection)
                await self._execute(connection, statement, values, rows, read_only)
                in_use.clear()
            return rows

        task = asyncio.create_task(transaction())
        self._running.add(task)
        task.add_done_callback(self._ended)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            task.cancel()
            if in_use and self._name == "SQLite" and not task.done():
                await in_use[0].interrupt()
            raise
        except (SQLAlchemyError, OSError, ValueError, OverflowError) as error:
            raise explained(
                error.orig if isinstance(error, StatementError) and error.orig else error, self._name
            ) from None

    def _ended(self, task: asyncio.Task[Rows]) -> None:
        self._running.discard(task)
        if not task.cancelled():
            task.exception()

    async def _execute(
        self, connection: AsyncConnection, statement: str, values: Mapping[str, Any], rows: Rows, read_only: bool
    ) -> None:
        clause = text(for_sqlalchemy(statement, self._name == "MySQL"))
        if read_only:
            await connection.exec_driver_sql(_READ_ONLY[self._name])
        if self._name == "PostgreSQL" and (read_only or gives_rows(statement)):
            from tocsin.clients.databases.postgresql import refusing_huge_rows, stream_into

            clause = text(for_sqlalchemy(refusing_huge_rows(statement), False))
            if not read_only:
                await connection.begin()
            driver = (await connection.get_raw_connection()).driver_connection
            await stream_into(
                rows, driver, str(clause.compile(dialect=connection.dialect)), values, to_the_end=not read_only
            )
        else:
            clause = clause.execution_options(stream_results=self._name != "PostgreSQL")
            await connection.run_sync(_fetch_into, rows, clause, values, read_only)
        if not read_only:
            await connection.commit()


def _fetch_into(connection: Connection, rows: Rows, clause: TextClause, values: Mapping[str, Any], stops: bool) -> None:
    result = connection.execute(clause, values)
    if not result.returns_rows:
        rows.count = max(result.rowcount, 0)
        return
    # A small row says nothing of the size of the next, and only SQLite's cursor keeps a batch small by itself.
    count = _ROWS_AT_ONCE if connection.dialect.name == "sqlite" else 1
    try:
        rows.name_columns(list(result.keys()))
        while not (stops and rows.cut) and (batch := result.fetchmany(count)):
            rows.add(batch)
    finally:
        if (stops and rows.cut) or not rows.columns:
            # MySQL would send every remaining row before it took another statement.
            connection.invalidate()


class _SqliteCursor(sqlite3.Cursor):
    def fetchmany(self, size: int | None = 1) -> list[Any]:
        batch, room = [], _BYTES_AT_ONCE
        for row in islice(self, size):
            batch.append(row)
            if (room := room - sum([len(value) for value in row if isinstance(value, str | bytes)])) < 0:
                break
        return batch


class _SqliteConnection(sqlite3.Connection):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, LARGEST_ROW)

    def cursor(self, factory: Any = _SqliteCursor) -> Any:
        return super().cursor(factory)


@asynccontextmanager
async def open_database(
    address: str, tls: TlsConfig | None, secrets: Secrets, seconds: float
) -> AsyncIterator[Database]:
    url, name = _parse(address)
    # libpq reads certificates from files only.
    with tempfile.TemporaryDirectory() as folder:
        options: dict[str, Any] = {}
        if name == "PostgreSQL":
            url = url.set(drivername="postgresql+psycopg")
            options = {"fallback_application_name": "tocsin", "client_encoding": "utf8", "prepare_threshold": None}
            options |= _libpq_tls(tls, secrets, Path(folder)) if tls else {}
        elif name == "MySQL":
            url = url.set(drivername="mysql+aiomysql")
            if unknown := set(url.query) - {"charset", "unix_socket"}:
                raise DatabaseError(f"a mysql:// URL takes no option {min(unknown)[:20]}: for TLS, use the tls block")
            options = {"init_command": _mysql_session(seconds), "ssl": tls.context(secrets) if tls else None}
            with needs_extra("sql"):
                from tocsin.clients.databases.mysql import connect
            options["async_creator_fn"] = connect
        else:
            # A mistyped path must not become a new, empty database.
            path = f"file:{quote(url.database or '')}"
            url = URL.create("sqlite+aiosqlite", database=path, query={"mode": "rw", **url.query, "uri": "true"})
            options = {"factory": _SqliteConnection}
        with needs_extra("sql"), _without_quoting_the_url():
            engine = create_async_engine(
                url,
                connect_args=options,
                pool_size=1 if name == "SQLite" else _CONNECTIONS,
                max_overflow=0,
                pool_timeout=seconds,
                pool_pre_ping=True,
                hide_parameters=True,
            )
        database = Database(engine, name)
        try:
            yield database
        finally:
            await database.close()


@contextmanager
def _without_quoting_the_url() -> Iterator[None]:
    try:
        yield
    except (ArgumentError, ValueError, TypeError):
        raise DatabaseError("an option after the ? in urlSecret has a value that the driver cannot use") from None


def _parse(address: str) -> tuple[URL, str]:
    with suppress(ArgumentError, ValueError, KeyError):
        url = make_url(address.strip())
        if "@" not in (url.host or ""):
            return url, _NAMES[url.get_backend_name().lower()]
    raise DatabaseError(
        "urlSecret must hold postgresql://USER:PASSWORD@HOST/DATABASE, the same with mysql://, or sqlite:///PATH. "
        "Write an @ in the password as %40"
    )


def _libpq_tls(tls: TlsConfig, secrets: Secrets, folder: Path) -> dict[str, str]:
    options = {"sslmode": "require" if tls.insecure_skip_verify else "verify-full"}
    files = {"sslcert": tls.client_cert_secret, "sslkey": tls.client_key_secret}
    if not tls.insecure_skip_verify:
        files["sslrootcert"] = tls.ca_cert_secret
        options["sslrootcert"] = ssl.get_default_verify_paths().cafile or "system"
    for name, ref in files.items():
        if ref:
            (file := folder / name).touch(0o600)
            file.write_text(secrets.read(ref) + "\n")
            options[name] = str(file)
    return options


def _mysql_session(seconds: float) -> str:
    """These servers go on with a statement whose client has left. MariaDB reads the first comment, MySQL the second."""
    limit = math.ceil(seconds) + 1
    return (
        f"set time_zone = '+00:00' /*M! , max_statement_time = {limit} */ /*!50708 , max_execution_time = {limit}000 */"
    )
